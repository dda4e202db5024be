"""What a function is given, what it may return, and the world that it runs in."""

import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    Counts,
    cases,
    jsonl,
    numbered,
    set_step,
    udf,
)


def returning(expression):
    return f"function process(text, context) {{ return {expression}; }}"


RETURNS = {
    "text": ("'plain text'", ["plain text"]),
    "the input": ("text", ['{"id": 1}']),
    "a concatenation": ("text + '!'", ['{"id": 1}!']),
    "null": ("null", []),
    "undefined": ("undefined", []),
    "empty text": ("''", []),
    "an empty list": ("[]", []),
    "a list": ("['a', 'b', 'c']", ["a", "b", "c"]),
    "a list with gaps": ("['a', null, '', undefined, 'b']", ["a", "b"]),
    "an object": ("{a: [1]}", ['{"a":[1]}']),
    "a list of objects": ("[{a: 1}, {a: 2}]", ['{"a":1}', '{"a":2}']),
    "a promise": ("Promise.resolve('later')", ["later"]),
    "epoch milliseconds": ("JSON.stringify({ms: 1700000000123})", ['{"ms":1700000000123}']),
}


@pytest.mark.parametrize(**cases("expression, lines", RETURNS))
def test_return_value(headrace, expression, lines):
    result = headrace.apply(returning(expression), ['{"id": 1}']).expect(DONE)
    assert result.lines == lines
    assert result.counts == Counts(1, len(lines), dropped=0 if lines else 1)


FAILURES = {
    "an error": ("throw new Error('no good');", "Error: no good"),
    "text": ("throw 'bare text';", "bare text"),
    "an object": ("throw {code: 42};", "42"),
    "null": ("throw null;", "null"),
    "an unprintable value": ("throw new Proxy({}, {get() { throw 1; }});", ""),
    "a missing field": ("r.a.b = 1;", "TypeError"),
    "a cycle": ("r.self = r;", "circular"),
    "a number returned": ("return 1;", "number"),
    "a boolean returned": ("return true;", "boolean"),
    "a rejected promise": ("return Promise.reject(new Error('refused'));", "refused"),
    "a promise that never settles": ("return new Promise(() => {});", "promise"),
}


@pytest.mark.parametrize(**cases("statement, error", FAILURES))
def test_failure_costs_one_record(headrace, statement, error):
    result = headrace.apply(udf(f"if (r.id === 2) {{ {statement} }}"), numbered(1, 3))
    assert result.expect(DEAD_LETTERS).records == [{"id": 1}, {"id": 3}]
    [letter] = headrace.dead_letters()
    assert letter["original"] == '{"id":2}'
    assert letter["error"]
    assert error in letter["error"]


def test_returning_nothing_filters(headrace):
    headrace.write("udf.js", udf("if (r.id === 1) return null; if (r.id === 2) return;"))
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    assert headrace.run("in.jsonl", "out/", "--step", "udf.js").counts == Counts(3, 1, dropped=2)
    assert headrace.run("in.jsonl", "out/", "--step", "udf.js").counts == Counts(0, 0)
    assert headrace.ids("out") == [3]


def test_dropping_everything_is_announced(headrace):
    result = headrace.apply("function process(text) {}", numbered(1, 3))
    result.expect(DONE, "WARNING", "dropped every record")


@pytest.mark.parametrize("fast_path", [True, False])
def test_untouched_values_are_unchanged_in_any_locale(headrace, fast_path):
    line = '{"a":null,"b":[],"c":{},"s":"Zoë 東京 😀","t":"2026-03-01T00:00:00.123456Z"}'
    headrace.write("udf.js", udf("r.size = r.s.length + 'é';"))
    result = headrace.run(
        *("-", "-", "--step", "udf.js", *set_step(fast_path=fast_path)),
        stdin=line,
        env={"LANG": "C", "LC_ALL": "C"},
    )
    assert result.expect(DONE).lines == [line[:-1] + ',"size":"9é"}']


EXPRESSIONS = {
    "modern syntax": ("(() => { const {a} = {a: null}; let b = a?.b ?? 'x'; return b; })()", "x"),
    "sloppy mode": ("(undeclared = 010, String(undeclared))", "8"),
    "toLocaleString": (
        "new Date(0).toLocaleString('en-GB', {timeZone: 'Asia/Tokyo'})",
        "01/01/1970, 09:00:00",
    ),
    "DateTimeFormat": (
        "new Intl.DateTimeFormat('ja', {timeZone: 'Asia/Tokyo', timeStyle: 'short'}).format(0)",
        "9:00",
    ),
    "NumberFormat": ("new Intl.NumberFormat('de').format(1234.5)", "1.234,5"),
    "Collator": ("['z', 'ä', 'a'].sort(new Intl.Collator('sv').compare).join('')", "azä"),
    "an unknown zone can be caught": (
        "(() => { try { new Date(0).toLocaleString('en', {timeZone: 'Mars/Olympus'}); }"
        " catch (error) { return error.name; } })()",
        "RangeError",
    ),
    "the default zone": ("new Date(2026, 0, 1).toISOString()", "2026-01-01T00:00:00.000Z"),
    "the default locale": ("(1234.5).toLocaleString()", "1,234.5"),
}


@pytest.mark.parametrize(**cases("expression, expected", EXPRESSIONS))
def test_language_on_a_foreign_machine(headrace, expression, expected):
    headrace.write("udf.js", returning(expression))
    foreign = {"TZ": "Pacific/Auckland", "LC_ALL": "de_DE.UTF-8", "LANG": "de_DE.UTF-8"}
    result = headrace.run("-", "-", "--step", "udf.js", stdin="{}", env=foreign)
    assert result.expect(DONE).lines == [expected]


@pytest.mark.parametrize("log", ["console.log", "console.error", "console.warn", "print"])
def test_logs_go_to_standard_error(headrace, log):
    script = udf(f"{log}('saw', r.id, {{a: [1]}});", prelude=f"{log}('loaded');")
    result = headrace.apply(script, numbered(1, 2), "--threads", 3)
    result.expect(DONE, 'saw 1 {"a":[1]}', 'saw 2 {"a":[1]}')
    assert result.records == numbered(1, 2)
    assert result.stderr.count("loaded") == 1


def test_logging_a_record_shows_all_of_it(headrace):
    result = headrace.apply(udf("r.a = 2; console.log(r);"), [{"a": 1, "untouched": "here"}])
    result.expect(DONE, '{"a":2,"untouched":"here"}')


def test_properties(headrace):
    result = headrace.apply(
        returning("JSON.stringify(context.properties)"),
        ["{}"],
        *("--property", "zip=007", "--property", "a.b=x=y, z", "--property", "empty="),
        *("--set", "steps.0.properties.city=Zürich"),
    )
    expected = {"zip": "007", "a.b": "x=y, z", "empty": "", "city": "Zürich"}
    assert result.expect(DONE).records == [expected]


@pytest.mark.parametrize("fast_path", [True, False])
def test_stack_has_only_the_users_lines(headrace, fast_path):
    script = """\
function check(r) {
  if (r.id === 2) throw new RangeError("bad id");
}
function process(text) {
  check(JSON.parse(text));
  return text;
}"""
    result = headrace.apply(script, numbered(1, 2), fast_path=fast_path)
    result.expect(DEAD_LETTERS, "in.jsonl:2", "udf.js:2:", "bad id")
    [letter] = headrace.dead_letters()
    assert (letter["file"], letter["line"]) == ("udf.js", 2)
    inner, outer = letter["stack"].splitlines()
    assert "check (udf.js:2:" in inner
    assert "process (udf.js:5:" in outer


def test_malformed_record_points_at_the_parse(headrace):
    result = headrace.apply(udf("r.a = 1;"), ['{"b":tru}', "{}"])
    assert result.expect(DEAD_LETTERS).records == [{"a": 1}]
    [letter] = headrace.dead_letters()
    assert "SyntaxError" in letter["error"]
    assert (letter["file"], letter["line"]) == ("udf.js", 2)


def test_glob_of_scripts_shares_one_scope(headrace):
    headrace.write("udf/2-main.js", udf("r.order = order + label(r);", "order += 'b';"))
    headrace.write(
        "udf/1-library.js",
        "var order = 'a';\nfunction label(r) {\n  return r.name.toUpperCase();\n}",
    )
    headrace.write("udf/notes.txt", "not JavaScript at all")
    result = headrace.run("-", "-", "--step", "udf/*:process", stdin='{"name":"x"}\n{}\n')
    assert result.expect(DEAD_LETTERS).records == [{"name": "x", "order": "abX"}]
    [letter] = headrace.dead_letters()
    assert (letter["file"], letter["line"]) == ("udf/1-library.js", 3)


ENTRY_POINTS = {
    "the only function": "function shout(text) { return 'ok'; }",
    "process among others": "function a() {}\nfunction process(text) { return 'ok'; }",
    "an arrow function": "const process = (text) => 'ok';",
    "an async function": "async function process(text) { return await 'ok'; }",
    "strict mode": "'use strict';\nfunction process(text) { return 'ok'; }",
    "saved by Notepad": "\ufefffunction process(text) {\r\n  return 'ok';\r\n}\r\n",
    "saved as UTF-16": "function process(text) { return 'ok'; }".encode("utf-16"),
}


@pytest.mark.parametrize(**cases("script", ENTRY_POINTS))
def test_obvious_entry_point(headrace, script):
    headrace.write("udf.js", script)
    assert headrace.run("-", "-", "--step", "udf.js", stdin="{}").expect(DONE).lines == ["ok"]


REFUSALS = {
    "a syntax error": ("function process(text) {\n  return (;\n}", "udf.js", ["udf.js:2:11"]),
    "a throw at load": (udf("", "throw new Error('early');"), "udf.js", ["udf.js:6", "early"]),
    "a misspelt name": (udf(""), "udf.js:proces", ["`proces`", "`process`"]),
    "no obvious choice": ("function one(t) {}\nfunction two(t) {}", "udf.js", ["one", "two"]),
    "not a function": ("var process = 1;", "udf.js:process", ["process"]),
    "an empty file": ("", "udf.js", ["udf.js"]),
    "a missing file": ("", "other.js", ["other.js"]),
    "a glob with no match": ("", "lib/*.js:process", ["lib/*.js"]),
}


@pytest.mark.parametrize(**cases("script, step, mentions", REFUSALS))
def test_refused_before_data_moves(headrace, script, step, mentions):
    headrace.write("udf.js", script)
    headrace.run("-", "out.jsonl", "--step", step, stdin="{}").expect(BAD_USAGE, *mentions)
    assert not (headrace.folder / "out.jsonl").exists()


def test_steps_run_in_order(headrace):
    headrace.write("twice.js", returning("[text + 'a', text + 'b']"))
    result = headrace.apply(returning("text + '-'"), [1, 2], "--step", "twice.js")
    assert result.expect(DONE).lines == ["1-a", "1-b", "2-a", "2-b"]
    assert result.counts == Counts(2, 4)


@pytest.mark.parametrize("thrown", ["new Retry('busy')", "Retry"])
def test_retry_succeeds_in_place(headrace, thrown):
    script = udf(f"if (r.id === 2 && ++tries < 3) throw {thrown};", "var tries = 0;")
    assert headrace.apply(script, numbered(1, 3)).expect(DONE).records == numbered(1, 3)


@pytest.mark.parametrize("retries", [0, 2])
def test_retry_gives_up(headrace, retries):
    script = udf("if (r.id === 2) { print('attempt'); throw new Retry('busy'); }")
    result = headrace.apply(script, numbered(1, 3), retries=retries).expect(DEAD_LETTERS)
    assert result.records == [{"id": 1}, {"id": 3}]
    assert result.stderr.count("] attempt") == retries + 1
    [letter] = headrace.dead_letters()
    assert "busy" in letter["error"]


# Several batches, so that code wrongly run in parallel would show it.
PADDED = numbered(1, 6000, pad="x" * 1500)
STATEFUL = {
    "a counter": ("return String(++count);", "var count = 0;", range(1, 6001)),
    "an undeclared counter": (
        "count = typeof count === 'number' ? count + 1 : 1; return String(count);",
        "",
        range(1, 6001),
    ),
    "a seen set": (
        "if (seen.has(r.id % 7)) return; seen.add(r.id % 7); return String(r.id);",
        "const seen = new Set();",
        range(1, 8),
    ),
    "a global regex": (
        "return X.test('xxxxxx') ? null : String(r.id);",
        "var X = /x/g;",
        range(7, 6001, 7),
    ),
    "a closure": (
        "return String(next());",
        "var next = (function () { var n = 0; return function () { return ++n; }; })();",
        range(1, 6001),
    ),
    "the previous record": (
        "var before = last; last = r; return before && String(before.id);",
        "var last;",
        range(1, 6000),
    ),
}


@pytest.mark.parametrize(**cases("body, prelude, expected", STATEFUL))
def test_state_is_shared_by_all_records(headrace, body, prelude, expected):
    result = headrace.apply(udf(body, prelude), PADDED, "--threads", 4)
    assert result.expect(DONE).records == list(expected)


def test_cache_declared_stateless_keeps_the_order(headrace):
    script = udf("return cache[r.id] ??= String(r.id);", "var cache = {};")
    result = headrace.apply(script, PADDED, "--threads", 4, stateless=True)
    assert result.expect(DONE).records == list(range(1, 6001))
