"""Events, the agenda, other calendars' feeds and our own. It is Wednesday, at 14:00."""

import re
from datetime import date

import pytest
import recurring_ical_events
from icalendar import Calendar

from lambda_function import handler
from lambda_function.core.errors import RefusedError
from lambda_function.features.calendar import feeds
from lambda_function.features.reminders import limits
from tests.fakes.model import calls, says
from tests.fakes.server import HANG_UP, Reply
from tests.support import http_event, outside_data, unique

SCHOOL = """BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VEVENT
UID:1
DTSTART;TZID=Tokyo Standard Time:20310109T100000
DTEND;TZID=Tokyo Standard Time:20310109T110000
SUMMARY:授業参観
LOCATION:2年1組
END:VEVENT
END:VCALENDAR
"""
VISIT = "For tomorrow:\n- 10:00 to 11:00 授業参観 (2年1組)"


@pytest.fixture(autouse=True)
def wednesday(bot, household, clock):
    feeds._calendar.cache_clear()
    clock.go("2031-01-08 14:00")


def agenda(bot, when, days):
    """Return each line with its day, and without its id."""
    found, day = [], ""
    for row in bot.use("agenda", when=when, days=days)["result"].splitlines():
        if heading := re.match(r"For \w+ \d{4}-(\S{5})", row):
            day = heading[1]
        elif row:
            found.append(re.sub(r" \(id \w+\)|, id \w+", "", f"{day} {row.removeprefix('- ')}"))
    return found


@pytest.mark.parametrize(
    ("texts", "title"),
    [
        (
            "Add dentist to my calendar tomorrow at 3pm|Move the dentist to 4pm"
            "|What's on tomorrow?|Cancel the dentist",
            "dentist",
        ),
        (
            "明日の15時に歯医者の予定を入れて|歯医者を16時に変更して|明日の予定は？"
            "|歯医者の予定をキャンセルして",
            "歯医者",
        ),
        ("把明天下午三點的看牙醫加到行事曆|把看牙醫改到四點|明天有什麼行程|取消看牙醫", "看牙醫"),
    ],
)
def test_an_event_is_added_moved_and_cancelled_with_no_model(bot, texts, title):
    add, move, ask, cancel = texts.split("|")
    bot.ask(add)
    assert f"\n- 15:00 {title}" in bot.ask(ask)
    bot.ask(move)
    assert f"\n- 16:00 {title}" in bot.ask(ask) and "15:00" not in bot.ask(ask)
    bot.ask(cancel)
    assert title not in bot.ask(ask) and bot.model.requests == []


def test_the_agenda_has_events_of_each_kind_and_reminders(bot):
    for text in (
        "Add lunch to the family calendar on Friday from 12 to 1pm",
        "Add swimming to the family calendar every Saturday at 10am",
        "Remind me tomorrow at 9am to call",
    ):
        assert bot.chat(text)["via"] == "reflex"
    bot.use("add_event", title="Trip", when="2031-01-11", end="2031-01-12", place="Nara")
    assert agenda(bot, "today", 11) == [
        "01-09 9:00 call (reminder)",
        "01-10 12:00 to 13:00 lunch",
        "01-11 all day Trip (Nara, private)",
        "01-11 10:00 swimming",
        "01-12 all day Trip (Nara, private)",
        "01-18 10:00 swimming",
    ]


def test_one_time_of_a_repeat_is_moved_or_cancelled_alone(bot):
    bot.ask("Add swimming to the family calendar every Saturday at 10am")
    bot.ask("Cancel swimming on Saturday")
    assert bot.use("change_event", id="swimming", day="2031-01-18", when="2031-01-19 14:00")["ok"]
    assert agenda(bot, "today", 20) == ["01-19 14:00 swimming", "01-25 10:00 swimming"]


def test_an_events_reminder_moves_and_goes_with_it(channels, clock):
    channels.make_owner()
    channels.say("Add dentist to my calendar tomorrow at 3pm and remind me an hour before")
    channels.say("Add yoga to my calendar tomorrow at 7pm and remind me an hour before")
    assert "on Friday 10 January at 14:00" in channels.say("Move the dentist to Friday")
    channels.say("Cancel yoga")
    channels.wait_until(clock, "2031-01-10 13:59")
    assert channels.pushes() == []
    channels.wait_until(clock, "2031-01-12 00:00")
    assert channels.pushes() == ["⏰ dentist 15:00"]


def test_a_series_keeps_its_exceptions_and_its_zone(bot):
    bot.ask("Add gym with Ken to the family calendar on weekdays at 9am except holidays")
    bot.ask("Cancel gym on Friday")
    assert bot.chat("Cancel my gym")["via"] == "model"
    bot.ask("Move gym to 11am")
    bot.ask("Add call to the family calendar on Saturday at 9am London time")
    assert agenda(bot, "today", 7) == [
        "01-09 11:00 gym with Ken",
        "01-11 18:00 call",
        "01-14 11:00 gym with Ken",
    ]


def test_an_events_reminder_stays_cancelled_and_outlasts_its_author(channels, clock):
    channels.make_owner()
    group, member = unique("C"), unique("U")
    channels.say("/allow", group=group)
    for title in ("fair", "play"):
        text = f"Add {title} to the calendar tomorrow at 3pm and remind us an hour before"
        channels.say_in(group, text, member)
    channels.say_in(group, "Cancel the play reminder")
    channels.say(f"/people remove line:{member}")
    for title in ("fair", "play"):
        channels.say_in(group, f"Move the {title} to 6pm")
    channels.wait_until(clock, "2031-01-10 00:00")
    assert channels.pushes(group) == ["⏰ fair 18:00"]


def test_a_model_cannot_share_an_event_unless_the_person_said_so(bot):
    assert (
        "your own calendar" in bot.use("add_event", title="A", when="Friday", shared=True)["result"]
    )


@pytest.mark.parametrize(
    ("name", "zone", "first", "days", "expected"),
    [
        (
            "Bug2916581",
            "Asia/Taipei",
            "2010-01-01",
            8,
            "01-01 10:00 to 10:30 Friday Job|01-02 10:00 to 10:30 Saturday Job"
            "|01-08 10:00 to 10:30 Friday Job",
        ),
        (
            "Office-2012-owa",
            "UTC",
            "2020-10-28",
            10,
            "10-28 2:30 to 4:00 TEST Syd|10-28 17:30 to 19:00 TEST|11-02 18:30 to 20:00 TEST 3"
            "|11-02 18:30 to 20:00 TEST2|11-05 18:30 to 20:00 TEST2|11-06 18:30 to 20:00 TEST2",
        ),
        (
            "USHolidays",
            "Asia/Tokyo",
            "2031-11-05",
            56,
            "11-11 all day Veteran's Day|11-27 all day Thanksgiving|12-25 all day Christmas",
        ),
        (
            "apple_ical",
            "America/Los_Angeles",
            "2022-09-25",
            3,
            "09-25 9:00 to 10:00 Daily|09-26 9:00 to 10:00 Daily|09-27 9:00 to 10:00 Daily"
            "|09-27 9:00 to 10:00 New Event",
        ),
        (
            "apple_ical",
            "Asia/Tokyo",
            "2023-10-12",
            2,
            "10-12 all day Multi-day event|10-12 1:00 to 2:00 Daily|10-13 1:00 to 2:00 Daily",
        ),
        (
            "example-rrule",
            "America/Chicago",
            "2017-06-22",
            62,
            "06-22 9:00 to 17:00 Recurring|07-03 9:00 to 12:00 Last meeting"
            "|07-27 9:00 to 17:00 Recurring|08-10 9:00 to 17:00 Recurring",
        ),
        ("exchange-custom-tz", "Asia/Tokyo", "2019-04-29", 3, "04-30 11:00 to 14:00 Test event"),
        (
            "exchange_whole_day_moved_recurrence",
            "America/New_York",
            "2026-02-23",
            9,
            "02-24 all day Exchange|02-27 all day Exchange|03-03 all day Exchange",
        ),
        (
            "issue-196",
            "Europe/Berlin",
            "2019-11-08",
            7,
            "11-08 19:00 to 22:00 test|11-09 17:00 to 22:00 test|11-10 18:00 to 22:00 test"
            "|11-11 19:00 to 22:00 test",
        ),
        (
            "tentative-apple-calendar",
            "America/Vancouver",
            "2022-07-04",
            5,
            "07-04 16:00 to 16:50 Tentative (tentative)|07-05 9:00 to 10:00 Confirmed"
            "|07-07 9:00 to 10:00 No Status",
        ),
    ],
)
def test_a_sample_calendar_gives_the_events_that_it_means(bot, name, zone, first, days, expected):
    [file] = outside_data(f"calendars/{name}.ics")
    bot.set(CALENDARS=file, TIMEZONE=zone)
    found, starts = sorted(agenda(bot, first, days)), sorted(expected.split("|"))
    assert len(found) == len(starts) and all(map(str.startswith, found, starts)), found


@pytest.mark.parametrize(
    "data",
    [
        SCHOOL.encode(),
        SCHOOL.replace("\n", "\r\n").encode("utf-8-sig"),
        SCHOOL.encode("utf-16"),
        SCHOOL.replace("\n", "  \r").encode(),
        SCHOOL.encode().replace("参".encode(), b"\xe5\x8f\r\n \x82"),
    ],
)
def test_a_feed_is_read_as_it_was_saved(bot, site, data):
    site.pages["/secret.ics"] = Reply(data)
    bot.set(CALENDARS=f"{site.url}/secret.ics")
    assert bot.ask("What's on tomorrow?") == VISIT


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (HANG_UP, "could not be fetched"),
        (Reply(status=404), "its server refused"),
        (Reply(b"<html>Sign in</html>"), "not a calendar"),
        (Reply(b""), "not a calendar"),
        (Reply(SCHOOL[:-30].encode()), "not a calendar"),
        (Reply(SCHOOL.replace("20310109T10", "tomorrow").encode()), "not a calendar"),
        (Reply(SCHOOL.replace("Tokyo Standard", "Mars").encode()), "a time zone"),
    ],
)
def test_a_feed_that_cannot_be_read_is_never_an_empty_day(bot, site, tmp_path, capsys, reply, why):
    site.pages["/s3cr3t.ics"] = reply
    (tmp_path / "school.ics").write_text(SCHOOL)
    bot.set(CALENDARS=f"{tmp_path / 'school.ics'}, {site.url}/s3cr3t.ics")
    assert bot.ask("What's on tomorrow?").startswith(f"{VISIT}\n\nThe calendar `2 127.0.0.1` is")
    told = bot.ask("What's on Friday?")
    assert why in told and "Nothing is planned" not in told
    assert "s3cr3t" not in told + capsys.readouterr().out + bot.everything_stored()


def test_feeds_are_the_homes(channels, bot, tmp_path):
    (tmp_path / "school.ics").write_text(SCHOOL)
    bot.set(CALENDARS=tmp_path / "school.ics")
    channels.make_owner()
    assert "授業参観" in channels.say("What's on tomorrow?")
    assert "授業参観" not in channels.say_in(unique("C"), "What's on tomorrow?")
    assert "授業参観" not in channels.say("What's on tomorrow?", unique("U"))


def subscribe(say):
    return re.search(r"/calendar/\S+\.ics", say("/calendar link"))[0]


def fetch(path):
    return handler(http_event("GET", path, headers={}), None)


def test_a_phone_gets_what_its_person_sees_until_the_link_is_ended(channels, bot):
    bot.set(PUBLIC_URL="https://bot.example")
    channels.make_owner()
    bot.ask("Add a secret party to my calendar on Friday at 7pm")
    bot.ask("Add swimming to the family calendar every Saturday at 10am")
    bot.ask("Cancel swimming on January 18")
    title = "Trip; with,\\ marks END:VEVENT"
    bot.model.script(calls("add_event", title=title, when="2031-01-20"), says("Added."))
    channels.say("Note the trip")
    assert "private chat" in channels.say("/calendar link", group=unique("C"))
    old, new = subscribe(channels.say), subscribe(channels.say)
    calendar = recurring_ical_events.of(Calendar.from_ical(fetch(new)["body"]))
    found = calendar.between(date(2031, 1, 8), date(2031, 1, 26))
    assert sorted((f"{each.start}", each["SUMMARY"]) for each in found) == [
        ("2031-01-11 10:00:00+09:00", "swimming"),
        ("2031-01-20", title),
        ("2031-01-25 10:00:00+09:00", "swimming"),
    ]
    channels.say("Hello")
    assert new not in str(bot.model.last)
    assert fetch(old)["statusCode"] == 404
    channels.say("/calendar off")
    assert fetch(new)["statusCode"] == 404


def test_good_morning_gives_the_day_and_can_be_a_routine(channels, bot, clock):
    channels.make_owner()
    channels.say("Add dentist to the family calendar tomorrow at 3pm")
    channels.say("Add milk to the shopping list")
    channels.say("What's the weather?")
    channels.say("I live in Tokyo")
    daily = calls("set_reminder", text="Good morning", when="0 7 * * *", routine=True)
    bot.model.script(daily, says("Set."))
    channels.say("Brief me daily")
    asked = len(bot.model.requests)
    channels.wait_until(clock, "2031-01-09 08:00")
    [briefing] = channels.pushes()
    assert all(each in briefing for each in ("Tokyo, now: light rain", "15:00 dentist", "• milk"))
    assert len(bot.model.requests) == asked


def test_a_move_keeps_the_zone_that_was_said(bot):
    bot.use("add_event", title="call", when="2031-01-10 10:00")
    bot.use("change_event", id="call", when="3pm Taiwan time")
    assert agenda(bot, "2031-01-10", 1) == ["01-10 16:00 call (private)"]


def test_one_night_of_a_series_is_the_one_that_begins_that_day(bot):
    bot.use("add_event", title="shift", when="RRULE:FREQ=DAILY;BYHOUR=22", end="6am")
    bot.use("change_event", id="shift", day="2031-01-10", cancel=True)
    begun = [line[:5] for line in agenda(bot, "2031-01-09", 3) if "22:00" in line]
    assert begun == ["01-09", "01-11"]


def test_a_move_of_one_time_that_is_refused_loses_nothing(bot, monkeypatch):
    def refuse(*_):
        raise RefusedError("Too many.", "Too many.")

    bot.use("add_event", title="piano", when="RRULE:FREQ=DAILY;BYHOUR=16", remind=10)
    monkeypatch.setattr(limits, "add", refuse)
    assert not bot.use("change_event", id="piano", day="2031-01-10", when="5pm")["ok"]
    assert agenda(bot, "2031-01-10", 1) == ["01-10 16:00 piano (private)"]


def test_the_agenda_says_when_a_reminder_rings_more_often_than_it_shows(bot):
    bot.use("set_reminder", text="drink", when="0 * * * *")
    assert agenda(bot, "2031-01-10", 1)[-1] == "01-10 5:00 drink (and again later that day)"
