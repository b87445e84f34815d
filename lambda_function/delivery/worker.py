"""Takes each job off the queue, and decides what becomes of one that fails."""

import contextlib
from collections.abc import Callable
from functools import partial

from aws_lambda_powertools.utilities.batch import SqsFifoPartialProcessor, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from lambda_function.conversation.notices import Notices
from lambda_function.conversation.turn import places_to_read, summarise
from lambda_function.core.bot import Bot
from lambda_function.core.clock import JOB_SECONDS
from lambda_function.core.component import on_job
from lambda_function.core.errors import ErasedError, SettingsError, StorageError, UndeliverableError
from lambda_function.core.gateway import Event, Response
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Erasure
from lambda_function.delivery.replies import Delivery
from lambda_function.services.dynamodb import Item, Table, reading_together
from lambda_function.services.queue import DELAYED, Queue
from lambda_function.services.telemetry import log_failure, measure
from lambda_function.storage.access import GRANTS
from lambda_function.storage.idempotency import TurnRecord
from lambda_function.storage.people import Visits
from lambda_function.storage.removal import sweep
from lambda_function.storage.sessions import newest_sessions

LAST_DELIVERY = 8  # The queue's maxReceiveCount.
SUMMARY_ROUNDS = 5


def work(bot: Bot, event: Event) -> Response:
    queue, processor = Queue(bot.settings), SqsFifoPartialProcessor()
    processor.raise_on_entire_batch_failure = False  # Lambda would log the exceptions' texts.

    def work_on(record: SQSRecord) -> None:
        if record.body.startswith(DELAYED):
            queue.pass_on(record.body)
            return
        attempt = Attempt(int(record.attributes.approximate_receive_count))
        if sent_ms := record.attributes.get("SentTimestamp"):
            attempt.received_at = int(sent_ms) / 1000
        try:
            with contextlib.suppress(ErasedError):  # Nothing is left to do.
                _handle(bot, _job(bot, record.body), attempt)
        except UndeliverableError as error:
            log_failure("undeliverable", error, reason=str(error))
            measure(Errors=1)
            group = record.attributes.message_group_id or "unknown"  # So a redrive keeps order.
            queue.set_aside(record.body, group, record.message_id)
        except Exception as error:
            log_failure("delivery put off", error, tries=attempt.number)
            is_given_up = isinstance(error, StorageError) and attempt.number == LAST_DELIVERY
            if is_given_up and (job := _job(bot, record.body)).kind == "message":
                # No role can be looked up now, and an apology needs no rights.
                message = bot.channels[job.channel].message_of(job, attempt, "stranger")
                Delivery(bot, job, message).apologise()
            queue.retry_in(record.receipt_handle, min(2 ** (attempt.number - 1), 60))
            raise

    return dict(process_partial_response(event, work_on, processor))


def _job(bot: Bot, body: str) -> Job:
    try:
        job = Job.from_json(body)
    except (ValueError, TypeError, AttributeError, StorageError):
        raise UndeliverableError("The queued message is no job of this release.") from None
    if job.channel not in bot.channels:
        raise UndeliverableError("The job is for a channel that this release lacks.")
    return job


def _handle(bot: Bot, job: Job, attempt: Attempt) -> None:
    channel = bot.channels[job.channel]
    if job.kind in ("message", "aside", "notice"):
        with reading_together(_places_to_read(bot, job, attempt)):
            if channel.admit(job, message := channel.message_of(job, attempt)):
                Delivery(bot, job, message).reply()
        return
    message = channel.message_of(job, attempt)
    if job.kind == "summary":
        summarise(bot, message, bot.deadline(JOB_SECONDS), SUMMARY_ROUNDS)
    elif job.kind == "retraction":
        bot.erase(Erasure(message.chat.session_id, message_id=message.external_id), attempt)
    elif job.kind == "departure":
        for account in job.payload["accounts"].split():
            Visits(bot.storage).note_leaving(account, message.chat.session_id)
    elif job.kind == "upkeep" or job.kind.endswith("_expire"):  # Stored schedules have these.
        upkeep(bot)
    else:  # A feature may have been switched off since it queued the job.
        found = on_job.among([channel, *bot.features]).get(job.kind)
        if not (handler := found or on_job.among(bot.all_features).get(job.kind)):
            raise UndeliverableError("The job is of a kind that this release lacks.")
        handler.run(job, message)


def _places_to_read(bot: Bot, job: Job, attempt: Attempt) -> list[tuple[Table, Item]]:
    """Return what decides the sender's role, whether this was answered, and the turn's start."""
    if job.kind != "message":  # Most of the others are not answered.
        return []
    channel, storage = bot.channels[job.channel], bot.storage
    message = channel.message_of(job, attempt, "stranger")  # The role is still to be read.
    deciding = filter(None, [message.person.account, message.chat.room])
    places = [GRANTS.of(storage).place(each) for each in deciding]
    places += [*channel.places_to_read(message), TurnRecord(storage, message).place]
    with contextlib.suppress(SettingsError):  # The turn will tell the person.
        places += places_to_read(bot, message)
    return places


def upkeep(bot: Bot) -> None:
    """Do the daily work. One failure holds up no other step, and has the job tried again."""
    failures = []
    bot.load_collections()
    steps: list[Callable[[], object]] = [each.upkeep for each in bot.features]
    steps += [
        partial(sweep, bot.storage),
        partial(newest_sessions, bot.storage, drops_the_gone=True),
    ]
    steps += [Notices(bot).tell_of_earlier_writers]
    for step in [*steps, *(each.quota for each in bot.channels.values())]:
        try:
            step()
        except Exception as error:
            failures.append(error)
    if failures:
        raise failures[0]
