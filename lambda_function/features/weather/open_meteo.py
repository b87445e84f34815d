"""Places and forecasts from Open-Meteo."""

from typing import Any

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.features.weather import WeatherSettings, places
from lambda_function.language.detection import Language
from lambda_function.services.http import fetch

FORECAST = {
    "current": "temperature_2m,weather_code,relative_humidity_2m,wind_speed_10m",
    "daily": "weather_code,temperature_2m_max,temperature_2m_min,precipitation_probability_max",
    "timezone": "auto",  # The default is GMT, which shifts the days.
    "forecast_days": 7,
}


def locate(
    place: str, language: Language, settings: WeatherSettings, deadline: Deadline
) -> dict[str, Any] | None:
    def search(query: dict[str, Any]) -> list[dict[str, Any]]:
        url = f"{settings.geocoding_base_url}/v1/search"
        return list(_get(url, query, deadline).get("results") or [])

    return places.locate(place, language, search)


def forecast(
    place: dict[str, Any], settings: WeatherSettings, deadline: Deadline
) -> dict[str, Any]:
    query = {"latitude": place["latitude"], "longitude": place["longitude"], **FORECAST}
    return _get(f"{settings.weather_base_url}/v1/forecast", query, deadline)


def _get(url: str, query: dict[str, Any], deadline: Deadline) -> dict[str, Any]:
    reply = fetch("GET", url, params=query, service="Open-Meteo", deadline=deadline)
    if reply.status != 200 or not (document := reply.json_object()):
        raise ToolError(f"Open-Meteo gave no usable answer (HTTP {reply.status}).")
    return document
