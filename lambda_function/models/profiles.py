"""Where a model is served, and what it needs there: profiles.toml, and the owner's overrides."""

import json
import re
import tomllib
from dataclasses import dataclass, field, fields, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lambda_function.core.settings import Settings
from lambda_function.core.turn import MAX_RESULT_CHARACTERS
from lambda_function.models import ModelSettings

GUIDED_RESULT_CHARACTERS = 1_000
AT_OPENAI = {  # What a bot that uses OpenAI has without a setting.
    "embedding": "text-embedding-3-small",
    "transcribe": "gpt-transcribe",
    "vision": ModelSettings.model,
}


@dataclass(frozen=True)
class ModelProfile:
    """What a model needs at its server. The defaults suit a server that we do not know."""

    provider: str = ""
    api: str = "chat"
    api_for_reasoning: str = ""  # The one to use if the owner turns reasoning on.
    reasoning_effort: str = ""
    options: dict[str, Any] = field(default_factory=dict)  # More fields for each request.
    reply_tokens: int = 0
    reply_limit_field: str = "max_tokens"
    context_tokens: int = 0
    cuts_silently: bool = False  # It drops what passes its context, so it is asked for the size.
    stand_in: str = ""  # The field that it wants even on messages whose reasoning is gone.
    thinks_aloud: bool | None = None  # Whether reasoning may come with no opening tag.
    plain_schemas: bool = True  # It may compile schemas into a grammar, which limits can break.
    takes_schemas: bool = True  # In `response_format`, for tool calls as text.
    signs_with_role: bool = False
    prices: str = ""  # The provider's name in genai-prices.
    advice: dict[str, str] = field(default_factory=dict)  # A phrase, by the error's code.


# What servers have shown of themselves, by address and model, for the life of this instance.
_learned: dict[tuple[str, str], dict[str, Any]] = {}


@dataclass(frozen=True)
class Endpoint:
    """One model at one server."""

    model: str
    url: str
    key: str = field(default="", repr=False)
    is_fallback: bool = False
    overrides: str = "{}"  # The owner's fields of the profile. As JSON, so that this has a hash.

    @property
    def profile(self) -> ModelProfile:
        return _profile(self, tuple(_learned.get((self.url, self.model), {}).items()))

    def learn(self, **found: Any) -> None:
        """Change the profile, where the owner has not set that field."""
        place = self.url, self.model
        _learned[place] = _learned.get(place, {}) | found

    def recognise(self, fingerprint: object) -> None:
        for name, provider in providers().items():
            if fingerprint and provider.get("fingerprint") == fingerprint:
                self.learn(provider=name)


def main_endpoint(settings: ModelSettings, model: str = "") -> Endpoint:
    """Return MODEL, or another at its server, which shares only the settings for the server."""
    overrides: dict[str, Any] = {
        "provider": settings.model_provider,
        "api": settings.model_api,
        "reply_tokens": settings.max_reply_tokens,
    }
    if model in ("", settings.model):
        sampling = {"temperature": settings.temperature, "top_p": settings.top_p}
        options = {name: value for name, value in sampling.items() if value is not None}
        overrides |= {
            "reasoning_effort": settings.reasoning_effort,
            "context_tokens": settings.context_tokens,
            "options": {**options, **(settings.model_options or {})},
        }
    return Endpoint(
        model or settings.model,
        settings.openai_base_url or providers()["openai"]["url"],
        settings.openai_api_key,
        overrides=json.dumps({name: value for name, value in overrides.items() if value}),
    )


def further_endpoint(settings: ModelSettings, kind: str) -> Endpoint | None:
    """Return the `fallback`, `embedding`, `transcribe` or `vision` model, if there is one.

    It gets the main key only if it is at the main server.
    """
    model, url, key = settings.of_kind(kind)
    is_at_openai = main_endpoint(settings).url == providers()["openai"]["url"]
    if is_at_openai and settings.openai_api_key:
        model = model or AT_OPENAI.get(kind, "")
    if not model or (kind == "embedding" and model.lower() == "off"):
        return None
    beside = replace(main_endpoint(settings, model), is_fallback=kind == "fallback")
    if url in ("", beside.url):
        return replace(beside, key=key or beside.key)
    overrides = json.dumps({"reply_tokens": settings.max_reply_tokens})
    return replace(beside, url=url, key=key, overrides=overrides)


def result_characters(settings: Settings) -> int:
    """Return how much of a search's result the model can take in."""
    if settings.of(ModelSettings).is_guided:
        return GUIDED_RESULT_CHARACTERS
    return min(MAX_RESULT_CHARACTERS, settings.window_bytes // 4)


def providers() -> dict[str, dict[str, Any]]:
    return dict(_data()["provider"])


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@lru_cache(maxsize=32)
def _profile(endpoint: Endpoint, learned: tuple[tuple[str, Any], ...]) -> ModelProfile:
    chosen, data = json.loads(endpoint.overrides), _data()
    known = {name: each["address"] for name, each in providers().items() if "address" in each}
    by_address = (name for name in known if re.search(known[name], endpoint.url, re.I))
    provider = chosen.get("provider") or next(by_address, dict(learned).get("provider", ""))
    models = (each for each in data["model"] if re.search(each["name"], endpoint.model, re.I))
    values: dict[str, Any] = {}
    own: list[dict[str, Any]] = [next(models, {}), providers().get(provider, {})]
    shared = [data["shared"].get(layer.get("like", ""), {}) for layer in reversed(own)]
    for layer in (*shared, *own, dict(learned)):
        values |= layer
    if chosen.get("reasoning_effort", "none") != "none" and values.get("api_for_reasoning"):
        values["api"] = values["api_for_reasoning"]
    options = values.get("options", {}) | chosen.get("options", {})
    values |= chosen | {"provider": provider, "options": options}
    return ModelProfile(
        **{f.name: values[f.name] for f in fields(ModelProfile) if f.name in values}
    )
