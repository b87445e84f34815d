"""Reads a JSON or YAML document from a stranger, within limits."""

import json
import re
from typing import Any

import yaml

from device.text import decode
from lambda_function.core.errors import MALFORMED, BadRequestError
from lambda_function.core.text import MAX_JSON_DEPTH, from_json
from lambda_function.features.plugins.plugin import PluginError

MAX_BYTES = 5_000_000
MAX_EXPANDED = 10_000_000  # Characters, once aliases are written out.
NODE_CHARACTERS = 10


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads only JSON's types, as OpenAPI asks: `no`, `12:30` and `2024-01-01` are strings."""


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(0|[1-9][0-9]{0,30})",
    "float": r"-?[0-9]+\.[0-9]+([eE][-+]?[0-9]{1,2})?|-?[0-9]+[eE][-+]?[0-9]{1,2}",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def parse(raw: bytes) -> dict[str, Any]:
    if len(raw) > MAX_BYTES:
        raise PluginError("It is larger than 5 MB.")
    try:
        text = decode(raw)
        document = from_json(text, "It") if text.lstrip().startswith("{") else _from_yaml(text)
    except UnicodeError:
        raise PluginError("It is not UTF-8 text. Save it as UTF-8.") from None
    except BadRequestError as error:
        raise PluginError(str(error)) from None
    if not isinstance(document, dict):
        raise PluginError("It is neither a plugin manifest nor an OpenAPI document.")
    return document


def _from_yaml(text: str) -> Any:
    try:
        _check_size(text)
        return from_json(json.dumps(yaml.load(text, _Loader), default=str), "It")
    except (yaml.YAMLError, RecursionError, *MALFORMED) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" (line {mark.line + 1})" if mark else ""
        raise PluginError(f"It is neither valid JSON nor valid YAML{place}.") from None


def _check_size(text: str) -> None:
    """Check the size from the events alone, as building too deep a document crashes the parser."""
    total, sizes = 0, {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += NODE_CHARACTERS
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + NODE_CHARACTERS
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, MAX_EXPANDED)  # Unknown: it contains itself.
        if len(opened) > MAX_JSON_DEPTH:
            raise PluginError("It is nested too deeply.")
        if total > MAX_EXPANDED:
            raise PluginError("It is too large once its YAML aliases are written out.")
