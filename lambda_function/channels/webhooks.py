"""The webhook routes: verify, enqueue, answer. They import neither LangChain nor pydantic."""

from lambda_function.channels.invocation import Invocation
from lambda_function.channels.line import channel as line_events
from lambda_function.channels.slack import channel as slack_events
from lambda_function.core.errors import BadRequestError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.jobs import Job
from lambda_function.core.settings import Settings
from lambda_function.services import queue
from lambda_function.services.telemetry import log_failure

MALFORMED = (LookupError, TypeError, AttributeError, ValueError)


def slack(request: Request, invocation: Invocation) -> Response:
    slack_events.verify(request, invocation.settings)
    body = request.json_object()
    if body.get("type") == "url_verification":
        return respond({"challenge": body.get("challenge")})
    try:
        job = slack_events.parse(body)
    except MALFORMED:
        raise BadRequestError("This is not an event as Slack sends them.") from None
    return _enqueue([job] if job else [], invocation.settings)


def line(request: Request, invocation: Invocation) -> Response:
    line_events.verify(request, invocation.settings)
    body = request.json_object()
    if not isinstance(body.get("events"), list):
        raise BadRequestError("This is not a webhook as LINE sends them.")
    jobs = []
    for event in body["events"]:
        try:
            jobs.append(line_events.parse(event, body.get("destination")))
        except MALFORMED as error:  # The other events may be other people's.
            log_failure("event skipped", error)
    return _enqueue([job for job in jobs if job], invocation.settings)


def _enqueue(jobs: list[Job], settings: Settings) -> Response:
    queue.send(settings, [job.letter() for job in jobs])
    return respond({})
