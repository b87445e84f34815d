"""Running Python, keeping it as a tool, and the workshop's packages and shell."""

import contextlib
import json
import re
from collections.abc import Collection
from functools import partial
from typing import Annotated, Any

from annotated_types import Len, MinLen

from lambda_function.coldstart.imports import ONE_IMPORTER
from lambda_function.core.bot import Bot
from lambda_function.core.change import Action, Change
from lambda_function.core.clock import Deadline
from lambda_function.core.component import SwitchedOffError, diagnostic, settings_of
from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Feature, View, command
from lambda_function.core.records import pick
from lambda_function.core.text import as_code, fenced
from lambda_function.core.turn import Arguments, Tool, Turn
from lambda_function.features.code import CodeSettings, building, programs
from lambda_function.features.code.sandbox import MODULES
from lambda_function.features.code.store import BuiltTool, BuiltTools, Workshop
from lambda_function.services.http import HttpRequest, Web

# A name, and so never an address, a path or one of pip's options.
REQUIREMENT = r"(?a)[A-Za-z0-9][\w.-]{0,99}(\[[\w,-]{1,50}\])?(==\d[\w.+!]{0,40})?"
ARCHIVE = r"(?i)\.(whl|zip|tar|t?gz|t?bz2?|t?xz|t?lz|lzma)(\[|$)"
NO_OUTPUT = "It ran, and printed nothing."
ARITHMETIC = r"[\d\s.+*/()-]+"  # It needs no programmer.
FOR_A_PLANNER = " In place of Python, say in plain words what it must do: a programmer writes it."
IN_A_TASK = (
    "For a job that may come again, build a tool with create_or_update_tool and then call it; "
    "for a one-off, use run_python. Code has no keys, files or network, and may import only "
    f"{MODULES}."
)


class Code(Feature):
    _settings = settings_of(CodeSettings)

    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._store, self._workshop = BuiltTools(bot.storage), Workshop(bot.storage)

    def tools(self, turn: Turn) -> list[Tool]:
        for_owners = partial(Tool, owners_only=True, unattended=False, for_code=False, changes=True)
        in_workshop = partial(for_owners, enabled=self._workshop.is_on, needs_approval=True)
        written = [
            Tool(self.run_python, for_code=False, runs_code=True),
            for_owners(
                self.create_or_update_tool,
                target=building.target,
                action=_building,
                offered_for="about_tools",
            ),
        ]
        for tool in written if self._settings.code_model else []:
            tool.description += FOR_A_PLANNER
            tool.prepare = partial(self._write, tool.name)
        reading = partial(Tool, enabled=bool(turn.settings.allowed_hosts), for_model=False)
        return [
            *written,
            in_workshop(self.install_package),
            in_workshop(self.run_shell, is_foreign=True),
            reading(self.http_get, is_foreign=True, proves=("look_up",)),
        ]

    def added_tools(self, turn: Turn, taken: Collection[str]) -> list[Tool]:
        return [
            Tool(
                partial(building.call, built),
                built.name,
                built.description,
                json.loads(built.schema),
                enabled=self._workshop.is_on or not built.in_workshop,
                owners_only=built.in_workshop or not built.shared,
                # The sandbox changes things only through other tools, which answer for that.
                changes=built.in_workshop,
                is_foreign=built.in_workshop,
                runs_code=not built.in_workshop,
                is_dynamic=True,
            )
            for built in self._store.all()
        ]

    def upkeep(self) -> None:
        if self._workshop.is_on:  # Or it would go inactive. One that is waking up is no fault.
            with contextlib.suppress(ToolError):
                self._workshop.call(Deadline.after(30), pins=[], command="true")

    def run_python(self, turn: Turn, code: str) -> str:
        """Run Python for exact sums and text work. You get what it prints, and its last
        expression."""
        program = programs.script(programs.tidy(code))
        return building.run(turn, program, with_tools=turn.person.is_owner) or NO_OUTPUT

    def create_or_update_tool(
        self, turn: Turn, name: str, description: Annotated[str, Len(1, 500)], code: str, test: str
    ) -> str:
        """Build a lasting tool. code: a typed Python function of that name; it may call your other
        tools as functions that return text. test: Python that calls it and asserts."""
        return building.build(turn, name, description, code, test)

    def install_package(self, turn: Turn, name: str) -> Change:
        """Install a wheel, as name or name==version, for tools that you build to import."""
        if not re.fullmatch(REQUIREMENT, name) or re.search(ARCHIVE, name):
            raise ToolError("Give a package's name, or name==version.")
        return self._order(turn, f"pip install {name}", install=name)

    def run_shell(self, turn: Turn, command: Annotated[str, MinLen(1)]) -> Change:
        """Run a shell command in the workshop, a scratch machine with none of the user's files."""
        if "\0" in command:
            raise ToolError("A command cannot hold a null character.")
        return self._order(turn, f"$ {command}", command=command)

    def http_get(self, turn: Turn, url: str) -> str:
        """Get the text at a URL on one of ALLOWED_HOSTS."""
        web = Web(turn.settings.allowed_hosts, only_allowed=True)
        reply = web.send(HttpRequest("GET", url), turn.deadline)
        if reply.status >= 300:
            raise ToolError(f"HTTP {reply.status}: {reply.text[:500]}")
        return reply.text

    def instructions(self, turn: Turn) -> list[str]:
        return [IN_A_TASK] if turn.task_id else []

    @command("tools")
    def _tools(self, turn: Turn, argument: str) -> str:
        known = {
            tool.name: tool for tool in self._store.all() if turn.person.is_owner or tool.shared
        }
        if not argument:
            lines = "\n".join(f"- {_line(tool, turn)}" for tool in known.values())
            usage = [turn.say("tools_usage")] if turn.person.is_owner and known else []
            return "\n\n".join([lines or turn.say("no_tools"), *usage])
        if not turn.person.is_owner:
            return turn.say("owners_only")
        action, *rest = argument.split()
        action, name, *more = [action, *rest] if rest else ["show", action]
        if name not in known:
            return f"{turn.say('no_such_tool')} {turn.say('tools_usage')}"
        with contextlib.suppress(ToolError):
            return _act(turn, self._store, known[name], action, "".join(more))
        return turn.say("no_such_tool")

    def overview(self, view: View) -> dict[str, Any]:
        tools = [
            pick(tool, "name", "description", "version", "shared")
            | pick(self._store.version(tool.name, tool.version), "code", "test")
            for tool in self._store.all()
        ]
        return {"tools": tools}

    def switches(self) -> list[tuple[str, str, bool]]:
        return [("workshop", "WORKSHOP", self._workshop.is_on)]

    @diagnostic("workshop")
    def _check(self, deadline: Deadline) -> str:
        if not self._workshop.is_on:
            raise SwitchedOffError(
                "Set WORKSHOP=on, with bubblewrap; in AWS, the parameter Workshop."
            )
        return f"It runs {self._workshop.call(deadline, pins=[], command='python3 -V')['output']}."

    def _order(self, turn: Turn, shown: str, **order: str) -> Change:
        def make(_: object) -> str:
            return self._workshop.run(turn.deadline, **order) or NO_OUTPUT

        return Change("workshop", {"kind": "workshop", **order}, make, shown)

    def _write(self, tool: str, turn: Turn, plan: Arguments) -> Arguments:
        with ONE_IMPORTER:
            from lambda_function.features.code.writing import write  # It needs the model's client.

        if tool == "run_python" and re.fullmatch(ARITHMETIC, str(plan.get("code"))):
            return plan
        return plan | write(turn, tool, plan, self._workshop.modules())


def _building(turn: Turn, name: str, description: str, code: str, test: str) -> Action:
    """Before a yes the code is shown whole. Afterwards `/tools` has it."""
    words = turn.say("action_build", name=as_code(name), what=as_code(description))
    return Action(words, always_asks=True, details=code)


def _act(turn: Turn, store: BuiltTools, tool: BuiltTool, action: str, number: str) -> str:
    if number and not (number.isdecimal() and len(number) < 7):
        action = ""
    match action:
        case "show":
            version = store.version(tool.name, int(number or tool.version))
            sources = [fenced(source.strip(), "python") for source in (version.code, version.test)]
            return "\n\n".join([_line(tool, turn), *sources])
        case "rollback":
            # A command that is delivered again must not go back a second version.
            wanted = int(number or tool.version - 1)
            change = Change("rollback", tool.name, lambda _: _line(store.use(tool, wanted), turn))
            return turn.tools.make_once(change).text
        case "share" if tool.in_workshop:
            return turn.say("workshop_not_shared")
        case "share" | "unshare":
            return _line(store.change(tool, shared=action == "share"), turn)
        case "delete":
            store.delete(tool.name)
            return turn.say("forgotten")
    return turn.say("tools_usage")


def _line(tool: BuiltTool, turn: Turn) -> str:
    users = turn.say("tool_shared" if tool.shared else "tool_private")
    return f"`{tool.name}` v{tool.version}/{tool.latest}, {users}: {as_code(tool.description)}"
