"""A time as people say it: the words' slots, and the day and the time of day that they mean."""

from dataclasses import dataclass, fields
from datetime import date, datetime, time, timedelta
from typing import Self

from dateutil.relativedelta import relativedelta

from lambda_function.language import detection, templates
from lambda_function.language.text_files import Table as Slots

DAY_SLOTS = {"days", "weeks", "weekday", "month", "day_of_month", "span", "every"}


@dataclass(frozen=True)
class When:
    """The fields are the slots of the rule `<when>`. A method raises `ValueError` for 25:00."""

    hours: int = 0
    minutes: int = 0
    seconds: int = 0
    days: int | None = None  # From today.
    weeks: int | None = None  # From this one, which starts on Monday.
    weekday: int | None = None  # Monday is 0.
    month: int | None = None
    day_of_month: int | None = None
    span: str = ""  # "week" or "weekend", in place of one day.
    every: str = ""  # "day", "week" with a `weekday`, "weekday" or "weekend".
    hour: int | None = None
    minute: int = 0
    before: int = 0  # Minutes, as in "ten to eight".
    part: str = ""  # "am", "noon", "pm" or "night".

    @classmethod
    def of(cls, slots: Slots) -> Self:
        return cls(**{each.name: slots[each.name] for each in fields(cls) if each.name in slots})

    @property
    def delay(self) -> timedelta:
        return timedelta(hours=self.hours, minutes=self.minutes, seconds=self.seconds)

    def exists(self) -> bool:
        try:
            self.day(date(2000, 1, 1)), self.clocks()
        except ValueError:
            return False
        return True

    def day(self, today: date) -> date | None:
        """Return the day that was named, if one was. A bare weekday or date is the next one."""
        if self.day_of_month is not None:
            months = [today + relativedelta(months=n, day=self.day_of_month) for n in range(49)]
            fitting = [
                d for d in months if d.day == self.day_of_month and self.month in (None, d.month)
            ]
            if not (coming := [day for day in fitting if day >= today]):
                raise ValueError("no such date")
            return coming[0]
        if self.weekday is not None:
            monday = today + relativedelta(days=-today.weekday(), weeks=self.weeks or 0)
            return (today if self.weeks is None else monday) + relativedelta(weekday=self.weekday)
        if self.days is None and (self.weeks is None or self.span):
            return None
        return today + relativedelta(days=self.days or 0, weeks=self.weeks or 0)

    def days_meant(self, today: date) -> list[date]:
        """Return each day of a span that is still to come, or else the day that was named."""
        if not self.span:
            return [self.day(today) or today]
        if self.span == "week" and not self.weeks:
            return [today + timedelta(n) for n in range(7)]
        monday = today + relativedelta(days=-today.weekday(), weeks=self.weeks or 0)
        days = [monday + timedelta(n) for n in range(5 if self.span == "weekend" else 0, 7)]
        return [day for day in days if day >= today]

    def clocks(self) -> list[timedelta]:
        """Return the times from midnight that were meant: two if "at 8" could be either."""
        if (hour := self.hour) is None:
            return []
        time(0 if hour == 24 else hour, self.minute)
        if hour > 12:
            hours = [hour]
        elif self.part == "night":  # "Tonight at 1" is on the next day.
            hours = [hour % 12 + (24 if hour % 12 < 5 else 12)]
        elif self.part == "noon":
            hours = [hour if hour > 9 else hour + 12]
        elif self.part == "pm":
            hours = [hour % 12 + 12]
        elif self.part:
            hours = [hour % 12]
        else:
            hours = [hour] if hour in (0, 12) else [hour, hour + 12]
        return [timedelta(hours=h, minutes=self.minute - self.before) for h in hours]


def read(text: str) -> Slots | None:
    """Return the slots of "tomorrow at 8", in any language, or None for any other text."""
    found = (templates.read_as("any_time", text, each) for each in _languages(text))
    return next((slots for slots in found if slots is not None), None)


def find(text: str) -> Slots | None:
    """Return the slots of the longest part of a text that says when."""
    return read(words) if (words := words_in(text)) else None


def is_mentioned(text: str) -> bool:
    """Return whether a text has a word that says when."""
    return any(templates.find("time", text[:1_000], each) for each in _languages(text))


def words_in(text: str, rule: str = "any_time") -> str:
    """Return the longest part of a text that says when."""
    return max((templates.longest_part(rule, text, each) for each in _languages(text)), key=len)


def completed(earlier: Slots, reply: Slots) -> Slots:
    """Return what is known after the reply to a question. A new day replaces the old one whole."""
    if reply.keys() & DAY_SLOTS:
        earlier = {
            name: value for name, value in earlier.items() if name not in (*DAY_SLOTS, "part")
        }
    return earlier | reply


def at(day: date, clock: timedelta, now: datetime) -> datetime:
    return datetime.combine(day, time(), now.tzinfo) + clock


def _languages(text: str) -> tuple[detection.Language, ...]:
    return detection.candidates(text) or ("en",)
