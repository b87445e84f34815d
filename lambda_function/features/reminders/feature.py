"""Setting, listing and cancelling reminders and routines."""

import re
import unicodedata
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from typing import Annotated

from langchain.tools import tool
from pydantic import Field

from lambda_function.core.errors import ToolError
from lambda_function.core.text import digest
from lambda_function.features.clock.feature import now_in
from lambda_function.features.reminders.store import Reminder, Reminders, occurrences
from lambda_function.tools.effects import once
from lambda_function.tools.runtime import Runtime

# For an owner, and for a member: each firing is a push, and LINE rations those.
MOST = {True: 50, False: 5}
LEAST_GAP = {True: timedelta(minutes=5), False: timedelta(hours=12)}
UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
DELAY = re.compile(
    r"(?:in |\+)?(\d{1,6}(?:\.\d+)?) ?(s|sec|second|m|min|minute|h|hour|d|day|w|week)s?"
)
FORMS = '"2030-01-31 07:00", "07:00", "in 10 minutes", or to repeat, cron such as "0 7 * * *"'


@tool
def set_reminder(
    text: Annotated[str, Field(min_length=1, max_length=1_000)],
    when: str,
    runtime: Runtime,
    routine: bool = False,
    timezone: str | None = None,
) -> str:
    """Send text to this chat later; with routine, run it as a prompt then and send the answer.
    when: "2030-01-31 07:00", "07:00", "in 10 minutes", or cron to repeat ("0 7 * * *")."""
    turn = runtime.context
    zone = timezone or turn.timezone
    due, cron = _first_time(when, now_in(zone), LEAST_GAP[turn.is_owner])
    text, store = turn.settings.redact(text), Reminders(turn.settings)
    sender = turn.message.sender() | {"language": turn.language}
    name = digest(turn.receipt.id, text, when)[:6]
    reminder = Reminder(name, text, routine, int(due.timestamp()), cron, zone, sender)
    if len({r.id for r in store.of(turn.message.person)} | {name}) > MOST[turn.is_owner]:
        raise ToolError(f"This person has {MOST[turn.is_owner]} reminders. Cancel one first.")

    def add(_: str) -> str:
        store.add(reminder)
        return f"Set. {_describe(reminder)}"

    return once(turn, "reminder", name, add)


@tool
def list_reminders(runtime: Runtime) -> str:
    """List the user's reminders and routines."""
    turn = runtime.context
    return "\n".join(map(_describe, Reminders(turn.settings).visible(turn.message))) or "None."


@tool
def cancel_reminder(id: str, runtime: Runtime) -> str:
    """Cancel a reminder or routine by its id."""
    turn = runtime.context
    store = Reminders(turn.settings)
    known = store.visible(turn.message)
    if not (found := [r for r in known if id.strip().lower() == r.id or id == r.text][:1]):
        raise ToolError("\n".join(["The user has no such reminder.", *map(_describe, known)]))
    store.remove(found)
    return f"Cancelled. {_describe(found[0])}"


def _describe(reminder: Reminder) -> str:
    kind = "routine" if reminder.routine else "reminder"
    repeat = f", repeating by cron {reminder.cron}" if reminder.cron else ""
    when = f"{reminder.next_time:%a %Y-%m-%d %H:%M} in {reminder.timezone}{repeat}"
    return f"id {reminder.id}, {kind}, {when}: {reminder.text}"


def _first_time(when: str, now: datetime, least_gap: timedelta) -> tuple[datetime, str]:
    """When it is first due, and its cron expression if it repeats."""
    when = " ".join(unicodedata.normalize("NFKC", when).split())
    try:
        if len(when.split()) == 5:
            times = [moment.astimezone(UTC) for moment in occurrences(when, now, 12)]
            if min(later - earlier for earlier, later in pairwise(times)) < least_gap:
                minutes = least_gap // timedelta(minutes=1)
                raise ToolError(f"This person's repeats must be at least {minutes} minutes apart.")
            return times[0], when
        due = _moment(when, now)
    except (ValueError, OverflowError):
        raise ToolError(f"Write when as {FORMS}.") from None
    if not now.timestamp() < due.timestamp() < now.timestamp() + 10 * 366 * 86_400:
        raise ToolError(f"That is past, or over ten years away. It is now {now:%Y-%m-%d %H:%M}.")
    return due, ""


def _moment(when: str, now: datetime) -> datetime:
    if delay := DELAY.fullmatch(when.lower()):
        return now.astimezone(UTC) + timedelta(seconds=float(delay[1]) * UNIT_SECONDS[delay[2][0]])
    if clock := re.fullmatch(r"(\d{1,2}):(\d\d)", when):
        due = datetime.combine(now.date(), time(int(clock[1]), int(clock[2])), now.tzinfo)
        return due if due > now else due + timedelta(days=1)
    if ":" not in when:
        raise ValueError("no time of day")
    due = datetime.fromisoformat(when)
    return due if due.tzinfo else due.replace(tzinfo=now.tzinfo)
