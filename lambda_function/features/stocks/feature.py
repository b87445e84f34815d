"""Share prices, their change, and the best of several."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval, Len

from lambda_function.core.bot import Bot
from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.turn import Tool, Turn
from lambda_function.features.stocks import StockSettings

if TYPE_CHECKING:
    from lambda_function.features.stocks.yahoo import Chart

Days = Annotated[int, Interval(ge=1, le=7_500)]
SOURCE = "Source: Yahoo Finance, unofficial; prices may be delayed."


class Stocks(Feature):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._settings = bot.settings.of(StockSettings)

    def tools(self, turn: Turn) -> list[Tool]:
        runs = (self.get_stock_price, self.get_stock_change, self.get_best_performing)
        return [Tool(run, may_retry=True, proves=("look_up",)) for run in runs]

    def get_stock_price(self, turn: Turn, symbol: str) -> str:
        """Get a share price by its Yahoo symbol, such as AAPL, 7203.T or 2330.TW."""
        chart = self._chart(turn, symbol, 1)
        price, when = _money(chart, chart.price), f"{chart.quoted_at:%Y-%m-%d %H:%M %Z}"
        return f"{_title(chart)}: {price} at {when}.\n{SOURCE}"

    def get_stock_change(self, turn: Turn, symbol: str, days: Days) -> str:
        """Get a share's percentage change over the last so many calendar days."""
        return f"{self._change(turn, symbol, days)[2]}\n{SOURCE}"

    def get_best_performing(
        self,
        turn: Turn,
        symbols: Annotated[list[str], Len(1, 10)],
        days: Days,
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
        lines = [
            f"Best: {best}, {percent:+.2f}%.",
            *(line for *_, line in changes),
            *missing,
            SOURCE,
        ]
        return "\n".join(lines)

    def _chart(self, turn: Turn, symbol: str, days: int) -> "Chart":
        from lambda_function.features.stocks import yahoo

        symbol = unicodedata.normalize("NFKC", symbol).strip().lstrip("$").upper()
        return yahoo.chart(symbol, days, self._settings, turn.deadline)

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


def _title(chart: "Chart") -> str:
    return f"{chart.symbol} ({chart.name})" if chart.name else chart.symbol


def _money(chart: "Chart", amount: float) -> str:
    currency = "GBp (pence)" if chart.currency == "GBp" else chart.currency
    return f"{amount:.{chart.decimals}f} {currency}".strip()


FEATURE = Stocks
