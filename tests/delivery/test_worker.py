import json
import os
import random
import threading
from collections import Counter, defaultdict

import boto3
import pytest
import requests
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from lambda_function.delivery.worker import LAST_DELIVERY
from tests.channels import without_greeting
from tests.commands import Workbench
from tests.fakes import line, slack
from tests.fakes.aws_proxy import aws_error, operation
from tests.fakes.model import calls, echo, says
from tests.support import eventually, outside_data, unique
from tests.test_function_process import run


def test_the_webhook_imports_nothing_that_only_a_turn_needs(channels):
    events = [line.signed(line.event("hi", channels.user)), slack.signed(slack.event("hi"))]
    _, last = run(events, **channels.bot.aws.keys("WebhookFunction"))
    assert [response["statusCode"] for response in last["responses"]] == [200, 200]
    slow = "boto3", "langchain", "pydantic", "tomllib", "device.protocol"
    assert not [name for name in last["modules"] if name.startswith(slow)]
    assert len(channels.work()) == 2


def test_the_webhook_role_cannot_read_history(bot):
    keys = {name.lower(): value for name, value in bot.aws.keys("WebhookFunction").items()}
    dynamodb = boto3.client("dynamodb", endpoint_url=bot.aws.cloud.url, **keys)
    for table, key in [("SessionTable", ["SessionId"]), ("StateTable", ["pk", "sk"])]:
        with pytest.raises(ClientError, match="AccessDenied"):
            dynamodb.get_item(TableName=bot.table(table), Key={name: {"S": "x"} for name in key})


def test_a_queue_that_is_down_makes_the_service_try_again(channels, bot):
    bot.set(QUEUE=os.environ["QUEUE"] + "-gone")
    assert channels.webhook(line.signed(line.event("hi", channels.user))) == 503


def test_queued_messages_that_are_not_ours_are_set_aside(channels):
    for path in outside_data("aws-events/sqs*.json"):
        event = json.loads(path.read_text())
        assert channels.as_function("WorkerFunction", event) == {"batchItemFailures": []}
        dead = []
        while message := channels.receive("DEAD_LETTER_QUEUE"):
            dead.append(message["Body"])
            channels.delete(message, "DEAD_LETTER_QUEUE")
        assert event["Records"][0]["body"] in dead


class Crash(BaseException):
    """No handler catches it, and once it is raised every further call raises it too."""


class Crasher:
    """Stops the worker dead just before or after one of its calls to AWS."""

    def __init__(self, monkeypatch):
        self.countdown = None
        monkeypatch.setattr(BaseClient, "_make_api_call", self._wrap(BaseClient._make_api_call))

    def _wrap(self, call):
        def wrapped(*arguments):
            self._tick()
            result = call(*arguments)
            self._tick()
            return result

        return wrapped

    def _tick(self):
        if self.countdown is not None:
            self.countdown -= 1
            if self.countdown < 0:
                raise Crash

    def run(self, channels, message, calls):
        self.countdown = calls
        try:
            return channels.work_on(message)
        except Crash:
            return False
        finally:
            self.countdown = None


def test_a_message_that_keeps_killing_the_worker_gets_an_apology(channels):
    channels.webhook(
        line.signed(line.event("poison", channels.user), line.event("next", channels.user))
    )
    for _ in range(4):
        channels.release(channels.receive())
    channels.work()
    assert channels.line.texts == ["Something went wrong on my side. Please try again.", "Re: next"]


def test_a_crash_after_a_move_does_not_repeat_it(channels, bot, monkeypatch):
    def crash(_):
        crasher.countdown = 0
        return says("Turned.")

    crasher, nudge = Crasher(monkeypatch), calls("look", direction="left", degrees=5)
    channels.make_owner()
    channels.say("look straight ahead")
    bot.model.script(nudge, crash, nudge, says("Turned."))
    channels.webhook(line.signed(line.event("A hair to port", channels.user)))
    message = channels.receive()
    assert not crasher.run(channels, message, None)
    channels.release(message)
    channels.work()
    assert (bot.pose, channels.line.texts[1:]) == ((5, 0), ["Turned."])


@pytest.mark.slow
def test_300_messages_with_repeats_and_crashes_give_300_replies_in_order(
    channels, bot, monkeypatch
):
    dice, crasher = random.Random(4), Crasher(monkeypatch)
    chats = [unique("D" if n % 2 else "U") for n in range(20)]
    sent = defaultdict(list)
    for number in range(300):
        chat, text = dice.choice(chats), f"m{number}"
        sent[chat].append(f"Re: {text}")
        event = (
            slack.signed(slack.event(text, channel=chat, user=chat))
            if chat[0] == "D"
            else line.signed(line.event(text, chat))
        )
        for _ in range(1 + (number % 3 == 0)):
            assert channels.webhook(event) == 200

    def replies():
        return [(p["channel"], without_greeting(p["text"])) for p in channels.slack.posts] + [
            s[1:] for s in channels.line.sent
        ]

    crashes, in_window = 0, Counter()
    while message := channels.receive():
        before = Counter(replies())
        retried = int(message["Attributes"]["ApproximateReceiveCount"]) > 2
        if crasher.run(
            channels, message, None if retried or dice.random() < 0.7 else dice.randrange(16)
        ):
            if json.loads(message["Body"])["message"]["text"].endswith(("1", "4", "7")):
                assert channels.work_on(message)  # A repeat too late for SQS to drop.
            channels.delete(message)
        else:
            crashes += 1
            in_window += Counter(replies()) - before  # Sent, and perhaps not recorded.
            channels.release(message)

    doubled = Counter(replies()) - Counter(set(replies()))
    print(
        f"{crashes} crashes; {doubled.total()} replies doubled by one between sending and recording"
    )
    assert crashes > 50 and doubled <= in_window
    received = defaultdict(list)
    for chat, text in dict.fromkeys(replies()):
        received[chat].append(text)
    assert received == sent
    assert all(
        bot.contents(("slack:" if c[0] == "D" else "line:") + c)[1::2] == sent[c] for c in chats
    )


@pytest.mark.slow
def test_on_the_local_stack_conversations_run_in_parallel_and_each_in_order(
    channels, outside_settings, tmp_path, bot
):
    release = threading.Event()
    bot.model.otherwise = lambda body: (
        ("slow" not in str(body["messages"][-1]) or release.wait(60)) and echo(body)
    )
    with Workbench(tmp_path, outside_settings | channels.settings).serve("--no-head") as (
        _,
        client,
    ):
        request = line.signed(
            line.event("slow", "Ua"), line.event("next", "Ua"), line.event("other", "Ub")
        )
        assert requests.post(
            f"{client.url}/callback", request["body"], headers=request["headers"]
        ).ok
        assert eventually(lambda: channels.line.texts) == ["Re: other"]
        release.set()
        eventually(lambda: len(channels.line.texts) == 3)
    assert channels.line.texts == ["Re: other", "Re: slow", "Re: next"]


def test_when_dynamodb_stays_down_the_last_try_says_so(channels, proxy):
    proxy.interfere = lambda r, _: "GetItem" in operation(r) and aws_error("ValidationException")
    assert len(channels.deliver(line.signed(line.event("Hello", channels.user)))) == 8
    [apology] = channels.line.texts
    assert "could not use my memory" in apology


def test_the_worker_knows_which_delivery_is_the_queues_last(channels):
    found = channels.sqs.get_queue_attributes(QueueUrl=os.environ["QUEUE"], AttributeNames=["All"])
    assert int(json.loads(found["Attributes"]["RedrivePolicy"])["maxReceiveCount"]) == LAST_DELIVERY
