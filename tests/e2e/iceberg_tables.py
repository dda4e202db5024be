"""Makes, reads and alters Iceberg tables for test_iceberg.py."""

import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.table import StaticTable, Table

from tests.e2e.harness import (
    Headrace,
    Result,
    jsonl,
)
from tests.e2e.iceberg_catalog import WAREHOUSE, CatalogServer
from tests.e2e.lake import in_order

type Rows = list[dict[str, Any]]


def deliver(headrace: Headrace, rows: Rows, *arguments: Any, to: Any = "t") -> Result:
    """Adds a file to the input, and runs."""
    headrace.write(f"in/{len(headrace.files('in')):03}.jsonl", jsonl(rows))
    return headrace.run("in/*.jsonl", f"iceberg:{to}", *arguments)


def in_catalog(server: CatalogServer, side: str = "sink", **changes: str) -> list[str]:
    options = {
        "catalog": server.url,
        "table": "db.t",
        "warehouse": WAREHOUSE,
        "token": "file:token",
        "backoff": "1ms",
    }
    return [
        part
        for name, value in (options | changes).items()
        for part in ("--set", f"{side}.{name}={value}")
    ]


def deliver_over_rest(
    headrace: Headrace, server: CatalogServer, rows: Rows, *arguments: Any
) -> Result:
    return deliver(headrace, rows, *in_catalog(server), *arguments, to="")


def create(catalog: Catalog, rows: Rows | pa.Table, **properties: str) -> Table:
    data = pa.Table.from_pylist(rows) if isinstance(rows, list) else rows
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", data.schema, properties=properties)
    if data.num_rows:
        table.append(data)
    return table


def append(table: Table, rows: Rows) -> None:
    table.refresh().append(pa.Table.from_pylist(rows, table.schema().as_arrow()))


def folder_of(table: Table) -> Path:
    return Path(table.location().removeprefix("file://"))


def by_hint(folder: Path) -> Table:
    return StaticTable.from_metadata(str(folder))


def rows_of(table: Table, **scan: Any) -> Rows:
    return in_order(table.scan(**scan).to_arrow().to_pylist(maps_as_pydicts="strict"))


def query_duckdb(folder: Path, columns: str, rest: str = "") -> list[tuple[Any, ...]]:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        for name in ["avro", "iceberg"]:
            [path] = Path(str(files(f"duckdb_extension_{name}"))).glob("**/*.duckdb_extension")
            database.load_extension(str(path))
        return database.execute(
            f"SELECT {columns} FROM iceberg_scan(?) {rest}", [str(folder)]
        ).fetchall()


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit_metadata(folder: Path, **members: Any) -> None:
    path = Path(by_hint(folder).metadata_location)
    path.write_text(json.dumps(json.loads(path.read_text()) | members))


def edit_avro(path: str, edit: Callable[[Any], None]) -> None:
    file = Path(path.removeprefix("file://"))
    with file.open("rb") as stream:
        reader = fastavro.reader(stream)
        records = list(reader)
    for record in records:
        edit(record)
    with file.open("wb") as stream:
        fastavro.writer(stream, json.loads(reader.metadata["avro.schema"]), records)
