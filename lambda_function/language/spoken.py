"""Dates, times and lengths of time, in the words of the person's language."""

from datetime import date, datetime, timedelta

from lambda_function.language.detection import Language, gap
from lambda_function.language.phrases import say


def calendar_day(day: date, language: Language) -> str:
    return say(
        "spoken_date",
        language,
        weekday=weekday(day.weekday(), language),
        day=day.day,
        month=say("spoken_months", language).split()[day.month - 1],
    )


def weekday(number: int, language: Language) -> str:
    return say("spoken_weekdays", language).split()[number]


def day(meant: date, today: date, language: Language) -> str:
    near = say("spoken_near_days", language).split()
    if 0 <= (days := (meant - today).days) < len(near):
        return near[days]
    named = calendar_day(meant, language)
    return named if days < 360 else say("spoken_year", language, date=named, year=meant.year)


def moment(meant: datetime, now: datetime, language: Language) -> str:
    named = day(meant.date(), now.date(), language)
    return say("spoken_moment", language, day=named, clock=clock(meant))


def clock(meant: datetime) -> str:
    return f"{meant.hour}:{meant.minute:02}"


def length(span: timedelta, language: Language) -> str:
    minutes, seconds = divmod(max(1, round(span.total_seconds())), 60)
    counts = {"hour": minutes // 60, "minute": minutes % 60, "second": seconds}
    words = [
        say(f"spoken_{unit}", language, n=n, s="" if n == 1 else "s")
        for unit, n in counts.items()
        if n
    ]
    return gap(language).join(words)
