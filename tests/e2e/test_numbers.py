"""Numbers that a double cannot hold keep their digits, on both paths."""

import pytest

from tests.e2e.harness import DEAD_LETTERS, DONE, cases, udf

pytestmark = pytest.mark.parametrize("fast_path", [True, False], ids=["fast", "plain"])

# JavaScript sees BIG as ROUNDED, and both twins as one number.
BIG, ROUNDED = "9007199254740993", "9007199254740992"
TWIN, OTHER_TWIN = "12345678901234567890", "12345678901234567891"
DECIMAL = "0.12345678901234567890123"
LONG_NUMBERS = [BIG, f"-{BIG}", "18446744073709551615", "1" + "0" * 40 + "1", DECIMAL, "1e999"]


def spell(text):
    for name, digits in [("BIG", BIG), ("OTHER", OTHER_TWIN), ("TWIN", TWIN), ("DEC", DECIMAL)]:
        text = text.replace(name, digits)
    return text


@pytest.mark.parametrize("mode", ["number", "bigint", "string"])
@pytest.mark.parametrize(
    "body",
    ["r.x = 1;", "r.x = r.n && r.deep.list[0] ? 1 : 0;", "for (var k in r) r[k]; r.x = 1;"],
    ids=["untouched", "read", "walked"],
)
def test_left_in_place(headrace, fast_path, mode, body):
    lines = [f'{{"n":{digits},"deep":{{"list":[{digits}]}}}}' for digits in LONG_NUMBERS]
    result = headrace.apply(udf(body), lines, fast_path=fast_path, big_numbers=mode)
    assert result.expect(DONE).lines == [line[:-1] + ',"x":1}' for line in lines]


@pytest.mark.parametrize(
    ("mode", "seen"),
    [("number", f"number {ROUNDED}"), ("bigint", f"bigint {BIG}"), ("string", f"string {BIG}")],
)
def test_what_the_code_sees(headrace, fast_path, mode, seen):
    lines = [f'{{"n":{BIG}}}', '{"n":9007199254740991}', '{"n":0.1}']
    script = udf("return typeof r.n + ' ' + r.n;")
    result = headrace.apply(script, lines, fast_path=fast_path, big_numbers=mode)
    assert result.expect(DONE).lines == [seen, "number 9007199254740991", "number 0.1"]


ONE = '{"n":BIG}'
TWINS = '{"a":TWIN,"b":OTHER}'
AS_NUMBER = {
    "copied": ("r.m = r.n;", ONE, '{"n":BIG,"m":BIG}'),
    "renamed": ("r.m = r.n; delete r.n;", ONE, '{"m":BIG}'),
    "assigned to itself": ("r.n = r.n;", ONE, ONE),
    "into a new object": ("r = {ids: [r.n]};", ONE, '{"ids":[BIG]}'),
    "into a returned object": ("return {id: r.n};", ONE, '{"id":BIG}'),
    "into a list of outputs": ("return [{a: r.n}];", ONE, '{"a":BIG}'),
    "spread": ("r = {...r, x: 1};", ONE, '{"n":BIG,"x":1}'),
    "Object.assign": ("r = Object.assign({}, r);", ONE, ONE),
    "cloned as text": ("r = JSON.parse(JSON.stringify(r));", ONE, ONE),
    "a decimal copied": ("r.m = r.n;", '{"n":DEC}', '{"n":DEC,"m":DEC}'),
    "overwritten": ("r.n = 5;", ONE, '{"n":5}'),
    "computed": ("r.n = r.n * 2;", ONE, '{"n":18014398509481984}'),
    "a list reversed": ("r.reverse();", "[BIG,1,TWIN]", "[TWIN,1,BIG]"),
    "a list filtered": ("r = r.filter(n => n > 1);", "[1,BIG]", "[BIG]"),
    "a bare number": ("", "BIG", "BIG"),
    "twins in place": ("r.same = r.a === r.b;", TWINS, '{"a":TWIN,"b":OTHER,"same":true}'),
    "twins, of which one is read": ("r.c = r.b;", TWINS, '{"a":TWIN,"b":OTHER,"c":OTHER}'),
    "twins moved with their holder": ("r = {old: r};", TWINS, '{"old":{"a":TWIN,"b":OTHER}}'),
    "beside its own rounding": (
        "r.x = r.n > 0 && r.m > 0;",
        f'{{"n":BIG,"m":{ROUNDED}}}',
        f'{{"n":BIG,"m":{ROUNDED},"x":true}}',
    ),
    "its rounding copied": (
        "r.c = r.m;",
        f'{{"n":BIG,"m":{ROUNDED}}}',
        f'{{"n":BIG,"m":{ROUNDED},"c":{ROUNDED}}}',
    ),
    "nested JSON.parse": ("r.s = JSON.parse(r.s);", r'{"s":"{\"n\":BIG}"}', '{"s":{"n":BIG}}'),
    "nested JSON.stringify": ("r.o = JSON.stringify(r.o);", '{"o":[BIG]}', '{"o":"[BIG]"}'),
    "a reviver": (
        "r = JSON.parse(text, (key, value) => key === 's' ? 'x' : value);",
        '{"n":BIG,"s":1}',
        '{"n":BIG,"s":"x"}',
    ),
    "a reviver that replaces it": (
        "r = JSON.parse(text, (key, value) => key === 'n' ? 0 : value);",
        ONE,
        '{"n":0}',
    ),
    "a replacer": (
        "return JSON.stringify(r, (key, value) => key === 'a' ? undefined : value);",
        TWINS,
        '{"b":OTHER}',
    ),
    "a list of keys": ("return JSON.stringify(r, ['b']);", TWINS, '{"b":OTHER}'),
    "indented": ("return JSON.stringify(r, null, 2);", ONE, ONE),
    "frozen": ("Object.freeze(r); r.n = 1;", ONE, ONE),
    "short numbers are spelt as by V8": (
        "r.x = 1;",
        '{"a":1.0,"b":1e3,"c":1.50,"n":BIG}',
        '{"a":1,"b":1000,"c":1.5,"n":BIG,"x":1}',
    ),
}


@pytest.mark.parametrize(**cases("body, line, expected", AS_NUMBER))
def test_as_number(headrace, fast_path, body, line, expected):
    result = headrace.apply(udf(body), [spell(line)], fast_path=fast_path)
    assert result.expect(DONE).lines == [spell(expected)]


EXACT = {
    "bigint arithmetic": ("bigint", "r.n += 2n;", ONE, '{"n":9007199254740995}'),
    "bigint twins swapped": ("bigint", "[r.a, r.b] = [r.b, r.a];", TWINS, '{"a":OTHER,"b":TWIN}'),
    "bigint and a decimal": ("bigint", "r.m = r.n;", '{"n":DEC}', '{"n":DEC,"m":DEC}'),
    "bigint nested": ("bigint", "return typeof JSON.parse(r.s);", '{"s":"BIG"}', "bigint"),
    "string in text": ("string", "r.k = 'id-' + r.n;", ONE, '{"n":BIG,"k":"id-BIG"}'),
    "string spread": ("string", "r = {...r};", TWINS, TWINS),
    "string of a decimal": ("string", "return r.n;", '{"n":DEC}', "DEC"),
    "string beside real text": (
        "string",
        "r.x = r.n === r.s;",
        '{"n":BIG,"s":"BIG"}',
        '{"n":BIG,"s":"BIG","x":true}',
    ),
    "string beside real text of the same name": (
        "string",
        "r.x = r.n === r.o.n;",
        '{"n":BIG,"o":{"n":"BIG"}}',
        '{"n":BIG,"o":{"n":"BIG"},"x":true}',
    ),
}


@pytest.mark.parametrize(**cases("mode, body, line, expected", EXACT))
def test_exact_modes(headrace, fast_path, mode, body, line, expected):
    result = headrace.apply(udf(body), [spell(line)], fast_path=fast_path, big_numbers=mode)
    assert result.expect(DONE).lines == [spell(expected)]


def test_copy_of_one_of_two_twins_is_a_dead_letter(headrace, fast_path):
    script = udf("r = {c: r.a > 0 ? r.b : r.a};")
    result = headrace.apply(script, [spell(TWINS), '{"a":1,"b":2}'], fast_path=fast_path)
    assert result.expect(DEAD_LETTERS, "big_numbers").lines == ['{"c":2}']
    [letter] = headrace.dead_letters()
    assert letter["original"] == spell(TWINS)


def test_copy_of_a_number_or_its_rounding_is_a_dead_letter(headrace, fast_path):
    line = f'{{"n":{BIG},"m":{ROUNDED}}}'
    result = headrace.apply(udf("r = {c: r.n > 0 ? r.m : r.n};"), [line], fast_path=fast_path)
    assert result.expect(DEAD_LETTERS, "big_numbers").lines == []


def test_twins_in_different_records_are_not_confused(headrace, fast_path):
    digits = [TWIN, OTHER_TWIN, BIG, ROUNDED]
    lines = [f'{{"n":{each}}}' for each in digits]
    result = headrace.apply(udf("r = [r.n];"), lines, fast_path=fast_path)
    assert result.expect(DONE).lines == [f"[{each}]" for each in digits]


def test_consecutive_ids_pass_through_code_with_a_counter(headrace, fast_path):
    ids = range(int(TWIN), int(TWIN) + 3)
    script = udf("r = {id: r.n, row: ++rows};", "var rows = 0;")
    result = headrace.apply(script, [{"n": each} for each in ids], fast_path=fast_path)
    assert [record["id"] for record in result.expect(DONE).records] == list(ids)


def test_kept_for_a_later_record(headrace, fast_path):
    script = udf("r.before = last; last = r.n;", "var last = null;")
    result = headrace.apply(script, [spell(ONE), '{"n":1}'], fast_path=fast_path)
    assert result.expect(DONE).lines[1] == spell('{"n":1,"before":BIG}')


def test_ordinary_twin_of_a_long_decimal_is_left_alone(headrace, fast_path):
    line = '{"a":0.10000000000000001,"b":0.1,"c":1.00000000000000000001,"d":1}'
    result = headrace.apply(udf("r.x = r.a + r.c > 1;"), [line], fast_path=fast_path)
    assert result.expect(DONE).lines == [line[:-1] + ',"x":true}']
