"""Offers the model its tools, and runs them."""

from collections.abc import Callable
from typing import Any, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from lambda_function.core.errors import ToolError
from lambda_function.core.turn import Extra, Turn
from lambda_function.models.calls import Handler
from lambda_function.tools import extras
from lambda_function.tools.catalogue import extras_for, specification, tools_for


class Toolbox(AgentMiddleware[Any, Turn, Any]):
    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        turn = request.runtime.context
        offered = [specification(tool.name) for tool in tools_for(turn)]
        if turn.settings.code_model:
            offered = [_for_a_planner(each) for each in offered]
        for extra in _chosen(turn, request):
            function = {"name": extra.name, "description": extra.description}
            offered.append(
                {"type": "function", "function": function | {"parameters": extra.schema}}
            )
        return handler(request.override(tools=[*offered]))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        turn, call = cast(Turn, request.runtime.context), request.tool_call
        if extra := extras_for(turn).get(call["name"]):
            return ToolMessage(extras.call(turn, extra, call["args"]), tool_call_id=call["id"])
        built_in = {tool.name: tool for tool in tools_for(turn)}
        if call["name"] not in built_in:
            raise ToolError(f"There is no such tool. Try one of: {', '.join(built_in)}.")
        return handler(request.override(tool=built_in[call["name"]]))


def _for_a_planner(tool: dict[str, Any]) -> dict[str, Any]:
    function = tool["function"]
    if "code" not in function["parameters"]["properties"]:
        return tool
    hint = " In place of Python, say in plain words what it must do: a programmer writes it."
    return tool | {"function": function | {"description": function["description"] + hint}}


def _chosen(turn: Turn, request: ModelRequest[Turn]) -> list[Extra]:
    """All of them if they fit. Else those asked for, those that match, and those used lately."""
    known, room = extras_for(turn), turn.settings.max_tools
    if len(known) <= room:
        return list(known.values())
    recent = request.messages[:-20:-1]
    said = " ".join([m.text[:500] for m in recent if isinstance(m, HumanMessage)][:2])
    matching = [extra.name for extra in extras.most_relevant(said, list(known.values()), room)]
    used = [call["name"] for m in recent if isinstance(m, AIMessage) for call in m.tool_calls]
    ranked = [n for n in dict.fromkeys([*turn.found, *used[:2], *matching, *known]) if n in known]
    return [extra for name, extra in known.items() if name in ranked[:room]]
