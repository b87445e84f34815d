"""Erases from the history and from every feature, and stops the turns that could undo it."""

from collections.abc import Sequence
from itertools import product

from lambda_function.core.bot import Bot
from lambda_function.core.message import Attempt, Erasure, Message, Person
from lambda_function.storage.activity import Activity
from lambda_function.storage.chats import Chats
from lambda_function.storage.entries import ours_of
from lambda_function.storage.erasure import erase_session, erase_turns
from lambda_function.storage.links import Links
from lambda_function.storage.pictures import Pictures
from lambda_function.storage.profiles import Profiles
from lambda_function.storage.sessions import Session
from lambda_function.storage.tables import Storage
from lambda_function.storage.traces import erase_traces_of, erase_traces_that_quote


class Eraser:
    """The fence is marked first, so that nothing is added meanwhile, and again at the end, for a
    turn that began in between and has read what was not yet gone."""

    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage, self._fence = bot, storage, storage.fence

    def erase(self, erasure: Erasure, attempt: Attempt) -> None:
        self._fence.mark(erasure, attempt)
        self._remove([erasure])
        self._fence.mark(erasure, attempt)

    def erase_person(self, message: Message, *, everywhere: bool) -> None:
        """Erase all records about the author, and the chat, or in a group their own turns."""
        person, chat = message.person, message.chat
        account = person.account if chat.is_group else None
        elsewhere = self._other_private_chats(message) if everywhere else []

        def mark() -> None:
            for each in person.ids:
                self._fence.mark_person(each, message.attempt)
            for erasure in (Erasure(chat.room, account), *elsewhere):
                self._fence.mark(erasure, message.attempt)

        mark()
        for alone in (Person(id=each) for each in person.ids):
            for feature in self._bot.all_features:
                feature.erase_person(alone)
            Profiles(self._storage).erase(alone)
            erase_traces_of(alone, self._storage)
        sessions = self._bot.channels[chat.channel].sessions_in_room(message)
        self._remove([*(Erasure(session_id, account) for session_id in sessions), *elsewhere])
        for each, erasure in product(person.ids, [Erasure(chat.session_id), *elsewhere]):
            Chats(self._storage).forget_visit(each, erasure.session_id)
        mark()

    def _other_private_chats(self, message: Message) -> list[Erasure]:
        """Callers of the API may share a session, and then only the person's own turns go."""
        person, chats = message.person, Chats(self._storage)
        accounts = Links(self._storage).accounts(person.account)
        found = {each.session_id: each.account for each in accounts}
        found |= {session_id: each for each in person.ids for session_id in chats.visited(each)}
        found.pop(message.chat.session_id, None)
        erasures = []
        for session_id, account in found.items():
            log = Session(self._storage, session_id).log()
            authors = {ours_of(e).get("author", "") for e in log if e["type"] == "human"}
            is_theirs = self._bot.channel_of(session_id).has_accounts or authors <= {account}
            erasures.append(Erasure(session_id, None if is_theirs else account))
        return erasures

    def _remove(self, erasures: Sequence[Erasure]) -> None:
        quoting = [name for feature in self._bot.all_features for name in feature.quoting_tools]
        for erasure in erasures:
            for feature in self._bot.all_features:
                feature.erase(erasure)
            Pictures(self._storage, erasure.session_id).erase(erasure)
            session = Session(self._storage, erasure.session_id)
            if erasure.is_whole:
                erase_session(session)
                Chats(self._storage).forget_writers(session.id)
            else:
                erase_turns(session, erasure, quoting)
            for feature in self._bot.all_features:
                feature.erased(erasure)
            erase_traces_that_quote(erasure.session_id, self._storage)
            Activity(self._storage).touch(session.id).apply()
