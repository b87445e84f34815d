"""What the services behind the tools answer."""

from hypothesis import example, given

from lambda_function.core.errors import ToolError
from lambda_function.features.search import serpapi
from lambda_function.features.stocks import feature
from lambda_function.features.weather import places
from lambda_function.features.weather.wording import Forecast, for_the_model
from tests.parsers.inputs import damaged, edited, runs

PAGE = {"title": "T", "link": "https://a.example", "snippet": "S"}
SEARCH = {
    "answer_box": {"result": "R", "list": ["a"]},
    "local_results": {"places": [{"title": "P"}]},
    "ai_overview": {"text_blocks": [{"list": [{"snippet": "S"}]}], "references": [dict(PAGE)]},
    "organic_results": [dict(PAGE)],
}
META = {"symbol": "A", "regularMarketPrice": 2, "regularMarketTime": 9, "priceHint": 2}
CHART = {
    "meta": META | {"exchangeTimezoneName": "Asia/Tokyo"},
    "timestamp": [1, 90_000],
    "indicators": {"quote": [{"close": [1.5, None]}]},
}
FORECAST = {
    "utc_offset_seconds": 0,
    "current": {"time": "2027-01-01T09:00", "temperature_2m": 5.5, "weather_code": 3},
    "daily": {"time": ["2027-01-01", 90_000], "temperature_2m_max": [9, None]},
}


@runs(0.25)
@given(damaged(SEARCH))
@example({"organic_results": [PAGE | {"link": []}]})
def test_damaged_search_results_still_give_text(document):
    assert serpapi.as_text(document).strip()


@runs(0.25)
@given(damaged(CHART))
@example(CHART | {"indicators": None})
@example(CHART | {"meta": META | {"priceHint": -1}})
def test_a_damaged_chart_is_refused_or_has_prices_that_can_be_shown(result):
    try:
        chart = feature.read_chart({"chart": {"result": [result]}}, "A")
    except ToolError:
        return
    assert 0 <= chart.decimals < 20
    assert all(type(price) is float for price in (chart.price, *dict(chart.closes).values()))


@runs(0.25)
@given(damaged(FORECAST))
@example({"daily": True})
@example({"current": {"time": "2027-01-01T09:00", "temperature_2m": "5"}})
def test_a_damaged_forecast_is_refused_or_has_numbers_that_can_be_shown(document):
    try:
        forecast = Forecast.of(document)
    except ToolError:
        return
    assert for_the_model({"name": "Kyoto"}, forecast).startswith("Kyoto")
    for values in (forecast.now, *forecast.days.values()):
        assert all(type(v) in (int, float) for name, v in values.items() if name != "time")


@runs(0.2)
@given(edited("東京都渋谷区", "台北市信義區", "Mie prefecture", "群馬県吾妻郡草津町", "Kyoto,京都"))
def test_any_name_of_a_place_takes_only_a_few_searches(name):
    queries = []
    assert places.locate(name[:100], "ja", lambda query: queries.append(query) or []) is None
    assert len(queries) <= 40
