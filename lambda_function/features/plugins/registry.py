"""Gives each operation of each plugin its name as a tool."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from lambda_function.core.deadline import Deadline
from lambda_function.core.schemas import free_name
from lambda_function.core.turn import Tool
from lambda_function.features.plugins import cache, calls
from lambda_function.features.plugins.plugin import (
    Plugin,
    PluginEntry,
    advice_on_key,
    entries,
    web_for,
)
from lambda_function.plugin import APPROVAL, READ_ONLY
from lambda_function.storage.collection import Storage

FIRST_WAIT_SECONDS = 3


@dataclass(frozen=True)
class Loaded:
    entry: PluginEntry
    plugin: Plugin
    tools: list[Tool]  # One for each operation.


def tools(storage: Storage, taken: Collection[str], deadline: Deadline) -> list[Tool]:
    patience = deadline.capped(min(FIRST_WAIT_SECONDS, deadline.seconds_left / 4))
    found = _load(storage, taken, patience, deadline.capped(deadline.seconds_left / 2))
    return [tool for loaded in found for tool in loaded.tools]


def report(storage: Storage, taken: Collection[str], deadline: Deadline) -> list[dict[str, Any]]:
    """Fetch each again, and say what loaded and why the rest did not."""
    return [_describe(each) for each in _load(storage, taken, deadline, deadline, afresh=True)]


def _load(
    storage: Storage,
    taken: Collection[str],
    fetching: Deadline,
    importing: Deadline,
    *,
    afresh: bool = False,
) -> list[Loaded]:
    every, used, found = entries(storage), {name.lower() for name in taken}, []
    remote = [entry for entry in every if not entry.source.is_python]
    fetched = iter(cache.load(remote, fetching, afresh=afresh))
    for entry in every:
        source = entry.source
        loaded = _own(entry, importing) if source.is_python else _remote(entry, next(fetched))
        for index, operation in enumerate(loaded.plugin.operations):
            name = free_name((tool := loaded.tools[index]).name, used)
            loaded.tools[index] = replace(
                tool,
                name=name,
                owners_only=not source.share,
                needs_approval=tool.needs_approval
                and {"*", operation.id, name}.isdisjoint(source.trust),
                asker_approves=source.confirm,
                is_foreign=True,
                is_dynamic=True,
            )
        found.append(loaded)
    return found


def _own(entry: PluginEntry, patience: Deadline) -> Loaded:
    from lambda_function.features.plugins import python_calls, python_files

    plugin = (file := python_files.load(entry, patience)).plugin
    found = []
    for each in plugin.operations:
        own = file.tools[each.id]
        needs_approval = python_calls.has_mark(own, APPROVAL)
        tool = Tool(
            partial(python_calls.run, entry, file.path, own),
            each.id,
            each.description,
            each.schema,
            changes=needs_approval or not python_calls.has_mark(own, READ_ONLY),
            needs_approval=needs_approval,
        )
        found.append(tool)
    return Loaded(entry, plugin, found)


def _remote(entry: PluginEntry, plugin: Plugin) -> Loaded:
    prefix = _word(plugin.name).lower()[:20].strip("_") or "plugin"
    found = [
        Tool(
            partial(calls.run, entry, each),
            f"{prefix}_{_word(each.id)}",
            each.description,
            calls.for_the_model(entry.source, each),
            changes=not each.read_only,
            needs_approval=True,
        )
        for each in plugin.operations
    ]
    return Loaded(entry, plugin, found)


def _word(text: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "_", text).strip("_")


def _describe(loaded: Loaded) -> dict[str, Any]:
    source, plugin = loaded.entry.source, loaded.plugin

    def when(tool: Tool) -> str:
        return "read" if not tool.changes else "approval" if tool.needs_approval else "trusted"

    keyless = {
        advice_on_key(source, operation.server)
        for operation in plugin.operations
        if operation.key_place and not web_for(source, operation.server, loaded.entry.settings).key
    }
    known = {"*", *(tool.name for tool in loaded.tools), *(each.id for each in plugin.operations)}
    notes = [
        *sorted(keyless),
        *(f"trust={name} names no operation." for name in source.trust if name not in known),
        *(f"{name} is not read here." for name in source.unread),
        *(["confirm does nothing without share."] if source.confirm and not source.share else []),
        *["server and user are not read here."]
        * bool(source.is_python and (source.server or source.user)),
        *(f"Left out: {why}" for why in plugin.left_out),
    ]
    nothing = "" if plugin.operations else "It has no operation that can be called."
    return {
        "source": source.title,
        "name": plugin.name,
        "shared": source.share,
        "problem": plugin.problem or nothing,
        "tools": [
            {"name": tool.name, "description": tool.description, "runs": when(tool)}
            for tool in loaded.tools
        ],
        "notes": notes,
    }
