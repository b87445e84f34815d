"""The head without a conversation: `GET /robot`, `POST /robot` and the doctor's check."""

import time
import uuid

from device.protocol import MAX_DEGREES, Report
from lambda_function.core.bot import Bot
from lambda_function.core.change import Effect
from lambda_function.core.component import SwitchedOffError
from lambda_function.core.deadline import REQUEST_SECONDS, Deadline
from lambda_function.core.errors import BadRequestError, BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.features.head import HeadSettings
from lambda_function.features.head.moves import SIGNS, RobotError, towards
from lambda_function.features.head.robot import Robot

MAX_CLOCK_ERROR_SECONDS = 3


class HeadRoutes:
    def __init__(self, settings: HeadSettings, bot: Bot) -> None:
        self._settings, self._bot, self._name = settings, bot, settings.robot_name

    def read(self, _: Request) -> Response:
        """Ask the robot, so that both its pose and its being online are of this moment."""
        return self._respond(self._ask(self._bot.deadline(REQUEST_SECONDS)) if self._name else None)

    def move(self, request: Request) -> Response:
        fields = request.json_object()
        direction, degrees = fields.get("direction"), fields.get("degrees")
        if not (known := [name for name in SIGNS if name == direction]):
            raise BadRequestError(f"direction must be one of: {', '.join(SIGNS)}.")
        if degrees is not None and not (
            type(degrees) in (int, float) and 0 < degrees <= 2 * MAX_DEGREES
        ):
            raise BadRequestError(f"degrees must be a number above 0, up to {2 * MAX_DEGREES}.")
        if not self._name:
            raise BotError("No robot is connected. Set ROBOT_NAME.", code="not_found", status=404)
        robot = Robot(self._settings, self._bot.deadline(REQUEST_SECONDS))
        return self._respond(
            robot.move(Effect(uuid.uuid4().hex, is_new=True), towards(known[0], degrees))
        )

    def check(self, deadline: Deadline) -> str:
        if not self._name:
            raise SwitchedOffError("Run `kubifuri robot add NAME`.")
        try:
            presence = self._ask(deadline)
        except RobotError as error:
            raise BotError(
                "IoT Core or RobotTable could not be used. Check IOT_ENDPOINT."
            ) from error
        if not presence:
            raise BotError(
                f"{self._name} does not answer. On the Pi, run `journalctl -u 'kubifuri@*'`, "
                "and check that the name in robot.toml is ROBOT_NAME."
            )
        if abs(presence.clock - time.time()) > MAX_CLOCK_ERROR_SECONDS:
            raise RobotError("robot_clock")
        return f"{self._name} is online, at {presence.pose}."

    def _ask(self, deadline: Deadline) -> Report | None:
        try:
            return Robot(self._settings, deadline).ping()
        except RobotError as error:
            if error.code != "robot_offline":
                raise
            return None

    def _respond(self, report: Report | None) -> Response:
        pan, tilt = (report.pan, report.tilt) if report else (None, None)
        return respond({"name": self._name, "online": bool(report), "pan": pan, "tilt": tilt})
