"""Tools from OpenAPI documents and MCP servers."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from lambda_function.core import parsers
from lambda_function.core.settings import setting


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


def _host_keys(raw: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in parsers.items(raw)]
    if not all(value.strip() for _, _, value in pairs):
        raise ValueError("must list host=key, separated by commas")
    keys: dict[str, str] = {}
    for host, _, value in pairs:
        keys.setdefault(parsers.host(host.strip()), parsers.key(value.strip()))
    return keys


def _sources(raw: str) -> tuple[Source, ...]:
    return tuple(dict.fromkeys(map(_source, parsers.items(raw))))


def _source(entry: str) -> Source:
    location, _, fragment = entry.partition("#")
    options = dict(option.partition("=")[::2] for option in fragment.split("&") if option)
    if options.keys() - {"share", "trust", "server"} or options.get("share"):
        raise ValueError("takes only share, trust, trust=one+two and server=URL after a #")
    if "://" in location:
        parsers.url(location)
    if any("@" in urlsplit(each).netloc for each in (location, options.get("server", ""))):
        raise ValueError("must hold no password; put host=user:password into PLUGIN_KEYS")
    return Source(
        location.strip(),
        share="share" in options,
        trust=tuple((options["trust"] or "*").split("+")) if "trust" in options else (),
        server=parsers.url(options["server"]) if "server" in options else "",
    )


@dataclass(frozen=True)
class PluginSettings:
    plugins: tuple[Source, ...] = setting((), _sources)
    mcp_servers: tuple[Source, ...] = setting((), _sources)
    plugin_keys: dict[str, str] | None = setting(None, _host_keys, secret=True)


SETTINGS = PluginSettings
