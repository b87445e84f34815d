"""The general settings, and how any group of settings is declared and read.

This is the only module that reads the environment. Pydantic would do the parsing, but importing it
would slow the webhook.
"""

import base64
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from device.text import decode
from lambda_function.core import parsers
from lambda_function.core.errors import BadRequestError, SettingsError
from lambda_function.core.parsers import Dollars
from lambda_function.core.text import from_json, well_formed
from lambda_function.language.sentence_files import OwnSentences, read_own

ALIASES = {
    "ChannelSecret": "LINE_CHANNEL_SECRET",
    "ChannelAccessToken": "LINE_CHANNEL_ACCESS_TOKEN",
    "LANGCHAIN_TRACING_V2": "LANGSMITH_TRACING",
    "LANGCHAIN_API_KEY": "LANGSMITH_API_KEY",
    "LANGCHAIN_ENDPOINT": "LANGSMITH_ENDPOINT",
    "LANGCHAIN_PROJECT": "LANGSMITH_PROJECT",
}
SHORTEST_SECRET = 8  # A shorter key is a placeholder such as "ollama", and an ordinary word too.

T = TypeVar("T")


def setting(default: Any = "", parse: Callable[[str], Any] = str, *, secret: bool = False) -> Any:
    """Declare a field that is read from the setting of the same name in capitals."""
    return field(default=default, repr=not secret, metadata={"parse": parse, "secret": secret})


def secret() -> Any:
    """Declare a key, which is struck from all text."""
    return setting(parse=parsers.key, secret=True)


def text_or_file(raw: str) -> str:
    path = os.path.expanduser(raw)
    if os.path.isfile(path):
        try:
            return "\n".join(decode(Path(path).read_bytes()).strip().splitlines())
        except UnicodeError:
            raise ValueError("names a file that is not UTF-8; save it as UTF-8") from None
    if re.fullmatch(r"(?i)\S+\.(txt|md|json|toml)", raw):
        raise ValueError(f"names the file {raw}, which does not exist")
    return raw


def _premises(raw: str) -> dict[str, Any]:
    try:
        premises = from_json(text_or_file(raw), "It")
    except BadRequestError:
        premises = None
    if not isinstance(premises, dict):
        raise ValueError('must be a JSON object such as {"age": "80"}, or a file that holds one')
    return premises


def _https(raw: str) -> str:
    if not raw.startswith("https://"):
        raise ValueError("must start with https://, since LINE fetches pictures from no other")
    return parsers.url(raw)


@dataclass(frozen=True)
class Settings:
    """The settings that belong to no one feature or channel. `of` gives theirs."""

    persona: str = setting(parse=text_or_file)
    premises: Mapping[str, Any] | None = setting(None, _premises)
    timezone: str = setting(parse=parsers.timezone)
    default_timezone: str = setting("Asia/Tokyo", parsers.timezone)
    reflex: str = setting("on", parsers.choice("on", "off"))
    sentences: OwnSentences | None = setting(None, lambda raw: read_own(text_or_file(raw)))
    turn_seconds: float = setting(0, parsers.seconds)
    window_bytes: int = setting(48_000, parsers.whole_number(2_000, 200_000))
    retention_days: int = setting(0, parsers.whole_number(0, 36_500))
    max_tools: int = setting(40, parsers.whole_number(1, 100))
    max_tool_bytes: int = setting(16_000, parsers.whole_number(1_000, 1_000_000))
    disabled_tools: tuple[str, ...] = setting((), parsers.tool_names)
    trace_days: int = setting(0, parsers.whole_number(0, 30))

    public_url: str = setting(parse=_https)
    api_token: str = secret()
    owner_ids: tuple[str, ...] = setting((), parsers.ids)
    allowed_ids: tuple[str, ...] = setting((), parsers.ids)
    allowed_hosts: tuple[str, ...] = setting((), parsers.hosts)
    guests: str = setting("off", parsers.choice("off", "on"))
    daily_tokens_per_person: int | Dollars = setting(1_000_000, parsers.tokens_or_dollars)
    daily_tokens: int | Dollars = setting(10_000_000, parsers.tokens_or_dollars)
    owner_daily_tokens: int | Dollars = setting(20_000_000, parsers.tokens_or_dollars)
    guest_daily_tokens_per_person: int | Dollars = setting(200_000, parsers.tokens_or_dollars)
    guest_daily_tokens: int | Dollars = setting(2_000_000, parsers.tokens_or_dollars)
    daily_searches_per_person: int = setting(50, parsers.amount)
    daily_searches: int = setting(500, parsers.amount)
    owner_daily_searches: int = setting(500, parsers.amount)
    guest_daily_searches: int = setting(20, parsers.amount)

    session_table: str = setting()
    state_table: str = setting()
    media_bucket: str = setting()
    queue: str = setting()
    queue_arn: str = setting()
    timer_queue: str = setting()
    scheduler_role: str = setting()
    schedule_group: str = setting("default")
    dead_letter_queue: str = setting()

    groups: tuple[Any, ...] = ()

    @property
    def zone(self) -> str:
        """The bot's own time zone. Without TIMEZONE it is only a guess."""
        return self.timezone or self.default_timezone

    def of(self, group: type[T]) -> T:
        return next(each for each in self.groups if isinstance(each, group))

    def redact(self, text: str) -> str:
        for form, name in self._secrets.items():
            text = text.replace(form, f"[{name}]")
        return text

    @cached_property
    def _secrets(self) -> dict[str, str]:
        """Each secret's name, by every form in which we send it and a server may echo it."""
        return {
            form: each.name.upper()
            for group in (self, *self.groups)
            for each in fields(group)
            if each.metadata.get("secret") and (value := getattr(group, each.name))
            for key in map(well_formed, _keys_in(value))
            if len(key) >= SHORTEST_SECRET
            for form in (key, quote(key, safe=""), base64.b64encode(key.encode()).decode())
        }


def _keys_in(value: Any) -> Iterable[str]:
    """A setting is a key, a table of keys, or a list of entries that have `secrets`."""
    if isinstance(value, tuple):
        return [key for entry in value for key in entry.secrets]
    return list(value.values()) if isinstance(value, dict) else [value]


def parse(values: Mapping[str, str], groups: Iterable[type]) -> Settings:
    """Read the general settings and those of each group. Empty means unset."""
    parsed = tuple(group(**_parsed(group, values)) for group in groups)
    return Settings(**_parsed(Settings, values), groups=parsed)


def names(groups: Iterable[type]) -> list[str]:
    return [f.name.upper() for group in (Settings, *groups) for f in fields(group) if f.metadata]


def _parsed(group: type, values: Mapping[str, str]) -> dict[str, Any]:
    parsed = {}
    for each in fields(group):
        name = each.name.upper()
        if each.metadata and (raw := values.get(name, "").strip()):
            try:
                parsed[each.name] = each.metadata["parse"](raw)
            except (ValueError, OSError) as error:
                raise SettingsError(f"{name} {error}.") from None
    return parsed


def given(values: Mapping[str, Any]) -> dict[str, str]:
    """Return the values that are set, as text, under their main names."""
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
        if value not in (None, "")
    }
    return {ALIASES[name]: texts[name] for name in ALIASES if name in texts} | texts


def environment() -> dict[str, str]:
    return given(os.environ)


def variable(name: str) -> str:
    """Return one of the few values that are needed before the secret can be read."""
    return os.environ.get(name, "")
