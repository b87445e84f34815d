"""Sends each event to the part that takes it, and turns errors into statuses."""

import itertools
import re
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from lambda_function.app import App
from lambda_function.coldstart.imports import without_collecting
from lambda_function.core.component import route
from lambda_function.core.errors import BadRequestError, BotError, NotFoundError, is_a_fault
from lambda_function.core.gateway import (
    Event,
    Request,
    Response,
    error_body,
    is_http,
    respond,
    seconds_waited,
)
from lambda_function.language.phrases import say
from lambda_function.services.telemetry import begin_logging, log_failure, measure
from lambda_function.storage.tokens import caller_of

LANGUAGE_HEADER = "kubifuri-language"  # The console's, in which it shows errors.
ROBOT_FIELD = "kubifuri_robot"  # The IoT rule fills it in, from the topic.
UPKEEP_FIELD = "kubifuri_upkeep"  # In the worker's daily event.
WARM_FIELD = "kubifuri_warm"  # In the event that keeps an instance ready.

OPENAI_ERRORS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}

_invocations = itertools.count()


def handler(event: Event, context: Any = None) -> Response:
    """Answer an event. Every function of the stack starts here, from any number of threads."""
    # The first invocation mostly loads what stays, in which the collector would find nothing.
    with nullcontext() if next(_invocations) else without_collecting():
        return _handle(event, context)


def _handle(event: Event, context: Any) -> Response:
    app = App(context, seconds_waited(event))
    begin_logging()
    if isinstance(event, dict) and "Records" in event:
        with without_collecting():
            from lambda_function.delivery.worker import work
        return work(app, event)
    if isinstance(event, dict) and ROBOT_FIELD in event:
        # If this raises, Lambda tries again.
        app.component("channels.robot.channel").receive(event[ROBOT_FIELD], event)
        return {}
    if isinstance(event, dict) and WARM_FIELD in event:
        from lambda_function.coldstart.warming import warm

        warm(app, takes_turns=event[WARM_FIELD] == "turns")
        return {"statusCode": 200}
    if isinstance(event, dict) and UPKEEP_FIELD in event:
        app.ask_for_upkeep()
        return {}
    over_http = isinstance(event, dict) and is_http(event)
    language = None
    try:
        if over_http:
            request = Request.from_event(event)
            language = request.headers.get(LANGUAGE_HEADER)
            return _route(request, app)
        if not isinstance(event, dict):
            raise BadRequestError("The event must be an object with session_id and prompt.")
        return dict(app.component("channels.api.chat").direct(event))
    except Exception as error:
        log_failure("request failed", error, request_id=getattr(context, "aws_request_id", None))
        if not isinstance(error, BotError):
            error = BotError(say("internal", "en"), code="internal")
        if is_a_fault(error):
            measure(Errors=1)
        if over_http:
            return _error_response(
                error, language, "/v1/" in str(event.get("rawPath") or event.get("path"))
            )
        return {"statusCode": error.status, "body": str(error)}


def _route(request: Request, app: App) -> Response:
    if request.path == "/health":  # It answers even if the settings cannot be read.
        _check_method(request, ["GET"])
        return respond({"status": "ok"})
    if host := request.headers.get("host"):
        app.origin = f"{request.headers.get('x-forwarded-proto', 'http')}://{host}"
    for component in app.components():
        every = route.among([component]).values()
        found = [each for each in every if re.fullmatch(each.path, request.path, re.DOTALL)]
        if routes := {each.method: each for each in found if each.path == found[0].path}:
            if any(each.needs_token for each in routes.values()):
                request = replace(request, caller=caller_of(request, app.storage))
            _check_method(request, list(routes))
            chosen = routes[request.method]
            if chosen.needs_token and not chosen.for_any_token and request.caller.role != "owner":
                raise BotError("This needs an owner's token.", code="forbidden", status=403)
            return dict(chosen.run(request))
    raise NotFoundError("There is no such route.")


def _check_method(request: Request, methods: list[str]) -> None:
    if request.method not in methods:
        message = f"This route takes {' or '.join(methods)}."
        raise BotError(message, code="method_not_allowed", status=405)


def _error_response(error: BotError, language: Any, as_openai: bool) -> Response:
    body = error_body(error, language)
    if as_openai:
        kind = "invalid_request_error" if error.status < 500 else "server_error"
        body["error"] |= {"type": OPENAI_ERRORS.get(error.status, kind), "param": None}

    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    return respond(body, error.status, headers)
