"""Reminders and routines as they are stored, and the schedule of each one's next time."""

import contextlib
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from zoneinfo import ZoneInfo

from lambda_function.core.bot import Bot
from lambda_function.core.errors import BotError, ToolError
from lambda_function.core.message import Message, Sender
from lambda_function.core.records import Record, encode, if_set
from lambda_function.core.text import digest
from lambda_function.features.reminders.times import occurrences
from lambda_function.services.dynamodb import ConditionFailedError, Write, transact
from lambda_function.services.queue import LONGEST_DELAY_SECONDS, Queue
from lambda_function.storage.partitions import Partition
from lambda_function.storage.tables import Storage

COUNTDOWN_SECONDS = 600
SCHEDULED_AT_ONCE = 4


@dataclass(frozen=True, kw_only=True)
class Reminder(Record):
    id: str
    text: str
    routine: bool  # Whether the text is a prompt to run, rather than words to send.
    due: int
    cron: str  # Empty if it fires once.
    timezone: str
    sender: Sender
    last: int = 0  # When it was last due, so that a second delivery of that can finish it.
    kind: str = "reminder"  # Or "timer" or "alarm", which are on time to the second.
    channel: str = ""  # If empty, the session's id tells.
    to: str = if_set(default="")  # A linked account that gets it, while the two are linked.
    is_copied: bool = if_set(default=False)  # Its text may come from a file or a page.

    def after(self, due: int) -> int:
        """Return a repeating one's next time, not counting those that are past."""
        moment = datetime.fromtimestamp(max(due, time.time()), ZoneInfo(self.timezone))
        return int(occurrences(self.cron, moment, 1)[0].timestamp())

    @property
    def sk(self) -> str:
        return f"{digest(self.sender.person_id)}#{self.id}"

    @property
    def destination(self) -> str:
        return self.to or self.sender.session_id

    @property
    def next_time(self) -> datetime:
        return datetime.fromtimestamp(self.due, ZoneInfo(self.timezone))


class Reminders:
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage = bot, storage

    def all(self) -> list[Reminder]:
        return self._state.records(Reminder, "0", "g")

    def of_people(self, ids: Iterable[str]) -> list[Reminder]:
        found = (self._state.records(Reminder, f"{digest(each)}#") for each in ids)
        return _soonest_first(chain.from_iterable(found))

    def visible(self, message: Message) -> list[Reminder]:
        """Return the author's reminders, and in a group only those that were set there."""
        chat, room_of = message.chat, self._bot.channels[message.chat.channel].room
        own = self.of_people(message.person.ids)
        return [each for each in own if not chat.is_group or room_of(each.sender) == chat.room]

    def of_session(self, session_id: str) -> list[Reminder]:
        trails = self._storage.of_session(session_id).keys("reminder#")
        found = (self._state.record(Reminder, t["sk"].removeprefix("reminder#")) for t in trails)
        return _soonest_first(filter(None, found))

    def add(self, message: Message, reminder: Reminder, most: int, too_many: ToolError) -> None:
        def plan() -> list[Write]:
            if len({each.id for each in self.of_people(message.person.ids)} | {reminder.id}) > most:
                raise too_many
            self._schedule(reminder)  # First: a schedule without its reminder does nothing.
            trail = self._trails(reminder).put(f"reminder#{reminder.sk}", {})
            return [self._state.put(reminder.sk, encode(reminder)), trail]

        lock = self._storage.of_person(message.person.id), "reminders"
        self._storage.write_in_turn(message, lock, plan, personal=True)

    def remove(self, reminders: list[Reminder], checks: Sequence[Write] = ()) -> None:
        for each in reminders:
            trail = self._trails(each).delete(f"reminder#{each.sk}")
            transact([self._state.delete(each.sk), trail, *checks])

    def fire(self, sk: str, due: int) -> Reminder | None:
        """Return the reminder, if it is still wanted at that time, and arrange its next time."""
        reminder = self._state.record(Reminder, sk)
        if not reminder or (due < reminder.due and due != reminder.last):
            return None
        if reminder.cron and due != reminder.last:
            reminder = replace(reminder, due=reminder.after(due), last=due)
            with contextlib.suppress(ToolError):  # That time has had its schedule since the last.
                self._schedule(reminder)
            with contextlib.suppress(ConditionFailedError):  # It has just been cancelled.
                self._state.put(sk, encode(reminder), when="attribute_exists(#pk)").apply()
        return reminder

    def schedule_all(self) -> None:
        """Give a Scheduler that lacks them all their schedules. What is overdue fires once."""
        known = ("", *self._bot.channels)
        found = [each for each in self.all() if each.channel in known]
        with ThreadPoolExecutor(SCHEDULED_AT_ONCE) as pool:
            list(pool.map(self._schedule, _soonest_first(found)))

    @property
    def _state(self) -> Partition:
        return self._storage.partition("reminders")

    def _trails(self, reminder: Reminder) -> Partition:
        return self._storage.of_session(reminder.sender.session_id)

    def _schedule(self, reminder: Reminder) -> None:
        """Schedule two times ahead, so that one lost firing does not end a repeating one."""
        session_id = reminder.sender.session_id
        channel = self._bot.channels.get(reminder.channel) or self._bot.channel_of(session_id)
        if channel.is_spoken and not reminder.channel:  # An API session that starts with `robot:`.
            channel = self._bot.channel_of("")
        for due in [reminder.due, *([reminder.after(reminder.due)] if reminder.cron else [])]:
            # Without its text or its author, so that erasing need not reach into the Scheduler.
            job = channel.job(
                "reminder", session_id, f"{reminder.id}@{due}", reminder=reminder.sk, due=str(due)
            )
            queue = Queue(self._bot.settings)
            queue.send_at(due, job)
            if due - time.time() <= LONGEST_DELAY_SECONDS:
                with contextlib.suppress(BotError):  # Then its schedule fires it, a little late.
                    queue.send_after_a_delay(due, job)
            elif reminder.kind != "reminder":
                queue.send_at(due - COUNTDOWN_SECONDS, replace(job, kind="countdown"), apart=True)


def _soonest_first(reminders: Iterable[Reminder]) -> list[Reminder]:
    return sorted(reminders, key=lambda each: each.due)
