"""Tells whether a model has been shown words that are not the asker's, and could obey them.

A model can repeat an order in its answer, and a summary can keep it. So each turn hands the mark on
to the next, until `/new`.
"""

from itertools import takewhile

from lambda_function.core.entries import Entry
from lambda_function.core.turn import Turn


def note_foreign_words(turn: Turn, window: list[Entry], summary: str) -> None:
    """Note what the message and the conversation bring. Tools and features add the rest."""
    message, turn.history = turn.message, window
    is_marked = any(e.metadata.foreign or e.quotes or e.pictures for e in window)
    unchecked = [*takewhile(lambda entry: entry.metadata.foreign is None, reversed(window))]
    has_results = any(entry.type == "tool" for entry in unchecked)
    has_old_summary = bool(summary) and len(unchecked) == len(window)
    has_more = bool(message.quotes or message.pictures or message.files)
    turn.has_foreign_words |= has_more or is_marked or has_results or has_old_summary
    turn.overheard += [
        f"{entry.metadata.speaker}\n{entry.own_text}"
        for entry in window
        if entry.type == "human" and entry.metadata.author != turn.person.account
    ]
