"""`GET /robot` and `POST /robot`: the head, without a conversation."""

import uuid

from device.protocol import MAX_DEGREES, PRESENCE_ID
from lambda_function.channels.api.chat import TURN_SECONDS
from lambda_function.channels.invocation import Invocation
from lambda_function.core.errors import BadRequestError, BotError
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.features.head.moves import SIGNS, towards
from lambda_function.features.head.robot import Robot, RobotError


def read(_: Request, invocation: Invocation) -> Response:
    """The robot is asked, so that both its pose and its being online are of this moment."""
    state = {"name": invocation.settings.robot_name, "online": False, "pan": None, "tilt": None}
    if not state["name"]:
        return respond(state)
    robot = Robot(invocation.settings, invocation.deadline(TURN_SECONDS))
    try:
        report = robot.ping(robot.report(PRESENCE_ID))
    except RobotError as error:
        if error.code != "robot_offline":
            raise
        return respond(state)
    return respond(state | {"online": True, "pan": report.pan, "tilt": report.tilt})


def move(request: Request, invocation: Invocation) -> Response:
    fields = request.json_object()
    direction, degrees = fields.get("direction"), fields.get("degrees")
    if not (known := [name for name in SIGNS if name == direction]):
        raise BadRequestError(f"direction must be one of: {', '.join(SIGNS)}.")
    if degrees is not None and not (
        type(degrees) in (int, float) and 0 < degrees <= 2 * MAX_DEGREES
    ):
        raise BadRequestError(f"degrees must be a number above 0, up to {2 * MAX_DEGREES}.")
    if not invocation.settings.robot_name:
        raise BotError("No robot is connected. Set ROBOT_NAME.", code="not_found", status=404)
    robot = Robot(invocation.settings, invocation.deadline(TURN_SECONDS))
    movement, command_id = towards(known[0], degrees), uuid.uuid4().hex
    robot.check_online()
    robot.send(command_id, movement)
    report = robot.outcome(command_id, movement)
    name = invocation.settings.robot_name
    return respond({"name": name, "online": True, "pan": report.pan, "tilt": report.tilt})
