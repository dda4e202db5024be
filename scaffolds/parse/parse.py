"""Reads a report of fixed-width lines. Raising sets the whole file aside as a dead letter."""

from collections.abc import Iterator
from typing import Any

from headrace import File


def parse(file: File) -> Iterator[dict[str, Any]]:
    with open(file, encoding="utf-8-sig") as lines:
        if not lines.readline().startswith("STOCK"):
            raise ValueError("not a stock report")
        for line in filter(str.strip, lines):
            yield {"item": line[:12].strip(), "quantity": int(line[12:])}
