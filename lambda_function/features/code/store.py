"""The tools that the bot has built, with every version of each, and the workshop's packages."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.core.message import Message
from lambda_function.core.records import pick
from lambda_function.features.code import CodeSettings
from lambda_function.services import clients
from lambda_function.services.dynamodb import ConditionFailedError, Write, transact
from lambda_function.storage.collection import Collection, Storage

MAX_TOOLS = 50

LONGEST_SECONDS = 110


@dataclass(frozen=True)
class Version:
    description: str
    schema: str  # As JSON.
    code: str
    test: str
    in_workshop: bool


@dataclass(frozen=True)
class BuiltTool:
    """A tool as each turn reads it, and so without its code."""

    name: str
    description: str
    schema: str
    in_workshop: bool
    version: int  # The one in use.
    latest: int
    shared: bool


@dataclass(frozen=True)
class Packages:
    """What is installed in the workshop."""

    pins: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)


# They stay until an owner deletes them.
TOOLS = Collection("tool", BuiltTool, "owners", "tools", "never", expires=False)
VERSIONS = Collection("version", Version, "owners", "tools", "never", expires=False)
PACKAGES = Collection("packages", Packages, "owners", "workshop", "never", expires=False)


class BuiltTools:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._tools, self._versions = TOOLS.of(storage), VERSIONS.of(storage)

    def all(self) -> list[BuiltTool]:
        return self._tools.all()

    def get(self, name: str) -> BuiltTool | None:
        return self._tools.get(name)

    def version(self, name: str, number: int) -> Version:
        if not (version := self._versions.get(_version_key(name, number))):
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
            if not old and len(self.all()) >= MAX_TOOLS:
                raise ToolError(
                    f"{MAX_TOOLS} tools are kept already. An owner must delete one first."
                )
            number = old.latest + 1 if old else 1
            tool = replace(old or tool, **_outline(version), version=number, latest=number)
            return self._put(tool, old) + self._versions.put(_version_key(name, number), version)

        self._storage.write_with_lock(message, "tools", plan)
        return tool

    def use(self, tool: BuiltTool, number: int) -> BuiltTool:
        return self.change(tool, version=number, **_outline(self.version(tool.name, number)))

    def change(self, tool: BuiltTool, **changes: Any) -> BuiltTool:
        changed = replace(tool, **changes)
        try:
            transact(self._put(changed, tool))
        except ConditionFailedError:
            raise ToolError(f"{tool.name} has just been changed elsewhere. Try again.") from None
        return changed

    def delete(self, name: str) -> None:
        self._tools.delete(name).apply()
        self._versions.clear(f"{name}#")

    def _put(self, tool: BuiltTool, old: BuiltTool | None) -> list[Write]:
        when = "#latest = :latest" if old else "attribute_not_exists(#pk)"
        return self._tools.put(tool.name, tool, when=when, latest=old and old.latest)


def _outline(version: Version) -> dict[str, Any]:
    return pick(version, "description", "schema", "in_workshop")


def _version_key(name: str, number: int) -> str:
    return f"{name}#{number:06d}"


class Workshop:
    def __init__(self, storage: Storage) -> None:
        self._settings, self._packages = storage.settings.of(CodeSettings), PACKAGES.of(storage)
        self.is_on = bool(self._settings.workshop_function)

    def modules(self) -> list[str]:
        """Return what a tool may import there."""
        return self._installed().modules if self.is_on else []

    def run(self, deadline: Deadline, **order: Any) -> str:
        """Carry out an order beside the installed packages, and return its output."""
        known = self._installed()
        report = self.call(deadline, pins=known.pins, **order)
        if "install" in order:
            self._keep(Packages(report["pins"], report["modules"]), known)
        return str(report["output"])

    def call(self, deadline: Deadline, **order: Any) -> dict[str, Any]:
        """Return the workshop's report, if it succeeded."""
        deadline = deadline.capped(LONGEST_SECONDS)
        payload = json.dumps(order | {"seconds": deadline.seconds_left - 1})

        def invoke() -> Any:
            client = clients.aws("lambda", self._settings.workshop_url)
            response = client.invoke(FunctionName=self._settings.workshop_function, Payload=payload)
            return json.loads(response["Payload"].read())

        try:
            report = deadline.run(invoke)
        except (BotoCoreError, ClientError, TimeoutError, ValueError) as error:
            raise ToolError("The workshop did not answer, so the outcome is not known.") from error
        if not isinstance(report, dict) or not isinstance(report.get("output"), str):
            raise ToolError("The workshop crashed, so the outcome is not known.")
        if not report.get("ok"):
            raise ToolError(report["output"])
        return report

    def _installed(self) -> Packages:
        return self._packages.get() or Packages()

    def _keep(self, new: Packages, old: Packages) -> None:
        when = "attribute_not_exists(#pk) OR #pins = :old OR #pins = :new"
        try:
            transact(self._packages.put("", new, when=when, old=old.pins, new=new.pins))
        except ConditionFailedError:
            raise ToolError("Another package was installed meanwhile. Try again.") from None
