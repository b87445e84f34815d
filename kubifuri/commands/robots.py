"""Commands that add, list and remove robots, in AWS or on this computer."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from device.servos import DRIVERS
from kubifuri.aws.deployment import deployment
from kubifuri.commands.options import DATA, Data, Local, StackName, Url, connect, means_aws
from kubifuri.errors import CommandError
from kubifuri.robots import aws
from kubifuri.robots.home import LanRobots
from kubifuri.stack.folder import prepare
from kubifuri.terminal import out, printable

robot = typer.Typer(help="Real robots, in AWS or on the home network.", no_args_is_help=True)


@robot.command()
def add(
    name: str,
    driver: Annotated[str, typer.Option(help=", ".join(DRIVERS))] = "pantilthat",
    folder: Annotated[Path | None, typer.Option(help="By default, robots/NAME.")] = None,
    stack_name: StackName = "",
    local: Local = False,
    host: Annotated[
        str, typer.Option(help="With --local: this computer's HOST[:PORT], as the Pi finds it.")
    ] = "",
    data: Data = DATA,
) -> None:
    """Make a robot's identity and a folder for its Pi. It becomes the default robot."""
    if driver not in DRIVERS:
        raise CommandError(f"--driver must be one of {', '.join(DRIVERS)}.")
    if not local and host:
        raise CommandError("--host goes with --local.")
    _check_place(local, stack_name, data)
    folder, then = folder or Path("robots", name), ""
    if local:
        added = LanRobots(prepare(data)).add(name, folder, driver, host)
        then = f"\n  kubifuri serve --lan  # Or restart it. The Pi looks for it at {added.host}."
    else:
        with deployment(stack_name) as stack:
            aws.add(stack, name, folder, driver)
    out.print(
        f"The bot now drives {name}. {folder} holds its private key, so keep it safe. Next:\n"
        "  ssh raspberrypi.local mkdir -p kubifuri\n"
        f"  scp -rp {shlex.quote(str(folder))}/* raspberrypi.local:kubifuri/\n"
        f"  ssh -t raspberrypi.local sh kubifuri/device/install.sh{then}"
    )


@robot.command("list")
def index(
    stack_name: StackName = "", local: Local = False, url: Url = "", data: Data = DATA
) -> None:
    """Show the robots: those in AWS if a stack was deployed from here, and else this computer's."""
    if sum(map(bool, (local, url, stack_name))) > 1:
        raise CommandError("Give only one of --local, --url and --stack.")
    if not url and means_aws(stack_name, local, data):
        with deployment(stack_name) as deployed:
            found = deployed.api().call("GET", "/robots")
    else:
        with connect(url, data) as stack:
            found = stack.client.call("GET", "/robots")
    width = max((len(each["name"]) for each in found["robots"]), default=0)
    for each in found["robots"]:
        state = "online" if each["online"] else "offline"
        mark = "  (default)" if each["name"] == found["default"] else ""
        line = f"{each['name']:{width}}  {state:7}  {', '.join(each['has'])}{mark}"
        out.print(printable(line.rstrip()))
    if not found["robots"]:
        out.print("There is no robot. `kubifuri robot add NAME` adds one.")


@robot.command()
def remove(name: str, stack_name: StackName = "", local: Local = False, data: Data = DATA) -> None:
    """Revoke a robot's certificate and delete its identity."""
    _check_place(local, stack_name, data)
    if local:
        LanRobots(prepare(data)).remove(name)
    else:
        with deployment(stack_name) as stack:
            aws.remove(stack, name)
    out.print(f"{name} can no longer connect. Its folder, if you kept it, can be deleted.")


def _check_place(local: bool, stack_name: str, data: Path) -> None:
    if stack_name if local else data != DATA:
        raise CommandError("--stack is for AWS, and --data goes with --local.")
