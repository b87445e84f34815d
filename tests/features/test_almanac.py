"""Stocks, weather and Wolfram|Alpha."""

import json
import time

import pytest

from lambda_function.features.stocks.feature import fetch_chart
from tests.fakes.almanac import APP_ID, chart
from tests.fakes.server import Reply
from tests.support import outside_data


def recorded(pattern):
    return json.loads(outside_data(pattern)[0].read_text())


@pytest.mark.parametrize(
    ("file", "days", "price", "change"),
    [
        (
            "AAPL-2020*",
            30,
            "244.87 USD at 2025-02-19 16:00 EST",
            "+3.14%, from 115.08 USD on 2020-10-07",
        ),
        ("AAPL-2020*", 5, "(Apple Inc.)", "+9.03%, from 108.86 USD on 2020-10-30"),
        ("AAPL-2025*", 1, "244.87 USD", "too few prices"),
        ("AAPL", 1, "220.00 USD", "too few prices"),
        ("BTC*", 2, "97208.17 USD", "+2.01%"),
        ("EURUSD*", 1, "1.0436 USD", "-0.44%, from 1.1221 USD on 2020-01-02"),
        ("OCDO*", 1, "305.30 GBp (pence)", "too few prices"),
        ("WSU*", 90, "38.90 EUR at 2025-02-20 12:03 CET", "-3.63%, from 34.45 EUR on 2023-08-04"),
    ],
)
def test_recorded_charts(bot, almanac, file, days, price, change):
    almanac.charts["X"] = recorded(f"yahoo-chart/chart-{file}.json")
    assert price in bot.use("get_stock_price", symbol="X")["result"]
    assert change in bot.use("get_stock_change", symbol="X", days=days)["result"]


def test_the_best_of_several_over_a_weekend_a_gap_and_an_unknown_symbol(bot, almanac):
    almanac.charts |= {
        "7203.T": chart("7203.T", {"2026-01-09": 100, "2026-01-12": 95}, "JPY", "Asia/Tokyo"),
        "2330.TW": chart(
            "2330.TW", {"2026-01-08": 50, "2026-01-09": None, "2026-01-12": 49}, "TWD"
        ),
    }
    step = bot.use("get_best_performing", symbols=["７２０３.t", "NOPE", "2330.TW"], days=1)
    best, taipei, tokyo, unknown, source = step["result"].splitlines()
    assert best == "Best: 2330.TW, -2.00%." and "50.00 TWD on 2026-01-08" in taipei
    assert "-5.00%, from 100.00 JPY on 2026-01-09" in tokyo
    assert "does not know NOPE" in unknown and "unofficial" in source


def test_stock_failures_are_told_apart(bot, almanac):
    almanac.charts |= {"A": Reply(b"", 429), "B": Reply(b"<html>")}
    told = [bot.use("get_stock_price", symbol=symbol)["result"] for symbol in ("A", "B", "../x")]
    assert all(map(str.__contains__, told, ["limiting", "no prices", "not a symbol"]))


@pytest.mark.parametrize(
    ("place", "latitude"),
    [("東京都", 35.7), ("大阪", 34.7), ("台北", 25.1), ("Paris", 48.9), ("Paris, Texas", 33.7)],
)
def test_places_in_three_languages(bot, almanac, place, latitude):
    result = bot.use("get_weather", place=place)["result"]
    assert f"light rain, {latitude}°C" in result and "Open-Meteo.com" in result
    assert almanac.requests[-1].query["timezone"] == "auto"


def test_recorded_forecasts(bot, almanac):
    almanac.places = recorded("open-meteo/geocoding.json")
    almanac.forecast = recorded("open-meteo/forecast-current*")
    assert bot.use("get_weather", place="Enschede")["result"].splitlines()[:4] == [
        "Enschede, Overijssel, The Netherlands (local time)",
        "Now, 2026-02-06 16:30: overcast, -1.4°C, humidity 60%, wind 4.8 km/h",
        "Fri 2026-02-06: overcast, high -0.2°C, low -9.2°C",
        "Sat 2026-02-07: light snow, high -5.3°C, low -17.7°C",
    ]
    almanac.places = recorded("open-meteo/geocoding_missing*")
    almanac.forecast = recorded("open-meteo/forecast-legacy*")
    assert bot.use("get_weather", place="Antarctica")["result"].splitlines()[:3] == [
        "Antarctica (local time)",
        "Now, 2026-02-07 16:15: partly cloudy, 8.5°C, wind 4.7 km/h",
        "Sat 2026-02-07: high 9.5°C, low 4.7°C",
    ]
    almanac.places = recorded("open-meteo/geocoding_empty*")
    assert "No place called Xyz" in bot.use("get_weather", place="Xyz")["result"]


def test_wolfram(bot):
    assert "wolfram_alpha" not in bot.offered()
    bot.set(WOLFRAM_APP_ID=APP_ID)
    assert bot.use("wolfram_alpha", query="2^10")["result"] == "Result:\n1024"
    assert "powers of two" in bot.use("wolfram_alpha", query="?")["result"]
    bot.set(WOLFRAM_APP_ID="wrong")
    assert "check WOLFRAM_APP_ID" in bot.use("wolfram_alpha", query="2^10")["result"]


def test_a_share_price_is_kept_for_a_minute(bot, almanac):
    assert (
        bot.use("get_stock_price", symbol="AAPL")["ok"]
        and bot.use("get_stock_price", symbol="aapl")["ok"]
    )
    assert len(almanac.requests) == 1
    fetch_chart.cache.expire(time.monotonic() + 61)
    assert bot.use("get_stock_price", symbol="AAPL")["ok"] and len(almanac.requests) == 2
