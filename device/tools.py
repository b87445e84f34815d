"""The owner's functions that run on the Pi, from the file that `tools` names in robot.toml."""

import asyncio
import inspect
import json
import logging
import runpy
import threading
import time
import traceback
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from device.config import Config
from device.errors import DeviceError
from device.protocol import MAX_TOOLS, MAX_TOOLS_BYTES, Command, Status

TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
MODULE = "robot_tools"
RESULT_CHARACTERS = 8_000

Ended = Callable[[Status, str], None]  # With the result, or why there is none.

log = logging.getLogger(__name__)


class Tools:
    def __init__(self, config: Config) -> None:
        self._path = path = str(config.file(config.tools))
        try:
            found = runpy.run_path(path, run_name=MODULE)
        except (Exception, SystemExit) as error:
            raise DeviceError(f"{path} cannot be used: {self._explain(error)}") from None
        self._functions = {
            name: each
            for name, each in found.items()
            if inspect.isfunction(each) and each.__module__ == MODULE and not name.startswith("_")
        }
        for setting in ("shared_tools", "read_only_tools"):
            if unknown := {*getattr(config, setting)} - self._functions.keys():
                raise DeviceError(f"{setting} names {min(unknown)}, which {path} does not define.")
        listed = [
            _describe(name, function)
            | {"shared": name in config.shared_tools, "read_only": name in config.read_only_tools}
            for name, function in self._functions.items()
        ]
        self.announcement = json.dumps(listed, ensure_ascii=False)
        if not 0 < len(listed) <= MAX_TOOLS or len(self.announcement.encode()) > MAX_TOOLS_BYTES:
            raise DeviceError(
                f"{path} must define 1 to {MAX_TOOLS} functions, described in "
                f"{MAX_TOOLS_BYTES:,} bytes. Start a helper's name with _."
            )
        self._one_at_a_time = threading.Lock()

    def has(self, name: str) -> bool:
        return name in self._functions

    def call(self, command: Command, ended: Ended) -> None:
        """Run it in a thread of its own, so that a slow function holds up no movement."""
        threading.Thread(target=lambda: ended(*self._run(command)), daemon=True).start()

    def _run(self, command: Command) -> tuple[Status, str]:
        if not self._one_at_a_time.acquire(timeout=max(0, command.expires_at - time.time())):
            return Status.REJECTED, "an earlier function is still running"
        try:
            result = self._functions[command.name](**command.args or {})
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
            if not isinstance(result, str):
                result = (
                    "" if result is None else json.dumps(result, ensure_ascii=False, default=str)
                )
            return Status.DONE, result[:RESULT_CHARACTERS]
        except (Exception, SystemExit) as error:
            log.exception("%s failed.", command.name)
            return Status.FAILED, self._explain(error)
        finally:
            self._one_at_a_time.release()

    def _explain(self, error: BaseException) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"line {each.lineno}: " for each in frames if each.filename == self._path]
        return f"{''.join(lines[-1:])}{type(error).__name__}: {error}"


def _describe(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    if not (description := inspect.getdoc(function)):
        raise DeviceError(f"{name} needs a docstring, which tells the model what it is for.")
    properties, required = {}, []
    for each in inspect.signature(function, eval_str=True).parameters.values():
        is_named = each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        if not is_named or not (schema := _schema(each.annotation)):
            raise DeviceError(
                f"In {name}, {each.name} needs a type: str, int, float, bool, a Literal or a list."
            )
        properties[each.name] = schema
        if each.default is each.empty:
            required.append(each.name)
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "parameters": parameters}


def _schema(kind: Any) -> dict[str, Any] | None:
    origin, inner = get_origin(kind), [each for each in get_args(kind) if each is not NoneType]
    if origin in (Union, UnionType) and len(inner) == 1:
        return _schema(inner[0])
    if origin is Literal and type(inner[0]) in TYPES:
        return {"type": TYPES[type(inner[0])], "enum": inner}
    if origin is list and (items := _schema(inner[0])):
        return {"type": "array", "items": items}
    return {"type": TYPES[kind]} if kind in TYPES else None
