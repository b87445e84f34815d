"""Tells Japanese, Traditional Chinese and English apart."""

import re
from typing import Literal

Language = Literal["en", "ja", "zh-TW"]

NAMES: dict[Language, str] = {"en": "English", "ja": "Japanese", "zh-TW": "Traditional Chinese"}
# Patterns are left as text here: compiling ranges of this size would slow the webhook.
KANA = "[ぁ-ゖァ-ヺｦ-ﾝ]"
HAN = "[一-鿿]"
# Everyday Chinese that is written with characters which Japanese has too.
CHINESE_WORDS = (
    "謝謝|[早午晩晚]安|好的|是(?![非正])|不[好行錯]|可以|再見|[今明昨]天|[他我]的|我(?!慢)|看(?![板護病])"
    "|請(?!求)|^[往給]|^在(?![庫宅住席])|[好走来到]了|多少$|怎|没有"
)
LONGEST_WITHOUT_KANA = 8  # A longer run of Japanese would have some.
CHINESE_ZONES = ("Asia/Taipei", "Asia/Hong_Kong", "Asia/Macau", "Asia/Shanghai", "Asia/Singapore")


def candidates(text: str) -> tuple[Language, ...]:
    """Return the languages that a text can be in: none for a command or a number, two for 了解."""
    sample = re.sub(r"https?://[!-~]+", "", text[:2000])
    if sample.startswith(("/", "／")) or not any(map(str.isalpha, sample)):
        return ()
    if sample.isascii():
        return ("en",)
    kana, han = re.findall(KANA, sample), "".join(re.findall(HAN, sample))
    if len(kana) + len(han) < max(1, len(re.findall("[A-Za-z]+", sample))):
        return ("en",)
    if kana or (_fits(han, "cp932") and not _fits(han, "cp950") and not _fits(han, "gb2312")):
        return ("ja",)
    if re.search(CHINESE_WORDS, han) or not _is_everyday_kanji(han):
        return ("zh-TW",)
    is_long = len(han) > LONGEST_WITHOUT_KANA and _fits(han, "cp950")
    return ("zh-TW",) if is_long else ("ja", "zh-TW")


def detect(text: str, *preferred: Language) -> Language:
    """Return a text's language. Where it leaves a choice, the first `preferred` that fits wins."""
    possible = candidates(text)
    fitting = [each for each in preferred if each in possible or not possible]
    return next(iter([*fitting, *possible]), "en")


def of_zone(timezone: str) -> Language:
    """Guess which of Japanese and Chinese is written in a time zone."""
    return "zh-TW" if timezone in CHINESE_ZONES else "ja"


def _fits(han: str, charset: str) -> bool:
    return b"?" not in han.encode(charset, errors="replace")


def _is_everyday_kanji(han: str) -> bool:
    """Return whether all are in the first level of JIS X 0208, as 気 is and 氣 is not."""
    return all(0xB0 <= each.encode("euc_jp", errors="replace")[0] <= 0xCF for each in han)
