"""The routes by which `kubifuri deploy`, `restore` and `doctor` look after a stack."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.core import version
from lambda_function.core.clock import REQUEST_SECONDS, Deadline
from lambda_function.core.component import Component, SwitchedOffError, diagnostic, route
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.models import ModelSettings
from lambda_function.models.profiles import Endpoint, further_endpoint, main_endpoint
from lambda_function.services import secret
from lambda_function.storage.idempotency import TURNS
from lambda_function.storage.media import Pictures
from lambda_function.storage.sessions import Session

SESSION = "diagnostics"


class Operations(Component):
    @route("GET /version")
    def _version(self, _: Request) -> Response:
        """Give the release and the build."""
        return respond({"version": version.VERSION, "build": version.build()})

    @route("POST /upkeep")
    def _upkeep(self, _: Request) -> Response:
        """Start the daily job now."""
        secret.forget()  # Settings have often just been pushed.
        self.bot.ask_for_upkeep()
        return respond({})

    @route("POST /diagnostics")
    def _diagnose(self, request: Request) -> Response:
        """Check each part of the bot."""
        bot, deadline = self.bot, self.bot.deadline(REQUEST_SECONDS)
        models, skipped = bot.settings.of(ModelSettings), request.query.get("skip", "").split(",")
        checks: dict[str, Callable[[Deadline], str]] = {"tables": self._tables}
        checks["model"] = partial(self._model, main_endpoint(models))
        if (fallback := further_endpoint(models, "fallback")) and "model" not in skipped:
            checks["fallback"] = partial(self._model, fallback)
        for name, each in diagnostic.among([*bot.all_features, *bot.components()]).items():
            checks[name] = each.run

        def attempt(name: str) -> dict[str, str]:
            try:
                status, message = "ok", checks[name](deadline)
            except SwitchedOffError as absence:
                status, message = "off", str(absence)
            except BotError as error:
                status, message = "fault", str(error)
            return {"name": name, "status": status, "message": bot.settings.redact(message)}

        names = [name for name in checks if name not in skipped]
        with ThreadPoolExecutor(len(checks)) as pool:
            return respond({"checks": list(pool.map(attempt, names))})

    def _tables(self, _: Deadline) -> str:
        session = Session(self.storage, SESSION)
        session.window()
        TURNS.of(self.storage, SESSION).get(SESSION)
        Pictures(self.storage, SESSION).get(SESSION)
        return f"Both can be read. Sessions are keyed by {next(iter(session.key))}."

    def _model(self, endpoint: Endpoint, deadline: Deadline) -> str:
        with importing_the_agent():
            from lambda_function.conversation.checkup import TOOL_REQUEST, check_model

        turn = self.bot.new_turn(self.bot.api_message(SESSION, TOOL_REQUEST), deadline)
        return check_model(turn, endpoint)
