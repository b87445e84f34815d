"""The routes under `/sessions`: a session's history, its overview, its records and its traces."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from lambda_function.channels.api.ids import check_writable, session_id_of, time_after
from lambda_function.coldstart.imports import ONE_IMPORTER
from lambda_function.conversation.erase import Plan, counts, listed_records, listing
from lambda_function.core.bot import Bot
from lambda_function.core.component import Component, route
from lambda_function.core.entries import WINDOW_MESSAGES, as_items
from lambda_function.core.errors import MALFORMED, BadRequestError, NotFoundError, TooLargeError
from lambda_function.core.feature import View
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.message import CONSOLE, Erasure, Person, Sender
from lambda_function.core.parsers import MILLION
from lambda_function.core.records import decode, pick
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import json_bytes, to_json
from lambda_function.core.turn import SHORT_ID
from lambda_function.language.detection import as_language
from lambda_function.models import ModelSettings
from lambda_function.models.prices import dollars
from lambda_function.storage.idempotency import once, turn_id
from lambda_function.storage.people import Links
from lambda_function.storage.sessions import Session, scan_sessions
from lambda_function.storage.spaces import Spaces
from lambda_function.storage.traces import CALLS, traced_turns
from lambda_function.storage.usage import Budgets, Counter
from lambda_function.storage.waiting import Approvals, Inbox

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

MAX_MESSAGES_AT_ONCE = 5_000
KINDS = ("human", "ai", "system", "tool", "function", "chat")

PAGE_BYTES = 2_000_000  # Lambda's answer holds 6 MB, with our JSON escaped inside its own.


class Sessions(Component):
    @route("GET /sessions", takes="cursor?")
    def _index(self, request: Request) -> Response:
        """List the sessions' ids."""
        items, following = scan_sessions(self.storage, request.query.get("cursor", ""))
        return respond({"sessions": list(items), "cursor": following})

    @route("GET /sessions/.+/messages", for_any_token=True, takes="cursor? last?")
    def _read(self, request: Request) -> Response:
        """Give a page of a session's messages, the oldest first."""
        start, last = request.number("cursor") or 0, request.number("last", "a number of messages")
        with ONE_IMPORTER:
            from langchain_core.messages import messages_from_dict, messages_to_dict

        page, following = Session(self.storage, session_id_of(request)).page(start, last)
        messages = messages_to_dict(messages_from_dict(as_items(page)))
        cursor = None if following is None else str(following)
        return respond({"messages": messages, "cursor": cursor})

    @route("POST /sessions/.+/messages", takes="messages")
    def _append(self, request: Request) -> Response:
        """Add messages to a session's history."""
        with ONE_IMPORTER:
            from lambda_function.conversation.history import SessionHistory

        check_writable(self.bot, session_id := session_id_of(request))
        entries = request.json_object().get("messages")
        if not isinstance(entries, list):
            raise BadRequestError(
                "messages must be a list, as LangChain's messages_to_dict writes it."
            )
        if len(entries) > MAX_MESSAGES_AT_ONCE:
            raise TooLargeError(f"Send at most {MAX_MESSAGES_AT_ONCE:,} messages at once.")
        entries = json.loads(self.bot.settings.redact(to_json(entries)))
        if messages := [_message(entry, place) for place, entry in enumerate(entries)]:
            cause, session = self.bot.api_message(session_id), Session(self.storage, session_id)
            writes = once(self.storage, session_id) + self.storage.fence.checks(cause)
            SessionHistory(session).add_with(messages, writes)
            for feature in self.bot.features:
                feature.stored(cause, by_model=True, has_archived=len(messages) >= WINDOW_MESSAGES)
        return respond({"session_id": session_id, "appended": len(messages)})

    @route("GET /sessions/.+/records", for_any_token=True, takes="language?")
    def _records(self, request: Request) -> Response:
        """Give the records that came from a session, and count all that its erase would take."""
        plan = Plan([Erasure(session_id_of(request))])
        found, records = counts(self.bot, plan), listed_records(self.bot, plan)
        language = as_language(request.query.get("language"))
        return respond({"records": records, "counts": found, "text": listing(found, language)})

    @route("GET /sessions/.+/inbox", for_any_token=True, takes="after?")
    def _inbox(self, request: Request) -> Response:
        """Give the last day's reminders, and what else the bot has sent unasked."""
        inbox = Inbox(self.storage, session_id_of(request))
        return respond({"messages": inbox.after(time_after(request))})

    @route("GET /sessions/.+/overview")
    def _overview(self, request: Request) -> Response:
        """Give a session's summary, facts, documents, reminders, lists and events."""
        bot, session_id = self.bot, session_id_of(request)
        budgets, owner = Budgets(self.storage), Person(id="", role="owner")
        waiting = Approvals(self.storage, session_id).waiting()
        found = {
            "summary": Session(self.storage, session_id).window().summary.text,
            "approvals": [pick(each, "code", "tool", "shown", "valid_until") for each in waiting],
            "usage": {
                "tokens": _as_json(*budgets.tokens(owner).counters),
                "searches": _as_json(*budgets.searches(owner).counters),
            },
            "features": [
                {"name": name, "on": is_on, "setting": setting}
                for component in (*bot.all_features, *bot.channels.values())
                for name, setting, is_on in component.switches()
            ],
        }
        view = view_of(bot, session_id, in_console="console" in request.query)
        for feature in bot.all_features:
            found |= feature.overview(view)
        return respond(found)

    @route("GET /sessions/.+/traces")
    def _traces(self, request: Request) -> Response:
        """List the turns that have a trace."""
        turns = traced_turns(self.storage, session_id_of(request))
        return respond({"turns": turns, "days": self.bot.settings.trace_days})

    @route("GET /sessions/.+/trace", takes="turn? key? cursor?")
    def _trace(self, request: Request) -> Response:
        """Give a page of the calls of the turn that is named, or else of the last."""
        session_id, wanted = session_id_of(request), request.query.get("turn")
        if key := request.query.get("key"):
            wanted = turn_id(session_id, key)[:SHORT_ID]
        every = traced_turns(self.storage, session_id)
        found = [turn for turn in every if wanted in (None, "", turn["turn"])]
        if not found:
            why = "It asked no model, or its trace has expired or been erased."
            why = why if self.bot.settings.trace_days else "Traces are off: set TRACE_DAYS."
            raise NotFoundError(f"There is no trace of such a turn. {why}")
        turn, calls = found[-1], CALLS.of(self.storage, session_id).all(f"{found[-1]['turn']}#")
        counted = [decode(ModelCall, call) for call in calls]
        cost = dollars(counted, self.bot.settings.of(ModelSettings), turn["time"])
        end = (start := request.number("cursor") or 0) + 1
        while end < len(calls) and json_bytes(calls[start : end + 1]) < PAGE_BYTES:
            end += 1
        following = str(end) if end < len(calls) else None
        return respond(turn | {"dollars": cost, "calls": calls[start:end], "cursor": following})

    @route("DELETE /sessions/.+", for_any_token=True)  # Last, as the other paths fit it too.
    def _erase(self, request: Request) -> Response:
        """Erase a session, and all that came from it."""
        self.bot.erase(Erasure(session_id := session_id_of(request)), self.bot.attempt)
        return respond(
            {"session_id": session_id.removeprefix(request.caller.session("")), "erased": True}
        )


def view_of(bot: Bot, session_id: str, *, in_console: bool) -> View:
    """In its own conversations, the console shows all that is its person's or the home's."""
    channel, home = bot.channel_of(session_id), Spaces(bot).home_rooms()
    if channel.has_accounts:
        room = channel.room(Sender(session_id=session_id))
        return View(session_id, (), home if room in home else [room], is_at_home=room in home)
    if not in_console:  # A program may show this to the conversation's own user.
        return View(session_id)
    person = Person(id=CONSOLE, linked=Links(bot.storage).others(CONSOLE))
    return View(session_id, person.ids, home, is_at_home=True)


def _message(entry: Any, place: int) -> "BaseMessage":
    with ONE_IMPORTER:
        from langchain_core.messages import messages_from_dict

    with suppress(*MALFORMED):
        if entry["type"] in KINDS:
            return messages_from_dict([entry])[0]
    raise BadRequestError(
        f'messages[{place}] is not a message such as {{"type": "human", "data": '
        '{"content": "Hello"}}. Nothing was stored.'
    )


def _as_json(counter: Counter) -> dict[str, Any]:
    if counter.is_in_dollars:
        return {"used": counter.spent() / MILLION, "limit": counter.limit / MILLION, "unit": "USD"}
    return {"used": counter.spent(), "limit": counter.limit}
