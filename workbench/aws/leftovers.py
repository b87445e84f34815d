"""Finds the tables, the bucket and the secret that a deleted stack has left."""

import contextlib
from dataclasses import dataclass
from datetime import datetime

from botocore.exceptions import ClientError

from workbench.aws.account import Account, parameters_of
from workbench.errors import WorkbenchError

TABLES = {"ExistingSessionTable": "SessionTable", "ExistingStateTable": "StateTable"}
PARAMETERS = (*TABLES, "ExistingMediaBucket", "ExistingSecret")
LONGEST_BUCKET_NAME = 63  # CloudFormation cuts the stack's name to fit.


@dataclass(frozen=True)
class Leftover:
    name: str
    made: datetime


def to_adopt(account: Account, old_name: str, chosen: dict[str, str]) -> dict[str, str]:
    """Return the parameters that take over what `old_name` left, beyond those already `chosen`."""
    if old_name != account.name and old_name in account.stacks():
        raise WorkbenchError(f"{old_name} still uses its data. Delete that stack first.")
    found = {
        parameter: candidates
        for parameter, candidates in _left_by(account, old_name).items()
        if candidates and parameter not in chosen
    }
    if several := [
        f"  --set {parameter}={each.name}  # made on {each.made:%Y-%m-%d %H:%M}"
        for parameter, candidates in found.items()
        for each in candidates
        if candidates[1:]
    ]:
        raise WorkbenchError(
            f"Several earlier stacks named {old_name} have left data. Choose one of each kind, or "
            "start empty with --fresh:\n" + "\n".join(several)
        )
    return {parameter: candidates[0].name for parameter, candidates in found.items()}


def check(account: Account, adopted: dict[str, str]) -> None:
    """Refuse what is not there, or is in use: two stacks on one table would both send reminders."""
    others = {
        name: parameters_of(s) for name, s in account.stacks().items() if name != account.name
    }
    for parameter, name in adopted.items():
        if not _exists(account, parameter, name):
            raise WorkbenchError(
                f"{parameter} names {name}, which cannot be found in {account.region}. Name "
                "another with --set, or start empty with --fresh."
            )
        users = [
            other
            for other, theirs in others.items()
            if theirs.get(parameter) == name or name.startswith(f"{other}-StateTable-")
        ]
        if users and parameter != "ExistingSessionTable":
            raise WorkbenchError(
                f"The stack {users[0]} uses {name}. Delete it first, or start empty with --fresh."
            )


def _left_by(account: Account, stack: str) -> dict[str, list[Leftover]]:
    dynamodb, tables = (
        account.client("dynamodb"),
        account.listing("dynamodb", "list_tables", "TableNames"),
    )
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
        if {"Key": "kubifuri-stack", "Value": stack} in each.get("Tags", [])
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
