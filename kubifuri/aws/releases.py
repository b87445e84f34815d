"""Deploys this release, goes back to the one before, and deletes a stack."""

import re
from typing import Any

from kubifuri.aws import images, leftovers
from kubifuri.aws.account import Account
from kubifuri.aws.deployment import Deployment, read_secret, settled
from kubifuri.aws.parameters import default_zone
from kubifuri.aws.pushing import with_robots_kept
from kubifuri.aws.sam import Sam
from kubifuri.aws.samconfig import as_overrides
from kubifuri.errors import CommandError
from kubifuri.robots import aws as robots
from kubifuri.terminal import err, note
from lambda_function.core.settings import given

NAME = r"[A-Za-z][A-Za-z0-9-]{0,58}"  # With its ending, it must fit a schedule group's 64.


def current_stack(account: Account) -> dict[str, Any]:
    """Return the stack that a deployment would update, or {}."""
    if not re.fullmatch(NAME, account.name):
        raise CommandError("A stack's name is a letter, and up to 58 letters, digits or -.")
    before = account.config.values.get("region", account.region)
    is_known = account.name in account.config.stack_names
    if is_known and before != account.region and Account(account.name).stack():
        raise CommandError(
            f"{account.name} is in {before}. For {account.region}, give another --stack, or use "
            "another folder."
        )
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
    if zone := default_zone(account, stack, parameters):
        ours[leftovers.ZONE] = zone
    sam, repository = Sam(program, account), _save_the_place(account)
    sam.package(parameters, repository)
    ours["Source"] = sam.source_digest()
    if before and before.parameters["Architecture"] != parameters["Architecture"]:
        ours["PreviousImage"] = ""  # It could not run.
    elif before and before.parameters.get("Source") != ours["Source"]:
        ours["PreviousImage"] = images.in_template(before.template())[0]
    if not before:
        robots.drop_old_policy(account, secret)
    sam.deploy(parameters | ours)
    account.config.save(parameter_overrides=as_overrides(parameters))
    after = Deployment(account)
    leftovers.note_on_the_secret(after)
    robots.give_policy(after)
    images.prune(
        account, [*images.in_template(after.template()), after.parameters["PreviousImage"]]
    )
    return after


def roll_back(stack: Deployment) -> None:
    """Swap the images only. The template stays, and so do the data and the schedules."""
    if not (previous := stack.parameters.get("PreviousImage")):
        raise CommandError(f"{stack.name} has no earlier image to go back to.")
    template = stack.template()
    current = images.in_template(template)
    for image in current:
        template = template.replace(image, previous)
    stack.update({"PreviousImage": current[0], "Source": ""}, template)


def delete(account: Account) -> None:
    account.client("cloudformation").delete_stack(StackName=account.name)
    with err.status(f"Deleting {account.name}…"):
        if left := settled(account):
            raise CommandError(f"{account.name} was not deleted. {left.get('StackStatusReason')}")
    images.prune(account, kept=[])
    images.delete_repository(account)


def _save_the_place(account: Account) -> str:
    """Write down where the stack is. Return the image repository."""
    config = account.config
    repository = config.values.get("image_repository", "")
    if not repository or images.is_ours(account, repository):
        repository = images.repository(account)
    config.save(
        stack_name=account.name,
        region=account.region,
        profile=account.profile,
        capabilities="CAPABILITY_IAM",
        image_repository=repository,
        confirm_changeset=None,
    )
    return str(repository)
