import json
import time

import pytest

from device.protocol import Command, Report, Status, report_topic
from tests.fakes.aws_proxy import aws_error
from tests.fakes.model import calls, says, together
from tests.support import eventually, head_reflex, outside_data, unique


@pytest.mark.parametrize(
    ("text", "pose"),
    [
        ("右を向いて", (-90, 0)),
        ("左下を向いて", (90, 90)),
        ("看右上", (-90, -90)),
        ("Look up!", (0, -90)),
    ],
)
def test_a_plain_command_moves_the_head_with_no_model(bot, text, pose):
    bot.ask("look straight ahead", session=unique())
    result = bot.chat(text)
    assert (result["via"], bot.pose) == ("reflex", pose)
    assert bot.model.requests == []
    assert [(step["tool"], step["ok"]) for step in result["steps"]] == [("look", True)]
    assert [message["type"] for message in bot.export()] == ["human", "ai", "tool", "ai"]


def test_relative_moves_add_up_and_stop_at_the_limit(bot):
    bot.ask("正面を向いて")
    bot.ask("もう少し右")
    bot.ask("look down a little")
    assert bot.pose == (-20, 20)
    assert bot.ask("右に80度向いて") == "これ以上、右には動きません。"
    assert bot.pose == (-90, 20)


def test_a_look_along_one_axis_keeps_the_other(bot):
    bot.ask("看前面")
    assert bot.ask("can you look left?") == "I'm looking to the left now."
    assert bot.ask("tester, look up") == "I'm looking up and to the left now."
    assert bot.pose == (90, -90)
    assert bot.use("look", direction="right")["result"].endswith("facing upper right.")


@pytest.mark.parametrize(
    ("text", "name", "reply"),
    [
        ("うなずいて", "nod", "うなずきました。"),
        ("Could you shake your head?", "shake", "I shook my head."),
        ("点点头", "nod", "我點頭了。"),
    ],
)
def test_a_gesture_needs_no_model(bot, text, name, reply):
    result = bot.chat(text)
    assert (result["reply"], result["steps"][0]["args"]) == (reply, {"name": name})


@pytest.mark.parametrize(
    ("direction", "degrees", "texts"),
    [
        (
            "right",
            None,
            "look right|Please turn to your right.|"
            "右向いて|右を向いてくれる？|"
            "右側を見てください。|向右看|請轉向右邊|ＬＯＯＫ　ＲＩＧＨＴ",
        ),
        (
            "left",
            None,
            "turn left|左轉|看一下左邊|"
            "face left, please|首を左に向けて|左の方を見て|看左邊|把頭往左轉|往左看一下",
        ),
        (
            "up",
            None,
            "look up|tilt up|Kubifuri, look up|クビフリ、上を向いて|"
            "抬头|tilt your head up|上を見て|抬頭|往上看",
        ),
        ("down", None, "look down|下を向いて！|低頭"),
        (
            "upper right",
            None,
            "look to the upper right|look up and to the right|右斜め上を向いて|看右上方",
        ),
        ("lower left", None, "look bottom-left|turn down and left|左下を見て|看向左下角"),
        (
            "center",
            None,
            "look straight ahead|face forward|前を向いて|真ん中を見て|看前方|看前面|看中間",
        ),
        (
            "right",
            20,
            "a bit more to the right|look slightly right|"
            "もうちょっと右|少し右を向いて|再往右一點|稍微向右轉",
        ),
        ("left", 20, "再往左看一點|再往左看一点"),
        ("right", 90, "右轉90度|向右转九十度|turn right ninety degrees"),
        ("left", 30, "turn left 30 degrees|look 30° to the left|左に３０度向いて|向左轉30度"),
    ],
)
def test_the_reflex_knows_plain_commands(direction, degrees, texts):
    for text in texts.split("|"):
        assert head_reflex(text) == (direction, degrees), text


@pytest.mark.parametrize(
    "text",
    [
        *[
            "don't look right",
            "never look down",
            "右を向かないで",
            "右を見るな",
            "不要看左邊",
            "別往右看",
        ],
        *[
            "look right?",
            "look right now",
            "右を向いてる？",
            "右を向いて？",
            "看左邊嗎",
            "look left？",
        ],
        *[
            '"look right"',
            "「右を向いて」",
            "右を向いてと言った",
            "'看左邊'",
            "> look up",
            "`look up`",
        ],
        *[
            "look up the weather",
            "turn up",
            "turn down",
            "right",
            "上",
            "look right and left",
            "看上面",
        ],
        *[
            "再看一下上面",
            "再往上看",
            "看看前面",
            "請看下方",
            "請往下看",
            "向前看吧",
            "ちょっと、右を向いて",
            "右、上を向いて",
        ],
        *[
            "look left 500 degrees",
            "look left 0 degrees",
            "look ahead a little",
            "look left\nthen sing",
        ],
    ],
)
def test_the_reflex_leaves_all_doubt_to_the_model(text):
    assert head_reflex(text) is None


@pytest.mark.slow
def test_the_reflex_fires_on_no_ordinary_request():
    [path] = outside_data("utterances/*.jsonl")
    texts = [json.loads(line)["text"] for line in path.read_text().splitlines()]
    assert len(texts) > 800
    assert [text for text in texts if head_reflex(text)] == []


def test_the_reflex_can_be_switched_off(bot):
    bot.set(REFLEX="off")
    assert bot.chat("look right")["via"] == "model"


def test_an_impossible_angle_moves_nothing_and_the_model_is_told_why(bot):
    moves = bot.moves
    bot.model.script(calls("turn_pan_tilt", pan=180, tilt=0), says("I cannot turn that far."))
    assert bot.ask("Look behind you") == "I cannot turn that far.\n\nMy head has not moved."
    assert bot.moves == moves
    assert "less than or equal to 90" in bot.model.last_tool_result


def test_a_claim_after_a_call_that_never_reached_the_robot_is_corrected(bot):
    wrong = calls("look", direction="behind")
    bot.model.script(wrong, says("向きました！"))
    assert bot.ask("うしろが気になる").endswith("首は動いていません。")
    bot.model.script(wrong, calls("turn_pan_tilt", pan=90, tilt=0), says("Nearly."))
    assert bot.ask("Look behind you") == "Nearly."
    bot.model.script(calls("look", direction="right"), wrong, says("Both."))
    assert bot.ask("Right, then behind").endswith("no further than pan -90°, tilt 0°.")


def test_moves_in_one_step_run_in_the_order_given(bot):
    angles = [-60, 40, -20, 70, 10]
    bot.model.script(together(*(calls("turn_pan_tilt", pan=pan, tilt=0) for pan in angles)))
    steps = bot.chat("Dance")["steps"]
    assert [(step["args"]["pan"], step["ok"]) for step in steps] == [(pan, True) for pan in angles]
    assert bot.pose == (10, 0)


def test_a_gesture_returns_to_the_pose(bot):
    bot.ask("look left")
    moves = bot.moves
    bot.model.script(calls("gesture", name="nod"))
    assert bot.chat("Agree with me")["steps"][0]["ok"]
    assert (bot.pose, bot.moves) == ((90, 0), moves + 1)


@pytest.mark.slow
def test_with_no_robot_neither_the_reflex_nor_a_lying_model_says_done(bot):
    bot.set(ROBOT_NAME=unique("absent"))
    result = bot.chat("右を向いて")
    assert "応答がありません" in result["reply"]
    assert result["steps"][0]["ok"] is False
    bot.model.script(calls("look", direction="up"), says("Done! I am looking up."))
    reply = bot.ask("The ceiling, please")
    assert "did not answer" in reply and "Done" not in reply
    assert "did not answer" in bot.model.last_tool_result


def report(bot, robot, report_id, status, clock_error=0):
    sent = Report(id=report_id, status=status, pan=5, tilt=0, clock=time.time() + clock_error)
    bot.aws.cloud.client("iot-data").publish(topic=report_topic(robot), payload=sent.encode())


@pytest.fixture
def robot(bot):
    """A name that is online, and behind which the test itself answers."""
    name = unique("robot")
    bot.set(ROBOT_NAME=name)
    report(bot, name, "presence", Status.ONLINE)
    return name


def test_silence_is_never_called_done(bot, robot):
    bot.set(TURN_SECONDS=1)
    assert bot.ask("look left") == "The robot did not answer, so I cannot say that the head moved."


@pytest.mark.slow
def test_a_wait_that_outlasts_the_turn_does_not_start_again_with_each_retry(
    bot, proxy, robot, monkeypatch
):
    monkeypatch.setattr("lambda_function.features.head.moves.MOVE_WAIT_SECONDS", 2)
    bot.set(TURN_SECONDS=1.5)
    bot.model.otherwise = lambda body: (
        says("Done!") if body["messages"][-1]["role"] == "tool" else calls("look", direction="up")
    )
    results = [bot.chat("The ceiling, please", key="k") for _ in range(6)]
    assert (results[0].code, results[-1].status) == ((504, "timeout"), 200)
    assert "did not answer" in results[-1]["reply"]
    assert sum(request.path.startswith("/topics/") for request in proxy.requests) == 1


@pytest.mark.parametrize(
    ("status", "clock_error", "told"),
    [
        (Status.EXPIRED, 0, "too late"),
        (Status.EXPIRED, 600, "clock is wrong"),
        (Status.EARLY, -600, "clock is wrong"),
        (Status.INTERRUPTED, 0, "interrupted at pan 5"),
        (Status.FAILED, 0, "could not finish"),
    ],
)
def test_each_refusal_is_reported_as_what_it_is(bot, proxy, robot, status, clock_error, told):
    def answer(request, _):
        if request.path.startswith("/topics/"):
            assert request.query["qos"] == "1" and "retain" not in request.query
            report(bot, robot, Command.decode(request.body).id, status, clock_error)

    proxy.interfere = answer
    assert told in bot.ask("look left")


def test_a_stale_last_will_does_not_hide_a_robot_that_is_there(bot):
    report(bot, "tester", "presence", Status.OFFLINE)
    assert bot.chat("look left")["steps"][0]["ok"]


def test_a_publish_that_boto3_repeats_moves_once(bot, proxy):
    bot.ask("look straight ahead")
    lost = []

    def lose_the_first_answer(request, forward):
        if request.path.startswith("/topics/") and not lost:
            lost.append(forward(request))
            return aws_error("InternalFailureException", 500)
        return None

    proxy.interfere = lose_the_first_answer
    assert bot.chat("もう少し左")["steps"][0]["ok"]
    assert lost and bot.pose == (20, 0)


def test_a_robot_cannot_choose_the_key_of_its_report(bot):
    name = unique("robot")
    payload = json.dumps({"id": "x", "pk": report_topic("tester"), "sk": "y", "extra": 1})
    bot.aws.cloud.client("iot-data").publish(topic=report_topic(name), payload=payload)
    key = {"pk": {"S": report_topic(name)}, "sk": {"S": "x"}}
    table = bot.table("RobotTable")
    assert "extra" not in eventually(
        lambda: bot.dynamodb.get_item(TableName=table, Key=key).get("Item")
    )


@pytest.mark.parametrize(
    "move",
    [
        calls("look", direction="up"),
        calls("turn_pan_tilt", pan=1, tilt=1),
        calls("gesture", name="nod"),
    ],
)
@pytest.mark.slow
def test_the_reply_is_checked_for_every_tool_that_moves_the_head(bot, move):
    bot.set(ROBOT_NAME=unique("absent"))
    bot.model.script(move, says("There you go."))
    assert bot.ask("Move").startswith("The robot did not answer")
