"""A forecast in words: all of it for the model, and the days that were asked for for the person."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Self

from lambda_function.core.errors import MALFORMED, ToolError
from lambda_function.core.turn import Turn
from lambda_function.language import spoken
from lambda_function.language.detection import Language, gap
from lambda_function.language.phrases import say
from lambda_function.language.when import When

Values = dict[str, Any]

CREDIT = "Weather data by Open-Meteo.com (https://open-meteo.com), CC BY 4.0, non-commercial use."
SHORT_CREDIT = "(Open-Meteo.com)"
HOURS_SHOWN = 24
FIRST_WET_CODE, LIKELY_PERCENT = 51, 40
PARTS = {
    "am": (6, 8, 10),
    "noon": (11, 12, 13),
    "pm": (12, 14, 16, 18, 20),
    "night": (18, 20, 22, 24),
}
# The WMO's weather codes. Each name has a phrase `sky_NAME`.
SKIES = {
    0: "clear",
    1: "mainly_clear",
    2: "partly_cloudy",
    3: "overcast",
    45: "fog",
    48: "fog",
    51: "light_drizzle",
    53: "drizzle",
    55: "dense_drizzle",
    56: "freezing_drizzle",
    57: "freezing_drizzle",
    61: "light_rain",
    63: "rain",
    65: "heavy_rain",
    66: "freezing_rain",
    67: "freezing_rain",
    71: "light_snow",
    73: "snow",
    75: "heavy_snow",
    77: "snow_grains",
    80: "light_showers",
    81: "showers",
    82: "violent_showers",
    85: "snow_showers",
    86: "heavy_snow_showers",
    95: "thunderstorm",
    96: "thunderstorm_with_hail",
    99: "thunderstorm_with_hail",
}
FORMS = {
    "temperature_2m": "{}°C",
    "temperature": "{}°C",
    "temperature_2m_max": "high {}°C",
    "temperature_2m_min": "low {}°C",
    "precipitation_probability_max": "{}% chance of rain or snow",
    "precipitation_probability": "{}%",
    "relative_humidity_2m": "humidity {}%",
    "wind_speed_10m": "wind {} km/h",
    "windspeed": "wind {} km/h",
}


@dataclass(frozen=True)
class Forecast:
    now: Values  # Its `time` is the place's own.
    days: dict[date, Values]
    hours: list[Values]

    @classmethod
    def of(cls, document: Values) -> Self:
        def local(moment: str | int) -> datetime:
            if isinstance(moment, str):
                return datetime.fromisoformat(moment)
            return datetime.fromtimestamp(moment + document.get("utc_offset_seconds", 0), UTC)

        def read(values: Values) -> Values:
            numbers = {name: each for name, each in values.items() if type(each) in (int, float)}
            return numbers | {"time": local(values["time"])}

        now = document.get("current") or document.get("current_weather") or {}
        try:
            days, hours = (
                [
                    read(dict(zip(table, row, strict=True)))
                    for row in zip(*table.values(), strict=False)
                ]
                for table in (document.get("daily") or {}, document.get("hourly") or {})
            )
            forecast = cls(now and read(now), {day["time"].date(): day for day in days}, hours)
        except (*MALFORMED, OSError):
            raise ToolError("Open-Meteo's forecast could not be read.") from None
        if not forecast.now and not forecast.days:
            raise ToolError("Open-Meteo sent no forecast.")
        return forecast

    @property
    def today(self) -> date:
        today: date = self.now["time"].date() if self.now else min(self.days)
        return today

    def is_dry(self, asked: When) -> bool:
        """A day of which too little is known is not taken for dry."""
        days = [self.days.get(day, {}) for day in asked.days_meant(self.today)]
        return all(
            each.get("weather_code", FIRST_WET_CODE) < FIRST_WET_CODE
            and each.get("precipitation_probability_max", 0) < LIKELY_PERCENT
            for each in days
        )


def for_the_model(place: Values, forecast: Forecast) -> str:
    names = dict.fromkeys(filter(None, (place.get(f) for f in ("name", "admin1", "country"))))
    lines = [f"{day:%a %Y-%m-%d}: {_facts(values)}" for day, values in forecast.days.items()]
    if now := forecast.now:
        lines.insert(0, f"Now, {now['time']:%Y-%m-%d %H:%M}: {_facts(now)}")
    if hours := [each for each in forecast.hours if not now or each["time"] > now["time"]]:
        lines.append("By the hour, with the chance of rain or snow:")
        lines += [f"{each['time']:%a %H:%M} {_facts(each)}" for each in hours[:HOURS_SHOWN]]
    return "\n".join([f"{', '.join(names)} (local time)", *lines, CREDIT])


def user_text(turn: Turn, place: str, forecast: Forecast, asked: When) -> str:
    today = forecast.today
    wanted = asked.days_meant(today)
    days = {
        spoken.day(day, today, turn.language): _of_a_day(turn, forecast.days[day])
        for day in wanted
        if day in forecast.days
    }
    if len(wanted) == 1 and (hours := _hours_meant(forecast, wanted[0], asked)):
        day = spoken.day(wanted[0], today, turn.language)
        lines = [
            turn.say("weather_line", day=spoken.clock(h["time"]), weather=_of_an_hour(turn, h))
            for h in hours
        ]
        return "\n".join([turn.say("weather_of_hours", place=place, day=day), *lines, SHORT_CREDIT])
    if wanted == [today] and forecast.now:
        parts = [turn.say("weather_now", place=place, weather=_of_now(turn, forecast.now))]
        parts += [turn.say("weather_today", weather=weather) for weather in days.values()]
        return f"{gap(turn.language).join(parts)} {SHORT_CREDIT}"
    if len(wanted) == len(days) == 1:
        [(day, weather)] = days.items()
        words = turn.say("weather_of_a_day", place=place, day=day, weather=weather)
        return f"{words} {SHORT_CREDIT}"
    lines = [turn.say("weather_line", day=day, weather=weather) for day, weather in days.items()]
    lines = lines and [turn.say("weather_of_days", place=place), *lines, SHORT_CREDIT]
    if len(days) < len(wanted):
        last = spoken.day(max(forecast.days, default=today), today, turn.language)
        lines.append(turn.say("weather_too_far", day=last))
    return "\n".join(lines)


def _hours_meant(forecast: Forecast, day: date, asked: When) -> list[Values]:
    """Return the coming hours of a time of day, or every other one of a part of the day."""
    clocks = [each // timedelta(hours=1) for each in asked.clocks()]
    midnight = datetime.combine(day, time())
    wanted = [
        midnight + timedelta(hours=n) for n in clocks or PARTS.get(asked.half or asked.part, ())
    ]
    now = forecast.now["time"].replace(tzinfo=None, minute=0) if forecast.now else midnight
    found = [each for each in forecast.hours if now <= each["time"].replace(tzinfo=None) in wanted]
    return found[:1] if clocks and day == now.date() else found


def _of_an_hour(turn: Turn, hour: Values) -> str:
    chance = hour.get("precipitation_probability")
    rain = [] if chance is None else [turn.say("weather_chance", percent=chance)]
    return turn.say("weather_and").join([_of_now(turn, hour), *rain])


def _of_now(turn: Turn, now: Values) -> str:
    degrees = now.get("temperature_2m", now.get("temperature"))
    humidity, wind = now.get("relative_humidity_2m"), now.get("wind_speed_10m")
    parts = [
        _sky(now, turn.language),
        "" if degrees is None else f"{round(degrees)}°C",
        "" if humidity is None else turn.say("weather_humidity", percent=humidity),
        "" if wind is None else turn.say("weather_wind", speed=round(wind)),
    ]
    return turn.say("weather_and").join(filter(None, parts)) or "?"


def _of_a_day(turn: Turn, day: Values) -> str:
    parts, chance = [_sky(day, turn.language)], day.get("precipitation_probability_max")
    low, high = day.get("temperature_2m_min"), day.get("temperature_2m_max")
    if low is not None and high is not None:
        parts.append(turn.say("weather_range", low=round(low), high=round(high)))
    if chance is not None:
        parts.append(turn.say("weather_chance", percent=chance))
    return turn.say("weather_and").join(filter(None, parts)) or "?"


def _facts(values: Values) -> str:
    known = [form.format(values[n]) for n, form in FORMS.items() if values.get(n) is not None]
    return ", ".join(filter(None, [_sky(values, "en"), *known])) or "no data"


def _sky(values: Values, language: Language) -> str:
    code = values.get("weather_code", values.get("weathercode"))
    return say(f"sky_{SKIES[code]}", language) if code in SKIES else ""
