"""Takes each job off the queue, and decides what becomes of one that fails."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial

from aws_lambda_powertools.utilities.batch import SqsFifoPartialProcessor, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from lambda_function.conversation.notices import Notices
from lambda_function.conversation.turn import Conversation
from lambda_function.core.bot import Bot
from lambda_function.core.clock import JOB_SECONDS
from lambda_function.core.component import Component
from lambda_function.core.errors import ErasedError, StorageError, UndeliverableError
from lambda_function.core.gateway import Event, Response
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Erasure
from lambda_function.delivery.replies import Replies
from lambda_function.services.queue import DELAYED, Queue
from lambda_function.services.telemetry import log_failure, measure
from lambda_function.storage.collection import Storage
from lambda_function.storage.removal import sweep

LAST_DELIVERY = 8  # The queue's maxReceiveCount.
SUMMARY_ROUNDS = 5


class Worker:
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage, self._queue = bot, storage, Queue(bot.settings)
        self._conversation, self._replies = Conversation(bot), Replies(bot, storage)

    def work(self, event: Event) -> Response:
        processor = SqsFifoPartialProcessor()
        processor.raise_on_entire_batch_failure = False  # Lambda would log the exceptions' texts.
        return dict(process_partial_response(event, self._work_on, processor))

    def _work_on(self, record: SQSRecord) -> None:
        if record.body.startswith(DELAYED):
            self._queue.pass_on(record.body)
            return
        attempt = Attempt(int(record.attributes.approximate_receive_count))
        if sent_ms := record.attributes.get("SentTimestamp"):
            attempt.received_at = int(sent_ms) / 1000
        try:
            with contextlib.suppress(ErasedError):  # Nothing is left to do.
                self._handle(self._job(record.body), attempt)
        except UndeliverableError as error:
            log_failure("undeliverable", error, reason=str(error))
            measure(Errors=1)
            group = record.attributes.message_group_id or "unknown"  # So a redrive keeps order.
            self._queue.set_aside(record.body, group, record.message_id)
        except Exception as error:
            log_failure("delivery put off", error, tries=attempt.number)
            if isinstance(error, StorageError) and attempt.number == LAST_DELIVERY:
                job = self._job(record.body)
                # No role can be looked up now, and an apology needs no rights.
                message = self._bot.channels[job.channel].message_of(job, attempt, "stranger")
                self._replies.apologise(job, message)
            self._queue.retry_in(record.receipt_handle, min(2 ** (attempt.number - 1), 60))
            raise

    def _job(self, body: str) -> Job:
        try:
            job = Job.from_json(body)
        except (ValueError, TypeError, AttributeError, StorageError):
            raise UndeliverableError("The queued message is no job of this release.") from None
        if job.channel not in self._bot.channels:
            raise UndeliverableError("The job is for a channel that this release lacks.")
        return job

    def _handle(self, job: Job, attempt: Attempt) -> None:
        bot = self._bot
        message = bot.channels[job.channel].message_of(job, attempt)
        if job.kind in ("message", "aside", "notice"):
            if bot.channels[job.channel].admit(job, message):
                self._replies.reply(job, message)
        elif job.kind == "summary":
            self._conversation.summarise(message, bot.deadline(JOB_SECONDS), SUMMARY_ROUNDS)
        elif job.kind == "retraction":
            bot.erase(Erasure(message.chat.session_id, message_id=message.external_id), attempt)
        elif job.kind == "upkeep" or job.kind.endswith("_expire"):  # Stored schedules have these.
            upkeep(bot, self._storage)
        elif run := self._job_of_a_part(job):
            run(job, attempt)
        else:
            raise UndeliverableError("The job is of a kind that this release lacks.")

    def _job_of_a_part(self, job: Job) -> Callable[[Job, Attempt], None] | None:
        """A feature may have been switched off since it queued the job."""
        bot = self._bot
        found = _job_of([bot.channels[job.channel], *bot.features], job.kind)
        return found or _job_of(bot.all_features, job.kind)


def _job_of(parts: Sequence[Component], kind: str) -> Callable[[Job, Attempt], None] | None:
    return next((run for each in parts if (run := each.jobs().get(kind))), None)


def upkeep(bot: Bot, storage: Storage) -> None:
    """Do the daily work. One failure holds up no other step, and has the job tried again."""
    failures = []
    bot.load_collections()
    steps = [each.upkeep for each in bot.features]
    steps.append(partial(sweep, storage))
    steps.append(Notices(bot).tell_of_earlier_writers)
    for step in [*steps, *(each.quota for each in bot.channels.values())]:
        try:
            step()
        except Exception as error:
            failures.append(error)
    if failures:
        raise failures[0]
