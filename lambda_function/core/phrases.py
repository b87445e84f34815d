"""The bot's own sentences, in its three languages. They stand in phrases.toml."""

import tomllib
from functools import cache
from importlib.resources import files

from lambda_function.core.language import Language


@cache
def catalogue() -> dict[str, dict[str, str]]:
    return tomllib.loads(files("lambda_function.core").joinpath("phrases.toml").read_text("utf-8"))


def say(key: str, language: Language, **values: object) -> str:
    return catalogue()[key][language].format(**values)
