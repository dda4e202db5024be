# /// script
# dependencies = ["openpyxl>=3.1,<4"]
# ///
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import PurePath
from typing import Any

from headrace import File
from openpyxl import load_workbook


def parse(file: File) -> Iterator[dict[str, Any]]:
    """The sheet has a title above its header, and empty rows between its parts."""
    sheet = load_workbook(file.path, read_only=True, data_only=True).active
    rows = dropwhile(lambda row: not row or row[0] != "SKU", sheet.iter_rows(values_only=True))
    header = next(rows, None)
    if header is None:
        raise ValueError("no row starts with SKU")
    names = [str(cell).lower() for cell in header]
    for row in rows:
        if any(cell is not None for cell in row):
            yield {**dict(zip(names, row, strict=False)), "file": PurePath(file.name).name}
