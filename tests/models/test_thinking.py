"""Reasoning that a server leaves in an answer's text, and answers that are cut off."""

import pytest

from lambda_function.models.reasoning import without_thinking
from tests.fakes.model import calls_raw, says
from tests.fakes.providers.hosted import Anthropic
from tests.fakes.providers.local import VLLM
from tests.fakes.providers.openai import OpenAI, OpenAIResponses
from tests.models.test_providers import long_chat

CUT = {"finish_reason": "length"}


@pytest.mark.parametrize(
    "thought",
    [
        "They greet me, so I greet back.\n</think>\n\n",
        "挨拶を返そう。</think>",
        "so I greet back</think>\n",
        "so I greet back</think>",
        "so I greet back </think> ",
        "挨拶を返そう</think>",
        "I will answer like this:\n</think>\n\n",
        "</think>\n\n",
        "<think>hm</think>",
        "<reasoning>They greet me.</reasoning>",
        " <THINKING>\nhm\n</THINKING>\n<thought>more</thought> ",
    ],
)
def test_reasoning_is_taken_off_the_front(thought):
    assert without_thinking(f"{thought}Hello!") == "Hello!"


@pytest.mark.parametrize(
    "text",
    [
        "The closing tag is `</think>`, with a slash.",
        "It ends with </think> and then answers.",
        "Like this:\n```\nI ponder.\n</think>\n```",
        "Such a model writes <think>its plan.</think> first.",
    ],
)
def test_an_answer_about_the_tags_stays_whole(text):
    assert without_thinking(text) == text


def test_a_server_that_does_not_think_aloud_is_streamed_once_that_is_known(bot, start):
    start(VLLM).dressed = dict
    bot.set(MODEL="ours")
    assert bot.watch("One")[1] == []
    assert bot.watch("Two")[1] == ["Re:", "Re: Two"]


@pytest.mark.parametrize("kind", [OpenAI, OpenAIResponses])
def test_an_answer_that_is_cut_off_says_so(bot, start, kind):
    start(kind).otherwise = says("The first of ten reasons is") | CUT
    for result in (bot.chat("Why?"), bot.watch("Why?")[0]):
        assert result["reply"].endswith(
            "is\n\n(This answer was cut off at the model's length limit.)"
        )


@pytest.mark.parametrize(
    ("kind", "step"),
    [
        (OpenAI, says("")),
        (OpenAIResponses, says("")),
        (OpenAI, calls_raw("get_date_time", '{"timezone": "Asia/Tokyo"')),
        (Anthropic, says("<think>I am not done yet")),
    ],
)
def test_half_a_call_or_a_thought_is_an_error_that_names_the_setting(bot, start, kind, step):
    server = start(kind)
    server.remember = lambda *_: None
    server.otherwise = step | CUT
    for result in (bot.chat("When?"), bot.watch("When?")[0]):
        assert result.code == (502, "model_cut_off") and "MAX_REPLY_TOKENS" in result.message
        assert not result.body.get("steps")
    assert len(server.requests) == 2


@pytest.mark.parametrize("is_known_by_name", [True, False])
def test_reasoning_that_is_cut_before_its_closing_tag_is_not_shown(bot, start, is_known_by_name):
    server = start(VLLM)
    if not is_known_by_name:
        bot.set(MODEL="ours")
        bot.ask("hi")
    server.dressed = dict
    server.script(says("They want ten reasons. First I") | CUT)
    assert bot.chat("Why?").code == (502, "model_cut_off")


def test_reasoning_that_is_cut_does_not_become_the_summary(bot, start):
    server = start(VLLM)
    server.dressed, server.summarise = dict, lambda _: says("I must sum up. First I") | CUT
    for _ in range(3):
        long_chat(bot)
    bot.ask("Hello")
    assert server.summaries and not bot.http("GET", f"{bot.path()}/overview")["summary"]


def test_a_hosted_model_that_thinks_aloud_streams_only_its_answer(bot, start):
    start(VLLM).otherwise = says("Hello there")
    bot.set(MODEL_PROVIDER="azure", MODEL="DeepSeek-R1")
    shown = bot.watch("hi")[1]
    assert shown and all(map("Hello there".startswith, shown))
