"""One person on Slack, LINE and the API."""

import re

import pytest

from lambda_function.storage.collection import DAY_SECONDS
from tests.fakes.model import calls, says
from tests.fakes.server import Reply
from tests.features.test_reminders import schedules
from tests.support import days_later, unique


def code_of(reply):
    return re.search(r"/link (\w{8})", reply)[1]


def link(channels):
    channels.say(f"/link {code_of(channels.dm('/link'))}")
    channels.dm("/link yes")
    assert "now linked" in channels.say("/link yes")


def tell_slack(channels, fact):
    channels.bot.model.script(calls("remember", fact=fact), says("Noted."))
    channels.dm("Keep this in mind")


def line_knows(channels, words, **options):
    channels.say("What do you know?", **options)
    return words in channels.bot.model.last["messages"][0]["content"]


def test_a_fact_is_shared_only_while_both_have_said_yes_and_never_in_a_group(channels):
    tell_slack(channels, "cat: Kinako")
    asked = channels.say(f"/link {code_of(channels.dm('/link')).lower()}")
    [yes, _] = channels.line.buttons
    assert f"slack:{channels.user}" in asked and "facts, reminders" in asked
    assert f"name-{channels.user} line:{channels.user}" in channels.slack.texts[-1]
    question = channels.slack.posts[-1]
    channels.tap(yes)
    channels.say("/link yes")
    assert not line_knows(channels, "Kinako")
    channels.press(question, "Yes", channels.user)
    assert line_knows(channels, "Kinako") and not line_knows(channels, "Kinako", group=unique("C"))
    channels.dm("/unlink")
    assert "no longer linked" in channels.line.texts[-1] and not line_knows(channels, "Kinako")
    assert "Kinako" in channels.dm("/memory")


def test_a_code_works_once_in_private_and_on_another_service(channels):
    code = code_of(channels.dm("/link"))
    assert "one account on each" in channels.dm(f"/link {code}", unique("U"))
    assert "Link this account" in channels.say(f"/link {code}")
    assert "wrong, used" in channels.say(f"/link {code}", unique("U"))
    assert "Cancelled" in channels.dm("/link no") and "No link" in channels.say("/link yes")
    old, code = (code_of(channels.dm("/link")) for _ in range(2))
    assert "only in private" in channels.say(f"/link {code}", group=unique("C"))
    assert all("wrong, used" in channels.say(f"/link {each}") for each in (old, code))


def test_a_code_runs_out_and_guessing_is_limited(channels, monkeypatch):
    code = code_of(channels.dm("/link"))
    for _ in range(5):
        channels.say("/link AAAAAAAA")
    assert "too many" in channels.say(f"/link {code}")
    code = code_of(channels.dm("/link"))
    days_later(monkeypatch, 601 / DAY_SECONDS)
    assert "too old" in channels.say(f"/link {code}", unique("U"))


def test_nobody_can_agree_to_what_they_were_not_told(channels):
    code = code_of(channels.say("/link"))
    channels.line.refusals.append(Reply({"message": "You have reached your monthly limit."}, 429))
    assert "nothing was linked" in channels.dm(f"/link {code}")
    assert "No link" in channels.say("/link yes")


def test_the_time_zone_and_the_budget_are_shared(channels, bot):
    link(channels)
    bot.model.script(calls("get_date_time"), says("So."))
    channels.say("Is it late?")
    assert "Asia/Taipei" in bot.model.last_tool_result
    bot.set(DAILY_TOKENS_PER_PERSON=1)
    assert "allowance" in channels.dm("Hello")
    channels.dm("/unlink")
    assert channels.dm("Hello") == "Re: Hello"


@pytest.mark.parametrize("is_still_linked", [True, False])
@pytest.mark.slow
def test_a_routine_comes_on_line_with_the_rights_of_who_set_it(channels, bot, is_still_linked):
    channels.make_owner()
    routine = calls("set_reminder", text="Stretch", when="0 7 * * *", routine=True, channel="line")
    bot.model.script(routine, says("Hm."))
    channels.dm("Remind me on LINE to stretch every day at 7am")
    assert "has not linked" in bot.model.last_tool_result
    link(channels)
    assert "(member)" in channels.dm("/whoami")
    bot.model.script(routine, says("Hm."))
    channels.dm("Remind me on LINE to stretch every day at 7am")
    assert "Stretch" in channels.say("list my reminders")
    if not is_still_linked:
        channels.say("/unlink")
    channels.fire(schedules(bot, f"slack:D{channels.user}")[0])
    arrived = ["Re: Stretch" in service.texts for service in (channels.line, channels.slack)]
    assert arrived == [is_still_linked, not is_still_linked] and "look" not in bot.model.last_tools


@pytest.mark.slow
def test_forget_takes_what_is_shared_and_forget_all_the_other_chats_too(channels, bot):
    user, shared, dm = unique(), unique(), f"slack:D{channels.user}"
    tell_slack(channels, "cat: Kinako")
    link(channels)
    bot.ask(f"/link {code_of(channels.say('/link'))}", user_id=user)
    channels.say("/link yes")
    assert "slack:" in bot.ask("/link yes", user_id=user)
    assert "Kinako" in bot.ask("/memory", user_id=user)
    for who in (user, "another"):
        bot.ask(f"I am {who}", session=shared, user_id=who)
    channels.say("/forget")
    channels.say("/forget yes")
    assert "Kinako" not in channels.dm("/memory") and bot.contents(dm)
    channels.say("/forget")
    assert "other private chats" in channels.say("/forget all yes") and bot.contents(dm)
    channels.say("/forget yes")
    assert bot.contents(dm) == [] and bot.contents(shared) == ["I am another", "Re: I am another"]


def test_the_api_needs_a_user_id(bot):
    assert "user_id" in bot.ask("/link")
