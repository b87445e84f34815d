"""Reminders, routines and `notify`."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from kubifuri.stack.poller import as_event
from lambda_function import handler
from tests.fakes import slack
from tests.fakes.model import calls, relay, says
from tests.fakes.server import HANG_UP, Reply
from tests.support import all_schedules, eventually, unique

DAILY = {"text": "東京の天気を送って", "when": "0 7 * * *", "routine": True}


def schedules(bot, session):
    """What the Scheduler holds for a session, earliest first."""
    ours = [s for s in all_schedules(bot.aws.scheduler) if session in s["Target"]["Input"]]
    return sorted(ours, key=lambda schedule: schedule["ScheduleExpression"])


def set_on_line(channels, **arguments):
    channels.bot.model.script(calls("set_reminder", **arguments), says("はい。"))
    channels.say("毎朝7時に東京の天気を送って")
    return schedules(channels.bot, channels.user)


def test_a_scheduler_that_hangs_up_is_named_as_the_cause(bot, proxy, monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    proxy.interfere = lambda request, _: HANG_UP if request.path.startswith("/schedules") else None
    bot.model.script(calls("set_reminder", **DAILY), says("I could not."))
    bot.ask("毎朝7時に東京の天気を送って")
    assert "Scheduler could not be used" in bot.model.last_tool_result


def test_a_routine_that_is_delivered_twice_pushes_one_forecast(channels, bot):
    first, _ = set_on_line(channels, **DAILY)
    assert first["ScheduleExpression"].endswith("T22:00:00)") and "天気" not in json.dumps(
        json.loads(first["Target"]["Input"]), ensure_ascii=False
    )
    bot.model.script(calls("get_weather", place="東京"), relay)
    channels.fire(first)
    channels.fire(first)
    [(how, to, text)] = channels.line.sent[1:]
    assert (how, to) == ("push", channels.user) and "light rain, 35.7°C" in text
    assert not {"notify", "set_reminder"} & set(bot.model.last_tools)
    _, second, _ = schedules(bot, channels.user)
    assert second["ScheduleExpression"].endswith("T22:00:00)")
    channels.fire(second)
    assert len(channels.line.sent) == 3


def test_a_routine_has_the_rights_and_budget_of_the_moment_and_runs_no_command(channels, bot):
    channels.make_owner()
    set_on_line(channels, **DAILY | {"text": "/whoami"})
    bot.set(OWNER_IDS="")
    channels.fire(schedules(bot, channels.user)[-2])
    assert channels.line.texts[-1] == "Re: /whoami" and "look" not in bot.model.last_tools
    bot.set(DAILY_TOKENS_PER_PERSON=0)
    channels.fire(schedules(bot, channels.user)[-2])
    assert "利用枠" in channels.line.texts[-1]
    bot.set(GUESTS="off", DAILY_TOKENS_PER_PERSON="")
    asked = len(bot.model.requests)
    channels.fire(schedules(bot, channels.user)[-2])
    assert "許可がまだない" in channels.line.texts[-1] and len(bot.model.requests) == asked


def test_a_reminder_needs_no_model_survives_an_outage_and_is_then_gone(channels, bot):
    [schedule] = set_on_line(channels, text="薬を飲む", when="in 2 hours")
    asked = len(bot.model.requests)
    channels.line.refusals.extend([Reply(status=500)] * 3)
    channels.fire(schedule)
    channels.fire(schedule)
    assert channels.line.texts[1:] == ["⏰ 薬を飲む"] and len(bot.model.requests) == asked
    assert "薬を飲む" not in channels.say("/memory")


def test_listing_and_cancelling_are_per_person(channels, bot):
    name = bot.use("set_reminder", **DAILY)["result"].split()[2].rstrip(",")
    assert name in bot.use("list_reminders")["result"]
    mine, bot.session = bot.session, unique()
    assert not bot.use("cancel_reminder", id=name)["ok"]
    bot.session = mine
    assert bot.use("cancel_reminder", id=name)["ok"]
    channels.fire(schedules(bot, mine)[0])
    assert bot.inbox() == []


def test_members_get_a_few_and_not_often(channels, bot):
    assert set_on_line(channels, text="a", when="*/10 * * * *") == []
    wishes = [calls("set_reminder", text=str(n), when="in 1 day") for n in range(6)]
    bot.model.script(*wishes, says("All set!"))
    assert "set_reminder did not succeed" in channels.say("Six reminders")
    assert len(schedules(bot, channels.user)) == 5


def test_erasing_takes_the_reminders(channels, bot):
    text = unique("secret")
    set_on_line(channels, text=text, when="in 1 day")
    bot.use("set_reminder", text=text, when="in 1 day")
    channels.say("/forget")
    channels.say("/forget yes")
    bot.http("DELETE", bot.path())
    assert text not in bot.everything_stored()


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("7:00", "2031-03-09 07:00 EDT"),  # The clocks go forward in that night.
        ("0 7 * * *", "2031-03-09 07:00 EDT"),
        ("in 24 hours", "2031-03-09 13:00 EDT"),
        ("＋９０ｍ", "2031-03-08 13:30 EST"),
        ("2031-04-01 09:30", "2031-04-01 09:30 EDT"),
        ("2031-04-01T09:30Z", "2031-04-01 05:30 EDT"),
        ("2031-01-01 09:30", None),
        ("0 0 31 2 *", None),
        ("* * * * *", None),
        ("tomorrow", None),
        ("RRULE:FREQ=MINUTELY", None),
        ("RRULE:FREQ=SECONDLY;INTERVAL=600", None),
        ("RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30;BYHOUR=9", None),
        ("RRULE:FREQ=DAILY;BYHOUR=25", None),
        ("RRULE:FREQ=DAILY;BYHOUR=9;UNTIL=20200101", None),
        ("RRULE:FREQ=DAILY", None),
    ],
)
def test_times(bot, clock, when, expected):
    clock.go("2031-03-08 12:00", zone := "America/New_York")
    step = bot.use("set_reminder", text="Tea", when=when, timezone=zone)
    found = bot.http("GET", f"{bot.path()}/overview")["reminders"]
    dues = [f"{datetime.fromtimestamp(each['due'], ZoneInfo(zone)):%F %R %Z}" for each in found]
    assert dues == ([expected] if expected else []) and step["ok"] == bool(expected)


@pytest.mark.slow
def test_on_the_local_stack_a_reminder_fires_even_across_a_restart(bench, fake_model):
    fake_model.script(calls("set_reminder", text="Tea", when="in 3 seconds"), says("Set."))
    bench.ask("Tea soon")
    with bench.serve() as (_, client):
        [message] = eventually(lambda: client.inbox("default", 0))
    assert message["text"] == "⏰ Tea"


def test_notify_reaches_the_asker_or_the_owner_and_nobody_else(channels, bot):
    bot.set(OWNER_IDS="line:Uowner")
    channels.make_member()
    bot.model.script(
        calls("notify", text="one"),
        calls("notify", text="one"),
        calls("notify", text="two", to="owner"),
        calls("notify", text="three", to="line:Uvictim"),
        calls("notify", text="four", channel="slack"),
    )
    channels.say("Send them")
    own, owner = [(to, text) for how, to, text in channels.line.sent if how == "push"]
    assert own == (channels.user, "one")
    assert owner[0] == "Uowner" and channels.user in owner[1] and owner[1].endswith("two")


def test_a_push_that_line_refuses_is_not_called_sent(channels, bot):
    channels.make_owner()
    channels.line.refusals.append(Reply({"message": "You have reached your monthly limit."}, 429))
    assert "quota" in bot.use("notify", text="Hello", channel="line")["result"]
    assert "`notify` did not succeed" in bot.last_reply


def test_a_firing_that_is_lost_does_not_end_a_repeating_reminder(channels, bot):
    _, second = set_on_line(channels, text="Tea", when="0 7 * * *")
    channels.fire(second)
    assert channels.line.texts[1:] == ["⏰ Tea"] and len(schedules(bot, channels.user)) == 4


def test_a_repeating_reminder_is_not_held_to_the_daily_messages(channels, bot):
    set_on_line(channels, text="Tea", when="0 7 * * *")
    for _ in range(6):
        channels.fire(schedules(bot, channels.user)[-2])
    assert channels.line.texts[1:] == ["⏰ Tea"] * 6


def test_a_reminder_that_line_refuses_does_not_keep_its_place(channels, bot):
    [schedule] = set_on_line(channels, text="Tea", when="in 2 hours")
    channels.line.refusals.append(Reply({"message": "Failed to send messages"}, 400))
    channels.fire(schedule)
    assert "Tea" not in channels.say("/memory")


def test_in_slack_times_are_in_the_persons_own_zone(channels, bot):
    bot.model.script(calls("set_reminder", text="Tea", when="07:00"), relay)
    channels.deliver(slack.signed(slack.event("Tea at 7", channel=unique("D"), user=unique("U"))))
    assert "07:00 in Asia/Taipei" in channels.slack.texts[-1]


@pytest.mark.parametrize(
    ("owners", "asker", "reached"),
    [
        ("slack:UA, line:Ua", "UA", ["Ua"]),
        ("slack:UA, line:Ua, line:Ub", "UA", []),
        ("slack:UA, slack:UB, line:Ub", "UA", []),
        ("line:Ua, line:Ub", None, []),
        ("line:Ua, line:Ub", "line:Ub", ["Ub"]),
    ],
)
def test_me_on_another_channel_is_reached_only_if_it_is_clear_who_that_is(
    channels, bot, owners, asker, reached
):
    bot.set(OWNER_IDS=owners)
    bot.model.script(calls("notify", text="Private", channel="line"), says("Right."))
    if asker == "UA":
        channels.deliver(slack.signed(slack.event("Tell me", channel=unique("D"), user=asker)))
    else:
        bot.ask("Tell me", user_id=asker, role="owner")
    assert [to for _, to, _ in channels.line.sent] == reached


def test_a_reminder_past_lines_quota_comes_with_the_next_reply_once(channels, bot):
    set_on_line(channels, text="Tea", when="0 7 * * *")
    channels.line.quota = 5
    for _ in range(7):
        channels.fire(schedules(bot, channels.user)[-2])
    assert len(channels.line.sent) == 6
    reply = channels.say("Hello")
    assert reply.count("Tea") == 1 and reply.endswith("Re: Hello")
    assert channels.line.sent[-1][0] == "reply" and channels.say("Again") == "Re: Again"


@pytest.mark.slow
def test_turns_at_once_cannot_pass_a_guests_cap(channels, bot):
    bot.set(ALLOWED_IDS="slack:Uother")
    user, together_now = unique("U"), threading.Barrier(8)

    def wish(body):
        if body["messages"][-1]["role"] == "tool":
            return says("Hm.")
        together_now.wait(30)
        return calls("set_reminder", text=unique("wish"), when="in 1 day")

    bot.model.otherwise, letters = wish, []
    for _ in range(8):
        channels.webhook(slack.signed(slack.event("I have a wish", user=user)))
        letters.append(channels.receive())
    bot.set(**bot.aws.keys("WorkerFunction"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(handler, map(as_event, letters)))
    channels.deliver(slack.signed(slack.event("/memory", channel=unique("D"), user=user)))
    assert channels.slack.texts[-1].count("wish") == 5


def test_a_failed_look_up_leaves_the_persons_time_zone_as_it_was(channels, bot, monkeypatch):
    def ask():
        bot.model.script(calls("get_date_time"), relay)
        channels.deliver(slack.signed(slack.event("Time?", user=channels.user)))
        return channels.slack.texts[-1]

    assert "Asia/Taipei" in ask()
    answer = channels.slack.answer
    down = lambda r: Reply(status=500) if r.path.endswith("users.info") else answer(r)  # noqa: E731
    monkeypatch.setattr(channels.slack, "answer", down)
    assert "Asia/Taipei" in ask()


@pytest.mark.parametrize("is_delivered", [False, True])
def test_a_reminder_that_waited_for_a_reply_goes_with_its_authors_forget(
    channels, bot, is_delivered
):
    group, word = unique("G"), unique("secret")
    bot.model.script(calls("set_reminder", text=word, when="0 7 * * *"), says("OK."))
    channels.say("Daily", group=group)
    channels.line.quota = 0
    channels.fire(schedules(bot, group)[0])
    if is_delivered:
        assert word in channels.say("Hello", user=unique("U"), group=group)
        assert word not in str(bot.contents(f"line:{group}")[-2:])
    else:
        channels.say("/forget")
        channels.say("/forget yes")
        assert word not in channels.say("Hello", user=unique("U"), group=group)


def test_one_text_may_go_to_two_chats_of_one_channel(channels, bot):
    channels.make_owner()
    bot.model.script(
        *(calls("notify", text="Hi", to=to) for to in ("me", "owner", "me")), says("OK.")
    )
    channels.say("Tell both", group=unique("G"))
    assert channels.line.texts.count("Hi") == 2


def test_an_unknown_argument_cancels_nothing_and_the_model_is_told_why(bot):
    bot.use("set_reminder", text="Dentist", when="2031-01-01 09:00")
    step = bot.use("cancel_reminder", name="gym")
    assert (
        not step["ok"] and "name: There is no such argument. It takes: id, kind" in step["result"]
    )
    assert "Dentist" in bot.use("list_reminders")["result"]
