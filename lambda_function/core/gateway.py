"""HTTP as Lambda sees it: REST (1.0), HTTP API (2.0) and function-URL events, and the answer."""

import base64
import hmac
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, get_args
from urllib.parse import parse_qsl

from lambda_function.core.errors import (
    BadRequestError,
    BotError,
    ExplainedError,
    TooLargeError,
    TurnError,
)
from lambda_function.core.message import Role
from lambda_function.core.records import encode
from lambda_function.core.text import digest, from_json, to_json, well_formed
from lambda_function.language.detection import Language
from lambda_function.language.phrases import has_a_phrase, say

MEGABYTE = 1024 * 1024
MAX_BODY_BYTES = MEGABYTE
LAMBDAS_BYTES = 6 * MEGABYTE
MAX_ID_BYTES = 256

Event = dict[str, Any]
Response = dict[str, Any]


def is_http(event: Event) -> bool:
    return "httpMethod" in event or "rawPath" in event


def seconds_waited(event: object) -> float | None:
    """Return how long ago API Gateway took a request. A saved event's time is of no use."""
    context = event.get("requestContext") if isinstance(event, dict) else None
    ms = isinstance(context, dict) and (context.get("timeEpoch") or context.get("requestTimeEpoch"))
    if ms and isinstance(ms, int) and 0 <= (seconds := time.time() - ms / 1000) < 60:
        return seconds
    return None


@dataclass(frozen=True)
class Caller:
    """Whose token a request has. With no `token_id`, it is API_TOKEN."""

    role: Role = "owner"
    user_id: str = ""  # The person that the token is fixed to.
    token_id: str = ""

    @property
    def account(self) -> str:
        return f"api:{self.user_id or f'token-{self.token_id}'}"

    def session(self, name: str) -> str:
        """Give a member's or a guest's conversations names that nobody else's can have."""
        return name if self.role == "owner" else f"own-{digest(self.account)[:16]}:{name}"


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict[str, str]  # Names are in lower case.
    query: dict[str, str]
    raw_body: str
    is_base64: bool
    caller: Caller = Caller("stranger")  # Until its token has been checked.

    @classmethod
    def from_event(cls, event: Event) -> Self:
        if "rawPath" in event:
            context = event["requestContext"]
            method, path = context["http"]["method"], event["rawPath"]
            if path.startswith(stage := f"/{context.get('stage')}/"):
                path = path[len(stage) - 1 :]
        else:
            method, path = event["httpMethod"], event["path"]
        query = event.get("queryStringParameters") or parse_qsl(event.get("rawQueryString") or "")
        return cls(
            method=method.upper(),
            path=path.removesuffix("/") or "/",
            headers={name.lower(): value for name, value in (event.get("headers") or {}).items()},
            query=dict(query),
            raw_body=event.get("body") or "",
            is_base64=bool(event.get("isBase64Encoded")),
        )

    def body(self, max_bytes: int = MAX_BODY_BYTES) -> bytes:
        """Return the bytes as they were sent."""
        try:
            if self.is_base64:
                body = base64.b64decode(self.raw_body, validate=True)
            else:
                body = well_formed(self.raw_body).encode()
        except ValueError:
            raise BadRequestError("The body is marked as Base64 but is not.") from None
        if len(body) > max_bytes:
            limit = max_bytes // MEGABYTE
            raise TooLargeError(f"The body has {len(body):,} bytes; the limit is {limit} MB.")
        return body

    def number(self, name: str, meaning: str = "the one that the previous page gave") -> int | None:
        """Return a whole number from the query, or None if it is not there."""
        if not re.fullmatch("[0-9]{0,11}", digits := self.query.get(name) or ""):
            raise BadRequestError(f"{name} must be {meaning}.")
        return int(digits) if digits else None

    def header_matches(self, name: str, expected: str) -> bool:
        """Compare a header with what is expected, in constant time."""
        given = well_formed(self.headers.get(name, ""))
        return hmac.compare_digest(given.encode(), expected.encode())

    def json_object(
        self, max_bytes: int = MAX_BODY_BYTES, only: Sequence[str] = ()
    ) -> dict[str, Any]:
        value = from_json(self.body(max_bytes), "The body")
        if not isinstance(value, dict):
            raise BadRequestError("The body must be a JSON object.")
        if only and value.keys() - {*only}:
            raise BadRequestError(f"The body may have only {', '.join(only)}.")
        return value


def identifier(value: object, name: str) -> str:
    if not isinstance(value, str) or not value.strip() or well_formed(value) != value:
        raise BadRequestError(f"{name} must be a string that is not empty.")
    if len(value.encode()) > MAX_ID_BYTES:
        raise BadRequestError(f"{name} is longer than {MAX_ID_BYTES} bytes.")
    return value


def error_body(error: BotError, language: Any) -> dict[str, Any]:
    """`language` is the console's, in which it shows errors."""
    body: dict[str, Any] = {"error": {"code": error.code, "message": str(error)}}
    reason = error.reason if isinstance(error, TurnError) else error
    to_owner = isinstance(error, TurnError) and error.is_owners
    if language in get_args(Language) and (
        has_a_phrase(error.code) or isinstance(reason, ExplainedError)
    ):
        body["error"]["translated"] = (
            reason.explain(language, to_owner=to_owner, in_private=True)
            if isinstance(reason, ExplainedError)
            else say(error.code, language)
        )
    if isinstance(error, TurnError) and error.steps:
        body["steps"] = encode(error.steps)
    return body


def respond(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return {
        "statusCode": status,
        "headers": {
            "Content-Type": "application/json; charset=utf-8",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
            **(headers or {}),
        },
        "body": to_json(body),
        "isBase64Encoded": False,
    }
