"""The AWS account and region in which a stack is, or is to be."""

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
import typer
from botocore.exceptions import BotoCoreError, ClientError

from kubifuri.aws.samconfig import SamConfig
from kubifuri.errors import CommandError
from lambda_function.core.settings import variable
from lambda_function.services.clients import error_code

USUAL_REGION = "us-east-1"


class Account:
    def __init__(self, name: str = "", region: str = "", *, may_ask: bool = False) -> None:
        self.config = SamConfig(name)
        self.name, self.profile = self.config.name, self.config.values.get("profile")
        self._session = boto3.Session(profile_name=self.profile)
        self._clients: dict[str, Any] = {}
        # boto3 does not read AWS_REGION, which is what most CI systems set.
        known = self.config.values.get("region") or variable("AWS_REGION")
        self.region: str = region or known or self._session.region_name or _ask(may_ask)

    def of(self, name: str) -> "Account":
        """Return the same account and region, for another stack."""
        other = copy.copy(self)
        other.name = name
        return other

    def client(self, service: str) -> Any:
        if service not in self._clients:
            self._clients[service] = self._session.client(service, region_name=self.region)
        return self._clients[service]

    def listing(self, service: str, operation: str, field: str, **request: Any) -> list[Any]:
        pages = self.client(service).get_paginator(operation).paginate(**request)
        return [each for page in pages for each in page.get(field, [])]

    def stacks(self) -> dict[str, dict[str, Any]]:
        found = self.listing("cloudformation", "describe_stacks", "Stacks")
        return {s["StackName"]: s for s in found if s["StackStatus"] != "DELETE_COMPLETE"}

    def stack(self) -> dict[str, Any] | None:
        try:
            [found] = self.client("cloudformation").describe_stacks(StackName=self.name)["Stacks"]
        except ClientError as error:
            if "does not exist" in str(error):
                return None
            raise
        return None if found["StackStatus"] == "DELETE_COMPLETE" else dict(found)


def parameters_of(stack: dict[str, Any]) -> dict[str, str]:
    return {each["ParameterKey"]: each["ParameterValue"] for each in stack.get("Parameters", [])}


@contextmanager
def plain_errors() -> Iterator[None]:
    """Put boto3's errors into words, with the cure."""
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        text = str(error).rstrip(".")
        is_about_keys = any(word in text.lower() for word in ("credential", "token", "profile"))
        cure = "Sign in with `aws login` or `aws configure`, or set AWS_PROFILE."
        raise CommandError(f"{text}. {cure}" if is_about_keys else f"{text}.") from None


@contextmanager
def ignoring(code: str) -> Iterator[None]:
    """Suppress AWS's error of this name.

    Not by `client.exceptions`: botocore makes those classes at first use, and threads that race
    for them each get their own, which do not catch one another's errors.
    """
    try:
        yield
    except ClientError as error:
        if error_code(error) != code:
            raise


def _ask(may_ask: bool) -> str:
    if may_ask and sys.stdin.isatty():
        return str(typer.prompt("AWS region", default=USUAL_REGION)).strip()
    raise CommandError(
        "No AWS region is chosen. Run `kubifuri deploy --region REGION`, or set AWS_REGION."
    )
