"""Disliked answers, and the cases that are made of them."""

import pytest

from kubifuri.cases import Case, add_disliked, read_cases
from tests.fakes import slack
from tests.support import unique

pytestmark = pytest.mark.slow


def test_a_thumbs_down_is_kept_until_its_message_is_erased_and_why_finds_any_answer(channels, bot):
    channels.make_owner()
    thread = channels.mention(marker := unique("kestrel"), room := unique("C"))
    item = {"type": "message", "channel": room, "ts": channels.slack.posts[-1]["ts"]}
    for user_id in ("U2", "U3"):
        fields = {"reaction": "-1::skin-tone-2", "item": item, "item_user": slack.BOT}
        channels.deliver(slack.signed(slack.event(None, "reaction_added", room, user_id, **fields)))
    assert ["for my owner" in text for text in channels.slack.texts] == [False, True]
    [kept] = [each for each in bot.http("GET", "/feedback")["feedback"] if each["prompt"] == marker]
    assert marker in kept["answer"]
    assert "name-U1" in [each["name"] for each in bot.http("GET", "/usage")["people"]]
    channels.mention("Another", room, "U2", thread_ts=thread)
    channels.mention("/why kestrel", room, "UOWNER", thread_ts=thread)
    assert marker in channels.slack.texts[-1]
    channels.mention("/why kestrel", room, "U2", thread_ts=thread)
    assert marker not in channels.slack.texts[-1]
    for command in ("/forget", "/forget yes"):
        channels.mention(command, room, thread_ts=thread)
    assert marker not in bot.everything_stored()


def test_eval_compares_personas_and_fails(bench, fake_model):
    (file := bench.folder / "cases.toml").write_text(
        '[[case]]\nmessage = "look left"\ncalls = ["look"]\n\n'
        '[[case]]\nmessage = "Kestrel"\nsays = "kestrel"\nnever_says = ["Re"]'
    )
    add_disliked(file, [{"prompt": "Petrel", "answer": "No idea. Sorry."}] * 2)
    assert read_cases(file)[2:] == [Case("Petrel", never_says=("No idea.",))]
    result = bench.run("eval", "cases.toml", "--persona", "A cat", "--persona", "A dog")
    assert (
        result.returncode == 1
        and result.stdout.count("2 of 3") == 2
        and "said “Re”" in result.stdout
    )
    assert "A dog" in fake_model.last_prompt and not (bench.folder / ".kubifuri").exists()


def test_a_disliked_answer_with_no_words_leaves_the_cases_readable(tmp_path):
    disliked = [{"prompt": "Petrel", "answer": ""}, {"prompt": "Heron", "answer": "。No"}]
    assert add_disliked(file := tmp_path / "cases.toml", disliked) == 1
    assert read_cases(file) == [Case("Heron", never_says=("No",))]
