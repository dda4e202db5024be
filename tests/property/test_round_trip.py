"""Random nested records come back from every format as they went in."""

import csv
import json
from collections.abc import Callable
from decimal import Decimal
from random import Random
from typing import Any

import pytest

from tests.e2e.harness import DONE, jsonl
from tests.e2e.row_files import BINARY_FORMATS, read_rows

SEEDS = range(4)
PLAIN_KEYS = ["a", "b", "c", "d", "e", "f"]
AWKWARD_KEYS = ["a", "@type", "a.b", "a_b", "1", "é 😀", 'q"', "select"]
SCALARS = [
    [True, False],
    [0, -1, 64, 2**31, -(2**63), 2**63 - 1, 9007199254740993],
    [0.5, -0.1, 1e300, 5e-324, 0.30000000000000004],
    [1, 2**64 - 1, -(10**30)],
    ["", " ", "007", "Zoë 東京 😀", "a\0b", '",\r\n\\', "2024-04-03", "null", "x" * 300],
]

type Maker = Callable[[], Any]


def make_type(random: Random, keys: list[str], depth: int) -> Maker:
    """A function that makes values of one random type, and nulls."""
    shape = random.choice(["scalar", "scalar", "list", "object"] if depth < 4 else ["scalar"])
    if shape == "object":
        make = make_object(random, keys, depth + 1)
    elif shape == "list":
        item = make_type(random, keys, depth + 1)

        def make() -> Any:
            return [item() for _ in range(random.randrange(4))]
    else:
        values = random.choice(SCALARS)

        def make() -> Any:
            return random.choice(values)

    return lambda: None if random.random() < 0.15 else make()


def make_object(random: Random, keys: list[str], depth: int) -> Maker:
    chosen = random.sample(keys, random.randint(1, 3) if depth else len(keys))
    fields = {key: make_type(random, keys, depth) for key in chosen}
    return lambda: {key: make() for key, make in fields.items()}


def make_records(seed: int, keys: list[str]) -> list[Any]:
    make = make_object(Random(seed), keys, 0)
    return [make() for _ in range(300)]


def exact(text: str) -> Any:
    return json.loads(text, parse_float=Decimal)


@pytest.mark.parametrize("extension", BINARY_FORMATS)
@pytest.mark.parametrize("seed", SEEDS)
def test_another_reader_finds_every_value(headrace, seed, extension):
    records = make_records(seed, PLAIN_KEYS)
    headrace.write("in.jsonl", jsonl(records))
    headrace.run("in.jsonl", f"out.{extension}").expect(DONE)
    assert read_rows(headrace.folder / f"out.{extension}") == records


@pytest.mark.parametrize("seed", SEEDS)
def test_records_survive_a_chain_of_formats(headrace, seed):
    records = make_records(seed, AWKWARD_KEYS)
    headrace.write("in.jsonl", jsonl(records))
    source = "in.jsonl"
    for extension in Random(seed).sample(BINARY_FORMATS, len(BINARY_FORMATS)):
        headrace.run(source, f"out.{extension}").expect(DONE)
        source = f"out.{extension}"
    lines = headrace.run(source, "-").expect(DONE).lines
    assert [exact(line) for line in lines] == [exact(json.dumps(each)) for each in records]


@pytest.mark.parametrize(("extension", "separator"), [("csv", ","), ("tsv", "\t")])
@pytest.mark.parametrize("seed", SEEDS)
def test_csv_holds_text_as_it_is_and_the_rest_as_json(headrace, seed, extension, separator):
    records = [{"id": n, **each} for n, each in enumerate(make_records(seed, PLAIN_KEYS))]
    headrace.write("in.jsonl", jsonl(records))
    headrace.run("in.jsonl", f"out.{extension}").expect(DONE)
    with open(headrace.folder / f"out.{extension}", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter=separator, quoting=csv.QUOTE_NOTNULL))
    for row, record in zip(rows, records, strict=True):
        for key, value in record.items():
            is_as_it_is = value is None or isinstance(value, str)
            assert (row[key] if is_as_it_is else json.loads(row[key])) == value
    headrace.run(f"out.{extension}", f"again.{extension}").expect(DONE)
    assert headrace.read(f"again.{extension}") == headrace.read(f"out.{extension}")
