"""Daily allowances, counted atomically. Nobody else draws on the owners'."""

import contextlib
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from lambda_function.core.errors import BotError, StorageError
from lambda_function.core.message import Person
from lambda_function.core.parsers import MILLION, Dollars
from lambda_function.core.records import FORMAT
from lambda_function.services.dynamodb import ConditionFailedError, Write
from lambda_function.storage.partitions import Partition, days_from_now
from lambda_function.storage.tables import Storage

OWNERS_DAILY_PUSHES = 100
MEMBER_DAILY_PUSHES = 50
GUEST_DAILY_PUSHES = 5
GUESTS_DAILY_PUSHES = 20
GUESTS_MONTHLY_PUSHES = 100


class BudgetError(BotError):
    code = "budget_spent"
    status = 429


@dataclass(frozen=True)
class Use:
    """So many tokens, searches or messages, and what they cost."""

    count: int = 0
    microdollars: int = 0

    def __add__(self, other: "Use") -> "Use":
        return Use(self.count + other.count, self.microdollars + other.microdollars)

    def __sub__(self, other: "Use") -> "Use":
        return self + -other

    def __neg__(self) -> "Use":
        return Use(-self.count, -self.microdollars)


ONE, NOTHING = Use(1), Use()


@dataclass(frozen=True)
class Counter:
    partition: Partition
    sk: str
    limit: int
    kept_days: int = 3
    shared_with: tuple["Counter", ...] = ()  # What they have used counts towards its limit.
    is_in_dollars: bool = False  # Then it counts millionths of one.

    def amount_of(self, use: Use) -> int:
        return use.microdollars if self.is_in_dollars else use.count

    def shown(self, amount: int) -> str:
        return f"US${amount / MILLION:,.2f}" if self.is_in_dollars else f"{amount:,}"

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

    @property
    def needs_prices(self) -> bool:
        return any(each.is_in_dollars for each in self.counters)

    def reserve(self, use: Use = ONE, owed: Use = NOTHING) -> None:
        """Count before spending, so that calls made at once cannot all slip under the limit.

        `owed` corrects an earlier reserve in the same write, and counts before the limit is tested.
        """
        for index, counter in enumerate(self.counters):
            try:
                corrected = replace(counter, limit=counter.limit - counter.amount_of(owed))
                corrected.addition(counter.amount_of(use + owed), only_below_limit=True).apply()
            except ConditionFailedError:
                Budget(self.counters[:index]).correct(-(use + owed))
                raise BudgetError("Today's allowance for this is used up.") from None

    def correct(self, use: Use) -> None:
        with contextlib.suppress(StorageError):  # Then the estimate stands.
            for write in self.correction(use):
                write.apply()

    def correction(self, use: Use) -> list[Write]:
        return [each.addition(each.amount_of(use)) for each in self.counters if each.amount_of(use)]


class Budgets:
    """Guests have tighter limits of their own, and count towards the members' as well."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._limits = storage, storage.settings

    def tokens(self, person: Person) -> Budget:
        limits = self._limits
        if person.is_owner:
            return Budget([self._counter("owners", "tokens", limits.owner_daily_tokens)])
        counters = [
            self._own(person, "tokens", limits.daily_tokens_per_person),
            self._counter("members", "tokens", limits.daily_tokens),
        ]
        if person.is_guest:
            counters[:0] = [
                self._own(person, "guest_tokens", limits.guest_daily_tokens_per_person),
                self._counter("guests", "tokens", limits.guest_daily_tokens),
            ]
        return Budget(counters)

    def searches(self, person: Person) -> Budget:
        limits = self._limits
        if person.is_owner:
            return Budget([self._counter("owners", "searches", limits.owner_daily_searches)])
        if person.is_guest:
            first = self._counter("guests", "searches", limits.guest_daily_searches)
        else:
            first = self._own(person, "searches", limits.daily_searches_per_person)
        return Budget([first, self._counter("members", "searches", limits.daily_searches)])

    def pushes(self, person: Person) -> Budget:
        if person.is_owner:
            return Budget([self._counter("owners", "pushes", OWNERS_DAILY_PUSHES)])
        if not person.is_guest:
            return Budget([self._own(person, "pushes", MEMBER_DAILY_PUSHES)])
        today = self._counter("guests", "pushes", GUESTS_DAILY_PUSHES)
        month = Counter(today.partition, today.sk.rpartition("-")[0], GUESTS_MONTHLY_PUSHES, 33)
        return Budget([self._own(person, "pushes", GUEST_DAILY_PUSHES), today, month])

    def _own(self, person: Person, what: str, limit: int | Dollars) -> Counter:
        own, *others = (self._counter(each, what, limit) for each in person.ids)
        return replace(own, shared_with=tuple(others))

    def _counter(self, who: str, what: str, limit: int | Dollars) -> Counter:
        state = self._storage.partition(f"budget#{who}")
        today = datetime.now(ZoneInfo(self._limits.zone)).date()
        if isinstance(limit, Dollars):
            return Counter(state, f"{what}_cost#{today}", limit.millionths, is_in_dollars=True)
        return Counter(state, f"{what}#{today}", limit)
