"""Values that JSON lacks, as the C++ writer needs them. It deals with the exact built-in types."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cache
from typing import Any

from headrace_host.errors import Refusal


def is_a(value: object, module: str, name: str) -> bool:
    """No value has a type from a module that nothing has imported."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def as_dict(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(type(value), "__dataclass_fields__"):
        fields = sys.modules["dataclasses"].fields(value)
        return {field.name: getattr(value, field.name) for field in fields}
    for method in ("model_dump", "_asdict"):
        if hasattr(type(value), method):
            return dict(getattr(value, method)())
    return None


def plain(value: Any) -> object:
    """A value that JSON has, or bytes that are JSON already."""
    if is_a(value, "enum", "Enum"):
        return as_plain(value.value)
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if is_a(value, "decimal", "Decimal"):
        return f"{value:f}".encode() if value.is_finite() else float(value)
    if is_a(value, "datetime", "date") or is_a(value, "datetime", "time"):
        return value.isoformat()
    if is_a(value, "datetime", "timedelta"):
        return value.total_seconds()
    if is_a(value, "numpy", "datetime64"):
        return None if value != value else str(value)
    if is_a(value, "numpy", "generic") or is_a(value, "numpy", "ndarray"):
        return as_plain(value.tolist())
    if isinstance(value, (bytes, bytearray, memoryview)):
        from binascii import b2a_base64

        return b2a_base64(value, newline=False).decode()
    if is_a(value, "uuid", "UUID") or is_a(value, "pathlib", "PurePath"):
        return str(value)
    for base in (int, float):
        if isinstance(value, base):
            return base(value)
    if isinstance(value, str):
        return "".join(value)
    if (members := as_dict(value)) is not None:
        return members
    if isinstance(value, Set):
        return sorted(value, key=lambda item: (type(item).__name__, item))
    if isinstance(value, (list, tuple)) or is_a(value, "collections", "deque"):
        return list(value)
    raise Refusal(
        f"the result holds a value of type {type(value).__name__}, which JSON cannot",
        "make it text, a number, a list or a dict",
    )


def as_plain(value: object) -> object:
    return plain(value) if isinstance(value, bytes) else value


def plain_key(key: Any) -> str:
    if key is None or isinstance(key, bool):
        return {None: "null", True: "true", False: "false"}[key]
    text = key if type(key) in (int, float) else plain(key)
    if isinstance(text, (list, dict)):
        raise Refusal(f"the result has a key of type {type(key).__name__}, which JSON cannot")
    return text.decode() if isinstance(text, bytes) else str(text)


def plain_output(value: Any, may_be_several: bool) -> object:
    """Text, a dict or, if it may be, an iterator of outputs."""
    if (result := settled(value)) is not value:
        return result
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, (bytes, bytearray)):
        return value.decode()
    if (members := as_dict(value)) is not None:
        return members
    if is_frame(value):
        raise Refusal(
            "the function gave a frame, but is called on one record at a time",
            "annotate its parameter, as in `rows: pa.Table`, to have it called on rows",
        )
    if may_be_several and isinstance(value, Iterable):
        return iter(value)
    raise Refusal(
        f"the function gave a value of type {type(value).__name__}, which is not a record",
        "give text, a dict, a list of those, or None to drop the record",
    )


def is_frame(value: object) -> bool:
    return (
        hasattr(type(value), "__arrow_c_stream__")
        or is_a(value, "polars", "LazyFrame")
        or is_a(value, "pandas", "DataFrame")
    )


@cache
def event_loop() -> Any:
    """One serves every call, so that the code can keep its connections."""
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


def settled(result: Any) -> Any:
    """What an `async` function has returned, or an iterator over what it yields."""
    if hasattr(type(result), "__await__"):
        return settled(event_loop().run_until_complete(result))
    return drained(result) if hasattr(type(result), "__anext__") else result


def drained(outputs: Any) -> Iterator[Any]:
    try:
        while True:
            yield event_loop().run_until_complete(anext(outputs))
    except StopAsyncIteration:
        return
