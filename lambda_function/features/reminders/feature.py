"""Setting, listing, changing and cancelling reminders, timers, alarms and routines."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from annotated_types import Interval, MaxLen

from lambda_function.core.bot import Bot
from lambda_function.core.change import Change, ToolResult
from lambda_function.core.component import on_job
from lambda_function.core.errors import RefusedError
from lambda_function.core.feature import Feature, View, command, on_remove, reflex
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.core.text import digest, to_json
from lambda_function.core.turn import Hints, Slots, Tool, Turn
from lambda_function.features.reminders import (
    answers,
    edits,
    firing,
    limits,
    matching,
    sentences,
    times,
    wording,
)
from lambda_function.features.reminders.edits import Kind
from lambda_function.features.reminders.store import LAST_SAID, Reminder, ReminderStore
from lambda_function.features.reminders.wording import describe, outline
from lambda_function.language import when
from lambda_function.language.phrases import say
from lambda_function.language.templates import has_pattern, readings
from lambda_function.language.when import When
from lambda_function.robot import timers
from lambda_function.services.queue import Queue
from lambda_function.storage.sessions import Session

Text = Annotated[str, MaxLen(1_000)]
Seconds = Annotated[int, Interval(ge=-604_800, le=604_800)]

A_ROUTINE = (
    "This message is a routine's, and nobody is waiting. If it sets a condition that is not met, "
    "call stay_silent."
)
LAST_TIME = " On {on} it said {text}. If it is to tell of a change, do not tell the same again."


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
                action=edits.setting,
                proves=("set_reminder", "have_reminder"),
                hints=Hints(
                    preset_args=sentences.known_for_setting,
                    check_args=sentences.checked_for_setting,
                ),
                choices=lambda: {"channel": self._other_channels(turn)},
            ),
            tool(self.list_reminders, proves=("have_reminder",)),
            tool(
                self.cancel_reminder,
                changes=True,
                asked_by="asks_cancelling",
                action=edits.cancelling,
                proves=("cancel_reminder", "have_reminder"),
                hints=Hints(
                    preset_args=sentences.known_for_cancelling,
                    check_args=sentences.checked_for_cancelling,
                ),
            ),
            tool(
                self.change_reminder,
                changes=True,
                is_spare=True,
                gives_way=True,
                asked_by="asks_changing",
                action=edits.changing,
                proves=("set_reminder", "have_reminder"),
                hints=Hints(
                    preset_args=sentences.known_for_changing,
                    check_args=sentences.checked_for_changing,
                ),
            ),
            Tool(
                stay_silent,
                enabled=turn.may_stay_silent,
                for_code=False,
                gives_way=True,
                is_choosable=False,
            ),
        ]

    def set_reminder(
        self,
        turn: Turn,
        text: Text = "",
        when: str = "",
        routine: bool = False,
        timezone: str | None = None,
        kind: Kind = "reminder",
        channel: str | None = None,
        skip_holidays: bool = False,
        until_done: bool = False,
        tell_group: bool = False,
    ) -> Change:
        """Send text to this chat later; with routine, run it as a prompt then and send the answer.
        when: the user's words, YYYY-MM-DD HH:MM, or RRULE:. Omit it if they gave none."""
        options = {
            "skip_holidays": skip_holidays,
            "until_done": until_done,
            "tell_group": tell_group,
        }
        reminder = edits.new_reminder(turn, text, when, routine, timezone, kind, channel, **options)
        user_text = wording.was_set(turn, reminder, has_text=bool(text.strip()))
        if reminder.to:
            user_text += " " + turn.say("sent_on", channel=self.bot.channel_of(reminder.to).title)

        def add(_: object) -> ToolResult:
            limits.add(turn, reminder)
            is_for_the_robot = kind == "timer" and turn.chat.is_spoken and not reminder.to
            if is_for_the_robot and not reminder.repeats and self._hand_to_the_robot(reminder):
                self._store.replace(turn.message, reminder, replace(reminder, is_on_the_robot=True))
            return ToolResult(f"Set. {describe(reminder)}", user_text)

        return Change("reminder", reminder.id, add)

    def list_reminders(self, turn: Turn, kind: Kind | None = None) -> ToolResult:
        """List the reminders, timers, alarms and routines."""
        if not (found := edits.of_a_kind(turn, kind)):
            return ToolResult("None.", turn.say(f"no_{kind or 'reminder'}"))
        text, words = "\n".join(map(describe, found)), turn.state(times.ReflexSlots).get("id", "")
        return ToolResult(
            text, wording.listing(turn, "reminder_list", matching.meant(words, found) or found)
        )

    def cancel_reminder(self, turn: Turn, id: str = "", kind: Kind | None = None) -> Change:
        """Cancel a reminder, timer, alarm or routine. id: its id, words from it, or "all"."""

        def cancel(_: object) -> ToolResult:
            found = edits.the_ones_meant(turn, id, kind, "which")
            self._store.cancel(found, self.storage.fence.checks(turn.message))
            text = "\n".join(f"Cancelled. {describe(each)}" for each in found)
            result = ToolResult(text, wording.listing(turn, "cancelled", found))
            ringing = [each for each in found if each.is_on_the_robot]
            heard = [timers.cancel(turn.settings, e.sender.session_id, e.id) for e in ringing]
            return result if all(heard) else _with_a_warning(turn, result)

        return Change("cancellation", digest(id, kind or ""), cancel)

    def change_reminder(
        self,
        turn: Turn,
        id: str = "",
        text: Text = "",
        when: str = "",
        add_seconds: Seconds = 0,
        paused: bool | None = None,
        kind: Kind | None = None,
    ) -> Change:
        """Move or reword a reminder, or extend, shorten, pause or resume a timer."""

        def change(_: object) -> ToolResult:
            [old] = edits.the_ones_meant(turn, matching.for_one(id), kind, "changing")
            new = edits.changed(turn, old, text, when, add_seconds, paused)
            limits.check_the_quota(turn, new)
            if not self._store.replace(turn.message, old, new):
                raise RefusedError("Not changed: it has just fired.", turn.say("not_found"))
            result = ToolResult(
                f"Changed. {describe(new)}", wording.listing(turn, "changed", [new])
            )
            is_heard = not new.is_on_the_robot or self._hand_to_the_robot(new)
            return result if is_heard else _with_a_warning(turn, result)

        return Change("change", [id, text, when, add_seconds, paused, kind], change)

    @reflex("set_reminder")
    def _set(self, turn: Turn, slots: Slots) -> str | None:
        return sentences.set_reminder(turn, slots) if self._is_for(turn) else None

    @reflex("list_reminders")
    def _list(self, turn: Turn, slots: Slots) -> str | None:
        return sentences.list_reminders(turn, slots) if self._is_for(turn) else None

    @reflex("cancel_reminder")
    def _cancel(self, turn: Turn, slots: Slots) -> str | None:
        return sentences.cancel_reminder(turn, slots) if self._is_for(turn) else None

    @reflex("change_reminder")
    def _change(self, turn: Turn, slots: Slots) -> str | None:
        return sentences.change_reminder(turn, slots) if self._is_for(turn) else None

    @reflex("answer_reminder")
    def _answer(self, turn: Turn, slots: Slots) -> str | None:
        if not self._is_for(turn) or not (rung := answers.meant(turn)):
            return None
        seconds = When.of(slots).delay.total_seconds() or answers.SNOOZE_SECONDS
        return answers.answer(turn, rung, seconds if slots.get("snooze") else 0)

    @command("done")
    def _done(self, turn: Turn, id: str) -> str:
        rung = answers.meant(turn, id)
        return answers.answer(turn, rung) if rung else turn.say("nothing_to_answer")

    @command("snooze")
    def _snooze(self, turn: Turn, argument: str) -> str:
        delay = When.of(when.read(argument) or {}).delay
        if not (rung := answers.meant(turn, "" if delay else argument)):
            return turn.say("nothing_to_answer")
        return answers.answer(turn, rung, delay.total_seconds() or answers.SNOOZE_SECONDS)

    def awaits(self, message: Message) -> bool:
        if not has_pattern("may_answer", message.text[:100]):
            return False
        if not any(each.intent == "answer_reminder" for each in readings(message.text)):
            return False
        session = Session(self.storage, message.chat.session_id)
        return bool(answers.just_rung(self.storage, session.id, session.window().entries))

    def notes(self, turn: Turn) -> str:
        if not turn.message.scheduled or turn.task_id:
            return ""
        routine = turn.message.id.partition("@")[0]
        said = LAST_SAID.of(self.storage, turn.chat.session_id).get(routine)
        return A_ROUTINE + (
            LAST_TIME.format(on=said["on"], text=to_json(said["text"])) if said else ""
        )

    @on_job("reminder")
    def _fire(self, job: Job, message: Message) -> None:
        firing.fire(self.bot, job, message.attempt)

    @on_job("unanswered")
    def _come_again(self, job: Job, message: Message) -> None:
        firing.come_again(self.bot, job, message.attempt)

    @on_job("countdown")
    def _count_down(self, job: Job, _: Message) -> None:
        """Take over the last minutes of a timer or an alarm from the Scheduler."""
        due = int(job.payload["due"])
        Queue(self.bot.settings).send_after_a_delay(due, replace(job, kind="reminder"))

    @on_remove("reminders")
    def _remove(self, view: View, id: str) -> None:
        self._store.cancel(found := [each for each in self._in_view(view) if each.id == id])
        for each in (timer for timer in found if timer.is_on_the_robot):
            timers.cancel(self.bot.settings, each.sender.session_id, each.id)

    def _is_for(self, turn: Turn) -> bool:
        return self.tools(turn)[0].is_for(turn.message)

    def upkeep(self) -> None:
        self._store.schedule_all()

    def kept_about(self, turn: Turn) -> str:
        visible = self._store.visible(turn.message)
        own = [each for each in visible if each.sender.person_id in turn.person.ids]
        return wording.listing(turn, "memory_reminders", own) if own else ""

    def overview(self, view: View) -> dict[str, Any]:
        return {"reminders": [outline(each) for each in self._in_view(view)]}

    def _hand_to_the_robot(self, timer: Reminder) -> bool:
        settings, sender = self.bot.settings, timer.sender
        if timer.paused_at:
            return timers.cancel(settings, sender.session_id, timer.id)
        text = timer.text
        return bool(
            timers.start(settings, sender.session_id, timer.id, timer.due, text, sender.language)
        )

    def _in_view(self, view: View) -> list[Reminder]:
        def is_shown(each: Reminder) -> bool:
            if (
                each.sender.session_id == view.session_id
                or each.sender.person_id in view.person_ids
            ):
                return True
            return self._store.is_shared(each, view.rooms, True) if view.person_ids else False

        return sorted(filter(is_shown, self._store.all()), key=lambda each: each.due)

    def _other_channels(self, turn: Turn) -> list[str]:
        named = [
            each.name for each in self.bot.channels.values() if each.has_accounts and each.is_on
        ]
        return named if {*named} - {turn.chat.channel} else []


def _with_a_warning(turn: Turn, result: ToolResult) -> ToolResult:
    """Add that the robot has not heard of the change to its timer."""
    warnings = say("robot_may_ring", "en"), turn.say("robot_may_ring")
    return ToolResult(f"{result.text}\n{warnings[0]}", f"{result.user_text}\n\n{warnings[1]}")


def stay_silent(turn: Turn) -> str:
    """End this turn and send nothing, as nothing needs saying."""
    turn.is_silent = True
    return "Nothing is sent."
