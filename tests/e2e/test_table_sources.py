"""Tables as sources: a snapshot, or what has changed since the last run."""

import json
import random
import shutil

import deltalake
import pyarrow as pa
import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    FAILED,
    finish,
    jsonl,
    numbered,
    udf,
    wait_until,
)
from tests.e2e.lake import KINDS, in_order, read_table

each_kind = pytest.mark.parametrize("kind", KINDS)


def feed(headrace, table, records, *arguments):
    headrace.append("in.jsonl", jsonl(records))
    return headrace.run("in.jsonl", table, *arguments).expect(DONE)


def commits(headrace, table):
    return [each["commit"] for each in headrace("table", "history", table, "--json").records]


def drain(headrace, table, *arguments):
    """What one more run into the folder out/ delivers."""
    before = len(headrace.delivered("out"))
    headrace.run(table, "out/", "--to-format", "jsonl", *arguments).expect(DONE)
    return headrace.delivered("out")[before:]


def live(number, **fields):
    return {"id": number, **fields, "_cdc_deleted": False}


def gone(number, **fields):
    return {"id": number, **fields, "_cdc_deleted": True}


@each_kind
def test_a_filter_gets_the_snapshot_of_any_commit(headrace, kind):
    table = f"{kind}:t"
    first = numbered(1, 3, day="a/b", at={"x": [1, 2]})
    feed(headrace, table, first, "--key", "id", "--partition-by", "day")
    earlier = commits(headrace, table)[-1]
    changed = {"id": 2, "day": "c", "at": None}
    feed(headrace, table, [changed, gone(3)], "--key", "id", "--partition-by", "day")
    assert in_order(headrace.run(table, "-").expect(DONE).records) == [first[0], changed]
    past = headrace.run(table, "-", "--set", f"source.commit={earlier}")
    assert in_order(past.expect(DONE).records) == first


@each_kind
def test_compaction_repeats_nothing_and_keeps_equal_rows(headrace, kind):
    table = f"{kind}:t"
    feed(headrace, table, [{"id": 0}] * 15, "--commit-every", 1)
    assert drain(headrace, table) == [{"id": 0}] * 15
    feed(headrace, table, [{"id": 0}, {"id": 1, "new": "x"}])
    assert headrace("table", "describe", table, "--json").records[0]["files"] == 1
    assert in_order(drain(headrace, table)) == [{"id": 0, "new": None}, {"id": 1, "new": "x"}]
    files = headrace.files("out")
    assert drain(headrace, table) == []
    assert headrace.files("out") == files


@each_kind
def test_an_upsert_gives_only_the_changed_and_the_deleted_rows(headrace, kind):
    table = f"{kind}:t"
    feed(headrace, table, numbered(1, 5, v="old"), "--key", "id")
    assert in_order(drain(headrace, table)) == [live(n, v="old") for n in range(1, 6)]
    changes = [{"id": 1, "v": "new"}, {"id": 2, "v": "old"}, gone(3), {"id": 6, "v": "new"}]
    feed(headrace, table, changes, "--key", "id")
    *new, last = drain(headrace, table)
    assert (in_order(new), last) == ([live(1, v="new"), live(6, v="new")], gone(3, v="old"))
    feed(headrace, table, [gone(4), {"id": 5, "v": "new"}], "--key", "id")
    assert drain(headrace, table, "--set", "source.deletes=false") == [{"id": 5, "v": "new"}]


def test_keyed_tables_mirror_each_other_down_a_chain(headrace):
    chance = random.Random(4)
    model = {}
    for turn in range(4):
        changes = []
        for _ in range(25):
            key = chance.randrange(20)
            row = {"id": key, "part": chance.choice("ab"), "v": {"turn": [turn]}}
            changes.append(gone(key) if chance.random() < 0.3 else row)
            model[key] = None if "_cdc_deleted" in changes[-1] else row
        feed(headrace, "iceberg:a", changes, "--key", "id", "--partition-by", "part")
        headrace.run("iceberg:a", "hudi:b", "--key", "id", "--commit-every", 7).expect(DONE)
        headrace.run("hudi:b", "delta:c", "--key", "id").expect(DONE)
        expected = in_order([row for row in model.values() if row])
        assert read_table("hudi", headrace.folder / "b") == expected
        assert read_table("delta", headrace.folder / "c") == expected


def test_a_stopped_run_finishes_its_commit_before_it_takes_a_later_one(headrace):
    feed(headrace, "delta:t", numbered(1, 12, v=0), "--key", "id")
    drain(headrace, "delta:t")
    changes = [*numbered(1, 5, v=1), *map(gone, range(6, 11))]
    feed(headrace, "delta:t", changes, "--key", "id")
    headrace.write("udf.js", udf("if (r.id === 9) for (;;) {}"))
    stuck = headrace.start(
        *("run", "--from", "delta:t", "--to", "out/", "--to-format", "jsonl", "--step", "udf.js"),
        *("--commit-every", 2, "--threads", 1, "--set", "steps.0.timeout=100s"),
    )
    wait_until(lambda: len(headrace.delivered("out")) >= 12 + 6, "a deleted row is out")
    stuck.kill()
    finish(stuck)
    feed(headrace, "delta:t", [{"id": 9, "v": 2}], "--key", "id")
    drain(headrace, "delta:t")
    assert headrace.delivered("out")[12:] == [
        *(live(n, v=1) for n in range(1, 6)),
        *(gone(n, v=0) for n in range(6, 11)),
        live(9, v=2),
    ]


@each_kind
def test_kills_midway_through_a_snapshot_repeat_nothing(headrace, kind):
    feed(headrace, f"{kind}:t", numbered(1, 600), "--commit-every", 250)
    command = ["run", "--from", f"{kind}:t", "--to", "out/", "--to-format", "jsonl"]
    for enough in (7, 20):
        process = headrace.start(*command, "--commit-every", 13)
        wait_until(lambda enough=enough: len(headrace.files("out")) >= enough, "it has committed")
        process.kill()
        finish(process)
    headrace(*command).expect(DONE)
    assert sorted(headrace.ids("out")) == list(range(1, 601))


def test_it_follows_a_table_that_another_program_writes(headrace):
    path = headrace.folder / "t"
    deltalake.write_deltalake(path, pa.Table.from_pylist(numbered(1, 2, v=1)))
    assert drain(headrace, "delta:t") == numbered(1, 2, v=1)
    deltalake.write_deltalake(path, pa.Table.from_pylist(numbered(3, 3, v=1)), mode="append")
    deltalake.DeltaTable(path).optimize.compact()
    deltalake.DeltaTable(path).update({"v": "2"}, predicate="id = 1")
    assert in_order(drain(headrace, "delta:t")) == [{"id": 1, "v": 2}, {"id": 3, "v": 1}]
    texts = pa.Table.from_pylist(numbered(1, 1, v="two"))
    deltalake.write_deltalake(path, texts, mode="overwrite", schema_mode="overwrite")
    assert drain(headrace, "delta:t") == numbered(1, 1, v="two")


@each_kind
def test_a_replaced_table_stops_the_run(headrace, kind):
    feed(headrace, f"{kind}:t", numbered(1, 2))
    drain(headrace, f"{kind}:t")
    shutil.rmtree(headrace.folder / "t")
    feed(headrace, f"{kind}:t", numbered(3, 3))
    headrace.run(f"{kind}:t", "out/", "--to-format", "jsonl").expect(FAILED, "replaced", "--reset")
    assert headrace.ids("out") == [1, 2]


@each_kind
def test_an_expired_commit_stops_the_run(headrace, kind):
    feed(headrace, f"{kind}:t", numbered(1, 2, v=0), "--key", "id")
    drain(headrace, f"{kind}:t")
    for v in (1, 2):
        feed(
            headrace, f"{kind}:t", numbered(1, 1, v=v), "--key", "id", "--set", "sink.retention=1ms"
        )
    headrace.run(f"{kind}:t", "out/", "--to-format", "jsonl").expect(FAILED, "expired")


def test_a_row_that_code_failed_on_can_be_replayed(headrace):
    feed(headrace, "delta:t", numbered(1, 3))
    headrace.write("udf.js", udf("if (r.id === 2) throw new Error('not yet');"))
    headrace.run("delta:t", "out/", "--to-format", "jsonl", "--step", "udf.js").expect(DEAD_LETTERS)
    headrace("dead-letters", "replay").expect(DEAD_LETTERS)
    headrace.write("udf.js", udf(""))
    headrace("dead-letters", "replay").expect(DONE)
    assert headrace.ids("out") == [1, 3, 2]


def test_a_moved_table_is_not_new(headrace):
    feed(headrace, "delta:t", numbered(1, 2))
    drain(headrace, "delta:t")
    feed(headrace, "delta:t", numbered(3, 3))
    (headrace.folder / "t").rename(headrace.folder / "moved")
    assert drain(headrace, "delta:moved") == numbered(3, 3)
    assert drain(headrace, "delta:moved") == []


def test_files_can_follow_a_table_into_one_sink(headrace):
    feed(headrace, "delta:t", numbered(1, 2))
    drain(headrace, "delta:t")
    headrace.write("more.jsonl", jsonl(numbered(3, 3)))
    assert drain(headrace, "more.jsonl") == numbered(3, 3)


def test_a_sink_cannot_go_back_to_an_earlier_commit(headrace):
    feed(headrace, "delta:t", numbered(1, 3), "--commit-every", 1)
    assert sorted(r["id"] for r in drain(headrace, "delta:t", "--set", "source.commit=1")) == [1, 2]
    back = headrace.run("delta:t", "out/", "--to-format", "jsonl", "--set", "source.commit=0")
    back.expect(BAD_USAGE, "already has commit 1")


def test_a_sink_that_is_added_later_catches_up_or_is_refused(headrace):
    def run(*folders):
        sinks = [{"type": "file", "path": f"{name}/", "format": "jsonl"} for name in folders]
        source = {"type": "delta", "path": "t"}
        headrace.write("p.yaml", json.dumps({"name": "p", "source": source, "sinks": sinks}))
        return headrace("run", "p.yaml")

    feed(headrace, "delta:t", numbered(1, 2))
    run("a").expect(DONE)
    feed(headrace, "delta:t", numbered(3, 3))
    run("a", "b").expect(DONE)
    assert headrace.ids("a") == headrace.ids("b") == [1, 2, 3]
    run("a", "b", "c").expect(BAD_USAGE, "a pipeline of its own")


@each_kind
def test_mistakes_are_found_before_data_moves(headrace, kind):
    headrace.run(f"{kind}:t", "out.jsonl").expect(BAD_USAGE, "no such table")
    feed(headrace, f"{kind}:t", numbered(1, 2))
    (headrace.folder / "link").symlink_to("t")
    headrace.run(f"{kind}:t", f"{kind}:link/").expect(BAD_USAGE, "both input and output")
    unknown = headrace.run(f"{kind}:t", "out.jsonl", "--set", "source.commit=77")
    assert unknown.status != DONE
    assert "77" in unknown.stderr
    assert not (headrace.folder / "out.jsonl").exists()
