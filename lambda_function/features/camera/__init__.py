"""The robot's camera: taking a photo, and following a face."""

from dataclasses import dataclass

from lambda_function.core import parsers
from lambda_function.core.settings import Settings, setting
from lambda_function.robot.settings import RobotSettings


@dataclass(frozen=True)
class CameraSettings:
    camera_access: str = setting("owners", parsers.choice("owners", "everyone"))


SETTINGS = CameraSettings
TOOLS = ("take_photo", "follow_face")


def is_on(settings: Settings) -> bool:
    return bool(settings.of(RobotSettings).names)
