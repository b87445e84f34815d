"""A session as one log of messages: the newest in its item, the older ones in archive pages."""

import json
import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

from lambda_function.core import entries
from lambda_function.core.entries import EXCERPT, Entry, as_items
from lambda_function.core.errors import SettingsError, StorageError
from lambda_function.core.records import FORMAT, check_format, decode, encode
from lambda_function.core.text import json_bytes
from lambda_function.services.dynamodb import (
    ConditionFailedError,
    Item,
    ItemTooLargeError,
    Table,
    Write,
    transact,
)
from lambda_function.services.telemetry import best_effort
from lambda_function.storage.collection import (
    ATTEMPTS,
    Bookkeeping,
    Records,
    Storage,
    whole_records,
)

MOVED_AT_ONCE = 200  # More would pass DynamoDB's 4 KB for an expression.
EXPORT_PAGE_BYTES = 500_000

Batch = list[Entry | None]  # A message that was removed leaves None, so that positions stay.


class _Batches(Bookkeeping[Batch]):
    def record(self, item: Any) -> Batch:
        return [each and Entry.from_item(each) for each in item]

    def sweep(self, storage: Storage, item: Item) -> None:
        """Take the expired messages out of a batch, and have it expire with its newest."""
        if not item["sk"].endswith("#000"):
            return
        records = self.of(storage, self.origin(item).session)
        key = item["sk"].partition("#")[2].removesuffix("#000")
        parts = records.stored(key)
        for _, stored in whole_records(self, parts):
            batch = self.record(stored)
            kept = [e if e and not storage.is_expired(e.at) else None for e in batch]
            expiry = self.expiry(storage, _written_at(kept))
            if not any(kept):
                self.remove(storage, parts)
            elif kept != batch or parts[0].get("expires_at") != expiry:
                first, *rest = records.replace(key, as_items(kept), at=_written_at(kept))
                with suppress(ConditionFailedError):  # An erase has changed it meanwhile.
                    transact([first.only_if("#json = :was", was=parts[0]["json"]), *rest])


PAGES = _Batches("page", list, erased="with_owner", is_large=True)
LARGE = _Batches("large", list, erased="with_owner", is_large=True)  # Too large for the window.
# When each session last changed, which spares a watcher the scan of them all.
ACTIVITY = Bookkeeping("session", dict, "owners", "activity", "never", days=3, backup="notes")
# Those times of the newest sessions, gathered before they expire.
NEWEST = Bookkeeping("newest", dict, "owners", "activity", "never", days=2.9, backup="no")
NEWEST_KEPT = 60


@dataclass(frozen=True)
class Summary:
    """A summary of the positions from `start` to `end`. `oldest` is the time of the first."""

    text: str = ""
    start: int = 0
    end: int = 0
    oldest: int = 0

    def forgotten(self) -> "Summary":
        return Summary(start=self.start, end=self.start)


@dataclass(frozen=True)
class Window:
    """A session's newest entries. `archived` others came before them."""

    entries: list[Entry] = field(default_factory=list)
    archived: int = 0
    summary: Summary = field(default_factory=Summary)
    epoch: str = ""  # New each time the item is made, so an erased past cannot come back.
    revision: int = 0
    edits: int = 0  # Counts removals, so that text which was read before one is not written back.

    @property
    def changed_at(self) -> float:
        """It is 0 if it is not known, as LangChain's own class writes no times."""
        return max((entry.at for entry in self.entries), default=0)

    @classmethod
    def from_item(cls, item: Item, storage: Storage) -> Self:
        check_format(item.get("KubifuriFormat", FORMAT))
        history = item.get("History")
        if not isinstance(history, list) or not all(map(_is_entry, history)):
            raise SettingsError(
                f"The session's item in {storage.settings.session_table} has no History as "
                "LangChain writes it."
            )
        summary = decode(Summary, item.get("KubifuriSummary", {}))
        return cls(
            [Entry.from_item(each) for each in history],
            item.get("KubifuriArchived", 0),
            summary.forgotten() if storage.is_expired(summary.oldest) else summary,
            item.get("KubifuriEpoch", ""),
            item.get("KubifuriRevision", 0),
            item.get("KubifuriEdits", 0),
        )

    def unchanged(self, *names: str) -> tuple[str, Item]:
        """Return a condition, with its values, that the named counters are as they were read."""
        values = {f"was_{name}": getattr(self, name) for name in names}
        clauses = [
            f"#Kubifuri{name.capitalize()} = :was_{name}"
            if getattr(self, name)
            else f"attribute_not_exists(#Kubifuri{name.capitalize()})"
            for name in names
        ]
        return " AND ".join(["attribute_exists(#History)", *clauses]), values


@dataclass(frozen=True)
class Appended:
    has_archived: bool
    is_summary_due: bool


class Session:
    def __init__(self, storage: Storage, session_id: str) -> None:
        if not storage.settings.session_table:
            raise SettingsError("SESSION_TABLE is not set.")
        self.id, self.storage, self.settings = session_id, storage, storage.settings
        self.table = Table(self.settings.session_table)
        self._pages, self._large = PAGES.of(storage, session_id), LARGE.of(storage, session_id)

    @property
    def key(self) -> Item:
        return {key_name(self.table): self.id}

    def window(self) -> Window:
        item = self.table.get(self.key)
        if item and has_lapsed(item, self.storage):
            # Now, or the next append would give its messages a new lease of life.
            self.delete_if_unchanged(item)
            item = self.table.get(self.key)
        return Window.from_item(item, self.storage) if item else Window()

    def delete_if_unchanged(self, item: Item) -> bool:
        """Delete the session's item, or return False if it has changed since it was read."""
        when = "attribute_not_exists(#KubifuriRevision) OR #KubifuriRevision = :same"
        same = item.get("KubifuriRevision", 0)
        return self.table.delete(self.key, when=when, same=same).try_to_apply()

    def live(self, batch: Sequence[Entry | None]) -> list[Entry]:
        return [entry for entry in batch if entry and not self.storage.is_expired(entry.at)]

    def append(
        self, batch: list[Entry], window: Window, together_with: Sequence[Write]
    ) -> Appended:
        """Add the batch in one transaction with other writes, and archive what no longer fits.

        One of those writes must fail if it is repeated, since botocore retries.
        """
        now = int(time.time())
        writes = [*together_with, *touch(self.storage, self.id)]
        batch = [replace(entry, at=now) for entry in batch]
        if not entries.fit_window(batch):
            name, short = entries.excerpt(batch)
            writes += self._large.put(name.removeprefix("large#"), as_items(batch))
            batch = short
        expiry = PAGES.expiry(self.storage, now)
        update = self._change(
            "#History = list_append(if_not_exists(#History, :empty), :batch)"
            + (", #expireAt = :expiry" if expiry else ""),
            "" if expiry else "REMOVE #expireAt",
            empty=[],
            batch=as_items(batch),
            expiry=expiry,
        )
        self._write_making_room([update, *writes])
        is_full = self._surplus(window.entries + batch) > 0
        if is_full:
            with best_effort("archiving failed"):  # The turn is safe, and the next one tries again.
                self.archive()
        return Appended(is_full, is_full or window.summary.end < window.archived)

    def archive(self, *, force: bool = False) -> None:
        """Move the oldest entries to pages, if the window is full."""
        for _ in range(ATTEMPTS):
            window = self.window()
            count = self._surplus(window.entries, force=force)
            if not count:
                return
            try:
                self._move(window, min(count, MOVED_AT_ONCE))
            except ConditionFailedError:
                return  # Another writer has just done it.
            if count <= MOVED_AT_ONCE:
                return
            force = True

    def start_afresh(self) -> None:
        """Archive the whole window and drop the summary, so that the model sees neither."""
        while (window := self.window()).entries:
            with suppress(ConditionFailedError):
                self._move(window, min(len(window.entries), MOVED_AT_ONCE))
        if window.archived:
            self._edit(window, Summary(start=window.archived, end=window.archived)).try_to_apply()

    def keep_summary(self, window: Window, summary: Summary) -> None:
        """Store a summary, unless something was erased meanwhile, or a later one is there."""
        when, values = window.unchanged("epoch", "edits")
        if window.summary.text:
            when += " AND #KubifuriSummary.#end < :end"
        sets, values = "#KubifuriSummary = :summary", values | {"summary": encode(summary)}
        self._change(sets, when=when, end=summary.end, **values).try_to_apply()

    def rewrite_window(self, change: Callable[[Sequence[Entry | None]], Batch]) -> None:
        def plan(window: Window) -> list[Write]:
            kept = [entry for entry in change(window.entries) if entry]
            return [self._edit(window, window.summary, kept)] if kept != window.entries else []

        self._write_as_planned(plan)

    def rewrite(self, change: Callable[[Sequence[Entry | None]], Batch]) -> None:
        """Change the whole log. The window goes first, so that any new page is of clean entries."""
        self.rewrite_window(change)
        for records in (self._large, self._pages):
            for key, batch in list(records.items()):
                if (kept := change(batch)) != batch:
                    self._replace_batch(records, key, batch, kept)

    def expire(self, item: Item) -> None:
        """Delete what RETENTION_DAYS has ended in the session's item, as a scan has read it."""
        times = [each.get("at", 0) for each in item["History"]]
        if any(map(self.storage.is_expired, times)):
            self.archive()  # They go with their page.
        if self.storage.is_expired(item.get("KubifuriSummary", {}).get("oldest")):
            self._write_as_planned(
                lambda window: [self._edit(window, window.summary)] if window.epoch else []
            )
        expiry = PAGES.expiry(self.storage, max(times, default=0))
        if times and item.get("expireAt") != expiry:
            change = "SET #expireAt = :expiry" if expiry else "REMOVE #expireAt"
            when, same = "#KubifuriRevision = :same", item["KubifuriRevision"]
            self.table.update(self.key, change, when=when, same=same, expiry=expiry).try_to_apply()

    def read(
        self, start: int = 0, window: Window | None = None
    ) -> Iterator[tuple[int, list[Entry]]]:
        """Yield each position from `start` on, with the whole messages that it stands for."""
        for position, entry in self._stored(window or self.window(), start):
            if position < start or not entry or self.storage.is_expired(entry.at):
                continue
            mark = entry.extras.get(EXCERPT)
            if not mark:
                yield position, [entry]
            elif mark["first"]:
                whole = self._large.get(mark["of"].removeprefix("large#"))
                yield position, self.live(whole or [entry])

    def log(self, window: Window | None = None) -> Iterator[Entry]:
        """Yield every whole message, the oldest first."""
        return (entry for _, batch in self.read(0, window) for entry in batch)

    def page(self, start: int, last: int | None = None) -> tuple[list[Entry], int | None]:
        """Return a response's worth of the log, or of its `last` messages, and where to go on."""
        window, skipped, size = self.window(), 0, 0
        if last is not None and not start:
            start, skipped = self._start_of_last(last, window)
        found: list[Entry] = []
        for position, batch in self.read(start, window):
            size += json_bytes(as_items(batch))
            if found and size > EXPORT_PAGE_BYTES:
                return found[skipped:], position
            found += batch
        return found[skipped:], None

    def _start_of_last(self, count: int, window: Window) -> tuple[int, int]:
        """Return the position of the `count`th message from the end, and how many to skip there.

        A position may stand for many messages, or for none, so they have to be read to be counted.
        """
        end, reach = window.archived + len(window.entries), count
        while count:
            wanted, start = count, max(0, end - reach)
            sizes = [(position, len(batch)) for position, batch in self.read(start, window)]
            for position, size in reversed(sizes):
                wanted -= size
                if wanted <= 0:
                    return position, -wanted
            if not start:
                return 0, 0
            reach *= 2
        return end, 0

    def _stored(self, window: Window, start: int) -> Iterator[tuple[int, Entry | None]]:
        """Yield the entries with their positions, from the page that has `start` on."""
        if start < window.archived:
            first, last = (_page_key(window.epoch, end) for end in (start + 1, window.archived + 1))
            for key, page in self._pages.items(first, last):
                yield from enumerate(page, int(key.rpartition("#")[2]) - len(page))
        yield from enumerate(window.entries, window.archived)

    def _surplus(self, window: list[Entry], *, force: bool = False) -> int:
        """Count the oldest entries that are due for the archive. Expired ones die there."""
        expired = [n for n, entry in enumerate(window, 1) if self.storage.is_expired(entry.at)]
        return max([entries.overflow(window, self.settings.window_bytes, force=force), *expired])

    def _change(self, sets: str, more: str = "", *, when: str = "", **values: Any) -> Write:
        """Return an update of the item, with the bookkeeping that every one needs."""
        return self.table.update(
            self.key,
            f"SET {sets}, #KubifuriEpoch = if_not_exists(#KubifuriEpoch, :epoch),"
            f" #KubifuriFormat = :format {more} ADD #KubifuriRevision :one",
            when=when,
            **{"epoch": _new_epoch(), "format": FORMAT, "one": 1, **values},
        )

    def _edit(self, window: Window, summary: Summary, history: list[Entry] | None = None) -> Write:
        """Return a write that takes something away, and fails if the item has changed."""
        when, values = window.unchanged("epoch", "revision")
        return self._change(
            "#KubifuriEdits = :edits, #KubifuriSummary = :summary, #History = :history",
            when=when,
            edits=window.edits + 1,
            summary=encode(summary),
            history=as_items(window.entries if history is None else history),
            **values,
        )

    def _move(self, window: Window, count: int) -> None:
        epoch = window.epoch or _new_epoch()
        end, moved = window.archived + count, window.entries[:count]
        # Highest first, as emulators remove one at a time where DynamoDB removes all at once.
        places = ", ".join(f"#History[{index}]" for index in reversed(range(count)))
        when, values = window.unchanged("epoch", "archived", "edits")
        trim = self._change(
            "#KubifuriArchived = :end",
            f"REMOVE {places}",
            when=f"{when} AND size(#History) >= :count",
            end=end,
            count=count,
            epoch=epoch,
            **values,
        )
        page = self._pages.put(_page_key(epoch, end), as_items(moved), at=_written_at(moved))
        transact([trim, *page])

    def _replace_batch(self, records: Records[Batch], key: str, old: Batch, new: Batch) -> None:
        writes = records.replace(key, as_items(new), at=_written_at(old))
        if _said(new) == _said(old):
            transact(writes)
        else:  # The summary may tell of what has gone. It is written again from what is left.
            self._write_as_planned(lambda w: [self._edit(w, w.summary.forgotten()), *writes])

    def _write_making_room(self, writes: list[Write]) -> None:
        for _ in range(ATTEMPTS):
            try:
                return transact(writes)
            except ItemTooLargeError:
                self.archive(force=True)
        raise StorageError("The session stayed too full to take another message.")

    def _write_as_planned(self, plan: Callable[[Window], list[Write]]) -> None:
        for _ in range(ATTEMPTS):
            with suppress(ConditionFailedError):
                if writes := plan(self.window()):
                    transact(writes)
                return
        raise StorageError("The session is too busy to be changed. Try again.")


def touch(storage: Storage, session_id: str) -> list[Write]:
    """Return the write that tells watchers of a change in a session."""
    return ACTIVITY.of(storage).put(session_id, {"at": time.time()})


def newest_sessions(storage: Storage, *, drops_the_gone: bool = False) -> dict[str, float]:
    """Return when the newest sessions last changed, in that order. Only a first call scans all."""
    if known := NEWEST.of(storage).get():
        times = dict(json.loads(known["times"]))
    else:
        table = Table(storage.settings.session_table)
        times = {item[key_name(table)]: _changed_at(item, storage) for item in table.scan_all()}
    if known and drops_the_gone:
        sessions = (Session(storage, id) for id in times)
        times = {each.id: times[each.id] for each in sessions if each.table.get(each.key)}
    times |= {id: each["at"] for id, each in ACTIVITY.of(storage).items()}
    newest = sorted(times.items(), key=lambda pair: -pair[1])[:NEWEST_KEPT]
    transact(NEWEST.of(storage).put("", {"times": json.dumps(newest)}))
    return dict(newest)


def _changed_at(item: Item, storage: Storage) -> float:
    with suppress(SettingsError):  # Opening it will say what is wrong.
        return Window.from_item(item, storage).changed_at
    return 0


def scan_sessions(storage: Storage, after: str) -> tuple[dict[str, Item], str | None]:
    """Return some sessions' items by id, in no order, and the id to go on after."""
    table = Table(storage.settings.session_table)
    name = key_name(table)
    items, last = table.scan({name: after} if after else None)
    live = {item[name]: item for item in items if not has_lapsed(item, storage)}
    return live, last[name] if last else None


def has_lapsed(item: Item, storage: Storage) -> bool:
    """Return whether all of a session has expired. RETENTION_DAYS may have changed since."""
    history = item.get("History")
    newest = history[-1] if isinstance(history, list) and history else None
    if isinstance(newest, dict) and newest.get("at"):
        return storage.is_expired(newest["at"])
    return bool(storage.settings.retention_days) and item.get("expireAt", math.inf) <= time.time()


@cache
def key_name(table: Table) -> str:
    description = table.describe()
    keys = [key["AttributeName"] for key in description["KeySchema"]]
    types = {a["AttributeName"]: a["AttributeType"] for a in description["AttributeDefinitions"]}
    if len(keys) != 1 or types[keys[0]] != "S":
        found = " and ".join(f"{key} ({types[key]})" for key in keys)
        raise SettingsError(
            f"The table {table.name} is keyed by {found}. SESSION_TABLE needs one key, a string."
        )
    return str(keys[0])


def _is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and "type" in entry and isinstance(entry.get("data"), dict)


def _written_at(batch: Sequence[Entry | None]) -> int:
    return max((entry.at for entry in batch if entry), default=0)


def _said(batch: Batch) -> list[Entry]:
    return [entry for entry in batch if entry and entry.type != "tool"]


def _new_epoch() -> str:
    return uuid.uuid4().hex[:12]


def _page_key(epoch: str, end: int) -> str:
    return f"{epoch}#{end:012d}"
