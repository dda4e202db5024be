"""A cursor that follows a column, and remembers the rows within its look-back."""

from __future__ import annotations

import re
from collections import Counter
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from hashlib import blake2b
from operator import itemgetter
from typing import Any

from headrace_host import _native, frames
from headrace_host.errors import Refusal
from headrace_host.values import as_dict, is_frame

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
NUMBER = re.compile(r"-?\d+(\.\d+)?")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
FIRST_PRUNING = 100_000

LookBack = Decimal | timedelta | None


def parse_look_back(text: str) -> LookBack:
    if not text:
        return None
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)?", text.strip().lower())
    if match is None:
        raise Refusal(f"`look_back` must be a number or a time such as 10m or 3d, not `{text}`")
    return timedelta(seconds=float(match[1]) * SECONDS[match[2]]) if match[2] else Decimal(match[1])


def typed(value: Any) -> Any:
    """The number or time that text spells. Other text has no order that we could trust."""
    if not isinstance(value, str):
        return value
    if NUMBER.fullmatch(value):
        return Decimal(value)
    if ISO_DATE.fullmatch(value):
        return date.fromisoformat(value)
    return datetime.fromisoformat(value.replace("Z", "+00:00"))


def order_of(value: Any) -> Any:
    value = typed(value)
    if not isinstance(value, date):
        return value
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def comparable(value: Any) -> Any:
    """The same for a row whatever its neighbours, which in a frame decide its types and fields."""
    if isinstance(value, dict):
        members = ((str(key), comparable(item)) for key, item in value.items())
        return {key: item for key, item in sorted(members, key=itemgetter(0)) if item is not None}
    if isinstance(value, float):
        return int(value) if value.is_integer() else None if value != value else repr(value)
    return [comparable(item) for item in value] if isinstance(value, list) else value


def earlier_text(text: str, amount: timedelta) -> str:
    """Keeps the fraction and the zone as they are spelt, and so goes back by whole units."""
    found = re.match(r"\d{4}-\d\d-\d\d(.\d\d:\d\d(:\d\d)?)?", text)
    if found is None:
        raise Refusal(f"`look_back` needs times such as 2027-01-02T03:04:05, not {text!r}")
    unit = timedelta(seconds=1 if found[2] else 60 if found[1] else 86400)
    earlier = datetime.fromisoformat(found[0]) + -amount // unit * unit
    return earlier.isoformat(text[10:11] or "T")[: found.end()] + text[found.end() :]


class ColumnCursor:
    def __init__(self, column: str, look_back: LookBack, stored: dict[str, Any] | None) -> None:
        self.column = column
        self.look_back = look_back
        # All rows before this are taken to have been delivered.
        self.start: Any = stored["start"] if stored else None
        self._start_order = order_of(self.start)
        self._largest: Any = None
        self._largest_order: Any = None
        rows = stored["rows"] if stored else []
        # By fingerprint: how often each row from `start` on has been delivered, and its value.
        self._delivered = Counter({fingerprint: count for fingerprint, count, _ in rows})
        self._values = {fingerprint: value for fingerprint, _, value in rows}
        self._pulled: Counter[str] = Counter()
        self._prune_at = FIRST_PRUNING
        self._too_old = 0

    def keep_new(self, output: Any) -> Any:
        if type(output) is not dict and is_frame(output):
            import pyarrow

            table = frames.as_table(frames.exportable(output))
            rows = (row for batch in table.to_batches(10_000) for row in batch.to_pylist())
            return table.filter(pyarrow.array(map(self._is_new, rows), pyarrow.bool_()))
        record = _native.loads(output) if isinstance(output, str) else as_dict(output)
        return output if output is not None and self._is_new(record or {}) else None

    def finish(self) -> dict[str, Any]:
        if self._too_old:
            print(f"left out {self._too_old:,} rows whose `{self.column}` is before {self.start}")
        start = self._next_start()
        counts = self._delivered | self._pulled
        floor = order_of(start)
        rows = [
            [fingerprint, counts[fingerprint], value]
            for fingerprint, value in sorted(self._values.items())
            if order_of(value) >= floor
        ]
        return {"start": start, "rows": rows}

    def _is_new(self, record: dict[str, Any]) -> bool:
        value = record.get(self.column)
        if value is None or value != value:
            raise Refusal(f"a row has no value in `{self.column}`, which is the `cursor_column`")
        try:
            order = order_of(value)
            if self.start is not None and order < self._start_order:
                self._too_old += 1
                return False
            if self._largest is None or order > self._largest_order:
                self._largest, self._largest_order = value, order
        except (TypeError, ValueError):
            raise Refusal(
                f"`{self.column}` holds {value!r}, which has no place in its order",
                "a `cursor_column` has numbers or ISO 8601 times; convert it, or yield Pages",
            ) from None
        text = _native.dumps(comparable(record))
        fingerprint = blake2b(text.encode(), digest_size=10).hexdigest()
        self._pulled[fingerprint] += 1
        self._values[fingerprint] = value
        is_new = self._pulled[fingerprint] > self._delivered[fingerprint]
        if len(self._values) > self._prune_at:
            self._prune()
        return is_new

    def _prune(self) -> None:
        floor = order_of(self._next_start())
        for fingerprint, value in list(self._values.items()):
            if order_of(value) < floor and fingerprint not in self._delivered:
                del self._values[fingerprint], self._pulled[fingerprint]
        self._prune_at = max(FIRST_PRUNING, 2 * len(self._values))

    def _next_start(self) -> Any:
        if self._largest is None:
            return self.start
        start = self._largest if self.look_back is None else self._looked_back(self._largest)
        return start if self.start is None or order_of(start) > self._start_order else self.start

    def _looked_back(self, largest: Any) -> Any:
        """In the type and spelling that the code itself uses."""
        value, amount = typed(largest), self.look_back
        if isinstance(value, date) and isinstance(amount, timedelta):
            if isinstance(largest, str):
                return earlier_text(largest, amount)
            day = timedelta(days=1)
            return value + (-amount if isinstance(value, datetime) else -amount // day * day)
        if isinstance(value, (int, float, Decimal)) and isinstance(amount, Decimal):
            earlier = Decimal(str(value)) - amount
            if isinstance(largest, str) and largest.startswith("0"):
                return str(max(earlier, Decimal(0))).zfill(len(largest))
            return type(largest)(earlier)
        raise Refusal(
            f"`look_back` cannot be taken from {largest!r}, a value of `{self.column}`",
            "give a time such as 10m for a column of times, and a number for one of numbers",
        )
