"""Refuses a reminder that its chat service's monthly quota could not deliver."""

from collections.abc import Callable
from datetime import datetime
from functools import cache, partial
from itertools import takewhile
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from lambda_function.core.channel import Channel
from lambda_function.core.errors import RefusedError
from lambda_function.core.turn import Turn
from lambda_function.features.reminders.store import Reminder, ReminderStore
from lambda_function.features.reminders.times import all_occurrences
from lambda_function.language.phrases import say

MONTH = relativedelta(months=1)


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
