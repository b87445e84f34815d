"""Whom an owner has let in or removed, and the strangers who wait to be let in."""

import secrets
import time
from dataclasses import dataclass

from lambda_function.core.message import Message, Role
from lambda_function.core.records import Record, encode
from lambda_function.services.dynamodb import Write, transact
from lambda_function.storage.partitions import days_from_now
from lambda_function.storage.tables import Storage

MOST_WAITING = 20
QUIET_SECONDS = 3600
CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # None can be taken for another.


@dataclass(frozen=True)
class Grant(Record):
    """An owner's decision about an account or a group. Who was removed is a `stranger`."""

    id: str
    role: Role
    name: str = ""


@dataclass(frozen=True)
class Waiting(Record):
    id: str
    name: str
    code: str
    answered_at: float
    answered: str  # The id of that message, which may be delivered again.


class Access:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._state = storage, storage.partition("people")

    def role_of(self, id: str) -> Role | None:
        grant = self._state.record(Grant, f"role#{id}")
        return grant.role if grant else None

    def grants(self) -> list[Grant]:
        return self._state.records(Grant, "role#")

    def owners(self) -> list[str]:
        """Return the owners' accounts, with those of OWNER_IDS first."""
        granted = [each.id for each in self.grants() if each.role == "owner"]
        return list(dict.fromkeys([*self._storage.settings.owner_ids, *granted]))

    def grant(self, grant: Grant) -> None:
        put = self._state.put(f"role#{grant.id}", encode(grant))
        transact([put, self._state.delete(f"waiting#{grant.id}")])

    def waiting(self) -> list[Waiting]:
        return self._state.records(Waiting, "waiting#")

    def code_of(self, id: str) -> str:
        waiting = self._state.record(Waiting, f"waiting#{id}")
        return waiting.code if waiting else ""

    def is_due_a_reply(self, message: Message) -> bool:
        """Return whether a stranger has had no reply this hour, and there is room to wait."""
        if waiting := self._state.record(Waiting, f"waiting#{asking_id(message)}"):
            is_due = waiting.answered_at + QUIET_SECONDS <= time.time()
            return is_due or waiting.answered == message.id
        return len(self.waiting()) < MOST_WAITING

    def add_waiting(self, message: Message, name: str) -> str:
        """Return the code that lets the stranger in for the next day, or "" if none has room."""
        id = asking_id(message)
        code = self.code_of(id) or "".join(secrets.choice(CODE_LETTERS) for _ in range(6))
        item = encode(Waiting(id, name, code, time.time(), message.id))
        put = self._state.put(f"waiting#{id}", item | {"expires_at": days_from_now(1)})

        def plan() -> list[Write]:
            others = [each for each in self.waiting() if each.id != id]
            return [put] if len(others) < MOST_WAITING else []

        self._storage.write_in_turn(message, (self._state, "waiting"), plan)
        return self.code_of(id)

    def erase(self, id: str) -> None:
        """Take a person's name away. The owner's decision about their id stays."""
        self._state.delete(f"waiting#{id}").apply()
        if (grant := self._state.record(Grant, f"role#{id}")) and grant.name:
            self._state.table.update(
                self._state.key(f"role#{id}"), "SET #name = :none", none=""
            ).apply()


def asking_id(message: Message) -> str:
    """Return whom to let in. In a LINE group, a sender may have no account that we are told of."""
    return message.person.account or message.chat.room
