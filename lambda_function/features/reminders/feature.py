"""Setting, listing and cancelling reminders, timers, alarms and routines."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any, Literal

from annotated_types import MaxLen

from lambda_function.core.bot import Bot
from lambda_function.core.change import Action, Change, ToolResult
from lambda_function.core.clock import now_in
from lambda_function.core.component import on_job
from lambda_function.core.errors import Question, RefusedError, ToolError
from lambda_function.core.feature import Feature, View, on_remove, reflex
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.core.text import digest
from lambda_function.core.turn import Hints, Slots, Tool, Turn
from lambda_function.features.reminders import firing, requests, times, wording
from lambda_function.features.reminders.store import Reminder, ReminderStore
from lambda_function.features.reminders.wording import describe, outline
from lambda_function.language import spoken
from lambda_function.language.when import When, is_mentioned, read
from lambda_function.services.queue import Queue
from lambda_function.storage.usage import BudgetError, Budgets

Kind = Literal["reminder", "timer", "alarm"]

MOST, MOST_FOR_A_GUEST = 50, 5
LEAST_GAP, LEAST_GAP_FOR_A_GUEST = timedelta(minutes=5), timedelta(hours=12)


class Reminders(Feature):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._store = ReminderStore(bot)

    def tools(self, turn: Turn) -> list[Tool]:
        # A routine that set routines would multiply.
        tool = partial(Tool, enabled=bool(self.bot.settings.scheduler_role), unattended=False)
        return [
            tool(
                self.set_reminder,
                changes=True,
                asked_by="asks_reminder",
                action=self._setting,
                proves=("set_reminder", "have_reminder"),
                hints=Hints(
                    preset_args=requests.known_for_setting, check_args=requests.for_setting
                ),
                choices=lambda: {"channel": self._other_channels(turn)},
            ),
            tool(self.list_reminders, proves=("have_reminder",)),
            tool(
                self.cancel_reminder,
                changes=True,
                asked_by="asks_cancelling",
                action=self._cancelling,
                proves=("cancel_reminder", "have_reminder"),
                hints=Hints(
                    preset_args=requests.known_for_cancelling, check_args=requests.for_cancelling
                ),
            ),
        ]

    def set_reminder(
        self,
        turn: Turn,
        text: Annotated[str, MaxLen(1_000)] = "",
        when: str = "",
        routine: bool = False,
        timezone: str | None = None,
        kind: Kind = "reminder",
        channel: str | None = None,
    ) -> Change:
        """Send text to this chat later; with routine, run it as a prompt then and send the answer.
        when: the user's words, YYYY-MM-DD HH:MM, or cron to repeat. Omit it if they gave none."""
        reminder, wait = self._new(turn, text, when, routine, timezone, kind, channel)

        user_text = wording.was_set(turn, reminder, wait, has_text=bool(text.strip()))
        if reminder.to:
            user_text += " " + turn.say("sent_on", channel=self.bot.channel_of(reminder.to).title)

        def add(_: object) -> ToolResult:
            most = MOST_FOR_A_GUEST if turn.person.is_guest else MOST
            why = f"This person has {most} reminders. Cancel one first."
            self._check_the_quota(turn, reminder)
            too_many = RefusedError(why, turn.say("too_many", count=most))
            self._store.add(turn.message, reminder, most, too_many)
            return ToolResult(f"Set. {describe(reminder)}", user_text)

        return Change("reminder", reminder.id, add)

    def list_reminders(self, turn: Turn, kind: Kind | None = None) -> ToolResult:
        """List the user's reminders, timers, alarms and routines."""
        if not (found := self._of_a_kind(turn, kind)):
            return ToolResult("None.", turn.say(f"no_{kind or 'reminder'}"))
        turn.has_foreign_words |= any(each.is_copied for each in found)
        text = "\n".join(map(describe, found))
        return ToolResult(text, wording.listing(turn, "reminder_list", found))

    def cancel_reminder(self, turn: Turn, id: str = "", kind: Kind | None = None) -> Change:
        """Cancel a reminder, timer, alarm or routine. id: its id, words from it, or "all"."""

        def cancel(_: object) -> ToolResult:
            known = self._of_a_kind(turn, kind)
            turn.has_foreign_words |= any(each.is_copied for each in known)
            if not (found := requests.meant(id, known)):
                why = "\n".join(["The user has no such reminder.", *map(describe, known)])
                key = "not_found" if known else f"no_{kind or 'reminder'}"
                raise RefusedError(why, turn.say(key))
            if requests.is_unclear(id, found):
                why = "\n".join(["Several fit. Ask the user which.", *map(describe, found)])
                # "Both" must not reach beyond those that were shown.
                about = "which" if len(found) == len(known) else ""
                question = Question(about, {"kind": kind or "", "text": "", "is_a_choice": True})
                raise RefusedError(why, wording.listing(turn, "ask_which", found), question)
            self._store.cancel(found, self.storage.fence.checks(turn.message))
            text = "\n".join(f"Cancelled. {describe(each)}" for each in found)
            return ToolResult(text, wording.listing(turn, "cancelled", found))

        return Change("cancellation", digest(id, kind or ""), cancel)

    @reflex("set_reminder")
    def _set(self, turn: Turn, slots: Slots) -> str | None:
        return requests.set_reminder(turn, slots) if self._is_for(turn) else None

    @reflex("list_reminders")
    def _list(self, turn: Turn, slots: Slots) -> str | None:
        return requests.list_reminders(turn, slots) if self._is_for(turn) else None

    @reflex("cancel_reminder")
    def _cancel(self, turn: Turn, slots: Slots) -> str | None:
        return requests.cancel_reminder(turn, slots) if self._is_for(turn) else None

    @on_job("reminder")
    def _fire(self, job: Job, message: Message) -> None:
        firing.fire(self.bot, job, message.attempt)

    @on_job("countdown")
    def _count_down(self, job: Job, _: Message) -> None:
        """Take over the last minutes of a timer or an alarm from the Scheduler."""
        due = int(job.payload["due"])
        Queue(self.bot.settings).send_after_a_delay(due, replace(job, kind="reminder"))

    @on_remove("reminders")
    def _remove(self, view: View, id: str) -> None:
        self._store.cancel([each for each in self._in_view(view) if each.id == id])

    def _is_for(self, turn: Turn) -> bool:
        return self.tools(turn)[0].is_for(turn.message)

    def upkeep(self) -> None:
        self._store.schedule_all()

    def kept_about(self, turn: Turn) -> str:
        visible = self._store.visible(turn.message)
        lines = "".join(f"\n- {r.next_time:%Y-%m-%d %H:%M}: {r.text}" for r in visible)
        return lines and turn.say("memory_reminders") + lines

    def overview(self, view: View) -> dict[str, Any]:
        return {"reminders": [outline(each) for each in self._in_view(view)]}

    def _new(
        self,
        turn: Turn,
        text: str,
        when: str,
        routine: bool,
        timezone: str | None,
        kind: Kind,
        channel: str | None,
    ) -> tuple[Reminder, timedelta]:
        """Return the reminder that a call would set, and the time until it is due."""
        message, zone = turn.message, timezone or turn.timezone
        if routine and not text.strip():
            raise ToolError("A routine needs a text to run.")
        now, text = now_in(zone), self.bot.settings.redact(text.strip())
        to = self._linked_account(turn, channel) if channel else ""
        known = {"text": text, "kind": kind, "routine": routine}
        due, cron = _due(turn, when, now, known | ({"channel": channel} if to else {}))
        wait = timedelta(seconds=due.timestamp() - now.timestamp())
        reminder = Reminder(
            id=digest(turn.id, text, when)[:6],
            text=text or turn.say(kind, length=spoken.length(wait, turn.language)),
            routine=routine,
            due=round(due.timestamp()),
            cron=cron,
            timezone=zone,
            sender=message.sender(turn.language),
            kind=kind,
            channel=message.chat.channel,
            to=to,
            is_copied=turn.is_copied(text),
        )
        return reminder, wait

    def _setting(self, turn: Turn, **args: Any) -> Action:
        reminder, _ = self._new(turn, **args)
        words = turn.say("action_set", what=wording.in_short(turn, reminder))
        if reminder.to:
            words += f" ({self.bot.channel_of(reminder.to).title})"
        stores = args["text"] if is_mentioned(turn.message.text) else ""  # "Dentist at 3."
        return Action(words, stores=stores, always_asks=reminder.routine)

    def _cancelling(self, turn: Turn, id: str, kind: Kind | None) -> Action | None:
        known = self._store.visible(turn.message)
        found = requests.meant(id, [each for each in known if kind in (None, each.kind)])
        if not found or requests.is_unclear(id, found):
            return None
        is_all = id.strip().lower() == requests.ALL
        what = "; ".join(wording.in_short(turn, each) for each in found)
        return Action(
            turn.say("action_cancel", what=what),
            removes="\n".join(f"{each.id} {each.text}" for each in found),
            always_asks=is_all or found[0] not in requests.named_by(turn, known),
        )

    def _in_view(self, view: View) -> list[Reminder]:
        found = [*self._store.of_session(view.session_id), *self._store.of_people(view.person_ids)]
        return sorted({each.sk: each for each in found}.values(), key=lambda each: each.due)

    def _check_the_quota(self, turn: Turn, reminder: Reminder) -> None:
        """A limit that was applied only when it is due would break the promise to ring."""
        channel = self.bot.channel_of(reminder.destination)
        firing.check(turn, reminder, channel, self._store)
        if turn.person.is_guest and channel.rations_pushes:
            try:
                Budgets(self.storage).pushes(turn.person).reserve()
            except BudgetError as error:
                raise RefusedError(f"Not set. {error}", turn.explain(error)) from None

    def _other_channels(self, turn: Turn) -> list[str]:
        named = [
            each.name for each in self.bot.channels.values() if each.has_accounts and each.is_on
        ]
        return named if {*named} - {turn.chat.channel} else []

    def _linked_account(self, turn: Turn, channel: str) -> str:
        if channel == turn.chat.channel:
            return ""
        way = self.bot.channels[channel]
        if not (found := [each.account for each in turn.person.linked if way.owns(each.account)]):
            why = (
                f"Not set: the user has not linked an account on {way.title}. They can, with /link."
            )
            raise RefusedError(why, turn.say("not_linked", channel=way.title))
        return found[0]

    def _of_a_kind(self, turn: Turn, kind: Kind | None) -> list[Reminder]:
        return [each for each in self._store.visible(turn.message) if kind in (None, each.kind)]


def _due(turn: Turn, when: str, now: datetime, known: Slots) -> tuple[datetime, str]:
    """Return the first time and the cron expression, or ask for what is missing."""
    when, gap = times.tidy(when), LEAST_GAP_FOR_A_GUEST if turn.person.is_guest else LEAST_GAP
    if not times.is_a_fixed_form(when):
        slots = read(when) if when else {}
        if slots is None or not (said := When.of(slots)).exists():
            raise ToolError(f"Write when as {times.FORMS}.")
        if not (when := times.fixed_form(said, now, known["kind"])):
            raise wording.ask_when(turn, slots | known, has_a_day=bool(slots))
    try:
        return times.first_time(when, now, gap)
    except times.OutOfRangeError as error:
        raise RefusedError(str(error), turn.say("time_is_past")) from None
    except times.TooOftenError as error:
        told = turn.say("too_often", length=spoken.length(gap, turn.language))
        raise RefusedError(str(error), told) from None
