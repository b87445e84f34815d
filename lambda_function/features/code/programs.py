"""Reads a model's source, and makes the programs that run it. Line numbers stay as they were."""

import ast
import re
import textwrap
import warnings
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.features.code.placeholders import refuse_placeholders
from lambda_function.features.code.sandbox import MODULES, Program

MAX_CHARACTERS = 20_000
PASSED = "The test passed."
BEFORE_THE_TEST = """
_counts = {{"calls": 0, "asserts": 0}}
_tool = {name}
def {name}(*args, **kwargs):
    _counts["calls"] += 1
    return _tool(*args, **kwargs)
def _held():
    _counts["asserts"] += 1
"""
AFTER_THE_TEST = """
if not _counts["calls"]:
    raise AssertionError("the test never called {name}")
if not _counts["asserts"]:
    raise AssertionError("no assert on a result ran and held")
_value = {passed!r}
"""


def tidy(source: str) -> str:
    """Remove the fence that models put around code, and make its line ends plain."""
    source = re.sub(r"\r\n?", "\n", source)
    if fenced := re.fullmatch(r"\s*```\w*\n(.*?)```\s*", source, re.DOTALL):
        source = fenced[1]
    return textwrap.dedent(source) if source.lstrip("\n")[:1].isspace() else source


def parse(source: str, label: str) -> ast.Module:
    if len(source) > MAX_CHARACTERS:
        raise ToolError(f"The {label} is longer than {MAX_CHARACTERS:,} characters.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A warning would quote the code in the log.
            tree = ast.parse(source)
    except SyntaxError as error:
        line = (error.text or "").strip()[:200]
        raise ToolError(f"SyntaxError: {error.msg}\n{label}, line {error.lineno}: {line}") from None
    except (ValueError, RecursionError, MemoryError):
        raise ToolError(f"The {label} cannot be read as Python.") from None
    refuse_placeholders(tree, label)
    return tree


def imports(tree: ast.Module) -> set[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append(node.module or "")
    return {name.partition(".")[0] for name in names}


def script(code: str) -> Program:
    """Make the program for `run_python`. It needs no imports, which small models forget."""
    tree = parse(code, "code")
    modules = sorted(_mentions(tree).intersection(MODULES.split(", ")))
    places = [(n.lineno, n.col_offset) for n in tree.body[-1:] if isinstance(n, ast.Expr)]
    prelude = "".join(f"import {module}\n" for module in modules)
    return Program([("", prelude), ("code", _insert(code, places, "_value = "))])


def call(name: str, code: str, arguments: dict[str, Any]) -> Program:
    return Program([("code", code), ("", f"_value = {name}(**_given)")], {"_given": arguments})


def trial(name: str, code: str, test: str) -> Program:
    """Make a program that fails unless the test really calls the tool, and an assert holds."""
    tree = parse(test, "test")
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    if name in imports(tree) or any(function.name == name for function in functions):
        raise ToolError(f"The test already has {name}. It must not import or define it.")
    ends = [
        (node.end_lineno or 0, node.end_col_offset or 0)
        for node in ast.walk(tree)
        if isinstance(node, ast.Assert) and _mentions(node.test)
    ]
    if not ends:
        raise ToolError(f"The test must call {name} and assert something about the result.")
    uncalled = [
        f.name for f in functions if f.name.startswith("test") and f.name not in _mentions(tree)
    ]
    return Program(
        [
            ("code", code),
            ("", BEFORE_THE_TEST.format(name=name)),
            ("test", _insert(test, ends, "; _held()")),
            ("", "".join(f"{function}()\n" for function in uncalled)),
            ("", AFTER_THE_TEST.format(name=name, passed=PASSED)),
        ]
    )


def as_written(error: str) -> str:
    """Return an error's quoted lines without what we put into them."""
    return error.replace("; _held()", "").replace("_value = ", "")


def _mentions(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _insert(source: str, places: list[tuple[int, int]], text: str) -> str:
    lines = source.encode().split(b"\n")  # The parser counts columns in bytes.
    for number, column in sorted(places, reverse=True):
        line = lines[number - 1]
        lines[number - 1] = line[:column] + text.encode() + line[column:]
    return b"\n".join(lines).decode()
