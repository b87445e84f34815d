"""Hands `create_agent` all the middleware as one.

It would inspect and wrap each by itself at every invocation, and give each earlier message an id
and a place in its state: together a seventh of a warm turn.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, AnyMessage

from lambda_function.conversation.agent.middleware import Layer
from lambda_function.core.turn import Turn
from lambda_function.models.guard import Handler


class Layers(AgentMiddleware[Any, Turn, Any]):
    def __init__(self, layers: Sequence[Layer], tools: Layer, earlier: list[AnyMessage]) -> None:
        """`layers` has the outermost first, and `tools` is the one among them that runs tools."""
        self._layers, self._tools, self._earlier = layers, tools, earlier

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        for layer in reversed(self._layers):
            handler = partial(_through, layer, handler)
        return handler(request.override(messages=[*self._earlier, *request.messages]))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return self._tools.wrap_tool_call(request, handler)


def _through(layer: Layer, handler: Handler, request: ModelRequest[Turn]) -> ModelResponse[Any]:
    answer: Any = layer.wrap_model_call(request, handler)
    return ModelResponse([answer]) if isinstance(answer, AIMessage) else answer
