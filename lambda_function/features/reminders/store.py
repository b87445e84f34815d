"""Reminders and routines as they are stored, and the schedule of each one's next time."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice
from zoneinfo import ZoneInfo

from lambda_function.core.bot import Bot
from lambda_function.core.errors import BotError, ToolError
from lambda_function.core.message import Message, Sender
from lambda_function.core.text import digest
from lambda_function.features.reminders.repeats import Repeat
from lambda_function.features.reminders.times import all_occurrences
from lambda_function.robot import timers
from lambda_function.services.dynamodb import ConditionFailedError, Item, Write, transact
from lambda_function.services.queue import LONGEST_DELAY_SECONDS, Queue
from lambda_function.storage.collection import Bookkeeping, Collection, Origin, Storage
from lambda_function.storage.people import Links
from lambda_function.storage.removal import note_erased

COUNTDOWN_SECONDS = 600
SCHEDULED_AT_ONCE = 4
EARLY_SECONDS = 60  # A schedule may fire so much before its time by our clock.


@dataclass(frozen=True, kw_only=True)
class Reminder:
    id: str
    text: str
    routine: bool  # Whether the text is a prompt to run, rather than words to send.
    due: int
    cron: str  # It fires once, unless it has this or a `repeat`.
    timezone: str
    sender: Sender
    last: int = 0  # When it was last due, so that a second delivery of that can finish it.
    kind: str = "reminder"  # Or "timer" or "alarm", which are on time to the second.
    channel: str = ""  # If empty, the session's id tells.
    to: str = ""  # A linked account that gets it, while the two are linked.
    is_copied: bool = False  # Its text may come from a file or a page.
    repeat: Repeat | None = None
    until_done: bool = False
    group_to_tell: str = ""  # The room that is told if nobody says that it is done.
    event: str = ""  # The event that it comes `lead` seconds before.
    lead: int = 0
    length: int = 0  # The seconds that a timer was set for.
    paused_at: int = 0
    is_on_the_robot: bool = False  # A timer that the robot rings by itself.
    resets: int = 0  # How often a wrong clock was made up for. A time may then fire anew.

    def after(self, moment: float) -> Iterator[int]:
        """Yield the times that come after a moment."""
        start = datetime.fromtimestamp(moment + self.lead, ZoneInfo(self.timezone))
        if not self.repeats:
            return iter([self.due] if self.due > moment else [])
        times = self.repeat.after(start) if self.repeat else all_occurrences(self.cron, start)
        # In the hour that a change of clocks repeats, a wall-clock time may have been already.
        return (due for each in times if (due := int(each.timestamp()) - self.lead) > moment)

    def coming(self, count: int) -> list[int]:
        return [] if self.paused_at else [self.due, *islice(self.after(self.due), count - 1)]

    @property
    def repeats(self) -> bool:
        return bool(self.cron or self.repeat)

    @property
    def sk(self) -> str:
        return f"{digest(self.sender.person_id)}#{self.id}"

    @property
    def destination(self) -> str:
        return self.to or self.sender.session_id

    @property
    def next_time(self) -> datetime:
        return datetime.fromtimestamp(self.due, ZoneInfo(self.timezone))

    @property
    def seconds_left(self) -> int:
        return round(self.due - (self.paused_at or time.time()))

    def name_of(self, due: int) -> str:
        """Name one of its firings."""
        return f"{self.id}@{due}" + (f"r{self.resets}" if self.resets else "")


@dataclass(frozen=True)
class Rung:
    """A reminder that has come, and can be answered with Done or Snooze."""

    reminder: Reminder
    due: int
    came_at: float


class _Reminders(Collection[Reminder]):
    def origin(self, item: Item) -> Origin:
        sender = self.record(item).sender
        return Origin(sender.session_id, sender.account, sender.message_id, sender.person_id)

    def remove(self, storage: Storage, items: list[Item]) -> None:
        super().remove(storage, items)
        for each in map(self.record, items):
            transact(_closing(storage, each))
            if each.is_on_the_robot:
                timers.cancel(storage.settings, each.sender.session_id, each.id)


# They share a partition, so that the upkeep and a channel's quota can read them all.
REMINDERS = _Reminders("", Reminder, "everybody", "reminders", expires=False, title="reminders")
RUNG = Bookkeeping("rung", Rung, erased="as_a_copy", days=1, backup="no")  # By the reminder's id.
LAST_SAID = Bookkeeping("routine", dict, erased="with_anything", days=400)  # By the routine's id.


class ReminderStore:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._storage, self._records = bot, bot.storage, REMINDERS.of(bot.storage)

    def all(self) -> list[Reminder]:
        return self._records.all()

    def get(self, sk: str) -> Reminder | None:
        return self._records.get(sk)

    def of_people(self, ids: Iterable[str]) -> list[Reminder]:
        found = (self._records.all(f"{digest(each)}#") for each in ids)
        return _soonest_first(chain.from_iterable(found))

    def visible(self, message: Message) -> list[Reminder]:
        """Return the reminders of the chat's spaces, and in private also the author's own."""
        chat, own = message.chat, [] if message.chat.is_group else message.person.ids
        if not chat.rooms and not chat.is_at_home:
            return self.of_people(own)
        return _soonest_first(
            each
            for each in self.all()
            if each.sender.person_id in own or self.is_shared(each, chat.rooms, chat.is_at_home)
        )

    def is_shared(self, reminder: Reminder, rooms: Sequence[str], is_at_home: bool) -> bool:
        channel = self._bot.channel_of(reminder.sender.session_id)
        if reminder.sender.in_group:
            return channel.room(reminder.sender) in rooms
        return is_at_home and channel.is_spoken and channel.owns(reminder.sender.account)

    def add(self, message: Message, reminder: Reminder, most: int, too_many: ToolError) -> None:
        def plan() -> list[Write]:
            if len({each.id for each in self.of_people(message.person.ids)} | {reminder.id}) > most:
                raise too_many
            self._schedule(reminder)  # First: a schedule without its reminder does nothing.
            return self._records.put(reminder.sk, reminder)

        self._storage.write_with_lock(
            message, f"reminders {message.person.id}", plan, personal=True
        )

    def replace(self, message: Message, old: Reminder, new: Reminder) -> bool:
        """Return False if the old one has fired, changed or gone meanwhile."""
        self._schedule(new)
        try:
            self._storage.write(
                message, self._records.put(new.sk, new, when="#due = :was", was=old.due)
            )
        except ConditionFailedError:
            return False
        return True

    def cancel(self, reminders: list[Reminder], checks: Sequence[Write] = ()) -> None:
        """Remove reminders for good, so that a restore does not set them again."""
        for each in reminders:
            transact([self._records.delete(each.sk), *_closing(self._storage, each), *checks])
            note_erased(self._storage, REMINDERS.names(self._records.key(each.sk)))

    def finish(self, reminder: Reminder, due: int) -> None:
        """Remove one whose last time has come, unless it has been moved since."""
        if reminder.due <= due:
            self._records.delete(reminder.sk, when="#due = :was", was=reminder.due).try_to_apply()

    def fire(self, sk: str, due: int) -> Reminder | None:
        """Return the reminder, if it is still wanted at that time, and arrange its next time."""
        if not (reminder := self._records.get(sk)) or reminder.paused_at:
            return None
        if due == reminder.last:
            return reminder
        if due < reminder.due or due not in (reminder.due, next(reminder.after(due - 1), None)):
            return None  # It has been changed since this was scheduled.
        if reminder.repeats:
            was, following = reminder.due, next(reminder.after(max(due, time.time())), due)
            reminder = replace(reminder, due=following, last=due)
            if following > due:
                with contextlib.suppress(
                    ToolError
                ):  # That time has had its schedule since the last.
                    self._schedule(reminder)
            with contextlib.suppress(ConditionFailedError):  # It has just been cancelled or moved.
                transact(self._records.put(sk, reminder, when="#due = :was", was=was))
        return reminder

    def schedule_all(self) -> None:
        """Give a Scheduler that lacks them all their schedules. What is overdue fires once."""
        known = ("", *self._bot.channels)
        found = [self._set_back(each) for each in self.all() if each.channel in known]
        with ThreadPoolExecutor(SCHEDULED_AT_ONCE) as pool:
            list(pool.map(self._schedule, _soonest_first(found)))

    def _set_back(self, reminder: Reminder) -> Reminder:
        """Bring back a repeating one that fired while the clock was ahead, and was put off."""
        first = next(reminder.after(time.time() + EARLY_SECONDS), reminder.due)
        if not reminder.last or first >= reminder.due:
            return reminder
        earlier = replace(reminder, due=first, last=0, resets=reminder.resets + 1)
        with contextlib.suppress(ConditionFailedError):
            transact(self._records.put(earlier.sk, earlier, when="#due = :was", was=reminder.due))
        return earlier

    def _schedule(self, reminder: Reminder) -> None:
        """Schedule two times ahead, so that one lost firing does not end a repeating one."""
        session_id, queue = reminder.sender.session_id, Queue(self._bot.settings)
        channel = self._bot.channels.get(reminder.channel) or self._bot.channel_of(session_id)
        for due in reminder.coming(2):
            # Without its text or its author, so that erasing need not reach into the Scheduler.
            name = reminder.name_of(due)
            job = channel.job("reminder", session_id, name, reminder=reminder.sk, due=str(due))
            is_near = due - time.time() <= LONGEST_DELAY_SECONDS
            # The Scheduler may refuse a time that has passed. Either of the two will do.
            is_sent = False
            with contextlib.suppress(BotError):  # Then its schedule fires it, a little late.
                if is_near:
                    queue.send_after_a_delay(due, job)
                    is_sent = True
            try:
                queue.send_at(due, job)
            except BotError:
                if not is_sent or due > time.time():
                    raise
            if not is_near and reminder.kind != "reminder":
                countdown = replace(job, kind="countdown")
                queue.send_at(due - COUNTDOWN_SECONDS, countdown, own_group=True)


def _closing(storage: Storage, reminder: Reminder) -> list[Write]:
    """Return the writes that keep one that has rung from coming again, wherever it was sent."""
    linked = Links(storage).others(reminder.sender.account) if reminder.to else ()
    there = [each.session_id for each in linked if each.account == reminder.to]
    sessions = {reminder.sender.session_id, *there}
    return [RUNG.of(storage, each).delete(reminder.id) for each in sessions]


def _soonest_first(reminders: Iterable[Reminder]) -> list[Reminder]:
    return sorted(reminders, key=lambda each: each.due)
