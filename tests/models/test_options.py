"""The owner's settings for the model."""

import pytest

from tests.fakes.providers.hosted import Anthropic
from tests.fakes.providers.local import Ollama
from tests.fakes.providers.openai import OpenAI


@pytest.mark.parametrize(
    ("kind", "settings", "sent"),
    [
        (OpenAI, {"TEMPERATURE": 0}, {"temperature": 0, "reasoning_effort": "none"}),
        (OpenAI, {"MAX_REPLY_TOKENS": 99}, {"max_completion_tokens": 99}),
        (Ollama, {"MAX_REPLY_TOKENS": 99, "TOP_P": 0.5}, {"max_tokens": 99, "top_p": 0.5}),
        (Anthropic, {"MODEL_OPTIONS": '{"thinking": {"a": 1}}'}, {"thinking": {"a": 1}}),
        (
            OpenAI,
            {"REASONING_EFFORT": "High", "MAX_REPLY_TOKENS": 99},
            {"reasoning": {"effort": "high"}, "max_output_tokens": 99, "store": False},
        ),
    ],
)
def test_the_owners_options_are_sent_by_the_providers_names(bot, start, kind, settings, sent):
    server = start(kind)
    bot.set(**settings)
    bot.ask("hi")
    assert {name: server.requests[-1].json.get(name) for name in sent} == sent


def test_an_option_that_the_model_refuses_is_named_and_not_dropped(bot, start):
    start(OpenAI)
    bot.set(MODEL="gpt-5-mini", TEMPERATURE=0.2)
    assert "Change or remove TEMPERATURE" in bot.chat("hi").message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TEMPERATURE", "nan"),
        ("TEMPERATURE", "0,7"),
        ("MODEL_PROVIDER", "acme"),
        ("MODEL_OPTIONS", "top_k=3"),
        ("MODEL_OPTIONS", '{"messages": []}'),
        ("MODEL_PRICES", '{"m": {"input": "1"}}'),
        ("FALLBACK_BASE_URL", "http://127.0.0.1:1/v1"),
    ],
)
def test_a_bad_setting_for_the_model_is_named(bot, name, value):
    bot.set(**{name: value})
    result = bot.chat("hi")
    assert result.code == (500, "bad_settings") and name in result.message
