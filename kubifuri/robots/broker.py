"""The child process of `serve --lan`: Mosquitto for the robots, and a relay to the emulator.

Only Mosquitto listens on the network, and only the robots' three topics cross the relay.
"""

import getpass
import os
import shutil
import ssl
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from device.protocol import MAX_REPORT_BYTES, command_topic, event_topic, report_topic
from kubifuri.errors import CommandError
from kubifuri.processes import LOOPBACK
from kubifuri.robots.certificates import issue
from kubifuri.robots.home import Enrolled, LanRobots, own_hosts
from kubifuri.stack.cloud import iot_host
from kubifuri.stack.folder import write_private

RELAY = "the relay"  # No robot's name has a space.
READY = "Open to robots."
PLACES = ("/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin")  # Seldom on a user's PATH.
CHECK_SECONDS = 0.5
CONFIG = """\
user {user}
listener {port} 0.0.0.0
certfile broker.pem
keyfile broker.key
cafile clients.pem
require_certificate true
use_identity_as_username true
use_username_as_clientid true
acl_file topics.acl
allow_anonymous false
retain_available false
max_packet_size {packet_bytes}
"""


def find_mosquitto() -> str:
    if found := shutil.which("mosquitto") or shutil.which("mosquitto", path=":".join(PLACES)):
        return found
    raise CommandError(
        "--lan needs Mosquitto. Run `sudo apt install mosquitto` or `brew install mosquitto`."
    )


def main(data: str) -> None:
    home = LanRobots(Path(data))
    while True:
        if robots := home.robots():
            _serve(home, robots)
        time.sleep(CHECK_SECONDS)


def _serve(home: LanRobots, robots: dict[str, Enrolled]) -> None:
    """Run until a robot is added or removed, so that a removed one is cut off at once."""
    port, emulator = _write_files(home, robots), os.environ["AWS_ENDPOINT_URL"]
    with subprocess.Popen([find_mosquitto(), "-c", "mosquitto.conf"], cwd=home.folder) as broker:
        inside = Client(CallbackAPIVersion.VERSION2, client_id=RELAY, transport="websockets")
        inside.ws_set_options(headers={"Host": iot_host(os.environ["AWS_ACCESS_KEY_ID"])})
        outside = Client(CallbackAPIVersion.VERSION2, client_id=RELAY)
        context = ssl.create_default_context(cadata=home.authority().certificate)
        context.load_cert_chain(home.folder / "relay.pem")
        outside.tls_set_context(context)
        _forward(inside, outside, [command_topic(name) for name in robots])
        _forward(outside, inside, [f(name) for name in robots for f in (report_topic, event_topic)])
        try:
            for client, at in ((inside, urlsplit(emulator).port or 0), (outside, port)):
                client.reconnect_delay_set(1, 1)
                client.connect_async(LOOPBACK, at)
                client.loop_start()
            _wait(lambda: inside.is_connected() and outside.is_connected(), broker)
            print(READY)
            _wait(lambda: home.robots() != robots, broker)
        finally:
            broker.terminate()
            for client in (inside, outside):
                client.disconnect()
                client.loop_stop()


def _wait(is_over: Callable[[], bool], broker: "subprocess.Popen[bytes]") -> None:
    while not is_over():
        if broker.poll() is not None:
            sys.exit("Mosquitto has stopped. Is another program using its port?")
        time.sleep(CHECK_SECONDS)


def _forward(source: Client, target: Client, topics: list[str]) -> None:
    def subscribe(*_: object) -> None:
        source.subscribe([(topic, 1) for topic in topics])

    def publish(_: Client, __: object, message: MQTTMessage) -> None:
        target.publish(message.topic, message.payload, qos=1)

    source.on_connect, source.on_message = subscribe, publish


def _write_files(home: LanRobots, robots: dict[str, Enrolled]) -> int:
    """Write all that Mosquitto reads, and return its port."""
    hosts = dict.fromkeys([*(each.host for each in robots.values()), *own_hosts(), LOOPBACK])
    server, relay = issue("broker", by=home.authority(), hosts=[*hosts]), issue(RELAY)
    port, rules = next(iter(robots.values())).port, [f"user {RELAY}", "topic kubifuri/#"]
    for name in robots:
        rules += [f"user {name}", f"topic read {command_topic(name)}"]
        rules += [f"topic write {report_topic(name)}", f"topic write {event_topic(name)}"]
    files = {
        "broker.pem": server.certificate,
        "broker.key": server.key,
        "relay.pem": relay.certificate + relay.key,
        "clients.pem": relay.certificate + "".join(each.certificate for each in robots.values()),
        "topics.acl": "\n".join([*rules, ""]),
        "mosquitto.conf": CONFIG.format(
            user=getpass.getuser(), port=port, packet_bytes=MAX_REPORT_BYTES + 1000
        ),
    }
    for name, text in files.items():
        write_private(home.folder / name, text)
    return port


if __name__ == "__main__":
    main(*sys.argv[1:])
