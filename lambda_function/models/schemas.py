"""Tool schemas for servers that compile them into a grammar."""

from typing import Any

from lambda_function.core.text import to_json

# llama.cpp fails on a pattern that is not anchored, and unrolls a count into as many rules.
LARGEST_COUNTS = {"minLength": 500, "maxLength": 500, "minItems": 3, "maxItems": 3}
BY_NAME = ("properties", "$defs", "definitions")
INSIDE = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


def plain(schema: Any) -> Any:
    """Return the schema with those limits moved into descriptions, where a model reads them."""
    if isinstance(schema, list):
        return [plain(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    counts = [word for word, most in LARGEST_COUNTS.items() if schema.get(word, 0) > most]
    moved = [word for word in ("pattern", *counts) if word in schema]
    kept = {word: value for word, value in schema.items() if word not in moved}
    kept |= {word: plain(kept[word]) for word in INSIDE if word in kept}
    for word in kept.keys() & BY_NAME:
        kept[word] = {name: plain(each) for name, each in kept[word].items()}
    if limits := [f"{word} {to_json(schema[word])}" for word in moved]:
        kept["description"] = f"{schema.get('description', '')} ({', '.join(limits)})".lstrip()
    return kept


def closed(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return a tool's plain schema, which allows no other arguments."""
    return {**plain(parameters), "additionalProperties": False}


def response_format(actions: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the request's field that makes a reply one of these objects, given by properties."""
    choices = [
        {"type": "object", "properties": each, "required": [*each], "additionalProperties": False}
        for each in actions
    ]
    schema = {"name": "action", "schema": {"anyOf": choices}}
    return {"response_format": {"type": "json_schema", "json_schema": schema}}
