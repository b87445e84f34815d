"""Counts a turn's tokens: against today's budget, and for the month by person, chat and model.

It holds ids and counts, and no text.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lambda_function.core.clock import now_in
from lambda_function.core.errors import StorageError
from lambda_function.core.records import FORMAT, Record
from lambda_function.core.text import digest
from lambda_function.core.turn import Turn
from lambda_function.services.dynamodb import Write
from lambda_function.storage.budgets import NOTHING, Budgets, Use
from lambda_function.storage.partitions import days_from_now
from lambda_function.storage.tables import Storage

KEPT_DAYS = 400


@dataclass(frozen=True)
class Row(Record):
    person: str
    chat: str
    model: str
    prices: str
    calls: int
    uncounted: int  # Of the calls, those for which the server gave no count.
    input_tokens: int
    cached_tokens: int
    output_tokens: int


@dataclass
class _Progress:
    entered: int = 0  # Of the turn's calls.
    is_waiting: bool = False
    owed: Use = NOTHING  # What the budget has yet to be charged, or if negative, given back.


class Ledger:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def this_month(self) -> str:
        return f"{now_in(self._storage.settings.zone):%Y-%m}"

    def rows(self, month: str) -> list[Row]:
        return self._storage.partition(f"usage#{month}").records(Row, "row#")

    def reserve(self, turn: Turn, use: Use) -> None:
        """Charge the person's budget before a call, and settle the last call's difference."""
        progress = turn.state(_Progress)
        Budgets(self._storage).tokens(turn.person).reserve(use, progress.owed)
        progress.owed = NOTHING

    def owe(self, turn: Turn, use: Use) -> None:
        """Note what a call has used beyond its reserve. That is written with the call."""
        turn.state(_Progress).owed += use

    def enter(self, turn: Turn) -> None:
        """Add the turn's new calls, unless they wait for its save."""
        if not turn.state(_Progress).is_waiting:
            with contextlib.suppress(StorageError), self.entering(turn) as writes:
                for write in writes:
                    write.apply()

    @contextlib.contextmanager
    def waiting_for_the_save(self, turn: Turn) -> Iterator[None]:
        """Let the calls go with the turn's own transaction, which spares a request for each."""
        turn.state(_Progress).is_waiting = True
        try:
            yield
        finally:
            turn.state(_Progress).is_waiting = False
            self.enter(turn)

    @contextlib.contextmanager
    def entering(self, turn: Turn) -> Iterator[list[Write]]:
        """Give the writes for the new calls. They count as made if the block ends well."""
        progress, calls = turn.state(_Progress), [*turn.calls]
        sums: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for call in calls[progress.entered :]:
            if call.error in ("", "timeout"):  # The others are not billed.
                sums[call.model, call.prices].update(
                    calls=1,
                    uncounted=int(not call.input_tokens),
                    input_tokens=call.input_tokens,
                    cached_tokens=call.cached_tokens,
                    output_tokens=call.output_tokens,
                )
        correction = Budgets(self._storage).tokens(turn.person).correction(owed := progress.owed)
        yield [*correction, *(self._add(turn, *key, counts) for key, counts in sums.items())]
        progress.entered, progress.owed = len(calls), progress.owed - owed

    def _add(self, turn: Turn, model: str, prices: str, counts: Counter[str]) -> Write:
        names = {"person": turn.person.id, "chat": turn.message.chat.room}
        names |= {"model": model, "prices": prices}
        fixed = {**names, "format": FORMAT, "expires_at": days_from_now(KEPT_DAYS)}
        state = self._storage.partition(f"usage#{self.this_month()}")
        sets, adds = (f"#{n} = :{n}" for n in fixed), (f"#{n} :{n}" for n in counts)
        change = f"SET {', '.join(sets)} ADD {', '.join(adds)}"
        values: dict[str, Any] = {**fixed, **counts}
        return state.table.update(state.key(f"row#{digest(*names.values())}"), change, **values)
