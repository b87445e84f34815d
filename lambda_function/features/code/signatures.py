"""A function's signature as a tool's schema, read without running anything."""

import ast
from typing import Any

from lambda_function.core.errors import ToolError

Schema = dict[str, Any]

TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
MAX_DEPTH = 8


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
