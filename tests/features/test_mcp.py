"""MCP, against real servers of the official SDK."""

import json
import sys
from urllib.parse import urlsplit

import pytest
from mcp import types
from mcp.server.streamable_http import EventMessage, EventStore
from starlette.responses import JSONResponse

from lambda_function.features.plugins import mcp_connections
from lambda_function.features.plugins.mcp_tools import _as_result
from lambda_function.features.plugins.sources import mcp_servers
from tests.fakes import mcp_server as program
from tests.fakes.mcp_server import mcp_server
from tests.fakes.model import calls, says
from tests.fakes.server import Reply
from tests.fakes.site import FakeSite
from tests.features.test_plugins import report
from tests.support import code_in, unique

pytestmark = pytest.mark.slow

KEY = "mcp-key-0123456789"
COMMAND = {"command": sys.executable, "args": [program.__file__]}


def use(bot, servers):
    bot.set(
        MCP_SERVERS=servers if isinstance(servers, str) else json.dumps({"mcpServers": servers})
    )
    assert [each["problem"] for each in report(bot)] == [""]


def result(bot, tool, **args):
    return bot.use(f"note_book_{tool}", **args)["result"]


@pytest.mark.parametrize("options", [{}, {"json_response": True, "stateless_http": True}])
def test_a_real_mcp_server(bot, options):
    with mcp_server(**options) as (url, notes):
        use(bot, url)
        note = bot.offered()["note_book_add_note"]["parameters"]["properties"]["note"]
        assert note["properties"]["tags"]["items"] == {"type": "string"}
        assert bot.use("note_book_divide", a=1, b=4)["result"] == "0.25"
        assert not bot.use("note_book_divide", a=1, b=0)["ok"]
        bot.use("note_book_add_note", note={"text": "牛乳"})
        assert notes == [] and '"text": "牛乳"' in bot.last_reply
        assert "保存しました: 牛乳" in bot.ask(f"/approve {code_in(bot.last_reply)}")
        assert notes == ["牛乳"]


def test_what_is_not_an_mcp_server_is_left_out(bot, site):
    site.pages["/locked"] = Reply(status=401)
    bot.set(MCP_SERVERS=f"{site.url}/api?token=abc,{site.url}/locked")
    plain, locked = report(bot)
    assert "did not answer as an MCP server" in plain["problem"] and "abc" not in str(plain)
    assert "PLUGIN_KEYS" in locked["problem"]


def keeps_each_chats_session(bot):
    bot.model.script(
        calls("note_book_open_page", page="menu"), calls("note_book_read"), says("So.")
    )
    assert bot.chat("Open it and read it")["steps"][1]["result"] == "menu"
    assert result(bot, "read") == "menu"
    first, bot.session = bot.session, unique()
    assert result(bot, "read") == "nothing"
    bot.session = first
    assert result(bot, "slow", seconds=0) == "At last."  # It pings.
    assert result(bot, "orders", as_link=False) == 'Found 1 order.\n{"order":"K-8842"}'
    assert result(bot, "orders", as_link=True) == "[march.csv](file:///reports/march.csv)"
    assert result(bot, "read") == "menu"
    bot.http("DELETE", bot.path())
    assert result(bot, "read") == "nothing"


def test_over_http_a_chat_keeps_its_session_until_the_server_has_lost_it(bot):
    with mcp_server() as (url, _):
        use(bot, url)
        keeps_each_chats_session(bot)
    with mcp_server(port=urlsplit(url).port):
        assert result(bot, "divide", a=1, b=2) == "0.5"


def test_a_command_keeps_each_chats_session_gets_only_its_own_keys_and_is_restarted(bot):
    bot.set(PLUGIN_KEYS=f"notes={KEY}")
    use(bot, {"note book": COMMAND | {"env": {"API_KEY": "inline-0123456789", "B": "${NOTES}"}}})
    keeps_each_chats_session(bot)
    given = [result(bot, "given", name=name) for name in ("API_KEY", "B", "AWS_ACCESS_KEY_ID")]
    assert given == ["[MCP_SERVERS]", "[PLUGIN_KEYS]", "unset"]
    bot.http("DELETE", bot.path())
    assert bot.session not in {session for session, _ in mcp_connections._pool}
    assert "hung up" in result(bot, "crash")
    assert result(bot, "divide", a=1, b=2) == "0.5"


def test_the_older_sse_transport(bot):
    with mcp_server(sse=True) as (url, _):
        use(bot, url)
        assert result(bot, "divide", a=1, b=2) == "0.5"


def test_a_redirect_to_a_slash_is_followed_with_the_key_and_one_to_another_host_is_not(bot, site):
    with mcp_server(streamable_http_path="/mcp/") as (url, _), FakeSite() as other:
        bot.set(PLUGIN_KEYS=f"{urlsplit(url).netloc}={KEY}, {site.host}={KEY}")
        use(bot, url)
        assert result(bot, "given", name="authorization") == "Bearer [PLUGIN_KEYS]"
        site.pages["/mcp"] = Reply(b"", 307, {"Location": f"{other.url}/mcp"})
        bot.set(MCP_SERVERS=f"{site.url}/mcp")
        assert "not followed" in report(bot)[0]["problem"] and other.requests == []


def test_a_server_that_has_no_handshake(bot):
    def only_the_new_revision(app):
        async def serve(scope, receive, send):
            version = dict(scope.get("headers", [])).get(b"mcp-protocol-version", b"")
            is_old = scope["type"] == "http" and version < b"2026"
            error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32022, "message": "Too old"}}
            await (JSONResponse(error, 400) if is_old else app)(scope, receive, send)

        return serve

    with mcp_server(only_the_new_revision) as (url, _):
        use(bot, url)
        assert result(bot, "divide", a=1, b=2) == "0.5"


class Events(EventStore):
    def __init__(self):
        self._events = []

    async def store_event(self, stream_id, message):
        self._events.append((stream_id, message))
        return str(len(self._events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream_id, _ = self._events[int(last_event_id) - 1]
        for number, (stream, message) in enumerate(self._events, 1):
            if number > int(last_event_id) and stream == stream_id and message:
                await send_callback(EventMessage(message, str(number)))
        return stream_id


@pytest.mark.parametrize("seconds", [0.3, pytest.param(13, marks=pytest.mark.slow)])
def test_a_stream_that_the_server_closes_is_resumed_however_long_the_call(bot, seconds):
    with mcp_server(event_store=Events(), retry_interval=50) as (url, _):
        use(bot, url)
        assert result(bot, "slow", seconds=seconds, hang_up=True) == "At last."


def test_a_server_is_told_who_asks_and_gets_the_headers_of_its_json(channels, bot, tmp_path):
    with mcp_server() as (url, _):
        server = {"type": "http", "url": url, "headers": {"X-Team": "tea"}, "timeout": 5}
        servers = {"note book": server | {"share": True, "user": True}, "off": {"disabled": True}}
        (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}), "utf-8-sig")
        use(bot, str(file))
        assert report(bot)[0]["notes"] == ["timeout is not read here."]
        for header, value in {"kubifuri-user": f"line:{channels.user}", "x-team": "tea"}.items():
            bot.model.script(calls("note_book_given", name=header), says("So."))
            channels.say("Who am I?")
            assert bot.model.last_tool_result == value


@pytest.mark.parametrize(
    ("server", "why"),
    [
        ({"command": "no-such-program"}, "no-such-program cannot be run: No such file"),
        ({"command": "sh", "args": ["-c", "echo Set TOKEN first >&2"]}, "Set TOKEN first"),
        (COMMAND | {"env": {"A": "${GITHUB_TOKEN}"}}, "add GITHUB_TOKEN=VALUE to PLUGIN_KEYS"),
    ],
)
def test_a_command_that_does_not_start_is_reported(bot, server, why):
    bot.set(MCP_SERVERS=json.dumps({"mcpServers": {"mine": server}}))
    assert why in report(bot)[0]["problem"]


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ('{"mcpServers": {"a": {"args": []}}}', "either a command or a url"),
        ('{"mcpServers": {"a": {"command": "x", "args": "y"}}}', "args of the wrong type in a"),
        ('{"a": {"command": "x"}}', "under mcpServers"),
        ('{"mcpServers": {},}', "a mistake at line 1 column"),
        ("missing.JSON", "does not exist"),
    ],
)
def test_a_mistake_in_the_json_is_named(bot, value, why):
    bot.set(MCP_SERVERS=value)
    assert why in bot.chat("Hello").message


def test_people_who_are_told_apart_share_no_session_and_the_model_cannot_name_one(bot):
    def use_as(user_id, tool, **args):
        bot.model.script(calls(f"note_book_{tool}", **args), says("So."))
        return bot.chat("Go", user_id=user_id, role="owner")["steps"][0]["result"]

    with mcp_server() as (url, _):
        use(bot, f"{url}#user=page")
        assert bot.offered()["note_book_open_page"]["parameters"]["properties"] == {}
        assert "no such argument" in use_as("aki", "open_page", page="api:mei")
        use_as("aki", "open_page")
        assert [use_as(each, "read") for each in ("mei", "aki")] == ["nothing", "api:aki"]


def test_the_forms_that_other_clients_write(bot):
    with mcp_server() as (url, _):
        start = url.removesuffix("/mcp")
        for fields in (
            {"httpUrl": url, "env": None},
            {"transport": {"type": "http", "url": url}},
            {"url": f"${{API:-{start}}}/mcp"},
        ):
            use(bot, {"note book": fields})
            assert result(bot, "divide", a=1, b=2) == "0.5"


def test_what_counts_as_a_key():
    args = ["postgresql://me:one@db/x", "--api-key=two", "--token", "three", "--name", "no"]
    args += ["--header", "Authorization: Bearer four", "https://example.com/?key=five&a=no"]
    env = {"GIT_AUTHOR_NAME": "no", "AUTH_TYPE": "password", "GITHUB_PAT": "six", "KEY": "${A}"}
    [source] = mcp_servers(
        json.dumps({"mcpServers": {"a": {"command": "x", "args": args, "env": env}}})
    )
    assert set(source.secrets) == {"one", "two", "three", "four", "five", "six"}


def test_a_servers_picture_and_file_reach_the_person():
    blob = types.BlobResourceContents(uri="file:///out/a%20b.pdf", blob="JVBERg==")
    picture = types.ImageContent(type="image", data="AAAA", mime_type="image/png")
    content = [picture, types.EmbeddedResource(type="resource", resource=blob)]
    files = _as_result(types.CallToolResult(content=content)).files
    assert [(each.name, each.data) for each in files] == [
        ("image.png", b"\0\0\0"),
        ("a b.pdf", b"%PDF"),
    ]
