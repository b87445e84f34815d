"""The FIFO queue to the worker, now or, by EventBridge Scheduler, at a later time."""

import contextlib
import json
import math
import time
from datetime import UTC, datetime

from botocore.exceptions import BotoCoreError, ClientError

from lambda_function.core.errors import BotError, ToolError
from lambda_function.core.jobs import Job
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.services import clients

LONGEST_DELAY_SECONDS = 900  # SQS's limit.
DELAYED = '{"delayed": '


class Queue:
    """A session's jobs arrive in order. No reply waits for one that is in its `own_group`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def send(self, job: Job, *, own_group: bool = False) -> None:
        order = {"MessageGroupId": _group(job, own_group), "MessageDeduplicationId": _id(job)}
        self._send(self._settings.queue, job.to_json(), **order)

    def send_at(self, moment: float, job: Job, *, own_group: bool = False) -> None:
        """Schedule a job. This is safe to repeat, and is never undone: the job finds no work."""
        when = datetime.fromtimestamp(moment, UTC)
        try:
            clients.aws("scheduler").create_schedule(
                Name=f"kubifuri-{_id(job)}",
                GroupName=self._settings.schedule_group,
                ScheduleExpression=f"at({when:%Y-%m-%dT%H:%M:%S})",
                FlexibleTimeWindow={"Mode": "OFF"},
                ActionAfterCompletion="DELETE",
                Target={
                    "Arn": self._settings.queue_arn,
                    "RoleArn": self._settings.scheduler_role,
                    "Input": job.to_json(),
                    "SqsParameters": {"MessageGroupId": _group(job, own_group)},
                },
            )
        except (BotoCoreError, ClientError) as error:
            if clients.error_code(error) != "ConflictException":
                raise ToolError("EventBridge Scheduler could not be used.") from error

    def send_after_a_delay(self, moment: float, job: Job) -> None:
        """Send a job within a quarter of an hour, to the second.

        A FIFO queue cannot delay one message, so it waits in a standard queue for `pass_on`.
        """
        seconds = min(max(0, math.ceil(moment - time.time())), LONGEST_DELAY_SECONDS)
        body = json.dumps({"delayed": job.to_json(), "group": _group(job, False)})
        self._send(self._settings.timer_queue, body, DelaySeconds=seconds)

    def pass_on(self, body: str) -> None:
        """Queue a job whose delay is over. With no id of its own, it drops its schedule's twin."""
        found = json.loads(body)
        clients.aws("sqs").send_message(
            QueueUrl=self._settings.queue,
            MessageBody=found["delayed"],
            MessageGroupId=found["group"],
        )

    def set_aside(self, body: str, group: str, message_id: str) -> None:
        """Put a message into the dead-letter queue."""
        url = self._settings.dead_letter_queue
        self._send(url, body, MessageGroupId=group, MessageDeduplicationId=message_id)

    def retry_in(self, receipt_handle: str, seconds: int) -> None:
        """Have a message delivered again soon, since it holds up its group while it waits."""
        with contextlib.suppress(BotoCoreError, ClientError):
            clients.aws("sqs").change_message_visibility(
                QueueUrl=self._settings.queue,
                ReceiptHandle=receipt_handle,
                VisibilityTimeout=seconds,
            )

    def _send(self, url: str, body: str, **options: object) -> None:
        try:
            clients.aws("sqs").send_message(
                QueueUrl=url, MessageBody=self._settings.redact(body), **options
            )
        except (BotoCoreError, ClientError) as error:
            message = "The message could not be queued."
            raise BotError(message, code="queue_failed", status=503) from error


def _group(job: Job, own_group: bool) -> str:
    return digest(job.message.session_id, *([job.kind] if own_group else []))


def _id(job: Job) -> str:
    """Name a job for SQS, which drops a repeat. An aside must not crowd out the same mention."""
    return digest(job.message.session_id, job.message.id, job.kind)
