"""DynamoDB in plain Python values, on the shared client, with errors that we can act on."""

import random
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from lambda_function.core.clock import is_abandoned
from lambda_function.core.errors import SettingsError, StorageError
from lambda_function.core.text import well_formed
from lambda_function.services import clients

Item = dict[str, Any]
T = TypeVar("T")
R = TypeVar("R")

ATTEMPTS = 10
# botocore retries throttling, but not when it or a clash is the reason for a cancelled transaction.
PASSING = {
    "TransactionConflict",
    "TransactionConflictException",
    "ThrottlingError",
    "ProvisionedThroughputExceeded",
}

FRESH_SECONDS = 2


@dataclass(frozen=True)
class _ReadAhead:
    table: str
    key: Item  # This and the item are as DynamoDB writes them.
    item: Item | None
    at: float


_read_ahead = ContextVar[dict[tuple[str, ...], _ReadAhead]]("read_ahead")


class ConditionFailedError(StorageError):
    pass


class ItemTooLargeError(StorageError):
    pass


@dataclass(frozen=True)
class Write:
    """One write, to be applied alone or inside a transaction."""

    kind: str
    request: dict[str, Any]
    refusal: Exception | None = None  # Raised if its condition fails in a transaction.

    def apply(self) -> Item:
        _outdate(self)
        return decode_item(_call(f"{self.kind.lower()}_item", self.request).get("Attributes", {}))

    def only_if(self, when: str, **values: Any) -> "Write":
        """Return a write that has no expression yet, with this condition if it is not empty."""
        condition = _expressions({"ConditionExpression": when}, values)
        return Write(self.kind, self.request | condition, self.refusal)

    def try_to_apply(self) -> bool:
        """Apply it, or return False if its condition does not hold."""
        try:
            self.apply()
        except ConditionFailedError:
            return False
        return True


@dataclass(frozen=True)
class Table:
    """In expressions, `#name` is the attribute of that name and `:name` the keyword argument."""

    name: str

    def get(self, key: Item) -> Item | None:
        if known := _fresh(self, key):
            item = known.item
        else:
            item = _call("get_item", self._at(key) | {"ConsistentRead": True}).get("Item")
        return decode_item(item) if item else None

    def query(self, pk: str, first: str = "", last: str = "", most: int = 0) -> Iterator[Item]:
        """Yield the items whose `sk` is from `first` to `last`, or else starts with `first`.

        `most` is the size of a page, for a caller that will stop early.
        """
        condition = "#pk = :pk"
        if last:
            condition += " AND #sk BETWEEN :first AND :last"
        elif first:
            condition += " AND begins_with(#sk, :first)"
        values = {"pk": pk, "first": first, "last": last}
        where = _expressions({"KeyConditionExpression": condition}, values)
        request = {"TableName": self.name, "ConsistentRead": True, **where}
        request |= {"Limit": most} if most else {}
        while True:
            page = _call("query", request)
            yield from map(decode_item, page["Items"])
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def scan(self, after: Item | None) -> tuple[list[Item], Item | None]:
        """Return one page of the whole table, and the key to go on after."""
        start = {"ExclusiveStartKey": encode_item(after)} if after else {}
        page = _call("scan", {"TableName": self.name, **start})
        last = page.get("LastEvaluatedKey")
        return [decode_item(item) for item in page["Items"]], decode_item(last) if last else None

    def scan_all(self) -> Iterator[Item]:
        items, last = self.scan(None)
        yield from items
        while last:
            items, last = self.scan(last)
            yield from items

    def put(self, item: Item, *, when: str = "", **values: Any) -> Write:
        request = {"TableName": self.name, "Item": encode_item(item)}
        return Write("Put", request).only_if(when, **values)

    def update(self, key: Item, change: str, *, when: str = "", **values: Any) -> Write:
        request = _expressions({"UpdateExpression": change, "ConditionExpression": when}, values)
        return Write("Update", self._at(key) | request)

    def delete(self, key: Item, *, when: str = "", **values: Any) -> Write:
        return Write("Delete", self._at(key)).only_if(when, **values)

    def check(self, key: Item, when: str, refusal: Exception | None, **values: Any) -> Write:
        """Return a condition for a transaction, on an item that it does not write."""
        return Write("ConditionCheck", self._at(key), refusal).only_if(when, **values)

    def delete_all(self, keys: list[Item]) -> None:
        for start in range(0, len(keys), 100):
            transact([self.delete(key) for key in keys[start : start + 100]])

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = _call("describe_table", {"TableName": self.name})["Table"]
        return description

    def _at(self, key: Item) -> dict[str, Any]:
        return {"TableName": self.name, "Key": encode_item(key)}


@contextmanager
def reading_together(wanted: list[tuple[Table, Item]]) -> Iterator[None]:
    """Read items in one call, unless an outer block has.

    Inside the block, a `get` is answered from that for a moment, or until the item is written.
    """
    found, now = _read_ahead.get({}), time.monotonic()
    missing = {_place(t, k): (t.name, encode_item(k)) for t, k in wanted if not _fresh(t, k)}
    requests: dict[str, Any] = {}
    for table, key in missing.values():
        requests.setdefault(table, {"Keys": [], "ConsistentRead": True})["Keys"].append(key)
    with suppress(SettingsError):  # Each `get` then asks for itself, and names its table's fault.
        page = _call("batch_get_item", {"RequestItems": requests}) if requests else {}
        for place, (table, key) in missing.items():
            items = page["Responses"].get(table, [])
            item = next((each for each in items if key.items() <= each.items()), None)
            if item or table not in page.get("UnprocessedKeys", {}):
                found[place] = _ReadAhead(table, key, item, now)
    token = _read_ahead.set(found)
    try:
        yield
    finally:
        _read_ahead.reset(token)
        found.clear()  # Also for an outer block: what is read later must be read anew.


def at_once(call: Callable[[T], R], every: list[T]) -> list[R]:
    """Make a call for each, so that they wait for DynamoDB together."""
    if len(every) < 2:
        return [*map(call, every)]
    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(copy_context().run, call, each) for each in every]
    return [each.result() for each in futures]


def _fresh(table: Table, key: Item) -> _ReadAhead | None:
    known = _read_ahead.get({}).get(_place(table, key))
    return known if known and time.monotonic() < known.at + FRESH_SECONDS else None


def _outdate(write: Write) -> None:
    table, written = write.request["TableName"], write.request.get("Key") or write.request["Item"]
    for place, known in [*(found := _read_ahead.get({})).items()]:
        if known.table == table and known.key.items() <= written.items():
            found.pop(place, None)


def _place(table: Table, key: Item) -> tuple[str, ...]:
    return table.name, *key.values()


def transact(writes: list[Write]) -> None:
    """Apply all of the writes or none. DynamoDB would refuse one that is there twice."""
    writes = [write for index, write in enumerate(writes) if write not in writes[:index]]
    for write in writes:
        _outdate(write)
    try:
        _call("transact_write_items", {"TransactItems": [{w.kind: w.request} for w in writes]})
    except ConditionFailedError as error:
        reasons = getattr(error.__cause__, "response", {}).get("CancellationReasons", [])
        for write, reason in zip(writes, reasons, strict=False):
            if write.refusal and reason.get("Code") == "ConditionalCheckFailed":
                raise write.refusal from None
        raise


def _expressions(expressions: dict[str, str], values: dict[str, Any]) -> dict[str, Any]:
    text = " ".join(expressions.values())
    request = {
        **expressions,
        "ExpressionAttributeNames": {name: name[1:] for name in re.findall(r"#\w+", text)},
        "ExpressionAttributeValues": {
            name: encode(values[name[1:]]) for name in set(re.findall(r":\w+", text))
        },
    }
    return {name: part for name, part in request.items() if part}


def _call(operation: str, request: dict[str, Any]) -> Any:
    attempt = 0
    while True:
        attempt += 1
        if is_abandoned():  # Its caller has reported a time-out, which must stay true.
            raise StorageError("The time for this has run out.")
        try:
            return getattr(clients.aws("dynamodb"), operation)(**request)
        except BotoCoreError as error:
            raise StorageError(f"DynamoDB could not be used: {type(error).__name__}.") from error
        except ClientError as error:
            reasons = [error.response["Error"], *error.response.get("CancellationReasons", [])]
            codes = {reason.get("Code", "") for reason in reasons}
            if attempt == ATTEMPTS or not codes & PASSING:
                raise _explain(codes, str(reasons), request) from error
        time.sleep(random.uniform(0, min(0.5, 0.02 * 2**attempt)))


def _explain(codes: set[str], reasons: str, request: dict[str, Any]) -> Exception:
    if codes & {"ConditionalCheckFailed", "ConditionalCheckFailedException"}:
        return ConditionFailedError("Another request changed this at the same moment.")
    if "Item size" in reasons:
        return ItemTooLargeError("An item would pass DynamoDB's limit of 400 KB.")
    table = request.get("TableName", "SESSION_TABLE or STATE_TABLE")
    if "ResourceNotFoundException" in codes:
        return SettingsError(f"The DynamoDB table {table} does not exist in this region.")
    if "AccessDeniedException" in codes:
        return SettingsError(f"The function's role may not use the DynamoDB table {table}.")
    return StorageError(f"DynamoDB failed: {', '.join(sorted(codes - {'None'}))}.")


def encode_item(item: Item) -> dict[str, Any]:
    return {well_formed(name): encode(value) for name, value in item.items()}


def encode(value: Any) -> dict[str, Any]:
    """Type a value for DynamoDB. boto3's serializer refuses floats, and reads back `Decimal`s."""
    match value:
        case str():
            return {"S": well_formed(value)}
        case dict():
            return {"M": encode_item(value)}
        case list():
            return {"L": [encode(item) for item in value]}
        case bool():
            return {"BOOL": value}
        case int() | float():
            return {"N": repr(value)}
        case None:
            return {"NULL": True}
    raise TypeError(f"DynamoDB cannot hold a {type(value).__name__}")


def decode_item(item: dict[str, Any]) -> Item:
    return {name: decode(value) for name, value in item.items()}


def decode(typed: dict[str, Any]) -> Any:
    [(kind, value)] = typed.items()
    match kind:
        case "M":
            return decode_item(value)
        case "L":
            return [decode(item) for item in value]
        case "N":
            return int(value) if value.lstrip("-").isdigit() else float(value)
        case "NULL":
            return None
        case "SS" | "NS" | "BS":  # Only other writers use sets, and binary, which stays Base64.
            return [decode({kind[0]: item}) for item in value]
    return value
