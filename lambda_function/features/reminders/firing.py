"""A reminder's job in the worker: send it, or run it, if it is still wanted."""

from dataclasses import replace

from lambda_function.access import is_allowed, is_owner
from lambda_function.channels.invocation import Invocation
from lambda_function.channels.messenger import UndeliverableError
from lambda_function.core.jobs import Job
from lambda_function.core.messages import Incoming
from lambda_function.core.settings import Settings
from lambda_function.delivery.replies import reply
from lambda_function.features.reminders.store import Reminders
from lambda_function.services.telemetry import log_failure
from lambda_function.storage import budgets


def remind(job: Job, tries: int, invocation: Invocation) -> None:
    settings = invocation.settings
    reminders, due = Reminders(settings), int(job.address["due"])
    if not (reminder := reminders.fire(job.address["reminder"], due)):
        return
    message = reminder.message(due)
    allowed, kind = is_allowed(message, settings), "message" if reminder.routine else job.kind
    finished = [reminder] if not allowed or not reminder.cron else []
    try:
        if allowed and (tries > 1 or _may_push(job, message, settings)):
            reply(replace(job, kind=kind, message=message), tries, invocation)
    except UndeliverableError:
        reminders.remove(finished)
        raise
    reminders.remove(finished)


def _may_push(job: Job, message: Incoming, settings: Settings) -> bool:
    """Members' reminders must not use up the pushes that LINE allows the owners."""
    try:
        if job.channel == "line" and not is_owner(message, settings):
            budgets.pushes(message, settings).reserve(1)
    except budgets.BudgetError as error:
        log_failure("reminder skipped", error)
        return False
    return True
