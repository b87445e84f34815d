"""Deploys this release, goes back to the one before, and deletes a stack."""

import re
from typing import Any

from lambda_function.core.settings import given
from workbench.aws import images, schedules
from workbench.aws.account import Account, parameters_of
from workbench.aws.deployment import Deployment, read_secret, settled
from workbench.aws.pushing import with_robots_kept
from workbench.aws.sam import Sam
from workbench.aws.samconfig import as_overrides
from workbench.errors import WorkbenchError
from workbench.robots import aws as robots
from workbench.terminal import err, note

NAME = r"[A-Za-z][A-Za-z0-9-]{0,58}"  # With its ending, it must fit a schedule group's 64.


def current_stack(account: Account) -> dict[str, Any]:
    """Return the stack that a deployment would update, or {}."""
    if not re.fullmatch(NAME, account.name):
        raise WorkbenchError("A stack's name is a letter, and up to 58 letters, digits or -.")
    stack = settled(account)
    if stack.get("StackStatus") == "ROLLBACK_COMPLETE":
        note(f"Removing {account.name}, whose first deployment failed and which holds nothing.")
        account.client("cloudformation").delete_stack(StackName=account.name)
        stack = settled(account)
    return {} if stack.get("StackStatus") == "REVIEW_IN_PROGRESS" else stack


def deploy(
    account: Account,
    stack: dict[str, Any],
    parameters: dict[str, str],
    settings: dict[str, str],
    program: str,
) -> Deployment:
    """Build and deploy. `settings` are those that will be pushed afterwards."""
    before = Deployment(account) if stack else None
    secret_id = parameters.get("ExistingSecret") or (before and before.outputs["SecretId"])
    secret = read_secret(account, secret_id) if secret_id else {}
    ours = {"Robots": robots.claim(account, given(secret | with_robots_kept(secret, settings)))}
    sam, repository = Sam(program, account), _save(account, parameters)
    new_image, *_ = images.in_template(sam.package(parameters, repository))
    if before and (old_image := images.in_template(before.template())[0]) != new_image:
        is_same_processor = parameters_of(stack)["Architecture"] == parameters["Architecture"]
        ours["PreviousImage"] = old_image if is_same_processor else ""
    if not before:
        robots.drop_old_policy(account, secret)
    sam.deploy(parameters | ours)
    after = Deployment(account)
    schedules.move_into_the_group(after)
    robots.give_policy(after)
    images.prune(
        account, [*images.in_template(after.template()), after.parameters["PreviousImage"]]
    )
    return after


def roll_back(stack: Deployment) -> None:
    """Swap the images only. The template stays, and so do the data and the schedules."""
    if not (previous := stack.parameters.get("PreviousImage")):
        raise WorkbenchError(f"{stack.name} has no earlier image to go back to.")
    template = stack.template()
    current = images.in_template(template)
    for image in current:
        template = template.replace(image, previous)
    stack.update({"PreviousImage": current[0]}, template)


def delete_indexes(stack: Deployment) -> None:
    """A release that knows no search index would not erase it. A later one makes it again."""
    bucket = stack.environment()["MEDIA_BUCKET"]
    listed = stack.account.listing(
        "s3", "list_objects_v2", "Contents", Bucket=bucket, Prefix="index/"
    )
    for each in listed:
        stack.client("s3").delete_object(Bucket=bucket, Key=each["Key"])


def delete(account: Account) -> None:
    account.client("cloudformation").delete_stack(StackName=account.name)
    with err.status(f"Deleting {account.name}…"):
        if left := settled(account):
            raise WorkbenchError(f"{account.name} was not deleted. {left.get('StackStatusReason')}")
    images.prune(account, kept=[])
    images.delete_repository(account)


def _save(account: Account, parameters: dict[str, str]) -> str:
    """Write down all that the next deployment needs. Return the image repository."""
    config = account.config
    repository = config.values.get("image_repository", "")
    if not repository or images.is_ours(account, repository):
        repository = images.repository(account)
    if config.values.get("image_repositories") or config.values.get("resolve_image_repos"):
        note(f"All functions now share {repository}, which replaces those in samconfig.toml.")
    config.save(
        stack_name=account.name,
        region=account.region,
        profile=account.profile,
        capabilities="CAPABILITY_IAM",
        parameter_overrides=as_overrides(parameters),
        image_repository=repository,
        image_repositories=None,
        resolve_image_repos=None,
        confirm_changeset=None,
    )
    return str(repository)
