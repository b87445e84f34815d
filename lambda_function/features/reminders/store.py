"""Reminders and routines, and the schedule of each one's next time."""

import contextlib
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from lambda_function.core.errors import ToolError
from lambda_function.core.jobs import Job
from lambda_function.core.messages import Incoming
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.services import scheduler
from lambda_function.services.dynamodb import ConditionFailedError, Item, transact
from lambda_function.storage.state import Partition, as_record


@dataclass(frozen=True)
class Reminder:
    id: str
    text: str
    routine: bool  # Whether the text is a prompt to run, rather than words to send.
    due: int
    cron: str  # Empty if it fires once.
    timezone: str
    sender: dict[str, Any]
    last: int = 0  # When it was last due, so that a second delivery of that can finish it.

    def message(self, due: int) -> Incoming:
        return Incoming(
            **self.sender, id=f"{self.id}@{due}", text=self.text, redeliverable=True, scheduled=True
        )

    def after(self, due: int) -> int:
        """A repeating one's next time, not counting those that are past."""
        moment = datetime.fromtimestamp(max(due, time.time()), ZoneInfo(self.timezone))
        return int(occurrences(self.cron, moment, 1)[0].timestamp())

    @property
    def sk(self) -> str:
        return f"{digest(self.message(0).person)}#{self.id}"

    @property
    def next_time(self) -> datetime:
        return datetime.fromtimestamp(self.due, ZoneInfo(self.timezone))


class Reminders:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._state = Partition.named(settings, "reminders")

    def of(self, person: str) -> list[Reminder]:
        return _soonest_first(self._state.items(f"{digest(person)}#"))

    def visible(self, message: Incoming) -> list[Reminder]:
        """A group is shown only what was set in that group."""
        own = self.of(message.person)
        return [r for r in own if not message.in_group or r.message(0).chat == message.chat]

    def those_from(self, session_id: str) -> list[Reminder]:
        trails = self._trails(session_id).keys("reminder#")
        items = (self._state.get(trail["sk"].removeprefix("reminder#")) for trail in trails)
        return _soonest_first(filter(None, items))

    def add(self, reminder: Reminder) -> None:
        self._schedule(reminder)  # First: a schedule without its reminder does nothing.
        session = self._trails(reminder.sender["session_id"])
        trail = session.put(f"reminder#{reminder.sk}", {})
        transact([self._state.put(reminder.sk, asdict(reminder)), trail])

    def remove(self, reminders: list[Reminder]) -> None:
        trails = [self._trails(r.sender["session_id"]).key(f"reminder#{r.sk}") for r in reminders]
        self._state.table.delete_all([*(self._state.key(r.sk) for r in reminders), *trails])

    def remove_those_from(self, session_id: str) -> None:
        trails = self._trails(session_id).keys("reminder#")
        keys = [self._state.key(trail["sk"].removeprefix("reminder#")) for trail in trails]
        self._state.table.delete_all([*keys, *trails])

    def fire(self, sk: str, due: int) -> Reminder | None:
        """The reminder, if it is still wanted at that time, with its next time arranged."""
        item = self._state.get(sk)
        if not item or (due < item["due"] and due != item["last"]):
            return None
        reminder = as_record(Reminder, item)
        if reminder.cron and due != reminder.last:
            reminder = replace(reminder, due=reminder.after(due), last=due)
            with contextlib.suppress(ToolError):  # That time has had its schedule since the last.
                self._schedule(reminder)
            with contextlib.suppress(ConditionFailedError):  # It has just been cancelled.
                self._state.put(sk, asdict(reminder), when="attribute_exists(#pk)").apply()
        return reminder

    def schedule_all(self) -> None:
        """For a Scheduler that has lost its schedules. What is overdue fires once."""
        for item in self._state.items("0", "g"):
            self._schedule(as_record(Reminder, item))

    def _schedule(self, reminder: Reminder) -> None:
        """Two times ahead, so that one firing that is lost does not end a repeating one."""
        session_id = reminder.sender["session_id"]
        for due in [reminder.due, *([reminder.after(reminder.due)] if reminder.cron else [])]:
            # Without its text or its author, so that erasing need not reach into the Scheduler.
            bare = Incoming(session_id=session_id, id=f"{reminder.id}@{due}", text="")
            job = Job.unprompted("reminder", bare, reminder=reminder.sk, due=str(due))
            scheduler.send_at(self._settings, due, job.letter())

    def _trails(self, session_id: str) -> Partition:
        return Partition.of_session(self._settings, session_id)


def occurrences(cron: str, after: datetime, count: int) -> list[datetime]:
    """The next times of a five-field cron expression, in the zone of `after`."""
    from cronsim import CronSim, CronSimError

    try:
        times = CronSim(cron, after)
        return [next(times) for _ in range(count)]
    except (CronSimError, StopIteration) as error:
        raise ValueError("not a cron expression that ever fires") from error


def _soonest_first(items: Iterable[Item]) -> list[Reminder]:
    return sorted((as_record(Reminder, item) for item in items), key=lambda each: each.due)
