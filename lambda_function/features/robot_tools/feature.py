"""Offers the functions that each robot announces, while it is online."""

import json
from collections.abc import Collection
from functools import partial
from typing import Any

from device.protocol import MAX_PAYLOAD_BYTES, MAX_TOOLS, MAX_TOOLS_BYTES, Kind, Status
from lambda_function.core.bot import Bot
from lambda_function.core.change import Change, Effect
from lambda_function.core.errors import MALFORMED, BadRequestError, NotStartedError, ToolError
from lambda_function.core.feature import Feature
from lambda_function.core.schemas import free_name
from lambda_function.core.text import from_json
from lambda_function.core.turn import NO_RESULT, Tool, Turn
from lambda_function.robot.client import Robot, RobotError
from lambda_function.robot.settings import RobotSettings

WAIT_SECONDS = 20
MAX_ARGUMENT_BYTES = MAX_PAYLOAD_BYTES - 400  # The rest of the command.


class RobotTools(Feature):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._settings = bot.settings.of(RobotSettings)

    def added_tools(self, turn: Turn, taken: Collection[str]) -> list[Tool]:
        used, names, found = {name.lower() for name in taken}, self._settings.names, []
        for robot in (Robot(self._settings, name, turn.deadline) for name in names):
            prefix = f"{robot.name}_" if len(names) > 1 else ""
            for name, description, schema, is_shared, only_reads in _announced(robot):
                tool = Tool(
                    partial(_call, robot.name, name, self._settings),
                    free_name(prefix + name, used),
                    description,
                    schema,
                    owners_only=not is_shared,
                    changes=not only_reads,
                    is_foreign=True,
                    is_dynamic=True,
                )
                found.append(tool)
        return found


def _announced(robot: Robot) -> list[tuple[str, str, dict[str, Any], bool, bool]]:
    """What a robot sends is not trusted to be well formed: one that is not offers nothing."""
    presence = robot.last_presence()
    if not presence or presence.status is not Status.ONLINE or not presence.tools:
        return []
    try:
        listed = from_json(presence.tools[:MAX_TOOLS_BYTES], "It")[:MAX_TOOLS]
        return [
            (
                str(e["name"]),
                str(e["description"]),
                _schema(e["parameters"]),
                e["shared"] is True,
                e.get("read_only") is True,
            )
            for e in listed
        ]
    except (BadRequestError, *MALFORMED):
        return []


def _schema(given: dict[str, Any]) -> dict[str, Any]:
    def plain(node: dict[str, Any]) -> dict[str, Any]:
        if node["type"] not in ("string", "integer", "number", "boolean", "array"):
            raise ValueError
        items = {"items": plain(node["items"])} if node["type"] == "array" else {}
        return {"type": node["type"], **items} | (
            {"enum": [*node["enum"]]} if "enum" in node else {}
        )

    return {
        "type": "object",
        "properties": {name: plain(node) for name, node in given["properties"].items()},
        "required": [str(name) for name in given["required"]],
        "additionalProperties": False,
    }


def _call(name: str, function: str, settings: RobotSettings, turn: Turn, /, **args: Any) -> Change:
    robot = Robot(settings, name, turn.deadline)
    if len(json.dumps(args)) > MAX_ARGUMENT_BYTES:
        raise ToolError(f"The arguments are longer than {MAX_ARGUMENT_BYTES:,} bytes.")

    def make(effect: Effect) -> str:
        if not effect.is_new and not effect.is_same:
            raise ToolError("Not repeated: an earlier attempt began another call in its place.")
        if effect.is_new:
            try:
                robot.need_online()
            except RobotError as error:
                raise NotStartedError(f"{error} The function was not run.") from error
        try:
            if effect.is_new:
                robot.send(effect.id, Kind.CALL, name=function, args=args)
            seconds = min(WAIT_SECONDS, effect.seconds_ago + 0.85 * turn.deadline.seconds_left)
            return robot.outcome(effect.id, seconds, effect.seconds_ago).result or NO_RESULT
        except RobotError as error:
            if error.code in ("robot_silent", "robot_unreachable"):
                raise ToolError(f"{error} Whether the function ran is not known.") from error
            raise

    return Change(f"call-{name}-{function}", args, make, resumes=True)


FEATURE = RobotTools
