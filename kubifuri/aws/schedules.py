"""Moves the schedules that earlier releases made in the account's default group."""

import contextlib

from kubifuri.aws.deployment import Deployment

KEPT = ("Name", "ScheduleExpression", "FlexibleTimeWindow", "ActionAfterCompletion")


def move_into_the_group(stack: Deployment) -> None:
    """A stack of the same name has the same queue, so this takes in a deleted one's too."""
    scheduler, names = stack.client("scheduler"), stack.environment()
    errors = scheduler.exceptions
    for found in stack.account.listing(
        "scheduler", "list_schedules", "Schedules", GroupName="default", NamePrefix="kubifuri-"
    ):
        if found["Target"]["Arn"] != names["QUEUE_ARN"]:
            continue
        with contextlib.suppress(errors.ResourceNotFoundException):  # It has just fired.
            old = scheduler.get_schedule(Name=found["Name"], GroupName="default")
            with contextlib.suppress(errors.ConflictException):
                scheduler.create_schedule(
                    **{key: old[key] for key in KEPT},
                    GroupName=names["SCHEDULE_GROUP"],
                    Target=old["Target"] | {"RoleArn": names["SCHEDULER_ROLE"]},
                )
            scheduler.delete_schedule(Name=found["Name"], GroupName="default")
