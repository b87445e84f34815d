"""Share prices, by Yahoo Finance."""

from dataclasses import dataclass

from lambda_function.core import parsers
from lambda_function.core.settings import setting


@dataclass(frozen=True)
class StockSettings:
    stocks_base_url: str = setting("https://query2.finance.yahoo.com", parsers.url)


SETTINGS = StockSettings
