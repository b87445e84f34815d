"""A session's task: saved after every round, so that any worker can carry it on."""

import contextlib
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from lambda_function.core.jobs import Job
from lambda_function.core.messages import Incoming, Step, Usage
from lambda_function.core.settings import Settings
from lambda_function.services import queue, scheduler
from lambda_function.services.dynamodb import ConditionFailedError, Write, transact
from lambda_function.storage.state import Partition, days_from_now

Status = Literal["running", "waiting", "done", "failed", "stopped"]


def final_message_id(task_id: str) -> str:
    return f"task:{task_id}"


@dataclass
class Task:
    id: str
    goal: str
    sender: dict[str, Any]  # Fields of `Incoming`.
    status: Status = "running"
    legs: int = 0  # Invocations that have worked on it.
    rounds: int = 0
    steps: list[Step] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    unfinished: list[str] = field(default_factory=list)
    pushed: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    plan: list[Any] = field(default_factory=list)  # The tool calls of a round that has begun.
    said: str = ""  # The model's words in the last round, if it called no tool.
    held: list[str] = field(default_factory=list)  # The codes of approvals that it waits for.
    reply: str = ""  # The final message.

    @property
    def is_active(self) -> bool:
        return self.status in ("running", "waiting")

    def message(self, name: str = "") -> Incoming:
        """As from its asker. With no `name`, the message that the final one answers."""
        message_id = final_message_id(self.id) + name
        return Incoming(**self.sender, id=message_id, text=f"/task {self.goal}", redeliverable=True)


class Tasks:
    """`task` says which task is the session's, and whether to stop. The rest is a document."""

    def __init__(self, settings: Settings, session_id: str) -> None:
        self._settings, self._session_id = settings, session_id
        self._state = Partition.of_session(settings, session_id)

    def get(self) -> Task | None:
        if not (stored := self._state.document("task")):
            return None
        parts = {"steps": [Step(**s) for s in stored["steps"]], "usage": Usage(**stored["usage"])}
        return Task(**stored | parts)

    def start(self, task: Task) -> bool:
        """Return False if another is active."""
        head = {"id": task.id, "active": True, "stop": False, "expires_at": days_from_now(1)}
        when = "attribute_not_exists(#pk) OR #active = :no OR #expires_at < :now"
        return self._write(
            task, self._state.put("task", head, when=when, no=False, now=days_from_now(0))
        )

    def save(self, task: Task) -> bool:
        """Return False if it has been erased."""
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

    def wake(self, task_id: str, reason: str, at: float = 0) -> None:
        """Have a worker look at the task, now or later. One look too many does no harm."""
        bare = Incoming(session_id=self._session_id, id=f"{task_id}:{reason}", text="")
        letter = Job.unprompted("task", bare, task=task_id).letter()
        if at:
            scheduler.send_at(self._settings, at, letter)
        else:
            queue.send(self._settings, [letter])

    def erase(self) -> None:
        self._state.table.delete_all(self._state.keys("task"))

    def _write(self, task: Task, head: Write) -> bool:
        parts = self._state.replace_document("task", asdict(task), expires_at=days_from_now(1))
        try:
            transact([head, *parts])
        except ConditionFailedError:
            return False
        return True
