"""The routes under /console/, and the records that they read."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lambda_function.channels.api.console.markdown import tree
from tests.fakes.model import fails, says
from tests.support import TOKEN, entry, eventually


def state(bot, **query):
    return bot.http("GET", "/console/state", query={"session_id": bot.session, **query}).body


def changes(bot):
    found = bot.http("GET", "/console/changes", query={"after": time.time() - 60})
    titles = {row["session_id"]: row["title"] for row in found["conversations"]}
    return titles.get(bot.session), bot.session in found["gone"]


def outline(nodes):
    """A tree as text, with each link's address."""
    return "".join(
        node if isinstance(node, str) else f"<{node[1].get('href', node[0])} {outline(node[2:])}>"
        for node in nodes
    )


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("- a\n  ```\n  b\n\n  c\n  ```\n\nd", "<ul <li a<pre b\n\nc>>><p d>"),
        ("| a |\n|-|\n| b \\| c |", "<table <thead <tr <th a>>><tbody <tr <td b | c>>>>"),
        ("_a_ b_c_ 2*3*4 __init__", "<p <em a> b_c_ 2*3*4 __init__>"),
        ("1. a\n   - b\n     - c\n2. d", "<ol <li a<ul <li b<ul <li c>>>>><li d>>"),
        ("**「晴れ」**です", "<p <strong 「晴れ」>です>"),
        ("<b>a</b> [b](javascript:c)", "<p <b>a</b> [b](javascript:c)>"),
        ("![a](http://b/c.png)", "<p <http://b/c.png a>>"),
        ("[http://a.jp](http://b.jp) `http://c`", "<p <http://b.jp http://a.jp> <code http://c>>"),
    ],
)
def test_markdown(markdown, expected):
    assert outline(tree(markdown)) == expected


@pytest.mark.parametrize(
    ("address", "after"),
    [
        ("https://ja.wikipedia.org/wiki/東京", "。次に"),
        ("https://ja.wikipedia.org/wiki/東京_(映画)", "を見て"),
        ("https://example.org/a", "にあります"),
        ("https://example.org", "查看"),
        ("http://example.org:81/__init__.py?a=1&b=_c_#d", "."),
        ("https://example.org/a", ")"),
    ],
)
def test_a_bare_address_ends_where_a_reader_would_end_it(address, after):
    assert outline(tree(f"({address}{after}")) == f"<p (<{address} {address}>{after}>"


def test_markdown_that_is_too_deep_or_too_long(bot):
    deep = "*" * 3_000 + "a" + "*" * 3_000
    assert outline(bot.http("POST", "/console/markdown", {"texts": [deep]})["trees"][0]).count("a")
    assert bot.http("POST", "/console/markdown", {"texts": ["a" * 100_001]}).status == 413
    assert bot.http("POST", "/console/markdown", {"texts": "a"}).status == 400


def test_a_slow_turn_is_shown_while_it_runs_and_an_erase_takes_its_words(bot):
    def slowly(_):
        [running] = eventually(lambda: state(bot)["running"])
        assert running["prompt"] == "Secret words"
        assert running["turn"] == state(bot, keys="k")["turns"]["k"]
        bot.http("DELETE", bot.path())
        seen.append(bot.table_text("StateTable", f"session#{bot.session}"))
        return says("Done")

    seen = []
    bot.model.script(slowly)
    assert bot.chat("Secret words", key="k").status == 410
    assert "Secret words" not in seen[0] and state(bot)["running"] == []


@pytest.mark.slow
def test_a_repeat_waits_for_a_run_that_outlasts_its_first_claim(bot, monkeypatch):
    monkeypatch.setattr("lambda_function.storage.idempotency.ALIVE_SECONDS", 3)
    monkeypatch.setattr("lambda_function.storage.idempotency.BEAT_SECONDS", 0.2)
    bot.model.script(lambda _: time.sleep(4) or says("Once"))
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: bot.ask("Slowly", key="k"), range(2)))
    assert replies == ["Once", "Once"] and len(bot.model.requests) == 1


def test_a_title_is_the_first_thing_said_even_once_that_is_archived(bot):
    before = state(bot)["version"]
    bot.append([entry("human", f"Message\n {n}") for n in range(100)])
    assert changes(bot) == ("Message 0", False) and state(bot)["version"] != before
    bot.http("DELETE", bot.path())
    assert changes(bot) == (None, True)


def test_an_error_is_translated_only_on_request(bot):
    headers = {"authorization": f"Bearer {TOKEN}", "kubifuri-language": "ja"}
    bot.model.script(fails(401), fails(401))
    body = {"session_id": bot.session, "prompt": "Hello there"}
    error = bot.http("POST", "/chat", body, headers=headers)["error"]
    assert "refused the API key" in error["message"] and "キー" in error["translated"]
    assert "translated" not in bot.chat("Hello there")["error"]


def test_each_route_needs_the_token_and_names_what_is_wrong(bot):
    for route in ("GET conversations", "GET changes", "GET state", "POST markdown", "POST remove"):
        method, name = route.split()
        assert bot.http(method, f"/console/{name}", {}, headers={}).status == 401
    wrong = bot.http("POST", "/console/remove", {"session_id": "a", "from": "tools", "item": "b"})
    assert wrong.status == 400 and "facts or " in wrong.message
