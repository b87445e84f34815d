"""A session's task: saved after every step, so that any worker can carry it on."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from lambda_function.core.bot import Bot
from lambda_function.core.buttons import Button, button
from lambda_function.core.message import Chat, Message, Sender
from lambda_function.core.records import Record, decode, encode, if_set, stored_as, unknown_fields
from lambda_function.core.reply import Step, Usage
from lambda_function.core.text import json_bytes
from lambda_function.services.dynamodb import ConditionFailedError, Write, transact
from lambda_function.services.queue import Queue
from lambda_function.storage.partitions import days_from_now
from lambda_function.storage.tables import Storage

Status = Literal["running", "waiting", "done", "failed", "stopped"]

MAX_CARRIED_BYTES = 300_000


@dataclass(frozen=True)
class Paused(Record):
    """Code that stopped at a call which needs approval. `done` ends with that call."""

    tool: str
    args: dict[str, Any]
    approval: str
    done: list[Step]


@dataclass
class Task:
    id: str
    goal: str
    sender: Sender
    status: Status = "running"
    invocations: int = stored_as("legs", default=0)
    turns: int = stored_as("rounds", default=0)  # Each is one call to the model, with its tools.
    steps: list[Step] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    failed_changes: list[str] = stored_as("unfinished", default_factory=list)
    errors: list[str] = field(default_factory=list)
    plan: list[Any] = field(default_factory=list)  # The tool calls of a turn that has begun.
    said: str = ""  # The model's words in the last turn, if it called no tool.
    waiting_for: list[str] = stored_as("held", default_factory=list)  # Codes of approvals.
    reply: str = ""  # The final message.
    has_foreign_words: bool = if_set(default=False)  # See `Turn`.
    # In a document of its own, since commit 631c68c refuses a task with a field that it lacks.
    paused: list[Paused] = stored_as(None, default_factory=list)
    unknown: dict[str, Any] = unknown_fields()

    def stop_button(self) -> Button:
        return button("stop", self.sender.language, f"/stop #{self.id[:6]}")

    @property
    def is_active(self) -> bool:
        return self.status in ("running", "waiting")


class Tasks:
    """Stores a task in documents. The item `task` says which is current, and whether to stop."""

    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage, self._state = storage, storage.of_session(session_id)

    def get(self) -> Task | None:
        if not (stored := self._state.document("task")):
            return None
        task = decode(Task, stored)
        task.paused = [
            decode(Paused, each) for each in self._state.document(f"task-{task.id}") or []
        ]
        carried = self._state.document(f"task-carried-{task.id}") or {}
        task.steps = [replace(s, carried=carried.get(str(at))) for at, s in enumerate(task.steps)]
        return task

    def start(self, message: Message, task: Task) -> bool:
        """Make it the session's task. Return False if another is active."""
        head = {"id": task.id, "active": True, "stop": False, "expires_at": days_from_now(1)}
        when = "attribute_not_exists(#pk) OR #active = :no OR #expires_at < :now"
        write = self._state.put("task", head, when=when, no=False, now=days_from_now(0))
        return self._write(task, write, *self._storage.fence.checks(message))

    def save(self, task: Task) -> bool:
        """Store its progress. Return False if it has been erased."""
        head = self._state.table.update(
            self._state.key("task"),
            "SET #active = :active, #expires_at = :expiry",
            when="#id = :id",
            id=task.id,
            active=task.is_active,
            expiry=days_from_now(1),
        )
        return self._write(task, head)

    def ask_to_stop(self, task: Task) -> None:
        key = self._state.key("task")
        with contextlib.suppress(ConditionFailedError):
            self._state.table.update(
                key, "SET #stop = :yes", when="#id = :id", yes=True, id=task.id
            ).apply()

    def must_stop(self, task: Task) -> bool:
        head = self._state.get("task")
        return not head or head["id"] != task.id or bool(head["stop"])

    def erase(self) -> None:
        self._state.delete("task").apply()  # First, so that no save can add a part meanwhile.
        self._state.table.delete_all(self._state.keys("task"))

    def _write(self, task: Task, *writes: Write) -> bool:
        kept = replace(task, steps=[each.as_kept() for each in task.steps])
        # Resumed code makes again a search that it finds no step for.
        paused = [replace(p, done=[each for each in p.done if each.is_kept]) for p in task.paused]
        documents, expiry = {"task": kept, f"task-{task.id}": paused}, days_from_now(1)
        if carried := _carried(task):
            documents[f"task-carried-{task.id}"] = carried
        parts = [
            part
            for name, value in documents.items()
            for part in self._state.replace_document(name, encode(value), expires_at=expiry)
        ]
        try:
            transact([*writes, *parts])
        except ConditionFailedError:
            return False
        return True


def _carried(task: Task) -> dict[str, Any]:
    """Return what the newest steps carry, by their places. Older ones make do with a stand-in."""
    kept, room = {}, MAX_CARRIED_BYTES
    for place, step in reversed([*enumerate(task.steps)]):
        if step.carried and (room := room - json_bytes(step.carried)) > 0:
            kept[str(place)] = step.carried
    return kept


def wake(bot: Bot, chat: Chat, task_id: str, reason: str, at: float = 0) -> None:
    """Have a worker look at the task, now or later. One look too many does no harm."""
    job = bot.channels[chat.channel].job(
        "task", chat.session_id, f"{task_id}:{reason}", task=task_id
    )
    if at:
        Queue(bot.settings).send_at(at, job, apart=True)
    else:
        Queue(bot.settings).send(job, apart=True)
