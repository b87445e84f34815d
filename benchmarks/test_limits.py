"""How long input past each limit takes to be refused, with little memory to spare."""

import base64
import json
import resource
import time
from contextlib import contextmanager

import psutil
import pytest

from device.protocol import Command, ProtocolError
from kubifuri import history_files
from kubifuri.errors import CommandError
from lambda_function.core.errors import BotError
from lambda_function.features.code.programs import script
from lambda_function.features.plugins import openapi
from tests.fakes import line
from tests.fakes.server import Reply
from tests.support import entry, http_event

SPARE_BYTES = 256 * 2**20
DEEP = "[" * 400_000 + "]" * 400_000
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)
)


@contextmanager
def capped(case, times):
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(
        resource.RLIMIT_DATA, (psutil.Process().memory_info().data + SPARE_BYTES, hard)
    )
    started = time.monotonic()
    try:
        yield
    finally:
        times[case] = time.monotonic() - started
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def test_input_past_each_limit(channels, bot):
    def chat(**fields):
        return http_event("POST", "/chat", {"session_id": "s", "prompt": "Hi"} | fields)

    def append(messages):
        return http_event("POST", "/sessions/s/messages", {"messages": messages})

    big = base64.b64encode(b"x" * 4_400_000).decode()
    events = {
        "prompt": chat(prompt="x" * 40_001),
        "prompt of 6 MB": {"session_id": "s", "prompt": "語" * 2_000_000},
        "session_id": chat(session_id="語" * 86),
        "premises": chat(premises={"a": "x" * 8_000}),
        "body": chat(prompt="x" * 6_000_000),
        "body in Base64": chat() | {"body": big, "isBase64Encoded": True},
        "deep body": chat() | {"body": DEEP},
        "long number": chat() | {"body": "9" * 1_000_000},
        "messages": append([entry("human", "")] * 5_001),
        "webhook": line.signed(body="x" * 6_000_000),
        "deep webhook": line.signed(body=DEEP),
    }
    readers = {
        "spec of 5 MB": (openapi.parse, b" " * 5_000_001),
        "deep JSON spec": (openapi.parse, f'{{"a": {DEEP}}}'.encode()),
        "deep YAML spec": (openapi.parse, f"a: {DEEP}".encode()),
        "YAML aliases": (openapi.parse, ALIASES.encode()),
        "YAML merges": (openapi.parse, MERGES.encode()),
        "deep history": (lambda raw: history_files.parse(raw, "file"), DEEP.encode()),
        "large message": (
            lambda raw: history_files.parse(raw, "file"),
            json.dumps(entry("human", big)).encode(),
        ),
        "code": (script, "x" * 20_001),
        "deep code": (script, "-" * 19_000 + "1"),
        "robot's message": (Command.decode, DEEP.encode()),
    }
    times = {}
    bot.use("search", query="so that the imports are done")
    for case, event in events.items():
        with capped(case, times):
            assert channels.as_function("ChatFunction", event)["statusCode"] in (400, 413), case
    for case, (read, given) in readers.items():
        with capped(case, times), pytest.raises((BotError, CommandError, ProtocolError)):
            read(given)
    bot.serpapi.reply = Reply(iter(lambda: b"x" * 65_536, None))
    with capped("endless reply", times):
        assert "more than 5 MB" in bot.use("search", query="q")["result"]
    slowest = max(times, key=times.get)
    print(f"\n{len(times)} cases refused; the slowest, {slowest}, in {times[slowest]:.2f} s")
