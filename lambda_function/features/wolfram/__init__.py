"""Wolfram|Alpha, by its LLM API."""

from dataclasses import dataclass

from lambda_function.core import parsers
from lambda_function.core.settings import Settings, secret, setting


@dataclass(frozen=True)
class WolframSettings:
    wolfram_app_id: str = secret()
    wolfram_base_url: str = setting("https://www.wolframalpha.com", parsers.url)


SETTINGS = WolframSettings
TOOLS = ("wolfram_alpha",)


def is_on(settings: Settings) -> bool:
    return bool(settings.of(WolframSettings).wolfram_app_id)
