"""Tool calls and steps as LangChain messages that any provider accepts."""

import base64
import re
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from lambda_function.core.entries import new_call_id, step_entries
from lambda_function.core.errors import BadRequestError
from lambda_function.core.reply import Step
from lambda_function.core.text import from_json, to_json, well_formed
from lambda_function.core.turn import UNREADABLE

REQUEST = "request"  # The id of the message that a turn answers, which no prompt may lose.
CARRIED = "kubifuri_carried"  # In `additional_kwargs`: reasoning that goes back to the model.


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
    return ToolCall(name=safe_tool_name(name), args=args, id=new_call_id(), type="tool_call")


def step_messages(step: Step) -> list[AnyMessage]:
    call, result = (entry.data for entry in step_entries(step))
    carried = {CARRIED: step.carried} if step.carried else {}
    return [AIMessage(**call, additional_kwargs=carried), ToolMessage(**result)]


def with_pictures(text: str, jpegs: list[bytes], id: str | None = None) -> HumanMessage:
    if not jpegs:
        return HumanMessage(text, id=id)
    caption = {"type": "text", "text": text or "(no caption)"}
    return HumanMessage([caption, *map(picture_block, jpegs)], id=id)


def picture_block(jpeg: bytes) -> dict[str, Any]:
    url = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def without_pictures(message: AnyMessage) -> AnyMessage:
    if message.type != "human" or isinstance(message.content, str):
        return message
    return message.model_copy(update={"content": f"{message.text}\n(You cannot see its pictures.)"})
