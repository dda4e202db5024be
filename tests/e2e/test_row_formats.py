"""Parquet, Arrow and Avro, and what holds for every format of rows."""

import gzip
import io
import json
import uuid
import zlib
from datetime import UTC, date, datetime, time
from decimal import Decimal
from random import Random

import fastavro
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
    wait_until,
)
from tests.e2e.row_files import (
    BINARY_FORMATS,
    ROW_FORMATS,
    arrow_bytes,
    avro_bytes,
    avro_record,
    encode,
    parquet_bytes,
    read_rows,
)

PEOPLE = [{"id": 1, "name": "Zoë 東京"}, {"id": 9007199254740993, "name": 'a,"b"\nc'}]
MOMENT = datetime(2024, 4, 3, 5, 6, 7, 123456)
UUID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")


@pytest.mark.parametrize("extension", ROW_FORMATS)
class TestEveryFormat:
    def test_javascript_sees_each_row_as_an_object(self, headrace, extension):
        headrace.write(f"in.{extension}", encode(extension, PEOPLE))
        headrace.write("udf.js", udf("r.kind = typeof r.id;"))
        headrace.run(f"in.{extension}", f"out.{extension}", "--step", "udf.js").expect(DONE)
        expected = [{**person, "kind": "number"} for person in PEOPLE]
        assert read_rows(headrace.folder / f"out.{extension}") == expected

    def test_passes_through_pipes(self, headrace, extension):
        formats = ["--from-format", extension, "--to-format", extension]
        first = headrace.run("-", "-", *formats, stdin=encode(extension, PEOPLE)).expect(DONE)
        second = headrace.run("-", "-", "--from-format", extension, stdin=first.output)
        assert second.expect(DONE).records == PEOPLE

    def test_a_folder_gets_only_what_is_new(self, headrace, extension):
        def run():
            flags = ["--to-format", extension, "--commit-every", 2]
            return headrace.run("in", "out/", *flags).expect(DONE).counts

        first = headrace.write(f"in/a.{extension}", encode(extension, numbered(1, 3, s="x")))
        assert run() == Counts(3, 3)
        first.rename(first.with_stem("renamed"))
        headrace.write(f"in/b.{extension}", encode(extension, numbered(4, 5, s="x", added="y")))
        assert run() == Counts(2, 2)
        assert read_rows(headrace.folder / "out") == [
            *numbered(1, 3, s="x"),
            *numbered(4, 5, s="x", added="y"),
        ]
        headrace.write(f"in/b.{extension}", encode(extension, numbered(6, 7, s="x", added="y")))
        headrace.run("in", "out/", "--to-format", extension).expect(FAILED, "on_change")

    def test_a_killed_run_resumes_within_a_file(self, headrace, extension):
        rows = numbered(1, 3000, s="x" * 20)
        headrace.write(f"in.{extension}", encode(extension, rows))
        headrace.write("udf.js", udf("while (r.id === 2500);"))
        flags = ["--step", "udf.js", "--to-format", extension, "--commit-every", 1100]
        process = headrace.start("run", "--from", f"in.{extension}", "--to", "out/", *flags)
        wait_until(lambda: len(headrace.files("out")) == 2, "two commits are visible")
        process.kill()
        finish(process)
        headrace.write("udf.js", udf(""))
        assert headrace.run(f"in.{extension}", "out/", *flags).expect(DONE).counts.read == 800
        assert read_rows(headrace.folder / "out") == rows

    @pytest.mark.parametrize("is_from_json", [True, False])
    def test_a_replay_adds_to_the_file(self, headrace, extension, is_from_json):
        rows = numbered(1, 3, s="x")
        source, sink = "in.jsonl" if is_from_json else f"in.{extension}", f"out.{extension}"
        headrace.write(source, jsonl(rows) if is_from_json else encode(extension, rows))
        headrace.write("udf.js", udf("if (r.id === 2) throw new Error('two');"))
        headrace.run(source, sink, "--step", "udf.js").expect(DEAD_LETTERS)
        headrace.write("udf.js", udf("r.fixed = 'late';"))
        headrace("dead-letters", "replay").expect(DONE)
        assert read_rows(headrace.folder / sink) == [
            {"id": 1, "s": "x", "fixed": None},
            {"id": 3, "s": "x", "fixed": None},
            {"id": 2, "s": "x", "fixed": "late"},
        ]
        assert headrace.dead_letters() == []

    def test_a_column_first_seen_in_the_last_record_is_kept(self, headrace, extension):
        records = [*numbered(1, 40_000), {"id": 0, "late": "x"}]
        headrace.write("in.jsonl", jsonl(records))
        headrace.run("in.jsonl", f"out.{extension}").expect(DONE)
        expected = [{"late": None, **record} for record in records]
        assert read_rows(headrace.folder / f"out.{extension}") == expected

    def test_no_records_make_a_file_that_reads_as_none(self, headrace, extension):
        headrace.write("in.jsonl", "")
        headrace.run("in.jsonl", f"out.{extension}").expect(DONE)
        assert headrace.run(f"out.{extension}", "-").expect(DONE).lines == []


TYPED_VALUES = {
    "flag": (pa.bool_(), True),
    "tiny": (pa.int8(), -128),
    "count": (pa.uint32(), 2**32 - 1),
    "long": (pa.int64(), -(2**63)),
    "unsigned": (pa.uint64(), 2**64 - 1),
    "single": (pa.float32(), 0.5),
    "double": (pa.float64(), 0.1),
    "money": (pa.decimal128(38, 2), Decimal("-" + "9" * 24 + ".01")),
    "edge": (pa.decimal128(5, 0), Decimal(128)),
    "text": (pa.large_string(), "Zoë\0"),
    "label": (pa.dictionary(pa.int8(), pa.string()), "red"),
    "bytes": (pa.binary(2), b"\xff\0"),
    "day": (pa.date32(), date(1969, 12, 31)),
    "clock": (pa.time32("ms"), time(23, 59, 59, 999000)),
    "local": (pa.timestamp("us"), MOMENT),
    "instant": (pa.timestamp("s", "Asia/Tokyo"), MOMENT.replace(microsecond=0, tzinfo=UTC)),
    "nothing": (pa.null(), None),
    "lists": (pa.large_list(pa.list_(pa.int32())), [[1, None], [], None]),
    "pairs": (pa.map_(pa.string(), pa.int64()), {"a": 1, "b": None}),
    "nested": (pa.struct({"in": pa.struct({"s": pa.string()})}), {"in": {"s": "x"}}),
}


@pytest.mark.parametrize("extension", BINARY_FORMATS)
def test_typed_values_are_kept(headrace, extension):
    columns = {name: pa.array([None, value], kind) for name, (kind, value) in TYPED_VALUES.items()}
    headrace.write("in.arrow", arrow_bytes(pa.table(columns)))
    headrace.run("in.arrow", f"out.{extension}").expect(DONE)
    headrace.run(f"out.{extension}", "again.arrow").expect(DONE)
    expected = [dict.fromkeys(columns), {name: value for name, (_, value) in TYPED_VALUES.items()}]
    assert read_rows(headrace.folder / f"out.{extension}") == expected
    assert read_rows(headrace.folder / "again.arrow") == expected


@pytest.mark.parametrize("extension", BINARY_FORMATS)
def test_files_are_read_with_the_columns_of_all(headrace, extension):
    headrace.write(f"in/a.{extension}", encode(extension, [{"id": 1}]))
    headrace.write(f"in/b.{extension}", encode(extension, [{"s": "x", "id": 2}]))
    headrace.run("in", "out.arrow").expect(DONE)
    assert read_rows(headrace.folder / "out.arrow") == [{"id": 1, "s": None}, {"id": 2, "s": "x"}]
    headrace.write(f"in/c.{extension}", encode(extension, [{"id": "three"}]))
    headrace.run("in", "-").expect(FAILED, f"c.{extension}", "`id`", "int64", "string")


def test_integers_in_one_file_widen_to_the_decimals_of_another(headrace):
    values = [7, Decimal("1.5")]
    for number, value in enumerate(values):
        headrace.write(f"in/{number}.parquet", parquet_bytes(pa.table({"x": [value]})))
    headrace.run("in", "out.arrow").expect(DONE)
    assert read_rows(headrace.folder / "out.arrow") == [{"x": value} for value in values]


@pytest.mark.parametrize("extension", BINARY_FORMATS)
def test_a_file_that_is_cut_short_stops_the_run(headrace, extension):
    headrace.write(f"in.{extension}", encode(extension, numbered(1, 100))[:-9])
    headrace.run(f"in.{extension}", "out.jsonl").expect(FAILED, f"in.{extension}", "cut short")
    assert not (headrace.folder / "out.jsonl").exists()


PEOPLE_TABLE = pa.Table.from_pylist(PEOPLE)
WRITTEN_ELSEWHERE = {
    "Parquet in row groups": ("in.parquet", parquet_bytes(PEOPLE_TABLE, row_group_size=1)),
    "Parquet with zstd and new pages": (
        "in.parquet",
        parquet_bytes(PEOPLE_TABLE, compression="zstd", data_page_version="2.0"),
    ),
    "Parquet, gzipped whole": ("in.parquet.gz", gzip.compress(parquet_bytes(PEOPLE_TABLE))),
    "Arrow stream": ("in.arrows", arrow_bytes(PEOPLE_TABLE, pa.ipc.new_stream)),
    "Feather": ("in.feather", arrow_bytes(PEOPLE_TABLE)),
    **{
        f"Avro with {codec}": (
            "in.avro",
            avro_bytes(avro_record(id="long", name="string"), PEOPLE, codec=codec, sync_interval=1),
        )
        for codec in ["deflate", "snappy", "zstandard"]
    },
}


@pytest.mark.parametrize(**cases("name, content", WRITTEN_ELSEWHERE))
def test_reads_what_others_write(headrace, name, content):
    headrace.write(name, content)
    assert headrace.run(name, "-").expect(DONE).records == PEOPLE


@pytest.mark.parametrize(
    ("compression", "avro_codec", "parquet_codec"),
    [
        ("none", "null", "UNCOMPRESSED"),
        ("gzip", "deflate", "GZIP"),
        ("snappy", "snappy", "SNAPPY"),
        ("zstd", "zstandard", "ZSTD"),
    ],
)
def test_compression_is_the_formats_own(headrace, compression, avro_codec, parquet_codec):
    headrace.write("in.jsonl", jsonl(PEOPLE))
    for name in ["out.avro", "out.parquet"]:
        headrace.run("in.jsonl", name, "--set", f"sink.compression={compression}").expect(DONE)
        assert read_rows(headrace.folder / name) == PEOPLE
    with open(headrace.folder / "out.avro", "rb") as file:
        assert fastavro.reader(file).codec == avro_codec
    metadata = pq.read_metadata(headrace.folder / "out.parquet")
    assert metadata.row_group(0).column(0).compression == parquet_codec


@pytest.mark.parametrize(("name", "compression"), [("out.arrow", "gzip"), ("out.csv", "snappy")])
def test_a_compression_that_the_format_lacks_is_refused(headrace, name, compression):
    headrace.write("in.jsonl", jsonl(PEOPLE))
    headrace.run("in.jsonl", name, "--set", f"sink.compression={compression}").expect(
        BAD_USAGE, "zstd"
    )


@pytest.mark.parametrize("extension", BINARY_FORMATS)
def test_a_json_column_stays_json_and_cannot_add_fields(headrace, extension):
    column = pa.array(['{\n "a": [1]\n}', '1, "b": 2'], pa.json_())
    headrace.write("in.parquet", parquet_bytes(pa.table({"doc": column})))
    headrace.run("in.parquet", f"out.{extension}").expect(DONE)
    expected = [{"doc": {"a": [1]}}, {"doc": '1, "b": 2'}]
    assert headrace.run(f"out.{extension}", "-").expect(DONE).records == expected


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def fixed(name, size, **more):
    return {"type": "fixed", "name": name, "size": size, **more}


POINT = {**avro_record("Point", x="int"), "namespace": "geo"}
MIXED = ["null", "long", "string", {"type": "array", "items": logical("int", "date")}]
AVRO_TYPES = {
    "enum": ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "B", "B"),
    "fixed": (fixed("Two", 2), b"\xff\0", b"\xff\0"),
    "map": ({"type": "map", "values": "float"}, {"k": 0.5}, {"k": 0.5}),
    "null_second": (["string", "null"], "x", "x"),
    "defined": (POINT, {"x": 1}, {"x": 1}),
    "referred_to": ({"type": "array", "items": "geo.Point"}, [{"x": 2}], [{"x": 2}]),
    "absent": (["null", "geo.Point"], None, None),
    "time_millis": (logical("int", "time-millis"), time(1, 2, 3, 4000), time(1, 2, 3, 4000)),
    "instant": (logical("long", "timestamp-millis"), 1, datetime(1970, 1, 1, 0, 0, 0, 1000, UTC)),
    "local": (logical("long", "local-timestamp-micros"), MOMENT, MOMENT),
    "uuid_text": (logical("string", "uuid"), UUID, str(UUID)),
    "uuid_fixed": (fixed("Id", 16, logicalType="uuid"), UUID.bytes, str(UUID)),
    "decimal_fixed": (
        fixed("Money", 20, logicalType="decimal", precision=9, scale=2),
        Decimal("-1.28"),
        Decimal("-1.28"),
    ),
    "decimal_wide": (
        logical("bytes", "decimal", precision=77, scale=38),
        Decimal("-1E-38"),
        "-0." + "0" * 37 + "1",
    ),
    "duration": (
        fixed("Span", 12, logicalType="duration"),
        bytes([1, 0, 0, 0, 2, 0, 0, 0, 255, 255, 255, 255]),
        {"months": 1, "days": 2, "milliseconds": 2**32 - 1},
    ),
    "unknown_logical": (logical("long", "furlongs"), 7, 7),
    "union_of_text": (MIXED, 'say "1"', r'"say \"1\""'),
    "union_of_dates": (MIXED, [date(2024, 4, 3)], '["2024-04-03"]'),
    "union_of_null": (MIXED, None, None),
    "recursive": (
        avro_record("Link", n="int", next=["null", "Link"]),
        {"n": 1, "next": {"n": 2, "next": None}},
        {"n": 1, "next": '{"n":2,"next":null}'},
    ),
}


def test_avro_types_become_columns(headrace):
    kinds, written, expected = ({k: v[part] for k, v in AVRO_TYPES.items()} for part in range(3))
    headrace.write("in.avro", avro_bytes(avro_record(**kinds), [written] * 2))
    headrace.run("in.avro", "out.arrow").expect(DONE)
    assert read_rows(headrace.folder / "out.arrow") == [expected] * 2


def test_avro_values_that_are_not_records_get_one_column(headrace):
    headrace.write("in.avro", avro_bytes(["long", "string"], [1, "a"]))
    assert headrace.run("in.avro", "-").expect(DONE).records == [{"value": 1}, {"value": "a"}]


def test_names_that_avro_forbids_are_mapped_and_read_back(headrace):
    record = {"a.b": 1, "a_b": 2, "a/b": 3, "@type": {"größe": 4}, "1st": 5, "": 6}
    headrace.write("in.jsonl", jsonl([record]))
    headrace.run("in.jsonl", "out.avro").expect(DONE)
    assert read_rows(headrace.folder / "out.avro") == [
        {"a_b_2": 1, "a_b": 2, "a_b_3": 3, "_type": {"gr__e": 4}, "_1st": 5, "_": 6}
    ]
    assert headrace.run("out.avro", "-").expect(DONE).records == [record]


def test_an_avro_file_that_grows_gives_only_its_new_records(headrace):
    path = headrace.write("in.avro", encode("avro", numbered(1, 3)))
    headrace.run("in.avro", "out/").expect(DONE)
    with open(path, "a+b") as file:
        fastavro.writer(file, None, numbered(4, 5))
    assert headrace.run("in.avro", "out/").expect(DONE).counts == Counts(2, 2)
    assert headrace.ids("out") == [1, 2, 3, 4, 5]


def avro_long(number):
    encoded = io.BytesIO()
    fastavro.schemaless_writer(encoded, "long", number)
    return encoded.getvalue()


def container(kind, datums, rows=1, codec="null"):
    """A file of one block, which need not be valid."""
    marker = b"0123456789abcdef"
    entries = ["avro.schema", json.dumps(kind), "avro.codec", codec]
    header = b"".join(avro_long(len(entry)) + entry.encode() for entry in entries)
    block = avro_long(rows) + avro_long(len(datums)) + datums
    return b"Obj\x01" + avro_long(2) + header + b"\0" + marker + block + marker


def doubling(levels):
    """A short schema with 2**levels fields."""
    kind = avro_record("T0", x="null")
    for level in range(1, levels):
        kind = avro_record(f"T{level}", a=kind, b=f"T{level - 1}")
    return kind


LONGS = {"type": "array", "items": "long"}
CHAIN = avro_record("Link", next=["null", "Link"])


def test_avro_arrays_can_come_in_blocks_with_sizes(headrace):
    headrace.write("in.avro", container(LONGS, b"".join(map(avro_long, [-2, 2, 7, 8, 1, 9, 0]))))
    assert headrace.run("in.avro", "-").expect(DONE).records == [{"value": [7, 8, 9]}]


DAMAGED_AVRO = {
    "another format": (b"id,name\n1,a\n", "not an Avro"),
    "half a header": (container("long", b"\2")[:30], "header is damaged"),
    "an undefined type": (container("Missing", b""), "`Missing` is not defined"),
    "an enormous schema": (container(doubling(60), b""), "too many fields"),
    "a rare codec": (container("long", b"", codec="xz"), "`xz` is not supported"),
    "a wrong marker": (container("long", b"\2")[:-1] + b"!", "marker"),
    "endless empty rows": (container("null", b"", rows=2**60), "limit"),
    "endless nulls": (container({"type": "array", "items": "null"}, avro_long(2**60)), "limit"),
    "endless nesting": (container(CHAIN, b"\2" * 100_000), "nested"),
    "a huge string": (container("string", avro_long(2**40)), "record 1"),
    "too few rows": (container("long", b"\2", rows=2), "record 2"),
    "too many rows": (container("long", b"\2\2"), "left over"),
    "no such branch": (container(["null", "long"], avro_long(2)), "record 1"),
    "text that is not UTF-8": (container("string", b"\2\xff"), "UTF8"),
    "half a deflate block": (
        container("long", zlib.compress(b"\2", wbits=-15)[:1], codec="deflate"),
        "ends too soon",
    ),
    "a huge snappy block": (container("long", b"\xff\xff\xff\x7f" * 3, codec="snappy"), "snappy"),
    "a wrong checksum": (container("long", b"\1\0\2" + bytes(4), codec="snappy"), "checksum"),
}


@pytest.mark.parametrize(**cases("content, cause", DAMAGED_AVRO))
def test_damaged_avro_stops_the_run_with_its_cause(headrace, content, cause):
    headrace.write("in.avro", content)
    headrace.run("in.avro", "-").expect(FAILED, "cannot read in.avro", cause)


def test_avro_with_a_changed_byte_never_crashes(headrace):
    kinds, written = ({k: v[part] for k, v in AVRO_TYPES.items()} for part in range(2))
    whole = avro_bytes(avro_record(**kinds), [written] * 3, sync_marker=b"0123456789abcdef")
    random = Random(1)
    for _ in range(12):
        changed = bytearray(whole)
        changed[random.randrange(whole.index(b"0123456789abcdef"), len(whole))] ^= 0x83
        headrace.write("in.avro", bytes(changed))
        result = headrace.run("in.avro", "-")
        assert result.status == DONE or "cannot read in.avro" in result.stderr
