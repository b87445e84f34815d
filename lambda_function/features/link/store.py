"""A link that is being made: a code, and then a request that both sides must confirm."""

import secrets
import time
from dataclasses import dataclass, field

from lambda_function.core.message import Sender
from lambda_function.core.records import Record, encode
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import ConditionFailedError, Write, transact
from lambda_function.storage.access import CODE_LETTERS
from lambda_function.storage.budgets import Budget, Counter
from lambda_function.storage.partitions import Partition
from lambda_function.storage.tables import Storage

CODE_LENGTH = 8
VALID_SECONDS = 600
TRIES_AN_HOUR = 5


@dataclass(frozen=True)
class Request(Record):
    name: str  # The digest of its code.
    sides: list[Sender]  # Who asked for the code, and then who sent it.
    accounts: list[Sender] = field(default_factory=list)  # All that it would join.
    used_by: str = ""  # The turn that sent the code.
    confirmed: list[str] = field(default_factory=list)

    def other(self, account: str) -> Sender:
        return next(each for each in self.sides if each.account != account)


class Requests:
    """An account has one at a time, so a yes is always to the last that it was told of."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def issue(self, sender: Sender) -> str:
        code = "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))
        self.cancel(sender.account)
        transact(self._puts(Request(digest(code), [sender])))
        return code

    def count_a_try(self, account: str) -> None:
        """Raise `BudgetError` if there have been too many."""
        state, hour = self._storage.partition(f"budget#{account}"), int(time.time() // 3600)
        Budget([Counter(state, f"link#{hour}", TRIES_AN_HOUR)]).reserve()

    def find(self, code: str) -> Request | None:
        return self._state(digest(code)).record(Request, "request")

    def of(self, account: str) -> Request | None:
        pointer = self._storage.of_person(account).get("linking")
        return self._state(pointer["name"]).record(Request, "request") if pointer else None

    def use(self, request: Request, *, is_new: bool = False) -> bool:
        """Store a request that has its second side. Return False if another got there first."""
        if (earlier := self.of(request.sides[1].account)) and earlier.name != request.name:
            self.removal(earlier).apply()
        try:
            transact(self._puts(request, "" if is_new else "#used_by IN (:nobody, :used_by)"))
        except ConditionFailedError:
            return False
        return True

    def confirm(self, request: Request, account: str) -> Request | None:
        """Return the request as it then is, or None if it has just been cancelled."""
        state = self._state(request.name)
        change = "SET #confirmed = list_append(#confirmed, :account)"
        try:
            key = state.key("request")
            state.table.update(key, change, when="attribute_exists(#pk)", account=[account]).apply()
        except ConditionFailedError:
            return None
        return state.record(Request, "request")

    def cancel(self, account: str) -> bool:
        if request := self.of(account):
            self.removal(request).apply()
        return bool(request)

    def removal(self, request: Request) -> Write:
        return self._state(request.name).delete("request")

    def _puts(self, request: Request, when: str = "") -> list[Write]:
        expiry = {"expires_at": int(time.time()) + VALID_SECONDS}
        item, pointer = encode(request) | expiry, {"name": request.name, **expiry}
        return [
            self._state(request.name).put(
                "request", item, when=when, nobody="", used_by=request.used_by
            ),
            *(self._storage.of_person(e.account).put("linking", pointer) for e in request.sides),
        ]

    def _state(self, name: str) -> Partition:
        return self._storage.partition(f"link#{name}")
