"""`GET /plugins`: what loaded, and why the rest did not."""

import json
from typing import Any

from lambda_function.channels.api.chat import TURN_SECONDS
from lambda_function.channels.invocation import Invocation
from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.core.deadline import Deadline
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.core.settings import Settings
from lambda_function.core.text import to_json


def read(_: Request, invocation: Invocation) -> Response:
    settings = invocation.settings
    found = report(settings, invocation.deadline(TURN_SECONDS))
    return respond({"plugins": json.loads(settings.redact(to_json(found)))})


def report(settings: Settings, deadline: Deadline) -> list[dict[str, Any]]:
    with importing_the_agent():
        from lambda_function.features.plugins import feature as registry
        from lambda_function.tools.catalogue import BUILT_IN

    return registry.report(settings, BUILT_IN, deadline)
