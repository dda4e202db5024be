"""A schema does not depend on threads, on batch boundaries or on where a field first appears."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.harness import DONE, jsonl

SCALARS = [None, True, 0, -7, 2**53 + 1, 2**64, 10**40, 0.5, 1e-7, 1e300, "007", "", "2024-01-02"]
KEYS = ["a", "A", "@type", "a.b/c", ""]
# These put what follows them past the sample from which a schema is guessed.
PADDING = [{"pad": "x" * 10_000}] * 330


def maker(rng, depth=0, is_loose=False):
    """Makes values of one field. Only within a list are scalars mixed with objects."""
    kind = rng.choice(["scalar", "scalar", "object", "list", "mixed"]) if depth < 3 else "scalar"
    if kind == "object":
        keys = rng.sample(KEYS, rng.randint(0, 3))
        fields = {key: maker(rng, depth + 1, is_loose) for key in keys}
        return lambda: {key: make() for key, make in fields.items() if rng.random() < 0.5}
    if kind == "list":
        item = maker(rng, depth + 1, is_loose=True)
        return lambda: [item() for _ in range(rng.randint(0, 2))]
    if kind == "mixed" and is_loose:
        choices = [maker(rng, depth + 1, is_loose) for _ in range(2)]
        return lambda: rng.choice(choices)()
    values = rng.sample(SCALARS, rng.randint(1, 3))
    return lambda: rng.choice(values)


def unordered(kind):
    """A type without the order of its fields, which is that of their first appearance."""
    if pa.types.is_struct(kind):
        return {field.name: unordered(field.type) for field in kind}
    return [unordered(kind.value_type)] if pa.types.is_list(kind) else kind


def infer(headrace, files, *arguments):
    """The types, and the rows that are not padding by their ids."""
    for old in headrace.files("in"):
        old.unlink()
    for number, records in enumerate(files):
        headrace.write(f"in/{number:02}.jsonl", jsonl(records))
    headrace.run("in", "out.parquet", *arguments).expect(DONE)
    table = pq.read_table(headrace.folder / "out.parquet").drop_columns("pad")
    rows = {row["id"]: row for row in table.to_pylist() if row["id"] is not None}
    return unordered(pa.struct(table.schema)), rows


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(8, 400))]
)
def test_inference_is_the_same_however_records_arrive(headrace, seed):
    rng = random.Random(seed)
    # With few fields, one that is wrongly taken to fit is not hidden by the drift of another.
    fields = {f"f{i}": maker(rng) for i in range(rng.choice([1, 2, 12]))}
    records = [{"id": i, **{name: make() for name, make in fields.items()}} for i in range(20)]
    expected = infer(headrace, [records + PADDING[:1]], "--threads", 1)
    assert len(expected[1]) == len(records)
    for threads in [1, 4]:
        rng.shuffle(records)
        cut = rng.randrange(1, len(records))
        files = [records[:cut] + PADDING, *([record] for record in records[cut:])]
        assert infer(headrace, files, "--threads", threads) == expected
