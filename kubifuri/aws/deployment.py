"""A deployed stack: its outputs, parameters and secret."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kubifuri.aws.account import Account, parameters_of, plain_errors
from kubifuri.client import Client
from kubifuri.errors import CommandError
from kubifuri.terminal import err
from lambda_function.core import parsers
from lambda_function.core.settings import given

MAX_SECRET_BYTES = 65_536


class Deployment:
    def __init__(self, account: Account) -> None:
        self.account, self.name, self.client = account, account.name, account.client
        if not (stack := account.stack()):
            raise CommandError(
                f"There is no stack {self.name} in {account.region}. Run "
                "`kubifuri deploy`, or name the stack with --stack."
            )
        self.parameters = parameters_of(stack)
        self.outputs = {o["OutputKey"]: o["OutputValue"] for o in stack.get("Outputs", [])}
        if "SecretId" not in self.outputs:
            raise CommandError(f"{self.name} is {stack['StackStatus']}, not a finished Kubifuri.")

    def api(self) -> Client:
        return Client(self.outputs["Url"], self.secret().get("API_TOKEN", ""))

    def resources(self, kind: str) -> dict[str, str]:
        """Return the physical ids of one type's resources, by their logical ids."""
        found = self.account.listing(
            "cloudformation", "list_stack_resources", "StackResourceSummaries", StackName=self.name
        )
        mine = (each for each in found if each["ResourceType"] == kind)
        return {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in mine}

    def environment(self) -> dict[str, str]:
        """Return the functions' variables, which name the tables, the bucket and the queues."""
        name = self.resources("AWS::Lambda::Function")["ChatFunction"]
        function = self.client("lambda").get_function_configuration(FunctionName=name)
        return given(function["Environment"]["Variables"])

    def template(self) -> str:
        found = self.client("cloudformation").get_template(
            StackName=self.name, TemplateStage="Original"
        )
        return str(found["TemplateBody"])

    def update(self, changes: dict[str, str], template: str = "") -> None:
        """Change parameters, and wait for the stack. This needs neither Docker nor SAM."""
        self.parameters |= changes
        self.client("cloudformation").update_stack(
            StackName=self.name,
            TemplateBody=template or self.template(),
            Parameters=[
                {"ParameterKey": k, "ParameterValue": v} for k, v in self.parameters.items()
            ],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
        with err.status(f"Updating {self.name}…"):
            stack = settled(self.account)
        if stack.get("StackStatus") != "UPDATE_COMPLETE":
            reason = stack.get("StackStatusReason") or "Its events in CloudFormation say why."
            raise CommandError(f"{self.name} was not updated. {reason}")

    def secret(self) -> dict[str, str]:
        return read_secret(self.account, self.outputs["SecretId"])

    def update_secret(self, changes: dict[str, str]) -> None:
        """Merge, so that settings made elsewhere stay. An empty value removes its setting."""
        values = given(self.secret() | changes)
        text = json.dumps(values, ensure_ascii=False)
        if len(text.encode()) > MAX_SECRET_BYTES:
            raise CommandError(
                "The settings pass the secret's limit of 64 KB. Keep PERSONA short, and give the "
                "bot its knowledge as documents: "
                f"kubifuri docs add FILE --shared --url {self.outputs['Url']}"
            )
        self.client("secretsmanager").put_secret_value(
            SecretId=self.outputs["SecretId"], SecretString=text
        )


def read_secret(account: Account, secret_id: str) -> dict[str, str]:
    found = account.client("secretsmanager").get_secret_value(SecretId=secret_id)
    try:
        return given(json.loads(found["SecretString"]))
    except (ValueError, AttributeError):
        raise CommandError("The stack's secret is not a JSON object; mend it first.") from None


def robots_in(values: dict[str, str]) -> list[str]:
    names = parsers.items(f"{values.get('ROBOT_NAMES', '')},{values.get('ROBOT_NAME', '')}")
    return list(dict.fromkeys(names))


def settled(account: Account) -> dict[str, Any]:
    """Wait until CloudFormation has finished with the stack. Return {} if it has gone."""
    while (stack := account.stack() or {}).get("StackStatus", "").endswith("_IN_PROGRESS"):
        if stack["StackStatus"] == "REVIEW_IN_PROGRESS":  # It waits for a change set.
            break
        time.sleep(1)
    return stack


@contextmanager
def deployment(name: str) -> Iterator[Deployment]:
    with plain_errors():
        yield Deployment(Account(name))
