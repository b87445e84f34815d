"""The functions that an owner puts on a robot."""

import json
import time
from contextlib import closing

import pytest

from device.errors import DeviceError
from device.protocol import Command, Kind, command_topic, report_topic
from device.tools import Tools
from kubifuri.stack.head import start_head
from tests.device.test_eyes import load
from tests.fakes.model import calls, fails, says
from tests.support import ROOT, eventually, unique

CODE = """
from typing import Literal

def blink(colour: Literal["red", "green"], times: int | None = 1) -> dict:
    "Blink the LED."
    with open(__file__ + ".log", "a") as log:
        print(colour, file=log)
    return {"回": times}

async def temperature() -> float:
    "Read the thermometer."
    raise OSError("no sensor")
"""


@pytest.fixture(scope="module")
def robot(aws, tmp_path_factory):
    data, name = tmp_path_factory.mktemp("tools"), unique("pi")
    (data / "tools.py").write_text(CODE)
    with closing(start_head(aws.cloud, data, name, tools=str(data / "tools.py"))) as child:
        child.wait_until(lambda: "Online" in child.output())
        yield name, data / "tools.py.log"


@pytest.fixture
def blinks(bot, robot):
    name, log = robot
    bot.set(ROBOT_NAME=name)
    log.write_text("")
    return lambda: log.read_text().split()


def test_they_are_offered_to_owners_and_their_results_and_failures_come_back(channels, bot, blinks):
    assert bot.use("blink", colour="red", times=2)["result"] == '{"回": 2}'
    assert not bot.use("blink", colour="blue")["ok"] and blinks() == ["red"]
    assert "line 12: OSError: no sensor" in bot.use("temperature")["result"]
    channels.say("What can you do?")
    assert "blink" not in bot.model.last_tools
    bot.set(ROBOT_NAMES="tester")
    assert any(name.endswith("_blink") for name in bot.offered())


def test_a_command_that_is_delivered_twice_runs_once(bot, robot, blinks):
    iot, now = bot.aws.cloud.client("iot-data"), time.time()
    for colour in ("red", "green"):
        call = {"kind": Kind.CALL, "name": "blink", "args": {"colour": colour}}
        command = Command(id=unique(colour), sent_at=now, expires_at=now + 60, **call)
        for _ in range(2):  # At once, and again when it has ended.
            for _ in range(2):
                iot.publish(topic=command_topic(robot[0]), qos=1, payload=command.encode())
            eventually(
                lambda c=command: c.id in bot.table_text("RobotTable", report_topic(robot[0]))
            )
    assert blinks() == ["red", "green"]


def test_a_message_that_is_tried_again_calls_once(bot, blinks):
    blink = calls("blink", colour="red")
    bot.model.script(blink, fails(400), blink, says("Blinked."))
    assert bot.chat("Blink", key="k").status == 502
    assert bot.chat("Blink", key="k")["steps"][0]["ok"] and blinks() == ["red"]


def test_the_example_is_announced_with_what_is_shared(tmp_path):
    file = json.dumps(str(ROOT / "examples" / "robot_tools.py"))
    tools = Tools(load(tmp_path, f'tools = {file}\nshared_tools = ["set_lamp"]'))
    shared = {each["name"]: each["shared"] for each in json.loads(tools.announcement)}
    assert shared == {"free_disk_space": False, "set_lamp": True}


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("\nimport not_there", "line 2: ModuleNotFoundError"),
        ("def f(:", "line 1"),
        ("def f(): pass", "f needs a docstring"),
        ("def f(a): 'Do.'", "In f, a needs a type"),
        ("def _f(): 'Do.'", "must define 1 to 20 functions"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, code, why):
    (tmp_path / "tools.py").write_text(code)
    with pytest.raises(DeviceError, match=why):
        Tools(load(tmp_path, 'tools = "tools.py"'))
