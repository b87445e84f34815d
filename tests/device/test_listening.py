"""When the robot listens, speaks and stops. Here a frame of sound is a word, or a space."""

import queue
import threading
import time
from contextlib import closing

import pytest

from device.config import Config
from device.journal import Journal
from device.motion import Head
from device.protocol import Kind, Pose, Speech, Status, Then
from device.robot import Robot
from device.servos import SimulatedServos
from device.voice import words
from device.voice.config import EarsConfig
from device.voice.dialogue import APOLOGIES, Dialogue
from device.voice.ears import Detectors, Ears
from device.voice.engines import EngineError, Transcript
from device.voice.sound import FRAME_SECONDS, Sound
from device.voice.timers import Timers
from tests.device.test_robot import command
from tests.support import eventually

WAKE = b"<wake>"


class Desk:
    """It is the speaker too, and plays each sentence until `ends` is set."""

    def __init__(self, **options):
        self.events, self.played, self.recognised, self.chimes = [], [], [], []
        self.ends, self.is_online, self.is_pressed = threading.Event(), True, False
        self.dialogue = Dialogue({"en": lambda text: Sound(text.encode())}, self, self._send)
        self.mouth = self.dialogue.mouth
        detectors = Detectors(
            lambda f, _: f == WAKE, lambda f: float(f != b" "), lambda: self.is_pressed, self._read
        )
        self.ears = Ears(EarsConfig(**options), detectors, self.dialogue)

    def play(self, sound, stop, go):
        eventually(lambda: stop.is_set() or (self.ends.is_set() and go.is_set()))
        self.played += [sound.pcm.decode()] * (not stop.is_set())
        return 0.5 if stop.is_set() else 1

    def chime(self, name):
        self.chimes.append(name)

    def _send(self, event):
        self.events += [(event.kind, event.text)] * self.is_online
        return lambda _: self.is_online

    def _read(self, sound):
        self.recognised.append(text := " ".join(sound.pcm.decode().replace("~", "").split()))
        if text == "fault":
            raise EngineError("down")
        return Transcript(text.rstrip("?"), "en", is_sure=not text.endswith("?"))

    def quiet(self, seconds):
        for _ in range(int(seconds / FRAME_SECONDS)):
            self.ears.feed(b" ")

    def talk(self, text):
        for frame in (*"~" * 12, f" {text} "):
            self.ears.feed(frame.encode())

    def say(self, text):
        self.talk(text)
        self.quiet(1)
        eventually(lambda: self.ears.feed(b" ") or not self.ears._pending)
        time.sleep(0.05)  # It is sent from a thread of its own.

    def answer(self, text, then=Then.LISTEN, answer="a"):
        self.mouth.say(Speech(text, "en", answer, then), time.time() + 60, lambda *_: None)
        eventually(lambda: self.mouth.sentence)

    def finish(self):
        self.ends.set()
        eventually(lambda: not self.mouth.sentence)
        self.ends.clear()

    @property
    def heard(self):
        return [text for kind, text in self.events if kind == "heard"]


def test_only_what_follows_the_wake_word_is_recognised():
    desk = Desk()
    desk.say("private")
    desk.ears.feed(WAKE)
    desk.quiet(7)
    desk.say("too late")
    for frame in (WAKE, *[b"vis"] * 5, *[b" "] * 10, WAKE):
        desk.ears.feed(frame)
    desk.quiet(2)
    desk.say("look left")
    desk.say("private again")
    assert desk.recognised == desk.heard == ["look left"]
    assert desk.chimes == ["listening", "listening", "thinking"]


def test_an_utterance_is_cut_at_30_seconds():
    desk = Desk()
    desk.ears.feed(WAKE)
    for _ in range(2000):
        desk.ears.feed(b"x")
    desk.say("")
    assert [round(len(text) * FRAME_SECONDS) for text in desk.heard] == [30]


def test_after_an_answer_it_listens_for_a_while_but_not_to_its_own_echo():
    desk = Desk()
    desk.answer("Tea or coffee?")
    desk.finish()
    desk.talk("coffee")
    desk.quiet(1)
    desk.say("tea")
    desk.answer("Fine.", answer="b")
    desk.finish()
    desk.quiet(6)
    desk.say("private")
    desk.answer("A reminder.", Then.REST, "c")
    desk.finish()
    desk.quiet(1)
    desk.say("private")
    assert desk.recognised == desk.heard == ["tea"]


def test_the_wake_word_cuts_it_off_and_the_rest_of_the_answer_is_dropped():
    desk = Desk()
    desk.answer("One two three four.", Then.MORE)
    desk.ears.feed(WAKE)
    desk.say("Stop!")
    desk.ends.set()
    desk.mouth.say(Speech("Five.", "en", "a", Then.LISTEN), time.time() + 60, lambda *_: None)
    desk.mouth.close()
    assert (desk.events, desk.played) == ([("interrupted", "One two")], [])


def test_talk_pauses_it_at_once_and_only_stop_ends_the_answer():
    desk = Desk()
    desk.answer("The bus will stop here.", Then.MORE)
    for text in ("pass the salt", "stop"):  # The second is in its own sentence.
        desk.talk(text)
        assert not desk.mouth.go.is_set()
        desk.say("")
        assert desk.mouth.go.is_set() and desk.mouth.sentence
    desk.talk("more echo")
    assert desk.mouth.go.is_set()
    desk.finish()
    desk.answer("One two three four.", answer="b")
    desk.say("OK, stop.")
    eventually(lambda: desk.events == [("interrupted", "One two")])


@pytest.mark.parametrize(
    "interrupt", [lambda desk: desk.ears.feed(WAKE), lambda desk: desk.say("Stop")]
)
def test_an_answer_can_be_cut_off_between_two_sentences(interrupt):
    desk = Desk()
    desk.answer("The bus stops here.", Then.MORE)
    desk.finish()
    interrupt(desk)
    desk.quiet(7)
    desk.ends.set()
    desk.mouth.say(Speech("More.", "en", "a", Then.LISTEN), time.time() + 60, lambda *_: None)
    eventually(lambda: desk.events == [("interrupted", "The bus stops here.")])


def test_a_sentence_in_a_language_that_it_lacks_is_only_left_out():
    desk = Desk()
    desk.ends.set()
    for text, language, then in (("猫", "ja", Then.MORE), ("It is easy.", "en", Then.REST)):
        desk.mouth.say(Speech(text, language, "a", then), time.time() + 60, lambda *_: None)
    eventually(lambda: desk.played == ["It is easy."])


def test_a_television_cannot_keep_it_talking():
    desk = Desk()
    for number in range(8):
        desk.answer("Indeed.", answer=str(number))
        desk.finish()
        desk.quiet(0.5)
        desk.say("And now the news")
    assert len(desk.heard) == 5


def test_a_server_is_not_sent_talk_during_an_announcement():
    desk = Desk(engine="wyoming", url="tcp://host:1")
    desk.answer("Dinner is ready.", Then.REST)
    desk.say("private")
    desk.finish()
    assert desk.recognised == []


def test_its_name_wakes_it():
    desk = Desk(wake="name", names=("Kubifuri",))
    for text in ("We saw Kubifuri today", "Hey Kubi furi, look left", "Kubifury.", "look up", "no"):
        desk.say(text)
    assert desk.heard == ["look left", "look up"]


def test_while_the_button_is_held_no_pause_ends_the_utterance():
    desk = Desk(wake="button", button_pin=17)
    desk.is_pressed = True
    desk.quiet(10)
    desk.talk("remind me")
    desk.quiet(3)
    desk.talk("at five")
    desk.is_pressed = False
    desk.ears.feed(b" ")
    eventually(lambda: desk.recognised)
    desk.say("private")
    assert desk.heard == ["remind me at five"]


@pytest.mark.parametrize("text", ["look left", "fault"])
def test_with_no_network_it_says_so_and_keeps_nothing_for_later(text):
    desk = Desk()
    desk.is_online = False
    desk.ends.set()
    desk.ears.feed(WAKE)
    desk.say(text)
    eventually(lambda: desk.played == [APOLOGIES["offline"]["en"]])
    assert not desk.dialogue.is_waiting


@pytest.fixture
def timers(monkeypatch):
    monkeypatch.setattr("device.voice.timers.PAUSE_SECONDS", 0.05)
    monkeypatch.setattr("device.voice.timers.chime", lambda _: Sound(b"ding"))
    desk = Desk()
    desk.is_online = False
    desk.ends.set()
    with closing(Timers(desk.mouth)) as kept:
        yield desk, kept


def test_a_timer_rings_with_no_network_until_someone_says_stop(timers):
    desk, kept = timers
    kept.set("t", 0.05, pasta := Speech("Pasta.", "en", "t-1"))
    eventually(lambda: desk.played.count("Pasta.") > 2)
    desk.say("stop")
    rings = desk.played.count("ding")
    kept.set("t", 0, pasta)  # The bot tells it again when the time has come.
    time.sleep(0.3)
    assert desk.played.count("ding") == rings and APOLOGIES["offline"]["en"] not in desk.played


def test_a_timer_stops_by_itself_and_one_that_is_moved_or_cancelled_is_silent(timers, monkeypatch):
    monkeypatch.setattr("device.voice.timers.RINGING_SECONDS", 0.2)
    (desk, kept), before = timers, {*threading.enumerate()}
    kept.set("moved", 0.5, Speech("Early.", "en", "moved-1"))
    kept.set("cancelled", 0.5, Speech("Cancelled.", "en", "cancelled-1"))
    kept.set("moved", 0.7, Speech("Late.", "en", "moved-2"))
    kept.set("cancelled", 0, None)
    eventually(lambda: not any("_run" in each.name for each in {*threading.enumerate()} - before))
    assert {*desk.played} - {""} == {"ding", "Late."}


def test_a_sentence_is_spoken_once_and_never_after_it_has_expired(tmp_path):
    desk, reports = Desk(), queue.SimpleQueue()
    config = Config(tmp_path, name="pi", broker="mqtt://x")
    first = command(Kind.SAY, speech=Speech("First.", "en", "a", Then.MORE))
    late = command(Kind.SAY, lifetime=0.5, speech=Speech("Late.", "en", "a"))
    foreign = command(Kind.SAY, speech=Speech("はい。", "ja", "b"))
    with closing(Journal(tmp_path)) as journal:
        head = Head(config, SimulatedServos(config), Pose())
        with closing(Robot(head, journal, reports.put, desk.mouth)) as robot:
            for each in (first, first, late, foreign):
                robot.receive(each.encode(), False)
            eventually(lambda: time.time() > late.expires_at)
            desk.ends.set()
            eventually(lambda: "no voice for ja" in journal.find(foreign.id).detail)
            robot.receive(first.encode(), False)
        outcomes = [journal.find(each.id).status for each in (first, late, foreign)]
        assert journal.head()[1] == 0
    assert outcomes == [Status.DONE, Status.EXPIRED, Status.FAILED] and desk.played == ["First."]
    assert desk.events == [("interrupted", "First."), ("interrupted", "")]


@pytest.mark.parametrize(
    ("heard", "name", "rest"),
    [
        ("ねえ、クビフリちゃん、右を向いて", "くびふり", "右を向いて"),
        ("首振り左を向いて", "首振り", "左を向いて"),
        ("小明，向右看", "小明", "向右看"),
        ("Max, what's 2 + 2?", "max", "what's 2 + 2?"),
        ("Maximum speed", "max", None),
        ("Max's bag", "max", None),
        ("Robots are taking over", "robot", None),
        ("", "max", None),
    ],
)
def test_a_name_counts_only_at_the_start(heard, name, rest):
    assert words.after_name(heard, [name]) == rest


@pytest.mark.parametrize(
    "text",
    [
        " you",
        "...",
        "[MUSIC]",
        "(拍手)",
        "♪ la la ♪",
        "ご視聴ありがとうございました",
        "字幕by某人",
        "Thank you. Thanks for watching!",
    ],
)
def test_what_whisper_makes_of_noise_is_no_message(text):
    assert words.meant(text) == ""


def test_sums_keep_their_brackets_and_stars():
    assert words.meant(" (2+3) times 2*3*4 [MUSIC]") == "(2+3) times 2*3*4"


@pytest.mark.parametrize(
    ("answer", "sent"), [("yes", "clear my list"), ("look left", "look left"), ("no", "")]
)
def test_a_guess_is_read_back_and_sent_only_after_a_yes(answer, sent):
    desk = Desk()
    desk.ears.feed(WAKE)
    desk.say("clear my list?")
    eventually(lambda: desk.mouth.sentence)
    desk.finish()
    assert desk.played == ["Did you say: clear my list?"] and not desk.events
    eventually(desk.dialogue.expects_more.is_set)
    desk.quiet(0.5)
    desk.say(answer)
    assert desk.events == [("heard", sent)] * bool(sent)
    desk.mouth.close()


def test_recognition_begins_in_a_pause_and_begins_again_if_the_person_goes_on():
    desk = Desk()
    desk.ears.feed(WAKE)
    desk.talk("look")
    desk.quiet(0.4)
    eventually(lambda: desk.recognised == ["look"])
    desk.say("left")
    assert desk.recognised == ["look", "look left"] and desk.events == [("heard", "look left")]
    desk.mouth.close()


@pytest.mark.parametrize(
    "text",
    [
        "Tell Grandma thanks for watching the kids",
        "チャンネル登録を解約するのをリマインドして",
        "字幕由誰翻譯的",
    ],
)
def test_a_request_that_has_a_subtitles_words_is_kept(text):
    assert words.meant(text) == text


def test_huh_is_no_yes():
    assert not any(map(words.is_yes, ["啊", "ええ?", "嗯？", "的", "です", "Please."]))
    assert all(map(words.is_yes, ["是的", "對啊", "そうです。", "Yes, please."]))
