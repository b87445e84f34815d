"""The commands that use this computer's sound, and the local stack's own Whisper."""

import base64
import io
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from device.errors import DeviceError
from device.voice.config import EarsConfig
from device.voice.words import fold
from tests.support import eventually
from tests.voice.studio import pause, repeated, running, speech

pytestmark = pytest.mark.slow

ENGLISH = '[voice]\nlanguages = ["en"]\n'


def lines_of(process):
    lines = []
    threading.Thread(
        target=lambda: [lines.append(each) for each in process.stdout], daemon=True
    ).start()
    return lambda text, seconds=90: eventually(lambda: text in "".join(lines), seconds)


def test_chat_with_voice_hears_and_shows_it(studio, bench):
    (bench.folder / "voice.toml").write_text(ENGLISH)
    env = bench.env | studio.settings | {"VOICE_CONFIG": "voice.toml"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with running(
        [bench.program, "chat", "--voice"], cwd=bench.folder, env=env, text=True, **pipes
    ) as chat:
        wait_for = lines_of(chat)
        wait_for("Type /help")

        def attempt():
            assert studio.speaker.voice_after(studio.ask("Turn your head to the left."))
            wait_for("🔊 I'm looking to the left now.", 8)

        repeated(attempt)


def test_check_passes_and_names_the_cure_for_a_silent_or_missing_microphone(studio, tmp_path):
    def check(ears=""):
        (tmp_path / "robot.toml").write_text(
            f'name = "pi"\nbroker = "mqtt://x"\n[ears]\n{ears}\n{ENGLISH}'
        )
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return running(
            [sys.executable, "-m", "device", "check"], cwd=tmp_path, env=studio.env, **pipes
        )

    sentence, wake_word = speech("What can I drink?"), speech("Hey Jarvis.")

    def attempt():
        with check() as process:
            wait_for = lines_of(process)
            wait_for("say a sentence")
            studio.play(sentence)
            wait_for("say the wake word", 15)
            studio.play(pause(1), wake_word, pause(1), wake_word)
            wait_for("ok  Wake word", 10)
            assert process.wait() == 0

    repeated(attempt)
    for ears, cure in (
        ("", "is silent. Unmute it"),
        ('microphone = "Nonesuch"', "The devices are: default"),
    ):
        with check(ears) as process:
            assert cure in process.stdout.read() and process.wait() == 1


def test_a_recording_is_transcribed_by_the_built_in_whisper(bench, fake_model):
    import av

    with av.open(m4a := io.BytesIO(), "w", "ipod") as target:
        stream = target.add_stream("aac", 16_000, layout="mono")
        for frame in av.open(io.BytesIO(speech("今天天氣怎麼樣？", "zh-TW").wav())).decode(audio=0):
            target.mux(stream.encode(frame))
        target.mux(stream.encode())
    file = {"name": "voice.m4a", "base64": base64.b64encode(m4a.getvalue()).decode()}
    with bench.serve("--no-head") as (_, client):
        client.call("POST", "/chat", json={"session_id": "s", "attachments": [file]})
    assert "今天天氣怎麼樣" in fold(fake_model.last_prompt)


def test_an_owners_own_wake_word_models_and_a_button(tmp_path, monkeypatch):
    import pymicro_wakeword
    import pyopen_wakeword

    from device.voice import detectors

    pcm = pause(2).pcm + speech("Hey Jarvis.").pcm + pause(1).pcm
    for package, file in (
        (pymicro_wakeword, "hey_jarvis.json"),
        (pyopen_wakeword, "hey_jarvis.tflite"),
    ):
        hears = detectors.wake_word_detector(
            EarsConfig(wake=file), Path(package.__path__[0], "models")
        )
        frames = (pcm[start : start + 1024] for start in range(0, len(pcm) - 1024, 1024))
        assert sum(map(hears, frames)) == 1
    for name in ("junk.json", "junk.tflite"):
        (tmp_path / name).write_text("{}")
        with pytest.raises(DeviceError, match="no wake word's model"):
            detectors.wake_word_detector(EarsConfig(wake=name), tmp_path)
    monkeypatch.setattr(Device, "pin_factory", MockFactory())
    is_pressed = detectors.button(EarsConfig(button_pin=17))
    assert not is_pressed()
    Device.pin_factory.pin(17).drive_low()
    assert is_pressed()
