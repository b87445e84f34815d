"""Reads when a reminder is due."""

import re
import unicodedata
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise

from lambda_function.core.errors import ToolError

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
DELAY = re.compile(
    r"(?:in |\+)?(\d{1,6}(?:\.\d+)?) ?(s|sec|second|m|min|minute|h|hour|d|day|w|week)s?"
)
FORMS = '"2030-01-31 07:00", "07:00", "in 10 minutes", or to repeat, cron such as "0 7 * * *"'


def first_time(when: str, now: datetime, least_gap: timedelta) -> tuple[datetime, str]:
    """Return when it is first due, and its cron expression if it repeats."""
    when = " ".join(unicodedata.normalize("NFKC", when).split())
    try:
        if len(when.split()) == 5:
            times = [moment.astimezone(UTC) for moment in occurrences(when, now, 12)]
            if min(later - earlier for earlier, later in pairwise(times)) < least_gap:
                minutes = least_gap // timedelta(minutes=1)
                raise ToolError(f"This person's repeats must be at least {minutes} minutes apart.")
            return times[0], when
        due = _moment(when, now)
    except (ValueError, OverflowError):
        raise ToolError(f"Write when as {FORMS}.") from None
    if not now.timestamp() < due.timestamp() < now.timestamp() + 10 * 366 * 86_400:
        raise ToolError(f"That is past, or over ten years away. It is now {now:%Y-%m-%d %H:%M}.")
    return due, ""


def occurrences(cron: str, after: datetime, count: int) -> list[datetime]:
    """Return the next times of a five-field cron expression, in the zone of `after`."""
    from cronsim import CronSim, CronSimError

    try:
        times = CronSim(cron, after)
        return [next(times) for _ in range(count)]
    except (CronSimError, StopIteration) as error:
        raise ValueError("not a cron expression that ever fires") from error


def _moment(when: str, now: datetime) -> datetime:
    if delay := DELAY.fullmatch(when.lower()):
        return now.astimezone(UTC) + timedelta(seconds=float(delay[1]) * UNIT_SECONDS[delay[2][0]])
    if clock := re.fullmatch(r"(\d{1,2}):(\d\d)", when):
        due = datetime.combine(now.date(), time(int(clock[1]), int(clock[2])), now.tzinfo)
        return due if due > now else due + timedelta(days=1)
    if ":" not in when:
        raise ValueError("no time of day")
    due = datetime.fromisoformat(when)
    return due if due.tzinfo else due.replace(tzinfo=now.tzinfo)
