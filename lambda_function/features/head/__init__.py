"""The robot's pan/tilt head, and its voice."""

from lambda_function.robot.settings import RobotSettings

SETTINGS = RobotSettings
