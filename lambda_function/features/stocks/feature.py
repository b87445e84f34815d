"""Share prices, their change, and the best of several."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from langchain.tools import tool
from pydantic import Field

from lambda_function.core.errors import ToolError
from lambda_function.core.turn import Turn
from lambda_function.tools.runtime import Runtime

if TYPE_CHECKING:
    from lambda_function.features.stocks.yahoo import Chart

Days = Annotated[int, Field(ge=1, le=7_500)]
SOURCE = "Source: Yahoo Finance, unofficial; prices may be delayed."


@tool
def get_stock_price(symbol: str, runtime: Runtime) -> str:
    """Get a share price by its Yahoo symbol, such as AAPL, 7203.T or 2330.TW."""
    chart = _chart(runtime.context, symbol, 1)
    price, when = _money(chart, chart.price), f"{chart.quoted_at:%Y-%m-%d %H:%M %Z}"
    return f"{_title(chart)}: {price} at {when}.\n{SOURCE}"


@tool
def get_stock_change(symbol: str, days: Days, runtime: Runtime) -> str:
    """Get a share's percentage change over the last so many calendar days."""
    return f"{_change(runtime.context, symbol, days)[2]}\n{SOURCE}"


@tool
def get_best_performing(
    symbols: Annotated[list[str], Field(min_length=1, max_length=10)],
    days: Days,
    runtime: Runtime,
) -> str:
    """Find which of several shares did best over the last so many calendar days."""
    with ThreadPoolExecutor(len(symbols)) as pool:
        asked = {s: pool.submit(_change, runtime.context, s, days) for s in dict.fromkeys(symbols)}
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
    lines = [f"Best: {best}, {percent:+.2f}%.", *(line for *_, line in changes), *missing, SOURCE]
    return "\n".join(lines)


def _chart(turn: Turn, symbol: str, days: int) -> "Chart":
    from lambda_function.features.stocks import yahoo

    symbol = unicodedata.normalize("NFKC", symbol).strip().lstrip("$").upper()
    return yahoo.chart(symbol, days, turn.settings, turn.deadline)


def _change(turn: Turn, symbol: str, days: int) -> tuple[float, str, str]:
    """From the last close that is at least `days` before the latest one."""
    chart = _chart(turn, symbol, days)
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


def _title(chart: "Chart") -> str:
    return f"{chart.symbol} ({chart.name})" if chart.name else chart.symbol


def _money(chart: "Chart", amount: float) -> str:
    currency = "GBp (pence)" if chart.currency == "GBp" else chart.currency
    return f"{amount:.{chart.decimals}f} {currency}".strip()
