"""Random changes leave a table with what they leave a dictionary with."""

import random

import pytest

from tests.e2e.harness import DONE, jsonl
from tests.e2e.lake import KINDS, in_order, read_table

SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(3, 40))]


def random_change(rng, clock, columns):
    # Most are on time, some tie, and some are late.
    record = {"id": rng.randrange(1, 60), "ts": clock - rng.choice([0, 0, 0, 1, 1, 5, 40])}
    if rng.random() < 0.25:
        return {**record, "_cdc_deleted": True}
    record["region"] = rng.choice(["eu", "us", "a/b", None])
    return {**record, **{name: rng.randrange(1000) for name in columns if rng.random() < 0.8}}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_table_matches_a_dictionary(headrace, kind, seed):
    rng = random.Random(seed)
    flags = [
        "--key",
        "id",
        "--order-by",
        "ts",
        "--set",
        f"sink.file_size={rng.choice([2, 999])}KiB",
    ]
    flags += ["--partition-by", "region"] if seed % 2 == 0 else []
    latest = {}
    columns = ["region"]
    clock = 0
    for run in range(6):
        columns.append(f"c{run}")
        records = [{"id": 100 + run, "ts": 0, **dict.fromkeys(columns, 1), "region": "eu"}]
        for _ in range(rng.randrange(1, 120)):
            clock += rng.random() < 0.3
            records.append(random_change(rng, clock, columns[1:]))
        for record in records:
            if record["ts"] >= latest.get(record["id"], record)["ts"]:
                latest[record["id"]] = record
        headrace.write(f"in/{run}.jsonl", jsonl(records))
        pace = ["--commit-every", rng.choice([4, 25, 1000]), "--threads", rng.randint(1, 3)]
        headrace.run("in", f"{kind}:table", *flags, *pace).expect(DONE)
        live = [
            {**dict.fromkeys(columns), **row}
            for row in latest.values()
            if "_cdc_deleted" not in row
        ]
        assert read_table(kind, headrace.folder / "table") == in_order(live)
