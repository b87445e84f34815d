"""Answers with no model: slash commands, and the everyday requests that are called reflexes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lambda_function.conversation.approvals import answer_yes_or_no, decide
from lambda_function.conversation.erase import forget
from lambda_function.core.bot import Bot
from lambda_function.core.entries import Entry
from lambda_function.core.errors import Question, ToolIsOffError
from lambda_function.core.feature import Command, Feature, plain, split
from lambda_function.core.message import Message
from lambda_function.core.turn import Turn
from lambda_function.language.sentence_files import check
from lambda_function.language.templates import NO_OWN, readings
from lambda_function.language.when import completed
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


def answer_by_reflex(turn: Turn) -> str | None:
    """Answer an everyday request. Anything in doubt is left to the model."""
    features, window = turn.bot.features, turn.history
    if turn.bot.settings.reflex == "off" or not turn.message.is_plain:
        return None
    handlers = {name: run for feature in features for name, run in feature.reflexes().items()}
    handlers["stop"] = lambda turn, _: _stop(turn, features)
    question, usual_language = _open_question(turn, window), turn.language
    if (own := turn.bot.settings.sentences or NO_OWN) is not NO_OWN:
        check(own)
    names = [name for feature in features for name in feature.names()]
    after = question.about if question else ""
    for heard in readings(turn.message.text, turn.language, own, names, after):
        if heard.intent not in handlers:  # Its feature is off.
            continue
        slots = completed(question.slots if question and heard.is_a_reply else {}, heard.slots)
        turn.language = heard.language
        try:
            text = handlers[heard.intent](turn, slots)
        except ToolIsOffError:
            return turn.say("tool_is_off")
        if text is not None:
            if turn.steps and (asked := turn.steps[-1].question):
                turn.question = replace(asked, slots=slots | asked.slots)
            return text
    turn.language = usual_language
    return None


def _stop(turn: Turn, features: Sequence[Feature]) -> str:
    said = [feature.stop(turn) for feature in features]
    return " ".join(filter(None, said)) or turn.say("stopped")


def _open_question(turn: Turn, window: list[Entry]) -> Question | None:
    """Return what the last reply to this person asked."""
    found, is_theirs = None, False
    for entry in window:
        if entry.type == "human":
            is_theirs = entry.metadata.author == turn.person.account
        if is_theirs:
            found = entry.metadata.question
    return Question(**json.loads(found)) if found and not turn.message.scheduled else None
