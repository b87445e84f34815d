"""Commands that put the bot on AWS, take it back a release, and remove it."""

import shutil
import time
from pathlib import Path
from typing import Annotated

import typer

from kubifuri import project
from kubifuri.aws import leftovers, parameters, releases
from kubifuri.aws.account import Account, plain_errors
from kubifuri.aws.deployment import Deployment, deployment
from kubifuri.aws.samconfig import assignments
from kubifuri.client import ApiError, Client
from kubifuri.commands.checks import examine
from kubifuri.commands.deployed import push_into, settings_in, show_addresses
from kubifuri.commands.options import StackName
from kubifuri.errors import CommandError
from kubifuri.stack.local import Stack
from kubifuri.terminal import err, note, out
from lambda_function.services.secret import CACHE_SECONDS

HALF_GONE = ("DELETE_FAILED", "ROLLBACK_COMPLETE", "ROLLBACK_FAILED")


def init(folder: Annotated[Path, typer.Argument(help="By default, this one.")] = Path()) -> None:
    """Start a bot's folder, with .env, plugins/ and the Slack manifest."""
    for name, is_new in project.start_in(folder).items():
        out.print(f"Wrote {folder / name}" if is_new else f"Left {folder / name} as it is")
    out.print("\nIn that folder, run `kubifuri chat`.")
    out.print("For AWS, put a model's key into .env, and run `kubifuri deploy`.")


def deploy(
    name: StackName = "",
    region: Annotated[str, typer.Option(help="It is asked for if AWS has none set.")] = "",
    sets: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A stack parameter.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="The settings; by default, .env.")] = None,
    adopt: Annotated[
        str, typer.Option(metavar="STACK", help="Carry on with a deleted stack's data.")
    ] = "",
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Leave what a deleted stack of this name left.")
    ] = False,
    sam: Annotated[str, typer.Option(help="The SAM CLI. It is installed if there is none.")] = "",
) -> None:
    """Deploy or upgrade the bot on AWS, push .env, check it, and print its addresses."""
    if file and not file.is_file():
        raise CommandError(f"{file} does not exist.")
    settings, given = settings_in(file := file or Path(".env")), assignments(sets or [])
    with plain_errors():
        account = Account(name, region, may_ask=True)
        existing = releases.current_stack(account)
        chosen = parameters.choose(account, existing, given, adopt, fresh)
        if not shutil.which("docker") and not shutil.which("finch"):
            raise CommandError("Docker is not installed. It is needed to build the image.")
        stack = releases.deploy(account, existing, chosen, settings, sam)
        if settings:
            push_into(stack, settings, file)
        _start_upkeep(stack.api())
        if not examine(Stack(stack.api())):
            note("It is deployed, but each line with ✗ needs mending.", "yellow")
        if "TIMEZONE" not in stack.secret():
            note(
                f"TIMEZONE is not set, so the bot's guess is {stack.parameters[leftovers.ZONE]}. "
                f"To choose a zone, put a line such as TIMEZONE=Europe/Paris into {file}, and "
                "deploy again."
            )
        show_addresses(stack)


def rollback(name: StackName = "") -> None:
    """Go back to the code that ran before the last deployment. The data stays as it is."""
    with deployment(name) as stack:
        releases.roll_back(stack)
        version = stack.api().version()
    out.print(f"{stack.name} now runs {version}. Run this again to undo it.")


def delete(
    name: StackName = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Delete the stack and its images. Its data and keys stay, for the next deployment."""
    with plain_errors():
        account = Account(name)
        is_whole = (account.stack() or {}).get("StackStatus", "") not in HALF_GONE
        kept = _kept(Deployment(account)) if is_whole else {}
        if not yes:
            typer.confirm(f"Delete {account.name} in {account.region}?", abort=True)
        releases.delete(account)
    out.print(f"Deleted {account.name}. Its tables, bucket and secret stay until you delete them.")
    for parameter, each in kept.items():
        out.print(f"  {parameter.removeprefix('Existing'):14}{each}")


def _kept(stack: Deployment) -> dict[str, str]:
    if "ExistingSecret" not in stack.parameters:
        raise CommandError(f"{stack.name} would lose its keys. Run `kubifuri deploy` first.")
    return leftovers.in_use_by(stack)


def _start_upkeep(api: Client) -> None:
    """Start the upkeep, waiting up to a minute for a running function to see a new token."""
    give_up = time.monotonic() + CACHE_SECONDS + 5
    with err.status("Waiting for the bot…"):
        while True:
            try:
                return api.start_upkeep()
            except ApiError as error:
                if error.code != "unauthorized" or time.monotonic() > give_up:
                    raise
                time.sleep(3)
