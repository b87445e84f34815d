"""Prices from Yahoo Finance's chart endpoint, which is unofficial."""

import re
import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import MALFORMED, ToolError
from lambda_function.features.stocks import StockSettings
from lambda_function.services.http import fetch

LONGEST_CLOSURE_DAYS = 14  # Lunar New Year closes Taipei for up to twelve.
KEPT_SECONDS = 60
MOST_DECIMALS = 12
HINT = "Use Yahoo's symbol, such as AAPL, 7203.T or 2330.TW."


@dataclass(frozen=True)
class Chart:
    symbol: str
    name: str
    currency: str
    decimals: int
    price: float
    quoted_at: datetime  # In the exchange's time zone, as are the days.
    closes: list[tuple[date, float]]  # Oldest first; days without a price are left out.


# Yahoo rations calls. Each has the time at which it was fetched.
_kept: dict[tuple[str, str, int], tuple[float, Chart]] = {}


def chart(symbol: str, days: int, settings: StockSettings, deadline: Deadline) -> Chart:
    key, now = (settings.stocks_base_url, symbol, days), time.monotonic()
    for old in [each for each, (at, _) in list(_kept.items()) if now > at + KEPT_SECONDS]:
        _kept.pop(old, None)
    if not (found := _kept.get(key)):
        found = _kept[key] = now, _fetch(symbol, days, settings, deadline)
    return found[1]


def _fetch(symbol: str, days: int, settings: StockSettings, deadline: Deadline) -> Chart:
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
