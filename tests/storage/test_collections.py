"""What each kind of erase names and takes, and what expiry deletes."""

import ast
import base64
import json
import re
import time
from types import SimpleNamespace

import pytest

from lambda_function import app
from lambda_function.language.text_files import PACKAGE
from lambda_function.storage import search_index
from lambda_function.storage.collection import DAY_SECONDS
from tests.fakes import line
from tests.fakes.model import calls, says, together
from tests.support import code_in, days_later, entry, unique, upkeep

COUNTER = """
from langchain.tools import tool
from lambda_function.plugin import needs_approval, store

@tool
def count(shared: bool = False) -> int:
    "Count."
    counts = store("counts", shared=shared)
    counts["n"] = counts.get("n", 0) + 1
    return counts["n"]

@needs_approval
@tool
def count_if_approved() -> int:
    "Count."
    return count.invoke({})

@tool
def empty() -> dict:
    "Empty it."
    before = dict(store("counts"))
    store("counts").clear()
    return before
"""


def attached(name, text):
    return {"attachments": [{"name": name, "base64": base64.b64encode(text.encode()).decode()}]}


def result_of(bot, tool, args=None, **fields):
    bot.model.script(calls(tool, **args or {}), says("So be it."))
    return bot.chat(f"Use {tool}", **fields)["steps"][-1]["result"]


def test_every_collection_is_declared_where_the_bot_looks():
    def declares(path):
        made = [
            each.value for each in ast.parse(path.read_text()).body if isinstance(each, ast.Assign)
        ]
        return any(re.search(r"erased=|Bookkeeping|Collection\(", ast.unparse(e)) for e in made)

    names = {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        for path in PACKAGE.rglob("*.py")
        if path.stem not in ("store", "feature") and declares(path)
    }
    assert "storage.idempotency" in names and names <= set(app.DECLARING)


def test_forget_in_a_group_lists_and_takes_only_what_came_from_there(channels, bot):
    channels.make_member()
    group = unique("C")
    pills = calls("set_reminder", text="Heart pill", when="0 8 * * *")
    bot.model.script(together(calls("remember", fact="allergy: buckwheat"), pills), says("OK."))
    channels.say("Note these")
    bot.model.script(calls("remember", fact="team: Hawks"), says("OK."))
    channels.say("I support the Hawks", group=group)

    warning = channels.say("/forget all", group=group)
    assert re.findall(r"\w+: \d+", warning) == ["messages: 2", "facts: 1"]
    assert "in a private chat" in warning
    channels.tap(channels.line.buttons[0], group=group)
    kept = channels.say("/memory")
    assert "buckwheat" in kept and "Heart pill" in kept and "Hawks" not in kept
    assert re.findall(r"\w+: \d+", channels.say("/forget")) == [
        *("messages: 2", "facts: 1", "routines: 1")
    ]


def test_after_forget_all_the_persons_group_messages_are_gone_and_the_others_stay(channels, bot):
    channels.make_member()
    group = unique("C")
    channels.say("My locker is Quince", group=group)
    channels.say("Mine is Medlar", unique("U"), group=group)
    assert "conversations" not in channels.say("/forget")
    channels.say("Hello")
    assert "conversations: 2" in channels.say("/forget all")
    channels.say("/forget yes")
    bot.model.script(calls("recall", query="locker Quince"), says("No idea."))
    channels.say("Which locker?")
    assert "Quince" not in bot.model.last_tool_result
    assert "Medlar" in str(bot.contents(f"line:{group}"))


@pytest.mark.slow
@pytest.mark.parametrize("way", ["tool", "command", "console", "another chat"])
@pytest.mark.parametrize("told", ["I am allergic to quinceseed", "マルメロの種アレルギーです"])
def test_a_forgotten_fact_is_not_recalled_from_the_message_that_told_it(bot, way, told):
    who = {"user_id": unique()}
    bot.ask("My boat is called Petrel", **who)
    time.sleep(1)  # Entries have their time in whole seconds.
    bot.model.script(calls("remember", fact="allergy: quinceseed"), says("Noted."))
    bot.ask(told, **who)
    if way == "tool":
        result_of(bot, "forget", {"fact": "quinceseed"}, **who)
    elif way == "command":
        bot.ask(f"/facts remove {re.search('`(.{6})`', bot.ask('/facts', **who))[1]}", **who)
    elif way == "console":
        item = {"session_id": bot.session, "from": "facts", "item": "allergy: quinceseed"}
        bot.http("POST", "/console/remove", item)
    else:
        elsewhere = unique()
        bot.ask("/forget", session=elsewhere, **who)
        bot.ask("/forget yes", session=elsewhere, **who)
    query = {"query": f"{told} allergy quinceseed boat"}
    found = result_of(bot, "recall", query, session=unique(), **who)
    assert "Petrel" in found and "quinceseed" not in found and told not in found
    assert told in bot.contents()


@pytest.mark.slow
def test_a_fact_that_is_forgotten_in_a_group_is_hidden_from_all_and_later_words_are_not(
    channels, bot
):
    channels.make_member()
    group = unique("C")
    bot.model.script(calls("remember", fact="city: Sendai"), says("Noted."))
    channels.say("I live in Sendai", group=group)
    bot.model.script(calls("forget", fact="Sendai"), says("Forgotten."))
    channels.say("Forget that I live in Sendai", group=group)
    time.sleep(1)
    channels.say("My dentist in Sendai is Dr Mori", group=group)
    bot.model.script(calls("recall", query="live Sendai dentist"), says("So."))
    channels.say("Where?", unique("U"), group=group)
    assert "Dr Mori" in bot.model.last_tool_result and "live" not in bot.model.last_tool_result


def test_removing_or_sharing_a_file_leaves_anothers_of_the_same_name(bot):
    mei, ken = ({"user_id": unique(), "role": "owner"} for _ in range(2))
    bot.ask("Read", **attached("scan.txt", "School trip"), **mei)
    bot.ask("Read", **attached("scan.txt", "Gas bill"), **ken)
    bot.ask("/docs share scan.txt", **ken)
    assert "different" in bot.ask("/docs share scan.txt", **mei)
    bot.ask("/docs remove scan.txt", **mei)
    assert "Gas bill" in str(bot.contents()) and "School" not in str(bot.contents())
    assert "Gas bill" in result_of(bot, "search_documents", {"query": "bill"}, **mei)


def test_unsending_a_second_copy_of_a_file_keeps_the_first(channels):
    first, second = (line.event("", channels.user, type="file", fileName="a.txt") for _ in range(2))
    channels.line.files = {each["message"]["id"]: b"Petrel" for each in (first, second)}
    channels.deliver(*map(line.signed, (first, second, line.unsend(second))))
    assert "a.txt" in channels.say("/docs")
    channels.deliver(line.signed(line.unsend(first)))
    assert "a.txt" not in channels.say("/docs")


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.slow
def test_a_removed_file_leaves_the_prompt_and_recall(channels, bot, embedder, is_archived):
    bot.ask("Read this", **attached("code.txt", "The gate code is Quince."))
    bot.ask("And this", **attached("boat.txt", "The boat is Petrel."))
    if is_archived:
        bot.ask("/new")
    channels.work()
    bot.ask("/docs remove code.txt")
    found = result_of(bot, "recall", {"query": "gate code boat"})
    assert "Petrel" in found and "Quince" not in found + bot.model.last_prompt
    assert "Read this" in str(bot.contents()) and "Quince" not in str(bot.contents())


@pytest.mark.slow
def test_a_second_file_of_a_name_is_kept_beside_the_first_unless_it_is_to_replace_it(bot):
    def send(text, prompt=""):
        return bot.ask(prompt, **attached("scan.txt", text))

    def names():
        return re.findall("`(.*)`", bot.ask("/docs"))

    send("School trip")
    assert "`scan (2).txt`" in send("Gas bill")
    send("Gas bill")
    assert "`scan (3).txt`" in send("Water bill", "Don't replace the old one")
    assert names() == ["scan.txt", "scan (2).txt", "scan (3).txt"]
    assert "replaces the earlier `scan.txt`" in send("Museum trip", "This replaces the old one")
    found = result_of(bot, "search_documents", {"query": "trip bill"})
    assert "Museum" in found and "Gas" in found and "School" not in found


@pytest.mark.slow
@pytest.mark.parametrize("keep", [0, 40, -20])
def test_a_damaged_index_is_made_again_and_stops_no_erase(channels, bot, embedder, keep):
    bot.ask("Read this", **attached("boat.txt", f"The boat is {(name := unique())}."))
    channels.work()
    s3, bucket = bot.aws.cloud.client("s3"), bot.table("MediaBucket")

    def damage():
        keys = [key for key, text in bot.objects().items() if ".npz" in key and name in text]
        for key in keys:
            whole = s3.get_object(Bucket=bucket, Key=key)["Body"].read()
            s3.put_object(Bucket=bucket, Key=key, Body=whole[:keep])
        search_index._kept.clear()
        return len(keys)

    assert damage() == 2
    assert name in result_of(bot, "search_documents", {"query": "boat"})
    assert name in result_of(bot, "recall", {"query": "boat"})
    channels.work()
    assert damage() == 2
    assert bot.http("DELETE", bot.path()).status == 200
    assert name not in bot.everything_stored()


def test_a_document_that_is_lost_is_named_and_the_others_are_searched(bot):
    bot.ask("", **attached("lost.txt", lost := unique()))
    bot.ask("", **attached("boat.txt", "The boat is Petrel."))
    for key in [key for key, text in bot.objects().items() if lost in text]:
        bot.aws.cloud.client("s3").put_object(Bucket=bot.table("MediaBucket"), Key=key, Body=b"x")
    search_index._kept.clear()
    found = result_of(bot, "search_documents", {"query": "boat"})
    assert (
        "Petrel" in found
        and 'could not be searched. If that lasts, ask for them again: ["lost' in found
    )


@pytest.mark.slow
def test_an_index_loses_its_expired_passages_and_keeps_the_rest(
    channels, bot, embedder, monkeypatch
):
    with monkeypatch.context() as patch:
        earlier = SimpleNamespace(time=lambda: time.time() - 40 * 86_400)
        patch.setattr("lambda_function.storage.sessions.time", earlier)
        bot.ask(old := unique("old"))
    bot.ask(new := unique("new"))
    channels.work()
    assert old in str(bot.objects())
    bot.set(RETENTION_DAYS=30)
    upkeep(channels)
    assert old not in bot.everything_stored() and new in str(bot.objects())


@pytest.mark.slow
def test_setting_retention_deletes_what_was_stored_before(channels, bot, monkeypatch):
    old = unique("old")
    bot.append([entry("human", f"{old} {n}") for n in range(200)])
    result_of(bot, "remember", {"fact": f"boat: {old}"})
    bot.ask("Read this", **attached("boat.txt", old))
    days_later(monkeypatch, 40)
    bot.set(RETENTION_DAYS=30)
    upkeep(channels)
    assert old not in bot.everything_stored()


@pytest.mark.slow
@pytest.mark.parametrize("days", [0, 90])
def test_raising_or_ending_retention_keeps_what_is_there(channels, bot, monkeypatch, days):
    bot.set(RETENTION_DAYS=1)
    upkeep(channels)
    bot.append([entry("human", f"Message {n}") for n in range(200)])
    result_of(bot, "remember", {"fact": "boat: Petrel"})
    photo = {"name": "a.jpg", "base64": base64.b64encode(line.JPEG).decode()}
    bot.ask("See", attachments=[photo])
    before = bot.export()
    bot.set(RETENTION_DAYS=days)
    upkeep(channels)
    days_later(monkeypatch, 3)
    upkeep(channels)
    assert bot.export() == before and bot.pictures() and "Petrel" in bot.ask("/facts")
    facts = bot.table_text("StateTable", f"person#session:{bot.session}")
    expiries = re.findall(r'"expire\w+": {"N": "(\d+)', facts + json.dumps(bot.item()))
    assert len(expiries) == (2 if days else 0)
    assert all(int(each) > time.time() + 89 * DAY_SECONDS for each in expiries)


@pytest.mark.slow
def test_an_erase_from_another_session_takes_the_persons_inbox_and_stored_replies(channels, bot):
    mei, ken, fact = {"user_id": unique()}, {"user_id": unique()}, unique("quince")
    bot.ask("Hello", **ken)
    result_of(bot, "remember", {"fact": f"allergy: {fact}"}, session=(own := unique()), **mei)
    assert fact in bot.ask("/memory", key=(key := unique()), **mei)
    result_of(bot, "notify", {"text": fact}, **mei)
    assert bot.inbox() == [fact]
    bot.ask("/forget all", session=own, **mei)
    bot.ask("/forget yes", session=own, **mei)
    assert bot.inbox() == [] and bot.chat("/memory", key=key, **mei).code == (410, "erased")
    assert fact not in bot.everything_stored() and "Hello" in bot.contents()


def test_a_retry_with_an_uploaded_file_gets_the_same_answer(bot):
    def upload():
        part = bot.http("POST", "/uploads", {"base64": base64.b64encode(b"Petrel").decode()})
        return [{"name": "boat.py", "parts": [part["id"]]}]

    files, key = upload(), unique()
    first = bot.chat("Read", key=key, attachments=files)
    assert first.status == 200 and f"uploads/{files[0]['parts'][0]}" not in bot.objects()
    assert bot.chat("Read", key=key, attachments=files).body == first.body
    assert bot.chat("Read", key=key, attachments=upload()).body == first.body
    assert len(bot.model.requests) == 1


@pytest.mark.slow
def test_an_owners_tool_has_a_store_for_each_person_each_group_and_everybody(
    channels, bot, tmp_path
):
    (tmp_path / "counter.py").write_text(COUNTER)
    bot.set(PLUGINS=tmp_path / "counter.py")
    mei, ken = ({"user_id": unique(), "role": "owner"} for _ in range(2))

    def count(who, **args):
        return result_of(bot, "count", args, session=unique(), **who)

    assert [count(mei), count(mei), count(ken)] == ["1", "2", "1"]
    first = int(count(mei, shared=True))
    assert int(count(ken, shared=True)) == first + 1
    assert result_of(bot, "empty", session=unique(), **mei) == '{"n": 2}' and count(mei) == "1"

    bot.model.script(calls("count_if_approved"), says("It waits."))
    code = code_in(bot.ask("Count", **mei))
    assert "\n2\n" in bot.ask(f"/approve {code}", **ken) and count(ken) == "2"

    channels.make_owner()
    for group, expected in [(None, "1"), (family := unique("C"), "1"), (family, "2"), (None, "2")]:
        bot.model.script(calls("count"), says("So be it."))
        channels.say("Use count", group=group)
        assert bot.model.last_tool_result == expected


def test_a_sessions_records_are_exported_and_counted(bot):
    result_of(bot, "remember", {"fact": "boat: Petrel"})
    result_of(bot, "set_reminder", {"text": "Sail", "when": "2035-01-01 09:00"})
    found = bot.http("GET", f"{bot.path()}/records", query={"language": "ja"})
    assert found["counts"] == {"messages": 4, "facts": 1, "reminders": 1}
    assert [found["records"][name][0]["text"] for name in ("facts", "reminders")] == [
        *("boat: Petrel", "Sail")
    ]
    assert found["text"].startswith("- メッセージ: 4件")
