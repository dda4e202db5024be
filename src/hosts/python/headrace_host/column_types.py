"""The column types of values that become text or numbers in JSON, such as dates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace_host import _native
from headrace_host.values import is_a, plain

Path = tuple[str | None, ...]
"""The keys that lead to a value, with None for the items of a list."""

MOST_PATHS = 10_000


def column_type(value: Any) -> str | None:
    if type(value).__name__ == "NaTType":
        return None
    if is_a(value, "datetime", "datetime"):
        return "datetime" if value.tzinfo is None else "timestamp"
    if is_a(value, "datetime", "date"):
        return "date"
    if is_a(value, "decimal", "Decimal"):
        # The scale of one value says little about that of the next run's.
        return "decimal(38,9)"
    return "binary" if isinstance(value, (bytes, bytearray)) else None


class ColumnTypes:
    def __init__(self) -> None:
        self._types: dict[Path, str] = {}
        self._has_new = False
        self._quick: dict[tuple[Path, type], Callable[[Any], object]] = {}

    def plain(self, value: Any, path: Path) -> object:
        """As `values.plain`, and notes the first type at each path."""
        if quick := self._quick.get((path, type(value))):
            return quick(value)
        if len(self._quick) < MOST_PATHS:
            found = column_type(value)
            if found is not None and path not in self._types:
                self._types[path] = found
                self._has_new = True
            is_moment = found in ("datetime", "timestamp", "date")
            self._quick[path, type(value)] = type(value).isoformat if is_moment else plain
        return plain(value)

    def take_new(self) -> str | None:
        """All the types, in the form of Messages::types, if any is new."""
        if not self._has_new:
            return None
        self._has_new = False
        tree: Any = {}
        for path, name in self._types.items():
            tree = with_type(tree, path, name)
        return _native.dumps(tree)


def with_type(tree: Any, path: Path, name: str) -> Any:
    if not path:
        return tree or name
    key, rest = path[0], path[1:]
    if key is None:
        return [with_type(tree[0] if isinstance(tree, list) else None, rest, name)]
    members = tree if isinstance(tree, dict) else {}
    members[key] = with_type(members.get(key), rest, name)
    return members
