"""The child process that stands in for AWS: ministack, with its data kept on disk."""

import sys
from pathlib import Path
from typing import Any

from ministack import app as ministack
from ministack.services import iot, lambda_svc, scheduler

from workbench.serving import serve
from workbench.stack.disk import INVOCATIONS, DurableDynamoDB
from workbench.stack.durable_jobs import DurableJobs
from workbench.stack.durable_media import DurableMedia

BROWSER_HEADERS = {b"origin", b"sec-fetch-site"}


async def app(scope: dict[str, Any], receive: Any, send: Any) -> None:
    # ministack lets any web page call it, and its secret holds the user's real keys.
    if scope["type"] == "http" and BROWSER_HEADERS & {name for name, _ in scope["headers"]}:
        await send({"type": "http.response.start", "status": 403, "headers": []})
        await send({"type": "http.response.body", "body": b"Not for browsers."})
    else:
        await ministack.app(scope, receive, send)


def queue_the_call(account: str, region: str, _: str, event: Any) -> None:
    """ministack would try to run the function's image."""
    iot._dispatch_rule_sqs(account, region, "", {"queueUrl": INVOCATIONS}, event)


def main(database: str, descriptor: str) -> None:
    services = ministack.SERVICE_HANDLERS
    services["dynamodb"] = DurableDynamoDB(services["dynamodb"], Path(database))
    services["s3"] = DurableMedia(services["s3"], Path(database).with_name("media"))
    jobs = DurableJobs(Path(database))
    services.update({name: jobs.wrap(services[name]) for name in ("sqs", "scheduler")})
    iot._dispatch_rule_to_lambda = queue_the_call
    lambda_svc._ensure_poller = lambda: None  # It would take kept jobs before `poller.py` could.
    scheduler._SCHEDULE_TICK_INTERVAL = 1  # It would look only every ten seconds.
    # Not ministack's own hypercorn, which holds each closed connection for the keep-alive time,
    # and so runs out of file descriptors.
    serve(app, descriptor, date_header=False, ws="websockets-sansio", ws_ping_interval=None)


if __name__ == "__main__":
    main(*sys.argv[1:])
