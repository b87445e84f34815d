"""A session's task: saved after every step, so that any worker can carry it on."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from lambda_function.core.bot import Bot
from lambda_function.core.message import Chat, Message, Sender
from lambda_function.core.reply import Button, SentFile, Step, Usage, button
from lambda_function.core.text import json_bytes
from lambda_function.services.dynamodb import ConditionFailedError, Item, Write, transact
from lambda_function.services.queue import Queue
from lambda_function.storage.collection import Bookkeeping, Storage

Status = Literal["running", "waiting", "done", "failed", "stopped"]

MAX_CARRIED_BYTES = 300_000


@dataclass(frozen=True)
class Paused:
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
    invocations: int = 0
    turns: int = 0  # Each is one call to the model, with its tools.
    steps: list[Step] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    failed_changes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    plan: list[Any] = field(default_factory=list)  # The tool calls of a turn that has begun.
    said: str = ""  # The model's words in the last turn, if it called no tool.
    waiting_for: list[str] = field(default_factory=list)  # Codes of approvals.
    reply: str = ""  # The final message.
    files: list[SentFile] = field(default_factory=list)  # They go with it.
    has_foreign_words: bool = False  # See `Turn`.
    paused: list[Paused] = field(default_factory=list)
    carried: dict[str, Any] = field(default_factory=dict)  # The steps', as stored, by place.

    def stop_button(self) -> Button:
        return button("stop", self.sender.language, f"/stop #{self.id[:6]}")

    @property
    def is_active(self) -> bool:
        return self.status in ("running", "waiting")


class _Current(Bookkeeping[Item]):
    def remove(self, storage: Storage, items: list[Item]) -> None:
        super().remove(storage, items)  # First, so that no save can add a part meanwhile.
        for item in items:
            PROGRESS.of(storage, self.origin(item).session).clear()


CURRENT = _Current("task", dict, days=1)  # Which task is the session's, and whether it must stop.
PROGRESS = Bookkeeping("progress", Task, erased="with_owner", days=1, is_large=True)


class TaskStore:
    def __init__(self, storage: Storage, session_id: str) -> None:
        self._storage = storage
        self._current = CURRENT.of(storage, session_id)
        self._progress = PROGRESS.of(storage, session_id)

    def get(self) -> Task | None:
        if task := self._progress.get():
            steps = enumerate(task.steps)
            task.steps = [replace(step, carried=task.carried.get(str(at))) for at, step in steps]
        return task

    def active(self) -> Task | None:
        task = self.get()
        return task if task and task.is_active else None

    def lost_task(self) -> str:
        """Return the id of a task that was under way and has no progress to go on from."""
        current = self._current.get()
        return current["id"] if current and current["active"] and not self.get() else ""

    def start(self, message: Message, task: Task) -> bool:
        """Make it the session's task. Return False if another is active."""
        when = "attribute_not_exists(#pk) OR #active = :no OR #expires_at < :now OR #id = :lost"
        values = {"no": False, "now": time.time(), "lost": self.lost_task()}
        current = {"id": task.id, "active": True, "stop": False}
        writes = self._current.put("", current, message, when=when, at=None, **values)
        return self._write(task, *writes, *self._storage.fence.checks(message))

    def save(self, task: Task) -> bool:
        """Store its progress. Return False if it has been erased."""
        sets, when = "#active = :active", "#id = :id"
        return self._write(
            task, self._current.upsert("", sets, when=when, id=task.id, active=task.is_active)
        )

    def ask_to_stop(self, task: Task) -> None:
        change, when = "SET #stop = :yes", "#id = :id"
        self._current.update("", change, when=when, yes=True, id=task.id).try_to_apply()

    def must_stop(self, task: Task) -> bool:
        current = self._current.get()
        return not current or current["id"] != task.id or bool(current["stop"])

    def _write(self, task: Task, *writes: Write) -> bool:
        kept = replace(
            task,
            steps=[each.as_kept() for each in task.steps],
            # Resumed code makes again a search that it finds no step for.
            paused=[
                replace(p, done=[each for each in p.done if each.is_kept]) for p in task.paused
            ],
            carried=_carried(task),
        )
        try:
            transact([*writes, *self._progress.replace("", kept)])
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
    channel = bot.channels[chat.channel]
    job = channel.job("task", chat.session_id, f"{task_id}:{reason}", task=task_id)
    if at:
        Queue(bot.settings).send_at(at, job, own_group=True)
    else:
        Queue(bot.settings).send(job, own_group=True)
