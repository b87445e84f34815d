"""Hands a timer to the robot in whose room it was set, so that it rings with no network too."""

import time
import uuid
from typing import Any

from device.protocol import Kind, Speech
from lambda_function.core.clock import Deadline
from lambda_function.core.settings import Settings
from lambda_function.language.detection import Language
from lambda_function.language.spoken import sentences
from lambda_function.robot.client import Robot, RobotError
from lambda_function.robot.settings import RobotSettings

ASKING_SECONDS = 3


def start(
    settings: Settings, session_id: str, id: str, due: int, text: str, language: Language
) -> bool | None:
    """Set or move a timer. Return whether the robot has taken it, or None if it gave no answer."""
    speech = Speech(" ".join(sentences(text)), language, f"{id}-{due}")
    return _send(settings, session_id, id, speech=speech, seconds=max(0, due - time.time()))


def cancel(settings: Settings, session_id: str, id: str) -> bool:
    return bool(_send(settings, session_id, id))


def _send(settings: Settings, session_id: str, id: str, **fields: Any) -> bool | None:
    name, command_id = session_id.split(":")[1], uuid.uuid4().hex
    robot = Robot(settings.of(RobotSettings), name, Deadline.after(ASKING_SECONDS))
    try:
        robot.send(command_id, Kind.TIMER, name=id, **fields)
        robot.outcome(command_id, ASKING_SECONDS)
    except RobotError as error:
        return None if error.code in ("robot_silent", "robot_unreachable") else False
    return True
