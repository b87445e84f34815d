"""Searching what was said, and keeping facts about the person."""

import re
from typing import Annotated, Any

from annotated_types import Len

from lambda_function.core.bot import Bot
from lambda_function.core.change import Action
from lambda_function.core.clock import JOB_SECONDS
from lambda_function.core.component import on_job
from lambda_function.core.feature import REMOVE, Feature, View, command, on_remove
from lambda_function.core.jobs import Job
from lambda_function.core.message import Erasure, Message
from lambda_function.core.text import as_code, to_json
from lambda_function.core.turn import Arguments, Hints, Tool, Turn
from lambda_function.features.memory import matching
from lambda_function.features.memory.store import (
    MAX_CHARACTERS,
    PAST,
    PRESENT,
    Fact,
    Facts,
    ask_for_indexing,
)
from lambda_function.language import grammar
from lambda_function.language.templates import has_pattern
from lambda_function.language.text_files import expand
from lambda_function.models import ModelSettings
from lambda_function.models.profiles import further_endpoint, result_characters
from lambda_function.services.dynamodb import at_once
from lambda_function.storage.traces import note_quoted

Sentence = Annotated[str, Len(1, MAX_CHARACTERS)]

ABOUT_THE_PAST = "(?i)<about_the_past>"
# By their grammar alone, 小美對花生過敏 and "Ken likes trains" would pass for orders.
LIKE_A_FACT = "<weighty>|<is>|<someone_does>"


class Memory(Feature):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._facts, self._zone = Facts(bot), bot.settings.zone

    def tools(self, turn: Turn) -> list[Tool]:
        return [
            Tool(
                self.recall,
                is_foreign=True,
                proves=("look_up",),
                store_result=False,
                hints=Hints(preset_args=_as_asked),
            ),
            Tool(
                self.remember,
                changes=True,
                asked_by="asks_remembering",
                action=self._remembering,
                proves=("remember", "forget"),
                hints=Hints(preset_args=_as_said, is_sensible=_may_be_a_fact),
            ),
            Tool(
                self.forget,
                changes=True,
                asked_by="asks_forgetting",
                action=self._forgetting,
                proves=("forget",),
            ),
        ]

    def recall(self, turn: Turn, query: str) -> str:
        """Search all that was said before, here and in the user's other chats."""
        from lambda_function.features.memory.recall import recall  # It loads numpy.

        found = recall(turn, query, result_characters(turn.settings))
        return found or "Nothing like that was said. Try other words."

    def remember(self, turn: Turn, fact: Sentence, replaces: str | None = None) -> str:
        """Keep a lasting fact about the user as "topic: value". replaces: a fact that it ends."""
        text = self.storage.settings.redact(" ".join(fact.split()))
        replaced, has_twin = self._facts.remember(turn, text, replaces or "")
        notes = [f'It replaces "{old}".' for old in replaced]
        if has_twin:
            notes.append("Another with this label stays; forget that if it is no longer true.")
        return " ".join(["Remembered.", *notes])

    def forget(self, turn: Turn, fact: Sentence) -> str:
        """Drop a fact that you keep about the user."""
        return f'Forgot "{self._facts.forget(turn.message, fact)}".'

    def facts(self, turn: Turn) -> list[str]:
        return list(dict.fromkeys(fact.text for fact in self._facts.visible(turn.message)))

    def notes(self, turn: Turn) -> str:
        text, who = turn.message.text, turn.message.speaker or "the user"
        reads = [self._facts.visible, *([self._facts.of_others] if turn.message.chat.rooms else [])]
        notes, (known, *others) = [], at_once(lambda read: read(turn.message), reads)
        facts = list(dict.fromkeys(fact.text for fact in known))
        if len(facts) > matching.MOST_LISTED:
            facts = matching.that_bear_on(" ".join([text, *turn.said_before[:1]]), facts, turn)
        if facts:
            notes.append(f"Notes on {who}: {to_json(facts)}")
        if facts and re.search(expand(ABOUT_THE_PAST, text), text):
            known += (ended := self._facts.past(turn.message)[::-1])
            past = [each.dated(self._zone) for each in ended]
            if past:
                notes.append(f"No longer true: {to_json(matching.likeliest(text, past))}")
        if told := next(iter(others), []):
            notes.append(f"What others have told the group: {to_json(_by_speaker(turn, told))}")
            known += told
            turn.overheard += [fact.text for fact in told]
        turn.has_foreign_words |= any(fact.is_copied for fact in known)
        note_quoted(turn, (fact.session for fact in known))
        return "\n".join(notes)

    def kept_about(self, turn: Turn) -> str:
        facts = "".join(f"\n- {fact}" for fact in self.facts(turn))
        return turn.say("memory_facts" if facts else "memory_no_facts") + facts

    def overview(self, view: View) -> dict[str, Any]:
        return {
            name: [each.dated(self._zone) for each in self._facts.in_view(view, kind)]
            for name, kind in (("facts", PRESENT), ("past_facts", PAST))
        }

    def stored(self, message: Message, *, by_model: bool, has_archived: bool) -> None:
        """A reflex asks for no vectors: it stays quick, and starts no model's download."""
        models = self.bot.settings.of(ModelSettings)
        if has_archived or (by_model and further_endpoint(models, "embedding")):
            ask_for_indexing(self.storage, message)

    @on_job("index")
    def _index(self, _: Job, message: Message) -> None:
        from lambda_function.features.memory import index  # It loads numpy.

        index.bring_up_to_date(self.storage, message, self.bot.deadline(JOB_SECONDS))

    def erase(self, erasure: Erasure) -> None:
        from lambda_function.features.memory import index  # It loads numpy.

        if self.storage.settings.media_bucket and not erasure.keeps_messages:
            index.erase(self.storage, erasure)

    def _remembering(self, turn: Turn, fact: str, replaces: str | None) -> Action:
        text = " ".join(fact.split())
        replaced = self._facts.replaced_by(turn.message, text, replaces or "")
        old = list(dict.fromkeys(each.text for each in replaced))
        value = matching.value_of(text)
        is_named = all(map(turn.names, old)) and turn.supplies(value)
        key = "action_replace_fact" if old else "action_remember"
        return Action(
            turn.say(key, fact=as_code(text), old=", ".join(map(as_code, old))),
            stores=value,
            removes="\n".join(old),
            always_asks=bool(old) and not is_named,
        )

    def _forgetting(self, turn: Turn, fact: str) -> Action | None:
        if not (found := self._facts.meant_by(turn.message, fact)):
            return None
        text = found[0].text
        words = turn.say("action_forget", fact=as_code(text))
        return Action(words, removes=text, always_asks=not turn.names(text))

    @on_remove("facts")
    @on_remove("past_facts")
    def _remove(self, view: View, shown: str) -> None:
        facts = [*self._facts.in_view(view, PRESENT), *self._facts.in_view(view, PAST)]
        self._facts.remove([each for each in facts if each.dated(self._zone) == shown])

    @command("facts")
    def _list_or_remove(self, turn: Turn, argument: str) -> str:
        facts = [*self._facts.visible(turn.message), *self._facts.past(turn.message)]
        if not (argument and turn.person.is_guest):
            facts += self._facts.of_others(turn.message)
        verb, _, code = argument.partition(" ")
        if verb in REMOVE and (named := [each for each in facts if each.code == code.strip()]):
            self._facts.remove(named)
            return turn.say("fact_removed", fact=named[0].text)
        if argument or not facts:
            return turn.say("help_facts" if argument else "memory_no_facts")
        lines = [
            f"`{each.code}` {each.dated(self._zone)}"
            + ("" if each.person in turn.person.ids else f" ({as_code(_speaker(each))})")
            for each in facts
        ]
        return "\n- ".join([turn.say("facts_list"), *lines])


def _speaker(fact: Fact) -> str:
    return fact.speaker or fact.author.partition(":")[2][:11] or "?"


def _by_speaker(turn: Turn, told: list[Fact]) -> dict[str, list[str]]:
    texts = [fact.text for fact in told]
    if len(texts) > matching.MOST_LISTED:
        texts = matching.that_bear_on(turn.own_words, texts, turn)
    found: dict[str, list[str]] = {}
    for fact in (each for each in told if each.text in texts):
        found.setdefault(_speaker(fact), []).append(fact.text)
    return found


def _as_asked(turn: Turn) -> Arguments:
    """A small model would put the question into worse words."""
    return {"query": turn.message.text}


def _may_be_a_fact(turn: Turn) -> bool:
    """A guided model, having no tool for "call Alex", would keep those words as a fact."""
    text = turn.message.text
    if not turn.settings.of(ModelSettings).is_guided:
        return True
    is_told = has_pattern("asks_remembering", text) or grammar.has(LIKE_A_FACT, text)
    return is_told or not grammar.only_asks_for_deeds(text)


def _as_said(turn: Turn) -> Arguments:
    """Keep the person's own words. A small model would keep "Aki" of "My name is Aki"."""
    return {"fact": turn.message.text[:MAX_CHARACTERS]}
