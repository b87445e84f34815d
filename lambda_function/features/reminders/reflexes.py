"""Turns what a template has read into a call of a reminder's tool."""

import re
from dataclasses import replace

from lambda_function.core.clock import now_in
from lambda_function.core.turn import Slots, Turn
from lambda_function.features.reminders.finding import ALL, ASK
from lambda_function.features.reminders.times import FIRST_MORNING_HOUR, fixed_form
from lambda_function.language.templates import find
from lambda_function.language.text_files import expand
from lambda_function.language.when import When, words_in

LEADING_ZERO = r"(?<![\d:.])0\d(?:[:.]\d|<hour_mark>)"  # "07:00" is never in the evening.


def set_reminder(turn: Turn, slots: Slots) -> str | None:
    said, kind = When.of(slots), slots.get("kind", "reminder")
    if find("channel", turn.message.text, turn.language):
        return None
    if kind == "timer" and said != When() and not said.delay:
        return None
    is_waking = slots.get("wakes") and (said.hour or 0) >= FIRST_MORNING_HOUR["alarm"]
    has_a_zero = re.search(expand(LEADING_ZERO, turn.message.text), turn.message.text)
    if not said.part and (is_waking or has_a_zero):
        said = replace(said, part="am" if said.hour != 12 else "")
    try:
        when = fixed_form(said, now_in(turn.timezone), kind)
    except ValueError:
        return None
    if not when and said != When():  # So that only the time of day is asked for.
        when = words_in(turn.message.text)
    args = {"text": slots.get("text"), "when": when, "routine": slots.get("routine"), "kind": kind}
    args["channel"] = slots.get("channel")  # If this answers a question about the time.
    return turn.run_and_tell("set_reminder", {name: v for name, v in args.items() if v})


def list_reminders(turn: Turn, slots: Slots) -> str:
    kind = slots.get("kind", "reminder")  # Timers and alarms are reminders too.
    return turn.run_and_tell("list_reminders", {} if kind == "reminder" else {"kind": kind})


def cancel_reminder(turn: Turn, slots: Slots) -> str | None:
    words = ALL if slots.get("all") else slots.get("text", "")
    if not words and When.of(slots) != When() and not (words := words_in(turn.message.text)):
        return None
    if (
        not words
        and slots.get("kind") == "alarm"
        and find("hush", turn.message.text, turn.language)
    ):
        words = ASK  # It may be said of one that has just gone off.
    args = {"id": words, "kind": slots.get("kind")}
    if args["kind"] == "reminder" and words and not slots.get("is_a_choice"):
        args["kind"] = None
    return turn.run_and_tell("cancel_reminder", {name: v for name, v in args.items() if v})
