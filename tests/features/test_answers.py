"""Reminders that are answered, timers that are changed, and routines that stay silent."""

import re

import pytest

from tests.fakes import line
from tests.fakes.aws_proxy import aws_error, operation
from tests.fakes.model import calls, says
from tests.features.test_link import link
from tests.support import unique, upkeep

PILL = "Remind me every day at 9pm to take my pill until I say done"
AGAIN = '⏰ take my pill\n(Say "done" when it is.)'


@pytest.fixture
def wait_until(channels, clock, household):
    clock.go("2031-01-08 14:00")
    channels.make_owner()
    return lambda moment: channels.wait_until(clock, f"2031-01-{moment}")


def press(channels, label, **options):
    return channels.tap(next(b for b in channels.line.buttons if b["label"] == label), **options)


def test_snooze_brings_it_back_once_and_done_ends_that(channels, wait_until):
    channels.say("Remind me at 3pm to call Aki")
    wait_until("08 15:01")
    assert press(channels, "Snooze") == "OK, I will remind you today at 15:11: call Aki"
    wait_until("08 15:12")
    assert "today at 16:12" in channels.say("snooze for an hour")
    wait_until("08 16:13")
    assert channels.say("終わった") == "完了にしました: call Aki"
    wait_until("09 16:13")
    assert channels.pushes() == ["⏰ call Aki"] * 3
    assert channels.say("done") == "Re: done"


def test_a_snooze_that_is_tried_again_after_it_has_rung_is_not_set_again(
    channels, wait_until, bot, proxy
):
    def refuse_the_save(request, _):
        is_a_save = operation(request) == "TransactWriteItems" and b"#History" in request.body
        return is_a_save and aws_error("ValidationException")

    bot.ask("Remind me at 3pm to call Aki")
    wait_until("08 15:01")
    proxy.interfere = refuse_the_save
    assert bot.chat("snooze", key="once").status != 200
    proxy.interfere = lambda *_: None
    wait_until("08 15:12")
    assert "15:11" in bot.ask("snooze", key="once")
    wait_until("08 15:30")
    assert bot.contents().count("⏰ call Aki") == 2


def test_in_a_group_the_answer_needs_no_mention_and_other_talk_is_left_alone(channels, wait_until):
    group, other = unique("C"), unique("U")
    channels.say("/allow", group=group)
    channels.say_in(group, "Remind us at 3pm to bring in the washing")
    channels.say("done", other, group=group, mention=False)
    wait_until("08 15:01")
    for text in ("Is dinner done?", "Done!", "done"):
        channels.say(text, other, group=group, mention=False)
    assert channels.line.texts[2:] == ["⏰ bring in the washing", "Done: bring in the washing"]


def test_it_comes_again_until_it_is_done_and_tomorrow_anew(channels, wait_until):
    channels.say(PILL)
    wait_until("08 21:15")
    assert press(channels, "Done") == "Done: take my pill"
    wait_until("09 23:00")
    assert channels.pushes() == ["⏰ take my pill", AGAIN, "⏰ take my pill", AGAIN, AGAIN, AGAIN]


def test_cancelling_ends_one_that_has_rung_and_waits_for_done(channels, wait_until):
    channels.say("Remind me at 9pm to take my pill until I say done")
    wait_until("08 21:01")
    assert channels.say("Cancel the pill reminder").startswith("Cancelled")
    wait_until("08 23:00")
    assert channels.pushes() == ["⏰ take my pill"]


def test_the_group_is_told_only_if_that_was_asked_for_and_nobody_answered(channels, wait_until):
    asked = calls("set_reminder", text="pill", when="0 21 * * *", tell_group=True)
    channels.bot.model.script(asked, says("No."))
    channels.say("Remind me, and tell the family if I miss it")
    assert "no group to tell" in channels.bot.model.last_tool_result
    channels.say("/home", group=(group := unique("C")))
    channels.bot.model.script(asked, says("Set."))
    channels.say("Remind me, and tell the family if I miss it")
    wait_until("08 21:35")
    channels.say("done")
    wait_until("09 21:39")
    assert channels.pushes(group) == []
    wait_until("09 23:00")
    [told] = channels.pushes(group)
    assert told.endswith("has not answered this reminder: pill")


def test_one_that_is_late_says_so(channels, clock, wait_until):
    channels.say("Remind me at 3pm to call Aki")
    clock.go("2031-01-08 17:30")
    wait_until("08 17:31")
    assert channels.pushes() == ["⏰ call Aki\n(This comes late. It was due today at 15:00.)"]


@pytest.mark.parametrize("when", ["every day at 8am", "0 8 * * *"])
def test_a_clock_that_jumps_ahead_and_back_puts_nothing_off(channels, clock, wait_until, when):
    channels.bot.model.script(calls("set_reminder", text="Run", when=when), says("Set."))
    channels.say("Daily, please")
    clock.go("2032-01-08 14:00")
    channels.wait_until(clock, "2032-01-08 14:01")
    clock.go("2031-01-08 14:05")
    upkeep(channels)
    before = len(channels.pushes())
    wait_until("11 09:00")
    assert channels.pushes()[before:] == ["⏰ Run"] * 3


def test_timers_are_named_extended_paused_and_resumed(channels, wait_until):
    channels.say("Set a pasta timer for 20 minutes")
    channels.say("Set a timer for 50 minutes")
    assert re.search("pasta: in (30|29) minutes", channels.say("Add 10 minutes to the pasta timer"))
    assert channels.say("Pause the timer").startswith("Which one do you mean?")
    assert "pasta: paused, with" in channels.say("the pasta one")
    wait_until("08 16:00")
    assert channels.pushes() == ["⏰ Timer for 50 minutes"]
    assert "pasta: 一時停止中" in channels.say("タイマーあと何分")
    channels.say("繼續計時器")
    wait_until("08 16:29")
    assert len(channels.pushes()) == 1
    wait_until("08 16:31")
    assert channels.pushes()[1:] == ["⏰ pasta"]


def test_a_moved_reminder_comes_only_at_its_new_time(channels, wait_until):
    channels.say("Remind me every day at 8am to run")
    assert "every day at 9:00" in channels.say("Move my run reminder to 9am")
    wait_until("09 08:59")
    assert channels.pushes() == []
    wait_until("10 09:01")
    assert channels.pushes() == ["⏰ run"] * 2


@pytest.mark.parametrize("silence", [calls("stay_silent"), says("")])
def test_a_routine_can_stay_silent_and_sees_what_it_last_said(channels, bot, wait_until, silence):
    watch = calls("set_reminder", text="Say if the price drops", when="0 8 * * *", routine=True)
    bot.model.script(watch, says("Set."), silence, says("It is down to 90."), silence)
    channels.say("Watch the price")
    assert "stay_silent" not in bot.model.last_tools
    wait_until("11 09:00")
    assert channels.pushes() == ["It is down to 90."]
    notes = bot.model.last["messages"][0]["content"]
    assert 'On 2031-01-10 08:00 it said "It is down to 90."' in notes


@pytest.mark.parametrize(
    "text", ["Tell me only if it will rain", "雨が降るときだけ教えて", "會下雨才告訴我"]
)
def test_rain_is_told_only_when_it_comes_with_no_model(channels, bot, almanac, wait_until, text):
    def day(date, code, chance):
        values = {"weather_code": [code], "precipitation_probability_max": [chance]}
        return {"daily": {"time": [f"2031-01-{date}"], **values}}

    bot.set(HOME_PLACE="Tokyo")
    bot.model.script(calls("set_reminder", text=text, when="0 7 * * *", routine=True), says("Set."))
    channels.say("Watch the sky")
    for date, code, chance in (("09", 3, 10), ("10", 61, 20), ("11", 3, 60), ("12", 0, 0)):
        almanac.forecast = day(date, code, chance)
        wait_until(f"{date} 08:00")
    assert [re.search(r"(\d+)%", each)[1] for each in channels.pushes()] == ["20", "60"]
    assert "0%" in channels.say(text) and len(bot.model.requests) == 2


def test_a_guest_in_the_group_cannot_answer_a_members_reminder(channels, wait_until):
    channels.say_in(group := unique("C"), PILL)
    wait_until("08 21:01")
    [done, _] = channels.line.buttons
    channels.deliver(line.signed(line.postback(done["data"], unique("U"), group)))
    wait_until("08 21:11")
    assert channels.pushes() == ["⏰ take my pill", AGAIN]


def test_once_a_group_has_gone_on_a_bare_done_is_not_for_the_bot(channels, wait_until):
    channels.say("/allow", group=(group := unique("C")))
    channels.say_in(group, "Remind us at 3pm to call Aki")
    wait_until("08 15:01")
    wait_until("08 15:03")
    last = channels.say_in(group, "Hello")
    assert channels.say("done", group=group, mention=False) == last


def test_cancelling_ends_one_that_comes_again_on_a_linked_account(channels, bot, wait_until):
    link(channels)
    pill = calls("set_reminder", text="pill", when="0 14 * * *", until_done=True, channel="line")
    bot.model.script(pill, says("Hm."))
    channels.dm("Keep after me on LINE about the pill")
    wait_until("08 15:01")
    assert "pill" in channels.dm("Cancel the pill reminder")
    wait_until("08 16:00")
    assert channels.pushes() == ["⏰ pill"]


def test_a_change_that_followed_a_refusal_is_not_made_twice_by_a_retry(bot, proxy):
    def refuse_the_save(request, _):
        is_a_save = operation(request) == "TransactWriteItems" and b"#History" in request.body
        return is_a_save and aws_error("ValidationException")

    bot.ask("Set a timer for 10 minutes")
    longer = calls("change_reminder", add_seconds=600)
    bot.model.script(
        calls("change_reminder", id="nothing such", add_seconds=1), longer, says("Hm.")
    )
    proxy.interfere = refuse_the_save
    assert bot.chat("Give it some more", key="once").status != 200
    proxy.interfere = lambda *_: None
    [before] = bot.http("GET", f"{bot.path()}/overview")["reminders"]
    bot.model.script(longer, says("Hm."))
    assert bot.chat("Give it some more", key="once")["steps"][0]["ok"]
    assert bot.http("GET", f"{bot.path()}/overview")["reminders"][0]["due"] == before["due"]
