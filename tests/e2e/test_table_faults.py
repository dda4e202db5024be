"""After a kill, an I/O error or a power loss at any storage call, a table has each row once."""

import itertools
import os
import random
import shutil
import signal
from typing import NamedTuple

import pytest

from tests.e2e.harness import DONE, FAILED, jsonl, numbered
from tests.e2e.lake import KINDS, in_order, read_table
from tests.e2e.storage_faults import Disk

COMMIT_EVERY = 2
SAMPLED_CALLS = 5


class Scenario(NamedTuple):
    is_keyed: bool
    # Committed beforehand, one at a time.
    earlier: list[dict]
    # What the run with the fault reads.
    at_risk: list[dict]
    later: list[dict]


def row(number, version, **fields):
    return {"id": number, "version": version, **fields}


def delete(number, version):
    return row(number, version, _cdc_deleted=True)


# Fifteen small files are one short of a compaction.
SCENARIOS = {
    "create": Scenario(False, [], numbered(1, 2), numbered(3, 3)),
    "append": Scenario(False, numbered(1, 15), numbered(16, 18), numbered(19, 19)),
    "upsert": Scenario(
        True,
        [row(number, 1) for number in range(1, 16)],
        [row(16, 1), row(1, 5), delete(2, 5)],
        # The first is late, and shows whether the tombstone has survived.
        [row(2, 4), row(17, 1)],
    ),
}


def outcome_of(records, is_keyed):
    if not is_keyed:
        return in_order(records)
    newest = {each["id"]: each for each in sorted(records, key=lambda each: each["version"])}
    return in_order([each for each in newest.values() if "_cdc_deleted" not in each])


class Sweep:
    def __init__(self, headrace, kind, scenario):
        self.headrace, self.kind, self.scenario = headrace, kind, scenario
        self.disk = Disk(headrace, "disk")
        self.command = ["run", "--from", "in/", "--to", f"{kind}:disk/table", "--threads", 1]
        # With no retention, expiry has files to remove.
        self.command += ["--state", "disk/state", "--set", "sink.retention=1ms"]
        if scenario.is_keyed:
            self.command += ["--key", "id", "--order-by", "version"]
        if scenario.earlier:
            headrace.write("in/1.jsonl", jsonl(scenario.earlier))
            headrace(*self.command, "--commit-every", 1).expect(DONE)
        headrace.write("in/2.jsonl", jsonl(scenario.at_risk))
        self.command += ["--commit-every", COMMIT_EVERY]
        self.start = self.disk.save("start")
        self.recovered = set()

    def rows(self):
        return read_table(self.kind, self.disk.folder / "table")

    def expected(self, records):
        return outcome_of(self.scenario.earlier + records, self.scenario.is_keyed)

    def trial(self, **fault):
        self.disk.load(self.start)
        return self.disk.run(*self.command, **fault)

    def count_calls(self):
        """Runs with no fault, and cuts the power once it has reported success."""
        trial = self.trial()
        trial.result.expect(DONE)
        self.disk.load(self.disk.save_durable("durable"))
        assert self.rows() == self.expected(self.scenario.at_risk)
        files = self.headrace("table", "describe", f"{self.kind}:disk/table", "--json").records
        assert files[0]["files"] < 5, "there was no compaction"
        return trial.calls

    def kill(self, number):
        trial = self.trial(kill_at=number)
        assert trial.result.status in (-signal.SIGKILL, DONE), trial.result.stderr
        durable = self.disk.save_durable("durable")
        self.recover(self.disk.save("left"), trial.calls, is_power_loss=False)
        self.recover(durable, trial.calls, is_power_loss=True)

    def fail(self, number):
        trial = self.trial(fail_at=number)
        assert trial.result.status in (FAILED, DONE), trial.result.stderr
        if trial.result.status == DONE:
            assert self.rows() == self.expected(self.scenario.at_risk)
        self.recover(self.disk.save("left"), trial.calls, is_power_loss=False)

    def recover(self, image, calls, is_power_loss):
        at_risk = self.scenario.at_risk
        for keeps_state in (True, False):
            if not self.is_new(calls, is_power_loss, keeps_state):
                continue
            print(f"  power loss: {is_power_loss}, with the state folder: {keeps_state}")
            self.disk.load(image)
            if not keeps_state:
                shutil.rmtree(self.disk.folder / "state", ignore_errors=True)
                if self.scenario.earlier:
                    ends = range(0, len(at_risk) + COMMIT_EVERY, COMMIT_EVERY)
                    assert self.rows() in [self.expected(at_risk[:end]) for end in ends]
            self.headrace(*self.command).expect(DONE)
            later = self.headrace.write("in/3.jsonl", jsonl(self.scenario.later))
            self.headrace(*self.command).expect(DONE)
            later.unlink()
            assert self.rows() == self.expected(at_risk + self.scenario.later)

    def is_new(self, calls, is_power_loss, keeps_state):
        """Many faults leave the same things behind, and one recovery from those is enough."""
        effects = tuple(
            (call.kind, call.path.startswith("./state"))
            # Writes in a row to one file count once: until they are synced, none is relied on.
            for call, _ in itertools.groupby(calls)
            if call.succeeded
            and (call.kind == "fsync" if is_power_loss else call.writes and call.kind != "fsync")
            and (keeps_state or not call.path.startswith("./state"))
        )
        known = len(self.recovered)
        self.recovered.add((effects, is_power_loss, keeps_state))
        return len(self.recovered) > known


@pytest.mark.parametrize(
    "is_whole",
    [
        pytest.param(False, marks=pytest.mark.slow, id="sample"),
        pytest.param(True, marks=pytest.mark.soak, id="whole"),
    ],
)
@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_at_any_storage_call_loses_and_repeats_nothing(headrace, kind, scenario, is_whole):
    sweep = Sweep(headrace, kind, SCENARIOS[scenario])
    calls = dict(enumerate(sweep.count_calls(), start=1))
    chance = random.Random(f"{os.environ.get('HEADRACE_SEED', '1')} {kind} {scenario}")
    # A kill before a read leaves what a kill before the next write does.
    writes = [number for number, call in calls.items() if call.writes]
    for inject, numbers in ((sweep.kill, writes), (sweep.fail, list(calls))):
        for number in numbers if is_whole else chance.sample(numbers, SAMPLED_CALLS):
            print(f"{inject.__name__} at {number} of {len(calls)}: {calls[number]}")
            inject(number)


@pytest.mark.slow
def test_a_power_loss_drops_what_was_not_synced(headrace):
    disk = Disk(headrace, "disk")
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    command = ["run", "--from", "in.jsonl", "--to", "delta:disk/table"]
    empty = disk.save("empty")
    calls = disk.run(*command).calls
    sync = next(n for n, call in enumerate(calls, 1) if call[0] == "fsync" and "parquet" in call[2])
    for kill_at, kept in ((sync, 0), (sync + 1, 0), (len(calls) + 1, 1)):
        disk.load(empty)
        shutil.rmtree(headrace.folder / ".headrace")
        disk.run(*command, kill_at=kill_at)
        assert len(list(disk.folder.glob("table/*.parquet"))) == 1
        assert len(list(disk.save_durable("durable").glob("table/*.parquet"))) == kept


@pytest.mark.parametrize("kind", KINDS)
def test_a_restart_that_only_moves_the_checkpoint_keeps_the_key(headrace, kind):
    path = headrace.write("in.jsonl", jsonl(numbered(1, 1, v=1)))
    headrace.run("in.jsonl", f"{kind}:table", "--key", "id").expect(DONE)
    path.rename(headrace.folder / "renamed.jsonl")
    headrace.run("renamed.jsonl", f"{kind}:table").expect(DONE)
    headrace.append("renamed.jsonl", jsonl(numbered(1, 1, v=2)))
    headrace.run("renamed.jsonl", f"{kind}:table").expect(DONE)
    assert read_table(kind, headrace.folder / "table") == numbered(1, 1, v=2)
