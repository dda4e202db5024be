"""`headrace diff`."""

import pytest

from tests.e2e.harness import BAD_USAGE, DONE, FAILED, cases, jsonl, numbered, set_step, udf

RECORDS = numbered(1, 10, user={"name": "Ann", "tags": ["a", "b"]}, big=9007199254740993)


def diff(headrace, body, *arguments, old="", source="in.jsonl", **options):
    headrace.write("in.jsonl", jsonl(RECORDS))
    headrace.write("old.js", udf(old))
    headrace.write("new.js", udf(body))
    return headrace("diff", "old.js", "new.js", "--from", source, *arguments, **options)


def fields(result):
    found = [each for each in result.records if each["kind"] == "field"]
    return {(each["field"], each["change"]): each["records"] for each in found}


CHANGES = {
    "none": ("r = {big: r.big, user: r.user, id: r.id};", {}),
    "added": ("if (r.id > 7) r.user.age = 3;", {("user.age", "added"): 3}),
    "renamed": ("r.n = r.id; delete r.id;", {("n", "added"): 10, ("id", "removed"): 10}),
    "retyped": ("r.id = '' + r.id;", {("id", "changed type"): 10}),
    "to null": ("r.user = null;", {("user", "changed"): 10}),
    "each item": ("r.user.tags = ['x', 'y'];", {("user.tags[]", "changed"): 10}),
    "a longer list": ("r.user.tags.push('\\\\', '\"]');", {("user.tags[]", "added"): 10}),
    "a rounded number": ("return text.replace('993', '992');", {("big", "changed"): 10}),
    "to text": ("return 'line';", {("(record)", "changed"): 10}),
    "fanned out": ("return [r, r];", {("(number of outputs)", "changed"): 10}),
    "fanned out and changed": (
        "r.big = 1; return [{other: 1}, r];",
        {("(number of outputs)", "changed"): 10, ("big", "changed"): 10},
    ),
}


@pytest.mark.parametrize(**cases("body, expected", CHANGES))
def test_changes_are_grouped_by_field(headrace, body, expected):
    assert fields(diff(headrace, body, "--json").expect(DONE)) == expected


def test_the_report(headrace):
    body = "if (r.id == 1) return; if (r.id == 2) r.a.b; r.user.name = 'Bo\\x9b';"
    result = diff(headrace, body, "--examples", 1, old="if (r.id == 10) throw 1;")
    assert [line[:56] for line in result.expect(FAILED).lines[:-1]] == [
        "newly dropped: 1 record",
        '  in.jsonl:1: {"id":1,"user":{"name":"Ann","tags":["a","',
        "new.js:3:45 newly failing: 1 record",
        '  in.jsonl:2: {"id":2,"user":{"name":"Ann","tags":["a","',
        "newly delivered: 1 record",
        '  in.jsonl:10: {"id":10,"user":{"name":"Bo\\u009b","tags"',
        "user.name changed: 7 records",
        '  in.jsonl:3: "Ann" -> "Bo\\u009b"',
        "10 records: 7 changed, 1 newly dropped, 1 newly failing,",
    ]
    assert result.lines[-1].startswith("time in the steps")


def test_a_forgotten_return_is_flagged(headrace):
    result = diff(headrace, "JSON.stringify(r); return;").expect(FAILED, "10 records newly dropped")
    assert "Is a `return` missing?" in result.stdout


SLOW = "for (const end = Date.now() + 60; Date.now() < end; );"
GATES = {
    "drops within a count": ("if (r.id < 3) return;", "--max-dropped 2", DONE),
    "drops over a share": ("if (r.id < 3) return;", "--max-dropped 19.5%", FAILED),
    "a failure": ("if (r.id < 3) throw 1;", "", FAILED),
    "failures within a share": ("if (r.id < 3) throw 1;", "--max-failing 20%", DONE),
    "any change": ("r.at = 1;", "--max-changed 0", FAILED),
    "an ignored change": ("r.user.tags[0] = 1;", "--max-changed 0 --ignore user.tags", DONE),
    "past the limit": ("if (r.id > 4) return;", "--limit 4", DONE),
    "no limit": ("if (r.id > 9) return;", "--limit 0", FAILED),
    "slower": (SLOW, "--max-slowdown 2", FAILED),
    "what the sink rejects": ("return 'line';", "--to out.jsonl", FAILED),
    "a new column": ("r.more = 1;", "--to delta:lake", DONE),
    "a new type in a file": ("r.id = 'x';", "--to out.parquet", DONE),
    "a new type in a folder": ("r.id = 'x';", "--to out/ --to-format parquet", FAILED),
    "the same, allowed": ("r.id = 'x';", "--to o/ --to-format parquet --allow-schema-change", DONE),
    "a replaced table": ("r.id = 'x';", "--to delta:lake --set sink.mode=overwrite", DONE),
    "fractions for Delta": ("r.id += 0.5;", "--to delta:lake", FAILED),
    "fractions for Hudi": ("r.id += 0.5;", "--to hudi:lake", FAILED),
    "fractions for Iceberg": ("r.id += 0.5;", "--to iceberg:lake", FAILED),
    "a lost key": ("delete r.id;", "--to delta:lake --key id", FAILED),
    "a bad threshold": ("", "--max-dropped few", BAD_USAGE),
    "a negative threshold": ("", "--max-dropped=-1", BAD_USAGE),
    "code that does not load": ("r = ;", "", BAD_USAGE),
}


@pytest.mark.parametrize(**cases("body, flags, status", GATES))
def test_exit_status(headrace, body, flags, status):
    diff(headrace, body, *flags.split()).expect(status, "refused: " if status == FAILED else "")
    assert {path.name for path in headrace.folder.iterdir()} == {"in.jsonl", "old.js", "new.js"}


def test_a_type_that_a_table_cannot_take_is_named(headrace):
    report = diff(headrace, "r.user.name = {first: 'Ann'};", "--to", "delta:lake").expect(FAILED)
    assert "schema: user.name goes from string to object, which lake cannot take" in report.stdout


def test_a_pipe_is_read_once_for_both(headrace):
    result = diff(headrace, "r.a = 1;", "--json", source="-", stdin=jsonl(RECORDS) + "{broken\n")
    assert fields(result.expect(DONE)) == {("a", "added"): 10}
    assert result.records[-1]["still_failing"] == 1


def test_nothing_to_compare_is_no_success(headrace):
    diff(headrace, "", source="-").expect(FAILED, "no records")
    diff(headrace, "throw 'now';", old="throw 1;").expect(FAILED, "nothing was compared", "now")
    headrace("diff", "old.js", "new.js").expect(BAD_USAGE, "--from")


def test_secrets_are_masked(headrace):
    for flags in [[], ["--json"]]:
        body = "r.id = context.properties.p;"
        env = {"API_TOKEN": "CANARY" * 30}
        result = diff(headrace, body, "--property", "p=${API_TOKEN}", *flags, env=env).expect(DONE)
        assert "***" in result.stdout
        assert "CANARY" not in result.stdout


def test_queries_on_all_the_rows_are_compared_in_any_order(headrace):
    headrace.write("in.csv", "k,v\na,1\nb,2\nb,3\nc,4\n")
    headrace.write("old.sql", "SELECT k, sum(v) AS total FROM src GROUP BY k ORDER BY k")
    headrace.write("new.sql", "SELECT k, max(v) AS total FROM src GROUP BY k ORDER BY k DESC")
    result = headrace("diff", "old.sql", "new.sql", "--from", "in.csv", "--json").expect(DONE)
    assert fields(result) == {("total", "changed"): 1}


TOTALS = "SELECT {} FROM src {} GROUP BY ALL"
RESULTS = {
    "a group goes": ("k, sum(v) AS t", "k, sum(v) + 1 AS t", "WHERE k > 0", (3, 1, 0)),
    "one goes and one comes": (
        "k, sum(v) AS t",
        "if(k = 0, 9, k) AS k, sum(v) + 1 AS t",
        "",
        (3, 1, 1),
    ),
    "the key is last": ("sum(v) AS t, k", "1000 - sum(v) AS t, k", "", (4, 0, 0)),
    "a key of two fields": ("sum(v) AS t, j, k", "-sum(v) AS t, j, k", "WHERE k > 0", (9, 3, 0)),
    "no key": ("sum(v) AS t", "max(v) AS t", "", (1, 0, 0)),
}


@pytest.mark.parametrize(**cases("old, new, where, counts", RESULTS))
def test_the_rows_of_a_result_pair_by_their_key(headrace, old, new, where, counts):
    headrace.write("in.jsonl", jsonl([{"k": v % 4, "j": v % 3, "v": v} for v in range(1, 25)]))
    headrace.write("old.sql", TOTALS.format(old, ""))
    headrace.write("new.sql", TOTALS.format(new, where))
    result = headrace("diff", "old.sql", "new.sql", "--from", "in.jsonl", "--json")
    summary = result.expect(FAILED if counts[1] else DONE).records[-1]
    assert (summary["changed"], summary["newly_dropped"], summary["newly_delivered"]) == counts
    assert fields(result) == {("t", "changed"): counts[0]}


@pytest.mark.parametrize(("where", "status"), [("", FAILED), ("WHERE id <> 2", DONE)])
def test_a_drop_before_an_aggregate_counts_if_it_changes_the_result(headrace, where, status):
    headrace.write("total.sql", TOTALS.format("sum(id) AS total", where))
    result = diff(headrace, "if (r.id == 2) return;", "--step", "total.sql").expect(status)
    assert ("newly dropped: 1 record\n  in.jsonl:2: " in result.stdout) == (status == FAILED)


def test_an_endless_loop_stops_it_early(headrace):
    result = diff(headrace, "for (;;);", *set_step(timeout="200ms"))
    result.expect(FAILED, "the new version", "time limit on 3 records", "--max-timeouts")


@pytest.mark.parametrize(("slow", "flags"), [(2, []), (4, ["--max-timeouts", 4])])
def test_a_few_time_outs_are_failures_like_any_other(headrace, slow, flags):
    flags = [*flags, "--to", "out.parquet", *set_step(timeout="200ms")]
    result = diff(headrace, f"while (r.id <= {slow});", *flags)
    result.expect(FAILED, f"{slow} records newly failing")


def test_two_languages_over_many_batches(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 50_000)))
    headrace.write("old.js", udf("if (r.id % 2) return; r.id *= 2;"))
    headrace.write("new.sql", "SELECT id * 2 + (id = 49998)::INT AS id FROM src WHERE id % 2 = 0")
    result = headrace("diff", "old.js", "new.sql", "--from", "in.jsonl", "--json").expect(DONE)
    assert result.records[0]["examples"] == [
        {"origin": "in.jsonl:49998", "before": "99996", "after": "99997"}
    ]


ROWWISE = """
steps: [{type: python, path: new.py, rowwise: true}]
sink: {type: file, path: "-"}
"""


def test_code_on_frames_is_compared_without_its_origins(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 9)))
    headrace.write("old.js", udf("if (r.id < 4) return;"))
    headrace.write("new.py", "import pyarrow as pa\ndef f(rows: pa.Table): return rows.slice(3)")
    headrace.write("new.yaml", ROWWISE)
    command = ["diff", "old.js", "new.yaml", "--from", "in.jsonl", "--max-changed", 0]
    assert "9 records: 0 changed, 0 newly dropped" in headrace(*command).expect(DONE).stdout


def test_rows_are_judged_by_the_table_that_is_there(headrace):
    headrace.write("first.jsonl", '{"id": 0, "more": 1}')
    headrace.run("first.jsonl", "delta:lake").expect(DONE)
    result = diff(headrace, "r.more = 'many';", "--to", "delta:lake")
    result.expect(FAILED, "10 records newly failing")
