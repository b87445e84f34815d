"""Every setting of the function. The only module that reads the environment."""

import base64
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from lambda_function.core import parsers as forms
from lambda_function.core.errors import SettingsError

ALIASES = {
    "ChannelSecret": "LINE_CHANNEL_SECRET",
    "ChannelAccessToken": "LINE_CHANNEL_ACCESS_TOKEN",
}
SHORTEST_SECRET = 8  # A shorter key is a placeholder such as "ollama", and an ordinary word too.


def text_or_file(raw: str) -> str:
    path = os.path.expanduser(raw)
    if os.path.isfile(path):
        content = Path(path).read_bytes()
        try:
            return "\n".join(content.decode(json.detect_encoding(content)).strip().splitlines())
        except UnicodeError:
            raise ValueError("names a file that is not UTF-8; save it as UTF-8") from None
    if re.fullmatch(r"\S+\.(txt|md|json)", raw):
        raise ValueError(f"names the file {raw}, which does not exist")
    return raw


def _premises(raw: str) -> dict[str, Any]:
    try:
        premises = json.loads(text_or_file(raw))
    except (json.JSONDecodeError, RecursionError):
        premises = None
    if not isinstance(premises, dict):
        raise ValueError('must be a JSON object such as {"age": "80"}, or a file that holds one')
    return premises


def _setting(default: Any = "", parse: Callable[[str], Any] = str, *, secret: bool = False) -> Any:
    return field(default=default, repr=not secret, metadata={"parse": parse, "secret": secret})


@dataclass(frozen=True)
class Settings:
    """Each field is the setting of the same name in capitals. Empty means unset."""

    openai_api_key: str = _setting(parse=forms.key, secret=True)
    openai_base_url: str = _setting(parse=forms.url)
    model: str = _setting("gpt-6-luna")
    fallback_model: str = _setting()
    code_model: str = _setting()
    max_tools: int = _setting(40, forms.whole_number(1, 100))
    tool_calling: str = _setting("native", forms.choice("native", "json"))

    persona: str = _setting(parse=text_or_file)
    premises: Mapping[str, Any] | None = _setting(None, _premises)
    timezone: str = _setting("Asia/Tokyo", forms.timezone)
    reflex: str = _setting("on", forms.choice("on", "off"))
    turn_seconds: float = _setting(0, forms.seconds)
    window_bytes: int = _setting(48_000, forms.whole_number(2_000, 200_000))
    retention_days: int = _setting(0, forms.whole_number(0, 36_500))
    robot_name: str = _setting(parse=forms.robot_name)
    iot_endpoint: str = _setting(parse=forms.host_or_url)

    api_token: str = _setting(parse=forms.key, secret=True)
    owner_ids: tuple[str, ...] = _setting((), forms.ids)
    allowed_ids: tuple[str, ...] = _setting((), forms.ids)
    head_access: str = _setting("owners", forms.choice("owners", "everyone"))
    daily_tokens_per_person: int = _setting(200_000, forms.amount)
    daily_tokens: int = _setting(2_000_000, forms.amount)
    owner_daily_tokens: int = _setting(20_000_000, forms.amount)
    daily_searches: int = _setting(20, forms.amount)
    owner_daily_searches: int = _setting(500, forms.amount)

    slack_signing_secret: str = _setting(parse=forms.key, secret=True)
    slack_bot_token: str = _setting(parse=forms.key, secret=True)
    slack_api_url: str = _setting("https://slack.com/api", forms.url)
    line_channel_secret: str = _setting(parse=forms.key, secret=True)
    line_channel_access_token: str = _setting(parse=forms.key, secret=True)
    line_api_url: str = _setting("https://api.line.me", forms.url)

    serpapi_api_key: str = _setting(parse=forms.key, secret=True)
    wolfram_app_id: str = _setting(parse=forms.key, secret=True)
    plugins: tuple[forms.Source, ...] = _setting((), forms.sources)
    mcp_servers: tuple[forms.Source, ...] = _setting((), forms.sources)
    plugin_keys: tuple[tuple[str, str], ...] = _setting((), forms.host_keys, secret=True)
    allowed_hosts: tuple[str, ...] = _setting((), forms.hosts)

    serpapi_base_url: str = _setting("https://serpapi.com", forms.url)
    stocks_base_url: str = _setting("https://query2.finance.yahoo.com", forms.url)
    weather_base_url: str = _setting("https://api.open-meteo.com", forms.url)
    geocoding_base_url: str = _setting("https://geocoding-api.open-meteo.com", forms.url)
    wolfram_base_url: str = _setting("https://www.wolframalpha.com", forms.url)

    session_table: str = _setting()
    state_table: str = _setting()
    robot_table: str = _setting()
    queue: str = _setting()
    queue_arn: str = _setting()
    scheduler_role: str = _setting()
    workshop_function: str = _setting()
    workshop_url: str = _setting(parse=forms.url)
    dead_letter_queue: str = _setting()

    @classmethod
    def parse(cls, values: Mapping[str, str]) -> Self:
        parsed = {}
        for setting in fields(cls):
            name = setting.name.upper()
            if raw := values.get(name, "").strip():
                try:
                    parsed[setting.name] = setting.metadata["parse"](raw)
                except (ValueError, OSError) as error:
                    raise SettingsError(f"{name} {error}.") from None
        return cls(**parsed)

    def redact(self, text: str) -> str:
        for secret, name in self._secrets.items():
            text = text.replace(secret, f"[{name}]")
        return text

    @cached_property
    def _secrets(self) -> dict[str, str]:
        """Each secret's name, by every form in which we send it and a server may echo it."""
        named = [(n, getattr(self, n.lower())) for n in SECRET_NAMES if n != "PLUGIN_KEYS"]
        named += [("PLUGIN_KEYS", key) for _, key in self.plugin_keys]
        return {
            form: name
            for name, key in named
            if len(key) >= SHORTEST_SECRET
            for form in (key, quote(key, safe=""), base64.b64encode(key.encode()).decode())
        }


NAMES = tuple(setting.name.upper() for setting in fields(Settings))
SECRET_NAMES = tuple(s.name.upper() for s in fields(Settings) if s.metadata["secret"])


def given(values: Mapping[str, Any]) -> dict[str, str]:
    """The values that are set, as text, under their main names."""
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
        if value not in (None, "")
    }
    return {ALIASES[name]: texts[name] for name in ALIASES if name in texts} | texts


def environment() -> dict[str, str]:
    return given(os.environ)


def variable(name: str) -> str:
    """One of the few values that are needed before the secret can be read."""
    return os.environ.get(name, "")
