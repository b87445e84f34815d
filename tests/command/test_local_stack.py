import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from kubifuri import envfile, inbox, project
from kubifuri.client import Client
from kubifuri.errors import CommandError
from tests.fakes.model import calls, says
from tests.support import ROOT, eventually


@pytest.mark.slow
def test_chat_reads_piped_input_and_shows_tools_and_pose(bench, fake_model):
    fake_model.script(calls("search", query="pm"), says("\x1b[2J[red]Zorimo"))
    lines = "\ufeff/help\r\n右を向いて\n\nWho?\n/new\nAgain\n/exit\nnever sent\n"
    done = bench.run("chat", stdin=lines, AWS_PROFILE="real-account")
    assert done.returncode == 0, done.stderr
    for shown in (
        "/new ",
        "head: (-90, 0)",
        'search {"query":"pm"}',
        "bot> [2J[red]Zorimo",
        "Re: Again",
    ):
        assert shown in done.stdout
    assert len(fake_model.last["messages"]) == 2
    bench.ask("After a restart")
    assert "Again" in fake_model.last_prompt and "Who?" not in fake_model.last_prompt


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_an_answered_turn_survives_kill_9_and_no_child_does(bench, fake_model):
    with bench.serve() as (process, client):
        children = psutil.Process(process.pid).children(recursive=True)
        sockets = [c for child in children for c in child.net_connections() if c.status == "LISTEN"]
        assert len(children) == 3
        assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}
        client.chat("a", "look left")
        client.chat("a", "My name is Aki. " + "語" * 20_000)
        process.kill()
        eventually(lambda: not any(map(alive, children)))
    with bench.serve() as (_, client):
        assert client.head() == {"pan": 90, "tilt": 0, "moves": 1}
        client.chat("a", "Who am I?")
        assert "Aki" in fake_model.last_prompt
        assert len(list(client.messages("a"))[4]["data"]["content"]) == 20_016
    assert not (bench.data / "env.json").exists()


def test_the_emulator_lets_go_of_connections_that_were_closed(aws):
    emulator = psutil.Process(aws.cloud.child.process.pid)
    before, signed = emulator.num_fds(), {"Authorization": f"Credential={aws.cloud.key}/"}
    for _ in range(50):
        assert requests.get(f"{aws.cloud.url}/_ministack/health", headers=signed).ok
    eventually(lambda: emulator.num_fds() < before + 10, seconds=5)


@pytest.mark.slow
def test_other_commands_and_processes_share_a_running_stack(bench):
    with bench.serve("--no-head") as (_, client):
        assert "did not answer" in bench.ask("look right", "--session", "s")["reply"]
        assert client.head()["moves"] == 0
        second = bench.run("serve", "--port", "0")
        assert second.returncode == 1 and "already running" in second.stderr
        remote = bench.run(
            "ask", "Hi", "--session", "s", "--url", client.url, API_TOKEN=client.token
        )
        assert remote.stdout == "Re: Hi\n"
        script = "import lambda_function as f; f.handler({'session_id': 's', 'prompt': 'Apart'})"
        subprocess.run([sys.executable, "-c", script], env=bench.parameters(), cwd=ROOT, check=True)
        assert list(client.messages("s"))[-1]["data"]["content"] == "Re: Apart"
        assert (bench.data / "env.json").stat().st_mode & 0o077 == 0
        assert requests.get(f"{client.url}/local/state").status_code == 401
        from_a_page = {"Origin": "https://example.org"}
        assert (
            requests.post(bench.parameters()["AWS_ENDPOINT_URL"], headers=from_a_page).status_code
            == 403
        )


@pytest.mark.slow
def test_two_commands_at_once_on_one_folder_both_keep_their_turns(bench, fake_model):
    with ThreadPoolExecutor(2) as pool:
        assert [body["reply"] for body in pool.map(bench.ask, ["one", "two"])] == [
            "Re: one",
            "Re: two",
        ]
    assert len(fake_model.last["messages"]) == 4


@pytest.mark.slow
def test_failures_are_one_plain_line(bench):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = bench.run("serve", "--port", taken.getsockname()[1])
    assert "--port" in busy.stderr
    assert "TIMEZONE must be" in bench.run("ask", "hi", TIMEZONE="Mars").stderr
    bad_key = bench.run("ask", "hi", "--json", OPENAI_API_KEY="wrong")
    assert (bad_key.returncode, json.loads(bad_key.stdout)["error"]["code"]) == (1, "model_bad_key")
    (bench.data / "tables.sqlite").write_text("damaged" * 100)
    assert "left as it is" in bench.run("ask", "hi").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_env_files_as_people_write_them(tmp_path, encoding, newline):
    lines = [
        "MODEL = gpt-x # mine",
        "",
        "# note",
        "export TIMEZONE='Asia/Taipei'  ",
        'PERSONA="猫',
        '$HOME ${X}"',
        "API_TOKEN=",
    ]
    (tmp_path / ".env").write_bytes(newline.join(lines).encode(encoding))
    expected = {"MODEL": "gpt-x", "TIMEZONE": "Asia/Taipei", "PERSONA": "猫\n$HOME ${X}"}
    assert envfile.user_settings(tmp_path / ".env") == expected


@pytest.mark.parametrize(
    "line",
    [
        "OPENAI_API_KEY: sk-private",
        'OPENAI_API_KEY="sk-private',
        "sk-private",
        "OPENAI_API_KEY＝sk-private",
    ],
)
def test_a_bad_env_line_is_named_but_not_shown(tmp_path, line):
    (tmp_path / ".env").write_text(f"MODEL=x\n\n{line}\n")
    with pytest.raises(CommandError, match="line 3") as error:
        envfile.read(tmp_path / ".env")
    assert "sk-private" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("SERP_API_KEY", "Did you mean SERPAPI_API_KEY?"),
        (
            "ANTHROPIC_API_KEY",
            "OPENAI_BASE_URL=https://api.anthropic.com/v1, the key as OPENAI_API",
        ),
        ("OLLAMA_HOST", "OPENAI_BASE_URL=http://localhost:11434/v1 and the model's name as MODEL"),
        ("OPENAI_API_BASE", "Did you mean OPENAI_BASE_URL?"),
        ("MISTRAL_API_KEY", "A model's key goes into OPENAI_API_KEY"),
        ("AWS_PROFILE", "Export it in your shell"),
        ("COLOUR", "It is ignored"),
    ],
)
def test_a_name_that_is_not_read_gets_a_line_on_what_to_write(tmp_path, capsys, name, hint):
    (tmp_path / ".env").write_text(f"{name}=private\n")
    envfile.read(tmp_path / ".env")
    told = " ".join(capsys.readouterr().err.split())
    assert f"line 1: {name}" in told and hint in told and "private" not in told


@pytest.mark.slow
def test_score_counts_right_first_calls_and_runs_no_tool(bench, fake_model, fake_serpapi):
    fake_model.script(
        calls("look", direction="left"), calls("look", direction="down", degrees=20.0)
    )
    fake_model.script(calls("search", query="corner"))
    done = bench.run("score")
    assert done.returncode == 0, done.stderr
    rows = [line.split() for line in done.stdout.splitlines()]
    assert "en 3 / 20 10 / 20".split() in rows and "all 7 / 60 29 / 60".split() in rows
    assert len(fake_model.requests) == 60 and fake_serpapi.requests == []


@pytest.mark.parametrize(
    ("line", "value", "warned"),
    [
        ("PERSONA=You are robot #1 here", "You are robot #1 here", False),
        ("PERSONA= #1 robot", "#1 robot", False),
        ("PERSONA=あなたはロボット #1 です", "あなたはロボット #1 です", False),
        ("PERSONA=You are kind #old one", "You are kind", True),
        ("PERSONA=You are robot # 1 here", "You are robot", True),
        ('PERSONA="You are a cat" # mine', "You are a cat", False),
        ("PLUGINS=https://example.org #share", "https://example.org", True),
        ("MODEL=gpt-x # mine", "gpt-x", False),
    ],
)
def test_a_value_is_never_cut_at_a_hash_in_silence(tmp_path, capsys, line, value, warned):
    (tmp_path / ".env").write_text(f"{line}\n")
    assert list(envfile.read(tmp_path / ".env").values()) == [value]
    assert ("line 1" in capsys.readouterr().err) is warned


@pytest.mark.slow
def test_trace_shows_what_the_model_was_sent_until_it_is_erased(bench, fake_model):
    with bench.serve("--no-head"):
        assert "no trace" in bench.run("trace").stderr
        fake_model.script(calls("search", query="pm"), says("\x1b[2J[red]Zorimo"))
        session = bench.ask("Who?")["session_id"]
        shown = bench.run("trace").stdout
        for part in ("user> Who?", 'calls search {"query":"pm"}', "Call 2", "[2J[red]Zorimo"):
            assert part in shown
        assert shown.count("system> ") == 1 and "\x1b" not in shown

        bench.ask("Again")
        first, second = bench.run("trace", "--list").stdout.splitlines()
        assert first.endswith("Who?") and second.endswith("Again")
        exact = json.loads(bench.run("trace", first.split()[0], "--json").stdout)
        assert [c["request"] for c in exact["calls"]] == [r.json for r in fake_model.requests[:2]]

        assert bench.run("history", "erase", session).returncode == 0
        assert "has no traces" in bench.run("trace", "--list").stderr


@pytest.mark.slow
def test_a_tasks_file_is_saved_and_the_local_bot_is_named_beside_a_deployed_one(bench, fake_model):
    made = calls("make_file", name="notes.txt", text="Friday")
    fake_model.script(made, calls("task_completed", result="Here it is."))
    assert bench.run("task", "Write it down").returncode == 0
    assert "Friday" in (bench.folder / "kubifuri-files/notes.txt").read_text()
    assert json.loads((bench.data / inbox.INBOX_FILE).read_text())["default"] > time.time() - 600
    (bench.folder / "samconfig.toml").write_text("version = 0.1\n")
    assert "bot on this computer" in bench.run("history", "erase", "default").stderr


def test_a_reminder_that_rang_between_two_chats_is_shown_once_by_the_second(tmp_path, monkeypatch):
    def chat():
        shown, polled = [], len(polls)
        listener = inbox.Listener(Client("http://127.0.0.1", ""), "new", shown.append, file)
        eventually(lambda: len(polls) > polled + 4)
        listener.close()
        return [each["text"] for each in shown]

    def messages(_, session, after):
        polls.append(session)
        return [each for each in rung if session == "old" and each["time"] > after]

    file, polls, rung = tmp_path / "inbox.json", [], []
    monkeypatch.setattr(inbox, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(inbox, "START_SECONDS", 0)
    monkeypatch.setattr(Client, "inbox", messages)
    monkeypatch.setattr(Client, "own_reminders", lambda *_: [] if rung else [{"session_id": "old"}])
    assert chat() == []
    rung.append({"time": time.time(), "text": "⏰ tea"})
    assert (chat(), chat()) == (["⏰ tea"], [])


def test_init_adds_what_a_gitignore_lacks(tmp_path):
    (ignored := tmp_path / ".gitignore").write_text("dist/\n.env")
    project.start_in(tmp_path)
    assert ignored.read_text().split() == ["dist/", *project.IGNORED]
