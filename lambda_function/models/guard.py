"""The agent's inner middleware: fallback, retries, a request that fits, and a tidy answer."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRequest,
    ModelResponse,
    ModelRetryMiddleware,
)
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage

from lambda_function.core.text import cut_middle, json_bytes
from lambda_function.core.turn import Turn
from lambda_function.language.templates import has_pattern
from lambda_function.models.calls import (
    LEAST_RESULT_BYTES,
    SHARE_BEFORE_FALLBACK,
    Models,
    ask_with_repairs,
    is_only_a_thought,
    with_pictures_described,
)
from lambda_function.models.chat_model import ChatModel, Viewer, streaming
from lambda_function.models.clients import BYTES_PER_TOKEN, chat_model, context_tokens
from lambda_function.models.messages import CARRIED, REQUEST, tool_call, without_pictures
from lambda_function.models.profiles import Endpoint, further_endpoint
from lambda_function.models.provider_errors import WORTH_A_RETRY, ModelError
from lambda_function.models.reasoning import carried_by, without_thinking

Middleware = AgentMiddleware[Any, Any, Any]
Handler = Callable[[ModelRequest[Turn]], ModelResponse[Any]]

READ_CHARACTERS = 1_000
SHARE_FOR_TOOLS = 0.5  # Of the prompt.
SHARE_FOR_THE_PROMPT = 0.85  # Of the context. The reply needs the rest.
LEAST_SECONDS_FOR_A_RETRY = 3
LONGEST_WAIT_BEFORE_FALLBACK_SECONDS = 2

BYTES_AROUND_A_MESSAGE = 15


def model_middleware(
    models: Models, viewer: Viewer | None, wire_format: Sequence[Middleware]
) -> list[Middleware]:
    """Return what stands between the agent and its model, the outermost first.

    `wire_format` may rewrite each request and reply, for whichever model is being asked.
    """
    if not models.settings.openai_api_key and not models.settings.openai_base_url:
        raise ModelError("model_not_configured")
    guard = GuardModel(models, viewer)
    retry = ModelRetryMiddleware(
        retry_on=guard.is_worth_a_retry, initial_delay=0.5, on_failure="error"
    )
    middleware: list[Middleware] = [retry, *wire_format, guard]
    if models.fallback:
        middleware.insert(0, ModelFallbackMiddleware(chat_model(models.fallback)))
    return middleware


class GuardModel(AgentMiddleware[Any, Turn, Any]):
    """Sends a request that the model can take, and returns a tidy answer or a `ModelError`."""

    def __init__(self, models: Models, viewer: Viewer | None) -> None:
        self._models, self._turn, self._viewer = models, models.turn, viewer
        self._main_error: ModelError | None = None
        self._paused: dict[Endpoint, tuple[float, ModelError]] = {}  # Until when, and why.
        self._refused_bytes: dict[Endpoint, int] = {}  # The least that was too long.

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        endpoint = model_of(request).endpoint
        self._wait_as_asked(endpoint)
        try:
            # With a VISION_MODEL, send no picture. Some servers drop one without a word.
            if self._models.settings.vision_model:
                request = request.override(
                    messages=with_pictures_described(self._models, request.messages)
                )
            return self._ask(self._fitted(request), handler)
        except ModelError as error:
            if error.retry_after_seconds:
                self._paused[endpoint] = time.monotonic() + error.retry_after_seconds, error
            if endpoint.is_fallback:
                error.earlier = self._main_error
            else:
                self._main_error = error
            raise

    def is_worth_a_retry(self, error: Exception) -> bool:
        """Return whether the failure may pass, and there is time to wait for that."""
        if not isinstance(error, ModelError) or error.code not in WORTH_A_RETRY:
            return False
        return self._can_wait(error.endpoint, error.retry_after_seconds)

    def _can_wait(self, endpoint: Endpoint | None, seconds: float) -> bool:
        if self._has_fallback(endpoint) and seconds > LONGEST_WAIT_BEFORE_FALLBACK_SECONDS:
            return False
        return self._turn.deadline.seconds_left > seconds + LEAST_SECONDS_FOR_A_RETRY

    def _wait_as_asked(self, endpoint: Endpoint) -> None:
        """Keep to `Retry-After`, which LangChain's retries do not read."""
        if endpoint in self._paused:
            until, error = self._paused[endpoint]
            seconds = max(0.0, until - time.monotonic())
            if seconds and not self._can_wait(endpoint, seconds):
                raise error
            time.sleep(seconds)

    def _ask(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        endpoint, call = model_of(request).endpoint, partial(self._call, handler)
        reply, request = ask_with_repairs(endpoint, request, call, self._repaired)
        answer = _tidied(reply, endpoint, cut_by := self._turn.calls[-1].cut_by)
        if not answer.text and not answer.tool_calls and (cut_by or not self._turn.may_stay_silent):
            raise ModelError("model_no_answer", endpoint)
        # The reply may have shown that the server is one that cuts a prompt without a word.
        fitted = self._fitted(request)
        return answer if fitted is request else self._ask(fitted, handler)

    def _repaired(
        self, request: ModelRequest[Turn], error: ModelError
    ) -> ModelRequest[Turn] | None:
        """Return the request without the pictures or the length that the model has refused."""
        messages = None
        if error.code == "model_blind":
            messages = self._in_words(request.messages)
        elif error.code == "model_overflow" and (messages := shorter(request.messages)):
            self._refused_bytes[model_of(request).endpoint] = request_bytes(request)
        return request.override(messages=messages) if messages else None

    def _in_words(self, messages: list[AnyMessage]) -> list[AnyMessage] | None:
        """Describe the pictures. Failing that, leave them out, unless the message is about one."""
        if further_endpoint(self._models.settings, "vision"):
            plain = with_pictures_described(self._models, messages)
        elif any(not each.is_background for each in self._turn.message.pictures):
            return None
        else:
            plain = [without_pictures(message) for message in messages]
        return plain if plain != messages else None

    def _fitted(self, request: ModelRequest[Turn]) -> ModelRequest[Turn]:
        """Return the request, shortened where it is known to be too long."""
        endpoint = model_of(request).endpoint
        context = BYTES_PER_TOKEN * context_tokens(endpoint, self._turn.deadline)
        limits = (int(SHARE_FOR_THE_PROMPT * context), self._refused_bytes.get(endpoint, 0))
        room = min(filter(None, limits), default=0)
        is_too_long = room and request_bytes(request) >= room
        if is_too_long and json_bytes(request.tools) > SHARE_FOR_TOOLS * room:
            request = self._without_spare_tools(request)
        while room and request_bytes(request) >= room and (messages := shorter(request.messages)):
            request = request.override(messages=messages)
        if context and request_bytes(request) > context:
            raise ModelError("model_overflow", endpoint)
        return request

    def _without_spare_tools(self, request: ModelRequest[Turn]) -> ModelRequest[Turn]:
        """Leave room for the conversation, which the tools would otherwise crowd out."""
        words = self._turn.own_words[:READ_CHARACTERS]
        spare = (each for each in self._turn.tools.all().values() if each.is_spare)
        unwanted = {each.name for each in spare if not has_pattern(each.asked_by, words)}
        kept = [
            t
            for t in request.tools
            if isinstance(t, dict) and t["function"]["name"] not in unwanted
        ]
        return request.override(tools=[*kept]) if len(kept) < len(request.tools) else request

    def _call(self, handler: Handler, request: ModelRequest[Turn]) -> AIMessage:
        endpoint, deadline = model_of(request).endpoint, self._turn.deadline
        if self._has_fallback(endpoint):
            deadline = deadline.share(SHARE_BEFORE_FALLBACK)
        options = {**request.model_settings, "timeout": deadline.seconds_left + 1}
        request = request.override(model_settings=options)
        if self._viewer:
            request = request.override(model=streaming(model_of(request), self._viewer, deadline))

        def send() -> BaseMessage:
            message = handler(request).result[0]
            if self._viewer and not message.response_metadata.get("finish_reason"):
                raise ConnectionError("The stream was cut.")
            return message

        prompt = [*filter(None, [request.system_message]), *request.messages]
        return self._models.call(endpoint, deadline, prompt, send)

    def _has_fallback(self, endpoint: Endpoint | None) -> bool:
        return bool(self._models.fallback and endpoint and not endpoint.is_fallback)


def model_of(request: ModelRequest[Turn]) -> ChatModel:
    assert isinstance(request.model, ChatModel)
    return request.model


def _tidied(message: AIMessage, endpoint: Endpoint, cut_by: str) -> AIMessage:
    """Return the reply's answer and calls, without its reasoning."""
    text = without_thinking(message.text) or _refusal(message)
    calls = [tool_call(call["name"], call["args"]) for call in message.tool_calls]
    calls += [tool_call(c["name"] or "", c["args"]) for c in message.invalid_tool_calls]
    # LangChain closes the brackets of a call that was cut, and half a call must not run.
    if cut_by and (calls or (is_only_a_thought(message, endpoint) and not _refusal(message))):
        if cut_by == "length":
            raise ModelError("model_cut_off", endpoint)
        raise ModelError("model_refused", endpoint, advice="advice_filter")
    carried = carried_by(message, endpoint)
    return AIMessage(text, tool_calls=calls, additional_kwargs={CARRIED: carried})


def _refusal(message: AIMessage) -> str:
    """Return the words in which a model has declined, which each API keeps apart from the text."""
    blocks = [message.additional_kwargs, *(b for b in message.content if isinstance(b, dict))]
    return "".join(str(block.get("refusal") or "") for block in blocks)


def request_bytes(request: ModelRequest[Any]) -> int:
    """Return the size of the text and the tools. Pictures are not counted."""
    messages = [*filter(None, [request.system_message]), *request.messages]
    texts = sum(len(each.text.encode()) + BYTES_AROUND_A_MESSAGE for each in messages)
    calls = [call for each in messages for call in getattr(each, "tool_calls", [])]
    return texts + json_bytes([calls, request.tools])


def shorter(messages: list[AnyMessage]) -> list[AnyMessage] | None:
    """Drop the older half of the earlier turns, or with none left, halve the longest results.

    No call is dropped, or the model would make it again. None means that nothing more can go.
    """
    request = next(index for index, message in enumerate(messages) if message.id == REQUEST)
    if request:
        starts = [n for n, m in enumerate(messages[: request + 1]) if isinstance(m, HumanMessage)]
        return messages[starts[len(starts) // 2] :]
    sizes = [len(each.text.encode()) if each.type in ("tool", "chat") else 0 for each in messages]
    if (room := max(sizes) // 2) < LEAST_RESULT_BYTES:
        return None
    return [
        each.model_copy(update={"content": cut_middle(each.text, room)}) if size > room else each
        for each, size in zip(messages, sizes, strict=True)
    ]
