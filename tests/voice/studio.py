"""A room on PulseAudio: a microphone that can be spoken into, and a speaker that is recorded."""

import random
import subprocess
import sys
import threading
import time
from array import array
from bisect import bisect
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from urllib.parse import urlsplit

from device.voice.config import take_senses
from device.voice.engines import open_voices
from device.voice.parts import transcriber
from device.voice.sound import HEARING_RATE, Sound
from device.voice.words import fold
from kubifuri.stack.cloud import iot_host
from tests.downloads import CHINESE_VOICE
from tests.support import eventually, program

VOICES = f'[voice.zh-TW]\nname = "{CHINESE_VOICE}"\n'
FORMAT = ["--raw", "--format=s16le", "--channels=1", f"--rate={HEARING_RATE}", "--latency-msec=20"]
BLOCK = HEARING_RATE // 100
LOUD = 300


@cache
def engines():
    values = {"ears": {}, "voice": {"zh-TW": {"name": str(CHINESE_VOICE)}}}
    senses = take_senses(values, CHINESE_VOICE.parent)
    return open_voices(senses, print), transcriber(senses, senses.ears, print)


@cache
def speech(text, language="en"):
    """A sample that the recogniser understands, since the English voice differs each time."""
    from device.voice.engines.whisper import decode  # `make test` does not install it.

    voices, hear = engines()
    for _ in range(10):
        sound = trimmed(decode(voices[language](text).wav()))
        if fold(hear(Sound(pause(0.4).pcm + sound.pcm + pause(0.7).pcm)).text) == fold(text):
            break
    return sound


def repeated(attempt):
    """Try a spoken exchange up to three times, as a person does who is misheard."""
    for _ in range(2):
        with suppress(AssertionError):
            return attempt()
        speech.cache_clear()  # The same recording would be misheard in the same way.
    return attempt()


def pause(seconds):
    return Sound(bytes(2 * int(seconds * HEARING_RATE)))


def noise(seconds, level):
    dice, count = random.Random(1), int(seconds * HEARING_RATE)
    return Sound(array("h", (dice.randint(-level, level) for _ in range(count))).tobytes())


def trimmed(sound):
    loud = [n for n, sample in enumerate(array("h", sound.pcm)) if abs(sample) > LOUD]
    return Sound(sound.pcm[2 * max(0, loud[0] - BLOCK) : 2 * (loud[-1] + BLOCK)])


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Tape:
    """What a sink plays, in blocks of 10 ms, each with the time at which it came."""

    def __init__(self, stream):
        self.blocks, self._loud = [], []
        threading.Thread(target=self._record, args=[stream], daemon=True).start()

    def _record(self, stream):
        while not stream.closed and len(block := stream.read(2 * BLOCK)) == 2 * BLOCK:
            self.blocks.append((now := time.time(), block))
            self._loud += [now] * (any(block) and max(array("h", block)) > LOUD)

    def loud_times(self, since):
        return self._loud[bisect(self._loud, since) :]

    def voice_after(self, since):
        """Wait for a sound that is longer than a chime, and return when it began."""

        def began():
            loud = self.loud_times(since)
            return next((a for a, b in zip(loud, loud[30:], strict=False) if b - a < 0.7), None)

        return eventually(began, 25)

    def since(self, moment):
        return Sound(b"".join(block for at, block in self.blocks if at > moment))


class Studio(ExitStack):
    def __init__(self, folder, environment):
        super().__init__()
        self.folder, socket = folder, folder / "socket"
        (folder / "asound.conf").write_text("pcm.!default { type pulse }\n")
        self.settings = {
            "PULSE_SERVER": f"unix:{socket}",
            "PULSE_SOURCE": "mic.monitor",
            "PULSE_SINK": "speaker",
            "ALSA_CONFIG_PATH": str(folder / "asound.conf"),
        }
        self.env = environment | self.settings
        modules = [
            f"module-native-protocol-unix socket={socket} auth-anonymous=1",
            *(f"module-null-sink sink_name={n} norewinds=1 rate=48000" for n in ("mic", "speaker")),
        ]
        command = [program("pulseaudio"), "-n", "--exit-idle-time=-1", "--use-pid-file=no"]
        private = {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "PULSE_SERVER": ""}
        quiet = {"env": self.env | private, "stderr": subprocess.DEVNULL}
        self.enter_context(running([*command, *(f"--load={each}" for each in modules)], **quiet))
        eventually(lambda: "speaker" in self.control("list", "short", "sinks"))
        self.microphone, self.speaker = self._tape("mic"), self._tape("speaker")

    def control(self, *arguments):
        done = subprocess.run(["pactl", *arguments], env=self.env, capture_output=True, text=True)
        return done.stdout.strip()

    def _tape(self, sink):
        command = ["parec", "-d", f"{sink}.monitor", *FORMAT]
        return Tape(
            self.enter_context(running(command, env=self.env, stdout=subprocess.PIPE)).stdout
        )

    def play(self, *sounds):
        pcm = b"".join(sound.pcm for sound in sounds)
        subprocess.run(["pacat", "-d", "mic", *FORMAT], input=pcm, env=self.env, check=True)

    def ask(self, text, language="en"):
        """Say the wake word and a request. Return when it ended."""
        self.play(speech("Hey Jarvis."), pause(0.6), speech(text, language))
        return time.time()

    @contextmanager
    def echo(self):
        """Let the microphone hear the speaker, as it does on a desk."""
        link = "source=speaker.monitor", "sink=mic", "latency_msec=40", "adjust_time=0"
        module = self.control("load-module", "module-loopback", *link)
        try:
            yield
        finally:
            self.control("unload-module", module)

    @contextmanager
    def robot(self, name, broker, tables, command=("-m", "device")):
        """Run the real client. Yield its process and its folder."""
        (folder := self.folder / name).mkdir(exist_ok=True)
        (folder / "robot.toml").write_text(
            f'name = "{name}"\nbroker = "{broker.replace("http", "ws")}"\n'
            f'websocket_host = "{iot_host(urlsplit(broker).username)}"\n{tables}'
        )
        with (
            (folder / "log").open("w") as log,
            running(
                [sys.executable, *command],
                cwd=folder,
                env=self.env,
                stderr=log,
                stdout=subprocess.PIPE,
                text=True,
            ) as process,
        ):
            eventually(lambda: "Online" in (folder / "log").read_text() or process.poll(), 120)
            assert process.poll() is None, (folder / "log").read_text()
            yield process, folder


def chromium_flags(microphone):
    """Chromium then reaches only loopback, and hears that WAV file once at its microphone."""
    return [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}%noloop",
    ]
