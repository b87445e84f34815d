"""The tools that the bot has built, with every version of each. All owners have the same ones."""

import time
from dataclasses import dataclass, replace
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.core.message import Message
from lambda_function.core.records import Record, encode
from lambda_function.services.dynamodb import ConditionFailedError, Write
from lambda_function.storage.partitions import Partition
from lambda_function.storage.tables import Storage

MAX_TOOLS = 50


@dataclass(frozen=True)
class Version(Record):
    description: str
    schema: str  # As JSON.
    code: str
    test: str
    in_workshop: bool


@dataclass(frozen=True)
class BuiltTool(Record):
    """A tool as each turn reads it, and so without its code."""

    name: str
    description: str
    schema: str
    in_workshop: bool
    version: int  # The one in use.
    latest: int
    shared: bool


class BuiltTools:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def all(self) -> list[BuiltTool]:
        return self._state.records(BuiltTool, "tool#")

    def get(self, name: str) -> BuiltTool | None:
        return self._state.record(BuiltTool, f"tool#{name}")

    def version(self, name: str, number: int) -> Version:
        if not (version := self._state.record(Version, _version_key(name, number))):
            raise ToolError(f"{name} has no version {number}.")
        return version

    def keep(self, message: Message, name: str, version: Version) -> BuiltTool:
        """Store a new version. The same text again, as from a repeated turn, makes none."""
        tool = BuiltTool(name, **_outline(version), version=0, latest=0, shared=False)

        def plan() -> list[Write]:
            nonlocal tool
            old = self.get(name)
            if old and self.version(name, old.version) == version:
                tool = old
                return []
            if not old and len(self._state.keys("tool#")) >= MAX_TOOLS:
                raise ToolError(
                    f"{MAX_TOOLS} tools are kept already. An owner must delete one first."
                )
            number = old.latest + 1 if old else 1
            tool = replace(old or tool, **_outline(version), version=number, latest=number)
            item = encode(version) | {"at": int(time.time())}
            return [self._put(tool, old), self._state.put(_version_key(name, number), item)]

        self._storage.write_in_turn(message, (self._state, "tools"), plan)
        return tool

    def use(self, tool: BuiltTool, number: int) -> BuiltTool:
        changed = replace(tool, version=number, **_outline(self.version(tool.name, number)))
        self._write(changed, tool)
        return changed

    def share(self, tool: BuiltTool, *, shared: bool) -> BuiltTool:
        self._write(changed := replace(tool, shared=shared), tool)
        return changed

    def delete(self, name: str) -> None:
        keys = [self._state.key(f"tool#{name}"), *self._state.keys(f"version#{name}#")]
        self._state.table.delete_all(keys)

    @property
    def _state(self) -> Partition:
        return self._storage.partition("tools")

    def _put(self, tool: BuiltTool, old: BuiltTool | None) -> Write:
        when = "#latest = :latest" if old else "attribute_not_exists(#pk)"
        return self._state.put(
            f"tool#{tool.name}", encode(tool), when=when, latest=old and old.latest
        )

    def _write(self, tool: BuiltTool, old: BuiltTool) -> None:
        try:
            self._put(tool, old).apply()
        except ConditionFailedError:
            raise ToolError(f"{tool.name} has just been changed elsewhere. Try again.") from None


def _outline(version: Version) -> dict[str, Any]:
    return {name: getattr(version, name) for name in ("description", "schema", "in_workshop")}


def _version_key(name: str, number: int) -> str:
    return f"version#{name}#{number:06d}"
