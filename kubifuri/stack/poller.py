"""Stands in for Lambda's SQS event source. The emulator's own runs one conversation at a time."""

import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from lambda_function.services import clients

WORKERS = 8
MARGIN_SECONDS = 90


def start_polling(
    queue_url: str, turn_seconds: float, invoke: Callable[[Any], Any], is_ready: Callable[[], bool]
) -> None:
    free = threading.Semaphore(WORKERS)
    sqs = clients.aws("sqs")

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
                found = sqs.receive_message(
                    QueueUrl=queue_url,
                    WaitTimeSeconds=3,
                    VisibilityTimeout=min(int(turn_seconds) + MARGIN_SECONDS, 43_200),
                    MessageSystemAttributeNames=["All"],
                ).get("Messages")
            except Exception:  # Such as a time-out while the computer slept.
                traceback.print_exc()
                time.sleep(1)
                found = None
            if found:
                threading.Thread(target=deliver, args=found, daemon=True).start()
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
