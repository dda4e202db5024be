"""Reads tables with the formats' own libraries, none of which shares code with Headrace."""

import json
from pathlib import Path
from typing import Any

import deltalake
import hudi
import pyarrow as pa
from pyiceberg.table import StaticTable

from tests.e2e.harness import jsonl

KINDS = ["delta", "hudi", "iceberg"]


def iceberg_table(path: Path) -> StaticTable:
    """The newest version, which the hint can lag behind after a crash."""
    versions = [int(file.name.split(".")[0][1:]) for file in path.glob("metadata/v*.metadata.json")]
    return StaticTable.from_metadata(str(path / f"metadata/v{max(versions)}.metadata.json"))


def hudi_rows(path: Path, options: hudi.HudiReadOptions | None = None) -> pa.Table:
    """With Hudi's own columns."""
    table = hudi.HudiTable(str(path))
    parts = [pa.table(batch) for batch in table.read(options)]
    # The types of this schema are not those of the rows: it has no maps and no time zones.
    return pa.concat_tables(parts) if parts else table.get_schema_with_meta_fields().empty_table()


def read_arrow(kind: str, path: Path) -> pa.Table:
    if kind == "delta":
        return deltalake.DeltaTable(path).to_pyarrow_table()
    if kind == "iceberg":
        return iceberg_table(path).scan().to_arrow()
    rows = hudi_rows(path)
    return rows.select([name for name in rows.column_names if not name.startswith("_hoodie_")])


def read_table(kind: str, path: Path) -> list[dict[str, Any]]:
    """The rows, in the order of `in_order`."""
    return in_order(read_arrow(kind, path).to_pylist(maps_as_pydicts="strict"))


def in_order(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """By `id` where there is one, and then by all the values."""
    return sorted(rows, key=lambda row: (row.get("id") or 0, canonical(row)))


def canonical(row: dict[str, Any]) -> str:
    return json.dumps(row, sort_keys=True, default=str)


class Lake:
    """One table, and a folder of input to which each delivery adds a file."""

    def __init__(self, headrace, kind):
        self.headrace = headrace
        self.kind = kind
        self.path = headrace.folder / "table"
        self.target = f"{kind}:table"
        self.files = 0

    def deliver(self, records, *arguments):
        self.files += 1
        self.headrace.write(f"in/{self.files:03}.jsonl", jsonl(records))
        return self.run(*arguments)

    def run(self, *arguments):
        return self.headrace.run("in", self.target, *arguments)

    def rows(self, *columns):
        rows = read_table(self.kind, self.path)
        return [tuple(row[name] for name in columns) for row in rows] if columns else rows

    def data_files(self):
        return [
            path for path in self.path.rglob("*.parquet") if is_data(path.relative_to(self.path))
        ]


def is_data(path):
    return not any(part.startswith(("_", ".")) for part in path.parts)
