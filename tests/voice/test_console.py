"""Chromium's fake microphone, through the console's button to the simulated robot."""

import base64
from contextlib import closing
from difflib import SequenceMatcher
from functools import partial

import pytest
from playwright.sync_api import expect, sync_playwright

from device.voice.sound import Sound
from device.voice.words import fold
from tests.commands import Workbench
from tests.console.driver import Console
from tests.support import eventually, program
from tests.voice.studio import VOICES, chromium_flags, engines, pause, repeated, speech

pytestmark = pytest.mark.slow

# Keeps what the page hands to its speaker, and each state that the drawing has been in.
WATCH = """() => {
  const start = AudioBufferSourceNode.prototype.start;
  Object.assign(window, { played: [], shown: new Set() });
  AudioBufferSourceNode.prototype.start = function () {
    const samples = Int16Array.from(this.buffer.getChannelData(0), (each) => each * 32000);
    played.push([new Uint8Array(samples.buffer).toBase64(), this.buffer.sampleRate]);
    start.call(this);
  };
  const robot = document.getElementById("robot");
  const observer = new MutationObserver(() => shown.add(robot.dataset.activity));
  observer.observe(robot, { attributes: true });
}"""


def speak(console, language, words, pan):
    from device.voice.engines.whisper import decode  # `make test` does not install it.

    pcm = pause(0.7).pcm + speech(words, language).pcm + pause(2).pcm
    (console.bench.folder / "said.wav").write_bytes(Sound(pcm).wav())
    for context in console.browser.contexts:
        context.close()
    page = console.open(locale=language)
    page.evaluate(WATCH)
    page.click("#mic")
    expect(page.locator("#robot")).to_have_attribute("data-activity", "listening")
    console.photograph(f"listening-{language}")
    expect(page.locator("#robot")).to_have_attribute("data-activity", "speaking", timeout=90_000)
    console.photograph(f"speaking-{language}")
    expect(page.locator("#robot")).to_have_attribute("data-activity", "idle")
    assert console.client.head()["pan"] == pan
    console.expect_head(pan, 0)
    answer = console.client.call("GET", "/local/state")["spoken"][-1]
    expect(page.locator(".said.bot").last).to_contain_text(answer)
    [(samples, rate)] = eventually(lambda: page.evaluate("played"))
    heard = engines()[1](decode(Sound(base64.b64decode(samples), rate).wav()))
    assert SequenceMatcher(None, fold(heard.text), fold(answer)).ratio() > 0.7, heard
    assert {*page.evaluate("[...shown]")} == {
        "listening",
        "thinking",
        "speaking",
        "idle",
    }


def test_each_language_turns_the_head_and_is_answered_aloud(tmp_path, outside_settings, fake_model):
    (tmp_path / "voice.toml").write_text(VOICES)
    bench = Workbench(tmp_path, outside_settings | {"VOICE_CONFIG": "voice.toml"})
    flags = chromium_flags(tmp_path / "said.wav")
    requests = [
        ("en", "Turn your head to the left.", 90),
        ("ja", "右を向いてください", -90),
        ("zh-TW", "看左邊", 90),
    ]
    with (
        sync_playwright() as playwright,
        closing(
            playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        ) as browser,
    ):
        console = Console(browser, bench, fake_model, None)
        with console.server:
            console.start()
            for language, words, pan in requests:
                repeated(partial(speak, console, language, words, pan))
    assert console.errors == []
