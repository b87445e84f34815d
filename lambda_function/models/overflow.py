"""Shortens a prompt that is too long for the model, and keeps the request that it is about."""

from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage, HumanMessage

from lambda_function.core.text import cut_middle, json_bytes
from lambda_function.models.calls import LEAST_RESULT_BYTES
from lambda_function.models.messages import REQUEST

BYTES_AROUND_A_MESSAGE = 15


def request_bytes(request: ModelRequest[Any]) -> int:
    """Return the size of the text and the tools. Pictures are not counted."""
    messages = [*filter(None, [request.system_message]), *request.messages]
    texts = sum(len(each.text.encode()) + BYTES_AROUND_A_MESSAGE for each in messages)
    calls = [call for each in messages for call in getattr(each, "tool_calls", [])]
    return texts + json_bytes([calls, request.tools])


def shorter(messages: list[AnyMessage]) -> list[AnyMessage] | None:
    """Drop the older half of the earlier turns, or with none left, halve the longest results.

    No call is dropped, or the model would make it again. None means that nothing more can go.
    """
    request = next(index for index, message in enumerate(messages) if message.id == REQUEST)
    if request:
        starts = [
            n for n, each in enumerate(messages[: request + 1]) if isinstance(each, HumanMessage)
        ]
        return messages[starts[len(starts) // 2] :]
    sizes = [len(each.text.encode()) if each.type in ("tool", "chat") else 0 for each in messages]
    if (room := max(sizes) // 2) < LEAST_RESULT_BYTES:
        return None
    return [
        each.model_copy(update={"content": cut_middle(each.text, room)}) if size > room else each
        for each, size in zip(messages, sizes, strict=True)
    ]
