"""Streams, buttons and the slash command, and one answer whatever dies."""

import json
import os
import subprocess
import sys

import pytest

from kubifuri.stack.poller import as_event
from tests.fakes import slack
from tests.fakes.model import calls, says, streams
from tests.fakes.server import HANG_UP
from tests.fakes.site import NOTES
from tests.support import code_in, eventually, unique

ANSWER = "Green tea wants cooler water. Black tea wants it boiling."
WORKER = "import json, sys, lambda_function; lambda_function.handler(json.load(sys.stdin), None)"


@pytest.fixture
def room(channels):
    channels.slack.can_stream = True
    return unique("C")


def streamed(channels):
    calls = [r for r in channels.slack.requests if r.path.endswith("Stream")]
    return [request.json.get("markdown_text", "") for request in calls]


def test_an_answer_streams_in_with_the_running_tool_as_its_status(channels, bot, room):
    bot.model.script(calls("search", query="tea"), says(ANSWER))
    channels.mention("About tea?", room)
    [post] = channels.slack.posts
    assert (post["text"], post["streaming"]) == (ANSWER, False)
    assert len(streamed(channels)) == 2 and "chat.postMessage" not in channels.slack.methods
    assert any(b"is+using+search" in request.body for request in channels.slack.requests)


@pytest.mark.parametrize("method", ["chat.startStream", "chat.stopStream"])
def test_a_refused_stream_becomes_one_post(channels, bot, room, method):
    channels.slack.hooks[method] = lambda _: slack.refusal("not_allowed")
    bot.model.script(says(ANSWER))
    channels.mention("About tea?", room)
    assert channels.slack.texts == [ANSWER]


def test_a_draft_that_is_not_the_answer_does_not_stay(channels, bot, room):
    bot.model.script(streams(says("Coffee is what you should have."), cut=True), says(ANSWER))
    channels.mention("About tea?", room)
    assert "Coffee" in streamed(channels)[0] and channels.slack.texts == [ANSWER]


def test_a_false_claim_is_never_streamed(channels, bot, room):
    bot.model.otherwise = says(
        "Fine. I have set a reminder for six. Enjoy the evening, all of you!"
    )
    channels.mention("We meet at six", room)
    assert "set a reminder for" not in "".join(streamed(channels) + channels.slack.texts)
    assert len(channels.slack.posts) == 1


@pytest.mark.parametrize("text", ["Hi <!here>", "Hi, <@U12>", "x<#C1>", "Hey @here..."])
def test_a_stream_notifies_nobody_wherever_it_is_cut(channels, bot, room, text):
    bot.model.script(says(text))
    channels.mention("Hello", room)
    [post] = channels.slack.posts
    assert post["text"] != text and post["text"].replace("\u200b", "") == text
    assert not post["notifies"] and "chat.delete" not in channels.slack.methods


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment", ["chat.startStream", "midway", "chat.stopStream", "chat.postMessage"]
)
def test_a_worker_that_is_killed_leaves_one_complete_answer(channels, bot, room, moment):
    def kill(reply=None):
        worker.kill()
        worker.wait()
        return reply

    def kill_once_recorded():
        eventually(lambda: '"ts"' in bot.table_text("StateTable", f"session#slack:{room}:{ts}"))
        kill()

    channels.slack.can_stream = moment != "chat.postMessage"
    channels.slack.hooks[moment] = kill
    bot.model.otherwise = says(ANSWER)
    if moment == "midway":
        bot.model.script(streams(says("An answer that will never be whole."), kill_once_recorded))
    ts = (sent := slack.event(f"<@{slack.BOT}> About tea?", "message", room))["event"]["ts"]
    channels.webhook(slack.signed(sent))
    job, env = channels.receive(), os.environ | bot.aws.keys("WorkerFunction")
    with subprocess.Popen([sys.executable, "-c", WORKER], stdin=subprocess.PIPE, env=env) as worker:
        worker.communicate(json.dumps(as_event(job)).encode())
    assert worker.returncode == -9 and len(channels.slack.posts) == 1
    channels.slack.hooks.clear()
    channels.release(job)
    channels.work()
    [post] = channels.slack.posts
    assert post["text"] == ANSWER and not post.get("streaming")


def test_a_post_whose_response_is_lost_is_not_sent_again(channels):
    channels.dm("Hello")
    channels.slack.hooks["chat.postMessage"] = lambda _: HANG_UP
    channels.dm("Again")
    assert channels.slack.texts.count("Re: Again") == 1


def test_rate_limited_is_tried_again(channels):
    channels.slack.refusals.append(slack.refusal("rate_limited"))
    channels.mention("Hello", unique("C"))
    assert len(channels.slack.posts) == 1


def ask_for_a_write(channels, site, room):
    channels.bot.set(PLUGINS=f"{site.publish(NOTES)}#share")
    channels.make_owner()
    channels.bot.model.script(calls("demo_add", body={"text": "x" * 3_500}), says("Asked."))
    channels.mention("Add it", room)
    return channels.slack.posts[-1]


def test_only_an_owners_signed_press_approves_and_it_counts_once(channels, site, room):
    post = ask_for_a_write(channels, site, room)
    channels.press(post, "Approve", "U1")
    forged = {"payload": json.dumps(slack.press(post, "Approve", "UOWNER"))}
    assert channels.webhook(slack.signed_form(forged, secret="wrong")) == 401
    channels.press(post | {"channel": "C-elsewhere"}, "Approve", "UOWNER")
    assert site.calls == [] and "Only my owners" in channels.slack.texts[-1]
    channels.press(post, "Approve", "UOWNER")
    count = len(channels.slack.posts)
    channels.press(post, "Approve", "UOWNER")
    assert len(site.calls) == 1 and len(channels.slack.posts) == count
    assert channels.slack.posts[-1]["thread_ts"] == post["thread_ts"]


def test_forget_is_confirmed_by_a_button_that_is_only_the_askers(channels, bot, room):
    ts = channels.mention("My locker is Heron", room)
    channels.mention("/forget", room, thread_ts=ts)
    post = channels.slack.posts[-1]
    channels.press(post, "Yes, erase", "U2")
    assert "Heron" in str(bot.contents(f"slack:{room}:{ts}"))
    channels.press(post, "Yes, erase", "U1")
    assert bot.contents(f"slack:{room}:{ts}") == []


def test_an_old_stop_button_does_not_stop_a_later_task(channels, bot):
    channels.make_owner()
    channels.dm("/task First", "UOWNER")
    old = next(post for post in channels.slack.posts if "Stop the" in str(post))
    channels.webhook(slack.signed(slack.event("/task Second", channel="DUOWNER", user="UOWNER")))
    job = channels.receive()
    assert channels.work_on(job)
    channels.delete(job)
    running, new = channels.receive(), channels.slack.posts[-1]
    for post, answer in ((old, "has ended"), (new, "Stopping")):
        channels.press(post, "Stop", "UOWNER")
        assert answer in channels.slack.texts[-1]
    channels.release(running)
    channels.work()


def test_the_slash_command_reaches_ours(channels, bot, site, room):
    def slash(text, channel, user="UOWNER"):
        sent = slack.signed_form(channels.slack.command(text, channel, user))
        assert channels.as_function("WebhookFunction", sent)["body"] == ""
        channels.work()
        return channels.slack.ephemeral[-1]["text"] if channels.slack.ephemeral else ""

    slash("whoami", "DU9", "U9")
    assert "slack:DU9" in channels.slack.texts[-1]
    assert "slack:DU9" in slash("/whoami", "D-with-a-friend", "U9")
    assert "/usage" in slash("tell me a joke", room) and not bot.model.requests
    ask_for_a_write(channels, site, room)
    code = code_in("".join(channels.slack.texts))
    assert "Only my owners" in slash(f"approve {code}", room, "U1")
    slash(f"approve {code}", room)
    assert len(site.calls) == 1


def test_a_first_dm_is_greeted_once(channels, bot):
    bot.set(PERSONA="You are Mochi, a sleepy cat.")
    channels.dm("Hello")
    channels.dm("Again")
    first, second = channels.slack.texts
    assert "I'm Mochi" in first and first.endswith("\n\nRe: Hello") and second == "Re: Again"
    channels.press(channels.slack.posts[0], "Set a 5", channels.user)
    assert "5 minutes" in channels.slack.texts[-1] and len(bot.model.requests) == 2


def test_in_a_thread_it_may_stay_silent_and_obeys_quiet(channels, bot):
    thread = channels.mention("Hello", room := unique("C"))

    def aside(text):
        before = len(channels.slack.posts)
        channels.deliver(slack.signed(slack.event(text, "message", room, "U2", thread_ts=thread)))
        return channels.slack.texts[before:]

    bot.model.script(calls("stay_silent"))
    assert aside("Lunch, Aki?") == [] and "not addressed" in channels.asked
    assert aside("And why?") and "keep quiet" in aside("Please be quiet")[0]
    asked = len(bot.model.requests)
    assert aside("And why?") == [] and len(bot.model.requests) == asked
    channels.mention("Back again", room, thread_ts=thread)
    assert aside("And why?")
