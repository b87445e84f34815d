"""The child process that stands in for API Gateway and Lambda: each request becomes an event."""

import asyncio
import base64
import json
import os
import sys
import threading
import time
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from kubifuri.client import STREAM
from kubifuri.console.server import application, read_body
from kubifuri.serving import serve
from kubifuri.stack import plugin_packages
from kubifuri.stack.cloud import disk_fault
from kubifuri.stack.disk import FAULT_STATUS
from kubifuri.stack.folder import ENV_FILE
from kubifuri.stack.local_routes import LocalRoutes, check_token
from kubifuri.stack.poller import start_polling
from lambda_function import handler
from lambda_function.app import App
from lambda_function.core.clock import JOB_SECONDS
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import respond
from lambda_function.delivery import worker
from lambda_function.routing import UPKEEP_FIELD

DATE_CHECK_SECONDS = 600
NO_STORE = {"Cache-Control": "no-store"}


@dataclass(frozen=True)
class Context:
    """Lambda's context with no time-out: a local model may need minutes, up to TURN_SECONDS."""

    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    watch: Callable[[dict[str, Any]], None] | None = None


async def to_event(request: Request) -> dict[str, Any]:
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": request.scope["raw_path"].decode(errors="replace"),
        "rawQueryString": request.scope["query_string"].decode(errors="replace"),
        "headers": dict(request.headers),
        "requestContext": {"stage": "$default", "http": {"method": request.method}},
        "body": base64.b64encode(await read_body(request)).decode(),
        "isBase64Encoded": True,
    }


def call_function(event: dict[str, Any], context: Context) -> dict[str, Any]:
    """Return the function's response, unless the disk is at fault, which it cannot know."""
    response = handler(event, context)
    may_be_the_disk = response["statusCode"] >= 500 or event["rawPath"] == "/health"
    if may_be_the_disk and (fault := disk_fault(os.environ)):
        return respond({"error": {"code": "disk_failed", "message": fault}}, FAULT_STATUS)
    return response


async def invoke(request: Request) -> Response:
    event = await to_event(request)
    if request.url.path == "/chat" and STREAM in request.headers.get("accept", ""):
        await check_token(request, is_for_owners=False)
        lines = as_lines(watch(event))
        return StreamingResponse(lines, media_type=STREAM, headers=NO_STORE)
    if request.url.path == "/v1/chat/completions":
        first = await anext(news := watch(event))
        if "events" in first:  # Until then, a failure can still have its status.
            events = as_events(first, news)
            return StreamingResponse(events, media_type="text/event-stream", headers=NO_STORE)
        answer = first
    else:
        answer = await run_in_threadpool(call_function, event, Context())
    body = base64.b64decode(answer["body"]) if answer["isBase64Encoded"] else answer["body"]
    return Response(body, answer["statusCode"], answer["headers"])


async def as_lines(news: AsyncIterator[dict[str, Any]]) -> AsyncIterator[str]:
    """Yield a line for each step and for the text so far, and last the status with the body."""
    async for item in news:
        if "statusCode" in item:
            item = {"status": item["statusCode"], "body": json.loads(item["body"])}
        yield json.dumps(item) + "\n"


async def as_events(
    first: dict[str, Any], news: AsyncIterator[dict[str, Any]]
) -> AsyncIterator[str]:
    yield first["events"]
    async for item in news:
        has_failed = item.get("statusCode", 200) != 200
        yield f"data: {item['body']}\n\n" if has_failed else item.get("events") or item["body"]


async def watch(event: dict[str, Any]) -> AsyncIterator[dict[str, Any]]:
    """Yield what the function tells while it runs, and last its response."""
    loop, news = asyncio.get_running_loop(), asyncio.Queue[dict[str, Any]]()

    def tell(item: dict[str, Any]) -> None:
        loop.call_soon_threadsafe(news.put_nowait, item)

    def answer() -> None:
        tell(call_function(event, Context(watch=tell)))

    threading.Thread(target=answer, daemon=True).start()  # It outlives a reader who leaves.
    item: dict[str, Any] = {}
    while "statusCode" not in item:
        item = await news.get()
        if "text" not in item or news.empty():  # Else a later text is waiting.
            yield item


def invoke_later(batch: dict[str, Any]) -> dict[str, Any]:
    """Stand in for an IoT rule's call to a function, which Lambda queues too."""
    handler(json.loads(batch["Records"][0]["body"]), Context())
    return {"batchItemFailures": []}


def ask_for_upkeep_daily() -> None:
    """Stand in for the template's schedule. It goes by the date, as a laptop may be asleep."""
    last = date.today()
    while True:
        time.sleep(DATE_CHECK_SECONDS)
        if date.today() != last:
            with suppress(BotError):  # Then it is asked for again.
                handler({UPKEEP_FIELD: True}, Context())
                last = date.today()


def main(data: str, voice_config: str, invocations: str, descriptor: str) -> None:
    sys.path.append(str(plugin_packages.folder(Path(data))))
    app = application(*LocalRoutes(Path(data), voice_config).all(), rest=invoke)
    start_polling(invocations, 0, invoke_later, is_ready=lambda: True)
    bot = App()
    worker.upkeep(bot)  # It makes any schedule that is missing.
    threading.Thread(target=ask_for_upkeep_daily, daemon=True).start()
    for queue in (bot.settings.queue, bot.settings.timer_queue):
        start_polling(
            queue,
            bot.settings.turn_seconds or JOB_SECONDS,
            lambda event: handler(event, Context()),
            is_ready=(Path(data) / ENV_FILE).exists,  # Or a job that was kept could miss the robot.
        )
    serve(app, descriptor)


if __name__ == "__main__":
    main(*sys.argv[1:])
