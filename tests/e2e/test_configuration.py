"""Pipeline files, flags, `check`, and what is said about mistakes."""

import pytest

from tests.e2e.harness import BAD_USAGE, DONE, ROOT, cases, jsonl, numbered, udf

PIPELINE = """\
name: tagging
source: {type: file, path: in.jsonl}
steps:
  - type: javascript
    path: udf.js
    function: process
    properties: {tag: plain}
sink: {type: file, path: out.jsonl}
"""


@pytest.fixture(autouse=True)
def project(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 2)))
    headrace.write("udf.js", udf("r.tag = context.properties.tag;"))
    headrace.write("pipeline.yaml", PIPELINE)


SAVED = {
    "clean": PIPELINE,
    "by Notepad": "\ufeff" + PIPELINE.replace("\n", "\r\n"),
    "as UTF-16": PIPELINE.encode("utf-16"),
    "with markers and comments": f"# Zoë's\n---\n{PIPELINE}...\n",
}


@pytest.mark.parametrize(**cases("text", SAVED))
def test_pipeline_file(headrace, text):
    headrace.write("pipeline.yaml", text)
    assert headrace("run", "pipeline.yaml").expect(DONE).lines == []
    assert headrace.delivered("out.jsonl") == numbered(1, 2, tag="plain")


def test_paths_are_relative_to_where_they_are_written(headrace):
    elsewhere = headrace.folder / "elsewhere"
    elsewhere.mkdir()
    headrace("run", "../pipeline.yaml", cwd=elsewhere).expect(DONE)
    headrace("run", "../pipeline.yaml", "--set", "sink.path=here.jsonl", cwd=elsewhere).expect(DONE)
    assert headrace.ids("out.jsonl") == headrace.ids("elsewhere/here.jsonl") == [1, 2]


def test_flags_and_file_are_one_pipeline(headrace):
    headrace("run", "pipeline.yaml", "--to", "out/").expect(DONE)
    result = headrace.run("in.jsonl", "out/", "--step", "udf.js", "--name", "tagging")
    assert result.expect(DONE).counts.read == 0


@pytest.mark.parametrize(
    "flags",
    [
        ["--set", "steps.0.properties.tag=new"],
        ["--set", "steps.0.properties.tag=old", "--set", "steps.0.properties.tag=new"],
        ["--property", "tag=new"],
    ],
    ids=" ".join,
)
def test_flags_override_the_file(headrace, flags):
    result = headrace("run", "pipeline.yaml", "--set", "sink.path=-", *flags)
    assert result.expect(DONE).records == numbered(1, 2, tag="new")


VALUES = {
    "a variable": ("a-${TAG}-b", "a-x: [y] ${NOT_AGAIN}-b"),
    "a fallback": ("${HEADRACE_TEST_UNSET:-spare}", "spare"),
    "an escape": ("$${TAG}", "${TAG}"),
    "a lone dollar": ("$5", "$5"),
    "leading zeros": ("007", "007"),
    "a country code": ("NO", "NO"),
}


@pytest.mark.parametrize(**cases("written, seen", VALUES))
def test_property_value(headrace, written, seen):
    headrace.write("pipeline.yaml", PIPELINE.replace("{tag: plain}", f"\n      tag: {written}"))
    headrace("run", "pipeline.yaml", env={"TAG": "x: [y] ${NOT_AGAIN}"}).expect(DONE)
    assert headrace.delivered("out.jsonl") == numbered(1, 2, tag=seen)


def test_value_from_the_environment_is_not_logged_or_stored(headrace):
    headrace.write("pipeline.yaml", PIPELINE.replace("plain", '"${TOKEN}"'))
    headrace.write("udf.js", udf("if (r.id === 2) throw new Error('no');"))
    for command in ["check", "run"]:
        result = headrace(command, "pipeline.yaml", env={"TOKEN": "CANARY1"})
        assert "CANARY1" not in result.stdout + result.stderr
    assert len(headrace.dead_letters()) == 1
    files = [path for path in headrace.folder.rglob("*") if path.is_file()]
    assert [path for path in files if b"CANARY1" in path.read_bytes()] == []


MISTAKES = {
    "a misspelt option": ("function:", "functoin:", ["pipeline.yaml:6:5", "hint", "`function`"]),
    "a misspelt section": ("steps:", "step:", ["pipeline.yaml:3:1", "hint", "`steps`"]),
    "a misspelt type": ("javascript", "javscript", ["pipeline.yaml:4:", "hint", "javascript"]),
    "a bad choice": ("function: process", "dialect: rhino", ["pipeline.yaml:6:", "nashorn"]),
    "a bad time": ("function: process", "timeout: soon", ["pipeline.yaml:6:", "10s"]),
    "a bad size": ("function: process", "memory_limit: -1", ["pipeline.yaml:6:", "64MiB"]),
    "a repeated key": ("function: process", "path: udf.js", ["pipeline.yaml:6:", "twice"]),
    "a missing option": (", path: out.jsonl", "", ["pipeline.yaml:8:", "`path`", "hint"]),
    "a missing type": ("source: {type: file,", "source: {", ["pipeline.yaml:2:", "`type`"]),
    "a missing sink": ("sink:", "#", ["pipeline.yaml", "sink"]),
    "a missing script": ("udf.js", "gone.js", ["pipeline.yaml:5:", "gone.js"]),
    "a missing input": ("in.jsonl", "gone.jsonl", ["pipeline.yaml:2:", "gone.jsonl"]),
    "a glob with no match": ("in.jsonl", "gone*.jsonl", ["pipeline.yaml:2:", "gone*.jsonl"]),
    "an unset variable": ("plain", '"${NO_SUCH}"', ["pipeline.yaml:7:", "NO_SUCH", "hint"]),
    "a step that is no list": ("  - type", "    type", ["pipeline.yaml:3:", "list", "hint"]),
    "an unquoted glob": ("in.jsonl", "*.jsonl", ["pipeline.yaml:2:", "quote"]),
    "a tab": ("    path", "\tpath", ["pipeline.yaml:5:", "spaces"]),
    "no content": (PIPELINE, "", ["pipeline.yaml"]),
}


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(**cases("right, wrong, mentions", MISTAKES))
def test_mistake_in_a_file(headrace, command, right, wrong, mentions):
    headrace.write("pipeline.yaml", PIPELINE.replace(right, wrong))
    assert headrace(command, "pipeline.yaml").expect(BAD_USAGE, *mentions).lines == []
    assert not (headrace.folder / "out.jsonl").exists()


MISUSES = {
    "": "--help",
    "launch": "launch",
    "run": "--from",
    "run --from in.jsonl": "--to",
    "run --to -": "--from",
    "run gone.yaml": "gone.yaml",
    "run pipeline.yaml --frobnicate": "--frobnicate",
    "run pipeline.yaml --threads 0": "--threads",
    "run pipeline.yaml --threads many": "--threads",
    "run pipeline.yaml --commit-every 5": "--commit-every",
    "run pipeline.yaml --set sink.mode": "KEY=VALUE",
    "run pipeline.yaml --set sink.mdoe=overwrite": "`mode`",
    "run pipeline.yaml --set sink.mode=append": "folder",
    "run pipeline.yaml --set steps.5.timeout=1s": "steps",
    "run pipeline.yaml --property tag": "KEY=VALUE",
    "run --from in.jsonl --to out.xyz": "--to-format",
    "run --from in.jsonl --to - --from-format xml": "jsonl",
    "run --from in.jsonl --to - --step udf.rb": "udf.rb",
    "dead-letters": "dead-letters --help",
}


@pytest.mark.parametrize("line", MISUSES)
def test_mistake_on_the_command_line(headrace, line):
    result = headrace(*line.split()).expect(BAD_USAGE)
    assert MISUSES[line] in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("line", "mention"),
    [
        ("--help", "dead-letters"),
        ("--version", "."),
        ("run --help", "--commit-every"),
        ("options", "big_numbers"),
    ],
)
def test_help(headrace, line, mention):
    assert mention in headrace(*line.split()).expect(DONE).stdout


def test_check_moves_no_data(headrace):
    before = sorted(headrace.folder.iterdir())
    assert "udf.js:process" in headrace("check", "pipeline.yaml").expect(DONE).stdout
    assert sorted(headrace.folder.iterdir()) == before


REPORTS = {
    "fields": (
        udf("r.total = r.price.net * 2; delete r.card;"),
        ["reads: price.net", "writes: total", "deletes: card", "in parallel"],
    ),
    "a computed key": (udf("r[r.key] = 1;"), ["whole record", "udf.js:3:"]),
    "a loop over keys": (udf("for (var key in r) r[key] = 1;"), ["whole record", "udf.js:3:"]),
    "eval": (udf("eval(r.code);"), ["whole record", "udf.js:3:"]),
    "state": (udf("r.n = ++n;", "var n = 0;"), ["one host", "stateless", "udf.js:3:"]),
    "a constant table": (udf("r.a = TABLE[r.b];", "var TABLE = {x: 1};"), ["in parallel"]),
}


@pytest.mark.parametrize(**cases("script, mentions", REPORTS))
def test_check_describes_a_function(headrace, script, mentions):
    headrace.write("udf.js", script)
    report = headrace("check", "udf.js:process").expect(DONE).stdout
    for mention in mentions:
        assert mention in report


def test_options_page_is_what_the_program_prints(headrace):
    page = (ROOT / "docs/options.md").read_text()
    assert page == headrace("options").expect(DONE).stdout, (
        "run: headrace options > docs/options.md"
    )
