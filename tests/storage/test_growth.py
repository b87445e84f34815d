"""What is kept to spare a turn from reading everything never shows what has gone."""

import time

import pytest

from lambda_function.app import App
from lambda_function.features.documents import reach
from lambda_function.features.documents.store import PACKS
from lambda_function.features.memory.store import MANY_FACTS, PRESENT, Fact
from lambda_function.services.dynamodb import reading_together, transact
from lambda_function.storage import search_index
from lambda_function.storage.sessions import ACTIVITY, NEWEST, newest_sessions
from tests.fakes import line
from tests.fakes.aws_proxy import operation
from tests.features.test_documents import add, search
from tests.support import unique


def give_facts(session, count):
    records = PRESENT.of(App().storage, f"session:{session}")
    facts = [Fact(f"topic {n}: value {n}", "", session, time.time()) for n in range(count)]
    for start in range(0, count, 100):
        transact([w for fact in facts[start : start + 100] for w in records.put(fact.key, fact)])


def test_a_copy_of_many_facts_holds_only_until_they_change(bot, proxy):
    def is_known():
        bot.ask("How is my kestrel?")
        return "Kiki" in bot.model.last["messages"][0]["content"]

    give_facts(bot.session, MANY_FACTS + 1)
    assert not is_known() and not is_known()
    proxy.requests.clear()
    assert not is_known() and not [each for each in proxy.requests if b'"fact#"' in each.body]
    bot.use("remember", fact="kestrel: Kiki")
    assert is_known()
    bot.use("forget", fact="kestrel: Kiki")
    assert not is_known()
    bot.use("remember", fact="kestrel: Kiki")
    assert is_known()
    bot.http("DELETE", bot.path())
    assert not is_known()


@pytest.mark.slow
def test_a_large_shelf_is_fetched_in_one_call_and_its_pack_goes_with_a_document(
    bot, channels, proxy, monkeypatch
):
    monkeypatch.setattr(reach, "GLANCED_AT", 4)
    added = [add(bot, f"{n}.txt", f"Note number{n}.".encode(), shared=True) for n in range(8)]
    add(bot, "sums.csv", b"a,b\n1,2", shared=True)
    assert "query_table" in bot.offered() and "many more" in bot.model.last_prompt
    for _ in range(2):
        search_index._kept.clear()
        proxy.requests.clear()
        assert "[7.txt]" in search(bot, "number7")
        fetched = [each for each in proxy.requests if each.method == "GET"]
        channels.work()
    assert [PACKS in each.path for each in fetched] == [True]
    bot.http("DELETE", f"/documents/{added[7]['id']}")
    assert not App().storage.bucket.times(PACKS) and "7.txt" not in search(bot, "number7")


def test_the_consoles_newest_page_outlasts_the_record_of_changes(bot, proxy):
    def newest():
        return [row["session_id"] for row in bot.http("GET", "/console/newest")["conversations"]]

    storage, first, second = App().storage, unique(), unique()
    ACTIVITY.of(storage).clear()  # Other tests have written in the future.
    transact(NEWEST.of(storage).put("", {"times": "[]"}))
    bot.ask("What time is it?", session=first)
    assert first in newest()
    proxy.requests.clear()
    ACTIVITY.of(storage).delete(first).apply()
    bot.ask("What time is it?", session=second)
    assert newest()[:2] == [second, first] and "Scan" not in map(operation, proxy.requests)
    key = {"SessionId": {"S": first}}
    bot.dynamodb.put_item(TableName=bot.table("SessionTable"), Item=key)
    assert first in newest()  # Though it cannot be read.
    bot.dynamodb.delete_item(TableName=bot.table("SessionTable"), Key=key)
    assert first not in newest() and first not in newest_sessions(storage, drops_the_gone=True)


def test_a_chat_is_told_when_the_session_table_is_wrong(bot, channels):
    bot.set(SESSION_TABLE="")
    assert len(channels.deliver(line.signed(line.event("Hello", channels.user)))) == 1
    assert channels.line.texts


@pytest.mark.parametrize("apply", [transact, lambda writes: writes[0].apply()])
def test_what_was_read_ahead_is_read_again_once_it_is_written(bot, proxy, apply):
    records, key, now = ACTIVITY.of(App().storage), unique(), int(time.time())
    proxy.requests.clear()
    with reading_together([records.place(key)]), reading_together([records.place(key)]):
        assert records.get(key) is records.get(key) is None and len(proxy.requests) == 1
        apply(records.put(key, {"at": now}))
        assert records.get(key)["at"] == now
