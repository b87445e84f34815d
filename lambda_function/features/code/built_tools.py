"""The tools that the bot has built, with every version of each. All owners have the same ones."""

import time
from dataclasses import asdict, dataclass, replace
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.core.settings import Settings
from lambda_function.services.dynamodb import ConditionFailedError, Write, transact
from lambda_function.storage.state import Partition, as_record

MAX_TOOLS = 50


@dataclass(frozen=True)
class Version:
    description: str
    schema: str  # As JSON.
    code: str
    test: str
    in_workshop: bool


@dataclass(frozen=True)
class BuiltTool:
    """What each turn reads, and so without the code."""

    name: str
    description: str
    schema: str
    in_workshop: bool
    version: int  # The one in use.
    latest: int
    shared: bool


class BuiltTools:
    def __init__(self, settings: Settings) -> None:
        self._state = Partition.named(settings, "tools")

    def all(self) -> list[BuiltTool]:
        return [as_record(BuiltTool, item) for item in self._state.items("tool#")]

    def get(self, name: str) -> BuiltTool | None:
        item = self._state.get(f"tool#{name}")
        return as_record(BuiltTool, item) if item else None

    def version(self, name: str, number: int) -> Version:
        if not (item := self._state.get(_version_key(name, number))):
            raise ToolError(f"{name} has no version {number}.")
        return as_record(Version, item)

    def keep(self, name: str, version: Version) -> BuiltTool:
        """The same text again, as from a turn that is run twice, makes no new version."""
        old = self.get(name)
        if old and self.version(name, old.version) == version:
            return old
        if not old and len(self._state.keys("tool#")) >= MAX_TOOLS:
            raise ToolError(f"{MAX_TOOLS} tools are kept already. An owner must delete one first.")
        number, shared = (old.latest + 1, old.shared) if old else (1, False)
        tool = BuiltTool(name, **_outline(version), version=number, latest=number, shared=shared)
        item = asdict(version) | {"at": int(time.time())}
        self._write(tool, old, self._state.put(_version_key(name, number), item))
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

    def _write(self, tool: BuiltTool, old: BuiltTool | None, *more: Write) -> None:
        when = "#latest = :latest" if old else "attribute_not_exists(#pk)"
        head = self._state.put(
            f"tool#{tool.name}", asdict(tool), when=when, latest=old and old.latest
        )
        try:
            transact([head, *more])
        except ConditionFailedError:
            raise ToolError(f"{tool.name} has just been changed elsewhere. Try again.") from None


def _outline(version: Version) -> dict[str, Any]:
    return {name: getattr(version, name) for name in ("description", "schema", "in_workshop")}


def _version_key(name: str, number: int) -> str:
    return f"version#{name}#{number:06d}"
