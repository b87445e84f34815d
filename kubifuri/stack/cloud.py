"""Starts the emulator and deploys the real template into it."""

import json
import secrets
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import botocore.session
import requests
from botocore.config import Config

from kubifuri import project
from kubifuri.errors import CommandError
from kubifuri.processes import Child, address, listen
from kubifuri.stack.disk import FAULT_PATH, INVOCATIONS, check_database, open_database, scrub

REGION = "us-east-1"
STACK_NAME = "kubifuri"
TABLES_FILE = "tables.sqlite"
FAULT_SECONDS = 5


@cache
def _session() -> Any:
    """Return a botocore session that cannot see the user's own AWS profile."""
    unset = dict.fromkeys(("profile", "config_file", "credentials_file"), (None, None, None, None))
    return botocore.session.Session(unset)


def iot_host(key: str) -> str:
    """Return the Host header by which the emulator knows a call for MQTT, and lets it in."""
    return f"{key}-ats.iot.{REGION}.localhost"


def client_for(environment: Mapping[str, str], service: str, **config: Any) -> Any:
    return _session().create_client(
        service,
        region_name=REGION,
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        aws_access_key_id=environment["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
        config=Config(proxies={}, **config),
    )


def disk_fault(environment: Mapping[str, str]) -> str:
    """Return why the emulator cannot write to the data folder, or "" if it can or is silent."""
    url = environment["AWS_ENDPOINT_URL"] + FAULT_PATH
    headers = {"Authorization": f"Credential={environment['AWS_ACCESS_KEY_ID']}/"}
    try:
        with requests.Session() as http:
            http.trust_env = False  # No proxy can reach our loopback.
            answer = http.get(url, headers=headers, timeout=FAULT_SECONDS)
    except requests.RequestException:
        return ""
    return answer.content.decode() if answer.ok else ""


class Cloud:
    def __init__(self, data: Path, options: Mapping[str, str] = {}) -> None:
        """Start the emulator, with `options` as further environment variables."""
        self._tables = data / TABLES_FILE
        check_database(self._tables)
        open_database(self._tables).close()
        listener = listen()
        self.url = address(listener)
        self.key = secrets.token_hex(16)  # The emulator refuses every request without it.
        keys = {"AWS_ACCESS_KEY_ID": self.key, "AWS_SECRET_ACCESS_KEY": self.key}
        # The variables that lead an AWS client here, as the root user.
        self.access = keys | {"AWS_ENDPOINT_URL": self.url, "AWS_DEFAULT_REGION": REGION}
        self.invocations = ""  # The queue of the IoT rule's calls to a function.
        self.resources: dict[str, str] = {}  # Physical ids by logical id.
        env = {
            "GATEWAY_PORT": self.url.rpartition(":")[2],
            "MINISTACK_REGION": REGION,
            "LOG_LEVEL": "WARNING",
            "PERSIST_STATE": "0",
            "BIND_HOST": "127.0.0.1",
            "IOT_MTLS_ENABLED": "0",  # These two would listen on every interface.
            "SFTP_ENABLED": "0",
            "DOCKER_HOST": "unix:///nonexistent",  # Or it removes containers with its label.
            **keys,
            **options,
        }
        log = data / "logs" / "emulator.log"
        self.child = Child(
            "kubifuri.stack.emulator", self._tables, log=log, env=env, listener=listener
        )

    def client(self, service: str) -> Any:
        return client_for(self.access, service)

    def wait_until_ready(self) -> None:
        self.child.wait_until(lambda: "startup complete" in self.child.output())

    def deploy(self, parameters: Mapping[str, str] = {}) -> None:
        self.wait_until_ready()
        formation = self.client("cloudformation")
        formation.create_stack(
            StackName=STACK_NAME,
            TemplateBody=project.file("template.yaml").read_text(encoding="utf-8"),
            Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )

        def describe() -> Any:
            return formation.describe_stacks(StackName=STACK_NAME)["Stacks"][0]

        self.child.wait_until(lambda: not describe()["StackStatus"].endswith("IN_PROGRESS"))
        if (stack := describe())["StackStatus"] != "CREATE_COMPLETE":
            raise CommandError(f"template.yaml did not deploy: {stack.get('StackStatusReason')}")
        self.take_over()

    def take_over(self, name: str = STACK_NAME) -> None:
        """Stop the emulator from calling the stack's functions, whose image it would try to run."""
        formation = self.client("cloudformation")
        found = formation.describe_stack_resources(StackName=name)["StackResources"]
        self.resources = {r["LogicalResourceId"]: r["PhysicalResourceId"] for r in found}
        self.invocations = self.client("sqs").create_queue(QueueName=INVOCATIONS)["QueueUrl"]
        events = self.client("events")
        for rule in events.list_rules()["Rules"]:
            events.disable_rule(Name=rule["Name"])

    def function_environment(self) -> dict[str, str]:
        """Return what Lambda would give a function, with this emulator as its endpoint."""
        name = self.resources["ChatFunction"]
        function = self.client("lambda").get_function_configuration(FunctionName=name)
        declared = {name: v for name, v in function["Environment"]["Variables"].items() if v}
        return declared | {
            **self.access,
            "IOT_ENDPOINT": self.url,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def put_secret(self, values: Mapping[str, str]) -> None:
        text = json.dumps(dict(values), ensure_ascii=False)
        self.client("secretsmanager").put_secret_value(
            SecretId=self.resources["Secret"], SecretString=text
        )

    def close(self) -> None:
        self.child.close()
        scrub(self._tables)
