"""Whatever began before an erase, or has run out of time, writes nothing afterwards."""

import threading
import time

import pytest

from tests.fakes import line, slack
from tests.fakes.aws_proxy import operation
from tests.fakes.model import calls, says, together
from tests.fakes.site import NOTES
from tests.support import code_in, entry, eventually, unique


def writes(word):
    return [
        says(word),
        calls("remember", fact=f"secret: {word}"),
        calls("set_reminder", text=word, when="in 1 day"),
        calls("demo_add", body={"text": word}),
        calls("notify", text=word),
    ]


def unsend(message):
    event = {name: value for name, value in message.items() if name != "message"}
    unsent = {"messageId": message["message"]["id"]}
    return line.signed(event | {"type": "unsend", "webhookEventId": unique(), "unsend": unsent})


@pytest.mark.parametrize("write", range(5), ids="text fact reminder approval push".split())
@pytest.mark.parametrize("how", ["DELETE", "/forget"])
@pytest.mark.slow
def test_a_running_turn_does_not_undo_an_erase(channels, bot, site, how, write):
    word = unique("private")
    bot.set(PLUGINS=site.publish(NOTES))

    def erase_meanwhile(_):
        if how == "DELETE":
            assert bot.http("DELETE", bot.path())["erased"]
        else:
            bot.ask("/forget")
            assert bot.ask("/forget yes") == "Erased."
        return writes(word)[write]

    bot.model.script(erase_meanwhile)
    assert bot.chat(f"Keep {word}", key="k").code == (410, "erased")
    assert bot.chat(f"Keep {word}", key="k").code == (410, "erased")
    assert word not in bot.everything_stored()
    assert bot.ask("Afterwards") == "Re: Afterwards" and len(bot.export()) == 2


def test_forget_stops_the_persons_facts_and_reminders_in_another_session(bot):
    word, person, elsewhere = unique("private"), unique(), unique()

    def forget_meanwhile(_):
        for text in ("/forget", "/forget yes"):
            bot.ask(text, user_id=person, session=elsewhere)
        return together(*writes(word)[1:3])

    bot.model.script(forget_meanwhile, says("Hm."))
    assert [step["ok"] for step in bot.chat("Keep it", user_id=person)["steps"]] == [False] * 2
    assert word not in bot.ask("/memory", user_id=person) and bot.contents()[0] == "Keep it"


def test_a_message_that_was_waiting_in_the_queue_is_not_stored_after_an_erase(channels, bot):
    word = unique("private")
    channels.webhook(line.signed(line.event(word, channels.user)))
    bot.http("DELETE", bot.path(f"line:{channels.user}"))
    channels.work()
    assert word not in bot.everything_stored() and "erased" in channels.line.texts[-1]


def test_a_message_that_is_queued_behind_forget_is_kept(channels, bot):
    texts = ["/forget", "/forget yes", "Hello"]
    channels.deliver(line.signed(*(line.event(text, channels.user) for text in texts)))
    assert bot.contents(f"line:{channels.user}") == ["Hello", "Re: Hello"]


def test_forget_in_a_channel_stops_the_callers_turn_in_another_thread_and_no_other(channels, bot):
    word, channel = unique("private"), unique("C")
    mine, theirs = (slack.event(t, channel=channel, user=u) for t, u in [(word, "U1"), ("b", "U2")])
    waiting = []
    for event in (mine, theirs):
        channels.webhook(slack.signed(event))
        waiting.append(channels.receive())
    for text in ("/forget", "/forget yes"):
        channels.deliver(slack.signed(slack.event(text, channel=channel)))
    assert all(map(channels.work_on, waiting))
    assert word not in bot.everything_stored()
    assert len(bot.export(f"slack:{channel}:{theirs['event']['ts']}")) == 2


@pytest.mark.slow
def test_unsending_takes_the_fact_and_the_reminder_that_the_message_made(channels, bot):
    word, kept = unique("oops"), unique("kept")
    regret = line.event("Keep this", channels.user)
    bot.model.script(together(*writes(word)[1:3]), says("Kept."))
    channels.deliver(line.signed(regret))
    bot.model.script(together(*writes(kept)[1:3]), says("Kept."))
    channels.say("And this")
    channels.deliver(unsend(regret))
    assert word not in bot.everything_stored() and channels.say("/memory").count(kept) == 2


def test_an_unsend_that_overtakes_its_message_still_holds(channels, bot):
    regret = line.event(word := unique("oops"), channels.user)
    channels.deliver(unsend(regret), line.signed(regret))
    assert word not in bot.everything_stored() and channels.line.texts == []


def test_a_task_that_is_erased_in_mid_step_keeps_no_fact(channels, bot, site):
    word = unique("private")
    site.pages["/erase"] = lambda _: bot.http("DELETE", bot.path()).body
    bot.set(ALLOWED_HOSTS=site.host)
    code = f"http_get('{site.url}/erase')\nremember('{word}')"
    bot.model.script(calls("run_python", code=code))
    bot.ask("/task Go")
    channels.work()
    assert len(site.requests) == 1 and word not in bot.everything_stored()


@pytest.mark.parametrize(
    ("stalled", "step"),
    [
        ("BatchGetItem", says("Late.")),
        ("BatchGetItem", None),
        ("TransactWriteItems", says("Late.")),
        ("TransactWriteItems", calls("remember", fact="pet: late")),
    ],
    ids=["a read", "a reflex", "the save", "a tool's write"],
)
@pytest.mark.slow
def test_a_turn_that_has_answered_504_stores_nothing_and_does_nothing(bot, proxy, stalled, step):
    bot.ask("Warm up", session=unique())
    bot.set(TURN_SECONDS=0.5)
    moves, answered, threads = bot.moves, threading.Event(), set(threading.enumerate())
    proxy.once(stalled, lambda forward: answered.wait(60) and forward())
    bot.model.script(*filter(None, [step]))
    assert bot.chat("Keep it" if step else "look left 1 degree").code == (504, "timeout")
    answered.set()
    eventually(lambda: not [t for t in set(threading.enumerate()) - threads if "(run)" in t.name])
    assert bot.export() == [] and bot.moves == moves and "late" not in bot.ask("/memory")


@pytest.mark.slow
def test_a_turn_whose_save_landed_just_in_time_is_not_called_a_failure(bot, proxy):
    bot.ask("Warm up", session=unique())
    bot.set(TURN_SECONDS=1)
    proxy.once("TransactWriteItems", lambda forward: (forward(), proxy.closing.wait(60))[0])
    assert bot.ask("Hello") == "Re: Hello" and bot.contents() == ["Hello", "Re: Hello"]


def test_an_import_that_began_before_an_erase_is_refused(bot, proxy):
    def erase_first(forward):
        time.sleep(0.01)
        bot.http("DELETE", bot.path())
        return forward()

    proxy.once("TransactWriteItems", erase_first)
    assert bot.append([entry("human", "private")]).code == (410, "erased")
    assert bot.export() == [] and "TransactWriteItems" in map(operation, proxy.requests)


def time_out(bot, proxy, stalled, text, **options):
    """Have a message answered with 504, and then let its stalled call to DynamoDB go on."""
    bot.set(TURN_SECONDS=0.5)
    answered, threads = threading.Event(), set(threading.enumerate())

    proxy.once(stalled, lambda forward: answered.wait(60) and forward())
    assert bot.chat(text, **options).code == (504, "timeout")
    answered.set()
    eventually(lambda: not [t for t in set(threading.enumerate()) - threads if "(run)" in t.name])
    bot.set(TURN_SECONDS=20)


@pytest.mark.slow
def test_after_a_504_the_same_key_runs_the_turn(bot, proxy):
    bot.ask("Warm up", session=unique())
    time_out(bot, proxy, "TransactWriteItems", "Keep it", key="k")
    assert bot.chat("Keep it", key="k").status == 200 and len(bot.export()) == 2


@pytest.mark.parametrize("stalled", ["BatchGetItem", "GetItem"])
@pytest.mark.parametrize("command", ["/new", "/forget yes"])
@pytest.mark.slow
def test_a_command_that_has_answered_504_does_nothing(bot, proxy, command, stalled):
    bot.ask("Hello")
    bot.ask("/forget")
    time_out(bot, proxy, stalled, command)
    assert len(bot.item()["History"]["L"]) == 2


@pytest.mark.slow
def test_an_approval_is_not_used_up_by_a_504(bot, proxy, site):
    bot.set(PLUGINS=site.publish(NOTES))
    bot.model.script(calls("demo_add", body={"text": "x"}), says("Waiting."))
    approve = f"/approve {code_in(bot.ask('Add it'))}"
    time_out(bot, proxy, "GetItem", approve)
    assert [step["ok"] for step in bot.chat(approve)["steps"]] == [True]


def test_an_earlier_erase_that_runs_later_does_not_reopen_the_session(channels, bot):
    channels.say("/forget")
    for text in ("/forget yes", word := unique("secret")):
        channels.webhook(line.signed(line.event(text, channels.user)))
        time.sleep(0.01)
    bot.http("DELETE", bot.path(f"line:{channels.user}"))
    channels.work()
    assert word not in bot.everything_stored()


def test_unsending_a_fact_that_was_said_before_keeps_it(channels, bot):
    for event in (events := [line.event(text, channels.user) for text in ("One", "Two")]):
        bot.model.script(calls("remember", fact="allergy: peanuts"), says("OK."))
        channels.deliver(line.signed(event))
    channels.deliver(unsend(events[1]))
    assert "peanuts" in channels.say("/memory")
