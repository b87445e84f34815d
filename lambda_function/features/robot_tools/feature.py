"""Offers the functions that each robot announces, while it is online."""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from device.protocol import MAX_PAYLOAD_BYTES, MAX_TOOLS, MAX_TOOLS_BYTES, Kind, Status
from lambda_function.core.change import Change, Effect
from lambda_function.core.component import settings_of
from lambda_function.core.errors import MALFORMED, BadRequestError, NotStartedError, ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.schemas import free_name
from lambda_function.core.text import from_json
from lambda_function.core.turn import NO_RESULT, Tool, Turn
from lambda_function.robot.client import NotSentError, Robot, RobotError
from lambda_function.robot.settings import RobotSettings

WAIT_SECONDS = 20
MAX_ARGUMENT_BYTES = MAX_PAYLOAD_BYTES - 400  # The rest of the command.


class RobotTools(Feature):
    _settings = settings_of(RobotSettings)

    def added_tools(self, turn: Turn, taken: Collection[str]) -> list[Tool]:
        used, names, found = {name.lower() for name in taken}, self._settings.names, []
        for robot in (Robot(self._settings, name, turn.deadline) for name in names):
            prefix = f"{robot.name}_" if len(names) > 1 else ""
            found += [replace(t, name=free_name(prefix + t.name, used)) for t in _announced(robot)]
        return found


def _announced(robot: Robot) -> list[Tool]:
    """What a robot sends is not trusted to be well formed: one that is not offers nothing."""
    presence = robot.last_presence()
    if not presence or presence.status is not Status.ONLINE or not presence.tools:
        return []
    try:
        return [
            Tool(
                partial(_call, robot, str(each["name"])),
                str(each["name"]) or "tool",
                str(each["description"]),
                _schema(each["parameters"]),
                owners_only=each["shared"] is not True,
                changes=each.get("read_only") is not True,
                is_foreign=True,
                is_dynamic=True,
            )
            for each in from_json(presence.tools[:MAX_TOOLS_BYTES], "It")[:MAX_TOOLS]
        ]
    except (BadRequestError, *MALFORMED):
        return []


def _schema(given: dict[str, Any]) -> dict[str, Any]:
    def plain(node: dict[str, Any]) -> dict[str, Any]:
        if node["type"] not in ("string", "integer", "number", "boolean", "array"):
            raise ValueError
        items = {"items": plain(node["items"])} if node["type"] == "array" else {}
        choices = {"enum": [*node["enum"]]} if "enum" in node else {}
        return {"type": node["type"], **items, **choices}

    return {
        "type": "object",
        "properties": {name: plain(node) for name, node in given["properties"].items()},
        "required": [str(name) for name in given["required"]],
        "additionalProperties": False,
    }


def _call(robot: Robot, function: str, turn: Turn, /, **args: Any) -> Change:
    if len(json.dumps(args)) > MAX_ARGUMENT_BYTES:
        raise ToolError(f"The arguments are longer than {MAX_ARGUMENT_BYTES:,} bytes.")

    def make(effect: Effect) -> str:
        if not effect.is_new and not effect.is_same:
            raise ToolError("Not repeated: an earlier attempt began another call in its place.")
        seconds = min(WAIT_SECONDS, effect.seconds_ago + 0.85 * turn.deadline.seconds_left)
        try:
            report = robot.carry_out(effect, Kind.CALL, seconds, name=function, args=args)
            return report.result or NO_RESULT
        except NotSentError as error:
            raise NotStartedError(f"{error} The function was not run.") from error
        except RobotError as error:
            if error.code in ("robot_silent", "robot_unreachable"):
                raise ToolError(f"{error} Whether the function ran is not known.") from error
            raise

    return Change(f"call-{robot.name}-{function}", args, make, resumes=True)
