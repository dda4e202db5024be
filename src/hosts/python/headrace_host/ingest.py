"""Custom ingest: the code's records, and the cursors from which it can go on."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from headrace import Context, Page

from headrace_host import _native, stages
from headrace_host.column_cursor import ColumnCursor, parse_look_back
from headrace_host.entry import CONTEXT_NAMES, Entry
from headrace_host.errors import Refusal
from headrace_host.values import is_a, settled

LARGEST_CURSOR = 64 << 20
UNTAGGED: dict[str, Callable[[Any], object]] = {
    "$datetime": datetime.fromisoformat,
    "$date": date.fromisoformat,
    "$decimal": Decimal,
    "$tuple": tuple,
    "$set": set,
    "$dict": dict,
}


def tagged(value: Any) -> object:
    """JSON from which the value comes back with its types."""
    if is_a(value, "numpy", "generic"):
        value = value.item()
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, list):
        return [tagged(item) for item in value]
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: tagged(item) for key, item in value.items()}
        return {"$dict": [[tagged(key), tagged(item)] for key, item in value.items()]}
    if isinstance(value, (tuple, set)):
        return {"$tuple" if isinstance(value, tuple) else "$set": [tagged(item) for item in value]}
    for name, kind in (("$datetime", datetime), ("$date", date), ("$decimal", Decimal)):
        if isinstance(value, kind):
            return {name: str(value)}
    raise Refusal(
        f"a cursor cannot hold a value of type {type(value).__name__}",
        "use text, numbers, dates and times, and lists, tuples, sets and dicts of those",
    )


def encode(kind: str, cursor: object) -> str:
    if cursor is None:
        return ""
    text = json.dumps({kind: tagged(cursor)}, separators=(",", ":"))
    if len(text) > LARGEST_CURSOR:
        raise Refusal(
            "the cursor is over the limit of 64 MiB",
            "with `cursor_column`, about a million rows can be within `look_back`",
        )
    return text


def decode(kind: str, text: str) -> Any:
    def untag(members: dict[str, Any]) -> object:
        name = next(iter(members), "")
        return UNTAGGED[name](members[name]) if name in UNTAGGED else members

    stored = json.loads(text or "{}", object_hook=untag)
    if stored and kind not in stored:
        raise Refusal(
            "the stored cursor is of another kind, since `cursor_column` has changed",
            "change it back, or start afresh with --reset",
        )
    return stored.get(kind)


class Ingest:
    def __init__(self, entry: Entry, context: Context, settings: dict[str, Any]) -> None:
        self.entry = entry
        self.context = context
        self.column: str = settings["cursor_column"]
        self.look_back = parse_look_back(settings["look_back"])

    def __call__(self, request: stages.Request) -> None:
        if self.column:
            self._pull_by_column(request["cursor"])
            return
        for output in self._outputs(decode("own", request["cursor"])):
            if isinstance(output, Page):
                for each in stages.outputs_of(output.rows):
                    stages.emit(each)
                self.context.cursor = output.cursor
                _native.emit_cursor(encode("own", output.cursor))
            else:
                stages.emit(output)
        _native.emit_cursor(encode("own", self.context.cursor))

    def _pull_by_column(self, stored: str) -> None:
        kind = f"column {self.column}"
        cursor = ColumnCursor(self.column, self.look_back, decode(kind, stored))
        for output in self._outputs(cursor.start):
            if isinstance(output, Page):
                raise Refusal("the code yields a Page, so it cannot have `cursor_column` too")
            stages.emit(cursor.keep_new(output))
        _native.emit_cursor(encode(kind, cursor.finish()))

    def _outputs(self, cursor: object) -> Any:
        self.context.cursor = cursor
        parameters = self.entry.parameters
        if not parameters:
            result = self.entry.call()
        elif parameters[0] in CONTEXT_NAMES:
            result = self.entry.call(self.context)
        elif cursor is None and self.entry.optional == len(parameters) == 1:
            result = self.entry.call()
        else:
            result = stages.call(self.entry, cursor, self.context)
        result = settled(result)
        return [result] if isinstance(result, Page) else stages.outputs_of(result)
