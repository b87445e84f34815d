"""The weather, now and for a week, where the person asks about or else where they live."""

import re
from typing import Annotated, Any

from annotated_types import MaxLen

from lambda_function.core.change import ToolResult
from lambda_function.core.component import settings_of
from lambda_function.core.errors import Question, RefusedError, ToolError
from lambda_function.core.feature import Feature, reflex
from lambda_function.core.turn import Arguments, Hints, Slots, Tool, Turn
from lambda_function.features.weather import WeatherSettings, places, wording
from lambda_function.features.weather.wording import Forecast, Values
from lambda_function.language import when
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.templates import find, has_pattern, is_doubtful
from lambda_function.language.when import When
from lambda_function.services.http import fetch

TOWN_POPULATION = 5_000
MOST_HOMES = 2  # That are looked up, of those that the person has named.
LOCATION_TURNS = 5  # For so long, a location that was shared is where the person is.
DEGREES = r"(-?\d{1,2}(?:\.\d+)?), ?(-?\d{1,3}(?:\.\d+)?)"

FORECAST = {
    "current": "temperature_2m,weather_code,relative_humidity_2m,wind_speed_10m",
    "daily": "weather_code,temperature_2m_max,temperature_2m_min,precipitation_probability_max",
    "hourly": "weather_code,temperature_2m,precipitation_probability",
    "timezone": "auto",  # The default is GMT, which shifts the days.
    "forecast_days": 7,
}


class Places(dict[str, Values | None]):
    """What a turn has looked up already."""


class Asked(Slots):
    """What a template has read from the question."""


class Weather(Feature):
    _settings = settings_of(WeatherSettings)

    def tools(self, turn: Turn) -> list[Tool]:
        hints = Hints(check_args=_ground)
        return [Tool(self.get_weather, may_retry=True, proves=("look_up",), hints=hints)]

    def get_weather(self, turn: Turn, place: Annotated[str, MaxLen(100)] = "") -> ToolResult:
        """Get the weather now, hourly and for a week. Give place only if the user names one."""

        found = self._named(turn, place) if place.strip() else self._home(turn)
        query = {"latitude": found["latitude"], "longitude": found["longitude"], **FORECAST}
        forecast = Forecast.of(_get(f"{self._settings.weather_base_url}/v1/forecast", query, turn))
        name = places.label(found, turn.language) or place
        user_text = wording.user_text(turn, name, forecast, asked := _days_asked_for(turn))
        if turn.state(Asked).get("only_if_wet") and turn.may_stay_silent:
            turn.is_silent = forecast.is_dry(asked)
        return ToolResult(wording.for_the_model(found, forecast), user_text)

    @reflex("weather")
    def _reflex(self, turn: Turn, slots: Slots) -> str | None:
        place = slots.get("place", "")
        turn.state(Asked).update(slots)
        try:
            if place and (self._locate(turn, place) or {}).get("population", 0) < TOWN_POPULATION:
                return None  # Most words are the name of some hamlet, as "chicken" is.
        except ToolError:
            pass  # The tool meets the same fault, and leaves a step that shows it.
        if slots.get("is_home"):
            turn.tools.execute("remember", {"fact": turn.say("home", place=place)}, "person")
        step = turn.tools.execute("get_weather", {"place": place} if place else {}, "person")
        return "" if turn.is_silent else step.user_text or turn.say("weather_failed")

    def _named(self, turn: Turn, place: str) -> Values:
        # A street address is unknown to the geocoder, and a shared location has its own degrees.
        said = [place, *(text for text in _lately(turn) if place in text and len(place) > 1)]
        if located := _coordinates(said[0]) or next(filter(None, map(_shared, said[1:])), None):
            return located
        if not (found := self._locate(turn, place)):
            why = f"No place called {place} was found. Try the city's name in English."
            raise RefusedError(why, turn.say("weather_no_place", place=place))
        return found

    def _home(self, turn: Turn) -> Values:
        if shared := next(filter(None, map(_shared, _lately(turn))), None):
            return shared
        facts = [fact for feature in self.bot.features for fact in feature.facts(turn)]
        texts = [turn.message.text, *turn.said_before, *reversed(facts)]
        homes = filter(None, (find("home", text, each) for text in texts for each in LANGUAGES))
        for home in list(dict.fromkeys(homes))[:MOST_HOMES]:
            if found := self._locate(turn, home):
                return found
        if self._settings.home_place:
            return self._named(turn, self._settings.home_place)
        why = "It is not known where the user lives. Ask them."
        raise RefusedError(why, turn.say("weather_where"), Question("place", {}))

    def _locate(self, turn: Turn, place: str) -> Values | None:

        if place not in (known := turn.state(Places)):
            url = f"{self._settings.geocoding_base_url}/v1/search"
            known[place] = places.locate(
                place, turn.language, lambda query: _get(url, query, turn).get("results") or []
            )
        return known[place]


def _lately(turn: Turn) -> list[str]:
    return [turn.message.text, *turn.said_before[:LOCATION_TURNS]]


def _shared(text: str) -> Values | None:
    return _coordinates(text.removeprefix("📍")) if text.startswith("📍") else None


def _coordinates(text: str) -> Values | None:
    """Read "35.68, 139.77", which may stand in brackets after a name."""
    found = re.search(rf"(?:^|\(){DEGREES}\)?$", text.strip())
    if not found or abs(float(found[1])) > 90 or abs(float(found[2])) > 180:
        return None
    name = text.strip()[: found.start()].strip() or f"{found[1]}, {found[2]}"
    return {"name": name, "latitude": float(found[1]), "longitude": float(found[2])}


def _ground(turn: Turn, args: Arguments) -> Arguments:
    place = str(args.get("place") or "")
    said = next((each for each in (place, place.partition(",")[0]) if turn.was_said(each)), "")
    return {"place": said} if said and not is_doubtful("place", said, turn.language) else {}


def _days_asked_for(turn: Turn) -> When:
    said = When.of(turn.state(Asked) or when.find(turn.message.text) or {})
    if turn.message.text and has_pattern("greets_the_morning", turn.message.text):
        return When()
    return said if said.exists() else When()


def _get(url: str, query: dict[str, Any], turn: Turn) -> dict[str, Any]:
    reply = fetch("GET", url, params=query, service="Open-Meteo", deadline=turn.deadline)
    if reply.status != 200 or not (document := reply.json_object()):
        raise ToolError(f"Open-Meteo gave no usable answer (HTTP {reply.status}).")
    return document
