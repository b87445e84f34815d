"""`/forget`, messages that are taken back, and expiry."""

import json
import time

import pytest

from tests.fakes import line, slack
from tests.fakes.model import calls, says
from tests.features.test_facts import remember
from tests.features.test_memory import fill, recall, system
from tests.support import unique


@pytest.mark.slow
def test_forget_asks_once_and_then_leaves_no_text(channels, bot):
    word = unique("private")
    bot.set(WINDOW_BYTES=2000)
    bot.model.script(calls("remember", fact=f"secret: {word}"))
    for size in (1, 70, 70, 2200):
        channels.say(f"{word} " * size)
    assert "/forget yes" in channels.say("/forget yes")  # Nothing had been asked yet.
    assert channels.say("/memory").count(word) >= 2
    channels.say("/forget yes")
    assert word not in bot.everything_stored()


def test_deleting_a_session_takes_the_facts_that_came_from_it(bot):
    person, word = unique(), unique("private")
    remember(bot, f"secret: {word}", user_id=person)
    remember(bot, "pet: cat", user_id=person, session=unique())
    bot.http("DELETE", bot.path())
    assert word not in bot.everything_stored()
    assert "pet: cat" in bot.ask("/memory", user_id=person)


@pytest.mark.slow
def test_in_a_group_forget_takes_only_the_callers_own(channels, bot):
    group, mine, theirs = unique("C"), unique("mine"), unique("theirs")
    bot.set(WINDOW_BYTES=2000)
    for size in (1, 50, 2600, 1):
        channels.say(f"{mine} " * size, group=group)
        channels.say(f"{theirs} " * 30, "Uother", group=group)
    bot.model.script(calls("recall", query="mine"), says("Seen."))
    channels.say("What did they say?", "Uother", group=group)
    channels.say("/forget", group=group)
    assert "/forget yes" in channels.say("/forget yes", "Uother", group=group)
    channels.say("/forget yes", group=group)
    assert mine not in bot.everything_stored()
    assert sum(theirs in text for text in bot.contents(f"line:{group}")) == 8


@pytest.mark.slow
def test_an_unsent_line_message_leaves_the_history_and_the_summary(channels, bot):
    word = unique("oops")
    bot.set(WINDOW_BYTES=2000)
    regret = line.event(word, channels.user)
    channels.deliver(line.signed(regret))
    for _ in range(3):
        channels.say("kept " * 200)
    assert word in channels.say("/memory")
    channels.deliver(line.signed(line.unsend(regret)))
    assert word not in bot.everything_stored()
    channels.say("next")
    assert "Summary" in channels.say("/memory") and len(bot.export(f"line:{channels.user}")) == 8


@pytest.mark.parametrize("how", ["message_deleted", "message_changed"])
def test_a_deleted_slack_message_leaves_the_history(channels, bot, how):
    word = unique("oops")
    first = slack.event(word)
    ts = first["event"]["ts"]
    channels.deliver(slack.signed(first), slack.signed(slack.event("kept", thread_ts=ts)))
    # A thread's first message is not deleted, but changed into a tombstone.
    fields = (
        {"deleted_ts": ts} if how == "message_deleted" else {"message": {"subtype": "tombstone"}}
    )
    channels.deliver(
        slack.signed(
            slack.event("", "message", subtype=how, previous_message=first["event"], **fields)
        )
    )
    assert word not in bot.everything_stored()
    assert len(bot.export(f"slack:C1:{ts}")) == 2


def test_expired_text_is_never_read_and_is_marked_for_removal(bot, monkeypatch):
    now = time.time

    def days_ago(days):
        monkeypatch.setattr("time.time", lambda: now() - days * 86_400)

    bot.set(RETENTION_DAYS=10, SECRET_ID="", API_TOKEN="token-0123456789abcdef")
    days_ago(8)
    remember(bot, "secret: ancient")
    fill(bot, 100, "ancient")
    bot.ask("ancient " * 5000)
    days_ago(1)
    bot.ask("recent")
    assert "ancient" in system(bot)
    days_ago(-3)
    assert "Nothing like that" in recall(bot, "ancient")
    assert "ancient" not in json.dumps(bot.model.requests[-1].json["messages"][:3]) + bot.ask(
        "/memory"
    )
    assert bot.contents()[0] == "recent" and len(bot.contents()) == 6
    pk = {
        "pk": {"ComparisonOperator": "EQ", "AttributeValueList": [{"S": f"session#{bot.session}"}]}
    }
    items = bot.dynamodb.query(TableName=bot.table("StateTable"), KeyConditions=pk)["Items"]
    assert all("expires_at" in item for item in items if not item["sk"]["S"].startswith("person#"))
    days_ago(-30)
    assert bot.contents() == [] and bot.session not in bot.http("GET", "/sessions")["sessions"]


@pytest.mark.parametrize(
    "yes", ["／ｆｏｒｇｅｔ　ｙｅｓ", "/forget Yes.", "/Forget はい！", "`/forget yes`。"]
)
def test_forget_is_understood_however_it_is_typed(bot, yes):
    bot.ask("Hello")
    assert "/forget yes" in bot.ask("/forget.")
    bot.ask(yes)
    assert bot.export() == []


@pytest.mark.parametrize("text", ["/new? What does that do", "/new, what does it do?"])
def test_a_question_about_a_command_does_not_run_it(bot, text):
    assert bot.chat(text)["via"] == "model"
