"""An entry of PLUGINS or MCP_SERVERS, with what is needed to reach it."""

from dataclasses import dataclass

from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.features.plugins import PluginSettings
from lambda_function.features.plugins.sources import Source
from lambda_function.storage.collection import Storage


@dataclass(frozen=True)
class Entry:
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
        more = [repr(how)] * any(how)
        return digest(source.location, source.server, str(self.is_mcp), hosts, *more)


def entries(storage: Storage) -> list[Entry]:
    settings = storage.settings.of(PluginSettings)
    plugins = [Entry(source, False, storage) for source in settings.plugins]
    return plugins + [Entry(source, True, storage) for source in settings.mcp_servers]
