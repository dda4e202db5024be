"""Code that reads files of the user's own format."""

import os
import zipfile

import pytest

from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, FAILED, Counts
from tests.e2e.lake import read_table
from tests.e2e.python_code import write_code

# Numbers between semicolons. Each gives some records before it meets a bad one.
PARSERS = {
    "parse.py": """
        def parse(file, context):
            print("parsing", file.name)
            for field in open(file).read().split(context.properties["separator"]):
                yield {"id": int(field), "name": file.name, "input": file.input_id}
    """,
    "parse.js": """
        function* parse(file, context) {
          console.log("parsing", file.name);
          for (const field of file.text.split(context.properties.separator))
            yield { id: Number(BigInt(field)), name: file.name, input: file.inputId };
        }
    """,
    "parse.ts": """
        export default async function (file: any, context: any) {
          console.log("parsing", file.name);
          const fields = new TextDecoder().decode(file.bytes).split(context.properties.separator);
          const { name, inputId: input } = file;
          return fields.map((field) => ({ id: Number(BigInt(field)), name, input }));
        }
    """,
}


@pytest.fixture(params=PARSERS)
def parser(request, headrace):
    write_code(headrace, request.param, PARSERS[request.param])
    return ["--parse", request.param, "--property", "separator=;"]


def table_ids(headrace):
    return [row["id"] for row in read_table("delta", headrace.folder / "out")]


def test_files_are_parsed_once_and_followed_by_content(headrace, parser):
    headrace.write("in/a.dat", "1;2")
    headrace.write("in/b.dat", "3")
    headrace.write("in/~$b.dat", "a lock file")
    assert headrace.run("in", "delta:out", *parser).expect(DONE).stderr.count("parsing") == 2
    os.rename(headrace.folder / "in/a.dat", headrace.folder / "in/z.dat")
    headrace.write("in/c.dat", "4")
    assert headrace.run("in", "delta:out", *parser).expect(DONE).stderr.count("parsing") == 1
    rows = read_table("delta", headrace.folder / "out")
    assert [(row["id"], row["name"][3]) for row in rows] == [(1, "a"), (2, "a"), (3, "b"), (4, "c")]
    assert len({row["input"] for row in rows}) == 3
    headrace.append("in/c.dat", ";5")
    headrace.run("in", "delta:out", *parser).expect(FAILED, "c.dat has changed", "on_change")


def test_bad_file_is_set_aside_whole_and_can_be_replayed(headrace, parser):
    for name, content in {"a": "1", "b": "2;" * 40_000 + "3,4", "c": "5"}.items():
        headrace.write(f"in/{name}.dat", content)
    result = headrace.run("in", "delta:out", *parser).expect(DEAD_LETTERS, "in/b.dat")
    assert (result.counts, table_ids(headrace)) == (Counts(3, 2, dead=1), [1, 5])
    assert headrace.run("in", "delta:out", *parser).expect(DONE).counts == Counts(0, 0)
    assert headrace("dead-letters", "export").stdout == headrace.read("in/b.dat")
    [letter] = headrace.dead_letters()
    assert (letter["file"], letter["step"].split(":")[0]) == (parser[1], parser[1])

    (headrace.folder / "in/b.dat").unlink()
    headrace("dead-letters", "replay").expect(DEAD_LETTERS)
    assert [letter["attempts"] for letter in headrace.dead_letters()] == [2]
    source = headrace.read(parser[1])
    headrace.write(
        parser[1],
        source.replace("int(field)", "int(field[0])").replace("BigInt(field)", "field[0]"),
    )
    headrace("dead-letters", "replay").expect(DONE)
    assert table_ids(headrace) == [1, *[2] * 40_000, 3, 5]
    assert headrace.dead_letters() == []


def test_standard_input_and_members_of_an_archive(headrace, parser):
    assert [row["id"] for row in headrace.run("-", "-", *parser, stdin="1;2").records] == [1, 2]
    with zipfile.ZipFile(headrace.folder / "all.zip", "w") as archive:
        archive.writestr("a.dat", "7")
    [row] = headrace.run("all.zip/*", "-", *parser).expect(DONE).records
    assert (row["id"], row["name"]) == (7, "all.zip/a.dat")


def test_parser_that_fails_on_every_file_stops_the_run(headrace, parser):
    for n in range(110):
        headrace.write(f"in/{n}.dat", "x")
    headrace.run("in", "out/", *parser).expect(FAILED, "100 files in a row")
    assert headrace.dead_letters() == []


@pytest.mark.parametrize("trouble", ["os._exit(1)", "time.sleep(60)"])
def test_crash_or_hang_costs_one_file(headrace, trouble):
    source = f"import os, time\ndef parse(file): return {trouble} if 'a' in file.name else [{{}}]"
    headrace.write("parse.py", source)
    headrace.write("in/a", "")
    headrace.write("in/b.zip", "not opened by us")
    result = headrace.run("in", "-", "--parse", "parse.py", "--set", "source.parse.timeout=1s")
    assert result.expect(DEAD_LETTERS, "on this file").records == [{}]


def test_frames_whose_columns_differ_by_file(headrace):
    source = """
        import pandas as pd
        def parse(file):
            return pd.DataFrame(eval(open(file.path).read()))
    """
    write_code(headrace, "parse.py", source)
    headrace.write("in/a", "{'id': [1], 'qty': [1]}")
    headrace.write("in/b", "{'id': [2, 3], 'qty': [2.5, float('nan')], 'note': [7, 'seven']}")
    headrace.write("in/c", "{'id': []}")
    headrace.run("in", "delta:out", "--parse", "parse.py").expect(DONE)
    rows = read_table("delta", headrace.folder / "out")
    assert [tuple(row.values()) for row in rows] == [
        (1, 1, None),
        (2, 2.5, "7"),
        (3, None, "seven"),
    ]


def test_files_are_parsed_side_by_side_and_stay_in_order(headrace):
    source = """
        import os, time
        def parse(file):
            time.sleep(0.2)
            return [{"id": int(open(file).read()), "host": os.getpid()}]
    """
    write_code(headrace, "parse.py", source)
    for n in range(9):
        headrace.write(f"in/{n}", str(n))
    records = headrace.run("in", "-", "--parse", "parse.py", "--threads", 3).expect(DONE).records
    assert [record["id"] for record in records] == [*range(9)]
    assert len({record["host"] for record in records}) > 1


def test_a_file_is_committed_whole(headrace):
    headrace.write("parse.py", "def parse(file): return ({'id': n} for n in range(10))")
    headrace.write("count.py", "def after(commit): print('wrote', commit.counts.written)")
    headrace.write("in/a", "a")
    headrace.write("in/b", "b")
    code = ["--parse", "parse.py", "--after", "count.py"]
    result = headrace.run("in", "out/", *code, "--commit-every", 3).expect(DONE)
    assert result.stderr.count("wrote") == result.stderr.count("wrote 10\n") == 2


@pytest.mark.parametrize(("latest", "chosen"), [("name", 2), ("modified", 1)])
def test_latest_file(headrace, latest, chosen):
    os.utime(headrace.write("in/b.jsonl", '{"id":2}'), (0, 0))
    headrace.write("in/a.jsonl", '{"id":1}')
    assert headrace.run("in", "-", "--set", f"source.latest={latest}").records == [{"id": chosen}]


def test_parser_needs_files_of_no_other_format(headrace):
    headrace.write("code.py", "def parse(file): pass")
    parse = ["--parse", "code.py"]
    headrace.run("-", "-", *parse, "--from-format", "csv").expect(BAD_USAGE, "`format` or `parse`")
    headrace.run("code.py", "-", *parse).expect(BAD_USAGE, "only a file source")


def test_file_is_a_path_to_any_library(headrace):
    headrace.write("in.dat", "a,b\n1,\n")
    headrace.write("parse.py", "import polars\ndef parse(file): return polars.read_csv(file)")
    assert headrace.run("in.dat", "-", "--parse", "parse.py").records == [{"a": 1, "b": None}]
    headrace.write("parse.py", "import csv\ndef parse(file): return csv.reader(open(file))")
    assert (
        headrace.run("in.dat", "-", "--parse", "parse.py").expect(DEAD_LETTERS, "DictReader").lines
        == []
    )


def test_file_that_a_later_one_may_have_replaced_is_not_replayed(headrace):
    headrace.write("parse.py", "def parse(file): return [{'id': int(open(file).read())}]")
    options = ["--parse", "parse.py", "--set", "source.latest=name", "--set", "sink.mode=overwrite"]
    for name, content, status in (("a", "x", DEAD_LETTERS), ("b", "2", DONE)):
        headrace.write(f"in/{name}", content)
        headrace.run("in", "delta:out", *options).expect(status)
    headrace.write("parse.py", "def parse(file): return [{'id': 0}]")
    headrace("dead-letters", "replay").expect(BAD_USAGE, "only the latest file")
    assert table_ids(headrace) == [2]
