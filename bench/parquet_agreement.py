"""Checks that contenders wrote the same rows, whatever types and order they chose."""

from collections.abc import Sequence
from pathlib import Path

from tools.process import DevError


class ParquetAgreement:
    """Holds each folder of Parquet files to the first, by a sum of hashes of some expressions."""

    def __init__(self, expressions: Sequence[str]) -> None:
        self._expressions = ", ".join(expressions)
        self._first: tuple[str, object] | None = None

    def check(self, author: str, files: Sequence[Path]) -> None:
        # The suites install it.
        import duckdb

        query = f"SELECT count(*), sum(hash({self._expressions})) FROM read_parquet(?)"
        digest = duckdb.connect().execute(query, [[str(file) for file in files]]).fetchone()
        self._first = self._first or (author, digest)
        if digest != self._first[1]:
            raise DevError(f"outputs differ: {self._first} and {(author, digest)}")
