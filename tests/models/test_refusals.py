"""What a provider's error is taken to mean, and what the owner is told of it."""

import json
import time
from email.utils import formatdate

import pytest

from tests.fakes.model import KEY, calls, echo, fails, says
from tests.fakes.providers.chat import stream
from tests.fakes.providers.hosted import Gemini, Groq
from tests.fakes.providers.local import VLLM, LlamaCpp, Ollama
from tests.fakes.providers.openai import Azure
from tests.fakes.server import FakeServer, Reply
from tests.fakes.site import TEXT
from tests.models.test_providers import long_chat

OLD_VLLM = (
    "This model's maximum context length is 4096 tokens. However, you requested 6210 tokens"
    " (5710 in the messages, 500 in the completion)."
)
OLD_LM_STUDIO = (
    "Trying to keep the first 6210 tokens when context the overflows. However, the model is loaded"
    " with context length of only 4096 tokens, which is not enough."
)


@pytest.mark.parametrize(
    "refusal",
    [
        Reply({"object": "error", "message": OLD_VLLM, "type": "BadRequestError"}, 400),
        Reply({"error": OLD_LM_STUDIO}, 400),
        Reply({"error": {"message": OLD_VLLM, "code": 400}}, 200),
        Reply(b"<html>413 Request Entity Too Large</html>", 413),
    ],
)
def test_older_wordings_of_an_overflow(bot, refusal):
    long_chat(bot)
    bot.model.otherwise = lambda body: refusal if len(body["messages"]) > 12 else echo(body)
    assert bot.ask("Still there?") == "Re: Still there?"


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("The moon is in the wrong phase.", ""),
        ("registry.ollama.ai/library/gemma3 does not support tools", "TOOL_CALLING=json"),
        ('"auto" tool choice requires --enable-auto-tool-choice', "TOOL_CALLING=json"),
        ("Unsupported value: 'temperature' does not support 0.2.", "TEMPERATURE"),
        ("max_tokens is too large: 999999.", "MAX_REPLY_TOKENS"),
        ("Unrecognized request argument supplied: top_k", "MODEL_OPTIONS"),
    ],
)
def test_a_refusal_gives_its_reason_and_only_the_advice_that_fits(bot, caplog, words, advice):
    bot.set(MODEL_OPTIONS='{"top_k": 3}')
    long_chat(bot)
    bot.model.otherwise = fails(400, words)
    result = bot.chat("hi")
    assert result.code == (502, "model_refused") and len(bot.model.requests) == 1
    assert words in result.message and advice in result.message
    assert ("TOOL_CALLING" in result.message) == ("TOOL_CALLING" in advice)
    assert words in [getattr(record, "detail", "") for record in caplog.records]


def test_a_providers_words_lose_keys_and_quotations(bot, caplog):
    bot.set(TRACE_DAYS=1)
    words = f"Bad {KEY}, or sk-te***cdef, in 'my diagnosis is private' (field 3)"
    bot.model.script(fails(400, words))
    message = bot.chat("Note that my diagnosis is private").message
    logged = str([vars(record) for record in caplog.records])
    for text in (message, logged):
        assert "(field 3)" in text and "diagnosis" not in text
    for text in (message, logged, bot.http("GET", f"{bot.path()}/trace")["calls"][0]["reply"]):
        assert KEY not in text and "***" not in text


@pytest.mark.parametrize("quote", [repr, json.dumps])
@pytest.mark.parametrize(
    "text", ["我得了癌症", "PIN 4821\nok", "去年から治療を続けていると伝えておきます"]
)
def test_a_message_that_an_error_echoes_is_not_logged(bot, caplog, quote, text):
    bot.model.otherwise = lambda body: fails(400, f"Invalid: {quote(body['messages'][-1])}")
    bot.chat(text)
    [logged] = {record.detail for record in caplog.records if getattr(record, "detail", "")}
    assert logged.startswith("Invalid: ") and logged.replace("…", "").isascii()
    assert "4821" not in logged and "\\u" not in logged


def test_the_reason_is_still_given_when_the_history_has_it(channels, bot):
    channels.make_owner()
    bot.model.otherwise = fails(400, words := "Your organization must be verified.")
    assert words in channels.say("hi") and words in channels.say("hello")


def test_errors_whose_status_misleads(bot, start):
    server = start(Azure)
    bot.set(MODEL="gpt-6-astra")
    server.script(fails(404, "The API deployment does not exist.", "DeploymentNotFound"))
    assert "MODEL_API" not in bot.chat("hi").message
    server.script(fails(403, "Country not supported", "unsupported_country_region_territory"))
    assert bot.chat("hi").code == (502, "model_refused")
    server = start(VLLM)
    bot.set(MAX_REPLY_TOKENS=8_192)
    server.otherwise = server.error(400, f"'max_tokens' is too large: 8192. {OLD_VLLM}")
    assert "MAX_REPLY_TOKENS" in bot.chat("hi").message


def test_a_member_gets_neither_the_advice_nor_the_providers_words(channels, bot):
    bot.model.otherwise = fails(400, "temperature is fixed for organisation acme")
    assert channels.say("hi") == "The model's server refused the request."
    channels.make_owner()
    assert "TEMPERATURE" in channels.say("hi") and "acme" in channels.line.texts[-1]


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("image input is not supported - hint: provide the mmproj", "cannot see pictures"),
        ("Invalid content type. image_url is only supported by certain models.", "cannot see"),
        ("Unsupported value: 'temperature'", "refused the request"),
    ],
)
def test_only_a_refusal_of_the_picture_means_that_the_model_cannot_see(channels, bot, words, told):
    bot.model.otherwise = fails(400, words)
    channels.say("", type="image", contentProvider={"type": "line"})
    assert told in channels.line.texts[-1]


def test_a_bad_key_that_comes_as_a_400(bot, start):
    start(Gemini)
    bot.set(OPENAI_API_KEY="AIzaWrong0123456789")
    assert bot.chat("hi").code == (502, "model_bad_key")


def test_an_error_in_the_middle_of_a_stream_is_read_too(bot):
    error = {"error": {"code": 402, "message": "Insufficient credits."}}
    bot.model.script(stream([error]))
    assert bot.watch("hi")[0].code == (402, "model_quota")


def test_a_server_that_is_not_running_names_the_address(bot):
    with FakeServer() as gone:
        bot.set(OPENAI_BASE_URL=f"{gone.url}/v1", TURN_SECONDS=2)
    result = bot.chat("hi")
    assert result.code == (503, "model_unavailable") and "OPENAI_BASE_URL" in result.message


def test_retry_after_may_be_a_date(bot):
    later = formatdate(time.time() + 600, usegmt=True)
    bot.model.otherwise = Reply({"error": {"message": "Slow down"}}, 429, {"Retry-After": later})
    assert "a wait of " in bot.chat("hi").message and len(bot.model.requests) == 1


def test_a_task_sleeps_until_the_provider_allows_it(channels, bot):
    bot.model.script(Reply({"error": {"message": "Slow down"}}, 429, {"Retry-After": "1800"}))
    bot.ask("/task Anything")
    channels.work()
    assert len(bot.model.requests) == 1 and bot.inbox() == []
    bot.ask("/stop")


def test_limits_that_break_a_grammar_move_into_the_description_and_are_still_enforced(
    bot, start, site
):
    server = start(LlamaCpp)
    text = {"type": "string", "pattern": "[a-z]+", "maxLength": 65_535}
    content = {
        "application/json": {"schema": TEXT | {"properties": {"text": text, "pattern": text}}}
    }
    add = {"operationId": "add", "requestBody": {"required": True, "content": content}}
    bot.set(PLUGINS=site.publish({"/notes": {"post": add}}))
    assert not bot.use("demo_add", body={"text": "123"})["ok"]
    sent = server.last_tools["demo_add"]["parameters"]["properties"]["body"]["properties"]
    assert sent["text"] == sent["pattern"]
    assert sent["text"]["description"] == '(pattern "[a-z]+", maxLength 65535)'


def test_a_large_result_is_cut_to_fit_ollama_and_the_question_stays(bot, start, site):
    server = start(Ollama)
    server.context_tokens = 4_096
    site.pages["/api/all"] = {"rows": ["many words " * 10] * 100}
    bot.set(PLUGINS=site.publish({"/all": {"get": {"operationId": "all"}}}))
    server.script(calls("demo_all"), says("Many."))
    assert bot.ask("How many rows?") == "Many."
    assert server.cut == 0 and "How many rows?" in server.last_prompt


def test_a_message_that_ollama_would_cut_is_refused_with_the_cure(bot, start):
    server = start(Ollama)
    server.context_tokens = 2_048
    result = bot.chat("word " * 1_500)
    assert result.code == (413, "model_overflow") and "OLLAMA_CONTEXT_LENGTH" in result.message
    assert server.requests == []
    assert bot.ask("/why").startswith("I gave up")


@pytest.mark.slow
def test_a_long_summary_and_many_facts_leave_room_in_ollamas_context(bot, start):
    server = start(Ollama)
    server.context_tokens = 4_096
    server.summarise = lambda _: says("田中さんは東京に住み、猫を飼っている。" * 100)
    for _ in range(3):
        long_chat(bot)
    for n in range(15):
        server.script(calls("remember", fact=f"予定{n}: 毎週{n}番の教室で友人と陶芸を習っている"))
        assert bot.ask("覚えて")
    assert bot.ask("Tell me a story about a cat. " * 10) and server.cut == 0
    assert "田中さん" in server.last_prompt and "陶芸" in server.last_prompt


@pytest.mark.slow
def test_an_ollama_that_hangs_leaves_time_for_the_fallback(bot, start):
    server, other = start(Ollama), start(Groq, is_main=False)
    server.route = server.hangs
    bot.set(FALLBACK_MODEL=other.model, FALLBACK_API_KEY=other.key, TURN_SECONDS=6)
    bot.set(FALLBACK_BASE_URL=other.settings["OPENAI_BASE_URL"])
    assert bot.ask("hi") == "Re: hi"


def test_nothing_is_refused_for_a_context_whose_size_a_proxy_hides(bot, start):
    server = start(Ollama)
    route = server.route
    server.route = lambda request: Reply({}, 404) if "/api/" in request.path else route(request)
    assert bot.ask("word " * 2_000)
