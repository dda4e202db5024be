"""`headrace check` on whole pipelines, diagnostics, and `run --profile`."""

import pytest

from tests.e2e import object_servers
from tests.e2e.fake_embeddings import KEY, MODEL, serving
from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, FAILED, cases, jsonl, numbered, udf

PIPELINE = """\
source: {type: file, path: in.csv}
steps:
  - {type: javascript, path: udf.js}
  - {type: sql, path: q.sql}
sink: {type: delta, path: lake, key: [id]}
"""


@pytest.fixture(autouse=True)
def project(headrace):
    headrace.write("pipeline.yaml", PIPELINE)
    headrace.write("in.csv", "id,price\n1,2.5\n2,4\n")
    headrace.write("udf.js", udf("r.net = r.price; delete r.price;"))
    headrace.write("q.sql", "SELECT id::TEXT AS id,\n  net * 2 AS gross FROM src")


def test_the_schema_is_followed_through_the_steps(headrace):
    before = sorted(headrace.folder.iterdir())
    lines = headrace("check", "pipeline.yaml").expect(DONE).lines
    assert [line.strip() for line in lines if "columns" in line or "new " in line] == [
        "columns: id int64, price double",
        "new fields: net number",
        "columns: id int64, net double",
        "new columns: gross double",
        "new types: id int64 -> string",
        "columns gone: net",
    ]
    assert lines[-2:] == ["tried 2 records: 0 dropped, 0 failed", "ok"]
    assert sorted(headrace.folder.iterdir()) == before


FINDINGS = {
    "a column that earlier code removed": (
        "q.sql",
        "SELECT id,\n  price FROM src",
        BAD_USAGE,
        ["q.sql:2:3", "    2 |   price FROM src\n      |   ^"],
    ),
    "a lost key": ("q.sql", "SELECT net FROM src", BAD_USAGE, ["`id`"]),
    "code that always fails": ("udf.js", udf("r.a.b = 1;"), FAILED, ["udf.js:3:", "r.a.b = 1;"]),
    "a tab and wide characters": (
        "udf.js",
        "function process(text) {\r\n\treturn 'é' + ;\r\n}",
        BAD_USAGE,
        ["    2 | \treturn 'é' + ;\n      | \t             ^"],
    ),
    "a very long line": ("udf.js", " " * 5000 + "var = 1;", BAD_USAGE, ["| ...", " " * 84 + "^"]),
    "a module's own line": (
        "udf.js",
        "export default (r) => {\n\n  return r.a.b;\n};",
        FAILED,
        ["udf.js:3:", "    3 |   return r.a.b;"],
    ),
    "a misspelt option": (
        "pipeline.yaml",
        PIPELINE.replace("path: q", "paht: q"),
        BAD_USAGE,
        ["    4 |   - {type: sql, paht: ***}\n      |                 ^\n  hint: "],
    ),
}


@pytest.mark.parametrize(**cases("name, content, status, mentions", FINDINGS))
def test_finding(headrace, name, content, status, mentions):
    headrace.write(name, content)
    assert "ok" not in headrace("check", "pipeline.yaml").expect(status, *mentions).lines


def test_a_column_beyond_the_sample_is_no_mistake(headrace):
    headrace.write("in.jsonl", jsonl([*numbered(1, 3000), {"id": 0, "price": 1}]))
    headrace("check", "pipeline.yaml", "--from", "in.jsonl").expect(DONE)


def test_some_failures_are_a_warning(headrace):
    headrace.write("udf.js", udf("if (r.id == 2) throw new Error('two'); r.net = 1;"))
    assert "warning: in.csv:3: udf.js:3:" in headrace("check", "pipeline.yaml").expect(DONE).stdout
    headrace("run", "pipeline.yaml").expect(DEAD_LETTERS, "    3 |   if (r.id == 2)")


def test_an_endless_loop_is_not_waited_for_on_every_record(headrace):
    headrace.write("in.csv", "id,price\n" + "1,2\n" * 1000)
    headrace.write("udf.js", udf("for (;;);"))
    result = headrace("check", "pipeline.yaml", "--set", "steps.0.timeout=200ms")
    result.expect(FAILED, "udf.js:process ran past its time limit on 3 records", "endless loop")


QUOTED = {
    "- {type: mask, kye: CANARY, x: 1}": "- {type: mask, kye: ***, x: ***}",
    "- {x: 'CANARY, CANARY: }', type: sqll}": "- {x: ***, type: sqll}",
    '- {"x": "\\", CANARY: ", "type": "sqll"}': '- {"x": ***, "type": "sqll"}',
    "- {type: sqll, path: 'http://ann:CANARY@localhost/'}": "- {type: sqll, path: ***}",
    "- {type: sqll, secrets: {a: -CANARY}}": "- {type: sqll, secrets: {a: ***}}",
    "- password: CANARY, CANARY: CANARY": "- password: ***",
    "- CANARY": "- ***",
}


@pytest.mark.parametrize("line", QUOTED)
def test_values_that_may_be_secret_are_not_quoted(headrace, line):
    headrace.write("pipeline.yaml", PIPELINE.replace("- {type: sql, path: q.sql}", line))
    result = headrace("check", "pipeline.yaml").expect(BAD_USAGE, f"    4 |   {QUOTED[line]}\n")
    assert "CANARY" not in result.stderr


def test_connect_finds_what_a_sink_would_refuse(headrace):
    headrace("run", "pipeline.yaml").expect(DONE)
    assert "reached the sink lake" in headrace("check", "pipeline.yaml", "--connect").stdout
    for flags, status, mention in [
        (["--key", "gross"], BAD_USAGE, "its `key` is id"),
        (["--to", "delta:in.csv/lake"], FAILED, "in.csv/lake"),
    ]:
        headrace("check", "pipeline.yaml", *flags).expect(DONE)
        headrace("check", "pipeline.yaml", "--connect", *flags).expect(status, mention)
    ends = ["--from", "in.csv", "--to", "in.csv/deep/out.jsonl"]
    headrace("check", *ends, "--connect").expect(FAILED, "cannot write in.csv/deep/out.jsonl")


@pytest.mark.slow
@pytest.mark.parametrize("server", ["seaweedfs", "fake_gcs_server"])
def test_connect_reaches_a_bucket(headrace, server, tmp_path_factory):
    with getattr(object_servers, server)(tmp_path_factory.mktemp("server")) as started:
        bucket = started.fresh()
        gone = bucket.url("").split("//")[0] + "//no-such-bucket/"
        for sink in ["{}out/", "{}out.jsonl", "delta:{}lake"]:
            command = ["check", "--from", "in.csv", "--to"]
            headrace(*command, sink.format(bucket.url("")), "--connect", env=started.env).expect(
                DONE
            )
            headrace(*command, sink.format(gone), env=started.env).expect(DONE)
            refused = headrace(*command, sink.format(gone), "--connect", env=started.env)
            assert refused.status != DONE
            assert "no-such-bucket" in refused.stderr


def test_a_service_is_called_only_with_connect(headrace):
    with serving() as endpoint:
        step = f"embed, url: '{endpoint.url}', model: {MODEL}, column: text, api_key: {KEY}"
        headrace.write("pipeline.yaml", PIPELINE.replace("sql, path: q.sql", step))
        headrace.write("udf.js", udf("r.text = 'words';"))
        assert "add --connect" in headrace("check", "pipeline.yaml").expect(DONE).stdout
        assert not endpoint.inputs
        assert "new columns" in headrace("check", "pipeline.yaml", "--connect").expect(DONE).stdout
        assert endpoint.inputs


def test_profile_counts_each_step_and_says_why_it_is_slow(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 40_000)))
    headrace.write("udf.js", udf("for (var k in r); if (r.id == 1) throw 1; if (r.id % 2) return;"))
    headrace.write("q.sql", "SELECT count(*) AS n FROM src")
    steps = ["--step", "udf.js", "--step", "q.sql"]
    result = headrace.run("in.jsonl", "-", *steps, "--profile")
    result.expect(DEAD_LETTERS, "needs the whole record: udf.js:3:")
    assert result.records == [{"n": 20_000}]
    rows = {row[0]: row[1:] for row in map(str.split, result.stderr.splitlines()) if len(row) == 7}
    assert rows["udf.js:process"][:3] == ["40,000", "20,000", "1"]
    assert rows["q.sql"][:3] == ["20,000", "1", "0"]
    assert float(rows["udf.js:process"][3]) > 0
    assert float(rows["source"][5]) > 0
