"""Keeps the emulator's tables in SQLite, so that an answered turn survives `kill -9`.

ministack saves only at a clean stop, and in a format of its own. Here each item is written as
DynamoDB JSON before the write is acknowledged.
"""

import json
import re
import sqlite3
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

from kubifuri.errors import CommandError

INVOCATIONS = "kubifuri-invocations"  # A queue, which is not kept.

Result = tuple[int, dict[str, str], bytes]
Service = Callable[[str, str, dict[str, str], bytes, dict[str, Any]], Awaitable[Result]]

FORMAT = 1
# A table's name ends in random letters, which are new at each start.
KEPT_TABLE = re.compile(r"\w+-(SessionTable|StateTable)-\w+")
WRITES = {"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"}


def open_database(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
            raise CommandError(f"{path} was written by a later Kubifuri. Update this one.")
        database.executescript(f"""
            PRAGMA secure_delete = ON;
            CREATE TABLE IF NOT EXISTS items (
                source TEXT, key TEXT, item TEXT NOT NULL, PRIMARY KEY (source, key));
            CREATE TABLE IF NOT EXISTS jobs (kind TEXT, name TEXT, job TEXT NOT NULL);
            PRAGMA user_version = {FORMAT};
        """)
    except sqlite3.DatabaseError as error:
        raise CommandError(f"{path} cannot be opened ({error}); it was left as it is.") from None
    path.chmod(0o600)
    return database


class DurableDynamoDB:
    """Wraps ministack's handler. That never yields, so a write and its copy are one step."""

    def __init__(self, service: Service, path: Path) -> None:
        self._service = service
        self._database = open_database(path)
        self._key_names: dict[str, list[str]] = {}  # Of the tables that have been loaded.

    async def __call__(
        self, method: str, path: str, headers: dict[str, str], body: bytes, query: dict[str, Any]
    ) -> Result:
        parts = [
            (table, match[1], item)
            for table, item in _parts(json.loads(body or "{}"))
            if (match := KEPT_TABLE.fullmatch(table))
        ]
        for table, source, _ in parts:
            if table not in self._key_names:
                await self._load(table, source)
        result = await self._service(method, path, headers, body, query)
        if result[0] == 200 and headers.get("x-amz-target", "").rpartition(".")[2] in WRITES:
            with self._database:
                for table, source, item in parts:
                    await self._copy(table, source, item)
        return result

    async def _load(self, table: str, source: str) -> None:
        description = await self._ask("DescribeTable", TableName=table)
        with self._database:
            self._database.execute(
                "DELETE FROM items WHERE coalesce(json_extract(item, '$.expires_at.N'),"
                " json_extract(item, '$.expireAt.N')) + 0 < ?",
                [time.time()],
            )
        for (item,) in self._database.execute("SELECT item FROM items WHERE source = ?", [source]):
            await self._ask("PutItem", TableName=table, Item=json.loads(item))
        self._key_names[table] = [k["AttributeName"] for k in description["Table"]["KeySchema"]]

    async def _copy(self, table: str, source: str, written: dict[str, Any]) -> None:
        key = {name: written[name] for name in self._key_names[table]}
        row = [source, json.dumps(key, sort_keys=True)]
        if item := (await self._ask("GetItem", TableName=table, Key=key)).get("Item"):
            text = json.dumps(item, ensure_ascii=False)
            self._database.execute("REPLACE INTO items VALUES (?, ?, ?)", [*row, text])
        else:
            self._database.execute("DELETE FROM items WHERE source = ? AND key = ?", row)

    async def _ask(self, action: str, **request: Any) -> dict[str, Any]:
        headers = {"x-amz-target": f"DynamoDB_20120810.{action}"}
        status, _, body = await self._service(
            "POST", "/", headers, json.dumps(request).encode(), {}
        )
        if status != 200:
            raise CommandError(f"{action} failed while keeping the tables on disk.")
        answer: dict[str, Any] = json.loads(body)
        return answer


def _parts(request: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each table that a request names, with the item or key that it names there."""
    singles = [request, *(v for part in request.get("TransactItems", []) for v in part.values())]
    for table, batch in request.get("RequestItems", {}).items():
        writes = [v for part in batch for v in part.values()] if isinstance(batch, list) else [{}]
        singles += [{"TableName": table, **write} for write in writes]
    for single in singles:
        if "TableName" in single:
            yield single["TableName"], single.get("Item") or single.get("Key") or {}
