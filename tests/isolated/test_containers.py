"""`make invoke` for real: the Dockerfile, the SAM CLI and a Docker engine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import Workbench
from tests.fakes import mcp_server
from tests.fakes.model import calls, relay, says
from tests.fakes.wheels import tiny_wheel
from tests.support import ROOT, program

OWN_TOOL = """
import tiny
from langchain.tools import tool

@tool
def word() -> str:
    "Give a word."
    return tiny.WORD
"""


def recall(body):
    return says("Zorimo, as I said." if "Zorimo" in json.dumps(body) else "No idea.")


@pytest.fixture(scope="module")
def image():
    subprocess.run(["make", "build"], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    built = (ROOT / ".aws-sam" / "build" / "template.yaml").read_text()
    return built.partition("ImageUri:")[2].split()[0]


def test_make_invoke_searches_remembers_and_moves(image, tmp_path, outside_settings, fake_model):
    fake_model.script(calls("search", query="pm"), recall, recall)
    done = Workbench(ROOT, outside_settings, "make").run("invoke", f"DATA={tmp_path}")
    assert done.returncode == 0, done.stderr
    replies = [line for line in done.stdout.splitlines() if line.startswith("200 ")]
    assert replies[:2] == ["200 Zorimo, as I said."] * 2
    assert "右を向きました" in replies[2]
    assert len(replies) == len(list((ROOT / "events").glob("*.json")))


def test_a_container_gets_this_computers_zone(image, tmp_path, outside_settings, fake_model):
    (event := tmp_path / "event.json").write_text('{"session_id": "s", "prompt": "A zone, please"}')
    fake_model.script(calls("get_date_time"), relay)
    make = Workbench(ROOT, outside_settings | {"TZ": "America/New_York", "TIMEZONE": ""}, "make")
    done = make.run("invoke", f"DATA={tmp_path}/data", f"EVENTS={event}")
    assert "America/New_York" in done.stdout, done.stdout + done.stderr


def test_an_owners_tool_with_its_package_and_an_mcp_command_run_in_the_image(
    tmp_path, outside_settings, fake_model
):
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path], check=True)
    (plugins := tmp_path / "plugins").joinpath("tiny-1-py3-none-any.whl").write_bytes(tiny_wheel())
    (plugins / "requirements.txt").write_text("./plugins/tiny-1-py3-none-any.whl")
    (plugins / "mine.py").write_text(OWN_TOOL)
    shutil.copy(mcp_server.__file__, plugins / "server.py")
    (tmp_path / "event.json").write_text('{"session_id": "s", "prompt": "A word, please"}')
    sam = ROOT / ".venv" / "sam" / "bin" / "sam"
    build = [sam, "build", "--parameter-overrides", f"BaseImage={os.environ['BASE_IMAGE']}"]
    subprocess.run(build, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)

    server = {"notes": {"command": "python", "args": ["plugins/server.py"]}}
    own = {"PLUGINS": "plugins/mine.py", "MCP_SERVERS": json.dumps({"mcpServers": server})}
    bench = Workbench(tmp_path, outside_settings | own)
    bench.env["PATH"] = f"{Path(sys.executable).parent}:{bench.env['PATH']}"
    assert bench.run("plugins").returncode == 0  # A cold function then knows the server's tools.
    fake_model.script(calls("word"), calls("notes_divide", a=1, b=4), says("Both."))
    done = bench.run("invoke", "--sam", sam, "event.json")
    assert "200 Both." in done.stdout, done.stderr
    results = [m["content"] for m in fake_model.last["messages"] if m["role"] == "tool"]
    assert results == ["small", "0.25"]


def test_the_image_runs_read_only_as_an_unprivileged_user(image, bench, fake_model):
    fake_model.script(calls("search", query="pm"), calls("look", direction="up"), recall)
    script = (
        "import os, sys, lambda_function as f;"
        "print(f.handler({'session_id': 's', 'prompt': 'hi'})['body']);"
        "cached = [m.__cached__ for m in list(sys.modules.values()) if 'site-packages' in"
        " str(vars(m).get('__cached__')) or 'task' in str(vars(m).get('__cached__'))];"
        "print(len(cached) > 500, all(map(os.path.exists, cached)))"
    )
    with bench.serve() as (_, client):
        env = [f"--env={name}={value}" for name, value in bench.parameters().items()]
        options = ["--rm", "--read-only", "--user=993", "--network=host", "--entrypoint=python"]
        command = [program("docker"), "run", *options, *env, image, "-c", script]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ)
        assert done.stdout.splitlines()[-2:] == ["Zorimo, as I said.", "True True"], done.stderr
        assert client.head()["tilt"] == -90
