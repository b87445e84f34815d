"""`/whoami`, `/usage`, `/memory` and `/forget`."""

import time

from lambda_function.core.bot import Bot
from lambda_function.core.buttons import button
from lambda_function.core.commands import ALL, YES, Command
from lambda_function.core.feature import Feature
from lambda_function.core.text import digest
from lambda_function.core.turn import Turn
from lambda_function.language.phrases import say
from lambda_function.storage.budgets import Budget, Budgets
from lambda_function.storage.sessions import Session
from lambda_function.storage.tables import Storage

CONFIRM_SECONDS = 300


class People(Feature):
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage = bot, storage

    def commands(self) -> list[Command]:
        return [
            Command("memory", self._memory),
            Command("forget", self._forget, for_strangers=True),
            Command("usage", self._usage),
            Command("whoami", self._whoami, for_strangers=True),
        ]

    def _whoami(self, turn: Turn, _: str) -> str:
        person, language, session_id = turn.person, turn.language, turn.message.chat.session_id
        if not person.account and person.is_owner:
            return say("whoami_by_token", language, session=session_id)
        role = say(person.role, language)
        text = say("whoami", language, id=person.account or "?", role=role, session=session_id)
        if person.is_owner or not self._bot.channel_of(person.account).has_accounts:
            return text
        return f"{text}\n\n{say('whoami_become_owner', language, id=person.account)}"

    def _usage(self, turn: Turn, _: str) -> str:
        budgets = Budgets(self._storage)
        tokens, searches = (
            _usage(each(turn.person)) for each in (budgets.tokens, budgets.searches)
        )
        zone = self._bot.settings.zone
        return say("usage", turn.language, tokens=tokens, searches=searches, zone=zone)

    def _memory(self, turn: Turn, _: str) -> str:
        chat, language = turn.message.chat, turn.language
        session = Session(self._storage, chat.session_id)
        window = session.window()
        count = sum(len(batch) for _, batch in session.read(0, window))
        parts = [say("memory_messages", language, count=count)]
        if window.summary.text:
            parts.append(say("memory_summary", language, summary=window.summary.text))
        parts += filter(None, (feature.kept_about(turn) for feature in self._bot.features))
        if chat.is_group:
            parts.append(say("memory_in_group", language))
        return "\n\n".join(parts)

    def _forget(self, turn: Turn, answer: str) -> str:
        chat = turn.message.chat
        room = self._storage.of_session(chat.room)  # The yes may come in another thread.
        asked = f"forget#{digest(turn.person.id)}"
        words, before = answer.split(), room.get(asked)
        wants_all = bool(words) and words[0] in ALL
        if " ".join(words[wants_all:]) not in YES or not before or wants_all > before.get("all", 0):
            expiry = int(time.time()) + CONFIRM_SECONDS
            room.put(asked, {"all": wants_all, "expires_at": expiry}).apply()
            turn.buttons.append(button("erase", turn.language, "/forget yes"))
            return _warning(turn, wants_all)
        self._bot.erase_person(turn.message, everywhere=bool(before.get("all")))
        room.delete(asked).apply()
        return say("forgotten", turn.language)


def _usage(budget: Budget) -> str:
    """Return the use of the allowance that is nearest to its end."""
    uses = [(each, each.used()) for each in budget.counters]
    counter, used = max(uses, key=lambda use: (use[1] + 1) / (use[0].limit or 1e-9))
    return f"{counter.shown(used)} / {counter.shown(counter.limit)}"


def _warning(turn: Turn, wants_all: bool) -> str:
    here = say("forget_own" if turn.message.chat.is_group else "forget_all", turn.language)
    shared = [say("forget_shared", turn.language)] * bool(turn.person.linked)
    return " ".join([here, *shared, *[say("forget_elsewhere", turn.language)] * wants_all])


def build(bot: Bot, storage: Storage) -> Feature:
    return People(bot, storage)
