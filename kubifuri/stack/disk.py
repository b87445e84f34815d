"""The data folder's SQLite file, and the rule that nothing is acknowledged before it is on disk."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from kubifuri.errors import CommandError

Result = tuple[int, dict[str, str], bytes]
Service = Callable[[str, str, dict[str, str], bytes, dict[str, Any]], Awaitable[Result]]
Save = Callable[[], Awaitable[None]]  # Writes what a service's requests have changed.

INVOCATIONS = "kubifuri-invocations"  # A queue, which is not kept.
FORMAT = 1
SCHEMA = f"""
    BEGIN;
    CREATE TABLE IF NOT EXISTS items (
        source TEXT, key TEXT, item TEXT NOT NULL, PRIMARY KEY (source, key));
    CREATE TABLE IF NOT EXISTS jobs (kind TEXT, name TEXT, job TEXT NOT NULL);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
SCRUB_SECONDS = 60
FAULT_STATUS = 507  # AWS's clients do not try this one again.
FAULT_PATH = "/_kubifuri/disk"  # Where the emulator says what is wrong with the disk, if anything.
# A refusal would leave a job hidden, and its chat silent. If these are lost, the job comes again.
NEVER_REFUSED = ("AmazonSQS.DeleteMessage", "AmazonSQS.ChangeMessageVisibility")
NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")
HOW_TO_RECOVER = (
    "It was left as it is. Put a good copy in its place, or move it away to start with an empty "
    "bot, into which `kubifuri restore` can load a backup."
)


def open_database(path: Path) -> sqlite3.Connection:
    """Open the file, and make it if it is missing."""
    is_new = not path.exists()
    try:
        database = sqlite3.connect(path, check_same_thread=False)
        database.executescript("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;")
        database.executescript(SCHEMA)
    except sqlite3.Error as error:
        if is_new:  # The next start would take it for a file that has lost its contents.
            path.unlink(missing_ok=True)
        raise CommandError(f"{path} cannot be written ({error}). Is the disk full?") from None
    path.chmod(0o600)
    return database


def check_database(path: Path) -> None:
    """Refuse a file that is empty, damaged or of a later format. A missing one is a new bot's."""
    if not path.exists():
        return
    try:
        with contextlib.closing(sqlite3.connect(path)) as database:
            [written_as] = database.execute("PRAGMA user_version").fetchone()
            if written_as > FORMAT:
                raise CommandError(f"{path} was written by a later Kubifuri. Update this one.")
            if not written_as:
                raise CommandError(f"{path} is empty, which no bot's is. {HOW_TO_RECOVER}")
            _check_contents(database)
    except (sqlite3.Error, ValueError, TypeError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(NOT_DAMAGE):
            raise CommandError(f"{path} cannot be opened ({error}).") from None
        raise CommandError(f"{path} is damaged ({error}). {HOW_TO_RECOVER}") from None


def _check_contents(database: sqlite3.Connection) -> None:
    if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        raise ValueError("it fails SQLite's integrity check")
    database.text_factory = bytes  # Or an error would quote the text that it could not decode.
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    for table, column in (("items", "item"), ("jobs", "job")):
        if table.encode() in tables:
            for (text,) in database.execute(f"SELECT {column} FROM {table}"):
                json.loads(text)


def scrub(path: Path) -> None:
    """Rewrite the file, if the disk has room, so that it holds nothing of a deleted row.

    `secure_delete` wipes a row, but not the copies that SQLite left when it moved the row.
    """
    if path.exists():
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(path)) as file:
            file.execute("VACUUM")


class Disk:
    """While a change cannot be saved, every request is refused, and each tries to save it again.

    Reads are refused too. They would show what a restart would undo, such as a finished erase.
    """

    def __init__(self, path: Path) -> None:
        self.database = open_database(path)
        self._path = path
        self._unsaved: set[Save] = set()
        self._scrubbed_at, self._scrubbed_changes = time.monotonic(), -1

    def guard(self, service: Service, save: Save, *, speaks_xml: bool = False) -> Service:
        """Return a handler that has each change on disk before it answers."""

        async def call(method: str, path: str, headers: dict[str, str], *rest: Any) -> Result:
            may_refuse = headers.get("x-amz-target") not in NEVER_REFUSED
            if may_refuse and (fault := await self.catch_up()):
                return _refusal(fault, speaks_xml)
            try:
                result = await service(method, path, headers, *rest)
            except (sqlite3.Error, OSError) as error:  # In putting back what was kept.
                return _refusal(_in_words(error), speaks_xml)
            self._unsaved.add(save)
            if (fault := await self.catch_up()) and may_refuse:
                return _refusal(fault, speaks_xml)
            self._scrub_if_due()
            return result

        return call

    async def catch_up(self) -> str:
        """Save what is unsaved. Return why that failed, or "" if it did not."""
        try:
            for save in [*self._unsaved]:
                await save()
                self._unsaved.discard(save)
        except (sqlite3.Error, OSError) as error:
            return _in_words(error)
        return ""

    def _scrub_if_due(self) -> None:
        """Scrub a changed file once a minute. The queue's polls bring a request often enough."""
        changes = self.database.total_changes
        if (
            changes != self._scrubbed_changes
            and time.monotonic() > self._scrubbed_at + SCRUB_SECONDS
        ):
            scrub(self._path)
            self._scrubbed_at, self._scrubbed_changes = time.monotonic(), changes


def _in_words(error: Exception) -> str:
    reason = error.strerror if isinstance(error, OSError) else error
    return (
        f"The data folder cannot be used ({reason}), so this may not have been done. "
        "If the disk is full, make room and try again."
    )


def _refusal(message: str, as_xml: bool) -> Result:
    if as_xml:
        body = f"<Error><Code>DiskFailed</Code><Message>{escape(message)}</Message></Error>"
        return FAULT_STATUS, {"Content-Type": "application/xml"}, body.encode()
    body = json.dumps({"__type": "DiskFailed", "message": message})
    return FAULT_STATUS, {"Content-Type": "application/json"}, body.encode()
