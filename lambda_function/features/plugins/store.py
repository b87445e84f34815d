"""What is stored for plugins: their descriptions, MCP sessions, and owners' tools' own values."""

import json
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any

from lambda_function.core.text import digest, to_json
from lambda_function.core.turn import Turn
from lambda_function.storage.collection import Bookkeeping, Collection

MAX_KEY_CHARACTERS = 200
MAX_VALUE_BYTES = 100_000


@dataclass(frozen=True)
class Value:
    json: str


DESCRIPTIONS = Bookkeeping(
    "", dict, "owners", "plugins", "never", expires=False, days=30, backup="no", is_large=True
)
# A session at a server may hold anything that was said, and its secrets.
MCP_SESSIONS = Bookkeeping("mcp", dict, erased="with_anything", days=7, backup="no")
VALUES = Collection("value", Value, title="values")
COMMON_VALUES = Collection("value", Value, "everybody", title="values")


class Store(MutableMapping[str, Any]):
    """JSON values by key, for one of an owner's tools."""

    def __init__(self, turn: Turn, name: str, *, shared: bool) -> None:
        self._turn, self._start = turn, f"{digest(name)[:16]}#"
        self._values = COMMON_VALUES if shared else VALUES

    def __getitem__(self, key: str) -> Any:
        if not (value := self._values.get(self._turn, self._key(key))):
            raise KeyError(key)
        return json.loads(value.json)

    def __setitem__(self, key: str, value: Any) -> None:
        text = self._turn.settings.redact(to_json(value))
        if len(text.encode()) > MAX_VALUE_BYTES:
            raise ValueError(f"a stored value may have up to {MAX_VALUE_BYTES:,} bytes as JSON")
        self._values.put(self._turn, self._key(key), Value(text))

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._values.delete(self._turn, self._key(key))

    def __iter__(self) -> Iterator[str]:
        return (key.removeprefix(self._start) for key in self._values.all(self._turn, self._start))

    def __len__(self) -> int:
        return len(self._values.all(self._turn, self._start))

    def _key(self, key: object) -> str:
        if not isinstance(key, str) or not 0 < len(key) <= MAX_KEY_CHARACTERS:
            raise ValueError(f"a stored key must be text of 1 to {MAX_KEY_CHARACTERS} characters")
        return self._start + key
