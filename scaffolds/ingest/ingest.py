"""Pulls orders a page at a time. Each run goes on from the cursor of the last page committed."""

from collections.abc import Iterator
from typing import Any

from headrace import Page


def orders(cursor: int | None) -> Iterator[Page]:
    last_id = cursor or 0
    while page := _fetch_page(after=last_id):
        last_id = page[-1]["id"]
        yield Page(page, cursor=last_id)


def _fetch_page(after: int) -> list[dict[str, Any]]:
    """Made-up orders. Call your service here."""
    return [{"id": number, "total": 10 * number} for number in range(1, 6) if number > after][:2]
