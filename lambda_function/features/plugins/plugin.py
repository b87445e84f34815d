"""What all kinds of plugin share: their operations, their entries, and the hosts they may reach."""

from dataclasses import dataclass, field
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.features.plugins import PluginSettings
from lambda_function.features.plugins.sources import Source
from lambda_function.services.http import KeyPlace, Web, host_of, is_listed
from lambda_function.storage.collection import Storage

MAX_OPERATIONS = 1_000


class PluginError(ToolError):
    """Why a plugin, or one of its operations, cannot be used."""


@dataclass(frozen=True)
class Parameter:
    argument: str  # Its name in the tool's schema.
    name: str
    place: str  # path, query, header or cookie.
    style: str  # OpenAPI's, or "json".
    explode: bool


@dataclass(frozen=True)
class Operation:
    """One thing that a plugin can do. An MCP tool needs only the first four fields."""

    id: str
    description: str
    schema: dict[str, Any]
    read_only: bool
    method: str = ""
    server: str = ""
    path: str = ""
    parameters: list[Parameter] = field(default_factory=list)
    media_type: str = ""
    key_place: KeyPlace | None = None  # If the document asks for a key.
    deep_fields: list[str] = field(default_factory=list)  # A form's, in the style deepObject.


@dataclass(frozen=True)
class Plugin:
    """A plugin as it is cached: all that is needed to offer and call it, and no key."""

    name: str = ""
    operations: list[Operation] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Operations, each with the reason.
    problem: str = ""  # Why the last fetch failed.
    fetched_at: float = 0


@dataclass(frozen=True)
class PluginEntry:
    """An entry of PLUGINS or MCP_SERVERS, with what is needed to reach it."""

    source: Source
    is_mcp: bool
    storage: Storage

    @property
    def settings(self) -> Settings:
        return self.storage.settings

    @property
    def id(self) -> str:
        """A name that changes with whatever can change the outcome of a fetch."""
        source, settings = self.source, self.settings
        hosts = repr((settings.allowed_hosts, settings.of(PluginSettings).plugin_keys))
        how = (source.name, source.command, source.folder, source.values, source.is_sse)
        return digest(source.location, source.server, str(self.is_mcp), hosts, repr(how))


def entries(storage: Storage) -> list[PluginEntry]:
    settings = storage.settings.of(PluginSettings)
    plugins = [PluginEntry(source, False, storage) for source in settings.plugins]
    return plugins + [PluginEntry(source, True, storage) for source in settings.mcp_servers]


def web_for(source: Source, url: str, settings: Settings, key_place: KeyPlace | None = None) -> Web:
    """Return the way to a URL. A document can name any server, so only the entry's get a key."""
    own = [host_of(named) for named in (source.location, source.server) if "://" in named]
    known = settings.of(PluginSettings).plugin_keys or {}
    keys = [key for host, key in known.items() if is_listed(url, [host])]
    key = keys[0] if keys and (source.is_file or host_of(url) in own) else ""
    return Web((*own, *settings.allowed_hosts), key, key_place or KeyPlace())


def advice_on_key(source: Source, url: str) -> str:
    advice = f"It needs a key: add {host_of(url).removesuffix(':443')}=KEY to PLUGIN_KEYS"
    named = source.is_file or source.server or host_of(url) == host_of(source.location)
    return f"{advice}." if named else f"{advice}, and #server={url} to its entry."
