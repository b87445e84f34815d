"""`python -m device`: run the robot, calibrate it, or install and check its ears and voice."""

import argparse
import fcntl
import sys
from contextlib import closing
from pathlib import Path

from device import config as configuration
from device.calibrate import calibrate
from device.config import Config
from device.errors import DeviceError
from device.running import log_to_the_terminal, run_with_senses
from device.servos import open_servos
from device.voice.check import check
from device.voice.parts import install

ACTIONS = ["run", "calibrate", "install", "check"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m device", description="Kubifuri's robot.")
    parser.add_argument("action", nargs="?", default="run", choices=ACTIONS)
    parser.add_argument(
        "--config", type=Path, default=Path("robot.toml"), help="default: %(default)s"
    )
    arguments = parser.parse_args()
    log_to_the_terminal()
    try:
        _act(arguments.action, configuration.load(arguments.config))
    except BlockingIOError:
        sys.exit("The robot is already running. Stop it: sudo systemctl stop kubifuri@$USER")
    except (DeviceError, OSError) as error:
        sys.exit(str(error))
    except (KeyboardInterrupt, EOFError):
        sys.exit("\nLeft without saving.")


def _act(action: str, config: Config) -> None:
    if action == "install":
        if config.senses:
            print("Installing the voice's libraries and models. This takes a few minutes.")
            install(config.senses, _show)
        return
    with (config.folder / "robot.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if action == "check":
            check(config, _show)
            return
        with closing(open_servos(config)) as servos:
            if action == "calibrate":
                calibrate(config, servos)
            else:
                run_with_senses(config, servos, _show)


def _show(what: str, share: float) -> None:
    print(f"\r{what} [{'#' * int(30 * share):30}]", end="\n" if share == 1 else "", flush=True)


if __name__ == "__main__":
    main()
