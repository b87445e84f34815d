"""Makes a plugin's call, or holds it for an owner."""

import json
from contextlib import closing
from dataclasses import asdict
from typing import Any

from lambda_function.core.errors import ToolError, UnreachableError
from lambda_function.core.parsers import Source
from lambda_function.core.text import digest, to_json
from lambda_function.core.turn import Turn
from lambda_function.features.plugins.access import advice_on_key, web_for
from lambda_function.features.plugins.encoding import build
from lambda_function.features.plugins.mcp import McpSession
from lambda_function.features.plugins.plugin import Operation
from lambda_function.services.web import KeyPlace, Request, host_of
from lambda_function.tools.effects import hold, once

Call = dict[str, Any]


def is_trusted(source: Source, operation: Operation, name: str) -> bool:
    return not {"*", operation.id, name}.isdisjoint(source.trust)


def run(source: Source, operation: Operation, name: str, turn: Turn, args: dict[str, Any]) -> str:
    call: Call = {"kind": "plugin", "source": _id(source)}
    if operation.method:
        request, place = build(operation, args), operation.key_place or KeyPlace()
        call |= {"request": asdict(request), "key_place": asdict(place)}
        keyed = web_for(source, request.url, turn.settings).key
        shown = _as_text(place.add("KEY", request) if keyed else request)
    else:
        call |= {"tool": operation.id, "arguments": args}
        arguments = json.dumps(args, ensure_ascii=False, indent=1)
        shown = f"MCP {host_of(source.location)} {operation.id}\n{arguments}"
    if operation.read_only:
        return send(turn, call)
    if not is_trusted(source, operation, name):
        hold(turn, name, args, call, shown)
    return once(turn, "write", to_json(call), lambda _: write(turn, call))


def write(turn: Turn, call: Call) -> str:
    try:
        return send(turn, call)
    except ToolError as error:
        if isinstance(error, UnreachableError) or error.code == "tool_timeout":
            raise ToolError(f"{error} Whether it made the change is not known.") from None
        raise


def send(turn: Turn, call: Call) -> str:
    settings = turn.settings
    named = [s for s in (*settings.plugins, *settings.mcp_servers) if _id(s) == call["source"]]
    if not named:
        raise ToolError("This plugin is no longer in the settings.")
    source = named[0]
    if "tool" in call:
        web = web_for(source, source.location, settings)
        with closing(McpSession(source.location, web, turn.deadline)) as session:
            return session.call(call["tool"], call["arguments"])
    request = Request(**call["request"])
    web = web_for(source, request.url, settings, KeyPlace(**call["key_place"]))
    reply = web.send(request, turn.deadline)
    text = reply.text
    if b"\0" in reply.body[:1_000]:
        text = f"[{len(reply.body):,} bytes of {reply.headers.get('content-type', 'data')}]"
    if reply.status == 401 and not web.key:
        raise ToolError(f"HTTP 401. {advice_on_key(source, request.url.partition('?')[0])}")
    if reply.status >= 300 and (request.method, reply.status) != ("POST", 303):
        raise ToolError(f"HTTP {reply.status}: {text}")
    return text or f"Done (HTTP {reply.status})."


def _id(source: Source) -> str:
    """Not the address itself, which may hold a token."""
    return digest(source.location, source.server)


def _as_text(request: Request) -> str:
    headers = "".join(f"\n{name}: {value}" for name, value in request.headers.items())
    return f"{request.method} {request.url}{headers}\n\n{request.body}".rstrip("\n")
