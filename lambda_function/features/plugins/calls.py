"""Makes a plugin's call, or describes it as a change."""

import json
from contextlib import closing
from dataclasses import asdict
from typing import Any

from lambda_function.core.change import Change
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import ToolError, UnreachableError
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.core.turn import Turn
from lambda_function.features.plugins import Source
from lambda_function.features.plugins.access import advice_on_key, web_for
from lambda_function.features.plugins.encoding import build
from lambda_function.features.plugins.mcp import McpSession
from lambda_function.features.plugins.plugin import Operation
from lambda_function.services.web import KeyPlace, Request, Web, host_of


def run(
    settings: Settings, source: Source, operation: Operation, turn: Turn, /, **args: Any
) -> str | Change:
    # Not the address itself, which may hold a token.
    call: dict[str, Any] = {"kind": "plugin", "source": digest(source.location, source.server)}
    request, place = (
        build(operation, args) if operation.method else None,
        operation.key_place or KeyPlace(),
    )
    web = web_for(source, request.url if request else source.location, settings, place)
    if request:
        call |= {"request": asdict(request), "key_place": asdict(place)}
        shown = _as_text(place.add("KEY", request) if web.key else request)
    else:
        call |= {"tool": operation.id, "arguments": args}
        arguments = json.dumps(args, ensure_ascii=False, indent=1)
        shown = f"MCP {host_of(source.location)} {operation.id}\n{arguments}"

    def send() -> str:
        if request:
            return _send(web, source, request, turn.deadline)
        with closing(McpSession(source.location, web, turn.deadline)) as session:
            return session.call(operation.id, args)

    def write(_: object) -> str:
        try:
            return send()
        except ToolError as error:
            if isinstance(error, UnreachableError) or error.code == "tool_timeout":
                raise ToolError(f"{error} Whether it made the change is not known.") from None
            raise

    return send() if operation.read_only else Change("write", call, write, shown)


def _send(web: Web, source: Source, request: Request, deadline: Deadline) -> str:
    reply = web.send(request, deadline)
    text = reply.text
    if b"\0" in reply.body[:1_000]:
        text = f"[{len(reply.body):,} bytes of {reply.headers.get('content-type', 'data')}]"
    if reply.status == 401 and not web.key:
        raise ToolError(f"HTTP 401. {advice_on_key(source, request.url.partition('?')[0])}")
    if reply.status >= 300 and (request.method, reply.status) != ("POST", 303):
        raise ToolError(f"HTTP {reply.status}: {text}")
    return text or f"Done (HTTP {reply.status})."


def _as_text(request: Request) -> str:
    headers = "".join(f"\n{name}: {value}" for name, value in request.headers.items())
    return f"{request.method} {request.url}{headers}\n\n{request.body}".rstrip("\n")
