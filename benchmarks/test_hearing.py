"""How well the default recogniser hears people, and synthesised Japanese and Chinese."""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

import numpy
import pytest

from device.voice import words
from device.voice.engines import Transcript
from device.voice.engines.whisper import DEFAULT, THREADS, Whisper
from device.voice.engines.whisper_files import whisper_folder
from device.voice.sound import HEARING_RATE, Sound
from device.voice.transcripts import tidied
from tests.support import ROOT, outside_data
from tests.voice.studio import speech

LANGUAGES = ["en", "ja", "zh-TW"]
PLAIN = "openai/whisper-base"
FRAME = 2_048
NUMBERS = dict(enumerate("zero one two three four five six seven eight nine ten".split()))
NUMBERS |= {12: "twelve", 16: "sixteen", 20: "twenty", 50: "fifty"}
# None of these is among the sentences that the recogniser is told to expect.
SENTENCES = {
    "ja": [
        "10秒のタイマー",
        "左を向いてください",
        "明日の天気を教えて",
        "今何時ですか",
        "卵をリストから消して",
    ],
    "zh-TW": ["請看左邊", "明天會下雨嗎", "現在幾點", "明天早上7點叫我起床", "清單上有什麼"],
}
PLAIN_CONTEXTS = {
    "en": "Words for a robot: look, nod, weather, timer, stop.",
    "ja": "ロボットへのお願い。向いて、天気、タイマー、ストップ。",
    "zh-TW": "以下是對機器人說的話：請、轉頭、天氣、提醒、停。",
}


@pytest.fixture(scope="module")
def hearers():
    from faster_whisper import WhisperModel  # The other benchmarks run without `make tools`.
    from faster_whisper.audio import pad_or_trim
    from faster_whisper.tokenizer import Tokenizer

    """The default, and whisper-base used plainly: its whole window, and a few words of context."""
    fetch = "from device.voice.engines.whisper_files import *\n"
    fetch += f"whisper_folder('{PLAIN}', Path(), lambda *_: None)"
    for program in (["-m", "tests.downloads", "voices"], ["-c", fetch]):
        subprocess.run([sys.executable, *program], cwd=ROOT, check=True)
    ours = Whisper(whisper_folder(DEFAULT, Path(), print), LANGUAGES)
    folder = str(whisper_folder(PLAIN, Path(), print))
    model = WhisperModel(folder, compute_type="int8", cpu_threads=THREADS)

    def plain(samples):
        encoded = model.encode(pad_or_trim(model.feature_extractor(samples)))
        ranked = (token[2:4] for token, _ in model.model.detect_language(encoded)[0])
        language = next(each for code in ranked for each in LANGUAGES if each[:2] == code)
        tokens = Tokenizer(model.hf_tokenizer, True, "transcribe", language[:2])
        context = tokens.encode(PLAIN_CONTEXTS[language])
        prompt = model.get_prompt(tokens, context, without_timestamps=True)
        [result] = model.model.generate(encoded, [prompt], beam_size=1, max_length=160)
        return Transcript(tokens.decode(result.sequences_ids[0]), language)

    return {"ours": lambda s: ours.transcribe(Sound.of_floats(s, HEARING_RATE)), "plain": plain}


def recording(path):
    from faster_whisper import decode_audio

    return decode_audio(str(path))


def in_the_kitchen(samples, number):
    """The loudest eighth of a second of the noise is 12 dB under that of the speech."""

    def loudest(sound):
        return (sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME) ** 2).sum(axis=1).max()

    kitchen = recording(outside_data("voices/kitchen.flac")[0])
    noise = numpy.resize(numpy.roll(kitchen, -number * HEARING_RATE), len(samples))
    mixed = samples + noise * numpy.sqrt(loudest(samples) / loudest(noise) / 10**1.2)
    return mixed / max(1, abs(mixed).max())


def spelt(text):
    """Write the same sounds in one way."""
    text = text.lower().replace("%", " percent").replace("-", " ").replace("what's", "what is")
    for number, word in NUMBERS.items():
        text = re.sub(rf"\b{word}\b", str(number), text)
    text = text.translate(str.maketrans({"十": "10", "七": "7"}))
    return words.fold(re.sub(r"\boz\b|ounces", "ounce", text))


def scored(hearers, cases):
    """Each case is its group, its samples, and a test of the text."""
    counts, seconds = Counter(), {name: [] for name in hearers}
    for number, (group, samples, is_right) in enumerate(cases):
        for place, sound in (("quiet", samples), ("kitchen", in_the_kitchen(samples, number))):
            counts["all", group, place] += 1
            for name, hear in hearers.items():
                started = time.perf_counter()
                heard = tidied(hear(sound), LANGUAGES)
                seconds[name].append(time.perf_counter() - started)
                counts[name, group, place] += (right := is_right(spelt(heard.text)))
                if name == "ours":
                    is_asked = not heard.is_sure and not words.is_stop(heard.text)
                    counts["asks" if is_asked else "sends", right] += 1
                    print("" if right else f"  {place}: {heard}\n", end="")
    for (kind, *key), count in sorted(counts.items(), key=str):
        if kind == "all":
            print(*key, f"of {count}:", {name: counts[name, *key] for name in hearers})
    print(
        f"Asked about: {counts['asks', False]} of {counts['asks', False] + counts['sends', False]}",
        end="",
    )
    print(f" wrong, {counts['asks', True]} of {counts['asks', True] + counts['sends', True]} right")
    ratio = median(seconds["ours"]) / median(seconds["plain"])
    print(f"Time, to the plain recogniser's: {ratio:.2f} ({median(seconds['ours']):.2f} s)")
    return counts, median(seconds["ours"]) - median(seconds["plain"])


def test_people(hearers):
    [file] = outside_data("voices/words.json")

    def case(name, wanted):
        samples, folder = recording(file.parent / name), name.partition("/")[0]
        if folder == "coffee":
            return "requests", samples, lambda text: all(spelt(each) in text for each in wanted)
        return "stop" if folder == "stop" else "requests", samples, spelt(wanted[0]).__eq__

    counts, later = scored(hearers, [case(*each) for each in json.loads(file.read_text()).items()])
    for group, place, least in (
        ("requests", "quiet", 0.85),
        ("requests", "kitchen", 0.75),
        ("stop", "quiet", 0.9),
    ):
        assert counts["ours", group, place] >= least * counts["all", group, place]
    assert later < 0.45  # Recognition begins half a second before the speech is known to be over.


def test_japanese_and_chinese(hearers):
    """Resampling gives each voice three speeds, each with a pitch of its own."""
    cases = []
    for language, sentences in SENTENCES.items():
        for sentence in sentences:
            sound = speech(sentence, language)
            samples = numpy.frombuffer(sound.pcm, "int16") / 2**15
            for speed in (0.85, 1, 1.2):
                places = numpy.arange(0, len(samples), speed * sound.rate / HEARING_RATE)
                changed = numpy.interp(places, numpy.arange(len(samples)), samples)
                padded = numpy.pad(changed, 5_000).astype("float32")
                cases.append((language, padded, spelt(sentence).__eq__))
    counts, _ = scored(hearers, cases)
    for language in SENTENCES:
        ours, plain = (
            sum(counts[name, language, p] for p in ("quiet", "kitchen")) for name in hearers
        )
        assert ours >= plain
