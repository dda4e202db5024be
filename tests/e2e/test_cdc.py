"""The cdc step, on events written after the documentation and source of Debezium and AWS DMS."""

import base64
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, Counts, Headrace, cases, udf
from tests.e2e.steps import Step, run_steps, step

type Event = dict[str, Any]

CDC = step("cdc", key="id")
TOAST = "__debezium_unavailable_value"
ROW = {"id": 1}


def debezium(op: str, after: Any = None, before: Any = None, **source: Any) -> Event:
    return {"before": before, "after": after, "source": source or {"lsn": 7}, "op": op, "ts_ms": 1}


def postgres(last_commit: int | None, lsn: int, op: str = "u") -> Event:
    sequence = json.dumps([last_commit and str(last_commit), str(lsn)], separators=(",", ":"))
    return debezium(op, ROW, sequence=sequence, lsn=lsn)


def mongo(op: str, after: Any = None, before: Any = None) -> Event:
    return debezium(op, after and json.dumps(after), before and json.dumps(before), ts_ms=1, ord=1)


def dms(operation: str, data: Any, at: str = "2024-01-01T00:00:00.000001Z", **more: Any) -> Event:
    kind = "control" if data is None else "data"
    metadata = {"timestamp": at, "record-type": kind, "operation": operation}
    return {"data": data, "metadata": metadata, **more}


def envelope(payload: Event | None, **columns: dict[str, Any]) -> Event:
    fields = [{**schema, "optional": True, "field": name} for name, schema in columns.items()]
    rows = [{"type": "struct", "fields": fields, "field": name} for name in ("before", "after")]
    return {"schema": {"type": "struct", "fields": rows}, "payload": payload}


def decimal(precision: int, scale: int) -> dict[str, Any]:
    parameters = {"scale": str(scale), "connect.decimal.precision": str(precision)}
    return {
        "type": "bytes",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": parameters,
    }


def temporal(name: str, kind: str = "int64") -> dict[str, Any]:
    return {"type": kind, "name": f"io.debezium.time.{name}"}


def unscaled(number: int) -> str:
    return base64.b64encode(number.to_bytes(number.bit_length() // 8 + 1, signed=True)).decode()


def change(op: str, /, **row: Any) -> dict[str, Any]:
    return {**row, "_cdc_op": op, "_cdc_deleted": op in ("delete", "truncate")}


def changes(headrace: Headrace, steps: list[Step], events: list[Any]) -> list[Any]:
    """The rows that come out, without their order."""
    rows = run_steps(headrace, steps, events).expect(DONE).records
    assert all(row.pop("_cdc_order") for row in rows)
    return rows


CHANGES = {
    "each operation": (
        CDC,
        [
            debezium("r", ROW),
            debezium("c", {"id": 2**63}),
            debezium("u", ROW, ROW),
            debezium("d", None, ROW),
            debezium("t"),
        ],
        [
            change("snapshot", id=1),
            change("insert", id=2**63),
            change("update", id=1),
            change("delete", id=1),
            change("truncate", id=None),
        ],
    ),
    "events that change no row": (
        CDC,
        [
            "null",
            {"schema": None, "payload": None},
            {"ts_ms": 1},
            {"status": "BEGIN", "id": "5", "event_count": None},
            {"source": {}, "ddl": "DROP INDEX i"},
            debezium("m"),
            dms("create-table", None),
        ],
        [],
    ),
    "a changed key": (
        step("cdc", key=["id", "part"]),
        [debezium("u", {"id": 2, "part": "a", "v": 1}, {"id": 1})],
        [change("delete", id=1, part="a"), change("insert", id=2, part="a", v=1)],
    ),
    "large values that an update left alone": (
        CDC,
        [
            debezium("u", {"id": 1, "t": TOAST, "l": [TOAST], "n": list(TOAST.encode())}),
            debezium(
                "u", {"id": 1, "b": base64.b64encode(TOAST.encode()).decode()}, {"id": 1, "b": ""}
            ),
            debezium("u", {"id": 1, "t": TOAST}, {"id": 1, "t": "the old text"}),
            debezium("u", {"id": 1, "t": f"about {TOAST}"}),
        ],
        [
            change("update", id=1, t=None, l=None, n=None, _cdc_unchanged=["t", "l", "n"]),
            change("update", id=1, b=None, _cdc_unchanged=["b"]),
            change("update", id=1, t="the old text"),
            change("update", id=1, t=f"about {TOAST}"),
        ],
    ),
    "MongoDB": (
        step("cdc", key="_id"),
        [
            mongo(
                "c",
                {
                    "_id": {"$oid": "65f0"},
                    "l": [{"$numberLong": "9007199254740993"}],
                    "at": {"$date": -1},
                },
            ),
            {
                "schema": {"fields": [{"type": "string", "field": "after"}]},
                "payload": mongo("u", {"_id": "a", "x": {"$numberDouble": "NaN"}}),
            },
            mongo("d", None, {"_id": {"$oid": "65f0"}}),
        ],
        [
            change("insert", _id="65f0", l=[2**53 + 1], at="1969-12-31T23:59:59.999Z"),
            change("update", _id="a", x="NaN"),
            change("delete", _id="65f0"),
        ],
    ),
    "DMS messages": (
        CDC,
        [
            dms("load", ROW),
            dms("update", {"id": 2}, **{"before-image": ROW}),
            dms("delete", {"id": 2}),
            dms("truncate-table", None),
        ],
        [
            change("snapshot", id=1),
            change("delete", id=1),
            change("insert", id=2),
            change("delete", id=2),
            change("truncate", id=None),
        ],
    ),
    "DMS rows": (
        step("cdc", key="id", format="dms"),
        [ROW, {"Op": "I", "id": 2, "op": "x"}, {"Op": "U", "id": 2}, {"Op": "D", "id": 2}],
        [
            change("snapshot", id=1),
            change("insert", id=2, op="x"),
            change("update", id=2),
            change("delete", id=2),
        ],
    ),
}


@pytest.mark.parametrize(**cases("cdc, events, expected", CHANGES))
def test_changes(headrace: Headrace, cdc: Step, events: list[Any], expected: list[Any]) -> None:
    assert changes(headrace, [cdc], events) == expected


IN_LOG_ORDER = {
    # The third began before the snapshot, and was committed after it.
    "PostgreSQL": (
        CDC,
        [
            debezium("r", ROW, lsn=None),
            postgres(None, 90, "r"),
            postgres(95, 80),
            postgres(95, 95),
            postgres(95, 1000),
            postgres(1100, 2**40),
        ],
    ),
    "MySQL": (
        CDC,
        [
            debezium("u", ROW, file=f"my.bin.{file}", pos=pos, row=row)
            for file, pos, row in [
                ("000009", 99, 0),
                ("000009", 100, 9),
                ("000009", 100, 10),
                ("999999", 4, 0),
                ("1000000", 4, 0),
            ]
        ],
    ),
    "Oracle": (
        CDC,
        [
            debezium("u", ROW, scn=scn, commit_scn=commit, rs_id=None, ssn=0)
            for scn, commit in [("95", None), ("90", "99"), ("98", "99"), ("97", "100")]
        ],
    ),
    "MongoDB": (
        CDC,
        [
            debezium("u", '{"id":1}', ts_ms=ms, ord=n)
            for ms, n in [(0, -1), (9000, 9), (9000, 10), (10000, 1)]
        ],
    ),
    "DMS": (CDC, [dms("update", ROW, f"2024-01-01T00:00:{s}Z") for s in ("01", "01.5", "10")]),
    "a number": (step("cdc", order="source.n"), [debezium("u", ROW, n=n) for n in (9, 10, 10**34)]),
    "a time": (
        step("cdc", order="at"),
        [{"Op": "U", "at": f"2024-01-01 00:00:{s}"} for s in ("01", "01.5", "10")],
    ),
}


@pytest.mark.parametrize(**cases("cdc, events", IN_LOG_ORDER))
def test_order_sorts_as_the_log_does(headrace: Headrace, cdc: Step, events: list[Any]) -> None:
    orders = [row["_cdc_order"] for row in run_steps(headrace, [cdc], events).expect(DONE).records]
    assert len(set(orders)) == len(events)
    assert orders == sorted(orders)


# A column's schema, a value in the event, and the type and value that it must end as.
COLUMNS: dict[str, tuple[dict[str, Any], Any, pa.DataType, Any]] = {
    "id": ({"type": "int32"}, 1, pa.int64(), 1),
    "price": (decimal(10, 2), unscaled(1990), pa.decimal128(10, 2), Decimal("19.90")),
    "debt": (decimal(6, 4), unscaled(-128), pa.decimal128(6, 4), Decimal("-0.0128")),
    "long": (decimal(38, 0), unscaled(10**38 - 1), pa.decimal128(38, 0), 10**38 - 1),
    "hundreds": (decimal(3, -2), unscaled(12), pa.decimal128(5, 0), 1200),
    "free": (
        {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
        {"scale": 3, "value": unscaled(1500)},
        pa.decimal128(38, 18),
        Decimal("1.5"),
    ),
    "day": (temporal("Date", "int32"), -1, pa.date32(), date(1969, 12, 31)),
    "never": (temporal("Date", "int32"), None, pa.date32(), None),
    "millis": (
        temporal("Timestamp"),
        -1,
        pa.timestamp("us"),
        datetime.fromisoformat("1969-12-31T23:59:59.999"),
    ),
    "micros": (
        temporal("MicroTimestamp"),
        1700000000000001,
        pa.timestamp("us"),
        datetime.fromisoformat("2023-11-14T22:13:20.000001"),
    ),
    "nanos": (
        temporal("NanoTimestamp"),
        10**9,
        pa.timestamp("ns"),
        datetime.fromisoformat("1970-01-01T00:00:01"),
    ),
    "zoned": (
        temporal("ZonedTimestamp", "string"),
        "2024-02-29T10:00:00.5Z",
        pa.timestamp("us", "UTC"),
        datetime(2024, 2, 29, 10, 0, 0, 500000, UTC),
    ),
    "clock": (temporal("MicroTime"), 3600000001, pa.time64("us"), time(1, 0, 0, 1)),
    "span": (temporal("MicroTime"), -90000 * 10**6, pa.string(), "-25:00:00"),
    "forever": (temporal("MicroTimestamp"), 9223372036825200000, pa.string(), "infinity"),
    "ratio": ({"type": "double"}, 2, pa.float64(), 2.0),
    "blob": ({"type": "bytes"}, "AP8=", pa.binary(), b"\x00\xff"),
    "days": (
        {"type": "array", "items": temporal("Date", "int32")},
        [0, None],
        pa.list_(pa.date32()),
        [date(1970, 1, 1), None],
    ),
}
SCHEMAS = {name: column[0] for name, column in COLUMNS.items()}
TYPED = envelope(debezium("c", {name: column[1] for name, column in COLUMNS.items()}), **SCHEMAS)


@pytest.mark.parametrize(
    **cases(
        "later",
        {
            "alone": [],
            "filter": [step("filter", where="day < DATE '1970-01-01'")],
            "script": [step("javascript", path="same.js")],
        },
    )
)
def test_a_schema_envelope_gives_typed_columns(headrace: Headrace, later: list[Step]) -> None:
    headrace.write("same.js", udf(""))
    run_steps(headrace, [CDC, *later], [TYPED], to="out.parquet").expect(DONE)
    table = pq.read_table(headrace.folder / "out.parquet")
    found = {name: (table[name].type, table[name][0].as_py()) for name in COLUMNS}
    assert found == {name: column[2:] for name, column in COLUMNS.items()}


@pytest.mark.parametrize("threads", [1, 4])
def test_types_follow_the_first_schema_to_have_a_column(headrace: Headrace, threads: int) -> None:
    row = {"id": 1, "price": unscaled(100), "pad": "x" * 2000}
    early = envelope(debezium("c", row), price=decimal(10, 2))
    late = envelope(debezium("c", {**row, "day": 0}), price=decimal(12, 2), day=SCHEMAS["day"])
    run_steps(
        headrace, [CDC], [early] * 300 + [late] * 2000, "--threads", threads, to="out.parquet"
    ).expect(DONE)
    schema = pq.read_schema(headrace.folder / "out.parquet")
    assert (schema.field("price").type, schema.field("day").type) == (
        pa.decimal128(10, 2),
        pa.date32(),
    )


def test_dms_rows_keep_the_types_of_their_file(headrace: Headrace) -> None:
    table = pa.table({"Op": ["I", "D"], "id": [1, 1], "price": [Decimal("1.50"), None]})
    pq.write_table(table, headrace.folder / "in.parquet")
    headrace.run("in.parquet", "out.parquet", "--step", "cdc").expect(DONE)
    written = pq.read_table(headrace.folder / "out.parquet")
    assert written["price"].equals(table["price"])
    assert written["_cdc_deleted"].to_pylist() == [False, True]


def test_a_bad_event_costs_only_itself(headrace: Headrace) -> None:
    bad: dict[str, Any] = {
        "not a change event": ROW,
        "unknown operation": debezium("x", ROW),
        "no `before`": debezium("d"),
        "no `after`": debezium("u"),
        "no log position": debezium("u", ROW, db="shop"),
        "key `id`": debezium("c", {"id": None}),
        "`_cdc_op`": debezium("c", {"id": 1, "_cdc_op": "delete"}),
        "`price` is not the encoded decimal": envelope(
            debezium("c", {"id": 1, "price": "!"}), **SCHEMAS
        ),
        "`day` is not the encoded date": envelope(
            debezium("c", {"id": 1, "day": 2**40}), **SCHEMAS
        ),
        "the document is": debezium("c", "{"),
    }
    result = run_steps(headrace, [CDC], [*bad.values(), debezium("c", ROW)]).expect(DEAD_LETTERS)
    assert result.counts == Counts(len(bad) + 1, 1, dead=len(bad))
    for letter, message in zip(headrace.dead_letters(), bad, strict=True):
        assert message in letter["error"]


LOSSES = {
    "id": step("select", rename={"id": "number"}),
    "_cdc_order": step("sql", query="SELECT * EXCLUDE (_cdc_order) FROM src"),
    "_cdc_unchanged": step("sql", query="SELECT id, t, _cdc_op, _cdc_order, _cdc_deleted FROM src"),
    "_cdc_deleted": step("javascript", path="lose.js"),
}


@pytest.mark.parametrize("lost", LOSSES)
def test_a_step_that_loses_what_the_sink_needs_is_refused(headrace: Headrace, lost: str) -> None:
    headrace.write("lose.js", udf("delete r._cdc_deleted;"))
    events = [debezium("u", {"id": 1, "t": TOAST})]
    result = run_steps(headrace, [CDC, LOSSES[lost]], events, to="out.parquet")
    result.expect(BAD_USAGE, f"loses the column `{lost}`")
    assert not (headrace.folder / "out.parquet").exists()


@pytest.mark.parametrize(
    "later",
    [
        step("flatten"),
        step("filter", where="v > 0"),
        step("select", keep=["id", "_cdc_op", "_cdc_order", "_cdc_deleted"]),
    ],
)
def test_heartbeats_alone_are_no_mistake(headrace: Headrace, later: Step) -> None:
    result = run_steps(headrace, [CDC, later], [{"ts_ms": 1}], to="out.parquet").expect(DONE)
    assert result.counts == Counts(1, 0, dropped=1)


def test_select_keeps_track_of_unchanged_columns(headrace: Headrace) -> None:
    keep = ["id", "t", "_cdc_op", "_cdc_order", "_cdc_deleted"]
    steps = [CDC, step("select", keep=keep, rename={"t": "text"})]
    assert changes(headrace, steps, [debezium("u", {"id": 1, "t": TOAST})]) == [
        change("update", id=1, text=None, _cdc_unchanged=["text"])
    ]


SIEVES = {
    "filter": (step("filter", where="v > 0"), ["insert", "delete", "truncate"]),
    "validate": (step("validate", require="v > 0"), ["insert", "delete", "truncate"]),
    "validate a schema": (
        step("validate", schema={"id": "int64", "v": "int64"}),
        ["insert", "delete", "truncate"],
    ),
    "a filter that names the marker": (step("filter", where="NOT _cdc_deleted"), ["insert"]),
}


@pytest.mark.parametrize(**cases("sieve, expected", SIEVES))
def test_deletes_pass_conditions_on_values(
    headrace: Headrace, sieve: Step, expected: list[str]
) -> None:
    events = [
        debezium("c", {"id": 1, "v": 5}),
        debezium("d", None, {"id": 1, "v": 0}),
        debezium("t"),
    ]
    assert [row["_cdc_op"] for row in changes(headrace, [CDC, sieve], events)] == expected
