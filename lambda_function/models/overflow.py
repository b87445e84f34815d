"""Shortens a prompt that is too long for the model, and keeps the request that it is about."""

from langchain_core.messages import AnyMessage, HumanMessage

from lambda_function.core.text import cut_middle
from lambda_function.models.messages import REQUEST

LEAST_RESULT_BYTES = 400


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
    sizes = [len(each.text.encode()) * (each.type in ("tool", "chat")) for each in messages]
    if (room := max(sizes) // 2) < LEAST_RESULT_BYTES:
        return None
    return [
        each.model_copy(update={"content": cut_middle(each.text, room)}) if size > room else each
        for each, size in zip(messages, sizes, strict=True)
    ]
