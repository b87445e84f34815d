"""A session as one log of messages: the newest in its item, the older ones in archive pages."""

import contextlib
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from lambda_function.core.errors import SettingsError, StorageError
from lambda_function.core.records import FORMAT, encode
from lambda_function.core.text import json_bytes
from lambda_function.services.dynamodb import (
    ConditionFailedError,
    ItemTooLargeError,
    Table,
    Write,
    transact,
)
from lambda_function.storage import entries
from lambda_function.storage.activity import Activity
from lambda_function.storage.entries import EXCERPT, Entry
from lambda_function.storage.tables import ATTEMPTS, Storage
from lambda_function.storage.windows import Summary, Window, has_lapsed, key_name

MOVED_AT_ONCE = 200  # More would pass DynamoDB's 4 KB for an expression.
EXPORT_PAGE_BYTES = 500_000


class Session:
    def __init__(self, storage: Storage, session_id: str) -> None:
        settings = storage.settings
        if not settings.session_table:
            raise SettingsError("SESSION_TABLE is not set.")
        self.id = session_id
        self.storage, self.settings = storage, settings
        self.table = Table(settings.session_table)
        self.key = {key_name(self.table): session_id}
        self.state = storage.of_session(session_id)

    def window(self) -> Window:
        item = self.table.get(self.key)
        if item and has_lapsed(item, self.settings):
            # Now, or the next append would give its messages a new lease of life.
            with contextlib.suppress(ConditionFailedError):
                self.table.delete(self.key, when="#expireAt <= :now", now=time.time()).apply()
            item = self.table.get(self.key)
        return Window.from_item(item, self.storage) if item else Window()

    def live(self, batch: Sequence[Entry | None]) -> list[Entry]:
        return [e for e in batch if e and not self.storage.is_expired(e.get("at"))]

    def change(self, sets: str, more: str = "", *, when: str = "", **values: Any) -> Write:
        """Return an update of the item, with the bookkeeping that every one needs."""
        return self.table.update(
            self.key,
            f"SET {sets}, #KubifuriEpoch = if_not_exists(#KubifuriEpoch, :epoch),"
            f" #KubifuriFormat = :format {more} ADD #KubifuriRevision :one",
            when=when,
            **{"epoch": _new_epoch(), "format": FORMAT, "one": 1, **values},
        )

    def append(self, batch: list[Entry], together_with: Sequence[Write]) -> list[Entry]:
        """Add the batch in one piece, atomically with other writes. Return what the window got.

        One of those writes must fail if it is repeated, since boto3 retries.
        """
        writes, lifetime, now = list(together_with), self.storage.expiry(), {"at": int(time.time())}
        writes.append(Activity(self.storage).touch(self.id))
        batch = [entry | now for entry in batch]
        if not entries.fit_window(batch):
            name, short = entries.excerpt(batch)
            writes += self.state.put_document(name, batch, **lifetime)
            batch = [entry | now for entry in short]
        update = self.change(
            "#History = list_append(if_not_exists(#History, :empty), :batch)"
            + (", #expireAt = :expires_at" if lifetime else ""),
            "" if lifetime else "REMOVE #expireAt",
            empty=[],
            batch=batch,
            **lifetime,
        )
        for _ in range(ATTEMPTS):
            try:
                transact([update, *writes])
            except ItemTooLargeError:
                self.archive(force=True)
            else:
                return batch
        raise StorageError("The session stayed too full to take another message.")

    def surplus(self, window: list[Entry], *, force: bool = False) -> int:
        """Count the oldest entries that are due for the archive. Expired ones die there."""
        expired = [n for n, e in enumerate(window, 1) if self.storage.is_expired(e.get("at"))]
        return max([entries.overflow(window, self.settings.window_bytes, force=force), *expired])

    def archive(self, *, force: bool = False) -> None:
        """Move the oldest entries to pages, if the window is full."""
        for _ in range(ATTEMPTS):
            window = self.window()
            count = self.surplus(window.entries, force=force)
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
            with contextlib.suppress(ConditionFailedError):
                self._move(window, min(len(window.entries), MOVED_AT_ONCE))
        if window.archived:
            with contextlib.suppress(ConditionFailedError):
                self.edit(window, Summary(start=window.archived, end=window.archived)).apply()

    def edit(self, window: Window, summary: Summary, history: list[Entry] | None = None) -> Write:
        """Return a write that takes something away, and fails if the item has changed."""
        when, values = window.unchanged("epoch", "revision")
        return self.change(
            "#KubifuriEdits = :edits, #KubifuriSummary = :summary, #History = :history",
            when=when,
            edits=window.edits + 1,
            summary=encode(summary),
            history=window.entries if history is None else history,
            **values,
        )

    def keep_summary(self, window: Window, summary: Summary) -> None:
        """Store a summary, unless something was erased meanwhile, or a later one is there."""
        when, values = window.unchanged("epoch", "edits")
        if window.summary.text:
            when += " AND #KubifuriSummary.#end < :end"
        write = self.change(
            "#KubifuriSummary = :summary",
            when=when,
            summary=encode(summary),
            end=summary.end,
            **values,
        )
        with contextlib.suppress(ConditionFailedError):
            write.apply()

    def _move(self, window: Window, count: int) -> None:
        epoch = window.epoch or _new_epoch()
        end, moved = window.archived + count, window.entries[:count]
        # Highest first, as emulators remove one at a time where DynamoDB removes all at once.
        places = ", ".join(f"#History[{index}]" for index in reversed(range(count)))
        when, values = window.unchanged("epoch", "archived", "edits")
        trim = self.change(
            "#KubifuriArchived = :end",
            f"REMOVE {places}",
            when=f"{when} AND size(#History) >= :count",
            end=end,
            count=count,
            epoch=epoch,
            **values,
        )
        lifetime = self.storage.expiry(moved[-1].get("at", 0))
        transact([trim, *self.state.put_document(_page_name(epoch, end), moved, **lifetime)])

    def read(
        self, start: int = 0, window: Window | None = None
    ) -> Iterator[tuple[int, list[Entry]]]:
        """Yield each position from `start` on, with the whole messages that it stands for."""
        for position, stored in self._stored(window or self.window(), start):
            for entry in self.live([stored]):
                mark = entries.kwargs_of(entry).get(EXCERPT)
                if not mark:
                    yield position, [entry]
                elif mark["first"]:
                    yield position, self.live(self.state.document(mark["of"]) or [entry])

    def log(self, window: Window | None = None) -> Iterator[Entry]:
        """Yield every whole message, the oldest first."""
        return (entry for _, batch in self.read(0, window) for entry in batch)

    def page(self, start: int, window: Window) -> tuple[list[Entry], int | None]:
        """Return some of the log, small enough for one response, and where to go on from."""
        found: list[Entry] = []
        size = 0
        for position, batch in self.read(start, window):
            size += json_bytes(batch)
            if found and size > EXPORT_PAGE_BYTES:
                return found, position
            found += batch
        return found, None

    def start_of_last(self, count: int, window: Window) -> tuple[int, int]:
        """Return the position of the `count`th message from the end, and how many to skip there.

        A position may stand for many messages, or for none, so they have to be read to be counted.
        """
        end, reach = window.archived + len(window.entries), count
        while count:
            wanted, start = count, max(0, end - reach)
            sizes = [(position, len(batch)) for position, batch in self.read(start, window)]
            for position, size in reversed(sizes):
                if (wanted := wanted - size) <= 0:
                    return position, -wanted
            if not start:
                return 0, 0
            reach *= 2
        return end, 0

    def _stored(self, window: Window, start: int) -> Iterator[tuple[int, Entry | None]]:
        if start < window.archived:
            first, last = (
                _page_name(window.epoch, end) for end in (start + 1, window.archived + 1)
            )
            for name, page in self.state.documents(first, last):
                yield from _numbered(page, int(name.rpartition("#")[2]) - len(page), start)
        yield from _numbered(window.entries, window.archived, start)


def _new_epoch() -> str:
    return uuid.uuid4().hex[:12]


def _page_name(epoch: str, end: int) -> str:
    return f"page#{epoch}#{end:012d}"


def _numbered(page: list[Entry], first: int, start: int) -> Iterator[tuple[int, Entry]]:
    return ((position, entry) for position, entry in enumerate(page, first) if position >= start)
