"""Setting, listing, changing and cancelling reminders, timers, alarms and routines."""

import time
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Annotated, Any, Literal

from annotated_types import Interval, MaxLen

from lambda_function.core.bot import Bot
from lambda_function.core.change import Action, Change, ToolResult
from lambda_function.core.component import on_job
from lambda_function.core.errors import Question, RefusedError, ToolError
from lambda_function.core.feature import Feature, View, command, on_remove, reflex
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.core.text import digest, to_json
from lambda_function.core.turn import Hints, Slots, Tool, Turn
from lambda_function.features.reminders import answers, firing, limits, requests, times, wording
from lambda_function.features.reminders.store import LAST_SAID, Reminder, ReminderStore
from lambda_function.features.reminders.wording import describe, outline
from lambda_function.language import spoken, when
from lambda_function.language.phrases import say
from lambda_function.language.templates import has_pattern, readings
from lambda_function.language.when import When
from lambda_function.robot import timers
from lambda_function.services.queue import Queue

Kind = Literal["reminder", "timer", "alarm"]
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
            tool(
                self.change_reminder,
                changes=True,
                is_spare=True,
                gives_way=True,
                asked_by="asks_changing",
                action=self._changing,
                proves=("set_reminder", "have_reminder"),
                hints=Hints(
                    preset_args=requests.known_for_changing, check_args=requests.for_changing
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
        reminder = self._new(turn, text, when, routine, timezone, kind, channel, **options)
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
        if not (found := self._of_a_kind(turn, kind)):
            return ToolResult("None.", turn.say(f"no_{kind or 'reminder'}"))
        text, words = "\n".join(map(describe, found)), turn.state(times.Heard).get("id", "")
        return ToolResult(
            text, wording.listing(turn, "reminder_list", requests.meant(words, found) or found)
        )

    def cancel_reminder(self, turn: Turn, id: str = "", kind: Kind | None = None) -> Change:
        """Cancel a reminder, timer, alarm or routine. id: its id, words from it, or "all"."""

        def cancel(_: object) -> ToolResult:
            found = self._the_ones_meant(turn, id, kind, "which")
            self._store.cancel(found, self.storage.fence.checks(turn.message))
            text = "\n".join(f"Cancelled. {describe(each)}" for each in found)
            result = ToolResult(text, wording.listing(turn, "cancelled", found))
            return self._with_the_robot(
                turn, [replace(each, paused_at=1) for each in found], result
            )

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
            [old] = self._the_ones_meant(
                turn, "" if id.strip().lower() == requests.ALL else id, kind, "changing"
            )
            new = self._changed(turn, old, text, when, add_seconds, paused)
            limits.check_the_quota(turn, new)
            if not self._store.replace(turn.message, old, new):
                raise RefusedError("Not changed: it has just fired.", turn.say("not_found"))
            result = ToolResult(
                f"Changed. {describe(new)}", wording.listing(turn, "changed", [new])
            )
            return self._with_the_robot(turn, [new], result)

        return Change("change", [id, text, when, add_seconds, paused, kind], change)

    @reflex("set_reminder")
    def _set(self, turn: Turn, slots: Slots) -> str | None:
        return requests.set_reminder(turn, slots) if self._is_for(turn) else None

    @reflex("list_reminders")
    def _list(self, turn: Turn, slots: Slots) -> str | None:
        return requests.list_reminders(turn, slots) if self._is_for(turn) else None

    @reflex("cancel_reminder")
    def _cancel(self, turn: Turn, slots: Slots) -> str | None:
        return requests.cancel_reminder(turn, slots) if self._is_for(turn) else None

    @reflex("change_reminder")
    def _change(self, turn: Turn, slots: Slots) -> str | None:
        return requests.change_reminder(turn, slots) if self._is_for(turn) else None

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
        is_an_answer = any(each.intent == "answer_reminder" for each in readings(message.text))
        return is_an_answer and bool(answers.just_rung(self.storage, message.chat.session_id))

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
        **options: bool,
    ) -> Reminder:
        """Return the reminder that a call would set."""
        if routine and not text.strip():
            raise ToolError("A routine needs a text to run.")
        text, to = turn.settings.redact(text.strip()), self._linked_account(turn, channel)
        known = {"text": text, "kind": kind, "routine": routine, "channel": channel if to else ""}
        known |= {name: True for name, is_on in options.items() if is_on}
        zone, skips = timezone or turn.timezone, options["skip_holidays"]
        timing = times.timing(turn, when, zone, known, skip_holidays=skips)
        wait = timedelta(seconds=timing.first.timestamp() - time.time())
        until_done = options["until_done"] or options["tell_group"]
        if until_done and (routine or kind == "timer" or turn.person.is_guest):
            raise ToolError("until_done is not for routines, timers or guests.")
        reminder = Reminder(
            id=digest(turn.id, text, when)[:6],
            text=text or turn.say(kind, length=spoken.length(wait, turn.language)),
            routine=routine,
            due=round(timing.first.timestamp()),
            cron=timing.cron,
            repeat=timing.repeat,
            timezone=str(timing.first.tzinfo),
            sender=turn.message.sender(turn.language),
            kind=kind,
            channel=turn.chat.channel,
            to=to,
            is_copied=turn.is_copied(text),
            until_done=until_done,
            group_to_tell=_group_to_tell(turn) if options["tell_group"] else "",
            length=round(wait.total_seconds()) if kind == "timer" else 0,
        )
        limits.check_the_gap(turn, reminder)
        return reminder

    def _changed(
        self, turn: Turn, old: Reminder, text: str, when: str, add_seconds: int, paused: bool | None
    ) -> Reminder:
        is_theirs = old.sender.person_id in turn.person.ids
        if old.routine and not is_theirs:  # It runs with its author's rights.
            raise RefusedError(
                "Only its author can change a routine.", turn.say("not_your_routine")
            )
        if old.event:
            raise RefusedError("That is an event's. Use change_event.", turn.say("is_an_events"))
        if not (text.strip() or when or add_seconds or paused is not None):
            raise ToolError("Give text, when, add_seconds or paused.")
        if (add_seconds or paused is not None) and old.repeats:
            raise RefusedError("Give a repeating one a new `when`.", turn.say("is_no_timer"))
        if paused is not None and old.kind != "timer":
            raise RefusedError("Only a timer can be paused.", turn.say("is_no_timer"))
        new, now = old, round(time.time())
        if text.strip():
            new = replace(
                new, text=turn.settings.redact(text.strip()), is_copied=turn.is_copied(text)
            )
        if when:
            new = requests.moved(turn, new, when)
        if paused is not None and paused != bool(new.paused_at):
            new = replace(new, due=now + new.seconds_left, paused_at=now if paused else 0)
        new = replace(new, due=max(new.due + add_seconds, (new.paused_at or now) + 1))
        limits.check_the_gap(turn, new)
        return new

    def _the_ones_meant(self, turn: Turn, id: str, kind: Kind | None, about: str) -> list[Reminder]:
        """Return one reminder, or for "all" the asker's own. If that is unclear, ask."""
        known = self._changeable(turn, id, kind)
        if not (found := requests.meant(id, known)):
            why = "\n".join(["The user has no such reminder.", *map(describe, known)])
            raise RefusedError(why, turn.say("not_found" if known else f"no_{kind or 'reminder'}"))
        if requests.is_unclear(id, found):
            why = "\n".join(["Several fit. Ask the user which.", *map(describe, found)])
            # "Both" must not reach beyond those that were shown.
            about = about if len(found) == len(known) else ""
            question = Question(about, {"kind": kind or "", "text": "", "is_a_choice": True})
            heading = "ask_which_to_change" if about == "changing" else "ask_which"
            raise RefusedError(why, wording.listing(turn, heading, found), question)
        return found

    def _changeable(self, turn: Turn, id: str, kind: Kind | None) -> list[Reminder]:
        """Others' reminders count for a member who names one, or has none of that kind."""
        found, words = self._of_a_kind(turn, kind), id.strip().lower()
        listed = {each.id for each in found}
        found += [r for r in answers.waiting(turn) if r.id not in listed and kind in (None, r.kind)]
        own = [each for each in found if each.sender.person_id in turn.person.ids]
        return (
            own if turn.person.is_guest or words == requests.ALL or (own and not words) else found
        )

    def _hand_to_the_robot(self, timer: Reminder) -> bool:
        settings, sender = self.bot.settings, timer.sender
        if timer.paused_at:
            return timers.cancel(settings, sender.session_id, timer.id)
        text = timer.text
        return bool(
            timers.start(settings, sender.session_id, timer.id, timer.due, text, sender.language)
        )

    def _with_the_robot(
        self, turn: Turn, changed: list[Reminder], result: ToolResult
    ) -> ToolResult:
        """Tell the robot of its timers, and the person if it did not hear that."""
        heard = [self._hand_to_the_robot(each) for each in changed if each.is_on_the_robot]
        if all(heard):
            return result
        warnings = say("robot_may_ring", "en"), turn.say("robot_may_ring")
        return ToolResult(f"{result.text}\n{warnings[0]}", f"{result.user_text}\n\n{warnings[1]}")

    def _setting(self, turn: Turn, **args: Any) -> Action:
        reminder = self._new(turn, **args)
        words = turn.say("action_set", what=wording.in_short(turn, reminder))
        if reminder.to:
            words += f" ({self.bot.channel_of(reminder.to).title})"
        if reminder.group_to_tell:
            words += f" {turn.say('until_done_told')}"
        stores = args["text"] if when.is_mentioned(turn.message.text) else ""  # "Dentist at 3."
        return Action(words, stores=stores, always_asks=reminder.routine)

    def _cancelling(self, turn: Turn, id: str, kind: Kind | None) -> Action | None:
        found = requests.meant(id, self._changeable(turn, id, kind))
        if not found or requests.is_unclear(id, found):
            return None
        is_all = id.strip().lower() == requests.ALL
        what = "; ".join(wording.in_short(turn, each) for each in found)
        return Action(
            turn.say("action_cancel", what=what),
            removes="\n".join(f"{each.id} {each.text}" for each in found),
            always_asks=is_all
            or found[0] not in requests.named_by(turn, self._of_a_kind(turn, None)),
        )

    def _changing(self, turn: Turn, id: str, kind: Kind | None, **changes: Any) -> Action | None:
        if len(found := requests.meant(id, self._changeable(turn, id, kind))) != 1:
            return None
        old, new = found[0], self._changed(turn, found[0], **changes)
        is_named = old in requests.named_by(turn, self._of_a_kind(turn, None))
        return Action(
            turn.say(
                "action_change", old=wording.in_short(turn, old), new=wording.in_short(turn, new)
            ),
            removes=f"{old.id} {old.text}",
            always_asks=not is_named or (old.routine and new.text != old.text),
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

    def _linked_account(self, turn: Turn, channel: str | None) -> str:
        if not channel or channel == turn.chat.channel:
            return ""
        way = self.bot.channels[channel]
        if not (found := [each.account for each in turn.person.linked if way.owns(each.account)]):
            why = (
                f"Not set: the user has not linked an account on {way.title}. They can, with /link."
            )
            raise RefusedError(why, turn.say("not_linked", channel=way.title))
        return found[0]

    def _of_a_kind(self, turn: Turn, kind: Kind | None) -> list[Reminder]:
        found = [each for each in self._store.visible(turn.message) if kind in (None, each.kind)]
        turn.has_foreign_words |= any(each.is_copied for each in found)
        turn.overheard += [r.text for r in found if r.sender.person_id not in turn.person.ids]
        return found


def stay_silent(turn: Turn) -> str:
    """End this turn and send nothing, as nothing needs saying."""
    turn.is_silent = True
    return "Nothing is sent."


def _group_to_tell(turn: Turn) -> str:
    """In a group it comes to everyone anyway."""
    if turn.chat.is_group:
        return ""
    if not turn.chat.rooms:
        raise RefusedError("Not set: the home has no group to tell.", turn.say("no_group_to_tell"))
    return turn.chat.rooms[0]
