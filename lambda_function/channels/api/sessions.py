"""The routes that read, add to and erase a session's history."""

import json
import re
from typing import TYPE_CHECKING, Any

from lambda_function.channels.api.ids import check_writable, session_id_of, time_after
from lambda_function.conversation.erasing import Plan, counts, listed_records, listing
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel
from lambda_function.core.entries import WINDOW_MESSAGES, as_items
from lambda_function.core.errors import BadRequestError, TooLargeError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.message import Erasure, Sender
from lambda_function.core.text import to_json
from lambda_function.language.detection import LANGUAGES, Language
from lambda_function.storage.collection import Storage
from lambda_function.storage.inbox import Inbox
from lambda_function.storage.sessions import Session, scan_sessions
from lambda_function.storage.turns import once

if TYPE_CHECKING:  # Every request lists these routes, and a reflex loads no LangChain.
    from langchain_core.messages import BaseMessage


MAX_MESSAGES_AT_ONCE = 5_000
KINDS = ("human", "ai", "system", "tool", "function", "chat")


class Sessions:
    def __init__(self, bot: Bot, storage: Storage, channel: Channel) -> None:
        self._bot, self._storage, self._channel = bot, storage, channel

    def index(self, request: Request) -> Response:
        cursor = request.query.get("cursor", "")
        items, following = scan_sessions(self._storage, cursor)
        return respond({"sessions": list(items), "cursor": following})

    def read(self, request: Request) -> Response:
        cursor = request.query.get("cursor") or "0"
        if not re.fullmatch("[0-9]{1,11}", cursor):
            raise BadRequestError("cursor must be the one that the previous page gave.")
        last = request.query.get("last") or ""
        if not re.fullmatch("[0-9]{0,11}", last):
            raise BadRequestError("last must be a number of messages.")
        from langchain_core.messages import messages_from_dict, messages_to_dict

        session = Session(self._storage, session_id_of(request))
        page, following = session.page(int(cursor), int(last) if last else None)
        messages = messages_to_dict(messages_from_dict(as_items(page)))
        return respond(
            {"messages": messages, "cursor": None if following is None else str(following)}
        )

    def append(self, request: Request) -> Response:
        from lambda_function.conversation.history import SessionHistory

        check_writable(self._bot, session_id := session_id_of(request))
        entries = request.json_object().get("messages")
        if not isinstance(entries, list):
            raise BadRequestError(
                "messages must be a list, as LangChain's messages_to_dict writes it."
            )
        if len(entries) > MAX_MESSAGES_AT_ONCE:
            raise TooLargeError(f"Send at most {MAX_MESSAGES_AT_ONCE:,} messages at once.")
        entries = json.loads(self._bot.settings.redact(to_json(entries)))
        if messages := [_message(entry, place) for place, entry in enumerate(entries)]:
            cause = self._channel.message(Sender(session_id=session_id), "", self._bot.attempt)
            session = Session(self._storage, session_id)
            writes = once(self._storage, session_id) + self._storage.fence.checks(cause)
            SessionHistory(session).add_with(messages, writes)
            for feature in self._bot.features:
                feature.stored(cause, by_model=True, has_archived=len(messages) >= WINDOW_MESSAGES)
        return respond({"session_id": session_id, "appended": len(messages)})

    def records(self, request: Request) -> Response:
        """Give the records that came from a session, and count all that its erase would take."""
        plan = Plan([Erasure(session_id_of(request))])
        found = counts(self._bot, plan)
        language: Language = next(
            (each for each in LANGUAGES if each == request.query.get("language")), "en"
        )
        records = listed_records(self._bot, plan)
        return respond({"records": records, "counts": found, "text": listing(found, language)})

    def erase(self, request: Request) -> Response:
        self._bot.erase(Erasure(session_id := session_id_of(request)), self._bot.attempt)
        return respond({"session_id": session_id, "erased": True})

    def inbox(self, request: Request) -> Response:
        inbox = Inbox(self._storage, session_id_of(request))
        return respond({"messages": inbox.after(time_after(request))})


def _message(entry: Any, place: int) -> "BaseMessage":
    from langchain_core.messages import messages_from_dict

    try:
        if entry["type"] not in KINDS:
            raise ValueError
        return messages_from_dict([entry])[0]
    except (KeyError, TypeError, ValueError, AttributeError):
        raise BadRequestError(
            f'messages[{place}] is not a message such as {{"type": "human", "data": '
            '{"content": "Hello"}}. Nothing was stored.'
        ) from None
