"""`recall` by meaning and across chats, and the index behind it."""

import time

import pytest

from lambda_function.core.text import digest
from lambda_function.features.memory import index
from tests.fakes import line
from tests.fakes.model import calls, says
from tests.features.test_memory import fill, recall
from tests.support import entry, unique

CAT = "our cat Kinako is three"


@pytest.fixture(autouse=True)
def empty_queue(channels):
    """`channels.work` runs the jobs that follow a reply."""


def recalled(bot, send, query, *args, **options):
    bot.model.script(calls("recall", query=query), says("Found."))
    send("What was said?", *args, **options)
    return bot.model.last_tool_result


def test_a_message_is_embedded_after_its_reply_once_and_is_then_found_by_meaning(
    channels, bot, embedder
):
    bot.ask(CAT)
    assert embedder.requests == []
    channels.work()
    bot.ask("The train was late")
    channels.work()
    assert embedder.texts.count(CAT) == 1
    assert CAT in recall(bot, "猫")
    embedder.is_down = True
    assert CAT not in recall(bot, "猫") and CAT in recall(bot, "Kinako")


def test_what_is_older_or_from_another_model_is_found_by_words_until_the_job_has_run(
    channels, bot, embedder
):
    bot.append([entry("human", CAT)])
    fill(bot, 200)
    for model in ("words", "other"):
        bot.set(EMBEDDING_MODEL=model)
        assert CAT not in recall(bot, "pet") and CAT in recall(bot, "Kinako")
        channels.work()
        assert CAT in recall(bot, "pet")


@pytest.mark.slow
def test_embedding_takes_at_most_half_of_a_members_tokens(channels, bot, embedder):
    bot.set(EMBEDDING_MODEL="off")
    for _ in range(5):
        channels.say("word " * 7_000)  # 44,000 tokens in all.
    bot.set(EMBEDDING_MODEL="words", DAILY_TOKENS_PER_PERSON=60_000)
    assert channels.say("Hello") == "Re: Hello"
    assert 15_000 < sum(map(len, embedder.texts)) / 4 <= 30_000
    assert channels.say("Again") == "Re: Again"


def test_a_private_chat_recalls_the_persons_own_turns_elsewhere_and_a_group_only_itself(
    channels, bot
):
    me, room, other_room = channels.user, unique("C"), unique("C")
    channels.dm("boat Private")
    channels.dm("boat Secret", "Uother")
    ts = channels.mention("boat Mine", room, me)
    channels.mention("boat Theirs", room, "Uother", thread_ts=ts)
    channels.mention("boat Elsewhere", other_room, me)

    def boats(text):
        names = ("Private", "Secret", "Mine", "Theirs", "Elsewhere")
        return {name for name in names if f"boat {name}" in text}

    assert boats(recalled(bot, channels.dm, "boat")) == {"Private", "Mine", "Elsewhere"}
    assert boats(recalled(bot, channels.mention, "boat", room, me)) == {"Mine", "Theirs"}


def test_an_api_session_that_others_write_in_gets_nothing_from_a_persons_other_chats(bot):
    aki, first = unique("aki"), unique()
    bot.ask("boat Private", user_id=aki, session=first)
    assert "boat Private" in recall(bot, "boat", user_id=aki)
    assert "boat Private" not in recall(bot, "boat", user_id="mei")
    assert "boat Private" not in recall(bot, "boat", user_id=aki)
    assert "boat Private" not in recall(bot, "boat", session=unique())


def test_an_erase_reaches_the_index_and_what_another_chat_has_recalled(channels, bot, embedder):
    aki, first, word = unique("aki"), unique(), unique("private")
    bot.set(TRACE_DAYS=1)
    bot.ask(f"boat {word}", user_id=aki, session=first)
    channels.work()
    assert word in "".join(bot.objects().values()) and word in recall(bot, "boat", user_id=aki)
    channels.work()
    bot.http("DELETE", bot.path(first))
    assert word not in bot.everything_stored() + recall(bot, "boat", user_id=aki)
    assert not [key for key in bot.objects() if digest(first) in key]


@pytest.mark.slow
def test_an_unsent_message_leaves_the_index_and_the_rest_stays(channels, bot, embedder):
    word = unique("oops")
    bot.set(WINDOW_BYTES=2000)
    channels.say(CAT)
    channels.deliver(line.signed(regret := line.event(word, channels.user)))
    for _ in range(3):
        channels.say("kept " * 200)
    assert word in "".join(bot.objects().values())
    channels.deliver(line.signed(line.unsend(regret)))
    assert word not in bot.everything_stored()
    assert CAT in recalled(bot, channels.say, "pet")


def test_an_erase_while_the_job_is_embedding_leaves_nothing(channels, bot, embedder, monkeypatch):
    word, save = unique("private"), index.Index.save

    def erase_first(self, **options):
        monkeypatch.setattr(index.Index, "save", save)
        bot.http("DELETE", bot.path())
        return save(self, **options)

    bot.ask(word)
    monkeypatch.setattr(index.Index, "save", erase_first)
    channels.work()
    assert word in embedder.texts and word not in bot.everything_stored()


@pytest.mark.slow
def test_segments_follow_on_with_no_gap_and_no_repeat(channels, bot, monkeypatch):
    monkeypatch.setattr(index, "SEGMENT_MESSAGES", 50)
    for number in range(4):
        bot.append([entry("human", f"boat number{number}")])
        fill(bot, 60)
        found = recall(bot, "boat")
        channels.work()
    assert [found.count(f"number{n}") for n in range(4)] == [1] * 4
    assert len([key for key in bot.objects() if digest(bot.session) in key]) > 2
    assert recall(bot, "boat").count("boat number") == 4


def test_expired_passages_are_not_read_and_the_job_removes_them(
    channels, bot, embedder, monkeypatch
):
    now, word = time.time, unique("ancient")
    bot.set(RETENTION_DAYS=10, SECRET_ID="", API_TOKEN="token-0123456789abcdef")
    monkeypatch.setattr("time.time", lambda: now() - 8 * 86_400)
    bot.ask(word)
    channels.work()
    monkeypatch.setattr("time.time", now)
    bot.ask("recent")
    assert word in "".join(bot.objects().values())
    monkeypatch.setattr("time.time", lambda: now() + 3 * 86_400)
    assert word not in recall(bot, "ancient")
    channels.work()
    assert word not in "".join(bot.objects().values())
