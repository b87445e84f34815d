"""Tool schemas for servers that compile them into a grammar."""

from typing import Any

from lambda_function.core.text import to_json

# llama.cpp fails on a pattern that is not anchored, and unrolls a count into as many rules.
LARGEST_COUNTS = {"minLength": 500, "maxLength": 500, "minItems": 3, "maxItems": 3}
BY_NAME = ("properties", "$defs", "definitions")
INSIDE = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


def plain_schema(schema: Any) -> Any:
    """Move the limits that break a server's grammar into descriptions, where a model reads them."""
    if isinstance(schema, list):
        return [plain_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    counts = [word for word, most in LARGEST_COUNTS.items() if schema.get(word, 0) > most]
    moved = [word for word in ("pattern", *counts) if word in schema]
    kept = {word: value for word, value in schema.items() if word not in moved}
    kept |= {word: plain_schema(kept[word]) for word in INSIDE if word in kept}
    for word in kept.keys() & BY_NAME:
        kept[word] = {name: plain_schema(each) for name, each in kept[word].items()}
    if limits := [f"{word} {to_json(schema[word])}" for word in moved]:
        kept["description"] = f"{schema.get('description', '')} ({', '.join(limits)})".lstrip()
    return kept
