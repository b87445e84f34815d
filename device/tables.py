"""Reads a TOML or JSON file into dataclasses, and refuses what they have no field for."""

import json
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from device.errors import DeviceError
from device.text import decode

LARGEST = 2**31

T = TypeVar("T")


def read(path: Path) -> dict[str, Any]:
    try:
        text = decode(path.read_bytes())
        return dict(json.loads(text) if path.suffix == ".json" else tomllib.loads(text))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise DeviceError(f"{path} cannot be read: {error}") from None


def table(values: dict[str, Any], name: str) -> dict[str, Any]:
    """Take a table out of the values."""
    if not isinstance(found := values.pop(name, {}), dict):
        raise DeviceError(f"{name} must be a table, as in [{name}]")
    return found


def build(cls: type[T], values: dict[str, Any], **fixed: Any) -> T:
    """A field has the type of its default. A tuple is written as a list of strings."""
    types: dict[str, Any] = {f.name: type(f.default) for f in fields(cls) if f.name not in fixed}  # type: ignore[arg-type]
    for name, value in values.items():
        if name not in types:
            raise DeviceError(f"{name} is not a setting here; these are: {', '.join(types)}")
        if types[name] is tuple:
            if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
                raise DeviceError(f'{name} must be a list of strings, as in ["a", "b"]')
        elif type(value) is not types[name] and (type(value), types[name]) != (int, float):
            raise DeviceError(f"{name} must be of type {types[name].__name__}")
        elif type(value) in (int, float) and not abs(value) < LARGEST:  # So written for nan.
            raise DeviceError(f"{name} is out of range")
    return cls(**{name: types[name](value) for name, value in values.items()}, **fixed)
