"""`/whoami`, `/usage`, `/memory` and `/forget`."""

import time

from lambda_function.core.bot import Bot
from lambda_function.core.commands import Command
from lambda_function.core.feature import Feature
from lambda_function.core.phrases import say
from lambda_function.core.text import digest
from lambda_function.core.turn import Turn
from lambda_function.storage.budgets import Budgets
from lambda_function.storage.sessions import Session
from lambda_function.storage.tables import Storage

CONFIRM_SECONDS = 300
YES = ("yes", "confirm", "はい", "是", "確認")


class People(Feature):
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage = bot, storage

    def commands(self) -> list[Command]:
        return [
            Command("memory", self._memory),
            Command("forget", self._forget),
            Command("usage", self._usage),
            Command("whoami", self._whoami, for_strangers=True),
        ]

    def _whoami(self, turn: Turn, _: str) -> str:
        role = say("owner" if turn.person.is_owner else "member", turn.language)
        account, session_id = turn.person.account or "?", turn.message.chat.session_id
        return say("whoami", turn.language, id=account, role=role, session=session_id)

    def _usage(self, turn: Turn, _: str) -> str:
        budgets = Budgets(self._storage)
        own = (budget(turn.person).counters[0] for budget in (budgets.tokens, budgets.searches))
        tokens, searches = (f"{counter.used():,} / {counter.limit:,}" for counter in own)
        zone = self._bot.settings.timezone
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
        if answer not in YES or not room.get(asked):
            room.put(asked, {"expires_at": int(time.time()) + CONFIRM_SECONDS}).apply()
            return say("forget_own" if chat.is_group else "forget_all", turn.language)
        self._bot.erase_person(turn.message)
        room.delete(asked).apply()
        return say("forgotten", turn.language)


def build(bot: Bot, storage: Storage) -> Feature:
    return People(bot, storage)
