"""What the gate is told of a tool's result. Policy can redact only what it sees, and by path only what has fields."""

import io
import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from enum import Enum
from types import SimpleNamespace
from typing import Any, TypeVar, cast

R = TypeVar("R")


def drained(returned: object) -> Any:
    """The items of a generator or the like, whose work is done only as they are taken. Anything else as it is."""
    return list(returned) if isinstance(returned, Iterator) and not isinstance(returned, io.IOBase) else returned


def resumed(returned: R, value: object) -> R:
    """`value`, as a generator again if `returned` was drained."""
    if isinstance(returned, Iterator) and isinstance(value, list):
        return cast(R, (item for item in value))
    return cast(R, value)


def recordable(value: object) -> Any:
    """A copy of any value that the gate can record."""
    try:
        text = json.dumps(_as_data(value, set()), ensure_ascii=False)
    except RecursionError:
        text = json.dumps(str(value), ensure_ascii=False)
    return json.loads(text.encode(errors="replace"))


def _as_data(value: Any, within: set[int]) -> object:
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if id(value) in within:
        return f"<the {type(value).__name__} around this>"
    within.add(id(value))
    try:
        if (fields := _fields(value)) is not None:
            return {_name(key): _as_data(item, within) for key, item in fields.items()}
        if isinstance(value, Sequence | Set | ValuesView) and not isinstance(value, bytes | bytearray | range):
            return [_as_data(item, within) for item in value]
        return str(value)
    finally:
        within.remove(id(value))


def _name(key: object) -> object:
    return key if key is None or isinstance(key, str | int) else str(key)


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """Those of a mapping, or the public ones that an object stores. None for one that its text stands for."""
    kind = type(value)
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return cast(dict[str, Any], value._asdict())
    standard = kind.__module__.partition(".")[0] in sys.stdlib_module_names and kind is not SimpleNamespace
    if standard or isinstance(value, type | Enum | Exception | Sequence | Set):
        return None
    if hasattr(kind, "model_dump"):  # pydantic
        dumped = value.model_dump()
        return dumped if isinstance(dumped, Mapping) else None
    slots = [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]
    names = [name for name in [*getattr(value, "__dict__", ()), *slots] if not name.startswith("_")]
    return {name: getattr(value, name) for name in names if hasattr(value, name)} or None
