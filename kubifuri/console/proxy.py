"""The child process that serves the console for a stack elsewhere. It holds no token itself."""

import re
import sys
from functools import partial

import requests
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from kubifuri.client import CONNECT_SECONDS, is_loopback
from kubifuri.console.server import application, read_body
from kubifuri.serving import serve
from lambda_function.channels.api.console import routes
from lambda_function.core.errors import BotError

PASSED_ON = ("authorization", "content-type", "idempotency-key", "kubifuri-language")


async def forward(http: requests.Session, url: str, request: Request) -> Response:
    path = request.scope["raw_path"].decode(errors="replace")
    if request.method == "GET" and re.fullmatch(f"/|{routes.FILE}", path):
        file = routes.response_for(path)  # Our own, so that no other stack's script runs here.
        return Response(file["body"], headers=file["headers"])
    send = partial(
        http.request,
        request.method,
        f"{url}/{path.lstrip('/')}?{request.url.query}",
        data=await read_body(request),
        headers={name: request.headers[name] for name in PASSED_ON if name in request.headers},
        timeout=(CONNECT_SECONDS, None),
        allow_redirects=False,
    )
    try:
        response = await run_in_threadpool(send)
    except requests.RequestException:
        raise BotError(f"{url} did not answer.", code="unreachable", status=502) from None
    headers = routes.HEADERS | {"Cache-Control": "no-store"}
    return Response(response.content, response.status_code, headers, "application/json")


def main(url: str, descriptor: str) -> None:
    http = requests.Session()
    http.trust_env = not is_loopback(url)
    serve(application(rest=partial(forward, http, url)), descriptor)


if __name__ == "__main__":
    main(*sys.argv[1:])
