"""Which other chats a person may recall from."""

from lambda_function.core.bot import Bot
from lambda_function.core.message import Message
from lambda_function.storage.collection import Storage
from lambda_function.storage.people import Visits

MOST_CHATS = 200


def chats_to_search(bot: Bot, storage: Storage, message: Message) -> dict[str, bool]:
    """Return the newest first, each with whether all of it may be read, or only the own turns.

    Where others read or hear the answer, nothing comes in from outside that room.
    """
    chat, person, visits = message.chat, message.person, Visits(storage)
    found = dict.fromkeys([chat.room, *bot.channels[chat.channel].threads(chat.room)[::-1]], True)
    is_in_public = chat.is_group or chat.is_spoken
    if not is_in_public and (chat.has_accounts or not visits.has_company(message)):
        private = [each.session_id for each in person.linked]
        elsewhere = [
            *private,
            *visits.groups(person.ids),
            *(name for each in private for name in bot.channel_of(each).threads(each)[::-1]),
            *(name for each in person.ids for name in visits.api_sessions(each)),
        ]
        found |= {name: False for name in elsewhere if name not in found}
    found.pop(chat.session_id, None)
    return dict(list(found.items())[:MOST_CHATS])
