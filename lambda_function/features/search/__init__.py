"""Web search, by SerpAPI."""

from dataclasses import dataclass

from lambda_function.core import parsers
from lambda_function.core.settings import Settings, secret, setting


@dataclass(frozen=True)
class SearchSettings:
    serpapi_api_key: str = secret()
    serpapi_base_url: str = setting("https://serpapi.com", parsers.url)


SETTINGS = SearchSettings
TOOLS = ("search",)


def is_on(settings: Settings) -> bool:
    return bool(settings.of(SearchSettings).serpapi_api_key)
