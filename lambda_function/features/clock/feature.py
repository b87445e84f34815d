"""The date and time. They are a tool, so that the system prompt never changes."""

from zoneinfo import available_timezones

from lambda_function.core.change import ToolResult
from lambda_function.core.clock import city_of, now_in, zones_of
from lambda_function.core.feature import Feature, command, reflex
from lambda_function.core.turn import Arguments, Hints, Slots, Tool, Turn
from lambda_function.language import spoken
from lambda_function.language.text_files import Words
from lambda_function.language.when import When
from lambda_function.storage.people import Profiles

AUTOMATIC = Words("automatic")
# Cities of the three languages' own zones, as their people write them.
CITIES = {
    "Asia/Tokyo": Words("in_japan"),
    "Asia/Taipei": Words("in_taiwan"),
    "Asia/Hong_Kong": Words("in_hong_kong"),
}


class Clock(Feature):
    def tools(self, turn: Turn) -> list[Tool]:
        return [Tool(self.get_date_time, hints=Hints(check_args=_ground))]

    def get_date_time(self, turn: Turn, timezone: str | None = None) -> ToolResult:
        """Get the current time, date and weekday. Give an IANA timezone only for another place."""
        now = now_in(timezone or turn.timezone)
        there = turn.say(
            "time_there",
            zone=city_of(str(now.tzinfo)),
            clock=spoken.clock(now),
            date=spoken.calendar_day(now.date(), turn.language),
        )
        # At home the question may be about any day, so a model must word the answer.
        user_text = there if timezone and timezone != turn.timezone else ""
        text = f"It is {now:%H:%M} on {now:%A, %Y-%m-%d} in {now.tzinfo} (UTC{now:%z})."
        return ToolResult(text, user_text)

    def correct(self, turn: Turn, reply: str) -> str:
        """A model that has read the clock seldom says that its zone is only a guess."""
        has_read = any(s.tool == "get_date_time" and s.ok and not s.user_text for s in turn.steps)
        if has_read and city_of(turn.timezone) not in reply.replace("_", " "):
            return turn.in_zone(reply)
        return reply

    @command("timezone")
    def _timezone(self, turn: Turn, argument: str) -> str:
        profiles = Profiles(self.storage)
        if argument in AUTOMATIC:
            profiles.choose_zone(turn.message, "")
            return turn.say("timezone_automatic")
        if not (zone := _zone_named(argument) if argument else turn.timezone):
            return turn.say("timezone_unknown")
        key = "timezone_guessed" if turn.is_zone_a_guess else "timezone_shown"
        if argument:
            profiles.choose_zone(turn.message, zone)
            key = "timezone_set"
        return turn.say(key, zone=zone, clock=spoken.clock(now_in(zone)))

    @reflex("time")
    def _time(self, turn: Turn, slots: Slots) -> str | None:
        if place := slots.get("place"):
            if not (zones := zones_of(place)):
                return None
            if turn.timezone not in zones:
                return turn.run_and_tell("get_date_time", {"timezone": min(zones)})
        turn.tools.execute("get_date_time", {}, "person")
        return turn.say("time", clock=turn.in_zone(spoken.clock(now_in(turn.timezone))))

    @reflex("date")
    def _date(self, turn: Turn, slots: Slots) -> str | None:
        today = now_in(turn.timezone).date()
        try:
            day = When.of(slots).day(today) or today
        except ValueError:
            return None
        turn.tools.execute("get_date_time", {}, "person")
        named = spoken.calendar_day(day, turn.language)
        with_year = turn.say("spoken_year", date=named, year=day.year)
        return turn.say("date_today" if day == today else "date", date=turn.in_zone(with_year))


def _zone_named(words: str) -> str:
    """Return the zone of an IANA name or its city. Abbreviations such as EST ignore summer time."""
    named = (zone for zone in available_timezones() if zone.lower() == words.replace(" ", "_"))
    exact = [zone for zone in named if zone == "UTC" or ("/" in zone and "GMT" not in zone)]
    local = next((zone for zone, names in CITIES.items() if words in names), "")
    return min(exact or zones_of(words), default=local)


def _ground(turn: Turn, args: Arguments) -> Arguments:
    names_a_place = turn.find("elsewhere") or turn.find("follow_up")
    zones = zones_of(str(args.get("timezone")))  # A small model writes "London".
    return {} if not names_a_place else {"timezone": min(zones)} if zones else args
