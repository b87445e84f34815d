"""Documents' records. Each has its file, its contents and its index in a folder of the bucket.

A document lies on a shelf: a person's, a group's, the owners' or the shared one. The start of its
id names the shelf and the rest its name, so a file of the same name takes its place.

A folder that is being filled or emptied has a `loose#` record, so that an erase finds it even if
its worker has died.
"""

import json
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from lambda_function.core.bot import Bot
from lambda_function.core.errors import MALFORMED
from lambda_function.core.files import SHEET_ENDINGS
from lambda_function.core.message import Erasure, Message
from lambda_function.core.records import decode, encode, pick
from lambda_function.core.text import digest, to_json
from lambda_function.features.documents.contents import Contents, Gap
from lambda_function.services.dynamodb import Item, Write, transact
from lambda_function.storage.collection import (
    DAY_SECONDS,
    Bookkeeping,
    Collection,
    Origin,
    Storage,
    key_of,
)
from lambda_function.storage.removal import forget_records
from lambda_function.storage.traces import READERS

SHARED, OWNERS = "shared", "owners"
IN_USE_KEPT_SECONDS = 30
MOST_GAPS = 12
PACKS = "packs/documents/"  # Each has a copy of the indexes of one shelf.
LOOSE_SECONDS = 3600  # Longer than any turn.

_in_use: dict[str, tuple[float, bool]] = {}  # By table, with the time of reading.


@dataclass(frozen=True, kw_only=True)
class Document:
    shelf: str
    name: str
    digest: str  # Of the file.
    bytes: int
    at: float
    folder: str
    index: str  # The key of its segment.
    contents: str = ""  # The key of what was read. With none, the file must be read again.
    gaps: list[Gap] = field(default_factory=list)
    person: str = ""  # Who added it. With the next two, it is for erasing.
    session: str = ""
    origin: list[str] = field(default_factory=list)  # The author and id of its message.
    also_in: list[str] = field(default_factory=list)  # Other sessions in which it was sent.

    @property
    def id(self) -> str:
        return id_of(self.shelf, self.name)

    @property
    def is_a_table(self) -> bool:
        return self.name.lower().endswith(SHEET_ENDINGS)

    @property
    def source(self) -> str:
        """Its name among the things that a trace can quote."""
        return f"document {self.folder}"


def id_of(shelf: str, name: str) -> str:
    return _start(shelf) + digest(name)[:16]


def shelf_of(message: Message) -> str:
    chat = message.chat
    return room_shelf(chat.room) if chat.is_group else f"person {message.person.id}"


def room_shelf(room: str) -> str:
    return f"room {room}"


def own_shelves(message: Message) -> list[str]:
    """Where others read or hear the answer, nothing private comes in."""
    person, chat = message.person, message.chat
    if chat.is_group or chat.is_spoken:
        return [shelf_of(message)]
    own = [f"person {each}" for each in person.ids]
    return [*own, OWNERS] if person.is_owner else own


class _Documents(Collection[Document]):
    def origin(self, item: Item) -> Origin:
        document = self.record(item)
        author, message_id = document.origin or ("", "")
        return Origin(document.session, author, message_id, document.person)

    def names(self, item: Item) -> list[tuple[str, ...]]:
        return [*super().names(item), ("folder", item["folder"])]  # Sharing changes its key.

    def expiry(self, storage: Storage, written_at: float) -> None:
        """Only the sweep removes one, as DynamoDB's own expiry would leave its files."""

    def forget_in_histories(self, bot: Bot, items: list[Item]) -> None:
        for document in map(self.record, items):
            # Someone else there may have sent another file of that name.
            author = document.origin[0] if document.origin else None
            erasures = [Erasure(document.session, author, file=document.name)]
            erasures += [Erasure(each, file=document.name) for each in document.also_in]
            for erasure in erasures if document.session else erasures[1:]:
                bot.erase(erasure, bot.attempt)

    def remove(self, storage: Storage, items: list[Item]) -> None:
        """The files go first, so that a run that is cut short is taken up again."""
        for item in items:
            _delete_files(storage, document := self.record(item))
            when = "#folder = :folder"
            storage.table.delete(key_of(item), when=when, folder=document.folder).try_to_apply()
            _delete_files(storage, document)  # A job may have stored its vectors in between.


class _LooseFolders(_Documents):
    def forget_in_histories(self, bot: Bot, items: list[Item]) -> None:
        pass

    def remove(self, storage: Storage, items: list[Item]) -> None:
        """Empty them, and stop their addition. A record stays while a turn may write."""
        for item in items:
            change, when = "SET #swept = :yes", "attribute_exists(#pk)"
            if storage.table.update(key_of(item), change, when=when, yes=True).try_to_apply():
                _delete_files(storage, self.record(item))


# They share a partition, as one may be on another shelf than its sender's.
DOCUMENTS = _Documents("doc", Document, "everybody", "documents", title="documents")
LOOSE = _LooseFolders(
    "loose", Document, "everybody", "documents", expires=False, backup="no", is_listed=False
)
USED = Bookkeeping("used", dict, "everybody", "documents", "never", expires=False)


class Documents:
    def __init__(self, storage: Storage) -> None:
        self._storage, self.bucket = storage, storage.bucket
        self._records, self._loose = DOCUMENTS.of(storage), LOOSE.of(storage)

    def are_in_use(self) -> bool:
        """Return whether any was ever added. A bot that has none spends no call on them."""
        table = self._storage.table.name
        read_at, is_used = _in_use.get(table, (-IN_USE_KEPT_SECONDS, False))
        if not is_used and time.time() > read_at + IN_USE_KEPT_SECONDS:
            is_used = bool(USED.of(self._storage).get())
            _in_use[table] = time.time(), is_used
        return is_used

    def on(self, shelves: Iterable[str], most: int = 0) -> list[Document]:
        """Return the documents on these shelves, the oldest first, or at `most` so many of each."""
        read = partial(self._records.some, count=most) if most else self._records.all
        found = (each for shelf in shelves for each in read(_start(shelf)))
        return sorted(found, key=lambda each: each.at)

    def all(self) -> list[Document]:
        return sorted(self._records.all(), key=lambda each: each.at)

    def get(self, document_id: str) -> Document | None:
        return self._records.get(document_id) if document_id else None

    def described(self, document: Document) -> dict[str, Any]:
        """Return it as the API and the console show it."""
        days = self._storage.settings.retention_days
        return pick(document, "id", "name", "bytes") | {
            "belongs_to": document.shelf.partition(" ")[2] or document.shelf,
            "shared": document.shelf == SHARED,
            "sha256": document.digest,
            "time": document.at,
            "expires_at": int(document.at + days * DAY_SECONDS) if days else None,
        }

    def in_the_place(self, document_id: str) -> Document | None:
        """Return the document that a new one with this id would replace, even if it has expired."""
        return next(map(DOCUMENTS.record, self._records.stored(document_id)), None)

    def addition(self, document: Document, replaced: Document | None) -> list[Write]:
        """Return writes that fail if another has come in the place of `replaced`."""
        _in_use[self._storage.table.name] = time.time(), True
        when = "#folder = :folder" if replaced else "attribute_not_exists(#pk)"
        folder = replaced.folder if replaced else ""
        return [
            *self._records.put(document.id, document, when=when, folder=folder),
            *USED.of(self._storage).put("", {}),
            self._loose.delete(document.folder, when="attribute_not_exists(#swept)"),
            *(self.mark_pending(replaced) if replaced else []),
        ]

    def mark_pending(self, document: Document) -> list[Write]:
        """Return the write that notes whose folder it is. That has nothing of the file."""
        bare = replace(document, name="", digest="", bytes=0, at=time.time())
        return self._loose.put(document.folder, bare)

    def discard(self, document: Document) -> None:
        """Delete a loose folder that nobody is filling."""
        _delete_files(self._storage, document)
        self._loose.delete(document.folder).apply()

    def empty_folders_like(self, document: Document) -> None:
        """Empty the loose folders that came from the same message."""
        for each in self._loose.all():
            if (each.session, each.origin) == (document.session, document.origin):
                LOOSE.remove(self._storage, self._loose.stored(each.folder))

    def discard_abandoned(self) -> None:
        for each in self._loose.all():
            if each.at < time.time() - LOOSE_SECONDS:
                self.discard(each)

    def update(self, old: Document, new: Document) -> bool:
        """Name another index and contents. Return False if it has changed or gone meanwhile."""
        change = "SET #index = :index, #contents = :contents, #gaps = :gaps"
        values = {name: encode(new)[name] for name in ("index", "contents", "gaps")}
        write = self._records.update(old.id, change, when="#index = :old", old=old.index, **values)
        return write.try_to_apply()

    def with_contents(self, document: Document, contents: Contents) -> Document:
        """Store them under a new key, and return the record that would name it."""
        key = f"{document.folder}/{uuid.uuid4().hex}.json"
        self.bucket.put(key, to_json(encode(contents)).encode(), "application/json")
        if contents.database:
            self.bucket.put(f"{key}.sqlite", contents.database, "application/octet-stream")
        return replace(document, contents=key, gaps=contents.all_gaps[:MOST_GAPS])

    def contents_of(self, document: Document) -> Contents | None:
        data = self.bucket.get(document.contents) if document.contents else None
        with suppress(*MALFORMED):  # Then they are read again.
            return decode(Contents, json.loads(data or b""))
        return None

    def database_of(self, document: Document) -> bytes:
        return self.bucket.get(f"{document.contents}.sqlite") or b""

    def move(self, document: Document, shelf: str) -> bool:
        """Return False, and move nothing, if another file of that name is on the shelf."""
        moved = replace(document, shelf=shelf)
        if (there := self.get(moved.id)) and there.digest != document.digest:
            return False
        replaced = self.in_the_place(moved.id)
        transact([*self.addition(moved, replaced), self._records.delete(document.id)])
        if replaced:
            self.discard(replaced)
        return True

    def remove(self, bot: Bot, document: Document) -> None:
        """Remove a document, and its text from the chats in which it was sent."""
        forget_records(bot, DOCUMENTS, self._records.stored(document.id))


def _delete_files(storage: Storage, document: Document) -> None:
    bucket = storage.bucket
    bucket.delete([*bucket.times(PACKS), *bucket.times(f"{document.folder}/")])
    READERS.of(storage, document.source).clear()


def pack_of(shelf: str) -> str:
    return f"{PACKS}{_start(shelf)}.zip"


def _start(shelf: str) -> str:
    return digest(shelf)[:24]
