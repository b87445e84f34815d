"""What is on: events, feeds and reminders of some days, for the model and for the person."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import groupby, islice, takewhile
from pathlib import PurePath
from zoneinfo import ZoneInfo

from lambda_function.core.change import ToolResult
from lambda_function.core.clock import now_in
from lambda_function.core.text import as_code, as_text
from lambda_function.core.turn import Turn
from lambda_function.features.calendar import CalendarSettings, Feed
from lambda_function.features.calendar.store import EVENTS, Event, Occurrence, events_on
from lambda_function.features.reminders.store import ReminderStore
from lambda_function.language import spoken
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say
from lambda_function.services.http import host_of
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.spaces import shelves

MOST_A_DAY = 6  # Of one reminder, which may ring every few minutes.
MOST_LINES = 100
SHARE_OF_THE_TIME = 0.6


def occurrence_of(event: Event, start: datetime, zone: str, mark: str = "") -> Occurrence:
    local, end = ZoneInfo(zone), start + event.length
    times = [
        t.replace(tzinfo=local) if event.is_all_day else t.astimezone(local) for t in (start, end)
    ]
    return Occurrence(
        times[0], times[1], event.title, event.is_all_day, event.place, mark, event.id
    )


def agenda(turn: Turn, days: list[date]) -> ToolResult:
    start, end = (
        datetime.combine(d, time(), ZoneInfo(turn.timezone))
        for d in (days[0], days[-1] + timedelta(1))
    )
    theirs, missing = _of_feeds(turn, start, end)
    found = [*_of_events(turn, start, end), *_of_reminders(turn, start, end), *theirs]
    # One that lasts for days is listed on each of them.
    rows = [
        (day, each)
        for day in days
        for each in sorted(found, key=lambda each: (not each.is_all_day, each.start))
        if each.is_between(
            midnight := datetime.combine(day, time(), start.tzinfo), midnight + timedelta(1)
        )
    ]
    text = _in_words(turn, rows, days, missing, "en", with_ids=True)
    return ToolResult(text, _in_words(turn, rows, days, missing, turn.language))


def time_in_words(each: Occurrence, day: date, language: Language) -> str:
    """Return an occurrence's time, as it is seen from one of its days."""
    last_day = (each.end - timedelta(seconds=1)).date()
    if each.is_all_day or each.start.date() < day < last_day:
        return say("all_day", language)
    if each.start.date() < day:
        return say("until_clock", language, clock=spoken.clock(each.end))
    if each.end > each.start and each.end - each.start < timedelta(1):
        return say("from_to", language, start=spoken.clock(each.start), end=spoken.clock(each.end))
    return spoken.clock(each.start)


def _of_events(turn: Turn, start: datetime, end: datetime) -> list[Occurrence]:
    found, every = [], shelves(EVENTS, turn)
    for shelf, event in events_on(every, start.date()):
        mark = "own" if shelf.whose == "own" and turn.chat.is_at_home else ""
        times = (occurrence_of(event, each, turn.timezone, mark) for each in event.starts(start))
        found += (own := [*islice(takewhile(lambda each: each.start < end, times), MOST_LINES)])
        turn.has_foreign_words |= event.is_copied and bool(own)
        turn.overheard += [event.title] if own and shelf.whose != "own" else []
    return found


def _of_reminders(turn: Turn, start: datetime, end: datetime) -> list[Occurrence]:
    store, chat, found = ReminderStore(turn.bot), turn.chat, []
    for each in store.visible(turn.message):
        is_private = not store.is_shared(each, chat.rooms, chat.is_at_home)
        if each.routine or each.event or each.kind == "timer" or (is_private and chat.is_spoken):
            continue
        dues = takewhile(
            lambda due: due < end.timestamp(), each.after(max(each.due, start.timestamp()) - 1)
        )
        times = (datetime.fromtimestamp(due, start.tzinfo) for due in dues)
        for _, of_a_day in groupby(times, datetime.date):
            found += [
                Occurrence(t, t, each.text, mark=each.kind, id=each.id)
                for t in islice(of_a_day, MOST_A_DAY)
            ]
            if next(of_a_day, None):
                found[-1] = replace(found[-1], mark="and_later")
            turn.overheard += [] if each.sender.person_id in turn.person.ids else [each.text]
            turn.has_foreign_words |= each.is_copied
    return found


def _of_feeds(
    turn: Turn, start: datetime, end: datetime
) -> tuple[list[Occurrence], dict[str, str]]:
    """Return what the feeds have, and by name the phrase that says why each other is missing."""
    if not turn.chat.is_at_home or not (every := turn.settings.of(CalendarSettings).calendars):
        return [], {}
    from lambda_function.features.calendar import feeds  # It loads icalendar.

    deadline, found, missing = turn.deadline.share(SHARE_OF_THE_TIME), list[Occurrence](), {}
    with ThreadPoolExecutor(len(every)) as pool:
        asked = [pool.submit(feeds.occurrences, each, start, end, deadline) for each in every]
    for number, (feed, answer) in enumerate(zip(every, asked, strict=True), 1):
        try:
            found += answer.result()
        except feeds.FeedError as error:
            log_failure("calendar missing", error, calendar=number)
            missing[as_code(f"{number} {_name(feed)}")] = error.code
    return found, missing


def _name(feed: Feed) -> str:
    return (
        PurePath(feed.location).name if feed.is_file else host_of(feed.location).rpartition(":")[0]
    )


def _in_words(
    turn: Turn,
    rows: list[tuple[date, Occurrence]],
    days: list[date],
    missing: dict[str, str],
    language: Language,
    *,
    with_ids: bool = False,
) -> str:
    def name(day: date) -> str:
        return (
            f"{day:%a %Y-%m-%d}"
            if with_ids
            else spoken.day(day, now_in(turn.timezone).date(), language)
        )

    parts = []
    for day, of_the_day in groupby(rows[:MOST_LINES], lambda row: row[0]):
        lines = [say("agenda_day", language, day=turn.in_zone(name(day)))]
        for _, each in of_the_day:
            more = [
                as_text(each.place),
                each.mark and say(f"mark_{each.mark}", language),
                with_ids and each.id and f"id {each.id}",
            ]
            notes = f" ({', '.join(str(note) for note in more if note)})" if any(more) else ""
            lines.append(f"- {time_in_words(each, day, language)} {as_text(each.title)}{notes}")
        parts.append("\n".join(lines))
    if len(rows) > MOST_LINES:
        parts.append(say("agenda_more", language, count=len(rows) - MOST_LINES))
    if not rows:
        span = (
            name(days[0])
            if len(days) == 1
            else say("from_to", language, start=name(days[0]), end=name(days[-1]))
        )
        parts.append(
            say("agenda_rest_is_empty" if missing else "agenda_is_empty", language, days=span)
        )
    parts += [
        say("feed_missing", language, name=n, why=say(why, language)) for n, why in missing.items()
    ]
    return "\n\n".join(parts)
