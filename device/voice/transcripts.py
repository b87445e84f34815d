"""Tidies what any recogniser gives."""

import re
from functools import cache
from typing import Any

from device.voice.engines import Transcript
from device.voice.words import meant


def tidied(transcript: Transcript, languages: list[str]) -> Transcript:
    """Drop what was imagined, and put Chinese into Traditional characters."""
    text, language = transcript.text, transcript.language or _guess(transcript.text, languages)
    text = meant(_traditional().convert(text) if language == "zh-TW" else text)
    return Transcript(text, language, transcript.is_sure)


def _guess(text: str, languages: list[str]) -> str:
    if re.search("[ぁ-ヺ]", text):
        return "ja"
    if re.search("[一-鿿]", text):
        return "zh-TW" if "zh-TW" in languages else "ja"
    return "en"


@cache
def _traditional() -> Any:
    from opencc import OpenCC

    return OpenCC("s2tw")  # Not s2twp, which would change the person's words too.
