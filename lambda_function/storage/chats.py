"""What an owner has chosen for a chat, and which chats a caller of the API has written in."""

from dataclasses import dataclass, replace

from lambda_function.core.message import Chat, Message
from lambda_function.core.records import Record, encode
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import Item, Table, Write
from lambda_function.storage.entries import ours_of
from lambda_function.storage.partitions import Partition
from lambda_function.storage.sessions import Session
from lambda_function.storage.tables import Storage

WRITER = "writer#"


@dataclass(frozen=True)
class Choices(Record):
    persona: str = ""
    model: str = ""
    tools: list[str] | None = None  # None is all of them.


class Chats:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def choices(self, room: str) -> Choices:
        return self._storage.of_session(room).record(Choices, "persona") or Choices()

    def place_of_choices(self, room: str) -> tuple[Table, Item]:
        return self._storage.of_session(room).place("persona")

    def as_chosen(self, chat: Chat) -> Chat:
        chosen = self.choices(chat.room)
        tools = None if chosen.tools is None else tuple(chosen.tools)
        return replace(chat, persona=chosen.persona, model=chosen.model, tools=tools)

    def choose(self, room: str, choices: Choices) -> Write:
        state = self._storage.of_session(room)
        if choices == Choices():
            return state.delete("persona")
        return state.put("persona", encode(choices))

    def note_visit(self, message: Message) -> list[Write]:
        session_id, person_id = message.chat.session_id, message.person.id
        expiry = self._storage.expiry()
        trail = {"session": session_id, **expiry}
        return [
            self._storage.of_person(person_id).put(f"chat#{digest(session_id)}", trail),
            self._writers(session_id).put(WRITER + digest(person_id), expiry),
        ]

    def has_company(self, message: Message) -> bool:
        """Return whether another caller of the API has written in the message's session."""
        session, ids = Session(self._storage, message.chat.session_id), message.person.ids
        writers = {item["sk"] for item in self._writers(session.id).items(WRITER)}
        # Messages that were imported, or stored by an earlier release, have left no such note.
        authors = (ours_of(each).get("author") for each in session.window().entries)
        writers |= {WRITER + digest(str(each)) for each in authors if each}
        return bool(writers - {WRITER + digest(each) for each in ids})

    def visited(self, person_id: str) -> list[str]:
        return [item["session"] for item in self._storage.of_person(person_id).items("chat#")]

    def forget_visit(self, person_id: str, session_id: str) -> None:
        self._storage.of_person(person_id).delete(f"chat#{digest(session_id)}").apply()
        self._writers(session_id).delete(WRITER + digest(person_id)).apply()

    def forget_writers(self, session_id: str) -> None:
        state = self._writers(session_id)
        state.table.delete_all(state.keys(WRITER))

    def _writers(self, session_id: str) -> Partition:
        return self._storage.partition(f"writers#{digest(session_id)}")
