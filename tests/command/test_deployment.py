"""The template, and the commands for a deployed stack, with the emulator as the account."""

import json
import tomllib

import pytest

from kubifuri.aws.pushing import left_from_another_server
from tests.commands import Workbench
from tests.fakes.model import fails, finds_the_locker
from tests.support import unique

pytestmark = pytest.mark.slow


@pytest.fixture
def owner(account, tmp_path):
    return Workbench(tmp_path, account.access)


def secret(account):
    found = account.client("secretsmanager").get_secret_value(SecretId=account.resources["Secret"])
    return json.loads(found["SecretString"])


def test_push_merges_and_keeps_the_generated_token(account, owner):
    token = secret(account)["API_TOKEN"]
    assert len(token) == 40
    assert "secrets push" in owner.run("status").stdout
    (owner.folder / "me.txt").write_text("A cat.")
    (owner.folder / ".env").write_text(
        "OPENAI_API_KEY=sk-private\nPERSONA=me.txt\nAPI_TOKEN=\nLOCAL_MODEL=a/b\nOTHER=1"
    )
    done = owner.run("secrets", "push")
    assert "OPENAI_API_KEY" in done.stdout and "sk-private" not in done.stdout + done.stderr
    assert (
        secret(account).items()
        >= {"API_TOKEN": token, "OPENAI_API_KEY": "sk-private", "PERSONA": "A cat."}.items()
    )
    assert not {"LOCAL_MODEL", "OTHER"} & set(secret(account))
    assert owner.run("secrets", "token").stdout == f"{token}\n"
    owner.run("secrets", "unset", "PERSONA")
    assert "PERSONA" not in secret(account)


@pytest.mark.parametrize(
    ("pushed", "left"),
    [
        ({"OPENAI_API_KEY": "new"}, ["OPENAI_BASE_URL"]),
        ({"OPENAI_BASE_URL": "https://b.example"}, ["OPENAI_API_KEY"]),
        ({"OPENAI_BASE_URL": "https://b.example", "OPENAI_API_KEY": "new"}, []),
        ({"OPENAI_API_KEY": "old", "MODEL": "another"}, []),
    ],
)
def test_a_push_names_what_would_pair_a_key_with_another_server(pushed, left):
    before = {"OPENAI_BASE_URL": "https://a.example", "OPENAI_API_KEY": "old"}
    assert left_from_another_server(before, pushed) == left


def test_what_cannot_work_in_aws_is_not_pushed(owner):
    (owner.folder / ".env").write_text("OPENAI_BASE_URL=http://localhost:11434/v1")
    assert "Lambda cannot reach" in owner.run("secrets", "push").stderr
    (owner.folder / ".env").write_text("CALENDARS=webcal://example.org/a, school.ics")
    assert "cannot reach entry 2 of CALENDARS" in owner.run("secrets", "push").stderr
    assert "kubifuri deploy" in owner.run("status", "--stack", "other").stderr


def test_a_robot_is_added_ready_to_run_and_then_revoked(account, owner):
    assert owner.run("robot", "add", "pi").returncode == 0
    folder, iot = owner.folder / "robots" / "pi", account.client("iot")
    assert (folder / "private.key").stat().st_mode & 0o777 == 0o600
    assert tomllib.loads((folder / "robot.toml").read_text())["name"] == "pi"
    assert (folder / "device" / "kubifuri@.service").exists()
    assert secret(account)["ROBOT_NAME"] == "pi"
    assert "exists" in owner.run("robot", "add", "pi").stderr
    owner.run("robot", "add", "second")
    assert secret(account).items() >= {"ROBOT_NAME": "second", "ROBOT_NAMES": "pi,second"}.items()
    (owner.folder / ".env").write_text("ROBOT_NAMES=simulated, pi")
    owner.run("secrets", "push")
    assert secret(account)["ROBOT_NAMES"] == "pi,second"
    owner.run("robot", "remove", "second")
    assert secret(account).items() >= {"ROBOT_NAME": "pi", "ROBOT_NAMES": "pi"}.items()
    done = owner.run("robot", "remove", "pi")
    assert done.returncode == 0, done.stderr
    assert iot.list_things()["things"] == iot.list_certificates()["certificates"] == []
    assert "ROBOT_NAME" not in secret(account)
    assert "letters" in owner.run("robot", "add", "../up").stderr


def test_the_roles_are_really_enforced_in_this_suite(bot):
    """Every other test runs under them, which is what shows that they allow enough."""
    bot.set(SESSION_TABLE=bot.table("RobotTable"))
    assert "role may not use" in bot.chat("hi").message


def checks(bot):
    return {
        c["name"]: (c["status"], c["message"]) for c in bot.http("POST", "/diagnostics")["checks"]
    }


def test_diagnostics_pass_on_a_sound_stack_and_change_nothing(bot):
    bot.set(DISABLED_TOOLS="look")
    moves, bot.model.otherwise = bot.moves, finds_the_locker
    found = checks(bot)
    assert [found[name][0] for name in ("tables", "model", "search", "robot")] == ["ok"] * 4
    assert (bot.item("diagnostics"), bot.moves) == (None, moves)


def test_diagnostics_name_the_cure_for_each_fault(bot):
    bot.model.otherwise = fails(404)
    bot.set(SERPAPI_API_KEY="wrong", ROBOT_NAME=unique(), SESSION_TABLE="gone")
    found = checks(bot)
    cures = {
        "model": "Check MODEL",
        "search": "SERPAPI_API_KEY",
        "robot": "journalctl",
        "tables": "gone",
    }
    for name, cure in cures.items():
        assert found[name][0] == "fault" and cure in found[name][1]


def test_doctor_on_the_local_stack(bench, fake_model):
    fake_model.otherwise = finds_the_locker
    done = bench.run("doctor", SERPAPI_API_KEY="")
    assert done.returncode == 0, done.stdout
    assert "✓ robot" in done.stdout and "Off. Set SERPAPI_API_KEY" in done.stdout
    broken = bench.run("doctor", TIMEZONE="Mars")
    assert broken.returncode == 1 and "✗ settings TIMEZONE" in broken.stdout


def test_diagnostics_try_the_channels(channels, bot):
    assert "no owner yet" in checks(bot)["slack"][1]
    bot.set(SLACK_SIGNING_SECRET="", ChannelAccessToken="wrong")
    found = checks(bot)
    assert found["slack"] == ("fault", "Set SLACK_SIGNING_SECRET.")
    assert "LINE refused" in found["line"][1]
