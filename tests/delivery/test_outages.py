"""Slack, LINE or S3 fails at the worst moment."""

import time

import pytest

from lambda_function.app import App
from lambda_function.delivery import worker
from tests.channels.test_pictures import RED, attached
from tests.fakes import line, slack
from tests.fakes.model import says
from tests.fakes.server import HANG_UP, Reply
from tests.support import unique

DOWN = Reply(status=503)
DENIED = Reply(b"<Error><Code>AccessDenied</Code></Error>", 403)  # boto3 gives up at once.


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("lambda_function.channels.retries.time", type("", (), {"sleep": float}))


def for_a_while(times, reply):
    replies = [reply] * times
    return lambda usual: replies.pop() if replies else usual


@pytest.mark.parametrize("method", ["chat.postMessage", "chat.startStream"])
def test_slack_is_sent_nothing_again_until_it_shows_what_it_has(channels, method):
    channels.slack.can_stream = method == "chat.startStream"
    channels.slack.hooks[method] = for_a_while(1, HANG_UP)
    channels.slack.hooks["conversations.replies"] = for_a_while(9, DOWN)
    channels.mention("Hello", unique("C"))
    assert channels.slack.texts == ["Re: [name-U1 U1] Hello"]


def test_a_history_that_stays_down_does_not_cost_the_answer(channels):
    channels.slack.refusals.append(DOWN)
    channels.slack.hooks["conversations.replies"] = lambda _: DOWN
    channels.mention("Hello", unique("C"))
    assert channels.slack.texts == ["Re: [name-U1 U1] Hello"]


@pytest.mark.parametrize("service", ["slack", "line"])
def test_a_file_is_fetched_again_after_a_fault(channels, service, monkeypatch):
    fake, faults = getattr(channels, service), [DOWN, HANG_UP]
    answer = fake.answer
    monkeypatch.setattr(
        fake, "answer", lambda r: faults.pop() if r.method == "GET" and faults else answer(r)
    )
    channels.bot.model.script(says("A cat."))
    if service == "line":
        faults.append(DOWN)  # For the profile.
        assert channels.say("", type="image", contentProvider={"type": "line"}) == "A cat."
    else:
        file = fake.file("a.png", slack.PNG, "image/png")
        assert channels.dm("Look", files=[file]).endswith("A cat.")


def fail_to_index(bot, proxy, word):
    """Leave a document's file in the bucket, as a worker that dies there does."""
    proxy.interfere = lambda request, _: request.path.endswith(".npz") and DENIED
    assert bot.chat("Read it", attachments=[attached("a.txt", word.encode())]).status >= 500
    proxy.interfere = lambda *_: None
    assert word in bot.everything_stored()


def test_an_erase_finds_a_document_that_was_only_half_stored(bot, proxy):
    fail_to_index(bot, proxy, word := unique("private"))
    bot.http("DELETE", bot.path())
    assert word not in bot.everything_stored()


def test_upkeep_removes_a_half_stored_document_once_no_turn_can_be_at_work(bot, proxy, monkeypatch):
    fail_to_index(bot, proxy, word := unique("private"))
    bot.set(**bot.aws.keys("WorkerFunction"))
    for seconds in (0, 3601):
        clock = type("", (), {"time": lambda seconds=seconds: time.time() + seconds})
        monkeypatch.setattr("lambda_function.features.documents.store.time", clock)
        worker.upkeep(App())
        assert (word in bot.everything_stored()) == (not seconds)


def test_an_erase_finds_a_document_that_was_replaced_and_not_yet_deleted(bot, proxy):
    bot.ask("Read it", attachments=[attached("a.txt", (word := unique("private")).encode())])
    proxy.interfere = lambda request, _: request.target.endswith("?delete") and DENIED
    bot.chat("Read it", attachments=[attached("a.txt", b"Newer")])
    proxy.interfere = lambda *_: None
    bot.http("DELETE", bot.path())
    assert word not in bot.everything_stored()


@pytest.mark.parametrize("name", ["a.txt", "a.jpg"])
def test_a_second_attempt_removes_what_the_first_stored_behind_an_erase(channels, bot, proxy, name):
    def interfere(request, _):
        if request.method == "PUT" and not story:
            story.append("erased")
            bot.http("DELETE", bot.path(f"line:{channels.user}"))
        elif request.target.endswith("?delete") and story == ["erased"]:
            story.append("not cleared away")
            return DENIED
        return None

    story, word = [], unique("private")
    sent = line.event("", channels.user, type="file", fileName=name)
    channels.line.files[sent["message"]["id"]] = word.encode() if name == "a.txt" else line.JPEG
    proxy.interfere = interfere
    channels.deliver(line.signed(sent))
    assert len(story) == 2 and word not in bot.everything_stored()
    assert bot.pictures(f"line:{channels.user}") == []


def test_a_turn_that_an_erase_has_overtaken_puts_no_picture_into_the_bucket(bot, proxy):
    bot.model.script(lambda _: (bot.http("DELETE", bot.path()), says("Hm."))[1])
    assert bot.chat("Look", attachments=RED).status == 410
    assert "PUT" not in [request.method for request in proxy.requests]
