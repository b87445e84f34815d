import json
from datetime import datetime
from itertools import cycle
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from kubifuri.chat import HEAD_TOOLS
from tests.fakes import model
from tests.fakes.model import calls, calls_raw, fails, says, together
from tests.fakes.server import HANG_UP, Reply
from tests.support import http_event


def test_the_persona_is_text_or_a_file(bot, tmp_path):
    bot.ask("hi")
    assert "friendly robot" in bot.model.last["messages"][0]["content"]
    bot.set(PERSONA="You are a cat.")
    bot.ask("hi")
    assert bot.model.last["messages"][0]["content"].startswith("You are a cat.\n")
    (tmp_path / "p.txt").write_text("猫です。\r\nにゃん\r\n", encoding="utf-16")
    bot.set(PERSONA=tmp_path / "p.txt")
    bot.ask("hi")
    assert bot.model.last["messages"][0]["content"].startswith("猫です。\nにゃん\n")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PERSONA", "gone.txt"),
        ("TIMEZONE", "Tokyo"),
        ("TURN_SECONDS", "soon"),
        ("TOOL_CALLING", "xml"),
        ("OPENAI_BASE_URL", "localhost:1"),
    ],
)
def test_a_bad_setting_is_named(bot, name, value):
    bot.set(**{name: value})
    result = bot.chat("hi")
    assert result.code == (500, "bad_settings")
    assert name in result.message


def test_a_feature_without_its_settings_is_absent(bot):
    bot.set(SERPAPI_API_KEY="", ROBOT_NAME="")
    assert bot.chat("look right")["via"] == "model"
    assert not {"search", "look", "turn_pan_tilt"} & set(bot.model.last_tools)
    bot.set(OPENAI_API_KEY="", OPENAI_BASE_URL="")
    assert bot.chat("hi").code == (503, "model_not_configured")


@pytest.mark.parametrize(
    ("asked", "zone"), [({}, "Asia/Taipei"), ({"timezone": "America/Lima"}, "America/Lima")]
)
def test_the_clock_tells_the_real_time(bot, asked, zone):
    bot.set(TIMEZONE="Asia/Taipei")
    bot.model.script(calls("get_date_time", **asked))
    before = datetime.now(ZoneInfo(zone))
    bot.ask("When?")
    moments = [f"{now:%H:%M on %A, %Y-%m-%d}" for now in (before, datetime.now(ZoneInfo(zone)))]
    assert any(moment in bot.model.last_tool_result for moment in moments)


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (calls("get_date_time", timezone="../../etc/passwd"), "Unknown time zone"),
        (calls("teleport!"), "no such tool"),
        (calls("look"), "direction"),
        (calls_raw("look", '{"direction": '), "not a valid JSON object"),
        (calls_raw("turn_pan_tilt", '{"pan": NaN, "tilt": 0}'), "not a valid JSON object"),
        (calls_raw("turn_pan_tilt", '{"pan": 1e300, "tilt": 0}'), "less than or equal"),
        (calls_raw("turn_pan_tilt", '{"pan": 1, "tilt": 0, "": 1}'), "It takes: pan, tilt."),
    ],
)
def test_a_bad_call_is_explained_to_the_model_and_the_session_goes_on(bot, step, told):
    bot.model.script(step, says("Sorry."))
    result = bot.chat("Go")
    [call] = result["steps"]
    about_the_head = "\n\nMy head has not moved." if call["tool"] in HEAD_TOOLS else ""
    assert (result["reply"], call["ok"]) == (f"Sorry.{about_the_head}", False)
    assert told in bot.model.last_tool_result
    assert bot.ask("Next") == "Re: Next"


@pytest.mark.parametrize(
    ("failure", "code", "tries"),
    [
        (fails(401), (502, "model_bad_key"), 1),
        (
            fails(429, code="credit_balance_exhausted", kind="insufficient_quota"),
            (402, "model_quota"),
            1,
        ),
        (fails(429, code="rate_limit_exceeded"), (429, "model_rate_limit"), 3),
        (fails(404), (502, "model_not_found"), 1),
        (fails(400), (502, "model_refused"), 1),
        (fails(400, kind="exceed_context_size_error"), (413, "model_overflow"), 1),
        (Reply(b"<html>", 502), (503, "model_unavailable"), 3),
        (says(""), (502, "model_no_answer"), 3),
    ],
)
def test_model_failures_are_told_apart_and_store_nothing(bot, failure, code, tries):
    bot.model.otherwise = failure
    assert bot.chat("hi").code == code
    assert len(bot.model.requests) == tries
    assert bot.export() == []


@pytest.mark.parametrize("blip", [fails(500), HANG_UP, Reply(b"<html>"), Reply({"choices": []})])
def test_a_passing_failure_is_retried(bot, blip):
    bot.model.script(blip, says("Here."))
    assert bot.ask("hi") == "Here."


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("こんにちは", "API キー"),
        ("你好嗎", "API 金鑰"),
        ("東京駅", "API キー"),
        ("What does 猫 mean?", "API key"),
    ],
)
def test_a_failure_is_explained_in_the_users_language(bot, prompt, word):
    bot.model.script(fails(401))
    assert word in bot.chat(prompt).message


def test_the_fallback_model_answers_when_the_first_fails_or_hangs(bot):
    bot.set(FALLBACK_MODEL="gpt-4o-mini")
    bot.model.script(fails(404), says("Second."))
    assert bot.ask("hi") == "Second."
    bot.set(TURN_SECONDS=3)
    bot.model.script(bot.model.hangs, says("Still here."))
    assert bot.ask("hi") == "Still here."
    assert [r.json["model"] for r in bot.model.requests] == ["gpt-6-luna", "gpt-4o-mini"] * 2


@pytest.mark.slow
def test_a_slow_model_gets_our_time_out_with_what_was_done(bot):
    bot.ask("warm up")
    bot.set(TURN_SECONDS=2)
    bot.model.script(calls("look", direction="left"), bot.model.hangs)
    result = bot.chat("Port, then think")
    assert result.code == (504, "timeout")
    assert "pan 90" in result.message
    assert [step["tool"] for step in result["steps"]] == ["look"]


def test_a_model_that_trickles_cannot_outlast_the_deadline(bot):
    def trickle():
        while not bot.model.closing.wait(0.1):
            yield b" "

    bot.set(TURN_SECONDS=1)
    bot.model.script(Reply(trickle()))
    assert bot.chat("hi").code == (504, "timeout")


def test_lambdas_own_time_out_shortens_the_deadline(bot):
    bot.set(TURN_SECONDS=600)
    bot.model.script(bot.model.hangs)
    context = SimpleNamespace(get_remaining_time_in_millis=lambda: 3500)
    event = http_event("POST", "/chat", {"session_id": bot.session, "prompt": "hi"})
    assert bot.send(event, context).code == (504, "timeout")


def test_a_looping_model_is_stopped_and_its_nudge_is_made_once(bot):
    bot.ask("look straight ahead")
    nudges = cycle([calls("look", direction=way, degrees=10) for way in ("right", "up")])
    bot.model.otherwise = lambda _: next(nudges)
    reply = bot.ask("Starboard a bit")
    assert reply.startswith("I stopped at my limit")
    assert "pan -10" in reply
    assert len(bot.model.requests) == 8
    assert bot.pose == (-10, -10)
    bot.model.script(says("Fine."))
    assert bot.ask("And now?") == "Fine."


def test_tool_calls_are_limited_too(bot):
    bot.model.otherwise = together(*[calls("search", query="q")] * 4)
    result = bot.chat("Dig")
    assert len(result["steps"]) == len(bot.serpapi.requests) == 12
    assert "limit" in result["reply"]


def test_a_prompt_too_long_for_the_model_sheds_old_turns(bot):
    for number in range(6):
        bot.ask(f"turn {number}")
    too_long = fails(400, code="context_length_exceeded")
    bot.model.otherwise = lambda body: too_long if len(body["messages"]) > 5 else model.echo(body)
    assert bot.ask("last") == "Re: last"
    assert "turn 5" in bot.model.last_prompt


def test_the_start_of_the_prompt_does_not_change_between_turns(bot):
    bot.ask("one")
    first = bot.model.last
    bot.ask("two")
    assert bot.model.last["messages"][:2] == first["messages"]
    assert bot.model.last["tools"] == first["tools"]


def test_thinking_and_broken_emoji_do_not_spoil_a_turn(bot):
    bot.model.script(says("<think>hm</think>\nHalf \ud83d"))
    assert bot.ask("Half \ud83d") == "Half \ufffd"
    assert bot.contents() == ["Half \ufffd"] * 2
    assert "fp_provider" not in json.dumps(bot.item())


def test_a_stalled_database_cannot_outlast_the_deadline(bot, proxy):
    bot.set(TURN_SECONDS=0.1)
    proxy.once("BatchGetItem", lambda _: proxy.closing.wait(60) and HANG_UP)
    assert bot.chat("hi").code == (504, "timeout")


def test_each_request_begins_with_the_whole_of_the_one_before(bot):
    """Which is what lets a provider cache it."""
    bot.use("get_date_time")
    bot.ask("One")
    before = bot.model.last
    bot.ask("Two")
    after = bot.model.last
    assert after["tools"] == before["tools"] and after["messages"][:-2] == before["messages"]


@pytest.mark.parametrize(
    ("before", "text", "zone", "word"),
    [
        *(("", text, "Asia/Tokyo", "API キー") for text in ("了解", "大丈夫", "明日", "東京")),
        ("こんにちは", "大丈夫", "Asia/Taipei", "API キー"),
        ("你好嗎", "了解", "Asia/Tokyo", "API 金鑰"),
        ("", "了解", "Asia/Taipei", "API 金鑰"),
        *(("", text, "Asia/Tokyo", "API キー") for text in ("申請完了", "給料日", "怪我", "往復")),
        *(("こんにちは", text, "Asia/Tokyo", "API キー") for text in ("完璧", "餃子", "綺麗")),
        ("", "我要看書", "Asia/Tokyo", "API 金鑰"),
        ("こんにちは", "謝謝", "Asia/Tokyo", "API 金鑰"),
        ("", "今天天氣如何", "Asia/Tokyo", "API 金鑰"),
    ],
)
def test_a_short_message_in_kanji_takes_the_persons_language(bot, before, text, zone, word):
    bot.set(TIMEZONE=zone, REFLEX="off")
    if before:
        bot.ask(before)
    bot.model.script(fails(401))
    assert word in bot.chat(text).message


@pytest.mark.parametrize(("profile", "told"), [("ja", "Japanese"), ("zh-TW", "Chinese")])
def test_the_model_is_told_which_language_such_a_message_is_in(channels, bot, profile, told):
    channels.line.language = profile
    channels.say("了解")
    assert told in bot.model.last_prompt
    assert bot.contents(f"line:{channels.user}")[0] == "了解"


def test_the_model_is_told_the_time_only_at_the_end_of_a_message_about_one(bot):
    bot.model.otherwise = says("Soup.")
    bot.ask("What shall I cook tomorrow?")
    system, asked = bot.model.last["messages"]
    assert "(It is now " in asked["content"] and "It is now" not in system["content"]
    bot.ask("And for dessert?")
    assert "It is now" not in bot.model.last_prompt
    assert bot.model.last["messages"][0] == system


@pytest.mark.parametrize(
    "words", ["How is Sony stock doing?", "ソニーの株はどう？", "輝達的股票怎麼樣"]
)
def test_a_seldom_used_tool_is_offered_once_it_may_be_wanted(bot, words):
    assert "get_stock_price" not in bot.offered()
    bot.ask(words)
    assert "get_stock_price" in bot.model.last_tools and "get_stock_price" in bot.offered()


def test_a_tool_that_was_left_out_can_be_found(bot):
    bot.model.script(calls("find_tools", query="share price"), says("Found."))
    bot.ask("How is Sony doing?")
    assert "get_stock_price" in bot.model.last_tools
