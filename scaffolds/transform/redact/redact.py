"""Hides who an entry is about."""

import re
from typing import Any


def transform(entry: dict[str, Any]) -> dict[str, Any]:
    entry["email"] = re.sub(r"^[^@]*", "hidden", entry["email"])
    entry.pop("ip", None)
    return entry
