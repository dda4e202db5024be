"""Gives each entry the shape that its destination expects."""

from typing import Any


def transform(entry: dict[str, Any]) -> dict[str, Any]:
    line = f"{entry['level']} {entry['service']}: {entry['message']}"
    return {"id": entry["id"], "line": line}
