"""The plugins that are set up: their tools, and the copies that keep a turn from waiting.

Lambda freezes a thread when the turn ends. So the worker fetches what no turn waits for.
"""

import contextlib
import re
import threading
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from lambda_function.coldstart.imports import ONE_IMPORTER
from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BotError, StorageError
from lambda_function.core.jobs import Job
from lambda_function.core.records import decode, encode
from lambda_function.core.schemas import free_name
from lambda_function.core.turn import Tool
from lambda_function.features.plugins import calls
from lambda_function.features.plugins.plugin import (
    Operation,
    Plugin,
    PluginEntry,
    advice_on_key,
    entries,
    web_for,
)
from lambda_function.features.plugins.sources import Source
from lambda_function.features.plugins.store import DESCRIPTIONS
from lambda_function.services.dynamodb import transact
from lambda_function.services.queue import Queue
from lambda_function.storage.collection import Storage

FRESH_SECONDS = 600
RETRY_SECONDS = 60
FIRST_WAIT_SECONDS = 3
FETCH_SECONDS = 20
START_SECONDS = 120  # `npx` and `uvx` download the server first.
FROZEN_SECONDS = 2  # A fetch that ends this long after its deadline was frozen on its way.

_known: dict[str, Plugin] = {}
_fetches: dict[str, threading.Thread] = {}
_asked_at: dict[str, float] = {}
_lock = threading.Lock()


def load(wanted: list[PluginEntry], patience: Deadline, *, afresh: bool = False) -> list[Plugin]:
    """Return each plugin. A stale copy is used while it is fetched; a new one is waited for."""
    stale = [entry for entry in wanted if _needs_fetching(entry) or afresh]
    awaited = [e for e in stale if afresh or e.id not in _known or e.source.is_file]
    for fetch in [*map(_start_fetch, awaited)]:
        fetch.join(patience.seconds_left)
    for entry in stale:
        if _is_stale(_known.get(entry.id)):
            _fetch_later(entry)
    slow = Plugin(problem="It has not answered yet.")
    return [_known.setdefault(entry.id, slow) for entry in wanted]


def refresh(wanted: list[PluginEntry], deadline: Deadline) -> None:
    """Fetch those that are stale, and wait for them. This is the worker's job."""
    for fetch in [_start_fetch(entry) for entry in wanted if _needs_fetching(entry)]:
        fetch.join(deadline.seconds_left)


def _needs_fetching(entry: PluginEntry) -> bool:
    """Take over a newer copy from the table, if there is one, and say whether it is stale."""
    known = _known.get(entry.id)
    stored = _stored(entry) if _is_stale(known) else None
    if stored and (not known or stored.fetched_at > known.fetched_at):
        _known[entry.id] = known = stored
    return _is_stale(known)


def _is_stale(plugin: Plugin | None) -> bool:
    seconds = FRESH_SECONDS if plugin and not plugin.problem else RETRY_SECONDS
    return not plugin or time.time() - plugin.fetched_at > seconds


def _fetch_later(entry: PluginEntry) -> None:
    if time.time() - _asked_at.get(entry.id, 0) < RETRY_SECONDS:
        return
    _asked_at[entry.id] = time.time()
    try:
        Queue(entry.settings).send(Job.for_the_bot("plugins"), own_group=True)
    except BotError:
        _start_fetch(entry)


def _start_fetch(entry: PluginEntry) -> threading.Thread:
    with _lock:
        if entry.id not in _fetches or not _fetches[entry.id].is_alive():
            _fetches[entry.id] = threading.Thread(target=_fetch, args=[entry], daemon=True)
            _fetches[entry.id].start()
        return _fetches[entry.id]


def _fetch(entry: PluginEntry) -> None:
    if entry.is_mcp:
        from lambda_function.features.plugins.mcp_tools import discover
    else:
        from lambda_function.features.plugins.openapi import discover

    started, seconds = time.time(), START_SECONDS if entry.source.command else FETCH_SECONDS
    try:
        plugin = discover(entry, Deadline.after(seconds))
    except BotError as error:  # The last good copy is still the best guess.
        is_overtaken = not _needs_fetching(entry) and _known[entry.id].fetched_at > started
        if is_overtaken or time.time() > started + seconds + FROZEN_SECONDS:
            return
        problem = entry.settings.redact(str(error))[:500]
        plugin = replace(_known.get(entry.id, Plugin()), problem=problem)
    _known[entry.id] = plugin = replace(plugin, fetched_at=time.time())
    if not entry.source.is_file:
        with contextlib.suppress(StorageError):
            transact(DESCRIPTIONS.of(entry.storage).replace(entry.id, encode(plugin)))


def _stored(entry: PluginEntry) -> Plugin | None:
    with contextlib.suppress(StorageError, ValueError):  # ValueError: read while being replaced.
        if not entry.source.is_file and (fields := DESCRIPTIONS.of(entry.storage).get(entry.id)):
            return decode(Plugin, fields)
    return None


@dataclass(frozen=True)
class Loaded:
    entry: PluginEntry
    plugin: Plugin
    tools: list[tuple[str, Tool]]  # Each with its operation's id.


def tools(storage: Storage, taken: Collection[str], deadline: Deadline) -> list[Tool]:
    patience = deadline.share(1 / 4).capped(FIRST_WAIT_SECONDS)
    found = _load(storage, taken, patience, deadline.share(1 / 2))
    return [tool for loaded in found for _, tool in loaded.tools]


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
) -> Iterator[Loaded]:
    every, used = entries(storage), {name.lower() for name in taken}
    remote = [entry for entry in every if not entry.source.is_python]
    fetched = iter(load(remote, fetching, afresh=afresh))
    for entry in every:
        if entry.source.is_python:
            with ONE_IMPORTER:
                from lambda_function.features.plugins import python_tools  # It loads LangChain.

            file = python_tools.load(entry, importing)
            plugin, offered = file.plugin, list(file.tools.items())
        else:
            plugin = next(fetched)
            offered = [(each.id, _remote(entry, plugin, each)) for each in plugin.operations]
        ruled = [(id, _under_rules(entry.source, id, tool, used)) for id, tool in offered]
        yield Loaded(entry, plugin, ruled)


def _remote(entry: PluginEntry, plugin: Plugin, operation: Operation) -> Tool:
    prefix = _word(plugin.name).lower()[:20].strip("_") or "plugin"
    return Tool(
        partial(calls.run, entry, operation),
        f"{prefix}_{_word(operation.id)}",
        operation.description,
        calls.for_the_model(entry.source, operation),
        changes=not operation.read_only,
        needs_approval=True,
    )


def _under_rules(source: Source, operation_id: str, tool: Tool, used: set[str]) -> Tool:
    """Give a tool a free name, and the options of its entry."""
    name = free_name(tool.name, used)
    return replace(
        tool,
        name=name,
        owners_only=not source.share,
        needs_approval=tool.needs_approval and {"*", operation_id, name}.isdisjoint(source.trust),
        asker_approves=source.confirm,
        is_foreign=True,
        is_dynamic=True,
    )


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
    known = {"*", *(name for id, tool in loaded.tools for name in (id, tool.name))}
    is_misplaced = source.is_python and (source.server or source.user)
    notes = [
        *sorted(keyless),
        *(f"trust={name} names no operation." for name in source.trust if name not in known),
        *(f"{name} is not read here." for name in source.unread),
        *(["confirm does nothing without share."] if source.confirm and not source.share else []),
        *(["server and user are not read here."] if is_misplaced else []),
        *(f"Left out: {why}" for why in plugin.left_out),
    ]
    nothing = "" if loaded.tools else "It has no operation that can be called."
    return {
        "source": source.title,
        "name": plugin.name,
        "shared": source.share,
        "problem": plugin.problem or nothing,
        "tools": [
            {"name": tool.name, "description": tool.description, "runs": when(tool)}
            for _, tool in loaded.tools
        ],
        "notes": notes,
    }
