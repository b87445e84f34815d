"""A stack's two tables and its bucket, in AWS or in the emulator. Items are DynamoDB JSON."""

from collections.abc import Callable, Iterator
from typing import Any

from kubifuri.aws.account import ignoring
from lambda_function.app import App
from lambda_function.core.text import digest
from lambda_function.storage.collection import Collection, collection_of
from lambda_function.storage.removal import ERASURES

Item = dict[str, Any]

SESSION_KEY = "SessionId"  # In a backup, whatever the table calls it.
PAGE_ITEMS = 100


class Stores:
    def __init__(self, client: Callable[[str], Any], environment: dict[str, str]) -> None:
        self.dynamodb, self.s3 = client("dynamodb"), client("s3")
        self.session_table = environment["SESSION_TABLE"]
        self.state_table = environment["STATE_TABLE"]
        self.bucket = environment["MEDIA_BUCKET"]
        table = self.dynamodb.describe_table(TableName=self.session_table)["Table"]
        self._key = table["KeySchema"][0]["AttributeName"]

    def sessions(self) -> Iterator[Item]:
        found = self._read("scan", TableName=self.session_table)
        return (_renamed(item, self._key, SESSION_KEY) for item in found)

    def session(self, session_id: str) -> Item | None:
        item = self._get(self.session_table, {self._key: {"S": session_id}})
        return item and _renamed(item, self._key, SESSION_KEY)

    def put_session(self, item: Item, *, replace: bool) -> None:
        self._put(self.session_table, _renamed(item, SESSION_KEY, self._key), self._key, replace)

    def records(self) -> Iterator[Item]:
        return self._read("scan", TableName=self.state_table)

    def records_of(self, session_id: str, prefix: str) -> Iterator[Item]:
        return self._read(
            "query",
            TableName=self.state_table,
            KeyConditionExpression="pk = :pk AND begins_with(sk, :sk)",
            ExpressionAttributeValues={":pk": {"S": f"session#{session_id}"}, ":sk": {"S": prefix}},
        )

    def erased_since(self, moment: float) -> set[str]:
        """Return the keys of what the bot has noted as erased."""
        found = self._read(
            "query",
            TableName=self.state_table,
            KeyConditionExpression="pk = :pk",
            ExpressionAttributeValues={":pk": {"S": ERASURES.partition}},
        )
        return {item["sk"]["S"] for item in found if float(item["at"]["N"]) >= moment}

    def record(self, like: Item) -> Item | None:
        return self._get(self.state_table, {"pk": like["pk"], "sk": like["sk"]})

    def put_record(self, item: Item, *, replace: bool) -> None:
        self._put(self.state_table, item, "pk", replace)

    def delete_record(self, item: Item) -> None:
        key = {"pk": item["pk"], "sk": item["sk"]}
        self.dynamodb.delete_item(TableName=self.state_table, Key=key)

    def files(self, prefix: str) -> Iterator[str]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix)
        yield from filter(None, pages.search("Contents[].Key"))

    def _read(self, operation: str, **request: Any) -> Iterator[Item]:
        pages = self.dynamodb.get_paginator(operation).paginate(
            ConsistentRead=True, PaginationConfig={"PageSize": PAGE_ITEMS}, **request
        )
        return (item for page in pages for item in page["Items"])

    def _get(self, table: str, key: Item) -> Item | None:
        item: Item | None = self.dynamodb.get_item(
            TableName=table, Key=key, ConsistentRead=True
        ).get("Item")
        return item

    def _put(self, table: str, item: Item, key: str, replace: bool) -> None:
        """Unless told to `replace`, leave what is there: the bot may be running."""
        if_new = {
            "ConditionExpression": "attribute_not_exists(#key)",
            "ExpressionAttributeNames": {"#key": key},
        }
        with ignoring("ConditionalCheckFailedException"):
            self.dynamodb.put_item(TableName=table, Item=item, **({} if replace else if_new))


def collection_for(item: Item) -> Collection[Any] | None:
    App.load_collections()
    return collection_of(item["pk"]["S"], item["sk"]["S"])


def folders_of(session_id: str) -> list[str]:
    """Return where the bucket has a session's pictures and its index."""
    return [f"{kind}/{digest(session_id)}/" for kind in ("pictures", "index")]


def _renamed(item: Item, old: str, new: str) -> Item:
    return {new if name == old else name: value for name, value in item.items()}
