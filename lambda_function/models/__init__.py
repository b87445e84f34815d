"""All that depends on the model's provider."""

from dataclasses import dataclass

from lambda_function.core import parsers
from lambda_function.core.settings import secret, setting


@dataclass(frozen=True)
class ModelSettings:
    openai_api_key: str = secret()
    openai_base_url: str = setting(parse=parsers.url)
    model: str = setting("gpt-6-luna")
    fallback_model: str = setting()
    tool_calling: str = setting("native", parsers.choice("native", "json"))


SETTINGS = ModelSettings
