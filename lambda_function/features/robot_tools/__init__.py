"""The functions that an owner has put on a robot, as tools."""

from lambda_function.core.settings import Settings
from lambda_function.robot.settings import RobotSettings


def is_on(settings: Settings) -> bool:
    return bool(settings.of(RobotSettings).names)
