"""A plugin as it is cached: all that is needed to offer and call it, and no key."""

from dataclasses import dataclass, field
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.services.web import KeyPlace


class PluginError(ToolError):
    """Why a plugin, or one of its operations, cannot be used."""


@dataclass(frozen=True)
class Parameter:
    argument: str  # Its name in the tool's schema.
    name: str
    place: str  # path, query, header or cookie.
    style: str  # OpenAPI's, or "json".
    explode: bool


@dataclass(frozen=True)
class Operation:
    """One thing that a plugin can do. An MCP or Python tool needs only the first four fields."""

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
    deep_fields: list[str] = field(default_factory=list)  # A form's, in the style deepObject.


@dataclass(frozen=True)
class Plugin:
    name: str = ""
    operations: list[Operation] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Operations, each with the reason.
    problem: str = ""  # Why the last fetch failed.
    fetched_at: float = 0
