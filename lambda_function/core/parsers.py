"""The forms that settings take. Each parser's `ValueError` follows the setting's name."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from device.protocol import NAME_PATTERN

HOST = re.compile(r"([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?")


@dataclass(frozen=True)
class Source:
    """An entry of PLUGINS or MCP_SERVERS: `LOCATION#share&trust=one+two&server=URL`."""

    location: str
    share: bool = False
    trust: tuple[str, ...] = ()  # Operations, or "*" for all.
    server: str = ""

    @property
    def is_file(self) -> bool:
        return "://" not in self.location


def key(raw: str) -> str:
    if not re.fullmatch("[!-~]+", raw):
        raise ValueError("holds a space or a character outside ASCII, such as a curly quote")
    return raw


def url(raw: str) -> str:
    if not re.fullmatch(r"https?://[!-~]+", raw) or not urlsplit(raw).hostname:
        raise ValueError("must be an address that starts with http:// or https://")
    return raw.rstrip("/")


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


def seconds(raw: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", raw) or not 0 < float(raw) <= 86_400:
        raise ValueError("must be a number of seconds above 0, up to a day")
    return float(raw)


def timezone(raw: str) -> str:
    try:
        return ZoneInfo(raw).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must be a time zone such as Asia/Tokyo") from None


def robot_name(raw: str) -> str:
    if not NAME_PATTERN.fullmatch(raw):
        raise ValueError("must be 1 to 64 letters, digits, - or _")
    return raw


def ids(raw: str) -> tuple[str, ...]:
    found = tuple(re.split(r"[\s,、，]+", raw.strip(", ")))
    if not all(re.fullmatch(r"(slack|line):[\w-]+", one) for one in found):
        raise ValueError("must list ids such as slack:U123 or line:U456, as /whoami gives them")
    return found


def _items(raw: str) -> list[str]:
    return [item.strip() for item in re.split(r"[,\n、，]", raw) if item.strip()]


def _host(raw: str) -> str:
    host = urlsplit(raw if "://" in raw else f"//{raw}").netloc.lower()
    if not HOST.fullmatch(host):
        raise ValueError("must name hosts such as api.example.com or localhost:5003")
    return host


def hosts(raw: str) -> tuple[str, ...]:
    return tuple(map(_host, _items(raw)))


def host_keys(raw: str) -> tuple[tuple[str, str], ...]:
    pairs = [item.partition("=") for item in _items(raw)]
    if not all(value.strip() for _, _, value in pairs):
        raise ValueError("must list host=key, separated by commas")
    return tuple((_host(host.strip()), key(value.strip())) for host, _, value in pairs)


def sources(raw: str) -> tuple[Source, ...]:
    return tuple(dict.fromkeys(map(_source, _items(raw))))


def _source(entry: str) -> Source:
    location, _, fragment = entry.partition("#")
    options = dict(option.partition("=")[::2] for option in fragment.split("&") if option)
    if options.keys() - {"share", "trust", "server"} or options.get("share"):
        raise ValueError("takes only share, trust, trust=one+two and server=URL after a #")
    if "://" in location:
        url(location)
    if any("@" in urlsplit(each).netloc for each in (location, options.get("server", ""))):
        raise ValueError("must hold no password; put host=user:password into PLUGIN_KEYS")
    return Source(
        location.strip(),
        share="share" in options,
        trust=tuple((options["trust"] or "*").split("+")) if "trust" in options else (),
        server=url(options["server"]) if "server" in options else "",
    )
