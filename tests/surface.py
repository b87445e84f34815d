"""What users' programs can depend on, as plain data.

A release's `surface.json` holds what these functions returned in a checkout of that release.
"""

import base64
import re
import subprocess
import sys
from inspect import get_annotations

import typer
from cfnlint.decode import cfn_yaml

from kubifuri.cli import app
from kubifuri.envfile import NAMES
from lambda_function import plugin
from tests.fakes import line, slack
from tests.support import ROOT, entry, http_event

FILE = {"base64": base64.b64encode(b"The key is under the pot.").decode()}


def flags(command, path="kubifuri"):
    """Each command with each of its options and arguments, such as `kubifuri ask --json`."""
    found = [path, *(f"{path} {name}" for each in command.params for name in each.opts)]
    for name, inner in getattr(command, "commands", {}).items():
        found += flags(inner, f"{path} {name}")
    return found


def names():
    template = cfn_yaml.load(ROOT / "template.yaml")
    usage = subprocess.check_output([sys.executable, "-m", "device", "--help"], text=True)
    return {
        "settings": sorted(NAMES),
        "flags": sorted(flags(typer.main.get_command(app))),
        "device flags": sorted(set(re.findall(r"--\w+|\b(?:run|calibrate)\b", usage))),
        "make targets": re.search(r"PHONY: (.*)", (ROOT / "Makefile").read_text())[1].split(),
        "parameters": list(template["Parameters"]),
        "resources": [f"{n} {r['Type']}" for n, r in template["Resources"].items()],
        "outputs": list(template["Outputs"]),
        "plugin": [name for name in plugin.__all__ if hasattr(plugin, name)],
        "asker": list(get_annotations(plugin.Asker)),
    }


def route_fields(channels):
    """Send a good request to each route of the manual, and return the fields of each answer."""
    bot, found = channels.bot, {}
    bot.set(TRACE_DAYS=1)

    def call(route, body=None, name=bot.session, **query):
        result = bot.http(*route.format(id=name).split(), body, query=query)
        assert result.status == 200, (route, result.body)
        found[route] = sorted(result.body)
        return result

    call("POST /chat", {"session_id": bot.session, "prompt": "Tell me a story"})
    call("POST /sessions/{id}/messages", {"messages": [entry("human", "Hi"), entry("ai", "Yes")]})
    for part in ("messages", "inbox", "overview", "traces", "trace"):
        call(f"GET /sessions/{{id}}/{part}")
    call("DELETE /sessions/{id}")
    call("POST /uploads", FILE)
    document = call("POST /documents", {"name": "key.txt", "shared": True, **FILE})["id"]
    call("GET /documents/{id}", name=document)
    call("DELETE /documents/{id}", name=document)
    call("POST /robot", {"direction": "left"})
    call("POST /diagnostics")
    call("POST /upkeep")
    for part in (
        "sessions",
        "documents",
        "usage",
        "robots",
        "robot",
        "plugins",
        "version",
        "health",
    ):
        call(f"GET /{part}")
    for route, event in {
        "GET /": http_event("GET", "/", headers={}),
        "POST /slack/events": slack.signed(slack.event("Hello")),
        "POST /callback": line.signed(line.event("Hello", channels.user)),
    }.items():
        function = "ChatFunction" if route == "GET /" else "WebhookFunction"
        assert channels.as_function(function, event)["statusCode"] == 200, route
        found[route] = []
    channels.work()
    return found


def commands(bot):
    return sorted(set(re.findall(r"(?<!\w)/[a-z]+", bot.ask("/help"))))


def tool_arguments(channels, site):
    """The schema of each built-in tool, as a task with everything switched on is offered it."""
    bot = channels.bot
    paths = {f"/{n}": {"get": {}} for n in range(2)}
    bot.set(WOLFRAM_APP_ID="id", WORKSHOP_FUNCTION="f", PLUGINS=site.publish(paths), MAX_TOOLS=1)
    bot.set(MODEL_PROVIDER="openai")  # A server that may be llama.cpp is spared some limits.
    bot.http("POST", "/documents", {"name": "key.txt", "shared": True, **FILE})
    bot.http("GET", "/robots")  # The bot learns that the robot has a camera and a voice.
    bot.ask("/task Anything")
    channels.work()
    tools = bot.model.last_tools
    return {name: tools[name]["parameters"] for name in tools if not name.startswith("demo_")}
