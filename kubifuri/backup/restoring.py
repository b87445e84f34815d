"""Loads a backup. Files go first and sessions last, so nothing is seen before its parts are."""

import contextlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from botocore.exceptions import ClientError

from kubifuri.backup.archive import Backup
from kubifuri.backup.stores import SESSION_KEY, Item, Stores, folders_of

AT_ONCE = 4
# Where the stack has one of these, its own is the truer: counters, and notes of what it has done.
BOOKKEEPING = ("budget#", "usage#", "activity", "approvals", "link#", "writers#")
NOTES = ("turn#", "effect#", "erased", "seen#", "traced#", "quoted#", "wrote#", "chat#", "profile")
TRAILS = ("reminder#", "person#", "postponed#")  # By these an erase finds what a session made.
MADE_FROM_THE_LOG = ("page#", "large#", "index")

T = TypeVar("T")


@dataclass
class Clashes:
    """What both the stack and the backup have, in different forms."""

    sessions: set[str] = field(default_factory=set)
    records: set[tuple[str, str]] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.sessions or self.records)


def find_clashes(backup: Backup, stores: Stores) -> Clashes:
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


def restore(backup: Backup, stores: Stores, clashes: Clashes, *, replace: bool) -> None:
    """Add what the stack lacks. Where they clash, `replace` says that the backup wins."""
    skipped = set() if replace else clashes.sessions
    skipped_folders = {folder for each in skipped for folder in folders_of(each)}
    for session_id in clashes.sessions - skipped:
        _clear(stores, session_id)

    def put_file(key: str) -> None:
        if key.rpartition("/")[0] + "/" not in skipped_folders and not _has(stores, key):
            with backup.open(key) as file:
                stores.s3.put_object(Bucket=stores.bucket, Key=key, Body=file, **_type_of(key))

    def put_record(item: Item) -> None:
        if _session_of(item) not in skipped or item["sk"]["S"].startswith(TRAILS):
            stores.put_record(item, replace=replace and not _is_bookkeeping(item))

    _each(put_file, backup.files())
    _each(put_record, backup.records())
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
    return bool(item["pk"]["S"].startswith(BOOKKEEPING) or item["sk"]["S"].startswith(NOTES))


def _session_of(item: Item) -> str | None:
    pk: str = item["pk"]["S"]
    return pk.removeprefix("session#") if pk.startswith("session#") else None


def _each(work: Callable[[T], None], things: Iterable[T]) -> None:
    """Work on a few at a time. The pool's own `map` would first read them all into memory."""
    rest = iter(things)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while batch := list(islice(rest, 2 * AT_ONCE)):
            list(pool.map(work, batch))
