"""Keeps plugins in memory and in StateTable, so that no turn waits for a slow one.

Lambda freezes a thread when the turn ends. So the worker fetches what no turn waits for.
"""

import contextlib
import threading
import time
from dataclasses import replace

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError, StorageError
from lambda_function.core.jobs import Job
from lambda_function.core.records import decode, encode
from lambda_function.features.plugins.plugin import Plugin, PluginEntry
from lambda_function.features.plugins.store import DESCRIPTIONS
from lambda_function.services.dynamodb import transact
from lambda_function.services.queue import Queue

FRESH_SECONDS = 600
RETRY_SECONDS = 60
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
