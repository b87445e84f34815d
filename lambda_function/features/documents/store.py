"""Documents' records. Each has its file and its index in a folder of the bucket.

A document lies on a shelf: a person's, a group's, the owners' or the shared one. The start of its
id names the shelf and the rest its name, so a file of the same name takes its place.

A folder that is being filled or emptied has a `loose#` record, so that an erase finds it even if
its worker has died.
"""

import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from lambda_function.core.message import Erasure, Message
from lambda_function.core.records import Record, encode
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import ConditionFailedError, Item, Write, transact
from lambda_function.services.s3 import Bucket
from lambda_function.storage.tables import Storage
from lambda_function.storage.traces import erase_traces_that_quote

SHARED, OWNERS = "shared", "owners"
IN_USE_KEPT_SECONDS = 30
LOOSE_SECONDS = 3600  # Longer than any turn.

_in_use: dict[str, tuple[float, bool]] = {}  # By table, with the time of reading.


@dataclass(frozen=True, kw_only=True)
class Document(Record):
    shelf: str
    name: str
    digest: str  # Of the file.
    bytes: int
    at: float
    folder: str
    index: str  # The key of its segment.
    person: str = ""  # Who added it. With the next two, it is for erasing.
    session: str = ""
    origin: list[str] = field(default_factory=list)  # The author and id of its message.

    @property
    def id(self) -> str:
        return id_of(self.shelf, self.name)

    @property
    def source(self) -> str:
        """Its name among the things that a trace can quote."""
        return f"document {self.folder}"


def id_of(shelf: str, name: str) -> str:
    return _start(shelf) + digest(name)[:16]


def shelf_of(message: Message) -> str:
    chat = message.chat
    return f"room {chat.room}" if chat.is_group else f"person {message.person.id}"


def own_shelves(message: Message) -> list[str]:
    """Where others read or hear the answer, nothing private comes in."""
    person, chat = message.person, message.chat
    if chat.is_group or chat.is_spoken:
        return [shelf_of(message)]
    own = [f"person {each}" for each in person.ids]
    return [*own, OWNERS] if person.is_owner else own


class Documents:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._state = storage, storage.partition("documents")
        self.bucket = Bucket(storage.settings.media_bucket)

    def are_in_use(self) -> bool:
        """Return whether any was ever added. A bot that has none spends no call on them."""
        read_at, is_used = _in_use.get(self._state.table.name, (-IN_USE_KEPT_SECONDS, False))
        if not is_used and time.time() > read_at + IN_USE_KEPT_SECONDS:
            is_used = bool(self._state.get("used"))
            _in_use[self._state.table.name] = time.time(), is_used
        return is_used

    def on(self, shelves: Iterable[str]) -> list[Document]:
        found = (each for shelf in shelves for each in self._records(_start(shelf)))
        return self._fresh(found)

    def all(self) -> list[Document]:
        return self._fresh(self._records(""))

    def get(self, document_id: str) -> Document | None:
        return self._state.record(Document, f"doc#{document_id}")

    def addition(self, document: Document, replaced: Document | None) -> list[Write]:
        """Return writes that fail if another has come in the place of `replaced`."""
        _in_use[self._state.table.name] = time.time(), True
        when = "#folder = :folder" if replaced else "attribute_not_exists(#pk)"
        folder = replaced.folder if replaced else ""
        return [
            self._state.put(f"doc#{document.id}", encode(document), when=when, folder=folder),
            self._state.put("used", {}),
            self._state.table.delete(
                self._loose_key(document), when="attribute_not_exists(#swept)"
            ),
            *([self.loosening(replaced)] if replaced else []),
        ]

    def loosening(self, document: Document) -> Write:
        """Return the write that notes whose folder it is. That has nothing of the file."""
        bare = replace(document, name="", digest="", bytes=0, at=time.time())
        return self._state.put(self._loose_key(document)["sk"], encode(bare))

    def discard(self, document: Document) -> None:
        """Delete a loose folder that nobody is filling."""
        self.delete_files(document)
        self._state.table.delete(self._loose_key(document)).apply()

    def sweep(self, is_chosen: Callable[[Document], bool]) -> None:
        """Empty loose folders, and stop their addition. A record stays while a turn may write."""
        for each in filter(is_chosen, self._state.records(Document, "loose#")):
            stop = self._state.table.update(
                self._loose_key(each), "SET #swept = :yes", when="attribute_exists(#pk)", yes=True
            )
            with contextlib.suppress(ConditionFailedError):  # It has just been added.
                stop.apply()
                self.delete_files(each)

    def discard_abandoned(self) -> None:
        for each in self._state.records(Document, "loose#"):
            if each.at < time.time() - LOOSE_SECONDS:
                self.discard(each)

    def set_index(self, document: Document, key: str) -> bool:
        """Return False if the document has changed or gone meanwhile."""
        change = self._state.table.update(
            self._state.key(f"doc#{document.id}"),
            "SET #index = :new",
            when="#index = :old",
            new=key,
            old=document.index,
        )
        with contextlib.suppress(ConditionFailedError):
            change.apply()
            return True
        return False

    def move(self, document: Document, shelf: str) -> None:
        moved = replace(document, shelf=shelf)
        replaced = self.get(moved.id)
        transact([*self.addition(moved, replaced), self._state.delete(f"doc#{document.id}")])
        if replaced:
            self.discard(replaced)

    def remove(self, documents: Iterable[Document]) -> None:
        """The files go first, so that a run that is cut short is taken up again."""
        for each in documents:
            self.delete_files(each)
            key = self._state.key(f"doc#{each.id}")
            with contextlib.suppress(ConditionFailedError):
                self._state.table.delete(key, when="#folder = :folder", folder=each.folder).apply()
            self.delete_files(each)  # A job may have stored its vectors in between.

    def delete_files(self, document: Document) -> None:
        self.bucket.delete(list(self.bucket.times(f"{document.folder}/")))
        erase_traces_that_quote(document.source, self._storage)

    def erase(self, erasure: Erasure) -> None:
        self._erase(lambda e: e.session == erasure.session_id and erasure.covers(*e.origin))

    def erase_person(self, person_id: str) -> None:
        self._erase(lambda each: each.person == person_id)

    def _erase(self, is_chosen: Callable[[Document], bool]) -> None:
        self.sweep(is_chosen)
        self.remove(filter(is_chosen, self._records("")))

    def _loose_key(self, document: Document) -> Item:
        return self._state.key(f"loose#{document.folder}")

    def _records(self, start: str) -> list[Document]:
        return self._state.records(Document, f"doc#{start}")

    def _fresh(self, found: Iterable[Document]) -> list[Document]:
        """Those that were added before RETENTION_DAYS was set have no schedule to remove them."""
        oldest_first = sorted(found, key=lambda each: each.at)
        expired = [each for each in oldest_first if self._storage.is_expired(each.at)]
        self.remove(expired)
        return oldest_first[len(expired) :]


def _start(shelf: str) -> str:
    return digest(shelf)[:24]
