"""Signing in to an MCP server."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from kubifuri.sign_in import sign_in
from lambda_function.core.errors import BotError
from lambda_function.features.plugins.sign_ins import SignIn, _renewed
from tests.channels.programs import bearer, token
from tests.fakes.authorization import guarded_server
from tests.fakes.server import FakeServer, Reply

pytestmark = pytest.mark.slow


def test_signing_in_refreshing_and_lapsing(channels, bot, monkeypatch):
    channels.make_owner()
    monkeypatch.setattr(
        "webbrowser.open", lambda at: threading.Thread(target=requests.get, args=[at]).start()
    )
    with guarded_server() as (address, accounts):
        bot.set(MCP_SERVERS=json.dumps({"mcpServers": {"vault": {"url": address, "share": True}}}))
        assert "plugins login vault" in bot.http("GET", "/plugins")["plugins"][0]["problem"]
        query = {"name": "vault"}
        fields = sign_in(bot.http("GET", "/plugins/sign-in", query=query)["url"])
        assert bot.http("POST", "/plugins/sign-in", fields, query=query).status == 200
        assert not bot.http("GET", "/plugins")["plugins"][0]["problem"]
        assert bot.use("vault_peek")["result"] == "Kestrel"
        accounts.access.clear()
        call = {"id": 1, "method": "tools/call", "params": {"name": "vault_peek"}}
        keys = [bearer(token(bot, "member")) for _ in range(4)]  # Each has its own MCP session.
        with ThreadPoolExecutor(4) as pool:
            found = list(
                pool.map(lambda key: bot.http("POST", "/mcp", call, headers=key)["result"], keys)
            )
        assert {each["content"][0]["text"] for each in found} == {
            "Kestrel"
        } and accounts.refreshes == 1
        accounts.access.clear(), accounts.refresh.clear()
        assert "lapsed" in bot.use("vault_peek")["result"]
        channels.work()
        assert "kubifuri plugins login vault" in channels.slack.texts[-1]


def test_an_outage_of_the_sign_in_server_is_no_lapse(bot):
    class Down(FakeServer):
        def answer(self, _):
            return Reply(b'{"error": "temporarily_unavailable"}', 503)

    with Down() as server, pytest.raises(BotError, match="503"):
        _renewed(SignIn(access_token="a", refresh_token="r", token_url=server.url, client_id="c"))
