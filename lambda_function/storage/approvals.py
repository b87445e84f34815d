"""Calls that wait for an owner's yes."""

import contextlib
import time
from dataclasses import asdict, dataclass
from typing import Any

from lambda_function.core.settings import Settings
from lambda_function.services.dynamodb import ConditionFailedError
from lambda_function.storage.state import Partition, as_record, days_from_now

VALID_SECONDS = 600


@dataclass(frozen=True)
class Approval:
    code: str
    tool: str
    args: str  # As JSON.
    call: str  # As JSON: all that is needed to make the call, but for a key.
    shown: str
    valid_until: float
    author: str = ""  # With `message_id`, of the message that asked for it: for erasing.
    message_id: str = ""
    task: str = ""  # The task that waits for it.
    decided_by: str = ""  # The id of the message that approved or denied it.
    outcome: str = ""
    ok: bool = False

    @property
    def is_waiting(self) -> bool:
        return not self.decided_by and self.valid_until > time.time()


class Approvals:
    def __init__(self, settings: Settings, session_id: str) -> None:
        self._state = Partition.of_session(settings, session_id)

    def add(self, approval: Approval) -> None:
        item = asdict(approval) | {"expires_at": days_from_now(1)}
        with contextlib.suppress(ConditionFailedError):  # An earlier run's, already decided.
            self._state.put(
                f"approval#{approval.code}",
                item,
                when="attribute_not_exists(#pk) OR #decided_by = :nobody",
                nobody="",
            ).apply()

    def get(self, code: str) -> Approval | None:
        item = self._state.get(f"approval#{code}")
        return as_record(Approval, item) if item else None

    def waiting(self) -> list[Approval]:
        found = (as_record(Approval, item) for item in self._state.items("approval#"))
        return sorted((a for a in found if a.is_waiting), key=lambda a: a.valid_until)

    def decide(self, code: str, by: str) -> Approval | None:
        """Give the call to one message, for good. None if it is not waiting."""
        when = "#decided_by = :by OR (#decided_by = :nobody AND #valid_until > :now)"
        taken = self._set(code, "#decided_by = :by", when, by=by, nobody="", now=time.time())
        return self.get(code) if taken else None

    def finish(self, code: str, outcome: str, *, ok: bool) -> None:
        self._set(code, "#outcome = :text, #ok = :ok", "attribute_exists(#pk)", text=outcome, ok=ok)

    def _set(self, code: str, change: str, when: str, **values: Any) -> bool:
        key = self._state.key(f"approval#{code}")
        try:
            self._state.table.update(key, f"SET {change}", when=when, **values).apply()
        except ConditionFailedError:
            return False
        return True
