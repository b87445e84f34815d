"""A reminder's job in the worker: send it, or run it, if it is still wanted."""

from dataclasses import replace

from lambda_function.core.bot import Bot
from lambda_function.core.errors import QuotaSpentError, UndeliverableError
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Message
from lambda_function.core.reply import Reply
from lambda_function.core.text import as_code
from lambda_function.features.reminders.store import Reminder, ReminderStore
from lambda_function.language.phrases import say
from lambda_function.services.queue import Queue
from lambda_function.storage.access import Access
from lambda_function.storage.collection import Storage
from lambda_function.storage.inbox import Inbox
from lambda_function.storage.people import Links
from lambda_function.storage.turns import TurnRecord


def fire(bot: Bot, storage: Storage, job: Job, attempt: Attempt) -> None:
    store = ReminderStore(bot, storage)
    due = int(job.payload["due"])
    channel = bot.channels[job.channel]
    if not (reminder := store.fire(job.payload["reminder"], due)):
        return
    message = channel.message(
        reminder.sender, reminder.text, attempt, id=f"{reminder.id}@{due}", scheduled=True
    )
    linked = Links(storage).others(reminder.sender.account)
    message = replace(message, person=replace(message.person, linked=linked))
    # Only the delivery goes there. It runs where it was set, with the rights of who set it.
    if there := next((each.session_id for each in linked if each.account == reminder.to), ""):
        channel = bot.channel_of(there)
        job = replace(job, channel=channel.name, payload=channel.address(there))
    finished = [] if reminder.cron else [reminder]
    if Access(storage).role_of(reminder.sender.account) == "stranger":  # An owner removed them.
        store.remove(finished)
        return
    try:
        # A routine is not run for an answer that cannot be sent.
        quota = channel.quota() if reminder.routine and attempt.number == 1 else None
        if quota and quota.used >= quota.limit and not TurnRecord(storage, message).is_done():
            raise QuotaSpentError("")
        _send(bot, job, reminder, message)
    except QuotaSpentError:
        key = "routine_skipped" if reminder.routine else "reminder_postponed"
        text = say(key, message.person.language, text=as_code(reminder.text))
        Inbox(storage, there or message.chat.session_id).postpone(message, reminder.id, text)
    except UndeliverableError:
        store.remove(finished)
        raise
    store.remove(finished)
    channel.quota()  # Which warns the owners, if this push has left few.


def count_down(bot: Bot, job: Job, attempt: Attempt) -> None:
    """Take over the last minutes of a timer or an alarm from the Scheduler."""
    Queue(bot.settings).send_after_a_delay(int(job.payload["due"]), replace(job, kind="reminder"))


def _send(bot: Bot, job: Job, reminder: Reminder, message: Message) -> None:
    language, text = message.person.language, f"⏰ {reminder.text}"
    if reminder.routine and message.person.role != "stranger":
        bot.reply(job, message)
        return
    if reminder.routine:  # A stranger reaches no model.
        text = say("routine_not_allowed", language, text=as_code(reminder.text))
    came_due = replace(message, parts=(say("reminder_due", language),))
    bot.announce(job, came_due, Reply(text, has_foreign_words=reminder.is_copied))
