"""Testing, keeping and calling a self-built tool."""

import builtins
import re
from dataclasses import asdict, dataclass

from lambda_function.core.change import Change
from lambda_function.core.errors import ToolError
from lambda_function.core.settings import Settings
from lambda_function.core.text import to_json
from lambda_function.core.turn import Arguments, Turn
from lambda_function.features.code import host, programs
from lambda_function.features.code.sandbox import Program
from lambda_function.features.code.signatures import schema_of
from lambda_function.features.code.store import BuiltTool, BuiltTools, Version
from lambda_function.features.code.workshop import Workshop

NAME = "[a-z][a-z0-9_]{0,47}"


@dataclass
class Builder:
    store: BuiltTools
    workshop: Workshop
    settings: Settings

    def build(self, turn: Turn, name: str, description: str, code: str, test: str) -> str:
        if why := self._refusal(turn, name):
            raise ToolError(why)
        code, test = (self.settings.redact(programs.tidy(source)) for source in (code, test))
        tree = programs.parse(code, "code")
        schema, trial = to_json(schema_of(tree, name)), programs.trial(name, code, test)
        installed = self.workshop.packages().modules if self.workshop.is_on else []
        in_workshop = not programs.imports(tree).isdisjoint(installed)
        try:
            with host.testing(turn) as held_back:
                if not self._run(turn, trial, in_workshop=in_workshop).endswith(programs.PASSED):
                    raise ToolError("The test ended early.")
        except ToolError as error:
            raise ToolError(f"{name} was not kept. {error}") from None
        version = Version(self.settings.redact(description), schema, code, test, in_workshop)
        tool = self.store.keep(turn.message, name, version)
        turn.tools.reload()
        turn.tools.wanted.insert(0, name)
        if turn.task_id:  # Or a message that was only rehearsed would pass for sent.
            turn.tools.failed_changes |= held_back
        caution = (
            f", with {', '.join(sorted(held_back))} held back and not done" if held_back else ""
        )
        return f"The test passed{caution}. {name} is kept as version {tool.version}; call it now."

    def target(self, turn: Turn, args: Arguments) -> str:
        """Return the tool that a call tried to build, unless no tool could have that name."""
        return "" if self._refusal(turn, name := str(args.get("name"))) else name

    def call(self, tool: BuiltTool, turn: Turn, /, **arguments: object) -> str | Change:
        program = programs.call(
            tool.name, self.store.version(tool.name, tool.version).code, arguments
        )

        def run(_: object = None) -> str:
            return self._run(turn, program, in_workshop=tool.in_workshop) or "It returned nothing."

        return Change("workshop", [tool.name, arguments], run) if tool.in_workshop else run()

    def _run(self, turn: Turn, program: Program, *, in_workshop: bool) -> str:
        if not in_workshop:
            return host.run(turn, program)
        try:
            return self.workshop.run(turn.deadline, **asdict(program))
        except ToolError as error:
            raise ToolError(programs.as_written(str(error))) from None

    def _refusal(self, turn: Turn, name: str) -> str:
        if not re.fullmatch(NAME, name):
            return "A name is up to 48 small letters, digits and _, and starts with a letter."
        if hasattr(builtins, name) or (name in turn.tools.all() and not self.store.get(name)):
            return f"The name {name} is taken by a built-in or a plugin. Choose another."
        return ""
