"""Parsers of settings. Each one's `ValueError` follows the setting's name."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from lambda_function.core.errors import BadRequestError
from lambda_function.core.text import from_json

ABOUT_IDS = "must list ids such as slack:U123 or line:U456, as /whoami gives them"
ID = r"\w+:[\w+@.-]+"
MILLION = 1_000_000
HOST = r"([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?"


def key(raw: str) -> str:
    if not re.fullmatch("[!-~]+", raw):
        raise ValueError("holds a space or a character outside ASCII, such as a curly quote")
    return raw


def url(raw: str) -> str:
    if not re.fullmatch(r"https?://[!-~]+", raw) or not authority(raw):
        raise ValueError("must be an address that starts with http:// or https://")
    return raw.rstrip("/")


def authority(address: str) -> str:
    """Return its host, with any user and port. It is empty if the host or port is impossible."""
    try:
        parts = urlsplit(address)
        return parts.netloc if parts.hostname and parts.port != 0 else ""
    except ValueError:
        return ""


def host_or_url(raw: str) -> str:
    return url(raw if "://" in raw else f"https://{raw}")


def choice(*choices: str) -> Callable[[str], str]:
    def parse(raw: str) -> str:
        if raw.lower() not in choices:
            raise ValueError(f"must be {' or '.join(choices)}")
        return raw.lower()

    return parse


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(raw: str) -> int:
        if not re.fullmatch(r"\d{1,12}|\d{1,3}([,_]\d{3}){1,3}", raw):
            raise ValueError("must be a whole number")
        if not low <= (number := int(raw.replace(",", ""))) <= high:
            raise ValueError(f"must be from {low:,} to {high:,}")
        return number

    return parse


amount = whole_number(0, 10**12 - 1)


@dataclass(frozen=True)
class Dollars:
    millionths: int


def tokens_or_dollars(raw: str) -> int | Dollars:
    plain = unicodedata.normalize("NFKC", raw).upper()
    figure = r"((?:\d{1,6}|\d{1,3},\d{3})(?:\.\d{1,6})?|\.\d{1,6})"
    if found := re.fullmatch(rf"(?:US\$|\$|USD) ?{figure}|{figure} ?(?:\$|USD|DOLLARS?)", plain):
        return Dollars(round(float((found[1] or found[2]).replace(",", "")) * MILLION))
    try:
        return amount(raw)
    except ValueError:
        raise ValueError("must be a whole number of tokens, or dollars such as 1.50 USD") from None


def number(low: float, high: float) -> Callable[[str], float]:
    def parse(raw: str) -> float:
        if not re.fullmatch(r"\d+\.?\d*|\.\d+", raw) or not low <= float(raw) <= high:
            raise ValueError(f"must be a number from {low} to {high}, such as 0.7")
        return float(raw)

    return parse


def truth(raw: str) -> bool:
    if raw.lower() not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ValueError("must be true or false")
    return raw.lower() in ("true", "on", "yes", "1")


def json_object(raw: str, example: str) -> dict[str, Any]:
    try:
        value = from_json(raw, "It")
    except BadRequestError as error:
        where = "".join(re.findall(r" line \d+ column \d+", str(error)))
        place = f", and has a mistake at{where}" if where else ""
        raise ValueError(f"must be a JSON object such as {example}{place}") from None
    if not isinstance(value, dict):
        raise ValueError(f"must be a JSON object such as {example}")
    return value


def seconds(raw: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", raw) or not 0 < float(raw) <= 86_400:
        raise ValueError("must be a number of seconds above 0, up to a day")
    return float(raw)


def timezone(raw: str) -> str:
    try:
        return ZoneInfo(raw).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must be a time zone such as Asia/Tokyo") from None


def ids(raw: str) -> tuple[str, ...]:
    found = tuple(re.split(r"[\s,、，]+", raw.strip(", ")))
    if not all(re.fullmatch(ID, one) for one in found):
        raise ValueError(ABOUT_IDS)
    return found


def tool_names(raw: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,、，`]+", raw.lower()))


def items(raw: str) -> list[str]:
    return [item.strip() for item in re.split(r"[,\n、，]", raw) if item.strip()]


def host(raw: str) -> str:
    name = authority(raw if "://" in raw else f"//{raw}").lower()
    if not re.fullmatch(HOST, name):
        raise ValueError("must name hosts such as api.example.com or localhost:5003")
    return name


def hosts(raw: str) -> tuple[str, ...]:
    return tuple(map(host, items(raw)))
