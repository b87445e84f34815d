"""Synthesised speech, into the real client's microphone and back out of its speaker."""

import time
from contextlib import closing
from difflib import SequenceMatcher

import pytest

from device.journal import Journal
from device.voice.words import fold
from tests.fakes.model import says
from tests.support import eventually
from tests.voice.studio import VOICES, engines, repeated, speech

pytestmark = pytest.mark.slow

ROOM = "robot:desk"
STORY = (
    "Once there was a small robot who lived on a desk by the window and watched the rain all day. "
)


@pytest.fixture(scope="module")
def desk(studio, brain):
    with studio.robot("desk", brain[2], f"[ears]\nfollow_up_seconds = 0\n{VOICES}") as (_, folder):
        yield folder


@pytest.fixture
def afresh(brain, desk, studio):
    """Put the robot at rest, with no history. Return what reads the history."""
    client, model, _ = brain

    def said():
        return [m["data"]["content"] for m in client.messages(ROOM) if m["type"] != "tool"]

    def begin():
        client.chat("owner", "stop")
        client.call("POST", "/robot", json={"direction": "center"})
        eventually(lambda: not studio.speaker.loud_times(time.time() - 1), 60)
        client.erase(ROOM)
        model.steps.clear()
        return said

    return begin


@pytest.mark.parametrize(
    ("language", "words", "pan", "answer"),
    [
        ("en", "Turn your head to the left.", 90, "I'm looking to the left now."),
        ("ja", "右を向いてください", -90, "右を向きました。"),
        ("zh-TW", "看左邊", 90, "我轉向左邊了。"),
    ],
    ids=["en", "ja", "zh-TW"],
)
def test_the_head_turns_and_the_answer_is_heard(studio, desk, afresh, language, words, pan, answer):
    def attempt():
        said = afresh()
        began = studio.speaker.voice_after(studio.ask(words, language))
        eventually(lambda: not studio.speaker.loud_times(time.time() - 0.8))
        with closing(Journal(desk)) as journal:
            assert (journal.head()[0].pan, said()[-1]) == (pan, answer), said()
        heard = engines()[1](studio.speaker.since(began - 0.1))
        assert heard.language == language
        assert SequenceMatcher(None, fold(heard.text), fold(answer)).ratio() > 0.7, heard

    repeated(attempt)


@pytest.mark.parametrize("words", ["Hey Jarvis.", "Stop talking."])
def test_an_interruption_stops_the_sound_within_half_a_second(studio, brain, afresh, words):
    def attempt():
        said, interruption = afresh(), speech(words)
        brain[1].script(says(STORY * 3))
        began = studio.speaker.voice_after(studio.ask("Tell me a story."))
        time.sleep(max(0, began + 1 - time.time()))
        started = time.time()
        studio.play(interruption)
        eventually(lambda: "(Cut off after “Once" in str(said()), 10)
        time.sleep(1)
        # Both are counted on the recordings. The last sound may be the wake word's chime.
        ended = studio.microphone.loud_times(started)[-1]
        delay = studio.speaker.loud_times(began)[-1] - ended
        print(f"The last sound came {delay:+.2f} s after the end of “{words}”")
        assert delay < 0.5 and len(said()) == 2

    repeated(attempt)


def test_broken_ears_stop_neither_the_head_nor_the_voice_and_the_owner_is_told(studio, bench):
    tables = '[ears]\nmicrophone = "none such"\n[voice]\nlanguages = ["en"]'
    bench.env["ROBOT_NAME"] = "deaf"
    with bench.serve("--no-head") as (_, client):
        stack = bench.parameters()
        broker = stack["AWS_ENDPOINT_URL"].replace("//", f"//{stack['AWS_ACCESS_KEY_ID']}@")
        with studio.robot("deaf", broker, tables):
            replies = []
            eventually(
                lambda: (
                    replies.append(client.chat("a", "look left"))
                    or "cannot hear" in replies[-1]["reply"]
                )
            )
            assert "none such" in replies[-1]["reply"] and replies[-1]["steps"][0]["ok"]
            assert "cannot speak" not in client.chat("a", "look right")["reply"]
