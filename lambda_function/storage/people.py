"""What is known of people: their linked accounts, their language and zone, and their chats."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from lambda_function.core.channel import Profile
from lambda_function.core.errors import ErasedError
from lambda_function.core.message import Message, Person, Sender
from lambda_function.core.text import digest
from lambda_function.language.detection import Language
from lambda_function.services.dynamodb import Item, Write, transact
from lambda_function.storage.collection import Bookkeeping, Collection, Records, Storage

CHOSEN = "chosen_timezone"


@dataclass(frozen=True)
class Link:
    accounts: list[Sender]  # All of a person's, each in its private chat.


@dataclass(frozen=True)
class Visit:
    """A chat in which a person has written, which `recall` searches and `/forget all` erases."""

    session: str


@dataclass(frozen=True)
class Choices:
    """What an owner has chosen for a chat."""

    persona: str = ""
    model: str = ""
    tools: list[str] | None = None  # None is all of them.


LINKS = Bookkeeping("link", Link, "person", erased="never", expires=False)
PROFILES = Bookkeeping("profile", dict, "person", erased="with_owner", backup="notes")
# A visit must outlast the messages that it leads to, so each goes with their erase.
API_VISITS = Bookkeeping("chat", Visit, "person", erased="never", expires=False, backup="notes")
GROUP_VISITS = Bookkeeping("wrote", dict, "person", erased="never", expires=False, backup="notes")
WRITERS = Bookkeeping("writer", dict, "owners", "writers", "never", expires=False, backup="notes")
CHOICES = Collection("persona", Choices, "chat", erased="with_owner", expires=False)


class Links:
    """Which accounts are one person. Each of them has a list of them all."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def accounts(self, account: str) -> list[Sender]:
        """Return all of the person's accounts, or none if this one is not linked."""
        link = LINKS.of(self._storage, account).get() if account else None
        return link.accounts if link else []

    def others(self, account: str) -> tuple[Sender, ...]:
        return tuple(each for each in self.accounts(account) if each.account != account)

    def replace(self, account: str, before: list[Sender], after: list[Sender]) -> list[Write]:
        """Return writes that fail if the account's list has changed since it was read."""
        links = LINKS.of(self._storage, account)
        same = [item["accounts"] for item in links.stored() if LINKS.record(item) == Link(before)]
        when = "#accounts = :before" if before else "attribute_not_exists(#pk)"
        stored = same[0] if same else []
        if len(after) < 2:
            return [links.delete(when=when, before=stored)]
        return links.put("", Link(after), when=when, before=stored)


class Profiles:
    """Each person's language and time zone: as they chose it, or as their service last gave it."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def complete(self, message: Message, found: Profile) -> Person:
        """Return the author with what was found now, and for the rest with what was known."""
        person, known = message.person, self._known(message.person.id)
        now: dict[str, Any] = {
            "language": found.language or known.get("language") or person.language,
            "timezone": found.timezone or known.get("timezone") or person.timezone,
        }
        now["name"] = found.name or person.name
        given = {name: value for name, value in now.items() if getattr(found, name)}
        if person.role != "stranger" and not given.items() <= known.items():
            with suppress(ErasedError):
                self._put(message, person.id, known | given)
        return replace(person, **now)

    def name_of(self, person_id: str) -> str:
        return str(self._known(person_id).get("name", ""))

    def shared(self, person: Person) -> Person:
        """Fill in the zone that they chose, and from linked accounts what their own lacks."""
        known = [self._known(each) for each in person.account_ids]
        zones = [
            *(each.get(CHOSEN) for each in known),
            person.timezone,
            *(each.get("timezone") for each in known),
        ]
        person = replace(person, timezone=next(filter(None, zones), ""))
        if not person.linked:
            return person
        languages = (each.get("language") for each in known)
        return replace(person, language=next(filter(None, languages), person.language))

    def language_of(self, account: str, otherwise: Language = "en") -> Language:
        language: Language = self._known(account).get("language", otherwise)
        return language

    def choose_zone(self, message: Message, zone: str) -> None:
        """Set the zone of all the author's accounts. With "", their service decides again."""
        for each in message.person.account_ids:
            self._put(message, each, self._known(each) | {CHOSEN: zone})

    def _known(self, person_id: str) -> Item:
        item = PROFILES.of(self._storage, person_id).get() or {}
        return {
            name: item[name] for name in ("name", "language", "timezone", CHOSEN) if item.get(name)
        }

    def _put(self, message: Message, person_id: str, item: Item) -> None:
        """A chosen zone does not expire, or reminders would go wrong without a word."""
        at = 0 if item.get(CHOSEN) else None
        writes = PROFILES.of(self._storage, person_id).put("", item, at=at)
        self._storage.write(message, writes, personal=True)


class Visits:
    """The groups and the API sessions in which each person has written."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def note(self, message: Message) -> list[Write]:
        """A private chat in a chat service needs no note, as its account leads to it."""
        session_id, person = message.chat.session_id, message.person
        if person.account and message.chat.is_group:
            visit = {"session": session_id, "at": int(time.time())}
            return GROUP_VISITS.of(self._storage, person.id).put(digest(session_id), visit)
        if person.account and not message.chat.has_accounts:
            return [
                *API_VISITS.of(self._storage, person.id).put(digest(session_id), Visit(session_id)),
                *self._writers(session_id).put(digest(person.id), {}),
            ]
        return []

    def note_leaving(self, person_id: str, session_id: str) -> None:
        """The note stays, as an erase must still find their messages. Writing again renews it."""
        records = GROUP_VISITS.of(self._storage, person_id)
        for key, visit in list(records.items()):
            if f"{visit['session']}:".startswith(f"{session_id}:"):  # With a channel's threads.
                transact(records.put(key, visit | {"has_left": True}))

    def groups(self, person_ids: Iterable[str], *, with_left: bool = False) -> list[str]:
        """Return their sessions in groups, the latest first."""
        found = [each for id in person_ids for each in GROUP_VISITS.of(self._storage, id).all()]
        found = [each for each in found if with_left or not each.get("has_left")]
        return [each["session"] for each in sorted(found, key=lambda each: -each["at"])]

    def api_sessions(self, person_id: str) -> list[str]:
        return [each.session for each in API_VISITS.of(self._storage, person_id).all()]

    def has_company(self, message: Message) -> bool:
        """Return whether another caller of the API has written in the message's session."""
        from lambda_function.storage.sessions import Session  # A webhook does without it.

        session = Session(self._storage, message.chat.session_id)
        writers = {key for key, _ in self._writers(session.id).items()}
        # Messages that were imported have left no note.
        authors = (entry.metadata.author for entry in session.window().entries)
        writers |= {digest(each) for each in authors if each}
        return bool(writers - {digest(each) for each in message.person.ids})

    def forget(self, person_id: str, session_id: str) -> None:
        transact(
            [
                API_VISITS.of(self._storage, person_id).delete(digest(session_id)),
                GROUP_VISITS.of(self._storage, person_id).delete(digest(session_id)),
                self._writers(session_id).delete(digest(person_id)),
            ]
        )

    def forget_writers(self, session_id: str) -> None:
        self._writers(session_id).clear()

    def _writers(self, session_id: str) -> Records[Item]:
        return WRITERS.of(self._storage, digest(session_id))
