"""Collections: every record in StateTable belongs to one, which says whose it is.

Erasing, expiry, exports and backups walk the collections, so a feature needs no code for them.
"""

import json
import math
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, cast

from lambda_function.core.bot import Bot
from lambda_function.core.errors import SettingsError, StorageError, ToolError
from lambda_function.core.message import Message
from lambda_function.core.records import FORMAT, check_format, decode, encode
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest, to_json
from lambda_function.services.dynamodb import ConditionFailedError, Item, Table, Write, transact
from lambda_function.services.s3 import Bucket
from lambda_function.storage.fence import Fence

if TYPE_CHECKING:  # A webhook needs neither.
    from lambda_function.core.turn import Turn

PART_BYTES = 350_000
DAY_SECONDS = 86_400
REDELIVERY_DAYS = 15  # A dead-letter queue can hand a message back for 14.
ATTEMPTS = 20
PARTITIONS = {"chat": "session", "person": "person", "space": "space"}

T = TypeVar("T")

Owner = Literal[
    "space",  # The group in which it is made. In a private chat, the person.
    "person",  # An account, or else an API conversation that gave no `user_id`.
    "chat",
    "owners",
    "everybody",
]
Erased = Literal[
    "with_origin",  # With the message that it came from, and with its owner.
    "as_a_copy",  # The same, and also when its author erases their records in another chat.
    "with_anything",  # It may quote anyone, so it goes with any erase in its chat.
    "with_owner",  # Only when its whole chat, or its person, is erased.
    "never",
]
Backup = Literal["data", "notes", "no"]  # A restore never puts notes over the bot's own.


@dataclass(frozen=True)
class Origin:
    """The message that a record came from, and the person whose `/forget` takes it."""

    session: str
    author: str
    message_id: str
    person: str


@dataclass(frozen=True, eq=False)
class Collection(Generic[T]):
    """One kind of record. Declare it in a `store.py` or a `feature.py`, where the bot looks."""

    name: str  # Its items' `sk` is the name, then `#` and the key if there is one.
    kind: type[T]  # A dataclass, or `dict` for plain attributes.
    owner: Owner = "space"
    partition: str = "shared"  # The `pk` of what is the owners' or everybody's.
    erased: Erased = "with_origin"
    expires: bool = True  # After RETENTION_DAYS.
    days: float = 0  # If set, it lasts no longer than this.
    backup: Backup = "data"
    is_large: bool = False  # A record is stored as JSON, over as many items as it needs.
    is_listed: bool = True  # It is counted before an erase, and exported.
    title: str = ""  # Its name there, if not the same.

    def __post_init__(self) -> None:
        kinds = ["space", "person"] if self.owner == "space" else [self.owner]
        for kind in kinds:
            _declared[PARTITIONS.get(kind, self.partition), self.name] = self

    def put(self, turn: "Turn", key: str, record: T) -> None:
        """Keep a record for the turn's asker, unless an erase has overtaken the turn."""
        self._reached_by(turn)[0].save(turn.cause, key, record)

    def get(self, turn: "Turn", key: str) -> T | None:
        found = (each.get(key) for each in self._reached_by(turn))
        return next((record for record in found if record is not None), None)

    def all(self, turn: "Turn", start: str = "") -> dict[str, T]:
        """Return, by key, the records that the turn's asker can see and whose keys start so."""
        every = reversed(self._reached_by(turn))
        return {key: record for each in every for key, record in each.items(start)}

    def delete(self, turn: "Turn", key: str) -> None:
        reached = self._reached_by(turn)
        items = [item for each in reached for item in each.stored(key)]
        self.remove(turn.storage, items)

    def of(self, storage: "Storage", owner_id: str = "") -> "Records[T]":
        """Return the records of one chat, person or space."""
        start = PARTITIONS.get(self.owner, self.partition)
        return Records(self, storage, f"{start}#{owner_id}" if owner_id else start)

    def record(self, item: Item) -> T:
        if self.kind is dict:
            return cast(T, item)
        return decode(self.kind, item)

    def origin(self, item: Item) -> Origin:
        start, _, owner_id = item["pk"].partition("#")
        session = owner_id if start == "session" else item.get("session", "")
        person = owner_id if start == "person" else ""
        return Origin(session, item.get("author", person), item.get("message_id", ""), person)

    def names(self, item: Item) -> list[tuple[str, ...]]:
        """Return what tells a record in a backup, where it may have had another key."""
        return [("record", item["pk"], item["sk"])]

    def forget_in_histories(self, bot: "Bot", items: list[Item]) -> None:
        """Called when a person has records removed, and the messages that they came from stay."""

    def remove(self, storage: "Storage", items: list[Item]) -> None:
        """Delete stored items. A collection that keeps something elsewhere deletes that too."""
        storage.table.delete_all([key_of(item) for item in items])

    def erase_around(self, storage: "Storage", item: Item) -> None:
        """Clean an item that stays, when other messages of its chat are erased."""

    def expiry(self, storage: "Storage", written_at: float) -> int | None:
        """Return when a record that was written then must go, if ever."""
        retention = storage.settings.retention_days if self.expires and written_at else 0
        days = min(filter(None, [self.days, retention]), default=0)
        return int((written_at or time.time()) + days * DAY_SECONDS) if days else None

    def has_expired(self, storage: "Storage", item: Item) -> bool:
        """DynamoDB keeps an expired item for up to two days, and RETENTION_DAYS can change."""
        if self.expires and storage.is_expired(item.get("at")):
            return True
        is_due = item.get("expires_at", math.inf) <= time.time()
        return is_due and not self._follows_the_setting(item)

    def sweep(self, storage: "Storage", item: Item) -> None:
        """Delete an item that has expired, or make its expiry follow RETENTION_DAYS."""
        if self.has_expired(storage, item):
            now = storage.table.get(key_of(item))  # It may have been written since the scan.
            if now and self.has_expired(storage, now):
                self.remove(storage, [now])
        elif self._follows_the_setting(item):
            expiry = self.expiry(storage, item.get("at", 0))
            if item.get("expires_at") != expiry:
                change = "SET #expires_at = :expiry" if expiry else "REMOVE #expires_at"
                when = "attribute_exists(#pk)"
                storage.table.update(key_of(item), change, when=when, expiry=expiry).try_to_apply()

    def _follows_the_setting(self, item: Item) -> bool:
        return not self.days and ("at" in item or not self.expires)

    def _reached_by(self, turn: "Turn") -> "list[Records[T]]":
        """Return where the asker's records are. New ones go into the first."""
        storage, chat, person = turn.storage, turn.cause.chat, turn.cause.person
        if self.owner == "chat":
            return [self.of(storage, chat.session_id)]
        if self.owner == "owners" and not person.is_owner:
            raise ToolError("Only an owner may use these records.")
        if self.owner in ("owners", "everybody"):
            return [self.of(storage)]
        if self.owner == "space" and chat.is_group:
            return [self.of(storage, chat.room)]
        return [Records(self, storage, f"person#{each}") for each in person.ids]


@dataclass(frozen=True, eq=False)
class Bookkeeping(Collection[T]):
    """Records that the bot keeps for its own work, and does not show to people."""

    owner: Owner = "chat"
    is_listed: bool = False


@dataclass(frozen=True)
class Records(Generic[T]):
    """One owner's records in a collection. A method that returns writes does not apply them."""

    collection: Collection[T]
    storage: "Storage"
    pk: str

    def key(self, key: str = "") -> Item:
        return {"pk": self.pk, "sk": "#".join(filter(None, [self.collection.name, key]))}

    def place(self, key: str = "") -> tuple[Table, Item]:
        return self.storage.table, self.key(key)

    def get(self, key: str = "") -> T | None:
        return next((record for _, record in self._read(self.stored(key))), None)

    def all(self, start: str = "") -> list[T]:
        return [record for _, record in self.items(start)]

    def items(self, start: str = "", last: str = "") -> Iterator[tuple[str, T]]:
        """Yield the keys and the records from `start` to `last`, or else those that start so."""
        prefix = f"{self.collection.name}#".lstrip("#")
        return self._read(self.storage.table.query(self.pk, prefix + start, last and prefix + last))

    def some(self, start: str, count: int) -> list[T]:
        """Return the first few whose keys start so. None of them may be large."""
        found = self.storage.table.query(self.pk, f"{self.collection.name}#{start}", most=count)
        return [record for _, record in islice(self._read(found), count)]

    def stored(self, key: str = "") -> list[Item]:
        """Return the items that hold one record, even if it has expired."""
        if self.collection.is_large:
            return list(self.storage.table.query(self.pk, f"{self.key(key)['sk']}#"))
        item = self.storage.table.get(self.key(key))
        return [item] if item else []

    def save(self, cause: Message, key: str, record: T) -> None:
        is_personal = self.pk.startswith("person#")
        self.storage.write(cause, self.replace(key, record, cause), personal=is_personal)

    def put(
        self,
        key: str,
        record: T,
        cause: Message | None = None,
        *,
        at: float | None = None,
        when: str = "",
        **values: Any,
    ) -> list[Write]:
        """Return the writes that store a record with its origin, its time and its expiry."""
        collection, table = self.collection, self.storage.table
        fields = encode(record)
        own = {} if collection.is_large else fields
        written_at = own.get("at", int(time.time()) if at is None else at)
        stamps: Item = {"format": FORMAT}
        if collection.expires:
            stamps["at"] = written_at
        if expiry := collection.expiry(self.storage, written_at):
            stamps["expires_at"] = expiry
        holder: list[Write] = []
        if cause and collection.erased in ("with_origin", "as_a_copy"):
            stamps |= {"author": cause.person.account, "message_id": cause.external_id}
            if collection.owner != "chat":
                stamps["session"] = cause.chat.session_id
                holder = self._note_holder(cause.chat.session_id)
        if not collection.is_large:
            return [table.put(stamps | own | self.key(key), when=when, **values), *holder]
        parts = _parts(to_json(fields))
        stamps["parts"] = len(parts)
        return holder + [
            table.put(stamps | {"json": part} | self.key(f"{key}#{index:03d}".lstrip("#")))
            for index, part in enumerate(parts)
        ]

    def replace(
        self, key: str, record: T, cause: Message | None = None, *, at: float | None = None
    ) -> list[Write]:
        """Like `put`, but also delete the parts that a larger record had."""
        writes = self.put(key, record, cause, at=at)
        if self.collection.is_large:
            spare = self.stored(key)[len(_parts(to_json(encode(record)))) :]
            writes += [self.storage.table.delete(key_of(item)) for item in spare]
        return writes

    def update(self, key: str, change: str, *, when: str = "", **values: Any) -> Write:
        return self.storage.table.update(self.key(key), change, when=when, **values)

    def upsert(
        self, key: str, sets: str, adds: str = "", *, when: str = "", **values: Any
    ) -> Write:
        """Return an update that makes the item if it is not there, and renews its expiry."""
        expiry = self.collection.expiry(self.storage, time.time())
        stamps = "#format = :format, #expires_at = :expiry" if expiry else "#format = :format"
        change = f"SET {', '.join(filter(None, [sets, stamps]))}" + (f" ADD {adds}" if adds else "")
        return self.update(key, change, when=when, format=FORMAT, expiry=expiry, **values)

    def delete(self, key: str = "", *, when: str = "", **values: Any) -> Write:
        return self.storage.table.delete(self.key(key), when=when, **values)

    def clear(self, start: str = "") -> None:
        found = self.storage.table.query(self.pk, f"{self.collection.name}#{start}".lstrip("#"))
        self.collection.remove(self.storage, list(found))

    def drop_expired(self, start: str) -> None:
        for item in self.storage.table.query(self.pk, f"{self.collection.name}#{start}"):
            if self.collection.has_expired(self.storage, item):
                self.collection.sweep(self.storage, item)

    def _note_holder(self, session_id: str) -> list[Write]:
        kind, _, owner_id = self.pk.partition("#")
        if kind not in ("person", "space"):
            return []
        return HOLDERS.of(self.storage, session_id).put(
            digest(owner_id), Holder(**{kind: owner_id})
        )

    def _read(self, items: Iterable[Item]) -> Iterator[tuple[str, T]]:
        live = (item for item in items if not self.collection.has_expired(self.storage, item))
        for sk, fields in whole_records(self.collection, live):
            key = sk.removeprefix(self.collection.name).removeprefix("#")
            yield key, self.collection.record(fields)


@dataclass(frozen=True)
class Holder:
    """A person or a space that has records from a chat. By it, erasing the chat finds them."""

    person: str = ""
    space: str = ""

    @property
    def pk(self) -> str:
        return f"space#{self.space}" if self.space else f"person#{self.person}"


class Storage:
    """StateTable and the bucket, for one invocation."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.bucket = settings, Bucket(settings.media_bucket)

    @property
    def table(self) -> Table:
        if not self.settings.state_table:
            raise SettingsError("STATE_TABLE is not set.")
        return Table(self.settings.state_table)

    @property
    def fence(self) -> Fence:
        return Fence(self.table, days_from_now(REDELIVERY_DAYS))

    def write(self, cause: Message, writes: list[Write], *, personal: bool = False) -> None:
        """Apply what a message causes, all or nothing, unless an erase has overtaken it.

        `personal` records belong to its author, so erasing that person anywhere stops them too.
        """
        transact([*writes, *self.fence.checks(cause, personal=personal)])

    def write_with_lock(
        self, cause: Message, lock: str, plan: Callable[[], list[Write]], *, personal: bool = False
    ) -> None:
        """Apply writes that depend on what `plan` has read, such as one that must keep to a cap.

        If another writer with the same `lock` came between, `plan` is called again.
        """
        locks = LOCKS.of(self, digest(lock))
        for _ in range(ATTEMPTS):
            seen = "".join(item["token"] for item in locks.stored())
            when = "#token = :seen" if seen else "attribute_not_exists(#pk)"
            taken = locks.put("", {"token": uuid.uuid4().hex}, when=when, seen=seen)
            with suppress(ConditionFailedError):
                return self.write(cause, [*taken, *plan()], personal=personal)
        raise StorageError("Too many requests are changing this at once. Try again.")

    def lock_token(self, lock: str) -> str:
        """Return what changes with each write under the lock, or "" if one is being made."""
        locks, token = LOCKS.of(self, digest(lock)), uuid.uuid4().hex
        if seen := locks.stored():
            return str(seen[0]["token"])
        [first] = locks.put("", {"token": token}, when="attribute_not_exists(#pk)")
        return token if first.try_to_apply() else ""

    def new_token(self, lock: str) -> list[Write]:
        """Return the write by which a change that needs no lock tells those that hold it."""
        return LOCKS.of(self, digest(lock)).put("", {"token": uuid.uuid4().hex})

    def is_expired(self, written_at: float | None) -> bool:
        """Return whether RETENTION_DAYS has run out for what was written then."""
        days = self.settings.retention_days
        return bool(days and written_at and written_at + days * DAY_SECONDS <= time.time())


def collections() -> list[Collection[Any]]:
    return list(dict.fromkeys(_declared.values()))


def collection_of(pk: str, sk: str) -> Collection[Any] | None:
    """Return the collection of a stored item, or None if this release has none for it."""
    partition = pk.partition("#")[0]
    return _declared.get((partition, sk.partition("#")[0])) or _declared.get((partition, ""))


def whole_records(collection: Collection[Any], items: Iterable[Item]) -> Iterator[tuple[str, Any]]:
    """Yield each record's `sk` and fields. A large one that lacks a part is being erased."""
    if not collection.is_large:
        for item in items:
            check_format(item.get("format", FORMAT))
            yield item["sk"], item
        return
    for sk, group in groupby(items, lambda item: str(item["sk"].rpartition("#")[0])):
        parts = list(group)
        check_format(parts[0].get("format", FORMAT))
        if len(parts) == parts[0]["parts"]:
            yield sk, json.loads("".join(part["json"] for part in parts))


def key_of(item: Item) -> Item:
    return {"pk": item["pk"], "sk": item["sk"]}


def days_from_now(days: float) -> int:
    return int(time.time() + days * DAY_SECONDS)


def _parts(text: str) -> list[str]:
    parts = []
    while text:
        parts.append(text[:PART_BYTES].encode()[:PART_BYTES].decode(errors="ignore"))
        text = text[len(parts[-1]) :]
    return parts


_declared: dict[tuple[str, str], Collection[Any]] = {}  # By the starts of `pk` and `sk`.

HOLDERS = Bookkeeping("person", Holder, erased="with_owner", expires=False, backup="notes")
LOCKS = Bookkeeping("lock", dict, "owners", "lock", "never", expires=False, days=1, backup="no")
for _owner in ("chat", "person"):  # The fence's markers.
    Bookkeeping(
        "erased", dict, _owner, erased="never", expires=False, days=REDELIVERY_DAYS, backup="notes"
    )
