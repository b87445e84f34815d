"""Reads when something is due: in a fixed form, or as people say it."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice

from lambda_function.core.clock import now_in
from lambda_function.core.errors import Question, RefusedError, ToolError
from lambda_function.core.turn import Slots, Turn
from lambda_function.features.reminders import ReminderSettings, repeats
from lambda_function.features.reminders.repeats import LOCAL_TIME, WEEKDAYS, Repeat, Rule
from lambda_function.language import spoken
from lambda_function.language.when import When, at, read

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
DELAY = r"(?i:(?:in |\+)?(\d{1,6}(?:\.\d+)?) ?(s|sec|second|m|min|minute|h|hour|d|day|w|week)s?)"
CLOCK = r"(\d{1,2}):(\d\d)"
DATE = r"\d{4}-\d\d-\d\d"
CRON = r"[\d*][\d*,/-]* [\d*][\d*,/-]*( \S+){3}"
RULE = r"(?i:(?:RRULE:|DTSTART|FREQ=).+)"
FORMS = (
    'the user\'s words, "YYYY-MM-DD HH:MM", "in N minutes", or to repeat, an RRULE: line with '
    "BYHOUR and BYMINUTE"
)
FREQUENCIES = {"minute": "MINUTELY", "hour": "HOURLY", "day": "DAILY", "month": "MONTHLY"}
FREQUENCIES |= {"year": "YEARLY", "week": "WEEKLY", "weekday": "WEEKLY", "weekend": "WEEKLY"}
DAYS_OF = {"weekday": [0, 1, 2, 3, 4], "weekend": [5, 6]}
# On a named day, "at 3" is in the afternoon and "at 8" in the morning. Alarms are set earlier.
FIRST_MORNING_HOUR = {"alarm": 4, "reminder": 7, "event": 8}
AS_LIKELY_EITHER = {"reminder": (6,), "event": (6, 7)}
TEN_YEARS = timedelta(days=3_660)


class ReflexSlots(Slots):
    """What a reflex has read, which may have come in several messages."""


@dataclass(frozen=True)
class Timing:
    first: datetime  # In the zone that it is kept in.
    repeat: Repeat | None = None
    cron: str = ""
    is_all_day: bool = False


def timing(
    turn: Turn, when: str, zone: str, known: Slots, *, skip_holidays: bool = False
) -> Timing:
    """Return when a tool's `when` is, or ask for what is missing. `known` has its `kind`."""
    when, kind = tidy(when), known["kind"]
    if not is_a_fixed_form(when):
        slots = turn.state(ReflexSlots) or (read(when) if when else {})
        if slots is None or not (said := When.of(slots)).exists():
            raise ToolError(f"Write when as {FORMS}.")
        zone, skip_holidays = said.zone or zone, skip_holidays or said.skip_holidays
        if not (when := fixed_form(said, now_in(zone), kind)):
            raise _ask(turn, said, now_in(zone), slots | known)
    holidays = _holidays(turn, zone) if skip_holidays else ""
    try:
        found = first_time(when, now := now_in(zone), holidays)
    except (ValueError, OverflowError):
        raise ToolError(f"Write when as {FORMS}.") from None
    if found.is_all_day and kind != "event":
        raise ToolError(f"That has no time of day. Write when as {FORMS}.")
    has_passed = (
        found.first.date() < now.date()
        if found.is_all_day
        else found.first.timestamp() <= now.timestamp()
    )
    if has_passed or found.first > now + TEN_YEARS:
        why = f"That is past, or over ten years away. It is now {now:%Y-%m-%d %H:%M}."
        raise RefusedError(why, turn.say("time_is_past"))
    return found


def tidy(when: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", when).split())


def is_a_fixed_form(when: str) -> bool:
    return bool(re.fullmatch(rf"{DELAY}|{CLOCK}|{CRON}|{RULE}|{DATE}.*", when))


def first_time(when: str, now: datetime, holidays: str = "") -> Timing:
    """Read a fixed form. Raise `ValueError` if it is none, or never comes."""
    if re.fullmatch(RULE, when):
        is_all_day = not re.search(r"(?i)BYHOUR|HOURLY|MINUTELY|DTSTART\S*:\d+T", when)
        since = at(now.date(), timedelta(seconds=-1), now) if is_all_day else now
        repeat = repeats.read_repeat(when, since, holidays)
        if not (first := next(repeat.after(since), None)):
            raise ValueError("a rule that never fires")
        return Timing(first, repeat, is_all_day=is_all_day)
    if holidays:
        raise ToolError("skip_holidays needs a repeat, as the user's words or an RRULE: line.")
    if re.fullmatch(CRON, when):
        return Timing(occurrences(when, now, 1)[0], cron=when)
    if delay := re.fullmatch(DELAY, when.lower()):
        seconds = float(delay[1]) * UNIT_SECONDS[delay[2][0]]
        return Timing((now.astimezone(UTC) + timedelta(seconds=seconds)).astimezone(now.tzinfo))
    if clock := re.fullmatch(CLOCK, when):
        due = datetime.combine(now.date(), time(int(clock[1]), int(clock[2])), now.tzinfo)
        return Timing(due if due > now else due + timedelta(days=1))
    if ":" not in when and not re.fullmatch(DATE, when):
        raise ValueError("no time of day")
    due = datetime.fromisoformat(when)
    due = due.astimezone(now.tzinfo) if due.tzinfo else due.replace(tzinfo=now.tzinfo)
    return Timing(due, is_all_day=":" not in when)


def fixed_form(said: When, now: datetime, kind: str) -> str:
    """Return what was said in a fixed form, or "" if something must be asked first.

    It raises `ValueError` for a time that does not exist.
    """
    if said.delay:
        return f"in {said.delay // timedelta(seconds=1)} seconds"
    if _doubt(said, now, kind):
        return ""
    if _unit(said):
        return _as_rules(said, now, kind)
    today, clocks = now.date(), _likeliest_first(said, kind)
    if (day := said.day(today)) is None:
        times = sorted(at(today + timedelta(n), c, now) for n in (-1, 0, 1) for c in clocks)
    elif not clocks:
        return f"{day}"
    else:
        # Just after midnight, "tonight at 1" is still the night that began yesterday.
        shifts = [-1, 0] if said.days == 0 else [0]
        if said.weekday is not None and not said.weeks and not said.day_of_month:
            shifts.append(7)
        times = [at(day + timedelta(n), c, now) for n in shifts for c in clocks]
    return f"{next((each for each in times if each > now), times[-1]):%Y-%m-%d %H:%M}"


def keeping(said: When, old: datetime, repeat: Repeat | None, kind: str) -> str:
    """Return a fixed form for moving `old` by only a time of day or only a day, or else ""."""
    if not said.exists():
        return ""
    now = now_in(said.zone or str(old.tzinfo))
    day, clock = said.day(now.date()), timedelta(hours=old.hour, minutes=old.minute)
    if _unit(said) or said.is_at_odds(now.date()) or bool(day) == bool(said.clocks()):
        return ""
    if day:
        is_vague = repeat or said.part or said.half
        return "" if is_vague else f"{at(day, clock, now):%Y-%m-%d %H:%M}"
    clock = min(said.clocks(), key=lambda each: abs(each - clock))  # "At 4" is the nearer one.
    if not repeat:
        return f"{at(old.date(), clock, now):%Y-%m-%d %H:%M}"
    rule = repeats.parts_of(repeat.rules[0])
    if repeat.rules[1:] or "," in rule.get("BYHOUR", ",") or "COUNT" in rule or clock.days:
        return ""
    return f"RRULE:{repeats.text_of(rule | _clock(clock))} DTSTART:{repeat.start[:8]}"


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


def _unit(said: When) -> str:
    """Return how often it repeats. 第2・第4水曜 and "at 8 until Friday" say so without "every"."""
    if said.every:
        return said.every
    if said.nth:
        return "month"
    spans_weeks = said.for_weeks or said.until.day_of_month
    if said.weekday2 is not None or (said.weekday is not None and spans_weeks):
        return "week"
    has_an_end = said.for_days or said.for_weeks or said.until != When()
    return "day" if has_an_end or said.skip_holidays else ""


def _doubt(said: When, now: datetime, kind: str) -> str:
    """Return the phrase that asks for what is missing or unclear, or "" if nothing is."""
    unit, day, clocks = _unit(said), said.day(now.date()), said.clocks()
    if not unit and said.is_at_odds(now.date()):
        return "ask_date"
    if unit in ("week", "month") and not day:
        return "ask_day"
    if unit in ("hour", "minute"):
        return ""
    if not unit and said.hour2 is not None:
        return "ask_clock"
    if len(said.times_of_day) < said.times_a_day > 1:
        return "ask_times"
    if not clocks:
        is_all_day = kind == "event" and (unit or day) and not (said.part or said.half)
        return "" if is_all_day else "ask_clock"
    is_either = len(clocks) > 1 and said.hour in AS_LIKELY_EITHER.get(kind, ())
    both_are_to_come = unit or (day and at(day, clocks[0], now) > now)
    return "ask_half" if is_either and both_are_to_come and said.hour2 is None else ""


def _ask(turn: Turn, said: When, now: datetime, slots: Slots) -> RefusedError:
    key, kind = _doubt(said, now, slots["kind"]), slots["kind"]
    if kind == "timer":
        key = "ask_length"
    elif said == When() and kind != "alarm":
        key = "ask_event" if kind == "event" else "ask_when" if slots["text"] else "ask_what"
    day = spoken.calendar_day(said.day(now.date()) or now.date(), turn.language)
    question = turn.say(key, hour=said.hour, date=day)
    why = "Not set: the user has not said at what time. Ask them, and never guess."
    if key in ("ask_date", "ask_half", "ask_day"):
        why = f"Not set, as the time is unclear. Never guess. Ask the user: {question}"
    # A bare answer would set a new one, and leave the one that was to be changed.
    about = "" if slots.get("is_a_change") else "event" if kind == "event" else "when"
    return RefusedError(why, question, Question(about, slots))


def _holidays(turn: Turn, zone: str) -> str:
    place = turn.settings.of(ReminderSettings).holidays or repeats.country_of(zone)
    try:
        repeats.public_holidays(place)
    except ValueError:
        why = "Not set: it is not known whose holidays to skip. An owner must set HOLIDAYS."
        raise RefusedError(why, turn.say("holidays_unknown")) from None
    return place


def _likeliest_first(said: When, kind: str) -> list[timedelta]:
    clocks = said.clocks()
    is_early = clocks and clocks[0] < timedelta(hours=FIRST_MORNING_HOUR.get(kind, 0))
    return clocks[::-1] if is_early else clocks


def _times_of_day(said: When, kind: str) -> list[timedelta]:
    """Of "at 6 and 6", each is the earliest that comes after the one before it."""
    if len(named := said.times_of_day) < 2:
        return _likeliest_first(said, kind)[:1]
    found = _likeliest_first(said, "alarm")[:1]
    for each in named[1:]:
        found.append(next((c for c in each.clocks() if c > found[-1]), each.clocks()[0]))
    return found


def _as_rules(said: When, now: datetime, kind: str) -> str:
    unit = _unit(said)
    common = {
        "FREQ": FREQUENCIES[unit],
        "INTERVAL": f"{said.interval}" if said.interval > 1 else "",
    }
    rules = [
        common | _days(said, unit, clock.days) | _clock(clock)
        for clock in (_times_of_day(said, kind) if unit not in ("hour", "minute") else [])
    ] or [common | _days(said, unit, 0)]
    hours = ",".join(each.get("BYHOUR", "") for each in rules)
    if len({repeats.text_of(each | {"BYHOUR": ""}) for each in rules}) == 1:
        rules = [rules[0] | {"BYHOUR": hours}]
    begins = (
        said.day(now.date()) if unit == "day" or said.weeks else None
    )  # "Tomorrow at 8 for five days".
    start = f"DTSTART:{begins:%Y%m%d} " if begins else ""

    def as_text(until: str) -> str:
        return start + " ".join(f"RRULE:{repeats.text_of(r | {'UNTIL': until})}" for r in rules)

    return as_text(_until(said, first_time(as_text(""), now).first, now.date()))


def _clock(clock: timedelta) -> Rule:
    return {"BYHOUR": f"{clock.seconds // 3600}", "BYMINUTE": f"{clock.seconds // 60 % 60}"}


def _days(said: When, unit: str, days_later: int) -> Rule:
    """Return the days of a rule. "Monday night at 1" is a day later than its name."""
    if unit in ("minute", "hour", "day"):
        return {}
    if days_later and unit in ("month", "year"):
        raise ValueError("no rule gives the day after such a one")
    if said.day_of_month:
        days = ",".join(f"{each}" for each in (said.day_of_month, said.day_of_month2) if each)
        return {"BYMONTH": f"{said.month or ''}", "BYMONTHDAY": days}
    named = [each for each in (said.weekday, said.weekday2, said.weekday3) if each is not None]
    names = [WEEKDAYS[(each + days_later) % 7] for each in DAYS_OF.get(unit, named)]
    places = [f"{each}" for each in (said.nth, said.nth2) if each] or [""]
    return {"BYDAY": ",".join(place + name for place in places for name in names)}


def _until(said: When, first: datetime, today: date) -> str:
    if length := timedelta(days=said.for_days, weeks=said.for_weeks):
        return f"{first + length - timedelta(seconds=1):{LOCAL_TIME}}"
    last = said.until.day(today)
    if last and last < first.date():  # On a Friday evening, "until Friday" is the next one.
        last = replace(said.until, days=None).day(first.date()) or last
    return f"{last:%Y%m%d}" if last else ""
