"""Folders of Parquet files under `column=value/`."""

import datetime as dt
import os
import random
import resource
import time

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    SANITIZED,
    cases,
    finish,
    jsonl,
    numbered,
    wait_until,
)


def by(columns):
    return ["--set", f"sink.partition_by={columns}"]


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def with_pyarrow(headrace):
    return by_id(ds.dataset(headrace.folder / "out", partitioning="hive").to_table().to_pylist())


def with_duckdb(headrace):
    rows = duckdb.read_parquet(f"{headrace.folder}/out/**/*.parquet", hive_partitioning=True)
    return by_id(dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall())


def with_headrace(headrace, source="out"):
    return by_id(headrace.run(source, "-").expect(DONE).records)


def write_parquet(headrace, name, **columns):
    pq.write_table(pa.table(columns), headrace.write(name, ""))


def test_any_text_stays_a_value(headrace):
    regions = ["eu", "a/b", "../..", "x=y", "50%", "%41", "é ü", "a:b\n", "a+b", "", None]
    rows = [{"id": i, "region": region, "size": i % 2} for i, region in enumerate(regions)]
    headrace.write("in.jsonl", jsonl(rows))
    headrace.run("in.jsonl", "out/", *by("region,size")).expect(DONE)
    assert with_pyarrow(headrace) == with_duckdb(headrace) == with_headrace(headrace) == rows
    [file] = headrace.files("out/region=eu/size=0")
    assert pq.read_schema(file).names == ["id"]


def test_date_of_a_column(headrace):
    times = ["2027-01-02T23:30:00-01:00", "1969-12-31T23:59:59Z", None]
    headrace.write("in.jsonl", jsonl({"id": i, "ts": ts} for i, ts in enumerate(times)))
    headrace.run("in.jsonl", "out/", *by("date(ts)")).expect(DONE)
    days = [row["ts_date"] for row in with_pyarrow(headrace)]
    assert days == ["2027-01-03", "1969-12-31", None]

    headrace.write("text.jsonl", jsonl([{"id": 1, "ts": "soon"}, {"id": 2, "ts": "2027-01-02"}]))
    headrace.run("text.jsonl", "other/", *by("date(ts)")).expect(DEAD_LETTERS, "soon")
    assert with_headrace(headrace, "other") == [
        {"id": 2, "ts": "2027-01-02", "ts_date": "2027-01-02"}
    ]


def test_own_folders_keep_their_types(headrace):
    table = pa.table(
        {
            "id": [1],
            "code": ["12"],
            "marker": ["__HIVE_DEFAULT_PARTITION__"],
            "_small": pa.array([7], pa.int16()),
            "flag": [True],
            "at": pa.array([dt.datetime(2027, 1, 2, 3, 4, 5, 6)], pa.timestamp("us", "UTC")),
        }
    )
    pq.write_table(table, headrace.folder / "in.parquet")
    headrace.run("in.parquet", "out/", *by("code,marker,_small,flag,at")).expect(DONE)
    headrace.run("out", "back.parquet").expect(DONE)
    assert pq.read_table(headrace.folder / "back.parquet") == table


def test_types_of_other_writers_folders_are_inferred(headrace):
    write_parquet(headrace, "in/n=1/day=2027-01-02/zip=007/a.parquet", id=[1])
    write_parquet(
        headrace, "in/n=__HIVE_DEFAULT_PARTITION__/day=2027-01-03/zip=8/a.parquet", id=[2]
    )
    headrace.write("in/_SUCCESS", "")
    headrace.run("in", "out.parquet").expect(DONE)
    assert pq.read_table(headrace.folder / "out.parquet").to_pylist() == [
        {"id": 1, "n": 1, "day": dt.date(2027, 1, 2), "zip": "007"},
        {"id": 2, "n": None, "day": dt.date(2027, 1, 3), "zip": "8"},
    ]
    assert with_headrace(headrace, "in/n=1/*/*/*.parquet") == [
        {"id": 1, "day": "2027-01-02", "zip": "007"}
    ]


def test_column_in_the_file_wins_over_its_folder(headrace):
    write_parquet(headrace, "in/code=1/a.parquet", id=[1], code=["01"])
    write_parquet(headrace, "in/code=2/a.parquet", id=[2])
    assert with_headrace(headrace, "in") == [{"id": 1, "code": "01"}, {"id": 2, "code": "2"}]


def test_same_bytes_in_another_partition_are_new_rows(headrace):
    write_parquet(headrace, "in/day=1/a.parquet", id=[1])
    headrace.run("in", "out/").expect(DONE)
    (headrace.folder / "in/day=1").rename(headrace.folder / "in/day=2")
    headrace.run("in", "out/").expect(DONE)
    assert headrace.delivered("out") == [{"id": 1, "day": 1}, {"id": 1, "day": 2}]


def test_appends_and_overwrites(headrace):
    headrace.write("in/1.jsonl", jsonl(numbered(1, 2, region="eu")))
    headrace.run("in", "out/", *by("region")).expect(DONE)
    headrace.write("in/2.jsonl", jsonl(numbered(3, 4, region="us")))
    headrace.run("in", "out/", *by("region"), "--state", "other").expect(DONE)
    assert with_pyarrow(headrace) == numbered(1, 2, region="eu") + numbered(3, 4, region="us")
    headrace.run("in", "out/", *by("id")).expect(BAD_USAGE, "partitioned by region")
    headrace.run("out", "out/", *by("region")).expect(BAD_USAGE, "both input and output")

    theirs = "out/region=eu/part-00000-0a1b2c3d-0000-4000-8000-000000000000.c000.snappy.parquet"
    write_parquet(headrace, theirs, id=[0])
    headrace.run("in/2.jsonl", "out/", *by("region"), "--set", "sink.mode=overwrite").expect(DONE)
    assert with_pyarrow(headrace) == numbered(0, 0, region="eu") + numbered(3, 4, region="us")


def test_value_too_long_for_a_folder_is_a_dead_letter(headrace):
    headrace.write("in.jsonl", jsonl([{"id": 1, "k": "x" * 300}, {"id": 2, "k": "y"}]))
    headrace.run("in.jsonl", "out/", *by("k")).expect(DEAD_LETTERS, "too long")
    assert with_pyarrow(headrace) == [{"id": 2, "k": "y"}]


@pytest.mark.parametrize(
    **cases(
        "sink, columns, mention",
        {
            "unknown column": ("out/", "regoin", "region"),
            "list": ("out/", "tags", "cannot partition by `tags`"),
            "twice": ("out/", "region,region", "twice"),
            "one file": ("out.parquet", "region", "only a folder"),
        },
    )
)
def test_mistakes(headrace, sink, columns, mention):
    headrace.write("in.jsonl", jsonl(numbered(1, 2, region="eu", tags=["a"])))
    headrace.run("in.jsonl", sink, *by(columns)).expect(BAD_USAGE, mention)
    assert list(headrace.folder.rglob("*.parquet")) == []


def test_kills_repeat_nothing(headrace):
    rng = random.Random(1)
    rows = [{"id": i, "k": i % 5} for i in range(600)]
    headrace.write("in.jsonl", jsonl(rows))
    command = ["run", "--from", "in.jsonl", "--to", "out/", *by("k"), "--commit-every", 20]
    for _ in range(5):
        before = len(headrace.files("out/k=0"))
        process = headrace.start(*command)
        wait_until(
            lambda: len(headrace.files("out/k=0")) > before or process.poll() is not None,  # noqa: B023
            "the run has committed",
        )
        time.sleep(rng.uniform(0, 0.01))
        process.kill()
        finish(process)
    headrace(*command).expect(DONE)
    assert with_pyarrow(headrace) == rows


@pytest.mark.slow
def test_thousands_of_partitions_need_few_files_and_little_memory(headrace):
    count, partitions = 400_000, 2000
    ids = pa.array(range(count))
    keys = pa.array(i % partitions for i in range(count))
    padding = pa.repeat("x" * 1500, count)
    pq.write_table(pa.table({"id": ids, "k": keys, "pad": padding}), headrace.folder / "in.parquet")
    process = headrace.start(
        *("run", "--from", "in.parquet", "--to", "out/", *by("k"), "--threads", 2),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    peak_kib = 0
    while os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        with open(f"/proc/{process.pid}/status") as status:
            peaks = [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
        peak_kib = max([peak_kib, *peaks])
        time.sleep(0.05)
    finish(process).expect(DONE)
    assert SANITIZED or peak_kib < 400 << 10
    assert len(list(headrace.folder.glob("out/*/*.parquet"))) == partitions
    found = ds.dataset(headrace.folder / "out", partitioning="hive").to_table(["id", "k"])
    assert found.sort_by("id").to_pydict() == {"id": ids.to_pylist(), "k": keys.to_pylist()}
    [file] = headrace.files("out/k=7")
    assert pq.read_table(file)["id"].to_pylist() == list(range(7, count, partitions))
