"""A robot from `kubifuri robot add`, on awsiotsdk, under the template's own IoT policy."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
import requests
from awscrt import mqtt
from awsiot import mqtt_connection_builder

from device.protocol import command_topic, event_topic, report_topic
from kubifuri.stack.cloud import Cloud
from tests.commands import Workbench
from tests.support import TOKEN, Aws, eventually


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    data = tmp_path_factory.mktemp("account")
    with closing(
        Cloud(data, {"AUTH": "true", "IOT_MTLS_ENABLED": "1", "IOT_MTLS_PORT": "8883"})
    ) as cloud:
        cloud.deploy()
        cloud.put_secret({"API_TOKEN": TOKEN})
        yield Aws(cloud, data)


@pytest.fixture
def owner(aws, tmp_path):
    return Workbench(tmp_path, aws.cloud.access | {"AWS_SESSION_TOKEN": ""})


def enrol(aws, owner, name):
    done = owner.run("robot", "add", name, "--driver", "simulated")
    assert done.returncode == 0, done.stderr
    folder = owner.folder / "robots" / name
    # Only the address and the authority differ from AWS.
    signed = {"Authorization": f"Credential={aws.cloud.key}/"}
    authority = requests.get(f"{aws.cloud.url}/_ministack/iot/ca.pem", headers=signed)
    (folder / "ca.pem").write_bytes(authority.content)
    lines = [
        line for line in (folder / "robot.toml").read_text().splitlines() if "broker" not in line
    ]
    (folder / "robot.toml").write_text(
        "\n".join([*lines, 'broker = "mqtts://localhost"', 'ca = "ca.pem"'])
    )
    return folder


@contextmanager
def pi(folder):
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", "device"], cwd=folder, stderr=log)
    try:
        yield (folder / "log").read_text
    finally:
        process.kill()
        process.wait()


def test_an_enrolled_robot_moves_and_a_removed_one_cannot_connect(aws, owner, bot):
    folder = enrol(aws, owner, "one")
    bot.set(ROBOT_NAME="one")
    with pi(folder) as log:
        eventually(lambda: "Online" in log())
        assert bot.ask("look left") == "I'm looking to the left now."
    eventually(lambda: "offline" in bot.ask("look right"))
    assert owner.run("robot", "remove", "one").returncode == 0
    with pi(folder) as log:
        eventually(lambda: "Cannot connect" in log())


def test_a_robot_can_use_only_its_own_name_and_topics(aws, owner):
    folder = enrol(aws, owner, "two")

    def allowed(client_id, act=lambda _: None):
        connection = mqtt_connection_builder.mtls_from_path(
            endpoint="localhost",
            port=8883,
            client_id=client_id,
            cert_filepath=f"{folder}/certificate.pem",
            pri_key_filepath=f"{folder}/private.key",
            ca_filepath=f"{folder}/ca.pem",
            clean_session=True,
        )
        try:
            connection.connect().result(10)
            if pending := act(connection):
                pending[0].result(2)
        except Exception:
            return False
        finally:
            connection.disconnect()
        return True

    qos = mqtt.QoS.AT_LEAST_ONCE
    assert allowed("two", lambda c: c.subscribe(command_topic("two"), qos))
    assert allowed("two", lambda c: c.publish(report_topic("two"), b"{}", qos))
    assert allowed("two", lambda c: c.publish(event_topic("two"), b"{}", qos))
    assert not allowed("two", lambda c: c.publish(event_topic("other"), b"{}", qos))
    assert not allowed("other")
    assert not allowed("two", lambda c: c.subscribe(command_topic("other"), qos))
    assert not allowed("two", lambda c: c.subscribe("#", qos))
    assert not allowed("two", lambda c: c.publish(report_topic("other"), b"{}", qos))
    assert not allowed("two", lambda c: c.publish(command_topic("two"), b"{}", qos))


def test_a_forbidden_publish_brings_back_off_and_names_the_cause(aws, owner):
    folder, iot = enrol(aws, owner, "mute"), aws.cloud.client("iot")
    deny = {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Deny", "Action": "iot:Publish", "Resource": "*"}],
    }
    iot.create_policy(policyName="deny", policyDocument=json.dumps(deny))
    [certificate] = iot.list_thing_principals(thingName="mute")["principals"]
    iot.attach_policy(policyName="deny", target=certificate)
    with pi(folder) as log:
        eventually(lambda: "again within 2 s" in log())
        assert "policy" in log()
