"""Turns dataclasses into JSON values and back, for stored records and queued jobs.

A missing field takes its default, and an unknown one is ignored.
"""

from dataclasses import Field, field, fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from lambda_function.core.errors import StorageError

FORMAT = 1

T = TypeVar("T")


def not_stored(default: T) -> T:
    """Declare a field that lives only in memory."""
    return field(default=default, compare=False, metadata={"key": None})


def stored_as(key: str, **options: Any) -> Any:
    """Declare a field that has another name in storage."""
    return field(metadata={"key": key}, **options)


def check_format(version: int) -> None:
    if version > FORMAT:
        message = f"This data has format {version}, from a later Kubifuri. Update this one."
        raise StorageError(message, code="newer_format", status=500)


def encode(value: Any) -> Any:
    if isinstance(value, list):
        return [encode(item) for item in value]
    if not is_dataclass(value):
        return value
    kind: Any = type(value)
    return {key: encode(getattr(value, each.name)) for key, each in _stored(kind).items()}


def decode(record: type[T], data: dict[str, Any]) -> T:
    kind: Any = record
    check_format(data.get("format", FORMAT))
    stored, types = _stored(kind), _types(kind)
    values = {f.name: _value(types[f.name], data[key]) for key, f in stored.items() if key in data}

    return record(**values)


def pick(record: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _value(kind: Any, data: Any) -> Any:
    if get_origin(kind) is list:
        return [_value(get_args(kind)[0], item) for item in data]
    records = [each for each in (kind, *get_args(kind)) if is_dataclass(each)]
    return decode(records[0], data) if records and data is not None else data  # type: ignore[arg-type]


@cache
def _stored(kind: Any) -> dict[str, Field[Any]]:
    return {key: each for each in fields(kind) if (key := each.metadata.get("key", each.name))}


_types = cache(get_type_hints)
