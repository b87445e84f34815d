"""Connections to MCP servers, and a pool of those that are their own session and so stay open.

All of it runs on one event loop. MCP's SDK is slow to import, so only a call or a fetch loads this.
"""

import asyncio
import json
import logging
import re
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from lambda_function.core import parsers
from lambda_function.core.errors import BotError, UnreachableError
from lambda_function.core.settings import Settings, variable
from lambda_function.features.plugins import PluginSettings
from lambda_function.features.plugins.plugin import PluginError, web_for
from lambda_function.features.plugins.sources import Source
from lambda_function.services.http import MAX_REPLY_BYTES, HttpRequest

US = types.Implementation(name="kubifuri", version="1")
SESSION_HEADER = "Mcp-Session-Id"

MOST_OPEN = 8
IDLE_SECONDS = 1800

for _name in ("mcp", "client", "httpx2"):  # They log addresses and what servers have sent.
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


@dataclass(frozen=True)
class HttpSession:
    """What another instance needs, to go on with a session."""

    id: str
    version: str


@dataclass
class Server:
    """Opens connections to one MCP server, and explains their failures."""

    source: Source
    settings: Settings
    account: str = ""  # Who is asking, if the server is to be told.
    token: str = field(default="", repr=False)  # From a sign-in.
    begun: HttpSession | None = None  # A new session, for the caller to store.
    _session_id: str = ""
    _earlier: HttpSession | None = None  # The session that is being resumed.
    _status: int = 0  # Of the last refusal.

    @asynccontextmanager
    async def connect(self, *, keep_session: bool = False) -> AsyncIterator[Client]:
        """Shake hands if it will, as only then does a server of both eras keep a session."""
        async with AsyncExitStack() as opened:
            try:
                client = await opened.enter_async_context(self._client("legacy", keep_session))
            except* MCPError:
                client = await opened.enter_async_context(self._client("auto", keep_session))
            yield client

    @asynccontextmanager
    async def in_session(self, earlier: HttpSession | None) -> AsyncIterator[Client]:
        """Go on with an earlier session over HTTP. If it has ended, begin another."""
        async with AsyncExitStack() as opened:
            client: Client | None = None
            if earlier:
                with suppress(Exception):
                    client = await opened.enter_async_context(self._resume(earlier))
            if not client:
                self._earlier, self._session_id = None, ""
                client = await opened.enter_async_context(self.connect(keep_session=True))
                if self._session_id:
                    self.begun = HttpSession(self._session_id, client.protocol_version)
            yield client

    @asynccontextmanager
    async def _resume(self, session: HttpSession) -> AsyncIterator[Client]:
        self._earlier = session
        async with self._client("legacy", keep_session=True) as client:
            await client.list_tools()  # It fails if the session has ended, before any call.
            yield client

    @property
    def has_refused_its_token(self) -> bool:
        return bool(self.token) and self._status == 401

    def explain(self, error: BaseException) -> BotError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, BotError):
            return error
        if isinstance(error, httpx2.TransportError):
            return UnreachableError("The MCP server could not be reached.")
        if self._status in (401, 403):
            return PluginError(
                "The MCP server wants a key or a sign-in. Put a key into PLUGIN_KEYS, or run "
                f"`kubifuri plugins login {self.source.title}`."
            )
        words = str(error) if isinstance(error, MCPError) else type(error).__name__
        status = f"HTTP {self._status}: " if self._status else ""
        return PluginError(f"It did not answer as an MCP server should ({status}{words}).")

    @asynccontextmanager
    async def _client(self, mode: str, keep_session: bool) -> AsyncIterator[Client]:
        source = self.source
        if source.command:
            async with self._started(mode) as client:
                yield client
        elif source.is_sse:
            transport = sse_client(self.url, httpx_client_factory=self._http)
            async with Client(transport, mode=mode, client_info=US) as client:
                yield client
        else:
            async with self._http() as http:
                transport = streamable_http_client(
                    self.url,
                    http_client=http,
                    terminate_on_close=not keep_session,
                    max_sse_event_size=MAX_REPLY_BYTES,
                )
                async with Client(transport, mode=mode, client_info=US, cache=None) as client:
                    yield client

    @asynccontextmanager
    async def _started(self, mode: str) -> AsyncIterator[Client]:
        """The SDK gives it only a few harmless variables of ours, and so no key of AWS's."""
        program, *args = map(self._filled, self.source.command)
        env = {name: value for name in ["LD_LIBRARY_PATH"] if (value := variable(name))}
        env |= {name: self._filled(value) for name, value in self.source.values}
        how = StdioServerParameters(
            command=program, args=args, env=env, cwd=self.source.folder or None
        )
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            async with AsyncExitStack() as opened:
                client = Client(stdio_client(how, errors), mode=mode, client_info=US)
                try:
                    await opened.enter_async_context(client)
                except OSError as error:
                    raise PluginError(f"{program} cannot be run: {error.strerror}.") from None
                except Exception:
                    if mode == "legacy":
                        raise
                    errors.seek(0)
                    last = " ".join(self.settings.redact(errors.read()).strip().splitlines()[-2:])
                    raise PluginError(
                        f"{program} ended, or is no MCP server. {last[-300:]}"
                    ) from None
                yield client

    def _http(self, *_: Any, **__: Any) -> httpx2.AsyncClient:
        """The SDK follows a redirect only on the same host, so the key goes to no other."""
        source, request = replace(self.source, location=self.url), HttpRequest("POST", self.url)
        if (web := web_for(source, self.url, self.settings)).key:
            request = web.key_place.add(web.key, request)
        headers = httpx2.Headers(request.headers | {"Accept-Encoding": "identity"})
        headers.update({name: self._filled(value) for name, value in source.values})
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        if source.user and self.account:
            headers[source.user] = self.account
        client = _Resuming(headers=headers, event_hooks={"response": [self._note]}, timeout=None)
        client.session = self._earlier
        return client

    async def _note(self, response: httpx2.Response) -> None:
        self._session_id = response.headers.get(SESSION_HEADER, self._session_id)
        if response.request.method == "POST" or self.source.is_sse:
            self._status = response.status_code if response.status_code >= 400 else 0
        if response.request.method == "POST":
            response.stream = _Capped(response.stream)

    @property
    def url(self) -> str:
        try:
            parsers.url((url := self._filled(self.source.location)).partition("?")[0])
        except ValueError as error:
            raise PluginError(f"Its url {error}.") from None
        return url

    def _filled(self, text: str) -> str:
        """Put a key of PLUGIN_KEYS in place of each `${NAME}`."""
        home = str(Path.home())
        keys = {"home": home, "userhome": home, "workspacefolder": str(Path.cwd())}
        keys |= self.settings.of(PluginSettings).plugin_keys or {}

        def key(found: re.Match[str]) -> str:
            if (value := keys.get(found[1].lower(), found[2])) is None:
                raise PluginError(f"It needs a value: add {found[1]}=VALUE to PLUGIN_KEYS.")
            return value

        return re.sub(r"\$\{(?:env:|input:)?([\w-]+)(?::-([^}]*))?\}", key, text)


class _Resuming(httpx2.AsyncClient):
    """The SDK cannot join a session. So with one, its handshake is answered here."""

    session: HttpSession | None = None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        asked = json.loads(request.content) if self.session and request.method == "POST" else {}
        if not self.session or asked.get("method") != "initialize":
            return await super().send(request, **options)
        hello = {"protocolVersion": self.session.version, "capabilities": {"tools": {}}}
        result = hello | {"serverInfo": {"name": "", "version": ""}}
        body = {"jsonrpc": "2.0", "id": asked["id"], "result": result}
        headers = {SESSION_HEADER: self.session.id}
        return httpx2.Response(200, headers=headers, json=body, request=request)


@dataclass
class _Capped(httpx2.AsyncByteStream):
    stream: Any

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self.stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise PluginError("The MCP server sent more than 5 MB, so its reply was dropped.")
            yield chunk

    async def aclose(self) -> None:
        await self.stream.aclose()


class _Connection:
    def __init__(self, server: Server) -> None:
        self.ready: asyncio.Future[Client] = asyncio.Future()
        self.task = asyncio.create_task(self._hold(server))
        self.used_at = 0.0
        self.callers = 0

    async def _hold(self, server: Server) -> None:
        """Stay open until idle. The task that entered the SDK must leave it."""
        try:
            async with server.connect() as client:
                self.ready.set_result(client)
                while (left := self.used_at + IDLE_SECONDS - time.monotonic()) > 0:
                    await asyncio.sleep(left)
        except Exception as error:
            if not self.ready.done():
                self.ready.set_exception(error)


_pool: dict[tuple[str, str], _Connection] = {}


@asynccontextmanager
async def client_for(key: tuple[str, str], server: Server) -> AsyncIterator[Client]:
    """Lend the pool's connection, or a new one. The key begins with the chat's session."""
    if not (connection := _pool.pop(key, None)) or connection.task.done():
        connection = _Connection(server)
    connection.used_at, _pool[key] = time.monotonic(), connection
    connection.callers += 1
    try:
        for oldest in [k for k in list(_pool)[:-MOST_OPEN] if not _pool[k].callers]:
            close(oldest)
        yield await asyncio.shield(connection.ready)  # A slow start is there for the next turn.
    finally:
        connection.callers -= 1


async def close_chat(session_id: str) -> None:
    for key in [each for each in _pool if each[0] == session_id]:
        close(key)


def close(key: tuple[str, str]) -> None:
    if connection := _pool.pop(key, None):
        connection.task.cancel()
        if connection.callers and not connection.ready.done():
            connection.ready.set_exception(PluginError("The MCP server was closed as it started."))
