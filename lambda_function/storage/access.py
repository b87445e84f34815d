"""Whom an owner has let in or removed, and the strangers who wait to be let in."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel
from lambda_function.core.errors import SettingsError
from lambda_function.core.message import Message, Role, Sender
from lambda_function.services.dynamodb import Item, Write, transact
from lambda_function.storage.collection import Bookkeeping, Origin, Storage, key_of
from lambda_function.storage.sessions import Session, Window, scan_sessions

MOST_WAITING = 20
QUIET_SECONDS = 3600
AT_ONCE = 8
CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # None can be taken for another.


@dataclass(frozen=True)
class Grant:
    """An owner's decision about an account or a group. Who was removed is a `stranger`."""

    id: str
    role: Role
    name: str = ""


@dataclass(frozen=True)
class Waiting:
    id: str
    name: str
    code: str
    answered_at: float
    answered: str  # The id of that message, which may be delivered again.


class _Grants(Bookkeeping[Grant]):
    def origin(self, item: Item) -> Origin:
        return Origin("", "", "", item["id"])

    def remove(self, storage: Storage, items: list[Item]) -> None:
        """Take a person's name away. The owner's decision about their id stays."""
        for item in items:
            storage.table.update(key_of(item), "SET #name = :none", none="").apply()


class _Strangers(Bookkeeping[Waiting]):
    def origin(self, item: Item) -> Origin:
        return replace(super().origin(item), person=item["id"])


GRANTS = _Grants("role", Grant, "owners", "people", "with_owner", expires=False)
WAITING = _Strangers("waiting", Waiting, "owners", "people", days=1)
# What the owners are to be told once. One item has it all, so a turn reads it with the rest.
NOTICES = Bookkeeping("notices", dict, "owners", "people", "never", expires=False)


class Access:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._grants, self._waiting = GRANTS.of(storage), WAITING.of(storage)

    def role_of(self, id: str) -> Role | None:
        grant = self._grants.get(id)
        return grant.role if grant else None

    def grants(self) -> list[Grant]:
        return self._grants.all()

    def owners(self) -> list[str]:
        """Return the owners' accounts, with those of OWNER_IDS first."""
        granted = [each.id for each in self.grants() if each.role == "owner"]
        return list(dict.fromkeys([*self._storage.settings.owner_ids, *granted]))

    def grant(self, grant: Grant) -> None:
        transact([*self._grants.put(grant.id, grant), self._waiting.delete(grant.id)])

    def waiting(self) -> list[Waiting]:
        return self._waiting.all()

    def code_of(self, id: str) -> str:
        waiting = self._waiting.get(id)
        return waiting.code if waiting else ""

    def is_due_a_reply(self, message: Message) -> bool:
        """Return whether a stranger has had no reply this hour, and there is room to wait."""
        if waiting := self._waiting.get(asking_id(message)):
            is_due = waiting.answered_at + QUIET_SECONDS <= time.time()
            return is_due or waiting.answered == message.id
        return len(self.waiting()) < MOST_WAITING

    def add_waiting(self, message: Message, name: str) -> str:
        """Return the code that lets the stranger in for the next day, or "" if none has room."""
        id = asking_id(message)
        code = self.code_of(id) or "".join(secrets.choice(CODE_LETTERS) for _ in range(6))
        writes = self._waiting.put(id, Waiting(id, name, code, time.time(), message.id), message)

        def plan() -> list[Write]:
            others = [each for each in self.waiting() if each.id != id]
            return writes if len(others) < MOST_WAITING else []

        self._storage.write_with_lock(message, "waiting", plan)
        return self.code_of(id)


def owners_in_chats(bot: Bot) -> list[tuple[Channel, str]]:
    """Return each owner's account in a chat service, with its channel."""
    found = [(bot.channel_of(owner), owner) for owner in Access(bot.storage).owners()]
    return [(channel, owner) for channel, owner in found if channel.has_accounts]


def asking_id(message: Message) -> str:
    """Return whom to let in. In a LINE group, a sender may have no account that we are told of."""
    return message.person.account or message.chat.room


def earlier_writers(bot: Bot) -> list[Sender]:
    """Return the people who have written before and are now kept out, unless by an owner."""
    if bot.settings.guests == "on":
        return []
    decided = {each.id for each in Access(bot.storage).grants()}

    def if_kept_out(chats: list[Sender]) -> Sender | None:
        channel = bot.channel_of(chats[0].account)
        for sender in chats:
            is_removed = channel.room(sender) in decided  # Or let in, and so no stranger.
            if channel.is_on and not is_removed and channel.role(sender) == "stranger":
                message = channel.message(sender, "", bot.attempt)
                profile = channel.messenger(message, channel.address(sender.session_id)).profile()
                return replace(sender, name=profile.name if profile else "")
        return None

    undecided = [chats for id, chats in sorted(_chats(bot).items()) if id not in decided]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return [each for each in pool.map(if_kept_out, undecided) if each]


def _chats(bot: Bot) -> dict[str, list[Sender]]:
    """Return, by account, its author in each room of a chat service where it has written."""
    found: dict[str, dict[str, Sender]] = {}
    storage, cursor = bot.storage, cast(str | None, "")
    while cursor is not None:
        items, cursor = scan_sessions(storage, cursor)
        for session_id, item in items.items():
            if not (channel := bot.channel_of(session_id)).has_accounts:
                continue
            with suppress(SettingsError):  # Opening it will say what is wrong.
                for sender in _authors(storage, session_id, Window.from_item(item, storage)):
                    if channel.owns(sender.account):
                        found.setdefault(sender.account, {})[channel.room(sender)] = sender
    return {account: list(rooms.values()) for account, rooms in found.items()}


def _authors(storage: Storage, session_id: str, window: Window) -> list[Sender]:
    found = [entry.metadata for entry in window.entries if entry.type == "human"]
    if not found or any(each.speaker for each in found):  # The archive may have others.
        found = [entry.metadata for entry in Session(storage, session_id).log(window)]
    authors = {each.author: bool(each.speaker) for each in found if each.author}
    return [
        Sender(session_id=session_id, account=author, in_group=in_group)
        for author, in_group in authors.items()
    ]
