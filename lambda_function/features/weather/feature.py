"""The weather, now and for a week."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field

from lambda_function.core.bot import Bot
from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.turn import Tool, Turn
from lambda_function.features.weather import WeatherSettings
from lambda_function.storage.tables import Storage

CREDIT = "Weather data by Open-Meteo.com (https://open-meteo.com), CC BY 4.0, non-commercial use."
SKIES = {  # WMO's codes.
    0: "clear",
    1: "mainly clear",
    2: "partly cloudy",
    3: "overcast",
    45: "fog",
    48: "fog",
    51: "light drizzle",
    53: "drizzle",
    55: "dense drizzle",
    56: "freezing drizzle",
    57: "freezing drizzle",
    66: "freezing rain",
    67: "freezing rain",
    61: "light rain",
    63: "rain",
    65: "heavy rain",
    71: "light snow",
    73: "snow",
    75: "heavy snow",
    77: "snow grains",
    80: "light showers",
    81: "showers",
    82: "violent showers",
    85: "snow showers",
    86: "heavy snow showers",
    95: "thunderstorm",
    96: "thunderstorm with hail",
    99: "thunderstorm with hail",
}
WORDING = {
    "temperature_2m": "{}°C",
    "temperature": "{}°C",
    "temperature_2m_max": "high {}°C",
    "temperature_2m_min": "low {}°C",
    "precipitation_probability_max": "{}% chance of rain or snow",
    "relative_humidity_2m": "humidity {}%",
    "wind_speed_10m": "wind {} km/h",
    "windspeed": "wind {} km/h",
}


class Weather(Feature):
    def __init__(self, settings: WeatherSettings) -> None:
        self._settings = settings

    def tools(self, turn: Turn) -> list[Tool]:
        return [Tool(self.get_weather, may_retry=True, proves=("look_up",))]

    def get_weather(
        self, turn: Turn, place: Annotated[str, Field(min_length=1, max_length=100)]
    ) -> str:
        """Get a city's weather, now and for the coming week."""
        from lambda_function.features.weather import open_meteo

        found = open_meteo.locate(place, turn.language, self._settings, turn.deadline)
        names = dict.fromkeys(filter(None, (found.get(f) for f in ("name", "admin1", "country"))))
        lines = _lines(open_meteo.forecast(found, self._settings, turn.deadline))
        if not lines:
            raise ToolError("Open-Meteo sent no forecast.")
        return "\n".join([f"{', '.join(names)} (local time)", *lines, CREDIT])


def build(bot: Bot, storage: Storage) -> Feature:
    return Weather(bot.settings.of(WeatherSettings))


def _lines(forecast: dict[str, Any]) -> list[str]:
    def local(time: str | int) -> datetime:
        if isinstance(time, str):
            return datetime.fromisoformat(time)
        return datetime.fromtimestamp(time + forecast.get("utc_offset_seconds", 0), UTC)

    lines = []
    if now := forecast.get("current") or forecast.get("current_weather"):
        lines.append(f"Now, {local(now['time']):%Y-%m-%d %H:%M}: {_words(now)}")
    daily = forecast.get("daily") or {}
    for values in zip(*daily.values(), strict=False):
        day = dict(zip(daily, values, strict=True))
        lines.append(f"{local(day['time']):%a %Y-%m-%d}: {_words(day)}")
    return lines


def _words(values: dict[str, Any]) -> str:
    sky = SKIES.get(values.get("weather_code", values.get("weathercode", -1)))
    known = [form.format(values[n]) for n, form in WORDING.items() if values.get(n) is not None]
    return ", ".join(filter(None, [sky, *known])) or "no data"
