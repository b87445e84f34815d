"""One set of tests for both transports, against Mosquitto with mutual TLS."""

import random
import re
import socket
import ssl
import time
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from device.protocol import Kind, Status
from tests.device.test_robot import command
from tests.isolated.mosquitto import Broker, Device, make_certificates
from tests.support import eventually


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    make_certificates(folder)
    return folder


@pytest.fixture
def broker(tmp_path, keys):
    with closing(Broker(tmp_path, keys)) as broker:
        yield broker


@pytest.fixture(params=["paho", "awsiotsdk"])
def start(request, tmp_path, keys):
    def start(folder="pi", identity="pi", ca="ca", port=8883):
        device = Device(
            tmp_path / folder,
            transport=request.param,
            broker=f"mqtts://localhost:{port}",
            certificate=f"{keys}/{identity}.pem",
            private_key=f"{keys}/{identity}.key",
            ca=f"{keys}/{ca}.pem",
        )
        return devices.enter_context(closing(device))

    with ExitStack() as devices:
        yield start


def test_retained_expired_repeated_and_garbled_commands_move_nothing(broker, start):
    broker.send(command(pan=1).encode(), retain=True)
    device = start()
    broker.wait_online()
    late, good = command(pan=2, age=100), command(Kind.NUDGE, pan=3)
    for payload in [b"", b"\xff\xfe", b"null", b"[" * 100_000, late.encode(), good.encode()]:
        broker.send(payload)
    assert broker.wait_for(late.id).status is Status.EXPIRED
    assert broker.wait_for(good.id).status is Status.DONE
    broker.send(good.encode())
    assert broker.wait_for(good.id, count=2).status is Status.DONE
    assert device.moves == [(3, 0)]


def test_after_the_broker_restarts_it_subscribes_again_and_moves_once(broker, start):
    device = start()
    broker.wait_online()
    broker.restart()
    broker.wait_online(2)
    broker.send((move := command(Kind.NUDGE, tilt=7)).encode())
    assert broker.wait_for(move.id).status is Status.DONE
    assert device.moves == [(0, 7)]


def test_offline_is_announced_after_a_kill_and_after_a_clean_stop(broker, start):
    device = start()
    broker.wait_online()
    device.close()
    eventually(lambda: broker.times(Status.OFFLINE) == 1)
    device.start()
    broker.wait_online(2)
    device.process.terminate()
    assert device.process.wait(20) == 0
    eventually(lambda: broker.times(Status.OFFLINE) == 2)


def test_two_devices_with_one_name_back_off_and_say_why(broker, start):
    first = start("one")
    broker.wait_online()
    start("two")
    eventually(lambda: first.log.count("another device may use the name") >= 3)
    assert re.findall(r"again within (\S+) s", first.log)[:3] == ["0.5", "1", "2"]


@pytest.mark.parametrize("wrong", [{"identity": "stranger"}, {"ca": "stranger"}])
def test_both_ends_must_prove_who_they_are(broker, start, wrong):
    device = start(**wrong)
    eventually(lambda: device.log.count("Cannot connect") >= 2, 40)
    assert broker.reports == [] and device.process.poll() is None


def test_on_port_443_it_asks_for_aws_s_protocol_by_name(start, keys):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(keys / "broker.pem", keys / "broker.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(keys / "ca.pem")
    context.set_alpn_protocols(["x-amzn-mqtt-ca"])
    names = []
    context.sni_callback = lambda _, name, __: names.append(name)
    with socket.create_server(("127.0.0.1", 443)) as server:
        server.settimeout(20)
        start(port=443)
        with context.wrap_socket(server.accept()[0], server_side=True) as connection:
            assert connection.selected_alpn_protocol() == "x-amzn-mqtt-ca"
            assert names == ["localhost"]


def test_200_commands_through_restarts_and_kills(broker, start):
    """Each command has a pose of its own, so the servos' log shows which ran, and how often."""
    dice, device = random.Random(7), start()
    broker.wait_online()
    commands = [command(pan=n % 80, tilt=n // 80 + 1, lifetime=600) for n in range(200)]
    faults = dict(
        zip(dice.sample(range(200), 16), ["kill", "kill", "kill", "restart"] * 4, strict=True)
    )
    for number, move in enumerate(commands):
        broker.send(move.encode())
        if fault := faults.get(number):
            time.sleep(dice.uniform(0, 0.04))
            online = broker.times(Status.ONLINE)
            if fault == "kill":
                device.close()
                device.start()
            else:
                broker.restart()
            broker.wait_online(online + 1)
            broker.send(move.encode())  # As a broker with a persistent session would.
        broker.wait_for(move.id)
        broker.send(dice.choice(commands[: number + 1]).encode())
    ran = Counter(device.moves)
    done = {report.id for report in broker.reports if report.status is Status.DONE}
    print(f"{len(ran)} moved, {len(done)} reported done, {sum(ran.values()) - len(ran)} twice")
    assert max(ran.values()) == 1
    assert all(ran[move.pan, move.tilt] for move in commands if move.id in done)
    assert len(done) >= 200 - len(faults)
