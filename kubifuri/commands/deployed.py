"""Commands for a stack in AWS: its addresses, keys and settings."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from kubifuri import envfile
from kubifuri.aws.deployment import Deployment, deployment, robots_in
from kubifuri.aws.pushing import left_from_another_server, pushable, with_robots_kept
from kubifuri.commands.options import StackName
from kubifuri.console.address import link
from kubifuri.errors import CommandError
from kubifuri.robots import aws as robots
from kubifuri.terminal import note, out

secrets = typer.Typer(help="The keys and settings of a deployed stack.", no_args_is_help=True)


def status(name: StackName = "") -> None:
    """Print a deployed stack's addresses, and what to do next."""
    with deployment(name) as stack:
        show_addresses(stack)


def show_addresses(stack: Deployment) -> None:
    url, values = stack.outputs["Url"], stack.secret()
    addresses = {
        # A log, as CI keeps one, must not get the token.
        "Console": link(url, stack.api(), "default") if sys.stdout.isatty() else f"{url}/",
        "Slack's request URL": f"{url}/slack/events",
        "LINE's webhook URL": f"{url}/callback",
        "Dashboard": stack.outputs.get("Dashboard"),
    }
    steps = (
        {} if sys.stdout.isatty() else {"secrets token": "for the token that the console asks for"}
    )
    if not values.keys() & {"OPENAI_API_KEY", "OPENAI_BASE_URL"}:
        steps["secrets push"] = "after putting a model into .env, such as OPENAI_API_KEY"
    if not robots_in(values):
        steps["robot add NAME"] = "to connect a Raspberry Pi"
    steps |= {f"doctor --url {url}": "to check it", f"chat --url {url}": "to talk to it"}
    out.print(f"{stack.name} is at {url}\n")
    for title, address in addresses.items():
        if address:
            out.print(f"  {title + ':':21}{address}")
    out.print("\nNext:")
    other = "" if stack.account.config.environment == "default" else f" --stack {stack.name}"
    for command, purpose in steps.items():
        option = "" if "--url" in command else other
        out.print(f"  {sys.argv[0]} {command}{option}  # {purpose}")


@secrets.command()
def push(
    file: Annotated[Path, typer.Option(help="The settings to push.")] = Path(".env"),
    name: StackName = "",
) -> None:
    """Merge the keys and settings of .env into the stack's secret."""
    if not (values := settings_in(file)):
        raise CommandError(f"{file} is missing or sets nothing. Start from .env.example.")
    with deployment(name) as stack:
        push_into(stack, values, file)


def settings_in(file: Path) -> dict[str, str]:
    return pushable(envfile.checked(envfile.read(file)))


def push_into(stack: Deployment, values: dict[str, str], file: Path) -> None:
    before = stack.secret()
    robots.claim(stack.account, values)
    stack.update_secret(with_robots_kept(before, values))
    robots.listen(stack)
    out.print(f"Pushed {', '.join(values)}. The functions see them within a minute.")
    if names := " ".join(left_from_another_server(before, values)):
        note(
            f"The secret still has {names}, which {file} does not set. If you have changed the"
            f" model's provider, run this before the next message: kubifuri secrets unset {names}",
            "yellow",
        )


@secrets.command()
def unset(settings: list[str], name: StackName = "") -> None:
    """Remove settings from the stack's secret."""
    with deployment(name) as stack:
        if unknown := set(settings) - set(stack.secret()):
            raise CommandError(f"The secret has no {', '.join(sorted(unknown))}.")
        stack.update_secret(dict.fromkeys(settings, ""))
        robots.listen(stack)
    out.print(f"Removed {', '.join(settings)}.")


@secrets.command()
def token(name: StackName = "") -> None:
    """Print the stack's API token."""
    with deployment(name) as stack:
        print(stack.api().token)
