"""Each call to a model: on the person's budget, inside the deadline, and noted on the turn."""

import base64
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from cachetools import LRUCache, cached
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage

from lambda_function.core.clock import Deadline
from lambda_function.core.message import Quote
from lambda_function.core.records import encode
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import cut_middle, digest
from lambda_function.core.turn import Turn
from lambda_function.models import ModelSettings, clients, tracing
from lambda_function.models.clients import BYTES_PER_TOKEN, context_tokens
from lambda_function.models.messages import REQUEST, with_pictures, without_pictures
from lambda_function.models.prices import use_of
from lambda_function.models.profiles import Endpoint, further_endpoint, main_endpoint
from lambda_function.models.provider_errors import ModelError, read_failure
from lambda_function.models.reasoning import carried_by, end_of_untagged_thinking, without_thinking
from lambda_function.models.tracing import reporting
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.traces import add_to_trace
from lambda_function.storage.usage import Budgets, Use, add_to_the_month

T = TypeVar("T")

SHARE_BEFORE_FALLBACK = 0.6
TOKENS_BESIDE_THE_PROMPT = 800  # A guess at the tools and the reply.
LEAST_RESULT_BYTES = 400  # A text is not cut to less than this.
DESCRIBE = "Describe this picture briefly."

KEPT_DESCRIPTIONS = 100
QUESTION_CHARACTERS = 500


class Models:
    """The bot's chat models. `call` makes every request, for the agent too."""

    def __init__(self, turn: Turn, only: Endpoint | None = None) -> None:
        """With `only`, no other model is asked."""
        self.turn, self.settings = turn, turn.settings.of(ModelSettings)
        self.main = only or main_endpoint(self.settings, turn.chat.model)
        self.fallback = None if only else further_endpoint(self.settings, "fallback")

    def room(self, wanted_bytes: int, share: float) -> int:
        """Return the bytes that a part of a prompt may have: at most that share of the context."""
        tokens = context_tokens(self.main, self.turn.deadline)
        return min(wanted_bytes, int(share * tokens * BYTES_PER_TOKEN) or wanted_bytes)

    def describe(self, jpeg: bytes, question: str) -> str:
        return self.look(jpeg, f"{DESCRIBE} {question}".strip())

    def look(self, jpeg: bytes, request: str) -> str:
        """Return the answer about a picture, by the model for pictures if there is one."""
        prompt = with_pictures(request, [jpeg])
        endpoint = further_endpoint(self.settings, "vision") or self.main
        words = self._complete([prompt], endpoint, self.turn.deadline)  # A fallback may be blind.
        if not words.strip():
            raise ModelError("model_no_answer", endpoint)
        return words.strip()

    def complete(self, prompt: Sequence[BaseMessage]) -> str:
        """Return a model's words, in a call outside the agent. The last message may be cut."""
        deadline = self.turn.deadline
        if not self.fallback:
            return self._complete(prompt, self.main, deadline)
        try:
            return self._complete(prompt, self.main, deadline.share(SHARE_BEFORE_FALLBACK))
        except ModelError:
            return self._complete(prompt, self.fallback, deadline)

    def _complete(
        self, prompt: Sequence[BaseMessage], endpoint: Endpoint, deadline: Deadline
    ) -> str:
        model = clients.chat_model(endpoint)

        def ask(messages: Sequence[BaseMessage]) -> AIMessage:
            send = partial(model.invoke, messages, timeout=deadline.seconds_left + 1)
            return self.call(endpoint, deadline, messages, send)

        with reporting(self.turn):
            answer, _ = ask_with_repairs(endpoint, prompt, ask, _with_last_halved)
        if _cut_by(answer) == "length" and is_only_a_thought(answer, endpoint):
            raise ModelError("model_cut_off", endpoint)
        return without_thinking(answer.text)

    def call(
        self,
        endpoint: Endpoint,
        deadline: Deadline,
        prompt: Sequence[BaseMessage],
        send: Callable[[], BaseMessage],
    ) -> AIMessage:
        """Make one request by `send`, and charge and trace it. A failure is a `ModelError`."""
        turn, settings, started = self.turn, self.turn.settings, time.monotonic()
        size = sum(len(each.text.encode()) for each in prompt)
        call = ModelCall(endpoint.model, endpoint.profile.prices)
        budget = Budgets(turn.storage).tokens(turn.person)
        guess = replace(call, input_tokens=size // BYTES_PER_TOKEN + TOKENS_BESIDE_THE_PROMPT)
        estimate = use_of(guess, budget, self.settings)
        budget.reserve(estimate, is_a_guess=True)
        copy = tracing.Recording() if settings.trace_days else None

        def note(call: ModelCall, **more: object) -> None:
            call = replace(call, ms=round(1000 * (time.monotonic() - started)))
            turn.calls.append(call)
            add_to_the_month(turn.storage, turn.message, call)
            if copy:
                add_to_trace(turn, encode(call) | copy.as_json(settings) | more)

        try:
            with tracing.record_into(copy):
                message = deadline.run(send)
        except Exception as cause:
            error = read_failure(cause, endpoint, prompt, settings)
            error.__cause__ = cause
            # A call that we gave up on is billed all the same.
            budget.correct(Use() if error.code == "timeout" else -estimate, estimate)
            log_failure("model call failed", error, model=endpoint.model, turn=turn.short_id)
            # A provider's error may quote part of the key, so only its cleared words are kept.
            note(replace(call, error=error.code), **{"reply": error.detail} if error.detail else {})
            raise error from cause
        assert isinstance(message, AIMessage)
        call = _counted(call, message)
        used = use_of(call, budget, self.settings) if call.input_tokens else estimate
        budget.correct(used - estimate, estimate)
        note(replace(call, cut_by=_cut_by(message)), answer=_answer(message))
        _learn_from(message, endpoint)
        return message


def ask_with_repairs(
    endpoint: Endpoint,
    request: T,
    ask: Callable[[T], AIMessage],
    repair: Callable[[T, ModelError], T | None],
) -> tuple[AIMessage, T]:
    """Ask again for as long as a failure shows what to change. Return the reply and its request.

    A refusal may teach the endpoint what its server needs. Otherwise `repair` returns a request
    that may do better, or None to give up.
    """
    may_learn = True
    while True:
        profile = endpoint.profile
        try:
            return ask(request), request
        except ModelError as error:
            if may_learn and error.code == "model_refused" and endpoint.profile != profile:
                may_learn = False
                continue
            repaired = repair(request, error)
            if repaired is None:
                raise
            request, may_learn = repaired, True


def _with_last_halved(
    prompt: Sequence[BaseMessage], error: ModelError
) -> Sequence[BaseMessage] | None:
    *before, last = prompt
    half = len(last.text.encode()) // 2
    if error.code != "model_overflow" or half < LEAST_RESULT_BYTES:
        return None
    return [*before, last.model_copy(update={"content": cut_middle(last.text, half)})]


def is_only_a_thought(cut: AIMessage, endpoint: Endpoint) -> bool:
    """Return whether a reply that was cut off had not got past its reasoning."""
    has_ended = end_of_untagged_thinking(cut.text) or carried_by(cut, endpoint)
    return not without_thinking(cut.text) or bool(endpoint.profile.thinks_aloud and not has_ended)


def _counted(call: ModelCall, message: AIMessage) -> ModelCall:
    """Return the call with the tokens that the server has reported."""
    if not (said := message.usage_metadata):
        return call
    return replace(
        call,
        input_tokens=said["input_tokens"],
        cached_tokens=said.get("input_token_details", {}).get("cache_read") or 0,
        # Gemini counts its thinking, which it charges for, only in the total.
        output_tokens=max(said["output_tokens"], said["total_tokens"] - said["input_tokens"]),
    )


def _cut_by(message: AIMessage) -> str:
    reason = str(message.response_metadata.get("normalized_finish_reason"))
    return next((why for why in ("length", "content_filter") if why in reason), "")


def _answer(message: AIMessage) -> dict[str, object]:
    """Return a reply in short, since a streamed one is hard to read."""
    calls = [*message.tool_calls, *message.invalid_tool_calls]
    return {"text": message.text, "calls": [{"name": c["name"], "args": c["args"]} for c in calls]}


def _learn_from(message: AIMessage, endpoint: Endpoint) -> None:
    endpoint.recognise(message.response_metadata.get("system_fingerprint"))
    if end_of_untagged_thinking(message.text):
        endpoint.learn(thinks_aloud=True)
    elif message.text and not _cut_by(message) and endpoint.profile.thinks_aloud is None:
        endpoint.learn(thinks_aloud=False)


def with_pictures_described(models: Models, messages: list[AnyMessage]) -> list[AnyMessage]:
    """Describe the pictures of the newest message that has any, and leave earlier ones out."""
    newest = next((each for each in reversed(messages) if _pictures(each)), None)
    return [_described(models, m) if m is newest else without_pictures(m) for m in messages]


def _described(models: Models, message: AnyMessage) -> AnyMessage:
    try:
        texts = [_description(models, url) for url in _pictures(message)]
    except ModelError:
        if message.id == REQUEST and any(not e.is_background for e in models.turn.message.pictures):
            raise
        return without_pictures(message)
    quotes = (Quote(f"What picture {n} shows", text).as_shown() for n, text in enumerate(texts, 1))
    return message.model_copy(update={"content": "\n".join([*quotes, message.text])})


# A picture is shown for several turns. Only whoever has the picture can find its words here.
@cached(
    LRUCache(KEPT_DESCRIPTIONS),
    key=lambda models, url: digest(models.turn.chat.session_id, url),
    lock=threading.Lock(),
)
def _description(models: Models, url: str) -> str:
    text = models.turn.message.text
    # A small vision model only repeats a question that is not in English.
    question = text[:QUESTION_CHARACTERS] if text.isascii() else ""
    return models.describe(base64.b64decode(url.partition(",")[2]), question)


def _pictures(message: AnyMessage) -> list[str]:
    blocks = message.content if isinstance(message.content, list) else []
    return [b["image_url"]["url"] for b in blocks if isinstance(b, dict) and "image_url" in b]
