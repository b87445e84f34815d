"""What users' programs can depend on, as plain data."""

import re
import subprocess
import sys

import typer
from cfnlint.decode import cfn_yaml

from tests.support import ROOT
from workbench.cli import app
from workbench.envfile import NAMES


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
    }


def tool_arguments(channels, site):
    """The schema of each built-in tool, as a task with everything switched on is offered it."""
    bot = channels.bot
    paths = {f"/{n}": {"get": {}} for n in range(2)}
    bot.set(WOLFRAM_APP_ID="id", WORKSHOP_FUNCTION="f", PLUGINS=site.publish(paths), MAX_TOOLS=1)
    bot.set(MODEL_PROVIDER="openai")  # A server that may be llama.cpp is spared some limits.
    bot.ask("/task Anything")
    channels.work()
    tools = bot.model.last_tools
    return {name: tools[name]["parameters"] for name in tools if not name.startswith("demo_")}
