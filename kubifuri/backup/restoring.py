"""Loads a backup. Files go first and sessions last, so nothing is seen before its parts are."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import filterfalse, islice
from typing import TypeVar

from botocore.exceptions import ClientError

from kubifuri.backup.archive import Backup
from kubifuri.backup.stores import SESSION_KEY, Item, Stores, collection_for, folders_of
from lambda_function.app import App
from lambda_function.core.text import digest
from lambda_function.features.memory.store import PRESENT, lock_of
from lambda_function.services.dynamodb import decode_item
from lambda_function.storage.collection import HOLDERS
from lambda_function.storage.removal import was_erased

AT_ONCE = 4
MADE_FROM_THE_LOG = ("page#", "large#", "index")

T = TypeVar("T")


@dataclass
class Clashes:
    """What both the stack and the backup have, in different forms."""

    sessions: set[str] = field(default_factory=set)
    records: set[tuple[str, str]] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.sessions or self.records)


class Remainder:
    """A backup without what the bot has erased since it was made."""

    def __init__(self, backup: Backup, erased: set[str]) -> None:
        self._backup, self._erased, self.open = backup, erased, backup.open
        self._folders: set[str] = set()
        self.left_out = 0  # Of the sessions, and the records that people know of.
        if not erased:
            return
        for item in filter(self._is_erased_session, backup.sessions()):
            self._folders.update(folders_of(item[SESSION_KEY]["S"]))
            self.left_out += 1
        for item in filter(self._is_erased_record, backup.records()):
            if "folder" in item:
                self._folders.add(f"{item['folder']['S']}/")
            if (collection := collection_for(item)) and collection.is_listed:
                self.left_out += 1

    def sessions(self) -> Iterator[Item]:
        return filterfalse(self._is_erased_session, self._backup.sessions())

    def records(self) -> Iterator[Item]:
        return filterfalse(self._is_erased_record, self._backup.records())

    def files(self) -> list[str]:
        return [key for key in self._backup.files() if _folder_of(key) not in self._folders]

    def _is_erased_session(self, item: Item) -> bool:
        return digest("history", item[SESSION_KEY]["S"]) in self._erased

    def _is_erased_record(self, item: Item) -> bool:
        App.load_collections()
        return bool(self._erased) and was_erased(decode_item(item), self._erased)


def find_clashes(backup: Remainder, stores: Stores) -> Clashes:
    found = Clashes()

    def compare_session(item: Item) -> None:
        if stores.session(session_id := item[SESSION_KEY]["S"]) not in (None, item):
            found.sessions.add(session_id)

    def compare_record(item: Item) -> None:
        is_of_a_log = item["sk"]["S"].startswith(MADE_FROM_THE_LOG)
        if _is_bookkeeping(item) or _session_of(item) in found.sessions:
            return
        if not is_of_a_log and stores.record(item) not in (None, item):
            found.records.add((item["pk"]["S"], item["sk"]["S"]))

    _each(compare_session, backup.sessions())
    _each(compare_record, backup.records())
    return found


def restore(backup: Remainder, stores: Stores, clashes: Clashes, *, replace: bool) -> None:
    """Add what the stack lacks. Where they clash, `replace` says that the backup wins."""
    skipped = set() if replace else clashes.sessions
    skipped_folders = {folder for each in skipped for folder in folders_of(each)}
    for session_id in clashes.sessions - skipped:
        _clear(stores, session_id)

    def put_file(key: str) -> None:
        if _folder_of(key) not in skipped_folders and not _has(stores, key):
            with backup.open(key) as file:
                stores.s3.put_object(Bucket=stores.bucket, Key=key, Body=file, **_type_of(key))

    def put_record(item: Item) -> None:
        if _session_of(item) not in skipped or collection_for(item) is HOLDERS:
            stores.put_record(item, replace=replace and not _is_bookkeeping(item))

    _each(put_file, backup.files())
    _each(put_record, backup.records())
    facts = (item for item in backup.records() if collection_for(item) is PRESENT)
    for person in {item["pk"]["S"].partition("#")[2] for item in facts}:
        # Running instances may have a copy of the person's facts, which holds while this stands.
        stores.delete_record({"pk": {"S": f"lock#{digest(lock_of(person))}"}, "sk": {"S": "lock"}})
    _each(lambda item: stores.put_session(item, replace=replace), backup.sessions())


def _clear(stores: Stores, session_id: str) -> None:
    """Remove the stack's own archive of a session, which would mix with the backup's."""
    for prefix in MADE_FROM_THE_LOG:
        _each(stores.delete_record, stores.records_of(session_id, prefix))
    for key in (key for folder in folders_of(session_id) for key in stores.files(folder)):
        stores.s3.delete_object(Bucket=stores.bucket, Key=key)


def _has(stores: Stores, key: str) -> bool:
    """A file never changes under its key."""
    with contextlib.suppress(ClientError):
        return bool(stores.s3.head_object(Bucket=stores.bucket, Key=key))
    return False


def _type_of(key: str) -> dict[str, str]:
    return {"ContentType": "image/jpeg"} if key.startswith("pictures/") else {}


def _is_bookkeeping(item: Item) -> bool:
    """Where the stack has such a record too, its own is the truer."""
    collection = collection_for(item)
    return collection is not None and collection.backup == "notes"


def _folder_of(key: str) -> str:
    return key.rpartition("/")[0] + "/"


def _session_of(item: Item) -> str | None:
    pk: str = item["pk"]["S"]
    return pk.removeprefix("session#") if pk.startswith("session#") else None


def _each(work: Callable[[T], None], things: Iterable[T]) -> None:
    """Work on a few at a time. The pool's own `map` would first read them all into memory."""
    rest = iter(things)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while batch := list(islice(rest, 2 * AT_ONCE)):
            list(pool.map(work, batch))
