"""The robot's messages, robot.toml, sound files and transcripts."""

import json
import math
import wave

from hypothesis import example, given
from hypothesis import strategies as st

from device import config
from device.errors import DeviceError
from device.protocol import MAX_DEGREES, Command, Event, ProtocolError, Report
from device.voice import words
from device.voice.sound import Sound
from tests.parsers.inputs import ODD, corrupted, damaged, edited, joined, runs

TIMES = {"v": 1, "id": "a1", "sent_at": 1.5, "expires_at": 9}
COMMANDS = [
    TIMES | {"kind": "move", "pan": -90, "tilt": 0.5},
    TIMES | {"kind": "say", "text": "Hi", "language": "en", "answer": "a", "then": "more"},
    TIMES | {"kind": "call", "name": "lamp", "args": {"on": True}},
    TIMES | {"kind": "follow", "on": True},
]
REPORT = {"id": "a1", "status": "online", "pan": 0, "tilt": 9, "clock": 1.5, "detail": "d"}
PRESENCE = REPORT | {"has": '["head"]', "gestures": ["bow"], "tools": "[]"}
HEARD = {"v": 1, "id": "a1", "kind": "heard", "text": "Hi", "language": "en", "sent_at": 1.5}
WAV = Sound(bytes(range(40))).wav()
TOML = """name = "pi"
broker = "mqtts://a.example:8883"
degrees_per_second = 180
pan = { trim = 2, low = -80 }
gestures = { bow = [{ tilt = 40, seconds = 0.8 }] }
eyes = { field_of_view = 66 }
ears = { wake = "name", names = ["Robo"], end_seconds = 0.7 }
voice = { languages = ["ja"], ja = { engine = "voicevox", url = "http://a:1", name = "3" } }
"""


@runs(0.3)
@given(damaged(*COMMANDS))
def test_a_damaged_command_is_refused_or_is_safe_and_reads_back(fields):
    try:
        command = Command.decode(json.dumps(fields).encode())
    except ProtocolError:
        return
    assert max(abs(command.pan), abs(command.tilt)) <= MAX_DEGREES
    assert Command.decode(command.encode()) == command


@runs(0.3)
@given(damaged(REPORT, PRESENCE))
@example(REPORT | {"id": ""})
@example(REPORT | {"has": "[" * 5_000})
def test_a_damaged_report_is_refused_or_reads_back(fields):
    try:
        report = Report.from_fields(fields)
    except ProtocolError:
        return
    assert Report.decode(report.encode()) == report


@runs(0.15)
@given(damaged(HEARD))
def test_a_damaged_event_is_refused_or_reads_back(fields):
    try:
        event = Event.from_fields(fields)
    except ProtocolError:
        return
    assert Event.from_fields(json.loads(event.encode())) == event


@runs(0.4)
@given(text=edited(TOML, extra=["nan", "inf", "true", "1979-05-27", "9" * 400, "[" * 2_000]))
@example(text=TOML.replace("180", "[" * 2_000))
@example(text=TOML.replace("180", "9" * 400))
@example(text=TOML.replace("180", "inf"))
def test_a_damaged_robot_toml_is_refused_or_keeps_the_head_in_range(tmp_path, text):
    (path := tmp_path / "robot.toml").write_bytes(text.encode())
    try:
        robot = config.load(path)
    except DeviceError as error:
        assert str(error).startswith(str(path))
        return
    assert abs(robot.pan.servo_degrees(robot.pan.limit(-500))) <= MAX_DEGREES
    assert math.isfinite(robot.degrees_per_second) and robot.port


@runs(0.3)
@given(corrupted(WAV, within=46))
@example(b"")
@example(WAV[:-1])
@example(WAV[:24] + bytes(4) + WAV[28:])
def test_a_damaged_wav_is_refused_or_can_be_played_and_saved(data):
    try:
        sound = Sound.of_wav(data)
    except wave.Error:
        return
    assert sound.seconds >= 0 and Sound.of_wav(sound.wav()) == sound


@runs(0.2)
@given(
    joined(*ODD, "hey ", "Kubifuri", "クビ", "さん", "stop"),
    st.sampled_from(["Kubifuri", "くび"]),
)
def test_a_request_is_the_end_of_what_was_heard(text, name):
    heard = words.meant(text)
    assert heard.endswith(words.after_name(heard, [name]) or "")
