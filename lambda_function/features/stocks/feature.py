"""Share prices from Yahoo Finance, their change, and the best of several."""

import re
import threading
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from annotated_types import Interval, Len
from cachetools import TTLCache, cached

from lambda_function.core.clock import Deadline
from lambda_function.core.component import settings_of
from lambda_function.core.errors import MALFORMED, ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.turn import Tool, Turn
from lambda_function.features.stocks import StockSettings
from lambda_function.services.http import fetch

LONGEST_CLOSURE_DAYS = 14  # Lunar New Year closes Taipei for up to twelve.
KEPT_SECONDS = 60
MOST_DECIMALS = 12
HINT = "Use Yahoo's symbol, such as AAPL, 7203.T or 2330.TW."

Days = Annotated[int, Interval(ge=1, le=7_500)]
SOURCE = "Source: Yahoo Finance, unofficial; prices may be delayed."


@dataclass(frozen=True)
class Chart:
    symbol: str
    name: str
    currency: str
    decimals: int
    price: float
    quoted_at: datetime  # In the exchange's time zone, as are the days.
    closes: list[tuple[date, float]]  # Oldest first; days without a price are left out.


# Yahoo rations calls.
@cached(TTLCache(100, KEPT_SECONDS), key=lambda *args: args[:3], lock=threading.Lock())
def fetch_chart(symbol: str, days: int, settings: StockSettings, deadline: Deadline) -> Chart:
    if not re.fullmatch(r"[A-Z0-9^][A-Z0-9.=^&-]{0,19}", symbol):
        raise ToolError(f"That is not a symbol. {HINT}")
    now = int(time.time())
    reach = timedelta(days + 2 * LONGEST_CLOSURE_DAYS)
    reply = fetch(
        "GET",
        f"{settings.stocks_base_url}/v8/finance/chart/{quote(symbol, safe='')}",
        params={"interval": "1d", "period1": now - int(reach.total_seconds()), "period2": now},
        headers={"User-Agent": "Mozilla/5.0 (compatible; kubifuri)"},
        service="Yahoo Finance",
        deadline=deadline,
    )
    if reply.status == 404:
        raise ToolError(f"Yahoo Finance does not know {symbol}. {HINT}")
    if reply.status != 200:
        why = "is limiting our requests" if reply.status == 429 else "is unavailable"
        raise ToolError(f"Yahoo Finance {why} (HTTP {reply.status}).")
    return read_chart(reply.json_object(), symbol)


def read_chart(document: dict[str, Any], symbol: str) -> Chart:
    try:
        return _read(document["chart"]["result"][0])
    except (*MALFORMED, OSError):
        raise ToolError(f"Yahoo Finance has no prices for {symbol}. {HINT}") from None


def _read(result: dict[str, Any]) -> Chart:
    meta = result["meta"]
    zone = ZoneInfo(meta.get("exchangeTimezoneName") or "UTC")
    prices = (result.get("indicators", {}).get("quote") or [{}])[0].get("close") or []
    bars = zip(result.get("timestamp") or [], prices, strict=False)
    return Chart(
        symbol=meta["symbol"],
        name=meta.get("longName") or meta.get("shortName") or "",
        currency=meta.get("currency") or "",
        decimals=min(max(int(meta.get("priceHint", 2)), 0), MOST_DECIMALS),
        price=float(meta["regularMarketPrice"]),
        quoted_at=datetime.fromtimestamp(meta["regularMarketTime"], zone),
        closes=[(datetime.fromtimestamp(at, zone).date(), float(c)) for at, c in bars if c],
    )


class Stocks(Feature):
    _settings = settings_of(StockSettings)

    def tools(self, turn: Turn) -> list[Tool]:
        runs = (self.get_stock_price, self.get_stock_change, self.get_best_performing)
        tool = partial(Tool, may_retry=True, proves=("look_up",), offered_for="about_shares")
        return [*map(tool, runs)]

    def get_stock_price(self, turn: Turn, symbol: str) -> str:
        """Get a share price by its Yahoo symbol, such as AAPL, 7203.T or 2330.TW."""
        chart = self._chart(turn, symbol, 1)
        price, when = _money(chart, chart.price), f"{chart.quoted_at:%Y-%m-%d %H:%M %Z}"
        return f"{_title(chart)}: {price} at {when}.\n{SOURCE}"

    def get_stock_change(self, turn: Turn, symbol: str, days: Days) -> str:
        """Get a share's percentage change over the last so many calendar days."""
        return f"{self._change(turn, symbol, days)[2]}\n{SOURCE}"

    def get_best_performing(
        self, turn: Turn, symbols: Annotated[list[str], Len(1, 10)], days: Days
    ) -> str:
        """Find which of several shares did best over the last so many calendar days."""
        with ThreadPoolExecutor(len(symbols)) as pool:
            asked = {s: pool.submit(self._change, turn, s, days) for s in dict.fromkeys(symbols)}
        changes, missing = [], []
        for symbol, future in asked.items():
            try:
                changes.append(future.result())
            except ToolError as error:
                missing.append(f"{symbol} is left out: {error}")
        if not changes:
            raise ToolError("\n".join(missing))
        changes.sort(reverse=True)
        percent, best, _ = changes[0]
        lines = [line for *_, line in changes]
        return "\n".join([f"Best: {best}, {percent:+.2f}%.", *lines, *missing, SOURCE])

    def _chart(self, turn: Turn, symbol: str, days: int) -> Chart:
        symbol = unicodedata.normalize("NFKC", symbol).strip().lstrip("$").upper()
        return fetch_chart(symbol, days, self._settings, turn.deadline)

    def _change(self, turn: Turn, symbol: str, days: int) -> tuple[float, str, str]:
        """Return the change since the last close that is at least `days` before the latest."""
        chart = self._chart(turn, symbol, days)
        if len(chart.closes) < 2:
            raise ToolError(f"Yahoo Finance has too few prices of {chart.symbol} for that period.")
        last_day, last = chart.closes[-1]
        earlier = [close for close in chart.closes if close[0] <= last_day - timedelta(days)]
        first_day, first = earlier[-1] if earlier else chart.closes[0]
        percent = 100 * (last / first - 1)
        line = (
            f"{_title(chart)}: {percent:+.2f}%, from {_money(chart, first)} on {first_day} "
            f"to {_money(chart, last)} on {last_day}."
        )
        return percent, chart.symbol, line if earlier else f"{line} Its prices go back no further."


def _title(chart: Chart) -> str:
    return f"{chart.symbol} ({chart.name})" if chart.name else chart.symbol


def _money(chart: Chart, amount: float) -> str:
    currency = "GBp (pence)" if chart.currency == "GBp" else chart.currency
    return f"{amount:.{chart.decimals}f} {currency}".strip()
