"""An MCP server behind the official SDK's authorization server. A refresh token works once."""

import secrets
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken
from mcp.types import ToolAnnotations


class Accounts:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh, self.refreshes = {}, {}, {}, {}, 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, names = (
            secrets.token_hex(20),
            {"code_challenge", "redirect_uri", "redirect_uri_provided_explicitly"},
        )
        about = params.model_dump(include=names) | {"scopes": [], "expires_at": time.time() + 60}
        self.codes[code] = AuthorizationCode(code=code, client_id=client.client_id, **about)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        access, refresh = secrets.token_hex(20), secrets.token_hex(20)
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3_600)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        return await self.exchange_authorization_code(client, None)

    async def load_access_token(self, token):
        return self.access.get(token)


@contextmanager
def guarded_server():
    """Yield its address and its accounts."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        base, accounts = f"http://127.0.0.1:{listener.getsockname()[1]}", Accounts()
        registration = ClientRegistrationOptions(enabled=True)
        auth = AuthSettings(
            issuer_url=base,
            resource_server_url=f"{base}/mcp",
            client_registration_options=registration,
        )
        mcp = MCPServer("vault", auth_server_provider=accounts, auth=auth)

        @mcp.tool(annotations=ToolAnnotations(read_only_hint=True))
        def peek() -> str:
            """Look into the vault."""
            return "Kestrel"

        config = uvicorn.Config(
            mcp.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1
        )
        server = uvicorn.Server(config)
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        try:
            yield f"{base}/mcp", accounts
        finally:
            server.should_exit = True
            thread.join()
