"""A plugin as it is cached: all that is needed to offer and call it, and no key."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from lambda_function.services.web import KeyPlace


@dataclass(frozen=True)
class Parameter:
    argument: str  # Its name in the tool's schema.
    name: str
    place: str  # path, query, header or cookie.
    style: str  # OpenAPI's, or "json".
    explode: bool


@dataclass(frozen=True)
class Operation:
    """An MCP tool has no method, and needs only the first four fields."""

    id: str
    description: str
    schema: dict[str, Any]
    read_only: bool
    method: str = ""
    server: str = ""
    path: str = ""
    parameters: list[Parameter] = field(default_factory=list)
    media_type: str = ""
    key_place: KeyPlace | None = None  # If the document asks for a key.

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        parameters = [Parameter(**parameter) for parameter in fields["parameters"]]
        key_place = fields["key_place"] and KeyPlace(**fields["key_place"])
        return replace(cls(**fields), parameters=parameters, key_place=key_place)


@dataclass(frozen=True)
class Plugin:
    name: str = ""
    operations: list[Operation] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Operations, each with the reason.
    problem: str = ""  # Why the last fetch failed.
    fetched_at: float = 0

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        operations = list(map(Operation.from_dict, fields["operations"]))
        return replace(cls(**fields), operations=operations)
