"""The providers' conversation against the real servers that can run here."""

import re
import time

import pytest

from lambda_function.models import profiles
from tests.fakes.server import Reply
from tests.models.real_servers import CONTEXT_TOKENS, LlamaCpp, Ollama, make_tiny_model
from tests.support import entry

pytestmark = pytest.mark.slow

SHELF = {"name": "shelf", "in": "query", "required": True, "schema": {"enum": ["top", "low"]}}
AWKWARD = {"type": "string", "pattern": "[a-z]+", "maxLength": 65_535}
PATHS = {
    "/count": {"get": {"operationId": "count", "parameters": [SHELF]}},
    "/weigh": {"get": {"operationId": "weigh", "parameters": [SHELF]}},
    "/find": {
        "get": {"operationId": "find", "parameters": [SHELF | {"name": "q", "schema": AWKWARD}]}
    },
}


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module", params=[LlamaCpp, Ollama])
def server(request, tiny_model, tmp_path_factory):
    with request.param.serving(tiny_model, tmp_path_factory.mktemp("server")) as url:
        yield request.param, url


@pytest.fixture
def front(bot, site, server):
    kind, url = server
    with kind(url) as front:
        bot.set(OPENAI_BASE_URL=f"{front.url}/v1", OPENAI_API_KEY="", MODEL="tiny")
        bot.set(PLUGINS=site.publish(PATHS), TURN_SECONDS=600, MAX_REPLY_TOKENS=60)
        yield front
    profiles._learned.clear()  # The next front may get the same port.


def test_tools_a_second_turn_and_a_stream(bot, site, front):
    front.steps += ["demo_count", "demo_weigh"]
    first = bot.chat("Count the books on a shelf, and weigh them.")
    assert first.status == 200, first.body
    assert [call.path for call in site.calls] == ["/api/count", "/api/weigh"]
    assert all(step["ok"] for step in first["steps"]) and first["reply"]

    assert bot.ask("Thank you.")
    front.steps += ["demo_weigh"]
    streamed, shown = bot.watch("Weigh the other shelf.")
    assert [(step["tool"], step["ok"]) for step in streamed["steps"]] == [("demo_weigh", True)]
    assert len(shown) > 1 and streamed["reply"].startswith(shown[-1]), streamed["reply"]
    totals = [re.findall(r'"total_tokens":(\d+)', reply.text)[-1] for reply in front.replies[-2:]]
    assert streamed["usage"]["total_tokens"] == sum(map(int, totals))
    assert {reply.status_code for reply in front.replies} == {200}


def test_a_chat_that_has_outgrown_the_context_goes_on(bot, front):
    bot.append([entry(("human", "ai")[n % 2], f"{n:02} " * 200) for n in range(40)])
    assert bot.ask("Say hello.") and bot.ask("Say it again.")
    first, *_, last = (reply.json() for reply in front.replies)
    if isinstance(front, Ollama):  # It cut the first prompt in silence, and was known by its reply.
        assert first["system_fingerprint"] == "fp_ollama"
    else:
        assert first["error"]["type"] == "exceed_context_size_error"
    assert 500 < last["usage"]["prompt_tokens"] < CONTEXT_TOKENS
    sent = [request for request in front.requests if "chat" in request.path]
    assert len(sent[-1].body) < len(sent[0].body) / 2


def test_a_429_is_waited_out(bot, front):
    front.steps.append(Reply(b"Too Many Requests", 429, {"Retry-After": "2"}))
    started = time.monotonic()
    assert bot.ask("Say hello.")
    assert time.monotonic() - started >= 2 and len(front.replies) == 1
