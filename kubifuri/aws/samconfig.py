"""`samconfig.toml`, in which both `kubifuri deploy` and SAM keep a stack's place and parameters."""

import shlex
from pathlib import Path
from typing import Any

import tomlkit

from kubifuri.errors import CommandError

FILE = Path("samconfig.toml")
DEFAULT_NAME = "kubifuri"


class SamConfig:
    """One stack's part of the file. The first stack is SAM's `default` environment."""

    def __init__(self, name: str = "") -> None:
        try:
            text = FILE.read_text(encoding="utf-8-sig") if FILE.is_file() else "version = 0.1\n"
            self._document: Any = tomlkit.parse(text)
        except ValueError as error:
            raise CommandError(f"{FILE} cannot be read: {error}") from None
        first = self._values_of("default")
        self.name = name or first.get("stack_name") or DEFAULT_NAME
        names = {each: self._values_of(each).get("stack_name") for each in self._document}
        self.stack_names = [*filter(None, names.values())]
        if not self.stack_names and FILE.exists():
            self.stack_names = [self.name]
        unnamed = self.name if "stack_name" in first else "default"
        self.environment = next((each for each in names if names[each] == self.name), unnamed)
        inherited = {key: first[key] for key in ("region", "profile") if key in first}
        self.values = inherited | self._values_of(self.environment)

    @property
    def parameters(self) -> dict[str, str]:
        written = self.values.get("parameter_overrides", "")
        try:
            return assignments(
                shlex.split(written if isinstance(written, str) else " ".join(written))
            )
        except (ValueError, TypeError, CommandError):
            raise CommandError(
                f'{FILE}: write parameter_overrides as "Name=value Other=value".'
            ) from None

    def save(self, **values: str | None) -> None:
        """Write the values, and remove those that are None. All else stays, comments too."""
        table = self._document
        for key in (self.environment, "deploy", "parameters"):
            table = table.setdefault(key, tomlkit.table(is_super_table=key != "parameters"))
        for key, value in values.items():
            if value is None:
                table.pop(key, None)
            else:
                table[key] = value
        FILE.write_text(tomlkit.dumps(self._document), encoding="utf-8")
        self.values |= self._values_of(self.environment)

    def _values_of(self, environment: str) -> dict[str, Any]:
        table = self._document.unwrap().get(environment)
        try:
            parts = (
                table.get(each, {}) for each in ("global", "deploy") if isinstance(table, dict)
            )
            return {k: value for part in parts for k, value in part.get("parameters", {}).items()}
        except AttributeError:
            raise CommandError(f"{FILE}: write [{environment}.deploy.parameters].") from None


def assignments(words: list[str]) -> dict[str, str]:
    """Read `Name=value`, or SAM's longer `ParameterKey=Name,ParameterValue=value`."""
    short = [w.removeprefix("ParameterKey=").replace(",ParameterValue=", "=", 1) for w in words]
    if wrong := [word for word in short if "=" not in word]:
        raise CommandError(f"Write a parameter as Name=value, not as {wrong[0]}.")
    return {name: value for name, _, value in (word.partition("=") for word in short)}


def as_overrides(parameters: dict[str, str]) -> str:
    return " ".join(f'{name}="{value}"' for name, value in parameters.items())
