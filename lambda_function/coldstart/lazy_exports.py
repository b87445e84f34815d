"""Imports a library's names when they are asked for, where it would import all at once.

These packages only gather names from their modules, hundreds in all, and a turn needs a few.
"""

import ast
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGES = {
    "langchain.agents.middleware",
    "langchain_openai",
    "langchain_openai.chat_models",
    "langgraph_sdk",
    "langsmith.types",
    "openai.types",
    "openai.types.chat",
    "openai.types.graders",
    "openai.types.responses",
    "openai.types.shared",
    "openai.types.shared_params",
}


def install() -> None:
    """Add the finder, for good: taking it away would disturb an import on another thread."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in PACKAGES else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        homes = _homes(source := ast.parse(self.get_data(self.path)))
        # A name that is a submodule's too depends on the order of the imports.
        if homes is None or homes.keys() & {p.stem for p in Path(self.path).parent.iterdir()}:
            super().exec_module(module)
            return

        def find(name: str) -> Any:
            if name in homes:
                home, original = homes[name]
                return getattr(import_module(home, self.name), original)
            if name.isidentifier() and find_spec(f"{self.name}.{name}"):
                return import_module(f"{self.name}.{name}")
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        for statement in source.body:
            match statement:
                case ast.Assign([ast.Name("__version__")], ast.Constant(version)):
                    vars(module).update(__version__=version)
        vars(module).update(__getattr__=find, __all__=list(homes))


def _homes(source: ast.Module) -> dict[str, tuple[str, str]] | None:
    """Return each name's module and its name there, or None if the package does more."""
    homes: dict[str, tuple[str, str]] = {}
    for statement in source.body:
        match statement:
            case ast.Expr(ast.Constant()) | ast.ImportFrom("__future__"):
                pass
            case ast.Assign([ast.Name("__all__" | "__version__")]):
                pass
            case ast.ImportFrom(module=str(home), names=names) if names[0].name != "*":
                home = "." * statement.level + home
                homes |= {each.asname or each.name: (home, each.name) for each in names}
            case _:
                return None
    return homes
