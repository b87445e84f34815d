"""Reminders, timers and alarms as people ask for them, with no model."""

import json
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from kubifuri.stack.poller import as_event
from lambda_function.features.reminders.times import fixed_form
from lambda_function.language import when
from lambda_function.language.templates import readings
from tests.features.test_reminders import schedules
from tests.support import eventually

WEDNESDAY = datetime(2026, 3, 4, 10, 30, tzinfo=ZoneInfo("Asia/Tokyo"))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("tomorrow at 8|8 a.m. tomorrow|明日の朝8時|明天早上八點|明早8点", "2026-03-05 08:00"),
        ("tomorrow at 3|明日の午後三時|明天下午3點", "2026-03-05 15:00"),
        ("at 8|tonight at eight|今夜8時に|晚上八點", "2026-03-04 20:00"),
        ("at 11|11時|11點", "2026-03-04 11:00"),
        ("tonight at 1|今夜1時", "2026-03-05 01:00"),
        ("next Monday at 9:15|来週の月曜日9時15分|下週一九點一刻|下周一9:15", "2026-03-09 09:15"),
        ("Wednesday at 9am|水曜の朝9時", "2026-03-11 09:00"),
        ("February 1st at noon|2月1日の正午|2月1號中午12點", "2027-02-01 12:00"),
        ("a quarter to 5 pm|16:45", "2026-03-04 16:45"),
        ("in an hour and a half|1時間半後|一個半小時後|90 minutes", "in 5400 seconds"),
        (
            "every Sunday at 7:30am|毎週日曜の朝7時半|每週日早上七點半",
            "RRULE:FREQ=WEEKLY;BYDAY=SU;BYHOUR=7;BYMINUTE=30",
        ),
        (
            "weekdays at 7|平日の7時|工作日早上7點",
            "RRULE:FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYHOUR=7;BYMINUTE=0",
        ),
        ("tomorrow|下週一|明日の朝|this evening", ""),
    ],
)
def test_a_time_is_read_as_it_is_said(texts, expected):
    for text in texts.split("|"):
        slots = when.read(text)
        assert slots and fixed_form(when.When.of(slots), WEDNESDAY, "reminder") == expected, text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't let me forget the bins tomorrow at 8 pm, OK?", "tomorrow at 8 pm"),
        ("薬のこと、明日の朝7時に声をかけて", "明日の朝7時に"),
        ("別讓我忘了下週一交報告", "下週一"),
        ("Buy 3 eggs", ""),
    ],
)
def test_the_time_is_found_in_a_longer_text(text, words):
    assert when.words_in(text) == words


@pytest.mark.parametrize(
    ("text", "kept", "reply"),
    [
        ("Remind me to call Aki tomorrow at 8", "call Aki", "tomorrow at 8:00: call Aki"),
        ("明日の朝7時に薬を飲むことをリマインドして", "薬を飲む", "明日の7:00に「薬を飲む」と"),
        ("明天下午三点提醒我开会", "开会", "明天 15:00 提醒你：开会"),
        ("Remind me to call Aki tomorrow at 3:00.", "call Aki", "tomorrow at 15:00"),
        ("Remind me tomorrow at ten to eight to leave", "leave", "tomorrow at 7:50"),
        ("Set a timer for 20 minutes", "Timer for 20 minutes", "Timer set for 20 minutes."),
        ("20分のタイマーをかけて", "20分のタイマー", "20分のタイマーをセットしました。"),
        ("wake me up tomorrow at 6", "Alarm", "Your alarm is set for tomorrow at 6:00."),
        ("幫我設一個每天早上七點的鬧鐘", "鬧鐘", "每天 7:00"),
    ],
)
def test_it_is_set_and_listed_with_no_model(bot, text, kept, reply):
    result = bot.chat(text)
    assert result["via"] == "reflex" and reply in result["reply"]
    [reminder] = bot.http("GET", f"{bot.path()}/overview")["reminders"]
    assert reminder["text"] == kept
    assert kept in bot.ask("What reminders do I have?")
    assert bot.model.requests == []


@pytest.mark.parametrize(
    "text",
    [
        "Don't remind me to call Aki at 8",
        "Remind me to call Aki when I get home",
        "Remind me what I said about Aki",
        "Remind me to call Aki the week after Easter",
        "Remind me to pay the rent on 12/25 at 9am",
        "Remind me to book a table for two",
        "Set an alarm for 25:00",
        "How do I set an alarm on my phone?",
        "Cancel all reminders except the dentist",
        "Don't cancel my alarm",
        "雨が降ったら傘をリマインドして",
        "アラームを消さないで",
        "如果下雨就提醒我帶傘",
        "不要取消鬧鐘",
    ],
)
def test_what_is_in_doubt_goes_to_the_model(bot, text):
    assert bot.chat(text)["via"] == "model"


@pytest.mark.parametrize(
    "exchange",
    [
        ["Remind me to get gas", "When shall", "tomorrow", "what time", "8", "at 8:00: get gas"],
        ["Remind me on May 5 to run", "what time", "tomorrow at 9", "tomorrow at 9:00: run"],
        ["タイマーをセットして", "何分", "20分", "20分のタイマーをセット"],
        ["提醒我買牛奶", "什麼時候", "明天早上九點", "明天 9:00 提醒你：買牛奶"],
    ],
)
def test_a_missing_time_is_asked_for_and_the_answer_completes_it(bot, exchange):
    for text, expected in zip(exchange[::2], exchange[1::2], strict=True):
        assert bot.http("GET", f"{bot.path()}/overview")["reminders"] == []
        assert expected in bot.ask(text)
    assert len(bot.http("GET", f"{bot.path()}/overview")["reminders"]) == 1
    assert bot.chat(exchange[-2])["via"] == "model"  # The question is closed.


def test_a_model_that_gives_no_time_is_told_to_ask(bot):
    step = bot.use("set_reminder", text="Gas", when="下週一")
    assert not step["ok"] and "Ask them" in step["result"]
    assert bot.last_reply == "So be it."  # A question is no failure to report.
    assert "Set." in bot.use("set_reminder", text="Gas", when="明日の朝7時")["result"]


def test_one_is_cancelled_by_what_it_says_or_its_time_and_the_rest_at_once(bot):
    for text in ("make tea tomorrow at 8", "ring the team tomorrow at 9", "run tomorrow at 10"):
        bot.ask(f"Remind me to {text}")
    bot.ask("Set an alarm for tomorrow at 6")
    bot.ask("Set a 15 minute timer")
    assert "nothing like that" in bot.ask("Cancel my 5 minute timer")
    assert bot.ask("Cancel the tea reminder") == "Cancelled:\n- make tea: tomorrow at 8:00"
    assert bot.ask("Cancel my reminder").startswith("Which one")
    assert bot.ask("the 10 am one") == "Cancelled:\n- run: tomorrow at 10:00"
    assert bot.ask("アラームを全部消して") == "取り消しました。\n- Alarm: 明日の6:00"
    assert bot.ask("取消所有提醒").count("\n") == 2
    assert bot.ask("list my reminders") == "You have no reminders."


def test_stopping_the_alarm_removes_none_until_that_is_confirmed(bot):
    bot.ask("Set an alarm for 7 am every day")
    assert bot.ask("Stop the alarm") == "Which one shall I cancel?\n- Alarm: every day at 7:00"
    assert bot.ask("that one").startswith("Cancelled")


def test_a_routine_cannot_set_one_by_reflex(channels, bot):
    assert next(readings("set a timer for 20 minutes")).intent == "set_reminder"
    bot.use("set_reminder", text="set a timer for 20 minutes", when="in 1 hour", routine=True)
    channels.fire(schedules(bot, bot.session)[0])
    [answer] = bot.inbox()
    assert answer.startswith("Re: set a timer for 20 minutes")


def delayed(channels, session):
    """Wait for the session's message in the timers' queue, and hand it to the worker."""
    url = channels.bot.aws.environment["TIMER_QUEUE"]

    def ours():
        found = channels.sqs.receive_message(QueueUrl=url, MessageSystemAttributeNames=["All"])
        return next((m for m in found.get("Messages", []) if session in m["Body"]), None)

    assert channels.work_on(message := eventually(ours))
    assert as_event(message)["Records"][0]["attributes"].get("MessageGroupId") is None
    channels.work()


@pytest.mark.slow
def test_a_short_timer_waits_in_a_queue_and_fires_once(channels, bot):
    bot.ask("timer for 2 seconds")
    [timer] = bot.http("GET", f"{bot.path()}/overview")["reminders"]
    [schedule] = schedules(bot, bot.session)
    delayed(channels, bot.session)
    assert time.time() >= timer["due"]
    assert bot.inbox() == ["⏰ Timer for 2 seconds"]
    channels.fire(schedule)
    assert len(bot.inbox()) == 1


def test_a_long_timer_is_handed_to_that_queue_for_its_last_minutes(channels, bot, monkeypatch):
    bot.ask("timer for 2 hours")
    countdown, last = schedules(bot, bot.session)
    due = int(json.loads(last["Target"]["Input"])["address"]["due"])
    with monkeypatch.context() as later:
        later.setattr("lambda_function.services.queue.time", type("T", (), {"time": lambda: due}))
        channels.fire(countdown)
    assert bot.inbox() == []
    delayed(channels, bot.session)
    assert bot.inbox() == ["⏰ Timer for 2 hours"]
