"""A client for MCP's streamable HTTP.

It is ours because the SDK's is async, has an HTTP client of its own, and is slow to import.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.text import from_json, to_json
from lambda_function.features.plugins.plugin import PluginError
from lambda_function.services.http import Reply
from lambda_function.services.web import Request, Web

VERSION = "2025-11-25"
MAX_PAGES = 20


class McpSession:
    def __init__(self, url: str, web: Web, deadline: Deadline) -> None:
        self._url, self._web, self._deadline = url, web, deadline
        self._headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }
        self._last_id = 0
        client = {"name": "kubifuri", "version": "1"}
        hello = self._ask("initialize", protocolVersion=VERSION, capabilities={}, clientInfo=client)
        self.name = str((hello.get("serverInfo") or {}).get("name") or "")
        self._headers["MCP-Protocol-Version"] = str(hello.get("protocolVersion", VERSION))
        self._post({"method": "notifications/initialized"})

    def tools(self) -> Iterator[dict[str, Any]]:
        after: dict[str, Any] = {}
        for _ in range(MAX_PAGES):
            page = self._ask("tools/list", **after)
            yield from page.get("tools") or []
            if not page.get("nextCursor"):
                return
            after = {"cursor": page["nextCursor"]}

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        result = self._ask("tools/call", name=name, arguments=arguments)
        parts = [
            part.get("text") or (part.get("resource") or part).get("text") or f"[{part['type']}]"
            for part in result.get("content") or []
        ]
        text = "\n".join(map(str, parts)) or to_json(result.get("structuredContent") or {})
        if result.get("isError"):
            raise PluginError(f"The tool failed: {text}")
        return text

    def close(self) -> None:
        if "Mcp-Session-Id" in self._headers:
            with contextlib.suppress(BotError):
                request = Request("DELETE", self._url, self._headers)
                self._web.send(request, self._deadline.capped(1))

    def _ask(self, method: str, **params: Any) -> dict[str, Any]:
        self._last_id += 1
        for message in _messages(
            self._post({"id": self._last_id, "method": method, "params": params})
        ):
            if not isinstance(message, dict) or message.get("id") != self._last_id:
                continue
            if isinstance(result := message.get("result"), dict):
                return result
            if "error" in message:
                raise PluginError(f"The MCP server refused: {to_json(message['error'])}")
        raise PluginError("The server did not answer as an MCP server with streamable HTTP does.")

    def _post(self, message: dict[str, Any]) -> Reply:
        request = Request("POST", self._url, self._headers, to_json({"jsonrpc": "2.0", **message}))
        reply = self._web.send(request, self._deadline)
        if reply.status in (401, 403):
            raise PluginError(
                "The MCP server wants a key. Put it into PLUGIN_KEYS; OAuth is not supported."
            )
        if reply.status >= 300:
            raise PluginError(f"The MCP server answered with HTTP {reply.status}.")
        if session := reply.headers.get("mcp-session-id"):
            self._headers["Mcp-Session-Id"] = session
        return reply


def _messages(reply: Reply) -> Iterator[Any]:
    text = re.sub(r"\r\n?", "\n", reply.body.decode(errors="replace"))
    payloads = [text]
    if "text/event-stream" in reply.headers.get("content-type", ""):
        payloads = ["\n".join(re.findall(r"(?m)^data: ?(.*)", e)) for e in text.split("\n\n")]
    for payload in payloads:
        with contextlib.suppress(BotError):
            yield from_json(payload, "The reply")
