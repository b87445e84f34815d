"""The agent's middleware that offers and runs tools, limits calls, and checks claims."""

import contextlib
from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from lambda_function.conversation.agent.prompt import ASKED
from lambda_function.conversation.choosing import Hint, added_bytes, shown_tools
from lambda_function.conversation.claims import ClaimCheck
from lambda_function.core.schemas import schema_of
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.models.errors import ModelError
from lambda_function.models.guard import Handler
from lambda_function.storage.budgets import BudgetError

MAX_MODEL_CALLS = 8
MAX_TOOL_CALLS = 12


class TooManyCallsError(Exception):
    """The model has gone on for too long without an answer."""


class LimitCalls(AgentMiddleware[Any, Turn, Any]):
    """Stops a model that loops. LangChain's two limits add graph nodes: a tenth of a warm turn."""

    def __init__(self) -> None:
        self._model_calls = self._tool_calls = 0

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        self._model_calls += 1
        if self._model_calls > MAX_MODEL_CALLS:
            raise TooManyCallsError
        response = handler(request)
        self._tool_calls += len(getattr(response.result[0], "tool_calls", []))
        if self._tool_calls > MAX_TOOL_CALLS:
            raise TooManyCallsError
        return response


class RunTools(AgentMiddleware[Any, Turn, Any]):
    """Runs the model's calls through the turn's toolbox. A subclass offers the tools."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    def arguments(self, name: str, args: Arguments) -> Arguments:
        """Return the arguments that a model's call is run with."""
        return args

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> ToolMessage:
        call = request.tool_call
        args = self.arguments(call["name"], call["args"])
        step = self._turn.tools.execute(call["name"], args, "model")
        status = "success" if step.ok else "error"
        return ToolMessage(step.result, tool_call_id=call["id"], name=step.tool, status=status)


class OfferTools(RunTools):
    """Offers all the built-in tools, and as many of the added ones as fit."""

    def __init__(self, turn: Turn, max_tools: int, max_bytes: int) -> None:
        super().__init__(turn)
        self._max_tools, self._max_bytes = max_tools, max_bytes

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        hints = [hint for message in reversed(request.messages) for hint in _hints(message)]
        shown = shown_tools(self._turn, self._max_tools, self._max_bytes, hints)
        while True:
            try:
                return handler(request.override(tools=[specification(tool) for tool in shown]))
            except ModelError as error:
                if error.code != "model_overflow":
                    raise
                # Even the request alone was too long, so the added tools must make room.
                self._max_bytes = added_bytes(shown) // 3
                fewer = shown_tools(self._turn, self._max_tools, self._max_bytes, hints)
                if added_bytes(fewer) >= added_bytes(shown):
                    raise
                shown = fewer


class SendBackFalseClaims(AgentMiddleware[Any, Turn, Any]):
    """Gives the model one chance in a turn to do what it has reported, or to take it back."""

    def __init__(self, check: ClaimCheck) -> None:
        self._check, self._has_sent_back = check, False

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        response = handler(request)
        [answer] = response.result
        assert isinstance(answer, AIMessage)
        if answer.tool_calls or self._has_sent_back or request.runtime.context.is_told:
            return response
        if correction := self._check.correction(answer.text):
            self._has_sent_back = True
            messages = [*request.messages, answer, HumanMessage(correction)]
            with contextlib.suppress(ModelError, BudgetError):  # Then code corrects the reply.
                return handler(request.override(messages=messages))
        return response


def _hints(message: AnyMessage) -> list[Hint]:
    """Return what a message tells of which added tools are wanted."""
    if isinstance(message, AIMessage):
        return [Hint(used=call["name"]) for call in message.tool_calls]
    if isinstance(message, HumanMessage):
        return [Hint(said=message.additional_kwargs.get(ASKED, message.text)[:500])]
    return []


def specification(tool: Tool) -> dict[str, Any]:
    """Return a tool as OpenAI's API takes it."""
    schema = schema_of(tool)
    if tool.schema is None:
        arguments = {name: in_short(each) for name, each in schema["properties"].items()}
        for each in arguments.values():  # A model seldom sends nothing, and is told if it does.
            each.pop("minLength", None)
            each.pop("minItems", None)
        schema = schema | {"properties": arguments}
    function = {"name": tool.name, "description": tool.description, "parameters": schema}
    return {"type": "function", "function": function}


def in_short(argument: dict[str, Any]) -> dict[str, Any]:
    """Leave out that an optional argument may be null or empty, which would only cost tokens."""
    if "anyOf" in argument and argument["anyOf"][1:] == [{"type": "null"}]:
        return dict(argument["anyOf"][0])
    return {key: value for key, value in argument.items() if (key, value) != ("default", "")}
