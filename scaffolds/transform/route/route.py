"""Sets the field that the sinks choose by. An entry with no route is a dead letter."""

from typing import Any

ROUTES = {"shop": "apps", "billing": "finance"}


def transform(entry: dict[str, Any]) -> dict[str, Any]:
    if entry["service"] not in ROUTES:
        raise ValueError(f"no route for {entry['service']}")
    entry["route"] = ROUTES[entry["service"]]
    return entry
