"""The web server around a stack on this computer, or a proxy to one elsewhere."""

from collections.abc import Awaitable, Callable

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lambda_function.core.errors import BotError, TooLargeError

GATEWAY_BYTES = 10 * 1024 * 1024
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def application(*own: Route, rest: Callable[[Request], Awaitable[Response]]) -> Starlette:
    routes = [*own, Route("/{path:path}", rest, methods=METHODS)]
    return Starlette(routes=routes, exception_handlers={BotError: _refuse})


async def read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > GATEWAY_BYTES:
            raise TooLargeError("The body is larger than the limit of 1 MB, or 6 with attachments.")
    return bytes(body)


def _refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, BotError)
    return JSONResponse({"error": {"code": error.code, "message": str(error)}}, error.status)
