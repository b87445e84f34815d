"""A tool's arguments: their schema, and checking them against it."""

import copy
import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from lambda_function.core.errors import ToolError
from lambda_function.core.turn import UNREADABLE, Arguments, Tool

if TYPE_CHECKING:
    from pydantic import BaseModel

MAX_FAULTS = 5
MAX_NAME = 64
OPEN = {"patternProperties", "allOf", "anyOf", "oneOf", "$ref"}  # They may name more arguments.


def schema_of(tool: Tool) -> dict[str, Any]:
    """Return the JSON Schema of a tool's arguments, with the choices that it has now."""
    schema = _schema(_function(tool)) if tool.schema is None else tool.schema
    for name, values in tool.choices().items():
        properties = dict(schema["properties"])
        if values:
            argument = properties[name] = copy.deepcopy(properties[name])
            argument.get("anyOf", [argument])[0]["enum"] = values
        else:
            del properties[name]
        schema = schema | {"properties": properties}
    return schema


def free_name(wanted: str, used: set[str]) -> str:
    """Return a name that providers and Python take, and add it in lower case to `used`."""
    stem = re.sub("[^A-Za-z0-9_]+", "_", wanted)[:MAX_NAME] or "tool"
    name = stem = f"_{stem}"[:MAX_NAME] if stem[0].isdigit() else stem
    number = 1
    while name.lower() in used:
        number += 1
        name = f"{stem[: MAX_NAME - 5]}_{number}"
    used.add(name.lower())
    return name


def checked(tool: Tool, args: Arguments) -> Arguments:
    """Return the arguments as the tool takes them, or raise a `ToolError` that names each fault."""
    if UNREADABLE in args:
        raise ToolError("The arguments were not a valid JSON object. Try again.")
    # Models write null for an argument that they mean to leave out.
    required = (tool.schema or {}).get("required", ())
    args = {name: value for name, value in args.items() if value is not None or name in required}
    faults = [
        ([name], f"Input should be one of: {', '.join(values)}." if values else "Leave it out.")
        for name, values in tool.choices().items()
        if name in args and args[name] not in values
    ]
    if unknown := _unknown(tool, args):
        known = ", ".join(schema_of(tool).get("properties", {})) or "none"
        faults += [
            ([name[:60]], f"There is no such argument. It takes: {known}.") for name in unknown
        ]
    elif tool.schema is not None:
        faults += [(e.path, e.message) for e in _validator(tool.schema).iter_errors(args)]
    else:
        from pydantic import ValidationError  # The webhook does without pydantic.

        try:
            args = dict(_model(_function(tool)).model_validate(args))
        except ValidationError as error:
            found: list[Any] = error.errors()
            faults += [(e["loc"], e["msg"] + _given(e["type"], e["input"])) for e in found]
    if faults:
        lines = [f"{'.'.join(map(str, at)) or 'arguments'}: {why[:300]}" for at, why in faults]
        raise ToolError(" ".join(["The arguments do not fit the tool.", *lines[:MAX_FAULTS]]))
    return args


def _unknown(tool: Tool, args: Arguments) -> list[str]:
    """Return the names that the tool does not take. Without them, the call may mean another."""
    if tool.schema is None:
        return [name for name in args if name not in _parameters(_function(tool))]
    if tool.schema.get("additionalProperties") not in (None, False) or OPEN & tool.schema.keys():
        return []
    return [name for name in args if name not in tool.schema.get("properties", {})]


def _given(fault: str, value: object) -> str:
    return "." if fault == "missing" else f", not {str(value)[:60]!r}."


def _validator(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, validators

    # A stranger's regular expression can run for ever, so patterns are left to their server.
    return validators.extend(Draft202012Validator, {"pattern": lambda *_: ()})(schema)  # type: ignore[no-untyped-call]


def _function(tool: Tool) -> Callable[..., Any]:
    """Return what stays the same between invocations, each of which binds a method anew."""
    return getattr(tool.run, "__func__", tool.run)


@cache
def _parameters(function: Callable[..., Any]) -> dict[str, tuple[Any, Any]]:
    """Return each argument's type and its default, which is `...` if it has none."""
    return {
        name: (each.annotation, ... if each.default is each.empty else each.default)
        for name, each in inspect.signature(function, eval_str=True).parameters.items()
        if name not in ("self", "turn")
    }


@cache
def _model(function: Callable[..., Any]) -> "type[BaseModel]":
    from pydantic import create_model

    fields: dict[str, Any] = _parameters(function)
    return create_model(function.__name__, **fields)


@cache
def _schema(function: Callable[..., Any]) -> dict[str, Any]:
    schema = _model(function).model_json_schema()
    for each in (schema, *schema["properties"].values()):
        each.pop("title", None)  # It would only repeat the name, in every prompt.
    return schema
