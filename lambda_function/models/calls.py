"""Each call to a model: on the person's budget, inside the deadline, and noted on the turn."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage, BaseMessage

from lambda_function.core.deadline import Deadline
from lambda_function.core.records import encode
from lambda_function.core.reply import ModelCall, Usage
from lambda_function.core.text import cut_middle
from lambda_function.core.turn import Turn
from lambda_function.models import ModelSettings, clients, recording
from lambda_function.models.carrying import carried_by
from lambda_function.models.context import BYTES_PER_TOKEN, context_tokens
from lambda_function.models.errors import ModelError
from lambda_function.models.messages import with_pictures
from lambda_function.models.overflow import LEAST_RESULT_BYTES
from lambda_function.models.prices import use_of
from lambda_function.models.profiles import (
    Endpoint,
    fallback_endpoint,
    main_endpoint,
    vision_endpoint,
)
from lambda_function.models.refusals import read_failure
from lambda_function.models.smith import reporting
from lambda_function.models.thinking import end_of_untagged_thinking, without_thinking
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage
from lambda_function.storage.traces import Traces
from lambda_function.storage.usage import Budgets, add_to_the_month

Send = Callable[[], BaseMessage]

TOKENS_BESIDE_THE_PROMPT = 800  # A guess at the tools and the reply.
DESCRIBE = "Describe this picture briefly."


class Models:
    def __init__(self, storage: Storage, only: Endpoint | None = None, name: str = "") -> None:
        """With `only`, no other model is asked. A `name` takes the place of MODEL."""
        self._storage, self.settings = storage, storage.settings.of(ModelSettings)
        self.main = only or main_endpoint(self.settings, name)
        self.fallback = None if only else fallback_endpoint(self.settings)

    def room(self, turn: Turn, wanted_bytes: int, share: float) -> int:
        """Return the bytes that a part of a prompt may have: at most that share of the context."""
        tokens = context_tokens(self.main, turn.deadline)
        return min(wanted_bytes, int(share * tokens * BYTES_PER_TOKEN) or wanted_bytes)

    def complete(self, turn: Turn, prompt: Sequence[BaseMessage], name: str = "") -> str:
        """Return a model's words, in a call outside the agent. The last message may be cut."""
        return self._complete(
            turn, prompt, main_endpoint(self.settings, name) if name else self.main
        )

    def describe(self, turn: Turn, jpeg: bytes, question: str) -> str:
        """Return what a picture shows, by VISION_MODEL or else by the chat model."""
        prompt = with_pictures(f"{DESCRIBE} {question}".strip(), [jpeg])
        words = self._complete(
            turn, [prompt], endpoint := vision_endpoint(self.settings) or self.main
        )
        if not words.strip():
            raise ModelError("model_no_answer", endpoint)
        return words.strip()

    def _complete(self, turn: Turn, prompt: Sequence[BaseMessage], endpoint: Endpoint) -> str:
        model, seconds = clients.chat_model(endpoint), turn.deadline.seconds_left + 1
        try:
            with reporting(turn, self._storage.settings):
                answer = self.call(
                    turn,
                    endpoint,
                    turn.deadline,
                    prompt,
                    lambda: model.invoke(prompt, timeout=seconds),
                )
        except ModelError as error:
            *before, last = prompt
            half = len(last.text.encode()) // 2
            if error.code != "model_overflow" or half < LEAST_RESULT_BYTES:
                raise
            shorter = last.model_copy(update={"content": cut_middle(last.text, half)})
            return self._complete(turn, [*before, shorter], endpoint)
        if _cut_by(answer) == "length" and is_only_a_thought(answer, endpoint):
            raise ModelError("model_cut_off", endpoint)
        return without_thinking(answer.text)

    def call(
        self,
        turn: Turn,
        endpoint: Endpoint,
        deadline: Deadline,
        prompt: Sequence[BaseMessage],
        send: Send,
    ) -> AIMessage:
        """Return the reply. After a refusal that shows what the server needs, try once more."""
        profile = endpoint.profile
        try:
            return self._call(turn, endpoint, deadline, prompt, send)
        except ModelError as error:
            if error.code != "model_refused" or endpoint.profile == profile:
                raise
        return self._call(turn, endpoint, deadline, prompt, send)

    def _call(
        self,
        turn: Turn,
        endpoint: Endpoint,
        deadline: Deadline,
        prompt: Sequence[BaseMessage],
        send: Send,
    ) -> AIMessage:
        settings, started = self._storage.settings, time.monotonic()
        size = sum(len(each.text.encode()) for each in prompt)
        call = ModelCall(endpoint.model, endpoint.profile.prices)
        budget = Budgets(self._storage).tokens(turn.person)
        guess = replace(call, input_tokens=size // BYTES_PER_TOKEN + TOKENS_BESIDE_THE_PROMPT)
        estimate = use_of(guess, budget, self.settings)
        budget.reserve(estimate)
        copy = recording.Recording() if settings.trace_days else None

        def note(call: ModelCall, **more: object) -> None:
            turn.calls.append(call := replace(call, ms=round(1000 * (time.monotonic() - started))))
            add_to_the_month(self._storage, turn.message, call)
            if copy:
                traces = Traces(self._storage, turn.message.chat.session_id)
                traces.add(turn, encode(call) | copy.as_json(settings) | more)

        try:
            with recording.into(copy):
                message = deadline.run(send)
        except Exception as cause:
            error = read_failure(cause, endpoint, prompt, settings)
            error.__cause__ = cause
            if error.code != "timeout":  # A call that we gave up on is billed all the same.
                budget.correct(-estimate)
            log_failure("model call failed", error, model=endpoint.model, turn=turn.short_id)
            # A provider's error may quote part of the key, so only its cleared words are kept.
            note(replace(call, error=error.code), **{"reply": error.detail} if error.detail else {})
            raise error from cause
        assert isinstance(message, AIMessage)
        used = Usage(model_calls=1)
        if said := message.usage_metadata:
            used = Usage(said["input_tokens"], said["output_tokens"], said["total_tokens"], 1)
            call = replace(
                call,
                input_tokens=used.input_tokens,
                cached_tokens=said.get("input_token_details", {}).get("cache_read") or 0,
                # Gemini counts its thinking, which it charges for, only in the total.
                output_tokens=max(used.output_tokens, used.total_tokens - used.input_tokens),
            )
        turn.usage.add(used)
        if call.input_tokens:
            budget.correct(use_of(call, budget, self.settings) - estimate)
        note(replace(call, cut_by=_cut_by(message)), answer=_answer(message))
        _learn_from(message, endpoint)
        return message


def is_only_a_thought(cut: AIMessage, endpoint: Endpoint) -> bool:
    """Return whether a reply that was cut off had not got past its reasoning."""
    has_ended = end_of_untagged_thinking(cut.text) or carried_by(cut, endpoint)
    return not without_thinking(cut.text) or bool(endpoint.profile.thinks_aloud and not has_ended)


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
