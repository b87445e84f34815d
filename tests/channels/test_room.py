"""What the simulated robot hears and says, through the template's rule, queue and roles."""

import json
import time

import pytest

from device.protocol import Event, event_topic
from kubifuri.stack.head import ask_simulator
from lambda_function.channels.robot import messenger
from tests.fakes.model import calls, says, streams
from tests.features.test_reminders import schedules
from tests.support import entry, eventually, unique

ROOM = "robot:tester"


class Room:
    def __init__(self, channels):
        self.channels, self.bot, self.aws = channels, channels.bot, channels.bot.aws
        self._before = len(self.state()["spoken"])

    def state(self):
        return ask_simulator(self.aws.data, "state")

    @property
    def spoken(self):
        return self.state()["spoken"][self._before :]

    def take_events(self, count=1):
        """As Lambda would, once the rule has called it."""
        sqs, url = self.channels.sqs, self.aws.cloud.invocations
        for _ in range(count):
            [message] = sqs.receive_message(QueueUrl=url, WaitTimeSeconds=15)["Messages"]
            self.channels.as_function("WebhookFunction", json.loads(message["Body"]))
            sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])

    def publish(self, robot="tester", /, **fields):
        event = Event(id=unique("e"), kind="heard", text="Hi", sent_at=time.time(), language="en")
        payload = json.dumps(json.loads(event.encode()) | fields)
        self.aws.cloud.client("iot-data").publish(topic=event_topic(robot), qos=1, payload=payload)
        self.take_events()

    def hear(self, text, language="en"):
        ask_simulator(
            self.aws.data, "read", json.dumps({"text": text, "language": language}).encode()
        )
        self.take_events()
        return self.channels.work()

    def ask(self, text, language="en"):
        """Return what is spoken in answer."""
        before = len(self.spoken)
        self.hear(text, language)
        eventually(lambda: self.state()["voice"]["activity"] == "idle")
        return self.spoken[before:]


@pytest.fixture
def room(channels, bot):
    bot.http("GET", "/robot")
    bot.http("POST", "/robot", {"direction": "center"})
    yield Room(channels)
    channels.sqs.purge_queue(QueueUrl=bot.aws.cloud.invocations)
    bot.http("DELETE", bot.path(ROOM))


def test_the_room_moves_its_own_head_and_is_answered_aloud(room, bot):
    assert room.ask("右を向いて", "ja") == ["右を向きました。"]
    assert bot.pose[0] == -90
    bot.model.script(says("**Tea** is [good](https://x.org) 🍵. お茶です。"))
    assert room.ask("What is good?") == ["Tea is good.", "お茶です。"]
    assert (
        "You are talking aloud" in bot.model.last_prompt and "右を向いて" in bot.model.last_prompt
    )
    assert {"speak", "start_task", "build_tool"}.isdisjoint(bot.model.last_tools)
    bot.ask("Hi")
    assert "talking aloud" not in bot.model.last_prompt


def test_an_event_that_comes_twice_and_a_job_that_does_give_one_turn(room, channels, bot):
    for _ in range(2):
        room.publish(id=bot.session, text="Once")
    [job] = channels.work()
    assert channels.work_on(job)
    eventually(lambda: room.spoken)
    assert room.ask("Next") == ["Re: Next"] and room.spoken == ["Re: Once", "Re: Next"]
    assert bot.contents(ROOM) == ["Once", "Re: Once", "Next", "Re: Next"]


def test_one_robot_cannot_speak_as_another(room, channels, bot):
    room.publish("intruder", kubifuri_robot="tester", robot="tester", name="tester")
    assert channels.work() == [] and bot.contents(ROOM) == []


@pytest.mark.parametrize(
    "fault",
    [
        {"v": 2},
        {"sent_at": 1},
        {"id": "a b"},
        {"text": 7},
        {"text": " "},
        {"text": "x" * 2001},
        {"kind": "summary"},
    ],
)
def test_a_malformed_event_is_dropped(room, channels, fault):
    room.publish(**fault)
    assert channels.work() == []


def test_a_sentence_is_spoken_while_the_model_still_writes(room, bot):
    early = []

    def pause():
        early.extend(eventually(lambda: room.spoken))

    bot.model.script(lambda _: streams(says("It is green. It is also very hot today."), pause))
    assert room.ask("Describe it") == ["It is green.", "It is also very hot today."]
    assert early == ["It is green."]


def test_an_answer_ends_even_if_its_last_words_went_out_early(room, bot):
    start = "Here is the page.\nhtt"
    bot.model.script(says(f"{start}ps://example.org/".ljust(2 * len(start), "x")))
    assert room.ask("Where?") == ["Here is the page."]


def test_a_false_claim_is_never_spoken(room, bot):
    lie = "I turned my head to the left. Good. " * 3
    bot.model.script(says(lie), says(lie))
    spoken = room.ask("Tell me something")
    assert spoken[-1] == "I did not move my head." and "I turned my head to the left." not in spoken


def test_the_history_says_how_far_an_interrupted_answer_got(room, channels, bot):
    long = "Then came " + "a very " * 30 + "long night."
    bot.model.script(says(f"It began. {long} The end."))
    room.hear("A story")
    eventually(lambda: room.state()["voice"]["sentence"] == long)
    time.sleep(0.5)
    bot.ask("stop")
    room.take_events()
    channels.work()
    answer = bot.contents(ROOM)[-1]
    assert answer.startswith(f"It began. {long} The end.\n\n(Cut off after “It began. Then came a")
    assert "night" not in answer.partition("(Cut")[2] and room.spoken == ["It began."]


def test_an_answer_that_the_robot_missed_is_marked_and_not_tried_again(
    room, channels, bot, monkeypatch
):
    monkeypatch.setattr("lambda_function.robot.speech.ACCEPTING_SECONDS", 0.1)
    bot.set(ROBOT_NAME=(name := unique("gone")))
    room.publish(name)
    assert len(channels.work()) == 1
    assert bot.contents(f"robot:{name}") == ["Hi", f"Re: Hi{messenger.UNCONFIRMED}"]


@pytest.mark.slow
def test_a_reminder_that_was_set_by_voice_is_spoken(room, channels):
    assert room.ask("Remind me tomorrow at 9 am to water the plants")[0].startswith("OK, I will")
    [schedule] = schedules(channels.bot, ROOM)
    channels.fire(schedule)
    eventually(lambda: room.spoken[-1] == "water the plants")


@pytest.mark.slow
def test_a_timer_that_was_set_by_voice_is_rung_by_the_robot_until_it_is_stopped(room, channels):
    assert room.ask("Set a pasta timer for 3 seconds") == ["Timer set for 3 seconds: pasta"]
    eventually(lambda: room.spoken.count("pasta") == 2)
    room.ask("stop")
    for schedule in schedules(channels.bot, ROOM):
        channels.fire(schedule)
    assert room.spoken.count("pasta") == 2 and channels.bot.contents(ROOM).count("⏰ pasta") == 1


def test_speak_is_for_owners_and_says_only_what_happened(room, channels, bot):
    step = bot.use("speak", text="Dinner is ready! 🍛")
    assert (step["result"], room.spoken) == ("It has been said aloud.", ["Dinner is ready!"])
    channels.dm("Hello")
    assert "speak" not in bot.model.last_tools
    bot.model.script(*[says("I told them that dinner is ready.")] * 2)
    assert "did not tell anyone" in bot.ask("Tell them that dinner is ready", session=unique())
    assert not bot.use("speak", text="🎉")["ok"]
    bot.model.script(calls("speak", text="Hi"), *[says("I sent it to your LINE.")] * 2)
    assert "did not send" in bot.ask("Greet the room", session=unique())


def test_a_robot_that_reports_no_voice_is_offered_none(bot):
    bot.set(ROBOT_NAME=unique("old"))
    assert "look" in bot.offered() and "speak" not in bot.model.last_tools


def test_only_the_console_can_write_into_a_rooms_session(room, bot):
    assert bot.append([entry("human", "My PIN is 4711")], ROOM).code == (403, "forbidden")
    assert bot.chat("My PIN is 4711", session=ROOM).code == (403, "forbidden")
    bot.ask("Typed", session=ROOM, console=True)
    room.ask("Hello")
    assert bot.contents(ROOM) == ["Typed", "Re: Typed", "Hello", "Re: Hello"]


@pytest.mark.slow
def test_a_linked_room_changes_none_of_its_owners_facts(room, channels, bot):
    channels.make_owner()
    bot.model.script(calls("remember", fact="address: Osaka"), says("I see."))
    for text in ("My address is Osaka", "/link robot", "/link yes"):
        channels.say(text)
    for call in (
        calls("forget", fact="address: Osaka"),
        calls("remember", fact="address: Kyoto"),
        calls("remember", fact="cat: Tama", replaces="address: Osaka"),
    ):
        bot.model.script(call, says("I see."))
        room.ask("Forget the address")
    assert "address: Osaka" in channels.say("/memory")
    channels.say("/unlink robot")


@pytest.mark.slow
def test_the_room_confirms_by_voice(room, bot):
    routine = calls("set_reminder", text="Tell a joke", when="0 7 * * *", routine=True)
    bot.model.script(calls("search", query="jokes"), routine, says("I see."))
    assert room.ask("Is there a good joke?")[-1] == "Shall I?"
    assert "Tell a joke" in " ".join(room.ask("Yes.")) and schedules(bot, ROOM)


@pytest.mark.slow
def test_only_an_owner_links_the_room_after_a_warning_and_nobody_by_voice(room, channels, bot):
    bot.model.script(calls("remember", fact="cat: Kinako"), says("OK."))
    channels.say("My cat is Kinako")
    code = channels.say("/link").split("/link ")[1][:8]
    assert room.ask(f"/link {code}") == [f"Re: /link {code}"]
    assert "owner" in channels.say("/link robot")
    channels.make_owner()
    assert "Anyone in its room" in channels.say("/link robot")
    room.ask("/link yes")
    assert "Kinako" not in bot.model.last_prompt
    assert "now linked" in channels.say("/link yes")
    room.ask("Who is my cat?")
    assert "Kinako" in bot.model.last_prompt and "start_task" not in bot.model.last_tools
    assert "Unlinked" in channels.say("/unlink robot")
    room.ask("And now?")
    assert "Kinako" not in bot.model.last_prompt
