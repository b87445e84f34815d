"""A reminder is set for the time that was said, or not at all. It is Wednesday, at 14:00."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support import unique

TOKYO = ZoneInfo("Asia/Tokyo")


@pytest.fixture(autouse=True)
def wednesday(bot, clock):
    clock.go("2031-01-08 14:00")


def reminders(bot):
    return bot.http("GET", f"{bot.path()}/overview")["reminders"]


def shown(seconds, form="%m-%d %H:%M"):
    return f"{datetime.fromtimestamp(seconds, TOKYO):{form}}"


def set_by(bot, text):
    bot.session = unique()
    reply = bot.ask(text)
    [found] = reminders(bot)
    return found, reply


@pytest.mark.parametrize(
    ("text", "due", "kept"),
    [
        ("Remind me to watch episode 7 10pm", "01-08 22:00", "watch episode 7"),
        ("Remind me tomorrow at ten to 11 to leave", "01-09 10:50", "leave"),
        ("提醒我明天下午三點一起開會", "01-09 15:00", "一起開會"),
        ("明天八點十分提醒我開會", "01-09 08:10", "開會"),
        ("Remind me to lock up tomorrow night at 1am", "01-10 01:00", "lock up"),
        ("Remind me to lock up tonight at 12:30 am", "01-09 00:30", "lock up"),
        ("明日の夜1時に戸締まりをリマインドして", "01-10 01:00", "戸締まり"),
        ("明天晚上一點提醒我鎖門", "01-10 01:00", "鎖門"),
        ("Remind me tomorrow at 9am London time to call", "01-09 18:00", "call"),
        ("明日の9時台湾時間に会議をリマインドして", "01-09 10:00", "会議"),
        ("明日の7時頃に薬をリマインドして", "01-09 07:00", "薬"),
        ("明天七點左右提醒我吃藥", "01-09 07:00", "吃藥"),
        ("Remind me sat at 5 to mow", "01-11 17:00", "mow"),
        ("Remind me 30 minutes later to stir", "01-08 14:30", "stir"),
        ("Remind me next week on Tuesday 9 am to call", "01-14 09:00", "call"),
        ("Remind me at end of day to file", "01-08 17:00", "file"),
        ("Remind me at 8p.m. to call", "01-08 20:00", "call"),
        ("今夜7時ぐらいに電話をリマインドして", "01-08 19:00", "電話"),
        ("あと1時間で洗濯物をリマインドして", "01-08 15:00", "洗濯物"),
        ("25時に寝るようにリマインドして", "01-09 01:00", "寝る"),
        ("2031年2月6日の午前6時にゴミ出しをリマインドして", "02-06 06:00", "ゴミ出し"),
        ("大約晚上十點提醒我吃藥", "01-08 22:00", "吃藥"),
    ],
)
def test_the_time_takes_its_own_words_and_no_others(bot, text, due, kept):
    found, _ = set_by(bot, text)
    assert (shown(found["due"]), found["text"], bot.model.requests) == (due, kept, [])


def test_a_named_zone_counts_wherever_the_person_is(bot):
    bot.ask("明天早上八點日本時間提醒我開會", timezone="Asia/Taipei")
    assert [shown(each["due"]) for each in reminders(bot)] == ["01-09 08:00"]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Remind me to call Aki from 10 to 11 am", "Re: "),
        ("明日一時帰国の準備をリマインドして", "何時にしますか"),
        ("2、3分後に火を止めるようにリマインドして", "Re: "),
        ("Remind me in 2, 3 minutes to stir", "Re: "),
        ("Remind me on Monday January 10 at 9am to pay", "That date is Friday 10 January."),
        ("1月10日月曜日の9時に支払いをリマインドして", "1月10日（金曜日）です"),
        ("1月10日星期一早上九點提醒我繳費", "1月10日（星期五）。"),
        ("Remind me tomorrow at 6 to pack lunch", "At 6 in the morning, or in the evening?"),
        ("設定一個半小時的計時器", "要計時多久"),
    ],
)
def test_in_doubt_nothing_is_set(bot, text, answer):
    assert answer in bot.ask(text) and reminders(bot) == []


@pytest.mark.parametrize(
    ("words", "due"),
    [
        ("tomorrow night at 1am", "01-10 01:00"),
        ("tonight at 12:30 am", "01-09 00:30"),
        ("2、3分後", None),
        ("Monday January 10 at 9am", None),
        ("tomorrow at 6", None),
    ],
)
def test_a_models_words_are_read_in_the_same_way(bot, words, due):
    bot.use("set_reminder", text="Lock up", when=words)
    assert [shown(each["due"]) for each in reminders(bot)] == ([due] if due else [])


@pytest.mark.parametrize(
    ("asked", "answer", "due"),
    [
        ("Remind me tomorrow at 6 to pack lunch", "am", "01-09 06:00"),
        ("明日6時にお弁当をリマインドして", "夕方", "01-09 18:00"),
        ("Remind me on Monday January 10 at 9am to pay", "Friday", "01-10 09:00"),
        ("Remind me on Monday January 10 at 9am to pay", "Monday", "01-13 09:00"),
        ("隔週の水曜日にゴミ出しをリマインドして", "朝8時", "01-15 08:00"),
    ],
)
def test_the_answer_to_a_question_completes_it(bot, asked, answer, due):
    bot.ask(asked)
    bot.ask(answer)
    assert [shown(each["due"]) for each in reminders(bot)] == [due]


@pytest.mark.parametrize(
    ("texts", "words", "dates"),
    [
        (
            "Remind me every other Wednesday at 8 to run|隔週の水曜日の朝8時に運動をリマインドして"
            "|隔週三早上八點提醒我運動",
            "every 2 weeks on Wednesday at 8:00: run\nNext: Wednesday 15 January, Wednesday 29",
            "01-15 01-29 02-12 02-26 03-12",
        ),
        (
            "Remind me every second and fourth Wednesday of the month at 8am to run"
            "|第2・第4水曜の朝8時に運動をリマインドして|每月第二和第四個星期三早上八點提醒我運動",
            "on the 2nd Wednesday and the 4th Wednesday",
            "01-22 02-12 02-26 03-12 03-26",
        ),
        (
            "Remind me on Tuesdays and Fridays at 8am to run"
            "|毎週火曜と金曜の朝8時に運動をリマインドして|每週二和週五早上八點提醒我運動",
            "every Tuesday and Friday",
            "01-10 01-14 01-17 01-21 01-24",
        ),
        (
            "Remind me every day at 8am and 8pm to run|1日2回、朝8時と夜8時に運動をリマインドして"
            "|每天兩次早上八點和晚上八點提醒我運動",
            "every day at 8:00 and 20:00",
            "01-08 01-09 01-09 01-10 01-10",
        ),
        (
            "Remind me on the last day of every month at 8am to run"
            "|毎月末の朝8時に運動をリマインドして|每月最後一天早上八點提醒我運動",
            "on the last day",
            "01-31 02-28 03-31 04-30 05-31",
        ),
        (
            "Remind me every year on March 3 at 8am to run|毎年3月3日の朝8時に運動をリマインドして"
            "|每年3月3日早上八點提醒我運動",
            "Wednesday 3 March 2032",
            "03-03 03-03 03-03 03-03 03-03",
        ),
        (
            "Remind me every day at 8am until Friday to run|金曜まで毎朝8時に運動をリマインドして"
            "|每天早上八點提醒我運動到週五為止",
            "(until Friday 10 January)",
            "01-09 01-10",
        ),
        (
            "Remind me every day at 8am to run for three days|3日間毎朝8時に運動をリマインドして"
            "|連續三天每天早上八點提醒我運動",
            "(until Saturday 11 January)",
            "01-09 01-10 01-11",
        ),
        (
            "Remind me on weekdays at 8am except holidays to run"
            "|祝日を除く平日の朝8時に運動をリマインドして|平日早上八點提醒我運動，國定假日除外",
            "not on public holidays in JP",
            "01-09 01-10 01-14 01-15 01-16",  # The 13th is Coming of Age Day.
        ),
    ],
)
def test_a_repeat_is_kept_as_it_is_said_and_said_back(bot, texts, words, dates):
    found = [set_by(bot, text) for text in texts.split("|")]
    assert words in found[0][1] and bot.model.requests == []
    for reminder, _ in found:
        assert " ".join(shown(each, "%m-%d") for each in reminder["next"]) == dates
        assert {shown(each, "%H:%M") for each in reminder["next"]} - {"20:00"} == {"08:00"}
        assert reminder["text"] in ("run", "運動")


def test_a_weekday_for_some_weeks_is_weekly(bot):
    found, _ = set_by(bot, "Remind me on Monday at 8am for 2 weeks to run")
    assert [shown(each) for each in found["next"]] == ["01-13 08:00", "01-20 08:00"]


def test_a_rule_keeps_the_wall_clock_when_the_clocks_change_and_is_shown_as_cron(bot, clock):
    clock.go("2031-03-07 12:00", zone := "America/New_York")
    bot.ask("Remind me every day at 7am to run", timezone=zone)
    [found] = reminders(bot)
    assert {datetime.fromtimestamp(each, ZoneInfo(zone)).hour for each in found["next"]} == {7}
    assert (found["cron"], found["period"], found["times"]) == ("0 7 * * *", "day", [found["due"]])


def test_holidays_are_the_settings_and_are_never_guessed(bot):
    asked = {"text": "Run", "when": "weekdays at 8am", "skip_holidays": True}
    assert "HOLIDAYS" in bot.use("set_reminder", **asked, timezone="UTC")["result"]
    bot.set(HOLIDAYS="us")
    assert bot.use("set_reminder", **asked)["ok"]
    assert "01-13" in [shown(each, "%m-%d") for each in reminders(bot)[0]["next"]]


def test_a_series_that_begins_next_week_does_not_begin_in_this_one(bot):
    found, _ = set_by(bot, "Remind me next week on Friday at 9 for 3 weeks to stretch")
    assert [shown(each) for each in found["next"]] == ["01-17 09:00", "01-24 09:00", "01-31 09:00"]


@pytest.mark.parametrize(
    "when",
    [
        "DTSTART;TZID=America/New_York:20310114T090000 RRULE:FREQ=WEEKLY",
        "RRULE:FREQ=DAILY;BYHOUR=9 EXDATE:20310110T090000",
    ],
)
def test_a_rule_with_a_part_that_would_be_ignored_is_refused(bot, when):
    assert not bot.use("set_reminder", text="stretch", when=when)["ok"] and reminders(bot) == []


def test_a_move_keeps_the_holidays_off_and_refuses_a_day_that_does_not_exist(bot):
    bot.use("set_reminder", text="bins", when="every weekday at 7am", skip_holidays=True)
    assert bot.use("change_reminder", when="every weekday at 8am")["ok"]
    days = [shown(each) for each in reminders(bot)[0]["next"]]
    assert days[:3] == ["01-09 08:00", "01-10 08:00", "01-14 08:00"]  # The 13th is a holiday.
    assert "Write when as" in bot.use("change_reminder", when="February 30")["result"]


def test_a_question_stays_open_while_another_reminder_rings(bot, channels, clock):
    bot.ask("Remind me at 2:05 pm to stir")
    bot.ask("Remind me to call Aki")
    channels.wait_until(clock, "2031-01-08 14:06")
    assert bot.chat("at 5pm")["via"] == "reflex"
    assert [(shown(e["due"]), e["text"]) for e in reminders(bot)] == [("01-08 17:00", "call Aki")]
