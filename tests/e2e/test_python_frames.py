"""Python on rows: pyarrow, Polars and pandas."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    FAILED,
    Counts,
    cases,
    jsonl,
    numbered,
    set_step,
)
from tests.e2e.lake import read_table
from tests.e2e.python_code import apply, write_code

LIBRARIES = {
    "pyarrow": ("import pyarrow as pa", "pa.Table", "rows.filter([True, False, True])"),
    "batch": ("from pyarrow import RecordBatch", "RecordBatch", "rows.take([0, 2])"),
    "polars": ("import polars as pl", "pl.DataFrame", "rows.filter(pl.col('id') != 2)"),
    "lazy": ("import polars", "polars.LazyFrame", "rows.filter(polars.col('id') != 2)"),
    "pandas": ("from pandas import DataFrame", "DataFrame", "rows[rows.id != 2]"),
}

EVERY_TYPE = pa.table(
    {
        "id": [1, 2, 3],
        "big": [2**63 - 1, 0, None],
        "unsigned": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "small": pa.array([1, 2, None], pa.int8()),
        "flag": [True, False, None],
        "real": [0.1, 0, None],
        "single": pa.array([1, 2, 3], pa.float32()),
        "text": ["Zoë, and more than twelve bytes", "", None],
        "bytes": [b"\xff", b"", None],
        "money": pa.array([Decimal("1.10"), 0, None], pa.decimal128(30, 2)),
        "day": [date(2027, 1, 2), date(1, 1, 1), None],
        "clock": [time(1, 2, 3, 4), time(), None],
        "at": pa.array([datetime(2027, 1, 2, 3, 4, 5, 6, UTC), 0, None], pa.timestamp("us", "UTC")),
        "list": [[2**62 + 1, None], [], None],
        "nested": [{"a": [{"b": "c"}]}, {"a": []}, None],
        "map": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int64())),
        "json": pa.array(['{"a":1}', "[]", None], pa.json_()),
        "nothing": [None, None, None],
    }
)


@pytest.mark.parametrize("rowwise", [True, False])
@pytest.mark.parametrize("filters", [True, False])
@pytest.mark.parametrize(**cases("imports, annotation, filtered", LIBRARIES))
def test_untouched_columns_come_out_unchanged(
    headrace, imports, annotation, filtered, filters, rowwise
):
    pq.write_table(EVERY_TYPE, headrace.folder / "in.parquet")
    result = filtered if filters else "rows"
    headrace.write("step.py", f"{imports}\ndef f(rows: {annotation}): return {result}")
    headrace.run("in.parquet", "plain.arrow").expect(DONE)
    step = ["--step", "step.py", *set_step(rowwise=rowwise)]
    headrace.run("in.parquet", "out.arrow", *step).expect(DONE)
    plain, output = (
        pa.ipc.open_file(headrace.folder / name).read_all() for name in ("plain.arrow", "out.arrow")
    )
    assert output.schema == plain.schema
    assert output.to_pylist() == [row for row in plain.to_pylist() if row["id"] != 2 or not filters]


RESULTS = {
    "named index": ("pd", "rows.groupby('k').agg(n=('v', 'sum'))", [{"k": "a", "n": 3}]),
    "series": ("pd", "rows.groupby('k')['v'].sum()", [{"k": "a", "v": 3}]),
    "two levels of names": (
        "pd",
        "rows.groupby('k').agg({'v': ['max']})",
        [{"k": "a", "v_max": 2}],
    ),
    "category": ("pd", "rows[['k']].astype('category')", [{"k": "a"}] * 2),
    "another library": ("pd", "pl.DataFrame({'x': ['y']}).cast(pl.Categorical)", [{"x": "y"}]),
    "renamed and reordered": (
        "pl",
        "rows.select(b='v', a='k')",
        [{"b": 1, "a": "a"}, {"b": 2, "a": "a"}],
    ),
    "slice": ("pl", "rows.slice(1)", [{"k": "a", "v": 2}]),
    "several": (
        "pl",
        "(pl.DataFrame({'x': [x]}) for x in (None, 1, 2.5))",
        [{"x": None}, {"x": 1}, {"x": 2.5}],
    ),
    "no rows": ("pl", "rows.clear()", []),
    "index of a column's name": (
        "pd",
        "rows.groupby('k').agg({'k': 'count'})",
        [{"k_index": "a", "k": 2}],
    ),
    "index that is a column too": (
        "pd",
        "rows.set_index('v', drop=False)[['v']]",
        [{"v": 1}, {"v": 2}],
    ),
    "labels": ("pd", "rows[['v']].agg(['max'])", [{"index": "max", "v": 2}]),
    "period and duration": (
        "pd",
        "pd.DataFrame({'p': [pd.Period('2027-01')], 'd': [pd.Timedelta(days=1)]})",
        [{"p": "2027-01", "d": 86400}],
    ),
}


@pytest.mark.parametrize("rowwise", [True, False])
@pytest.mark.parametrize(**cases("library, result, records", RESULTS))
def test_results(headrace, library, result, records, rowwise):
    imports = "import polars as pl" + ("\nimport pandas as pd" if library == "pd" else "")
    source = f"{imports}\ndef f(rows: {library}.DataFrame): return {result}"
    given = [{"k": "a", "v": 1}, {"k": "a", "v": 2}]
    assert apply(headrace, source, given, rowwise=rowwise).expect(DONE).records == records


def test_frames_are_not_copied_and_may_be_kept(headrace):
    source = """
        import pyarrow as pa
        kept = []
        def f(rows: pa.Table):
            assert pa.total_allocated_bytes() < 10_000
            kept.append((rows, rows["id"][0].as_py()))
            assert all(frame["id"][0].as_py() == first for frame, first in kept)
            return rows.select(["id"])
    """
    result = apply(headrace, source, numbered(1, 100_000), "--threads", 1, rowwise=True)
    assert result.expect(DONE).records == numbered(1, 100_000)


def test_code_sees_all_the_rows_unless_it_is_rowwise(headrace):
    source = "import pyarrow as pa\ndef f(rows: pa.Table): return pa.table({'n': [len(rows)]})"
    records = numbered(1, 50_000)
    assert apply(headrace, source, records).expect(DONE).records == [{"n": 50_000}]
    apply(headrace, source, records, "--commit-every", 9, to="out/").expect(
        BAD_USAGE, "commits once"
    )
    apply(headrace, source, records, "--key", "n", to="delta:t").expect(BAD_USAGE, "per_commit")


@pytest.mark.parametrize(
    **cases(
        "statement, error",
        {
            "raises": ("1 / 0", "step.py:3:5: step.py:f failed: ZeroDivisionError"),
            "crashes": ("os._exit(5)", "exit status 5"),
            "no return": ("pass", "is a `return` missing?"),
            "no frame": ("return [{'a': 1}]", "type dict, which is not a frame"),
            "twice the same name": ("return rows.select([0, 0])", "two columns named `id`"),
        },
    )
)
def test_failure_on_all_the_rows_commits_nothing(headrace, statement, error):
    source = f"import os, pyarrow as pa\ndef f(rows: pa.Table):\n    {statement}"
    apply(headrace, source, numbered(1, 3), to="out/").expect(FAILED, error)
    assert headrace.files("out") == []
    assert headrace.dead_letters() == []


@pytest.mark.parametrize(
    **cases(
        "statement, count, error",
        {
            "raises": ("raise ValueError('bad')", 40_000, "ValueError: bad"),
            "crashes": ("os._exit(5)", 4, "exit status 5"),
            "hangs": ("time.sleep(60)", 3, "time limit"),
        },
    )
)
def test_halving_finds_the_bad_rows(headrace, statement, count, error):
    source = f"""
        import os, time, polars as pl
        def f(rows: pl.DataFrame):
            if rows["id"].is_in([2, 30_000]).any():
                {statement}
            return rows.with_columns(twice=pl.col("id") * 2)
    """
    timeout = "2s" if "sleep" in statement else "60s"
    result = apply(headrace, source, numbered(1, count), rowwise=True, timeout=timeout)
    good = [n for n in range(1, count + 1) if n not in (2, 30_000)]
    assert result.expect(DEAD_LETTERS).records == [{"id": n, "twice": 2 * n} for n in good]
    letters = headrace.dead_letters()
    assert [letter["origin"]["line"] for letter in letters] == [2, 30_000][: count - len(good)]
    assert error in letters[0]["error"]


def test_rowwise_code_that_always_fails_stops_the_run(headrace):
    source = "import pyarrow as pa\ndef f(rows: pa.Table): return rows['nope']"
    apply(headrace, source, numbered(1, 20_000), rowwise=True).expect(FAILED, "on_mass_failure")


def test_types_that_differ_by_batch_are_widened(headrace):
    source = """
        import pandas as pd
        def f(rows: pd.DataFrame):
            return pd.DataFrame({"note": [f"n{n}" if n == 150_000 else None for n in rows.id]})
    """
    records = numbered(1, 150_000, pad="x" * 20)
    apply(headrace, source, records, to="out.parquet", rowwise=True).expect(DONE)
    notes = pq.read_table(headrace.folder / "out.parquet")["note"]
    assert (notes.type, len(notes), notes.drop_null().to_pylist()) == (
        pa.string(),
        150_000,
        ["n150000"],
    )


def test_later_failure_of_a_row_whose_origin_is_unknown(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 9)))
    write_code(headrace, "a.py", "import polars as pl\ndef f(r: pl.DataFrame): return r.slice(6)")
    write_code(headrace, "b.py", "def f(r: dict): return {'id': r['id'], 'n': 1 // (r['id'] - 8)}")
    steps = ["--step", "a.py", *set_step(rowwise=True), "--step", "b.py"]
    assert headrace.run("in.jsonl", "out/", *steps).counts == Counts(9, 2, dropped=6, dead=1)
    [letter] = headrace.dead_letters()
    assert (letter["origin"]["path"], letter["original"]) == ("near in.jsonl", '{"id":8}')
    write_code(headrace, "b.py", "def f(r: dict): return r")
    headrace("dead-letters", "replay").expect(DONE)
    assert headrace.ids("out") == [7, 9, 8]


def test_later_failure_of_a_row_with_an_untouched_column(headrace):
    headrace.write("in.csv", "id,name\n1,a\n2,b\n3,c\n")
    write_code(
        headrace, "a.py", "import polars as pl\ndef f(r: pl.DataFrame): return r.select('name')"
    )
    write_code(headrace, "b.py", "def f(r: dict):\n assert r['name'] != 'b'\n return r")
    headrace.run("in.csv", "-", "--step", "a.py", *set_step(rowwise=True), "--step", "b.py")
    [letter] = headrace.dead_letters()
    assert (letter["origin"]["path"], letter["original"]) == ("in.csv", "2,b")


@pytest.mark.parametrize(
    "source",
    [
        "class J:\n def transform(self, tables):"
        " return tables['src'].join(tables['names'], 'id', join_type='inner')",
        "import polars as pl\n"
        "def f(all: dict[str, pl.LazyFrame]): return all['src'].join(all['names'], on='id')",
        "import pandas as pd\ndef f(rows: pd.DataFrame, c): return rows.merge(c.inputs['names'])",
    ],
)
@pytest.mark.parametrize("rowwise", [True, False])
def test_named_inputs(headrace, source, rowwise):
    headrace.write("names.csv", "id,name\n2,two\n")
    headrace.run("names.csv", "delta:names").expect(DONE)
    arguments = ["--input", "names=delta:names" if rowwise else "names=names.csv"]
    apply(headrace, source, numbered(1, 3), *arguments, to="delta:out", rowwise=rowwise).expect(
        DONE
    )
    assert read_table("delta", headrace.folder / "out") == [{"id": 2, "name": "two"}]


def test_header_alone_keeps_its_columns(headrace):
    headrace.write("in.csv", "a,b\n")
    headrace.write("step.py", "import polars as pl\ndef f(r: pl.DataFrame): return r.drop('a')")
    for rowwise in (True, False):
        step = ["--step", "step.py", *set_step(rowwise=rowwise)]
        headrace.run("in.csv", "out.csv", *step).expect(DONE)
        assert headrace.read("out.csv") == "b\n"


def test_inputs_need_code_on_rows(headrace):
    headrace.write("names.csv", "id\n1\n")
    result = apply(headrace, "def f(r: dict): pass", [{}], **{"inputs.names": "names.csv"})
    assert "takes one record at a time" in result.expect(BAD_USAGE).stderr


# By library: a function's body, and whether it can be given only the columns that it names.
NARROWING = {
    "new column": ("pl", "return r.with_columns(x=pl.col('b') * RATE)", True),
    "in place": ("pl", "return r.with_columns(pl.col('c').str.len_bytes(), a=pl.lit(0))", True),
    "in steps": ("pl", "r = r.with_columns(x=r['a'] + 1); return r.with_columns(y='x')", True),
    "made-up name": ("pl", "return r.with_columns(pl.col('a').name.map(str.upper))", False),
    "hidden name": ("pl", "return r.with_columns(pl.col('a').name.suffix('_2'))", True),
    "no column": ("pl", "return r.with_columns(x=pl.lit(c.properties.get('p')))", True),
    "condition": ("pl", "return r.with_columns(x=pl.when(a=1).then('b').cast(pl.Int8))", True),
    "names in a template": ("pl", "return r.with_columns(x=pl.format('{a} {b}'))", False),
    "all": ("pl", "return r.with_columns(x=pl.struct(pl.all()))", False),
    "pattern": ("pl", "return r.with_columns(pl.col('^a.*$') * 2)", False),
    "by type": ("pl", "return r.with_columns(pl.col(pl.Int64) * 2)", False),
    "by position": ("pl", "return r.with_columns(x=pl.nth(2))", False),
    "global expression": ("pl", "return r.with_columns(x=HIDDEN + 1)", False),
    "context": ("pl", "return r.with_columns(x=pl.lit(c.inputs['src'].width))", False),
    "selection": ("pl", "return r.select('b')", False),
    "another frame": ("pl", "return r['b'].to_frame()", False),
    "pandas": ("pd", "r['x'] = r['b'] * 2; r['a'] += 1; return r", True),
    "pandas deletion": ("pd", "del r['a']; return r", False),
    "pandas attribute": ("pd", "r['x'] = r.b; return r", False),
    "pyarrow": ("pa", "return r.append_column('x', r['c'])", True),
    "pyarrow width": ("pa", "return r.append_column('x', [[r.num_columns] * 2])", False),
}


@pytest.mark.parametrize(**cases("library, body, is_narrow", NARROWING))
@pytest.mark.parametrize("rowwise", [True, False])
def test_fast_path_changes_nothing(headrace, library, body, is_narrow, rowwise):
    name, frame = {"pl": ("polars", "DataFrame"), "pd": ("pandas", "DataFrame")}.get(
        library, ("pyarrow", "Table")
    )
    hidden = "HIDDEN = pl.col('b')" if library == "pl" else ""
    source = (
        f"import {name} as {library}\nRATE = 1.5\n{hidden}\ndef f(r: {library}.{frame}, c): {body}"
    )
    records = [{"a": n, "a_2": 0, "b": n + 10, "c": "text"} for n in (1, 2)]
    fast = apply(headrace, source, records, "--profile", rowwise=rowwise).expect(DONE)
    assert ("no fast path" not in fast.stderr) == is_narrow
    assert fast.output == apply(headrace, source, records, rowwise=rowwise, fast_path=False).output


def test_pandas_code_works_as_on_frames_of_its_own(headrace):
    source = """
        import numpy as np, pandas as pd
        def f(df: pd.DataFrame):
            df.loc[df.id % 2 == 0, "id"] = -1
            df["price"] = np.where(df["at"] > "2027-01-01", df.price % 1, df.price.fillna(0))
            df["stock"] //= 2
            df["name"] = df.name.str.title()
            return df[["id", "price", "stock", "name", "odd"]]
    """
    write_code(headrace, "step.py", source)
    rows = {
        "id": [1, 2],
        "at": [datetime(2027, 1, 2), datetime(2026, 1, 2)],
        "price": [2.5, None],
        "stock": [2**62 + 2, None],
        "name": ["ab", None],
        "odd": [float("nan"), None],
    }
    pq.write_table(pa.table(rows), headrace.folder / "in.parquet")
    assert headrace.run("in.parquet", "-", "--step", "step.py").expect(DONE).records == [
        {"id": 1, "price": 0.5, "stock": 2**61 + 1, "name": "Ab", "odd": "NaN"},
        {"id": -1, "price": 0, "stock": None, "name": None, "odd": None},
    ]


@pytest.mark.parametrize(
    "source",
    [
        "import polars as pl\ndef f(r: pl.DataFrame): return r.with_columns(x=r['id'].cum_sum())",
        "import pandas as pd\ndef f(r: pd.DataFrame): r['x'] = r['id'].cumsum(); return r",
    ],
)
def test_fast_path_on_all_the_rows_keeps_them_in_step(headrace, source):
    records = [{"id": n, "text": str(n) * (n % 20)} for n in range(60_000)]
    result = apply(headrace, source, records, "--profile").expect(DONE, "touches at most id, x")
    assert result.records == [{**r, "x": r["id"] * (r["id"] + 1) // 2} for r in records]
