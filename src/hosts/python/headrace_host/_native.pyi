"""module.cc. Each function raises Refusal for what the engine cannot take."""

from collections.abc import Callable
from typing import Any, NoReturn

def serve(
    runtime: object,
    plain: Callable[[Any, tuple[str | None, ...]], object],
    plain_key: Callable[[Any], str],
    plain_output: Callable[[Any, bool], object],
    refusal: type[Exception],
    /,
) -> NoReturn: ...
def loads(text: str, /) -> Any: ...
def dumps(value: object, /) -> str: ...
def origin() -> tuple[str, int, int] | None:
    """The source, number and line of the record in hand."""

# During a job:

def emit_record(value: object, /) -> None: ...
def emit_cursor(text: str, /) -> None: ...
def emit_rows(rows: object, given: object | None, /) -> None:
    """Both are capsules of Arrow streams. Columns still those of `given` are not copied."""

def open_rows(name: str, /) -> object:
    """A capsule of an Arrow stream over an input, where it lies."""

def read_texts(offset: int, /) -> tuple[list[str], int] | None:
    """Some of the main input's messages and the next offset; None at its end or for rows."""
