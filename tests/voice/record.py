"""Records docs/demo.webp, the README's animation: `.venv/bin/python -m tests.voice.record`.

Chromium gets synthesised speech as its microphone. All else is the real console, recogniser, bot
and simulated robot. The requests are reflexes, so no chat model is called. The animation runs in
real time, except that each wait for the recogniser is cut short.
"""

import base64
import io
import os
import time
from bisect import bisect
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Error, expect, sync_playwright

from device.voice.sound import Sound
from kubifuri.processes import clean_environment
from tests.commands import Workbench
from tests.console.driver import Console
from tests.fakes import model
from tests.support import ROOT, program
from tests.voice.studio import VOICES, chromium_flags, pause, speech

REQUESTS = [("en", "Turn your head to the left.", 90), ("ja", "右を向いてください", -90)]
SIZE = {"width": 1100, "height": 542}
FRAMES_PER_SECOND = 10
WAIT_SECONDS = 0.6


def speak(console, language, words, pan):
    pcm = pause(0.5).pcm + speech(words, language).pcm + pause(2).pcm
    (console.bench.folder / "said.wav").write_bytes(Sound(pcm).wav())
    console.page.click("#mic")
    for activity in ("listening", "speaking", "idle"):
        robot = console.page.locator("#robot")
        expect(robot).to_have_attribute("data-activity", activity, timeout=90_000)
    console.expect_head(pan, 0)


def film(console):
    """Return the pictures that Chromium drew during the requests, one for each frame."""
    page, drawn, waits = console.open(viewport=SIZE), [], []
    screen = page.context.new_cdp_session(page)

    def keep(frame):
        drawn.append((frame["metadata"]["timestamp"], base64.b64decode(frame["data"])))
        with suppress(Error):  # The last ones come while the browser closes.
            screen.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

    def note_wait(request):
        if request.url.endswith("/local/hear"):
            start = request.timing["startTime"] / 1000
            waits.append((start + WAIT_SECONDS, start + request.timing["responseStart"] / 1000))

    page.on("requestfinished", note_wait)
    screen.on("Page.screencastFrame", keep)
    screen.send("Page.startScreencast", {"format": "png", "everyNthFrame": 3})
    page.wait_for_timeout(500)
    for request in REQUESTS:
        speak(console, *request)
    page.wait_for_timeout(1500)
    times = [at for at, _ in drawn]
    count = int((time.time() - times[0]) * FRAMES_PER_SECOND)
    moments = (times[0] + n / FRAMES_PER_SECOND for n in range(count))
    kept = (at for at in moments if not any(start < at < end for start, end in waits))
    return [drawn[bisect(times, at) - 1][1] for at in kept]


def save(pictures, path):
    first, *rest = (Image.open(io.BytesIO(png)) for png in pictures)
    duration = 1000 // FRAMES_PER_SECOND
    first.save(path, save_all=True, append_images=rest, duration=duration, minimize_size=True)


def record(folder, fake):
    (folder / "voice.toml").write_text(VOICES)
    settings = {"OPENAI_BASE_URL": f"{fake.url}/v1", "OPENAI_API_KEY": model.KEY}
    bench = Workbench(folder, settings | {"VOICE_CONFIG": "voice.toml"})
    flags = chromium_flags(folder / "said.wav")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        console = Console(browser, bench, fake, None)
        with closing(browser), console.server:
            console.start()
            page = console.open()
            for request in REQUESTS:  # A rehearsal, which loads the speech models.
                speak(console, *request)
            page.context.close()
            console.client.call("DELETE", "/sessions/robot:simulated")
            console.client.call("POST", "/robot", json={"direction": "center"})
            pictures = film(console)
    assert not fake.requests, "A request was misheard, and went to the model. Record again."
    return pictures


if __name__ == "__main__":
    clean = clean_environment()
    os.environ.clear()
    os.environ.update(clean)
    with TemporaryDirectory() as name, model.FakeModel() as server:
        save(record(Path(name), server), ROOT / "docs" / "demo.webp")
