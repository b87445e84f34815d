"""Turns a document's schemas into plain JSON Schema that any model's server takes."""

from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

MAX_NODES = 400
DEPTHS = (10, 6, 4, 3, 2, 1)  # A schema that is too large is cut at the next of these.
MAX_HOPS = 20
TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}


class _TooLargeError(Exception):
    pass


class Schemas:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._nodes = 0

    def resolve(self, node: Any) -> dict[str, Any]:
        """Follow `$ref`s. One that leads nowhere, or to another file, stands for anything."""
        for _ in range(MAX_HOPS):
            if not isinstance(node, dict):
                break
            if not isinstance(node.get("$ref"), str):
                return node
            beside = {name: value for name, value in node.items() if name != "$ref"}
            node = self._target(node["$ref"]) | beside
        return {}

    def expand(self, node: Any) -> Schema:
        for depth in DEPTHS:
            self._nodes = 0
            try:
                return self._expand(node, depth, ())
            except _TooLargeError:
                continue
        return self._expand(node, 0, ())

    def _target(self, reference: str) -> dict[str, Any]:
        start, *steps = unquote(reference).split("/")
        node: Any = self._document if start == "#" else {}
        for step in steps:
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            name = step.replace("~1", "/").replace("~0", "~")
            node = node.get(name) if isinstance(node, dict) else None
        return node if isinstance(node, dict) else {}

    def _expand(self, raw: Any, depth: int, within: tuple[object, ...]) -> Schema:
        self._nodes += 1
        if self._nodes > MAX_NODES and depth:
            raise _TooLargeError
        reference = raw.get("$ref") if isinstance(raw, dict) else None
        node = self.resolve(raw)
        schema = _own_keywords(node)
        if not depth or (reference and reference in within):
            return schema

        def inner(child: Any) -> Schema:
            return self._expand(child, depth - 1, (*within, reference))

        if isinstance(properties := node.get("properties"), dict):
            fixed = [name for name in properties if self.resolve(properties[name]).get("readOnly")]
            schema["properties"] = {n: inner(p) for n, p in properties.items() if n not in fixed}
            required = [name for name in _listed(node.get("required")) if name not in fixed]
        else:
            required = _listed(node.get("required"))
        if required := [name for name in required if isinstance(name, str)]:
            schema["required"] = list(dict.fromkeys(required))
        if "items" in node:
            schema["items"] = inner(node["items"])
        if isinstance(more := node.get("additionalProperties"), dict) or more is False:
            schema["additionalProperties"] = more and inner(more)
        # Not `oneOf`: once they are cut, the choices may overlap.
        if choices := _listed(node.get("anyOf")) or _listed(node.get("oneOf")):
            schema["anyOf"] = [inner(choice) for choice in choices]
        for part in _listed(node.get("allOf")):
            schema = _merged(inner(part), schema)
        return schema


def _own_keywords(node: dict[str, Any]) -> Schema:
    """Return the keywords that we know, where their values are of the right kind."""
    schema: Schema = {}
    named = node.get("type") or ("object" if "properties" in node else None)
    types = [name for name in _listed(named) or [named] if name in TYPES]
    if types and node.get("nullable") is True:
        types.append("null")
    if types := list(dict.fromkeys(types)):
        schema["type"] = types if len(types) > 1 else types[0]
    if "array" in types:
        schema["items"] = {}  # OpenAI refuses an array without.
    for name in ("description", "format", "pattern"):
        if isinstance(node.get(name), str):
            schema[name] = node[name][:500]
    if choices := [node["const"]] if "const" in node else _listed(node.get("enum")):
        # In YAML, `enum: [1, 2]` for a string is a common slip.
        choices = [str(c) if types == ["string"] and _is_number(c) else c for c in choices]
        schema |= {"enum": choices} if len(str(choices)) <= 5_000 else {}
    if isinstance(node.get("default"), str | int | float):
        schema["default"] = node["default"]
    schema |= {name: node[name] for name in COUNTS if type(node.get(name)) is int}
    for bound, exclusive in BOUNDS.items():
        if _is_number(node.get(exclusive)):
            schema[exclusive] = node[exclusive]
        if _is_number(node.get(bound)):
            schema[exclusive if node.get(exclusive) is True else bound] = node[bound]
    return schema


def _merged(base: Schema, more: Schema) -> Schema:
    schema = base | more
    if "properties" in base and "properties" in more:
        schema["properties"] = base["properties"] | more["properties"]
        schema.pop("additionalProperties", None)
    if "required" in base and "required" in more:
        schema["required"] = list(dict.fromkeys(base["required"] + more["required"]))
    return schema


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
