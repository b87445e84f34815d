"""The bot's own events, and the secret links by which a phone subscribes to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from lambda_function.core.message import Sender
from lambda_function.features.reminders.repeats import Repeat
from lambda_function.services.dynamodb import Item
from lambda_function.storage.collection import Bookkeeping, Collection, Origin, Storage
from lambda_function.storage.spaces import Shelf

FOR_EVER = "9999"


@dataclass(frozen=True, kw_only=True)
class Event:
    id: str
    title: str
    start: str  # Its first time on the wall clock of its zone, in ISO 8601.
    zone: str
    seconds: int = 0  # Its length, if that is known.
    is_all_day: bool = False
    place: str = ""
    repeat: Repeat | None = None
    remind: int | None = None  # Minutes before it.
    reminder: str = ""  # The key of that reminder.
    changes: int = 0
    is_copied: bool = False  # Its text may come from a file or a page.

    @property
    def first(self) -> datetime:
        return datetime.fromisoformat(self.start).replace(tzinfo=ZoneInfo(self.zone))

    @property
    def length(self) -> timedelta:
        return timedelta(seconds=self.seconds)

    @property
    def key(self) -> str:
        """It begins with the last day, so that past events need not be read."""
        return f"{FOR_EVER if self.repeat else (self.first + self.length).date()}#{self.id}"

    def starts(self, since: datetime) -> Iterator[datetime]:
        """Yield the start of each of its times that is not over by then."""
        if self.is_all_day:  # Its days are the same in every zone.
            since = since.replace(tzinfo=self.first.tzinfo)
        since = since.astimezone(self.first.tzinfo) - (self.length or timedelta(seconds=1))
        if self.repeat:
            return self.repeat.after(since)
        return iter([self.first] if self.first > since else [])

    def starts_on(self, day: date, zone: str) -> list[datetime]:
        midnight = datetime.combine(day, time(), ZoneInfo(self.zone if self.is_all_day else zone))
        return [*takewhile(lambda each: each < midnight + timedelta(1), self.starts(midnight))]


@dataclass(frozen=True)
class Occurrence:
    """One time of an event, a feed's or our own, or of a reminder."""

    start: datetime  # In the asker's zone.
    end: datetime
    title: str
    is_all_day: bool = False
    place: str = ""
    mark: str = ""  # It has a phrase `mark_NAME`.
    id: str = ""

    def is_between(self, start: datetime, end: datetime) -> bool:
        return self.start < end and (self.end > start or self.start >= start)


@dataclass(frozen=True)
class Subscription:
    sender: Sender  # The feed shows what this person would see in this chat.


class _Events(Collection[Event]):
    def has_expired(self, storage: Storage, item: Item) -> bool:
        """RETENTION_DAYS counts from an event's end, and not from when it was added."""
        event = self.record(item)
        return not event.repeat and storage.is_expired((event.first + event.length).timestamp())


class _Subscriptions(Bookkeeping[Subscription]):
    def origin(self, item: Item) -> Origin:
        sender = self.record(item).sender
        return Origin(sender.session_id, sender.account, sender.message_id, sender.person_id)


EVENTS = _Events("event", Event, expires=False, title="events")
# By the digest of its secret.
SUBSCRIPTIONS = _Subscriptions("", Subscription, "everybody", "subscriptions", expires=False)

Entry = tuple[Shelf[Event], Event]


def events_on(shelves: list[Shelf[Event]], since: date) -> list[Entry]:
    """Return the events that may not be over on a day, in whatever zone."""
    first = f"{since - timedelta(2)}"
    return [(each, event) for each in shelves for _, event in each.records.items(first, "~")]
