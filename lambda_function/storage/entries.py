"""Messages as they are stored: the dictionaries of LangChain's `messages_to_dict`."""

import uuid
from typing import Any

from lambda_function.core.parts import MAX_PICTURES
from lambda_function.core.reply import Step
from lambda_function.core.text import cut_middle, depth, json_bytes

Entry = dict[str, Any]

OURS = "kubifuri"  # In `additional_kwargs`: the turn, time, author and channel message id.
EXCERPT = "kubifuri_excerpt"  # There too: where the whole of a large batch is kept.
PICTURES = "kubifuri_pictures"  # There too: the names of its pictures in the bucket.
QUOTED = "quoted"  # In a block of text that the sender did not write: its author and message id.
LARGE_BYTES = 40_000
EXCERPT_BYTES = 24_000
EXCERPT_MESSAGES = 25  # Twelve calls with their results, and a reply.
MOST_QUOTES = 60  # In an excerpt.
MAX_DEPTH = 24  # DynamoDB allows 32.
WINDOW_MESSAGES = 80


def text_of(entry: Entry) -> str:
    content = entry["data"].get("content") or ""
    if isinstance(content, str):
        return content
    parts = (part.get("text", "") if isinstance(part, dict) else part for part in content)
    return "\n".join(part for part in parts if isinstance(part, str) and part)


def own_text_of(entry: Entry) -> str:
    """Return the text without what it quotes."""
    content = entry["data"].get("content")
    if not quotes_of(entry):
        return text_of(entry)
    return text_of({"data": {"content": [block for block in content if not _is_quote(block)]}})


def quotes_of(entry: Entry) -> list[dict[str, Any]]:
    content = entry["data"].get("content")
    return list(filter(_is_quote, content)) if isinstance(content, list) else []


def pictures_of(entry: Entry) -> list[str]:
    names = kwargs_of(entry).get(PICTURES)
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _is_quote(block: Any) -> bool:
    return isinstance(block, dict) and isinstance(block.get(QUOTED), dict) and "text" in block


def kwargs_of(entry: Entry) -> dict[str, Any]:
    return entry["data"].get("additional_kwargs") or {}


def ours_of(entry: Entry) -> dict[str, Any]:
    ours = kwargs_of(entry).get(OURS)
    return ours if isinstance(ours, dict) else {}


def fit_window(entries: list[Entry]) -> bool:
    """Return whether a batch can go into the session's item as it is."""
    return json_bytes(entries) <= LARGE_BYTES and depth(entries) <= MAX_DEPTH and _storable(entries)


def _storable(value: Any) -> bool:
    """Return whether DynamoDB takes a value. It refuses empty keys, and some numbers."""
    if isinstance(value, dict):
        return all(key and _storable(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_storable, value))
    return not isinstance(value, int | float) or value == 0 or 1e-100 < abs(value) < 1e37


def excerpt(entries: list[Entry]) -> tuple[str, list[Entry]]:
    """Return a name for a large batch, and the short form that stands for it in the window."""
    name = f"large#{uuid.uuid4().hex}"
    tail = entries[-EXCERPT_MESSAGES:]
    if tail[0]["type"] != "human":  # A turn is shown, and erased, by the message that began it.
        tail[:0] = [entry for entry in entries[:-EXCERPT_MESSAGES] if entry["type"] == "human"][-1:]
    share = EXCERPT_BYTES // max(1, sum(len(text_of(entry)) > 200 for entry in tail))
    return name, [
        _shorten(entry, share, {"of": name, "first": index == 0})
        for index, entry in enumerate(tail)
    ]


def _shorten(entry: Entry, max_bytes: int, mark: dict[str, Any]) -> Entry:
    data = entry["data"]
    short: dict[str, Any] = {
        "content": cut_middle(text_of(entry), max_bytes),
        "additional_kwargs": {EXCERPT: mark},
    }
    if quotes := quotes_of(entry)[-MOST_QUOTES:]:  # They stay apart, so that each can be erased.
        blocks = [{"type": "text", "text": own_text_of(entry)}, *quotes]
        share = max_bytes // len(blocks)
        short["content"] = [b | {"text": cut_middle(str(b["text"]), share)} for b in blocks]
    if names := pictures_of(entry)[:MAX_PICTURES]:
        short["additional_kwargs"][PICTURES] = names
    if _is_small(ours := ours_of(entry)):
        short["additional_kwargs"][OURS] = ours
    for name in ("name", "role", "tool_call_id", "status"):
        if isinstance(data.get(name), str):
            short[name] = data[name][:100]
    if calls := data.get("tool_calls"):
        short["tool_calls"] = [
            {
                "name": call["name"][:100],
                "args": call["args"] if len(calls) == 1 and _is_small(call["args"]) else {},
                "id": (call.get("id") or "")[:100],
            }
            for call in calls[:12]
        ]
    return {"type": entry["type"], "data": short}


def _is_small(value: Any) -> bool:
    return bool(value) and json_bytes(value) <= 800 and depth(value) < 8 and _storable(value)


def overflow(window: list[Entry], max_bytes: int, *, force: bool = False) -> int:
    """Count the oldest entries that should move to the archive.

    A full window is halved rather than nibbled at, so that the start of the prompt stays the same
    for many turns, and providers can cache it.
    """
    if not force and len(window) <= WINDOW_MESSAGES and json_bytes(window) <= max_bytes:
        return 0
    keep_from, kept_bytes = len(window), 0
    for index in reversed(range(len(window))):
        kept_bytes += json_bytes(window[index])
        newest_turn = keep_from == len(window)
        if kept_bytes > (2 * LARGE_BYTES if newest_turn else max_bytes // 2):
            break
        if len(window) - index > WINDOW_MESSAGES // 2:
            break
        if window[index]["type"] == "human":
            keep_from = index
    return keep_from


def new_entry(kind: str, **data: object) -> Entry:
    """With no id, LangChain would make up another at each export."""
    return {"type": kind, "data": {**data, "id": f"lc_{uuid.uuid4()}"}}


def step_entries(step: Step) -> list[Entry]:
    """Return a step as a tool call and its result."""
    call = {"name": step.tool, "args": step.args, "id": new_call_id(), "type": "tool_call"}
    result = {
        "content": step.result,
        "additional_kwargs": {OURS: {"ms": step.ms}},
        "name": step.tool,
        "tool_call_id": call["id"],
    }
    return [
        new_entry("ai", content="", tool_calls=[call]),
        new_entry("tool", **result, **{} if step.ok else {"status": "error"}),
    ]


def new_call_id() -> str:
    return uuid.uuid4().hex[:9]  # The strictest servers take exactly nine letters and digits.
