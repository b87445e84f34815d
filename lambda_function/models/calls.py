"""Each call to the model: inside the deadline, counted, and with failures told apart."""

from collections.abc import Callable, Sequence
from typing import Any

import openai
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolCall

from lambda_function.conversation.transcript import new_call_id, safe_tool_name
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BadRequestError, BotError
from lambda_function.core.phrases import say
from lambda_function.core.text import from_json, to_json, well_formed, without_thinking
from lambda_function.core.turn import Turn
from lambda_function.models.streaming import watched
from lambda_function.services import clients
from lambda_function.storage import budgets

Handler = Callable[[ModelRequest[Turn]], ModelResponse[Any]]

STATUSES = {
    "model_not_configured": 503,
    "model_bad_key": 502,
    "model_quota": 402,
    "model_rate_limit": 429,
    "model_not_found": 502,
    "model_refused": 502,
    "model_unavailable": 503,
    "model_no_answer": 502,
    "model_overflow": 413,
    "model_blind": 415,
    "timeout": 504,
}
WORTH_A_RETRY = {"model_rate_limit", "model_unavailable", "model_no_answer"}
UNREADABLE = "unreadable_arguments"
TOKENS_BESIDE_THE_PROMPT = 800  # A guess at the tools and the reply.
SHARE_BEFORE_FALLBACK = 0.6


class ModelError(BotError):
    def __init__(self, code: str) -> None:
        super().__init__(say(code, "en"), code=code, status=STATUSES[code])


class GuardModel(AgentMiddleware[Any, Turn, Any]):
    """The innermost middleware: whatever leaves it is a tidy message or a `ModelError`."""

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        while True:
            try:
                return _call(request, handler)
            except ModelError as error:
                shorter = _drop_older_half(request.messages)
                if error.code != "model_overflow" or len(shorter) == len(request.messages):
                    raise
                request = request.override(messages=shorter)


def _call(request: ModelRequest[Turn], handler: Handler) -> AIMessage:
    turn = request.runtime.context
    deadline = turn.deadline
    if turn.settings.fallback_model not in ("", model_name(request)):
        deadline = deadline.capped(SHARE_BEFORE_FALLBACK * deadline.seconds_left)
    options = {**request.model_settings, "timeout": deadline.seconds_left + 1}

    def call() -> BaseMessage:
        if not turn.outlet.watch:
            return handler(request.override(model_settings=options)).result[0]
        streamed = request.override(model_settings=options, model=watched(request.model, turn))
        message = handler(streamed).result[0]
        if not message.response_metadata.get("finish_reason"):
            raise ConnectionError("the stream was cut")
        return message

    message = _guarded(
        turn, deadline, [*filter(None, [request.system_message]), *request.messages], call
    )
    text = without_thinking(message.text) or str(message.additional_kwargs.get("refusal") or "")
    calls = [tool_call(call["name"], call["args"]) for call in message.tool_calls]
    calls += [tool_call(call["name"] or "", call["args"]) for call in message.invalid_tool_calls]
    if not text and not calls:
        raise ModelError("model_no_answer")
    return AIMessage(text, tool_calls=calls)


def model_name(request: ModelRequest[Turn]) -> str:
    return getattr(request.model, "model_name", "")


def complete(turn: Turn, name: str, prompt: Sequence[BaseMessage]) -> str:
    """A model's words, in a call outside the agent."""
    model, deadline = clients.chat_model(turn.settings, name), turn.deadline
    seconds = deadline.seconds_left + 1
    answer = _guarded(turn, deadline, prompt, lambda: model.invoke(prompt, timeout=seconds))
    return without_thinking(answer.text)


def _guarded(
    turn: Turn, deadline: Deadline, prompt: Sequence[BaseMessage], call: Callable[[], BaseMessage]
) -> AIMessage:
    """One call to a model, on the person's budget and inside the deadline."""
    estimate = sum(len(message.text.encode()) for message in prompt) // 3 + TOKENS_BESIDE_THE_PROMPT
    budget = budgets.tokens(turn.message, turn.settings)
    budget.reserve(estimate)
    try:
        message = deadline.run(call)
    except Exception as error:
        code = classify(error)
        if code != "timeout":  # A call that we gave up on is billed all the same.
            budget.correct(-estimate)
        blind = code == "model_refused" or "image" in str(getattr(error, "body", "")).lower()
        raise ModelError("model_blind" if blind and turn.message.pictures else code) from error
    assert isinstance(message, AIMessage)
    budget.correct((_count_usage(turn, message) or estimate) - estimate)
    return message


def _count_usage(turn: Turn, message: AIMessage) -> int:
    """Return the call's tokens, or 0 if the server did not say."""
    turn.usage.model_calls += 1
    if not (usage := message.usage_metadata):
        return 0
    turn.usage.input_tokens += usage["input_tokens"]
    turn.usage.output_tokens += usage["output_tokens"]
    turn.usage.total_tokens += usage["total_tokens"]
    return usage["total_tokens"]


def tool_call(name: str, arguments: object) -> ToolCall:
    """A call with an id of ours, since some servers give none, or the same one each time."""
    try:
        args = from_json(to_json(arguments), "arguments")
    except BadRequestError:
        args = None
    if not isinstance(args, dict):
        args = {UNREADABLE: well_formed(str(arguments))[:500]}
    return ToolCall(name=safe_tool_name(name), args=args, id=new_call_id(), type="tool_call")


def classify(error: Exception) -> str:
    """Our code for a failure. The provider's text is not passed on: it quotes part of the key."""
    if isinstance(error, TimeoutError | openai.APITimeoutError):
        return "timeout"
    if isinstance(error, ContextOverflowError):
        return "model_overflow"
    if not isinstance(error, openai.APIStatusError):
        return "model_unavailable"
    labels = (error.type, error.code)
    if "context_length_exceeded" in labels or "exceed_context_size_error" in labels:
        return "model_overflow"
    if error.status_code == 402 or "insufficient_quota" in labels:
        return "model_quota"
    known = {401: "model_bad_key", 403: "model_bad_key", 404: "model_not_found"}
    known |= {408: "model_unavailable", 413: "model_overflow", 429: "model_rate_limit"}
    other = "model_refused" if error.status_code < 500 else "model_unavailable"
    return known.get(error.status_code, other)


def _drop_older_half(messages: list[AnyMessage]) -> list[AnyMessage]:
    starts = [index for index, message in enumerate(messages) if isinstance(message, HumanMessage)]
    return messages[starts[len(starts) // 2] :]
