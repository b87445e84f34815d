"""The tables, as features and channels are handed them."""

import time
import uuid
from collections.abc import Callable

from lambda_function.core.errors import SettingsError, StorageError
from lambda_function.core.message import Message
from lambda_function.core.settings import Settings
from lambda_function.services.dynamodb import ConditionFailedError, Item, Table, Write, transact
from lambda_function.services.s3 import Bucket
from lambda_function.storage.fence import Fence
from lambda_function.storage.partitions import DAY_SECONDS, Partition, days_from_now

ATTEMPTS = 20


class Storage:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.fence = Fence(self.of_session, self.of_person)

    def partition(self, pk: str) -> Partition:
        if not self.settings.state_table:
            raise SettingsError("STATE_TABLE is not set.")
        return Partition(Table(self.settings.state_table), pk)

    def of_session(self, session_id: str) -> Partition:
        return self.partition(f"session#{session_id}")

    def of_person(self, person_id: str) -> Partition:
        return self.partition(f"person#{person_id}")

    def write(self, message: Message, writes: list[Write], *, personal: bool = False) -> None:
        """Apply what a message causes, all or nothing, unless an erase has overtaken it.

        `personal` records belong to its author, so erasing that person anywhere stops them too.
        """
        transact([*writes, *self.fence.checks(message, personal=personal)])

    def write_in_turn(
        self,
        message: Message,
        lock: tuple[Partition, str],
        plan: Callable[[], list[Write]],
        *,
        personal: bool = False,
    ) -> None:
        """Apply writes that depend on what `plan` has read, such as one that must keep to a cap.

        If another writer with the same `lock` came between, `plan` is called again.
        """
        partition, name = lock
        for _ in range(ATTEMPTS):
            seen = (partition.table.get(partition.key(f"lock#{name}")) or {}).get("token", "")
            taken = partition.put(
                f"lock#{name}",
                {"token": uuid.uuid4().hex, "expires_at": days_from_now(1)},
                when="#token = :seen" if seen else "attribute_not_exists(#pk)",
                seen=seen,
            )
            try:
                return self.write(message, [taken, *plan()], personal=personal)
            except ConditionFailedError:
                continue
        raise StorageError("Too many requests are changing this at once. Try again.")

    def is_expired(self, written_at: float | None) -> bool:
        """Return whether RETENTION_DAYS has run out for what was written then."""
        days = self.settings.retention_days
        return bool(days and written_at and written_at + days * DAY_SECONDS <= time.time())

    def delete_expired_files(self, folder: str) -> None:
        """Delete the bucket's files in a folder that are older than RETENTION_DAYS."""
        if self.settings.retention_days and self.settings.media_bucket:
            bucket = Bucket(self.settings.media_bucket)
            bucket.delete([key for key, at in bucket.times(folder).items() if self.is_expired(at)])

    def expiry(self, written_at: float = 0) -> Item:
        """Return the attribute that makes DynamoDB remove an item after RETENTION_DAYS, if set."""
        days = self.settings.retention_days
        return {"expires_at": int((written_at or time.time()) + days * DAY_SECONDS)} if days else {}
