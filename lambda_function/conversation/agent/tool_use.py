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
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from lambda_function.conversation.choosing import shown_tools
from lambda_function.conversation.claims import ClaimCheck
from lambda_function.core.schemas import schema_of
from lambda_function.core.turn import Tool, Turn
from lambda_function.models.calls import Handler
from lambda_function.models.errors import ModelError
from lambda_function.storage.budgets import BudgetError

MAX_MODEL_CALLS = 8
MAX_TOOL_CALLS = 12


class TooManyCallsError(Exception):
    pass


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


class UseTools(AgentMiddleware[Any, Turn, Any]):
    def __init__(self, turn: Turn, max_tools: int) -> None:
        self._turn, self._max_tools = turn, max_tools

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        recent = request.messages[:-20:-1]
        said = " ".join([m.text[:500] for m in recent if isinstance(m, HumanMessage)][:2])
        used = [call["name"] for m in recent if isinstance(m, AIMessage) for call in m.tool_calls]
        shown = shown_tools(self._turn, self._max_tools, said, used[:2])
        return handler(request.override(tools=[specification(tool) for tool in shown]))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> ToolMessage:
        call = request.tool_call
        step = self._turn.tools.execute(call["name"], call["args"], "model")
        status = "success" if step.ok else "error"
        return ToolMessage(step.result, tool_call_id=call["id"], name=step.tool, status=status)


class SendBackFalseClaims(AgentMiddleware[Any, Turn, Any]):
    """Gives the model one chance in a turn to do what it has reported, or to take it back."""

    def __init__(self, check: ClaimCheck) -> None:
        self._check, self._has_sent_back = check, False

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        response = handler(request)
        [answer] = response.result
        assert isinstance(answer, AIMessage)
        if answer.tool_calls or self._has_sent_back:
            return response
        if correction := self._check.correction(answer.text):
            self._has_sent_back = True
            messages = [*request.messages, answer, HumanMessage(correction)]
            with contextlib.suppress(ModelError, BudgetError):  # Then code corrects the reply.
                return handler(request.override(messages=messages))
        return response


def specification(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": schema_of(tool)}
    return {"type": "function", "function": function}
