"""All that an owner's Python file of tools may import from Kubifuri."""

from collections.abc import Callable, Mapping, MutableMapping
from contextvars import ContextVar
from typing import Any, TypeVar

from lambda_function.core.message import Asker, File

__all__ = ["Asker", "File", "asker", "key", "needs_approval", "read_only", "store"]

T = TypeVar("T")

APPROVAL = "kubifuri_needs_approval"
READ_ONLY = "kubifuri_read_only"

current_asker = ContextVar[Asker]("asker")
current_keys = ContextVar[Mapping[str, str]]("keys")
current_stores = ContextVar[Callable[..., MutableMapping[str, Any]]]("stores")


def asker() -> Asker:
    """Return the person for whom the tool is running. No model can choose them."""
    if not (found := current_asker.get(None)):
        raise LookupError("asker() works only inside a tool that the bot has called")
    return found


def key(name: str) -> str:
    """Return the value of `name=…` in PLUGIN_KEYS. It is struck from all that the tool returns."""
    if not (value := current_keys.get({}).get(name.lower())):
        raise LookupError(f"add {name}=KEY to PLUGIN_KEYS")
    return value


def store(name: str, *, shared: bool = False) -> MutableMapping[str, Any]:
    """Return lasting JSON values: the asker's, in a group the group's, or if shared everybody's."""
    if not (open_store := current_stores.get(None)):
        raise LookupError("store() works only inside a tool that the bot has called")
    return open_store(name, shared=shared)


def needs_approval(tool: T) -> T:
    """Have each call wait for an owner's `/approve`. It may stand above or below `@tool`."""
    return _with_mark(tool, APPROVAL)


def read_only(tool: T) -> T:
    """Say that the tool changes nothing, so that a call never needs confirming."""
    return _with_mark(tool, READ_ONLY)


def _with_mark(tool: T, mark: str) -> T:
    marked: Any = tool
    if hasattr(marked, "metadata"):
        marked.metadata = {**(marked.metadata or {}), mark: True}
    else:
        setattr(marked, mark, True)
    return tool
