"""Keeps the emulator's tables in SQLite, so that an answered turn survives `kill -9`.

ministack saves only at a clean stop, and in a format of its own. Here each item is written as
DynamoDB JSON before the write is acknowledged.
"""

import json
import re
import sqlite3
import time
from collections.abc import Iterator
from typing import Any

from kubifuri.stack.disk import Result, Service

# A table's name ends in random letters, which are new at each start.
KEPT_TABLE = re.compile(r"\w+-(SessionTable|StateTable)-\w+")
WRITES = {"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"}


class DurableDynamoDB:
    """Wraps ministack's handler. That never yields, so a write and its copy are one step."""

    def __init__(self, service: Service, database: sqlite3.Connection) -> None:
        self._service = service
        self._database = database
        self._key_names: dict[str, list[str]] = {}  # Of the tables that have been loaded.
        self._unsaved: list[tuple[str, str, dict[str, Any]]] = []  # Table, source and item.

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
            self._unsaved += parts
        return result

    async def save(self) -> None:
        with self._database:
            for table, source, item in self._unsaved:
                await self._copy(table, source, item)
        self._unsaved.clear()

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
            raise sqlite3.DataError(f"{action} failed for a stored record")
        answer: dict[str, Any] = json.loads(body)
        return answer


def _parts(request: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each table that a request names, with the item or key that it names there."""
    singles = [request, *(v for part in request.get("TransactItems", []) for v in part.values())]
    for table, batch in request.get("RequestItems", {}).items():
        writes = [v for part in batch for v in part.values()] if isinstance(batch, list) else [{}]
        singles += [{"TableName": table, **write} for write in writes]
    for single in singles:
        if "TableName" in single:
            yield single["TableName"], single.get("Item") or single.get("Key") or {}
