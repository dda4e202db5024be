"""Change events into tables of every format, and what follows a restore."""

import shutil

import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    cases,
    numbered,
    udf,
)
from tests.e2e.lake import read_arrow, read_table

KEYED = ("--key", "id")


def event(op, lsn, after=None, before=None):
    return {
        "op": op,
        "before": before,
        "after": after,
        "source": {"connector": "postgresql", "lsn": lsn},
    }


TOASTED = "__debezium_unavailable_value"
ROW = {"id": 1, "version": 5, "body": "long"}

CHANGE_EVENTS = {
    "out of order": ([event("u", 20, {**ROW, "body": "new"}), event("c", 10, ROW)], [(1, "new")]),
    "a delete with only the key": (
        [event("c", 10, ROW), event("d", 20, before={"id": 1, "version": 0}), event("c", 10, ROW)],
        [],
    ),
    "unchanged TOAST": (
        [
            event("c", 10, ROW),
            event("u", 20, {**ROW, "body": TOASTED}),
            event("u", 30, {**ROW, "body": TOASTED}),
        ],
        [(1, "long")],
    ),
    "a new key": (
        [event("c", 10, ROW), event("u", 20, {**ROW, "id": 2, "body": TOASTED}, {"id": 1})],
        [(2, "long")],
    ),
    "truncate": (
        [
            event("c", 10, ROW),
            event("t", 20),
            event("c", 30, {**ROW, "id": 2}),
            event("c", 15, {**ROW, "id": 3}),
        ],
        [(2, "long")],
    ),
}


@pytest.mark.parametrize("every", [1, 100])
@pytest.mark.parametrize(**cases("events, rows", CHANGE_EVENTS))
def test_change_events(lake, events, rows, every):
    lake.deliver(
        events, "--step", "cdc", *KEYED, "--order-by", "version", "--commit-every", every
    ).expect(DONE)
    assert lake.rows("id", "body") == rows
    assert read_arrow(lake.kind, lake.path).column_names == ["id", "version", "body", "_cdc_order"]


LATER_EVENTS = {
    "a delete, then an insert of a lower version": (
        [event("d", 20, before=ROW), event("c", 30, {**ROW, "version": 1, "body": "new"})],
        ["new"],
    ),
    "TOAST out of order": (
        [event("u", 30, {**ROW, "body": TOASTED}), event("u", 20, {**ROW, "body": "new"})],
        ["new"],
    ),
    "only keys": ([event("d", 20, before={"id": 1})], []),
}


@pytest.mark.parametrize(**cases("events, bodies", LATER_EVENTS))
def test_change_events_in_a_later_commit(lake, events, bodies):
    flags = ("--step", "cdc", *KEYED, "--order-by", "version")
    lake.deliver([event("c", 10, ROW)], *flags).expect(DONE)
    shutil.rmtree(lake.headrace.folder / ".headrace")
    lake.deliver(events, *flags).expect(DONE)
    assert [row["body"] for row in lake.rows()] == bodies


def restore_first_commit(lake):
    first = lake.headrace("table", "history", lake.target, "--json").expect(DONE).records[0]
    lake.headrace("table", "restore", lake.target, "--to", first["commit"]).expect(DONE)


def test_a_replay_waits_for_the_run_after_a_restore(lake):
    lake.headrace.write("udf.js", udf("if (r.id == 3) throw new Error('bad');"))
    step = ("--step", "udf.js:process")
    lake.deliver(numbered(1, 1), *step).expect(DONE)
    lake.deliver(numbered(2, 3), *step).expect(DEAD_LETTERS)
    restore_first_commit(lake)
    lake.headrace.write("udf.js", udf(""))
    lake.headrace("dead-letters", "replay").expect(BAD_USAGE, "has been restored")
    lake.run(*step).expect(DONE)
    assert lake.headrace.dead_letters() == []
    assert lake.rows() == numbered(1, 3)


def test_a_mirror_follows_a_restore_of_change_events(lake):
    flags = ("--step", "cdc", *KEYED)
    lake.deliver([event("c", 10, ROW)], *flags).expect(DONE)
    lake.deliver([event("u", 20, {**ROW, "body": "bad"})], *flags).expect(DONE)
    lake.headrace.run(lake.target, "delta:mirror", *KEYED).expect(DONE)
    restore_first_commit(lake)
    lake.headrace.run(lake.target, "delta:mirror", *KEYED).expect(DONE)
    assert read_table("delta", lake.headrace.folder / "mirror")[0]["body"] == "long"
