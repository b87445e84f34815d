"""Reads from a person's own words which reminder they mean, or what they want set."""

import re
from dataclasses import replace
from datetime import timedelta

from lambda_function.core.clock import now_in
from lambda_function.core.errors import RefusedError
from lambda_function.core.text import folded
from lambda_function.core.turn import Arguments, Slots, Turn
from lambda_function.features.reminders import times
from lambda_function.features.reminders.store import Reminder
from lambda_function.features.reminders.times import FIRST_MORNING_HOUR, Heard, fixed_form
from lambda_function.language import spoken, when
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.ranking import keywords, shared_keywords
from lambda_function.language.templates import find, has_pattern
from lambda_function.language.text_files import Words, expand
from lambda_function.language.when import When, words_in

ALL = "all"
OPTIONS = ("skip_holidays", "until_done", "tell_group")
ASK = "?"  # The person is to choose, even if there is only one.
FILLERS = {"a", "an", "the", "my", "to", "about", "for", "reminder", "alarm", "timer"}
KINDS = Words("reminder_kinds")

LEADING_ZERO = r"(?<![\d:.])0\d(?:[:.]\d|<hour_mark>)"  # "07:00" is never in the evening.

SCRAPS = "\0<after_a_time>?[ ,、，]*"  # The time's place, and the particle that it leaves behind.
LEAST_SHARE_SAID = 0.6  # Of a text's words.


def meant(words: str, reminders: list[Reminder]) -> list[Reminder]:
    if words.strip().lower() in ("", ALL, ASK):
        return reminders
    if named := [each for each in reminders if words.strip().lower() == each.id]:
        return named
    if same := [each for each in reminders if folded(words) == folded(each.text)]:
        return same
    if said := when.read(words):
        return at_the_time(When.of(said), reminders)
    terms = [term for term in re.findall(r"\w+", folded(words)) if term not in FILLERS]
    return [each for each in reminders if terms and all(_has(each.text, term) for term in terms)]


def is_unclear(words: str, found: list[Reminder]) -> bool:
    return words == ASK or (len(found) > 1 and words.strip().lower() != ALL)


def named_by(turn: Turn, reminders: list[Reminder]) -> list[Reminder]:
    """Return those that the person speaks of: by words or time, or as the only one of its kind."""
    for text in [turn.message.text, *turn.said_before[:1]]:
        said = when.read(words) if (words := when.words_in(text)) else None
        named = at_the_time(When.of(said), reminders) if said else []
        kinds = keywords(" ".join(KINDS.for_text(text)))
        shared = [len(shared_keywords(each.text, text) - kinds) for each in reminders]
        named += [
            r
            for r, n in zip(reminders, shared, strict=True)
            if r.id in text or n == max(shared) > 0
        ]
        of_its_kind = [r for r in reminders if has_pattern(r.kind, text)]
        if named or len(of_its_kind) == 1:
            return named or of_its_kind
    return []


def at_the_time(said: When, reminders: list[Reminder]) -> list[Reminder]:
    try:
        return [each for each in reminders if _fits(said, each)]
    except ValueError:
        return []


def _fits(said: When, reminder: Reminder) -> bool:
    if said.delay:  # A timer is known by its length.
        return reminder.length == said.delay.total_seconds() or (
            not reminder.length
            and any(_has(reminder.text, spoken.length(said.delay, each)) for each in LANGUAGES)
        )
    due, today = reminder.next_time, now_in(reminder.timezone).date()
    clock, clocks = timedelta(hours=due.hour, minutes=due.minute), said.clocks()
    if clocks and clock.seconds not in [each.seconds for each in clocks]:
        return False
    if (part := said.half or said.part) and not clocks and (part == "am") != (due.hour < 12):
        return False
    if said.every:
        return reminder.repeats and said.weekday in (None, due.weekday())
    return not (said.span or said.day(today)) or due.date() in said.days_meant(today)


def _has(text: str, term: str) -> bool:
    """Return whether the text has the term, and not as a part of "team" or of "15"."""
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(term)}s?(?![a-z0-9])", folded(text)))


def set_reminder(turn: Turn, slots: Slots) -> str | None:
    said, kind = When.of(slots), slots.get("kind", "reminder")
    if turn.find("channel"):
        return None
    if kind == "timer" and said != When() and not said.delay:
        return None
    is_waking = slots.get("wakes") and (said.hour or 0) >= FIRST_MORNING_HOUR["alarm"]
    has_a_zero = re.search(expand(LEADING_ZERO, turn.message.text), turn.message.text)
    if not (said.part or said.half) and (is_waking or has_a_zero):
        said = replace(said, part="am" if said.hour != 12 else "")
    if (when := as_argument(turn, said, slots, kind)) is None:
        return None
    args = {name: slots.get(name) for name in ("text", "routine", "channel", *OPTIONS)}
    args |= {"when": when, "kind": kind, "timezone": said.zone}
    return turn.run_and_tell("set_reminder", {name: v for name, v in args.items() if v})


def as_argument(turn: Turn, said: When, slots: Slots, kind: str) -> str | None:
    """Return a tool's `when`, or None if no such time exists. The tool asks what is missing."""
    try:
        if not said.exists():
            return None
        if fixed := fixed_form(said, now_in(said.zone or turn.timezone), kind):
            return fixed
    except ValueError:
        return None
    turn.state(Heard).update(slots | {"part": said.part})
    return words_in(turn.message.text) if said != When() else ""


def list_reminders(turn: Turn, slots: Slots) -> str:
    kind = slots.get("kind", "reminder")  # Timers and alarms are reminders too.
    turn.state(Heard)["id"] = _name(turn, slots) if kind == "timer" else ""
    return turn.run_and_tell("list_reminders", {} if kind == "reminder" else {"kind": kind})


def change_reminder(turn: Turn, slots: Slots) -> str | None:
    args = {"id": _name(turn, slots), "kind": slots.get("kind")}
    if args["kind"] == "reminder":
        args["kind"] = None
    if "paused" in slots:
        return turn.run_and_tell(
            "change_reminder", {n: v for n, v in args.items() if v} | {"paused": slots["paused"]}
        )
    if "sign" in slots:
        args["add_seconds"] = slots["sign"] * int(When.of(slots).delay.total_seconds())
    elif not (
        words := words_in(turn.message.text.rpartition(slots.get("text") or "\0")[2], "when")
    ):
        return None
    else:
        args["when"] = words
    return turn.run_and_tell("change_reminder", {name: v for name, v in args.items() if v})


def moved(turn: Turn, reminder: Reminder, words: str) -> Reminder:
    """Return it at a new time. With only a time of day or only a day, the other stays."""
    said = When.of(when.read(words) or {})
    if not times.is_a_fixed_form(words) and not said.delay:
        words = times.keeping(said, reminder.next_time, reminder.repeat, reminder.kind) or words
    holidays = bool(reminder.repeat and reminder.repeat.holidays) and words.startswith("RRULE")
    known = {"kind": reminder.kind, "text": reminder.text, "is_a_change": True}
    timing = times.timing(
        turn, words, said.zone or reminder.timezone, known, skip_holidays=holidays
    )
    if reminder.repeats and not (timing.repeat or timing.cron):
        why = "Not changed: it repeats, and that is one time. Give the whole new rule."
        raise RefusedError(why, turn.say("give_the_whole_rule"))
    due, zone = round(timing.first.timestamp()), str(timing.first.tzinfo)
    return replace(
        reminder, due=due, cron=timing.cron, repeat=timing.repeat, timezone=zone, paused_at=0
    )


def _name(turn: Turn, slots: Slots) -> str:
    """Return what a sentence calls a reminder: words, or a timer's length."""
    units = ("hours", "minutes", "seconds")
    length = timedelta(**{unit: slots.get(f"of_{unit}", 0) for unit in units})
    return spoken.length(length, turn.language) if length else str(slots.get("text", ""))


def cancel_reminder(turn: Turn, slots: Slots) -> str | None:
    words = ALL if slots.get("all") else slots.get("text", "")
    if not words and When.of(slots) != When() and not (words := words_in(turn.message.text)):
        return None
    if not words and slots.get("kind") == "alarm" and turn.find("hush"):
        words = ASK  # It may be said of one that has just gone off.
    args = {"id": words, "kind": slots.get("kind")}
    if args["kind"] == "reminder" and words and not slots.get("is_a_choice"):
        args["kind"] = None
    return turn.run_and_tell("cancel_reminder", {name: v for name, v in args.items() if v})


def known_for_setting(turn: Turn) -> Arguments:
    """Read the kind and the time. A time that cannot be read in full is asked about."""
    text, kind = turn.message.text, _kind(turn) or "reminder"
    # For a reminder, a bare "10 minutes" may be how long something takes.
    said = when.words_in(text, "when" if kind == "reminder" else "any_time")
    slots, rest = when.read(said) if said else None, text.replace(said, " ") if said else text
    if not slots or not when.When.of(slots).exists() or when.is_mentioned(rest):
        return {"kind": kind, "when": ""}
    if find("relative", rest, turn.language):
        return {"kind": kind, "when": ""}
    if slots.get("every") and turn.find("routine"):
        rest = re.sub(expand(SCRAPS, text), "", text.replace(said, "\0")).strip(" ,、，")
        return {"kind": "reminder", "when": said, "routine": True, "text": rest}
    return {"kind": kind, "when": said}


def for_setting(turn: Turn, args: Arguments) -> Arguments:
    """Put the message itself in place of a text that is not in the person's words."""
    if channel := turn.find("channel").lower():
        args = args | {"channel": "slack" if channel in Words("slack") else "line"}
    words = re.findall(r"[A-Za-z\d']+|\w\w", str(args.get("text") or ""))
    if sum(map(turn.was_said, words)) >= LEAST_SHARE_SAID * len(words):
        return args
    return args | {"text": turn.message.text[:1_000] if args["kind"] == "reminder" else ""}


def known_for_cancelling(turn: Turn) -> Arguments:
    return {"kind": _kind(turn)}


def for_cancelling(turn: Turn, args: Arguments) -> Arguments:
    """Name it by words or a time that were said. Cancel all only if that was, and else ask."""
    text, time = turn.message.text, when.words_in(turn.message.text)
    terms = re.findall(r"\w+", str(args.get("id") or "").lower())
    said = [
        t for t in terms if turn.was_said(t) and t not in (*FILLERS, ALL) and t not in time.lower()
    ]
    otherwise = ALL if terms == [ALL] and find("all", text, turn.language) else ASK
    return args | {"id": " ".join(said) or time or otherwise}


def known_for_changing(turn: Turn) -> Arguments:
    """Read the new time. A small model would work it out, wrongly."""
    return {"kind": _kind(turn), "when": when.words_in(turn.message.text, "when")}


def for_changing(turn: Turn, args: Arguments) -> Arguments:
    terms = re.findall(r"\w+", str(args.get("id") or "").lower())
    said = [
        t for t in terms if turn.was_said(t) and t not in FILLERS and t not in args["when"].lower()
    ]
    return args | {"id": " ".join(said)}


def _kind(turn: Turn) -> str | None:
    kinds = (kind for kind in ("timer", "alarm") if turn.find(kind))
    return next(kinds, None)
