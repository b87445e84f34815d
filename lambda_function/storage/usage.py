"""Daily allowances, counted atomically, and each month's use. They hold ids, and no text."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lambda_function.core.clock import now_in
from lambda_function.core.errors import BotError, StorageError, UnreachableError
from lambda_function.core.message import Message, Person
from lambda_function.core.parsers import MILLION, Dollars
from lambda_function.core.records import pick
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import Item, at_once
from lambda_function.storage.collection import Bookkeeping, Records, Storage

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

    def __sub__(self, other: "Use") -> "Use":
        return Use(self.count - other.count, self.microdollars - other.microdollars)

    def __neg__(self) -> "Use":
        return Use(-self.count, -self.microdollars)


ONE = Use(1)


@dataclass(frozen=True)
class Row:
    """One person's calls to one model in one chat, for a month."""

    person: str
    chat: str
    model: str
    prices: str
    calls: int
    uncounted: int  # Of the calls, those for which the server gave no count.
    input_tokens: int
    cached_tokens: int
    output_tokens: int


BUDGETS = Bookkeeping("", dict, "owners", "budget", "never", expires=False, days=33, backup="notes")
USAGE = Bookkeeping("row", Row, "owners", "usage", "never", expires=False, days=400, backup="notes")


ADDING = "#used :amount, #reserved :reserved"


@dataclass(frozen=True)
class Counter:
    records: Records[Item]
    key: str
    limit: int
    shared_with: tuple["Counter", ...] = ()  # What they have used counts towards its limit.
    is_in_dollars: bool = False  # Then it counts millionths of one.

    def amount_of(self, use: Use) -> int:
        return use.microdollars if self.is_in_dollars else use.count

    def shown(self, amount: int) -> str:
        return f"US${amount / MILLION:,.2f}" if self.is_in_dollars else f"{amount:,}"

    def used(self) -> int:
        return int((self.records.get(self.key) or {}).get("used", 0)) + self._used_by_others()

    def spent(self) -> int:
        """Return what is used, without what is only set aside for calls that have not ended."""
        item = self.records.get(self.key) or {}
        own = int(item.get("used", 0)) - max(0, int(item.get("reserved", 0)))
        return own + sum(each.spent() for each in self.shared_with)

    def _used_by_others(self) -> int:
        return sum(each.used() for each in self.shared_with)

    def add(self, amount: int, reserved: int = 0) -> None:
        if amount or reserved:
            self.records.upsert(self.key, "", ADDING, amount=amount, reserved=reserved).apply()

    def add_if_below_limit(self, amount: int, reserved: int) -> bool:
        limit = self.limit - self._used_by_others()
        when = "attribute_not_exists(#used) OR #used < :limit"
        write = self.records.upsert(
            self.key, "", ADDING, when=when, amount=amount, reserved=reserved, limit=limit
        )
        return limit > 0 and write.try_to_apply()


@dataclass(frozen=True)
class Budget:
    counters: list[Counter]

    @property
    def needs_prices(self) -> bool:
        return any(each.is_in_dollars for each in self.counters)

    def reserve(self, use: Use = ONE, *, is_a_guess: bool = False) -> None:
        """Count before spending, so that calls made at once cannot all slip under the limit."""

        def take(counter: Counter) -> bool | StorageError:
            amount = counter.amount_of(use)
            try:
                return counter.add_if_below_limit(amount, amount if is_a_guess else 0)
            except StorageError as error:
                return error

        outcomes = at_once(take, self.counters)
        taken = [each for each, ok in zip(self.counters, outcomes, strict=True) if ok is True]
        if taken != self.counters:
            Budget(taken).correct(-use, use if is_a_guess else None)
            failures = (each for each in outcomes if isinstance(each, StorageError))
            raise next(failures, BudgetError("Today's allowance for this is used up."))

    def correct(self, use: Use, guess: Use | None = None) -> None:
        """`guess` is what was reserved for the call that has now ended."""
        with contextlib.suppress(StorageError):  # Then the estimate stands.
            reserved = guess or Use()
            at_once(lambda c: c.add(c.amount_of(use), -c.amount_of(reserved)), self.counters)

    @contextlib.contextmanager
    def spending(self) -> Iterator[None]:
        """Count one call to a service, unless it turns out that no connection was made."""
        self.reserve()
        try:
            yield
        except UnreachableError:
            self.correct(-ONE)
            raise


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
        month = Counter(today.records, today.key.rpartition("-")[0], GUESTS_MONTHLY_PUSHES)
        return Budget([self._own(person, "pushes", GUEST_DAILY_PUSHES), today, month])

    def _own(self, person: Person, what: str, limit: int | Dollars) -> Counter:
        own, *others = (self._counter(each, what, limit) for each in person.ids)
        return replace(own, shared_with=tuple(others))

    def _counter(self, who: str, what: str, limit: int | Dollars) -> Counter:
        records = BUDGETS.of(self._storage, who)
        today = now_in(self._limits.zone).date()
        if isinstance(limit, Dollars):
            return Counter(records, f"{what}_cost#{today}", limit.millionths, is_in_dollars=True)
        return Counter(records, f"{what}#{today}", limit)


def this_month(storage: Storage) -> str:
    return f"{now_in(storage.settings.zone):%Y-%m}"


def add_to_the_month(storage: Storage, message: Message, call: ModelCall) -> None:
    """Count a call. It is in no transaction, or chats that run at once would clash over it."""
    if call.error not in ("", "timeout"):  # The others are not billed.
        return
    names = {"person": message.person.id, "chat": message.chat.room}
    names |= {"model": call.model, "prices": call.prices}
    counts = pick(call, "input_tokens", "cached_tokens", "output_tokens")
    counts |= {"calls": 1, "uncounted": 0 if call.input_tokens else 1}
    sets, adds = ", ".join(f"#{n} = :{n}" for n in names), ", ".join(f"#{n} :{n}" for n in counts)
    rows = USAGE.of(storage, this_month(storage))
    with contextlib.suppress(StorageError):
        rows.upsert(digest(*names.values()), sets, adds, **(counts | names)).apply()
