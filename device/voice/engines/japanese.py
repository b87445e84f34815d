"""Open JTalk, with the voice Mei that its package brings."""

import re

import pyopenjtalk

from device.voice.engines import Voice
from device.voice.sound import LOUDEST, Sound

SILENT = 30  # Of LOUDEST: about -60 dB.
LEAD_SECONDS = 0.03
IN_WORDS = {
    r"°C|℃|°": "度",
    r"(?<=\d):00(?!\d)": "時",
    r"(?<=\d):0?(\d\d?)": r"時\1分",
    r"(?<=[\d度])\s*[〜～~–]\s*(?=-?\d)": "から",
    r"(?<![0-9A-Za-z])[-−](?=\d)": "マイナス",
}


def _say(text: str) -> Sound:
    for pattern, words in IN_WORDS.items():
        text = re.sub(pattern, words, text)
    if not pyopenjtalk.g2p(text):  # Its synthesiser cannot take a text with no sounds.
        return Sound(b"")
    samples, rate = pyopenjtalk.tts(text)
    # It begins with a quarter of a second of silence, which the listener would have to wait out.
    start = max(0, (abs(samples) > SILENT).argmax() - int(LEAD_SECONDS * rate))
    return Sound.of_floats(samples[start:] / LOUDEST, rate)


def voice(*_: object) -> Voice:
    return _say
