"""A session as one log of messages: the newest in its item, the older ones in archive pages."""

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from lambda_function.errors import SettingsError, StorageError
from lambda_function.services.dynamodb import (
    ConditionFailedError,
    ItemTooLargeError,
    Table,
    Write,
    transact,
)
from lambda_function.settings import Settings
from lambda_function.storage import entries
from lambda_function.storage.entries import EXCERPT, Entry
from lambda_function.storage.state import FORMAT, Partition, check_format
from lambda_function.text import json_bytes

ATTEMPTS = 20
MOVED_AT_ONCE = 200  # More would pass DynamoDB's 4 KB for an expression.
EXPORT_PAGE_BYTES = 500_000
HOLD_TEXT = ("page#", "large#", "answer#")


@dataclass(frozen=True)
class Window:
    """The session's item. `archived` entries came before these."""

    entries: list[Entry] = field(default_factory=list)
    archived: int = 0
    epoch: str = ""  # New each time the item is made, so an erased past cannot come back.
    revision: int = 0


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


class Session:
    def __init__(self, settings: Settings, session_id: str) -> None:
        if not settings.session_table:
            raise SettingsError("SESSION_TABLE is not set.")
        self._table = Table(settings.session_table)
        self._window_bytes = settings.window_bytes
        self.key = {key_name(self._table): session_id}
        self.state = Partition.of_session(settings, session_id)

    def window(self) -> Window:
        item = self._table.get(self.key)
        if item is None:
            return Window()
        check_format(item.get("KubifuriFormat", FORMAT))
        history = item.get("History")
        if not isinstance(history, list) or not all(map(_is_entry, history)):
            raise SettingsError(
                f"The session's item in {self._table.name} has no History as LangChain writes it."
            )
        return Window(
            history,
            item.get("KubifuriArchived", 0),
            item.get("KubifuriEpoch", ""),
            item.get("KubifuriRevision", 0),
        )

    def append(self, batch: list[Entry], together_with: Sequence[Write]) -> list[Entry]:
        """Add the batch in one piece, atomically with other writes. Return what the window got.

        One of those writes must fail if it is repeated, since boto3 retries.
        """
        writes = list(together_with)
        if not entries.fit_window(batch):
            name, short = entries.excerpt(batch)
            writes += self.state.put_document(name, batch)
            batch = short
        update = self._table.update(
            self.key,
            "SET #History = list_append(if_not_exists(#History, :empty), :batch),"
            " #KubifuriEpoch = if_not_exists(#KubifuriEpoch, :epoch), #KubifuriFormat = :format"
            " ADD #KubifuriRevision :one",
            empty=[],
            batch=batch,
            epoch=_new_epoch(),
            format=FORMAT,
            one=1,
        )
        for _ in range(ATTEMPTS):
            try:
                transact([update, *writes])
            except ItemTooLargeError:
                self.archive(force=True)
            else:
                return batch
        raise StorageError("The session stayed too full to take another message.")

    def archive(self, *, force: bool = False) -> None:
        """Move the oldest entries to pages, if the window is full."""
        for _ in range(ATTEMPTS):
            window = self.window()
            count = entries.overflow(window.entries, self._window_bytes, force=force)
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
        """Archive the whole window, so that the model no longer sees it."""
        while (window := self.window()).entries:
            with contextlib.suppress(ConditionFailedError):
                self._move(window, min(len(window.entries), MOVED_AT_ONCE))

    def _move(self, window: Window, count: int) -> None:
        epoch, end = window.epoch or _new_epoch(), window.archived + count
        # Highest first, as emulators remove one at a time where DynamoDB removes all at once.
        places = ", ".join(f"#History[{index}]" for index in reversed(range(count)))
        unchanged = [
            "#KubifuriEpoch = :epoch" if window.epoch else "attribute_not_exists(#KubifuriEpoch)",
            "#KubifuriArchived = :start"
            if window.archived
            else "attribute_not_exists(#KubifuriArchived)",
            "size(#History) >= :count",
        ]
        trim = self._table.update(
            self.key,
            "SET #KubifuriArchived = :end, #KubifuriEpoch = :epoch, #KubifuriFormat = :format"
            f" REMOVE {places} ADD #KubifuriRevision :one",
            when=" AND ".join(unchanged),
            start=window.archived,
            end=end,
            count=count,
            epoch=epoch,
            format=FORMAT,
            one=1,
        )
        transact([trim, *self.state.put_document(_page_name(epoch, end), window.entries[:count])])

    def read(self, start: int = 0) -> Iterator[tuple[int, list[Entry]]]:
        """The log from a position on: each position with the whole messages that it stands for."""
        for position, entry in self._stored(self.window(), start):
            mark = entries.extras_of(entry).get(EXCERPT)
            if not mark:
                yield position, [entry]
            elif mark["first"]:
                yield position, self.state.document(mark["of"]) or [entry]

    def page(self, start: int) -> tuple[list[Entry], int | None]:
        """Some of the log, small enough for one response, and where to go on from."""
        found: list[Entry] = []
        size = 0
        for position, batch in self.read(start):
            size += json_bytes(batch)
            if found and size > EXPORT_PAGE_BYTES:
                return found, position
            found += batch
        return found, None

    def _stored(self, window: Window, start: int) -> Iterator[tuple[int, Entry]]:
        if start < window.archived:
            first, last = (
                _page_name(window.epoch, end) for end in (start + 1, window.archived + 1)
            )
            for name, page in self.state.documents(first, last):
                yield from _numbered(page, int(name.rpartition("#")[2]) - len(page), start)
        yield from _numbered(window.entries, window.archived, start)

    def erase(self) -> None:
        """Remove all text. Records of handled messages stay: they hold none, and stop repeats."""
        for _ in range(ATTEMPTS):
            revision = (self._table.get(self.key) or {}).get("KubifuriRevision", 0)
            keys = [key for prefix in HOLD_TEXT for key in self.state.keys(prefix)]
            unchanged = "attribute_not_exists(#KubifuriRevision) OR #KubifuriRevision = :revision"
            try:
                self._table.delete(self.key, when=unchanged, revision=revision).apply()
            except ConditionFailedError:
                continue  # A turn came in, perhaps with pages that are not on our list.
            self.state.table.delete_all(keys)
            return
        raise StorageError("The session is too busy to be erased. Try again.")


def _is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and "type" in entry and isinstance(entry.get("data"), dict)


def _new_epoch() -> str:
    return uuid.uuid4().hex[:12]


def _page_name(epoch: str, end: int) -> str:
    return f"page#{epoch}#{end:012d}"


def _numbered(page: list[Entry], first: int, start: int) -> Iterator[tuple[int, Entry]]:
    return ((position, entry) for position, entry in enumerate(page, first) if position >= start)
