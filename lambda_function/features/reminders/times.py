"""Reads when a reminder is due: in a fixed form, or as people say it."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from itertools import islice, pairwise

from lambda_function.core.errors import ToolError
from lambda_function.language.when import When, at

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
DELAY = r"(?i)(?:in |\+)?(\d{1,6}(?:\.\d+)?) ?(s|sec|second|m|min|minute|h|hour|d|day|w|week)s?"
CLOCK = r"(\d{1,2}):(\d\d)"
CRON = r"[\d*][\d*,/-]* [\d*][\d*,/-]*( \S+){3}"
WEEKDAYS = {"day": "*", "weekday": "1-5", "weekend": "0,6"}
FORMS = 'the user\'s words, "YYYY-MM-DD HH:MM", "in N minutes", or five fields of cron to repeat'
# On a named day, "at 3" is in the afternoon and "at 8" in the morning. Alarms are set earlier.
FIRST_MORNING_HOUR = {"alarm": 4, "reminder": 7}


class OutOfRangeError(ToolError):
    pass


class TooOftenError(ToolError):
    pass


def tidy(when: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", when).split())


def is_a_fixed_form(when: str) -> bool:
    return bool(re.fullmatch(rf"{DELAY}|{CLOCK}|{CRON}|\d{{4}}-\d\d-\d\d.+", when))


def first_time(when: str, now: datetime, least_gap: timedelta) -> tuple[datetime, str]:
    """Return when a fixed form is first due, and its cron expression if it repeats."""
    try:
        if re.fullmatch(CRON, when):
            times = [moment.astimezone(UTC) for moment in occurrences(when, now, 60)]
            if min(later - earlier for earlier, later in pairwise(times)) < least_gap:
                minutes = least_gap // timedelta(minutes=1)
                raise TooOftenError(
                    f"This person's repeats must be at least {minutes} minutes apart."
                )
            return times[0], when
        due = _moment(when, now)
    except (ValueError, OverflowError):
        raise ToolError(f"Write when as {FORMS}.") from None
    if not now.timestamp() < due.timestamp() < now.timestamp() + 10 * 366 * 86_400:
        raise OutOfRangeError(
            f"That is past, or over ten years away. It is now {now:%Y-%m-%d %H:%M}."
        )
    return due, ""


def fixed_form(said: When, now: datetime, kind: str) -> str:
    """Return what was said in a fixed form, or nothing if it lacks a time of day.

    It raises `ValueError` for a time that does not exist.
    """
    if said.delay:
        return f"in {said.delay // timedelta(seconds=1)} seconds"
    if not (clocks := said.clocks()):
        return ""
    is_early = clocks[0] < timedelta(hours=FIRST_MORNING_HOUR.get(kind, 0))
    likeliest_first = clocks[::-1] if is_early else clocks
    if said.every:
        days, seconds = likeliest_first[0].days, likeliest_first[0].seconds
        weekdays = WEEKDAYS.get(said.every) or str(((said.weekday or 0) + days + 1) % 7)
        return f"{seconds // 60 % 60} {seconds // 3600} * * {weekdays}"
    today = now.date()
    if (day := said.day(today)) is None:
        times = sorted(at(today + timedelta(n), c, now) for n in (-1, 0, 1) for c in clocks)
    else:
        # Just after midnight, "tonight at 1" is still the night that began yesterday.
        shifts = [-1, 0] if said.days == 0 else [0]
        if said.weekday is not None and not said.weeks:
            shifts.append(7)
        times = [at(day + timedelta(n), c, now) for n in shifts for c in likeliest_first]
    return f"{next((each for each in times if each > now), times[-1]):%Y-%m-%d %H:%M}"


def occurrences(cron: str, after: datetime, count: int) -> list[datetime]:
    """Return the next times of a five-field cron expression, in the zone of `after`."""
    if len(times := list(islice(all_occurrences(cron, after), count))) < count:
        raise ValueError("not a cron expression that ever fires")
    return times


def all_occurrences(cron: str, after: datetime) -> Iterator[datetime]:
    from cronsim import CronSim, CronSimError

    try:
        return CronSim(cron, after)
    except CronSimError as error:
        raise ValueError("not a cron expression") from error


def _moment(when: str, now: datetime) -> datetime:
    if delay := re.fullmatch(DELAY, when.lower()):
        return now.astimezone(UTC) + timedelta(seconds=float(delay[1]) * UNIT_SECONDS[delay[2][0]])
    if clock := re.fullmatch(CLOCK, when):
        due = datetime.combine(now.date(), time(int(clock[1]), int(clock[2])), now.tzinfo)
        return due if due > now else due + timedelta(days=1)
    if ":" not in when:
        raise ValueError("no time of day")
    due = datetime.fromisoformat(when)
    return due if due.tzinfo else due.replace(tzinfo=now.tzinfo)
