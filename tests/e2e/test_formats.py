"""JSON, JSON Lines and text, as people and their tools save them."""

import gzip
import json
from compression import zstd

import pytest

from tests.e2e.harness import (
    DEAD_LETTERS,
    DONE,
    FAILED,
    Counts,
    as_text,
    cases,
    jsonl,
    numbered,
    udf,
)

RECORDS = [
    {"id": 1, "s": "Zoë 東京 😀", "list": [{"a": None}, []]},
    {"id": 9007199254740993, "s": 'tricky ]}, "quotes" \\'},
    {"id": 3, "s": "line\nbreak and \u2028 separator", "o": {}},
]
LINES = jsonl(RECORDS)
PRETTY_ARRAY = json.dumps(RECORDS, indent=2, ensure_ascii=False)
PRETTY_DOCUMENTS = "\n".join(json.dumps(each, indent=4, ensure_ascii=False) for each in RECORDS)
BOM = "\ufeff"


def crlf(text):
    return text.replace("\n", "\r\n")


def in_two(compress, text):
    data = text.encode()
    return compress(data[:30]) + compress(data[30:])


SAVED = {
    "clean": ("in.jsonl", LINES),
    "BOM": ("in.jsonl", BOM + LINES),
    "CRLF": ("in.jsonl", crlf(LINES)),
    "CR": ("in.jsonl", LINES.replace("\n", "\r")),
    "CRLF converted twice": ("in.jsonl", crlf(crlf(LINES))),
    "blank lines": ("in.jsonl", "\n" + LINES.replace("\n", "\n\n \t\n")),
    "padded lines": ("in.jsonl", LINES.replace("\n", " \t\n  ")),
    "no final newline": ("in.jsonl", LINES.rstrip()),
    "spaces and escapes": ("in.jsonl", jsonl(map(json.dumps, RECORDS))),
    "files with BOMs joined": ("in.jsonl", jsonl(BOM + as_text(each) for each in RECORDS)),
    "UTF-16 LE": ("in.jsonl", (BOM + crlf(LINES)).encode("utf-16-le")),
    "UTF-16 BE": ("in.jsonl", (BOM + LINES).encode("utf-16-be")),
    "ndjson": ("in.ndjson", LINES),
    "upper case": ("IN.JSONL", LINES),
    "gzip": ("in.jsonl.gz", gzip.compress(LINES.encode())),
    "gzip in upper case": ("IN.JSONL.GZ", gzip.compress(LINES.encode())),
    "gzip of two members": ("in.jsonl.gz", in_two(gzip.compress, LINES)),
    "gzip of UTF-16": ("in.jsonl.gz", gzip.compress(crlf(LINES).encode("utf-16"))),
    "gzip under a plain name": ("in.jsonl", gzip.compress(LINES.encode())),
    "unpacked by a browser": ("in.jsonl.gz", LINES),
    "zstd": ("in.jsonl.zst", zstd.compress(LINES.encode())),
    "zstd of two frames": ("in.jsonl.zst", in_two(zstd.compress, LINES)),
    "array": ("in.json", as_text(RECORDS)),
    "pretty array": ("in.json", PRETTY_ARRAY),
    "pretty array from Notepad": ("in.JSON", BOM + crlf(PRETTY_ARRAY)),
    "pretty array from PowerShell": ("in.json", crlf(PRETTY_ARRAY).encode("utf-16")),
    "pretty array, compressed": ("in.json.zst", zstd.compress(PRETTY_ARRAY.encode())),
    "pages of arrays": ("in.json", as_text(RECORDS[:2]) + "\n[]\n" + as_text(RECORDS[2:])),
    "pretty documents": ("in.json", PRETTY_DOCUMENTS),
    "touching documents": ("in.json", LINES.replace("\n", "")),
    "lines named .json": ("in.json", LINES),
    "pretty documents named .jsonl": ("in.jsonl", PRETTY_DOCUMENTS),
    "pretty array named .jsonl": ("in.jsonl", PRETTY_ARRAY),
}


@pytest.mark.parametrize(**cases("name, content", SAVED))
def test_gives_the_same_as_a_clean_file(headrace, name, content):
    headrace.write(name, content)
    headrace.write("udf.js", udf("r.seen = true;"))
    result = headrace.run(name, "-", "--step", "udf.js").expect(DONE)
    assert result.stdout == jsonl({**record, "seen": True} for record in RECORDS)


@pytest.mark.parametrize(**cases("name, content", SAVED))
def test_resumes_after_the_end(headrace, name, content):
    headrace.write(name, content)
    headrace.run(name, "out/", "--commit-every", 1).expect(DONE)
    headrace.write(name, content)
    assert headrace.run(name, "out/").expect(DONE).counts == Counts(0, 0)
    assert headrace.delivered("out") == RECORDS


@pytest.mark.parametrize("name", ["in.jsonl", "in.json"])
def test_records_cross_batch_boundaries(headrace, name):
    records = numbered(1, 3000, s='😀"]}' * 100)
    text = (
        json.dumps(records, indent=1, ensure_ascii=False) if name == "in.json" else jsonl(records)
    )
    headrace.write(name, gzip.compress(crlf(text).encode("utf-16"), 1))
    assert headrace.run(name, "-").expect(DONE).records == records


EMPTY = {
    "no bytes": ("in.jsonl", ""),
    "a BOM": ("in.jsonl", BOM),
    "blank lines": ("in.jsonl", "\r\n \r\n"),
    "an empty array": ("in.json", "[ ]\n"),
    "an empty gzip": ("in.jsonl.gz", gzip.compress(b"")),
}


@pytest.mark.parametrize(**cases("name, content", EMPTY))
def test_empty_input(headrace, name, content):
    headrace.write(name, content)
    assert headrace.run(name, "out.json").expect(DONE).counts == Counts(0, 0)
    assert json.loads(headrace.read("out.json")) == []


def test_lines_that_are_arrays_stay_records(headrace):
    headrace.write("in.jsonl", "[1,2]\n[3]\n")
    assert headrace.run("in.jsonl", "-").expect(DONE).records == [[1, 2], [3]]


DAMAGED = {
    "a cut line": ("in.jsonl", '{"id":1}\n{"id":"cut\n{"id":3}\n', 2),
    "a cut first line": ("in.jsonl", '{"id":\n{"id":1}\n{"id":3}\n', 1),
    "a first line of one brace": ("in.jsonl", '{\n{"id":1}\n{"id":3}\n', 1),
    "a stray word": ("in.jsonl", '{"id":1}\noops\n{"id":3}\n', 2),
    "a cut line in lines named .json": ("in.json", '{"id":1}\n{"id":"cut\n{"id":3}\n', 2),
    "a bad element": ("in.json", '[\n{"id":1},\n{"id":nope},\n{"id":3}\n]', 3),
    "an array cut in an element": ("in.json", '[\n{"id":1},\n{"id":3},\n{"id"', 4),
    "an array cut after an element": ("in.json", '[\n{"id":1},\n{"id":3}', 3),
}


@pytest.mark.parametrize(**cases("name, content, line", DAMAGED))
def test_damage_costs_one_record(headrace, name, content, line):
    headrace.write(name, content)
    headrace.run(name, "out.jsonl").expect(DEAD_LETTERS, f"{name}:{line}")
    assert headrace.ids("out.jsonl") == [1, 3]
    assert len(headrace.dead_letters()) == 1


@pytest.mark.parametrize(("name", "module"), [("in.jsonl.gz", gzip), ("in.jsonl.zst", zstd)])
def test_cut_archive_fails_and_can_be_completed(headrace, name, module):
    whole = module.compress(jsonl(numbered(1, 5000)).encode())
    headrace.write(name, whole[:-20])
    headrace.run(name, "out/", "--commit-every", 1000).expect(FAILED, name)
    headrace.write(name, whole)
    headrace.run(name, "out/").expect(DONE)
    assert headrace.delivered("out") == numbered(1, 5000)


def test_legacy_encoding_is_named_not_guessed(headrace):
    headrace.write("in.jsonl", '{"s":"Zoë €5"}\n'.encode("cp1252"))
    assert headrace.run("in.jsonl", "-").expect(DEAD_LETTERS, "source.encoding").lines == []
    result = headrace.run("in.jsonl", "-", "--set", "source.encoding=windows-1252")
    assert result.expect(DONE).records == [{"s": "Zoë €5"}]


def test_text_lines_reach_the_function_raw(headrace):
    headrace.write("in.csv", BOM + '1,"a,b"\r\n  2,\t\r\n\r\n{"not":json\r\n18446744073709551615')
    headrace.write("udf.js", "function process(line) { return JSON.stringify(line); }")
    result = headrace.run("in.csv", "-", "--step", "udf.js", "--from-format", "text")
    assert result.expect(DONE).records == [
        '1,"a,b"',
        "  2,\t",
        '{"not":json',
        "18446744073709551615",
    ]


WRITTEN = {
    "out.jsonl": bytes,
    "out.txt": bytes,
    "OUT.JSONL.GZ": gzip.decompress,
    "out.jsonl.zst": zstd.decompress,
}


@pytest.mark.parametrize("sink", WRITTEN)
def test_written_lines(headrace, sink):
    headrace.write("in.json", PRETTY_ARRAY)
    headrace.run("in.json", sink).expect(DONE)
    assert WRITTEN[sink]((headrace.folder / sink).read_bytes()).decode() == LINES


def test_written_array_of_several_batches(headrace):
    records = numbered(1, 3000, pad="x" * 1000)
    headrace.write("in.jsonl", jsonl(records))
    headrace.run("in.jsonl", "out.json.gz", "--threads", 3).expect(DONE)
    assert json.loads(gzip.decompress((headrace.folder / "out.json.gz").read_bytes())) == records


def test_indented_result_stays_one_line(headrace):
    script = udf("return JSON.stringify(r, null, 2);")
    assert headrace.apply(script, RECORDS, "--to-format", "jsonl").expect(DONE).stdout == LINES
