"""Offers each plugin's operations as tools, and reports on what loaded."""

import json
from collections.abc import Collection
from typing import Any

from lambda_function.core import parsers
from lambda_function.core.clock import REQUEST_SECONDS, Deadline
from lambda_function.core.component import SwitchedOffError, diagnostic, on_job, route, settings_of
from lambda_function.core.errors import MALFORMED, BadRequestError, BotError, NotFoundError
from lambda_function.core.feature import Feature
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.jobs import Job
from lambda_function.core.message import Erasure
from lambda_function.core.records import decode
from lambda_function.core.text import as_code, to_json
from lambda_function.core.turn import Tool, Turn
from lambda_function.features.plugins import PluginSettings, registry, sign_ins
from lambda_function.features.plugins.plugin import entries
from lambda_function.features.plugins.sources import Source
from lambda_function.language.phrases import say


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

    @on_job("sign_in_lapsed")
    def _lapsed(self, job: Job, _: object) -> None:
        cure = as_code(f"kubifuri plugins login {job.payload['name']}")
        name = f"lapsed_{job.payload['token']}"
        self.bot.tell_owners(name, lambda language: say("sign_in_lapsed", language, cure=cure))

    @route("GET /plugins/sign-in")
    def _address(self, request: Request) -> Response:
        from lambda_function.features.plugins.mcp_connections import Server

        return respond({"url": Server(self._hosted(request), self.bot.settings).url})

    @route("POST /plugins/sign-in")
    def _sign_in(self, request: Request) -> Response:
        try:
            sign_in = decode(sign_ins.SignIn, request.json_object())
            parsers.url(sign_in.token_url.partition("?")[0])
        except MALFORMED:
            raise BadRequestError("This is no sign-in, or its token_url is not safe.") from None
        sign_ins.keep(self.storage, self._hosted(request), sign_in)
        return respond({})

    def _hosted(self, request: Request) -> Source:
        hosted = {each.title: each for each in self._settings.mcp_servers if not each.command}
        if (found := hosted.get(request.query.get("name", ""))) is None:
            raise NotFoundError(
                f"Name one of MCP_SERVERS that has a url: {', '.join(hosted) or 'none has'}."
            )
        return found

    @route("GET /plugins")
    def _read(self, _: Request) -> Response:
        """Fetch the plugins and MCP servers afresh, and list their tools."""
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
