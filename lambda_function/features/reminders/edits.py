"""Works out what a call would set, change or cancel: for the tool, and for the asker's consent."""

import time
from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal

from lambda_function.core.change import Action
from lambda_function.core.errors import Question, RefusedError, ToolError
from lambda_function.core.text import digest
from lambda_function.core.turn import Turn
from lambda_function.features.reminders import answers, limits, matching, times, wording
from lambda_function.features.reminders.store import Reminder, ReminderStore
from lambda_function.features.reminders.wording import describe
from lambda_function.language import spoken
from lambda_function.language.when import When, is_mentioned, read

Kind = Literal["reminder", "timer", "alarm"]


def new_reminder(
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
    text, to = turn.settings.redact(text.strip()), _linked_account(turn, channel)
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


def changed(
    turn: Turn, old: Reminder, text: str, when: str, add_seconds: int, paused: bool | None
) -> Reminder:
    is_theirs = old.sender.person_id in turn.person.ids
    if old.routine and not is_theirs:  # It runs with its author's rights.
        raise RefusedError("Only its author can change a routine.", turn.say("not_your_routine"))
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
        new = replace(new, text=turn.settings.redact(text.strip()), is_copied=turn.is_copied(text))
    if when:
        new = _moved(turn, new, when)
    if paused is not None and paused != bool(new.paused_at):
        new = replace(new, due=now + new.seconds_left, paused_at=now if paused else 0)
    new = replace(new, due=max(new.due + add_seconds, (new.paused_at or now) + 1))
    limits.check_the_gap(turn, new)
    return new


def the_ones_meant(turn: Turn, id: str, kind: Kind | None, about: str) -> list[Reminder]:
    """Return one reminder, or for "all" the asker's own. If that is unclear, ask."""
    known = _changeable(turn, id, kind)
    if not (found := matching.meant(id, known)):
        why = "\n".join(["The user has no such reminder.", *map(describe, known)])
        raise RefusedError(why, turn.say("not_found" if known else f"no_{kind or 'reminder'}"))
    if matching.is_unclear(id, found):
        why = "\n".join(["Several fit. Ask the user which.", *map(describe, found)])
        # "Both" must not reach beyond those that were shown.
        about = about if len(found) == len(known) else ""
        question = Question(about, {"kind": kind or "", "text": "", "is_a_choice": True})
        heading = "ask_which_to_change" if about == "changing" else "ask_which"
        raise RefusedError(why, wording.listing(turn, heading, found), question)
    return found


def setting(turn: Turn, **args: Any) -> Action:
    reminder = new_reminder(turn, **args)
    words = turn.say("action_set", what=wording.in_short(turn, reminder))
    if reminder.to:
        words += f" ({turn.bot.channel_of(reminder.to).title})"
    if reminder.group_to_tell:
        words += f" {turn.say('until_done_told')}"
    stores = args["text"] if is_mentioned(turn.message.text) else ""  # "Dentist at 3."
    return Action(words, stores=stores, always_asks=reminder.routine)


def cancelling(turn: Turn, id: str, kind: Kind | None) -> Action | None:
    found = matching.meant(id, _changeable(turn, id, kind))
    if not found or matching.is_unclear(id, found):
        return None
    is_all = id.strip().lower() == matching.ALL
    what = "; ".join(wording.in_short(turn, each) for each in found)
    return Action(
        turn.say("action_cancel", what=what),
        removes="\n".join(f"{each.id} {each.text}" for each in found),
        always_asks=is_all or found[0] not in matching.named_by(turn, of_a_kind(turn, None)),
    )


def changing(turn: Turn, id: str, kind: Kind | None, **changes: Any) -> Action | None:
    id = matching.for_one(id)
    if len(found := matching.meant(id, _changeable(turn, id, kind))) != 1:
        return None
    old, new = found[0], changed(turn, found[0], **changes)
    is_named = old in matching.named_by(turn, of_a_kind(turn, None))
    return Action(
        turn.say("action_change", old=wording.in_short(turn, old), new=wording.in_short(turn, new)),
        removes=f"{old.id} {old.text}",
        always_asks=not is_named or (old.routine and new.text != old.text),
    )


def of_a_kind(turn: Turn, kind: Kind | None) -> list[Reminder]:
    found = [
        each for each in ReminderStore(turn.bot).visible(turn.message) if kind in (None, each.kind)
    ]
    turn.has_foreign_words |= any(each.is_copied for each in found)
    turn.overheard += [r.text for r in found if r.sender.person_id not in turn.person.ids]
    return found


def _changeable(turn: Turn, id: str, kind: Kind | None) -> list[Reminder]:
    """Others' reminders count for a member who names one, or has none of that kind."""
    found, words = of_a_kind(turn, kind), id.strip().lower()
    listed = {each.id for each in found}
    found += [r for r in answers.waiting(turn) if r.id not in listed and kind in (None, r.kind)]
    own = [each for each in found if each.sender.person_id in turn.person.ids]
    return own if turn.person.is_guest or words == matching.ALL or (own and not words) else found


def _linked_account(turn: Turn, channel: str | None) -> str:
    if not channel or channel == turn.chat.channel:
        return ""
    way = turn.bot.channels[channel]
    if not (found := [each.account for each in turn.person.linked if way.owns(each.account)]):
        why = f"Not set: the user has not linked an account on {way.title}. They can, with /link."
        raise RefusedError(why, turn.say("not_linked", channel=way.title))
    return found[0]


def _moved(turn: Turn, reminder: Reminder, words: str) -> Reminder:
    """Return it at a new time. With only a time of day or only a day, the other stays."""
    said = When.of(read(words) or {})
    if not times.is_a_fixed_form(words) and not said.delay:
        words = times.keeping(said, reminder.next_time, reminder.repeat, reminder.kind) or words
    is_a_rule = "RRULE" in words.upper() or bool(said.every)
    holidays = is_a_rule and bool(reminder.repeat and reminder.repeat.holidays)
    known = {"kind": reminder.kind, "text": reminder.text, "is_a_change": True}
    timing = times.timing(
        turn, words, said.zone or reminder.timezone, known, skip_holidays=holidays
    )
    if reminder.repeats and not (timing.repeat or timing.cron):
        why = "Not changed: it repeats, and that is one time. Give the whole new rule."
        raise RefusedError(why, turn.say("give_the_whole_rule"))
    due, zone = round(timing.first.timestamp()), str(timing.first.tzinfo)
    return replace(
        reminder, due=due, cron=timing.cron, repeat=timing.repeat, timezone=zone, paused_at=0
    )


def _group_to_tell(turn: Turn) -> str:
    """In a group it comes to everyone anyway."""
    if turn.chat.is_group:
        return ""
    if not turn.chat.rooms:
        raise RefusedError("Not set: the home has no group to tell.", turn.say("no_group_to_tell"))
    return turn.chat.rooms[0]
