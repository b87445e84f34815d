"""Finds the tables, the bucket and the secret that a deleted stack has left."""

import contextlib
from dataclasses import dataclass
from datetime import datetime

from botocore.exceptions import ClientError

from kubifuri.aws.account import Account, parameters_of
from kubifuri.aws.deployment import Deployment
from kubifuri.errors import CommandError

TABLES = {"ExistingSessionTable": "SessionTable", "ExistingStateTable": "StateTable"}
PARAMETERS = (*TABLES, "ExistingMediaBucket", "ExistingSecret")
VARIABLES = ("SESSION_TABLE", "STATE_TABLE", "MEDIA_BUCKET", "SECRET_ID")
TAG = "kubifuri-stack"
ZONE = "DefaultTimezone"  # A parameter, which a later stack on the same data takes over.
LONGEST_BUCKET_NAME = 63  # CloudFormation cuts the stack's name to fit.


@dataclass(frozen=True)
class Leftover:
    name: str
    made: datetime


def to_adopt(account: Account, old_name: str, chosen: dict[str, str]) -> dict[str, str]:
    """Return the parameters that take over what `old_name` left, beyond those already `chosen`."""
    if old_name != account.name and old_name in account.stacks():
        raise CommandError(f"{old_name} still uses its data. Delete that stack first.")
    left = _left_by(account, old_name)
    named = chosen.get("ExistingSecret")
    secrets = [named] if named else [each.name for each in left["ExistingSecret"]]
    noted = _noted_on(account, secrets[0]) if len(secrets) == 1 else {}
    noted = {parameter: name for parameter, name in noted.items() if parameter not in chosen}
    found = {
        p: candidates for p, candidates in left.items() if candidates and p not in chosen | noted
    }
    if several := [
        f"  --set {parameter}={each.name}  # made on {each.made:%Y-%m-%d %H:%M}"
        for parameter, candidates in found.items()
        for each in candidates
        if candidates[1:]
    ]:
        raise CommandError(
            f"Several earlier stacks named {old_name} have left data. Choose one of each kind, or "
            "start empty with --fresh:\n" + "\n".join(several)
        )
    return noted | {parameter: candidates[0].name for parameter, candidates in found.items()}


def in_use_by(stack: Deployment) -> dict[str, str]:
    """Return the parameters by which a later stack would carry on with this one's data."""
    names = stack.environment()
    found = {parameter: names[key] for parameter, key in zip(PARAMETERS, VARIABLES, strict=True)}
    return found | {"ExistingSecret": secret_name(stack.account, found["ExistingSecret"])}


def note_on_the_secret(stack: Deployment) -> None:
    """List the stack's data in its secret's tags, as what it adopted bears another's name."""
    names = in_use_by(stack)
    noted = names | {TAG: stack.name, ZONE: stack.parameters[ZONE]}
    tags = [{"Key": key, "Value": value} for key, value in noted.items()]
    stack.client("secretsmanager").tag_resource(SecretId=names["ExistingSecret"], Tags=tags)


def tags_of(account: Account, secret: str) -> dict[str, str]:
    tags = account.client("secretsmanager").describe_secret(SecretId=secret).get("Tags", [])
    return {each["Key"]: each["Value"] for each in tags}


def secret_name(account: Account, name_or_arn: str) -> str:
    if not name_or_arn.startswith("arn:"):
        return name_or_arn
    return str(account.client("secretsmanager").describe_secret(SecretId=name_or_arn)["Name"])


def check(account: Account, adopted: dict[str, str]) -> None:
    """Refuse what is not there, or is in use: two stacks on one table would both send reminders."""
    others = {
        name: in_use_by(Deployment(account.of(name))).values()
        for name, stack in account.stacks().items()
        if name != account.name
        and "ExistingSecret" in parameters_of(stack)
        and stack.get("Outputs")
    }
    for parameter, name in adopted.items():
        if not _exists(account, parameter, name):
            raise CommandError(
                f"{parameter} names {name}, which cannot be found in {account.region}. Name "
                "another with --set, or start empty with --fresh."
            )
        users = [other for other, theirs in others.items() if name in theirs]
        if users and parameter != "ExistingSessionTable":
            raise CommandError(
                f"The stack {users[0]} uses {name}. Delete it first, or start empty with --fresh."
            )


def _noted_on(account: Account, secret: str) -> dict[str, str]:
    """Leave out what the owner has deleted since."""
    if not _exists(account, "ExistingSecret", secret):
        return {}
    noted = {key: value for key, value in tags_of(account, secret).items() if key in PARAMETERS}
    return {
        parameter: name for parameter, name in noted.items() if _exists(account, parameter, name)
    }


def _left_by(account: Account, stack: str) -> dict[str, list[Leftover]]:
    dynamodb = account.client("dynamodb")
    tables = account.listing("dynamodb", "list_tables", "TableNames")
    found = {
        parameter: [
            Leftover(name, dynamodb.describe_table(TableName=name)["Table"]["CreationDateTime"])
            for name in tables
            if name.startswith(f"{stack}-{logical_id}-")
        ]
        for parameter, logical_id in TABLES.items()
    }
    found["ExistingMediaBucket"] = [
        Leftover(each["Name"], each["CreationDate"])
        for each in account.listing("s3", "list_buckets", "Buckets", BucketRegion=account.region)
        if _is_bucket_of(each["Name"], stack.lower())
    ]
    found["ExistingSecret"] = [
        Leftover(each["Name"], each["CreatedDate"])
        for each in account.listing("secretsmanager", "list_secrets", "SecretList")
        if {"Key": TAG, "Value": stack} in each.get("Tags", [])
    ]
    return found


def _is_bucket_of(bucket: str, stack: str) -> bool:
    start, is_ours, _ = bucket.rpartition("-mediabucket-")
    is_cut = len(bucket) == LONGEST_BUCKET_NAME and stack.startswith(start)
    return bool(is_ours) and (start == stack or is_cut)


def _exists(account: Account, parameter: str, name: str) -> bool:
    with contextlib.suppress(ClientError):
        if parameter in TABLES:
            return bool(account.client("dynamodb").describe_table(TableName=name))
        if parameter == "ExistingMediaBucket":
            return bool(account.client("s3").head_bucket(Bucket=name))
        return "DeletedDate" not in account.client("secretsmanager").describe_secret(SecretId=name)
    return False
