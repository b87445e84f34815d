"""Sends or runs a reminder when it is due, within its chat service's monthly quota."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from itertools import takewhile
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel
from lambda_function.core.errors import QuotaSpentError, RefusedError, UndeliverableError
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Message
from lambda_function.core.reply import Reply
from lambda_function.core.text import as_code
from lambda_function.core.turn import Turn
from lambda_function.features.reminders.store import Reminder, ReminderStore
from lambda_function.features.reminders.times import all_occurrences
from lambda_function.language.phrases import say
from lambda_function.storage.access import Access
from lambda_function.storage.idempotency import TurnRecord
from lambda_function.storage.people import Links
from lambda_function.storage.waiting import Inbox

MONTH = relativedelta(months=1)


def fire(bot: Bot, job: Job, attempt: Attempt) -> None:
    storage, store = bot.storage, ReminderStore(bot)
    due, channel = int(job.payload["due"]), bot.channels[job.channel]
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


def _send(bot: Bot, job: Job, reminder: Reminder, message: Message) -> None:
    language, text = message.person.language, f"⏰ {reminder.text}"
    if reminder.routine and message.person.role != "stranger":
        bot.delivery(job, message).reply()
        return
    if reminder.routine:  # A stranger reaches no model.
        text = say("routine_not_allowed", language, text=as_code(reminder.text))
    came_due = replace(message, parts=(say("reminder_due", language),))
    bot.delivery(job, came_due).announce(Reply(text, has_foreign_words=reminder.is_copied))


def check(turn: Turn, new: Reminder, channel: Channel, store: ReminderStore) -> None:
    """Raise unless it fits beside those that are promised already, in each month that it rings."""
    if not (quota := channel.quota()):
        return
    others = [each for each in store.all() if channel.owns(each.destination) and each.sk != new.sk]
    pushes = partial(_pushes, cache(channel.recipients), quota.limit)
    this_month, first = (_month_of(at, quota.zone) for at in (turn.started_at, new.due))
    for month in [first, first + MONTH] if new.cron else [first]:
        left = quota.share_for(turn.person) - (quota.used if month == this_month else 0)
        left = max(0, left - sum(pushes(each, month) for each in others))
        if (needed := pushes(new, month)) > left:
            counts = {"channel": channel.title, "needed": needed, "left": left}
            raise RefusedError(
                say("over_the_quota", "en", **counts),
                turn.say("over_the_quota", **counts),
            )


def _month_of(moment: float, zone: str) -> datetime:
    day = datetime.fromtimestamp(moment, ZoneInfo(zone))
    return datetime(day.year, day.month, 1, tzinfo=day.tzinfo)


def _pushes(
    recipients: Callable[[str], int], limit: int, reminder: Reminder, month: datetime
) -> int:
    """Count what a reminder costs in a month, as far as the limit."""
    start, end, first = month, month + MONTH, reminder.next_time
    count = int(start <= first < end)
    if reminder.cron:
        after = max(first, start - relativedelta(seconds=1)).astimezone(first.tzinfo)
        later = takewhile(lambda each: each < end, all_occurrences(reminder.cron, after))
        count += sum(1 for _ in zip(later, range(limit + 1), strict=False))
    return count and count * recipients(reminder.destination)
