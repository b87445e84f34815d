"""Offers each plugin's operations as tools, and reports on what loaded."""

import json
from collections.abc import Collection
from typing import Any

from lambda_function.core.clock import REQUEST_SECONDS, Deadline
from lambda_function.core.component import SwitchedOffError, diagnostic, on_job, route, settings_of
from lambda_function.core.errors import BotError
from lambda_function.core.feature import Feature
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.message import Erasure
from lambda_function.core.text import to_json
from lambda_function.core.turn import Tool, Turn
from lambda_function.features.plugins import PluginSettings, registry
from lambda_function.features.plugins.plugin import entries


class Plugins(Feature):
    _settings = settings_of(PluginSettings)

    def added_tools(self, turn: Turn, taken: Collection[str]) -> list[Tool]:
        sources = (*self._settings.plugins, *self._settings.mcp_servers)
        if not any(turn.person.is_owner or source.share for source in sources):
            return []
        return registry.tools(self.storage, taken, turn.deadline)

    def erase(self, erasure: Erasure) -> None:
        """Close the chat's connections to MCP servers, each of which is a session."""
        if any(each.command or each.is_sse for each in self._settings.mcp_servers):
            from lambda_function.features.plugins import mcp_connections
            from lambda_function.services import event_loop

            deadline = self.bot.deadline(REQUEST_SECONDS)
            event_loop.run("mcp", mcp_connections.close_chat(erasure.session_id), deadline)

    def switches(self) -> list[tuple[str, str, bool]]:
        return [
            ("plugins", "PLUGINS", bool(self._settings.plugins)),
            ("mcp", "MCP_SERVERS", bool(self._settings.mcp_servers)),
        ]

    @on_job("plugins")
    def _refresh(self, *_: object) -> None:
        remote = [each for each in entries(self.storage) if not each.source.is_file]
        registry.refresh(remote, self.bot.time_left(registry.START_SECONDS + 1))

    @route("GET /plugins")
    def _read(self, _: Request) -> Response:
        found = self._report(self.bot.deadline(REQUEST_SECONDS))
        return respond({"plugins": json.loads(self.bot.settings.redact(to_json(found)))})

    @diagnostic("plugins")
    def _check(self, deadline: Deadline) -> str:
        if not (found := self._report(deadline)):
            raise SwitchedOffError("Set PLUGINS or MCP_SERVERS.")
        if problems := [f"{e['source']}: {e['problem']}" for e in found if e["problem"]]:
            raise BotError(" ".join(problems))
        return f"{sum(len(each['tools']) for each in found)} tools. `kubifuri plugins` lists them."

    def _report(self, deadline: Deadline) -> list[dict[str, Any]]:
        turn = self.bot.new_turn(self.bot.api_message(""), deadline)
        built_in = (tool for feature in self.bot.all_features for tool in feature.tools(turn))
        taken = [tool.name for tool in built_in if not tool.gives_way]
        return registry.report(self.storage, taken, deadline)
