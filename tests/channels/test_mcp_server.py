"""The bot as an MCP server, with the official client."""

import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.channels.programs import bearer, token
from tests.support import TOKEN, code_in, unique

pytestmark = pytest.mark.slow


def test_the_official_mcp_client_has_a_body_with_its_tokens_rights(bot, url, tmp_path):
    (tmp_path / "door.py").write_text(
        "from langchain.tools import tool\nfrom lambda_function.plugin import *\n"
        "@needs_approval\n@tool\ndef unlock() -> str:\n    'Unlock.'\n    return 'Open.'"
    )
    bot.set(PLUGINS=tmp_path / "door.py")

    async def use(key, *wanted):
        async with (
            httpx2.AsyncClient(headers=bearer(key)) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            names = {each.name for each in (await client.list_tools()).tools}
            return names, [await client.call_tool(*each) for each in wanted]

    name = unique("list")
    wanted = [
        ("turn_pan_tilt", {"pan": 20, "tilt": 5}),
        ("edit_list", {"name": name, "add": ["tea"]}),
    ]
    wanted += [
        ("show_list", {"name": name}),
        ("turn_pan_tilt", {"pan": 900, "tilt": 0}),
        ("unlock", {}),
    ]
    names, results = asyncio.run(use(TOKEN, *wanted))
    assert [each.is_error for each in results] == [False, False, False, True, True]
    assert bot.pose == (20, 5) and "tea" in results[2].content[0].text and "run_python" not in names
    code = code_in(bot.contents("mcp")[-1])
    assert "Open." in bot.ask(f"/approve {code}", session="mcp", console=True)
    names, [theirs] = asyncio.run(use(token(bot, "guest"), wanted[2]))
    assert "unlock" not in names and "tea" not in theirs.content[0].text
    bot.http("DELETE", bot.path("mcp"))
