"""The bot's own events, other calendars' feeds, and the day's agenda."""

import re
from dataclasses import dataclass, field

from lambda_function.core import parsers
from lambda_function.core.settings import setting


@dataclass(frozen=True)
class Feed:
    location: str = field(repr=False)  # An address or a file.

    @property
    def is_file(self) -> bool:
        return "://" not in self.location

    @property
    def secrets(self) -> list[str]:
        """Whoever knows a calendar's address can read it."""
        return [] if self.is_file else [self.location.partition("://")[2]]


def _feeds(raw: str) -> tuple[Feed, ...]:
    locations = (re.sub("(?i)^webcals?://", "https://", each) for each in parsers.items(raw))
    feeds = tuple(map(Feed, dict.fromkeys(locations)))
    for each in feeds:
        if not each.is_file:
            parsers.url(each.location)
        elif not each.location.lower().endswith((".ics", ".ical")):
            raise ValueError(
                "must list addresses that start with https:// or webcal://, or .ics files"
            )
    return feeds


@dataclass(frozen=True)
class CalendarSettings:
    calendars: tuple[Feed, ...] = setting((), _feeds, secret=True)


SETTINGS = CalendarSettings
