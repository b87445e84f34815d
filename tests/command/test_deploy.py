"""What `kubifuri deploy` decides before it builds. tests/isolated has the whole of it."""

import hashlib
import json
import os
import pty
import subprocess
import time

import pytest

from kubifuri.aws import parameters, releases
from kubifuri.aws.account import Account
from kubifuri.aws.deployment import Deployment
from kubifuri.aws.samconfig import SamConfig
from kubifuri.errors import CommandError
from kubifuri.robots import aws as robots
from kubifuri.robots.certificates import issue
from lambda_function.core import version
from tests.commands import Workbench
from tests.fakes import model
from tests.support import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def cloud(account, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, account.access[name])
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    return account


def choose(name, adopt="", fresh=False, **given):
    account = Account(name)
    found = parameters.choose(account, account.stack() or {}, given, adopt, fresh)
    return {name: value for name, value in found.items() if name != "Architecture"}


def leave_table(cloud, name):
    cloud.client("dynamodb").create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
    )


def test_it_never_guesses_which_data_is_meant(cloud):
    leave_table(cloud, "my-old-StateTable-A")
    leave_table(cloud, "my-old-dev-StateTable-B")
    assert (
        choose("my-old")
        == choose("new", adopt="my-old")
        == {"ExistingStateTable": "my-old-StateTable-A"}
    )
    assert choose("my-old", fresh=True) == choose("new") == {}
    leave_table(cloud, "my-old-StateTable-C")
    with pytest.raises(CommandError, match="--set ExistingStateTable=my-old-StateTable-C"):
        choose("my-old")
    assert choose("my-old", ExistingStateTable="my-old-StateTable-C")


def test_what_is_missing_in_use_or_misspelt_is_refused(cloud):
    for reason, options in {
        "still uses its data": {"adopt": "kubifuri"},
        "has left anything": {"adopt": "never"},
        "The stack kubifuri uses": {"ExistingStateTable": cloud.resources["StateTable"]},
        "kubifuri uses kubifuri-mediabucket": {
            "ExistingMediaBucket": cloud.resources["MediaBucket"]
        },
        "one of off, on": {"Bedrock": "yes"},
        "at least 2": {"WorkerConcurrency": "1"},
        "cannot be found": {"ExistingSecret": "gone"},
        "AlarmMail is no parameter": {"AlarmMail": "a@example.com"},
    }.items():
        with pytest.raises(CommandError, match=reason):
            choose("other", **options)


def test_a_stack_finds_what_it_had_adopted_under_another_name(cloud):
    leave_table(cloud, "my-first-StateTable-A")
    tags = {"kubifuri-stack": "second", "ExistingStateTable": "my-first-StateTable-A"}
    tags = [{"Key": k, "Value": v} for k, v in (tags | {"ExistingMediaBucket": "deleted"}).items()]
    arn = cloud.client("secretsmanager").create_secret(Name="left", SecretString="{}", Tags=tags)[
        "ARN"
    ]
    expected = {"ExistingStateTable": "my-first-StateTable-A", "ExistingSecret": "left"}
    assert choose("second") == choose("third", ExistingSecret=arn) == expected


def test_an_old_file_moves_a_running_stack_neither_to_other_data_nor_to_another_region(cloud):
    overrides = "ExistingStateTable=old"
    SamConfig().save(stack_name="kubifuri", region="us-east-1", parameter_overrides=overrides)
    assert "ExistingStateTable" not in choose("kubifuri")
    with pytest.raises(CommandError, match="kubifuri is in us-east-1"):
        releases.current_stack(Account(region="eu-west-1"))


def test_a_second_stack_gets_none_of_the_firsts_parameters(cloud):
    SamConfig("one").save(stack_name="one", region="eu-west-1", parameter_overrides='A="b c"')
    SamConfig("two").save(stack_name="two")
    assert (SamConfig().name, SamConfig().parameters) == ("one", {"A": "b c"})
    assert (SamConfig("two").values["region"], SamConfig("two").parameters) == ("eu-west-1", {})


def test_a_stack_takes_only_its_own_robots_messages_and_shares_none(cloud):
    stack = Deployment(Account())
    stack.update_secret({"ROBOT_NAMES": "desk,shelf"})
    robots.listen(stack)
    cloud.take_over()
    for name in ("desk-2", "theirs", "desk"):
        for topic in ("reports", "events"):
            cloud.client("iot-data").publish(
                topic=f"kubifuri/{name}/{topic}", payload='{"id": "a"}'
            )
    table, sqs = {"TableName": cloud.resources["RobotTable"]}, cloud.client("sqs")
    stored = eventually(lambda: cloud.client("dynamodb").scan(**table)["Items"])
    assert [each["pk"]["S"] for each in stored] == ["kubifuri/desk/reports"]
    calls = sqs.receive_message(QueueUrl=cloud.invocations, MaxNumberOfMessages=9)["Messages"]
    assert [json.loads(each["Body"])["kubifuri_robot"] for each in calls] == ["desk"]
    with pytest.raises(CommandError, match="shelf is a robot of the stack kubifuri"):
        robots.claim(Account("other"), {"ROBOT_NAME": "shelf"})


def test_it_asks_only_for_the_region_and_enter_is_an_answer(cloud, tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    owner, arguments = Workbench(tmp_path, {}), ["deploy", "--adopt", "never", "--stack", "new"]
    assert "--region REGION" in owner.run(*arguments).stderr
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n")
    done = subprocess.run(
        [owner.program, *arguments], stdin=terminal, capture_output=True, text=True
    )
    assert "AWS region" in done.stdout and "left anything in us-east-1" in done.stderr


def test_the_credentials_of_aws_login_work(cloud, tmp_path):
    session = "arn:aws:iam::000000000000:user/me"
    (tmp_path / "config").write_text(f"[default]\nlogin_session = {session}\n")
    keys = {"accessKeyId": cloud.key, "secretAccessKey": cloud.key, "sessionToken": "test"}
    keys |= {"accountId": "000000000000", "expiresAt": "2099-01-01T00:00:00Z"}
    token = {"accessToken": keys, "refreshToken": "r", "clientId": "c", "dpopKey": issue("k").key}
    (tmp_path / f"{hashlib.sha256(session.encode()).hexdigest()}.json").write_text(
        json.dumps(token)
    )
    login = {"AWS_CONFIG_FILE": f"{tmp_path}/config", "AWS_LOGIN_CACHE_DIRECTORY": str(tmp_path)}
    owner = Workbench(tmp_path, {})
    del owner.env["AWS_ACCESS_KEY_ID"], owner.env["AWS_SECRET_ACCESS_KEY"]
    assert "Sign in with `aws login`" in owner.run("status").stderr
    assert "/slack/events" in owner.run("status", **login).stdout


def test_logs_are_shown_by_turn_from_this_computer_and_from_cloudwatch(cloud, bench, fake_model):
    fake_model.script(model.says("Fine."), model.fails(401))
    bench.run("chat", "--no-head", stdin="papaya\nmango\n")
    local = bench.run("logs", "--no-follow").stdout
    first, second = [part for part in local.split("Turn ") if "(api)" in part]
    assert "ended ms=" in first and "model_bad_key" in second and "papaya" not in local
    only = bench.run("logs", "--no-follow", second.split()[0]).stdout
    assert "model_bad_key" in only and first.split()[0] not in only

    logs, where = (
        cloud.client("logs"),
        {"logGroupName": cloud.resources["Logs"], "logStreamName": "s"},
    )
    logs.create_log_stream(**where)

    def put(*lines):
        events = [{"timestamp": int(1000 * time.time()), "message": line} for line in lines]
        logs.put_log_events(**where, logEvents=events)

    put('{"level": 1, "service": 2, "timestamp": "noon"}')
    put("START RequestId: 1", *(bench.data / "logs" / "function.log").read_text().splitlines())
    command = [bench.program, "logs", "--stack", "kubifuri"]
    with subprocess.Popen(command, env=os.environ, stdout=subprocess.PIPE, text=True) as follower:
        try:
            lines = iter(follower.stdout.readline, "")
            assert next(line for line in lines if "request failed" in line)
            put("REPORT RequestId: 2 Duration: 29000 ms Status: timeout")
            assert "Status: timeout" in next(line for line in lines if line.startswith("  "))
        finally:
            follower.terminate()


def test_the_version_is_that_of_the_function(bot, tmp_path):
    running = "{version} (build {build})".format_map(bot.http("GET", "/version").body)
    assert Workbench(tmp_path, {}).run("--version").stdout == f"kubifuri {running}\n"
    assert running == version.describe()
