"""A time as people say it: the words' slots, and the day and the time of day that they mean."""

from dataclasses import dataclass, fields
from datetime import date, datetime, time, timedelta
from typing import Self

from dateutil.relativedelta import relativedelta

from lambda_function.language import detection, templates
from lambda_function.language.text_files import Table as Slots

DAY_SLOTS = {"days", "weeks", "weekday", "year", "month", "day_of_month", "span", "every"}
LAST = -1  # As a day of the month, or as a weekday's place in it.


@dataclass(frozen=True)
class When:
    """The fields are the slots of the rule `<when>`. A method raises `ValueError` for 25:00."""

    hours: int = 0
    minutes: int = 0
    seconds: int = 0

    days: int | None = None  # From today.
    weeks: int | None = None  # From this one, which starts on Monday.
    weekday: int | None = None  # Monday is 0.
    year: int | None = None
    month: int | None = None
    day_of_month: int | None = None
    span: str = ""  # "week" or "weekend", in place of one day.

    hour: int | None = None
    minute: int = 0
    before: int = 0  # Minutes, as in "ten to eight".
    part: str = ""  # "am", "noon", "pm" or "night".
    half: str = ""  # "am" or "pm", which may stand beside a `part`: "tonight at 1 am".
    runs_late: bool = False  # Hours may go on after midnight, as in 25時.
    zone: str = ""

    # A repeat. Further weekdays, days and times of day have numbered slots.
    every: str = ""  # "minute", "hour", "day", "weekday", "weekend", "week", "month" or "year".
    interval: int = 1
    weekday2: int | None = None
    weekday3: int | None = None
    nth: int | None = None  # The weekday's place in its month.
    nth2: int | None = None
    day_of_month2: int | None = None
    times_a_day: int = 1
    hour2: int | None = None  # In an event, this is its end.
    minute2: int = 0
    part2: str = ""
    hour3: int | None = None
    minute3: int = 0
    part3: str = ""
    until_days: int | None = None
    until_weekday: int | None = None
    until_month: int | None = None
    until_day: int | None = None
    for_days: int = 0
    for_weeks: int = 0
    skip_holidays: bool = False

    @classmethod
    def of(cls, slots: Slots) -> Self:
        return cls(**{each.name: slots[each.name] for each in fields(cls) if each.name in slots})

    @property
    def delay(self) -> timedelta:
        return timedelta(hours=self.hours, minutes=self.minutes, seconds=self.seconds)

    @property
    def until(self) -> "When":
        days, weekday, month = self.until_days, self.until_weekday, self.until_month
        return When(days=days, weekday=weekday, month=month, day_of_month=self.until_day)

    @property
    def times_of_day(self) -> list["When"]:
        """Return each time of day that was named, by itself."""
        further = [(self.hour2, self.minute2, self.part2), (self.hour3, self.minute3, self.part3)]
        times = [self, *(When(hour=h, minute=m, part=part) for h, m, part in further)]
        return [each for each in times if each.hour is not None]

    def exists(self) -> bool:
        try:
            self.day(date(2000, 1, 1)), self.until.day(date(2000, 1, 1))
            return all(each.clocks() for each in self.times_of_day) and self.interval > 0
        except ValueError:
            return False

    def is_at_odds(self, today: date) -> bool:
        """Return whether it names a date, and a weekday that the date is not."""
        day = self.day(today)
        return bool(day and self.day_of_month and self.weekday not in (None, day.weekday()))

    def day(self, today: date) -> date | None:
        """Return the day that was named, if one was. A bare weekday or date is the next one."""
        if self.day_of_month is not None:
            start, wanted = date(self.year, 1, 1) if self.year else today, self.day_of_month
            months = range(12 if self.year else 49)
            days = (
                start + relativedelta(months=n, day=31 if wanted == LAST else wanted)
                for n in months
            )
            matches = (d for d in days if wanted in (LAST, d.day) and self.month in (None, d.month))
            if not (coming := [day for day in matches if day >= start]):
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
        time(0 if 24 <= hour <= (29 if self.runs_late else 24) else hour, self.minute)
        part = self.half or self.part
        if hour > 12:
            hours = [hour]
        elif self.part == "night" and self.half == "am":
            hours = [hour % 12 + 24]
        elif part == "night":  # "Tonight at 1" is on the next day.
            hours = [hour % 12 + (24 if hour % 12 < 5 else 12)]
        elif part == "noon":
            hours = [hour if hour > 9 else hour + 12]
        elif part == "pm":
            hours = [hour % 12 + 12]
        elif part:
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
        replaced = {*DAY_SLOTS, "part"} if "hour" not in earlier else DAY_SLOTS
        earlier = {name: value for name, value in earlier.items() if name not in replaced}
    if "hour" in reply:
        replaced = {"minute", "before", "half"}
        earlier = {name: value for name, value in earlier.items() if name not in replaced}
    return earlier | reply


def at(day: date, clock: timedelta, now: datetime) -> datetime:
    return datetime.combine(day, time(), now.tzinfo) + clock


def _languages(text: str) -> tuple[detection.Language, ...]:
    return detection.candidates(text) or ("en",)
