"""Several sinks, each with its own condition, shape and checkpoint."""

import json
import os
import signal

import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    Counts,
    finish,
    jsonl,
    numbered,
    udf,
    wait_until,
)
from tests.e2e.row_files import encode, read_rows


def write_pipeline(headrace, *sinks, source="in.jsonl", steps=()):
    listed = "".join(f"  - {json.dumps({'type': 'file', **sink})}\n" for sink in sinks)
    head = f"name: routed\nsource: {{type: file, path: {source}}}\nsteps: {json.dumps(steps)}\n"
    headrace.write("p.yaml", f"{head}sinks:\n{listed}")


def ids(headrace, sink):
    return [row["id"] for row in read_rows(headrace.folder / sink)]


@pytest.mark.parametrize("extension", ["jsonl", "csv", "parquet"])
def test_each_sink_gets_what_meets_its_condition(headrace, extension):
    rows = [{"id": i, "kind": "abc"[i % 3]} for i in range(9)]
    headrace.write(
        f"in.{extension}", jsonl(rows) if extension == "jsonl" else encode(extension, rows)
    )
    write_pipeline(
        headrace,
        {"path": "a.jsonl", "when": "kind = 'a'"},
        {"path": "ab.parquet", "when": "kind IN ('a', 'b')"},
        {"path": "none.parquet", "when": "id < 0"},
        source=f"in.{extension}",
    )
    assert headrace("run", "p.yaml").expect(DONE).counts == Counts(9, 6, dropped=3)
    assert ids(headrace, "a.jsonl") == [0, 3, 6]
    assert ids(headrace, "ab.parquet") == [0, 1, 3, 4, 6, 7]
    assert ids(headrace, "none.parquet") == []


def test_routed_text_keeps_its_bytes_whatever_its_other_fields_hold(headrace):
    lines = ['{"to":{"x":1},"v":1.50}', '{"v":[],"to":{"x":1}}', '{"v":{}}']
    headrace.write("in.jsonl", jsonl(lines))
    write_pipeline(headrace, {"path": "x.jsonl", "when": '"to".x = 1'}, {"path": "all.jsonl"})
    headrace("run", "p.yaml").expect(DONE)
    assert headrace.read("x.jsonl") == jsonl(lines[:2])
    assert headrace.read("all.jsonl") == jsonl(lines)


def test_code_routes_by_a_field_that_first_appears_late(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 4000, pad="x" * 1000)))
    headrace.write("udf.js", udf("if (r.id === 4000) r.alert = true;"))
    sinks = [{"path": "all/"}, {"path": "alerts/", "when": "alert"}]
    write_pipeline(headrace, *sinks, steps=[{"type": "javascript", "path": "udf.js"}])
    headrace("run", "p.yaml").expect(DONE)
    headrace.append("in.jsonl", jsonl(numbered(4001, 4001)))
    headrace("run", "p.yaml").expect(DONE)
    assert ids(headrace, "all") == list(range(1, 4002))
    assert ids(headrace, "alerts") == [4000]


def test_record_that_fails_on_one_branch_is_replayed_to_that_sink_alone(headrace):
    headrace.write("in.jsonl", jsonl([{"id": 1, "n": "1"}, {"id": 2, "n": "x"}]))
    write_pipeline(headrace, {"path": "all/"}, {"path": "some/", "when": "n::INTEGER > 0"})
    headrace("run", "p.yaml").expect(DEAD_LETTERS)
    assert (ids(headrace, "all"), ids(headrace, "some")) == ([1, 2], [1])
    write_pipeline(headrace, {"path": "all/"}, {"path": "some/", "when": "n <> '0'"})
    for _ in range(2):
        headrace("dead-letters", "replay").expect(DONE)
    assert (ids(headrace, "all"), ids(headrace, "some")) == ([1, 2], [1, 2])


def test_sink_added_later_catches_up_alone(headrace):
    first = {"path": "first/", "format": "parquet"}
    headrace.write("in.jsonl", jsonl(numbered(1, 4)))
    write_pipeline(headrace, first)
    headrace("run", "p.yaml").expect(DONE)
    headrace.append("in.jsonl", jsonl(numbered(5, 6)))
    write_pipeline(headrace, first, {"path": "even/", "format": "parquet", "when": "id % 2 = 0"})
    headrace("run", "p.yaml").expect(DONE)
    assert (ids(headrace, "first"), ids(headrace, "even")) == ([1, 2, 3, 4, 5, 6], [2, 4, 6])


def test_published_types_outlive_the_addition_of_a_step_or_sink(headrace):
    table = {"path": "table/", "format": "parquet"}
    headrace.write("in.jsonl", '{"id":1,"old":true}\n')
    write_pipeline(headrace, table)
    headrace("run", "p.yaml").expect(DONE)
    headrace.append("in.jsonl", '{"id":"x"}\n{"id":2}\n')
    headrace.write("udf.js", udf(""))
    write_pipeline(headrace, table, steps=[{"type": "javascript", "path": "udf.js"}])
    headrace("run", "p.yaml").expect(DEAD_LETTERS, "`id` is int64")
    assert read_rows(headrace.folder / "table") == [{"id": 1, "old": True}, {"id": 2, "old": None}]


@pytest.mark.parametrize(
    ("condition", "mention"), [("idd > 1", "idd"), ("id >", "syntax"), ("max(id) > 1", "aggregate")]
)
def test_mistake_in_a_condition(headrace, condition, mention):
    headrace.write("in.jsonl", jsonl(numbered(1, 2)))
    write_pipeline(headrace, {"path": "all/"}, {"path": "some/", "when": condition})
    headrace("run", "p.yaml").expect(BAD_USAGE, "p.yaml:6:", mention)
    assert headrace.files("all") == []


def test_kill_between_two_sinks_commits(headrace):
    records = [{"id": i, "x": [] if i % 50 == 0 else i} for i in range(1, 1001)]
    headrace.write("in.jsonl", jsonl(records))
    sinks = [{"path": "text/"}, {"path": "rows/", "format": "parquet", "when": "id > 0"}]
    write_pipeline(headrace, *sinks)
    process = headrace.start("run", "p.yaml", "--commit-every", 5)

    def is_frozen_between_commits():
        assert process.poll() is None, "the run ended before it was caught between two commits"
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if len(headrace.files("text")) > len(headrace.files("rows")) > 0:
            return True
        process.send_signal(signal.SIGCONT)
        return False

    wait_until(is_frozen_between_commits, "one sink has committed and the other has not")
    process.kill()
    finish(process)
    assert headrace("run", "p.yaml").status in (DONE, DEAD_LETTERS)
    assert headrace.delivered("text") == records
    assert ids(headrace, "rows") == [i for i in range(1, 1001) if i % 50]
    dead = [json.loads(letter["original"])["id"] for letter in headrace.dead_letters()]
    assert dead == list(range(50, 1001, 50))


def test_condition_can_name_a_field_called_src(headrace):
    headrace.write("in.jsonl", jsonl([{"id": 1, "src": "a"}, {"id": 2, "src": "b"}]))
    write_pipeline(headrace, {"path": "b.jsonl", "when": "src = 'b'"})
    headrace("run", "p.yaml").expect(DONE)
    assert ids(headrace, "b.jsonl") == [2]


def test_each_sink_has_the_schema_of_its_own_records(headrace):
    records = {"a": {"t": "a", "x": 1}, "b": {"t": "b", "x": {"k": 1}}}
    headrace.write("in.jsonl", jsonl(records.values()))
    write_pipeline(
        headrace, *({"path": f"{name}.parquet", "when": f"t = '{name}'"} for name in records)
    )
    headrace("run", "p.yaml").expect(DONE)
    for name, record in records.items():
        assert read_rows(headrace.folder / f"{name}.parquet") == [record]
