"""Writes and reads each format with a library that shares no code with ours, where there is one."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

BINARY_FORMATS = ["parquet", "arrow", "avro"]
ROW_FORMATS = ["csv", "tsv", *BINARY_FORMATS]

type Rows = Sequence[dict[str, Any]]


def avro_record(name: str = "Row", /, **fields: Any) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def avro_bytes(schema: Any, rows: Sequence[Any], **options: Any) -> bytes:
    file = io.BytesIO()
    fastavro.writer(file, schema, rows, **options)
    return file.getvalue()


def parquet_bytes(table: pa.Table, **options: Any) -> bytes:
    file = io.BytesIO()
    pq.write_table(table, file, **options)
    return file.getvalue()


def arrow_bytes(table: pa.Table, new_writer: Any = pa.ipc.new_file) -> bytes:
    file = io.BytesIO()
    with new_writer(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def encode(extension: str, rows: Rows) -> bytes:
    """A file of flat rows of integers and text."""
    if extension == "parquet":
        return parquet_bytes(pa.Table.from_pylist(rows), row_group_size=500)
    if extension == "arrow":
        return arrow_bytes(pa.Table.from_pylist(rows))
    if extension == "avro":
        kinds = {name: {int: "long", str: "string"}[type(value)] for name, value in rows[0].items()}
        return avro_bytes(avro_record(**kinds), rows)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter="\t" if extension == "tsv" else ",")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def read_rows(path: Path) -> list[dict[str, Any]]:
    """The rows of a file, or of a folder's files in the order of their names."""
    if path.is_dir():
        return [row for each in sorted(path.glob("[!.]*")) for row in read_rows(each)]
    if path.suffix == ".avro":
        return list(fastavro.reader(io.BytesIO(path.read_bytes())))
    if path.suffix == ".arrow":
        return pa.ipc.open_file(path).read_all().to_pylist(maps_as_pydicts="strict")
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    table = duckdb.sql(f"FROM '{path}'").to_arrow_table()
    return table.to_pylist(maps_as_pydicts="strict")
