"""A partition of StateTable, and JSON documents of any size inside it."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self, TypeVar

from lambda_function.core.errors import SettingsError, StorageError
from lambda_function.core.settings import Settings
from lambda_function.core.text import to_json
from lambda_function.services.dynamodb import Item, Table, Write

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

FORMAT = 1
PART_BYTES = 350_000
DAY_SECONDS = 86_400

T = TypeVar("T", bound="DataclassInstance")


def days_from_now(days: float) -> int:
    return int(time.time() + days * DAY_SECONDS)


def check_format(version: int) -> None:
    if version > FORMAT:
        message = f"This data has format {version}, from a later Kubifuri. Update this one."
        raise StorageError(message, code="newer_format", status=500)


def as_record(kind: type[T], item: Item) -> T:
    """The dataclass that an item holds, beside its keys and bookkeeping."""
    return kind(**{field.name: item[field.name] for field in fields(kind)})


@dataclass(frozen=True)
class Partition:
    table: Table
    pk: str

    @classmethod
    def named(cls, settings: Settings, pk: str) -> Self:
        if not settings.state_table:
            raise SettingsError("STATE_TABLE is not set.")
        return cls(Table(settings.state_table), pk)

    @classmethod
    def of_session(cls, settings: Settings, session_id: str) -> Self:
        return cls.named(settings, f"session#{session_id}")

    def key(self, sk: str) -> Item:
        return {"pk": self.pk, "sk": sk}

    def get(self, sk: str) -> Item | None:
        item = self.table.get(self.key(sk))
        return item if item and _is_live(item) else None

    def items(self, first: str, last: str = "") -> Iterator[Item]:
        return filter(_is_live, self.table.query(self.pk, first, last))

    def keys(self, prefix: str) -> list[Item]:
        return list(self.table.query(self.pk, prefix, keys_only=True))

    def put(self, sk: str, attributes: Item, *, when: str = "", **values: Any) -> Write:
        return self.table.put({**self.key(sk), "format": FORMAT, **attributes}, when=when, **values)

    def put_document(self, name: str, value: Any, **attributes: Any) -> list[Write]:
        """The writes that store `value` as JSON, in as many parts as it needs."""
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
        """Each document in that range of keys, with its name."""
        for name, group in groupby(self.items(first, last), lambda i: i["sk"].rpartition("#")[0]):
            parts = list(group)
            if len(parts) == parts[0]["parts"]:  # If not, it is being erased.
                yield name, json.loads("".join(part["json"] for part in parts))

    def document(self, name: str) -> Any:
        return next((value for _, value in self.documents(f"{name}#")), None)


def _is_live(item: Item) -> bool:
    """DynamoDB goes on returning an expired item for up to two days."""
    check_format(item.get("format", FORMAT))
    return bool(item.get("expires_at", float("inf")) > time.time())
