"""What the owners must be told unasked: pushed to one of them, or else put before a reply."""

from collections.abc import Callable
from contextlib import suppress

from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel
from lambda_function.core.errors import BotError
from lambda_function.core.message import CONSOLE, Sender
from lambda_function.core.text import as_code, digest
from lambda_function.core.turn import Turn
from lambda_function.language.detection import LANGUAGES, Language
from lambda_function.language.phrases import say
from lambda_function.services.dynamodb import ConditionFailedError, Item, Write
from lambda_function.services.telemetry import best_effort
from lambda_function.storage.access import NOTICES, earlier_writers, owners_in_chats
from lambda_function.storage.people import Profiles

Text = Callable[[Language], str]

PUSH_SECONDS = 8
NAMES_SHOWN = 20
SURVEYED = "surveyed"


class Notices:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._storage, self._notices = bot, bot.storage, NOTICES.of(bot.storage)

    def tell(self, name: str, text: Text) -> None:
        """Tell the owners once. `name` has only letters, digits and _."""
        texts: Item = {language: text(language) for language in LANGUAGES}
        with suppress(ConditionFailedError):
            self._set(name, texts, when=f"attribute_not_exists(#{name})").apply()
            owners = [(way, owner) for way, owner in owners_in_chats(self._bot) if way.is_on]
            if any(self._push(way, owner, name, text) for way, owner in owners):
                self._set(name, {}).apply()

    def tell_of_earlier_writers(self) -> None:
        """List, once, those who could write before strangers were kept out."""
        if SURVEYED in (self._notices.get() or {}):
            return
        if found := earlier_writers(self._bot):
            names = "".join(f"\n- {as_code(f'{e.name} {e.account}')}" for e in found[:NAMES_SHOWN])
            key = "earlier_writers"
            self.tell(key, lambda language: say(key, language, count=len(found)) + names)
        self._set(SURVEYED, {}).apply()

    def waiting_for(self, turn: Turn) -> list[tuple[Item, Write]]:
        """Return each notice's text by language, with the write that marks it as told."""
        if not self._is_for(turn):
            return []
        if SURVEYED not in (item := self._notices.get() or {}):
            with best_effort("earlier writers not listed"):  # The next turn tries again.
                self.tell_of_earlier_writers()
            item = self._notices.get() or {}
        untold = {name: texts for name, texts in item.items() if isinstance(texts, dict) and texts}
        # A transaction can write an item only once, so they come one with each reply.
        return [(texts, self._set(name, {})) for name, texts in untold.items()][:1]

    def _is_for(self, turn: Turn) -> bool:
        """A program that calls the API is not told, nor is a chat that others read or hear."""
        person, chat = turn.person, turn.chat
        is_a_person = person.account == CONSOLE or chat.has_accounts
        return person.is_owner and is_a_person and not chat.is_group

    def _push(self, channel: Channel, owner: str, name: str, text: Text) -> bool:
        language = Profiles(self._storage).language_of(owner)
        cause = channel.message(Sender(session_id=owner, account=owner), "", self._bot.attempt)
        with suppress(BotError):
            deadline = self._bot.time_left(PUSH_SECONDS)
            channel.push(cause, owner, text(language), digest(name, owner), deadline)
            return True
        return False

    def _set(self, name: str, texts: Item, when: str = "") -> Write:
        return self._notices.upsert("", f"#{name} = :texts", when=when, texts=texts)
