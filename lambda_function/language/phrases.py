"""The bot's own sentences, in its three languages. Any package may have a phrases.toml."""

import tomllib
from functools import cache
from pathlib import Path

from lambda_function.language.detection import Language

PACKAGE = Path(__file__).parents[1]


@cache
def catalogue() -> dict[str, dict[str, str]]:
    files = [*PACKAGE.glob("*/phrases.toml"), *PACKAGE.glob("*/*/phrases.toml")]
    return tomllib.loads("\n".join(file.read_text("utf-8") for file in files))  # No key twice.


def say(key: str, language: Language, /, **values: object) -> str:
    return catalogue()[key][language].format(**values)
