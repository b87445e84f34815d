"""`GET /usage`: a month's tokens and cost, by person and by chat."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from lambda_function.core.component import route
from lambda_function.core.errors import BadRequestError
from lambda_function.core.feature import Feature
from lambda_function.core.gateway import Caller, Request, Response, respond
from lambda_function.core.reply import ModelCall
from lambda_function.models import ModelSettings
from lambda_function.models.prices import dollars
from lambda_function.storage.people import Links, Profiles
from lambda_function.storage.tokens import TOKENS
from lambda_function.storage.usage import USAGE, Row, this_month

COUNTS = ("calls", "input_tokens", "cached_tokens", "output_tokens")
MOST_ROWS = 1_000  # Of each list, the largest first.

Priced = list[tuple[Row, float | None]]


class Usage(Feature):
    @route("GET /usage", takes="month?")
    def _report(self, request: Request) -> Response:
        """Give a month's tokens and cost."""
        month = request.query.get("month") or this_month(self.storage)
        if not re.fullmatch(r"2[0-9]{3}-(0[1-9]|1[0-2])", month):
            raise BadRequestError("month must be written like 2026-12.")
        middle = datetime.fromisoformat(f"{month}-15").replace(tzinfo=UTC).timestamp()
        rows = [(row, self._cost(row, middle)) for row in USAGE.of(self.storage, month).all()]

        @cache
        def person(id: str) -> str:
            linked = [] if id.startswith("session:") else Links(self.storage).accounts(id)
            return " + ".join(sorted(each.account for each in linked)) or id

        people, chats = _by(rows, lambda row: person(row.person)), _by(rows, lambda row: row.chat)
        tokens = {
            Caller(e.role, e.user_id, e.id).account: e.name for e in TOKENS.of(self.storage).all()
        }
        for row in people:
            account = row["id"].partition(" + ")[0]
            row["name"] = Profiles(self.storage).name_of(account) or tokens.get(account, "")
        return respond({"month": month, "total": _sum(rows), "people": people, "chats": chats})

    def _cost(self, row: Row, at: float) -> float | None:
        """Price the mean call. Some prices rise with a call's size, so the sum will not do."""
        if row.uncounted:
            return None
        mean: dict[str, Any] = {name: round(getattr(row, name) / row.calls) for name in COUNTS[1:]}
        call = ModelCall(row.model, row.prices, **mean)
        cost = dollars([call], self.bot.settings.of(ModelSettings), at)
        return None if cost is None else cost * row.calls


def _by(rows: Priced, name_of: Callable[[Row], str]) -> list[dict[str, Any]]:
    groups: dict[str, Priced] = defaultdict(list)
    for row, cost in rows:
        groups[name_of(row)].append((row, cost))
    sums = [{"id": name, **_sum(group)} for name, group in groups.items()]
    return sorted(sums, key=lambda each: -each["input_tokens"] - each["output_tokens"])[:MOST_ROWS]


def _sum(rows: Priced) -> dict[str, Any]:
    costs = [cost for _, cost in rows]
    counts = {name: sum(getattr(row, name) for row, _ in rows) for name in COUNTS}
    return counts | {"cost": None if None in costs else sum(filter(None, costs))}
