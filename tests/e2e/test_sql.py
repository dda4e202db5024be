"""The SQL step gives DuckDB's own answer, however it runs a query."""

import json
import socket
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    FAILED,
    SANITIZED,
    Counts,
    cases,
    finish,
    jsonl,
    numbered,
    set_step,
    wait_until,
)

STAFF = """
SELECT i AS id, 'n' || (i % 997) AS name, nullif(i % 7, 6) AS dept, (i * 37 % 1000) / 8 AS pay,
       i // 10 AS boss, [i, i % 3] AS tags, {{'name': 'in' || i, 'id': -i}} AS info
FROM range({rows}) t(i)
"""
DEPTS = """
SELECT dept::INTEGER AS dept, name, floor
FROM (VALUES (0, 'a', 1), (1, 'b', 1), (1, 'c', 2), (3, NULL, 2), (9, 'e', 3)) t(dept, name, floor)
"""

ROW_WISE = [
    "FROM src",
    "FROM src SELECT name, id WHERE pay > 60 AND dept <> 2",
    "SELECT * REPLACE (pay * 2 AS PAY) FROM src",
    "SELECT * EXCLUDE (name), info.name FROM src",
    "SELECT * RENAME (id AS boss, boss AS id) FROM src",
    "SELECT id AS boss, boss AS id, NAME FROM src",
    "SELECT info.* FROM src",
    "((SELECT id AS select FROM src WHERE id IN (SELECT floor FROM depts)))",
    "SELECT t.* FROM src, LATERAL (SELECT -src.id AS id) t",
    "SELECT s.info.name, id FROM src s",
    "SELECT unnest(info) FROM src",
    "SELECT id, unnest(tags) AS tags FROM src",
    "SELECT id, tag FROM src, unnest(tags) t(tag)",
    "SELECT *, id + 1 AS id FROM src",
    "SELECT d.name, id FROM src JOIN depts d USING (dept)",
    "SELECT d.*, id FROM src LEFT JOIN depts d ON src.dept = d.dept",
    "SELECT * FROM src LEFT JOIN depts USING (dept)",
    "SELECT src.name, s.id FROM src s JOIN depts src USING (dept)",
    "SELECT src.* FROM src s JOIN depts src USING (dept)",
    "SELECT * FROM src ANTI JOIN depts USING (dept)",
    "SELECT id, floor FROM src ASOF JOIN (SELECT DISTINCT floor FROM depts) f ON dept >= floor",
    "SELECT id FROM src WHERE dept NOT IN (SELECT dept FROM depts)",
    "SELECT id, (SELECT max(name) FROM depts WHERE dept = src.dept) AS name FROM src",
    "SELECT name FROM (SELECT upper(name) AS name FROM src WHERE id % 2 = 0)",
    "WITH t AS (SELECT id + 1 AS id, pay FROM src) SELECT * FROM t WHERE id > 5",
    "SELECT ALL /* select */ 'select' AS name, list_sum(tags) AS id FROM src -- end",
]
SET_WIDE = [
    "SELECT dept, count(*) AS n, sum(id) AS total FROM src GROUP BY ALL",
    "SELECT max(pay) AS pay FROM src",
    "SELECT id.max() AS id FROM src",
    "SELECT wavg(dept, 1) AS mean FROM src",
    "SELECT DISTINCT name FROM src",
    "SELECT id, rank() OVER (ORDER BY pay) AS place FROM src",
    "SELECT * FROM src LIMIT 3 OFFSET 2500",
    "SELECT id FROM src WHERE pay > (SELECT avg(pay) FROM src)",
    "WITH t AS (FROM src) SELECT id FROM t WHERE id IN (SELECT boss FROM t)",
    "SELECT id FROM src WHERE id IN (SELECT boss FROM query_table('src'))",
    "SELECT a.id, b.name FROM src a JOIN src b ON a.boss = b.id",
    "SELECT id, floor FROM src FULL JOIN depts USING (dept)",
    "SELECT floor, id FROM depts LEFT JOIN src USING (dept)",
    "SELECT dept FROM src UNION SELECT dept FROM depts",
    "SELECT to_json(src)::VARCHAR AS whole FROM src",
    "SELECT to_json(main.src)::VARCHAR AS whole FROM src",
    "SELECT COLUMNS('o') FROM src",
    "PIVOT (SELECT dept, id % 2 AS odd FROM src) ON odd",
]
LARGE = {
    "filter": "SELECT id, name, pay * 1.1 AS raised FROM src WHERE pay > 50 AND name LIKE 'n1%'",
    "join": "SELECT id, d.name, floor FROM src JOIN depts d USING (dept)",
    "self-join": "SELECT a.id, b.name FROM src a JOIN src b ON a.boss = b.id WHERE b.dept = 1",
    "group": "SELECT name, dept, count(*) AS n, sum(pay) AS pay FROM src GROUP BY ALL",
}


def make_tables(folder, rows):
    """A connection in which `src` and `depts` are the files of those names in `folder`."""
    judge = duckdb.connect()
    for name, query in {"src": STAFF.format(rows=rows), "depts": DEPTS}.items():
        path = folder / f"{name}.parquet"
        judge.execute(f"COPY ({query}) TO '{path}' (ROW_GROUP_SIZE {max(rows // 20, 2048)})")
        judge.execute(f"CREATE VIEW {name} AS FROM '{path}'")
    return judge


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    return folder, make_tables(folder, 5000)


def run_sql(headrace, query, source="in.jsonl", sink="-", *arguments, **options):
    headrace.write("q.sql", query)
    text = ["--to-format", "jsonl"] if sink == "-" else []
    return headrace.run(source, sink, "--step", "q.sql", *text, *arguments, **options)


def expect_duckdbs_answer(headrace, folder, judge, query, *arguments):
    side = ["--input", f"depts={folder / 'depts.parquet'}"]
    run_sql(headrace, query, folder / "src.parquet", "out.parquet", *side, *arguments).expect(DONE)
    judge.execute(f"CREATE OR REPLACE TABLE expected AS {query}")
    ours = f"FROM '{headrace.folder / 'out.parquet'}'"
    assert judge.sql(ours).columns == judge.table("expected").columns
    for first, second in [(ours, "FROM expected"), ("FROM expected", ours)]:
        assert judge.sql(f"{first} EXCEPT ALL {second} LIMIT 3").fetchall() == []


@pytest.mark.parametrize("query", ROW_WISE)
def test_row_wise_query(headrace, tables, query):
    expect_duckdbs_answer(headrace, *tables, query)
    assert "treats each row alone" in describe(headrace)


@pytest.mark.parametrize("query", SET_WIDE)
def test_query_on_all_the_rows(headrace, tables, query):
    expect_duckdbs_answer(headrace, *tables, query)


def describe(headrace):
    result = headrace("check", "q.sql").expect(DONE)
    return result.stdout + result.stderr


@pytest.mark.parametrize("rows", [100_000, pytest.param(5_000_000, marks=pytest.mark.slow)])
def test_answers_do_not_depend_on_threads(headrace, rows):
    judge = make_tables(headrace.folder, rows)
    for name, query in LARGE.items():
        outputs = []
        for threads in [1, 4]:
            expect_duckdbs_answer(headrace, headrace.folder, judge, query, "--threads", threads)
            outputs.append(pq.read_table(headrace.folder / "out.parquet"))
        if name in ("filter", "join"):
            assert outputs[0].equals(outputs[1])


def test_sort_larger_than_memory_spills_and_leaves_nothing_behind(headrace):
    rows = "SELECT i AS id, repeat(md5(i::VARCHAR), 8) AS pad FROM range(800000) t(i)"
    duckdb.sql(f"COPY ({rows}) TO '{headrace.folder / 'in.parquet'}'")
    spill = headrace.folder / "spill"
    spill.mkdir()
    query = "SELECT id, length(pad) AS size FROM (FROM src ORDER BY pad DESC) t"
    # AddressSanitizer holds on to freed memory, which counts against the limit.
    limit = set_step(memory_limit="1GiB" if SANITIZED else "160MiB")
    env = {"TMPDIR": str(spill)}

    run_sql(headrace, query, "in.parquet", "out.parquet", *limit, env=env).expect(DONE)
    expected = duckdb.sql("SELECT i FROM range(800000) t(i) ORDER BY md5(i::VARCHAR) DESC")
    ours = pq.read_table(headrace.folder / "out.parquet")
    assert ours["id"].equals(expected.to_arrow_table()["i"])
    assert list(spill.iterdir()) == []


def test_every_lane_reports_why_a_query_on_all_the_rows_was_stopped(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 100_000, pad="x" * 200)))
    query = "SELECT sum(hash(id, i)) FROM src, range(1000000000) t(i)"
    flags = ("--threads", 4, *set_step(timeout="500ms"))
    run_sql(headrace, query, "in.jsonl", "out.jsonl", *flags).expect(FAILED, "time limit")


def test_failed_cast_costs_one_row_and_can_be_replayed(headrace):
    records = [{"id": i, "n": "x" if i in (2, 2500) else str(i)} for i in range(1, 3001)]
    headrace.write("in.jsonl", jsonl(records))
    result = run_sql(headrace, "SELECT id, n::INTEGER AS n FROM src", "in.jsonl", "out/")
    assert result.expect(DEAD_LETTERS, "'x'").counts == Counts(3000, 2998, dead=2)
    letters = headrace.dead_letters()
    assert [json.loads(letter["original"]) for letter in letters] == [records[1], records[2499]]
    headrace.write("q.sql", "SELECT id, TRY_CAST(n AS INTEGER) AS n FROM src")
    headrace("dead-letters", "replay").expect(DONE)
    assert headrace.delivered("out")[2998:] == [{"id": 2, "n": None}, {"id": 2500, "n": None}]


def test_failure_in_a_query_on_all_the_rows_commits_nothing(headrace):
    headrace.write("in.jsonl", jsonl([{"n": "1"}, {"n": "x"}]))
    run_sql(headrace, "SELECT sum(n::INTEGER) FROM src", "in.jsonl", "out/").expect(FAILED, "'x'")
    assert headrace.files("out") == []


TYPED = pa.table(
    {
        "id": [1, 2],
        "big": pa.array([2**64 - 1, None], pa.uint64()),
        "exact": pa.array([Decimal("12345678901234567890.000000001"), None], pa.decimal128(38, 9)),
        "real": [float("inf"), -0.0],
        "day": [date(1, 1, 1), None],
        "at": [datetime(2024, 2, 29, 1, 2, 3, 456789, UTC), None],
        "raw": [b"\xff\x00", b""],
        "items": [[{"a": [1, None]}, None], []],
        "pairs": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int64())),
        "nothing": pa.nulls(2),
        "partly": pa.array([{"NULL": 1}, None], pa.struct({"NULL": pa.int32(), "no": pa.null()})),
    }
)
EITHER_WAY = {"row-wise": "SELECT * FROM src", "set-wide": "SELECT * FROM src ORDER BY id"}


@pytest.mark.parametrize(**cases("query", EITHER_WAY))
def test_types_come_out_unchanged(headrace, query):
    pq.write_table(TYPED, headrace.folder / "in.parquet")
    run_sql(headrace, query, "in.parquet", "out.parquet").expect(DONE)
    ours = pq.read_table(headrace.folder / "out.parquet")
    assert ours.to_pylist() == TYPED.to_pylist()
    assert ours.schema.types == pq.read_schema(headrace.folder / "in.parquet").types


def test_replayed_row_has_its_types(headrace):
    pq.write_table(TYPED, headrace.folder / "in.parquet")
    as_parquet = ["--to-format", "parquet"]
    query = "SELECT * FROM src WHERE id = 2 OR error('no')"
    headrace.write("first.sql", "SELECT * REPLACE (id + 0 AS id) FROM src")
    headrace.write("q.sql", query)
    steps = ["--step", "first.sql", "--step", "q.sql"]
    headrace.run("in.parquet", "out/", *steps, *as_parquet).expect(DEAD_LETTERS)
    headrace.write("q.sql", "FROM src")
    headrace("dead-letters", "replay").expect(DONE)
    second, first = map(pq.read_table, headrace.files("out"))
    assert first.schema == second.schema
    assert first.to_pylist() + second.to_pylist() == TYPED.to_pylist()


@pytest.mark.parametrize(**cases("query", EITHER_WAY))
def test_awkward_keys_come_out_unchanged(headrace, query):
    keys = {"@type": 1, "a.b/c": 2, "": 3, "k": 4, "K": 5, 'q"`': 6, "é": 7, "É": 8}
    record = {
        "id": 1,
        "k\0": 0,
        **keys,
        "in": keys,
        "list": [keys],
        "empty": {},
        "mix": [1, "1", None],
    }
    headrace.write("in.jsonl", jsonl([record]))
    assert run_sql(headrace, query).expect(DONE).records == [record]


def test_keys_that_differ_in_case_are_numbered_inside_a_query(headrace):
    headrace.write("in.jsonl", '{"k":1,"K":2,"a.b/c":3,"@type":4}\n')
    result = run_sql(headrace, 'SELECT k AS a, K_1 AS b, "a.b/c" + `@type` AS c FROM src')
    assert result.expect(DONE).records == [{"a": 1, "b": 2, "c": 7}]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("x + 1", None),
        ("upper(x)", None),
        ("coalesce(x, 'none')", "none"),
        ("x = 'text'", None),
        ("x LIKE 'a%'", None),
        ("x > DATE '2024-01-01'", None),
        ("x.inside", None),
        ("len(items)", 0),
        ("coalesce(o.x, 'none')", "none"),
        ("count(x)", 0),
        ("max(x)", None),
    ],
)
def test_column_of_nothing_but_nulls(headrace, expression, value):
    headrace.write("in.jsonl", '{"x":null,"items":[],"o":{"x":null}}\n')
    result = run_sql(headrace, f"SELECT {expression} AS v FROM src")
    assert result.expect(DONE).records == [{"v": value}]


def test_query_can_name_a_column_that_only_the_last_record_has(headrace):
    headrace.write("in.jsonl", jsonl([*numbered(1, 4000, pad="x" * 1000), {"id": 0, "late": 5}]))
    for query in ["SELECT late FROM src WHERE late > 0", "SELECT max(late) AS late FROM src"]:
        run_sql(headrace, query, "in.jsonl", "out.jsonl").expect(DONE)
        assert headrace.delivered("out.jsonl") == [{"late": 5}]


def test_query_on_files_with_different_columns(headrace):
    (headrace.folder / "in").mkdir()
    pq.write_table(pa.table({"id": [1]}), headrace.folder / "in/1.parquet")
    pq.write_table(pa.table({"more": ["x"], "id": [2]}), headrace.folder / "in/2.parquet")
    result = run_sql(headrace, "SELECT sum(id) AS id, max(more) AS more FROM src", "in")
    assert result.expect(DONE).records == [{"id": 3, "more": "x"}]


def test_aggregate_of_no_records(headrace):
    headrace.write("in.jsonl", "")
    assert run_sql(headrace, "SELECT count(*) AS n FROM src").expect(DONE).records == [{"n": 0}]


@pytest.mark.parametrize("query", ["SELECT id FROM src", "SELECT sum(id) FROM src"])
def test_unreadable_input_is_not_blamed_on_the_query(headrace, query):
    headrace.write("in.jsonl", "id,name\n")
    assert run_sql(headrace, query).expect(DEAD_LETTERS, "in.jsonl:1").lines == []


def test_records_with_no_fields(headrace):
    headrace.write("in.jsonl", "{}\n")
    assert run_sql(headrace, "SELECT *, 1 AS n FROM src LIMIT 1").expect(DONE).records == [{"n": 1}]


def test_incremental_aggregate_sees_what_is_new(headrace):
    for new in [numbered(1, 3), [], numbered(4, 5)]:
        headrace.append("in.jsonl", jsonl(new))
        run_sql(headrace, "SELECT count(*) AS n FROM src", "in.jsonl", "out/").expect(DONE)
    assert headrace.delivered("out") == [{"n": 3}, {"n": 2}]


def test_script_written_for_hudi(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    script = """
        -- keeps the later ones; that's all
        CACHE TABLE later AS SELECT * FROM <SRC> a WHERE a.`id` > 1;;
        CREATE OR REPLACE TEMPORARY VIEW marked AS SELECT id, ';' AS mark FROM later;
        SELECT * FROM marked ORDER BY id;
    """
    assert run_sql(headrace, script).expect(DONE).records == numbered(2, 3, mark=";")


MISTAKES = {
    "syntax": ("SELECT id\nFROM src\n  WHERE id = = 1", [], ["q.sql:3:14"]),
    "after wide characters": ("SELECT 'éé東京',\n  nope FROM src", [], ["q.sql:2:3", "nope"]),
    "syntax after them": ("SELECT 'éé東京',\n  id = = 1", [], ["q.sql:2:8"]),
    "column": ("SELECT 1,\n  idd FROM <SRC>", [], ["q.sql:2:3", "idd", '"id"']),
    "in an aggregate": ("SELECT\n sum(idd) FROM src", [], ["q.sql:2:6", "idd"]),
    "in a script": ("CACHE TABLE t AS FROM src;\nSELECT nope FROM t", [], ["q.sql:2:8"]),
    "in CACHE TABLE": ("CACHE TABLE t AS SELECT nope\nFROM src; FROM t", [], ["q.sql:1:25"]),
    "table": ("SELECT * FROM src JOIN rates USING (id)", [], ["q.sql:1:24", "rates"]),
    "no query": ("-- nothing\n", [], ["there is no query"]),
    "no result": ("CREATE TABLE t AS FROM src", [], ["must be a query"]),
    "commits": ("SELECT count(*) FROM src", ["--commit-every", 1], ["commits once"]),
    "rowwise": ("SELECT count(*) FROM src", set_step(rowwise=True), ["an aggregate"]),
    "hidden aggregate": ("SELECT (SELECT max(src.id)) FROM src", [], ["rowwise: false"]),
    "whole row": ("SELECT to_json(src) FROM src", set_step(rowwise=True), ["rowwise: false"]),
    "absent input": ("FROM src", ["--input", "rates=rates.csv"], ["rates.csv"]),
}


@pytest.mark.parametrize(**cases("query, arguments, mentions", MISTAKES))
def test_mistake_is_named_before_data_moves(headrace, query, arguments, mentions):
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    run_sql(headrace, query, "in.jsonl", "out/", *arguments).expect(BAD_USAGE, *mentions)
    assert headrace.files("out") == []


@pytest.mark.parametrize(
    "query",
    [
        "FROM read_text('{folder}/private.csv')",
        "FROM '{folder}/private.csv'",
        "FROM glob('{folder}/*')",
        "COPY src TO '{folder}/leak.csv'; FROM src",
        "ATTACH '{folder}/leak.db'; FROM src",
        "SET enable_external_access = true; FROM '{folder}/private.csv'",
    ],
)
def test_query_reaches_no_file(headrace, query):
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    headrace.write("private.csv", "word\nCANARY\n")
    result = run_sql(headrace, query.format(folder=headrace.folder)).expect(BAD_USAGE)
    assert "CANARY" not in result.stdout + result.stderr
    assert list(headrace.folder.glob("leak*")) == []


def test_query_reaches_no_server(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        for query in [f"FROM '{url}/a.csv'", f"INSTALL httpfs FROM '{url}'; FROM src"]:
            run_sql(headrace, query).expect(BAD_USAGE)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_endless_query_is_stopped(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    query = "SELECT sum(hash(id + range)) FROM src, range(1000000000000)"
    run_sql(headrace, query, "in.jsonl", "-", *set_step(timeout="300ms")).expect(FAILED, "timeout")


LOOKUP = "SELECT id, rate FROM src LEFT JOIN rates USING (code)"


def test_each_run_reads_the_whole_side_input_afresh(headrace):
    for number, rate in [(1, 10), (2, 20)]:
        headrace.write("rates.csv", f"code,rate\n007,{rate}\n7,0\n")
        headrace.append("in.jsonl", jsonl([{"id": number, "code": "007"}]))
        run_sql(headrace, LOOKUP, "in.jsonl", "out/", "--input", "rates=rates.csv").expect(DONE)
    assert headrace.delivered("out") == [{"id": 1, "rate": 10}, {"id": 2, "rate": 20}]


def test_side_input_is_refreshed_during_a_run(headrace):
    headrace.write("rates.csv", "code,rate\na,1\n")
    headrace.write("q.sql", LOOKUP)
    headrace.write("schema.yaml", "{id: int64, code: string}")
    flags = ["--step", "q.sql", "--input", "rates=rates.csv", "--set", "source.schema=schema.yaml"]
    process = headrace.start("run", "--from", "-", "--to", "-", *flags, bufsize=0)

    def rate():
        process.stdin.write(b'{"id":1,"code":"a"}\n')
        return json.loads(process.stdout.readline())["rate"]

    assert rate() == 1
    headrace.write("rates.csv", "code,rate\na,2.5\n")
    wait_until(lambda: rate() == 2.5, "the new rate is used")
    finish(process).expect(DONE)


def test_bad_row_in_a_side_input_stops_the_run(headrace):
    headrace.write("in.jsonl", '{"id":1,"code":"a"}\n')
    headrace.write("rates.jsonl", '{"code":"a","rate":1}\n{"code":\n')
    result = run_sql(headrace, LOOKUP, "in.jsonl", "-", "--input", "rates=rates.jsonl")
    assert result.expect(FAILED, "rates.jsonl:2").lines == []


def test_the_field_that_a_query_spells_is_the_one_that_it_reads(headrace):
    headrace.write("in.jsonl", jsonl([{"Level": "A"}, {"level": "B"}]))
    derive = ["--step", "derive", "--set", "steps.0.fields.level=lower(level)"]
    result = headrace.run("in.jsonl", "-", *derive).expect(DONE)
    assert result.records == [{"Level": "A", "level": None}, {"Level": None, "level": "b"}]
    both = run_sql(headrace, "SELECT coalesce(Level, level) FROM src", "in.jsonl", "-")
    both.expect(BAD_USAGE, "cannot tell `level`", "level_1")


def test_infinite_times_are_written_as_such(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 1)))
    query = "SELECT 'infinity'::DATE AS d, '-infinity'::TIMESTAMPTZ AS t FROM src"
    result = run_sql(headrace, query, "in.jsonl", "-").expect(DONE)
    assert result.records == [{"d": "infinity", "t": "-infinity"}]


def test_the_bounds_in_parquet_do_not_hide_nan(headrace):
    headrace.write("in.jsonl", jsonl([{"x": "1"}, {"x": "nan"}, {"x": "2"}]))
    run_sql(headrace, "SELECT x::DOUBLE AS x FROM src", "in.jsonl", "out.parquet").expect(DONE)
    rows = duckdb.read_parquet(str(headrace.folder / "out.parquet"))
    assert len(rows.filter("x > 5").fetchall()) == 1
