"""Each person's language and time zone: as they chose it, or as their service last gave it."""

import contextlib
from dataclasses import replace
from typing import Any

from lambda_function.core.channel import Profile
from lambda_function.core.errors import ErasedError
from lambda_function.core.message import Message, Person
from lambda_function.language.detection import Language
from lambda_function.services.dynamodb import Item, Table
from lambda_function.storage.tables import Storage

CHOSEN = "chosen_timezone"


class Profiles:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def complete(self, message: Message, found: Profile) -> Person:
        """Return the author with what was found now, and for the rest with what was known."""
        person, known = message.person, self._known(message.person.id)
        now: dict[str, Any] = {
            "language": found.language or known.get("language") or person.language,
            "timezone": found.timezone or known.get("timezone") or person.timezone,
        }
        given = {name: value for name, value in now.items() if getattr(found, name)}
        if person.role != "stranger" and not given.items() <= known.items():
            with contextlib.suppress(ErasedError):
                self._put(message, person.id, known | given)
        return replace(person, name=found.name or person.name, **now)

    def place_of(self, person: Person) -> tuple[Table, Item]:
        return self._storage.of_person(person.id).place("profile")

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

    def language_of(self, person: Person) -> Language:
        language: Language = self._known(person.id).get("language", person.language)
        return language

    def choose_zone(self, message: Message, zone: str) -> None:
        """Set the zone of all the author's accounts. With "", their service decides again."""
        for each in message.person.account_ids:
            self._put(message, each, self._known(each) | {CHOSEN: zone})

    def erase(self, person: Person) -> None:
        self._storage.of_person(person.id).delete("profile").apply()

    def _known(self, person_id: str) -> Item:
        item = self._storage.of_person(person_id).get("profile") or {}
        return {name: item[name] for name in ("language", "timezone", CHOSEN) if item.get(name)}

    def _put(self, message: Message, person_id: str, item: Item) -> None:
        """A chosen zone does not expire, or reminders would go wrong without a word."""
        expiry = {} if item.get(CHOSEN) else self._storage.expiry()
        write = self._storage.of_person(person_id).put("profile", item | expiry)
        self._storage.write(message, [write], personal=True)
