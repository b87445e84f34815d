"""A partition of StateTable, and JSON documents of any size inside it."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeVar

from lambda_function.core.records import FORMAT, check_format, decode
from lambda_function.core.text import to_json
from lambda_function.services.dynamodb import Item, Table, Write

PART_BYTES = 350_000
DAY_SECONDS = 86_400
REDELIVERY_DAYS = 15  # A dead-letter queue can hand a message back for 14.

T = TypeVar("T")


def days_from_now(days: float) -> int:
    return int(time.time() + days * DAY_SECONDS)


@dataclass(frozen=True)
class Partition:
    table: Table
    pk: str

    def key(self, sk: str) -> Item:
        return {"pk": self.pk, "sk": sk}

    def place(self, sk: str) -> tuple[Table, Item]:
        return self.table, self.key(sk)

    def get(self, sk: str) -> Item | None:
        item = self.table.get(self.key(sk))
        return item if item and _is_live(item) else None

    def items(self, first: str, last: str = "") -> Iterator[Item]:
        return filter(_is_live, self.table.query(self.pk, first, last))

    def record(self, kind: type[T], sk: str) -> T | None:
        item = self.get(sk)
        return _record(kind, item) if item else None

    def records(self, kind: type[T], first: str, last: str = "") -> list[T]:
        return [_record(kind, item) for item in self.items(first, last)]

    def delete(self, sk: str) -> Write:
        return self.table.delete(self.key(sk))

    def keys(self, prefix: str) -> list[Item]:
        return list(self.table.query(self.pk, prefix, keys_only=True))

    def put(self, sk: str, attributes: Item, *, when: str = "", **values: Any) -> Write:
        return self.table.put({**self.key(sk), "format": FORMAT, **attributes}, when=when, **values)

    def put_document(self, name: str, value: Any, **attributes: Any) -> list[Write]:
        """Return the writes that store `value` as JSON, in as many parts as it needs."""
        rest, parts = to_json(value), []
        while rest:
            part = rest[:PART_BYTES].encode()[:PART_BYTES].decode(errors="ignore")
            rest = rest[len(part) :]
            parts.append(part)
        return [
            self.put(f"{name}#{index:03d}", {"json": part, "parts": len(parts), **attributes})
            for index, part in enumerate(parts)
        ]

    def replace_document(self, name: str, value: Any, **attributes: Any) -> list[Write]:
        writes = self.put_document(name, value, **attributes)
        return writes + [self.table.delete(key) for key in self.keys(f"{name}#")[len(writes) :]]

    def documents(self, first: str, last: str = "") -> Iterator[tuple[str, Any]]:
        """Yield each document in that range of keys, with its name."""
        for name, group in groupby(self.items(first, last), lambda i: i["sk"].rpartition("#")[0]):
            parts = list(group)
            if len(parts) == parts[0]["parts"]:  # If not, it is being erased.
                yield name, json.loads("".join(part["json"] for part in parts))

    def document(self, name: str) -> Any:
        return next((value for _, value in self.documents(f"{name}#")), None)


def _record(kind: type[T], item: Item) -> T:
    return decode(kind, {name: item[name] for name in item.keys() - {"pk", "sk", "expires_at"}})


def _is_live(item: Item) -> bool:
    """Return whether an item has not expired. DynamoDB keeps those for up to two days more."""
    check_format(item.get("format", FORMAT))
    return bool(item.get("expires_at", float("inf")) > time.time())
