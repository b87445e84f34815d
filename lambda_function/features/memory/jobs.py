"""The job that brings a session's index up to date, after the reply."""

from lambda_function.core.bot import Bot
from lambda_function.core.clock import JOB_SECONDS
from lambda_function.core.errors import BotError
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Message
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.collection import Storage

KIND = "index"
SHARE_OF_THE_TIME = 0.6  # The rest is for saving.


def ask_for(storage: Storage, message: Message, session_id: str = "") -> None:
    """Queue it, on the budget of the message's author. If that fails, a later turn asks again."""
    try:
        if storage.settings.media_bucket and storage.settings.queue:
            Queue(storage.settings).send(Job.later(KIND, message, session_id), own_group=True)
    except BotError as error:
        log_failure("indexing put off", error)


def run(bot: Bot, storage: Storage, job: Job, attempt: Attempt) -> None:
    from lambda_function.features.memory.index import Index  # These load numpy.
    from lambda_function.models.meaning import embedded

    message, deadline = (
        bot.channels[job.channel].message_of(job, attempt),
        bot.deadline(JOB_SECONDS),
    )
    working = deadline.capped(SHARE_OF_THE_TIME * deadline.seconds_left)
    index = Index(storage, message.chat.session_id)
    index.extend(working)
    if storage.settings.retention_days:
        index.drop_expired()

    newest_first = [embedded(e, message.person, storage, working) for e in index.segments[::-1]]
    has_gained = any(not each.key for each in newest_first)
    index.segments = newest_first[::-1]
    if not index.save() or (has_gained and not working.seconds_left):
        ask_for(storage, message)
