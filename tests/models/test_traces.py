"""Seeing why: `/why`, the traces of a turn, and LangSmith."""

import json
import re
import time

import pytest

from tests.fakes import line, serpapi
from tests.fakes.model import KEY, USAGE, calls, fails, says
from tests.fakes.providers.hosted import Gemini
from tests.fakes.providers.openai import OpenAI
from tests.fakes.server import FakeServer, Reply
from tests.support import TOKEN, eventually, unique

pytestmark = pytest.mark.slow


def trace(bot, session=None, **query):
    return bot.http("GET", f"{bot.path(session)}/trace", query=query)


def test_why_gives_the_last_turns_steps_tokens_time_and_cost(bot, start):
    assert "no recent turn" in bot.ask("/why")
    start(OpenAI).usage = USAGE | {"prompt_tokens": 10_000, "total_tokens": 10_010}
    bot.use("get_date_time")
    why = bot.ask("/why")
    assert re.match(r"I answered `Use get_date_time` in \d+\.\d s", why) and "`get_date_time" in why
    assert why.count("`gpt-6-luna`: 10,000 tokens in (0 cached), 10 out") == 2
    assert why.endswith("20,020 tokens, about US$0.0020.")  # At $0.10 in and $0.50 out.
    assert bot.ask("/why") == why


def test_the_cost_is_unknown_until_the_owner_gives_a_price(bot, start):
    server = start(Gemini)
    server.usage = USAGE | {"total_tokens": 1_100, "prompt_tokens_details": {"cached_tokens": 40}}
    bot.set(MODEL="my-tuned-model")
    bot.ask("hi")
    assert bot.ask("/why").endswith("The cost is unknown.")
    price = {"input": 1_000, "cached": 100, "output": 2_000}
    bot.set(MODEL_PRICES=json.dumps({"my-tuned-model": price}))
    assert bot.ask("/why").endswith("US$2.06.")  # 60 fresh, 40 cached, and 1,000 with its thinking.


def test_why_tells_of_a_failure_and_of_a_reflex(bot):
    bot.model.script(calls("get_date_time"), fails(401))
    bot.chat("When?")
    why = bot.ask("/why")
    assert why.startswith("I gave up") and "API key" in why and "get_date_time" in why
    bot.ask("look left")
    assert "I asked no model" in bot.ask("/why")


def test_in_a_group_why_is_about_the_askers_own_turn(channels):
    group = {"group": unique("C"), "mention": True}
    channels.say("My own question", **group)
    assert "no recent turn" in channels.say("/why", unique("U"), **group)
    assert "My own question" in channels.say("/why", **group)


def test_traces_are_off_unless_the_owner_turns_them_on(bot):
    bot.ask("hi")
    assert "set TRACE_DAYS" in trace(bot).message
    assert "friendly robot" not in bot.table_text("StateTable", f"session#{bot.session}")


def test_a_trace_has_each_exact_request_and_reply_and_no_secret(bot):
    bot.set(TRACE_DAYS=1)
    bot.model.script(calls("search", query="cats"), fails(500, "Oops"), says("Found."))
    bot.ask("Look it up", key="first")
    bot.model.script(says(f"Is it {serpapi.KEY}?"))
    bot.watch(f"My key is {KEY}")

    first = trace(bot, key="first")["calls"]
    assert [call["request"] for call in first] == [r.json for r in bot.model.requests[:3]]
    assert [call["status"] for call in first] == [200, 500, 200]
    assert first[2]["reply"]["choices"][0]["message"] == says("Found.")
    [streamed] = trace(bot)["calls"]
    assert streamed["reply"].endswith("data: [DONE]\n\n")
    listed = bot.http("GET", f"{bot.path()}/traces")
    assert [turn["prompt"][:6] for turn in listed["turns"]] == ["Look i", "My key"]
    assert trace(bot, turn=listed["turns"][0]["turn"])["calls"] == first
    shown = json.dumps([streamed, listed.body, bot.ask("/why")])
    assert KEY not in shown and serpapi.KEY not in shown


def test_a_trace_needs_the_token_and_expires(bot, monkeypatch):
    bot.set(TRACE_DAYS=2)
    bot.ask("hi")
    assert bot.http("GET", f"{bot.path()}/trace", headers={}).status == 401
    items = json.loads(bot.table_text("StateTable", f"session#{bot.session}"))
    ends = [int(item["expires_at"]["N"]) for item in items if item["sk"]["S"].startswith("trace")]
    assert ends and max(ends) <= time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: max(ends) + 1)
    assert trace(bot).status == 404


@pytest.mark.parametrize("way", ["/forget", "DELETE", "unsend"])
def test_an_erase_takes_the_traces_that_quote_what_was_erased(channels, bot, way):
    bot.set(TRACE_DAYS=1)
    secret, session = unique("alpaca"), f"line:{channels.user}"
    event = line.event(f"About {secret}", channels.user)
    bot.model.otherwise = says("I see.")
    channels.deliver(line.signed(event))
    channels.say("And then?")
    assert secret in json.dumps(trace(bot, session).body)
    if way == "DELETE":
        bot.http("DELETE", bot.path(session))
    elif way == "unsend":
        unsent = line.event("", channels.user) | {"type": "unsend"}
        unsent["unsend"] = {"messageId": event["message"]["id"]}
        channels.deliver(line.signed(unsent))
    else:
        channels.say("/forget")
        channels.say("/forget yes")
    assert trace(bot, session).status == 404
    assert secret not in bot.everything_stored()


def test_forget_takes_a_fact_out_of_the_traces_of_other_chats(channels, bot):
    bot.set(TRACE_DAYS=1)
    secret, group = unique("alpaca"), {"group": unique("C"), "mention": True}
    bot.model.otherwise = says("I see.")
    bot.model.script(calls("remember", fact=f"Owns {secret}"))
    channels.say("Note my pet", **group)
    channels.say("Hello")
    assert secret in json.dumps(trace(bot, f"line:{channels.user}").body)
    channels.say("/forget", **group)
    channels.say("/forget yes", **group)
    assert secret not in bot.everything_stored()


def test_a_long_trace_comes_in_pages_and_keeps_no_picture(channels, bot, monkeypatch):
    monkeypatch.setattr("lambda_function.channels.api.sessions.PAGE_BYTES", 1)
    bot.set(TRACE_DAYS=1)
    bot.model.script(calls("get_date_time"))
    channels.say("", type="image", contentProvider={"type": "line"})
    first = trace(bot, f"line:{channels.user}")
    second = trace(bot, f"line:{channels.user}", cursor=first["cursor"])
    assert (len(first["calls"]), len(second["calls"]), second["cursor"]) == (1, 1, None)
    assert re.search(r"base64,\[\d+ characters\]", json.dumps(first.body))


class FakeLangSmith(FakeServer):
    key = "lsv2_pt_0123456789abcdef"

    def answer(self, request):
        if request.path == "/info":
            return Reply({"version": "0.12"})
        return Reply({}, 202 if request.headers.get("x-api-key") == self.key else 403)


@pytest.mark.parametrize("prefix", ["LANGSMITH", "LANGCHAIN"])
def test_langsmith_is_set_up_from_the_secret_and_is_sent_no_key(bot, prefix):
    with FakeLangSmith() as smith:
        on = "TRACING" if prefix == "LANGSMITH" else "TRACING_V2"
        values = {on: "true", "API_KEY": smith.key, "ENDPOINT": smith.url, "PROJECT": "desk"}
        secret = {f"{prefix}_{name}": value for name, value in values.items()}
        secrets = bot.aws.cloud.client("secretsmanager")
        made = secrets.create_secret(Name=unique(), SecretString=json.dumps(secret))
        bot.set(**bot.aws.environment | {"SECRET_ID": made["ARN"], "API_TOKEN": TOKEN})
        bot.set(AWS_SESSION_TOKEN="")
        bot.model.script(calls("get_date_time"), fails(500, f"Bad {KEY}"), says("Noon."))
        bot.ask("Tell me the hour")
        eventually(lambda: any(b"Noon." in request.body for request in smith.requests))
    posts = [request for request in smith.requests if request.method == "POST"]
    assert {request.headers["x-api-key"] for request in posts} == {smith.key}
    sent = b"".join(request.body for request in posts).decode(errors="replace")
    assert '"desk"' in sent and "Tell me the hour" in sent and bot.session in sent
    assert KEY not in sent and smith.key not in sent


def test_a_key_that_langsmith_refuses_is_logged_and_the_turn_is_answered(bot, caplog):
    with FakeLangSmith() as smith:
        bot.set(LANGSMITH_TRACING="true", LANGSMITH_ENDPOINT=smith.url, LANGSMITH_API_KEY="wrong")
        assert bot.ask("hi") == "Re: hi"
        eventually(lambda: "report to LangSmith failed" in caplog.messages)
