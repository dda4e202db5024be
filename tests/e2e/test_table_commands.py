"""`headrace table describe | history | preview | ddl | restore`."""

import datetime
import gzip
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.harness import BAD_USAGE, DONE, FAILED, jsonl, numbered, udf
from tests.e2e.lake import KINDS, in_order, read_table
from tests.e2e.test_table_sources import commits, feed, gone

each_kind = pytest.mark.parametrize("kind", KINDS)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def ids(headrace, kind, name="t"):
    return [row["id"] for row in read_table(kind, headrace.folder / name)]


def restore(headrace, table, commit, *arguments):
    return headrace("table", "restore", table, "--to", commit, *arguments)


@each_kind
def test_describe_history_and_preview_show_the_table(headrace, kind):
    table = f"{kind}:t"
    flags = ["--key", "id", "--order-by", "v", "--partition-by", "region"]
    first = numbered(1, 3, v=1, region="eu")
    feed(headrace, table, first, *flags)
    feed(headrace, table, numbered(4, 4, v=1, region="us"), *flags)
    before = contents(headrace.folder / "t")

    history = headrace("table", "history", table, "--json").expect(DONE).records
    assert [each["files_added"] for each in history] == [1, 1]
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(history[0]["time"])
    assert abs(age) < datetime.timedelta(minutes=10)
    [facts] = headrace("table", "describe", table, "--json").expect(DONE).records
    assert facts.pop("bytes") == sum(
        path.stat().st_size for path in headrace.folder.glob("t/**/region=*/*.parquet")
    )
    assert [(each["name"], each["type"]) for each in facts.pop("columns")] == [
        ("id", "int64"),
        ("v", "int64"),
        ("region", "string"),
    ]
    assert facts == {
        "format": kind,
        "location": str(headrace.folder / "t"),
        "commit": history[1]["commit"],
        "rows": 4,
        "files": 2,
        "key": ["id"],
        "order_by": "v",
        "partition_by": ["region"],
        "pipelines": [{"name": "", "splits": 1, "records": 4, "dead_letters": 0}],
    }
    past = headrace("table", "preview", table, "--json", "--commit", history[0]["commit"])
    assert in_order(past.expect(DONE).records) == first
    assert len(headrace("table", "preview", table, "--json", "--limit", 2).records) == 2
    assert "partition by:  region" in headrace("table", "describe", table).lines
    assert headrace("table", "history", table).lines[2].startswith(history[1]["commit"])
    assert contents(headrace.folder / "t") == before


def test_a_preview_lines_up_and_is_safe_for_a_terminal(headrace):
    feed(headrace, "delta:t", [{"a": "é\x1b[2J", "b": 1}, {"a": "x" * 50, "b": None}])
    assert headrace("table", "preview", "delta:t").expect(DONE).lines == [
        "a".ljust(45) + "b",
        '"é\\u001b[2J"'.ljust(45) + "1",
        '"' + "x" * 39 + "...  null",
    ]


def test_mistakes_are_explained(headrace):
    headrace("table", "describe", "delta:t").expect(BAD_USAGE, "no such table")
    assert not (headrace.folder / "t").exists()
    feed(headrace, "delta:t", numbered(1, 1))
    headrace("table", "history", "t").expect(BAD_USAGE, "delta:DIR")
    headrace("table", "ddl", "t").expect(BAD_USAGE, "give delta:t")
    headrace("table", "history", "delta:t", "--set", "colour=red").expect(BAD_USAGE, "colour")
    assert restore(headrace, "delta:t", "9").status != DONE
    restore(headrace, "delta:t", "0").expect(DONE, "nothing to restore")


def ddl(headrace, table, *arguments):
    """With the test's folder spelt `/lake`."""
    text = headrace("table", "ddl", table, *arguments).expect(DONE).stdout
    return text.replace(str(headrace.folder), "/lake")


def test_ddl_declares_each_format(headrace):
    headrace.write("in.jsonl", jsonl([{"id": 1, "at": {"x": [1.5]}, "day": "it's"}]))
    for kind in KINDS:
        feed(headrace, f"{kind}:{kind}", [], "--key", "id", "--partition-by", "day")
    assert ddl(headrace, "delta:delta") == (
        "CREATE EXTERNAL TABLE `delta` (\n"
        "  `id` BIGINT,\n  `at` STRUCT<`x`:ARRAY<DOUBLE>>,\n  `day` STRING\n)\n"
        "STORED BY 'io.delta.hive.DeltaStorageHandler'\n"
        "LOCATION 'file:///lake/delta';\n"
    )
    assert ddl(headrace, "iceberg:iceberg", "--name", "db.t") == (
        "CREATE EXTERNAL TABLE `db`.`t`\n"
        "STORED BY 'org.apache.iceberg.mr.hive.HiveIcebergStorageHandler'\n"
        "LOCATION 'file:///lake/iceberg'\n"
        "TBLPROPERTIES ('iceberg.catalog'='location_based_table');\n"
    )
    for kind in ("delta", "iceberg"):
        assert ddl(headrace, f"{kind}:{kind}", "--dialect", "trino", "--name", "db.T") == (
            "CALL system.register_table(schema_name => 'db', table_name => 't', "
            f"table_location => 'file:///lake/{kind}');\n"
        )
    hudi = ddl(headrace, "hudi:hudi")
    assert hudi.startswith("CREATE EXTERNAL TABLE `hudi` (\n  `_hoodie_commit_time` STRING,\n")
    assert "DOUBLE>>\n)\nPARTITIONED BY (\n  `day` STRING\n)\nROW FORMAT SERDE" in hudi
    assert hudi.endswith(
        "ALTER TABLE `hudi` ADD IF NOT EXISTS PARTITION (`day`='it\\'s') "
        "LOCATION 'file:///lake/hudi/day=it%27s';\n"
    )
    assert ddl(headrace, "hudi:hudi", "--dialect", "trino").split("\n", 1)[1] == hudi


def test_ddl_declares_a_plain_folder_and_quotes_what_users_wrote(headrace):
    folder = headrace.folder / "o'k; ${x}"
    odd = 'a`b"c'
    for code, columns in (("007", {odd: [1]}), ("8", {odd: [2], "at": [{"k": "v"}]})):
        part = folder / "day=2027-01-02" / "n=3" / f"code={code}"
        part.mkdir(parents=True)
        pq.write_table(pa.table(columns), part / "0.parquet")
    (folder / "_SUCCESS").touch()
    folder = str(folder).replace("$", "$$")
    assert ddl(headrace, folder) == (
        'CREATE EXTERNAL TABLE `o_k____x_` (\n  `a``b"c` BIGINT,\n  `at` STRUCT<`k`:STRING>\n)\n'
        "PARTITIONED BY (\n  `day` DATE,\n  `n` BIGINT,\n  `code` STRING\n)\n"
        "STORED AS PARQUET\n"
        "LOCATION 'file:///lake/o\\'k\\073 \\044{x}';\n"
        "MSCK REPAIR TABLE `o_k____x_`;\n"
    )
    assert ddl(headrace, folder, "--dialect", "trino", "--name", "t") == (
        'CREATE TABLE "t" (\n  "a`b""c" BIGINT,\n  "at" ROW("k" VARCHAR),\n'
        '  "day" DATE,\n  "n" BIGINT,\n  "code" VARCHAR\n)\n'
        "WITH (\n  external_location = 'file:///lake/o''k; ${x}',\n  format = 'PARQUET',\n"
        "  partitioned_by = ARRAY['day', 'n', 'code']\n);\n"
        "CALL system.sync_partition_metadata(schema_name => CURRENT_SCHEMA, table_name => 't', "
        "mode => 'ADD');\n"
    )
    headrace("table", "ddl", folder, "--name", "a;b").expect(FAILED, "cannot be declared to Hive")
    (part / "notes.txt").write_text("not rows, but Hive would read it")
    headrace("table", "ddl", folder).expect(FAILED, "notes.txt: it is not a Parquet file")


@each_kind
def test_after_a_restore_the_next_run_redoes_the_input_with_new_code(headrace, kind):
    table, flags = f"{kind}:t", ["--key", "id", "--order-by", "v", "--step", "udf.js"]
    headrace.write("udf.js", udf(""))
    feed(headrace, table, [*numbered(1, 3, v=1), gone(9, v=5)], *flags)
    good = commits(headrace, table)[-1]
    headrace.write("udf.js", udf("r.v += 100; r.junk = 'x'; if (r.id === 2) r._cdc_deleted = true"))
    feed(headrace, table, numbered(2, 4, v=2), *flags)

    before = contents(headrace.folder / "t")
    restore(headrace, table, good, "--dry-run").expect(
        DONE, "would restore", "3 records of in.jsonl"
    )
    assert contents(headrace.folder / "t") == before
    restore(headrace, table, good).expect(DONE, "restored")
    assert read_table(kind, headrace.folder / "t") == numbered(1, 3, v=1)

    headrace.write("udf.js", udf(""))
    # The earlier tombstone still holds, and the later one does not.
    assert feed(headrace, table, numbered(9, 9, v=4), *flags).counts.read == 4
    assert read_table(kind, headrace.folder / "t") == [*numbered(1, 1, v=1), *numbered(2, 4, v=2)]


@each_kind
def test_a_restore_can_be_undone_and_passes_down_a_chain(headrace, kind):
    table = f"{kind}:t"
    feed(headrace, table, numbered(1, 2), "--key", "id")
    feed(headrace, table, numbered(3, 4), "--key", "id")
    first, second = commits(headrace, table)
    for commit, expected in ((second, [1, 2, 3, 4]), (first, [1, 2]), (second, [1, 2, 3, 4])):
        restore(headrace, table, commit).expect(DONE)
        headrace.run(table, "delta:copy", "--key", "id").expect(DONE)
        assert ids(headrace, kind) == ids(headrace, "delta", "copy") == expected
    assert feed(headrace, table, [], "--key", "id").counts.read == 0


def write_input(path):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(numbered(2, 3)), path)
    else:
        text = b"id\n2\n3\n" if path.suffix == ".csv" else jsonl(numbered(2, 3)).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


@pytest.mark.parametrize("name", ["b.jsonl.gz", "b.csv", "b.parquet"])
def test_a_restore_needs_the_files_that_it_rewinds(headrace, name):
    feed(headrace, "delta:t", numbered(1, 1))
    path = headrace.folder / name
    write_input(path)
    headrace.run(name, "delta:t").expect(DONE)
    (headrace.folder / "in.jsonl").unlink()
    renamed = path.rename(headrace.folder / "rotated.1")
    restore(headrace, "delta:t", 0, "--dry-run").expect(DONE)
    renamed.write_bytes(renamed.read_bytes()[:-12] + b"other content")
    for flags in (["--dry-run"], []):
        restore(headrace, "delta:t", 0, *flags).expect(FAILED, f"{name} is gone or has changed")
    assert ids(headrace, "delta") == [1, 2, 3]
    restore(headrace, "delta:t", 0, "--force").expect(DONE, "warning")
    assert ids(headrace, "delta") == [1]


def test_a_restore_verifies_text_in_the_encoding_that_it_is_given(headrace):
    feed(headrace, "delta:t", [{"name": "a"}])
    headrace.write("old.jsonl", '{"name":"é"}\n'.encode("cp1252"))
    headrace.run("old.jsonl", "delta:t", "--set", "source.encoding=windows-1252").expect(DONE)
    (headrace.folder / "old.jsonl").touch()
    restore(headrace, "delta:t", 0, "--encoding", "windows-1252").expect(DONE)


def test_a_restore_does_not_drop_rows_that_came_from_a_pipe(headrace):
    feed(headrace, "delta:t", numbered(1, 1))
    headrace.run("-", "delta:t", stdin=jsonl(numbered(2, 2))).expect(DONE)
    restore(headrace, "delta:t", 0).expect(FAILED, "from a pipe", "--force")
    assert ids(headrace, "delta") == [1, 2]


def test_a_restore_needs_the_table_that_it_rewinds(headrace):
    for number in (1, 2):
        feed(headrace, "iceberg:up", numbered(number, number))
        headrace.run("iceberg:up", "delta:t").expect(DONE)
    restore(headrace, "delta:t", 0).expect(DONE, "1 record of up")
    assert headrace.run("iceberg:up", "delta:t").expect(DONE).counts.read == 1
    shutil.rmtree(headrace.folder / "up")
    feed(headrace, "iceberg:up", [])
    restore(headrace, "delta:t", 0).expect(FAILED, "replaced")
    assert ids(headrace, "delta") == [1, 2]


def test_a_restore_needs_the_commits_own_files(headrace):
    feed(headrace, "delta:t", numbered(1, 1, v=1), "--key", "id")
    [old] = headrace.folder.glob("t/*.parquet")
    feed(headrace, "delta:t", numbered(1, 1, v=2), "--key", "id")
    old.unlink()
    restore(headrace, "delta:t", 0, "--force").expect(FAILED, "is missing")
