"""Finds the people who have talked to the bot before, and are strangers now."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from lambda_function.core.bot import Bot
from lambda_function.core.errors import SettingsError
from lambda_function.core.message import Sender
from lambda_function.storage.access import Access
from lambda_function.storage.entries import ours_of
from lambda_function.storage.sessions import Session
from lambda_function.storage.tables import Storage
from lambda_function.storage.windows import Window, scan_sessions

AT_ONCE = 8


def earlier_writers(bot: Bot, storage: Storage) -> list[Sender]:
    """Return them with their names, but for those whom an owner has removed."""
    if bot.settings.guests == "on":
        return []
    decided = {each.id for each in Access(storage).grants()}

    def if_kept_out(chats: list[Sender]) -> Sender | None:
        channel = bot.channel_of(chats[0].account)
        for sender in chats:
            is_removed = (
                channel.room(sender) in decided
            )  # Or let in, and then they are no stranger.
            if channel.is_on and not is_removed and channel.role(sender) == "stranger":
                message = channel.message(sender, "", bot.attempt)
                profile = channel.messenger(message, channel.address(sender.session_id)).profile()
                return replace(sender, name=profile.name if profile else "")
        return None

    undecided = [chats for id, chats in sorted(_chats(bot, storage).items()) if id not in decided]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return [each for each in pool.map(if_kept_out, undecided) if each]


def _chats(bot: Bot, storage: Storage) -> dict[str, list[Sender]]:
    """Return, by account, its author in each room of a chat service where it has written."""
    found: dict[str, dict[str, Sender]] = {}
    cursor: str | None = ""
    while cursor is not None:
        items, cursor = scan_sessions(storage.settings, cursor)
        for session_id, item in items.items():
            if not (channel := bot.channel_of(session_id)).has_accounts:
                continue
            with suppress(SettingsError):  # Opening it will say what is wrong.
                for sender in _authors(storage, session_id, Window.from_item(item, storage)):
                    if channel.owns(sender.account):
                        found.setdefault(sender.account, {})[channel.room(sender)] = sender
    return {account: list(rooms.values()) for account, rooms in found.items()}


def _authors(storage: Storage, session_id: str, window: Window) -> list[Sender]:
    notes = [ours_of(entry) for entry in window.entries if entry["type"] == "human"]
    if not notes or any("speaker" in each for each in notes):  # The archive may have others.
        notes = [ours_of(entry) for entry in Session(storage, session_id).log(window)]
    authors = {str(each["author"]): "speaker" in each for each in notes if "author" in each}
    return [
        Sender(session_id=session_id, account=author, in_group=in_group)
        for author, in_group in authors.items()
    ]
