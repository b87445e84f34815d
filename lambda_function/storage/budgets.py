"""Daily allowances, counted atomically. Owners and members never draw on the same one."""

import contextlib
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from lambda_function.core.errors import BotError, StorageError
from lambda_function.core.message import Person
from lambda_function.core.records import FORMAT
from lambda_function.services.dynamodb import ConditionFailedError, Write
from lambda_function.storage.partitions import Partition, days_from_now
from lambda_function.storage.tables import Storage

DAILY_PUSHES_PER_PERSON = 5
DAILY_PUSHES = 20
MONTHLY_PUSHES = 100  # Half of what LINE's free plan has.
OWNER_DAILY_PUSHES = 100


class BudgetError(BotError):
    code = "budget_spent"
    status = 429


@dataclass(frozen=True)
class Counter:
    partition: Partition
    sk: str
    limit: int
    kept_days: int = 3
    shared_with: tuple["Counter", ...] = ()  # What they have used counts towards its limit.

    def used(self) -> int:
        return int((self.partition.get(self.sk) or {}).get("used", 0)) + self._used_by_others()

    def _used_by_others(self) -> int:
        return sum(each.used() for each in self.shared_with)

    def addition(self, amount: int, *, only_below_limit: bool = False) -> Write:
        if (limit := self.limit - self._used_by_others() if only_below_limit else 1) <= 0:
            raise ConditionFailedError("")
        return self.partition.table.update(
            self.partition.key(self.sk),
            "SET #format = :format, #expires_at = :expiry ADD #used :amount",
            when="attribute_not_exists(#used) OR #used < :limit" if only_below_limit else "",
            amount=amount,
            limit=limit,
            format=FORMAT,
            expiry=days_from_now(self.kept_days),
        )


@dataclass(frozen=True)
class Budget:
    counters: list[Counter]

    def reserve(self, amount: int, owed: int = 0) -> None:
        """Count before spending, so that calls made at once cannot all slip under the limit.

        `owed` corrects an earlier reserve in the same write, and counts before the limit is tested.
        """
        for index, counter in enumerate(self.counters):
            try:
                corrected = replace(counter, limit=counter.limit - owed)
                corrected.addition(amount + owed, only_below_limit=True).apply()
            except ConditionFailedError:
                Budget(self.counters[:index]).correct(-amount - owed)
                raise BudgetError("Today's allowance for this is used up.") from None

    def correct(self, amount: int) -> None:
        with contextlib.suppress(StorageError):  # Then the estimate stands.
            for write in self.correction(amount):
                write.apply()

    def correction(self, amount: int) -> list[Write]:
        return [counter.addition(amount) for counter in self.counters if amount]


class Budgets:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._limits = storage, storage.settings

    def tokens(self, person: Person) -> Budget:
        if person.is_owner:
            return Budget([self._counter("owners", "tokens", self._limits.owner_daily_tokens)])
        own = self._own(person, "tokens", self._limits.daily_tokens_per_person)
        return Budget([own, self._counter("members", "tokens", self._limits.daily_tokens)])

    def searches(self, person: Person) -> Budget:
        if person.is_owner:
            return Budget([self._counter("owners", "searches", self._limits.owner_daily_searches)])
        return Budget([self._counter("members", "searches", self._limits.daily_searches)])

    def pushes(self, person: Person) -> Budget:
        if person.is_owner:
            return Budget([self._counter("owners", "pushes", OWNER_DAILY_PUSHES)])
        own = self._own(person, "pushes", DAILY_PUSHES_PER_PERSON)
        today = self._counter("members", "pushes", DAILY_PUSHES)
        month = Counter(today.partition, today.sk.rpartition("-")[0], MONTHLY_PUSHES, kept_days=33)
        return Budget([own, today, month])

    def _own(self, person: Person, what: str, limit: int) -> Counter:
        own, *others = (self._counter(each, what, limit) for each in person.ids)
        return replace(own, shared_with=tuple(others))

    def _counter(self, who: str, what: str, limit: int) -> Counter:
        today = datetime.now(ZoneInfo(self._limits.zone)).date()
        return Counter(self._storage.partition(f"budget#{who}"), f"{what}#{today}", limit)
