"""The stack's one image repository, in which only this release and the one before are kept."""

import json
import re

from kubifuri.aws.account import Account, ignoring

DELETED_AT_ONCE = 100
# Lambda pulls the image again whenever it wakes an inactive function.
FOR_LAMBDA = {
    "Effect": "Allow",
    "Principal": {"Service": "lambda.amazonaws.com"},
    "Action": ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"],
}


def in_template(template: str) -> list[str]:
    """Return each function's image, the chat function's first."""
    return re.findall(r"""(?m)^ +ImageUri: +['"]?([^\s'"]+)""", template)


def repository(account: Account) -> str:
    """Return its address, and make it if need be."""
    ecr, name = account.client("ecr"), _name(account)
    with ignoring("RepositoryAlreadyExistsException"):
        ecr.create_repository(repositoryName=name)
    policy = {"Version": "2012-10-17", "Statement": [{"Sid": "Lambda", **FOR_LAMBDA}]}
    ecr.set_repository_policy(repositoryName=name, policyText=json.dumps(policy))
    [found] = ecr.describe_repositories(repositoryNames=[name])["repositories"]
    return str(found["repositoryUri"])


def is_ours(account: Account, address: str) -> bool:
    return address.partition("/")[2] == _name(account)


def prune(account: Account, kept: list[str]) -> None:
    """Delete all other images, also in the repositories that `sam deploy --guided` made."""
    wanted = {image.partition("/")[2] for image in kept}
    for name in _repositories(account):
        images = account.listing("ecr", "list_images", "imageIds", repositoryName=name)
        used = {e["imageDigest"] for e in images if f"{name}:{e.get('imageTag')}" in wanted}
        old = [{"imageDigest": digest} for digest in {e["imageDigest"] for e in images} - used]
        for start in range(0, len(old), DELETED_AT_ONCE):
            batch = old[start : start + DELETED_AT_ONCE]
            account.client("ecr").batch_delete_image(repositoryName=name, imageIds=batch)


def delete_repository(account: Account) -> None:
    ecr = account.client("ecr")
    with ignoring("RepositoryNotFoundException"):
        ecr.delete_repository(repositoryName=_name(account), force=True)


def _name(account: Account) -> str:
    return "kubifuri/" + re.sub("-+", "-", account.name.lower()).strip("-")


def _repositories(account: Account) -> list[str]:
    every = account.listing("ecr", "describe_repositories", "repositories")
    names = [each["repositoryName"] for each in every if each["repositoryName"] == _name(account)]
    for stack in account.stacks():
        if re.fullmatch(rf"{account.name}-[0-9a-f]{{8}}-CompanionStack", stack):
            found = account.client("cloudformation").describe_stack_resources(StackName=stack)
            names += [each["PhysicalResourceId"] for each in found["StackResources"]]
    return names
