"""Tools from the owner's Python files, OpenAPI documents and MCP servers."""

from dataclasses import dataclass

from lambda_function.core import parsers
from lambda_function.core.settings import Settings, setting
from lambda_function.features.plugins import sources
from lambda_function.features.plugins.sources import Source


def _host_keys(raw: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in parsers.items(raw)]
    if not all(value.strip() for _, _, value in pairs):
        raise ValueError("must list host=key or name=key, separated by commas")
    keys: dict[str, str] = {}
    for host, _, value in pairs:
        keys.setdefault(parsers.host(host.strip()), parsers.key(value.strip()))
    return keys


@dataclass(frozen=True)
class PluginSettings:
    plugins: tuple[Source, ...] = setting((), sources.plugins)
    mcp_servers: tuple[Source, ...] = setting((), sources.mcp_servers, secret=True)
    plugin_keys: dict[str, str] | None = setting(None, _host_keys, secret=True)


SETTINGS = PluginSettings


def is_on(settings: Settings) -> bool:
    return bool(settings.of(PluginSettings).plugins or settings.of(PluginSettings).mcp_servers)
