"""All that depends on the model's provider."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lambda_function.core import parsers
from lambda_function.core.errors import SettingsError
from lambda_function.core.settings import secret, setting

OUR_OWN_OPTIONS = {"model", "messages", "input", "tools", "stream", "stream_options"}
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "default")

EMBEDDED_VISION = "embedded-vision"  # The local stack's own model, as requests name it.


def _provider(raw: str) -> str:
    from lambda_function.models.profiles import providers  # A webhook should not read the file.

    return parsers.choice(*providers())(raw)


def _options(raw: str) -> dict[str, Any]:
    options = parsers.json_object(raw, '{"seed": 7}')
    if taken := options.keys() & OUR_OWN_OPTIONS:
        raise ValueError(f"cannot set {', '.join(sorted(taken))}, which the bot fills in")
    return options


def _prices(raw: str) -> dict[str, Any]:
    example = '{"my-model": {"input": 0.1, "cached": 0.01, "output": 0.5}}'
    prices = parsers.json_object(raw, example)
    for price in prices.values():
        is_whole = isinstance(price, dict) and price.keys() - {"cached"} == {"input", "output"}
        if not is_whole or not all(type(n) in (int, float) and n >= 0 for n in price.values()):
            raise ValueError(f"must give dollars for a million tokens, as in {example}")
    return prices


@dataclass(frozen=True)
class ModelSettings:
    openai_api_key: str = secret()
    openai_base_url: str = setting(parse=parsers.url)
    model: str = setting("gpt-6-luna")
    tool_calling: str = setting("native", parsers.choice("native", "json", "guided"))
    embedding_model: str = setting()
    embedding_base_url: str = setting(parse=parsers.url)
    embedding_api_key: str = secret()
    transcribe_model: str = setting()
    transcribe_base_url: str = setting(parse=parsers.url)
    transcribe_api_key: str = secret()
    vision_model: str = setting()
    vision_base_url: str = setting(parse=parsers.url)
    vision_api_key: str = secret()

    fallback_model: str = setting()
    fallback_base_url: str = setting(parse=parsers.url)
    fallback_api_key: str = secret()

    model_provider: str = setting(parse=_provider)
    model_api: str = setting(parse=parsers.choice("chat", "responses"))
    reasoning_effort: str = setting(parse=parsers.choice(*EFFORTS))
    temperature: float | None = setting(None, parsers.number(0, 2))
    top_p: float | None = setting(None, parsers.number(0, 1))
    max_reply_tokens: int = setting(0, parsers.whole_number(16, 1_000_000))
    context_tokens: int = setting(0, parsers.whole_number(1_024, 100_000_000))
    model_options: Mapping[str, Any] | None = setting(None, _options)
    model_prices: Mapping[str, Any] | None = setting(None, _prices)

    langsmith_tracing: bool = setting(False, parsers.truth)
    langsmith_api_key: str = secret()
    langsmith_endpoint: str = setting("https://api.smith.langchain.com", parsers.url)
    langsmith_project: str = setting("default")
    langsmith_workspace_id: str = setting()
    langsmith_hide_inputs: bool = setting(False, parsers.truth)
    langsmith_hide_outputs: bool = setting(False, parsers.truth)

    def __post_init__(self) -> None:
        for kind in ("FALLBACK", "EMBEDDING", "TRANSCRIBE", "VISION"):
            model, url, key = self.of_kind(kind.lower())
            if (url or key) and not model:
                one = "an" if kind == "EMBEDDING" else "a"
                raise SettingsError(f"{kind}_BASE_URL and {kind}_API_KEY need {one} {kind}_MODEL.")
        if self.model_provider not in ("", "openai") and not self.openai_base_url:
            raise SettingsError("MODEL_PROVIDER needs that provider's address in OPENAI_BASE_URL.")

    @property
    def is_guided(self) -> bool:
        return self.tool_calling == "guided"

    def of_kind(self, kind: str) -> list[str]:
        """Return the model, the address and the key of a further model, such as `vision`."""
        return [getattr(self, f"{kind}_{name}") for name in ("model", "base_url", "api_key")]


SETTINGS = ModelSettings
