"""Gives each operation of each plugin its name as a tool."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from lambda_function.core.deadline import Deadline
from lambda_function.core.turn import Tool
from lambda_function.features.plugins import Source, cache, calls
from lambda_function.features.plugins.access import advice_on_key, web_for
from lambda_function.features.plugins.plugin import Operation, Plugin
from lambda_function.storage.tables import Storage

FIRST_WAIT_SECONDS = 3
MAX_NAME = 64


@dataclass(frozen=True)
class Loaded:
    entry: cache.Entry
    plugin: Plugin
    tools: dict[str, Operation]


def tools(storage: Storage, taken: Collection[str], deadline: Deadline) -> list[Tool]:
    patience = deadline.capped(min(FIRST_WAIT_SECONDS, deadline.seconds_left / 4))
    return [
        Tool(
            partial(calls.run, storage.settings, loaded.entry.source, operation),
            name,
            operation.description,
            operation.schema,
            owners_only=not loaded.entry.source.share,
            changes=not operation.read_only,
            needs_approval=not _is_trusted(loaded.entry.source, operation, name),
            is_added=True,
        )
        for loaded in _load(storage, taken, patience)
        for name, operation in loaded.tools.items()
    ]


def report(storage: Storage, taken: Collection[str], deadline: Deadline) -> list[dict[str, Any]]:
    """Fetch each again, and say what loaded and why the rest did not."""
    return [_describe(loaded) for loaded in _load(storage, taken, deadline, afresh=True)]


def _load(
    storage: Storage, taken: Collection[str], patience: Deadline, *, afresh: bool = False
) -> list[Loaded]:
    entries, used, found = cache.entries(storage), {name.lower() for name in taken}, []
    for entry, plugin in zip(entries, cache.load(entries, patience, afresh=afresh), strict=True):
        prefix, tools = _word(plugin.name).lower()[:20].strip("_") or "plugin", {}
        for operation in plugin.operations:
            stem = f"{prefix}_{_word(operation.id)}"[:MAX_NAME]
            name = stem = f"_{stem}"[:MAX_NAME] if stem[0].isdigit() else stem  # For Python code.
            number = 1
            while name.lower() in used:
                number += 1
                name = f"{stem[: MAX_NAME - 5]}_{number}"
            used.add(name.lower())
            tools[name] = operation
        found.append(Loaded(entry, plugin, tools))
    return found


def _is_trusted(source: Source, operation: Operation, name: str) -> bool:
    return not {"*", operation.id, name}.isdisjoint(source.trust)


def _word(text: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "_", text).strip("_")


def _describe(loaded: Loaded) -> dict[str, Any]:
    source, plugin = loaded.entry.source, loaded.plugin

    def when(name: str, operation: Operation) -> str:
        trusted = "trusted" if _is_trusted(source, operation, name) else "approval"
        return "read" if operation.read_only else trusted

    keyless = {
        advice_on_key(source, operation.server)
        for operation in plugin.operations
        if operation.key_place and not web_for(source, operation.server, loaded.entry.settings).key
    }
    known = {"*", *loaded.tools, *(operation.id for operation in plugin.operations)}
    unknown = [f"trust={name} names no operation." for name in source.trust if name not in known]
    url = urlsplit(source.location)
    nothing = "" if plugin.operations else "It has no operation that can be called."
    return {
        "source": url._replace(query="").geturl(),
        "name": plugin.name,
        "shared": source.share,
        "problem": plugin.problem or nothing,
        "tools": [
            {"name": name, "description": operation.description, "runs": when(name, operation)}
            for name, operation in loaded.tools.items()
        ],
        "notes": [*sorted(keyless), *unknown, *(f"Left out: {why}" for why in plugin.left_out)],
    }
