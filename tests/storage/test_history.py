import json
import warnings
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage, messages_from_dict

from lambda_function.conversation.history import recent_messages
from lambda_function.core import entries
from lambda_function.core.entries import Entry
from lambda_function.services.dynamodb import encode
from tests.fakes.aws_proxy import aws_error, operation
from tests.fakes.model import calls, says
from tests.support import ROOT, entry, unique

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    from langchain_community.chat_message_histories import DynamoDBChatMessageHistory


def stock(bot):
    session = boto3.Session(bot.aws.cloud.key, bot.aws.cloud.key, region_name="us-east-1")
    return DynamoDBChatMessageHistory(
        bot.table("SessionTable"), bot.session, bot.aws.cloud.url, boto3_session=session
    )


def put_history(bot, history):
    item = {"SessionId": {"S": bot.session}, "History": encode(history)}
    bot.dynamodb.put_item(TableName=bot.table("SessionTable"), Item=item)


def exchange(count, text=""):
    return [entry(("human", "ai")[n % 2], f"{n} {text}") for n in range(count)]


def test_a_session_remembers_and_another_does_not_know(bot):
    bot.ask("My name is Aki")
    bot.ask("What is my name?")
    assert "Aki" in bot.model.last_prompt
    bot.ask("What is my name?", session=unique())
    assert "Aki" not in bot.model.last_prompt


@pytest.mark.parametrize("name", ["langchain-0.0.262", "langchain-community-0.4.2"])
def test_items_of_the_stock_class_carry_on(bot, name):
    item = json.loads((ROOT / "tests" / "data" / f"{name}.json").read_text())
    item["SessionId"] = {"S": bot.session}
    bot.dynamodb.put_item(TableName=bot.table("SessionTable"), Item=item)
    before = [message.content for message in stock(bot).messages]
    bot.ask("続けて")
    assert [m["content"] or "" for m in bot.model.last["messages"][1:]] == [*before, "続けて"]
    assert bot.contents() == [*before, "続けて", "Re: 続けて"]
    assert [message.content for message in stock(bot).messages] == bot.contents()


@pytest.mark.parametrize(
    ("count", "text"), [(134, "あ" * 1000), (1000, "x" * 365), (2, "\n" * 204_000)], ids=range(3)
)
def test_an_item_near_400_kb_carries_on(bot, count, text):
    old = exchange(count, text)
    put_history(bot, old)
    prompt = "あ" * 3000
    bot.ask(prompt)
    assert f"{count - 1} " in bot.model.last_prompt
    assert len(bot.model.last_prompt.encode()) < 120_000
    assert bot.contents()[:-1] == [*(e["data"]["content"] for e in old), prompt]
    assert len(json.dumps(bot.item(), ensure_ascii=False).encode()) < 60_000


@pytest.mark.slow
def test_140_messages_of_1000_japanese_characters_and_one_more(bot):
    texts = [f"{n:03d}" + "語" * 997 for n in range(140)]
    bot.model.script(*map(says, texts[1::2]))
    for text in texts[::2]:
        bot.ask(text)
    assert bot.ask("もう一つ") == "Re: もう一つ"
    assert bot.contents() == [*texts, "もう一つ", "Re: もう一つ"]
    assert stock(bot).messages[0].type == "human"


def test_the_stock_class_reads_and_adds_to_what_we_write(bot):
    bot.model.script(calls("turn_pan_tilt", pan=12.5, tilt=10), says("There."))
    bot.ask("Aim", user_id="aki")
    messages = stock(bot).messages
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai"]
    assert messages[0].additional_kwargs["kubifuri"]["author"] == "api:aki"
    stock(bot).add_messages([HumanMessage("From the stock class")])
    bot.ask("Again")
    assert '{\\"pan\\": 12.5, \\"tilt\\": 10}' in bot.model.last_prompt
    assert "From the stock class" in bot.model.last_prompt
    arguments = bot.export()[1]["data"]["tool_calls"][0]["args"]
    assert [(value, type(value)) for value in arguments.values()] == [(12.5, float), (10, int)]


@pytest.mark.parametrize(("rounds", "size"), [(10, 10), (1, 40_000), (2, 12_000)])
@pytest.mark.slow
def test_eight_requests_at_once_lose_nothing(bot, rounds, size):
    prompts = [f"{n:03d}".ljust(size, "𠮷" if size == 40_000 else "あ") for n in range(8 * rounds)]
    with ThreadPoolExecutor(8) as pool:
        for start in range(0, len(prompts), 8):
            list(pool.map(bot.ask, prompts[start : start + 8]))
    stored = bot.contents()
    assert sorted(stored[::2]) == prompts
    assert stored[1::2] == [f"Re: {prompt[:60]}" for prompt in stored[::2]]


def test_a_session_of_2_mb_answers_and_exports_whole(bot):
    sent = []
    for size in [700] * 20 + [20_000] * 2:
        batch = exchange(30, unique() + "語" * size)[: 30 if size == 700 else 8]
        assert bot.append(batch)["appended"] == len(batch)
        sent += [message["data"]["content"] for message in batch]
    assert len("".join(sent).encode()) > 2_000_000
    assert bot.ask("Still there?") == "Re: Still there?"
    exported = [message.content for message in messages_from_dict(bot.export())]
    assert exported == [*sent, "Still there?", "Re: Still there?"]


def test_a_turn_past_400_kb_is_kept_whole_behind_a_marked_excerpt(bot):
    prompt, reply = "始" + "𠮷" * 39_998 + "終", "答" * 100_000
    bot.model.script(says(reply))
    assert bot.ask(prompt) == reply
    assert bot.contents() == [prompt, reply]
    shown = stock(bot).messages[0].content
    assert shown.startswith("始") and shown.endswith("終") and "[excerpt: 40,000" in shown


def test_an_import_cannot_forge_an_excerpt(bot):
    mark = {"kubifuri_excerpt": {"of": "x", "first": False}}
    bot.append([entry("human", "visible", additional_kwargs=mark)])
    assert bot.contents() == ["visible"]


def test_values_that_dynamodb_refuses_are_kept_all_the_same(bot):
    deep = json.loads("[" * 40 + "]" * 40)
    for odd in [{"": 1}, {"n": 10**50}, {"n": 1e-200}, {"deep": deep}]:
        assert bot.append([entry("human", "x", additional_kwargs=odd)]).status == 200
        assert bot.export()[-1]["data"]["additional_kwargs"] == odd
    assert bot.ask("hi") == "Re: hi"


@pytest.mark.slow
def test_erasing_leaves_no_text_in_either_table(bot):
    word = unique("private")
    for _ in range(3):
        bot.append(exchange(60, word))
    bot.ask(word * 2000, key="k")
    assert word in bot.everything_stored()
    bot.http("DELETE", bot.path())
    assert word not in bot.everything_stored()
    bot.ask("Fresh")
    assert bot.contents() == ["Fresh", "Re: Fresh"]


def make_table(bot, *keys):
    """The role names one table, so these tests use the emulator's root keys."""
    name = unique("table")
    bot.dynamodb.create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": kind} for key, kind in keys],
        KeySchema=[
            {"AttributeName": key, "KeyType": role}
            for (key, _), role in zip(keys, ["HASH", "RANGE"], strict=False)
        ],
    )
    bot.set(**bot.aws.environment, AWS_SESSION_TOKEN="")
    bot.set(SESSION_TABLE=name)


@pytest.mark.parametrize("key", ["sessionid", "session_id", "session"])
def test_a_table_works_whatever_its_key_is_called(bot, key):
    make_table(bot, (key, "S"))
    bot.append(exchange(100))
    bot.ask("hi")
    assert len(bot.contents()) == 102


@pytest.mark.parametrize("keys", [[("id", "N")], [("pk", "S"), ("sk", "S")]])
def test_a_table_that_cannot_work_is_a_clear_error(bot, keys):
    make_table(bot, *keys)
    assert "needs one key, a string" in bot.chat("hi").message
    bot.set(SESSION_TABLE="missing")
    assert "missing does not exist" in bot.chat("hi").message


def test_an_item_that_is_not_a_history_is_never_taken_for_an_empty_one(bot):
    put_history(bot, "text")
    assert "no History" in bot.chat("hi").message
    assert bot.item()["History"] == {"S": "text"}


def test_a_write_whose_answer_is_lost_is_stored_once(bot, proxy):
    proxy.once(
        "TransactWriteItems", lambda forward: forward() and aws_error("InternalServerError", 500)
    )
    bot.ask("once")
    saves = [r for r in proxy.requests if b"Re: once" in r.body]
    assert [operation(r) for r in saves] == ["TransactWriteItems"] * 2
    assert bot.contents() == ["once", "Re: once"]


def test_a_clash_of_transactions_is_retried(bot, proxy):
    reasons = [{"Code": "TransactionConflict"}, {"Code": "None"}]
    clash = aws_error("TransactionCanceledException", CancellationReasons=reasons)
    proxy.once("TransactWriteItems", lambda _: clash)
    bot.ask("once")
    assert bot.contents() == ["once", "Re: once"]


def test_a_turn_that_cannot_be_saved_is_not_answered(bot, proxy):
    proxy.once("TransactWriteItems", lambda _: aws_error("ValidationException"))
    assert bot.chat("lost?").code == (503, "storage_failed")


def test_a_failed_move_to_the_archive_loses_nothing(bot, proxy):
    put_history(bot, exchange(80))
    proxy.interfere = lambda r, _: (
        aws_error("ValidationException") if b"REMOVE #H" in r.body else None
    )
    bot.ask("one")
    assert len(bot.item()["History"]["L"]) == 82
    proxy.interfere = lambda *_: None
    bot.ask("two")
    assert len(bot.item()["History"]["L"]) == 40
    assert len(bot.contents()) == 84


TURN = [
    entry("human", "q"),
    entry("ai", "", tool_calls=[{"name": "t", "args": {}, "id": "1"}]),
    entry("tool", "r" * 300, tool_call_id="1"),
    entry("ai", "a"),
    entry("human", "q"),
    entry("ai", "a"),
]


@given(st.lists(st.sampled_from(TURN), max_size=30), st.integers(16, 3000))
def test_any_window_starts_at_a_human_and_keeps_calls_with_results(window, max_bytes):
    shown = recent_messages(window := [*map(Entry.from_item, window)], max_bytes, {})
    assert not shown or shown[0].type == "human"
    asked = [bool(getattr(message, "tool_calls", None)) for message in shown]
    assert [False, *asked] == [*(message.type == "tool" for message in shown), False]
    count = entries.overflow(window, max_bytes)
    assert count in (0, len(window)) or window[count].type == "human"


def test_binary_values_of_another_writer_are_exported_as_base64(bot):
    message = encode(entry("human", "Look"))
    message["M"]["data"]["M"] |= {"one": {"B": b"\xff"}, "many": {"BS": [b"\xfe"]}}
    item = {"SessionId": {"S": bot.session}, "History": {"L": [message]}}
    bot.dynamodb.put_item(TableName=bot.table("SessionTable"), Item=item)
    [exported] = bot.export()
    bot.http("DELETE", bot.path())  # Other tests read the whole table as JSON.
    assert (exported["data"]["one"], exported["data"]["many"]) == ("/w==", ["/g=="])
