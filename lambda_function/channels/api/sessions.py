"""The routes that read, add to and erase a session's history."""

import json
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from lambda_function.channels.api.checks import check_writable, identifier
from lambda_function.channels.invocation import Invocation
from lambda_function.core.errors import BadRequestError, TooLargeError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.text import to_json
from lambda_function.storage.inbox import Inbox
from lambda_function.storage.windows import list_sessions

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

    from lambda_function.storage.history import SessionHistory

MAX_MESSAGES_AT_ONCE = 5_000
KINDS = ("human", "ai", "system", "tool", "function", "chat")


def index(request: Request, invocation: Invocation) -> Response:
    ids, following = list_sessions(invocation.settings, request.query.get("cursor", ""))
    return respond({"sessions": ids, "cursor": following})


def read(request: Request, invocation: Invocation) -> Response:
    cursor = request.query.get("cursor") or "0"
    if not re.fullmatch("[0-9]{1,11}", cursor):
        raise BadRequestError("cursor must be the one that the previous page gave.")
    last = request.query.get("last") or ""
    if not re.fullmatch("[0-9]{0,11}", last):
        raise BadRequestError("last must be a number of messages.")
    history = _history(request, invocation)
    messages, following = history.export(int(cursor), int(last) if last else None)
    return respond({"messages": messages, "cursor": None if following is None else str(following)})


def append(request: Request, invocation: Invocation) -> Response:
    check_writable(session_id_of(request))
    entries = request.json_object().get("messages")
    if not isinstance(entries, list):
        raise BadRequestError("messages must be a list, as LangChain's messages_to_dict writes it.")
    if len(entries) > MAX_MESSAGES_AT_ONCE:
        raise TooLargeError(f"Send at most {MAX_MESSAGES_AT_ONCE:,} messages at once.")
    entries = json.loads(invocation.settings.redact(to_json(entries)))
    messages = [_message(entry, place) for place, entry in enumerate(entries)]
    if messages:
        _history(request, invocation).add_messages(messages)
    return respond({"session_id": session_id_of(request), "appended": len(messages)})


def erase(request: Request, invocation: Invocation) -> Response:
    _history(request, invocation).clear()
    return respond({"session_id": session_id_of(request), "erased": True})


def inbox(request: Request, invocation: Invocation) -> Response:
    after = request.query.get("after") or "0"
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", after):
        raise BadRequestError("after must be the time of a message, in seconds.")
    messages = Inbox(invocation.settings, session_id_of(request)).after(float(after))
    return respond({"messages": messages})


def session_id_of(request: Request) -> str:
    # An HTTP API decodes the path before we see it, which garbles ids with % ? or # in them.
    path = request.path.removeprefix("/sessions/")
    in_path = unquote(path if request.method == "DELETE" else path.rpartition("/")[0])
    return identifier(request.query.get("session_id", in_path), "session_id")


def _history(request: Request, invocation: Invocation) -> "SessionHistory":
    from lambda_function.storage.history import SessionHistory

    return SessionHistory(invocation.settings, session_id_of(request))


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
