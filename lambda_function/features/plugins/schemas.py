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

    def _expand(
        self, raw: Any, depth: int, within: tuple[object, ...], is_base: bool = False
    ) -> Schema:
        """With `is_base` it stands for itself, and not for the kinds that inherit from it."""
        self._nodes += 1
        if self._nodes > MAX_NODES and depth:
            raise _TooLargeError
        reference = _table(raw).get("$ref")
        node = self.resolve(raw)
        schema = _own_keywords(node)
        if not depth or (reference and reference in within):
            return schema

        def inner(child: Any, is_base: bool = False) -> Schema:
            return self._expand(child, depth - 1, (*within, reference), is_base)

        properties = node.get("properties")
        fixed = [n for n, each in _table(properties).items() if self.resolve(each).get("readOnly")]
        if isinstance(properties, dict):
            schema["properties"] = {n: inner(p) for n, p in properties.items() if n not in fixed}
        required = [n for n in _listed(node.get("required")) if isinstance(n, str)]
        if required := [name for name in required if name not in fixed]:
            schema["required"] = list(dict.fromkeys(required))
        if "items" in node:
            schema["items"] = inner(node["items"])
        if isinstance(more := node.get("additionalProperties"), dict) or more is False:
            schema["additionalProperties"] = more and inner(more)
        # Not `oneOf`: once they are cut, the choices may overlap.
        choices = _listed(node.get("anyOf")) or _listed(node.get("oneOf"))
        if not is_base and (kinds := self._kinds(node, reference, choices)):
            return _own_keywords(node) | {
                "anyOf": [
                    _merged(schema, _tagged(self._expand(kind, depth, within, True), tag, value))
                    for tag, value, kind in kinds
                ]
            }
        if choices and not (is_base and "discriminator" in node):
            schema["anyOf"] = [inner(choice) for choice in choices]
        for part in _listed(node.get("allOf")):
            schema = _merged(inner(part, is_base or len(node["allOf"]) > 1), schema)
        return schema

    def _kinds(
        self, node: dict[str, Any], reference: str | None, choices: list[Any]
    ) -> list[tuple[str, str, Any]]:
        """Return what a discriminator chooses from: its property, that one's value and a schema."""
        given = node.get("discriminator")
        given = {"propertyName": given} if isinstance(given, str) else given  # As in 2.0.
        if not isinstance(given, dict) or not isinstance(tag := given.get("propertyName"), str):
            return []
        home = "#/definitions" if "swagger" in self._document else "#/components/schemas"
        heirs = [
            f"{home}/{name}"
            for name, each in self._target(home).items()
            if {"$ref": reference} in _listed(_table(each).get("allOf"))
        ]
        listed = [_table(each).get("$ref") for each in choices]
        if not all(isinstance(each, str) for each in listed):
            return []  # Those that are written in place have no name.
        mapping = _table(given.get("mapping"))
        kinds = {
            value: ref if "/" in str(ref) else f"{home}/{ref}" for value, ref in mapping.items()
        }
        for ref in [each for each in listed or heirs if each not in kinds.values()]:
            own = _table(self.resolve({"$ref": ref}).get("properties")).get(tag)
            match _own_keywords(self.resolve(own)).get("enum"):
                case [str() | int() as value]:
                    kinds[value] = ref
                case _:
                    kinds[str(ref).rpartition("/")[2]] = ref
        return [(tag, value, {"$ref": ref}) for value, ref in kinds.items()]


def of_arguments(given: dict[str, Any]) -> Schema:
    """Return a tool's own schema in the same plain form."""
    schema = Schemas(given).expand(given)
    kept = {name: schema[name] for name in ("properties", "required") if name in schema}
    return {"type": "object", "properties": {}} | kept


def _tagged(schema: Schema, tag: str, value: str) -> Schema:
    return _merged(
        schema, {"properties": {tag: {"type": "string", "enum": [value]}}, "required": [tag]}
    )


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
    schema |= {n: node[n] for n in COUNTS if type(node.get(n)) is int and node[n] >= 0}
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


def _table(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
