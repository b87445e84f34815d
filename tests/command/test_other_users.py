"""Another user of the computer can reach loopback and list processes, and gets nothing by it."""

import socket
import stat
from urllib.parse import urlsplit

import psutil
import pytest
import requests
from botocore.exceptions import ClientError
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from kubifuri.errors import CommandError
from kubifuri.processes import LOOPBACK
from kubifuri.stack import folder
from kubifuri.stack.cloud import client_for, iot_host
from tests.fakes import model

# ministack itself takes the first two for its root user's.
WRONG_KEYS = ["test", "000000000000", "0" * 32, "ASIA0123456789ABCDEF"]


@pytest.mark.parametrize("key", WRONG_KEYS)
def test_a_client_without_the_key_is_refused_by_every_service(account, key):
    names = account.function_environment()
    wrong = account.access | {"AWS_ACCESS_KEY_ID": key}
    role = {"RoleArn": names["SCHEDULER_ROLE"], "RoleSessionName": "other"}
    for service, operation, request in [
        ("secretsmanager", "get_secret_value", {"SecretId": names["SECRET_ID"]}),
        ("dynamodb", "scan", {"TableName": names["STATE_TABLE"]}),
        ("s3", "list_objects_v2", {"Bucket": names["MEDIA_BUCKET"]}),
        ("sqs", "receive_message", {"QueueUrl": names["QUEUE"]}),
        ("iot-data", "publish", {"topic": "kubifuri/test"}),
        ("sts", "assume_role", role),
    ]:
        getattr(account.client(service), operation)(**request)
        with pytest.raises(ClientError) as refusal:
            getattr(client_for(wrong, service), operation)(**request)
        assert refusal.value.response["ResponseMetadata"]["HTTPStatusCode"] == 403, service


@pytest.mark.parametrize(
    "route",
    [
        *("GET /_ministack/health", "GET /_ministack/sqs/messages", "POST /_ministack/config"),
        *("POST /_ministack/reset", "GET /v2/", "OPTIONS /", "GET /"),
    ],
)
def test_the_emulators_own_routes_need_the_key_too(account, route):
    method, path = route.split()
    assert requests.request(method, account.url + path).status_code == 403


def test_mqtt_needs_the_key(account):
    def opened(key):
        place = socket.create_connection((LOOPBACK, urlsplit(account.url).port))
        return connect(f"ws://{iot_host(key)}/mqtt", sock=place, subprotocols=["mqtt"])

    with opened(account.key) as connection:
        assert connection.subprotocol == "mqtt"
    with pytest.raises(InvalidStatus, match="403"), opened("local"):
        pass


def test_the_emulator_listens_on_one_port_of_loopback(account):
    found = psutil.Process(account.child.process.pid).net_connections("all")
    listening = {tuple(each.laddr) for each in found if each.status == psutil.CONN_LISTEN}
    assert listening == {(LOOPBACK, urlsplit(account.url).port)}


@pytest.mark.slow
def test_a_folder_that_was_open_is_closed_and_no_key_is_on_a_command_line(bench):
    bench.data.mkdir()
    bench.data.chmod(0o777)
    with bench.serve() as (process, client):
        assert stat.S_IMODE(bench.data.stat().st_mode) == 0o700
        for name in ("tables.sqlite", "token", "env.json", "robot/robot.toml", "robot/url"):
            assert stat.S_IMODE((bench.data / name).stat().st_mode) == 0o600, name
        children = psutil.Process(process.pid).children(recursive=True)
        lines = " ".join(word for child in children for word in child.cmdline())
        assert "kubifuri.stack.emulator" in lines
        for secret in (bench.parameters()["AWS_ACCESS_KEY_ID"], client.token, model.KEY):
            assert secret not in lines


def test_a_folder_that_all_users_share_is_refused_and_left_as_it_is(tmp_path):
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o1777)
    with pytest.raises(CommandError, match="not yours alone"):
        folder.prepare(shared)
    assert stat.S_IMODE(shared.stat().st_mode) == 0o1777 and not any(shared.iterdir())
