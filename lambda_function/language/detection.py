"""Tells Japanese, Traditional Chinese and English apart."""

import re
from typing import Literal, get_args

Language = Literal["en", "ja", "zh-TW"]

LANGUAGES: tuple[Language, ...] = get_args(Language)
NAMES: dict[Language, str] = {"en": "English", "ja": "Japanese", "zh-TW": "Traditional Chinese"}
IN_ASCII: tuple[Language, ...] = ("en",)
WITHOUT_SPACES: tuple[Language, ...] = ("ja", "zh-TW")
# Patterns are left as text here: compiling ranges of this size would slow the webhook.
KANA = "[ぁ-ゖァ-ヺｦ-ﾝ]"
HAN = "[一-鿿]"
# Everyday Chinese that is written with characters which Japanese has too.
CHINESE_WORDS = (
    "謝謝|[早午晩晚]安|好的|不[好行錯]|可以|再見|[今明昨]天|[他我]的|[好走来到]了|怎|没有"
    "|(?<![怪自無])我(?![慢孫流]|$)|是(?![非正]|$)|吃(?!音)"
)
# These are more often Chinese than not, as are characters that Japanese seldom uses.
LIKELY_CHINESE = (
    "(?<!怪)我$|看(?![板護病])|(?<![申要])請(?!求)|多少$|燈|^[往給在][^復診料与庫宅住席籍]"
)
LONGEST_WITHOUT_KANA = 8  # A longer run of Japanese would have some.
CHINESE_ZONES = ("Asia/Taipei", "Asia/Hong_Kong", "Asia/Macau", "Asia/Shanghai", "Asia/Singapore")


def candidates(text: str) -> tuple[Language, ...]:
    """Return the languages that a text can be in: none for a command or a number, two for 了解.

    Of two, Chinese comes first if the text leans that way.
    """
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
    is_long = len(han) > LONGEST_WITHOUT_KANA and _fits(han, "cp950")
    if is_long or re.search(CHINESE_WORDS, han) or not _fits(han, "cp932"):
        return ("zh-TW",)
    leans_chinese = re.search(LIKELY_CHINESE, han) or not _is_everyday_kanji(han)
    return ("zh-TW", "ja") if leans_chinese else ("ja", "zh-TW")


def detect(text: str, *preferred: Language, timezone: str = "") -> Language:
    """Return a text's language. Where it leaves a choice, the first `preferred` that fits wins."""
    possible = candidates(text)
    guesses = [*preferred]
    if timezone in CHINESE_ZONES:
        guesses.append("zh-TW")
    matches = [each for each in guesses if each in possible or not possible]
    return next(iter([*matches, *possible]), "en")


def as_language(code: object) -> Language:
    """Return the language that has this code, or else English."""
    return next((each for each in LANGUAGES if each == code), "en")


def languages_to_try(text: str) -> tuple[Language, ...]:
    """Return the languages whose words can occur in a text, which may mix them."""
    return IN_ASCII if text.isascii() else LANGUAGES


def gap(language: Language) -> str:
    """Return what a language puts between words and between sentences."""
    return "" if language in WITHOUT_SPACES else " "


def _fits(han: str, charset: str) -> bool:
    return b"?" not in han.encode(charset, errors="replace")


def _is_everyday_kanji(han: str) -> bool:
    """Return whether all are in the first level of JIS X 0208, as 気 is and 氣 is not."""
    return all(0xB0 <= each.encode("euc_jp", errors="replace")[0] <= 0xCF for each in han)
