"""Repeats as RFC 5545 rules, which dateutil works out in the wall-clock time of one zone."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cache
from importlib.resources import files

from dateutil.rrule import rrule, rruleset, rrulestr

WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
LOCAL_TIME = "%Y%m%dT%H%M%S"
# The parts that each frequency takes. With others, dateutil can search for minutes on end.
COMMON = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", "BYHOUR", "BYMINUTE", "BYSECOND"}
PARTS = {
    **dict.fromkeys(("MINUTELY", "HOURLY"), COMMON),
    **dict.fromkeys(("DAILY", "WEEKLY"), COMMON | {"BYMONTH"}),
    **dict.fromkeys(("MONTHLY", "YEARLY"), COMMON | {"BYMONTH", "BYMONTHDAY", "BYSETPOS"}),
}
MOST_RULES = 6
MOST_SKIPPED_IN_A_ROW = 3_000  # A rule that gives so many has no day left to ring on.

Rule = dict[str, str]


@dataclass(frozen=True)
class Repeat:
    rules: list[str]  # The values of RRULE lines. Each time of day may need one of its own.
    start: str  # DTSTART, with no zone.
    holidays: str = ""  # The country whose public holidays are left out.
    skipped: list[str] = field(default_factory=list)  # Further days that are, as YYYY-MM-DD.

    def after(self, moment: datetime) -> Iterator[datetime]:
        """Yield its times that come after a moment, in that moment's zone."""
        every, start = rruleset(), datetime.strptime(self.start, LOCAL_TIME)
        for text in self.rules:
            rule = rrulestr(text, dtstart=start)
            assert isinstance(rule, rrule)
            every.rrule(rule)
        days_off, left_out = public_holidays(self.holidays) if self.holidays else (), 0
        for time in every.xafter(moment.replace(tzinfo=None)):
            if time.date() not in days_off and f"{time.date()}" not in self.skipped:
                left_out = 0
                yield time.replace(tzinfo=moment.tzinfo)
            elif (left_out := left_out + 1) > MOST_SKIPPED_IN_A_ROW:
                return

    @property
    def cron(self) -> str:
        """The same as a cron expression, if it is a plain one that goes on for ever."""
        rule = parts_of(self.rules[0])
        days = rule.get("BYDAY", "").split(",") if "BYDAY" in rule else []
        is_plain = rule.keys() <= {"FREQ", "BYDAY", "BYMONTH", "BYMONTHDAY", "BYHOUR", "BYMINUTE"}
        if not is_plain or self.rules[1:] or self.holidays or not {*days} <= {*WEEKDAYS}:
            return ""
        if (
            "BYHOUR" not in rule
            or "-" in rule.get("BYMONTHDAY", "")
            or (days and "BYMONTHDAY" in rule)
        ):
            return ""
        weekdays = ",".join(sorted(str((WEEKDAYS.index(each) + 1) % 7) for each in days))
        fields = [rule.get(name, "*") for name in ("BYMINUTE", "BYHOUR", "BYMONTHDAY", "BYMONTH")]
        return " ".join([*fields, weekdays.replace("1,2,3,4,5", "1-5") or "*"])


def parts_of(rule: str) -> Rule:
    return dict(part.partition("=")[::2] for part in rule.split(";") if part)


def text_of(rule: Rule) -> str:
    return ";".join(f"{name}={value}" for name, value in rule.items() if value)


def read_repeat(lines: str, now: datetime, holidays: str = "") -> Repeat:
    """Read RRULE lines and perhaps a DTSTART. Raise `ValueError` unless it has a time to come."""
    given = re.search(r"DTSTART\S*:(\d{8})(T\d{6})?(Z?)", lines := lines.upper())
    if re.search("TZID|EXDATE|RDATE|EXRULE", lines):
        raise ValueError("not a rule that can be kept")
    start = _local(given, "T000000", now) if given else now.replace(tzinfo=None, microsecond=0)
    rules = [_checked(each, start, now) for each in re.findall(r"(?<![^\s:])\w+=\S+", lines)]
    if not 0 < len(rules) <= MOST_RULES:
        raise ValueError("no rule")
    if not given and rules[0]["FREQ"] not in ("MINUTELY", "HOURLY"):
        # "Every other Wednesday" begins with the next one, whichever week that is in.
        each_time = [text_of(each | {"INTERVAL": "", "COUNT": ""}) for each in rules]
        midnight = f"{start:%Y%m%d}T000000"
        start = next(Repeat(each_time, midnight, holidays).after(now), start)
    return Repeat([*map(text_of, rules)], f"{start:{LOCAL_TIME}}", holidays)


def country_of(zone: str) -> str:
    """Return the code of the country that a time zone is in, or "" if it is in none."""
    table = files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8")
    return "".join(re.findall(rf"(?m)^(\w\w)\t\S+\t{re.escape(zone)}(?:\t|$)", table))


@cache
def public_holidays(place: str) -> Container[date]:
    """Take a country's code, as JP or GB-SCT. Raise `ValueError` if its holidays are not known."""
    import holidays  # Slow to load, and seldom needed.

    country, _, region = place.partition("-")
    try:
        return holidays.country_holidays(country, subdiv=region or None)
    except NotImplementedError:
        raise ValueError("unknown country") from None


def _checked(text: str, start: datetime, now: datetime) -> Rule:
    """Return a rule with all that it would otherwise take from its start."""
    rule = parts_of(text)
    frequency = rule.get("FREQ", "")
    if not rule.keys() <= PARTS.get(frequency, set()) or int(rule.get("INTERVAL", 1)) < 1:
        raise ValueError("not a rule that can be kept")
    if rule.pop("BYSECOND", "0") != "0" or ({"COUNT", "UNTIL"} <= rule.keys()):
        raise ValueError("not a rule that can be kept")
    most = 52 if frequency == "YEARLY" and "BYMONTH" not in rule else 5
    if any(int(nth) > most for nth in re.findall(r"\d+", rule.get("BYDAY", ""))):
        raise ValueError("no such weekday")
    if rule.get("INTERVAL") == "1":
        del rule["INTERVAL"]
    if "UNTIL" in rule:
        if not (until := re.fullmatch(r"(\d{8})(T\d{6})?(Z?)", rule["UNTIL"])):
            raise ValueError("not a date")
        rule["UNTIL"] = f"{_local(until, 'T235959', now):{LOCAL_TIME}}"
    if "BYHOUR" in rule and frequency != "MINUTELY":
        rule.setdefault("BYMINUTE", "0")
    if frequency in ("WEEKLY", "MONTHLY", "YEARLY") and not rule.keys() & {"BYDAY", "BYMONTHDAY"}:
        is_weekly = frequency == "WEEKLY"
        rule |= (
            {"BYDAY": WEEKDAYS[start.weekday()]} if is_weekly else {"BYMONTHDAY": f"{start.day}"}
        )
    if frequency == "YEARLY" and "BYMONTHDAY" in rule:
        rule.setdefault("BYMONTH", f"{start.month}")
    return rule


def _local(found: re.Match[str], otherwise: str, now: datetime) -> datetime:
    moment = datetime.strptime(found[1] + (found[2] or otherwise), LOCAL_TIME)
    if found[3]:
        moment = moment.replace(tzinfo=UTC).astimezone(now.tzinfo)
    return moment.replace(tzinfo=None)
