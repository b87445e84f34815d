"""A session as one log of messages: the newest in its item, the older ones in archive pages."""

import contextlib
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from lambda_function.core.errors import SettingsError, StorageError
from lambda_function.core.settings import Settings
from lambda_function.core.text import json_bytes
from lambda_function.services.dynamodb import (
    ConditionFailedError,
    ItemTooLargeError,
    Table,
    Write,
    transact,
)
from lambda_function.storage import entries
from lambda_function.storage.entries import EXCERPT, Entry
from lambda_function.storage.state import FORMAT, Partition
from lambda_function.storage.windows import (
    Summary,
    Window,
    expiry,
    has_lapsed,
    is_expired,
    key_name,
)

ATTEMPTS = 20
MOVED_AT_ONCE = 200  # More would pass DynamoDB's 4 KB for an expression.
EXPORT_PAGE_BYTES = 500_000


class Session:
    def __init__(self, settings: Settings, session_id: str) -> None:
        if not settings.session_table:
            raise SettingsError("SESSION_TABLE is not set.")
        self.id = session_id
        self.settings = settings
        self.table = Table(settings.session_table)
        self.key = {key_name(self.table): session_id}
        self.state = Partition.of_session(settings, session_id)

    def window(self) -> Window:
        item = self.table.get(self.key)
        if item and has_lapsed(item, self.settings):
            # Now, or the next append would give its messages a new lease of life.
            with contextlib.suppress(ConditionFailedError):
                self.table.delete(self.key, when="#expireAt <= :now", now=time.time()).apply()
            item = self.table.get(self.key)
        return Window.from_item(item, self.settings) if item else Window()

    def live(self, batch: Sequence[Entry | None]) -> list[Entry]:
        return [e for e in batch if e and not is_expired(e.get("at"), self.settings)]

    def change(self, sets: str, more: str = "", *, when: str = "", **values: Any) -> Write:
        """An update of the item, with the bookkeeping that every one needs."""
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
        writes, lifetime, now = list(together_with), expiry(self.settings), {"at": int(time.time())}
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
        """How many of the oldest entries are due for the archive. Expired ones die there."""
        expired = [n for n, e in enumerate(window, 1) if is_expired(e.get("at"), self.settings)]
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
        """A write that takes something away. It fails if the item changed since it was read."""
        when, values = window.unchanged("epoch", "revision")
        return self.change(
            "#KubifuriEdits = :edits, #KubifuriSummary = :summary, #History = :history",
            when=when,
            edits=window.edits + 1,
            summary=asdict(summary),
            history=window.entries if history is None else history,
            **values,
        )

    def keep_summary(self, window: Window, summary: Summary) -> None:
        """Unless something was erased while it was being written, or a later one is there."""
        when, values = window.unchanged("epoch", "edits")
        if window.summary.text:
            when += " AND #KubifuriSummary.#end < :end"
        write = self.change(
            "#KubifuriSummary = :summary",
            when=when,
            summary=asdict(summary),
            end=summary.end,
            **values,
        )
        with contextlib.suppress(ConditionFailedError):
            write.apply()

    def _move(self, window: Window, count: int) -> None:
        epoch, end, moved = (
            window.epoch or _new_epoch(),
            window.archived + count,
            window.entries[:count],
        )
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
        lifetime = expiry(self.settings, moved[-1].get("at", 0))
        transact([trim, *self.state.put_document(_page_name(epoch, end), moved, **lifetime)])

    def read(
        self, start: int = 0, window: Window | None = None
    ) -> Iterator[tuple[int, list[Entry]]]:
        """The log from a position on: each position with the whole messages that it stands for."""
        for position, stored in self._stored(window or self.window(), start):
            for entry in self.live([stored]):
                mark = entries.extras_of(entry).get(EXCERPT)
                if not mark:
                    yield position, [entry]
                elif mark["first"]:
                    yield position, self.live(self.state.document(mark["of"]) or [entry])

    def page(self, start: int, window: Window) -> tuple[list[Entry], int | None]:
        """Some of the log, small enough for one response, and where to go on from."""
        found: list[Entry] = []
        size = 0
        for position, batch in self.read(start, window):
            size += json_bytes(batch)
            if found and size > EXPORT_PAGE_BYTES:
                return found, position
            found += batch
        return found, None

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
