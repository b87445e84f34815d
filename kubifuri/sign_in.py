"""Signs in to a hosted MCP server through the browser, with the official SDK."""

import asyncio
import time
import webbrowser
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

import httpx2
from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from kubifuri.errors import CommandError
from kubifuri.processes import LOOPBACK
from kubifuri.terminal import note

PATIENCE_SECONDS = 300


class _Memory:
    tokens: Any = None
    client: Any = None

    async def get_tokens(self) -> Any:
        return self.tokens

    async def set_tokens(self, tokens: Any) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> Any:
        return self.client

    async def set_client_info(self, client_info: Any) -> None:
        self.client = client_info


def sign_in(url: str) -> dict[str, Any]:
    """Return the fields of the bot's `SignIn`."""
    query: dict[str, str] = {}

    class Callback(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query.update(parse_qsl(urlsplit(self.path).query))
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"You can close this tab, and go back to the terminal.")

        def log_message(self, *_: object) -> None:
            pass

    async def show(address: str) -> None:
        note(f"Sign in here, in a browser on this computer:\n{address}")
        webbrowser.open(address)

    async def wait() -> AuthorizationCodeResult:
        give_up = time.monotonic() + PATIENCE_SECONDS
        while not query and time.monotonic() < give_up:
            await asyncio.to_thread(server.handle_request)
        if "code" not in query:
            raise CommandError(f"Nobody signed in: {query.get('error', 'the time ran out')}.")
        return AuthorizationCodeResult(
            code=query["code"], state=query.get("state"), iss=query.get("iss")
        )

    async def knock() -> None:
        async with httpx2.AsyncClient(auth=provider, timeout=30) as http:
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            await http.post(
                url, json=ping, headers={"Accept": "application/json, text/event-stream"}
            )

    with HTTPServer((LOOPBACK, 0), Callback) as server:
        server.timeout, memory = 1, _Memory()
        about: Any = {"redirect_uris": [f"http://{LOOPBACK}:{server.server_port}/callback"]}
        metadata = OAuthClientMetadata(client_name="Kubifuri", **about)
        provider = OAuthClientProvider(url, metadata, memory, show, wait)
        try:
            asyncio.run(knock())
        except CommandError:
            raise
        except Exception as error:  # The SDK has several kinds, and passes on its HTTP library's.
            raise CommandError(f"The sign-in failed: {type(error).__name__}: {error}") from None
    if not memory.tokens:
        raise CommandError("That server did not ask for a sign-in.")
    return _fields(provider.context, memory)


def _fields(context: Any, memory: _Memory) -> dict[str, Any]:
    tokens, client, found = memory.tokens, memory.client, context.oauth_metadata
    has_resource = context.should_include_resource_param(context.protocol_version)
    return {
        "access_token": tokens.access_token,
        "refresh_token": tokens.refresh_token or "",
        "valid_until": time.time() + tokens.expires_in if tokens.expires_in else 0,
        "token_url": str(found.token_endpoint) if found else urljoin(context.server_url, "/token"),
        "client_id": client.client_id,
        "client_secret": client.client_secret or "",
        "is_basic": client.token_endpoint_auth_method == "client_secret_basic",
        "resource": context.get_resource_url() if has_resource else "",
    }
