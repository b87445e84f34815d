"""Each call to a tool: recorded as a step, with its output cut and free of secrets."""

import time
from collections.abc import Callable
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage

from lambda_function.core.errors import BotError
from lambda_function.core.turn import Turn
from lambda_function.models.calls import UNREADABLE
from lambda_function.services.telemetry import log_failure
from lambda_function.tools.catalogue import changes_something, name_of_change


class RecordSteps(AgentMiddleware[Any, Turn, Any]):
    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> ToolMessage:
        turn, call = cast(Turn, request.runtime.context), request.tool_call
        started = time.monotonic()
        if UNREADABLE in call["args"]:
            result, ok = "The arguments were not a valid JSON object. Try again.", False
        else:
            message = handler(request)
            result, ok = message.text, message.status == "success"
        if changes_something(turn, call["name"]):
            turn.note_change(name_of_change(turn, call["name"], call["args"]), ok=ok)
        step = turn.record(call["name"], call["args"], result, ok=ok, started=started)
        status = "success" if ok else "error"
        return ToolMessage(step.result, tool_call_id=call["id"], name=step.tool, status=status)


def explain_failure(error: Exception, request: ToolCallRequest) -> str:
    """What the model is told. Only our own errors' text is safe to show."""
    log_failure("tool failed", error, tool=request.tool_call["name"])
    return str(error) if isinstance(error, BotError) else "The tool failed with an internal error."
