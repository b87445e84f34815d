"""A link that is being made: a code, and then a request that both sides must confirm."""

import secrets
import time
from dataclasses import dataclass, field

from lambda_function.core.message import Sender
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import ConditionFailedError, Item, Write, transact
from lambda_function.storage.access import CODE_LETTERS
from lambda_function.storage.collection import DAY_SECONDS, Bookkeeping, Records, Storage, key_of
from lambda_function.storage.usage import BUDGETS, Budget, Counter

CODE_LENGTH = 8
VALID_SECONDS = 600
TRIES_AN_HOUR = 5


@dataclass(frozen=True)
class LinkRequest:
    name: str  # The digest of its code.
    sides: list[Sender]  # Who asked for the code, and then who sent it.
    accounts: list[Sender] = field(default_factory=list)  # All that it would join.
    used_by: str = ""  # The turn that sent the code.
    confirmed: list[str] = field(default_factory=list)

    def other(self, account: str) -> Sender:
        return next(each for each in self.sides if each.account != account)


class _Pointers(Bookkeeping[Item]):
    def remove(self, storage: Storage, items: list[Item]) -> None:
        requests = [REQUESTS.of(storage, item["name"]).key() for item in items]
        storage.table.delete_all([*requests, *map(key_of, items)])


_DAYS = VALID_SECONDS / DAY_SECONDS
REQUESTS = Bookkeeping(
    "request", LinkRequest, "owners", "link", "never", days=_DAYS, backup="notes"
)
POINTERS = _Pointers("linking", dict, "person", erased="with_owner", days=_DAYS)  # To a request.


class Requests:
    """An account has one at a time, so a yes is always to the last that it was told of."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def issue(self, sender: Sender) -> str:
        code = "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))
        self.cancel(sender.account)
        transact(self._puts(LinkRequest(digest(code), [sender])))
        return code

    def count_a_try(self, account: str) -> None:
        """Raise `BudgetError` if there have been too many."""
        state, hour = BUDGETS.of(self._storage, account), int(time.time() // 3600)
        Budget([Counter(state, f"link#{hour}", TRIES_AN_HOUR)]).reserve()

    def find(self, code: str) -> LinkRequest | None:
        return self._request(digest(code)).get()

    def of(self, account: str) -> LinkRequest | None:
        pointer = POINTERS.of(self._storage, account).get()
        return self._request(pointer["name"]).get() if pointer else None

    def use(self, request: LinkRequest, *, is_new: bool = False) -> bool:
        """Store a request that has its second side. Return False if another got there first."""
        if (earlier := self.of(request.sides[1].account)) and earlier.name != request.name:
            self.removal(earlier).apply()
        try:
            transact(self._puts(request, "" if is_new else "#used_by IN (:nobody, :used_by)"))
        except ConditionFailedError:
            return False
        return True

    def confirm(self, request: LinkRequest, account: str) -> LinkRequest | None:
        """Return the request as it then is, or None if it has just been cancelled."""
        stored = self._request(request.name)
        change = "SET #confirmed = list_append(#confirmed, :who)"
        write = stored.update("", change, when="attribute_exists(#pk)", who=[account])
        return stored.get() if write.try_to_apply() else None

    def cancel(self, account: str) -> bool:
        if request := self.of(account):
            self.removal(request).apply()
        return bool(request)

    def removal(self, request: LinkRequest) -> Write:
        return self._request(request.name).delete()

    def _puts(self, request: LinkRequest, when: str = "") -> list[Write]:
        stored, pointer = self._request(request.name), {"name": request.name}
        writes = stored.put("", request, when=when, nobody="", used_by=request.used_by)
        for side in request.sides:
            writes += POINTERS.of(self._storage, side.account).put("", pointer)
        return writes

    def _request(self, name: str) -> Records[LinkRequest]:
        return REQUESTS.of(self._storage, name)
