"""Finds the reminders that a person's words mean."""

import re
from datetime import timedelta

from lambda_function.core.clock import now_in
from lambda_function.core.text import folded
from lambda_function.core.turn import Turn
from lambda_function.features.reminders.store import Reminder
from lambda_function.language import spoken, when
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.ranking import keywords, shared_keywords
from lambda_function.language.templates import has_pattern
from lambda_function.language.text_files import Words
from lambda_function.language.when import When

ALL = "all"
ASK = "?"  # The person is to choose, even if there is only one.
FILLERS = {"a", "an", "the", "my", "to", "about", "for", "reminder", "alarm", "timer"}
KINDS = Words("reminder_kinds")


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


def for_one(words: str) -> str:
    """Return the words for a call that takes one reminder, to which "all" says nothing."""
    return "" if words.strip().lower() == ALL else words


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
