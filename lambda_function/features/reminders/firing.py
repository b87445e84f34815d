"""Sends or runs a reminder when it is due, and again if it waits for Done."""

import contextlib
import time
from dataclasses import replace

from lambda_function.core.bot import Bot
from lambda_function.core.clock import now_in
from lambda_function.core.errors import ErasedError, QuotaSpentError, UndeliverableError
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Message
from lambda_function.core.reply import Reply, button
from lambda_function.core.text import as_code, cut
from lambda_function.features.reminders import wording
from lambda_function.features.reminders.store import LAST_SAID, RUNG, Reminder, ReminderStore, Rung
from lambda_function.language.phrases import say
from lambda_function.robot import timers
from lambda_function.services.queue import Queue
from lambda_function.storage.access import Access
from lambda_function.storage.idempotency import TurnRecord
from lambda_function.storage.people import Links
from lambda_function.storage.spaces import Spaces
from lambda_function.storage.waiting import Inbox

LATE_SECONDS = 300
AGAIN_SECONDS = 600
TIMES_AGAIN = 3
SAID_CHARACTERS = 1_000


def fire(bot: Bot, job: Job, attempt: Attempt) -> None:
    store, due = ReminderStore(bot), int(job.payload["due"])
    if not (reminder := store.fire(job.payload["reminder"], due)):
        return
    try:
        _deliver(bot, job, reminder, due, attempt, 0)
    except UndeliverableError:
        store.finish(reminder, due)
        raise
    store.finish(reminder, due)


def come_again(bot: Bot, job: Job, attempt: Attempt) -> None:
    """Send a reminder that nobody has answered. After the last time, tell the group if wanted."""
    due, count = int(job.payload["due"]), int(job.payload["count"])
    rung = RUNG.of(bot.storage, job.payload["session"]).get(job.payload["reminder"])
    if not rung or rung.due != due:
        return
    reminder, room = rung.reminder, rung.reminder.group_to_tell
    if count <= TIMES_AGAIN:
        _deliver(bot, job, reminder, due, attempt, count)
    elif room in Spaces(bot).home_rooms():
        sender, name = replace(reminder.sender, session_id=room, in_group=True), job.message.id
        text = say("nobody_answered", sender.language, who=sender.name or "?", text=reminder.text)
        message = bot.channel_of(room).message(sender, "", attempt, id=name, scheduled=True)
        job = bot.channel_of(room).job(job.kind, room, name)
        bot.delivery(job, _came_due(message)).announce(Reply(text, has_foreign_words=True))


def _deliver(
    bot: Bot, job: Job, reminder: Reminder, due: int, attempt: Attempt, count: int
) -> None:
    """`count` is how many times it has come already."""
    storage, channel = bot.storage, bot.channels[job.channel]
    if Access(storage).role_of(reminder.sender.account) == "stranger":  # An owner removed them.
        return
    name = reminder.name_of(due) + (f"#{count}" if count else "")
    message = channel.message(reminder.sender, reminder.text, attempt, id=name, scheduled=True)
    linked = Links(storage).others(reminder.sender.account)
    message = replace(message, person=replace(message.person, linked=linked))
    # Only the delivery goes there. It runs where it was set, with the rights of who set it.
    there = next((each.session_id for each in linked if each.account == reminder.to), "")
    if not reminder.routine and reminder.kind != "timer":
        _await_an_answer(bot, job, message, there, Rung(reminder, due, time.time()), count)
    if there:
        channel = bot.channel_of(there)
        job = replace(job, channel=channel.name, payload=channel.address(there))
    try:
        if reminder.routine:
            _run(bot, job, reminder, message)
        else:
            _send(bot, job, reminder, message, due, count)
    except QuotaSpentError:
        key = "routine_skipped" if reminder.routine else "reminder_postponed"
        text = say(key, message.person.language, text=as_code(reminder.text))
        Inbox(storage, there or message.chat.session_id).postpone(message, reminder.id, text)
    channel.quota()  # Which warns the owners, if this push has left few.


def _await_an_answer(
    bot: Bot, job: Job, message: Message, there: str, rung: Rung, count: int
) -> None:
    """Do this before it is sent, as the answer may come at once. A second attempt finds it done."""
    reminder, session_id = rung.reminder, there or message.chat.session_id
    if not count and not TurnRecord(bot.storage, message).is_done():
        writes = RUNG.of(bot.storage, session_id).put(reminder.id, rung, message)
        bot.storage.write(message, writes, personal=True)
    if reminder.until_done and (count < TIMES_AGAIN or reminder.group_to_tell):
        about = {"reminder": reminder.id, "session": session_id, "due": str(rung.due)}
        name = f"{reminder.name_of(rung.due)}#{count + 1}"
        again = bot.channels[job.channel].job("unanswered", message.chat.session_id, name, **about)
        again = replace(again, payload=again.payload | {"count": str(count + 1)})
        Queue(bot.settings).send_at(time.time() + AGAIN_SECONDS, again)


def _run(bot: Bot, job: Job, reminder: Reminder, message: Message) -> None:
    if message.person.role == "stranger":  # A stranger reaches no model.
        text = say("routine_not_allowed", message.person.language, text=as_code(reminder.text))
        bot.delivery(job, _came_due(message)).announce(Reply(text))
        return
    # A routine is not run for an answer that cannot be sent.
    quota = bot.channels[job.channel].quota() if message.attempt.number == 1 else None
    if quota and quota.used >= quota.limit and not TurnRecord(bot.storage, message).is_done():
        raise QuotaSpentError("")
    reply = bot.delivery(job, message).reply()
    if reply and reply.text and reply.usage.model_calls and reminder.repeats:
        said = {
            "text": cut(reply.text, SAID_CHARACTERS),
            "on": f"{now_in(reminder.timezone):%Y-%m-%d %H:%M}",
        }
        with contextlib.suppress(ErasedError):
            LAST_SAID.of(bot.storage, message.chat.session_id).save(message, reminder.id, said)


def _send(bot: Bot, job: Job, reminder: Reminder, message: Message, due: int, count: int) -> None:
    language, text = message.person.language, f"⏰ {reminder.text}"
    if count:
        text += f"\n{say('still_waiting', language)}"
    elif time.time() > due + LATE_SECONDS:
        text += f"\n{say('is_late', language, when=wording.past_moment(reminder, due, language))}"
    buttons = [button(name, language, f"/{name} {reminder.id}") for name in ("done", "snooze")]
    reply = Reply(text, has_foreign_words=reminder.is_copied)
    delivery = bot.delivery(job, _came_due(message))
    if reminder.kind != "timer":
        delivery.announce(replace(reply, buttons=buttons))
    elif _rings_on_the_robot(bot, reminder, text):
        delivery.keep(reply)
    else:
        delivery.announce(reply)


def _rings_on_the_robot(bot: Bot, timer: Reminder, text: str) -> bool:
    """It is told again, in case it has restarted. It rings only once for each of its times."""
    if not timer.is_on_the_robot:
        return False
    sender = timer.sender
    is_taken = timers.start(
        bot.settings, sender.session_id, timer.id, timer.due, text, sender.language
    )
    return is_taken is not False


def _came_due(message: Message) -> Message:
    return replace(message, parts=(say("reminder_due", message.person.language),))
