"""The child process that stands in for AWS: ministack, with its data kept on disk."""

import json
import os
import secrets
import sys
from functools import partial
from pathlib import Path
from typing import Any

from ministack import app as ministack
from ministack.core import iam_actions
from ministack.services import iot, lambda_svc, scheduler, sts
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocketClose

from kubifuri.serving import serve
from kubifuri.stack.disk import FAULT_PATH, INVOCATIONS, Disk
from kubifuri.stack.durable_jobs import DurableJobs
from kubifuri.stack.durable_media import DurableMedia
from kubifuri.stack.durable_tables import DurableDynamoDB

REFUSAL = (  # Some of AWS's clients fail on an error that is not XML.
    "<ErrorResponse><Error><Code>InvalidClientTokenId</Code>"
    "<Message>Use the AWS keys in the data folder's env.json.</Message></Error></ErrorResponse>"
)
extract_resource_arn = iam_actions.extract_resource_arn


async def app(disk: Disk, scope: Scope, receive: Receive, send: Send) -> None:
    """Pass on only requests with a key: ministack holds real ones, and would answer anybody."""
    if scope["type"] == "http" and scope["path"] == FAULT_PATH and has_a_key(scope):
        await Response(await disk.catch_up())(scope, receive, send)
    elif scope["type"] == "lifespan" or has_a_key(scope):
        await ministack.app(scope, receive, send)
    elif scope["type"] == "websocket":
        await WebSocketClose()(scope, receive, send)
    else:
        await Response(REFUSAL, 403, media_type="text/xml")(scope, receive, send)


def has_a_key(scope: Scope) -> bool:
    """Return whether a request names the stack's key, or a role's that was got with it.

    The key's id is itself the secret, so no signature needs checking. MQTT is not signed, and has
    the key in its Host header.
    """
    headers = Headers(scope=scope)
    if scope["type"] == "websocket":
        key = headers.get("host", "").partition("-")[0]
    else:
        key = headers.get("authorization", "").partition("Credential=")[2].partition("/")[0]
    ours = os.environ["AWS_ACCESS_KEY_ID"]
    return secrets.compare_digest(key.encode(), ours.encode()) or key in sts._sessions


def queue_the_call(account: str, region: str, _: str, event: Any) -> None:
    """Queue an IoT rule's call, for which ministack would try to run the function's image."""
    iot._dispatch_rule_sqs(account, region, "", {"queueUrl": INVOCATIONS}, event)


def resource_arn(
    service: str, method: str, path: str, headers: Any, body: bytes, *rest: Any
) -> str:
    """Return the ARN that a policy must allow. ministack puts every schedule in `default`."""
    arn: str = extract_resource_arn(service, method, path, headers, body, *rest)
    if service == "scheduler" and body:
        group = json.loads(body).get("GroupName", "default")
        return arn.replace(":schedule/default/", f":schedule/{group}/")
    return arn


def main(database: str, descriptor: str) -> None:
    services, disk = ministack.SERVICE_HANDLERS, Disk(Path(database))
    tables = DurableDynamoDB(services["dynamodb"], disk.database)
    media = DurableMedia(services["s3"], Path(database).with_name("media"))
    jobs = DurableJobs(disk.database)
    services["dynamodb"] = disk.guard(tables, tables.save)
    services["s3"] = disk.guard(media, media.save, speaks_xml=True)
    for name in ("sqs", "scheduler"):
        services[name] = disk.guard(jobs.wrap(services[name]), jobs.save)
    iam_actions.extract_resource_arn = resource_arn
    iot._dispatch_rule_to_lambda = queue_the_call
    lambda_svc._ensure_poller = lambda: None  # It would take kept jobs before `poller.py` could.
    scheduler._SCHEDULE_TICK_INTERVAL = 1  # It would look only every ten seconds.
    # Not ministack's own hypercorn, which holds each closed connection for the keep-alive time,
    # and so runs out of file descriptors.
    serve(
        partial(app, disk),
        descriptor,
        interface="asgi3",
        date_header=False,
        ws="websockets-sansio",
        ws_ping_interval=None,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
