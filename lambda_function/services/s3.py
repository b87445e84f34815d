"""A bucket, with S3's failures in our own words."""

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
        self._call("put_object", Key=key, Body=body, ContentType=content_type)

    def get(self, key: str) -> bytes | None:
        try:
            body: bytes = clients.aws("s3").get_object(Bucket=self.name, Key=key)["Body"].read()
        except (BotoCoreError, ClientError) as error:
            if clients.error_code(error) == "NoSuchKey":
                return None
            raise StorageError(FAILURE) from error
        return body

    def times(self, prefix: str) -> dict[str, float]:
        """Return when each object under a prefix was written, by its key."""
        found: dict[str, float] = {}
        position: dict[str, str] = {}
        while True:
            page = self._call("list_objects_v2", Prefix=prefix, **position)
            found |= {e["Key"]: e["LastModified"].timestamp() for e in page.get("Contents", [])}
            if not page.get("IsTruncated"):
                return found
            position = {"ContinuationToken": page["NextContinuationToken"]}

    def delete(self, keys: list[str]) -> None:
        for start in range(0, len(keys), DELETED_AT_ONCE):
            objects = [{"Key": key} for key in keys[start : start + DELETED_AT_ONCE]]
            if self._call("delete_objects", Delete={"Objects": objects}).get("Errors"):
                raise StorageError(FAILURE)

    def _call(self, operation: str, **request: object) -> Any:
        try:
            return getattr(clients.aws("s3"), operation)(Bucket=self.name, **request)
        except (BotoCoreError, ClientError) as error:
            raise StorageError(FAILURE) from error
