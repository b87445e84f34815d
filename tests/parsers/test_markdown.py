"""Markdown for Slack, LINE, the console and a voice, and the cutting of long texts."""

import re
from itertools import pairwise
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lambda_function.channels.api.console.markdown import tree
from lambda_function.channels.markup import PlainText, length, split
from lambda_function.channels.slack.messenger import Mrkdwn
from lambda_function.core.message import MAX_QUOTED_CHARACTERS, Quote, fitted
from lambda_function.core.text import as_code, cut, fenced, pieces
from lambda_function.language import spoken
from lambda_function.language.grammar import sentences as claimed_sentences
from tests.parsers.inputs import ODD, joined, runs

MARKS = [
    *("猫", "猫", " 猫 ", "\n", "\n\n", "*", "**", "_", "__", "~~", "`", "# ", "\n- ", "\n1. "),
    *("\n> ", "    ", "|", "\n|-|-|\n", "| 猫 | 猫 |", "[", "![", "](https://a.example)", "\\"),
    *("&amp;", "<!here>", "<@U1>", "@channel", "@", "here", "。", ". ", "\n---\n"),
    *("- " * 6, "> " * 11),
]
PROSE = joined(*MARKS, most=25)
MARKDOWN = joined(*MARKS, "\n```\n", "\n~~~\n", most=25).filter(
    lambda text: not re.search("(```|~~~).*猫", text)  # That is the name of a code's language.
)


@runs(0.5)
@given(MARKDOWN)
@example("- " * 12 + "猫\n\n猫")
@example("| a | b |\n|-|-|\n| `x|y` | 猫 |")
@example("*" * 3_000 + "猫" + "*" * 3_000)
def test_no_word_is_lost_on_line_on_slack_or_in_the_console(markdown):
    for shown in (PlainText().render(markdown), Mrkdwn().render(markdown), tree(markdown)):
        assert str(shown).count("猫") == markdown.count("猫")


@runs(0.5)
@given(MARKDOWN)
def test_no_reply_can_notify_anyone_on_slack(markdown):
    text = "\n".join(Mrkdwn().render(markdown))
    assert not re.search("<(?!https://)", text)
    assert not re.search(
        "@(here|channel)", re.sub("`.*?`", "", re.sub("(?s)```\n.*?```", "", text))
    )


@runs(0.3)
@given(PROSE.filter(lambda text: not re.search("    |~~~|```| {3}", text)))
@example("- " * 12 + "猫\n\n猫")
@example("| a | b |\n|-|-|\n| `x|y` | 猫 |")
@example("*" * 3_000 + "猫" + "*" * 3_000)
def test_a_voice_reads_every_word_in_short_sentences(markdown):
    found = spoken.sentences(markdown)
    assert "".join(found).count("猫") == markdown.count("猫")
    assert all(len(each.encode()) <= spoken.LONGEST_BYTES for each in found)


@runs(0.3)
@given(
    st.lists(
        joined(
            "猫", "😀", "👩‍👩‍👧", " ", "\n", "。", "&amp;", "\n```\n", "x" * 30, f"<{'y' * 50}>"
        ),
        max_size=4,
    ),
    st.integers(30, 90),
)
@example([f"<https://a.example|{'😀' * 1_482}>" * 2], 2_990)
def test_messages_fit_and_hold_all_of_the_text_in_order(blocks, limit):
    messages = split(blocks, limit)
    assert all(each.strip() and length(each) <= limit for each in messages)
    assert re.sub(r"[\s`]", "", "".join(messages)) == re.sub(r"[\s`]", "", "".join(blocks))


@runs(0.2)
@given(joined(*ODD, "a", "```", "\n```\n"))
def test_nothing_in_a_text_can_end_its_code_block_or_span(text):
    assert [each[0] for each in tree(fenced(text))] == ["pre"]
    assert tree(as_code(text)) == [["p", {}, ["code", {}, " ".join(text.split()) or "…"]]]


@runs(0.15)
@given(st.lists(st.sampled_from([" ", "\n", "。", ". ", "😀" * 9, ""])), st.integers(20, 60))
def test_passages_fit_and_together_have_every_character(gaps, max_bytes):
    text = "".join(chr(0x4E00 + number) + gap for number, gap in enumerate(gaps))
    found = pieces(text, max_bytes)
    assert all(len(each.encode()) <= max_bytes for each in found)
    assert {*"".join(found)} >= {*"".join(text.split())}


@runs(0.1)
@given(st.lists(st.tuples(st.sampled_from("a猫😀"), st.integers(0, 60_000)), max_size=4))
@example([("a", 20_000), ("😀", 60_000), ("a", 20_000)])
def test_quotes_and_results_keep_their_limits(runs_of_text):
    texts = [letter * count for letter, count in runs_of_text]
    for group in (texts, ["".join(texts)]):
        quotes = fitted([Quote("File", text) for text in group])
        assert sum(len(each.text) - 50 for each in quotes) <= MAX_QUOTED_CHARACTERS  # 50: the mark.
    assert all(len(cut(text, 100)) <= 100 for text in texts)


@runs(0.2)
@given(joined("猫", "I did", *' \n.!?。「」"`>', "```", "3.5"))
def test_the_sentences_that_are_checked_for_claims_cover_all_unquoted_words(reply):
    places = [each.span() for each in claimed_sentences(reply)]
    assert all(a[1] <= b[0] for a, b in pairwise(places))
    assert "".join(reply[start:end] for start, end in places).count("猫") == reply.count("猫")


@pytest.mark.parametrize(
    ("markdown", "in_slack", "in_line"),
    [
        (
            "今日は**「晴れ」**です。明日は**「雨」**です。",
            "今日は*「晴れ」*です。明日は*「雨」*です。",
            "今日は「晴れ」です。明日は「雨」です。",
        ),
        ("**a *b* c**は、**d**", "*a _b_ c*は、*d*", "a b cは、d"),
        ("https://example.com/docs了解更多", *["https://example.com/docs 了解更多"] * 2),
        ("https://a.jp/時をかける少女", *[f"https://a.jp/{quote('時をかける少女')}"] * 2),
        ("|a|\n|-|\n|b<br>c|", *["a\nb / c"] * 2),
        ("- [ ] tea\n- [x] milk", *["• ☐ tea\n• ☑ milk"] * 2),
        (r"So $E = mc^2$ and \(\frac{a+b}{2} \le \pi\).", *["So E = mc² and (a+b)/2 ≤π."] * 2),
        ("It is $5 or $9_000, and $\\unknown{x}$", *["It is $5 or $9_000, and $\\unknown{x}$"] * 2),
        (r"evil\(.\)com", *["evil(.)com"] * 2),
    ],
)
def test_what_models_write_reads_rightly_in_a_chat(markdown, in_slack, in_line):
    assert Mrkdwn().render(markdown)[0].replace("\u200b", "") == in_slack
    assert PlainText().render(markdown) == [in_line]
