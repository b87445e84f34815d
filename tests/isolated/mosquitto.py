"""A real Mosquitto that demands client certificates, and the real device client beside it."""

import json
import socket
import subprocess
import sys
import threading

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from device.protocol import Report, Status, command_topic, report_topic
from tests.support import ROOT, eventually, program

# The device as shipped, but for servos that write down each angle that they are driven to.
RECORDING_DEVICE = """
import sys, time
from device import servos
from device.__main__ import main

class Recording(servos.SimulatedServos):
    def drive(self, pan, tilt):
        with open(sys.argv[-1] + ".moves", "a") as log:
            print(pan, tilt, file=log)
        time.sleep(0.02)

servos.DRIVERS["simulated"] = Recording
main()
"""


def make_certificates(folder):
    def make(name, *options):
        command = [
            program("openssl"),
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-days",
            "2",
        ]
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *files, *options], cwd=folder, check=True, capture_output=True)

    make("ca", "-addext", "keyUsage=keyCertSign")
    make("stranger")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name in ("pi", "broker"):
        make(name, *signed, "-addext", "subjectAltName=DNS:localhost")


class Broker:
    """Robots come in by mutual TLS. The test watches on a plain port, and misses no report."""

    def __init__(self, folder, keys, port=8883):
        self.port, self.reports = port, []
        self._config = folder / "mosquitto.conf"
        self._config.write_text(
            f"user root\nallow_anonymous true\nlistener 1883 127.0.0.1\nlistener {port} 127.0.0.1\n"
            f"cafile {keys}/ca.pem\ncertfile {keys}/broker.pem\nkeyfile {keys}/broker.key\n"
            "require_certificate true\n"
        )
        self.start()

    def start(self):
        self._process = subprocess.Popen(
            [program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL
        )
        eventually(lambda: is_open(1883))
        subscribed = threading.Event()
        self._watcher = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self._watcher.on_message = lambda *a: self.reports.append(Report.decode(a[2].payload))
        self._watcher.on_subscribe = lambda *_: subscribed.set()
        self._watcher.connect("127.0.0.1")
        self._watcher.subscribe(report_topic("pi"), qos=1)
        self._watcher.loop_start()
        assert subscribed.wait(10)

    def close(self):
        self._process.kill()
        self._process.wait()
        self._watcher.loop_stop()

    def restart(self):
        self.close()
        self.start()

    def send(self, payload, retain=False):
        self._watcher.publish(command_topic("pi"), payload, qos=1, retain=retain).wait_for_publish(
            10
        )

    def wait_for(self, report_id, count=1):
        return eventually(lambda: [r for r in self.reports if r.id == report_id][count - 1 :])[0]

    def times(self, status):
        return sum(report.status is status for report in self.reports)

    def wait_online(self, times=1):
        eventually(lambda: self.times(Status.ONLINE) >= times, 40)


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Device:
    def __init__(self, folder, **settings):
        folder.mkdir(exist_ok=True)
        self._config, self._log = folder / "robot.toml", folder / "log"
        settings = {"name": "pi", "degrees_per_second": 100_000} | settings
        self._config.write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()))
        self.start()

    def start(self):
        command = [sys.executable, "-c", RECORDING_DEVICE, "--config", self._config]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(command, cwd=ROOT, stderr=log)

    def close(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def moves(self):
        path = self._config.with_suffix(".toml.moves")
        lines = path.read_text().splitlines() if path.exists() else []
        return [tuple(map(float, line.split())) for line in lines]
