"""`serve --lan` with real Mosquitto, and real clients in a network namespace of their own."""

import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from device.journal import Journal
from device.protocol import Event, Report, Status, command_topic, event_topic, report_topic
from kubifuri.stack.cloud import client_for
from tests.fakes.model import calls, says
from tests.support import eventually, program, unique

BRAIN, PI = "10.99.0.1", "10.99.0.2"


@pytest.fixture
def pi_network():
    name = unique("pi")

    def ip(words):
        subprocess.run([program("ip"), *words.split()], check=True)

    ip(f"netns add {name}")
    try:
        ip(f"link add home type veth peer name eth0 netns {name}")
        ip(f"-n {name} link set lo up")
        for where, device, address in (("", "home", BRAIN), (f"-n {name}", "eth0", PI)):
            ip(f"{where} addr add {address}/24 dev {device}")
            ip(f"{where} link set {device} up")
        yield name
    finally:
        ip("link del home")
        ip(f"netns del {name}")


@contextmanager
def pi(network, folder):
    """It runs the copy of the client that is in its folder."""
    command = [program("ip"), "netns", "exec", network, sys.executable, "-m", "device"]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def connected_as(folder, client_id):
    client = Client(CallbackAPIVersion.VERSION2, client_id=client_id, reconnect_on_failure=False)
    context = ssl.create_default_context(cafile=folder / "authority.pem")
    context.load_cert_chain(folder / "certificate.pem", folder / "private.key")
    client.tls_set_context(context)
    client.connect("127.0.0.1", 8883)
    client.loop_start()
    try:
        yield client
    finally:
        client.loop_stop()


def online(client):
    return {each["name"] for each in client.call("GET", "/robots")["robots"] if each["online"]}


def topics_with_a_report(bench, report_id):
    env = bench.parameters()
    dynamodb = client_for(env, "dynamodb")
    items = dynamodb.scan(TableName=env["ROBOT_TABLE"])["Items"]
    return [each["pk"]["S"] for each in items if each["sk"]["S"] == report_id]


def pose(folder):
    return vars(Journal(folder).head()[0])


def test_robots_at_home(bench, pi_network, fake_model):
    folders = {name: bench.folder / "robots" / name for name in ("spare", "desk", "kitchen")}
    for name in folders:
        done = bench.run("robot", "add", name, "--local", "--driver", "simulated", "--host", BRAIN)
        assert done.returncode == 0, done.stderr
    with (folders["kitchen"] / "robot.toml").open("a") as config:
        config.write('[eyes]\ncamera = "simulated"\n')

    with bench.serve("--lan") as (process, client), ExitStack() as pis:

        def ask(prompt):
            return client.call("POST", "/chat", json={"session_id": "s", "prompt": prompt})

        assert "it is offline, so the head has not moved" in ask("look left")["reply"]
        for name in ("desk", "kitchen"):
            pis.enter_context(pi(pi_network, folders[name]))
        eventually(lambda: online(client) == {"desk", "kitchen"}, 60)
        assert bench.run("robot", "list").stdout.splitlines() == [
            "spare    offline",
            "desk     online   head",
            "kitchen  online   head, eyes  (default)",
        ]

        assert ask("desk, look right")["reply"] == "desk: I'm looking to the right now."
        assert ask("kitchen, look up")["reply"] == "kitchen: I'm looking up now."
        assert pose(folders["desk"]) == {"pan": -90, "tilt": 0}
        assert pose(folders["kitchen"]) == {"pan": 0, "tilt": -90}

        family = psutil.Process(process.pid).children(recursive=True)
        sockets = [each for child in family for each in child.net_connections()]
        listening = {each.laddr for each in sockets if each.status == "LISTEN"}
        assert [at for at in listening if at.ip != "127.0.0.1"] == [("0.0.0.0", 8883)]

        # With its own certificate, a robot cannot pass for another in any way.
        with connected_as(folders["spare"], client_id="kitchen") as spare:
            heard = []
            spare.on_message = lambda *sent: heard.append(sent[2].topic)
            spare.subscribe([("#", 1), (command_topic("kitchen"), 1), (report_topic("kitchen"), 1)])
            eventually(spare.is_connected)
            fake_model.script(calls("take_photo"), says("A lamp."))
            assert len(ask("What do you see?")["photos"]) == 1
            event = Event(id=unique(), kind="heard", text="Hello", sent_at=time.time())
            report = Report(id="forged", status=Status.DONE, pan=0, tilt=0, clock=1)
            for name in ("kitchen", "desk", "spare"):
                spare.publish(report_topic(name), report.encode(), qos=1)
                spare.publish(event_topic(name), event.encode(), qos=1).wait_for_publish(10)
            eventually(lambda: "robot:spare" in client.sessions())
            assert set(client.sessions()) == {"s", "robot:spare"}
            assert topics_with_a_report(bench, "forged") == [report_topic("spare")]
            assert set(heard) <= {command_topic("spare")}

        assert bench.run("robot", "remove", "desk", "--local").returncode == 0
        eventually(lambda: online(client) == {"kitchen"}, 60)
        with connected_as(folders["desk"], client_id="desk") as removed:
            time.sleep(1)
            assert not removed.is_connected()

        process.kill()
        assert not psutil.wait_procs(family, timeout=20)[1]
