"""Reads saved conversations, in the forms that LangChain and OpenAI write them."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import convert_to_messages, message_to_dict, messages_from_dict

from device import text
from kubifuri.errors import CommandError
from lambda_function.channels.api.sessions import KINDS, MAX_MESSAGES_AT_ONCE
from lambda_function.core.gateway import MAX_BODY_BYTES
from lambda_function.core.text import MAX_JSON_DEPTH, depth, json_bytes
from lambda_function.services.dynamodb import decode

Fields = dict[str, Any]

BATCH_BYTES = MAX_BODY_BYTES - 100
NOT_BLANK = re.compile(r"\S")


def parse(raw: bytes, name: str) -> list[Fields]:
    """All of the file's messages, or an error that names the place."""
    entries: list[Fields] = []
    try:
        for line, value in _values(text.decode(raw)):
            for message in _messages(value):
                entries.append(
                    _entry(message, f"{name}, message {len(entries) + 1} (from line {line})")
                )
    except UnicodeError:
        raise CommandError(f"{name} is not UTF-8 or UTF-16. Nothing was imported.") from None
    except json.JSONDecodeError as error:
        place = f"{name}, line {error.lineno}, column {error.colno}"
        raise CommandError(
            f"{place}: not valid JSON ({error.msg}). Nothing was imported."
        ) from None
    except ValueError:
        raise CommandError(f"{name} has a number that is too long. Nothing was imported.") from None
    except RecursionError:
        raise CommandError(f"{name} is nested too deeply. Nothing was imported.") from None
    if not entries:
        raise CommandError(f"{name} holds no messages.")
    return entries


def batches(entries: list[Fields]) -> Iterator[list[Fields]]:
    """Split the messages into as few requests as the API allows."""
    batch: list[Fields] = []
    size = 0
    for entry in entries:
        more = json_bytes(entry) + 1
        if size + more > BATCH_BYTES or len(batch) == MAX_MESSAGES_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += more
    yield batch


def _values(source: str) -> Iterator[tuple[int, Any]]:
    """Read one JSON value, or several as in JSON Lines, each with its line number."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    while match := NOT_BLANK.search(source, position):
        line += source.count("\n", position, match.start())
        value, position = decoder.raw_decode(source, match.start())
        yield line, value
        line += source.count("\n", match.start(), position)


def _messages(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = value.get("Item", value)
        for name in ("messages", "History"):
            if isinstance(value, dict) and name in value:
                value = value[name]
    if isinstance(value, dict) and list(value) == ["L"]:  # An item as DynamoDB shows it.
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            value = decode(value)
    return value if isinstance(value, list) else [value]


def _entry(message: Any, place: str) -> Fields:
    try:
        if "role" in message:
            message = message_to_dict(
                convert_to_messages(
                    [{"content": None, **message} if "tool_calls" in message else message]
                )[0]
            )
        if message["type"] not in KINDS or depth(message) > MAX_JSON_DEPTH - 2:
            raise ValueError
        messages_from_dict([message])
        json.dumps(message, allow_nan=False)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CommandError(
            f"{place} is neither {{type, data}} as LangChain writes it nor {{role, content}}. "
            "Nothing was imported."
        ) from None
    if json_bytes(message) >= BATCH_BYTES:
        raise CommandError(f"{place} is larger than 1 MB. Nothing was imported.")
    return dict(message)
