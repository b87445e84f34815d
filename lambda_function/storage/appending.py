"""Reads a session's window, adds to it, and archives what no longer fits."""

from collections.abc import Sequence

from lambda_function.core.errors import BotError
from lambda_function.services.dynamodb import ConditionFailedError, Write
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.entries import Entry
from lambda_function.storage.sessions import Session
from lambda_function.storage.tables import Storage
from lambda_function.storage.windows import Window


class Appender:
    def __init__(self, storage: Storage, session_id: str) -> None:
        self.session = Session(storage, session_id)
        self.window = Window()  # As `recent` last read it.
        self.summary_due = self.has_archived = False

    def recent(self) -> list[Entry]:
        self.window = self.session.window()
        return self.session.live(self.window.entries)

    def add_turn(self, entries: list[Entry], record: Sequence[Write]) -> bool:
        """Append in one piece with the idempotency record. Return False if that was there."""
        try:
            added = self.session.append(entries, record)
        except ConditionFailedError:
            return False
        self.has_archived = full = self.session.surplus(self.window.entries + added) > 0
        self.summary_due = full or self.window.summary.end < self.window.archived
        if full:
            try:
                self.session.archive()
            except BotError as error:  # The turn is safe, and the next one tries again.
                log_failure("archiving failed", error)
        return True
