"""Every setting of the function. The only module that reads the environment."""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from device.protocol import NAME_PATTERN
from lambda_function.errors import SettingsError

ALIASES = {
    "ChannelSecret": "LINE_CHANNEL_SECRET",
    "ChannelAccessToken": "LINE_CHANNEL_ACCESS_TOKEN",
}
SHORTEST_SECRET = 8  # A shorter key is a placeholder such as "ollama", and an ordinary word too.


def _key(raw: str) -> str:
    if not re.fullmatch("[!-~]+", raw):
        raise ValueError("holds a space or a character outside ASCII, such as a curly quote")
    return raw


def _url(raw: str) -> str:
    if not re.fullmatch(r"https?://[!-~]+", raw) or not urlsplit(raw).hostname:
        raise ValueError("must be an address that starts with http:// or https://")
    return raw.rstrip("/")


def _host_or_url(raw: str) -> str:
    return _url(raw if "://" in raw else f"https://{raw}")


def _choice(*choices: str) -> Callable[[str], str]:
    def parse(raw: str) -> str:
        if raw.lower() not in choices:
            raise ValueError(f"must be {' or '.join(choices)}")
        return raw.lower()

    return parse


def _whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(raw: str) -> int:
        if not re.fullmatch(r"\d{1,12}|\d{1,3}([,_]\d{3}){1,3}", raw):
            raise ValueError("must be a whole number")
        if not low <= (number := int(raw.replace(",", ""))) <= high:
            raise ValueError(f"must be from {low:,} to {high:,}")
        return number

    return parse


_amount = _whole_number(0, 10**12 - 1)


def _seconds(raw: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", raw) or not 0 < float(raw) <= 86_400:
        raise ValueError("must be a number of seconds above 0, up to a day")
    return float(raw)


def _timezone(raw: str) -> str:
    try:
        return ZoneInfo(raw).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must be a time zone such as Asia/Tokyo") from None


def _robot_name(raw: str) -> str:
    if not NAME_PATTERN.fullmatch(raw):
        raise ValueError("must be 1 to 64 letters, digits, - or _")
    return raw


def _ids(raw: str) -> tuple[str, ...]:
    ids = tuple(re.split(r"[\s,、，]+", raw.strip(", ")))
    if not all(re.fullmatch(r"(slack|line):[\w-]+", one) for one in ids):
        raise ValueError("must list ids such as slack:U123 or line:U456, as /whoami gives them")
    return ids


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

    openai_api_key: str = _setting(parse=_key, secret=True)
    openai_base_url: str = _setting(parse=_url)
    model: str = _setting("gpt-6-luna")
    fallback_model: str = _setting()
    tool_calling: str = _setting("native", _choice("native", "json"))

    persona: str = _setting(parse=text_or_file)
    premises: Mapping[str, Any] | None = _setting(None, _premises)
    timezone: str = _setting("Asia/Tokyo", _timezone)
    reflex: str = _setting("on", _choice("on", "off"))
    turn_seconds: float = _setting(0, _seconds)
    window_bytes: int = _setting(48_000, _whole_number(2_000, 200_000))
    retention_days: int = _setting(0, _whole_number(0, 36_500))
    robot_name: str = _setting(parse=_robot_name)
    iot_endpoint: str = _setting(parse=_host_or_url)

    api_token: str = _setting(parse=_key, secret=True)
    owner_ids: tuple[str, ...] = _setting((), _ids)
    allowed_ids: tuple[str, ...] = _setting((), _ids)
    head_access: str = _setting("owners", _choice("owners", "everyone"))
    daily_tokens_per_person: int = _setting(200_000, _amount)
    daily_tokens: int = _setting(2_000_000, _amount)
    owner_daily_tokens: int = _setting(20_000_000, _amount)
    daily_searches: int = _setting(20, _amount)
    owner_daily_searches: int = _setting(500, _amount)

    slack_signing_secret: str = _setting(parse=_key, secret=True)
    slack_bot_token: str = _setting(parse=_key, secret=True)
    slack_api_url: str = _setting("https://slack.com/api", _url)
    line_channel_secret: str = _setting(parse=_key, secret=True)
    line_channel_access_token: str = _setting(parse=_key, secret=True)
    line_api_url: str = _setting("https://api.line.me", _url)

    serpapi_api_key: str = _setting(parse=_key, secret=True)
    serpapi_base_url: str = _setting("https://serpapi.com", _url)

    session_table: str = _setting()
    state_table: str = _setting()
    robot_table: str = _setting()
    queue: str = _setting()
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
        for name in SECRET_NAMES:
            if len(secret := getattr(self, name.lower())) >= SHORTEST_SECRET:
                text = text.replace(secret, f"[{name}]")
        return text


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
