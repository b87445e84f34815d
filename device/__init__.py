"""The robot's side: takes commands over MQTT, drives the servos, and reports."""

import re

NAME_PATTERN = re.compile(r"[A-Za-z0-9_-]{1,64}")  # Of a robot, and of a command or an event.
