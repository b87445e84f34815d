"""Done and Snooze, as commands, as buttons and as words."""

import time
from collections.abc import Sequence
from dataclasses import replace

from lambda_function.core.entries import Entry
from lambda_function.core.errors import RefusedError
from lambda_function.core.text import digest
from lambda_function.core.turn import Turn
from lambda_function.features.reminders import limits, wording
from lambda_function.features.reminders.firing import AGAIN_SECONDS, TIMES_AGAIN
from lambda_function.features.reminders.store import RUNG, Reminder, ReminderStore, Rung
from lambda_function.storage.collection import Storage

SNOOZE_SECONDS = 600
FRESH_SECONDS = 1_800  # For so long, a bare "done" is about the reminder that has just come.


def just_rung(storage: Storage, session_id: str, history: Sequence[Entry]) -> Rung | None:
    """Return the reminder that words can answer. Most are closed once the chat has gone on."""
    said = [each.at for each in history if each.type == "human" and not each.metadata.scheduled]
    spoke_at = max(said, default=0)

    def is_open(rung: Rung) -> bool:
        if rung.reminder.until_done:
            return time.time() < rung.came_at + TIMES_AGAIN * AGAIN_SECONDS + 4 * FRESH_SECONDS
        return spoke_at <= rung.came_at and time.time() < rung.came_at + FRESH_SECONDS

    found = filter(is_open, RUNG.of(storage, session_id).all())
    return max(found, key=lambda each: each.came_at, default=None)


def waiting(turn: Turn) -> list[Reminder]:
    """Return those that have rung in this chat, and are to come again until they are done."""
    since = time.time() - (TIMES_AGAIN + 1) * AGAIN_SECONDS
    found = RUNG.of(turn.storage, turn.chat.session_id).all()
    return [each.reminder for each in found if each.reminder.until_done and each.came_at > since]


def meant(turn: Turn, id: str = "") -> Rung | None:
    if id:
        return RUNG.of(turn.storage, turn.chat.session_id).get(id[:64])
    return just_rung(turn.storage, turn.chat.session_id, turn.history)


def answer(turn: Turn, rung: Rung, snooze_seconds: float = 0) -> str:
    """Close a reminder that has come, and with `snooze_seconds` have it come once more."""
    old, records = rung.reminder, RUNG.of(turn.storage, turn.chat.session_id)
    if turn.person.is_guest and old.sender.person_id not in turn.person.ids:
        return turn.say("members_only")
    text = turn.say("marked_done", text=old.text)
    if snooze_seconds:
        due = round(time.time() + snooze_seconds)
        new = replace(
            old, id=digest(turn.id)[:6], due=due, cron="", repeat=None, last=0, event="", lead=0
        )
        # An attempt that crashed may have set it, and it may even have come since.
        pending = ReminderStore(turn.bot).get(new.sk)
        if not pending and (came := records.get(new.id)):
            return wording.was_set(turn, replace(came.reminder, until_done=False), has_text=True)
        try:
            if not pending:
                limits.add(turn, new)
        except RefusedError as refusal:
            return refusal.user_text
        text = wording.was_set(turn, replace(pending or new, until_done=False), has_text=True)
    turn.storage.write(turn.message, [records.delete(old.id)])
    return text
