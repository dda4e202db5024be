"""What user code is given and gives back. A test can make any of these itself."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow


class Retry(Exception):  # noqa: N818
    """Raise it to have the same call made again after a pause."""


class Origin(NamedTuple):
    """Where a record came from."""

    source: str
    """Such as the path of its file."""
    record: int
    """Counts from 1."""
    line: int
    """0 if the source has no lines."""


class Secrets(Mapping[str, str]):
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> str:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict.fromkeys(self, "***"))


class Context:
    """The optional second parameter of a function, and the argument of `initialise`."""

    def __init__(
        self,
        properties: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> None:
        self.properties: Mapping[str, str] = MappingProxyType(dict(properties or {}))
        self.secrets: Mapping[str, str] = Secrets(secrets or {})
        self.key: bytes | None = None
        """The record's key, if its source has keys. Files do not."""
        self.attributes: Mapping[str, str] = MappingProxyType({})
        """The record's attributes, if its source has them. Files do not."""
        self.inputs: Mapping[str, Any] = {}
        """For code on rows: `src` and the step's other inputs, as the frames that it takes."""
        self.cursor: Any = None
        """For a source: where it left off. What it holds when the pull ends is saved."""

    @property
    def origin(self) -> Origin | None:
        """Of the record in hand, for code that takes one record at a time."""
        return None

    def log(self, *values: object) -> None:
        """Writes a line to the run's log, as `print` does."""
        print(*values)


class Page:
    """What a source yields to say that, once these rows are committed, it goes on from `cursor`."""

    def __init__(self, rows: Any, cursor: Any) -> None:
        self.rows = rows
        self.cursor = cursor


class File(str):
    """What a parser is given. It is its own path, so any library can open it."""

    path: str
    """On this machine, for the length of the call."""
    name: str
    """The path or URL under which the source found it."""
    input_id: str
    """The same whenever this content is read under this name."""

    def __new__(cls, path: str | os.PathLike[str], name: str = "", input_id: str = "") -> File:
        file = super().__new__(cls, os.fspath(path))
        file.path = os.fspath(path)
        file.name = name or file.path
        file.input_id = input_id
        return file


class Counts(NamedTuple):
    read: int = 0
    written: int = 0
    dropped: int = 0
    dead: int = 0


class Commit:
    """What a hook is given."""

    def __init__(
        self,
        *,
        id: int,
        table: str,
        pipeline: str = "",
        counts: Counts | None = None,
        read_rows: Callable[[], pyarrow.Table],
        read_records: Callable[[], Iterator[dict[str, Any]]] | None = None,
    ) -> None:
        self.id = id
        """Ascends within a pipeline, and is the same if the call is made again."""
        self.table = table
        """The sink's path or URL."""
        self.pipeline = pipeline
        self.counts = counts or Counts()
        self._read_rows = read_rows
        self._read_records = read_records or (lambda: iter(self.rows.to_pylist()))

    @property
    def rows(self) -> pyarrow.Table:
        """The rows that this commit gave the sink."""
        return self._read_rows()

    def records(self) -> Iterator[dict[str, Any]]:
        """The same, one at a time."""
        return self._read_records()
