"""Reads the calendars in CALENDARS, as Google, iCloud and Outlook export them."""

import re
import threading
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import islice, takewhile
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import recurring_ical_events
from cachetools import TTLCache, cached
from icalendar import Calendar
from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from device.text import decode
from lambda_function.core import parsers
from lambda_function.core.clock import Deadline, zones_of
from lambda_function.core.errors import ToolError
from lambda_function.features.calendar import Feed
from lambda_function.features.calendar.store import Occurrence
from lambda_function.services.http import HttpRequest, Web, host_of

MAX_BYTES = 10_000_000
MAX_OCCURRENCES = 10_000
KEPT_SECONDS = 300
USED_ZONE = r';TZID=("[^"\r\n]*"|[^":;\r\n]*)'
OUTLOOK_LABEL = r"\((?:UTC|GMT)(?:([+-])(\d\d)[:.](\d\d))?\) *(.+)"


class FeedError(ToolError):
    """Its code names the phrase that says why a calendar is missing."""


def occurrences(feed: Feed, start: datetime, end: datetime, deadline: Deadline) -> list[Occurrence]:
    """Return what a calendar has between two midnights, or raise `FeedError`."""
    try:
        return deadline.run(lambda: between(_calendar(feed, deadline), start, end))
    except FeedError:
        raise
    except (TimeoutError, ToolError, OSError):
        raise FeedError("", code="feed_unreachable") from None
    except Exception as error:  # A stranger's file fails in many ways, in three libraries.
        raise FeedError("", code="feed_unreadable") from error


def between(calendar: Any, start: datetime, end: datetime) -> list[Occurrence]:
    assert start.tzinfo
    # A day more on each side, as whole days and floating times are in the asker's zone.
    events = recurring_ical_events.of(calendar).after(start - timedelta(1))
    every = (_occurrence(each, start.tzinfo) for each in events)
    near = [
        *islice(
            takewhile(lambda each: each[0].start < end + timedelta(1), every), MAX_OCCURRENCES + 1
        )
    ]
    if len(near) > MAX_OCCURRENCES:
        raise FeedError("", code="feed_too_large")
    return [each for each, is_cancelled in near if not is_cancelled and each.is_between(start, end)]


def parse(data: bytes) -> Any:
    if len(data) > MAX_BYTES:
        raise FeedError("", code="feed_too_large")
    # A long line may be folded in the middle of a character.
    text = re.sub(r"(?<![\r\n])[\r\n]+[ \t]", "", decode(re.sub(rb"\r?\n[ \t]", b"", data)))
    text = "\n".join(line.rstrip() for line in re.split(r"[\r\n]+", text))
    defined = {
        each.replace("\\", "").strip() for each in re.findall(r"(?m)^TZID[^:\n]*:(.*)", text)
    }

    def known(used: re.Match[str]) -> str:
        name = used[1].strip('"')
        return used[0] if name in defined else f";TZID={_zone_of(name)}"

    calendar, *others = Calendar.from_ical(re.sub(USED_ZONE, known, text), multiple=True)
    calendar.subcomponents += [each for other in others for each in other.subcomponents]
    if calendar.name != "VCALENDAR" or any(each.errors for each in calendar.walk("VEVENT")):
        raise FeedError("", code="feed_unreadable")
    return calendar


@cached(
    TTLCache(8, KEPT_SECONDS), key=lambda feed, _: (feed, _saved_at(feed)), lock=threading.Lock()
)
def _calendar(feed: Feed, deadline: Deadline) -> Any:
    if feed.is_file:
        with Path(feed.location).expanduser().open("rb") as file:
            return parse(file.read(MAX_BYTES + 1))
    # An owner has named its host, so that may be a private one.
    web = Web((host_of(feed.location),), max_bytes=MAX_BYTES)
    try:
        reply = web.send(HttpRequest("GET", feed.location), deadline)
    except ToolError as error:
        raise FeedError(
            "", code="feed_too_large" if error.code == "too_large" else "feed_unreachable"
        ) from None
    if reply.status != 200:
        raise FeedError("", code="feed_refused")
    return parse(reply.body)


def _saved_at(feed: Feed) -> int:
    return Path(feed.location).expanduser().stat().st_mtime_ns if feed.is_file else 0


def _zone_of(name: str) -> str:
    """Return the zone that a file names and does not define. The library would ignore it."""
    name = re.sub(r"^/(?:.*/)?(?=[A-Z]\w+/[A-Z]\w+$)", "", name)  # As in /mozilla.org/…/Asia/Tokyo.
    with suppress(ValueError):
        return parsers.timezone(WINDOWS_TO_OLSON.get(name, name))
    if label := re.fullmatch(OUTLOOK_LABEL, name):
        offset = timedelta(hours=int(label[2] or 0), minutes=int(label[3] or 0))
        windows = re.sub(r" Time\b.*", " Standard Time", label[4])
        cities = [zone for city in re.split("[,;:] *", label[4]) for zone in sorted(zones_of(city))]
        for zone in filter(None, [WINDOWS_TO_OLSON.get(windows), *cities]):
            now = datetime.now(ZoneInfo(zone))
            if (now.utcoffset() or timedelta()) - (now.dst() or timedelta()) == (
                -offset if label[1] == "-" else offset
            ):
                return zone
    raise FeedError("", code="feed_has_unknown_zone")


def _occurrence(event: Any, zone: tzinfo) -> tuple[Occurrence, bool]:
    """Return it, and whether it is cancelled."""

    def local(moment: date) -> datetime:
        if not isinstance(moment, datetime):
            return datetime.combine(moment, time(), zone)
        return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)

    status, is_all_day = str(event.get("STATUS", "")).upper(), not isinstance(event.start, datetime)
    title, place = (
        " ".join(str(event.get(name, "")).split())[:200] for name in ("SUMMARY", "LOCATION")
    )
    found = Occurrence(
        local(event.start),
        local(event.end),
        title or "?",
        is_all_day,
        place,
        "tentative" if status == "TENTATIVE" else "",
    )
    return found, status == "CANCELLED"
