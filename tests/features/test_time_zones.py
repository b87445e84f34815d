"""Whose clock a time is read on."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.fakes.model import calls, says
from tests.support import unique

DAILY = "Remind me to stretch every day at 8 am"
NEW_YORK = "America/New_York"


@pytest.fixture(autouse=True)
def by_default(bot):
    bot.set(TIMEZONE="")


def hours_in(zone, bot, session=None):
    found = bot.http("GET", f"{bot.path(session)}/overview")["reminders"]
    return [datetime.fromtimestamp(each["due"], ZoneInfo(zone)).hour for each in found]


def test_the_requests_zone_is_used_and_needs_no_naming(bot):
    bot.set(TIMEZONE="Europe/London")
    reply = bot.ask(DAILY, timezone=NEW_YORK)
    assert reply.startswith("OK, I will remind you every day at 8:00: stretch\nNext: ")
    assert hours_in(NEW_YORK, bot) == [8]


@pytest.mark.parametrize("request_", [DAILY, "What time is it?", "今日は何日？", "明早7點叫我起床"])
def test_a_zone_that_is_only_a_guess_is_named(bot, request_):
    bot.set(DEFAULT_TIMEZONE=NEW_YORK)
    assert NEW_YORK in bot.ask(request_)
    bot.set(TIMEZONE=NEW_YORK)
    assert NEW_YORK not in bot.ask(request_)


def test_the_guess_is_named_after_a_model_has_read_the_clock(bot):
    bot.model.script(calls("get_date_time"), says("It is late."))
    assert bot.ask("Should I be asleep?") == "It is late. (Asia/Tokyo)"


@pytest.mark.parametrize("name", [NEW_YORK, "america/new_york", "New York", "ｎｅｗ　ｙｏｒｋ"])
def test_a_chosen_zone_holds_in_every_chat_and_moves_no_reminder(channels, bot, name):
    channels.say(DAILY)
    assert "guessing Asia/Tokyo" in channels.say("/timezone")
    assert NEW_YORK in channels.say(f"/timezone {name}")
    bot.model.script(calls("set_reminder", text="Run", when="0 8 * * *"), says("Set."))
    channels.say("Remind me to run every day at 8 am", group=(group := unique("C")))
    assert hours_in("Asia/Tokyo", bot, f"line:{channels.user}") == [8]
    assert hours_in(NEW_YORK, bot, f"line:{group}") == [8]


def test_a_chosen_zone_outranks_slacks_until_it_is_given_up(channels):
    channels.dm("/timezone Europe/London")
    assert "Europe/London" in channels.dm("/timezone").partition(", where")[0]
    channels.dm("/timezone auto")
    assert "Asia/Taipei" in channels.dm("/timezone")


def test_a_chosen_zone_outlasts_retention(channels, bot):
    bot.set(RETENTION_DAYS=1)
    channels.say("/timezone 台北")
    channels.line.language = "ja"
    channels.say("Hello")
    stored = bot.table_text("StateTable", f"person#line:{channels.user}")
    assert "Asia/Taipei" in stored and "expires_at" not in stored


@pytest.mark.parametrize("name", ["EST", "Mars/Olympus", "../etc/passwd", "Etc/GMT+5", "+9"])
def test_a_zone_that_is_unknown_or_misleading_is_refused(bot, name):
    assert "do not know that" in bot.ask(f"/timezone {name}")


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", 9, "../../etc/passwd", "America"])
def test_a_request_with_no_real_zone_is_refused(bot, zone):
    result = bot.chat("Hello", timezone=zone)
    assert result.code == (400, "bad_request") and "timezone" in result.message
