"""Each call to a model: on the person's budget, inside the deadline, and tidy or a `ModelError`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage

from lambda_function.core.deadline import Deadline
from lambda_function.core.reply import Usage
from lambda_function.core.turn import Turn
from lambda_function.models import ModelSettings, clients
from lambda_function.models.errors import ModelError, classify
from lambda_function.models.messages import tool_call, without_thinking
from lambda_function.models.overflow import shorter
from lambda_function.models.streaming import streaming
from lambda_function.storage.budgets import Budgets

Handler = Callable[[ModelRequest[Turn]], ModelResponse[Any]]

TOKENS_BESIDE_THE_PROMPT = 800  # A guess at the tools and the reply.
SHARE_BEFORE_FALLBACK = 0.6


@dataclass
class Models:
    settings: ModelSettings
    budgets: Budgets

    def complete(self, turn: Turn, prompt: Sequence[BaseMessage], name: str = "") -> str:
        """Return a model's words, in a call outside the agent."""
        model = clients.chat_model(self.settings, name or self.settings.model)
        seconds = turn.deadline.seconds_left + 1
        answer = self.call(
            turn, turn.deadline, prompt, lambda: model.invoke(prompt, timeout=seconds)
        )
        return without_thinking(answer.text)

    def call(
        self,
        turn: Turn,
        deadline: Deadline,
        prompt: Sequence[BaseMessage],
        send: Callable[[], BaseMessage],
    ) -> AIMessage:
        estimate = sum(len(each.text.encode()) for each in prompt) // 3 + TOKENS_BESIDE_THE_PROMPT
        budget = self.budgets.tokens(turn.person)
        budget.reserve(estimate)
        try:
            message = deadline.run(send)
        except Exception as error:
            code = classify(error)
            if code != "timeout":  # A call that we gave up on is billed all the same.
                budget.correct(-estimate)
            blind = code == "model_refused" or "image" in str(getattr(error, "body", "")).lower()
            raise ModelError("model_blind" if blind and turn.message.pictures else code) from error
        assert isinstance(message, AIMessage)
        used = Usage(model_calls=1)
        if said := message.usage_metadata:
            used = Usage(said["input_tokens"], said["output_tokens"], said["total_tokens"], 1)
        turn.usage.add(used)
        budget.correct((used.total_tokens or estimate) - estimate)
        return message


class GuardModel(AgentMiddleware[Any, Turn, Any]):
    """The agent's innermost middleware. `show` is given the answer so far, while it is written."""

    def __init__(self, models: Models, show: Callable[[str], None] | None) -> None:
        self._models, self._show = models, show

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        while True:
            try:
                return self._call(request, handler)
            except ModelError as error:
                if error.code != "model_overflow" or not (messages := shorter(request.messages)):
                    raise
                request = request.override(messages=messages)

    def _call(self, request: ModelRequest[Turn], handler: Handler) -> AIMessage:
        turn, settings = request.runtime.context, self._models.settings
        deadline = turn.deadline
        if settings.fallback_model not in ("", model_name(request)):
            deadline = deadline.capped(SHARE_BEFORE_FALLBACK * deadline.seconds_left)
        options = {**request.model_settings, "timeout": deadline.seconds_left + 1}

        def send() -> BaseMessage:
            if not self._show:
                return handler(request.override(model_settings=options)).result[0]
            model = streaming(request.model, self._show, deadline, settings.tool_calling == "json")
            message = handler(request.override(model_settings=options, model=model)).result[0]
            if not message.response_metadata.get("finish_reason"):
                raise ConnectionError("the stream was cut")
            return message

        prompt = [*filter(None, [request.system_message]), *request.messages]
        message = self._models.call(turn, deadline, prompt, send)
        text = without_thinking(message.text) or str(message.additional_kwargs.get("refusal") or "")
        calls = [tool_call(call["name"], call["args"]) for call in message.tool_calls]
        calls += [tool_call(c["name"] or "", c["args"]) for c in message.invalid_tool_calls]
        if not text and not calls:
            raise ModelError("model_no_answer")
        return AIMessage(text, tool_calls=calls)


def model_name(request: ModelRequest[Turn]) -> str:
    return getattr(request.model, "model_name", "")
