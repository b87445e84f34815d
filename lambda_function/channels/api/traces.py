"""The routes that show what a model was sent, and what it answered."""

import re

from lambda_function.channels.api.ids import session_id_of
from lambda_function.core.errors import BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.records import decode
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import json_bytes
from lambda_function.core.turn import SHORT_ID
from lambda_function.models import ModelSettings
from lambda_function.models.prices import dollars
from lambda_function.storage.collection import Storage
from lambda_function.storage.traces import Traces
from lambda_function.storage.turns import turn_id

PAGE_BYTES = 2_000_000  # Lambda's answer holds 6 MB, with our JSON escaped inside its own.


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
