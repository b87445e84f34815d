"""A bucket, with S3's failures in our own words."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from lambda_function.core.errors import StorageError
from lambda_function.services import clients

DELETED_AT_ONCE = 1_000
FAILURE = "The bucket for pictures and documents could not be used."


@dataclass(frozen=True)
class Bucket:
    name: str

    def put(self, key: str, body: bytes, content_type: str) -> None:
        with _s3() as s3:
            s3.put_object(Bucket=self.name, Key=key, Body=body, ContentType=content_type)

    def get(self, key: str) -> bytes | None:
        with _s3() as s3, suppress(s3.exceptions.NoSuchKey):
            return bytes(s3.get_object(Bucket=self.name, Key=key)["Body"].read())
        return None

    def times(self, prefix: str) -> dict[str, float]:
        """Return when each object under a prefix was written, by its key."""
        with _s3() as s3:
            pages = s3.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
            objects = (each for page in pages for each in page.get("Contents", []))
            return {each["Key"]: each["LastModified"].timestamp() for each in objects}

    def delete(self, keys: list[str]) -> None:
        for start in range(0, len(keys), DELETED_AT_ONCE):
            objects = [{"Key": key} for key in keys[start : start + DELETED_AT_ONCE]]
            with _s3() as s3:
                if s3.delete_objects(Bucket=self.name, Delete={"Objects": objects}).get("Errors"):
                    raise StorageError(FAILURE)


@contextmanager
def _s3() -> Iterator[Any]:
    try:
        yield clients.aws("s3")
    except (BotoCoreError, ClientError) as error:
        raise StorageError(FAILURE) from error
