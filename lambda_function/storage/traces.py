"""What turns did: an outline of each person's last one, and with TRACE_DAYS each call to a model.

Any of these may quote the whole conversation, so every erase in a session removes them all.
"""

import contextlib
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from lambda_function.core.errors import ErasedError, StorageError
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import digest, folded, to_json
from lambda_function.core.turn import SHORT_ID, Turn
from lambda_function.services.dynamodb import Item, Write, transact
from lambda_function.services.telemetry import best_effort
from lambda_function.storage.collection import DAY_SECONDS, Bookkeeping, Storage, days_from_now
from lambda_function.storage.idempotency import turn_id
from lambda_function.storage.people import Visits

MAX_STEPS = 30
PROMPT_CHARACTERS = 80


@dataclass(frozen=True)
class Outline:
    """What `/why` tells of a turn."""

    prompt: str
    via: str
    time: float
    ms: int
    steps: list[str] = field(default_factory=list)  # Items of a Markdown list.
    calls: list[ModelCall] = field(default_factory=list)
    error: str = ""


class _Traced(Bookkeeping[Item]):
    def expiry(self, storage: Storage, written_at: float) -> int | None:
        days = min(storage.settings.trace_days, storage.settings.retention_days or self.days)
        return int(written_at + days * DAY_SECONDS)


class _Readers(Bookkeeping[Item]):
    def remove(self, storage: Storage, items: list[Item]) -> None:
        for item in items:
            erase_traces(storage, item["session"])
        super().remove(storage, items)


OUTLINES = Bookkeeping("outline", Outline, erased="with_anything", days=7, is_large=True)
TRACED = _Traced("traced", dict, erased="with_anything", days=30, backup="notes")
CALLS = _Traced("trace", dict, erased="with_anything", days=30, is_large=True)
# The other chats whose traces quote a chat or a document.
READERS = _Readers("quoted", dict, erased="with_anything", days=31, backup="notes")


def last_outline(turn: Turn, words: str) -> Outline | None:
    """Return the asker's last, or for an owner in a group anybody's. Its prompt has the `words`."""
    sees_all = turn.chat.is_group and turn.person.is_owner
    found = OUTLINES.of(turn.storage, turn.chat.session_id).all(
        "" if sees_all else digest(turn.person.id)
    )
    matches = [each for each in found if folded(words) in folded(each.prompt)]
    return max(matches, key=lambda each: each.time, default=None)


def put_outline(turn: Turn, via: str, error: str = "") -> list[Write]:
    """Return the write that goes with the turn's own. It always fits one item."""
    steps = [f"{step.line(turn.language)} ({step.ms:,} ms)" for step in turn.steps[-MAX_STEPS:]]
    ms = round(1000 * (time.time() - turn.started_at))
    outline = Outline(_prompt(turn), via, turn.started_at, ms, steps, turn.calls, error)
    key = digest(turn.person.id) + (turn.short_id if turn.chat.is_group else "")
    return OUTLINES.of(turn.storage, turn.chat.session_id).put(key, outline)


def note_failure(turn: Turn, error: str) -> None:
    _try_to_write(turn, put_outline(turn, "model" if turn.calls else "", error))


def add_to_trace(turn: Turn, call: dict[str, Any]) -> None:
    """Keep a call to a model, and list its turn."""
    name, call = turn.short_id, json.loads(turn.settings.redact(to_json(call)))
    if turn.task_id:  # All its turns are under that of its result.
        name = turn_id(turn.chat.session_id, turn.message.id.partition("#")[0])[:SHORT_ID]
    listed = {"turn": name, "time": int(turn.started_at), "prompt": _prompt(turn)}
    calls, turns = (each.of(turn.storage, turn.chat.session_id) for each in (CALLS, TRACED))
    writes = calls.put(f"{name}#{time.time_ns()}", call)
    _try_to_write(turn, writes + turns.put(f"{turn.started_at:.6f}#{name}", listed), personal=True)


def erase_traces(storage: Storage, session_id: str) -> None:
    for collection in (OUTLINES, TRACED, CALLS):
        collection.of(storage, session_id).clear()


def traced_turns(storage: Storage, session_id: str) -> list[dict[str, Any]]:
    """Return the turns that have a trace, the oldest first. One that was tried again is one."""
    items = {item["turn"]: item for item in TRACED.of(storage, session_id).all()}
    return [{n: item[n] for n in ("turn", "time", "prompt")} for item in items.values()]


def note_quoted(turn: Turn, sources: Iterable[str]) -> None:
    """Record that the turn's trace will quote other sessions or documents, which may be erased."""
    session_id, days = turn.chat.session_id, turn.settings.trace_days
    reader = {"session": session_id, "expires_at": days_from_now(days + 1)}
    for source in set(sources) - {session_id} if days else ():
        transact(READERS.of(turn.storage, source).put(digest(session_id), reader))


def _try_to_write(turn: Turn, writes: list[Write], *, personal: bool = False) -> None:
    """No turn fails for the sake of its trace."""
    writes += Visits(turn.storage).note(turn.message)
    with best_effort("trace not kept", StorageError), contextlib.suppress(ErasedError):
        turn.storage.write(turn.message, writes, personal=personal)


def _prompt(turn: Turn) -> str:
    text = " ".join(turn.message.text.split())
    return text if len(text) <= PROMPT_CHARACTERS else f"{text[:PROMPT_CHARACTERS]}…"
