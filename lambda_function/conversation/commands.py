"""Finds and runs the command that a message names. Those of no feature are here too."""

from functools import partial

from lambda_function.conversation.deciding import answer_yes_or_no, decide
from lambda_function.conversation.erasing import forget
from lambda_function.core.bot import Bot
from lambda_function.core.commands import Command, plain, split
from lambda_function.core.message import Message
from lambda_function.core.turn import Turn
from lambda_function.storage.collection import Storage
from lambda_function.storage.sessions import Session


class Commands:
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage = bot, storage

    def all(self) -> dict[str, Command]:
        commands = [
            Command("new", self._new),
            Command("forget", forget, for_strangers=True),
            *(command for feature in self._bot.features for command in feature.commands()),
            Command("approve", partial(decide, self._bot, self._storage, approve=True)),
            Command("deny", partial(decide, self._bot, self._storage, approve=False)),
            Command("help", self._help),
        ]
        return {command.name: command for command in commands}

    def named_by(self, message: Message) -> Command | None:
        name, _ = split(message.text)
        is_typed = not message.scheduled and not message.was_heard
        return self.all().get(name) if name and is_typed else None

    def answer(self, turn: Turn) -> str | None:
        """Run the message as a command, or as the yes that stands for one. Else return None."""
        command, (_, argument) = self.named_by(turn.message), split(turn.message.text)
        if not command:
            return answer_yes_or_no(self._bot, self._storage, turn)
        if command.owners_only and not turn.person.is_owner:
            return turn.say("owners_only")
        return command.run(turn, argument if command.takes_text else plain(argument))

    def _help(self, turn: Turn, _: str) -> str:
        theirs = [
            each for each in self.all().values() if turn.person.is_owner or not each.owners_only
        ]
        lines = [turn.say(f"help_{each.name}") for each in theirs]
        return "\n- ".join([turn.say("help"), *lines])

    def _new(self, turn: Turn, _: str) -> str:
        if turn.message.chat.is_group and not turn.person.is_owner:
            return turn.say("afresh_forbidden")
        Session(self._storage, turn.message.chat.session_id).start_afresh()
        return turn.say("afresh")
