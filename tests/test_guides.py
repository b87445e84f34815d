"""The guides work when their code blocks are followed in order.

An `sh` block is run, `ini` goes into .env, `python` into the plugin and `toml` into robot.toml.
In a `text` block, what follows `you>` is said to the bot, and other lines must have been printed.
"""

import json
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, closing
from datetime import date

import pytest
import requests

from device import config as configuration
from kubifuri.stack.cloud import Cloud, iot_host
from tests.commands import Workbench
from tests.fakes import line, model, slack
from tests.fakes.model import calls, finds_the_locker, relay, says
from tests.pages import DOCS, blocks
from tests.support import eventually

GUIDES = DOCS / "guides"
DONE_ALREADY = ("make install", ". .venv/bin/activate")
# These need a Pi, root, a sound card, or the gateway that the emulator does not serve.
NOT_HERE = (
    *("ssh ", "scp ", "sudo ", "cd ~/kubifuri", "sh ~/kubifuri/"),
    *(".venv/bin/python -m device check", "kubifuri doctor --url "),
)
PLACEHOLDERS = {
    "sk-your-key": model.KEY,
    "your-channel-secret": line.SECRET,
    "your-access-token": line.TOKEN,
    "xoxb-your-token": slack.TOKEN,
    "your-signing-secret": slack.SECRET,
}


class Reader(ExitStack):
    """Does what a guide says, in an empty folder."""

    def __init__(self, folder, settings):
        super().__init__()
        self.folder, self.bench = folder, Workbench(folder, settings)
        self.running, self.screen = self.enter_context(ExitStack()), folder / "screen"
        self.printed, self.last = {}, ""

    def follow(self, page):
        files = {"ini": ".env", "python": "plugins/mine.py", "toml": "robots/mypi/robot.toml"}
        for kind, text in blocks(page):
            if kind in files:
                self.append(files[kind], text)
            else:
                for each in text.splitlines():
                    {"sh": self.run, "text": self.read}[kind](each.split("    # ")[0].strip())

    def append(self, name, text):
        for placeholder, value in PLACEHOLDERS.items():
            text = text.replace(placeholder, value)
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            file.write(f"\n{text}")

    def run(self, command):
        if command == "make run":
            self.start("chat")
        elif command.startswith("kubifuri ") and not command.startswith(NOT_HERE):
            if command == "kubifuri doctor":  # The guide has the reader leave the chat first.
                self.running.close()
            self.note(command, self.bench.run(*shlex.split(command)[1:]))
        elif not command.startswith(DONE_ALREADY + NOT_HERE):
            assert command.startswith("echo "), f"The test does not know how to run {command}"
            subprocess.run(command, shell=True, cwd=self.folder, check=True)

    def start(self, *arguments):
        self.process = subprocess.Popen(
            [self.bench.program, *arguments],
            cwd=self.folder,
            env=self.bench.env,
            stdin=subprocess.PIPE,
            stdout=self.running.enter_context(self.screen.open("w")),
            stderr=subprocess.STDOUT,
        )
        self.running.enter_context(self.process)
        self.running.callback(self.process.terminate)
        eventually(lambda: "Console: " in self.screen.read_text(), 120)

    def read(self, text):
        if not text.startswith("you> "):
            assert text in self.last
        elif text.startswith("you> /approve "):  # With the code that the bot has just given.
            self.say(re.search(r"/approve \w+", self.last)[0])
        else:
            self.say(text.removeprefix("you> "))

    def say(self, text):
        """Type into the running chat, which echoes the line, answers and prompts again."""
        before = len(self.screen.read_bytes())
        self.process.stdin.write(f"{text}\n".encode())
        self.process.stdin.flush()

        def answer():
            shown = self.screen.read_bytes()[before:].decode(errors="replace")
            return re.search(rf"(?s){re.escape(text)}\n(.+)you> $", shown)

        self.last = self.printed[text] = eventually(answer, 60)[1]

    def note(self, command, done):
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        self.last = self.printed[command] = done.stdout


def page(name, without=None):
    text = (GUIDES / name).read_text()
    if without:
        text, count = re.subn(rf"(?ms)^### {without}\n.*?(?=^##)", "", text)
        assert count == 1
    return text


@pytest.fixture(scope="module")
def account(tmp_path_factory):
    with closing(Cloud(tmp_path_factory.mktemp("account"))) as cloud:
        cloud.deploy()
        yield cloud


def secret(account):
    found = account.client("secretsmanager").get_secret_value(SecretId=account.resources["Secret"])
    return json.loads(found["SecretString"])


@pytest.mark.slow
def test_on_a_laptop(tmp_path, outside_settings, fake_model):
    fake_model.script(
        calls("remember", fact="cat's name: Kinako"),
        says("Noted."),
        says("Kinako."),
        calls("search_documents", query="spare key"),
        relay,
    )
    fake_model.otherwise = finds_the_locker
    with Reader(tmp_path, outside_settings) as reader:
        reader.follow(page("laptop.md"))
    [answer] = (text for said, text in reader.printed.items() if said.startswith("kubifuri ask"))
    assert "blue flowerpot" in answer
    assert "✓ model" in reader.printed["kubifuri doctor"]
    assert "Kinako" in reader.printed["/memory"]  # After the restart.


@pytest.mark.slow
def test_your_own_tool(tmp_path, outside_settings, fake_model):
    fake_model.script(
        calls("days_until", day="2030-01-01"),
        relay,
        calls("add_to_diary", text="the first word"),
        says("It waits for you."),
    )
    with Reader(tmp_path, outside_settings) as reader:
        reader.follow(page("own-tool.md"))
    days = (date(2030, 1, 1) - date.today()).days
    assert f"bot> {days}\n" in reader.printed["How many days until 2030-01-01?"]
    assert (tmp_path / "diary.txt").read_text() == f"{date.today()}: the first word\n"


@pytest.mark.slow
def test_for_a_family(tmp_path, outside_settings, fake_model):
    with Reader(tmp_path, outside_settings) as reader:
        reader.follow(page("family.md").split("\n## 2.")[0])
        for _ in range(2):
            reader.follow(page("family.md").split("Now and then")[1].replace("~/", ""))
    assert (tmp_path / "family.zip").exists()
    shown = reader.printed["What's on the shopping list?"]
    assert "milk" in shown and "eggs" in shown and fake_model.requests == []
    assert "every Tuesday" in next(text for said, text in reader.printed.items() if "bins" in said)


class Deployer(Reader):
    def run(self, command):
        """The emulator has the stack already. tests/isolated deploys one with SAM and Docker."""
        if command == "make deploy":
            (self.folder / "samconfig.toml").write_text("version = 0.1\n")
            command = "kubifuri secrets push"
        super().run(command)


@pytest.mark.slow
def test_on_aws(tmp_path, account, fake_model):
    with Deployer(tmp_path, account.access) as reader:
        reader.follow(text := page("aws.md"))
    for label in re.findall(r"`(\w+'s \w+ URL|Console:)`", text):
        assert label in reader.printed["kubifuri status"]

    # The emulator runs no function, so a local stack answers with the settings that were pushed.
    with line.FakeLine() as fake_line, slack.FakeSlack() as fake_slack:
        fakes = {
            "OPENAI_BASE_URL": f"{fake_model.url}/v1",
            "LINE_API_URL": fake_line.url,
            "SLACK_API_URL": f"{fake_slack.url}/api",
        }
        (elsewhere := tmp_path / "elsewhere").mkdir()
        with Workbench(elsewhere, secret(account) | fakes).serve("--no-head") as (_, client):
            allow = re.search(r"`(/allow line:U123 owner)`", text)[1]
            for command in (allow, allow.replace("line:U123", "slack:U456")):
                client.chat("console", command)
            for event in (
                line.signed(line.event("/whoami", "U123")),
                slack.signed(slack.event("/whoami", channel="DU456", user="U456")),
            ):
                url = client.url + event["rawPath"]
                requests.post(url, event["body"].encode(), headers=event["headers"])
            for fake in (fake_line, fake_slack):
                assert "(owner)" in eventually(lambda fake=fake: fake.texts, 60)[-1]


class Builder(Reader):
    """The Pi is a process in the robot's folder, with simulated servos and the emulator's MQTT."""

    def run(self, command):
        if command == "kubifuri serve --lan":  # tests/isolated opens the network's port.
            self.start("serve", "--port", "0")
        elif command.endswith("-m device calibrate"):
            self.calibrate_and_start()
        else:
            super().run(command)

    def say(self, text):
        self.note(text, self.bench.run("chat", stdin=text))

    def calibrate_and_start(self):
        folder = self.folder / "robots" / "mypi"
        stack = self.bench.parameters()
        broker = stack["AWS_ENDPOINT_URL"].replace("http", "ws")
        (folder / "here.toml").write_text(
            f'name = "{configuration.load(folder / "robot.toml").name}"\nbroker = "{broker}"\n'
            f'websocket_host = "{iot_host(stack["AWS_ACCESS_KEY_ID"])}"\n'
        )
        command = [sys.executable, "-m", "device", "--config", "here.toml"]
        answers = ("y\n\n" + "y\n" * 10) * 2
        subprocess.run([*command, "calibrate"], cwd=folder, input=answers, text=True, check=True)
        log = self.enter_context((folder / "log").open("w"))
        self.callback(
            self.enter_context(subprocess.Popen(command, cwd=folder, stderr=log)).terminate
        )
        eventually(lambda: "Online" in (folder / "log").read_text(), 60)


def copying_lines(text):
    return [each.strip() for each in text.splitlines() if re.match(" *(ssh|scp) ", each)]


@pytest.mark.slow
def test_the_robot_at_home(tmp_path, outside_settings):
    with Builder(tmp_path, outside_settings) as reader:
        reader.follow(text := page("robot.md", without="With the bot on AWS"))
        japanese = [each for kind, each in blocks(page("robot.ja.md")) if "you> " in each]
        reader.follow(f"```text\n{japanese[0]}```")
    assert copying_lines(text) == copying_lines(next(iter(reader.printed.values())))
    config = configuration.load(tmp_path / "robots" / "mypi" / "robot.toml")
    assert (config.driver, config.host) == ("pantilthat", "mylaptop.local")
    assert config.eyes.upside_down and config.senses.ears and [*config.senses.voices]


@pytest.mark.slow
def test_the_robot_on_aws(tmp_path, account):
    registering = page("robot.md", without="With the bot on your computer").split("\n## 4.")[0]
    with Reader(tmp_path, account.access) as reader:
        reader.follow(registering)
    assert secret(account)["ROBOT_NAME"] == "mypi"
    assert configuration.load(tmp_path / "robots" / "mypi" / "robot.toml").driver == "pantilthat"


def test_the_japanese_guide_has_the_same_commands_and_settings():
    def steps(name):
        found = (text for kind, text in blocks(page(name)) if "you> " not in text)
        return [re.sub(r" +# .*", "", text) for text in found]

    assert steps("robot.ja.md") == steps("robot.md")
