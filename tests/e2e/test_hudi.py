"""What is particular to Hudi, with hudi-rs as the reader.

No other Hudi writer runs without Spark, so `Table.commit_as_spark` lays out such commits by hand.
"""

import fcntl
import io
import json
import shutil
import uuid
import zlib
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastavro
import hudi
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.harness import DONE, FAILED, Argument, Headrace, Result, cases, jsonl, numbered
from tests.e2e.lake import hudi_rows, in_order, read_table

type Rows = list[dict[str, Any]]

KEYED = ("--key", "id")
EXPIRING = ("--set", "sink.retention=1ms")
META = ["commit_time", "commit_seqno", "record_key", "partition_path", "file_name"]
SPARK_SCHEMA = {
    "type": "record",
    "name": "t_record",
    "namespace": "hoodie.t",
    "fields": [
        {"name": "id", "type": "long", "doc": "The key"},
        {"name": "v", "type": ["string", "null"]},
    ],
}
SPARK_PROPERTIES = {
    "hoodie.table.name": "t",
    "hoodie.table.type": "COPY_ON_WRITE",
    "hoodie.table.version": "6",
    "hoodie.timeline.layout.version": "1",
    "hoodie.table.recordkey.fields": "id",
    "hoodie.table.keygenerator.class": "org.apache.hudi.keygen.NonpartitionedKeyGenerator",
    "hoodie.table.create.schema": json.dumps(SPARK_SCHEMA).replace(":", "\\:"),
}
BY_V = {
    "hoodie.table.partition.fields": "v",
    "hoodie.table.keygenerator.class": "org.apache.hudi.keygen.SimpleKeyGenerator",
}


class Table:
    """The table `t`, which is fed from the growing file in.jsonl."""

    def __init__(self, headrace: Headrace) -> None:
        self.headrace = headrace
        self.path = headrace.folder / "t"
        self.timeline = self.path / ".hoodie"

    def run(self, rows: Rows, *arguments: Argument) -> Result:
        self.headrace.append("in.jsonl", jsonl(rows))
        return self.headrace.run("in.jsonl", "hudi:t", *arguments)

    def send(self, rows: Rows, *arguments: Argument) -> str:
        """Returns the last instant."""
        self.run(rows, *arguments).expect(DONE)
        return self.commits()[-1].stem

    def rows(self) -> Rows:
        """Checks that hudi-rs and Headrace agree on them."""
        rows = read_table("hudi", self.path)
        assert self.our_rows() == rows
        return rows

    def our_rows(self, *arguments: Argument) -> Rows:
        return in_order(self.headrace.run("hudi:t", "-", *arguments).expect(DONE).records)

    def ids(self, options: hudi.HudiReadOptions | None = None) -> list[int]:
        return sorted(hudi_rows(self.path, options)["id"].to_pylist())

    def commits(self) -> list[Path]:
        return sorted(self.timeline.glob("*.*commit"))

    def last_commit(self) -> dict[str, Any]:
        commit: dict[str, Any] = json.loads(self.commits()[-1].read_text())
        return commit

    def properties(self) -> dict[str, str]:
        return hudi.HudiTable(str(self.path)).hudi_options()

    def base_files(self) -> list[Path]:
        return sorted(self.path.rglob("*-0_*.parquet"))

    def contents(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}

    def next_instant(self) -> str:
        last = max(
            (path.name[:17] for path in self.timeline.glob("2*")), default="20240101000000000"
        )
        moment = datetime.strptime(last, "%Y%m%d%H%M%S%f").replace(tzinfo=UTC)
        return (moment + timedelta(milliseconds=1)).strftime("%Y%m%d%H%M%S%f")[:17]

    def create_as_spark(self, properties: dict[str, str] | None = None) -> None:
        lines = (
            f"{key}={value}\n" for key, value in (SPARK_PROPERTIES | (properties or {})).items()
        )
        self.headrace.write("t/.hoodie/hoodie.properties", "#Properties saved\n" + "".join(lines))

    def begin_as_spark(self, rows: Rows, group: str = "", folder: str = "") -> Path:
        """Leaves an instant pending, and returns its base file."""
        instant = self.next_instant()
        for marker in ("commit.requested", "inflight"):
            (self.timeline / f"{instant}.{marker}").touch()
        file = self.path / folder / f"{group or f'{uuid.uuid4()}-0'}_0-7-9_{instant}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        meta = [
            {
                f"_hoodie_{name}": value
                for name, value in zip(
                    META,
                    [instant, f"{instant}_0_{i}", str(row["id"]), folder, file.name],
                    strict=True,
                )
            }
            for i, row in enumerate(rows)
        ]
        pq.write_table(pa.Table.from_pylist([a | b for a, b in zip(meta, rows, strict=True)]), file)
        return file

    def finish_as_spark(self, file: Path, previous: str = "null", **extra: str) -> str:
        group, _, instant = file.stem.split("_")
        path = str(file.relative_to(self.path))
        write = {
            "fileId": group,
            "path": path,
            "prevCommit": previous,
            "numWrites": pq.read_metadata(file).num_rows,
            "fileSizeInBytes": file.stat().st_size,
            "tempPath": None,
        }
        commit = {
            "partitionToWriteStats": {path.rpartition("/")[0]: [write]},
            "operationType": "UPSERT",
            "extraMetadata": {"schema": json.dumps(SPARK_SCHEMA), **extra},
        }
        (self.timeline / f"{instant}.commit").write_text(json.dumps(commit))
        return instant

    def commit_as_spark(
        self, rows: Rows, group: str = "", previous: str = "null", folder: str = ""
    ) -> str:
        return self.finish_as_spark(self.begin_as_spark(rows, group, folder), previous)

    def archive(self, before: str) -> None:
        """As in Hudi's archive, each commit's extraMetadata becomes an uncompressed Avro map."""
        archive = io.BytesIO()
        for commit in self.commits():
            if commit.stem < before:
                extra = json.loads(commit.read_text())["extraMetadata"]
                fastavro.schemaless_writer(archive, {"type": "map", "values": "string"}, extra)
                for path in self.timeline.glob(f"{commit.stem}.*"):
                    path.unlink()
        self.headrace.write("t/.hoodie/archived/.commits_.archive.1_1-0-1", archive.getvalue())


@pytest.fixture
def table(headrace: Headrace) -> Table:
    return Table(headrace)


def as_of(instant: str) -> hudi.HudiReadOptions:
    return hudi.HudiReadOptions().with_as_of_timestamp(instant)


def since(instant: str) -> hudi.HudiReadOptions:
    options = hudi.HudiReadOptions().with_query_type(hudi.HudiQueryType.Incremental)
    return options.with_start_timestamp(instant)


def test_an_upsert_keeps_the_file_group_and_the_times_of_unchanged_rows(table: Table) -> None:
    flags = (*KEYED, "--partition-by", "v")
    first = table.send(numbered(1, 3, v="a", n=0), *flags)
    second = table.send([{"id": 2, "v": "a", "n": 1}], *flags)

    old, new = sorted(table.base_files(), key=lambda path: path.stem[-17:])
    assert old.name.split("_")[0] == new.name.split("_")[0]
    rows = hudi_rows(table.path).sort_by("id").to_pydict()
    assert rows["n"] == [0, 1, 0]
    assert rows["_hoodie_commit_time"] == [first, second, first]
    assert len(set(rows["_hoodie_commit_seqno"])) == 3
    assert rows["_hoodie_record_key"] == ["1", "2", "3"]
    assert rows["_hoodie_partition_path"] == ["v=a"] * 3
    assert rows["_hoodie_file_name"] == [new.name] * 3
    (write,) = table.last_commit()["partitionToWriteStats"]["v=a"]
    assert (write["prevCommit"], write["numWrites"]) == (first, 3)
    assert "partitionDepth=1" in (new.parent / ".hoodie_partition_metadata").read_text()
    assert table.properties()["hoodie.table.checksum"] == str(zlib.crc32(b".t"))


def test_time_travel_and_incremental_reads(table: Table) -> None:
    first = table.send(numbered(1, 3, v="a"), *KEYED)
    second = table.send([{"id": 2, "v": "b"}, {"id": 4, "v": "b"}], *KEYED)
    table.send([{"id": 1, "_hoodie_is_deleted": True}, {"id": 5, "v": "c"}], *KEYED)

    assert table.ids() == [2, 3, 4, 5]
    assert table.ids(as_of(first)) == [1, 2, 3]
    assert table.ids(as_of(second)) == [1, 2, 3, 4]
    assert table.ids(since(first)) == [2, 4, 5]
    assert table.ids(since(second)) == [5]
    assert table.our_rows("--set", f"source.commit={first}") == numbered(1, 3, v="a")


def test_a_key_of_several_columns_names_them(table: Table) -> None:
    table.send([{"id": 1, "v": "x"}, {"id": 2, "v": ""}], "--key", "id,v")
    keys = hudi_rows(table.path)["_hoodie_record_key"].to_pylist()
    assert sorted(keys) == ["id:1,v:x", "id:2,v:__empty__"]


def test_a_table_without_a_key_has_no_meta_columns(table: Table) -> None:
    table.send(numbered(1, 2, v="a"))
    assert table.properties()["hoodie.populate.meta.fields"] == "false"
    assert pq.read_schema(table.base_files()[0]).names == ["id", "v"]
    assert table.rows() == numbered(1, 2, v="a")


def test_compaction_replaces_groups_and_repeats_no_row(table: Table) -> None:
    flags = ("--set", "sink.meta_columns=always", "--commit-every", 1)
    table.send(numbered(1, 18), *flags)

    commits = table.commits()
    (merge,) = (commit for commit in commits if commit.suffix == ".replacecommit")
    assert json.loads(merge.read_text())["operationType"] == "CLUSTER"
    assert len(hudi.HudiTable(str(table.path)).get_file_slices()) < 5
    assert table.rows() == numbered(1, 18)
    assert table.ids(since(commits[9].stem)) == list(range(11, 19))
    assert table.our_rows("--set", f"source.commit={commits[9].stem}") == numbered(1, 10)


def test_added_columns_are_null_in_older_files(table: Table) -> None:
    table.send([{"id": 1, "s": {"a": 1}, "l": [{"a": 1}]}])
    table.send([{"id": 2, "s": {"a": 2, "b": "x"}, "l": [{"a": 2, "b": True}], "c": 0.5}])
    assert table.rows() == [
        {"id": 1, "s": {"a": 1, "b": None}, "l": [{"a": 1, "b": None}], "c": None},
        {"id": 2, "s": {"a": 2, "b": "x"}, "l": [{"a": 2, "b": True}], "c": 0.5},
    ]


def test_nested_types_and_decimals_survive_a_rewrite(headrace: Headrace, table: Table) -> None:
    money = pa.decimal128(9, 2)
    moment = datetime(2027, 1, 2, 3, 4, 5, 6, tzinfo=UTC)
    columns = {
        "small": (money, Decimal("-1.25")),
        "large": (pa.decimal128(38, 10), Decimal("1234567890123456789012345678.0123456789")),
        "day": (pa.date32(), date(2027, 1, 2)),
        "at": (pa.timestamp("us", "UTC"), moment),
        "zoneless": (pa.timestamp("us"), moment),
        "bytes": (pa.binary(), b"\x00\xff"),
        "lists": (pa.list_(pa.list_(pa.int32())), [[1, None], [], None]),
        "map": (pa.map_(pa.string(), pa.struct({"price": money})), {"a": {"price": Decimal(2)}}),
    }
    schema = pa.schema({"id": pa.int64()} | {name: kind for name, (kind, _) in columns.items()})
    rows = numbered(1, 2, **{name: value for name, (_, value) in columns.items()})
    for name, part in {"a": rows, "b": rows[1:]}.items():
        pq.write_table(pa.Table.from_pylist(part, schema), headrace.folder / f"{name}.parquet")
        headrace.run("*.parquet", "hudi:t", *KEYED).expect(DONE)

    assert read_table("hudi", table.path) == rows
    described = json.loads(table.last_commit()["extraMetadata"]["schema"])
    fastavro.parse_schema(described)
    stored = pq.read_metadata(table.base_files()[0])
    fastavro.parse_schema(json.loads(stored.metadata[b"parquet.avro.schema"]))
    small = described["fields"][1]["type"][1]
    assert (small["type"], small["size"]) == ("fixed", stored.schema.column(len(META) + 1).length)


def test_names_become_avro_names(table: Table) -> None:
    table.send([{"id": 1, "a-b": {"1é": 2}, "_hoodie_file_name": "mine"}])
    assert table.rows() == [{"id": 1, "a_b": {"_1_": 2}, "__hoodie_file_name": "mine"}]


def test_awkward_partition_values(table: Table) -> None:
    values = ["a/b", "..", "50%", "é =:", "", "__HIVE_DEFAULT_PARTITION__", None]
    rows = [{"id": number, "v": value, "n": 0} for number, value in enumerate(values)]
    flags = (*KEYED, "--partition-by", "v")
    table.send(rows, *flags)
    changed = [row | {"n": 1} for row in rows]
    table.send(changed, *flags)
    assert table.rows() == changed


def test_deleting_the_last_row_of_a_group_leaves_an_empty_file(table: Table) -> None:
    table.send(numbered(1, 1, v="a"), *KEYED)
    table.send([{"id": 1, "_hoodie_is_deleted": True}], *KEYED)
    assert table.rows() == []
    assert sorted(pq.read_metadata(file).num_rows for file in table.base_files()) == [0, 1]
    table.send(numbered(2, 2, v="b"), *KEYED)
    assert table.rows() == numbered(2, 2, v="b")


def test_an_overwrite_is_a_replacecommit(headrace: Headrace, table: Table) -> None:
    first = table.send([{"id": 1, "v": "a"}, {"id": 2, "v": "b"}], "--partition-by", "v")
    headrace.write("new.jsonl", jsonl([{"id": 3, "v": "a"}]))
    overwrite = ("new.jsonl", "hudi:t", "--set", "sink.mode=overwrite", "--partition-by")
    headrace.run(*overwrite, "id").expect(FAILED, "partition columns cannot change")
    headrace.run(*overwrite, "v").expect(DONE)

    assert table.commits()[-1].suffix == ".replacecommit"
    assert table.last_commit()["partitionToReplaceFileIds"].keys() == {"v=a", "v=b"}
    assert table.rows() == [{"id": 3, "v": "a"}]
    assert table.ids(as_of(first)) == [1, 2]


def test_what_a_crash_left_never_becomes_visible(table: Table) -> None:
    table.send(numbered(1, 2, v="a"), *KEYED)
    (group,) = (file.name.split("_")[0] for file in table.base_files())
    leftovers = [table.begin_as_spark(numbered(8, 9, v="lost"), each) for each in (group, "")]
    assert table.rows() == numbered(1, 2, v="a")

    table.send(numbered(3, 3, v="a"), *KEYED)
    assert table.rows() == numbered(1, 3, v="a")
    assert not [path for file in leftovers for path in table.path.rglob(f"*{file.stem[-17:]}*")]


def test_a_second_writer_is_refused(table: Table) -> None:
    table.send(numbered(1, 1))
    with open(table.path / ".headrace.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        table.run(numbered(2, 2)).expect(FAILED, "another process is writing")
    table.send([])
    assert table.rows() == numbered(1, 2)


def test_expiry_keeps_the_rows_and_the_checkpoint(headrace: Headrace, table: Table) -> None:
    first = table.send(numbered(1, 20, v="a"), *KEYED, "--commit-every", 1)
    table.send(numbered(1, 1, v="b"), *KEYED)
    table.send(numbered(2, 2, v="b"), *KEYED, *EXPIRING)

    assert len(table.commits()) <= 2
    assert len(list(table.timeline.glob("2*"))) == 3 * len(table.commits())
    assert len(table.base_files()) <= len(hudi.HudiTable(str(table.path)).get_file_slices()) + 1
    headrace.run("hudi:t", "-", "--set", f"source.commit={first}").expect(FAILED, "expired")
    shutil.rmtree(headrace.folder / ".headrace")
    (table.timeline / "headrace/file-view.json").write_text("damaged")
    assert table.run(numbered(21, 21, v="a"), *KEYED).expect(DONE).counts.read == 1
    assert table.rows() == numbered(1, 2, v="b") + numbered(3, 21, v="a")


def test_expiry_stops_at_a_savepoint(table: Table) -> None:
    saved = [table.send(numbered(1, last), *KEYED) for last in (1, 2)][-1]
    (table.timeline / f"{saved}.savepoint").touch()
    table.send(numbered(1, 3), *KEYED)
    table.send(numbered(1, 4), *KEYED, *EXPIRING)
    assert table.commits()[0].stem == saved
    assert table.ids(as_of(saved)) == [1, 2]


def test_opening_a_table_reads_no_old_commit(table: Table) -> None:
    table.send(numbered(1, 14), "--commit-every", 1)
    for commit in table.commits()[:10]:
        commit.write_text("not JSON")
    table.send(numbered(15, 15))
    assert table.our_rows() == numbered(1, 15)


def test_an_upsert_opens_no_file_outside_its_key_range(table: Table) -> None:
    table.send(numbered(1, 5, v="a"), *KEYED, "--partition-by", "v")
    (far,) = table.base_files()
    table.send(numbered(100, 105, v="b"), *KEYED, "--partition-by", "v")
    content = far.read_bytes()
    far.write_bytes(b"not Parquet")
    table.send([{"id": 101, "_hoodie_is_deleted": True}], *KEYED, "--partition-by", "v")
    far.write_bytes(content)
    assert table.ids() == [1, 2, 3, 4, 5, 100, 102, 103, 104, 105]


@pytest.mark.parametrize("is_archived", [False, True])
def test_the_checkpoint_is_found_behind_other_commits(table: Table, is_archived: bool) -> None:
    table.send(numbered(1, 3, v="a"), "--commit-every", 1)
    theirs = table.commit_as_spark(numbered(4, 4, v="a"))
    if is_archived:
        table.archive(before=theirs)
    shutil.rmtree(table.headrace.folder / ".headrace")
    assert table.run(numbered(5, 5, v="a")).expect(DONE).counts.read == 1
    assert table.rows() == numbered(1, 5, v="a")


def test_a_spark_table_with_files_older_than_its_timeline(table: Table) -> None:
    table.create_as_spark(BY_V)
    one = table.commit_as_spark(numbered(1, 9, v="x/y"), "one-0", folder="x/y")
    table.commit_as_spark(numbered(1, 2, v="x/y"), "one-0", one, "x/y")
    two = table.commit_as_spark(numbered(3, 3, v="z"), "two-0", folder="z")
    active = table.commit_as_spark(numbered(5, 5, v="z"), folder="z")
    table.archive(before=active)
    table.begin_as_spark(numbered(7, 7, v="z"), folder="z")
    table.commit_as_spark(numbered(3, 4, v="z"), "two-0", two, "z")

    def our_ids(*arguments: Argument) -> list[int]:
        return [row["id"] for row in table.our_rows(*arguments)]

    assert our_ids() == [1, 2, 3, 4, 5]
    assert our_ids("--set", f"source.commit={active}") == [1, 2, 3, 5]
    next(table.path.glob(f"z/two-0_*_{two}.parquet")).unlink()
    table.headrace.run("hudi:t", "-", "--set", f"source.commit={active}").expect(FAILED, "cleaned")

    table.send([{"id": 3, "v": "x/y"}], *KEYED)
    assert table.rows() == numbered(1, 3, v="x/y") + numbered(4, 5, v="z")
    assert json.loads(table.last_commit()["extraMetadata"]["schema"]) == SPARK_SCHEMA
    table.run([{"id": 6, "v": "../out"}], *KEYED).expect(FAILED, "cannot be a folder's name")
    assert not (table.path.parent / "out").exists()


def test_an_empty_spark_table_keeps_its_properties(table: Table) -> None:
    table.create_as_spark()
    before = table.contents()
    assert table.our_rows() == []
    table.send([{"id": 1}], *KEYED)
    assert table.rows() == [{"id": 1, "v": None}]
    assert before.items() <= table.contents().items()


def with_properties(properties: dict[str, str]) -> Callable[[Table], object]:
    return lambda table: table.create_as_spark(properties)


def with_marker(suffix: str) -> Callable[[Table], object]:
    return lambda table: (table.timeline / f"{table.next_instant()}.{suffix}").write_text("plan")


UNREADABLE = {
    "table version 8": with_properties({"hoodie.table.version": "8"}),
    "table version 5": with_properties({"hoodie.table.version": "5"}),
    "merge-on-read": with_properties({"hoodie.table.type": "MERGE_ON_READ"}),
    "ORC": with_properties({"hoodie.table.base.file.format": "ORC"}),
    "dropped partition": with_properties(
        {"hoodie.datasource.write.drop.partition.columns": "true"}
    ),
    "bootstrapped": with_properties({"hoodie.bootstrap.base.path": "/old"}),
    "schema-on-read": lambda table: table.finish_as_spark(
        table.begin_as_spark(numbered(2, 2, v="a")), latest_schema="{}"
    ),
}
UNWRITABLE = {
    "metadata table": with_properties({"hoodie.table.metadata.partitions": "files"}),
    "cdc": with_properties({"hoodie.table.cdc.enabled": "true"}),
    "a.Custom": with_properties({"hoodie.table.keygenerator.class": "a.Custom"}),
    "a.Partial": with_properties({"hoodie.compaction.payload.class": "a.Partial"}),
    "nested key": with_properties({"hoodie.table.recordkey.fields": "s.id"}),
    "bucket index": with_properties({"hoodie.index.type": "BUCKET"}),
    "clustering": with_marker("replacecommit.requested"),
    "restore": with_marker("restore.inflight"),
}


@pytest.mark.parametrize(
    **cases("feature,add", {name: (name, add) for name, add in (UNREADABLE | UNWRITABLE).items()})
)
def test_a_feature_is_refused_by_name(
    table: Table, feature: str, add: Callable[[Table], object]
) -> None:
    table.create_as_spark()
    table.commit_as_spark(numbered(1, 1, v="a"))
    add(table)
    before = table.contents()
    table.run(numbered(1, 1, v="b")).expect(FAILED, feature)
    assert table.contents() == before
    if feature in UNREADABLE:
        table.headrace.run("hudi:t", "-").expect(FAILED, feature)
    else:
        assert table.our_rows() == numbered(1, 1, v="a")


def test_a_bucket_index_is_known_by_its_file_ids(table: Table) -> None:
    table.create_as_spark()
    table.commit_as_spark(numbered(1, 1, v="a"), "00000003-9c1e-4a52-b7d0-5f1e0c2a7b44-0")
    table.run(numbered(2, 2, v="b"), *KEYED).expect(FAILED, "bucket index")
