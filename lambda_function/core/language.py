"""Tells Japanese, Traditional Chinese and English apart, for the sentences that are ours."""

import re
from typing import Literal

Language = Literal["en", "ja", "zh-TW"]

KANA = re.compile("[ぁ-ゖァ-ヺｦ-ﾝ]")
HAN = re.compile("[一-鿿]")
WORD = re.compile("[A-Za-z]+")
URL = re.compile(r"https?://[!-~]+")


def detect(text: str, otherwise: Language = "en") -> Language:
    """A command, a picture or a number is in no language."""
    sample = URL.sub("", text[:2000])
    if sample.startswith(("/", "／")) or not any(map(str.isalpha, sample)):
        return otherwise
    kana, han = KANA.findall(sample), HAN.findall(sample)
    if len(kana) + len(han) < max(1, len(WORD.findall(sample))):
        return "en"
    return "ja" if kana or _only_japanese("".join(han)) else "zh-TW"


def _only_japanese(han: str) -> bool:
    """Whether these characters, as in 東京天気, fit Japan's character set and not Taiwan's."""

    def fits(charset: str) -> bool:
        return b"?" not in han.encode(charset, errors="replace")

    return fits("cp932") and not fits("cp950")
