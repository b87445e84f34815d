"""Takes each job off the queue, and decides what becomes of one that fails."""

from aws_lambda_powertools.utilities.batch import SqsFifoPartialProcessor, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from lambda_function.channels.invocation import Invocation
from lambda_function.channels.messenger import UndeliverableError
from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.conversation.turns import summarise
from lambda_function.core.errors import StorageError
from lambda_function.core.gateway import Event, Response
from lambda_function.core.jobs import Job
from lambda_function.delivery.replies import (
    LAST_TRY,
    TURN_SECONDS,
    apologise,
    concerns_us,
    reply,
)
from lambda_function.features.reminders.firing import remind
from lambda_function.services import queue
from lambda_function.services.telemetry import log_failure, measure
from lambda_function.storage.erasure import erase_turns
from lambda_function.storage.sessions import Session

LAST_DELIVERY = 8  # The queue's maxReceiveCount.
SUMMARY_ROUNDS = 5


def work(event: Event, invocation: Invocation) -> Response:
    processor = SqsFifoPartialProcessor()
    processor.raise_on_entire_batch_failure = False  # Lambda would log the exceptions' texts.
    return dict(
        process_partial_response(event, lambda record: _work(record, invocation), processor)
    )


def _work(record: SQSRecord, invocation: Invocation) -> None:
    settings, tries = invocation.settings, int(record.attributes.approximate_receive_count)
    try:
        _handle(_decode(record.body), tries, invocation)
    except UndeliverableError as error:
        log_failure("undeliverable", error, reason=str(error))
        measure(Errors=1)
        group = record.attributes.message_group_id or "unknown"  # So that a redrive keeps order.
        letter = queue.Letter(record.body, group=group, id=record.message_id)
        queue.send(settings, [letter], dead=True)
    except Exception as error:
        log_failure("delivery put off", error, tries=tries)
        if isinstance(error, StorageError) and tries == LAST_DELIVERY:
            apologise(_decode(record.body), invocation)
        queue.retry_in(settings, record.receipt_handle, min(2 ** (tries - 1), 60))
        raise


def _decode(body: str) -> Job:
    try:
        return Job.decode(body)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UndeliverableError("The queued message is not a job.") from None


def _handle(job: Job, tries: int, invocation: Invocation) -> None:
    settings, message = invocation.settings, job.message
    if job.kind == "summary":
        summarise(message, settings, invocation.deadline(TURN_SECONDS), SUMMARY_ROUNDS)
    elif job.kind == "retraction":
        session = Session(settings, message.session_id)
        erase_turns(session, lambda notes: notes.get("message_id") == message.channel_id)
    elif job.kind == "reminder":
        remind(job, tries, invocation)
    elif job.kind == "task":
        with importing_the_agent():
            from lambda_function.features.tasks.jobs import carry_on

        carry_on(job, invocation, TURN_SECONDS, give_up=tries >= LAST_TRY)
    elif concerns_us(job, settings):
        reply(job, tries, invocation)
