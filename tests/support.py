"""The bot as the tests see it: the real handler, under the template's own roles."""

import json
import os
import re
import shutil
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

import pytest
import time_machine

from kubifuri.stack.head import head_state
from lambda_function import handler
from lambda_function.core.text import digest
from lambda_function.features.head.moves import makes_sense
from lambda_function.language.templates import readings
from lambda_function.services.clients import take_as_sent
from tests.fakes.model import calls, says

ROOT = Path(__file__).parents[1]
TOKEN = "token-0123456789abcdef"
KEYS_SECONDS = 12 * 3600  # The usual hour would end in the middle of the benchmarks.
ALL_SCHEDULES = 100_000  # The emulator lists 100 unless it is told otherwise, and has no next page.


def all_schedules(scheduler):
    for each in scheduler.list_schedules(MaxResults=ALL_SCHEDULES)["Schedules"]:
        with if_it_has_not_fired(scheduler):
            yield scheduler.get_schedule(Name=each["Name"], GroupName=each["GroupName"])


def if_it_has_not_fired(scheduler):
    """Another test's schedule may fire at any moment, and then it deletes itself."""
    return suppress(scheduler.exceptions.ResourceNotFoundException)


def outside_data(pattern):
    """Public data that is not ours to ship. See docs/contributing.md."""
    folder = Path(os.environ.get("KUBIFURI_TEST_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the outside test data is absent")
    found = sorted(folder.glob(pattern))
    assert found, f"no outside data matches {pattern}"
    return found


def program(name):
    """The path of a program that a slow test needs."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def head_reflex(text):
    """The direction and degrees in which a message would move the head with no model, if any."""
    heard = next((each for each in readings(text) if each.intent in ("look", "gesture")), None)
    if not heard or not makes_sense(heard.slots):
        return None
    return heard.slots.get("direction") or heard.slots["gesture"], heard.slots.get("degrees")


def eventually(condition, seconds=20):
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.02)
    return value


def days_later(monkeypatch, days):
    """Move the clock by which records expire."""
    later = SimpleNamespace(time=lambda: time.time() + days * 86_400)
    monkeypatch.setattr("lambda_function.storage.collection.time", later)


class Clock:
    """Moves this process's clock, which then runs on. The emulator and the robot keep their own."""

    def __init__(self):
        self._travel = None

    def real_time(self):
        return time_machine.escape_hatch.time.time() if self._travel else time.time()

    def go(self, moment, zone="Asia/Tokyo"):
        """Take a time on the zone's wall clock, or seconds since 1970."""
        if isinstance(moment, str):
            moment = datetime.fromisoformat(moment).replace(tzinfo=ZoneInfo(zone)).timestamp()
        self.close()
        self._travel = time_machine.travel(moment)
        self._travel.start()

    def close(self):
        if self._travel:
            self._travel.stop()
        self._travel = None


def upkeep(channels):
    assert channels.bot.http("POST", "/upkeep").status == 200
    channels.work()


def words_of(reply):
    """A reply without the changes that are listed under it."""
    return reply.partition("\n\n✓ ")[0]


def code_in(reply):
    return re.search(r"/approve (\w{6})", reply)[1]


def unique(prefix="s"):
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def entry(kind, content, **data):
    return {"type": kind, "data": {"content": content, **data}}


def http_event(method, path, body=None, *, headers=None, query=None):
    return {
        "version": "2.0",
        "rawPath": path,
        "rawQueryString": urlencode(query or {}),
        "headers": {"authorization": f"Bearer {TOKEN}"} if headers is None else headers,
        "requestContext": {"stage": "$default", "http": {"method": method}},
        "body": body if body is None or isinstance(body, str) else json.dumps(body),
        "isBase64Encoded": False,
    }


@dataclass
class Result:
    status: int
    body: dict

    def __getitem__(self, name):
        return self.body[name]

    @property
    def code(self):
        return self.status, self.body["error"]["code"]

    @property
    def message(self):
        return self.body["error"]["message"]


class Bot:
    def __init__(self, aws, model, serpapi, monkeypatch):
        self.aws, self.model, self.serpapi = aws, model, serpapi
        self.session = unique()
        self.dynamodb = aws.dynamodb
        self._monkeypatch = monkeypatch

    def set(self, **settings):
        for name, value in settings.items():
            self._monkeypatch.setenv(name, str(value))

    def send(self, event, context=None):
        response = handler(event, context)
        return Result(response["statusCode"], json.loads(response["body"]))

    def http(self, method, path, body=None, **options):
        return self.send(http_event(method, path, body, **options))

    def chat(self, prompt, *, session=None, key=None, **fields):
        headers = {"authorization": f"Bearer {TOKEN}"} | ({"idempotency-key": key} if key else {})
        body = {"session_id": session or self.session, "prompt": prompt, **fields}
        return self.http("POST", "/chat", body, headers=headers)

    def ask(self, prompt, **options):
        result = self.chat(prompt, **options)
        assert result.status == 200, result.body
        return result["reply"]

    def watch(self, prompt):
        """Ask as the local stack does. Return the result, and each text shown on the way."""
        news = []
        event = http_event("POST", "/chat", {"session_id": self.session, "prompt": prompt})
        result = self.send(event, SimpleNamespace(watch=news.append))
        return result, [item["text"] for item in news if item.get("text")]

    def use(self, tool, /, **arguments):
        """Have the model call one tool, and return that step."""
        self.model.script(calls(tool, **arguments), says("So be it."))
        result = self.chat(f"Use {tool}")
        assert result.status == 200, result.body
        self.last_reply = result["reply"]
        return result["steps"][-1]

    def offered(self):
        self.ask("What can you do?")
        return self.model.last_tools

    def inbox(self, session=None):
        return [m["text"] for m in self.http("GET", f"{self.path(session)}/inbox")["messages"]]

    def append(self, messages, session=None):
        return self.http("POST", f"{self.path(session)}/messages", {"messages": messages})

    def path(self, session=None):
        return f"/sessions/{quote(session or self.session, safe='')}"

    def export(self, session=None):
        messages, cursor = [], ""
        while cursor is not None:
            page = self.http("GET", f"{self.path(session)}/messages", query={"cursor": cursor})
            assert page.status == 200, page.body
            messages += page["messages"]
            cursor = page["cursor"]
        return messages

    def contents(self, session=None):
        return [message["data"]["content"] for message in self.export(session)]

    def item(self, session=None):
        key = {"SessionId": {"S": session or self.session}}
        return self.dynamodb.get_item(TableName=self.table("SessionTable"), Key=key).get("Item")

    def table(self, name):
        return self.aws.cloud.resources[name]

    def everything_stored(self):
        scan = self.aws.as_sent.get_paginator("scan")
        tables = [self.table("SessionTable"), self.table("StateTable")]
        pages = [page["Items"] for table in tables for page in scan.paginate(TableName=table)]
        return json.dumps(pages, ensure_ascii=False) + "".join(self.objects().values())

    def objects(self):
        """What the bucket holds besides pictures, as text."""
        s3, bucket = self.aws.cloud.client("s3"), self.table("MediaBucket")
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return {
            key: s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode(errors="ignore")
            for key in pages.search("Contents[].Key")
            if key and not key.startswith("pictures/")
        }

    def pictures(self, session=None):
        """The keys of a session's pictures in the bucket."""
        prefix, s3 = f"pictures/{digest(session or self.session)}/", self.aws.cloud.client("s3")
        found = s3.list_objects_v2(Bucket=self.table("MediaBucket"), Prefix=prefix)
        return [each["Key"] for each in found.get("Contents", [])]

    def table_text(self, table, pk):
        found = self.dynamodb.query(
            TableName=self.table(table),
            KeyConditionExpression="pk = :pk",
            ExpressionAttributeValues={":pk": {"S": pk}},
        )
        return json.dumps(found["Items"], ensure_ascii=False)

    @property
    def pose(self):
        state = head_state(self.aws.data)
        return state["pan"], state["tilt"]

    @property
    def moves(self):
        return head_state(self.aws.data)["moves"]


class Aws:
    """The emulator with IAM enforced, and keys for each function's role."""

    def __init__(self, cloud, data):
        self.cloud, self.data = cloud, data
        self.dynamodb, self.scheduler = cloud.client("dynamodb"), cloud.client("scheduler")
        self.as_sent = cloud.client("dynamodb")  # Several times faster for a whole table.
        self.as_sent.meta.events.register("before-parse", take_as_sent)
        self._keys = {}

    @cached_property
    def environment(self):
        return self.cloud.function_environment()

    def keys(self, function):
        if function not in self._keys:
            name = self.cloud.resources[function]
            role = self.cloud.client("lambda").get_function_configuration(FunctionName=name)["Role"]
            keys = self.cloud.client("sts").assume_role(
                RoleArn=role, RoleSessionName="tests", DurationSeconds=KEYS_SECONDS
            )
            self._keys[function] = {
                "AWS_ACCESS_KEY_ID": keys["Credentials"]["AccessKeyId"],
                "AWS_SECRET_ACCESS_KEY": keys["Credentials"]["SecretAccessKey"],
                "AWS_SESSION_TOKEN": keys["Credentials"]["SessionToken"],
            }
        return self._keys[function]
