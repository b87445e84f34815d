"""Stands in for Lambda's SQS event source. The emulator's own runs one conversation at a time."""

import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from kubifuri.stack.cloud import client_for

WORKERS = 8
MARGIN_SECONDS = 90
HANDOVER_SECONDS = 10


def start_polling(
    queue_url: str, turn_seconds: float, invoke: Callable[[Any], Any], is_ready: Callable[[], bool]
) -> None:
    free = threading.Semaphore(WORKERS)
    # No time-out: the emulator carries out a request that was given up, and would hide a job.
    sqs = client_for(os.environ, "sqs", read_timeout=None)

    def receive() -> dict[str, Any] | None:
        """Take a message, which is hidden for a whole turn only once it has arrived here."""
        found = sqs.receive_message(
            QueueUrl=queue_url,
            WaitTimeSeconds=3,
            VisibilityTimeout=HANDOVER_SECONDS,
            MessageSystemAttributeNames=["All"],
        )
        if not found.get("Messages"):
            return None
        message: dict[str, Any] = found["Messages"][0]
        sqs.change_message_visibility(
            QueueUrl=queue_url,
            ReceiptHandle=message["ReceiptHandle"],
            VisibilityTimeout=min(int(turn_seconds) + MARGIN_SECONDS, 43_200),
        )
        return message

    def deliver(message: dict[str, Any]) -> None:
        try:
            if not invoke(as_event(message))["batchItemFailures"]:
                sqs.delete_message(QueueUrl=queue_url, ReceiptHandle=message["ReceiptHandle"])
        finally:
            free.release()

    def poll() -> None:
        while not is_ready():
            time.sleep(0.05)
        while free.acquire():
            try:
                message = receive()
            except Exception as error:  # Such as a full disk, on which `print` would raise too.
                logging.warning("The queue could not be read: %s", error)
                time.sleep(1)
                message = None
            if message:
                threading.Thread(target=deliver, args=[message], daemon=True).start()
            else:
                free.release()

    threading.Thread(target=poll, daemon=True).start()


def as_event(message: dict[str, Any]) -> dict[str, Any]:
    record = {
        "eventSource": "aws:sqs",
        "messageId": message["MessageId"],
        "receiptHandle": message["ReceiptHandle"],
        "body": message["Body"],
        "attributes": message["Attributes"],
    }
    return {"Records": [record]}
