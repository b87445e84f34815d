"""Makes and changes an event from a tool's words, and keeps its reminder in step."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta

from lambda_function.core.clock import now_in
from lambda_function.core.errors import RefusedError, ToolError
from lambda_function.core.text import as_code, as_text, digest, folded
from lambda_function.core.turn import Slots, Turn
from lambda_function.features.calendar.days import occurrence_of, time_in_words
from lambda_function.features.calendar.store import EVENTS, Entry, Event, events_on
from lambda_function.features.reminders import limits, times, wording
from lambda_function.features.reminders.store import Reminder, ReminderStore
from lambda_function.language import spoken
from lambda_function.language.ranking import keywords, shared_keywords
from lambda_function.language.text_files import Words
from lambda_function.language.when import When, at, read
from lambda_function.storage.access import Access
from lambda_function.storage.collection import DAY_SECONDS
from lambda_function.storage.spaces import Shelf, shelves

MAX_EVENTS = 20_000
MAX_LENGTH = timedelta(days=366)
ALL_DAY_HOUR = 9  # From which the reminder of a whole day is counted back.
KINDS = Words("event_kinds")


def timed(turn: Turn, event: Event, when: str, end: str, known: Slots) -> Event:
    """Return an event at a new time. A move by only a day or only a time of day keeps the rest."""
    if when or not event.start:
        zone = event.zone
        if event.start and not times.is_a_fixed_form(when):
            said = When.of(read(when) or {})
            when, zone = _keeping(said, event) or when, said.zone or zone
        found = times.timing(turn, when, zone, known | {"kind": "event"})
        if found.cron or (
            found.repeat
            and re.search(r"HOURLY|MINUTELY|BY(HOUR|MINUTE)=\d+,| ", " ".join(found.repeat.rules))
        ):
            raise ToolError("An event repeats at most once a day. Give one RRULE: line.")
        if event.repeat and not found.repeat:
            why = "Not changed: it repeats. Give `day` to move one time of it, or a whole new rule."
            raise RefusedError(why, turn.say("give_the_whole_rule"))
        if event.repeat and found.repeat:  # The days that were left out stay so.
            holidays = found.repeat.holidays or event.repeat.holidays
            found = replace(
                found, repeat=replace(found.repeat, holidays=holidays, skipped=event.repeat.skipped)
            )
        seconds = (
            event.seconds
            if found.is_all_day == event.is_all_day
            else DAY_SECONDS
            if found.is_all_day
            else 0
        )
        start, zone = f"{found.first:%Y-%m-%dT%H:%M}", str(found.first.tzinfo)
        event = replace(
            event,
            start=start,
            zone=zone,
            seconds=seconds,
            is_all_day=found.is_all_day,
            repeat=found.repeat,
        )
    return (
        replace(event, seconds=int(_length(event, times.tidy(end)).total_seconds()))
        if end
        else event
    )


def day_of(turn: Turn, words: str) -> date:
    """Return the one day that a tool's words name."""
    return days_of(turn, words)[0]


def days_of(turn: Turn, words: str) -> list[date]:
    today, words = now_in(turn.timezone).date(), times.tidy(words)
    with suppress(ValueError):
        if re.match(times.DATE, words):
            return [date.fromisoformat(words[:10])]
        slots = read(words) if words else {}
        if slots is not None and not (said := When.of(slots)).every:
            if said.is_at_odds(today):
                named = spoken.calendar_day(said.days_meant(today)[0], turn.language)
                raise RefusedError(
                    f"That date is a {named}. Ask which day is meant.",
                    turn.say("ask_date", date=named),
                )
            return said.days_meant(today)
    raise ToolError("Write a day as the user's words, or as YYYY-MM-DD.")


def meant(turn: Turn, words: str, day: date | None) -> list[Entry]:
    """Return the events still to come that have this id, or else all of these words."""
    now = now_in(turn.timezone)
    every = [
        (shelf, event)
        for shelf, event in events_on(shelves(EVENTS, turn), now.date())
        if (
            event.starts_on(day, turn.timezone)
            if day
            else next(event.starts(at(now.date(), timedelta(), now)), None)
        )
    ]
    wanted = keywords(words) - keywords(" ".join(KINDS.for_text(words)))
    same = [each for each in every if folded(words) in (each[1].id, folded(each[1].title))]
    having = [each for each in every if wanted and wanted <= shared_keywords(words, each[1].title)]
    return same or having or (every if day and not wanted and (not words or words in KINDS) else [])


def already_there(turn: Turn, shelf: Shelf[Event], new: Event) -> Event | None:
    """Return the event on a shelf to which a new one would add nothing."""
    stored = (event for _, event in events_on([shelf], now_in(turn.timezone).date()))
    same = (e for e in stored if e.id != new.id and folded(e.title) == folded(new.title))
    for old in (as_reminded(turn, event) for event in same):
        is_then = (old.first, old.is_all_day, old.repeat) == (new.first, new.is_all_day, new.repeat)
        is_known = new.seconds in (0, old.seconds) and folded(new.place) in ("", folded(old.place))
        if is_then and is_known and new.remind in (None, old.remind):
            return old
    return None


def as_reminded(turn: Turn, event: Event) -> Event:
    """Return an event without its reminder, if someone has cancelled that."""
    is_to_come = event.reminder and _reminder(turn, event, None)
    is_cancelled = is_to_come and not ReminderStore(turn.bot).get(event.reminder)
    return replace(event, remind=None) if is_cancelled else event


def one_time_of(event: Event, start: datetime, id: str) -> tuple[Event, Event]:
    """Return a repeating event without one of its times, and that time as an event of its own."""
    assert event.repeat
    rest = replace(event.repeat, skipped=[*event.repeat.skipped, f"{start.date()}"])
    one = replace(event, id=id, start=f"{start:%Y-%m-%dT%H:%M}", repeat=None, reminder="")
    return replace(event, repeat=rest), one


def save(turn: Turn, shelf: Shelf[Event], old: Event | None, new: Event | None) -> Event | None:
    """Put an event in another's place, and its reminder in the place of the other's."""
    store, earlier = ReminderStore(turn.bot), None
    if old and old.reminder:
        earlier = store.get(old.reminder)
    if earlier and Access(turn.storage).role_of(earlier.sender.account) == "stranger":
        store.cancel([earlier])  # It would never ring, so it passes to whoever is asking.
        earlier = None
    if new and not old and sum(1 for _ in shelf.records.items()) >= MAX_EVENTS:
        why = f"Not added: the calendar has {MAX_EVENTS:,} events."
        raise RefusedError(why, turn.say("calendar_is_full", count=MAX_EVENTS))
    reminder = _reminder(turn, new, earlier) if new else None
    if reminder and earlier:
        limits.check_the_quota(turn, reminder)
        store.replace(turn.message, earlier, reminder)
    elif reminder:
        limits.add(turn, reminder)
    elif earlier:
        store.cancel([earlier])
    writes = [shelf.records.delete(old.key)] if old and (not new or new.key != old.key) else []
    if new:
        new = replace(
            new, reminder=reminder.sk if reminder else "", changes=old.changes + 1 if old else 0
        )
        writes += shelf.put(turn.message, new.key, new)
    turn.storage.write(turn.message, writes, personal=shelf.whose == "own")
    return new


def in_words(turn: Turn, event: Event) -> str:
    """Return an event with its time and its place."""
    now = now_in(event.zone)
    first = occurrence_of(event, next(event.starts(now), event.first), event.zone)
    day = spoken.day(first.start.date(), now.date(), turn.language)
    when = turn.say(
        "day_and_time", day=day, time=time_in_words(first, first.start.date(), turn.language)
    )
    if (
        last := (first.end - timedelta(seconds=1)).date()
    ) > first.start.date() and event.length >= timedelta(1):
        when = turn.say(
            "from_to",
            start=day if event.is_all_day else when,
            end=spoken.day(last, now.date(), turn.language),
        )
    if event.repeat:
        rule = as_code(event.repeat.rules[0])
        when = wording.repeat_in_words(turn, event.repeat) or turn.say(
            "every_other", when=when, cron=rule
        )
    when = when if event.is_all_day else turn.in_zone(when, event.zone)
    place = f" ({as_text(event.place)})" if event.place else ""
    return turn.say("event_in_short", title=as_text(event.title) + place, when=when)


def further_words(turn: Turn, event: Event) -> list[str]:
    """Return the sentences on a saved event's next dates and its reminder."""
    lines = [wording.next_times(turn, event.starts(now_in(event.zone)))] if event.repeat else []
    if reminder := event.reminder and ReminderStore(turn.bot).get(event.reminder):
        when = spoken.moment(reminder.next_time, now := now_in(event.zone), turn.language)
        if (reminder.next_time.date() - now.date()).days > 1:
            when = turn.say("on_date", when=when)
        lines.append(turn.say("event_reminder", when=when))
    elif event.remind is not None:
        lines.append(turn.say("event_reminder_is_past"))
    return lines


def _keeping(said: When, event: Event) -> str:
    if not said.exists():
        return ""
    if not event.is_all_day:
        return times.keeping(said, event.first, event.repeat, "event")
    is_a_time = said.clocks() and not said.day(event.first.date()) and not event.repeat
    return times.fixed_form(replace(said, days=0), event.first, "event") if is_a_time else ""


def _length(event: Event, end: str) -> timedelta:
    start, length = event.first, timedelta()
    with suppress(ValueError):
        if re.match(times.DATE, end):
            last = datetime.fromisoformat(end)
            length = last.replace(tzinfo=last.tzinfo or start.tzinfo) - start
            length += timedelta() if ":" in end and not event.is_all_day else timedelta(1)
        elif (said := When.of(read(end) or {})).delay:
            length = said.delay
        else:
            day = said.day(now_in(event.zone).date() if said.days is not None else start.date())
            days = [day] if day else [start.date(), start.date() + timedelta(1)]
            clocks = said.clocks() or ([timedelta(1)] if day else [])
            length = min(
                t for d in days for c in clocks if (t := at(d, c, start) - start) > timedelta()
            )
    if not timedelta() < length <= MAX_LENGTH:
        raise ToolError("Write end as HH:MM, a day or a length. It must be after the start.")
    return timedelta(days=max(1, length.days)) if event.is_all_day else length


def _reminder(turn: Turn, event: Event, earlier: Reminder | None) -> Reminder | None:
    """Return an event's reminder, if it has one that is still to come. It stays in its chat."""
    if event.remind is None or not turn.settings.scheduler_role:
        return None
    lead = 60 * event.remind - (3_600 * ALL_DAY_HOUR if event.is_all_day else 0)
    clock = "" if event.is_all_day else f" {spoken.clock(event.first)}"
    reminder = Reminder(
        id=earlier.id if earlier else digest(event.id, turn.id)[:6],
        text=f"{event.title}{clock}" + (f" ({event.place})" if event.place else ""),
        routine=False,
        due=int(event.first.timestamp()) - lead,
        cron="",
        repeat=event.repeat,
        timezone=event.zone,
        sender=earlier.sender if earlier else turn.message.sender(turn.language),
        channel=earlier.channel if earlier else turn.chat.channel,
        event=event.id,
        lead=lead,
        is_copied=event.is_copied,
    )
    due = next(reminder.after(time.time()), None)
    return replace(reminder, due=due) if due else None
