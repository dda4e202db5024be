"""SIGKILL at any moment, then a restart, leaves every record accounted for exactly once."""

import json
import os
import random
import shutil
import time

import pytest

from tests.e2e.harness import DEAD_LETTERS, DONE, finish, jsonl, numbered, udf, wait_until

RECORDS = 3000
FAILING = [number for number in range(1, RECORDS + 1) if number % 7 == 0]
DELIVERED = [number for number in range(1, RECORDS + 1) if number % 7 and number % 11]
PICKY = udf("if (r.id % 7 === 0) throw new Error('unlucky'); if (r.id % 11 === 0) return;")

PIPELINE = """\
source: {type: file, path: "in/*.jsonl"}
steps: [{type: javascript, path: udf.js}]
sinks:
"""


def effort(quick, slow, soak):
    return [
        quick,
        pytest.param(slow, marks=pytest.mark.slow),
        pytest.param(soak, marks=pytest.mark.soak),
    ]


def prepare(headrace, sinks):
    records = numbered(1, RECORDS, pad="x" * 100)
    for part in range(3):
        headrace.write(f"in/{part}.jsonl", jsonl(records[part * 1000 : (part + 1) * 1000]))
    headrace.write("udf.js", PICKY)
    listed = "".join(f"  - {{type: file, path: {sink}}}\n" for sink in sinks)
    headrace.write("pipeline.yaml", PIPELINE + listed)


def clear(headrace):
    for name in ["out", ".headrace"]:
        if (headrace.folder / name).exists():
            shutil.rmtree(headrace.folder / name)


def dead_ids(headrace):
    return [json.loads(letter["original"])["id"] for letter in headrace.dead_letters()]


def timed(headrace, *command):
    start = time.monotonic()
    result = headrace(*command)
    return result, time.monotonic() - start


def kill_after(process, seconds):
    """Whether the process was still running, and so was killed."""
    time.sleep(seconds)
    process.kill()
    result = finish(process)
    assert result.status in (-9, DONE, DEAD_LETTERS), result.stderr
    return result.status == -9


def kill_a_run(headrace, rng, sink, duration):
    """Most kills wait for a new file first, so they land mid-run however fast the machine is."""
    every = rng.choice([25, 50, 100])
    before = len(headrace.files(sink))
    process = headrace.start(
        "run", "pipeline.yaml", "--commit-every", every, "--threads", rng.choice([1, 2, 4])
    )
    if rng.random() < 0.2:
        return kill_after(process, rng.uniform(0, duration))
    wait_until(
        lambda: len(headrace.files(sink)) > before or process.poll() is not None,
        "the run has committed",
    )
    return kill_after(process, rng.uniform(0, duration / 8))


@pytest.mark.parametrize("sinks", [["out/a/"], ["out/a/", "out/b/"]], ids=["one sink", "two"])
@pytest.mark.parametrize("kills", effort(10, 200, 2000))
def test_kills_of_a_run_into_folders(headrace, sinks, kills):
    rng = random.Random(kills + len(sinks))
    prepare(headrace, sinks)
    _, duration = timed(headrace, "run", "pipeline.yaml", "--commit-every", 100)
    killed = mid_run = 0
    while killed < kills:
        clear(headrace)
        for _ in range(rng.randint(1, 6)):
            if not kill_a_run(headrace, rng, sinks[0], duration):
                break
            # Even before recovery, a reader sees whole files and no record twice.
            visible = [headrace.ids(sink) for sink in sinks]
            assert all(ids == DELIVERED[: len(ids)] for ids in visible)
            killed += 1
            mid_run += 0 < len(visible[0]) < len(DELIVERED)
        assert headrace("run", "pipeline.yaml").status in (DONE, DEAD_LETTERS)
        for sink in sinks:
            assert headrace.ids(sink) == DELIVERED
            assert list((headrace.folder / sink).rglob("*.staged")) == []
        assert dead_ids(headrace) == FAILING
    assert mid_run > killed / 2


@pytest.mark.parametrize(
    "sinks", [["out/a/", "out/b/"], ["out/one.jsonl"]], ids=["two folders", "one file"]
)
@pytest.mark.parametrize("kills", effort(4, 40, 500))
def test_kills_of_a_replay(headrace, sinks, kills):
    rng = random.Random(kills)
    prepare(headrace, sinks)
    still_failing = [number for number in FAILING if number % 5 == 0]
    mended = [number for number in FAILING if number % 5]
    commits = ["--set", "commit_every=20"] if len(sinks) > 1 else []
    replay = ["dead-letters", "replay", *commits]

    def fail_then_mend():
        clear(headrace)
        headrace.write("udf.js", PICKY)
        headrace("run", "pipeline.yaml").expect(DEAD_LETTERS)
        headrace.write("udf.js", udf("if (r.id % 5 === 0) throw new Error('still unlucky');"))

    fail_then_mend()
    _, duration = timed(headrace, *replay)
    killed = 0
    while killed < kills:
        fail_then_mend()
        for _ in range(2):
            killed += kill_after(headrace.start(*replay), rng.uniform(0.4, 1) * duration)
        if rng.random() < 0.5 and len(sinks) > 1:
            headrace("run", "pipeline.yaml").expect(DONE)
        result, seconds = timed(headrace, *replay)
        result.expect(DEAD_LETTERS)
        for sink in sinks:
            assert headrace.ids(sink) == DELIVERED + mended
        assert dead_ids(headrace) == still_failing
        # One slow measurement must not make every later kill come too late.
        duration = min(duration, 2 * seconds)


@pytest.mark.parametrize("kills", effort(5, 60, 500))
def test_single_file_is_whole_or_absent(headrace, kills):
    rng = random.Random(kills)
    prepare(headrace, ["out/one.jsonl"])
    _, duration = timed(headrace, "run", "pipeline.yaml")
    killed = 0
    while killed < kills:
        clear(headrace)
        process = headrace.start("run", "pipeline.yaml")
        killed += kill_after(process, rng.uniform(0.4, 1) * duration)
        assert headrace.ids("out") in ([], DELIVERED)
        result, duration = timed(headrace, "run", "pipeline.yaml")
        result.expect(DEAD_LETTERS)
        assert headrace.ids("out/one.jsonl") == DELIVERED
        assert dead_ids(headrace) == FAILING
        assert os.listdir(headrace.folder / "out") == ["one.jsonl"]


@pytest.mark.parametrize("kills", effort(3, 30, 500))
def test_kills_of_an_overwrite(headrace, kills):
    rng = random.Random(kills)
    prepare(headrace, ["out/"])
    overwrite = ["run", "pipeline.yaml", "--set", "sinks.0.mode=overwrite"]
    _, duration = timed(headrace, *overwrite)
    killed = 0
    while killed < kills:
        killed += kill_after(headrace.start(*overwrite), rng.uniform(0.4, 1) * duration)
        assert sorted(set(headrace.ids("out"))) == DELIVERED
        result, duration = timed(headrace, *overwrite)
        result.expect(DEAD_LETTERS)
        assert headrace.ids("out") == DELIVERED
        assert dead_ids(headrace) == FAILING
