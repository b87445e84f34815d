"""Which robots a local stack has. The simulated one never stands in for a real one."""

from pathlib import Path

from kubifuri.errors import CommandError
from kubifuri.processes import Child
from kubifuri.robots.home import LanRobots
from kubifuri.robots.pi_folder import SIMULATED
from kubifuri.stack.cloud import Cloud
from kubifuri.terminal import note
from lambda_function.app import parse_settings
from lambda_function.robot.settings import RobotSettings


def robot_settings(values: dict[str, str], data: Path, voice: bool, lan: bool) -> dict[str, str]:
    """Name the robots, with the simulated one if it is alone, named, or needed for `voice`."""
    named, at_home = parse_settings(values).of(RobotSettings), [*LanRobots(data).robots()]
    if lan and not at_home:
        raise CommandError("No robot could connect. First run `kubifuri robot add NAME --local`.")
    for_voice = [SIMULATED] if voice else []
    names = list(dict.fromkeys([*for_voice, *named.names, *at_home])) or [SIMULATED]
    default = named.robot_name or names[-1]
    if default != SIMULATED and not (lan and default in at_home):
        first = "" if default in at_home else f"`kubifuri robot add {default} --local`, and then "
        note(
            f"{default} is a real robot, and is offline here. To reach it, run {first}`kubifuri "
            f"serve --lan`. For the simulated one, set ROBOT_NAME={SIMULATED}.",
            "yellow",
        )
    return {"ROBOT_NAME": default, "ROBOT_NAMES": ",".join(names)}


def open_to_the_network(cloud: Cloud, data: Path) -> Child:
    from kubifuri.robots.broker import READY, find_mosquitto

    find_mosquitto()
    log = data / "logs" / "broker.log"
    broker = Child("kubifuri.robots.broker", data, log=log, env=cloud.access)
    broker.wait_until(lambda: READY in broker.output())
    return broker
