"""A reminder as the overview gives it, so that a page can word it in its reader's time."""

import re
from datetime import timedelta
from itertools import takewhile
from typing import Any

from lambda_function.core.records import pick
from lambda_function.features.reminders.store import Reminder
from lambda_function.features.reminders.times import occurrences

MOST_TIMES = 300  # A day of the most frequent that can be set.


def outline(reminder: Reminder) -> dict[str, Any]:
    shown = pick(reminder, "id", "text", "routine", "due", "timezone", "cron", "kind")
    period = _period(reminder.cron)
    shown["session_id"] = reminder.sender.session_id
    return shown | {"period": period, "times": _times(reminder, period) if period else []}


def _period(cron: str) -> str:
    """Return the span after which its times recur, or nothing if there is no plain one."""
    if re.fullmatch(r"\S+ \S+ \* \* \*", cron):
        return "day"
    if re.fullmatch(r"\S+ \S+ \* \* [^#Ll]+", cron):
        return "week"
    return "month" if re.fullmatch(r"\S+ \S+ ([12]?[0-8]|1?9) \* \*", cron) else ""


def _times(reminder: Reminder, period: str) -> list[int]:
    first = reminder.next_time
    end = first + timedelta(days={"day": 1, "week": 7, "month": 28}[period])
    later = occurrences(reminder.cron, first, MOST_TIMES)
    return [int(each.timestamp()) for each in takewhile(lambda each: each < end, [first, *later])]
