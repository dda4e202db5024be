"""What is particular to Iceberg, against PyIceberg and DuckDB."""

import json
import shutil
import signal
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import transforms
from pyiceberg.table import Table
from pyiceberg.types import LongType, StringType

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    FAILED,
    Headrace,
    cases,
    finish,
    jsonl,
    numbered,
    wait_until,
)
from tests.e2e.iceberg_catalog import TOKEN, CatalogServer, sql_catalog
from tests.e2e.iceberg_tables import (
    append,
    by_hint,
    contents,
    create,
    deliver,
    deliver_over_rest,
    edit_avro,
    edit_metadata,
    folder_of,
    in_catalog,
    query_duckdb,
    rows_of,
)
from tests.e2e.lake import in_order

EXPIRING = ["--set", "sink.retention=1ms"]


@pytest.fixture
def server(tmp_path: Path) -> Iterator[CatalogServer]:
    (tmp_path / "token").write_text(TOKEN)
    with CatalogServer(tmp_path) as started:
        yield started
        started.shutdown()


def test_duckdb_and_pyiceberg_find_the_newest_version_by_the_hint(headrace: Headrace) -> None:
    rows = [{"id": n, "a b": f"r{n % 2}", "tags": [{"k": n}]} for n in range(1, 5)]
    arguments = ["--key", "id", "--partition-by", "a b"]
    deliver(headrace, rows, *arguments).expect(DONE)
    rows[0] = {"id": 1, "a b": None, "tags": []}
    deliver(headrace, rows[:1], *arguments).expect(DONE)
    folder = headrace.folder / "t"
    assert rows_of(by_hint(folder)) == rows
    assert query_duckdb(folder, "*", "ORDER BY id") == [tuple(row.values()) for row in rows]
    assert query_duckdb(folder, "id", "WHERE \"a b\" = 'r1'") == [(3,)]

    hint = headrace.read("t/metadata/version-hint.text")
    headrace.write("t/metadata/version-hint.text", "1")
    deliver(headrace, [], *arguments).expect(DONE)
    assert int(headrace.read("t/metadata/version-hint.text")) >= int(hint)
    assert rows_of(by_hint(folder)) == rows


def test_filters_prune_by_our_statistics_and_lose_no_row(headrace: Headrace) -> None:
    for n, name in enumerate(["apple", "zebra", "élan", None]):
        table = pa.table(
            {
                "id": [n * 10 - 15, n * 10 - 14],
                "small": pa.array([-n, -n], pa.int32()),
                "name": pa.array([name, name], pa.string()),
                "day": [date(1969 + n, 6, 1)] * 2,
                "at": [datetime(1969 + n, 6, 1, tzinfo=UTC)] * 2,
                "part": [n - 2] * 2,
            }
        )
        pq.write_table(table, headrace.folder / f"{n}.parquet")
        headrace.run("*.parquet", "iceberg:t", "--partition-by", "part").expect(DONE)
    table = by_hint(headrace.folder / "t")
    for condition, ids in {
        "id = -14": [-14],
        "small = -2": [5, 6],
        "name > 'zz'": [5, 6],
        "name IS NULL": [15, 16],
        "day < '1970-01-01'": [-15, -14],
        "at >= '1972-06-01T00:00:00+00:00'": [15, 16],
        "part = -1": [-5, -4],
    }.items():
        assert [row["id"] for row in rows_of(table, row_filter=condition)] == ids, condition
        assert len(list(table.scan(row_filter=condition).plan_files())) == 1, condition


def test_many_commits_keep_few_manifests_and_every_snapshot(headrace: Headrace) -> None:
    deliver(headrace, numbered(1, 40), "--commit-every", 1).expect(DONE)
    table = by_hint(headrace.folder / "t")
    snapshots = table.snapshots()
    assert rows_of(table) == numbered(1, 40)
    assert max(len(snapshot.manifests(table.io)) for snapshot in snapshots) < 12
    operations = [snapshot.summary.operation.value for snapshot in snapshots]
    assert set(operations) == {"append", "replace"}
    for index in [0, 9, operations.index("replace")]:
        count = operations[: index + 1].count("append")
        assert rows_of(table, snapshot_id=snapshots[index].snapshot_id) == numbered(1, count)
    history = headrace("table", "history", "iceberg:t", "--json").expect(DONE).records
    assert {each["commit"] for each in history} == {str(each.snapshot_id) for each in snapshots}
    # Merging must keep the sequence number of the commit that added each file.
    sequences = {snapshot.snapshot_id: snapshot.sequence_number for snapshot in snapshots}
    for manifest in snapshots[12].manifests(table.io):
        for entry in manifest.fetch_manifest_entry(table.io):
            assert entry.sequence_number == sequences[entry.snapshot_id]


SOURCES = pa.table(
    {
        "id": [1, 2, 3, 4],
        "n": pa.array([-11, 0, 34, None], pa.int32()),
        "s": ["héllo wörld", "a", "abcde", None],
        "d": [date(1969, 12, 31), date(1970, 1, 1), date(2027, 2, 28), None],
        "ts": [
            datetime(1969, 12, 31, 23, 59, 59, 999999),
            datetime(1970, 1, 1),
            datetime(2027, 2, 28, 13),
            None,
        ],
        "price": pa.array(
            [Decimal("-1.28"), Decimal("1.28"), Decimal(0), None], pa.decimal128(9, 2)
        ),
    }
)


@pytest.mark.parametrize(
    **cases(
        "spec",
        {
            "bucket": dict.fromkeys(["id", "n", "s", "d", "ts", "price"], "bucket[1000]"),
            "truncate": {"id": "truncate[3]", "n": "truncate[10]", "s": "truncate[2]"},
            "year and hour": {"d": "year", "ts": "hour"},
            "month and day": {"d": "day", "ts": "month"},
            "identity": dict.fromkeys(["n", "s", "d", "ts"], "identity"),
        },
    )
)
def test_partition_transforms_agree_with_pyiceberg(
    headrace: Headrace, server: CatalogServer, spec: dict[str, str]
) -> None:
    table = create(server.tables, SOURCES.slice(0, 0))
    with table.update_spec() as update:
        for column, transform in spec.items():
            update.add_field(column, transforms.parse_transform(transform))
    table.append(SOURCES)
    pq.write_table(SOURCES, headrace.folder / "in.parquet")
    headrace.run("in.parquet", "iceberg:", *in_catalog(server)).expect(DONE)
    partitions = table.refresh().inspect.partitions()
    assert partitions["file_count"].to_pylist() == [2] * 4
    assert (
        rows_of(table, row_filter="s = 'a' AND d = '1970-01-01' AND n = 0")
        == SOURCES.to_pylist()[1:2] * 2
    )


def test_upserts_follow_renames_promotions_and_required_columns(
    headrace: Headrace, server: CatalogServer
) -> None:
    schema = pa.schema(
        [pa.field("id", pa.int32(), nullable=False), ("old", pa.string()), ("gone", pa.string())]
    )
    table = create(
        server.tables, pa.Table.from_pylist(numbered(1, 3, old="a", gone="x"), schema), owner="ops"
    )
    with table.update_schema() as update:
        update.rename_column("old", "new").delete_column("gone").set_identifier_fields("id")
    table.update_schema().add_column("gone", StringType(), doc="Added again.").commit()

    rows = [{"id": 2, "new": "b"}, {"id": 2**40, "new": "c", "extra": 1.5}]
    deliver_over_rest(headrace, server, rows, "--key", "id").expect(DONE)
    blank = {"gone": None, "extra": None}
    assert rows_of(table.refresh()) == [
        blank | row for row in [{"id": 1, "new": "a"}, rows[0], {"id": 3, "new": "a"}, rows[1]]
    ]
    key = table.schema().find_field("id")
    assert (key.field_type, key.required) == (LongType(), True)
    assert table.schema().identifier_field_names() == {"id"}
    assert table.schema().find_field("gone").doc == "Added again."
    assert table.properties["owner"] == "ops"


def test_a_row_without_a_required_value_is_a_dead_letter(
    headrace: Headrace, server: CatalogServer
) -> None:
    schema = pa.schema([("id", pa.int64()), pa.field("v", pa.string(), nullable=False)])
    table = create(server.tables, schema.empty_table())
    deliver_over_rest(headrace, server, [{"id": 1, "v": "a"}, {"id": 2}]).expect(DEAD_LETTERS)
    assert rows_of(table.refresh()) == [{"id": 1, "v": "a"}]


def test_files_of_an_older_spec_stay_correct(headrace: Headrace, server: CatalogServer) -> None:
    table = create(server.tables, [{"id": 1, "a": "x", "b": "p"}, {"id": 2, "a": "y", "b": "q"}])
    table.update_spec().add_identity("a").commit()
    append(table, [{"id": 3, "a": "x", "b": "p"}, {"id": 4, "a": "x", "b": "q"}])
    table.update_spec().remove_field("a").add_identity("b").commit()
    changes = [{"id": n, "a": "z", "b": "q"} for n in [1, 3]]
    deliver_over_rest(headrace, server, changes, "--key", "id").expect(DONE)
    table.refresh()
    for condition, ids in {"b = 'q'": [1, 2, 3, 4], "a = 'x'": [4], "a = 'z'": [1, 3]}.items():
        assert [row["id"] for row in rows_of(table, row_filter=condition)] == ids
    assert sorted(task.file.spec_id for task in table.scan().plan_files()) == [0, 1, 2]


def test_files_without_ids_follow_the_name_mapping(
    headrace: Headrace, server: CatalogServer
) -> None:
    data = pa.Table.from_pylist(numbered(1, 2, old="a", gone="x"))
    table = create(server.tables, data.slice(0, 0))
    pq.write_table(data, outside := headrace.folder / "outside.parquet")
    table.add_files([str(outside)])
    table.update_schema().rename_column("old", "new").delete_column("gone").commit()
    deliver_over_rest(
        headrace, server, [{"id": 1, "new": "b", "gone": "y"}], "--key", "id", *EXPIRING
    ).expect(DONE)
    assert rows_of(table.refresh()) == [
        {"id": 1, "new": "b", "gone": "y"},
        {"id": 2, "new": "a", "gone": None},
    ]
    assert outside.exists()


def test_we_create_a_table_over_rest_and_share_it(
    headrace: Headrace, server: CatalogServer
) -> None:
    arguments = [*in_catalog(server, table="a.b c.t"), "--partition-by", "v"]
    deliver(headrace, numbered(1, 2, nested={"x": [1]}, v="ours"), *arguments, to="").expect(DONE)
    table = server.client().load_table(("a", "b c", "t"))
    append(table, numbered(3, 3, nested=None, v="theirs"))
    table.maintenance.expire_snapshots().older_than(datetime.now(UTC)).commit()
    shutil.rmtree(headrace.folder / ".headrace")
    deliver(headrace, numbered(4, 4, v="ours"), *arguments, to="").expect(DONE)
    rows = rows_of(table.refresh())
    assert [row["id"] for row in rows] == [1, 2, 3, 4]
    read = headrace.run("iceberg:", "-", *in_catalog(server, "source", table="a.b c.t")).expect(
        DONE
    )
    assert in_order(read.records) == rows


def lose_the_answer() -> None:
    raise ConnectionError("the gateway gave up")


@pytest.mark.parametrize("retries", [0, 2])
def test_a_commit_whose_answer_is_lost_counts_once(
    headrace: Headrace, server: CatalogServer, retries: int
) -> None:
    for n in [1, 2]:
        server.after_commit.append(lose_the_answer)
        deliver_over_rest(
            headrace, server, numbered(n, n), "--set", f"sink.retries={retries}"
        ).expect(DONE)
    assert rows_of(server.tables.load_table("db.t")) == numbered(1, 2)


def test_a_commit_that_loses_a_race_is_made_again(
    headrace: Headrace, server: CatalogServer
) -> None:
    table = create(server.tables, numbered(1, 1, v="old"))
    server.before_commit.append(lambda: append(table, numbered(2, 3, v="theirs")))
    deliver_over_rest(headrace, server, numbered(1, 2, v="ours"), "--key", "id").expect(DONE)
    assert rows_of(table.refresh()) == numbered(1, 2, v="ours") + numbered(3, 3, v="theirs")


def test_mistakes_about_the_catalog_are_named(headrace: Headrace, server: CatalogServer) -> None:
    headrace.write("wrong", "wrong-secret")
    refused = deliver(headrace, numbered(1, 1), *in_catalog(server, token="file:wrong"), to="")
    assert "wrong-secret" not in refused.expect(FAILED, "401", "`token`").stderr
    deliver(headrace, [], *in_catalog(server, table="t"), to="").expect(BAD_USAGE, "namespace")
    deliver(headrace, [], "--set", "sink.table=db.t").expect(BAD_USAGE, "`catalog`")
    assert headrace.run("iceberg:", "-", *in_catalog(server, "source")).status != DONE
    assert server.tables.list_namespaces() == []


def test_a_catalogs_table_can_be_continued_by_path(headrace: Headrace) -> None:
    catalog = sql_catalog(headrace.folder)
    table = create(catalog, numbered(1, 2, v="old"))
    folder = folder_of(table)
    deliver(headrace, numbered(2, 3, v="new"), "--key", "id", *EXPIRING, to=folder).expect(
        DONE, "does not see"
    )
    rows = numbered(1, 1, v="old") + numbered(2, 3, v="new")
    assert rows_of(by_hint(folder)) == rows
    assert query_duckdb(folder, "count(*)") == [(3,)]
    assert rows_of(table.refresh()) == numbered(1, 2, v="old")

    append(
        catalog.register_table("db.again", by_hint(folder).metadata_location),
        numbered(4, 4, v="theirs"),
    )
    deliver(headrace, numbered(5, 5, v="new"), to=folder).expect(DONE)
    assert [row["id"] for row in rows_of(by_hint(folder))] == [1, 2, 3, 4, 5]

    append(table, numbered(6, 6, v="fork"))
    before = contents(folder)
    deliver(headrace, numbered(7, 7), to=folder).expect(FAILED, "history has split")
    assert contents(folder) == before


def mark_files(table: Table, **members: Any) -> None:
    [manifest] = table.snapshots()[0].manifests(table.io)
    edit_avro(manifest.manifest_path, lambda entry: entry["data_file"].update(members))


def mark_as_deletes(table: Table) -> None:
    edit_avro(table.snapshots()[0].manifest_list, lambda manifest: manifest.update(content=1))


def add_time_column(table: Table) -> None:
    table.update_schema().union_by_name(pa.schema([("at", pa.time64("us"))])).commit()


def set_version(version: int) -> Callable[[Table], None]:
    def edit(table: Table) -> None:
        path = Path(table.metadata_location.removeprefix("file://"))
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format-version": version}))

    return edit


@pytest.mark.parametrize(
    **cases(
        "spoil, mention",
        {
            "version 1": (set_version(1), "format version 1"),
            "version 3": (set_version(3), "format version 3"),
            "deletes": (mark_as_deletes, "delete files"),
            "orc": (lambda table: mark_files(table, file_format="ORC"), "ORC data files"),
            "encryption": (lambda table: mark_files(table, key_metadata=b"k"), "encryption"),
            "type": (add_time_column, "`time`"),
            "partition": (
                lambda table: table.update_spec().add_identity("v").commit(),
                "partition field `v`",
            ),
        },
    )
)
def test_a_table_that_we_could_harm_is_refused_untouched(
    headrace: Headrace, spoil: Callable[[Table], None], mention: str
) -> None:
    table = create(sql_catalog(headrace.folder), numbered(1, 2, v=0.5))
    spoil(table)
    before = contents(folder_of(table))
    deliver(headrace, numbered(3, 3), to=folder_of(table)).expect(FAILED, mention)
    assert contents(folder_of(table)) == before


def test_a_copy_of_a_table_is_read_but_not_written(headrace: Headrace) -> None:
    deliver(headrace, numbered(1, 2)).expect(DONE)
    shutil.copytree(headrace.folder / "t", headrace.folder / "copy")
    assert headrace.run("iceberg:copy", "-").expect(DONE).records == numbered(1, 2)
    deliver(headrace, numbered(3, 3), to="copy").expect(FAILED, "moved or copied")


def test_an_overwrite_can_drop_the_partition_column(headrace: Headrace) -> None:
    deliver(headrace, numbered(1, 2, a="x"), "--partition-by", "a").expect(DONE)
    headrace.write("other.jsonl", jsonl(numbered(3, 3, b="y")))
    headrace.run(
        "other.jsonl", "iceberg:t", "--set", "sink.mode=overwrite", "--partition-by", "b"
    ).expect(DONE)
    table = by_hint(headrace.folder / "t")
    assert rows_of(table, row_filter="b = 'y'") == numbered(3, 3, b="y")
    assert rows_of(table, snapshot_id=table.snapshots()[0].snapshot_id) == numbered(1, 2, a="x")


def assert_only_needed_files_remain(table: Table) -> None:
    needed = set()
    for snapshot in table.snapshots():
        needed.add(snapshot.manifest_list)
        needed |= {manifest.manifest_path for manifest in snapshot.manifests(table.io)}
        needed |= {
            task.file.file_path
            for task in table.scan(snapshot_id=snapshot.snapshot_id).plan_files()
        }
    folder = folder_of(table)
    present = {*folder.glob("data/**/*.parquet"), *folder.glob("metadata/*.avro")}
    assert present == {Path(path.removeprefix("file://")) for path in needed}


def test_expiry_spares_tags_and_branches(headrace: Headrace, server: CatalogServer) -> None:
    table = create(server.tables, numbered(1, 2, v=0))
    for version in range(1, 5):
        deliver_over_rest(headrace, server, numbered(1, 1, v=version), "--key", "id").expect(DONE)
    ids = [snapshot.snapshot_id for snapshot in table.refresh().snapshots()]
    table.manage_snapshots().create_tag(ids[0], "first").create_branch(
        ids[3], "side", min_snapshots_to_keep=2
    ).commit()
    deliver_over_rest(headrace, server, numbered(1, 1, v=5), *EXPIRING).expect(DONE)
    kept = {snapshot.snapshot_id for snapshot in table.refresh().snapshots()}
    assert ids[1] not in kept
    for version in [0, 2, 3]:
        assert rows_of(table, snapshot_id=ids[version])[0]["v"] == version
    assert_only_needed_files_remain(table)


def test_expiry_by_path_keeps_what_it_does_not_know(headrace: Headrace) -> None:
    folder = headrace.folder / "t"
    deliver(headrace, numbered(1, 2, v=0), "--key", "id").expect(DONE)
    edit_metadata(folder, vendor={"id": 2**62 + 1})
    for version in range(1, 5):
        deliver(headrace, numbered(1, 1, v=version), *EXPIRING).expect(DONE)
    table = by_hint(folder)
    assert rows_of(table) == numbered(1, 1, v=4) + numbered(2, 2, v=0)
    assert len(table.snapshots()) <= 2
    assert len(list(folder.glob("metadata/*.metadata.json"))) <= 3
    assert json.loads(Path(table.metadata_location).read_text())["vendor"] == {"id": 2**62 + 1}
    assert_only_needed_files_remain(table)


def test_a_writer_that_slept_through_an_expiry_loses_nothing(headrace: Headrace) -> None:
    folder = headrace.folder / "t"
    headrace.write("slow.jsonl", jsonl(numbered(1, 30)))
    command = [
        "run",
        "--from",
        "slow.jsonl",
        "--to",
        "iceberg:t",
        "--name",
        "slow",
        "--state",
        "slow-state",
        "--commit-every",
        "1",
    ]
    slow = headrace.start(*command)
    wait_until((folder / "metadata/version-hint.text").exists, "the first commit is made")
    slow.send_signal(signal.SIGSTOP)
    its_next = folder / f"metadata/v{len(list(folder.glob('metadata/v*.json'))) + 1}.metadata.json"
    for n in range(31, 35):
        deliver(headrace, numbered(n, n), *EXPIRING).expect(DONE)
    assert not its_next.exists()
    slow.send_signal(signal.SIGCONT)
    # It has to give up if it was stopped in the middle of a commit.
    if finish(slow).status != DONE:
        headrace(*command).expect(DONE)
    assert rows_of(by_hint(folder)) == numbered(1, 34)


def test_expiry_spares_files_that_a_restore_brought_back(headrace: Headrace) -> None:
    folder = headrace.folder / "t"
    deliver(headrace, numbered(1, 1, p="a"), "--key", "id", "--partition-by", "p").expect(DONE)
    [first] = by_hint(folder).snapshots()
    deliver(headrace, numbered(1, 1, p="b", bad=True)).expect(DONE)
    headrace("table", "restore", "iceberg:t", "--to", first.snapshot_id).expect(DONE)
    headrace.write("in/001.jsonl", jsonl(numbered(2, 2, p="b")))
    deliver(headrace, [], *EXPIRING).expect(DONE)
    assert rows_of(by_hint(folder)) == numbered(1, 1, p="a") + numbered(2, 2, p="b")
    assert_only_needed_files_remain(by_hint(folder))
