"""Refuses a reminder that could not be kept. A limit applied later would break the promise."""

from datetime import datetime, timedelta
from functools import cache
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from lambda_function.core.errors import RefusedError
from lambda_function.core.turn import Turn
from lambda_function.features.reminders.firing import TIMES_AGAIN
from lambda_function.features.reminders.store import Reminder, ReminderStore
from lambda_function.language import spoken
from lambda_function.language.phrases import say
from lambda_function.storage.usage import BudgetError, Budgets

MOST, MOST_FOR_A_GUEST = 50, 5
LEAST_GAP, LEAST_GAP_FOR_A_GUEST = timedelta(minutes=5), timedelta(hours=12)
MONTH = relativedelta(months=1)


def check_the_gap(turn: Turn, reminder: Reminder) -> None:
    least = LEAST_GAP_FOR_A_GUEST if turn.person.is_guest else LEAST_GAP
    gaps = (later - earlier for earlier, later in pairwise(reminder.coming(60)))
    if any(gap < least.total_seconds() for gap in gaps):
        why = (
            f"This person's repeats must be at least {least // timedelta(minutes=1)} minutes apart."
        )
        raise RefusedError(why, turn.say("too_often", length=spoken.length(least, turn.language)))


def add(turn: Turn, reminder: Reminder) -> None:
    """Store a new reminder, if it is within the person's limits and the chat service's."""
    check_the_quota(turn, reminder)
    if turn.person.is_guest and turn.bot.channel_of(reminder.destination).rations_pushes:
        try:
            Budgets(turn.storage).pushes(turn.person).reserve()
        except BudgetError as error:
            raise RefusedError(f"Not set. {error}", turn.explain(error)) from None
    most = MOST_FOR_A_GUEST if turn.person.is_guest else MOST
    why = f"This person has {most} reminders. Cancel one first."
    too_many = RefusedError(why, turn.say("too_many", count=most))
    ReminderStore(turn.bot).add(turn.message, reminder, most, too_many)


def check_the_quota(turn: Turn, new: Reminder) -> None:
    """Raise unless it fits beside those that are promised already, in each month that it rings."""
    channel = turn.bot.channel_of(new.destination)
    if not (quota := channel.quota()):
        return
    every, recipients = ReminderStore(turn.bot).all(), cache(channel.recipients)
    others = [each for each in every if channel.owns(each.destination) and each.sk != new.sk]

    def pushes(reminder: Reminder, month: datetime) -> int:
        times = _times_in(month, reminder, quota.limit)
        each_time = 1 + TIMES_AGAIN if reminder.until_done else 1
        return times and times * each_time * recipients(reminder.destination)

    this_month, first = (_month_of(at, quota.zone) for at in (turn.started_at, new.due))
    for month in [first, first + MONTH] if new.repeats else [first]:
        left = quota.share_for(turn.person) - (quota.used if month == this_month else 0)
        left = max(0, left - sum(pushes(each, month) for each in others))
        if (needed := pushes(new, month)) > left:
            counts = {"channel": channel.title, "needed": needed, "left": left}
            why = say("over_the_quota", "en", **counts)
            raise RefusedError(why, turn.say("over_the_quota", **counts))


def _month_of(moment: float, zone: str) -> datetime:
    day = datetime.fromtimestamp(moment, ZoneInfo(zone))
    return datetime(day.year, day.month, 1, tzinfo=day.tzinfo)


def _times_in(month: datetime, reminder: Reminder, limit: int) -> int:
    """Count how often a reminder rings in a month, as far as just past the limit."""
    times = reminder.after(max(reminder.due, month.timestamp()) - 1)
    end = (month + MONTH).timestamp()
    return len([*islice(takewhile(lambda due: due < end, times), limit + 2)])
