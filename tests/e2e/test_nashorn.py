"""Functions written for Dataflow's Nashorn engine."""

import json
from pathlib import Path

import pytest

from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, Headrace, cases, split_lines, udf

# Each is a call of a java.lang.String method, with what OpenJDK 17 returned or that it threw.
FIXTURE = Path(__file__).parent / "fixtures/java_strings.jsonl"
JAVA_CALLS = [json.loads(line) for line in split_lines(FIXTURE.read_text())]

CALLER = """
function process(line) {
  var call = JSON.parse(line);
  try {
    return JSON.stringify({result: call.text[call.method].apply(call.text, call.arguments)});
  } catch (error) {
    return JSON.stringify({error: String(error)});
  }
}"""


@pytest.fixture(scope="module")
def outcomes(program, tmp_path_factory):
    headrace = Headrace(program, tmp_path_factory.mktemp("java"))
    return headrace.apply(CALLER, JAVA_CALLS, dialect="nashorn").expect(DONE).records


@pytest.mark.parametrize(
    "index",
    range(len(JAVA_CALLS)),
    ids=[f"{call['text']!r}.{call['method']}{call['arguments']}" for call in JAVA_CALLS],
)
def test_string_method_agrees_with_java(outcomes, index):
    call = JAVA_CALLS[index]
    if call.get("throws"):
        assert "error" in outcomes[index]
    else:
        assert outcomes[index] == {"result": call["result"]}


def test_java_methods_need_no_dialect(headrace):
    script = udf("return [r.s.contains('b'), r.s.equalsIgnoreCase('ABC'), r.s.hashCode()].join();")
    assert headrace.apply(script, [{"s": "abc"}]).expect(DONE).lines == ["true,true,96354"]


def test_java_methods_are_not_enumerable(headrace):
    script = udf("var keys = []; for (var key in 'ab') keys.push(key); return keys.join();")
    assert headrace.apply(script, ["{}"], dialect="nashorn").expect(DONE).lines == ["0,1"]


DIFFERENCES = {
    "a class": (r"'a.b c'.replaceAll('\\s+', '_')", "a.b_c", "a.b c"),
    "a dot": ("'a.b'.replaceAll('.', '-')", "---", "a-b"),
    "toLocaleString": ("(1234.5).toLocaleString()", "1234.5", "1,234.5"),
    "the number of arguments": ("String(arguments.length)", "1", "2"),
}


@pytest.mark.parametrize(**cases("expression, nashorn, standard", DIFFERENCES))
def test_dialects_differ(headrace, expression, nashorn, standard):
    for dialect, expected in [("nashorn", nashorn), ("standard", standard)]:
        result = headrace.apply(udf(f"return {expression};"), ["{}"], dialect=dialect)
        assert result.expect(DONE).lines == [expected]


@pytest.mark.parametrize("value", ["1", "0", "false", "r", "[text]", "new String(text)"])
def test_only_text_may_be_returned(headrace, value):
    result = headrace.apply(udf(f"return {value};"), ["{}"], dialect="nashorn")
    assert result.expect(DEAD_LETTERS, "UDF Function did not return a String").lines == []


@pytest.mark.parametrize("value", ["null", "undefined", "''"])
def test_nothing_drops(headrace, value):
    result = headrace.apply(udf(f"return {value};"), ["{}"], dialect="nashorn")
    assert result.expect(DONE).counts.dropped == 1


@pytest.mark.parametrize(
    "pattern", [r"'\\s+'", "'[0-9]{4}'", "'password=.*'", "'(?i)secret'", "'cat|dog'", "CARD"]
)
def test_regex_in_a_string_needs_a_dialect(headrace, pattern):
    script = udf(f"r.s = r.s.replaceAll({pattern}, '*');", r"var CARD = '\\d{16}';")
    result = headrace.apply(script, [{"s": "secret"}])
    assert result.expect(BAD_USAGE, "udf.js:3:", "nashorn", "standard").lines == []


@pytest.mark.parametrize("pattern", ["'-'", "'[REDACTED]'", "/-/g"])
def test_plain_replace_all_needs_no_dialect(headrace, pattern):
    script = udf(f"return r.s.replaceAll({pattern}, '');")
    [line] = headrace.apply(script, [{"s": "a-[REDACTED]"}]).expect(DONE).lines
    assert line == ("a-" if "REDACTED" in pattern else "a[REDACTED]")


JAVA_ACCESS = {
    "Java.type": "Java.type('java.util.UUID')",
    "java.util.UUID": "java.util.UUID.randomUUID()",
    "Packages": "new Packages.java.lang.String('a')",
    "load": "load('other.js')",
}


@pytest.mark.parametrize("dialect", [{}, {"dialect": "nashorn"}], ids=["unstated", "nashorn"])
@pytest.mark.parametrize("name", JAVA_ACCESS)
def test_java_access_is_named_at_load(headrace, name, dialect):
    result = headrace.apply(udf(f"if (r.rare) r.a = {JAVA_ACCESS[name]};"), ["{}"], **dialect)
    assert result.expect(BAD_USAGE, "udf.js:3:", name).lines == []


def test_own_variable_named_java_is_allowed(headrace):
    script = udf("var java = r.runtime; return java.version;")
    assert headrace.apply(script, [{"runtime": {"version": "17"}}]).expect(DONE).lines == ["17"]


@pytest.mark.parametrize(
    "pattern",
    [
        r"\p{InGreek}",
        r"\p{javaLowerCase}",
        r"(?U)\w",
        "a*+a",
        "(?>a*)a",
        "(?x) a",
        "a(?i)b",
        r"\Ga",
    ],
)
def test_java_regex_with_no_counterpart_is_an_error(headrace, pattern):
    call = {"text": "a", "method": "matches", "arguments": [pattern]}
    [outcome] = headrace.apply(CALLER, [call], dialect="nashorn").expect(DONE).records
    assert "a feature that JavaScript lacks" in outcome["error"]
