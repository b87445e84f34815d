"""The bot's own events as an iCalendar feed, for a phone that knows its secret address."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Any

from lambda_function.core.clock import REQUEST_SECONDS
from lambda_function.core.component import Component, route
from lambda_function.core.errors import NotFoundError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.text import digest
from lambda_function.features.calendar.store import EVENTS, SUBSCRIPTIONS, Event, events_on
from lambda_function.features.reminders.repeats import LOCAL_TIME, parts_of, text_of
from lambda_function.storage.spaces import shelves

PAST = timedelta(days=90)
HOLIDAYS_AHEAD = timedelta(days=730)
MOST_TIMES = 5_000


class FeedRoutes(Component):
    @route(r"GET /calendar/[\w-]{1,64}\.ics", needs_token=False)
    def _feed(self, request: Request) -> Response:
        """Its holder's rights are looked up afresh, so it ends when they are removed."""
        from icalendar import Calendar  # Slow to load.

        secret = request.path.rpartition("/")[2].removesuffix(".ics")
        if not (found := SUBSCRIPTIONS.of(self.storage).get(digest(secret))):
            raise NotFoundError("There is no such calendar.")
        message = self.bot.channel_of(found.sender.session_id).message(
            found.sender, "", self.bot.attempt
        )
        if message.person.role == "stranger":
            raise NotFoundError("There is no such calendar.")
        turn = self.bot.new_turn(message, self.bot.deadline(REQUEST_SECONDS))
        calendar: Any = Calendar()
        for name, value in {
            "VERSION": "2.0",
            "PRODID": "-//Kubifuri//EN",
            "X-WR-CALNAME": "Kubifuri",
        }.items():
            calendar.add(name, value)
        since = (datetime.now(UTC) - PAST).date()
        calendar.subcomponents += [
            _component(e) for _, e in events_on(shelves(EVENTS, turn), since)
        ]
        calendar.add_missing_timezones()
        headers = {"Content-Type": "text/calendar; charset=utf-8"}
        return respond({}, headers=headers) | {"body": calendar.to_ical().decode()}


def _component(event: Event) -> Any:
    import icalendar

    def shown(moment: datetime) -> Any:
        return moment.date() if event.is_all_day else moment

    fields = {
        "UID": f"{event.id}@kubifuri",
        "DTSTAMP": datetime.now(UTC),
        "SEQUENCE": event.changes,
    }
    fields |= {"SUMMARY": event.title, "DTSTART": shown(event.first)}
    fields |= {"DTEND": shown(event.first + event.length)} if event.seconds else {}
    fields |= {"LOCATION": event.place} if event.place else {}
    if event.repeat:
        rule = parts_of(event.repeat.rules[0])
        if "UNTIL" in rule:  # The standard wants it in UTC, or as a day.
            until = datetime.strptime(rule["UNTIL"], LOCAL_TIME).replace(tzinfo=event.first.tzinfo)
            rule["UNTIL"] = (
                f"{until:%Y%m%d}" if event.is_all_day else f"{until.astimezone(UTC):{LOCAL_TIME}}Z"
            )
        fields["RRULE"] = icalendar.vRecur.from_ical(text_of(rule | {"BYHOUR": "", "BYMINUTE": ""}))
        fields |= {"EXDATE": [*map(shown, left_out)]} if (left_out := _left_out(event)) else {}
    component: Any = icalendar.Event()
    for name, value in fields.items():
        component.add(name, value)
    return component


def _left_out(event: Event) -> list[datetime]:
    """Return the times of a repeating event that were cancelled or moved, or fall on a holiday."""
    if not event.repeat or not (event.repeat.skipped or event.repeat.holidays):
        return []
    start, end = event.first - timedelta(seconds=1), datetime.now(UTC) + HOLIDAYS_AHEAD
    every, kept = (
        {*islice(takewhile(lambda each: each < end, repeat.after(start)), MOST_TIMES)}
        for repeat in (replace(event.repeat, skipped=[], holidays=""), event.repeat)
    )
    return sorted(every - kept)
