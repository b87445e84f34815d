"""The routes by which `kubifuri deploy`, `restore` and `doctor` look after a stack."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.core import version
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel
from lambda_function.core.clock import REQUEST_SECONDS, Deadline
from lambda_function.core.component import Check, SwitchedOffError
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.message import Sender
from lambda_function.core.turn import Turn
from lambda_function.models import ModelSettings
from lambda_function.models.profiles import Endpoint, fallback_endpoint, main_endpoint
from lambda_function.services import secret
from lambda_function.storage.collection import Storage
from lambda_function.storage.idempotency import TURNS
from lambda_function.storage.media import Pictures
from lambda_function.storage.sessions import Session

SESSION = "diagnostics"


def read_version(_: Request) -> Response:
    return respond({"version": version.VERSION, "build": version.build()})


def start_upkeep(bot: Bot, _: Request) -> Response:
    secret.forget()  # Settings have often just been pushed.
    bot.ask_for_upkeep()
    return respond({})


class Diagnostics:
    def __init__(self, bot: Bot, storage: Storage, channel: Channel) -> None:
        self._bot, self._storage, self._channel = bot, storage, channel

    def run(self, request: Request) -> Response:
        bot, deadline = self._bot, self._bot.deadline(REQUEST_SECONDS)
        models, skipped = bot.settings.of(ModelSettings), request.query.get("skip", "").split(",")
        checks: dict[str, Check] = {"tables": self._tables}
        checks["model"] = partial(self._model, main_endpoint(models))
        if (fallback := fallback_endpoint(models)) and "model" not in skipped:
            checks["fallback"] = partial(self._model, fallback)
        for component in (*bot.all_features, *bot.channels.values()):
            checks |= component.checks()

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
        session = Session(self._storage, SESSION)
        session.window()
        TURNS.of(self._storage, SESSION).get(SESSION)
        Pictures(self._storage, SESSION).get(SESSION)
        return f"Both can be read. Sessions are keyed by {next(iter(session.key))}."

    def _model(self, endpoint: Endpoint, deadline: Deadline) -> str:
        with importing_the_agent():
            from lambda_function.conversation.checkup import check_model

        def new_turn(text: str) -> Turn:
            message = self._channel.message(Sender(session_id=SESSION), text, self._bot.attempt)
            return self._bot.new_turn(message, deadline)

        return check_model(new_turn, self._storage, endpoint)
