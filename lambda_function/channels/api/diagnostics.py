"""`POST /diagnostics`: tries each part from inside the function, under its role."""

from concurrent.futures import ThreadPoolExecutor

from lambda_function.conversation.turns import Conversation
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel
from lambda_function.core.component import Check, SwitchedOffError
from lambda_function.core.deadline import REQUEST_SECONDS, Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.message import Sender
from lambda_function.models import ModelSettings
from lambda_function.storage.sessions import Session
from lambda_function.storage.tables import Storage

SESSION = "diagnostics"


class Diagnostics:
    def __init__(self, bot: Bot, storage: Storage, channel: Channel) -> None:
        self._bot, self._storage, self._channel = bot, storage, channel

    def run(self, request: Request) -> Response:
        bot, deadline = self._bot, self._bot.deadline(REQUEST_SECONDS)
        checks: dict[str, Check] = {"tables": self._tables, "model": self._model}
        for component in (*bot.features, *bot.channels.values()):
            checks |= component.checks()

        def attempt(name: str) -> dict[str, str]:
            try:
                status, message = "ok", checks[name](deadline)
            except SwitchedOffError as absence:
                status, message = "off", str(absence)
            except BotError as error:
                status, message = "fault", str(error)
            return {"name": name, "status": status, "message": bot.settings.redact(message)}

        names = [name for name in checks if name not in request.query.get("skip", "").split(",")]
        with ThreadPoolExecutor(len(checks)) as pool:
            return respond({"checks": list(pool.map(attempt, names))})

    def _tables(self, _: Deadline) -> str:
        session = Session(self._storage, SESSION)
        session.window()
        session.state.get(SESSION)
        return f"Both can be read. Sessions are keyed by {next(iter(session.key))}."

    def _model(self, deadline: Deadline) -> str:
        conversation, model = (
            Conversation(self._bot, self._storage),
            self._bot.settings.of(ModelSettings),
        )
        sender, text = Sender(session_id=SESSION), "Reply with the word OK."
        turn = conversation.new_turn(
            self._channel.message(sender, text, self._bot.attempt), deadline
        )
        conversation.agent(turn).propose(with_fallback=False)  # It would hide a fault.
        return f"{model.model} answers, with TOOL_CALLING={model.tool_calling}."
