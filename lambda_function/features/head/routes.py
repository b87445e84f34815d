"""The robots' routes. Each asks the robot, so its pose and its being online are of this moment."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from device.protocol import MAX_DEGREES, Report
from lambda_function.core.change import Effect
from lambda_function.core.clock import REQUEST_SECONDS, Deadline
from lambda_function.core.component import (
    Component,
    SwitchedOffError,
    diagnostic,
    route,
    settings_of,
)
from lambda_function.core.errors import BadRequestError, BotError, NotFoundError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.features.head.moves import SIGNS, MoveError, move, towards
from lambda_function.robot.client import Robot, RobotError
from lambda_function.robot.settings import RobotSettings

MAX_CLOCK_ERROR_SECONDS = 3
ASKED_AT_ONCE = 16


class RobotRoutes(Component):
    _settings = settings_of(RobotSettings)

    @route("GET /robots")
    def index(self, _: Request) -> Response:
        """List the robots, and ask each whether it is online."""
        robots = []
        for robot, now in self._ask_all(self.bot.deadline(REQUEST_SECONDS)):
            has = (last.has or ("head",)) if (last := now or robot.last_presence()) else ()
            robots.append({"name": robot.name, "online": bool(now), "has": has})
        return respond({"robots": robots, "default": self._settings.default})

    @route("GET /robot", takes="robot?")
    def read(self, request: Request) -> Response:
        """Ask a robot where its head points."""
        robot = self._robot(request.query.get("robot"))
        return _state(robot, _ask(robot) if robot.name else None)

    @route("POST /robot", takes="direction degrees? robot?")
    def move(self, request: Request) -> Response:
        """Turn the head."""
        fields = request.json_object()
        direction, degrees = fields.get("direction"), fields.get("degrees")
        if not (known := [name for name in SIGNS if name == direction]):
            raise BadRequestError(f"direction must be one of: {', '.join(SIGNS)}.")
        is_possible = type(degrees) in (int, float) and 0 < cast(float, degrees) <= 2 * MAX_DEGREES
        if degrees is not None and not is_possible:
            raise BadRequestError(f"degrees must be a number above 0, up to {2 * MAX_DEGREES}.")
        if not (robot := self._robot(fields.get("robot"))).name:
            raise NotFoundError("No robot is connected. Set ROBOT_NAME.")
        effect = Effect(uuid.uuid4().hex, is_new=True)
        return _state(robot, move(robot, effect, towards(known[0], degrees)))

    @diagnostic("robot")
    def check(self, deadline: Deadline) -> str:
        if not self._settings.names:
            raise SwitchedOffError("Run `kubifuri robot add NAME`.")
        try:
            answers = self._ask_all(deadline)
        except RobotError as error:
            raise BotError(
                "IoT Core or RobotTable could not be used. Check IOT_ENDPOINT."
            ) from error
        if silent := [robot.name for robot, presence in answers if not presence]:
            raise BotError(
                f"{', '.join(silent)} does not answer. On the Pi, run `journalctl -u 'kubifuri@*'`,"
                " and check that the name in robot.toml is ROBOT_NAME or in ROBOT_NAMES."
            )
        online = {robot.name: presence for robot, presence in answers if presence}
        if any(abs(each.clock - time.time()) > MAX_CLOCK_ERROR_SECONDS for each in online.values()):
            raise MoveError("robot_clock")
        return " ".join(f"{name} is online, at {each.pose}." for name, each in online.items())

    def _robot(self, name: object) -> Robot:
        if name is not None and name not in (names := self._settings.names):
            raise NotFoundError(f"robot must be one of: {', '.join(names) or '(there is none)'}.")
        deadline = self.bot.deadline(REQUEST_SECONDS)
        return Robot(self._settings, str(name or self._settings.default), deadline)

    def _ask_all(self, deadline: Deadline) -> list[tuple[Robot, Report | None]]:
        robots = [Robot(self._settings, name, deadline) for name in self._settings.names]
        with ThreadPoolExecutor(ASKED_AT_ONCE) as pool:
            return list(zip(robots, pool.map(_ask, robots), strict=True))


def _ask(robot: Robot) -> Report | None:
    try:
        return robot.ping()
    except RobotError as error:
        if error.code != "robot_offline":
            raise
        return None


def _state(robot: Robot, report: Report | None) -> Response:
    pan, tilt = (report.pan, report.tilt) if report else (None, None)
    return respond({"name": robot.name, "online": bool(report), "pan": pan, "tilt": tilt})
