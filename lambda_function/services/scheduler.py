"""Puts a letter on the queue at a later time, by EventBridge Scheduler."""

from datetime import UTC, datetime

from botocore.exceptions import BotoCoreError, ClientError

from lambda_function.core.errors import ToolError
from lambda_function.core.settings import Settings
from lambda_function.services import clients
from lambda_function.services.queue import Letter


def send_at(settings: Settings, moment: float, letter: Letter) -> None:
    """Safe to repeat. A schedule is never taken back: its job finds nothing to do instead."""
    try:
        clients.aws("scheduler").create_schedule(
            Name=f"kubifuri-{letter.id}",
            ScheduleExpression=f"at({datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S})",
            FlexibleTimeWindow={"Mode": "OFF"},
            ActionAfterCompletion="DELETE",
            Target={
                "Arn": settings.queue_arn,
                "RoleArn": settings.scheduler_role,
                "Input": letter.body,
                "SqsParameters": {"MessageGroupId": letter.group},
            },
        )
    except (BotoCoreError, ClientError) as error:
        if getattr(error, "response", {}).get("Error", {}).get("Code") != "ConflictException":
            raise ToolError("EventBridge Scheduler could not be used.") from error
