"""A Slack channel's threads, each a session: which the bot is in, and who has written in which."""

from dataclasses import replace
from functools import partial

from lambda_function.core.message import Message, Person
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import Item, Write, transact
from lambda_function.storage.collection import Bookkeeping, Storage
from lambda_function.storage.people import Visits

# They hold no text, and an erase leaves the bot in its threads.
_Notes = partial(Bookkeeping[Item], kind=dict, erased="never", expires=False)
JOINED, EARLIER, GREETED = _Notes("joined"), _Notes("earlier"), _Notes("greeted")
AUTHORS, LATEST = _Notes("thread"), _Notes("latest")  # These are under the channel's id.
STREAMS = _Notes("stream", days=1)
MEMBERSHIPS = _Notes("workspace", owner="person", days=30)


class Threads:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def has_joined(self, message: Message) -> bool:
        return JOINED.of(self._storage, message.chat.session_id).get() is not None

    def join(self, message: Message, *, is_midway: bool) -> None:
        storage, session_id = self._storage, message.chat.session_id
        writes = JOINED.of(storage, session_id).put("", {}) + self._note(message, message.person.id)
        if message.external_id:
            writes += LATEST.of(storage, message.chat.room).put("", {"session": session_id})
        if is_midway and not self.has_joined(message):
            writes += EARLIER.of(storage, session_id).put("", {"read_by": ""})
        transact(writes)

    def leave(self, message: Message) -> None:
        JOINED.of(self._storage, message.chat.session_id).delete().apply()

    def take_earlier(self, message: Message) -> bool:
        """Return whether this message is the one to bring what was said before the bot came."""
        earlier = EARLIER.of(self._storage, message.chat.session_id)
        read_by = (earlier.get() or {}).get("read_by")
        if read_by == "":
            transact(earlier.put("", {"read_by": message.id}))
        return read_by in ("", message.id)

    def latest(self, room: str) -> str:
        """Return the thread of a channel in which the bot was last spoken to."""
        return str((LATEST.of(self._storage, room).get() or {}).get("session", room))

    def of_room(self, room: str, person_id: str = "") -> list[str]:
        """Return a channel's threads, or those in which a person has written, the oldest first."""
        found = AUTHORS.of(self._storage, room).items(person_id and f"{digest(person_id)}#")
        return sorted({key.partition("#")[2] for key, _ in found})

    def note_quoted(self, message: Message, accounts: set[str]) -> None:
        """Count a thread among those of the people that it quotes, so that they can erase that."""
        for account in accounts:
            quoted = replace(message, person=Person(id=account, account=account))
            transact(self._note(message, account) + Visits(self._storage).note(quoted))

    def _note(self, message: Message, person_id: str) -> list[Write]:
        key = f"{digest(person_id)}#{message.chat.session_id}"
        return AUTHORS.of(self._storage, message.chat.room).put(key, {})
