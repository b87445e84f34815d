"""Answers with no model: slash commands, and the everyday requests that are called reflexes."""

import json
from dataclasses import replace

from lambda_function.conversation.approvals import answer_yes_or_no, decide, last_reply
from lambda_function.conversation.erase import forget
from lambda_function.core.bot import Bot
from lambda_function.core.component import Component
from lambda_function.core.errors import Question, ToolIsOffError
from lambda_function.core.feature import command, plain, reflex, split
from lambda_function.core.message import Message
from lambda_function.core.turn import Slots, Turn
from lambda_function.language.sentence_files import check
from lambda_function.language.templates import NO_OWN, readings
from lambda_function.language.when import completed
from lambda_function.storage.sessions import Session


class _Basics(Component):
    @command("new")
    def _new(self, turn: Turn, _: str) -> str:
        if turn.chat.is_group and not turn.person.is_owner:
            return turn.say("afresh_forbidden")
        Session(self.storage, turn.chat.session_id).start_afresh()
        return turn.say("afresh")

    @command("forget", for_strangers=True)
    def _forget(self, turn: Turn, answer: str) -> str:
        return forget(turn, answer)

    @command("approve")
    def _approve(self, turn: Turn, code: str) -> str:
        return decide(turn, code, approve=True)

    @command("deny")
    def _deny(self, turn: Turn, code: str) -> str:
        return decide(turn, code, approve=False)

    @command("help")
    def _help(self, turn: Turn, _: str) -> str:
        theirs = [
            e for e in commands(self.bot).values() if turn.person.is_owner or not e.owners_only
        ]
        return "\n- ".join([turn.say("help"), *(turn.say(f"help_{each.name}") for each in theirs)])

    @reflex("stop")
    def _stop(self, turn: Turn, _: Slots) -> str:
        said = [feature.stop(turn) for feature in turn.features]
        return " ".join(filter(None, said)) or turn.say("stopped")


def commands(bot: Bot) -> dict[str, command]:
    """Return them all by name, in the order of `/help`."""
    own = command.among([_Basics(bot)])
    return {name: own[name] for name in ("new", "forget")} | command.among(bot.features) | own


def command_in(bot: Bot, message: Message) -> command | None:
    name, _ = split(message.text)
    is_typed = not message.scheduled and not message.was_heard
    return commands(bot).get(name) if name and is_typed else None


def answer_command(turn: Turn) -> str | None:
    """Run the message as a command, or as the yes that stands for one. Else return None."""
    if not (found := command_in(turn.bot, turn.message)):
        return answer_yes_or_no(turn)
    if found.owners_only and not turn.person.is_owner:
        return turn.say("owners_only")
    _, argument = split(turn.message.text)
    return str(found.run(turn, argument if found.takes_text else plain(argument)))


def answer_by_reflex(turn: Turn) -> str | None:
    """Answer an everyday request. Anything in doubt is left to the model."""
    if turn.settings.reflex == "off" or not turn.message.is_plain:
        return None
    reflexes = reflex.among([*turn.features, _Basics(turn.bot)])
    question, usual_language = _open_question(turn), turn.language
    if (own := turn.settings.sentences or NO_OWN) is not NO_OWN:
        check(own)
    names = [name for feature in turn.features for name in feature.names()]
    after = question.about if question else ""
    for heard in readings(turn.message.text, turn.language, own, names, after):
        if heard.intent not in reflexes:  # Its feature is off.
            continue
        slots = completed(question.slots if question and heard.is_a_reply else {}, heard.slots)
        turn.language = heard.language
        try:
            text: str | None = reflexes[heard.intent].run(turn, slots)
        except ToolIsOffError:
            return turn.say("tool_is_off")
        if text is not None:
            if turn.steps and (asked := turn.steps[-1].question):
                turn.question = replace(asked, slots=slots | asked.slots)
            return text
    turn.language = usual_language
    return None


def _open_question(turn: Turn) -> Question | None:
    """Return what the last reply to this person asked."""
    found = last.metadata.question if (last := last_reply(turn)) else None
    return Question(**json.loads(found)) if found and not turn.message.scheduled else None
