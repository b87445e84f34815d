"""Lists an MCP server's tools, and calls one in the chat's own session."""

import base64
import contextlib
import json
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import unquote

from mcp import Client, MCPError, types

from lambda_function.core.change import ToolResult
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BotError, ToolError
from lambda_function.core.message import File
from lambda_function.core.records import decode, encode
from lambda_function.core.text import digest, to_json
from lambda_function.core.turn import NO_RESULT, Arguments, Turn
from lambda_function.features.plugins import mcp_connections
from lambda_function.features.plugins.mcp_connections import HttpSession, Server
from lambda_function.features.plugins.plugin import (
    MAX_OPERATIONS,
    Operation,
    Plugin,
    PluginEntry,
    PluginError,
)
from lambda_function.features.plugins.results import of_type
from lambda_function.features.plugins.schemas import of_arguments
from lambda_function.features.plugins.sign_ins import access_token
from lambda_function.features.plugins.store import MCP_SESSIONS
from lambda_function.services import event_loop

T = TypeVar("T")

MAX_PAGES = 20
USER_FIELD = "kubifuri/user"
SHARE_OF_THE_TIME = 0.85  # The model needs the rest, to say that the server was too slow.


def discover(entry: PluginEntry, deadline: Deadline) -> Plugin:
    return _signed_in(entry, "", deadline, lambda server: _discover(entry, server, deadline))


def call(entry: PluginEntry, turn: Turn, name: str, args: Arguments) -> ToolResult:
    def ask(server: Server) -> ToolResult:
        result = _call(entry, server, turn, name, args)
        return (
            replace(result, text=result.text.replace(server.token, "…")) if server.token else result
        )

    return _signed_in(entry, turn.asker.id, turn.deadline, ask)


def _signed_in(
    entry: PluginEntry, account: str, deadline: Deadline, work: Callable[[Server], T]
) -> T:
    """A server that refuses a token has done nothing, so it is safe to ask again with a new one."""
    token = access_token(entry.storage, entry.source, deadline)
    server = Server(entry.source, entry.settings, account, token)
    try:
        return work(server)
    except BotError:
        if not server.has_refused_its_token:
            raise
    token = access_token(entry.storage, entry.source, deadline, refused=token)
    return work(Server(entry.source, entry.settings, account, token))


def _discover(entry: PluginEntry, server: Server, deadline: Deadline) -> Plugin:
    async def listing() -> Plugin:
        async with server.connect() as client:
            tools, cursor = [], None
            for _ in range(MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
            name = entry.source.name or (client.server_info.name if client.server_info else "")
        return Plugin(name, [_operation(tool) for tool in tools[:MAX_OPERATIONS]])

    return _run(server, listing(), deadline)


def _call(entry: PluginEntry, server: Server, turn: Turn, name: str, args: Arguments) -> ToolResult:
    source, asker = entry.source, turn.asker
    deadline = turn.deadline.share(SHARE_OF_THE_TIME)
    meta: Any = {USER_FIELD: asker.id} if source.user else None
    # A server may learn who is asking only as a session begins, so such people share none.
    whose = digest(entry.id, asker.id) if source.user else entry.id

    async def ask(client: Client) -> types.CallToolResult:
        try:
            return await client.call_tool(name, args, meta=meta)
        except MCPError as error:
            if error.code == types.CONNECTION_CLOSED:
                raise ToolError("The MCP server hung up.", code="tool_timeout") from None
            raise PluginError(f"The MCP server refused: {error}") from None

    async def in_the_pool(key: tuple[str, str]) -> types.CallToolResult:
        async with mcp_connections.client_for(key, server) as client:
            with contextlib.suppress(MCPError):
                await client.list_tools(cache_mode="bypass")  # It may have ended since last time.
                return await ask(client)
        mcp_connections.close(key)
        async with mcp_connections.client_for(key, server) as client:
            return await ask(client)

    async def over_http(earlier: HttpSession | None) -> types.CallToolResult:
        async with server.in_session(earlier) as client:
            return await ask(client)

    if source.command or source.is_sse:
        key = (
            asker.session_id,
            f"{digest(whose, server.token)} {turn.storage.fence.erased_at(asker.session_id)}",
        )
        return _as_result(_run(server, in_the_pool(key), deadline))
    sessions = MCP_SESSIONS.of(turn.storage, asker.session_id)
    earlier = decode(HttpSession, stored) if (stored := sessions.get(whose)) else None
    # Two calls at once would use the same request ids in it, so each takes it away meanwhile.
    if earlier and not sessions.delete(whose, when="attribute_exists(#pk)").try_to_apply():
        earlier = None
    try:
        return _as_result(_run(server, over_http(earlier), deadline))
    finally:
        if kept := server.begun or earlier:
            with contextlib.suppress(BotError):  # Then the next call begins another.
                sessions.save(turn.message, whose, encode(kept))


def _run(server: Server, work: Coroutine[Any, Any, T], deadline: Deadline) -> T:
    try:
        return event_loop.run("mcp", work, deadline)
    except TimeoutError:
        raise ToolError("The MCP server did not answer in time.", code="tool_timeout") from None
    except Exception as error:
        raise server.explain(error) from None


def _operation(tool: types.Tool) -> Operation:
    return Operation(
        id=tool.name,
        description=(tool.description or tool.name)[:1_000],
        schema=of_arguments(tool.input_schema),
        read_only=bool(tool.annotations and tool.annotations.read_only_hint),
    )


def _as_result(result: types.CallToolResult) -> ToolResult:
    parts, data = [_part(each) for each in result.content], result.structured_content
    if data is not None and not _is_repeated(data, parts):
        parts.append(to_json(data))
    text = "\n".join(parts) or NO_RESULT
    if result.is_error:
        raise PluginError(f"The tool failed: {text}")
    return ToolResult(text, files=[file for each in result.content if (file := _file(each))])


def _file(part: types.ContentBlock) -> File | None:
    if isinstance(part, types.ImageContent | types.AudioContent):
        return of_type(part.type, part.mime_type, base64.b64decode(part.data))
    resource = part.resource if isinstance(part, types.EmbeddedResource) else None
    name = unquote(str(resource.uri).rpartition("/")[2]) if resource else ""
    if isinstance(resource, types.BlobResourceContents):
        return of_type(name, resource.mime_type or "", base64.b64decode(resource.blob))
    if resource and resource.mime_type == "text/csv":
        return of_type(name, "text/csv", resource.text.encode())
    return None


def _part(part: types.ContentBlock) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ResourceLink):
        return " ".join(filter(None, [f"[{part.name}]({part.uri})", part.description]))
    if isinstance(part, types.EmbeddedResource):
        return getattr(part.resource, "text", f"[{part.resource.uri}, a file]")
    return f"[{part.type}, which you cannot see]"


def _is_repeated(data: Any, parts: list[str]) -> bool:
    """Most servers send the same twice: as data, and as its JSON or a part for each item."""
    values = []
    for text in parts:
        try:
            values.append(json.loads(text))
        except (ValueError, RecursionError):
            values.append(text)
    bare = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    return bool(parts) and any(each in (values, parts) for each in ([data], [bare], bare))
