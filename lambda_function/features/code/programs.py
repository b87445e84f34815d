"""Checks the code that a model has written, reads its schema, and makes programs of it."""

import ast
import re
import textwrap
import warnings
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.features.code.sandbox import MODULES, Program
from lambda_function.language.text_files import expand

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

KEY = "(?:key|token|secret|password|app_?id)"
PLACEHOLDER = (
    rf"(?i)(?<![a-z])(?:your|insert|replace|dummy|fake|placeholder)[_-][\w-]{{0,40}}{KEY}(?![a-z])"
    rf"|<your_key>|<[\w -]{{0,40}}[_ -]{KEY}>"
    rf"|{KEY}[_-](?:goes[_-])?here\b|\bsk-(?:x{{3}}|\.{{3}})"
)
# Any key that a model gives is made up, as it is never shown one.
NAME_OF_A_KEY = r"(?i)(?:api_?key|access_?token|auth_?token|bot_?token|client_?secret)$"

Schema = dict[str, Any]

TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
MAX_DEPTH = 8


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
    return re.sub(r"; _held\(\)|(?<!\w)_value = ", "", error)


def _mentions(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _insert(source: str, places: list[tuple[int, int]], text: str) -> str:
    lines = source.encode().split(b"\n")  # The parser counts columns in bytes.
    for number, column in sorted(places, reverse=True):
        line = lines[number - 1]
        lines[number - 1] = line[:column] + text.encode() + line[column:]
    return b"\n".join(lines).decode()


def refuse_placeholders(tree: ast.Module, label: str) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.Name | ast.Assign) and _is_placeholder(node):
            raise ToolError(
                f"Refused: {label}, line {node.lineno}, has a placeholder for a key. There are no "
                "keys for code. Use the bot's own tools, or say that this cannot be done."
            )


def _is_placeholder(node: ast.Constant | ast.Name | ast.Assign) -> bool:
    if isinstance(node, ast.Assign):
        names = [target.id for target in node.targets if isinstance(target, ast.Name)]
        is_text = isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
        return is_text and any(re.search(NAME_OF_A_KEY, name) for name in names)
    text = (
        node.id if isinstance(node, ast.Name) and node.id.isupper() else getattr(node, "value", "")
    )
    return isinstance(text, str) and bool(re.search(expand(PLACEHOLDER, text), text))


def schema_of(tree: ast.Module, name: str) -> Schema:
    found = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == name]
    if not found:
        raise ToolError(f"The code must define `def {name}(…)` at its top level.")
    for statement in tree.body:
        uses = (isinstance(n, ast.Name) and n.id == name for n in ast.walk(statement))
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef) and any(uses):
            raise ToolError(
                f"code, line {statement.lineno}, would call {name} again on every use. "
                "Calls belong in the test."
            )
    arguments = found[-1].args
    if arguments.posonlyargs or arguments.vararg or arguments.kwarg:
        raise ToolError("A tool takes named parameters only: no *args, **kwargs or /.")
    required = arguments.args[: len(arguments.args) - len(arguments.defaults)]
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    required += [parameter for parameter, default in keywords if default is None]
    properties = {}
    for parameter in [*arguments.args, *arguments.kwonlyargs]:
        try:
            properties[parameter.arg] = _schema(parameter.annotation, 0)
        except ValueError:
            raise ToolError(
                f"code, line {parameter.lineno}: give `{parameter.arg}` a type: str, int, float, "
                "bool, list[…], dict or Literal[…], or one of those | None."
            ) from None
    names = [parameter.arg for parameter in required]
    closed = {"additionalProperties": False}
    return {"type": "object", "properties": properties, "required": names, **closed}


def _schema(node: ast.expr | None, depth: int) -> Schema:
    if depth > MAX_DEPTH:
        raise ValueError
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        return _either([node.left, node.right], depth)
    inner: list[ast.expr] = []
    if isinstance(node, ast.Subscript):
        inner = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        node = node.value
    kind = str(getattr(node, "id", getattr(node, "attr", ""))).lower()
    if kind in TYPES:
        return {"type": TYPES[kind]}
    if kind in ("optional", "union") and inner:
        return _either(inner, depth)
    if kind in ("list", "sequence"):
        return {"type": "array", "items": _schema(inner[0], depth + 1) if inner else {}}
    if kind == "dict":
        return {"type": "object"}
    if kind == "any":
        return {}
    values = [each.value for each in inner if isinstance(each, ast.Constant)]
    if kind == "literal" and values and all(isinstance(value, str | int) for value in values):
        return {"enum": values}
    raise ValueError


def _either(nodes: list[ast.expr], depth: int) -> Schema:
    choices = [
        {"type": "null"} if getattr(node, "value", 0) is None else _schema(node, depth + 1)
        for node in nodes
    ]
    return {"anyOf": choices if len(choices) > 1 else [*choices, {"type": "null"}]}
