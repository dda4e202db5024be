"""Drops debugging entries."""

from typing import Any


def transform(entry: dict[str, Any]) -> dict[str, Any] | None:
    return None if entry["level"] == "DEBUG" else entry
