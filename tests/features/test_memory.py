"""The summary, and `recall`."""

import json

import pytest

from tests.fakes import line
from tests.fakes.aws_proxy import operation
from tests.fakes.model import calls, fails, says
from tests.storage.test_history import exchange
from tests.support import entry, unique


def system(bot):
    return bot.model.last["messages"][0]["content"]


def fill(bot, count, text="Some small talk about nothing much."):
    for start in range(0, count, 100):
        assert bot.append(exchange(min(100, count - start), text)).status == 200


def recall(bot, query, **options):
    bot.model.script(calls("recall", query=query), says("Found."))
    return bot.chat("What did I say?", **options)["steps"][0]["result"]


def test_what_leaves_the_window_is_folded_into_the_summary(bot):
    bot.append([entry("human", "My boat is Kestrel"), *exchange(79)[1:], entry("ai", "x")])
    bot.ask("one")
    bot.ask("two")
    assert "Kestrel" in system(bot) and "Kestrel" not in json.dumps(bot.model.last["messages"][1:])
    fill(bot, 40)
    bot.ask("three")
    assert "Kestrel" in bot.model.summaries[-1].rpartition("New messages")[0]
    bot.ask("/new")
    bot.ask("four")
    assert "Kestrel" not in bot.model.last_prompt and len(bot.model.summaries) == 2


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
@pytest.mark.slow
def test_a_summary_that_failed_costs_no_reply_and_is_made_later(bot, trouble):
    bot.append([entry("human", "My boat is Kestrel"), *exchange(100)[1:]])
    working, bot.model.summarise = (
        bot.model.summarise,
        bot.model.hangs if trouble == "hangs" else fails(500),
    )
    bot.set(TURN_SECONDS=5)
    assert bot.ask("one") == "Re: one"
    bot.model.summarise = working
    bot.ask("two")
    bot.ask("three")
    assert "Kestrel" in system(bot)


def test_in_a_channel_the_summary_is_a_job_that_holds_up_no_reply(channels, bot):
    bot.set(WINDOW_BYTES=2000)
    for text in ("Kestrel " + "x" * 1200, "two " + "x" * 1200, "three"):
        channels.webhook(line.signed(line.event(text, channels.user)))
    held = []
    while message := channels.receive():
        if json.loads(message["Body"])["kind"] == "summary":
            held.append(message)
        else:
            assert channels.work_on(message)
            channels.delete(message)
    assert len(channels.line.texts) == 3 and held and bot.model.summaries == []
    channels.release(held[0])
    channels.work()
    assert "Kestrel" in channels.say("/memory")


@pytest.mark.parametrize(
    ("fact", "filler", "query"),
    [
        (
            "My neighbour keeps two alpacas, Pim and Pom.",
            "My friend keeps talking.",
            "What is the neighbour's alpaca called?",
        ),
        (
            "祖母の家の猫はミケという名前です。",
            "今日は家で名前のない料理を作りました。",
            "祖母の猫の名前は？",
        ),
        ("我的腳踏車放在車站後面。", "我今天在外面吃了午餐。", "腳踏車放在哪裡"),
    ],
)
@pytest.mark.slow
def test_a_fact_of_turn_3_is_found_at_turn_1000(bot, fact, filler, query):
    bot.append(exchange(4, filler))
    bot.ask(fact)
    fill(bot, 1992, filler)
    found = recall(bot, query)
    assert f"user: {fact}\nyou: Re: " in found and "3 " + filler in found
    assert found.startswith("[20") and len(found) <= 8000 and "[cut" not in found
    assert fact not in recall(bot, query, session=unique())


def test_recall_reaches_into_the_middle_of_a_huge_message(bot):
    bot.ask("あ" * 20_000 + "合言葉は山と川" + "い" * 19_000)
    assert "合言葉は山と川" in recall(bot, "合言葉")


@pytest.mark.slow
def test_prompt_and_writes_do_not_grow_with_the_history(bot, proxy):
    def cost():
        bot.model.summarise = says("s" * 1500)
        for _ in range(4):
            bot.ask("Let the summary catch up")
        proxy.requests.clear()
        prompts = items = 0
        for _ in range(21):  # From one trim of the window to the next.
            bot.ask("Some small talk about nothing much.")
            prompts += len(bot.model.last_prompt)
            items += len(json.dumps(bot.item()))  # DynamoDB bills an update as the whole item.
        sent = sum(
            len(r.body)
            for r in proxy.requests
            if operation(r) not in ("BatchGetItem", "GetItem", "Query")
        )
        return prompts, items, sent

    fill(bot, 200)
    bot.append(exchange(40, "Some small talk about nothing much."))
    for _ in range(20):
        bot.ask("Some small talk about nothing much.")
    small = cost()
    bot.session = unique()
    for _ in range(10):
        bot.append(exchange(1000, "Some small talk about nothing much."))
    for _ in range(40):
        bot.ask("Some small talk about nothing much.")
    ratios = [large / base for large, base in zip(cost(), small, strict=True)]
    print("prompt, item and bytes sent at 10,000 messages over those at 200:", ratios)
    assert max(ratios) <= 1.2
