"""`python -m device`: run the robot, or calibrate it."""

import argparse
import fcntl
import logging
import signal
import sys
from contextlib import closing
from pathlib import Path

from device import config as configuration
from device.calibrate import calibrate
from device.config import Config
from device.errors import DeviceError
from device.journal import Journal
from device.link import Link
from device.motion import Head
from device.robot import Robot
from device.servos import Servos, open_servos


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m device", description="Kubifuri's robot.")
    parser.add_argument("action", nargs="?", default="run", choices=["run", "calibrate"])
    parser.add_argument(
        "--config", type=Path, default=Path("robot.toml"), help="default: %(default)s"
    )
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        config = configuration.load(arguments.config)
        with (config.folder / "robot.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with closing(open_servos(config)) as servos:
                (calibrate if arguments.action == "calibrate" else run)(config, servos)
    except BlockingIOError:
        sys.exit("The robot is already running. Stop it: sudo systemctl stop kubifuri@$USER")
    except (DeviceError, OSError) as error:
        sys.exit(str(error))
    except (KeyboardInterrupt, EOFError):
        sys.exit("\nLeft without saving.")


def run(config: Config, servos: Servos) -> None:
    link = Link(config)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: link.stop())
    with closing(Journal(config.folder)) as journal:
        pose, _ = journal.head()
        with closing(Robot(Head(config, servos, pose), journal, link.send)) as robot:
            link.run(robot)


if __name__ == "__main__":
    main()
