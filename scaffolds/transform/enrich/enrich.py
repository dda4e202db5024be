"""Adds the team that owns each entry's service."""

from typing import Any

TEAMS = {"shop": "storefront", "billing": "payments"}


def transform(entry: dict[str, Any]) -> dict[str, Any]:
    entry["team"] = TEAMS.get(entry["service"], "unknown")
    return entry
