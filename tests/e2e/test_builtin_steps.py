"""The built-in steps, but for cdc and embed."""

import hmac
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, Counts, Headrace, cases, numbered
from tests.e2e.steps import Step, run_steps, step

MASK_KEY = "pepper " * 12
# Results must not depend on it.
FAR_ZONE = {"TZ": "Pacific/Kiritimati"}


def hashed(text: str) -> str:
    return hmac.new(MASK_KEY.encode(), text.encode(), "sha256").hexdigest()


def column(name: str, *values: Any) -> list[dict[str, Any]]:
    return [{name: value} for value in values]


def from_now(**span: float) -> str:
    return (datetime.now(UTC) + timedelta(**span)).isoformat()


RESULTS = {
    "filter drops false and null": (
        step("filter", where="n > 1 -- why"),
        column("n", 1, None, 2),
        column("n", 2),
    ),
    "filter ignores fields that it does not name": (
        step("filter", where="a.b = 'x'"),
        [{"a": {"b": "x"}, "c": 1}, {"c": [1]}, {"a": {"b": "x"}, "c": {"d": 10**30}}],
        [{"a": {"b": "x"}, "c": 1}, {"a": {"b": "x"}, "c": {"d": 10**30}}],
    ),
    "filter on a field that is always null": (step("filter", where="n > 1"), column("n", None), []),
    "select keeps, renames and casts": (
        step(
            "select", keep=["a.b", "ID"], rename={"a.b": "b"}, cast={"id": "string", "b": "int32"}
        ),
        [{"id": 1, "x": 0, "a": {"b": "7"}}, {"id": 2}],
        [{"b": 7, "id": "1"}, {"b": None, "id": "2"}],
    ),
    "select drops inside lists": (
        step("select", drop=["x", "l.secret"]),
        [{"x": 1, "l": [{"n": 1, "secret": 2}, None]}, {"l": None}],
        column("l", [{"n": 1}, None], None),
    ),
    "derive adds and replaces": (
        step("derive", fields={"n": "n * 2", "was": "n", "s": "upper(a.s)"}),
        [{"n": 2, "a": {"s": "é"}, "big": 2**64}],
        [{"n": 4, "a": {"s": "é"}, "big": 2**64, "was": 2, "s": "É"}],
    ),
    "flatten leaves lists": (
        step("flatten"),
        [{"a": {"b": {"c": 1}, "l": [{"x": 1}]}, "e": {}}, {"a": None}],
        [{"a_b_c": 1, "a_l": [{"x": 1}], "e": {}}, {"a_b_c": None, "a_l": None, "e": None}],
    ),
    "flatten numbers names that collide": (
        step("flatten"),
        [{"a": {"b": 1}, "a_b": 2}],
        [{"a_b_2": 1, "a_b": 2}],
    ),
    "flatten one path": (
        step("flatten", field="a.b", separator="."),
        [{"a": {"b": {"c": 1}, "d": 2}, "z": {"y": 3}}],
        [{"a": {"d": 2}, "a.b.c": 1, "z": {"y": 3}}],
    ),
    "explode": (
        step("explode", field="a.l", position="i"),
        column("a", {"l": [5, None]}, {"l": []}, None),
        [
            {"a": {"l": 5}, "i": 0},
            {"a": {"l": None}, "i": 1},
            {"a": {"l": None}, "i": None},
            {"a": None, "i": None},
        ],
    ),
    "explode without empty lists": (
        step("explode", field="l", keep_empty=False),
        column("l", [], [[1], [2, 3]], None),
        column("l", [1], [2, 3]),
    ),
    "explode lists that are all empty": (
        step("explode", field="l"),
        column("l", []),
        column("l", None),
    ),
    "parse_json infers": (
        step("parse_json", fields=["p"]),
        column("p", '{"a": 1}', "", None, '{"b": [18446744073709551615]}'),
        column("p", {"a": 1, "b": None}, None, None, {"a": None, "b": [2**64 - 1]}),
    ),
    "parse_json as a type": (
        step("parse_json", fields="a.p", **{"as": "list<int64>"}),
        column("a", {"p": '[1, "2"]'}),
        column("a", {"p": [1, 2]}),
    ),
    "mask hashes": (
        step("mask", fields=["s", "n", "l.x", "o"], key=MASK_KEY),
        [{"s": 'Zoë "', "n": 42, "l": [{"x": ""}, {"x": None}], "o": {"b": True}}],
        [
            {
                "s": hashed('Zoë "'),
                "n": hashed("42"),
                "l": [{"x": hashed("")}, {"x": None}],
                "o": {"b": hashed("true")},
            }
        ],
    ),
    "mask hashes a number alike beside fractions": (
        step("mask", fields="n", key=MASK_KEY),
        column("n", 42, 0.5),
        column("n", hashed("42"), hashed("0.5")),
    ),
    "mask hashes a value once": (
        step("mask", fields=["o", "o.s"], key=MASK_KEY),
        column("o", {"s": "x"}),
        column("o", {"s": hashed("x")}),
    ),
    "mask truncates by characters": (
        step("mask", fields="s", method="truncate", length=2),
        column("s", "東京都", "a", None),
        column("s", "東京", "a", None),
    ),
    "mask redacts in every letter case": (
        step("mask", fields="pin", method="redact"),
        [{"pin": 1, "PIN": "2"}],
        [{"pin": "***", "PIN": "***"}],
    ),
}


@pytest.mark.parametrize(**cases("tested, records, expected", RESULTS))
def test_results(headrace: Headrace, tested: Step, records: list[Any], expected: list[Any]) -> None:
    output = run_steps(headrace, [tested], records).expect(DONE).records
    assert output == expected
    assert [list(record) for record in output] == [list(record) for record in expected]


def test_dates(headrace: Headrace) -> None:
    # The value, its format, the format wanted, and the result.
    table: list[tuple[Any, str, str, Any]] = [
        ("2024-03-01T01:00:00+02:00", "", "", "2024-02-29"),
        ("2024-03-01 23:00:00", "", "yyyy/MM/dd'T'HH", "2024/03/01T23"),
        (-1, "epoch_seconds", "", "1969-12-31"),
        ("1700000000123", "EPOCH_MILLIS", "epoch_micros", 1700000000123000),
        (1700000000999999, "epoch_micros", "epoch_seconds", 1700000000),
        ("03/04/2024", "dd/MM/yyyy", "%Y-%m", "2024-04"),
        ("2024-03-01T01:00Z", "yyyy-MM-dd'T'HH:mmXXX", "", "2024-03-01"),
        (20240403, "%Y%m%d", "", "2024-04-03"),
        (None, "", "", None),
    ]
    steps = []
    for i, (_, given, wanted, _) in enumerate(table):
        options = {
            "field": f"t.at{i}",
            "into": f"d{i}",
            "input_format": given,
            "output_format": wanted,
        }
        steps.append(step("derive_date", **{name: text for name, text in options.items() if text}))
    record = {"t": {f"at{i}": row[0] for i, row in enumerate(table)}}
    result = run_steps(headrace, steps, [record], "--threads", 1, env=FAR_ZONE).expect(DONE)
    assert [result.records[0][f"d{i}"] for i in range(len(table))] == [row[3] for row in table]


def test_types_reach_parquet(headrace: Headrace) -> None:
    steps = [
        step("select", cast={"price": "decimal(6,2)"}),
        step("derive_date", field="at"),
        step("add_timestamp"),
    ]
    started = datetime.now(UTC)
    records = [{"price": "19.90", "at": "2024-02-29T23:59:59Z"}]
    run_steps(headrace, steps, records, to="out.parquet", env=FAR_ZONE).expect(DONE)
    table = pq.read_table(headrace.folder / "out.parquet")
    assert table["price"].type == pa.decimal128(6, 2)
    [row] = table.to_pylist()
    assert (row["price"], row["date"]) == (Decimal("19.90"), date(2024, 2, 29))
    assert started <= row["processed_at"] <= datetime.now(UTC)


# The step, a value that passes, and those that do not with what their dead letters say.
REJECTS = {
    "filter": (step("filter", where="v::int > 0"), "1", [("x", "'x'")]),
    "select": (step("select", cast={"v": "int8"}), 1, [(300, "`v` is int8"), (1.5, "1.5")]),
    "derive": (step("derive", fields={"w": "v::int"}), "1", [("x", "'x'")]),
    "derive_date": (step("derive_date", field="v"), "2024-01-01", [("2024-02-30", "2024-02-30")]),
    "derive_date of a number": (step("derive_date", field="v"), None, [(17, "`input_format`")]),
    "parse_json": (
        step("parse_json", fields="v"),
        '{"a":1}',
        [('{"a":', "`v` is"), ('1,"id":2', "`v` is"), ('{"a":[]}', "`v.a`")],
    ),
    "validate require": (
        step("validate", require=["v > 0", "v < 9"]),
        1,
        [(9, "`v < 9`"), (None, "`v > 0`")],
    ),
    "validate schema": (
        step("validate", schema={"id": "int64", "v": "date not null"}),
        "2024-01-01",
        [("soon", "`v` is date"), (None, "`v` is null")],
    ),
    "validate timestamp": (
        step("validate", timestamp="v", max_age="7d", max_ahead="2h"),
        from_now(days=-6),
        [(from_now(days=-8), "7d in the past"), (from_now(hours=5), "future"), ("x", "a time")],
    ),
}


@pytest.mark.parametrize(**cases("tested, good, bad", REJECTS))
def test_a_bad_value_costs_its_record(
    headrace: Headrace, tested: Step, good: Any, bad: list[tuple[Any, str]]
) -> None:
    values = [good, *(value for value, _ in bad), good]
    records = [{"id": number, "v": value} for number, value in enumerate(values)]
    result = run_steps(headrace, [tested], records, env=FAR_ZONE).expect(DEAD_LETTERS)
    assert [record["id"] for record in result.records] == [0, len(values) - 1]
    for letter, (_, message) in zip(headrace.dead_letters(), bad, strict=True):
        assert message in letter["error"]


MISTAKES = {
    "a syntax error": (step("filter", where="n >"), "syntax error"),
    "an unknown column": (step("filter", where="nope > 1"), "nope"),
    "an aggregate": (step("derive", fields={"total": "sum(n)"}), "sql"),
    "a field that mask would miss": (step("mask", fields="emial", method="redact"), "email"),
    "a hash without a key": (step("mask", fields="email"), "`key`"),
    "two columns of one name": (step("select", rename={"n": "email"}), "two columns"),
    "exploding a number": (step("explode", field="n"), "not a list"),
    "parsing a number": (step("parse_json", fields="n"), "not text"),
    "nothing to validate": (step("validate"), "validate needs"),
    "a default name that is taken": (step("derive_date", field="email"), "`into`"),
    "an unknown pattern": (step("derive_date", field="n", input_format="yyyy-QQ", into="d"), "Q"),
}


@pytest.mark.parametrize(**cases("tested, message", MISTAKES))
def test_mistakes_stop_the_run(headrace: Headrace, tested: Step, message: str) -> None:
    result = run_steps(headrace, [tested], [{"n": 1, "email": "a@example.com", "date": 1}])
    assert result.expect(BAD_USAGE, message, "pipeline.yaml:").stdout == ""


def test_mask_finds_a_key_of_a_map(headrace: Headrace) -> None:
    records = [{"m": {f"k{i}": "open", "pin": "1234"}} for i in range(300)]
    result = run_steps(headrace, [step("mask", fields="m.pin", method="redact")], records)
    assert result.expect(DONE).records == [
        {"m": {f"k{i}": "open", "pin": "***"}} for i in range(300)
    ]


def test_no_records(headrace: Headrace) -> None:
    steps = [step("filter", where="id < 0"), step("flatten"), step("select", keep="id")]
    assert run_steps(headrace, steps, []).expect(DONE).counts == Counts(0, 0)
    assert run_steps(headrace, steps, numbered(1, 2)).expect(DONE).counts == Counts(2, 0, 2)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_chain_over_several_batches(headrace: Headrace, threads: int) -> None:
    records = numbered(1, 4000, body='{"l": [1, 2]}', pad="x" * 1000)
    records[-1]["body"] = '{"l": [3], "pin": "1234"}'
    steps = [
        step("filter", where="id % 2 = 0"),
        step("parse_json", fields="body"),
        step("mask", fields="body.pin", method="redact"),
        step("explode", field="body.l"),
        step("select", drop="pad"),
        step("flatten"),
    ]
    run_steps(headrace, steps, records, "--threads", threads, to="out.parquet").expect(DONE)
    expected = [{"id": i, "body_l": n, "body_pin": None} for i in range(2, 4000, 2) for n in (1, 2)]
    last = {"id": 4000, "body_l": 3, "body_pin": "***"}
    assert pq.read_table(headrace.folder / "out.parquet").to_pylist() == [*expected, last]
