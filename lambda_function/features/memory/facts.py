"""What the bot knows about a person, across their sessions."""

import time
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from lambda_function.core.errors import ToolError
from lambda_function.core.feature import View
from lambda_function.core.message import Erasure, Message, Person
from lambda_function.core.records import Record, encode, if_set, not_stored
from lambda_function.core.text import digest
from lambda_function.features.memory import matching
from lambda_function.services.dynamodb import Write
from lambda_function.storage.tables import Storage

MAX_CHARACTERS = 300
PRESENT, PAST = "fact#", "past#"


@dataclass(frozen=True)
class Fact(Record):
    text: str
    group: str  # The group chat in which it was said. Empty if it was said in private.
    session: str
    at: float
    author: str = ""  # With `message_id`, of the message that it came from: for erasing.
    message_id: str = ""
    until: float = if_set(default=0.0)  # When another took its place.
    is_copied: bool = if_set(default=False)  # Its text may come from a file or a page.
    person: str = not_stored("")  # Under whom it is kept.

    @property
    def sk(self) -> str:
        if self.until:
            return f"past#{digest(self.text, self.group, str(self.until))}"
        return f"fact#{digest(self.text, self.group)}"

    @property
    def code(self) -> str:
        """What a person names it by."""
        return self.sk.partition("#")[2][:6]

    def dated(self, timezone: str) -> str:
        start, end = (datetime.fromtimestamp(t, ZoneInfo(timezone)) for t in (self.at, self.until))
        return f"{self.text} ({start:%Y-%m-%d} – {end:%Y-%m-%d})" if self.until else self.text


class Facts:
    """A message sees its author's facts, and in a group only those that were said there."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def visible(self, message: Message) -> list[Fact]:
        return _visible(message, self._of(*message.person.ids))

    def past(self, message: Message) -> list[Fact]:
        """Return the visible facts that others have taken the place of."""
        return _visible(message, self._of(*message.person.ids, prefix=PAST))

    def in_view(self, view: View, prefix: str) -> list[Fact]:
        trails = self._storage.of_session(view.session_id).items("person#")
        facts = self._of(*{*view.person_ids, *(each["person"] for each in trails)}, prefix=prefix)
        return [f for f in facts if f.session == view.session_id or f.person in view.person_ids]

    def remove(self, facts: list[Fact]) -> None:
        for fact in facts:
            self._removal(fact).apply()

    def replaced_by(self, message: Message, text: str, replaces: str) -> list[Fact]:
        return _replaced(message, self._of(*message.person.ids), text, replaces)

    def meant_by(self, message: Message, words: str) -> list[Fact]:
        """Return the fact that these words would have it forget, once for each chat."""
        return _meant(message, words, self.visible(message), self.past(message))

    def remember(
        self, message: Message, text: str, replaces: str, *, is_copied: bool = False
    ) -> tuple[list[str], bool]:
        """Keep a fact. Return the ones that it replaced, and whether its label recurs."""
        person, session_id = message.person, message.chat.session_id
        state, lifetime = self._storage.of_person(person.id), self._storage.expiry()
        new = Fact(
            text,
            _group(message),
            session_id,
            time.time(),
            person.account,
            message.external_id,
            is_copied=is_copied,
        )
        others: list[Fact] = []
        gone: list[Fact] = []

        def plan() -> list[Write]:
            facts = self._of(*person.ids)
            others[:] = [fact for fact in facts if fact.sk != new.sk]
            # If it was said here before, it stays that message's, so unsending this one keeps it.
            first = next((f for f in facts if (f.sk, f.session) == (new.sk, session_id)), new)
            gone[:] = _replaced(message, facts, text, replaces)
            ended = [replace(fact, until=new.at) for fact in gone]
            # So that erasing the session can find the facts that came from it.
            trail = {"person": person.id, **lifetime}
            return [
                state.put(new.sk, encode(replace(first, at=new.at)) | lifetime),
                self._storage.of_session(session_id).put(f"person#{digest(person.id)}", trail),
                *map(self._removal, gone),
                *(
                    self._storage.of_person(f.person).put(
                        f.sk, encode(f) | self._storage.expiry(f.at)
                    )
                    for f in ended
                ),
            ]

        self._storage.write_in_turn(message, (state, "facts"), plan, personal=True)
        seen = _visible(message, others)
        has_twin = any(f not in gone and matching.share_a_label(f.text, text) for f in seen)
        return [fact.text for fact in seen if fact in gone], has_twin

    def forget(self, message: Message, words: str) -> str:
        visible, past = self.visible(message), _changeable(message, self.past(message))
        if not (found := _meant(message, words, visible, past)):
            if _named(words, visible):
                raise ToolError(
                    "Nothing was forgotten: anyone can speak in this room, and that fact is a "
                    "linked person's. They can have it forgotten in their own chat."
                )
            texts = [fact.text for fact in visible]
            choices = "; ".join(matching.likeliest(words, texts)) or "(none)"
            raise ToolError(f"Nothing was forgotten. Name exactly one of these: {choices}")
        self._storage.write(message, [self._removal(fact) for fact in found])
        if not found[0].until:  # Whoever takes back their address does not mean to leave the last.
            self.remove([fact for fact in past if matching.contradicts(fact.text, found[0].text)])
        return found[0].text

    def erase(self, erasure: Erasure) -> None:
        session = self._storage.of_session(erasure.session_id)
        for trail in list(session.table.query(session.pk, "person#")):  # Expired ones too.
            person = self._storage.of_person(trail["person"])
            keys = [
                person.key(fact["sk"])
                for prefix in (PRESENT, PAST)
                for fact in person.table.query(person.pk, prefix)
                if fact["session"] == erasure.session_id
                and erasure.covers(
                    str(fact.get("author", trail["person"])), fact.get("message_id", "")
                )
            ]
            person.table.delete_all(keys + [session.key(trail["sk"])] * erasure.is_whole)

    def erase_person(self, person: Person) -> None:
        state = self._storage.of_person(person.id)
        state.table.delete_all(state.keys(PRESENT) + state.keys(PAST))

    def _removal(self, fact: Fact) -> Write:
        return self._storage.of_person(fact.person).delete(fact.sk)

    def _of(self, *person_ids: str, prefix: str = PRESENT) -> list[Fact]:
        facts = [
            replace(fact, person=each)
            for each in person_ids
            for fact in self._storage.of_person(each).records(Fact, prefix)
        ]
        return sorted((f for f in facts if not self._storage.is_expired(f.at)), key=lambda f: f.at)


def _group(message: Message) -> str:
    return message.chat.room if message.chat.is_group else ""


def _visible(message: Message, facts: list[Fact]) -> list[Fact]:
    return [fact for fact in facts if _group(message) in ("", fact.group)]


def _changeable(message: Message, facts: list[Fact]) -> list[Fact]:
    """A group changes no private fact, and a robot's room none of the person's linked to it."""
    own = [f for f in facts if f.person == message.person.id or not message.chat.is_spoken]
    return _visible(message, own)


def _meant(message: Message, words: str, present: list[Fact], past: list[Fact]) -> list[Fact]:
    return _named(words, _changeable(message, present)) or _named(words, _changeable(message, past))


def _replaced(message: Message, facts: list[Fact], text: str, replaces: str) -> list[Fact]:
    others = [
        f for f in _changeable(message, facts) if (f.text, f.group) != (text, _group(message))
    ]
    named = _named(replaces, others)
    return [fact for fact in others if fact in named or matching.contradicts(fact.text, text)]


def _named(words: str, facts: list[Fact]) -> list[Fact]:
    """Return the fact that is clearly meant, once for each chat that it was said in."""
    meant = matching.the_one_meant(words, [fact.text for fact in facts])
    return [fact for fact in facts if fact.text == meant]
