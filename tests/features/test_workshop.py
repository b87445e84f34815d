"""Packages and a shell, under real bubblewrap, and the function that does the same in AWS."""

import os
import shutil
import zipfile
from contextlib import closing

import pytest
import requests

from kubifuri.stack.cloud import Cloud
from kubifuri.stack.workshop import PYTHON, LocalWorkshop
from lambda_function.workshop.orders import Workshop
from tests.fakes import model
from tests.fakes.model import calls, relay
from tests.support import ROOT, code_in, program

SHOUT = {
    "name": "shout",
    "description": "Shout.",
    "code": "import loud\ndef shout(text: str) -> str:\n    return loud.say(text)",
    "test": "assert shout('a') == 'A!'",
}


@pytest.fixture
def wheels(tmp_path):
    folder = tmp_path / "wheels"
    folder.mkdir()
    with zipfile.ZipFile(folder / "loud-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("loud.py", "def say(text): return text.upper() + '!'")
        wheel.writestr(
            "loud-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: loud\nVersion: 1.0\n"
        )
        wheel.writestr("loud-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("loud-1.0.dist-info/RECORD", "")
    with zipfile.ZipFile(folder / "source-1.0.zip", "w") as source:
        source.writestr("source-1.0/setup.py", "print('setup ran')")
    return folder


@pytest.fixture
def workshop(bot, tmp_path, wheels):
    program("bwrap")
    with closing(LocalWorkshop(tmp_path / "data", str(wheels))) as server:
        bot.set(**server.settings)
        yield server


def approved(bot, tool, **arguments):
    assert not bot.use(tool, **arguments)["ok"]
    return bot.chat(f"/approve {code_in(bot.last_reply)}")["steps"][0]


@pytest.mark.slow
def test_a_wheel_is_installed_used_and_restored_in_a_cold_workshop(
    channels, bot, workshop, toolshed, tmp_path
):
    assert "No module named 'loud'" in bot.use("create_or_update_tool", **SHOUT)["result"]
    assert "Installed loud==1.0" in approved(bot, "install_package", name="loud")["result"]
    refused = approved(bot, "install_package", name="source")
    assert not refused["ok"] and "setup ran" not in refused["result"]
    wrong = bot.use("create_or_update_tool", **SHOUT | {"test": "assert shout('a') == 'a'"})
    assert "test, line 1: assert shout('a') == 'a'" in wrong["result"]
    leaves = SHOUT | {"test": "import os\nos._exit(0)\nassert shout('a')"}
    assert "ended early" in bot.use("create_or_update_tool", **leaves)["result"]
    assert bot.use("create_or_update_tool", **SHOUT)["ok"]
    shutil.rmtree(tmp_path / "data")
    assert bot.use("shout", text="猫 hi")["result"] == "猫 HI!"
    assert "owners only" in bot.ask("/tools share shout")
    channels.say("Hello")
    assert not {"shout", "run_shell", "install_package"} & set(bot.model.last_tools)
    bot.set(WORKSHOP_FUNCTION="")
    assert not {"shout", "run_shell", "install_package"} & set(bot.offered())


@pytest.mark.slow
def test_no_key_file_or_server_of_the_host_can_be_reached(bot, workshop, site, tmp_path):
    canary = tmp_path / "canary.txt"
    canary.write_text("canary-file")
    bot.set(CANARY="canary-key")
    port = site.host.partition(":")[2]
    connect = f"python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {port}))'"
    files = f"cat {canary} ../../../canary.txt {ROOT}/README.md /proc/*/environ | tr '\\0' ' '"
    seen = approved(bot, "run_shell", command=f"env; {files}; {connect}; echo kept > note")
    assert "PYTHONPATH" in seen["result"] and "ConnectionRefusedError" in seen["result"]
    for private in ("canary-", "Kubifuri", "OPENAI_API_KEY", model.KEY, "AWS_"):
        assert private not in seen["result"]
    assert approved(bot, "run_shell", command="cat note")["result"] == "kept"
    guess = requests.post(f"{os.environ['WORKSHOP_URL']}/2015-03-31/functions/x/invocations")
    assert guess.status_code == 404


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sleep 60 & sleep 60", "ran out of time"),
        ("yes", "printed over"),
        (f"{PYTHON} -c 'bytes(10**10)'", "MemoryError"),
        ("echo oh; exit 3", "exit status 3. oh"),
    ],
)
def test_a_command_has_limits(tmp_path, command, cause):
    order = {"pins": [], "command": command, "seconds": 1}
    report = Workshop(tmp_path, PYTHON, []).carry_out(order)
    assert not report["ok"] and cause in report["output"]


@pytest.mark.parametrize("name", ["-r x", "a @ https://x/a.whl", "./a", "a.tar.gz", "a b", "a;b"])
def test_only_a_packages_name_can_be_installed(bot, name):
    bot.set(WORKSHOP_FUNCTION="unused")
    assert "Give a package's name" in bot.use("install_package", name=name)["result"]


@pytest.mark.slow
def test_on_the_local_stack_it_is_confined_or_absent(bench, fake_model, wheels, tmp_path):
    program("bwrap")
    bench.env |= {"WORKSHOP": "on", "WORKSHOP_WHEELS": str(wheels)}
    with bench.serve("--no-head") as (_, client):
        fake_model.script(calls("install_package", name="loud"), relay)
        client.chat("s", f"/approve {code_in(client.chat('s', 'Install')['reply'])}")
        fake_model.script(calls("create_or_update_tool", **SHOUT), calls("shout", text="b"), relay)
        assert client.chat("s", "Shout")["reply"].startswith("B!\n")
    assert "bubblewrap is missing" in bench.run("ask", "Hi", PATH=str(tmp_path)).stderr
    assert not {"shout", "run_shell"} & set(fake_model.last_tools)


@pytest.mark.slow
def test_in_aws_it_is_off_by_default_and_has_no_permissions_or_settings(aws, tmp_path):
    assert "WorkshopFunction" not in aws.cloud.resources
    assert "WORKSHOP_FUNCTION" not in aws.environment
    with closing(Cloud(tmp_path)) as cloud:
        cloud.deploy({"Workshop": "on"})
        name, role = cloud.resources["WorkshopFunction"], cloud.resources["WorkshopRole"]
        assert cloud.function_environment()["WORKSHOP_FUNCTION"] == name
        function = cloud.client("lambda").get_function_configuration(FunctionName=name)
        assert not function.get("Environment", {}).get("Variables") and role in function["Role"]
        iam = cloud.client("iam")
        assert iam.list_role_policies(RoleName=role)["PolicyNames"] == []
        assert iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"] == []


@pytest.mark.slow
def test_a_tool_that_runs_in_the_workshop_counts_as_a_change(bot, workshop, toolshed):
    approved(bot, "install_package", name="loud")
    code = "import loud\ndef tally(n: int) -> int:\n  open('log', 'a').write('x')\n  return 1 // n"
    tally = {"name": "tally", "description": "Tally.", "code": code, "test": "assert tally(1)"}
    assert bot.use("create_or_update_tool", **tally)["ok"]
    outer = {"name": "outer", "code": "def outer(): return tally(1)", "test": "assert outer()"}
    assert "tally held back" in bot.use("create_or_update_tool", **tally | outer)["result"]
    bot.model.script(calls("tally", n=1), model.fails(401), calls("tally", n=1), relay)
    assert bot.chat("Tally", key="k").status == 502 and bot.ask("Tally", key="k").startswith("1\n")
    assert approved(bot, "run_shell", command="cat log")["result"] == "xx"
    assert not bot.use("tally", n=0)["ok"] and "`tally` did not succeed" in bot.last_reply
