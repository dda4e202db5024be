"""Paths, globs, folders and pipes as source and sink."""

import gzip
import json
import os
import select
import stat

import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DONE,
    FAILED,
    PATIENCE_SECONDS,
    Counts,
    cases,
    finish,
    jsonl,
    numbered,
    udf,
)

THREE = jsonl(numbered(1, 3))

SOURCES = {
    "a glob": ("logs/*.jsonl", [1, 2]),
    "a glob of folders": ("logs/*/*.json*", [3]),
    "a folder": ("logs", [1, 2, 3]),
    "a name that looks like a glob": ("data [1] é.jsonl", [4]),
}


@pytest.mark.parametrize(**cases("source, ids", SOURCES))
def test_files_are_read_in_the_order_of_their_names(headrace, source, ids):
    headrace.write("logs/sub/c.json.gz", gzip.compress(b'[{"id":3}]'))
    headrace.write("logs/b.jsonl", '{"id":2}')
    headrace.write("logs/a.jsonl", '{"id":1}')
    headrace.write("logs/.a.jsonl", '{"id":"hidden"}')
    headrace.write("logs/_SUCCESS", "")
    headrace.write("data [1] é.jsonl", '{"id":4}')
    assert [record["id"] for record in headrace.run(source, "-").expect(DONE).records] == ids


def test_unknown_file_in_a_folder_is_mentioned(headrace):
    headrace.write("logs/a.jsonl", THREE)
    headrace.write("logs/notes.docx", "hello")
    assert headrace.run("logs", "-").expect(DONE, "notes.docx").stdout == THREE


@pytest.mark.parametrize("source", ["missing.jsonl", "missing/*.jsonl", "missing/"])
def test_missing_input_leaves_the_output_alone(headrace, source):
    headrace.write("out.jsonl", THREE)
    headrace.run(source, "out.jsonl").expect(BAD_USAGE, "missing")
    assert headrace.read("out.jsonl") == THREE


def test_single_file_is_written_afresh_each_time(headrace):
    headrace.write("in.jsonl", THREE)
    for _ in range(2):
        assert headrace.run("in.jsonl", "new/out.jsonl").expect(DONE).counts == Counts(3, 3)
    assert headrace.read("new/out.jsonl") == THREE
    assert os.listdir(headrace.folder / "new") == ["out.jsonl"]


def test_replaced_file_keeps_its_permissions(headrace):
    headrace.write("in.jsonl", THREE)
    output = headrace.write("out.jsonl", "")
    output.chmod(0o600)
    headrace.run("in.jsonl", "out.jsonl", umask=0o022).expect(DONE)
    assert stat.S_IMODE(output.stat().st_mode) == 0o600


def test_folder_rolls_files(headrace):
    records = numbered(1, 5000, pad="x" * 1000)
    headrace.write("in.jsonl", jsonl(records))
    headrace.run("in.jsonl", "out/", "--set", "sink.file_size=1MiB", "--threads", 3).expect(DONE)
    assert len(headrace.files("out")) >= 3
    assert headrace.delivered("out") == records


def test_folder_of_compressed_arrays(headrace):
    headrace.write("in.jsonl", THREE)
    options = ["--to-format", "json", "--set", "sink.compression=gzip", "--commit-every", 2]
    headrace.run("in.jsonl", "out/", *options).expect(DONE)
    files = headrace.files("out")
    assert all(path.name.endswith(".json.gz") for path in files)
    arrays = [json.loads(gzip.decompress(path.read_bytes())) for path in files]
    assert arrays == [numbered(1, 2), numbered(3, 3)]
    assert headrace.run("out", "-").expect(DONE).stdout == THREE


def test_nothing_new_writes_no_file(headrace):
    headrace.write("in.jsonl", THREE)
    for _ in range(2):
        headrace.run("in.jsonl", "out/").expect(DONE)
    assert len(headrace.files("out")) == 1


OVERLAPS = {
    "the same file": ("data/in.jsonl", "data/in.jsonl"),
    "another spelling": ("data/in.jsonl", "data/../data/in.jsonl"),
    "a link to the input": ("data/in.jsonl", "link.jsonl"),
    "a link to the output": ("link.jsonl", "data/in.jsonl"),
    "a match of the glob": ("data/*.jsonl", "data/in.jsonl"),
    "a file in the folder": ("data", "data/in.jsonl"),
}


@pytest.mark.parametrize(**cases("source, sink", OVERLAPS))
def test_input_is_never_overwritten(headrace, source, sink):
    (headrace.folder / "link.jsonl").symlink_to(headrace.write("data/in.jsonl", THREE))
    headrace.write("udf.js", udf("r.id = 0;"))
    headrace.run(source, sink, "--step", "udf.js").expect(BAD_USAGE, "input and output")
    assert headrace.read("data/in.jsonl") == THREE


def test_redirected_input_is_never_overwritten(headrace):
    with open(headrace.write("in.jsonl", THREE), "rb") as file:
        process = headrace.start("run", "--from", "-", "--to", "in.jsonl", stdin=file)
        finish(process).expect(BAD_USAGE, "input and output")


def test_output_redirected_onto_the_input_is_refused(headrace):
    with open(headrace.write("in.jsonl", THREE), "ab") as file:
        headrace.run("in.jsonl", "-", stdout=file).expect(BAD_USAGE, "input and output")
    assert headrace.read("in.jsonl") == THREE


@pytest.mark.parametrize(
    ("source", "sink"),
    [("data", "data/out/"), ("data/*", "data/out/"), ("data/*.jsonl", "data/")],
)
def test_own_output_is_never_read(headrace, source, sink):
    headrace.write("data/in.jsonl", THREE)
    assert headrace.run(source, sink).expect(DONE).counts == Counts(3, 3)
    assert headrace.run(source, sink).expect(DONE).counts == Counts(0, 0)


def test_state_folder_is_never_read(headrace):
    headrace.write("data/in.txt", "a\n")
    for _ in range(2):
        result = headrace.run("data", "-", "--from-format", "text", "--state", "data/state")
        assert result.expect(DONE).lines == ["a"]


def test_overwriting_a_folder_from_itself_is_refused(headrace):
    headrace.write("in.jsonl", THREE)
    headrace.run("in.jsonl", "out/").expect(DONE)
    headrace.run("out/*.jsonl", "out/", "--set", "sink.mode=overwrite").expect(BAD_USAGE)
    assert headrace.ids("out") == [1, 2, 3]


PIPED = {
    "lines": (THREE, []),
    "gzip": (gzip.compress(THREE.encode()), []),
    "UTF-16": (THREE.encode("utf-16"), []),
    "an array": (json.dumps(numbered(1, 3), indent=2), ["--from-format", "json"]),
}


@pytest.mark.parametrize(**cases("content, options", PIPED))
def test_standard_input_to_standard_output(headrace, content, options):
    result = headrace.run("-", "-", *options, stdin=content).expect(DONE)
    assert result.stdout == THREE
    assert result.counts == Counts(3, 3)


def test_each_pipe_into_a_folder_is_new(headrace):
    for _ in range(2):
        headrace.run("-", "out/", stdin=THREE).expect(DONE)
    assert headrace.ids("out") == [1, 2, 3, 1, 2, 3]


def test_slow_pipe_is_answered_record_by_record(headrace):
    headrace.write("udf.js", udf("r.id *= 10;"))
    process = headrace.start("run", "--from", "-", "--step", "udf.js", "--to", "-", bufsize=0)
    for piece, answer in [(b'{"id":1}\n{"id"', b'{"id":10}\n'), (b":2}\n", b'{"id":20}\n')]:
        process.stdin.write(piece)
        assert select.select([process.stdout], [], [], PATIENCE_SECONDS)[0]
        assert process.stdout.readline() == answer
    assert finish(process).expect(DONE).counts == Counts(2, 2)


def test_closed_pipe_ends_the_run(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 5000, pad="x" * 1000)))
    process = headrace.start("run", "--from", "in.jsonl", "--to", "-")
    assert process.stdout.readline().startswith(b'{"id":1,')
    process.stdout.close()
    assert process.wait(PATIENCE_SECONDS) != DONE
    assert headrace.dead_letters() == []


def test_output_that_cannot_be_created(headrace):
    headrace.write("in.jsonl", THREE)
    headrace.write("taken", "a file, not a folder")
    headrace.run("in.jsonl", "taken/out.jsonl").expect(FAILED, "taken")
    assert headrace.dead_letters() == []
