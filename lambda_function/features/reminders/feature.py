"""Setting, listing and cancelling reminders and routines."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from lambda_function.core.bot import Bot
from lambda_function.core.change import Change
from lambda_function.core.clock import now_in
from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Erasure, Person
from lambda_function.core.phrases import say
from lambda_function.core.records import pick
from lambda_function.core.text import digest
from lambda_function.core.turn import Tool, Turn
from lambda_function.features.reminders.firing import fire
from lambda_function.features.reminders.store import Reminder, Reminders
from lambda_function.features.reminders.times import first_time
from lambda_function.storage.inbox import erase_postponed
from lambda_function.storage.tables import Storage

# For an owner, and for a member: each firing is a push, and LINE rations those.
MOST = {True: 50, False: 5}
LEAST_GAP = {True: timedelta(minutes=5), False: timedelta(hours=12)}


class Reminding(Feature):
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage, self._store = bot, storage, Reminders(bot, storage)

    def tools(self, turn: Turn) -> list[Tool]:
        # A routine that set routines would multiply.
        tool = partial(Tool, enabled=bool(self._bot.settings.scheduler_role), unattended=False)
        return [
            tool(self.set_reminder, changes=True, proves=("set_reminder", "have_reminder")),
            tool(self.list_reminders, proves=("have_reminder",)),
            tool(self.cancel_reminder, changes=True, proves=("cancel_reminder", "have_reminder")),
        ]

    def set_reminder(
        self,
        turn: Turn,
        text: Annotated[str, Field(min_length=1, max_length=1_000)],
        when: str,
        routine: bool = False,
        timezone: str | None = None,
    ) -> Change:
        """Send text to this chat later; with routine, run it as a prompt then and send the answer.
        when: "2030-01-31 07:00", "07:00", "in 10 minutes", or cron to repeat ("0 7 * * *")."""
        message, zone, is_owner = turn.message, timezone or turn.timezone, turn.person.is_owner
        due, cron = first_time(when, now_in(zone), LEAST_GAP[is_owner])
        text = self._bot.settings.redact(text)
        reminder = Reminder(
            id=digest(turn.id, text, when)[:6],
            text=text,
            routine=routine,
            due=int(due.timestamp()),
            cron=cron,
            timezone=zone,
            sender=message.sender(turn.language),
            channel=message.chat.channel,
        )

        def add(_: object) -> str:
            self._store.add(message, reminder, MOST[is_owner])
            return f"Set. {_describe(reminder)}"

        return Change("reminder", reminder.id, add)

    def list_reminders(self, turn: Turn) -> str:
        """List the user's reminders and routines."""
        return "\n".join(map(_describe, self._store.visible(turn.message))) or "None."

    def cancel_reminder(self, turn: Turn, id: str) -> str:
        """Cancel a reminder or routine by its id."""
        known = self._store.visible(turn.message)
        if not (found := [r for r in known if id.strip().lower() == r.id or id == r.text][:1]):
            raise ToolError("\n".join(["The user has no such reminder.", *map(_describe, known)]))
        self._store.remove(found, self._storage.fence.checks(turn.message))
        return f"Cancelled. {_describe(found[0])}"

    def jobs(self) -> dict[str, Callable[[Job, Attempt], None]]:
        return {"reminder": partial(fire, self._bot, self._storage)}

    def kept_about(self, turn: Turn) -> str:
        visible = self._store.visible(turn.message)
        lines = "".join(f"\n- {r.next_time:%Y-%m-%d %H:%M}: {r.text}" for r in visible)
        return lines and say("memory_reminders", turn.language) + lines

    def overview(self, session_id: str) -> dict[str, Any]:
        shown = ("id", "text", "routine", "due", "timezone", "cron")
        return {"reminders": [pick(each, *shown) for each in self._store.of_session(session_id)]}

    def erase(self, erasure: Erasure) -> None:
        found = self._store.of_session(erasure.session_id)
        self._store.remove(
            [r for r in found if erasure.covers(r.sender.account, r.sender.message_id)]
        )

    def erase_person(self, person: Person) -> None:
        self._store.remove(self._store.of_person(person.id))
        erase_postponed(self._storage, person)


def build(bot: Bot, storage: Storage) -> Feature:
    return Reminding(bot, storage)


def _describe(reminder: Reminder) -> str:
    kind = "routine" if reminder.routine else "reminder"
    repeat = f", repeating by cron {reminder.cron}" if reminder.cron else ""
    when = f"{reminder.next_time:%a %Y-%m-%d %H:%M} in {reminder.timezone}{repeat}"
    return f"id {reminder.id}, {kind}, {when}: {reminder.text}"
