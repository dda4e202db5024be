"""Inferred and declared schemas lose nothing, and name what does not fit."""

import json
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    Counts,
    cases,
    jsonl,
    numbered,
    set_step,
    udf,
)
from tests.e2e.row_files import avro_record, read_rows

AS_PARQUET = ["--to-format", "parquet"]
# More than the engine looks at before it guesses a schema.
FILLER = numbered(1, 3500, pad="x" * 1000)


def values_of_x(values):
    """JSON Lines in which `x` has each of these JSON texts."""
    return "".join(f'{{"x":{value}}}\n' for value in values)


def to_parquet(headrace, content, *arguments):
    headrace.write("in.jsonl", content)
    return headrace.run("in.jsonl", "out.parquet", *arguments)


def column(headrace, name="x", sink="out.parquet"):
    return [row.get(name) for row in read_rows(headrace.folder / sink)]


def errors(headrace):
    return "\n".join(json.dumps(letter["error"]) for letter in headrace.dead_letters())


INFERRED = {
    "leading zeros": (['"007"'], "string", ["007"]),
    "past a double": (["9007199254740993"], "int64", [2**53 + 1]),
    "past int64": (["18446744073709551615", "-1"], "decimal(38,0)", [2**64 - 1, -1]),
    "past decimal": (["1" * 40, "1e999"], "string", ["1" * 40, "1e999"]),
    "fraction": (["1", "2.5"], "double", [1, 2.5]),
    "long and fraction": (["9007199254740993", "0.5"], "decimal(38,1)", [2**53 + 1, 0.5]),
    "null first": (["null", "true"], "boolean", [None, True]),
    "date": (['"2024-01-02"'], "string", ["2024-01-02"]),
    "mixed scalars": (["1.50", '"a"', "true"], "string", ["1.50", "a", "true"]),
    "mixed list": (['[1,"1",{"a":2}]'], "list<json>", [["1", '"1"', '{"a":2}']]),
    "empty list first": (["[]", "[[1]]"], "list<list<int64>>", [[], [[1]]]),
    "always empty": (["{}", "null"], "json", ["{}", None]),
    "repeated key": (['[1],"x":[2,3]'], "list<int64>", [[2, 3]]),
}


@pytest.mark.parametrize(**cases("values, kind, expected", INFERRED))
def test_inferred_type(headrace, values, kind, expected):
    to_parquet(headrace, values_of_x(values)).expect(DONE)
    assert column(headrace) == expected
    assert headrace("schema", "in.jsonl").expect(DONE).stdout == f"x: {kind}\n"


def test_field_that_changes_to_a_list_costs_one_record(headrace):
    result = to_parquet(headrace, values_of_x(["1", "[1]", "2"]))
    result.expect(DEAD_LETTERS, "in.jsonl:2", "`x`", "int64", "list")
    assert column(headrace) == [1, 2]


def test_refused_record_leaves_no_trace_in_the_schema(headrace):
    content = '{"x":1}\n{"new":1.5,"x":{}}\n{"other":1,\n[1]\n{"x":"\\ud800"}\n{"x":2}\n'
    assert to_parquet(headrace, content).expect(DEAD_LETTERS).counts == Counts(6, 2, dead=4)
    assert read_rows(headrace.folder / "out.parquet") == [{"x": 1}, {"x": 2}]


def log_entries():
    """With what cloud audit logs hold."""
    keys = {"@type": "t/v1.Entry", "k8s.io/name": "é東", "": 0, "ip": "a", "IP": "b", "`\"'": 1}
    return [
        {"payload": {**keys, "status": {}, "grants": [{"on": {}, "ok": True}]}, **keys},
        {"payload": {"status": {"code": 7}, "grants": []}, "at": "2024-01-02T03:04:05.123456789Z"},
        {"schema": {"fields": [{"name": "id", "type": "int64"}]}, "type": "record", "null": None},
        {"fields": [{"name": "id", "type": "int64"}], "${HOME}": "-8614641986436885296", "a: b": 1},
    ]


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return {} if value == "{}" else value


def test_log_entries_keep_every_value_and_their_printed_schema_loads(headrace):
    to_parquet(headrace, jsonl(log_entries())).expect(DONE)
    inferred = pq.read_table(headrace.folder / "out.parquet")
    assert without_nulls(inferred.to_pylist()) == without_nulls(log_entries())
    headrace.write("schema.yaml", headrace("schema", "in.jsonl").expect(DONE).stdout)
    headrace.run("in.jsonl", "out.parquet", "--set", "source.schema=schema.yaml").expect(DONE)
    assert pq.read_table(headrace.folder / "out.parquet").equals(inferred)


def test_object_with_unbounded_keys_is_a_map(headrace):
    records = [{"x": {f"user{i}": {"n": i}}} for i in range(20_000)]
    to_parquet(headrace, jsonl(records)).expect(DONE)
    assert read_rows(headrace.folder / "out.parquet") == records
    assert "map<string, struct<n: int64>>" in headrace("schema", "in.jsonl").stdout


@pytest.mark.parametrize("sink", ["out.parquet", "out/"])
def test_last_record_widens_what_is_not_yet_published(headrace, sink):
    records = [{"id": 0, "pad": []}, {"id": 0.5, "late": {"a": 1}}]
    headrace.write("in.jsonl", jsonl([FILLER[0], records[0], *FILLER[1:], records[1]]))
    result = headrace.run("in.jsonl", sink, *AS_PARQUET).expect(DEAD_LETTERS)
    assert result.counts == Counts(3502, 3501, dead=1)
    assert column(headrace, "id", sink) == [*range(1, 3501), 0.5]
    assert column(headrace, "late", sink)[-2:] == [None, {"a": 1}]
    assert len(headrace.dead_letters()) == 1


def test_standard_input_is_read_again_on_drift(headrace):
    headrace.run("-", "out.parquet", stdin=jsonl([*FILLER, {"id": "last"}])).expect(DONE)
    assert column(headrace, "id") == [*map(str, range(1, 3501)), "last"]


PUBLISHED = {
    "to double": ("1", "1.5", 1.5),
    "to decimal": ("1", "18446744073709551615", 2**64 - 1),
    "from null": ("null", '"a"', "a"),
    "text takes numbers": ('"a"', "1.50", "1.50"),
    "struct gains a field": ('{"a":1}', '{"b":2}', {"a": None, "b": 2}),
    "empty object stays JSON": ("{}", '{"a":1}', '{"a":1}'),
    "empty list": ("[]", "[1]", [1]),
    "not to text": ("1", '"a"', None),
    "not to a list": ("1", "[1]", None),
    "not inexactly": ("1.5", "9007199254740993", None),
    "not within a list": ("[1]", '["a"]', None),
}


@pytest.mark.parametrize(**cases("first, second, expected", PUBLISHED))
def test_published_type(headrace, first, second, expected):
    headrace.write("in.jsonl", values_of_x([first]))
    headrace.run("in.jsonl", "out/", *AS_PARQUET).expect(DONE)
    headrace.append("in.jsonl", values_of_x([second]))
    result = headrace.run("in.jsonl", "out/", *AS_PARQUET)
    if expected is None:
        result.expect(DEAD_LETTERS, "`x` is")
        assert len(column(headrace, sink="out")) == 1
    else:
        result.expect(DONE)
        assert column(headrace, sink="out")[1:] == [expected]


@pytest.mark.parametrize("place", [0, len(FILLER)], ids=["first", "last"])
def test_widening_respects_every_published_number(headrace, place):
    headrace.write("in.jsonl", jsonl([*FILLER[:place], {"id": 2**53 + 1}, *FILLER[place:]]))
    headrace.run("in.jsonl", "out/", *AS_PARQUET).expect(DONE)
    headrace.append("in.jsonl", '{"id":0.5}\n')
    headrace.run("in.jsonl", "out/", *AS_PARQUET).expect(DONE)
    assert pq.read_schema(headrace.files("out")[-1]).field("id").type == pa.decimal128(38, 1)


def test_refused_record_is_replayed_through_mended_code(headrace):
    headrace.write("udf.js", udf(""))
    headrace.write("in.jsonl", values_of_x(["1", "[2]"]))
    headrace.run("in.jsonl", "out/", "--step", "udf.js", *AS_PARQUET).expect(DEAD_LETTERS)
    headrace("dead-letters", "replay").expect(DEAD_LETTERS)
    headrace.write("udf.js", udf("r.x = r.x[0];"))
    headrace("dead-letters", "replay").expect(DONE)
    assert column(headrace, sink="out") == [1, 2]
    assert headrace.dead_letters() == []


def test_types_survive_javascript_while_values_fit(headrace):
    table = pa.table(
        {
            "small": pa.array([1, None], pa.int16()),
            "price": pa.array([Decimal("1.50"), None], pa.decimal128(10, 2)),
            "whole": [1.0, 2.0],
            "odd": [1.5, float("-inf")],
            "at": [datetime(2024, 1, 2, 3, 4, 5, 678901, UTC), None],
            "raw": [b"\xff", None],
            "days": [[date(2024, 1, 2)], []],
            "pairs": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
            "unset": pa.nulls(2, pa.date32()),
            "no_items": pa.array([[], None], pa.list_(pa.int32())),
            "no_struct": pa.nulls(2, pa.struct({"a": pa.int32()})),
            "changed": [date(2024, 1, 2), None],
        }
    )
    pq.write_table(table, headrace.folder / "in.parquet")
    headrace.write("udf.js", udf("r.changed = 'soon';"))
    headrace.run("in.parquet", "out.parquet", "--step", "udf.js").expect(DONE)
    ours, theirs = (pq.read_table(headrace.folder / f"{name}.parquet") for name in ["out", "in"])
    assert ours.schema.types[:-1] == theirs.schema.types[:-1]
    assert ours.to_pylist() == [{**row, "changed": "soon"} for row in theirs.to_pylist()]


def test_schema_after_a_query_is_that_of_its_whole_result(headrace):
    headrace.write("last.sql", "SELECT max(id) AS id FROM src")
    headrace.write("udf.js", udf("if (r.id < 3500) r.partial = true;"))
    to_parquet(headrace, jsonl(FILLER), "--step", "last.sql", "--step", "udf.js").expect(DONE)
    assert read_rows(headrace.folder / "out.parquet") == [{"id": 3500}]


def nested(depth):
    return '{"x":' * depth + "1" + "}" * depth + "\n"


EXTREMES = {
    "wide": (lambda: jsonl([{f"c{i}": i for i in range(5000)}] * 20), Counts(20, 20)),
    "deep": (lambda: nested(500) * 50, Counts(50, 50)),
    "one huge object": (lambda: jsonl([{"x": {f"k{i}": i for i in range(10**5)}}]), Counts(1, 1)),
    "a new column each": (lambda: jsonl({f"c{i}": i} for i in range(3000)), Counts(3000, 3000)),
    "too wide": (lambda: jsonl([{"a": 1}, {f"c{i}": 1 for i in range(10**4)}]), Counts(2, 1, 0, 1)),
}


@pytest.mark.parametrize(**cases("content, counts", EXTREMES))
def test_extreme_shape_stays_quick(headrace, content, counts):
    headrace.write("in.jsonl", content())
    start = time.monotonic()
    assert headrace.run("in.jsonl", "out.parquet").counts == counts
    assert time.monotonic() - start < 30


DECLARED = {
    "int32": (['"12"', "1.0", "1e2"], [12, 1, 100], ["1.5", "2147483648", '"007"', '""', "true"]),
    "double": (["0.1", '"2"'], [0.1, 2], ["9007199254740993", '"x"', "1e999"]),
    "decimal(5,2)": (['"1.5"'], [Decimal("1.50")], ["1.234", "1000"]),
    "boolean": (['"yes"', "0"], [True, False], ["2"]),
    "string": (["1.50", "true"], ["1.50", "true"], ["[]", "{}"]),
    "date": (['"2024-02-29"'], [date(2024, 2, 29)], ['"2023-02-29"', '"2024-01-01T01:00:00"']),
    "timestamp": (
        ['"2024-01-01T02:00:00+02:00"'],
        [datetime(2024, 1, 1, tzinfo=UTC)],
        ['"2024-01-01T00:00:00.123456789Z"', '"03/04/2024"'],
    ),
    "json": (["[1, {}]", '"a"'], ["[1,{}]", '"a"'], []),
    "list<int8>": (["[1,null]"], [[1, None]], ["[1,300]", "1"]),
    "map<int64, string>": (['{"1":"a"}'], [{1: "a"}], ['{"a":"a"}']),
    "struct<a: int64 not null>": (['{"A":1}'], [{"a": 1}], ["{}", '{"a":1,"b":2}']),
    "int64 not null": (["1"], [1], ["null"]),
}


@pytest.mark.parametrize("kind", DECLARED)
def test_declared_type_converts_exactly_or_refuses(headrace, kind):
    fitting, expected, unfit = DECLARED[kind]
    result = to_parquet(headrace, values_of_x(unfit + fitting), "--set", f"source.schema.x={kind}")
    assert result.counts.dead == len(unfit) == errors(headrace).count("`x")
    assert column(headrace) == expected


BIGQUERY = [
    {"name": "id", "type": "INTEGER", "mode": "REQUIRED"},
    {"name": "tags", "type": "STRING", "mode": "REPEATED"},
    {"name": "o", "type": "RECORD", "fields": [{"name": "day", "type": "DATE"}]},
]
AVRO = avro_record(
    id="long",
    tags={"type": "array", "items": "string"},
    o=["null", avro_record("O", day={"type": "int", "logicalType": "date"})],
)
SCHEMA_FILES = {
    "ours": ("s.yaml", "id: int64 not null\ntags: [string]\no:\n  day: date\n"),
    "BigQuery": ("s.json", json.dumps(BIGQUERY)),
    "bq show": ("s.json", json.dumps({"id": "p:d.t", "schema": {"fields": BIGQUERY}}, indent="\t")),
    "Avro": ("s.avsc", json.dumps(AVRO)),
}


@pytest.mark.parametrize(**cases("name, text", SCHEMA_FILES))
def test_schema_file(headrace, name, text):
    headrace.write(name, text)
    good = {"o": {"day": "2024-01-02"}, "tags": ["a"], "id": "1"}
    records = [good, {**good, "extra": 1}, {"tags": []}]
    result = to_parquet(headrace, jsonl(records), "--set", f"source.schema={name}")
    result.expect(DEAD_LETTERS, "`extra`", "`id`")
    expected = {"id": 1, "tags": ["a"], "o": {"day": date(2024, 1, 2)}}
    assert read_rows(headrace.folder / "out.parquet") == [expected]


BAD_SCHEMAS = {
    "type": ("a: int64\nb: strng\n", ["s.yaml:2:", "`b`", "string"]),
    "decimal": ("a: decimal(50,2)\n", ["s.yaml:1:", "38"]),
    "brackets": ("a: list<int64\n", ["s.yaml:1:", "cannot read the type"]),
    "twice": ("- a: int64\n- a: date\n", ["s.yaml:2:", "twice"]),
    "twice in a struct": ('a: "struct<b: date, b: date>"\n', ["s.yaml:1:", "twice"]),
    "map key": ('a: "map<null, date>"\n', ["s.yaml:1:", "key"]),
    "empty": ("{}", ["no columns"]),
}


@pytest.mark.parametrize(**cases("text, mentions", BAD_SCHEMAS))
def test_mistake_in_a_schema(headrace, text, mentions):
    headrace.write("s.yaml", text)
    to_parquet(headrace, "{}\n", "--set", "source.schema=s.yaml").expect(BAD_USAGE, *mentions)


STEPS = {
    "SQL": ("q.sql", "SELECT id, n FROM src", "SELECT id, '2' AS n FROM src"),
    "JavaScript": ("udf.js", udf(""), udf("r.n = '2';")),
}


@pytest.mark.parametrize(**cases("step, code, mended", STEPS))
def test_declared_columns_are_cast_ordered_and_replayed(headrace, step, code, mended):
    headrace.write(step, code)
    headrace.write("in.jsonl", jsonl([{"id": 1, "n": "1"}, {"id": 2, "n": "x"}]))
    columns = set_step(**{"columns.N": "int8", "columns.id": "string"})
    headrace.run("in.jsonl", "out/", "--step", step, *columns).expect(DEAD_LETTERS, "`N`", "int8")
    headrace.write(step, mended)
    headrace("dead-letters", "replay").expect(DONE)
    assert jsonl(headrace.delivered("out")) == '{"N":1,"id":"1"}\n{"N":2,"id":"2"}\n'


def test_missing_and_extra_columns_are_named(headrace):
    headrace.write("q.sql", "SELECT id, 1 AS surplus FROM src")
    columns = set_step(**{"columns.id": "int64", "columns.wanted": "date"})
    result = to_parquet(headrace, '{"id":1}\n', "--step", "q.sql", *columns)
    result.expect(BAD_USAGE, "missing `wanted`", "extra `surplus`")
    headrace.write("udf.js", udf("if (r.id == 2) r.surplus = 1;"))
    result = to_parquet(headrace, jsonl(numbered(1, 2)), "--step", "udf.js", *columns)
    result.expect(DEAD_LETTERS, "lacks the declared column `wanted`", "`surplus`")


@pytest.mark.parametrize("earlier", [[], ["--step", "q.sql"]], ids=["alone", "after a query"])
def test_row_that_failed_in_javascript_is_replayed_with_its_types(headrace, earlier):
    rows = [{"id": 1, "day": date(2024, 1, 1)}, {"id": 2, "day": date(2024, 1, 2)}]
    pq.write_table(pa.Table.from_pylist(rows), headrace.folder / "in.parquet")
    headrace.write("q.sql", "FROM src")
    headrace.write("udf.js", udf("if (r.id === 2) throw new Error('two');"))
    steps = [*earlier, "--step", "udf.js"]
    headrace.run("in.parquet", "out/", *steps, *AS_PARQUET).expect(DEAD_LETTERS)
    headrace.write("udf.js", udf(""))
    headrace("dead-letters", "replay").expect(DONE)
    assert read_rows(headrace.folder / "out") == rows
