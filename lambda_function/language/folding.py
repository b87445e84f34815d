"""Brings a message and a template into the same form."""

import re
import unicodedata
from functools import cache

from lambda_function.language.detection import Language
from lambda_function.language.sentence_files import built_in

SPACE_BY_CJK = r" (?=[^\x00-⹿])|(?<=[^\x00-⹿]) "


def tidy(text: str) -> str:
    text = re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFKC", text).replace("’", "'"))
    return re.sub(SPACE_BY_CJK, "", text).strip()


def fold(text: str, language: Language) -> str:
    """Simplify the Chinese characters that templates use, so that each serves both scripts."""
    return text.translate(_simplified()) if language == "zh-TW" else text


@cache
def _simplified() -> dict[int, str]:
    return {ord(pair[0]): pair[1] for pair in built_in("zh-TW")["script"]["simplified"].split()}
