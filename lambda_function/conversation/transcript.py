"""A finished turn as the messages that are stored: no provider's metadata, and always paired."""

import re
import uuid
from datetime import UTC, datetime

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage

from lambda_function.core.messages import Answer, Incoming, Step
from lambda_function.core.turn import Turn
from lambda_function.storage.entries import OURS

PICTURE = "[picture]"  # All that the history keeps of one.


def new_call_id() -> str:
    return uuid.uuid4().hex[:9]  # The strictest servers take exactly nine letters and digits.


def safe_tool_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unknown"


def speaker(message: Incoming) -> str:
    """How the model knows who said what. With the id, since anybody can take any name."""
    if not message.in_group:
        return ""
    return (
        " ".join(filter(None, [message.author_name, message.author.partition(":")[2][:11]])) or "?"
    )


def transcript(turn: Turn, answer: Answer) -> list[BaseMessage]:
    message = turn.message
    ours = {"turn": turn.receipt.id[:12], "time": datetime.now(UTC).isoformat(timespec="seconds")}
    sender = {
        "author": message.author,
        "speaker": speaker(message),
        "message_id": message.channel_id,
    }
    asked = ours | {name: value for name, value in sender.items() if value}
    text = " ".join(filter(None, [message.text, *[PICTURE] * len(message.pictures)]))
    cost = {"via": answer.via, "tokens": answer.usage.total_tokens}
    return [
        HumanMessage(text or PICTURE, additional_kwargs={OURS: asked}),
        *(message for step in answer.steps for message in step_messages(step)),
        AIMessage(answer.reply, additional_kwargs={OURS: ours | cost}),
    ]


def step_messages(step: Step) -> list[AnyMessage]:
    call_id = new_call_id()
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
