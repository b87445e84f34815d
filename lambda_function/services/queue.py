"""The FIFO queue between the webhooks and the worker."""

import contextlib
from dataclasses import dataclass

from botocore.exceptions import BotoCoreError, ClientError

from lambda_function.core.errors import BotError
from lambda_function.core.settings import Settings
from lambda_function.services import clients


@dataclass(frozen=True)
class Letter:
    """Letters of one `group` arrive in order. SQS drops a repeat of an `id` for five minutes."""

    body: str
    group: str
    id: str


def send(settings: Settings, letters: list[Letter], *, dead: bool = False) -> None:
    try:
        for letter in letters:
            clients.aws("sqs").send_message(
                QueueUrl=settings.dead_letter_queue if dead else settings.queue,
                MessageBody=settings.redact(letter.body),
                MessageGroupId=letter.group,
                MessageDeduplicationId=letter.id,
            )
    except (BotoCoreError, ClientError) as error:
        raise BotError(
            "The message could not be queued.", code="queue_failed", status=503
        ) from error


def retry_in(settings: Settings, receipt_handle: str, seconds: int) -> None:
    """A waiting letter holds up its whole group, so do not leave it for the visibility time-out."""
    with contextlib.suppress(BotoCoreError, ClientError):
        clients.aws("sqs").change_message_visibility(
            QueueUrl=settings.queue, ReceiptHandle=receipt_handle, VisibilityTimeout=seconds
        )
