"""Calls the workshop function, which has real CPython and nothing else."""

import json
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.core.settings import Settings
from lambda_function.services import clients

LONGEST_SECONDS = 110


def call(settings: Settings, deadline: Deadline, **order: Any) -> dict[str, Any]:
    """The workshop's report, if it succeeded."""
    if not settings.workshop_function:
        raise ToolError("This needs the workshop, which is switched off.")
    deadline = deadline.capped(LONGEST_SECONDS)
    payload = json.dumps(order | {"seconds": deadline.seconds_left - 1})

    def invoke() -> Any:
        client = clients.aws("lambda", settings.workshop_url)
        response = client.invoke(FunctionName=settings.workshop_function, Payload=payload)
        return json.loads(response["Payload"].read())

    try:
        report = deadline.run(invoke)
    except (BotoCoreError, ClientError, TimeoutError, ValueError) as error:
        raise ToolError("The workshop did not answer, so the outcome is not known.") from error
    if not isinstance(report, dict) or not isinstance(report.get("output"), str):
        raise ToolError("The workshop crashed, so the outcome is not known.")
    if not report.get("ok"):
        raise ToolError(report["output"])
    return report
