"""What is said about reminders: to the model, to the person, and in the overview."""

import re
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from lambda_function.core.clock import now_in
from lambda_function.core.errors import Question, RefusedError
from lambda_function.core.records import pick
from lambda_function.core.text import as_code
from lambda_function.core.turn import Slots, Turn
from lambda_function.features.reminders.store import Reminder
from lambda_function.features.reminders.times import WEEKDAYS, occurrences
from lambda_function.language import spoken

MOST_TIMES = 300  # A day of the most frequent that can be set.


def describe(reminder: Reminder) -> str:
    kind = "routine" if reminder.routine else reminder.kind
    repeat = f", repeating by cron {reminder.cron}" if reminder.cron else ""
    when = f"{reminder.next_time:%a %Y-%m-%d %H:%M} in {reminder.timezone}{repeat}"
    return f"id {reminder.id}, {kind}, {when}: {reminder.text}"


def ask_when(turn: Turn, known: Slots, *, has_a_day: bool) -> RefusedError:
    if known["kind"] == "timer":
        key = "ask_length"
    elif known["kind"] == "alarm" or has_a_day:
        key = "ask_clock"
    else:
        key = "ask_when" if known["text"] else "ask_what"
    why = "Not set: the user has not said at what time. Ask them, and never guess."
    return RefusedError(why, turn.say(key), Question("when", known))


def was_set(turn: Turn, reminder: Reminder, wait: timedelta, *, has_text: bool) -> str:
    if reminder.kind == "timer":
        return turn.say("timer_set", length=spoken.length(wait, turn.language))
    if reminder.kind == "alarm":
        return turn.say("alarm_set", when=_when(turn, reminder))
    when = _when(turn, reminder)
    if (
        not reminder.cron
        and (reminder.next_time.date() - now_in(reminder.timezone).date()).days > 1
    ):
        when = turn.say("on_date", when=when)
    key = (
        "routine_set" if reminder.routine else "reminder_set" if has_text else "plain_reminder_set"
    )
    return turn.say(key, when=when, text=reminder.text)


def in_short(turn: Turn, reminder: Reminder) -> str:
    kind = turn.say(f"kind_{'routine' if reminder.routine else reminder.kind}")
    return turn.say(
        "reminder_in_short",
        kind=kind,
        text=as_code(reminder.text),
        when=_when(turn, reminder),
    )


def listing(turn: Turn, heading: str, reminders: list[Reminder]) -> str:
    lines = [turn.say("reminder_line", text=r.text, when=_when(turn, r)) for r in reminders]
    return "\n".join([turn.say(heading), *lines])


def _when(turn: Turn, reminder: Reminder) -> str:
    due, now = reminder.next_time, now_in(reminder.timezone)
    if reminder.kind == "timer":
        left = timedelta(seconds=reminder.due - now.timestamp())
        return turn.say("in_length", length=spoken.length(left, turn.language))
    words = _repeat(turn, reminder.cron, due, now) or spoken.moment(due, now, turn.language)
    return turn.in_zone(words, reminder.timezone)


def _repeat(turn: Turn, cron: str, due: datetime, now: datetime) -> str:
    if not cron:
        return ""
    plain = re.fullmatch(r"\d+ \d+ \* \* (\*|1-5|0,6|\d)", cron)
    if not plain:
        return turn.say("every_other", when=spoken.moment(due, now, turn.language), cron=cron)
    every = next((name for name in WEEKDAYS if WEEKDAYS[name] == plain[1]), "week")
    weekday = spoken.weekday(due.weekday(), turn.language)
    return turn.say(f"every_{every}", clock=spoken.clock(due), weekday=weekday)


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
