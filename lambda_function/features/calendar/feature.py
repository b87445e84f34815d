"""`add_event`, `change_event` and `agenda`, their everyday sentences, and "good morning"."""

import re
import secrets
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Annotated, Any

from annotated_types import Interval, Len, MaxLen

from lambda_function.core.change import Action, Change, ToolResult
from lambda_function.core.clock import now_in
from lambda_function.core.errors import RefusedError, ToolError, ToolIsOffError
from lambda_function.core.feature import Feature, View, command, on_remove, reflex
from lambda_function.core.records import pick
from lambda_function.core.text import as_code, digest, folded
from lambda_function.core.turn import Arguments, Hints, Slots, Tool, Turn
from lambda_function.features.calendar import CalendarSettings, days, events
from lambda_function.features.calendar.store import (
    EVENTS,
    SUBSCRIPTIONS,
    Entry,
    Event,
    Subscription,
    events_on,
)
from lambda_function.features.reminders import sentences, times
from lambda_function.features.reminders.store import ReminderStore
from lambda_function.language.templates import has_pattern, tidy
from lambda_function.language.text_files import Words
from lambda_function.language.when import When, words_in
from lambda_function.storage import spaces
from lambda_function.storage.removal import forget_records
from lambda_function.storage.spaces import count_own

Words200 = Annotated[str, MaxLen(200)]
Minutes = Annotated[int, Interval(ge=0, le=43_200)] | None

MOST_IN_THE_OVERVIEW = 50
LINK, OFF = Words("link"), Words("off")


class Calendar(Feature):
    def tools(self, turn: Turn) -> list[Tool]:
        changing = partial(Tool, changes=True, is_spare=True, gives_way=True)
        has_feeds = turn.chat.is_at_home and bool(turn.settings.of(CalendarSettings).calendars)
        return [
            changing(
                self.add_event,
                asked_by="asks_event",
                action=_adding,
                proves=("add_event", "have_reminder", "set_reminder"),
                hints=Hints(
                    preset_args=lambda t: {"when": words_in(t.message.text, "when")},
                    check_args=_as_said,
                ),
            ),
            changing(
                self.change_event,
                asked_by="asks_changing_an_event",
                action=_changing,
                proves=("add_event", "cancel_reminder"),
                hints=Hints(preset_args=_known_for_changing, check_args=_named_as_said),
            ),
            Tool(
                self.agenda,
                gives_way=True,
                is_foreign=has_feeds,
                store_result=not has_feeds,
                proves=("look_up", "have_reminder"),
                hints=Hints(preset_args=_days_asked_for),
            ),
        ]

    def add_event(
        self,
        turn: Turn,
        title: Annotated[str, Len(1, 200)],
        when: str = "",
        end: str = "",
        place: Words200 = "",
        shared: bool = False,
        remind: Minutes = None,
    ) -> Change | ToolResult:
        """Add to the calendar. when: the user's words, YYYY-MM-DD [HH:MM], or RRULE:.
        remind: minutes before it."""
        shelf, new = _new(turn, title, when, end, place, shared, remind)
        if old := events.already_there(turn, shelf, new):
            return _result(turn, "event_already", (shelf, old))

        def add(_: object) -> ToolResult:
            return _result(turn, "event_added", (shelf, events.save(turn, shelf, None, new) or new))

        return Change("event", new.id, add)

    def change_event(
        self,
        turn: Turn,
        id: str,
        when: str = "",
        end: str = "",
        title: Words200 = "",
        place: Words200 = "",
        remind: Minutes = None,
        cancel: bool = False,
        day: str = "",
    ) -> Change:
        """Move, change or cancel an event. id: its id or words from it. day: the day that it is on
        now, to change only that one of its repeats."""
        changes: dict[str, Any] = {
            "when": when,
            "end": end,
            "title": title,
            "place": place,
            "remind": remind,
            "cancel": cancel,
        }

        def change(_: object) -> ToolResult:
            shelf, whole, rest, old, new = _changed(turn, id, day, **changes)
            saved = events.save(turn, shelf, None if rest else whole, new)
            if rest:  # Second, so that a refusal of the first loses nothing.
                events.save(turn, shelf, whole, rest)
            if not saved:
                return _result(
                    turn, "event_cancelled", (shelf, replace(old, remind=None)), is_gone=True
                )
            return _result(turn, "event_changed", (shelf, saved))

        return Change("event_change", [id, day, changes], change)

    def agenda(
        self, turn: Turn, when: str = "", days: Annotated[int, Interval(ge=1, le=62)] | None = None
    ) -> ToolResult:
        """Get the events and reminders of today, or of another day or days."""
        return _agenda(turn, when, days)

    @reflex("agenda")
    def _what_is_on(self, turn: Turn, slots: Slots) -> str | None:
        if not When.of(slots).exists():
            return None
        if When.of(slots) == When():
            return turn.run_and_tell("agenda", {"days": 7})
        words = words_in(turn.message.text)
        return turn.run_and_tell("agenda", {"when": words}) if words else None

    @reflex("add_event")
    def _add(self, turn: Turn, slots: Slots) -> str | None:
        said, end = When.of(slots), slots.get("end", "")
        if slots.get("has_an_end") and said.exists():
            said, end = _range(said)
            slots = slots | {"hour2": None, "has_an_end": False, "end": end, "half": said.half}
        if (when := sentences.as_argument(turn, said, slots, "event")) is None:
            return None
        if said.zone or said.skip_holidays:  # A fixed form cannot say these.
            turn.state(times.ReflexSlots).update(slots)
            when = words_in(turn.message.text)
        lead = (
            slots.get("remind", 0)
            + 60 * slots.get("remind_hours", 0)
            + 1_440 * slots.get("remind_days", 0)
        )
        args = {"title": slots["title"], "when": when, "end": end, "remind": lead}
        args |= {
            "place": slots.get("place"),
            "shared": spaces.said_to_be_shared(turn, slots["title"]),
        }
        return turn.run_and_tell(
            "add_event", {name: value for name, value in args.items() if value}
        )

    @reflex("change_event")
    def _change(self, turn: Turn, slots: Slots) -> str | None:
        """With no such event, the sentence is about something else."""
        title, text = slots["title"], turn.message.text
        if slots.get("cancel"):
            args: Arguments = {
                "cancel": True,
                "day": words_in(text.replace(title, " "), "when")
                if When.of(slots) != When()
                else "",
            }
        else:
            args = {"when": words_in(tidy(text).rpartition(title)[2], "when")}
        found = [event for _, event in events.meant(turn, title, None)]
        if not (args.get("when") or args.get("cancel")) or not found:
            return None
        is_a_series = args.get("cancel") and not args["day"] and found[0].repeat
        if is_a_series and folded(title) != folded(found[0].title):  # "Cancel my gym".
            return None
        return turn.run_and_tell(
            "change_event", {"id": title} | {n: v for n, v in args.items() if v}
        )

    @reflex("good_morning")
    def _good_morning(self, turn: Turn, _: Slots) -> str:
        """A part that is switched off is left out."""
        parts = [turn.say("good_morning")]
        for tool in ("get_weather", "agenda", "show_list"):
            with suppress(ToolIsOffError):
                step = turn.tools.execute(tool, {}, "person")
                if step.question:
                    turn.steps[-1] = replace(step, question=None)
                    parts.append(turn.say("morning_without_weather"))
                elif tool != "show_list" or step.user_text != turn.say("no_lists"):
                    parts.append(step.user_text or turn.say("morning_lacks", tool=as_code(tool)))
        return "\n\n".join(parts)

    @command("calendar")
    def _subscribe(self, turn: Turn, argument: str) -> str:
        """A chat has one link for each person, so a new one ends the last."""
        records, sender = SUBSCRIPTIONS.of(self.storage), turn.message.sender(turn.language)
        if argument not in LINK and argument not in OFF:
            return turn.say("help_calendar")
        if turn.chat.is_group or turn.chat.is_spoken:
            return turn.say("calendar_in_private")
        for key, each in records.items():
            if each.sender.person_id in turn.person.ids:
                forget_records(self.bot, SUBSCRIPTIONS, records.stored(key))
        if argument in OFF:
            return turn.say("calendar_link_off")
        if not self.bot.public_url:
            return turn.say("calendar_needs_an_address")
        records.save(
            turn.message, digest(secret := secrets.token_urlsafe(24)), Subscription(sender)
        )
        return turn.say(
            "calendar_link", url=as_code(f"{self.bot.public_url}/calendar/{secret}.ics")
        )

    def kept_about(self, turn: Turn) -> str:
        count = count_own(EVENTS, turn)
        return turn.say("events_kept", count=count) if count else ""

    def overview(self, view: View) -> dict[str, Any]:
        now = now_in(self.bot.settings.zone)
        shown: list[dict[str, Any]] = [
            pick(event, "id", "title", "place", "seconds")
            | {"whose": shelf.whose, "all_day": event.is_all_day, "timezone": event.zone}
            | {"start": int(start.timestamp()), "rules": event.repeat.rules if event.repeat else []}
            for shelf, event in self._in_view(view)
            if (start := next(event.starts(now), None))
        ]
        return {"events": sorted(shown, key=lambda each: each["start"])[:MOST_IN_THE_OVERVIEW]}

    @on_remove("events")
    def _remove(self, view: View, id: str) -> None:
        store = ReminderStore(self.bot)
        for shelf, event in (each for each in self._in_view(view) if each[1].id == id):
            store.cancel([*filter(None, [store.get(event.reminder) if event.reminder else None])])
            shelf.records.delete(event.key).apply()

    def _in_view(self, view: View) -> list[Entry]:
        today = now_in(self.bot.settings.zone).date()
        return events_on(spaces.shelves_in(EVENTS, self.storage, view), today)


def _agenda(turn: Turn, when: str, count: int | None) -> ToolResult:
    found = events.days_of(turn, when)
    return days.agenda(turn, [found[0] + timedelta(n) for n in range(count)] if count else found)


def _new(
    turn: Turn, title: str, when: str, end: str, place: str, shared: bool, remind: int | None
) -> Entry:
    spaces.check_may_change(turn)
    title, place = (turn.settings.redact(" ".join(each.split())) for each in (title, place))
    event = Event(
        id=digest(turn.id, title, when)[:6],
        title=title,
        start="",
        zone=turn.timezone,
        place=place,
        remind=remind,
    )
    known = {"title": title, "end": end, "place": place, "shared": shared, "remind": remind or 0}
    event = replace(
        events.timed(turn, event, when, end, known), is_copied=turn.is_copied(f"{title} {place}")
    )
    # A private thing is shared only if the person has said so, whatever a model thinks.
    is_shared = shared and bool(spaces.said_to_be_shared(turn, title, place))
    return spaces.shelf_for_new(spaces.shelves(EVENTS, turn), is_for_everybody=is_shared), event


def _changed(
    turn: Turn, id: str, day: str, when: str, end: str, cancel: bool, **fields: Any
) -> tuple[spaces.Shelf[Event], Event, Event | None, Event, Event | None]:
    """Return the shelf, the stored event, what remains of its repeats if only one time of it
    changes, and that which changes as it is and as it will be."""
    spaces.check_may_change(turn)
    on = events.day_of(turn, day) if day else None
    if len(found := events.meant(turn, id, on)) != 1:
        raise _which_one(turn, found)
    shelf, rest = found[0][0], None
    old = whole = events.as_reminded(turn, found[0][1])
    if whole.repeat and on:
        start = whole.starts_on(on, turn.timezone)[-1]  # An earlier one has run past midnight.
        rest, old = events.one_time_of(whole, start, digest(turn.id, id, day)[:6])
    if cancel:
        return shelf, whole, rest, old, None
    given: dict[str, Any] = {
        n: turn.settings.redact(v) if isinstance(v, str) else v
        for n, v in fields.items()
        if v not in ("", None)
    }
    if not (given or when or end):
        raise ToolError("Give when, end, title, place, remind or cancel.")
    new = replace(events.timed(turn, old, when, end, {"is_a_change": True}), **given)
    is_copied = old.is_copied or turn.is_copied(f"{fields['title']} {fields['place']}")
    return shelf, whole, rest, old, replace(new, is_copied=is_copied)


def _which_one(turn: Turn, found: list[Entry]) -> RefusedError:
    if not found:
        why = "There is no such event of the bot's own. A feed's cannot be changed."
        return RefusedError(why, turn.say("no_such_event"))
    lines = {e.id: f"{events.in_words(turn, e)} ({_calendar_of(turn, s)})" for s, e in found}
    why = "\n".join(["Several fit. Ask which.", *(f"id {id}: {e}" for id, e in lines.items())])
    return RefusedError(why, "\n- ".join([turn.say("several_events"), *lines.values()]))


def _calendar_of(turn: Turn, shelf: spaces.Shelf[Event]) -> str:
    return turn.say(f"whose_{shelf.whose}", thing=turn.say("calendar"))


def _result(turn: Turn, key: str, entry: Entry, *, is_gone: bool = False) -> ToolResult:
    shelf, event = entry
    lines = [turn.say(key, calendar=_calendar_of(turn, shelf), event=events.in_words(turn, event))]
    text = "\n".join(lines + ([] if is_gone else events.further_words(turn, event)))
    return ToolResult(f"{text}\n(id {event.id})", text)


def _adding(turn: Turn, **args: Any) -> Action | None:
    shelf, event = _new(turn, **args)
    if events.already_there(turn, shelf, event):
        return None
    what = {"calendar": _calendar_of(turn, shelf), "event": events.in_words(turn, event)}
    return Action(turn.say("action_add_event", **what), stores=f"{event.title} {event.place}")


def _changing(turn: Turn, **args: Any) -> Action:
    _, _, _, old, new = _changed(turn, **args)
    what = {"old": events.in_words(turn, old), "new": new and events.in_words(turn, new)}
    words = turn.say("action_change" if new else "action_cancel", what=what["old"], **what)
    return Action(words, removes=f"{old.id} {old.title}", always_asks=not turn.names(old.title))


def _range(said: When) -> tuple[When, str]:
    """Split "3 to 4 pm" into its start and its end, which may tell the start's half of the day."""
    start, end = replace(said, hour2=None), said.times_of_day[-1]
    if len(start.clocks()) > 1 and len(end.clocks()) == 1:
        is_later = start.clocks()[1] < end.clocks()[0]
        start = replace(start, half="pm" if is_later else "am")
    half = {"am": " am", "pm": " pm", "night": " pm"}.get(end.part, "")
    return start, f"{end.hour}:{end.minute:02}{half}"


def _as_said(turn: Turn, args: Arguments) -> Arguments:
    """Put the message itself in place of a title that is not in the person's words."""
    title = str(args.get("title") or "")
    kept = {
        "title": title if turn.supplies(title) else turn.message.text[:200],
        "when": args["when"],
    }
    rest = turn.message.text.replace(args["when"], " ") if args["when"] else ""
    kept |= {"when": ""} if has_pattern("time", rest) else {}  # A part of it was not understood.
    return kept | {"shared": bool(spaces.said_to_be_shared(turn))}


def _known_for_changing(turn: Turn) -> Arguments:
    words = words_in(turn.message.text, "when")
    return {"cancel": True, "day": words} if turn.find("cancels_an_event") else {"when": words}


def _named_as_said(turn: Turn, args: Arguments) -> Arguments:
    said = [word for word in re.findall(r"\w+", str(args.get("id") or "")) if turn.was_said(word)]
    return _known_for_changing(turn) | {"id": " ".join(said)}


def _days_asked_for(turn: Turn) -> Arguments:
    words = words_in(turn.message.text)
    is_unread = not words and has_pattern("time", turn.message.text)
    return {
        "when": turn.message.text[:200] if is_unread else words,
        "days": None if words or is_unread else 7,
    }
