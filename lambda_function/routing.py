"""Sends each event to the part that takes it, and turns errors into statuses."""

import itertools
import re
from contextlib import nullcontext
from typing import Any, get_args

from lambda_function.app import App
from lambda_function.coldstart.imports import without_collecting
from lambda_function.core.errors import (
    BadRequestError,
    BotError,
    ExplainedError,
    TurnError,
    is_a_fault,
)
from lambda_function.core.gateway import (
    Event,
    Request,
    Response,
    check_token,
    is_http,
    respond,
    seconds_waited,
)
from lambda_function.core.records import encode
from lambda_function.language.detection import Language
from lambda_function.language.phrases import has_a_phrase, say
from lambda_function.services.telemetry import begin_logging, log_failure, measure

LANGUAGE_HEADER = "kubifuri-language"  # The console's, in which it shows errors.
ROBOT_FIELD = "kubifuri_robot"  # The IoT rule fills it in, from the topic.
UPKEEP_FIELD = "kubifuri_upkeep"  # In the worker's daily event.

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
        return app.work(event)
    if isinstance(event, dict) and ROBOT_FIELD in event:
        app.hear(event[ROBOT_FIELD], event)  # If this raises, Lambda tries again.
        return {}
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
        return app.invoke(event)
    except Exception as error:
        log_failure("request failed", error, request_id=getattr(context, "aws_request_id", None))
        failure = (
            error
            if isinstance(error, BotError)
            else BotError(say("internal", "en"), code="internal")
        )
        if is_a_fault(failure):
            measure(Errors=1)
        if over_http:
            return _error_response(failure, language)
        return {"statusCode": failure.status, "body": str(failure)}


def _route(request: Request, app: App) -> Response:
    if request.path == "/health":  # It answers even if the settings cannot be read.
        _check_method(request, ["GET"])
        return respond({"status": "ok"})
    for component in app.components():
        found = [r for r in component.routes() if re.fullmatch(r.path, request.path, re.DOTALL)]
        if routes := {route.method: route for route in found if route.path == found[0].path}:
            if routes.get(request.method, found[0]).needs_token:
                check_token(request, app.settings.api_token)
            _check_method(request, list(routes))
            return routes[request.method].handle(request)
    raise BotError("There is no such route.", code="not_found", status=404)


def _check_method(request: Request, methods: list[str]) -> None:
    if request.method not in methods:
        message = f"This route takes {' or '.join(methods)}."
        raise BotError(message, code="method_not_allowed", status=405)


def _error_response(error: BotError, language: Any) -> Response:
    body: dict[str, Any] = {"error": {"code": error.code, "message": str(error)}}
    if language in get_args(Language) and has_a_phrase(error.code):
        reason = error.reason if isinstance(error, TurnError) else error
        body["error"]["translated"] = (
            reason.explain(language, to_owner=True, in_private=True)
            if isinstance(reason, ExplainedError)
            else say(error.code, language)
        )
    if isinstance(error, TurnError) and error.steps:
        body["steps"] = encode(error.steps)
    return respond(
        body, error.status, {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    )
