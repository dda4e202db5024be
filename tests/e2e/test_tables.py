"""What Delta, Hudi and Iceberg tables have in common, as their own libraries read them."""

import hashlib
import shutil
from datetime import UTC, date, datetime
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
    finish,
    jsonl,
    numbered,
    udf,
)
from tests.e2e.lake import Lake, in_order, read_arrow

KEYED = ("--key", "id")
ORDERED = (*KEYED, "--order-by", "ts")


def deleted(**fields):
    return {**fields, "_hoodie_is_deleted": True}


def test_appends_only_what_is_new(lake):
    lake.deliver(numbered(1, 3)).expect(DONE)
    assert lake.deliver(numbered(4, 5)).expect(DONE).counts == Counts(2, 2)
    assert lake.rows() == numbered(1, 5)


def test_an_idle_run_makes_no_commit(lake):
    lake.deliver(numbered(1, 3)).expect(DONE)
    before = sorted(lake.path.rglob("*"))
    (lake.headrace.folder / "in/001.jsonl").touch()
    assert lake.run().expect(DONE).counts == Counts(0, 0)
    assert sorted(lake.path.rglob("*")) == before


def test_losing_the_state_folder_repeats_nothing(lake):
    lake.deliver(numbered(1, 3)).expect(DONE)
    shutil.rmtree(lake.headrace.folder / ".headrace")
    lake.deliver(numbered(4, 5)).expect(DONE)
    assert lake.rows() == numbered(1, 5)


def test_an_empty_table_takes_its_types_from_its_first_rows(lake):
    lake.headrace.write("in/1.csv", "id,name\n")
    lake.run().expect(DONE)
    assert read_arrow(lake.kind, lake.path).column_names == ["id", "name"]
    assert lake.rows() == []
    lake.headrace.write("in/2.csv", "id,name\n1,a\n")
    lake.run().expect(DONE)
    assert lake.rows() == [{"id": 1, "name": "a"}]


def test_the_checkpoint_moves_when_every_record_is_dropped(lake):
    lake.headrace.write("udf.js", udf("if (r.id < 5) return;"))
    step = ("--step", "udf.js:process")
    lake.deliver(numbered(1, 6), *step, "--commit-every", 2).expect(DONE)
    lake.deliver(numbered(1, 2), *step).expect(DONE)
    assert lake.run().expect(DONE).counts == Counts(0, 0)
    assert lake.rows() == numbered(5, 6)


def change(key, ts, value):
    return {"id": key, "ts": ts, "v": value}


# Each case is a list of commits, and the values that remain.
UPSERTS = {
    "update": ([[change(1, 1, "a"), change(2, 1, "b")], [change(1, 2, "c")]], ["c", "b"]),
    "late update": ([[change(1, 20, "new")], [change(1, 10, "old")]], ["new"]),
    "late in one commit": ([[change(1, 20, "new"), change(1, 10, "old")]], ["new"]),
    "tie": ([[change(1, 1, "a"), change(1, 1, "b")], [change(1, 1, "c")]], ["c"]),
    "last row deleted": ([[change(1, 1, "a")], [deleted(id=1, ts=2)]], []),
    "late after delete": ([[change(1, 20, "a")], [deleted(id=1, ts=30)], [change(1, 25, "b")]], []),
    "delete comes first": (
        [[change(2, 1, "b"), deleted(id=1, ts=30)], [change(1, 25, "a")]],
        ["b"],
    ),
    "late delete": ([[change(1, 20, "a")], [deleted(id=1, ts=10)]], ["a"]),
    "insert after delete": ([[change(1, 1, "a"), deleted(id=1, ts=2)], [change(1, 3, "b")]], ["b"]),
    "times as text": (
        [
            [change(1, "2027-01-01T10:00:00.5Z", "new")],
            [change(1, "2027-01-01T10:00:00Z", "old")],
            [change(1, "2027-01-01T11:00:00+02:00", "older")],
        ],
        ["new"],
    ),
    "fractions as text": (
        [[change(1, "10.5", "new")], [change(1, "9.5", "old"), change(1, "-11", "old")]],
        ["new"],
    ),
    "stray text": (
        [[change(1, "2027-01-01", "a")], [change(1, "n/a", "b")], [change(1, "2027-01-02", "c")]],
        ["c"],
    ),
    "numbers as text": ([[change(1, "10", "new")], [change(1, "9", "old")]], ["new"]),
}


@pytest.mark.parametrize(**cases("commits, values", UPSERTS))
def test_upsert(lake, commits, values):
    for records in commits:
        lake.deliver(records, *ORDERED).expect(DONE)
    assert [row["v"] for row in lake.rows()] == values


def test_a_table_keeps_its_key(lake):
    lake.deliver([change(1, 2, "a")], *ORDERED).expect(DONE)
    lake.deliver([change(1, 3, "b"), change(1, 1, "c")]).expect(DONE)
    lake.deliver([change(1, 4, "d")], "--key", "v").expect(BAD_USAGE, "`key` is id")
    lake.run("--set", "sink.mode=append").expect(BAD_USAGE, "would repeat its key")
    assert lake.rows("v") == [("b",)]


def test_the_columns_of_a_key_do_not_run_together(lake):
    pairs = [("a", "bc"), ("ab", "c"), ("a\0", "bc"), ("a,b:b", "c")]
    for value in (1, 2):
        lake.deliver([{"a": a, "b": b, "v": value} for a, b in pairs], "--key", "a,b").expect(DONE)
    assert sorted(lake.rows("a", "b", "v")) == sorted((a, b, 2) for a, b in pairs)


def test_a_row_without_its_key_or_order_is_a_dead_letter(lake):
    result = lake.deliver([change(1, 1, "a"), change(None, 1, "b"), change(3, None, "c")], *ORDERED)
    result.expect(DEAD_LETTERS, "the key `id` has no value", "`ts` has no value")
    assert lake.rows("id") == [(1,)]


def test_a_row_whose_partition_changes_moves(lake):
    flags = (*KEYED, "--partition-by", "region")
    lake.deliver([{"id": 1, "region": "eu"}, {"id": 2, "region": "us"}], *flags).expect(DONE)
    lake.deliver([{"id": 1, "region": "us"}, {"id": 2, "region": None}], *flags).expect(DONE)
    assert lake.rows("id", "region") == [(1, "us"), (2, None)]


def test_awkward_partition_values(lake):
    values = ["a/b", "a b", "50%", "x=y", "..", "東京", "a:b#c?", "a+b", "%2F", None]
    records = [{"id": index + 1, "p": value} for index, value in enumerate(values)]
    lake.deliver(records, "--partition-by", "p").expect(DONE)
    lake.deliver([{"id": 20, "p": "x" * 300}], "--partition-by", "p").expect(DEAD_LETTERS, "limit")
    assert lake.rows("id", "p") == [(record["id"], record["p"]) for record in records]


def test_partitions_by_the_date_of_a_column(lake):
    times = ["2027-01-02T23:30:00Z", "2027-01-02T23:30:00-02:00", "soon"]
    records = [{"id": index + 1, "at": time} for index, time in enumerate(times)]
    lake.deliver(records, "--partition-by", "date(at)").expect(DEAD_LETTERS, "`at` is `soon`")
    lake.deliver([{"id": 4, "at": "1969-12-31 12:00:00"}]).expect(DONE)
    assert lake.rows("id", "at_date") == [
        (1, date(2027, 1, 2)),
        (2, date(2027, 1, 3)),
        (4, date(1969, 12, 31)),
    ]
    assert (lake.path / "at_date=2027-01-02").is_dir() or (
        lake.path / "data/at_date=2027-01-02"
    ).is_dir()


def test_nested_types_and_decimals_survive_a_rewrite(lake):
    schema = pa.schema(
        {
            "id": pa.int64(),
            "price": pa.decimal128(10, 2),
            "wide": pa.decimal128(38, 10),
            "day": pa.date32(),
            "at": pa.timestamp("us", "UTC"),
            "raw": pa.binary(),
            "small": pa.int16(),
            "ratio": pa.float32(),
            "tags": pa.map_(pa.string(), pa.int64()),
            "items": pa.list_(pa.struct({"sku": pa.string(), "sizes": pa.list_(pa.int64())})),
        }
    )
    full = {
        "id": 1,
        "price": Decimal("-12.50"),
        "wide": Decimal("1234567890123456789012345678.0123456789"),
        "day": date(1900, 2, 28),
        "at": datetime(2027, 1, 2, 3, 4, 5, 678901, UTC),
        "raw": b"\0\xff",
        "small": -7,
        "ratio": 0.5,
        "tags": {"a": 1, "b": None},
        "items": [{"sku": "x", "sizes": []}, None, {"sku": None, "sizes": [1, None]}],
    }
    blank = {**dict.fromkeys(full), "id": 2}
    (lake.headrace.folder / "in").mkdir()
    for number, rows in enumerate([[full, {**full, "id": 2}], [blank]]):
        pq.write_table(
            pa.Table.from_pylist(rows, schema), lake.headrace.folder / f"in/{number}.parquet"
        )
        lake.run(*KEYED).expect(DONE)
    if lake.kind == "iceberg":
        # PyIceberg reads a null list of structs as an empty one, so the file has to vouch for it.
        newest = max(lake.data_files(), key=lambda path: path.stat().st_mtime_ns)
        assert pq.read_table(newest)["items"].to_pylist() == [full["items"], None]
        blank["items"] = []
    assert lake.rows() == [full, blank]


def test_a_json_object_goes_into_a_map(lake):
    lake.headrace.write("schema.yaml", "id: int64\ntags: map<string, int64>")
    lake.deliver([{"id": 1, "tags": {"a": 1}}], "--set", "source.schema=schema.yaml").expect(DONE)
    result = lake.deliver([{"id": 2, "tags": {"b": 2}}, {"id": 3, "tags": {"b": 0.5}}])
    result.expect(DEAD_LETTERS, "`tags` is map<string, int64>")
    assert lake.rows("tags") == [({"a": 1},), ({"b": 2},)]


@pytest.mark.parametrize("flags", [(), KEYED], ids=["append", "upsert"])
def test_columns_are_added(lake, flags):
    lake.deliver([{"id": 1, "later": None, "user": {"name": "a"}}], *flags).expect(DONE)
    lake.deliver([{"id": 2, "later": 5, "c": "n", "user": {"age": 3}}], *flags).expect(DONE)
    assert lake.rows() == [
        {"id": 1, "later": None, "c": None, "user": {"name": "a", "age": None}},
        {"id": 2, "later": 5, "c": "n", "user": {"name": None, "age": 3}},
    ]


def test_an_upsert_fills_a_new_column(lake):
    lake.deliver([{"id": 1}], *KEYED).expect(DONE)
    lake.deliver([{"id": 1, "c": "n"}], *KEYED).expect(DONE)
    assert lake.rows() == [{"id": 1, "c": "n"}]


@pytest.mark.parametrize("loses_state", [False, True])
def test_a_value_that_a_published_type_cannot_hold_is_a_dead_letter(lake, loses_state):
    lake.deliver([{"id": 1, "x": 1, "s": "a"}]).expect(DONE)
    if loses_state:
        shutil.rmtree(lake.headrace.folder / ".headrace")
    result = lake.deliver([{"id": 2, "x": 1.5}, {"id": 3, "x": 3, "s": 4}, {"id": 4, "x": "four"}])
    assert result.expect(DEAD_LETTERS, "`x` is int64").counts == Counts(3, 1, dead=2)
    assert lake.rows("id", "x", "s") == [(1, 1, "a"), (3, 3, "4")]


def test_drift_after_a_commit_loses_and_repeats_nothing(lake):
    records = [*numbered(1, 3000, pad="x" * 1000), {"id": 3001, "late": True}]
    result = lake.deliver(records, "--commit-every", 1000, "--reset").expect(DONE, "wider schema")
    assert result.counts == Counts(3001, 3001)
    assert lake.rows("id", "late") == [(record["id"], record.get("late")) for record in records]


def test_forbidden_names_are_mapped(lake):
    lake.deliver([{"id": 1, "first name": "a", "meta": {"@type": "t"}}]).expect(DONE)
    names = {
        "delta": ("first_name", "@type"),
        "hudi": ("first_name", "_type"),
        "iceberg": ("first name", "@type"),
    }[lake.kind]
    assert lake.rows() == [{"id": 1, names[0]: "a", "meta": {names[1]: "t"}}]


def test_names_that_collide_are_an_error(lake):
    lake.deliver([{"id": 1, "Name": "a", "name": "b"}]).expect(BAD_USAGE, "`Name` and `name`")
    assert lake.data_files() == []


def test_overwrite(lake):
    overwrite = ("--set", "sink.mode=overwrite")
    lake.deliver(numbered(1, 3, v=1), *overwrite).expect(DONE)
    lake.headrace.write("in/001.jsonl", jsonl(numbered(7, 8, v="text")))
    lake.run(*overwrite).expect(DONE)
    assert lake.rows() == numbered(7, 8, v="text")
    lake.headrace.write("in/001.jsonl", "")
    lake.run(*overwrite).expect(DONE)
    assert lake.rows() == numbered(7, 8, v="text")


def test_a_replaced_file_is_read_afresh_into_a_keyed_table(lake):
    lake.deliver(numbered(1, 2, v="a"), *KEYED).expect(DONE)
    lake.headrace.write("in/001.jsonl", jsonl(numbered(2, 3, v="b")))
    lake.run(*KEYED).expect(DONE)
    assert lake.rows("id", "v") == [(1, "a"), (2, "b"), (3, "b")]


def test_an_aggregate_into_a_keyed_table_needs_per_commit(lake):
    lake.headrace.write("sum.sql", "SELECT id, count(*) AS n FROM src GROUP BY id")
    flags = ("--step", "sum.sql", *KEYED)
    lake.deliver(numbered(1, 1) * 2, *flags).expect(BAD_USAGE, "subtotals", "per_commit")
    lake.run(*flags, "--set", "steps.0.per_commit=true").expect(DONE)
    assert lake.rows() == [{"id": 1, "n": 2}]


def test_a_replay_keeps_the_original_order(lake):
    lake.headrace.write("udf.js", udf("if (r.v == 'failed') throw new Error('bad');"))
    flags = ("--step", "udf.js:process", *KEYED)
    first = [
        (1, "earlier"),
        (1, "failed"),
        (2, "failed"),
        (2, "later"),
        (3, "failed"),
        (4, "failed"),
    ]
    lake.deliver([{"id": key, "v": value} for key, value in first], *flags).expect(DEAD_LETTERS)
    lake.deliver([{"id": 3, "v": "later"}, deleted(id=4)], *flags).expect(DONE)
    lake.headrace.write("udf.js", udf(""))
    lake.headrace("dead-letters", "replay").expect(DONE)
    assert lake.rows("id", "v") == [(1, "failed"), (2, "later"), (3, "later")]


def test_infoworks_audit_columns(lake):
    flags = (*KEYED, "--set", "sink.audit=infoworks")
    lake.deliver(numbered(1, 2, v="a"), *flags).expect(DONE)
    lake.deliver(numbered(2, 2, v="b"), *flags).expect(DONE)
    kept, updated = lake.rows()
    assert kept["ziw_row_id"] == hashlib.md5(b"1").hexdigest()
    assert (kept["ziw_status_flag"], updated["ziw_status_flag"], kept["ziw_sec_p"]) == ("I", "U", 0)
    assert (
        kept["ziw_created_timestamp"]
        == kept["ziw_updated_timestamp"]
        == updated["ziw_created_timestamp"]
    )
    assert updated["ziw_updated_timestamp"] > updated["ziw_created_timestamp"]


@pytest.mark.parametrize("flags", [(), KEYED], ids=["append", "upsert"])
def test_small_files_are_merged_and_old_ones_removed(lake, flags):
    lake.deliver(numbered(1, 62), *flags, "--commit-every", 1).expect(DONE)
    assert len(lake.data_files()) >= 62
    # No merge is due at this commit: its files would not yet be a millisecond old.
    lake.deliver(numbered(63, 63), *flags, "--set", "sink.retention=1ms").expect(DONE)
    assert len(lake.data_files()) < 16
    assert lake.rows() == numbered(1, 63)
    assert lake.run(*flags).expect(DONE).counts == Counts(0, 0)


def test_an_upsert_reads_only_the_files_that_can_hold_its_keys(lake):
    flags = (*KEYED, "--set", "sink.file_size=16KiB")
    lake.deliver(numbered(1, 1000, v="a" * 20), *flags).expect(DONE)
    hidden = [
        path for path in lake.data_files() if 1000 not in pq.read_table(path)["id"].to_pylist()
    ]
    assert len(hidden) > 3
    for path in hidden:
        path.rename(path.with_suffix(".hidden"))
    lake.deliver(numbered(1000, 1001, v="b"), *flags).expect(DONE)
    for path in hidden:
        path.with_suffix(".hidden").rename(path)
    assert lake.rows() == [*numbered(1, 999, v="a" * 20), *numbered(1000, 1001, v="b")]


def race(lake, sources, *arguments):
    """Runs a writer for each source at once, each with a state folder of its own."""
    flags = ("--to", lake.target, "--commit-every", 5, *arguments)
    runs = [
        lake.headrace.start("run", "--from", source, "--state", f"state{index}", *flags)
        for index, source in enumerate(sources)
    ]
    return [finish(run) for run in runs]


def test_of_two_writers_with_the_same_input_one_is_refused(lake):
    lake.headrace.write("in/1.jsonl", jsonl(numbered(1, 300)))
    results = race(lake, ["in", "in"])
    for result in results:
        assert result.status == DONE or "another" in result.expect(FAILED).stderr
    lake.run().expect(DONE)
    assert lake.rows() == numbered(1, 300)


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
@pytest.mark.parametrize("flags", [(), KEYED], ids=["append", "upsert"])
def test_writers_with_different_input_share_a_table(headrace, kind, flags):
    lake = Lake(headrace, kind)
    records = {
        name: numbered(first, first + 99, **{name: first})
        for name, first in [("a", 1), ("b", 101), ("c", 201)]
    }
    for name, each in records.items():
        headrace.write(f"{name}.jsonl", jsonl(each))
    for result in race(lake, [f"{name}.jsonl" for name in records], *flags):
        result.expect(DONE)
    expected = [
        {**dict.fromkeys(records), **record} for each in records.values() for record in each
    ]
    assert lake.rows() == in_order(expected)


def test_values_that_are_json_text(lake):
    lake.deliver([{"id": 1, "o": {"empty": {}}, "mixed": [1, "a"]}], *KEYED).expect(DONE)
    assert lake.rows() == [{"id": 1, "o": {"empty": "{}"}, "mixed": ["1", '"a"']}]


def test_a_name_can_change_its_case(lake):
    lake.deliver([{"id": 1, "Name": "a"}]).expect(DONE)
    lake.deliver([{"id": 2, "name": "b"}, {"id": 3, "Name": "c"}]).expect(DONE)
    assert lake.rows("Name") == [("a",), ("b",), ("c",)]


def test_a_column_is_not_replaced_by_a_date(lake):
    result = lake.deliver([{"at": "2027-01-02", "at_date": "mine"}], "--partition-by", "date(at)")
    result.expect(BAD_USAGE, "a column `at_date`")


def test_an_append_after_an_overwrite_repeats_nothing(lake):
    lake.deliver(numbered(1, 2), "--set", "sink.mode=overwrite").expect(DONE)
    lake.deliver(numbered(3, 3)).expect(DONE)
    assert lake.rows() == numbered(1, 3)


def test_one_sink_does_not_take_the_key_of_another(lake):
    lake.headrace.write("in.jsonl", jsonl(numbered(1, 1) * 2))
    sinks = f"[{{type: delta, path: keyed, key: id}}, {{type: {lake.kind}, path: table}}]"
    lake.headrace.write("p.yaml", f"source: {{type: file, path: in.jsonl}}\nsinks: {sinks}")
    lake.headrace("run", "p.yaml").expect(DONE)
    assert lake.rows() == numbered(1, 1) * 2
