"""Bad code and oversized records each cost one record."""

import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    SANITIZED,
    Counts,
    cases,
    numbered,
    udf,
)

MIB = 1 << 20
SHORT_TIME = "5s" if SANITIZED else "1s"

LOOP = "for (;;) {}"
HEAP = "for (var kept = [];;) kept.push(new Array(100000).fill(1.5));"
BUFFERS = "for (var kept = [];;) kept.push(new Uint8Array(1 << 24).fill(1));"
OVERFLOW = "(function deeper() { deeper(); deeper(); })();"


def on_ids(statements):
    return udf(" ".join(f"if (r.id === {id}) {{ {code} }}" for id, code in statements.items()))


@pytest.mark.parametrize(
    "limits",
    [
        pytest.param({"timeout": SHORT_TIME, "memory_limit": "64MiB"}, id="low"),
        pytest.param({}, id="defaults", marks=pytest.mark.slow),
    ],
)
def test_every_kind_of_bad_code_in_one_input(headrace, limits):
    bad = {2: LOOP, 4: HEAP, 5: OVERFLOW, 7: "throw new Error('thrown');", 9: BUFFERS}
    result = headrace.apply(on_ids(bad), numbered(1, 10), **limits).expect(DEAD_LETTERS)
    assert [record["id"] for record in result.records] == [1, 3, 6, 8, 10]
    assert result.counts == Counts(10, 5, dead=5)
    letters = headrace.dead_letters()
    assert [letter["origin"]["line"] for letter in letters] == list(bad)
    causes = ["time limit", "memory limit", "call stack", "thrown", "memory limit"]
    for letter, cause in zip(letters, causes, strict=True):
        assert cause in letter["error"]


ENDLESS = {
    "a loop that catches": "for (;;) { try { for (;;) {} } catch (error) {} }",
    "a backtracking regex": r"/^(a+)+\1$/.test('a'.repeat(80) + '!');",
    "a chain of promises": "return (async function () { for (;;) await 0; })();",
    "a loop in toJSON": "r.a = {toJSON() { for (;;) {} }};",
    "a loop in what is thrown": "var e = Error(); e.toString = () => { for (;;) {} }; throw e;",
}


@pytest.mark.parametrize(**cases("code", ENDLESS))
def test_time_limit(headrace, code):
    timeout = "5s" if SANITIZED else "400ms"
    result = headrace.apply(on_ids({2: code}), numbered(1, 3), timeout=timeout)
    assert result.expect(DEAD_LETTERS, "time limit").records == [{"id": 1}, {"id": 3}]


GREEDY = {
    "one large buffer": "r.size = new Uint8Array(1 << 29).fill(1).length;",
    "a growing string": "for (var s = 'x';; s.indexOf('y')) s += s;",
    "a growing map": "for (var map = new Map(), i = 0;; i++) map.set(i, {i});",
    "resizable buffers": "for (var kept = [];;) { var b = new ArrayBuffer(0, {maxByteLength: 1e8});"
    " b.resize(1e8); kept.push(new Uint8Array(b).fill(1)); }",
}


@pytest.mark.parametrize(**cases("code", GREEDY))
def test_memory_limit(headrace, code):
    result = headrace.apply(on_ids({2: code}), numbered(1, 3), memory_limit="64MiB", timeout="60s")
    assert result.expect(DEAD_LETTERS, "memory limit").records == [{"id": 1}, {"id": 3}]


def test_time_limit_is_for_each_record(headrace):
    script = udf("for (var end = Date.now() + 50; Date.now() < end;) {}")
    result = headrace.apply(script, numbered(1, 30), timeout="1s")
    assert result.expect(DONE).records == numbered(1, 30)


def test_garbage_does_not_count_as_memory(headrace):
    script = udf("new Uint8Array(1 << 23).fill(1);")
    result = headrace.apply(script, numbered(1, 50), memory_limit="64MiB")
    assert result.expect(DONE).records == numbered(1, 50)


AT_LOAD = {
    "a loop": (LOOP, {"load_timeout": SHORT_TIME}, "load_timeout"),
    "the heap": (HEAP, {"memory_limit": "64MiB"}, "memory_limit"),
    "buffers": (BUFFERS, {"memory_limit": "64MiB"}, "memory_limit"),
    "the stack": (OVERFLOW, {}, "call stack"),
}


@pytest.mark.parametrize(**cases("code, limits, mention", AT_LOAD))
def test_limit_at_load(headrace, code, limits, mention):
    result = headrace.apply(udf("", code), numbered(1, 3), **limits)
    assert result.expect(BAD_USAGE, "udf.js", mention).lines == []
    assert headrace.dead_letters() == []


def of_size(size):
    return '{"s":"' + "x" * (size - 8) + '"}'


def is_same(a, b):
    """Keeps pytest from printing or comparing 64 MiB line by line."""
    return a == b


@pytest.mark.parametrize("fast_path", [True, False])
def test_record_at_the_size_limit(headrace, fast_path):
    lines = ["{}", of_size(64 * MIB), "{}"]
    result = headrace.apply(udf("delete r.x;"), lines, fast_path=fast_path, timeout="60s")
    (headrace.folder / "in.jsonl").unlink()
    assert is_same(result.expect(DONE).lines, lines)


@pytest.mark.parametrize("size", [64 * MIB + 1, 70 * MIB])
def test_record_over_the_size_limit(headrace, size):
    result = headrace.apply(udf(""), ['{"id":1}', of_size(size), '{"id":3}'])
    (headrace.folder / "in.jsonl").unlink()
    assert result.expect(DEAD_LETTERS).records == [{"id": 1}, {"id": 3}]
    [letter] = headrace.dead_letters()
    assert "64 MiB" in letter["error"]
    assert letter["origin"]["line"] == 2
    assert is_same(headrace("dead-letters", "export").lines, [of_size(size)])


@pytest.mark.parametrize("fast_path", [True, False])
def test_output_over_the_size_limit(headrace, fast_path):
    script = on_ids({2: f"r.s = 'x'.repeat({64 * MIB});"})
    result = headrace.apply(script, numbered(1, 3), fast_path=fast_path, timeout="60s")
    assert result.counts == Counts(3, 2, dead=1)
    assert result.expect(DEAD_LETTERS, "64 MiB").records == [{"id": 1}, {"id": 3}]


def test_large_record_that_fails_is_kept_whole(headrace):
    headrace.apply("function process() { throw 'no'; }", [of_size(64 * MIB)]).expect(DEAD_LETTERS)
    (headrace.folder / "in.jsonl").unlink()
    assert is_same(headrace("dead-letters", "export").lines, [of_size(64 * MIB)])


def nested(levels):
    return '{"a":' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


PATHS = {
    "no step": [],
    "fast": ["--step", "udf.js"],
    "plain": ["--step", "udf.js", "--set", "steps.0.fast_path=false"],
}


@pytest.mark.parametrize("sink", ["out.jsonl", "out.txt"])
@pytest.mark.parametrize(**cases("step", PATHS))
def test_nesting_limit(headrace, step, sink):
    headrace.write("udf.js", udf("delete r.x;"))
    headrace.write("in.jsonl", "\n".join([nested(1000), nested(1001), nested(200_000), "{}"]))
    result = headrace.run("in.jsonl", sink, *step)
    assert result.counts == Counts(4, 2, dead=2)
    assert headrace.read(sink) == nested(1000) + "\n{}\n"
    assert ["1,000" in letter["error"] for letter in headrace.dead_letters()] == [True, True]


@pytest.mark.parametrize("fast_path", [True, False])
def test_output_over_the_nesting_limit(headrace, fast_path):
    script = udf("r.a = []; for (var i = 2; i < r.levels; i++) r.a = [r.a];")
    records = [{"levels": 1000}, {"levels": 1001}]
    result = headrace.apply(script, records, "--to-format", "jsonl", fast_path=fast_path)
    assert result.counts == Counts(2, 1, dead=1)
    result.expect(DEAD_LETTERS, "1,000")
