"""Several robots: which one is meant, and who may use which."""

import time
from contextlib import closing

import pytest

from device.protocol import Event, Report, Status, report_topic
from kubifuri.stack.head import head_state, start_head
from tests.fakes.model import calls, says
from tests.support import unique


@pytest.fixture(scope="module")
def second(aws, tmp_path_factory):
    data = tmp_path_factory.mktemp("second")
    with closing(start_head(aws.cloud, data, "tester2")) as robot:
        robot.wait_until(lambda: "Online" in robot.output())
        yield data


@pytest.fixture
def moves(bot, second):
    """How often the default robot and the other have moved since the test began."""
    bot.set(ROBOT_NAMES="tester2, tester")
    before = bot.moves, head_state(second)["moves"]
    return lambda: (bot.moves - before[0], head_state(second)["moves"] - before[1])


@pytest.mark.parametrize(
    ("words", "moved"),
    [
        ("look left", (1, 0)),
        ("tester, look left", (1, 0)),
        ("Tester2, look left", (0, 1)),
        ("hey tester2 look left", (0, 1)),
        ("look left, tester2", (0, 1)),
        ("tester2、右を向いて", (0, 1)),
        ("ｔｅｓｔｅｒ２右を向いて", (0, 1)),
    ],
)
def test_a_reflex_moves_the_robot_that_is_named_or_else_the_default(bot, moves, words, moved):
    result = bot.chat(words)
    assert (result["via"], moves()) == ("reflex", moved)
    assert result["reply"].startswith("tester2: " if moved[1] else "tester: ")


def test_the_model_can_move_each_in_one_turn_and_no_other(bot, moves):
    nudges = [
        calls("look", direction="left", degrees=1, robot=n) for n in ("tester", "tester2", "x")
    ]
    bot.model.script(*nudges, says("So."))
    assert [step["ok"] for step in bot.chat("All of you, move")["steps"]] == [True, True, False]
    assert moves() == (1, 1)


def test_whoever_is_in_a_room_moves_and_sees_through_only_its_robot(channels, moves):
    def hear(text):
        event = Event(id=unique(), kind="heard", text=text, sent_at=time.time(), language="en")
        channels.as_function(
            "WebhookFunction", {**vars(event), "v": 1, "kubifuri_robot": "tester2"}
        )
        channels.work()
        return channels.bot.contents("robot:tester2")

    hear("look up")
    assert hear("tester, look up")[-1] == "Only my owners can move my head." and moves() == (0, 1)
    channels.bot.model.script(calls("take_photo", robot="tester"), calls("take_photo"), says("So."))
    said = "\n".join(hear("What is there?"))
    assert "Input should be one of: tester2." in said and "tester2: Photo 1 was taken" in said


def test_the_routes_list_them_and_take_a_name(bot, moves):
    bot.set(ROBOT_NAMES="tester2,never")
    parts = ["head", "voice", "ears", "eyes"]
    assert bot.http("GET", "/robots")["robots"] == [
        {"name": "tester2", "online": True, "has": parts},
        {"name": "never", "online": False, "has": []},
        {"name": "tester", "online": True, "has": parts},
    ]
    assert bot.http("POST", "/robot", {"direction": "up", "robot": "tester2"})["tilt"] == -90
    assert bot.http("POST", "/robot", {"direction": "up", "robot": ["x"]}).status == 404
    assert moves() == (0, 1) and bot.http("GET", "/robot")["name"] == "tester"


def test_the_model_is_offered_an_owners_gestures_and_only_the_parts_that_are_there(bot):
    bot.set(ROBOT_NAME=(name := unique()))
    hello = Report(
        id="presence", status=Status.ONLINE, pan=0, tilt=0, clock=1, gestures=("お辞儀",)
    )
    bot.aws.cloud.client("iot-data").publish(topic=report_topic(name), payload=hello.encode())
    assert not {"take_photo", "follow_face", "speak"} & {*bot.offered()}
    [gesture] = [
        t["function"] for t in bot.model.last["tools"] if t["function"]["name"] == "gesture"
    ]
    assert gesture["parameters"]["properties"] == {
        "name": {"enum": ["nod", "shake", "look_around", "お辞儀"], "type": "string"}
    }


def test_stop_with_no_name_reaches_every_robot(bot, moves):
    assert bot.ask("stop looking at me").count("stopped following") == 2
    assert [step["args"] for step in bot.chat("stop")["steps"]] == [
        {"robot": "tester2"},
        {"robot": "tester"},
    ]
    assert len(bot.chat("tester2, stop")["steps"]) == 1


def test_the_api_brings_no_other_robots_view_into_a_rooms_session(bot, moves):
    bot.model.script(calls("take_photo", robot="tester"), says("I see a bedroom."))
    assert bot.ask("See?", session="robot:tester2", console=True) == "I could not take that photo."


def test_no_other_robot_stands_in_for_one_that_cannot_see(bot, moves):
    bot.set(ROBOT_NAME=(name := unique("blind")))
    bot.model.script(says("I cannot."), calls("take_photo"), calls("take_photo", robot="tester"))
    assert bot.chat("Send me a photo every day at noon")["via"] == "model"
    assert "I could not take that photo." in bot.ask(f"{name}, what do you see?")
    assert bot.ask("look left").startswith(f"{name}: The robot did not answer")
