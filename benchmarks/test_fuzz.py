"""Fuzzes our parsers for minutes, and times each on long texts that are made to be slow."""

import re
import subprocess
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from device.voice import words
from lambda_function.app import parse_settings
from lambda_function.channels.api.console.markdown import tree
from lambda_function.channels.api.openai_api import BACKGROUND, SHOWN_PICTURE
from lambda_function.channels.markup import PlainText, split
from lambda_function.channels.slack import contents
from lambda_function.channels.slack.messenger import Mrkdwn
from lambda_function.conversation.small_model.text_calls import (
    OBJECT_START,
    parse_action,
    parse_short_action,
)
from lambda_function.core import feature
from lambda_function.core.errors import BotError
from lambda_function.core.html_text import text_of_html
from lambda_function.core.text import as_code, pieces
from lambda_function.features.calendar import feeds
from lambda_function.features.code import programs, writing
from lambda_function.features.documents.contents import UnreadableError
from lambda_function.features.documents.readers import kinds, queries, values
from lambda_function.features.pages import feature as pages
from lambda_function.features.plugins import openapi
from lambda_function.features.reminders import times
from lambda_function.language import detection, ranking, spoken, when
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.grammar import sentences
from lambda_function.language.templates import find, readings
from lambda_function.language.text_files import table
from lambda_function.models import provider_errors
from lambda_function.models.profiles import Endpoint
from lambda_function.models.reasoning import without_thinking
from lambda_function.robot.settings import RobotSettings
from tests.support import ROOT

CHARACTERS = 40_000
MOST_SECONDS = 2
UNITS = [
    *" \n\ta1.,-_*`~#|<>[]()\\\"'{/:@&!?$=%。、あ猫「😀\u200d",
    *("a ", "a.", "a-", "1 ", "1,", ". ", " \n", "a\n", "*a", "**a ", "_a ", "`a", "[a](", "!["),
    *("> ", "- ", "|a", "|-\n", "```\n", "```a", "<a", "<b>", "<p>", "<a ", "</", "<!--", "&#"),
    *('{"a":', "<think>", "</think>", "a</think>", "thought:", "key=", "${a", "your_", "[1] "),
    *("https://", "a.com/", "a.com)", "a.com/bb,", "<http:", "://", "![a\n\n", "*a*\n\n"),
    *("hey ", "at 1 ", "i live in ", "に住", "明日", "我住在"),
]
STARTS = ["", "a ", "https://a.com/", "```\n", '{"action": "answer", "action_input": "']
EVENT = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY;TZID=UTC:TITLE\nEND:VEVENT\nEND:VCALENDAR"
ROBOTS, SETTINGS = RobotSettings(robot_names=("pi", "pi2")), parse_settings({})


def patterns(text):
    for each in LANGUAGES:
        for name in table("patterns", each):
            find(name, text, each)


def calendar(text):
    with suppress(ValueError):  # The library's refusal, which its caller puts in words.
        feeds.parse(EVENT.replace("TITLE", text).encode())


PARSERS = {
    "Markdown for LINE": lambda text: split(PlainText().render(text), 5_000),
    "Markdown for Slack": lambda text: split(Mrkdwn().render(text), 3_000),
    "Markdown for the console": tree,
    "Markdown for a voice": spoken.sentences,
    "sentences of a reply": sentences,
    "passages": lambda text: (pieces(text, 900), as_code(text), ranking.terms(text)),
    "commands and language": lambda text: (feature.split(text), detection.detect(text)),
    "reflexes": lambda text: list(readings(text)),
    "patterns of sentences": patterns,
    "times": lambda text: (when.find(text), when.is_mentioned(text), times.is_a_fixed_form(text)),
    "robots' names": lambda text: ROBOTS.called_by(SimpleNamespace(text=text)),
    "Slack's markup": contents.plain,
    "links": lambda text: list(pages.links_in(text)),
    "a link that was given": lambda text: pages.spelled_in(text, "a.com/b"),
    "HTML": lambda text: text_of_html(text.encode(), None),
    "CSV": lambda text: kinds.read("a.csv", text.encode()),
    "a table's cells": lambda text: (values.is_a_number(text), values.is_a_date(text)),
    "a table's totals": lambda text: kinds.read("a.csv", f'a,b\nx,1\n"{text}",1'.encode()),
    "SQL": lambda text: queries.TOKEN.findall(text),
    "a calendar": calendar,
    "a chat app's request": lambda text: (BACKGROUND.match(text), SHOWN_PICTURE.sub("", text)),
    "YAML": lambda text: openapi.parse(text.encode()),
    "JSON actions": lambda text: parse_action(text, []),
    "short actions": lambda text: parse_short_action(text, {}),
    "thinking": without_thinking,
    "code": lambda text: programs.script(programs.tidy(text)),
    "a text in code": lambda text: programs.script(repr(text[: len(text) // 3])),
    "a call in an answer": lambda text: re.findall(OBJECT_START, text),
    "a programmer's reply": writing.BLOCK.findall,
    "refusals": lambda text: provider_errors.read_failure(
        Exception(text), Endpoint("", ""), [], SETTINGS
    ),
    "MCP_SERVERS": lambda text: parse_settings({"MCP_SERVERS": f"https://a/{text}"}).redact(""),
    "transcripts": lambda text: words.after_name(words.meant(text), ["Kubifuri"]),
}


def seconds(parse, start, unit, characters):
    text, began = f"{start}{unit * (characters // len(unit))}猫|x|y", time.process_time()
    with suppress(BotError, UnreadableError):
        parse(text)
    return time.process_time() - began


@pytest.mark.parametrize("name", PARSERS)
def test_fuzz_finds_no_text_that_takes_a_parser_seconds(name):
    """Each shape is tried short, and the slowest at full length."""
    parse, shapes = PARSERS[name], [(start, unit) for start in STARTS for unit in UNITS]
    for count, characters in ((len(shapes), 500), (20, 4_000)):
        shapes = sorted(shapes[:count], key=lambda shape: -seconds(parse, *shape, characters))
    worst, shape = max((seconds(parse, *shape, CHARACTERS), shape) for shape in shapes[:2])
    print(f"\n{name}: at most {worst:.2f} s for {CHARACTERS:,} characters, on {shape}", end="")
    assert worst < MOST_SECONDS


def test_fuzz_breaks_no_property():
    options = ["--hypothesis-profile=long", "--hypothesis-show-statistics"]
    command = [sys.executable, "-m", "pytest", "tests/parsers", "-q", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-20_000:]
    counts = [int(each) for each in re.findall(r"(\d+) passing", done.stdout)]
    print(f"\n{len(counts)} properties held for {sum(counts):,} examples.")
    assert sum(counts) > 20_000
