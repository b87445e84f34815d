"""Us beside the plain port and the floor: interleaved, on one stack, with an instant model."""

import compileall
import json
import os
import subprocess
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from statistics import mean, median

import pytest

from device.protocol import Command, Kind, command_topic, report_topic
from lambda_function.app import App
from lambda_function.core.entries import Entry
from lambda_function.robot.settings import RobotSettings
from lambda_function.services import clients
from lambda_function.storage.sessions import Session
from tests.fakes import line
from tests.fakes.aws_proxy import operation
from tests.support import ROOT, entry, unique

OURS, PLAIN, FLOOR = "lambda_function", "benchmarks.plain_port", "benchmarks.floor"
ROUNDS = 7
PAIRS = 15
CYCLE = 20  # Turns from one archiving of our window, with its summary, to the next.
PROMPT = "Tell me one more thing about the old harbour and its ships."


class Function:
    """One process, as one Lambda instance."""

    def __init__(self, module, **environment):
        self.process = subprocess.Popen(
            [sys.executable, "-W", "ignore", "-m", "benchmarks.runtime", module],
            env=os.environ | environment,
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def invoke(self, event):
        print(json.dumps(event), file=self.process.stdin, flush=True)
        while not (text := self.process.stderr.readline()).startswith("{"):
            assert text, "the function died"
        result = json.loads(text)
        assert result["statusCode"] == 200, result
        return result

    def turn(self, session=None, prompt=PROMPT):
        return self.invoke({"session_id": session or unique(), "prompt": prompt})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()


@pytest.fixture(autouse=True)
def level_field(bot):
    for package in ("lambda_function", "device", "benchmarks"):
        compileall.compile_dir(ROOT / package, quiet=1)
    # The stock class replaces whole items, which our role may not.
    bot.set(MODEL="gpt-4.1", **bot.aws.cloud.access)
    bot.set(AWS_SESSION_TOKEN="")


def compare(case, ours, other, target, unit="ms"):
    """Print a ratio, and return whether it meets its target."""
    scale = {"ms": 1000, "MiB": 1 / 1024}[unit]
    verdict = "met" if ours <= target * other else "MISSED"
    figures = f"{ours * scale:.0f} / {other * scale:.0f} {unit}"
    print(f"\n{case}: {ours / other:.2f} ({figures}); target {target}, {verdict}")
    return verdict == "met"


def test_cold_reflex():
    """The bound only keeps it from getting slower. With KeepWarm on, few messages meet it."""

    def reflex():
        return {"session_id": unique(), "prompt": "look left"}

    assert compare(
        "cold reflex / floor", *middle_pair((OURS, reflex, {}), (FLOOR, a_turn, {})), 2.3
    )


def test_cold_model_turn():
    pair = middle_pair((OURS, a_turn, {}), (PLAIN, a_turn, {}))
    assert compare("cold model turn / plain port", *pair, 0.55)


def test_memory_of_a_turn():
    with Function(OURS) as ours, Function(PLAIN) as plain:
        assert compare(
            "peak memory / plain port", ours.turn()["kib"], plain.turn()["kib"], 1, "MiB"
        )


def middle_pair(*cases):
    """Start two functions cold on one core at the same time, so that a busy host slows both alike.

    Each case is a module, what makes its event, and its environment.
    """
    core = {min(os.sched_getaffinity(0))}

    def cold(case):
        module, event, environment = case
        with Function(module, **environment) as function:
            os.sched_setaffinity(function.process.pid, core)
            return function.invoke(event())["since_start"]

    with ThreadPoolExecutor(2) as pool:
        pairs = [tuple(pool.map(cold, cases)) for _ in range(PAIRS)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[PAIRS // 2]


def a_turn():
    return {"session_id": unique(), "prompt": PROMPT}


def test_cold_webhook(channels):
    webhook = OURS, lambda: line.signed(line.event("Hello", channels.user)), {}
    assert compare("cold webhook / floor", *middle_pair(webhook, (FLOOR, a_turn, {})), 1.2)


@pytest.mark.parametrize(
    ("trick", "target"),
    [("gc.disable gc.freeze", 0.95), ("lazy_exports.install", 0.9), ("defer_models", 0.92)],
)
def test_each_import_trick_earns_its_place(trick, target):
    pair = middle_pair((OURS, a_turn, {}), (OURS, a_turn, {"WITHOUT": trick}))
    assert compare(f"cold model turn / without {trick}", *pair, target)


def test_first_turn_after_a_primed_start():
    first, warm = [], []
    for _ in range(ROUNDS):
        with Function(OURS, AWS_LAMBDA_INITIALIZATION_TYPE="snap-start") as function:
            first.append(function.turn()["cpu"])
            warm += [function.turn()["cpu"] for _ in range(5)]
    assert compare("first primed turn / warm turn", median(first), median(warm), 3)


def test_first_turn_after_a_warming_call():
    first, warm = [], []
    for _ in range(ROUNDS):
        with Function(OURS) as function:
            function.invoke({"kubifuri_warm": "turns"})
            first.append(function.turn()["cpu"])
            warm += [function.turn()["cpu"] for _ in range(5)]
    assert compare("first turn after a warming call / warm turn", median(first), median(warm), 2)


@pytest.mark.parametrize("chat", ["line", "line group", "slack", "slack channel"])
def test_round_trips_before_the_model_is_asked(bot, channels, proxy, chat):
    """Each call is held up, so those that are made together overlap, and count as one."""
    group, spans = unique("C"), []
    send = {
        "line": lambda: channels.say(PROMPT),
        "line group": lambda: channels.say_in(group, PROMPT),
        "slack": lambda: channels.dm(PROMPT, "U1"),
        "slack channel": lambda: channels.mention(PROMPT, group),
    }[chat]

    def hold_up(request, forward):
        if operation(request) != "SendMessage" and len(bot.model.requests) == asked:
            spans.append(time.monotonic())
            time.sleep(0.05)

    channels.make_member()
    send()
    asked, proxy.interfere = len(bot.model.requests), hold_up
    send()
    trips = 1 + sum(later - earlier > 0.05 for earlier, later in pairwise(spans))
    print(f"\nround trips in {chat}: {trips}, of {len(spans)} calls; target 4")
    assert len(bot.model.requests) > asked and trips <= 4


def test_warm_turns_at_100_messages():
    costs = []
    with Function(OURS) as ours, Function(PLAIN) as plain:
        for _ in range(5):
            sides = [(ours, unique()), (plain, unique())]
            chat = [[function.turn(id)["cpu"] for function, id in sides] for _ in range(60)]
            costs += chat[-CYCLE:]  # From 80 stored messages to 120.
    ours, plain = zip(*costs, strict=True)
    assert compare("warm turn at 100 messages / plain port", mean(ours), mean(plain), 0.5)


def test_warm_turns_at_100000_messages(bot):
    sessions = {size: unique() for size in (100_000, 200)}
    for size, session in sessions.items():
        for _ in range(size // 40):
            bot.append([entry("human", PROMPT), entry("ai", f"Re: {PROMPT}")] * 20, session)
    with Function(OURS) as function:
        costs = [[function.turn(s)["cpu"] for s in sessions.values()] for _ in range(5 + 2 * CYCLE)]
    long, short = zip(*costs[5:], strict=True)  # The first ones catch up on the summary.
    assert compare("warm turn at 100,000 messages / at 200", mean(long), mean(short), 1.1)


def test_warm_reflex(bot):
    storage = App().storage
    settings = storage.settings.of(RobotSettings)
    iot, dynamodb = clients.aws("iot-data", settings.iot_endpoint), clients.aws("dynamodb")

    def bare():
        started, now = time.monotonic(), time.time()
        history = Session(storage, unique())
        command = Command(
            id=uuid.uuid4().hex, kind=Kind.NUDGE, pan=-1, sent_at=now, expires_at=now + 4
        )
        window = history.window()
        iot.publish(topic=command_topic("tester"), qos=1, payload=command.encode())
        key = {"pk": {"S": report_topic("tester")}, "sk": {"S": command.id}}
        while "Item" not in dynamodb.get_item(TableName=settings.robot_table, Key=key):
            time.sleep(0.002)
        said = [Entry.new("human", content="look"), Entry.new("ai", content="Done.")]
        history.append(said, window, [])
        return time.monotonic() - started

    bot.ask("look straight ahead")
    with Function(OURS) as function:
        pairs = [(function.turn(prompt="look left 1 degree")["wall"], bare()) for _ in range(41)]
    ours, floor = zip(*pairs[1:], strict=True)
    assert compare("warm reflex / bare", median(ours), median(floor), 1.5)


def test_what_a_turn_sends(bot, proxy):
    bot.ask("Hello")
    for prompt, most in (("Hello", 7), ("look left 1 degree", 4)):
        proxy.requests.clear()
        bot.ask(prompt, session=unique())
        sent = Counter(operation(request) or "Publish" for request in proxy.requests)
        print(f"\nAWS calls for {prompt!r}: {sent.total()}, {dict(sent)}")
        polls = [r for r in proxy.requests if bot.table("RobotTable").encode() in r.body]
        assert sent.total() - len(polls) <= most
    body = bot.model.last
    print(f"{len(body['tools'])} tools; {len(json.dumps(body)):,} bytes")
