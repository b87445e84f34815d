"""Sends each event to its channel, and turns errors into statuses."""

import re
from collections.abc import Callable
from dataclasses import asdict
from importlib import import_module
from typing import Any

from lambda_function.channels.api.chat import direct
from lambda_function.channels.api.checks import check_token
from lambda_function.channels.invocation import Invocation
from lambda_function.coldstart.imports import without_collecting
from lambda_function.core.errors import BadRequestError, BotError
from lambda_function.core.gateway import Event, Request, Response, is_http, respond
from lambda_function.core.messages import TurnError
from lambda_function.core.phrases import say
from lambda_function.services.telemetry import log_failure, measure

Route = Callable[[Request, Invocation], Response]

# Each is `module.function`, and is imported only when it is called.
OPEN_ROUTES = {
    "/health": {"GET": "core.gateway.health"},
    "/slack/events": {"POST": "channels.webhooks.slack"},
    "/callback": {"POST": "channels.webhooks.line"},
}
TOKEN_ROUTES = {
    "/chat": {"POST": "channels.api.chat.chat"},
    "/diagnostics": {"POST": "channels.api.diagnostics.run"},
    "/plugins": {"GET": "channels.api.plugins.read"},
    "/robot": {"GET": "features.head.routes.read", "POST": "features.head.routes.move"},
    "/sessions": {"GET": "channels.api.sessions.index"},
    "/sessions/.+/messages": {
        "GET": "channels.api.sessions.read",
        "POST": "channels.api.sessions.append",
    },
    "/sessions/.+/inbox": {"GET": "channels.api.sessions.inbox"},
    "/sessions/.+/overview": {"GET": "channels.api.overview.read"},
    "/sessions/.+": {"DELETE": "channels.api.sessions.erase"},
}


def handler(event: Event, context: Any = None) -> Response:
    """The entry point of every function in the stack. Safe to call from several threads."""
    invocation = Invocation(context)
    if isinstance(event, dict) and "Records" in event:
        with without_collecting():
            from lambda_function.delivery.worker import work

        return work(event, invocation)
    over_http = isinstance(event, dict) and is_http(event)
    try:
        if over_http:
            return _route(Request.from_event(event), invocation)
        if not isinstance(event, dict):
            raise BadRequestError("The event must be an object with session_id and prompt.")
        return direct(event, invocation)
    except Exception as error:
        log_failure("request failed", error, request_id=invocation.request_id)
        failure = (
            error
            if isinstance(error, BotError)
            else BotError(say("internal", "en"), code="internal")
        )
        if failure.status >= 500 or isinstance(failure, TurnError):
            measure(Errors=1)
        if over_http:
            return _error_response(failure)
        return {"statusCode": failure.status, "body": str(failure)}


def _route(request: Request, invocation: Invocation) -> Response:
    for pattern, methods in (OPEN_ROUTES | TOKEN_ROUTES).items():
        if not re.fullmatch(pattern, request.path, re.DOTALL):
            continue
        if pattern in TOKEN_ROUTES:
            check_token(request, invocation.settings)
        if request.method not in methods:
            message = f"This route takes {' or '.join(methods)}."
            raise BotError(message, code="method_not_allowed", status=405)
        module, _, name = methods[request.method].rpartition(".")
        route: Route = getattr(import_module(f"lambda_function.{module}"), name)
        return route(request, invocation)
    raise BotError("There is no such route.", code="not_found", status=404)


def _error_response(error: BotError) -> Response:
    body: dict[str, Any] = {"error": {"code": error.code, "message": str(error)}}
    if isinstance(error, TurnError) and error.steps:
        body["steps"] = [asdict(step) for step in error.steps]
    return respond(
        body, error.status, {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    )
