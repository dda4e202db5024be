"""`headrace test`."""

import json
from xml.etree import ElementTree

import pytest

from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, FAILED, cases, jsonl, udf
from tests.e2e.terminal import terminal

FILES = {
    "udf.js": udf(
        "if (r.drop) return;\n"
        "  if (r.bad) throw new Error('bad ' + r.bad);\n"
        "  if (r.twice) return [r, r];\n"
        "  if (r.now) r.now = Math.random();\n"
        "  r.team = context.properties.team;"
    ),
    "count.js": udf("r.n = ++n;", "var n = 0;"),
    "count.py": "seen = []\ndef f(r: dict):\n seen.append(r)\n return {'n': len(seen)}",
    "upper.js": "function process(text) { return text.toUpperCase(); }",
    "double.sql": "SELECT id * 2 AS id FROM src",
    "totals.sql": "SELECT k, sum(v::INT) AS total FROM src GROUP BY k",
    "parse.py": "seen = []\ndef parse(file):\n seen.append(1)\n yield {'n': len(seen)}",
    "parsed.yaml": """
source: {type: file, path: in.csv, parse: {type: python, path: parse.py}}
sink: {type: file, path: "-"}
""",
    "in.csv": "id;code\n1;007\n2;008\n",
    "pipeline.yaml": """
source: {type: file, path: "drop/*.csv.gz"}
steps: [{type: javascript, path: udf.js, properties: {team: ops}}]
sink: {type: delta, path: lake}
""",
    "routes.yaml": """
source: {type: file, path: in.csv}
sinks:
  - {type: file, path: all/}
  - {type: file, path: out/big.jsonl, when: id > 1}
""",
}


@pytest.fixture(autouse=True)
def project(headrace):
    for name, content in FILES.items():
        headrace.write(name, content)


def write_case(headrace, case, top="step: udf.js"):
    """`case` has ` | ` between its lines."""
    lines = case.replace(" | ", "\n    ")
    headrace.write("a.test.yaml", f"{top}\ncases:\n  - {lines}\n")


PASSING = {
    "order of keys": "input: {a: 1, b: 2} | output: {b: 2.0, a: 1}",
    "pasted JSON": 'input: {"a":{"b":[1,null,"\\u00e9"]}} | output: \'{"a":{"b":[1,null,"é"]}}\'',
    "long numbers": "input: {a: 0.12345678901234567890} | output: {a: 12345678901234567890e-20}",
    "what only looks like a number": "input: {a: 007, b: no} | output: {a: '007', b: 'no'}",
    "a property": "properties: {team: ops} | input: {} | output: {team: ops}",
    "a drop": "input: {drop: true} | dropped: true",
    "no output": "input: {drop: true} | output: []",
    "an error": "input: {bad: one} | error: bad one",
    "a mixture": "input: [{bad: 1}, {twice: 1}, {drop: 1}] | output: [{twice: 1}, {twice: 1}]"
    " | error: [bad 1] | dropped: 1",
    "an anchor": "properties: {team: x} | input: &a {id: 1, team: y} | output: {<<: *a, team: x}",
    "two anchors": "input: {<<: [{a: 1}, {a: 2, b: 2}], c: , d: ~}"
    " | output: {a: 1, b: 2, c: null, d: null}",
    "tags": "input: {a: !!str 1, b: !!int '2'} | output: {a: '1', b: 2}",
    "long numbers in any order": "ordered: false"
    " | input: [{a: 100000000000000000000000, b: 2}, {a: 1e23, b: 1}]"
    " | output: [{b: 1, a: 100000000000000000000000}, {b: 2, a: 1e23}]",
    "an ignored field": "ignore: now | input: {now: 1} | output: {}",
    "any order": "ordered: false | input: [{a: 1}, {a: 2}] | output: [{a: 2}, {a: 1}]",
    "plain text": 'step: upper.js | input: "a\\nb" | output: "A\\nB"',
    "two steps": "step: [double.sql, count.js] | input: {id: 2} | output: {id: 4, n: 1}",
    "a built-in": "step: flatten | input: {a: {b: 1}} | output: {a_b: 1}",
    "an option": "set: {steps.0.dialect: nashorn} | input: {twice: 1} | error: did not return",
    "groups": "step: totals.sql | input: [{k: b, v: 1}, {k: a, v: 2}, {k: b, v: 3}]"
    " | output: [{k: a, total: 2}, {k: b, total: 4}]",
    "what stops a run": "step: totals.sql | input: {k: a, v: x} | error: Could not convert",
    "raw bytes": 'format: csv | raw: "id\\r\\n5\\r\\n" | output: {id: 5}',
    "a file": "file: in.csv | step: double.sql | output: [{id: 2}, {id: 4}]",
    "several sinks": "pipeline: routes.yaml | read: 2 | ignore: code"
    " | sinks: {all/: [{id: 1}, {id: 2}], out/big.jsonl: {id: 2}}",
}


@pytest.mark.parametrize(**cases("case", PASSING))
def test_passing_case(headrace, case):
    write_case(headrace, case)
    headrace("test").expect(DONE, "1 passed, 0 failed")
    assert {path.name for path in headrace.folder.iterdir()} == {*FILES, "a.test.yaml"}


FAILING = {
    "a value": ("input: {a: {b: [1, 2]}} | output: {a: {b: [1, 3]}}", "a.b[1]: expected 3, got 2"),
    "a type": ("input: {a: 1} | output: {a: '1'}", 'a: expected "1", got 1'),
    "a null": ("input: {} | output: {a: null}", "a: missing, expected null"),
    "an odd key": ("input: {a.b: 1} | output: {}", '"a.b": unexpected 1'),
    "neighbours that a double confuses": (
        "input: {id: 9007199254740993} | output: {id: 9007199254740992}",
        "id: expected 9007199254740992, got 9007199254740993",
    ),
    "a drop": ("input: {drop: 1} | output: {drop: 1}", "the steps dropped 1 record"),
    "no drop": ("input: {} | dropped: 1", "expected 1 dropped, got 0"),
    "an error": ("input: {bad: 1} | output: {}", "unexpected error: udf.js:4:"),
    "another error": ("input: {bad: 1} | error: worse", "`worse`, got: udf.js:4:"),
    "no error": ("input: {} | error: bad", "and got none"),
    "the order": ("input: [{a: 1}, {a: 2}] | output: [{a: 2}, {a: 1}]", "output 1: a: expected 2"),
    "one too many": ("input: [{a: 1}, {a: 2}] | output: {a: 2}", 'unexpected output: {"a":1}'),
    "no expectation": ("input: {}", "--update"),
    "missing code": ("step: gone.js | input: {} | error: gone", "gone.js"),
    "a missing file": ("file: gone.csv | output: []", "gone.csv"),
    "no source": ("read: 1 | output: []", "source of its own"),
    "unnamed sinks": ("pipeline: routes.yaml | input: {id: 1} | output: []", "all, out/big.jsonl"),
    "what the sink rejects": (
        "step: upper.js | set: {sink.format: jsonl} | input: {a: true} | output: '{\"A\":TRUE}'",
        "unexpected error",
    ),
}


@pytest.mark.parametrize(**cases("case, mention", FAILING))
def test_failing_case(headrace, case, mention):
    write_case(headrace, case)
    report = headrace("test").expect(FAILED, "0 passed, 1 failed").stdout
    assert report.startswith("FAILED a.test.yaml:3: case 1\n")
    assert mention in report


MISTAKES = {
    "a misspelt key": (
        "input: {} | outptu: {}",
        ["a.test.yaml:4:5", "outptu: {}", "^", "`output`"],
    ),
    "no input": ("output: {}", ["a.test.yaml:3:5", "`input`"]),
    "two inputs": ("input: {} | raw: x", ["one of"]),
    "a repeated key": ("input: {} | input: {}", ["twice"]),
    "no space after a colon": ("input: {id:1}", ["a.test.yaml:3:13", "space"]),
    "a comma in a number": ("input: {n: 1,000 }", ["`000`", "comma"]),
    "a comma in text": ("input: {} | output: {say: hello, world}", ["`world`", "comma"]),
    "a repeated field": ("input: {} | output: {a: 2, a: 1}", ["a.test.yaml:4:20", "`a` twice"]),
    "an error that any would match": ("input: {bad: 1} | error: ''", ["part of the message"]),
    "an unquoted message": ("input: {} | error: Error: bad", ["a.test.yaml:4:", "quotes"]),
    "a bad count": ("input: {} | dropped: some", ["number"]),
    "an endless alias": ("input: &a {a: *a}", ["too deep"]),
}


@pytest.mark.parametrize(**cases("case, mentions", MISTAKES))
def test_mistake_in_a_test_file(headrace, case, mentions):
    write_case(headrace, case)
    headrace("test").expect(BAD_USAGE, *mentions)


def test_running_nothing_is_no_success(headrace):
    headrace("test").expect(BAD_USAGE, "*.test.yaml")
    headrace.write("a.test.yaml", "step: udf.js\n")
    headrace("test").expect(BAD_USAGE, "no `cases`")
    write_case(headrace, "input: {} | output: {}")
    headrace("test", "--only", "other").expect(BAD_USAGE, "`other`")


def test_raw_csv_goes_through_the_parser_that_a_run_uses(headrace):
    raws = ['id;note\r\n007;"a;\r\nb"\r\n8;x;extra\r\n', "\ufeffn,on\n1,true\n"]
    listed = "".join(f"  - raw: {json.dumps(raw)}\n" for raw in raws)
    headrace.write("a.test.yaml", f"pipeline: pipeline.yaml\ncases:\n{listed}")
    headrace("test", "--update").expect(DONE, "2 passed")
    assert not (headrace.folder / "lake").exists()
    for raw in raws:
        headrace.write("real.csv", raw)
        run = headrace.run("real.csv", "-", "--step", "udf.js", "--property", "team=ops")
        assert f"output: {json.dumps(run.records[0])}" in headrace.read("a.test.yaml")
    assert headrace.dead_letters()[0]["error"] in headrace.read("a.test.yaml")


def test_no_case_sees_the_globals_or_the_columns_of_another(headrace):
    headrace.write(
        "deep/a.test.yaml",
        """step: ../count.js
cases:
  - {input: [{}, {}], output: [{n: 1}, {n: 2}]}
  - {input: {}, output: {n: 1}}
  - {step: ../count.py, input: {}, output: {n: 1}}
  - {step: ../count.py, input: {}, output: {n: 1}}
  - {step: ../double.sql, input: {id: 1.5}, output: {id: 3}}
  - {step: ../double.sql, input: {id: 4503599627370497}, output: {id: 9007199254740994}}
  - {pipeline: ../parsed.yaml, raw: a, output: {n: 1}}
  - {pipeline: ../parsed.yaml, raw: b, output: {n: 1}}
""",
    )
    headrace("test").expect(DONE, "8 passed")


BEFORE_UPDATE = """# About the file
step: udf.js
cases:
- name: stale  # About the name
  output:
  - {a: 0}
  - {a: 0}
  input: {a: 1, s: "it's \\x7f\\t"}
  dropped: 3

# About the next case
- error: gone
  input: [{bad: "x: y"}, {drop: 1}]
- input: {a: 1}
  output: {a:   1}
-
  step: upper.js
  format: text
  raw: |
    it's
    # text
ignore: [z]"""

AFTER_UPDATE = """# About the file
step: udf.js
cases:
- name: stale  # About the name
  output: "{\\"a\\":1,\\"s\\":\\"it's \\x7f\\\\t\\"}"
  input: {a: 1, s: "it's \\x7f\\t"}

# About the next case
- error: 'Error: bad x: y'
  dropped: 1
  input: [{bad: "x: y"}, {drop: 1}]
- input: {a: 1}
  output: {a:   1}
-
  step: upper.js
  format: text
  raw: |
    it's
    # text
  output:
    - 'IT''S'
    - '# TEXT'
ignore: [z]
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_update_changes_only_what_was_wrong(headrace, line_end):
    headrace.write("a.test.yaml", BEFORE_UPDATE.replace("\n", line_end))
    report = headrace("test", "--update").expect(DONE, "4 passed").stdout
    assert report.count("UPDATED") == 3
    assert headrace.read("a.test.yaml") == AFTER_UPDATE.replace("\n", line_end)


IN_BRACES = {
    "{input: {a: 1}}": '{input: {a: 1}, output: {"a": 1}}',
    "{ output: [], input: [{}, {}], dropped: 1, }  # }": (
        "{ output: [{}, {}], input: [{}, {}], }  # }"
    ),
    "{name: Zoë's, input: {bad: 'a'', }'}, output: {}}": (
        "{name: Zoë's, input: {bad: 'a'', }'}, error: 'Error: bad a'', }'}"
    ),
    '{"input":{"drop":"\\"}"},"output":[1,2]}': '{"input":{"drop":"\\"}"},dropped: 1}',
    "{input: &a {drop: a#b}, # one, } | error: [a, | b] | }": (
        "{input: &a {drop: a#b}, # one, } | dropped: 1 | }"
    ),
    "{pipeline: routes.yaml, input: {id: 1}}": (
        "{pipeline: routes.yaml, input: {id: 1}, sinks: {'all': {\"id\": 1}, 'out/big.jsonl': []}}"
    ),
}


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_update_edits_cases_in_braces(headrace, start):
    write_case(headrace, "\n  - ".join([*IN_BRACES.values(), "input: {} | output: {}"]))
    expected = headrace.read("a.test.yaml")
    write_case(headrace, "\n  - ".join([*IN_BRACES, "input: {}"]), top=f"{start}step: udf.js")
    headrace("test", "--update").expect(DONE, "7 passed")
    assert headrace.read("a.test.yaml") == expected


def test_update_shows_a_field_that_is_never_the_same(headrace):
    write_case(headrace, "input: {now: 1}")
    assert "`ignore`" in headrace("test", "--update").expect(FAILED).stdout


@pytest.mark.parametrize(
    "case", ["input: {} | output: &a [] | ignore: *a", "step: gone.js | input: {}"]
)
def test_update_leaves_what_it_cannot_mend(headrace, case):
    write_case(headrace, case)
    before = headrace.read("a.test.yaml")
    assert headrace("test", "--update").status != DONE
    assert headrace.read("a.test.yaml") == before


def test_secrets_reach_no_report_and_no_test_file(headrace):
    write_case(headrace, "properties: {team: '${API_TOKEN}'} | input: {} | output: {team: x}")
    for flag in ["--json", "--junit=report.xml", "--update"]:
        result = headrace("test", flag, env={"API_TOKEN": "CANARY" * 30})
        assert "***" in result.stdout
        assert "CANARY" not in result.stdout + result.stderr
    assert result.status == DONE
    assert "CANARY" not in headrace.read("report.xml") + headrace.read("a.test.yaml")


def test_reports_keep_text_as_text(headrace):
    name = '<b a="1">&]]>\x1b[2J\uffff'
    write_case(headrace, f"name: {json.dumps(name)} | input: {{}} | output: {{a: <i>}}")
    headrace.append("a.test.yaml", "  - {input: {}, output: {}}\n")
    assert "\x1b" not in headrace("test", "--junit", "report.xml").expect(FAILED).stdout
    suite = ElementTree.parse(headrace.folder / "report.xml").getroot()[0]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite[0].get("name") == '<b a="1">&]]>\\x1b[2J\ufffd'
    assert suite[0][0].text == 'output: a: missing, expected "<i>"'
    listed = headrace("test", "--json").expect(FAILED).records
    assert [(case["name"], case["passed"]) for case in listed] == [(name, False), ("case 2", True)]


def test_cases_are_recorded_from_a_source(headrace):
    headrace("test", "udf.js", "--record", 1).expect(BAD_USAGE, "--from")
    headrace("test", "udf.js:process", "--record", 1, "--from", "in.csv").expect(DONE)
    assert headrace.read("udf.test.yaml") == (
        "step: 'udf.js:process'\n"
        "cases:\n"
        "  - name: 'recorded 1'\n"
        '    input: {"id": 1, "code": "007"}\n'
        '    output: {"id": 1, "code": "007"}\n'
    )
    headrace.write("more.jsonl", jsonl([{"drop": 1}, {"bad": 2}, {}]))
    headrace("test", "udf.test.yaml", "--record", 2, "--from", "more.jsonl").expect(DONE)
    headrace("test", "routes.yaml", "--record", 5).expect(DONE, "2 passed")
    headrace("test").expect(DONE, "5 passed")


@pytest.mark.parametrize(("source", "content"), [("a.jsonl", '{"bad": 7}'), ("a.csv", "bad\n7\n")])
@pytest.mark.parametrize("target", ["udf.js", "pipeline.yaml"])
def test_a_dead_letter_becomes_a_case(headrace, source, content, target):
    headrace.write(source, content)
    headrace("run", "pipeline.yaml", "--from", source).expect(DEAD_LETTERS)
    headrace("test", target, "--dead-letter", 2).expect(BAD_USAGE, "no dead letter 2")
    headrace("test", target, "--dead-letter", 1).expect(DONE, "1 passed")
    headrace.write("udf.js", udf("r.bad++;"))
    report = headrace("test", target).expect(FAILED).stdout
    assert "`Error: bad 7`" in report
    assert '{"bad":8}' in report


def test_watch_runs_again_on_every_save(headrace):
    write_case(headrace, "input: {} | output: {}")
    with terminal(headrace, "test", "--watch") as screen:
        assert "1 passed" in screen.read_until("waiting")
        headrace.write("udf.js", udf("r.a = 1;"))
        assert "a: unexpected 1" in screen.read_until("waiting")
        write_case(headrace, "input: {")
        assert "not valid YAML" in screen.read_until("waiting")
        write_case(headrace, "input: {} | output: {a: 1}")
        assert "1 passed" in screen.read_until("waiting")
