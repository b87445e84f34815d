"""Answers an everyday request with no model. Anything in doubt is left to the model."""

import json
from collections.abc import Sequence
from dataclasses import replace

from lambda_function.core.entries import Entry
from lambda_function.core.errors import Question, ToolIsOffError
from lambda_function.core.feature import Feature
from lambda_function.core.turn import Turn
from lambda_function.language.sentence_files import check
from lambda_function.language.templates import NO_OWN, readings
from lambda_function.language.when import completed


def answer(turn: Turn, features: Sequence[Feature], window: list[Entry]) -> str | None:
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
