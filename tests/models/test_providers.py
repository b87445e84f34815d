"""The same conversation through the handler, at each provider."""

import json
import time

import pytest
from openai.types import ChatModel

from lambda_function.app import App
from lambda_function.core.clock import Deadline
from lambda_function.models.embeddings import Embedder
from tests.fakes.model import calls, says, together
from tests.fakes.providers.chat import THOUGHT
from tests.fakes.providers.hosted import Anthropic, Bedrock, DeepSeek, Gemini, Groq, OpenRouter
from tests.fakes.providers.local import VLLM, LlamaCpp, LMStudio, Ollama, OllamaCloud
from tests.fakes.providers.openai import Azure, OpenAI, OpenAIResponses
from tests.support import entry

PROVIDERS = [
    *(OpenAI, OpenAIResponses, Azure, Anthropic, Gemini, DeepSeek, OpenRouter, Groq, Bedrock),
    *(Ollama, OllamaCloud, LMStudio, VLLM, LlamaCpp),
]


def clock(city):
    return calls("get_date_time", timezone=city)


def zones(result):
    assert result.status == 200, result.body
    return [step["args"]["timezone"] for step in result["steps"] if step["ok"]]


def long_chat(bot):
    said = [entry(("human", "ai")[n % 2], f"line {n:02} {'word ' * 118}") for n in range(40)]
    assert bot.append(said).status == 200


@pytest.mark.parametrize("kind", PROVIDERS)
def test_tools_a_second_turn_and_a_stream(bot, start, kind):
    server = start(kind)
    server.script(clock("Asia/Tokyo"), clock("America/Lima"), says("Two clocks."))
    first = bot.chat("Compare two cities")
    assert (zones(first), first["reply"]) == (["Asia/Tokyo", "America/Lima"], "Two clocks.")
    assert first["usage"]["total_tokens"] == 330

    assert bot.ask("Thanks") == "Re: Thanks"
    assert "America/Lima" in server.requests[-1].body.decode()

    both = together(clock("Europe/Oslo"), clock("Africa/Cairo"))
    server.script(both, clock("Asia/Taipei"), says("Three more clocks."))
    streamed, shown = bot.watch("And three others")
    assert zones(streamed) == ["Europe/Oslo", "Africa/Cairo", "Asia/Taipei"]
    assert (streamed["reply"], streamed["usage"]["total_tokens"]) == ("Three more clocks.", 330)
    assert shown[-1] == streamed["reply"] and all(map(shown[-1].startswith, shown))

    assert server.refused == []
    assert THOUGHT not in json.dumps([first.body, streamed.body, bot.export()])


@pytest.mark.parametrize("kind", PROVIDERS)
def test_a_chat_that_has_outgrown_the_context_goes_on(bot, start, kind):
    server = start(kind)
    server.context_tokens = 4_096
    long_chat(bot)
    for text in ("Still there?", "And now?"):
        assert bot.ask(text) == f"Re: {text}"
    assert any(b"line 39" in r.body and b"And now?" in r.body for r in server.requests)
    assert server.cut == 0 if kind is Ollama else server.refused


@pytest.mark.parametrize("kind", PROVIDERS)
@pytest.mark.slow
def test_a_429_is_waited_out_for_as_long_as_it_asks(bot, start, kind):
    server, times = start(kind), []
    steps = [server.rate_limit(), says("Here.")]
    server.otherwise = lambda _: times.append(time.monotonic()) or steps.pop(0)
    assert bot.ask("hi") == "Here."
    assert times[1] - times[0] >= server.wait_seconds

    server.wait_seconds = 90
    server.script(server.rate_limit())
    result = bot.chat("hi")
    assert result.code == (429, "model_rate_limit") and "90 s" in result.message
    assert len(times) == 2


@pytest.mark.parametrize("kind", [DeepSeek, Gemini, OpenRouter, Ollama])
def test_a_provider_behind_an_address_that_we_do_not_know(bot, start, kind):
    server = start(kind)
    bot.set(MODEL_PROVIDER="")
    server.context_tokens = 4_096
    server.script(clock("Asia/Tokyo"), says("Done."))
    assert zones(bot.chat("When?")) == ["Asia/Tokyo"]
    assert bot.ask("Thanks") == "Re: Thanks"
    long_chat(bot)
    assert bot.ask("More") == "Re: More"
    assert getattr(server, "cut", 0) == 0


@pytest.mark.slow
def test_every_current_openai_model_works_by_its_name_alone_and_stores_nothing(bot, start):
    server = start(OpenAI)
    newest = [name for name in ChatModel.__args__ if name.startswith(("gpt-6", "gpt-5.6"))]
    assert len(newest) >= 11
    for name in [*newest, "gpt-5.5", "gpt-5.2-pro", "gpt-5-mini", "gpt-4.1-mini", "o3"]:
        bot.set(MODEL=name)
        server.script(clock("Asia/Tokyo"), says("Done."))
        assert zones(bot.chat("When?", session=f"{bot.session}-{name}")) == ["Asia/Tokyo"], name
    assert server.refused == []
    assert {request.json["store"] for request in server.requests} == {False}


@pytest.mark.parametrize("is_streamed", [False, True])
def test_encrypted_reasoning_goes_back_before_its_call(bot, start, is_streamed):
    server = start(OpenAIResponses)
    server.script(clock("Asia/Tokyo"), says("Done."))
    (bot.watch if is_streamed else bot.chat)("When?")
    thought, call, _ = server.requests[-1].json["input"][-3:]
    assert thought["encrypted_content"] == server.thought_behind(call)["encrypted_content"]


def test_a_model_that_its_name_does_not_betray_moves_to_the_responses_api(bot, start):
    server = start(Azure)
    bot.set(MODEL="office")
    server.problem = lambda body: OpenAI.problem(server, body | {"model": "gpt-6-astra"})
    assert [bot.ask("One"), bot.ask("Two")] == ["Re: One", "Re: Two"]
    assert server.refused == [400]


def test_bedrock_takes_the_roles_signature_or_a_key_and_nothing_else(bot, start):
    server = start(Bedrock)
    server.keys = bot.aws.keys("WorkerFunction")
    result = bot.chat("hi")
    assert result.code == (502, "model_bad_key") and "Bedrock=on" in result.message
    bot.set(OPENAI_API_KEY=server.api_key)
    assert bot.ask("hi") == "Re: hi"


@pytest.mark.parametrize(("main", "second"), [(DeepSeek, Gemini), (Gemini, Groq), (Groq, OpenAI)])
def test_a_fallback_at_another_provider_takes_over_in_the_middle_of_a_turn(
    bot, start, main, second
):
    first, other = start(main), start(second, is_main=False)
    other.key = "another-key-0123456789"
    url = other.settings["OPENAI_BASE_URL"]
    bot.set(FALLBACK_MODEL=other.model, FALLBACK_BASE_URL=url, FALLBACK_API_KEY=other.key)
    first.wait_seconds = 60
    first.script(clock("Asia/Tokyo"), first.rate_limit())
    other.script(clock("America/Lima"), says("Two clocks."))
    assert zones(bot.chat("Compare")) == ["Asia/Tokyo", "America/Lima"]
    assert len(first.requests) == 2
    assert not any(first.key in str(request.headers) for request in other.requests)


def test_the_main_key_is_not_lent_to_a_fallback_elsewhere_and_both_failures_are_told(bot, start):
    first, other = start(Groq), start(Anthropic, is_main=False)
    bot.set(FALLBACK_MODEL=other.model, FALLBACK_BASE_URL=other.settings["OPENAI_BASE_URL"])
    first.script(first.error(404, "No such model"))
    message = bot.chat("hi").message
    assert "Check MODEL" in message and "Check FALLBACK_API_KEY" in message


@pytest.mark.parametrize("kind", [DeepSeek, Gemini, OpenRouter])
def test_a_task_carries_reasoning_from_step_to_step(channels, bot, start, kind):
    server = start(kind)
    server.script(
        clock("Asia/Tokyo"), clock("America/Lima"), calls("task_completed", result="Two.")
    )
    bot.ask("/task Compare two cities")
    channels.work()
    assert "Two." in bot.inbox()[-1]
    assert server.refused == []
    assert THOUGHT not in json.dumps([bot.inbox(), bot.export()])


def test_bedrocks_embeddings_are_signed_too(bot, start):
    start(Bedrock)
    bot.set(EMBEDDING_MODEL="titan")
    [vector] = Embedder(App().settings, Deadline.after(10)).embed(["a"])
    assert list(vector) == pytest.approx([0.6, 0.8])


def test_the_fallback_also_takes_over_a_call_outside_the_agent(bot, start):
    first, other = start(Groq), start(Anthropic, is_main=False)
    url = other.settings["OPENAI_BASE_URL"]
    bot.set(FALLBACK_MODEL=other.model, FALLBACK_BASE_URL=url, FALLBACK_API_KEY=other.key)
    first.script(first.error(404, "No such model"))
    other.script(says("A title"))
    request = {"model": "kubifuri", "messages": [{"role": "user", "content": "### Task:\nA title"}]}
    [choice] = bot.http("POST", "/v1/chat/completions", request)["choices"]
    assert choice["message"]["content"] == "A title"
