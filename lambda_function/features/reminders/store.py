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
from lambda_function.core.text import digest
from lambda_function.features.reminders.times import occurrences
from lambda_function.services.dynamodb import ConditionFailedError, Item, Write, transact
from lambda_function.services.queue import LONGEST_DELAY_SECONDS, Queue
from lambda_function.storage.collection import Collection, Origin
from lambda_function.storage.removal import note_erased

COUNTDOWN_SECONDS = 600
SCHEDULED_AT_ONCE = 4


@dataclass(frozen=True, kw_only=True)
class Reminder:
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
    to: str = ""  # A linked account that gets it, while the two are linked.
    is_copied: bool = False  # Its text may come from a file or a page.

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


class _Reminders(Collection[Reminder]):
    def origin(self, item: Item) -> Origin:
        sender = self.record(item).sender
        return Origin(sender.session_id, sender.account, sender.message_id, sender.person_id)


# They share a partition, so that the upkeep and a channel's quota can read them all.
REMINDERS = _Reminders("", Reminder, "everybody", "reminders", expires=False, title="reminders")


class ReminderStore:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._storage, self._records = bot, bot.storage, REMINDERS.of(bot.storage)

    def all(self) -> list[Reminder]:
        return self._records.all()

    def of_people(self, ids: Iterable[str]) -> list[Reminder]:
        found = (self._records.all(f"{digest(each)}#") for each in ids)
        return _soonest_first(chain.from_iterable(found))

    def visible(self, message: Message) -> list[Reminder]:
        """Return the author's reminders, and in a group only those that were set there."""
        chat, room_of = message.chat, self._bot.channels[message.chat.channel].room
        own = self.of_people(message.person.ids)
        return [each for each in own if not chat.is_group or room_of(each.sender) == chat.room]

    def of_session(self, session_id: str) -> list[Reminder]:
        return _soonest_first(each for each in self.all() if each.sender.session_id == session_id)

    def add(self, message: Message, reminder: Reminder, most: int, too_many: ToolError) -> None:
        def plan() -> list[Write]:
            if len({each.id for each in self.of_people(message.person.ids)} | {reminder.id}) > most:
                raise too_many
            self._schedule(reminder)  # First: a schedule without its reminder does nothing.
            return self._records.put(reminder.sk, reminder)

        self._storage.write_with_lock(
            message, f"reminders {message.person.id}", plan, personal=True
        )

    def cancel(self, reminders: list[Reminder], checks: Sequence[Write] = ()) -> None:
        """Remove reminders for good, so that a restore does not set them again."""
        self.remove(reminders, checks)
        keys = (self._records.key(each.sk) for each in reminders)
        note_erased(self._storage, [name for key in keys for name in REMINDERS.names(key)])

    def remove(self, reminders: list[Reminder], checks: Sequence[Write] = ()) -> None:
        for each in reminders:
            transact([self._records.delete(each.sk), *checks])

    def fire(self, sk: str, due: int) -> Reminder | None:
        """Return the reminder, if it is still wanted at that time, and arrange its next time."""
        reminder = self._records.get(sk)
        if not reminder or (due < reminder.due and due != reminder.last):
            return None
        if reminder.cron and due != reminder.last:
            reminder = replace(reminder, due=reminder.after(due), last=due)
            with contextlib.suppress(ToolError):  # That time has had its schedule since the last.
                self._schedule(reminder)
            with contextlib.suppress(ConditionFailedError):  # It has just been cancelled.
                transact(self._records.put(sk, reminder, when="attribute_exists(#pk)"))
        return reminder

    def schedule_all(self) -> None:
        """Give a Scheduler that lacks them all their schedules. What is overdue fires once."""
        known = ("", *self._bot.channels)
        found = [each for each in self.all() if each.channel in known]
        with ThreadPoolExecutor(SCHEDULED_AT_ONCE) as pool:
            list(pool.map(self._schedule, _soonest_first(found)))

    def _schedule(self, reminder: Reminder) -> None:
        """Schedule two times ahead, so that one lost firing does not end a repeating one."""
        session_id = reminder.sender.session_id
        channel = self._bot.channels.get(reminder.channel) or self._bot.channel_of(session_id)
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
                queue.send_at(
                    due - COUNTDOWN_SECONDS, replace(job, kind="countdown"), own_group=True
                )


def _soonest_first(reminders: Iterable[Reminder]) -> list[Reminder]:
    return sorted(reminders, key=lambda each: each.due)
