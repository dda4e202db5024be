"""Rows as pyarrow, Polars and pandas have them. No library is imported until it is asked for."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from headrace_host import _native
from headrace_host.errors import Refusal
from headrace_host.values import is_a, is_frame

MAIN_INPUT = "src"
LIBRARIES = {
    "pyarrow": ("pyarrow",),
    "batch": ("pyarrow",),
    "polars": ("polars",),
    "lazy": ("polars",),
    "pandas": ("pyarrow", "pandas"),
}


class Input:
    def __init__(self, name: str) -> None:
        self.name = name

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _native.open_rows(self.name)


def as_table(rows: Any) -> Any:
    import pyarrow

    return pyarrow.RecordBatchReader.from_stream(rows).read_all()


def pandas_column(column: Any) -> Any:
    """In the dtype that pandas code expects, unless a round trip through that would change it."""
    import pandas
    from pyarrow import types

    kind = column.type
    if types.is_boolean(kind) or types.is_integer(kind):
        name = "boolean" if types.is_boolean(kind) else str(kind).title().replace("Ui", "UI")
        nullable = pandas.api.types.pandas_dtype(name) if column.null_count else None
        return column.to_pandas(types_mapper=lambda _: nullable, use_threads=False)
    if types.is_floating(kind) or types.is_string(kind) or types.is_timestamp(kind):
        usual = column.to_pandas(use_threads=False)
        # NumPy would not tell a NaN from a null.
        if not types.is_floating(kind) or usual.isna().sum() == column.null_count:
            return usual
    return pandas.Series(pandas.arrays.ArrowExtensionArray(column), copy=False)


def read(name: str, kind: str) -> Any:
    """For `lazy`, still a DataFrame."""
    if kind in ("polars", "lazy"):
        import polars

        return polars.DataFrame(Input(name))
    table = as_table(Input(name))
    if kind == "pandas":
        import pandas

        columns = dict(zip(table.column_names, map(pandas_column, table.columns), strict=True))
        return pandas.DataFrame(columns, index=pandas.RangeIndex(len(table)), copy=False)
    if kind == "batch":
        import pyarrow

        arrays = [column.combine_chunks() for column in table.columns]
        return pyarrow.RecordBatch.from_arrays(arrays, schema=table.schema)
    return table


def for_call(frame: Any, kind: str) -> Any:
    """The same columns in an object that the code may change."""
    if kind == "pandas":
        # From version 3 on, pandas copies a column when the code first writes to it.
        return frame.copy(deep=sys.modules["pandas"].__version__ < "3")
    return frame.lazy() if kind == "lazy" else frame.clone() if kind == "polars" else frame


class Inputs(Mapping[str, Any]):
    """The inputs of one call. `kept` holds those that every call shares."""

    def __init__(self, names: list[str], kind: str, main: Any, kept: dict[str, Any]) -> None:
        self._names = sorted(names, key=lambda name: name != MAIN_INPUT)
        self._kind = kind
        self._kept = kept
        self._given = {MAIN_INPUT: for_call(main, kind)}

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(f"{name}; the inputs are {', '.join(self._names)}")
        if name not in self._given:
            if name not in self._kept:
                self._kept[name] = read(name, self._kind)
            self._given[name] = for_call(self._kept[name], self._kind)
        return self._given[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def flat_pandas(frame: Any) -> Any:
    """With text for names, and with an index that is more than row numbers as columns."""
    if is_a(frame, "pandas", "Series"):
        frame = frame.to_frame()
    if not all(type(label) is str for label in frame.columns):
        labels = [label if isinstance(label, tuple) else (label,) for label in frame.columns]
        names = ["_".join(str(part) for part in label if part != "") for label in labels]
        frame = frame.set_axis(names, axis="columns")
    for level in reversed(range(frame.index.nlevels)):
        name, values = frame.index.names[level], frame.index.get_level_values(level)
        if name is None and values.dtype.kind in "iu":
            continue
        name = "index" if name is None else str(name)
        if name not in frame.columns or list(frame[name]) != list(values):
            frame = frame.copy(deep=False)
            frame.insert(0, f"{name}_index" if name in frame.columns else name, values)
    for name, kind in frame.dtypes.items():
        # Arrow would give a count of periods since 1970.
        if is_a(kind, "pandas", "PeriodDtype"):
            frame = frame.assign(**{name: frame[name].astype("string")})
    return frame


def exportable(frame: Any) -> Any:
    if is_a(frame, "polars", "LazyFrame"):
        return frame.collect()
    if is_a(frame, "pandas", "DataFrame") or is_a(frame, "pandas", "Series"):
        import pyarrow

        return pyarrow.Table.from_pandas(flat_pandas(frame), preserve_index=False, nthreads=1)
    return frame


def emit(frame: Any, given: Any = None) -> None:
    if not is_frame(frame):
        raise Refusal(
            f"the function gave a value of type {type(frame).__name__}, which is not a frame",
            "return a pyarrow Table, or a Polars or pandas DataFrame",
        )
    rows = exportable(frame).__arrow_c_stream__()
    _native.emit_rows(rows, None if given is None else given.__arrow_c_stream__())
