"""What all reflexes share: the files of sentences, an owner's own, the clock, and "stop"."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from device.protocol import Command, Kind
from kubifuri.envfile import checked
from lambda_function.app import App
from lambda_function.core.errors import SettingsError
from lambda_function.core.feature import reflex
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.phrases import say
from lambda_function.language.templates import fold
from lambda_function.language.text_files import requests, table

OWN = """
names = ["Pipo"]

[en.answers]
looking = "Aye aye, {way}!"

[[en.requests]]
intent = "look"
sentences = ["eyes [to ]port"]
slots = { direction = "left" }

[[ja.requests]]
intent = "set_reminder"
sentences = ["カップ麺[を作るよ]"]
slots = { kind = "timer", minutes = 30 }
"""


def test_each_language_has_every_intent(bot):
    intents = {"stop", *reflex.among(App().features)}
    for language in LANGUAGES:
        assert {request["intent"] for request in requests(language)} == intents


def test_every_chinese_template_has_its_simplified_form():
    data = [table(name, "zh-TW") for name in ("patterns", "rules", "lists", "wildcards")]
    data += requests("zh-TW")
    characters = set(re.findall("[一-鿿]", fold(str(data), "zh-TW"))) - {"鿿"}  # A range's end.
    assert len(characters) > 200
    assert [each for each in sorted(characters) if each.encode("gb2312", "replace") == b"?"] == []


@pytest.mark.parametrize(
    "text", ["What time is it?", "今何時？", "现在几点了", "robot, the time please"]
)
def test_the_time_needs_no_model(bot, text):
    before = datetime.now(ZoneInfo("Asia/Tokyo"))
    result = bot.chat(text)
    times = [f"{each.hour}:{each:%M}" for each in (before, before + timedelta(minutes=1))]
    assert result["via"] == "reflex" and any(each in result["reply"] for each in times)


def test_the_time_elsewhere_needs_no_model_if_a_zone_has_that_name(bot):
    result = bot.chat("What time is it in new york?")
    assert result["steps"][0]["args"] == {"timezone": "America/New_York"}
    assert result["reply"].startswith("In New York it is ")


def test_a_date_is_in_the_persons_zone(bot):
    bot.set(TIMEZONE="Pacific/Kiritimati")
    before = datetime.now(ZoneInfo("Pacific/Kiritimati")) + timedelta(days=1)
    reply = bot.ask("What day is tomorrow?")
    days = (before, before + timedelta(minutes=1))
    assert reply in [f"That is {day:%A} {day.day} {day:%B %Y}." for day in days]


@pytest.mark.parametrize(
    "text", ["What time is it in Narnia?", "What day is Easter?", "何時に寝る？"]
)
def test_other_questions_about_time_go_to_the_model(bot, text):
    assert bot.chat(text)["via"] == "model"


def test_stop_sends_a_command_that_takes_over_and_goes_nowhere(bot, proxy):
    bot.ask("look to the upper left")
    sent = []
    proxy.interfere = lambda request, _: sent.append(request)
    assert bot.ask("止まって") == "はい。"
    kinds = [Command.decode(r.body).kind for r in sent if r.path.startswith("/topics/")]
    assert kinds == [Kind.HUSH, Kind.NUDGE] and bot.pose == (90, -90)


def test_stop_ends_a_task(bot, channels):
    bot.ask("/task count the stars")
    bot.ask("stop")
    channels.work()
    assert bot.http("GET", f"{bot.path()}/overview")["task"]["status"] == "stopped"


def test_a_reflex_has_only_the_persons_rights(bot, channels):
    moves = bot.moves
    assert channels.say("うなずいて") == "首を動かせるのはオーナーだけです。"
    assert channels.say("stop") == "OK." and bot.moves == moves


def test_an_owner_rewords_answers_and_adds_sentences(bot, tmp_path):
    (path := tmp_path / "sentences.toml").write_text(OWN.replace("\n", "\r\n"), "utf-8-sig")
    bot.set(SENTENCES=path)
    bot.ask("look straight ahead")
    assert bot.ask("Hey Pipo, eyes to port, please") == "Aye aye, to the left!"
    assert bot.ask("カップ麺") == "30分のタイマーをセットしました。"


def test_an_owner_rewords_any_phrase_in_every_thread(bot):
    bot.set(SENTENCES='[en.answers]\nmemory_messages = "{count:,} in the log."\nsky_fog = "soup"')
    assert "0 in the log." in bot.ask("/memory")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(say, "sky_fog", "en").result() == "soup"
    assert say("sky_fog", "ja") == "霧"
    bot.set(SENTENCES="")
    assert "I keep 0 messages" in bot.ask("/memory")


def test_a_faulty_phrase_that_was_never_checked_breaks_no_command(bot):
    bot.set(SENTENCES='[en.answers]\nmemory_messages = "{count.__class__} {total}"')
    assert "I keep 0 messages" in bot.ask("/memory")


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        (("[en.answers]", "[fr.answers]"), "has fr"),
        (("looking =", "lookin ="), "no answer called lookin"),
        (("{way}", "{way.__class__}"), "which are: {way}"),
        (("{way}", "{way:>9}"), "which are: {way}"),
        (("looking =", "memory_messages ="), "which are: {count:,}"),
        (('looking = "Aye aye, {way}!"', 'spoken_weekdays = "Mon Tue"'), "must be 7 words"),
        (('"look"', '"fly"'), "no intent called fly"),
        (("[to ]port", "(to port"), "brackets"),
        (("[to ]port", "<starboard>"), "no such rule"),
        (("[to ]port", "{boat}"), "no such list"),
        (("direction =", "directon ="), "no slot called directon"),
        (("minutes = 30", 'minutes = "30"'), "a whole number"),
        (('["Pipo"]', '["Pipo"'), "not valid TOML"),
    ],
)
def test_a_fault_in_an_owners_file_is_named(wrong, named):
    with pytest.raises(SettingsError, match=re.escape(named)):
        checked({"SENTENCES": OWN.replace(*wrong)})
