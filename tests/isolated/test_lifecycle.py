"""A stack's whole life, with the real SAM CLI and Docker, and the emulator as the account."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
import requests

from kubifuri.stack.cloud import Cloud
from kubifuri.stack.poller import as_event
from lambda_function import handler
from lambda_function.core import version
from lambda_function.services import secret
from tests.commands import Workbench
from tests.fakes import model
from tests.fakes.gateway import FakeGateway
from tests.fakes.server import FakeServer, Reply
from tests.support import ROOT, TOKEN, Aws, Bot, entry, eventually

RELEASE = ROOT / "tests" / "data" / "released-631c68c"
SAM = ROOT / ".venv" / "sam" / "bin" / "sam"
NAME = "desk-bot"  # With the hyphen, the local stack keeps no copy of its tables that could help.
OLD_IMAGE = "127.0.0.1:1/old/chat:released"
SAMCONFIG = f"""version = 0.1
# Mine.
[default.deploy.parameters]
stack_name = "{NAME}"
region = "us-east-1"
confirm_changeset = true
parameter_overrides = "ExistingSessionTable=\\"\\" LogRetentionDays=\\"7\\""
"""


class Registry(FakeServer):
    """ECR's API and its registry in place of Amazon's hosts. Docker cannot sign as AWS does."""

    def __init__(self, cloud):
        super().__init__()
        self._cloud = cloud

    def answer(self, request):
        url, key = self._cloud.url + request.target, self._cloud.key
        if request.path.startswith("/v2/"):
            headers = request.headers | {"authorization": f"Credential={key}/"}
            found = requests.request(request.method, url, data=request.body, headers=headers)
            return Reply(found.content, found.status_code, dict(found.headers))
        found = requests.post(url, request.body, headers=request.headers)
        text = found.text.replace("https://", "http://").replace(
            "000000000000.dkr.ecr.us-east-1.amazonaws.com", self.url.removeprefix("http://")
        )
        return Reply(text.encode(), found.status_code)


class Hosted:
    """Runs the functions of whichever stack is deployed now, under that stack's roles."""

    def __init__(self, cloud, bot):
        self.cloud, self.bot = cloud, bot

    def become(self, function="ChatFunction"):
        self.cloud.take_over(NAME)
        self.bot.aws = aws = Aws(self.cloud, None)
        self.bot.set(**aws.environment | aws.keys(function))

    def work(self):
        self.become("WorkerFunction")
        sqs = self.cloud.client("sqs")
        for queue in (os.environ["TIMER_QUEUE"], os.environ["QUEUE"]):
            options = {"QueueUrl": queue, "MessageSystemAttributeNames": ["All"]}
            while found := sqs.receive_message(**options).get("Messages"):
                assert not handler(as_event(found[0]))["batchItemFailures"]
                sqs.delete_message(QueueUrl=queue, ReceiptHandle=found[0]["ReceiptHandle"])
        self.become()

    def schedules(self, group):
        return self.cloud.client("scheduler").list_schedules(GroupName=group)["Schedules"]

    def image(self):
        name = self.cloud.resources["WorkerFunction"]
        return self.cloud.client("lambda").get_function(FunctionName=name)["Code"]["ImageUri"]


def deploy_the_release(cloud):
    """Deploy the first release's template, with its stored data."""
    formation, dynamodb = cloud.client("cloudformation"), cloud.client("dynamodb")
    template = (RELEASE / "template.yaml").read_text().replace("kubifuri:unbuilt", OLD_IMAGE)
    formation.create_stack(
        StackName=NAME,
        TemplateBody=template,
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )
    formation.get_waiter("stack_create_complete").wait(StackName=NAME, WaiterConfig={"Delay": 1})
    cloud.take_over(NAME)
    with closing(sqlite3.connect(f"file:{RELEASE}/tables.sqlite?immutable=1", uri=True)) as stored:
        for table, item in stored.execute("SELECT source, item FROM items"):
            dynamodb.put_item(TableName=cloud.resources[table], Item=json.loads(item))
    cloud.put_secret({"API_TOKEN": "token-0123456789abcdef", "SERPAPI_API_KEY": "kept-0123456789"})


def add_a_reminder(cloud, table, text):
    """Store one as the release did. It is due at once, and has no schedule."""
    with closing(sqlite3.connect(f"file:{RELEASE}/tables.sqlite?immutable=1", uri=True)) as stored:
        items = [json.loads(item) for (item,) in stored.execute("SELECT item FROM items")]
    item = next(e for e in items if e.get("pk") == {"S": "reminders"} and not e["routine"]["BOOL"])
    due, sk = int(time.time()), f"{item['sk']['S'].partition('#')[0]}#{text}"
    item["sender"]["M"] |= {"session_id": {"S": "alarms"}}
    item |= {"sk": {"S": sk}, "id": {"S": text}, "text": {"S": text}, "due": {"N": str(due)}}
    cloud.client("dynamodb").put_item(TableName=table, Item=item)


def succeeded(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def deploy(owner, *arguments):
    base = f"BaseImage={os.environ['BASE_IMAGE']}"
    done = owner.run("deploy", "--sam", SAM, "--set", base, *arguments)
    return succeeded(done) + done.stderr


@pytest.fixture
def world(tmp_path, fake_model, monkeypatch):
    (folder := tmp_path / "bot").mkdir()
    with closing(Cloud(tmp_path, {"AUTH": "true"})) as cloud, Registry(cloud) as registry:
        cloud.wait_until_ready()
        hosted = Hosted(cloud, Bot(Aws(cloud, None), fake_model, None, monkeypatch))
        with FakeGateway(tmp_path, hosted.become) as gateway:
            account = cloud.access | {"AWS_ENDPOINT_URL_ECR": registry.url}
            del account["AWS_DEFAULT_REGION"]
            owner = Workbench(folder, account | gateway.settings)
            hosted.bot.set(OPENAI_BASE_URL=f"{fake_model.url}/v1")  # A push would refuse loopback.
            fake_model.otherwise = model.finds_the_locker
            yield owner, hosted


def test_a_stack_is_upgraded_rolled_back_deleted_and_adopted_and_loses_nothing(world):
    owner, hosted = world
    cloud, bot, iot = hosted.cloud, hosted.bot, hosted.cloud.client("iot")
    stored = json.loads((RELEASE / "messages.json").read_text())

    def run(*arguments):
        return succeeded(owner.run(*arguments))

    def check_that_all_is_there(*reminders):
        eventually(lambda: hosted.work() or len(bot.inbox("alarms")) >= len(reminders))
        handler({"kubifuri_upkeep": True})  # The next day's.
        time.sleep(2)  # For any schedule that is left to fire.
        hosted.work()
        assert bot.inbox("alarms") == [f"⏰ {text}" for text in reminders]
        assert {name: bot.export(name) for name in stored} == stored
        found = bot.http("GET", "/sessions/facts/overview")
        assert found["facts"] == ["home town: Sendai"]
        assert {each["text"] for each in found["reminders"]} == {"Water the plants", "東京の天気"}
        assert secret.setting_values()["SERPAPI_API_KEY"] == "kept-0123456789"
        assert hosted.schedules("default") == [] and hosted.schedules(f"{NAME}-jobs")

    def images():
        found = cloud.client("ecr").list_images(repositoryName=f"kubifuri/{NAME}")["imageIds"]
        return {each["imageDigest"] for each in found}

    # An upgrade, from a folder that SAM's questionnaire had set up.
    deploy_the_release(cloud)
    run("init")
    (owner.folder / "samconfig.toml").write_text(SAMCONFIG)
    (owner.folder / ".env").write_text(f"OPENAI_API_KEY={model.KEY}\n")
    state_table = cloud.resources["StateTable"]
    add_a_reminder(cloud, state_table, "first")
    owner.env["TZ"] = "America/New_York"
    said = deploy(owner)
    assert "guess is Asia/Tokyo" in said
    assert f"✓ version  The bot runs {version.describe()}." in said and "✓ model" in said
    assert all(path in said for path in ("amazonaws.com/\n", "/slack/events", "/callback"))
    assert "token-0123456789abcdef" not in said
    assert "# Mine." in (owner.folder / "samconfig.toml").read_text()
    run("robot", "add", "pi")
    check_that_all_is_there("first")
    first = hosted.image()

    # Only the image in use and the one before it stay.
    for number in (1, 2):
        (owner.folder / "plugins" / "note.txt").write_text(str(number))
        before = hosted.image()
        deploy(owner)
    assert len(images()) == 2
    last = hosted.image()

    # A rollback, and back again.
    run("rollback")
    assert hosted.image() == before != first
    run("rollback")
    assert hosted.image() == last

    # Deleted, and deployed again from a folder that knows nothing of it.
    assert state_table in run("delete", "--yes")
    assert hosted.schedules(f"{NAME}-jobs") == []
    add_a_reminder(cloud, state_table, "second")
    (owner.folder / "samconfig.toml").unlink()
    (owner.folder / ".env").unlink()
    shutil.rmtree(owner.folder / ".aws-sam")
    owner.env["AWS_REGION"] = "us-east-1"
    assert "guess is Asia/Tokyo" in deploy(owner, "--stack", NAME)
    assert "StateTable" not in cloud.resources
    check_that_all_is_there("first", "second")
    [certificate] = iot.list_thing_principals(thingName="pi")["principals"]
    [policy] = iot.list_attached_policies(target=certificate)["policies"]
    assert policy["policyName"] == cloud.resources["RobotPolicy"]
    assert (
        bot.http("POST", "/uploads", {"base64": "aGk="}).status == 200
    )  # Its role has the bucket.

    # The same code again changes nothing, and a backup reaches the stack.
    deploy(owner)
    assert len(images()) == 1 and "no earlier image" in owner.run("rollback").stderr
    assert f"sessions: {len(stored) + 1}" in run("backup", "all.zip")
    bot.http("DELETE", "/sessions/long")
    run("restore", "all.zip")
    assert bot.export("long") == []
    run("restore", "all.zip", "--with-erased")
    check_that_all_is_there("first", "second")


def test_a_first_stack_with_no_robot_comes_back_after_sam_delete(world):
    owner, hosted = world
    (owner.folder / ".env").write_text(f"OPENAI_API_KEY={model.KEY}\nAPI_TOKEN={TOKEN}\n")
    owner.env["TZ"] = "America/New_York"
    said = deploy(owner, "--stack", NAME, "--region", "us-east-1")
    assert "✓ model" in said and "guess is America/New_York" in said
    owner.env["TZ"] = "Europe/Paris"
    assert "guess is America/New_York" in deploy(owner)
    hosted.bot.append([entry("human", "Hello"), entry("ai", "Good morning")])
    quietly = owner.env | {"SAM_CLI_TELEMETRY": "0"}
    subprocess.run([SAM, "delete", "--no-prompts"], cwd=owner.folder, env=quietly, check=True)
    (owner.folder / ".env").unlink()
    assert "✓ model" in deploy(owner)
    assert hosted.cloud.function_environment()["DEFAULT_TIMEZONE"] == "America/New_York"
    assert hosted.bot.contents() == ["Hello", "Good morning"]
    [policy] = hosted.cloud.client("iot").list_policies()["policies"]
    assert policy["policyName"] == hosted.cloud.resources["RobotPolicy"]
