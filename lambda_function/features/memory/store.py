"""What the bot knows about a person, across their sessions."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from zoneinfo import ZoneInfo

from lambda_function.core.bot import Bot
from lambda_function.core.errors import ToolError
from lambda_function.core.feature import View
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.core.records import decode, not_stored
from lambda_function.core.text import digest
from lambda_function.core.turn import SHORT_ID, Turn
from lambda_function.features.memory import matching
from lambda_function.language.ranking import keywords
from lambda_function.services.dynamodb import Item, Write, at_once, transact
from lambda_function.services.queue import Queue
from lambda_function.services.telemetry import best_effort
from lambda_function.storage.collection import (
    HOLDERS,
    Bookkeeping,
    Collection,
    Holder,
    Origin,
    Records,
    Storage,
    key_of,
)
from lambda_function.storage.idempotency import turn_id
from lambda_function.storage.removal import forget_records
from lambda_function.storage.traces import READERS, erase_traces

MAX_CHARACTERS = 300
SHARE_THAT_TELLS = 0.66  # Of a forgotten fact's words.
MANY_FACTS = 100  # Of a person who has more, an instance keeps a copy until they change.

_copies: dict[tuple[str, str, float], tuple[str, list["Fact"]]] = {}  # With their lock's token.


@dataclass(frozen=True)
class Fact:
    text: str
    group: str  # The group chat in which it was said. Empty if it was said in private.
    session: str
    at: float
    author: str = ""  # With `message_id`, of the message that it came from: for erasing.
    message_id: str = ""
    until: float = 0.0  # When another took its place.
    is_copied: bool = False  # Its text may come from a file or a page.
    speaker: str = ""  # In a group, its author as a model knows them.
    person: str = not_stored("")  # Under whom it is kept.

    @property
    def key(self) -> str:
        return digest(self.text, self.group, *([str(self.until)] if self.until else []))

    @property
    def code(self) -> str:
        """What a person names it by."""
        return digest(self.key, self.person)[:6]

    def dated(self, timezone: str) -> str:
        start, end = (datetime.fromtimestamp(t, ZoneInfo(timezone)) for t in (self.at, self.until))
        return f"{self.text} ({start:%Y-%m-%d} – {end:%Y-%m-%d})" if self.until else self.text


@dataclass(frozen=True)
class Forgotten:
    """What keeps `recall` from the messages that told a forgotten fact. It has no text."""

    session: str
    author: str
    message_id: str
    told_at: float
    at: float
    words: list[str]  # As digests.
    turn: str = ""  # If set, the note is only about this turn, which asked for the forgetting.

    def is_told_by(self, text: str) -> bool:
        shared = {*self.words} & {*map(_word_digest, keywords(text))}
        return bool(shared) and len(shared) >= SHARE_THAT_TELLS * len(self.words)


class _Facts(Collection[Fact]):
    def record(self, item: Item) -> Fact:
        return replace(decode(Fact, item), person=self.origin(item).person)

    def remove(self, storage: Storage, items: list[Item]) -> None:
        for start in range(0, len(items), 50):
            some = items[start : start + 50]
            people = {self.origin(item).person for item in some}
            tokens = [write for each in people for write in storage.new_token(lock_of(each))]
            transact([*(storage.table.delete(key_of(item)) for item in some), *tokens])

    def sweep(self, storage: Storage, item: Item) -> None:
        """Give a room the pointer to a fact from one of its threads, if it has none."""
        super().sweep(storage, item)
        if (fact := self.record(item)).group not in ("", fact.session):
            transact(_pointer(storage, fact.group, fact.person))

    def names(self, item: Item) -> list[tuple[str, ...]]:
        return [("fact", item["pk"], item["text"], item["group"])]  # Present or past.

    def forget_in_histories(self, bot: Bot, items: list[Item]) -> None:
        for item in items:
            fact, author = self.record(item), self.origin(item).author
            words = sorted(map(_word_digest, keywords(matching.value_of(fact.text))))
            note = Forgotten(fact.session, author, fact.message_id, fact.at, time.time(), words)
            transact(FORGOTTEN.of(bot.storage, fact.person).put(digest(fact.key), note))
            erase_traces(bot.storage, fact.session)
            READERS.of(bot.storage, fact.session).clear()


class _Forgotten(Bookkeeping[Forgotten]):
    def origin(self, item: Item) -> Origin:
        """It goes with the message that it hides, and not with its person's other records."""
        return replace(super().origin(item), person="")


@dataclass(frozen=True)
class Listing:
    """The segments of a session's index."""

    epoch: str = ""  # The life of the session that it is of.
    end: int = 0  # The position at which the log is not yet indexed.
    keys: list[str] = field(default_factory=list)
    token: str = ""  # New with each write.
    oldest: int = 0  # When its first passage was stored, if that is known.


class _Listings(Bookkeeping[Listing]):
    def sweep(self, storage: Storage, item: Item) -> None:
        from lambda_function.features.memory.index import Index  # It loads numpy.

        listing = self.record(item)
        if listing.keys and storage.is_expired(listing.oldest or 1):
            index = Index(storage, self.origin(item).session)
            index.drop_expired()
            index.save()


PRESENT = _Facts("fact", Fact, "person", title="facts")
PAST = _Facts("past", Fact, "person", title="facts")  # Those that others have replaced.
FORGOTTEN = _Forgotten("forgotten", Forgotten, "person")
LISTINGS = _Listings("index", Listing, erased="with_owner", expires=False)


def ask_for_indexing(storage: Storage, message: Message, session_id: str = "") -> None:
    """Queue it, on the budget of the message's author. If that fails, a later turn asks again."""
    if storage.settings.media_bucket and storage.settings.queue:
        with best_effort("indexing put off"):
            Queue(storage.settings).send(Job.later("index", message, session_id), own_group=True)


class Facts:
    """A message sees the facts that were told in its groups, and in private its author's too."""

    def __init__(self, bot: Bot) -> None:
        self._bot, self._storage = bot, bot.storage

    def visible(self, message: Message) -> list[Fact]:
        return _visible(message, self._of(*message.person.ids))

    def of_others(self, message: Message) -> list[Fact]:
        """Return what other people have told the groups that the message reaches."""
        rooms = message.chat.rooms
        holders = (each for room in rooms for each in HOLDERS.of(self._storage, room).all())
        others = {each.person for each in holders if each.person} - {*message.person.ids}
        return [fact for fact in self._of(*others) if fact.group in rooms]

    def past(self, message: Message) -> list[Fact]:
        """Return the visible facts that others have taken the place of."""
        return _visible(message, self._of(*message.person.ids, kind=PAST))

    def in_view(self, view: View, kind: Collection[Fact]) -> list[Fact]:
        holders = HOLDERS.of(self._storage, view.session_id).all()
        facts = self._of(*{*view.person_ids, *(h.person for h in holders if h.person)}, kind=kind)
        return [f for f in facts if f.session == view.session_id or f.person in view.person_ids]

    def remove(self, facts: list[Fact]) -> None:
        for fact in facts:
            records = self._records_of(fact)
            forget_records(self._bot, records.collection, records.stored(fact.key))

    def replaced_by(self, message: Message, text: str, replaces: str) -> list[Fact]:
        return _replaced(message, self._of(*message.person.ids), text, replaces)

    def meant_by(self, message: Message, words: str) -> list[Fact]:
        """Return the fact that these words would have it forget, once for each chat."""
        own = _meant(message, words, self.visible(message), self.past(message))
        return own or ([] if message.person.is_guest else _named(words, self.of_others(message)))

    def remember(self, turn: Turn, text: str, replaces: str) -> tuple[list[str], bool]:
        """Keep a fact. Return the ones that it replaced, and whether its label recurs."""
        message, person, session_id = turn.message, turn.person, turn.chat.session_id
        new = Fact(
            text, _group(message), session_id, time.time(), person.account, message.external_id
        )
        new = replace(new, is_copied=turn.is_copied(text), speaker=message.speaker)
        others: list[Fact] = []
        gone: list[Fact] = []

        def plan() -> list[Write]:
            facts = self._of(*person.ids)
            others[:] = [fact for fact in facts if fact.key != new.key]
            # If it was said here before, it stays that message's, so unsending this one keeps it.
            first = next((f for f in facts if (f.key, f.session) == (new.key, session_id)), new)
            gone[:] = _replaced(message, facts, text, replaces)
            own = PRESENT.of(self._storage, person.id)
            writes = own.put(new.key, replace(first, at=new.at), message)
            writes += _pointer(self._storage, new.group, person.id) if new.group else []
            for fact in gone:
                ended = replace(fact, until=new.at)
                writes.append(self._records_of(fact).delete(fact.key))
                writes += self._records_of(ended).put(ended.key, ended)
            for linked in {fact.person for fact in gone} - {person.id}:
                writes += self._storage.new_token(lock_of(linked))
            return writes

        self._storage.write_with_lock(message, lock_of(person.id), plan, personal=True)
        seen = _visible(message, others)
        has_twin = any(f not in gone and matching.share_a_label(f.text, text) for f in seen)
        return [fact.text for fact in seen if fact in gone], has_twin

    def forget(self, message: Message, words: str) -> str:
        visible, past = self.visible(message), _changeable(message, self.past(message))
        if not (found := self.meant_by(message, words)):
            if _named(words, visible):
                raise ToolError(
                    "Nothing was forgotten: anyone can speak in this room, and that fact is a "
                    "linked person's. They can have it forgotten in their own chat."
                )
            texts = [fact.text for fact in visible]
            choices = "; ".join(matching.likeliest(words, texts)) or "(none)"
            raise ToolError(f"Nothing was forgotten. Name exactly one of these: {choices}")
        session_id, now = message.chat.session_id, time.time()
        turn = turn_id(session_id, message.id)[:SHORT_ID]
        note = Forgotten(
            session_id, message.person.account, message.external_id, now, now, [], turn
        )
        FORGOTTEN.of(self._storage, message.person.id).save(message, turn, note)
        self.remove(found)
        if not found[0].until and found[0].person in message.person.ids:
            # Whoever takes back their address does not mean to leave the last.
            self.remove([fact for fact in past if matching.contradicts(fact.text, found[0].text)])
        return found[0].text

    def _records_of(self, fact: Fact) -> Records[Fact]:
        return (PAST if fact.until else PRESENT).of(self._storage, fact.person)

    def _of(self, *person_ids: str, kind: Collection[Fact] = PRESENT) -> list[Fact]:
        def read(id: str) -> list[Fact]:
            return self._present(id) if kind is PRESENT else kind.of(self._storage, id).all()

        return sorted(chain(*at_once(read, [*person_ids])), key=lambda fact: fact.at)

    def _present(self, person_id: str) -> list[Fact]:
        storage = self._storage
        place = storage.table.name, person_id, storage.settings.retention_days
        # The token is read first, so a copy is never older than its token.
        token = storage.lock_token(lock_of(person_id)) if (copy := _copies.get(place)) else ""
        if copy and token and copy[0] == token:
            return [fact for fact in copy[1] if not storage.is_expired(fact.at)]
        _copies.pop(place, None)
        if len(facts := PRESENT.of(storage, person_id).all()) > MANY_FACTS:
            _copies[place] = token, facts
        return facts


def lock_of(person_id: str) -> str:
    return f"facts {person_id}"


def _pointer(storage: Storage, room: str, person_id: str) -> list[Write]:
    return HOLDERS.of(storage, room).put(digest(person_id), Holder(person=person_id))


def _word_digest(word: str) -> str:
    return digest(word)[:4]  # So short that it does not give the word away.


def _group(message: Message) -> str:
    return message.chat.room if message.chat.is_group else ""


def _visible(message: Message, facts: list[Fact]) -> list[Fact]:
    rooms = (message.chat.room, *message.chat.rooms)
    return [fact for fact in facts if not message.chat.is_group or fact.group in rooms]


def _changeable(message: Message, facts: list[Fact]) -> list[Fact]:
    """A group changes no private fact, and a robot's room none of the person's linked to it."""
    own = [f for f in facts if f.person == message.person.id or not message.chat.is_spoken]
    return _visible(message, own)


def _meant(message: Message, words: str, present: list[Fact], past: list[Fact]) -> list[Fact]:
    return _named(words, _changeable(message, present)) or _named(words, _changeable(message, past))


def _replaced(message: Message, facts: list[Fact], text: str, replaces: str) -> list[Fact]:
    others = [fact for fact in _changeable(message, facts) if fact.text != text]
    named = _named(replaces, others)
    return [fact for fact in others if fact in named or matching.contradicts(fact.text, text)]


def _named(words: str, facts: list[Fact]) -> list[Fact]:
    """Return the fact that is clearly meant, once for each chat that it was said in."""
    meant = matching.the_one_meant(words, [fact.text for fact in facts])
    return [fact for fact in facts if fact.text == meant]
