"""The entries of PLUGINS and MCP_SERVERS, and the `mcpServers` JSON that other clients share."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from lambda_function.core import parsers
from lambda_function.core.settings import text_or_file

USER_HEADER = "Kubifuri-User"
SECRET_NAME = r"key|token|secret|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|credentials?|cookie"
SECRET_VALUES = (
    rf"(?i)(?:{SECRET_NAME}|\bpat|_pat)\"?[=:\n] ?\"?(?:(?:bearer|basic|token) )?([^\s&\"]+)",
    r"://(?:[^\s/:@]*:)?([^\s/@]+)@",
    r"(?i)(?:dsn|webhook_?ur[il])=(\S+)",
)
EXAMPLE = '{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"]}}}'
FIELDS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("command", "url", "serverUrl", "httpUrl", "cwd", "type", "transport"), str),
    **dict.fromkeys(("disabled", "share", "confirm"), bool),
    "args": list,
    "env": dict,
    "headers": dict,
    "trust": (bool, list),
    "user": (bool, str),
}


@dataclass(frozen=True)
class Source:
    """An entry: `LOCATION#share&trust=one+two&server=URL&user=NAME&confirm`."""

    location: str  # Empty for a command.
    share: bool = False
    trust: tuple[str, ...] = ()  # Operations, or "*" for all.
    server: str = ""
    user: str = ""  # The header or parameter that says who is asking.
    confirm: bool = False  # Whoever asks for a write may approve it.

    # From `mcpServers`.
    name: str = ""
    command: tuple[str, ...] = field(default=(), repr=False)
    folder: str = ""
    values: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # Variables, or headers.
    is_sse: bool = False
    unread: tuple[str, ...] = ()  # Fields that only other clients know.

    @property
    def is_file(self) -> bool:
        return not (re.search(r"://|^\$\{", self.location) or self.command)

    @property
    def is_python(self) -> bool:
        return self.is_file and self.location.lower().endswith(".py")

    @property
    def title(self) -> str:
        """What to call it. A query or a command line may hold a token."""
        return self.name or self.location.partition("?")[0]

    @property
    def secrets(self) -> list[str]:
        """Return what follows a name such as API_KEY or --token, and addresses' passwords."""
        lines = [self.location, *(f"{name}={value}" for name, value in self.values)]
        for before, word in pairwise(["", *self.command]):
            lines.append(f"{before}\n{word}" if before.startswith("-") else word)
        found = (v for line in lines for form in SECRET_VALUES for v in re.findall(form, line))
        return [each for each in found if "${" not in each and not each.startswith("-")]


def plugins(raw: str) -> tuple[Source, ...]:
    return tuple(dict.fromkeys(map(_entry, parsers.items(raw))))


def mcp_servers(raw: str) -> tuple[Source, ...]:
    servers = (_server(name, fields) for name, fields in as_json(raw)["mcpServers"].items())
    return tuple(dict.fromkeys(filter(None, servers)))


def as_json(raw: str) -> dict[str, Any]:
    """Return MCP_SERVERS as one document, with its files read in. A bare address has no name."""
    servers: dict[str, Any] = {}
    for item in [raw] if raw.startswith("{") else parsers.items(raw):
        if "://" in item.partition("#")[0] and not item.startswith("{"):
            servers[item] = {"url": item}
            continue
        if not item.startswith("{") and not item.lower().endswith(".json"):
            raise ValueError("must list addresses that start with https://, or .json files")
        document = parsers.json_object(text_or_file(item), EXAMPLE)
        listed = document.get("mcpServers", document.get("servers"))
        if not isinstance(listed, dict):
            raise ValueError(f"must have its servers under mcpServers, as in {EXAMPLE}")
        if twice := servers.keys() & listed.keys():
            raise ValueError(f"has two servers called {min(twice)}")
        servers |= listed
    return {"mcpServers": servers}


def _entry(entry: str) -> Source:
    location, _, fragment = entry.partition("#")
    options = dict(option.partition("=")[::2] for option in fragment.split("&") if option)
    is_unknown = options.keys() - {"share", "trust", "server", "user", "confirm"}
    if is_unknown or options.get("share") or options.get("confirm"):
        raise ValueError(
            "takes only share, trust, trust=one+two, server=URL, user, user=NAME and confirm "
            "after a #"
        )
    if "://" in location and not location.startswith("${"):
        parsers.url(_as_if_filled(location))
    addresses = _as_if_filled(location), options.get("server", "")
    if any("@" in parsers.authority(each) for each in addresses):
        raise ValueError("must hold no password; put host=user:password into PLUGIN_KEYS")
    return Source(
        location.strip(),
        share="share" in options,
        trust=tuple((options["trust"] or "*").split("+")) if "trust" in options else (),
        server=parsers.url(options["server"]) if "server" in options else "",
        user=_user(options["user"] or True) if "user" in options else "",
        confirm="confirm" in options,
    )


def _server(key: str, fields: object) -> Source | None:
    name = "" if "://" in key else key
    if not isinstance(fields, dict):
        raise ValueError(f"must give {name} as an object, as in {EXAMPLE}")
    if isinstance(inner := fields.get("transport"), dict):
        fields = fields | {"transport": None} | inner
    fields = {n: value for n, value in fields.items() if value is not None}
    if wrong := [
        n for n, kind in FIELDS.items() if n in fields and not isinstance(fields[n], kind)
    ]:
        raise ValueError(f"has a {wrong[0]} of the wrong type in {name}")
    if fields.get("disabled"):
        return None
    url = fields.get("url") or fields.get("serverUrl") or fields.get("httpUrl")
    command = fields.get("command")
    if bool(url) == bool(command):
        raise ValueError(f"must give {name} either a command or a url")
    source, trust = _entry(url) if url else Source(""), fields.get("trust")
    if url and not url.startswith("${"):  # That is checked once it is filled in.
        parsers.url(_as_if_filled(source.location))
    kind = fields.get("type") or fields.get("transport")
    values, not_its_own = ("headers", {"env", "args", "cwd"}) if url else ("env", {"headers"})
    return replace(
        source,
        name=name,
        share=source.share or fields.get("share", False),
        confirm=source.confirm or fields.get("confirm", False),
        trust=("*",) if trust is True else tuple(map(str, trust or source.trust)),
        user=_user(fields["user"]) if fields.get("user") else source.user,
        command=(command, *map(str, fields.get("args", []))) if command else (),
        folder=fields.get("cwd", ""),
        values=tuple((n, str(value)) for n, value in fields.get(values, {}).items()),
        is_sse=bool(url) and (kind == "sse" or (not kind and source.title.endswith("/sse"))),
        unread=tuple(n for n in fields if n not in FIELDS or n in not_its_own),
    )


def _as_if_filled(address: str) -> str:
    """Put a value in place of each `${NAME}`, which may stand for the host or the port."""
    return re.sub(r"\$\{[^${}]*\}", "1", address)


def _user(name: str | bool) -> str:
    if isinstance(name, str) and not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        raise ValueError("must give user the name of a header or a parameter")
    return name if isinstance(name, str) else USER_HEADER
