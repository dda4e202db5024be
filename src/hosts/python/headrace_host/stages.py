"""The jobs of hosts/job.h: a call on rows, a file, a pull or a commit."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from headrace import Commit, Context, Counts, File

from headrace_host import _native, frames
from headrace_host.entry import Entry
from headrace_host.errors import Refusal
from headrace_host.values import as_dict, is_a, is_frame, settled

Request = dict[str, Any]


def call(entry: Entry, argument: object, context: Context) -> Any:
    return settled(entry.call(argument, context) if entry.takes_context else entry.call(argument))


class Transform:
    def __init__(self, entry: Entry, context: Context, kind: str, takes_inputs: bool) -> None:
        self.entry = entry
        self.context = context
        self.kind = kind
        self.takes_inputs = takes_inputs
        self.side_inputs: dict[str, Any] = {}
        for library in frames.LIBRARIES[kind]:
            __import__(library)

    def __call__(self, request: Request) -> None:
        main = frames.read(frames.MAIN_INPUT, self.kind)
        inputs = frames.Inputs(list(request["inputs"]), self.kind, main, self.side_inputs)
        self.context.inputs = inputs
        try:
            argument = dict(inputs) if self.takes_inputs else inputs[frames.MAIN_INPUT]
            result = call(self.entry, argument, self.context)
            if result is None and request["spools"]:
                raise Refusal(
                    "the function returned nothing, which would drop all the rows",
                    "is a `return` missing? To drop them, return an empty frame",
                )
            if is_frame(result) or not isinstance(result, (Iterator, list, tuple, type(None))):
                # Polars has its own form of text, so its columns are compared with its own.
                given = main if self.kind in ("polars", "lazy") else frames.Input(frames.MAIN_INPUT)
                frames.emit(result, None if request["spools"] else given)
            else:
                for frame in result or ():
                    frames.emit(frame)
        finally:
            self.context.inputs = {}


def outputs_of(result: Any) -> Iterator[Any]:
    """The records and frames in what a source or a parser has returned."""
    is_one = type(result) is dict or isinstance(result, (str, bytes)) or is_frame(result)
    if is_one or not isinstance(result, Iterable) or as_dict(result) is not None:
        yield result
        return
    for item in result:
        if type(item) is not list:
            yield item
        elif any(isinstance(part, str) and not part.startswith("{") for part in item):
            raise Refusal(
                "the function gave a list of values, which have no names",
                "give a dict for each row, as csv.DictReader does",
            )
        else:
            yield from item


def emit(output: Any) -> None:
    if type(output) is dict or not is_frame(output):
        _native.emit_record(output)
        return
    try:
        rows = frames.exportable(output)
    except (TypeError, ValueError):
        if not is_a(output, "pandas", "DataFrame"):
            raise
        # A spreadsheet's column can hold both numbers and text, as JSON can and Arrow cannot.
        for record in frames.flat_pandas(output).to_dict("records"):
            _native.emit_record(record)
    else:
        frames.emit(rows)


def parse(entry: Entry, context: Context, request: Request) -> None:
    def run(path: str) -> None:
        file = File(path, request["name"], request["input_id"])
        for output in outputs_of(call(entry, file, context)):
            emit(output)

    if request["path"]:
        run(request["path"])
        return
    import shutil
    import tempfile

    # Libraries choose their reader by the ending, so the copy keeps the name.
    with tempfile.TemporaryDirectory(prefix="headrace-") as folder:
        path = os.path.join(folder, os.path.basename(request["name"]))
        with open(request["descriptor"], "rb", closefd=False) as given, open(path, "wb") as copy:
            given.seek(0)
            shutil.copyfileobj(given, copy)
        run(path)


class StoredRows:
    """A commit's rows, which are read only if the hook asks."""

    def __init__(self, request: Request) -> None:
        self.are_kept: bool = request["has_rows"]
        self.has_any = bool(request["inputs"])

    def _are_columns(self) -> bool:
        if not self.are_kept:
            raise Refusal("the hook has `rows: false`, so the commit's rows were not kept")
        return self.has_any and _native.read_texts(0) is None

    def table(self) -> Any:
        if self._are_columns():
            return frames.read(frames.MAIN_INPUT, "pyarrow")
        import pyarrow

        records = list(self.records())
        names = dict.fromkeys(name for record in records for name in record)
        return pyarrow.table(
            {name: column_of([each.get(name) for each in records]) for name in names}
        )

    def records(self) -> Iterator[dict[str, Any]]:
        if self._are_columns():
            for batch in self.table().to_batches():
                yield from batch.to_pylist()
            return
        offset = 0
        while found := _native.read_texts(offset):
            texts, offset = found
            yield from map(as_record, texts)


def column_of(values: list[Any]) -> Any:
    """Values that share no type are text."""
    import pyarrow

    try:
        return pyarrow.array(values)
    except (TypeError, ValueError, OverflowError):
        texts = [v if v is None or isinstance(v, str) else _native.dumps(v) for v in values]
        return pyarrow.array(texts, pyarrow.string())


def as_record(text: str) -> dict[str, Any]:
    try:
        value = _native.loads(text)
    except Refusal:
        value = None
    return value if isinstance(value, dict) else {"text": text}


def after(entry: Entry, context: Context, request: Request) -> None:
    event: Mapping[str, Any] = request["commit"]
    rows = StoredRows(request)
    commit = Commit(
        id=event["id"],
        pipeline=event["pipeline"],
        table=event["table"],
        counts=Counts(**event["counts"]),
        read_rows=rows.table,
        read_records=rows.records,
    )
    result = call(entry, commit, context) if entry.parameters else settled(entry.call())
    # A generator has not run until it is read.
    for _ in result if isinstance(result, Iterator) else ():
        pass
