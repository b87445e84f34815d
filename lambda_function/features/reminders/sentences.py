"""Makes a tool's arguments from a person's own sentence: for a reflex, and for a small model."""

import re
from dataclasses import replace
from datetime import timedelta

from lambda_function.core.clock import now_in
from lambda_function.core.turn import Arguments, Slots, Turn
from lambda_function.features.reminders.matching import ALL, ASK, FILLERS
from lambda_function.features.reminders.times import FIRST_MORNING_HOUR, ReflexSlots, fixed_form
from lambda_function.language import spoken, when
from lambda_function.language.templates import find
from lambda_function.language.text_files import Words, expand
from lambda_function.language.when import When, words_in

OPTIONS = ("skip_holidays", "until_done", "tell_group")

LEADING_ZERO = r"(?<![\d:.])0\d(?:[:.]\d|<hour_mark>)"  # "07:00" is never in the evening.

SCRAPS = "\0<after_a_time>?[ ,、，]*"  # The time's place, and the particle that it leaves behind.
LEAST_SHARE_SAID = 0.6  # Of a text's words.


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
    turn.state(ReflexSlots).update(slots | {"part": said.part})
    return words_in(turn.message.text) if said != When() else ""


def list_reminders(turn: Turn, slots: Slots) -> str:
    kind = slots.get("kind", "reminder")  # Timers and alarms are reminders too.
    turn.state(ReflexSlots)["id"] = _name(turn, slots) if kind == "timer" else ""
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


def checked_for_setting(turn: Turn, args: Arguments) -> Arguments:
    """Put the message itself in place of a text that is not in the person's words."""
    if channel := turn.find("channel").lower():
        args = args | {"channel": "slack" if channel in Words("slack") else "line"}
    words = re.findall(r"[A-Za-z\d']+|\w\w", str(args.get("text") or ""))
    if sum(map(turn.was_said, words)) >= LEAST_SHARE_SAID * len(words):
        return args
    return args | {"text": turn.message.text[:1_000] if args["kind"] == "reminder" else ""}


def known_for_cancelling(turn: Turn) -> Arguments:
    return {"kind": _kind(turn)}


def checked_for_cancelling(turn: Turn, args: Arguments) -> Arguments:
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


def checked_for_changing(turn: Turn, args: Arguments) -> Arguments:
    terms = re.findall(r"\w+", str(args.get("id") or "").lower())
    said = [
        t for t in terms if turn.was_said(t) and t not in FILLERS and t not in args["when"].lower()
    ]
    return args | {"id": " ".join(said)}


def _kind(turn: Turn) -> str | None:
    kinds = (kind for kind in ("timer", "alarm") if turn.find(kind))
    return next(kinds, None)
