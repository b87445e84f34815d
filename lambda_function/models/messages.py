"""Tool calls and steps as LangChain messages that any provider accepts."""

import re
import uuid

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from lambda_function.core.errors import BadRequestError
from lambda_function.core.reply import Step
from lambda_function.core.text import from_json, to_json, well_formed
from lambda_function.core.turn import UNREADABLE
from lambda_function.storage.entries import OURS

REQUEST = "request"  # The id of the message that a turn answers, which no prompt may lose.


def safe_tool_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unknown"


def tool_call(name: str, arguments: object) -> ToolCall:
    """Make a call with an id of ours, since some servers give none, or the same one each time."""
    try:
        args = from_json(to_json(arguments), "arguments")
    except BadRequestError:
        args = None
    if not isinstance(args, dict):
        args = {UNREADABLE: well_formed(str(arguments))[:500]}
    return ToolCall(name=safe_tool_name(name), args=args, id=_new_call_id(), type="tool_call")


def step_messages(step: Step) -> list[AnyMessage]:
    call_id = _new_call_id()
    return [
        AIMessage("", tool_calls=[{"name": step.tool, "args": step.args, "id": call_id}]),
        ToolMessage(
            step.result,
            name=step.tool,
            tool_call_id=call_id,
            status="success" if step.ok else "error",
            additional_kwargs={OURS: {"ms": step.ms}},
        ),
    ]


def without_thinking(text: str) -> str:
    """Drop the reasoning that some local servers leave at the start of an answer."""
    text = well_formed(text).strip()
    return text.partition("</think>")[2].strip() if text.startswith("<think>") else text


def _new_call_id() -> str:
    return uuid.uuid4().hex[:9]  # The strictest servers take exactly nine letters and digits.
