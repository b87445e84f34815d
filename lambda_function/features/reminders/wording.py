"""What is said about reminders and repeats: to the model, to the person, and in the overview."""

import re
import time
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from itertools import islice, takewhile
from typing import Any
from zoneinfo import ZoneInfo

from lambda_function.core.clock import now_in
from lambda_function.core.records import pick
from lambda_function.core.text import as_code
from lambda_function.core.turn import Turn
from lambda_function.features.reminders.repeats import LOCAL_TIME, WEEKDAYS, Repeat, Rule, parts_of
from lambda_function.features.reminders.store import Reminder
from lambda_function.language import spoken
from lambda_function.language.detection import Language

MOST_TIMES = 300  # A day of the most frequent that can be set.
NEXT_TIMES, NEXT_TIMES_IN_WORDS = 5, 3
UNITS = {"MINUTELY": "minute", "HOURLY": "hour", "DAILY": "day", "WEEKLY": "week"}
UNITS |= {"MONTHLY": "month", "YEARLY": "year"}
PLAIN_DAYS = {"MO,TU,WE,TH,FR": "weekday", "SA,SU": "weekend"}
CRON_DAYS = {"*": "day", "1-5": "weekday", "0,6": "weekend"}


def describe(reminder: Reminder) -> str:
    kind = "routine" if reminder.routine else reminder.kind
    when = f"{reminder.next_time:%a %Y-%m-%d %H:%M} in {reminder.timezone}"
    if reminder.kind == "timer":
        when += f", {reminder.seconds_left} s left" + (", paused" if reminder.paused_at else "")
    if reminder.repeat:
        when += f", repeating by {' '.join(reminder.repeat.rules)}"
        when += ", but not on holidays" if reminder.repeat.holidays else ""
    elif reminder.cron:
        when += f", repeating by cron {reminder.cron}"
    return f"id {reminder.id}, {kind}, {when}: {reminder.text}"


def was_set(turn: Turn, reminder: Reminder, *, has_text: bool) -> str:
    when = _when(turn, reminder)
    if reminder.kind == "timer":
        length = spoken.length(timedelta(seconds=reminder.length), turn.language)
        return turn.say(
            "named_timer_set" if has_text else "timer_set", length=length, text=reminder.text
        )
    if reminder.kind == "alarm":
        key = "alarm_set"
    else:
        key = (
            "routine_set"
            if reminder.routine
            else "reminder_set"
            if has_text
            else "plain_reminder_set"
        )
        if not reminder.repeats and (reminder.next_time.date() - _today(reminder)).days > 1:
            when = turn.say("on_date", when=when)
    lines = [turn.say(key, when=when, text=reminder.text)]
    if reminder.repeats:
        zone = ZoneInfo(reminder.timezone)
        lines.append(
            next_times(turn, (datetime.fromtimestamp(t, zone) for t in reminder.coming(9)))
        )
    if reminder.until_done:
        lines.append(turn.say("until_done_told" if reminder.group_to_tell else "until_done"))
    return "\n".join(lines)


def next_times(turn: Turn, times: Iterable[datetime]) -> str:
    """Give the next dates of a repeat, by which a person can see that it was understood."""
    days = list(dict.fromkeys(each.date() for each in islice(times, 3 * NEXT_TIMES_IN_WORDS)))
    today = now_in(turn.timezone).date()
    shown = days[: 1 if turn.chat.is_spoken else NEXT_TIMES_IN_WORDS]
    return turn.say(
        "next_dates", dates=_listed(turn, [spoken.day(d, today, turn.language) for d in shown])
    )


def in_short(turn: Turn, reminder: Reminder) -> str:
    kind = turn.say(f"kind_{'routine' if reminder.routine else reminder.kind}")
    text, when = as_code(reminder.text), _when(turn, reminder)
    return turn.say("reminder_in_short", kind=kind, text=text, when=when)


def listing(turn: Turn, heading: str, reminders: list[Reminder]) -> str:
    lines = [turn.say("reminder_line", text=r.text, when=_when(turn, r)) for r in reminders]
    return "\n".join([turn.say(heading), *lines])


def past_moment(reminder: Reminder, due: int, language: Language) -> str:
    moment = datetime.fromtimestamp(due, ZoneInfo(reminder.timezone))
    return spoken.moment(moment, now_in(reminder.timezone), language)


def repeat_in_words(turn: Turn, repeat: Repeat) -> str:
    """Return a rule in words, or "" if it has a part that we have no words for."""
    rules = [parts_of(each) for each in repeat.rules]
    rule, unit = rules[0], UNITS[rules[0]["FREQ"]]
    is_hourly, interval = unit in ("minute", "hour"), int(rule.get("INTERVAL", 1))
    days_differ = len({(each.get("BYDAY"), each.get("BYMONTHDAY")) for each in rules}) > 1
    has_months = "BYMONTH" in rule and (unit != "year" or "," in rule["BYMONTH"])
    if days_differ or has_months or "BYSETPOS" in rule or (is_hourly and "BY" in str(rule)):
        return ""
    plain = PLAIN_DAYS.get(rule.get("BYDAY", "")) if unit in ("day", "week") else None
    if plain and interval == 1:
        words = turn.say(f"rule_{plain}")
    else:
        key = f"rule_{unit}s" if interval > 1 else f"rule_{unit}"
        days = _days_in_words(turn, rule)
        words = turn.say(key, n=interval)
        if days:
            words = turn.say(
                "rule_weekdays" if key == "rule_week" else "rule_on", rule=words, days=days
            )
    start = datetime.strptime(repeat.start, LOCAL_TIME)
    clocks = sorted({clock for each in rules for clock in _clocks(each, start)})
    if clocks and not is_hourly:
        words = turn.say(
            "rule_at", rule=words, clocks=_listed(turn, [f"{h}:{m:02}" for h, m in clocks])
        )
    ends = [turn.say("rule_not_holidays", country=repeat.holidays)] if repeat.holidays else []
    if "UNTIL" in rule:
        until = datetime.strptime(rule["UNTIL"], LOCAL_TIME)
        last = [*repeat.after(until - timedelta(days=1))] or [until]
        day = spoken.day(last[-1].date(), now_in(turn.timezone).date(), turn.language)
        ends.append(turn.say("rule_until", day=day))
    elif "COUNT" in rule:
        ends.append(turn.say("rule_count", count=int(rule["COUNT"]) * len(rules)))
    return turn.say("rule_with", rule=words, more=turn.say("comma").join(ends)) if ends else words


def outline(reminder: Reminder) -> dict[str, Any]:
    shown = pick(reminder, "id", "text", "routine", "due", "timezone", "kind", "until_done")
    cron = reminder.repeat.cron if reminder.repeat and not reminder.lead else reminder.cron
    period = _period(cron)
    end = reminder.next_time + timedelta(days={"day": 1, "week": 7, "month": 28}.get(period, 0))
    times = takewhile(
        lambda due: due < end.timestamp(), reminder.coming(MOST_TIMES if period else 1)
    )
    return shown | {
        "session_id": reminder.sender.session_id,
        "cron": cron,
        "period": period,
        "times": list(times),
        "rules": reminder.repeat.rules if reminder.repeat else [],
        "next": reminder.coming(NEXT_TIMES),
        "paused": bool(reminder.paused_at),
        "seconds_left": reminder.seconds_left,
    }


def _today(reminder: Reminder) -> date:
    return now_in(reminder.timezone).date()


def _when(turn: Turn, reminder: Reminder) -> str:
    if reminder.kind == "timer":
        left = spoken.length(timedelta(seconds=reminder.seconds_left), turn.language)
        return turn.say("paused_with" if reminder.paused_at else "in_length", length=left)
    due, repeat = reminder.next_time, None if reminder.lead else reminder.repeat
    words = spoken.moment(due, datetime.fromtimestamp(time.time(), due.tzinfo), turn.language)
    if repeat:
        rule = as_code(" ".join(repeat.rules))
        words = repeat_in_words(turn, repeat) or turn.say("every_other", when=words, cron=rule)
    elif plain := re.fullmatch(r"\d+ \d+ \* \* (\*|1-5|0,6|\d)", reminder.cron):
        weekday = spoken.weekday(due.weekday(), turn.language)
        words = turn.say(
            f"every_{CRON_DAYS.get(plain[1], 'week')}", clock=spoken.clock(due), weekday=weekday
        )
    elif reminder.cron:
        words = turn.say("every_other", when=words, cron=reminder.cron)
    return turn.in_zone(words, reminder.timezone)


def _listed(turn: Turn, words: list[str]) -> str:
    *others, last = words
    return (
        turn.say("and_last", others=turn.say("comma").join(others), last=last) if others else last
    )


def _clocks(rule: Rule, start: datetime) -> list[tuple[int, int]]:
    if "BYHOUR" not in rule:
        return [(start.hour, start.minute)] if start.hour or start.minute else []
    hours, minutes = rule["BYHOUR"].split(","), rule.get("BYMINUTE", "0").split(",")
    return [(int(hour), int(minute)) for hour in hours for minute in minutes]


def _days_in_words(turn: Turn, rule: Rule) -> str:
    def place(number: str) -> str:
        return (
            turn.say("last_place")
            if number == "-1"
            else turn.say("nth_place", n=spoken.ordinal(int(number), turn.language))
        )

    days = []
    for number, name in re.findall(r"(-?\d*)([A-Z]{2})", rule.get("BYDAY", "")):
        weekday = spoken.weekday(WEEKDAYS.index(name), turn.language)
        days.append(
            turn.say("nth_weekday", place=place(number), weekday=weekday) if number else weekday
        )
    for number in re.findall(r"-?\d+", rule.get("BYMONTHDAY", "")):
        nth = spoken.ordinal(int(number), turn.language)
        days.append(turn.say("last_day") if number == "-1" else turn.say("nth_day", n=nth))
    if days and "BYMONTH" in rule:
        month = turn.say("spoken_months").split()[int(rule["BYMONTH"]) - 1]
        return turn.say("days_of_month", days=_listed(turn, days), month=month)
    return _listed(turn, days) if days else ""


def _period(cron: str) -> str:
    """Return the span after which its times recur, or nothing if there is no plain one."""
    if re.fullmatch(r"\S+ \S+ \* \* \*", cron):
        return "day"
    if re.fullmatch(r"\S+ \S+ \* \* [^#Ll]+", cron):
        return "week"
    return "month" if re.fullmatch(r"\S+ \S+ ([12]?[0-8]|1?9) \* \*", cron) else ""
