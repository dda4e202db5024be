"""Checks that contenders did the same work."""

from itertools import zip_longest
from os.path import commonprefix
from pathlib import Path

from tools.process import DevError


class Agreement:
    """Keeps the first output that it is shown, and holds each later one to it byte for byte."""

    def __init__(self, kept_at: Path) -> None:
        self._reference = kept_at
        self._author: str | None = None

    def check(self, author: str, output: Path) -> None:
        if not output.exists():
            raise DevError(f"{author} wrote no output")
        if self._author is None:
            self._author = author
            output.replace(self._reference)
            return
        with self._reference.open("rb") as expected, output.open("rb") as actual:
            for number, lines in enumerate(zip_longest(expected, actual, fillvalue=b""), 1):
                if lines[0] != lines[1]:
                    start = max(0, len(commonprefix(lines)) - 40)
                    raise DevError(
                        f"outputs differ at line {number}:\n"
                        f"  {self._author}: {lines[0][start : start + 120]!r}\n"
                        f"  {author}: {lines[1][start : start + 120]!r}"
                    )
