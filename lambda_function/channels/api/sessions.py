"""The routes under `/sessions`: a session's history, its overview, its records and its traces."""

import json
import re
from typing import TYPE_CHECKING, Any

from lambda_function.channels.api.ids import check_writable, session_id_of, time_after
from lambda_function.conversation.erase import Plan, counts, listed_records, listing
from lambda_function.core.bot import Bot
from lambda_function.core.channel import Channel
from lambda_function.core.entries import WINDOW_MESSAGES, as_items
from lambda_function.core.errors import BadRequestError, BotError, TooLargeError
from lambda_function.core.feature import View
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.message import CONSOLE, Erasure, Person, Sender
from lambda_function.core.parsers import MILLION
from lambda_function.core.records import decode, pick
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import json_bytes, to_json
from lambda_function.core.turn import SHORT_ID
from lambda_function.language.detection import LANGUAGES, Language
from lambda_function.models import ModelSettings
from lambda_function.models.prices import dollars
from lambda_function.storage.collection import Storage
from lambda_function.storage.idempotency import once, turn_id
from lambda_function.storage.people import Links
from lambda_function.storage.sessions import Session, scan_sessions
from lambda_function.storage.traces import Traces
from lambda_function.storage.usage import Budgets, Counter
from lambda_function.storage.waiting import Approvals, Inbox

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

MAX_MESSAGES_AT_ONCE = 5_000
KINDS = ("human", "ai", "system", "tool", "function", "chat")

PAGE_BYTES = 2_000_000  # Lambda's answer holds 6 MB, with our JSON escaped inside its own.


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


class Overview:
    def __init__(self, bot: Bot, storage: Storage) -> None:
        self._bot, self._storage = bot, storage

    def read(self, request: Request) -> Response:
        bot, session_id = self._bot, session_id_of(request)
        waiting = Approvals(self._storage, session_id).waiting()
        found = {
            "summary": Session(self._storage, session_id).window().summary.text,
            "approvals": [pick(each, "code", "tool", "shown", "valid_until") for each in waiting],
            "usage": self._usage(),
            "features": [
                {"name": name, "on": is_on, "setting": setting}
                for component in (*bot.all_features, *bot.channels.values())
                for name, setting, is_on in component.switches()
            ],
        }
        view = view_of(bot, self._storage, session_id, in_console="console" in request.query)
        for feature in bot.all_features:
            found |= feature.overview(view)
        return respond(found)

    def _usage(self) -> dict[str, Any]:
        budgets, owner = Budgets(self._storage), Person(id="", role="owner")
        return {
            name: _as_json(counter)
            for name, budget in (("tokens", budgets.tokens), ("searches", budgets.searches))
            for counter in budget(owner).counters
        }


def view_of(bot: Bot, storage: Storage, session_id: str, *, in_console: bool) -> View:
    """In each of its own conversations, the console shows all that is its person's."""
    if not in_console or bot.channel_of(session_id).has_accounts:
        return View(session_id)
    return View(session_id, Person(id=CONSOLE, linked=Links(storage).others(CONSOLE)).ids)


def _as_json(counter: Counter) -> dict[str, Any]:
    if counter.is_in_dollars:
        return {"used": counter.used() / MILLION, "limit": counter.limit / MILLION, "unit": "USD"}
    return {"used": counter.used(), "limit": counter.limit}


class TraceRoutes:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._settings = storage, storage.settings

    def index(self, request: Request) -> Response:
        turns = Traces(self._storage, session_id_of(request)).turns()
        return respond({"turns": turns, "days": self._settings.trace_days})

    def read(self, request: Request) -> Response:
        """Give a page of the calls of the turn that is named, or else of the last."""
        session_id, wanted = session_id_of(request), request.query.get("turn")
        if key := request.query.get("key"):
            wanted = turn_id(session_id, key)[:SHORT_ID]
        traces = Traces(self._storage, session_id)
        found = [turn for turn in traces.turns() if wanted in (None, "", turn["turn"])]
        if not found:
            why = "It asked no model, or its trace has expired or been erased."
            why = why if self._settings.trace_days else "Traces are off: set TRACE_DAYS."
            raise BotError(f"There is no trace of such a turn. {why}", code="not_found", status=404)
        turn, calls = found[-1], traces.calls(found[-1]["turn"])
        counted = [decode(ModelCall, call) for call in calls]
        cost = dollars(counted, self._settings.of(ModelSettings), turn["time"])
        cursor = request.query.get("cursor", "")
        start = int(cursor) if re.fullmatch("[0-9]{1,6}", cursor) else 0
        end = start + 1
        while end < len(calls) and json_bytes(calls[start : end + 1]) < PAGE_BYTES:
            end += 1
        following = str(end) if end < len(calls) else None
        return respond(turn | {"dollars": cost, "calls": calls[start:end], "cursor": following})
