"""Keeps the emulator's queued jobs and schedules in SQLite, so that they outlast a stop.

The Scheduler fills the queue without a request, so this reads ministack's own state, and not the
requests as `durable_tables.py` does. ministack is pinned to one version.
"""

import json
import sqlite3
import time
from typing import Any

from ministack.services import scheduler, sqs

from kubifuri.stack.disk import Result, Service

QUEUE = "-jobs.fifo"  # Not the dead letters, whose text no erase could reach.


class DurableJobs:
    """Wraps ministack's handlers for SQS and the Scheduler."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._saved: set[tuple[str, str]] | None = None  # Until what was kept has been put back.

    def wrap(self, service: Service) -> Service:
        """Return a handler that first puts back what was kept."""

        async def call(*request: Any) -> Result:
            if self._saved is None and (queue := _queue()):
                self._restore(queue)
            return await service(*request)

        return call

    def _restore(self, queue: dict[str, Any]) -> None:
        rows = self._database.execute("SELECT kind, name, job FROM jobs ORDER BY rowid").fetchall()
        for kind, name, job in rows:
            if kind == "schedule":
                scheduler._schedules[name] = json.loads(job)
            else:  # It may have been begun. But stops are not its fault, so they do not add up.
                fresh = {"receive_count": 1, "receipt_handle": None, "visible_at": 0}
                queue["messages"].append(json.loads(job) | fresh | {"enqueued_at": time.time()})
        self._saved = {(kind, name) for kind, name, _ in rows}

    async def save(self) -> None:
        saved, queue = self._saved, _queue()
        if saved is None or queue is None:
            return
        # Schedules first: one that fires meanwhile is then found in the queue.
        jobs = {("schedule", key[-1]): job for key, job in [*scheduler._schedules._data.items()]}
        jobs |= {("message", message["id"]): message for message in queue["messages"]}
        new = [(*key, json.dumps(job)) for key, job in jobs.items() if key not in saved]
        with self._database as database:
            database.executemany("INSERT INTO jobs VALUES (?, ?, ?)", new)
            database.executemany(
                "DELETE FROM jobs WHERE kind = ? AND name = ?", saved - jobs.keys()
            )
        self._saved = set(jobs)


def _queue() -> dict[str, Any] | None:
    return next((queue for queue in sqs._queues.values() if queue["name"].endswith(QUEUE)), None)
