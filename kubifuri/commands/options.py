"""Options that several commands share, and the stack that they choose."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from kubifuri.aws.account import Account, plain_errors
from kubifuri.aws.deployment import Deployment, deployment
from kubifuri.aws.samconfig import FILE, SamConfig
from kubifuri.client import Client
from kubifuri.envfile import user_settings
from kubifuri.errors import CommandError
from kubifuri.model import ollama
from kubifuri.stack.local import Stack, local_stack, wants_embedded_model
from kubifuri.terminal import note

DATA = Path(".kubifuri")

Data = Annotated[Path, typer.Option(help="Where the local stack keeps its tables and logs.")]
Url = Annotated[str, typer.Option(help="Use the stack at this address.")]
StackName = Annotated[
    str, typer.Option("--stack", help="The deployed stack; by default, the one in samconfig.toml.")
]
SessionId = Annotated[str, typer.Option(help="The conversation; by default, the last one.")]
Local = Annotated[bool, typer.Option("--local", help="The stack on this computer, with no AWS.")]
NoHead = Annotated[bool, typer.Option("--no-head", help="Do not start the simulated robot.")]


@contextmanager
def connect(
    url: str,
    data: Path,
    *,
    head: bool = True,
    shared: bool = False,
    port: int = 0,
    voice: bool = False,
    lan: bool = False,
) -> Iterator[Stack]:
    if not url:
        values = local_settings(data, may_ask=shared)
        with local_stack(
            data, values, head=head, shared=shared, port=port, voice=voice, lan=lan
        ) as stack:
            yield stack
    else:
        yield Stack(Client(url, user_settings().get("API_TOKEN") or _deployed_token(url)))


@contextmanager
def stored_data(url: str, data: Path) -> Iterator[Stack]:
    """Connect for what is stored, and say which bot that is if there are two."""
    if not url and means_aws("", False, data):
        note("This is the bot on this computer. For the one on AWS, add --url.", "yellow")
    with connect(url, data, head=False) as stack:
        yield stack


@contextmanager
def the_bot(stack: str, local: bool, data: Path) -> Iterator[Client]:
    """Yield the deployed bot if there is one, and otherwise this computer's."""
    if means_aws(stack, local, data):
        with deployment(stack) as deployed:
            yield deployed.api()
    else:
        with connect("", data, head=False) as here:
            yield here.client


def local_settings(data: Path, *, may_ask: bool) -> dict[str, str]:
    """Return the person's settings, with the Ollama that they have agreed to use."""
    values = user_settings()
    if wants_embedded_model(values) and "LOCAL_MODEL" not in values:
        found = ollama.agreed_settings(data, may_ask=may_ask)
        if "TOOL_CALLING" in values:
            found.pop("TOOL_CALLING", None)
        values |= found
    return values


def _deployed_token(url: str) -> str:
    """Return the token of a stack that was deployed from this folder, if one is at `url`."""
    for name in SamConfig().stack_names:
        with plain_errors():
            account = Account(name)
            if account.stack() and (stack := Deployment(account)).outputs["Url"] == url.rstrip("/"):
                return stack.api().token
    raise CommandError("--url needs that stack's API_TOKEN, in .env or the environment.")


def means_aws(stack_name: str, local: bool, data: Path) -> bool:
    """Once a stack has been deployed from this folder, it is meant unless the flags say not."""
    if stack_name and (local or data != DATA):
        raise CommandError("--stack is for AWS, and --local and --data are for this computer.")
    return bool(stack_name) or (FILE.exists() and not local and data == DATA)
