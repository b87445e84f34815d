"""The child process that stands in for API Gateway and Lambda: each request becomes an event."""

import base64
import socket
import sys
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lambda_function import handler
from lambda_function.channels import api, gateway
from lambda_function.errors import BotError, TooLargeError
from lambda_function.services.secret import load_settings
from lambda_function.storage.reminders import Reminders
from workbench.stack.head import head_state
from workbench.stack.poller import start_polling

GATEWAY_BYTES = 10 * 1024 * 1024
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


@dataclass(frozen=True)
class Context:
    """No time-out of its own: a local model may need minutes, and TURN_SECONDS bounds that."""

    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))


async def to_event(request: Request) -> dict[str, Any]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > GATEWAY_BYTES:
            raise TooLargeError("The body is larger than the limit of 1 MB.")
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": request.scope["raw_path"].decode(errors="replace"),
        "rawQueryString": request.scope["query_string"].decode(errors="replace"),
        "headers": dict(request.headers),
        "requestContext": {"stage": "$default", "http": {"method": request.method}},
        "body": base64.b64encode(body).decode(),
        "isBase64Encoded": True,
    }


async def invoke(request: Request) -> Response:
    answer = await run_in_threadpool(handler, await to_event(request), Context())
    return Response(answer["body"], answer["statusCode"], answer["headers"])


async def local_state(request: Request) -> Response:
    api.check_token(gateway.Request.from_event(await to_event(request)), load_settings())
    return JSONResponse({"head": head_state(request.app.state.data)})


def refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, BotError)
    return JSONResponse({"error": {"code": error.code, "message": str(error)}}, error.status)


def main(data: str, descriptor: str) -> None:
    app = Starlette(
        routes=[Route("/local/state", local_state), Route("/{path:path}", invoke, methods=METHODS)],
        exception_handlers={BotError: refuse},
    )
    app.state.data = Path(data)
    settings = load_settings()
    Reminders(settings).schedule_all()  # The emulator keeps its schedules in memory.
    start_polling(
        settings.queue, settings.turn_seconds or 120, lambda event: handler(event, Context())
    )
    config = uvicorn.Config(app, access_log=False, timeout_keep_alive=3600)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
