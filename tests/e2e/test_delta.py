"""What is particular to Delta Lake, against delta-rs as both reader and writer."""

import json
import os
import shutil
import signal
import time
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import CommitProperties, DeltaTable, QueryBuilder, Transaction, write_deltalake

from tests.e2e.harness import (
    DEAD_LETTERS,
    DONE,
    FAILED,
    Argument,
    Headrace,
    Result,
    cases,
    finish,
    jsonl,
    numbered,
    wait_until,
)
from tests.e2e.lake import in_order, read_table

type Rows = list[dict[str, Any]]

DAY = 86400
KEYED = ("--key", "id")


class Table:
    """The table `t`, which is fed from the growing file in.jsonl."""

    def __init__(self, headrace: Headrace) -> None:
        self.headrace = headrace
        self.path = headrace.folder / "t"
        self.log = self.path / "_delta_log"

    def send(self, rows: Rows, *arguments: Argument) -> Result:
        self.headrace.append("in.jsonl", jsonl(rows))
        return self.headrace.run("in.jsonl", "delta:t", *arguments)

    def send_typed(self, rows: pa.Table, *arguments: Argument) -> Result:
        name = f"{len(list(self.headrace.folder.glob('*.parquet')))}.parquet"
        pq.write_table(rows, self.headrace.folder / name)
        return self.headrace.run("*.parquet", "delta:t", *arguments)

    def write_outside(self, rows: Rows | pa.Table, mode: Any = "append", **options: Any) -> None:
        data = pa.Table.from_pylist(rows) if isinstance(rows, list) else rows
        write_deltalake(self.path, data, mode=mode, **options)

    def open(self, version: int | None = None) -> DeltaTable:
        return DeltaTable(self.path, version=version)

    def rows(self) -> Rows:
        return read_table("delta", self.path)

    def ids(self, version: int | None = None) -> list[int]:
        return sorted(self.open(version).to_pyarrow_table()["id"].to_pylist())

    def ids_where(self, condition: str) -> list[int]:
        query = QueryBuilder().register("t", self.open())
        found = pa.table(query.execute(f"select id from t where {condition}").read_all())
        return sorted(found["id"].to_pylist())

    def commit_file(self, version: int) -> Path:
        return self.log / f"{version:020}.json"

    def versions(self) -> list[int]:
        return sorted(int(file.stem) for file in self.log.glob("*.json"))

    def actions(self, version: int, kind: str) -> Rows:
        lines = map(json.loads, self.commit_file(version).read_text().splitlines())
        return [line[kind] for line in lines if kind in line]

    def commit_by_hand(self, *actions: dict[str, Any]) -> None:
        """For what other engines write, and delta-rs does not."""
        self.commit_file(self.versions()[-1] + 1).write_text(jsonl(actions))

    def drop_commits_before(self, version: int) -> None:
        for old in range(self.versions()[0], version):
            self.commit_file(old).unlink()

    def data_files(self) -> set[str]:
        return {str(file) for file in self.path.rglob("part-*.parquet")}

    def contents(self) -> dict[Path, bytes | None]:
        return {at: at.read_bytes() if at.is_file() else None for at in self.path.rglob("*")}

    def age(self, seconds: int) -> None:
        """Moves the table's creation and all its commits so far into the past."""
        first = self.commit_file(0)
        lines = [json.loads(line) for line in first.read_text().splitlines()]
        for line in lines:
            if "metaData" in line:
                line["metaData"]["createdTime"] -= seconds * 1000
        first.write_text(jsonl(lines))
        for file in self.log.iterdir():
            os.utime(file, (time.time() - seconds,) * 2)


@pytest.fixture
def table(headrace: Headrace) -> Table:
    return Table(headrace)


def test_a_new_table_is_plain_and_says_what_each_commit_did(table: Table) -> None:
    table.send(numbered(1, 3, v="a"), *KEYED).expect(DONE)
    table.send(numbered(3, 4, v="b"), *KEYED).expect(DONE)
    outside = table.open()
    assert tuple(outside.protocol()) == (1, 2, None, None)
    assert outside.history()[0]["operation"] == "MERGE"
    note = outside.transaction_version("headrace")
    assert table.actions(1, "txn") == [{"appId": "headrace", "version": note}]
    assert table.actions(1, "metaData") == []
    assert (table.ids(0), table.ids(1)) == ([1, 2, 3], [1, 2, 3, 4])


def test_a_timestamp_without_a_zone_brings_its_feature(table: Table) -> None:
    table.write_outside([{"id": 1}], configuration={"delta.appendOnly": "true"})
    at = datetime(2027, 1, 2, 3, 4, 5, 6)
    table.send_typed(pa.table({"id": [2], "at": [at]})).expect(DONE)
    assert table.rows() == [{"id": 1, "at": None}, {"id": 2, "at": at}]
    protocol = table.open().protocol()
    assert protocol.reader_features == ["timestampNtz"]
    assert set(protocol.writer_features or []) == {"appendOnly", "invariants", "timestampNtz"}


def checkpoint(table: Table) -> None:
    table.open().create_checkpoint()
    table.drop_commits_before(table.open().version())


def checkpoint_in_parts(table: Table) -> None:
    checkpoint(table)
    [whole] = table.log.glob("*.checkpoint.parquet")
    actions = pq.read_table(whole)
    for part, rows in enumerate([actions[:3], actions[3:]], 1):
        pq.write_table(rows, whole.with_suffix(f".{part:010}.{2:010}.parquet"))
    # The start of another, which was never finished.
    pq.write_table(actions[:1], whole.with_suffix(f".{1:010}.{3:010}.parquet"))
    whole.unlink()
    (table.log / "_last_checkpoint").unlink()


def optimize_and_vacuum(table: Table) -> None:
    table.open().optimize.compact()
    table.open().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)


UPKEEP = {f.__name__: f for f in [checkpoint, checkpoint_in_parts, optimize_and_vacuum]}


@pytest.mark.parametrize(**cases("upkeep", UPKEEP))
def test_upserts_into_a_partitioned_table_of_theirs(
    table: Table, upkeep: Callable[[Table], None]
) -> None:
    for first, part in [(1, "a b/%+é"), (3, "a b/%+é"), (5, "x")]:
        table.write_outside(numbered(first, first + 1, p=part, v=0), partition_by=["p"])
    table.open().delete("id = 6")
    upkeep(table)
    changes = [{"id": 1, "p": "x", "v": 1}, {"id": 3, "p": "a b/%+é", "v": 1}]
    table.send([*changes, {"id": 5, "p": "x", "_cdc_deleted": True}], *KEYED).expect(DONE)
    kept = [{"id": number, "p": "a b/%+é", "v": 0} for number in (2, 4)]
    assert table.rows() == in_order(changes + kept)
    assert in_order(table.headrace.run("delta:t", "-").expect(DONE).records) == table.rows()


@pytest.mark.parametrize(**cases("upkeep", UPKEEP))
def test_carries_on_without_repeats_after_their_commits(
    table: Table, upkeep: Callable[[Table], None]
) -> None:
    table.send(numbered(1, 2)).expect(DONE)
    table.write_outside(numbered(3, 4))
    upkeep(table)
    shutil.rmtree(table.headrace.folder / ".headrace")
    assert table.send(numbered(5, 6)).expect(DONE).counts.read == 2
    assert table.ids() == [1, 2, 3, 4, 5, 6]


def test_keeps_their_types_names_and_required_columns(table: Table) -> None:
    schema = pa.schema(
        [
            pa.field("id", pa.int16(), nullable=False),
            ("unit price", pa.decimal128(5, 2)),
            ("tags", pa.list_(pa.int8())),
        ]
    )
    table.write_outside(schema.empty_table())
    before = table.open().schema()
    rows: Rows = [{"id": 1, "unit price": 1.25, "tags": [1]}, {"id": None}, {"id": 70000}]
    assert table.send(rows).expect(DEAD_LETTERS).counts.dead == 2
    assert table.rows() == [{"id": 1, "unit price": Decimal("1.25"), "tags": [1]}]
    assert table.open().schema() == before


def test_maps_names_that_spark_forbids(table: Table) -> None:
    table.send([{"id": 1, "a b": {"c=d": 2}, "e.f": 3}]).expect(DONE)
    assert table.rows() == [{"id": 1, "a_b": {"c_d": 2}, "e.f": 3}]


def test_our_checkpoints_keep_what_other_writers_recorded(table: Table) -> None:
    schema = pa.schema([pa.field("id", pa.int64(), metadata={"comment": "the key"})])
    table.write_outside(
        pa.table({"id": [0]}, schema),
        name="orders",
        description="all of them",
        configuration={"delta.checkpointInterval": "4"},
        commit_properties=CommitProperties(app_transactions=[Transaction("theirs", 7)]),
    )
    domain = {"domain": "theirs", "configuration": "{}", "removed": False}
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["domainMetadata"]}
    table.commit_by_hand({"protocol": protocol}, {"domainMetadata": domain})
    before = repr(table.open().metadata())
    table.send(numbered(1, 3, added="x"), "--commit-every", 1).expect(DONE)
    table.drop_commits_before(4)

    outside = table.open()
    assert repr(outside.metadata()) == before
    assert outside.schema().fields[0].metadata == {"comment": "the key"}
    assert outside.transaction_version("theirs") == 7
    actions = pq.read_table(table.log / f"{4:020}.checkpoint.parquet")
    assert actions["domainMetadata"].drop_null().to_pylist() == [domain]
    pointer = json.loads((table.log / "_last_checkpoint").read_text())
    assert pointer == {"version": 4, "size": len(actions)}
    shutil.rmtree(table.headrace.folder / ".headrace")
    table.send(numbered(4, 4)).expect(DONE)
    assert table.ids() == [0, 1, 2, 3, 4]


def test_merging_small_files_changes_no_data_and_they_can_vacuum_them(table: Table) -> None:
    table.send(numbered(1, 25), "--commit-every", 1).expect(DONE)
    merges = [version for version in table.versions() if table.actions(version, "remove")]
    files = table.actions(merges[0], "add") + table.actions(merges[0], "remove")
    assert {file["dataChange"] for file in files} == {False}
    table.drop_commits_before(20)
    table.open().vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert table.data_files() == set(table.open().file_uris())
    assert table.ids() == list(range(1, 26))


def test_a_checkpoint_that_cannot_be_written_fails_no_commit(table: Table) -> None:
    table.write_outside([{"id": 0}], configuration={"delta.checkpointInterval": "2"})
    obstacle = table.log / f"{2:020}.checkpoint.parquet"
    obstacle.mkdir()
    table.send(numbered(1, 3), "--commit-every", 1).expect(DONE, "no log checkpoint")
    obstacle.rmdir()
    assert table.ids() == [0, 1, 2, 3]


def test_filtered_reads_find_every_row_and_skip_other_files(table: Table) -> None:
    rows: Rows = [
        {
            "id": number,
            "big": 2**62 + number,
            "text": "é" * 200 + str(number),
            "day": date(2027, 1, number),
            "at": datetime(1968 + number, 1, 1, 0, 0, 0, 1500, UTC),
            "local": datetime(2027, 1, number, 0, 0, 0, 999),
            "ratio": number / 10,
            "flag": number == 1,
            "price": Decimal(number) / 10**8,
            "total": Decimal(f"{10**25 + number}.5"),
        }
        for number in (1, 2, 3)
    ]
    for row in rows:
        table.send_typed(pa.Table.from_pylist([row, {"id": -row["id"]}])).expect(DONE)
    dataset = table.open().to_pyarrow_dataset()
    for name, value in rows[0].items():
        assert dataset.to_table(filter=pc.field(name) == value).to_pylist() == [rows[0]]
        text = f"{value:f}" if isinstance(value, Decimal) else value
        literal = text if name == "flag" else f"'{text}'"
        assert table.ids_where(f'"{name}" = {literal}') == [1]
        if name != "id":
            assert dataset.count_rows(filter=pc.field(name).is_null()) == 3
        if name in ("big", "day", "at", "local", "ratio", "flag", "price"):
            assert len(list(dataset.get_fragments(pc.field(name) == value))) == 1


@pytest.mark.parametrize(
    "value", [float("inf"), datetime.max, "\U0010ffff" + "x" * 5000], ids=["inf", "never", "long"]
)
def test_filtered_reads_find_extreme_values(table: Table, value: Any) -> None:
    rows = [{"id": 1, "v": value}, {"id": 2, "v": None}]
    for row in rows:
        table.send_typed(pa.Table.from_pylist([row], pa.Table.from_pylist(rows).schema)).expect(
            DONE
        )
    dataset = table.open().to_pyarrow_dataset()
    assert dataset.to_table(filter=pc.field("v") == value).to_pylist() == rows[:1]
    assert dataset.to_table(filter=pc.field("v").is_null()).to_pylist() == rows[1:]


def test_finds_keys_beyond_the_bounds_that_they_cut_short(table: Table) -> None:
    key = {"at": datetime(2027, 1, 2, 0, 0, 0, 1999, UTC), "name": "z" * 100}
    table.write_outside([{**key, "v": 1}])
    table.send_typed(pa.Table.from_pylist([{**key, "v": 2}]), "--key", "at,name").expect(DONE)
    assert table.rows() == [{**key, "v": 2}]


PARTITIONS = {
    "text": ["a b", "a/b", "100%", "%41", "a+b", "x=y:z", "é🙂", "..", "#?", "a\nb"],
    "numbers": [-1, 2**63 - 1],
    "booleans": [True, False],
    "dates": [date(1969, 12, 31), date(2027, 1, 2)],
    "instants": [datetime(2027, 1, 2, 3, 4, 5, 6, UTC), datetime(1969, 1, 1, tzinfo=UTC)],
    "local_times": [datetime(2027, 1, 2, 3, 4, 5, 6), datetime(2027, 1, 2)],
}


@pytest.mark.parametrize(**cases("values", PARTITIONS))
def test_partition_values_round_trip(table: Table, values: list[Any]) -> None:
    for version in (1, 2):
        rows = [{"id": at, "p": value, "v": version} for at, value in enumerate([*values, None])]
        table.send_typed(pa.Table.from_pylist(rows), *KEYED, "--partition-by", "p").expect(DONE)
        assert table.rows() == rows
    assert table.ids_where("p is null") == [len(values)]


def test_can_only_read_partitions_by_decimal(table: Table) -> None:
    rows = [{"id": number, "p": Decimal("1.50"), "v": 1} for number in (1, 2)]
    table.write_outside(rows, partition_by=["p"])
    before = table.contents()
    table.send([{"id": 1, "p": 1.5, "v": 2}], *KEYED).expect(FAILED, "`p`")
    assert table.contents() == before
    assert table.headrace.run("delta:t", "-").expect(DONE).records[0]["p"] == 1.5


def with_property(name: str, value: str) -> Callable[[Table], None]:
    return lambda table: table.open().alter.set_table_properties({name: value})


def with_metadata(
    protocol: dict[str, Any], column: dict[str, Any], configuration: dict[str, str]
) -> Callable[[Table], None]:
    def change(table: Table) -> None:
        [metadata] = table.actions(0, "metaData")
        schema = json.loads(metadata["schemaString"])
        schema["fields"][0]["metadata"] = column
        metadata |= {"schemaString": json.dumps(schema), "configuration": configuration}
        table.commit_by_hand(
            {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, **protocol}},
            {"metaData": metadata},
        )

    return change


def with_feature(
    name: str, column: dict[str, Any] | None = None, configuration: dict[str, str] | None = None
) -> Callable[[Table], None]:
    return with_metadata({"writerFeatures": [name]}, column or {}, configuration or {})


UNREADABLE = {
    "deletionVectors": with_property("delta.enableDeletionVectors", "true"),
    "columnMapping": with_metadata(
        {"minReaderVersion": 2, "minWriterVersion": 5}, {}, {"delta.columnMapping.mode": "name"}
    ),
    "v2Checkpoint": with_metadata(
        {"minReaderVersion": 3}
        | {side: ["v2Checkpoint"] for side in ("readerFeatures", "writerFeatures")},
        {},
        {},
    ),
    "reader version 4": with_metadata({"minReaderVersion": 4}, {}, {}),
}
UNWRITABLE = {
    "invariants": with_feature("invariants", {"delta.invariants": "{}"}),
    "checkConstraints": lambda table: table.open().alter.add_constraint({"positive": "id > 0"}),
    "generatedColumns": with_feature("generatedColumns", {"delta.generationExpression": "1"}),
    "identityColumns": with_feature("identityColumns", {"delta.identity.start": 1}),
    "inCommitTimestamp": with_feature(
        "inCommitTimestamp", configuration={"delta.enableInCommitTimestamps": "true"}
    ),
    "setTransactionRetentionDuration": with_property(
        "delta.setTransactionRetentionDuration", "interval 1 day"
    ),
    "somethingNew": with_feature("somethingNew"),
}
APPEND_ONLY = {
    "appendOnly": with_property("delta.appendOnly", "true"),
    "changeDataFeed": with_property("delta.enableChangeDataFeed", "true"),
}
REFUSED = UNREADABLE | UNWRITABLE | APPEND_ONLY


@pytest.mark.parametrize("feature", REFUSED)
def test_refuses_a_feature_by_name_and_touches_nothing(table: Table, feature: str) -> None:
    table.write_outside([{"id": 1}])
    REFUSED[feature](table)
    before = table.contents()
    table.send([{"id": 1}], *KEYED).expect(FAILED, feature)
    assert table.contents() == before
    if feature in APPEND_ONLY:
        table.send([]).expect(DONE)
        assert table.ids() == [1, 1]
    elif feature in UNWRITABLE:
        assert table.headrace.run("delta:t", "-").expect(DONE).records == [{"id": 1}]
    else:
        table.headrace.run("delta:t", "-").expect(FAILED, feature)


@pytest.mark.parametrize(**cases("content", {"missing": None, "empty": "", "torn": '{"add":{"pa'}))
def test_refuses_a_damaged_log(table: Table, content: str | None) -> None:
    table.send(numbered(1, 3), "--commit-every", 1).expect(DONE)
    table.commit_file(1).unlink()
    if content is not None:
        table.commit_file(1).write_text(content)
    before = table.contents()
    table.send(numbered(4, 4)).expect(FAILED, table.commit_file(1).name)
    assert table.contents() == before


def test_expiry_keeps_exactly_what_retained_versions_need(table: Table) -> None:
    for version in range(3):
        table.send(numbered(1, 1, v=version), *KEYED).expect(DONE)
    table.age(8 * DAY)
    table.send(numbered(1, 1, v=3), *KEYED).expect(DONE)
    assert table.versions() == [2, 3]
    assert table.data_files() == {*table.open(2).file_uris(), *table.open(3).file_uris()}
    assert table.open(2).to_pyarrow_table().to_pylist() == [{"id": 1, "v": 2}]
    history = table.headrace("table", "history", "delta:t", "--json").expect(DONE).records
    assert sorted(int(record["commit"]) for record in history) == [2, 3]


def test_expiry_spares_a_file_that_came_back_and_one_of_another_table(table: Table) -> None:
    table.write_outside([{"id": 1}])
    table.write_outside([{"id": 2}], mode="overwrite")
    neighbour = table.headrace.write("other/part.parquet", "theirs")
    paths = [neighbour.as_uri(), "../other/part.parquet"]
    table.commit_by_hand(*({"remove": {"path": path, "dataChange": True}} for path in paths))
    table.age(8 * DAY)
    table.open().restore(0)
    table.send([{"id": 3}]).expect(DONE)
    assert table.versions() == [2, 3, 4]
    assert (table.ids(2), table.ids()) == ([2], [1, 3])
    assert neighbour.exists()


def test_expiry_honours_a_longer_retention_of_the_table(table: Table) -> None:
    retention = {"delta.deletedFileRetentionDuration": "interval 2 weeks"}
    table.write_outside([{"id": 1}], configuration=retention)
    table.write_outside([{"id": 2}], mode="overwrite")
    table.age(8 * DAY)
    table.send([{"id": 3}]).expect(DONE)
    assert table.ids(0) == [1]


def test_a_writer_that_slept_through_a_log_cleanup_loses_nothing(table: Table) -> None:
    table.write_outside([{"id": 1}])
    table.headrace.write("in.jsonl", jsonl(numbered(4, 15)))
    writer = table.headrace.start(
        "run", "--from", "in.jsonl", "--to", "delta:t", "--commit-every", 1
    )
    wait_until(table.commit_file(1).exists, "the first row is committed")
    writer.send_signal(signal.SIGSTOP)
    for number in (2, 3):
        table.write_outside([{"id": number}])
    checkpoint(table)
    oldest = table.versions()[0]
    writer.send_signal(signal.SIGCONT)
    if (result := finish(writer)).status != DONE:
        # It slept in the very act of committing.
        result.expect(FAILED, "cleaned its log")
        table.send([]).expect(DONE)
    assert table.versions()[0] == oldest
    assert table.ids() == list(range(1, 16))
