"""Loading plugins and MCP servers, their keys, and who is offered them."""

import json
import subprocess
import sys
import threading

import pytest

from lambda_function.features.plugins import registry
from tests.fakes.model import calls, says
from tests.fakes.site import NOTES, FakeSite
from tests.support import ROOT, code_in, eventually, outside_data

KEY = "plugin/key+0123456789"
MANIFEST = "/.well-known/ai-plugin.json"


def report(bot):
    return bot.http("GET", "/plugins")["plugins"]


@pytest.mark.slow
def test_the_example_plugin_from_the_command_line(bench, fake_model):
    command = [sys.executable, ROOT / "examples" / "guest_book.py", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            bench.env["PLUGINS"] = f"{server.stdout.readline().strip()}, missing.yaml"
            with bench.serve() as (_, client):
                listed = bench.run("plugins")
                fake_model.script(calls("guests_add", body={"name": "あき"}), says("Asked."))
                held = client.chat("s", "Aki came")["reply"]
                assert '["あき"]' in client.chat("s", f"/approve {code_in(held)}")["reply"]
        finally:
            server.terminate()
    assert "guests_list (reads)" in listed.stdout and "guests_add (needs" in listed.stdout
    assert "✗ missing.yaml: The file cannot be read" in listed.stdout and listed.returncode == 1


def test_the_quickstart_manifest_leads_to_its_spec(bot, site):
    for file in outside_data("openapi/quickstart-todo/*.*"):
        text = file.read_text().replace("http://localhost:5003", site.url)
        site.pages[MANIFEST if file.suffix == ".json" else f"/{file.name}"] = text.encode()
    site.pages["/todos/aki"] = ["milk"]
    bot.set(PLUGINS=site.url)
    assert bot.use("todo_getTodos", username="aki")["result"] == '["milk"]'


def test_broken_plugins_are_left_out_with_a_reason_and_the_rest_work(bot, site):
    with FakeSite() as gone:
        pass
    site.pages["/page.html"] = b"<html>Hello</html>"
    broken = [gone.url, site.url, f"{site.url}/page.html"]
    bot.set(PLUGINS=",".join([*broken, site.publish(NOTES)]))
    assert bot.use("demo_read")["ok"]
    problems = [plugin["problem"] for plugin in report(bot)]
    reasons = ["could not be reached", "HTTP 404", "neither"]
    assert all(map(str.__contains__, problems, reasons)) and problems[-1] == ""


def test_names_are_valid_and_distinct(bot, site):
    ids = ["weather", "a.b", "a b", "天気", "x" * 99, "x" * 98]
    paths = {f"/{n}": {"get": {"operationId": name}} for n, name in enumerate(ids)}
    bot.set(PLUGINS=site.publish(paths, title="get"))
    assert {"get_weather", "get_weather_2", "get_a_b", "get_a_b_2"} < set(bot.offered())
    assert len(report(bot)[0]["tools"]) == len(ids)


def test_arguments_that_do_not_fit_send_nothing(bot, site):
    bot.set(PLUGINS=f"{site.publish(NOTES)}#trust")
    step = bot.use("demo_add", body={"text": 5})
    assert "body.text: 5 is not of type 'string'" in step["result"] and site.calls == []
    assert "`demo_add` did not succeed" in bot.last_reply


@pytest.mark.parametrize(
    ("scheme", "sent"),
    [
        ({"type": "http", "scheme": "bearer"}, lambda r: r.headers["authorization"][7:]),
        ({"type": "apiKey", "in": "header", "name": "X-Key"}, lambda r: r.headers["x-key"]),
        ({"type": "apiKey", "in": "query", "name": "key"}, lambda r: r.query["key"]),
    ],
)
def test_a_key_reaches_the_server_and_nobody_else(bot, site, scheme, sent):
    security = {"security": [{"k": []}], "components": {"securitySchemes": {"k": scheme}}}
    site.pages["/api/notes"] = lambda request: [request.target, request.headers]
    bot.set(PLUGINS=site.publish(NOTES, **security))
    assert f"add {site.host}=KEY to PLUGIN_KEYS" in report(bot)[0]["notes"][0]
    bot.set(PLUGIN_KEYS=f"{site.host}={KEY}")
    assert "[PLUGIN_KEYS]" in bot.use("demo_read")["result"]
    bot.use("demo_add", body={"text": "a"})
    assert sent(site.calls[0]) == KEY
    assert "0123456789" not in json.dumps(bot.model.last) + bot.last_reply
    assert "key+0123456789" not in bot.everything_stored()


def test_a_stale_copy_is_used_and_the_worker_fetches_the_next(channels, bot, site, monkeypatch):
    bot.set(PLUGINS=site.publish(NOTES))
    report(bot)
    site.publish({"/new": {"get": {"operationId": "new"}}})
    registry._known.clear()
    with monkeypatch.context() as patch:
        patch.setattr(registry, "FRESH_SECONDS", 0)
        site.requests.clear()
        assert "demo_read" in bot.offered() and "demo_read" in bot.offered()
        assert site.requests == []  # No thread has begun what Lambda would freeze.
        on_the_chat_instance = dict(registry._known)
        assert len(channels.work()) == 1
        registry._known.update(on_the_chat_instance)
        assert "demo_new" in bot.offered()


def test_a_fetch_that_was_frozen_does_not_blame_the_plugin(bot, site, monkeypatch):
    bot.set(PLUGINS=site.publish(NOTES))
    report(bot)
    monkeypatch.setattr(registry, "FETCH_SECONDS", -10)  # As if it woke long after its deadline.
    assert report(bot)[0]["problem"] == ""


def test_a_slow_new_plugin_joins_when_it_has_loaded(bot, site, monkeypatch):
    monkeypatch.setattr("lambda_function.features.plugins.registry.FIRST_WAIT_SECONDS", 0.1)
    bot.set(PLUGINS=site.publish(NOTES))
    spec, ready = site.pages["/demo.json"], threading.Event()
    site.pages["/demo.json"] = lambda _: ready.wait(20) and spec
    assert "demo_read" not in bot.offered()
    ready.set()
    eventually(lambda: "demo_read" in bot.offered())


def test_of_many_tools_the_relevant_are_offered_and_the_rest_can_be_found(bot, site):
    paths = {f"/{n}": {"get": {"summary": f"Report number {n}"}} for n in range(300)}
    paths["/z"] = {"get": {"operationId": "listInvoices"}}
    bot.set(PLUGINS=site.publish(paths), MAX_TOOLS=5)
    bot.ask("Show my unpaid invoice")
    offered = [name for name in bot.model.last_tools if name.startswith("demo_")]
    assert len(offered) == 5 and "demo_listInvoices" in offered
    bot.use("find_tools", query="report 217")
    assert "demo_get_217" in bot.model.last_tools


def test_members_get_only_what_is_shared(channels, bot, site):
    bot.set(PLUGINS=f"{site.publish(NOTES, 'own')},{site.publish(NOTES, 'ours')}#share")
    bot.model.script(calls("own_read"), calls("ours_read"), calls("ours_add", body={"text": "a"}))
    channels.say("Read both")
    assert "ours_read" in bot.model.last_tools and "own_read" not in bot.model.last_tools
    assert len(site.calls) == 1 and "no owner is in this chat" in bot.model.last_tool_result


def test_json_mode_has_plugins_too(bot, site):
    bot.set(PLUGINS=site.publish(NOTES), TOOL_CALLING="json")
    bot.model.script(says('{"action": "demo_read", "action_input": {}}'), says("Read."))
    assert bot.ask("Read my notes") == "Read." and len(site.calls) == 1


def test_tools_are_capped_by_size_and_small_talk_leaves_the_choice_as_it_was(bot, site):
    fields = {f"field{n}": {"type": "string", "description": "word " * 20} for n in range(30)}
    body = {"content": {"application/json": {"schema": {"type": "object", "properties": fields}}}}
    paths = {f"/{n}": {"post": {"summary": f"Form {n}", "requestBody": body}} for n in range(25)}
    paths["/z"] = {"post": {"operationId": "sendInvoice", "requestBody": body}}
    bot.ask("hello")
    own_bytes = len(json.dumps(bot.model.last["tools"]))
    bot.set(PLUGINS=site.publish(paths))
    bot.ask("hello")
    assert 8_000 < len(json.dumps(bot.model.last["tools"])) - own_bytes < 18_000
    bot.ask("An invoice, please")
    offered = bot.model.last["tools"]
    assert "demo_sendInvoice" in bot.model.last_tools
    bot.ask("Thanks")
    assert bot.model.last["tools"] == offered

    bot.set(MAX_TOOL_BYTES=1_000)
    bot.use("find_tools", query="Form 17")
    assert [name for name in bot.model.last_tools if "demo" in name] == ["demo_post_17"]


def test_the_hint_of_a_language_does_not_change_the_choice_of_tools(bot, site):
    def operation(n):
        words = "Returns the answer. " * (n > 50) + "filler " * 100
        return {"get": {"operationId": f"op{n}", "description": words}}

    bot.set(PLUGINS=site.publish({f"/o{n}": operation(n) for n in range(60)}))
    bot.ask("hello")
    offered = list(bot.model.last_tools)
    bot.ask("了解")
    assert "(Answer in" in bot.model.last_prompt and list(bot.model.last_tools) == offered
