"""Holds a small model's arguments to what the person has said."""

import re

from lambda_function.core.clock import now_in
from lambda_function.core.turn import Arguments, Turn
from lambda_function.features.reminders.finding import ALL, ASK, FILLERS
from lambda_function.features.reminders.times import fixed_form
from lambda_function.language import when
from lambda_function.language.templates import find
from lambda_function.language.text_files import Words

LEAST_SHARE_SAID = 0.6  # Of a text's words.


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
    fixed = fixed_form(when.When.of(slots), now_in(turn.timezone), kind)
    if fixed and slots.get("every") and find("routine", text, turn.language):
        return {"kind": "reminder", "when": fixed, "routine": True, "text": rest.strip(" ,、，")}
    return {"kind": kind, "when": fixed or said}


def for_setting(turn: Turn, args: Arguments) -> Arguments:
    """Put the message itself in place of a text that is not in the person's words."""
    if channel := find("channel", turn.message.text, turn.language).lower():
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


def _kind(turn: Turn) -> str | None:
    kinds = (kind for kind in ("timer", "alarm") if find(kind, turn.message.text, turn.language))
    return next(kinds, None)
