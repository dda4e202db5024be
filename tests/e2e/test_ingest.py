"""Code as the source."""

import json
import shutil
import signal

import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    FAILED,
    Counts,
    cases,
    finish,
    wait_until,
)
from tests.e2e.lake import KINDS, read_table
from tests.e2e.python_code import write_code

# Ten pages of three. The file `trouble` holds a statement to run in the middle of page 5.
PAGES = """
    import os, time
    from headrace import Page, Retry
    def rows(page):
        yield {"id": 3 * page}
        if page == 5 and os.path.exists("trouble"):
            statement = open("trouble").read()
            os.rename("trouble", "met")
            exec(statement)
        yield from ({"id": 3 * page + n} for n in (1, 2))
    def pull(cursor):
        for page in range(cursor or 0, 10):
            print("pulling", page)
            yield Page(rows(page), page + 1)
"""


def ids_in(headrace, sink):
    if sink == "out/":
        return headrace.ids("out")
    return [row["id"] for row in read_table("delta", headrace.folder / "out")]


SHAPES = {
    "list": "return [{'a': 1}, {'a': 2}]",
    "generator": "yield {'a': 1}; yield None; yield '{\"a\":2}'",
    "lists": "yield [{'a': 1}]; yield []; yield [{'a': 2}]",
    "frame": "import pyarrow; return pyarrow.table({'a': [1, 2]})",
    "frames and records": "import polars; yield polars.LazyFrame({'a': [1]}); yield {'a': 2}",
    "one page": "import headrace; return headrace.Page([{'a': 1}, {'a': 2}], 1)",
}


@pytest.mark.parametrize("sink", ["-", "delta:out"])
@pytest.mark.parametrize(**cases("body", SHAPES))
def test_what_a_source_may_give(headrace, body, sink):
    headrace.write("pull.py", f"def pull(): {body}")
    result = headrace.run("pull.py", sink).expect(DONE)
    rows = result.records if sink == "-" else read_table("delta", headrace.folder / "out")
    assert rows == [{"a": 1}, {"a": 2}]


def test_types_of_frames_are_kept(headrace):
    source = """
        import datetime as dt, decimal, pyarrow as pa
        ROWS = pa.table({
            "small": pa.array([1], pa.int32()), "whole": [1.0], "digits": ["007"],
            "like_a_day": ["2027-01-02"], "day": [dt.date(2027, 1, 2)], "bytes": [b"\\xff"],
            "at": [dt.datetime(2027, 1, 2, 3, 4, 5, 6)], "money": [decimal.Decimal("1.10")],
            "none": pa.array([None], pa.int64()), "list": [[1]], "odd": [float("inf")],
        })
        def pull():
            with pa.ipc.new_file("direct.arrow", ROWS.schema) as file:
                file.write(ROWS)
            return ROWS
    """
    write_code(headrace, "pull.py", source)
    headrace.run("pull.py", "out.arrow").expect(DONE)
    assert headrace("schema", "out.arrow").stdout == headrace("schema", "direct.arrow").stdout
    assert headrace.run("out.arrow", "-").lines == headrace.run("direct.arrow", "-").lines


@pytest.mark.parametrize("sink", ["out/", "delta:out"])
class TestPages:
    @pytest.fixture(autouse=True)
    def code(self, headrace):
        write_code(headrace, "pull.py", PAGES)

    def test_each_page_is_pulled_once(self, headrace, sink):
        result = headrace.run("pull.py:pull", sink, "--commit-every", 4).expect(DONE)
        assert result.stderr.count("pulling") == 10
        assert headrace.run("pull.py", sink).expect(DONE).counts == Counts(0, 0)
        assert ids_in(headrace, sink) == [*range(30)]

    @pytest.mark.parametrize("trouble", ["raise OSError('down')", "os._exit(1)"])
    def test_pages_before_a_failure_are_kept(self, headrace, sink, trouble):
        headrace.write("trouble", trouble)
        headrace.run("pull.py", sink).expect(FAILED, "pull.py:pull failed")
        assert ids_in(headrace, sink) == [*range(15)]
        headrace.run("pull.py", sink).expect(DONE, "resuming pull.py:pull after 15 records")
        assert ids_in(headrace, sink) == [*range(30)]

    def test_retry_goes_on_from_the_last_page(self, headrace, sink):
        headrace.write("trouble", "raise Retry('busy')")
        result = headrace.run("pull.py", sink).expect(DONE, "busy")
        assert (result.stderr.count("pulling 4"), result.stderr.count("pulling 5")) == (1, 2)
        assert ids_in(headrace, sink) == [*range(30)]

    @pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
    def test_stopped_in_the_middle_of_a_page(self, headrace, sink, how):
        headrace.write("trouble", "time.sleep(600)")
        headrace.write("done.py", "def after(commit): open(f'commit-{commit.id}', 'w')")
        arguments = ["--from", "pull.py", "--to", sink, "--set", "commit_interval=50ms"]
        process = headrace.start("run", *arguments, "--after", "done.py")
        wait_until(lambda: all((headrace.folder / n).exists() for n in ("met", "commit-1")), "then")
        process.send_signal(how)
        assert finish(process).status != DONE
        assert ids_in(headrace, sink) in [[*range(3 * pages)] for pages in range(1, 6)]
        headrace("run", *arguments).expect(DONE)
        assert ids_in(headrace, sink) == [*range(30)]

    def test_time_limit_is_for_the_next_record(self, headrace, sink):
        headrace.write("trouble", "time.sleep(600)")
        headrace.run("pull.py", sink, "--set", "source.timeout=1s").expect(FAILED, "time limit")
        assert ids_in(headrace, sink) == [*range(15)]


def test_overwrite_pulls_everything_or_nothing(headrace):
    write_code(headrace, "pull.py", PAGES)
    overwrite = ["--set", "sink.mode=overwrite"]
    for _ in range(2):
        assert headrace.run("pull.py", "delta:out", *overwrite).counts == Counts(30, 30)
    headrace.write("trouble", "1 / 0")
    headrace.run("pull.py", "delta:out", *overwrite).expect(FAILED)
    assert ids_in(headrace, "delta:out") == [*range(30)]


def test_schema_widens_from_page_to_page(headrace):
    source = """
        from headrace import Page
        def pull():
            for n in range(6):
                yield Page([{"id": n, f"c{n // 2}": n}], n)
    """
    write_code(headrace, "pull.py", source)
    headrace.run("pull.py", "delta:out", "--commit-every", 1).expect(DONE)
    blank = dict.fromkeys(["c0", "c1", "c2"])
    expected = [{"id": n, **blank, f"c{n // 2}": n} for n in range(6)]
    assert read_table("delta", headrace.folder / "out") == expected


def test_cursor_of_the_context_keeps_its_types_and_is_saved_at_the_end(headrace):
    source = """
        import datetime, decimal, os
        CURSOR = {"at": datetime.datetime(2027, 1, 2, tzinfo=datetime.UTC), "id": 2**70,
                  "day": [datetime.date.max], "sum": decimal.Decimal("1.10"),
                  0: (1, {2}), "$date": {None: 1}}
        def pull(context):
            is_first = context.cursor is None
            assert is_first or context.cursor == CURSOR
            context.cursor = CURSOR
            yield {"first": is_first}
            assert os.path.exists("ready")
    """
    write_code(headrace, "pull.py", source)
    headrace.run("pull.py", "out/").expect(FAILED, "pull.py:10")
    headrace.write("ready", "")
    for _ in range(2):
        headrace.run("pull.py", "out/").expect(DONE)
    assert headrace.delivered("out") == [{"first": True}, {"first": False}]


# By kind: four ascending values, a look-back that reaches from the third to the second, and the
# cursor that the code then gets.
COLUMNS = {
    "integers": ([10, 20, 30, 40], "10", 20),
    "digits": (["8", "9", "10", "11"], "1", "9"),
    "times": ([f"2027-01-02T00:{m}0:00Z" for m in "1234"], "10m", "2027-01-02T00:20:00Z"),
    "padded": (["0118", "0119", "0120", "0121"], "1", "0119"),
    "milliseconds": (
        [f"2027-01-02 00:00:0{s}.000+01:00" for s in "1234"],
        "500ms",
        "2027-01-02 00:00:02.000+01:00",
    ),
    "days": ([f"2027-01-0{d}" for d in "1234"], "1d", "2027-01-02"),
}


@pytest.mark.parametrize("wrap", ["rows", "pyarrow.Table.from_pylist(rows)"])
@pytest.mark.parametrize(**cases("values, look_back, cursor", COLUMNS))
def test_cursor_column_with_a_look_back(headrace, values, look_back, cursor, wrap):
    source = f"""
        import json, pyarrow
        def pull(since):
            print("since", repr(since))
            rows = json.load(open("table.json"))
            return {wrap}
    """
    write_code(headrace, "pull.py", source)
    options = ["--set", "source.cursor_column=at", "--set", f"source.look_back={look_back}"]

    def pull(*rows):
        headrace.write("table.json", json.dumps([{"id": n, "at": values[at]} for n, at in rows]))
        return headrace.run("pull.py", "out/", *options).expect(DONE)

    pull((1, 0), (3, 2), (2, 1))
    # A late row within the look-back, a twin of one that was delivered, and a new one.
    assert f"since {cursor!r}\n" in pull((1, 0), (2, 1), (4, 1), (3, 2), (3, 2), (5, 3)).stderr
    assert pull((3, 2), (3, 2), (5, 3)).counts == Counts(0, 0)
    assert headrace.ids("out") == [1, 3, 2, 4, 3, 5]


@pytest.mark.parametrize(
    **cases(
        "options, status, error",
        {
            "no such column": (["cursor_column=nope"], FAILED, "no value in `nope`"),
            "bad look-back": (["cursor_column=at", "look_back=soon"], BAD_USAGE, "`soon`"),
            "time from a number": (["cursor_column=at", "look_back=1h"], FAILED, "cannot be taken"),
            "no column": (["look_back=1"], BAD_USAGE, "needs `cursor_column`"),
        },
    )
)
def test_mistakes_with_a_cursor_column(headrace, options, status, error):
    headrace.write("pull.py", "def pull(): yield {'at': 1}")
    arguments = [part for option in options for part in ("--set", f"source.{option}")]
    headrace.run("pull.py", "out/", *arguments).expect(status, error)
    assert headrace.files("out") == []


def test_dead_letter_of_a_pulled_record_is_replayed_without_a_pull(headrace):
    write_code(headrace, "pull.py", PAGES)
    headrace.write("step.py", "def f(r: dict):\n assert r['id'] != 7\n return r")
    headrace.run("pull.py", "delta:out", "--step", "step.py").expect(DEAD_LETTERS, "pull, row 8")
    headrace.write("step.py", "def f(r: dict): return r")
    assert "pulling" not in headrace("dead-letters", "replay").expect(DONE).stderr
    assert ids_in(headrace, "delta:out") == [*range(30)]


def test_check_pulls_nothing(headrace):
    write_code(headrace, "pull.py", PAGES)
    assert "pulling" not in headrace("check", "--from", "pull.py", "--to", "-").expect(DONE).stderr


@pytest.mark.parametrize("sink", ["out/", *(f"{kind}:out" for kind in KINDS)])
def test_cursor_that_moves_with_no_rows_is_kept(headrace, sink):
    source = """
        from headrace import Page
        def pull(cursor, context):
            print("from", cursor)
            rows = [{"id": cursor}] * int(context.properties["rows"])
            yield Page(rows, (cursor or 0) + 1)
    """
    write_code(headrace, "pull.py", source)
    for cursor, rows in zip([None, 1, 2, 3, 4, 5], "001001", strict=True):
        headrace.run("pull.py", sink, "--property", f"rows={rows}").expect(DONE, f"from {cursor}\n")
    headrace.run("pull.py", sink, "--property", "rows=0").expect(DONE, "from 6\n")
    shutil.rmtree(headrace.folder / "out")
    headrace.run("pull.py", sink, "--property", "rows=0").expect(DONE, "from None\n")


@pytest.mark.parametrize("kind", KINDS)
def test_long_pull_goes_on_past_drops_and_dead_letters(headrace, kind):
    write_code(headrace, "pull.py", PAGES)
    step = "def f(r: dict):\n assert r['id'] not in (4, 13)\n return r if r['id'] > 8 else None"
    headrace.write("step.py", step)
    result = headrace.run("pull.py", f"{kind}:out", "--step", "step.py", "--commit-every", 1)
    assert result.expect(DEAD_LETTERS).counts == Counts(30, 20, dropped=8, dead=2)
    ids = [row["id"] for row in read_table(kind, headrace.folder / "out")]
    assert (ids, len(headrace.dead_letters())) == ([n for n in range(9, 30) if n != 13], 2)


def test_look_back_knows_a_row_whose_neighbours_change_its_types(headrace):
    options = ["--set", "source.cursor_column=at", "--set", "source.look_back=5"]
    for more in ("", "{'id': 2, 'at': 6, 'new': 1}"):
        rows = f"[{{'id': 1, 'at': 5, 'n': 7}}, {more}]"
        headrace.write("pull.py", f"import pandas\ndef pull(): return pandas.DataFrame({rows})")
        headrace.run("pull.py", "out/", *options).expect(DONE)
    assert headrace.ids("out") == [1, 2]


def test_cursor_column_of_other_text_is_refused(headrace):
    headrace.write("pull.py", "def pull(): yield {'at': '12/31/2026'}")
    headrace.run("pull.py", "out/", "--set", "source.cursor_column=at").expect(FAILED, "ISO 8601")
