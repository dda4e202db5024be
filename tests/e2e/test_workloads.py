"""The benchmark's functions give byte for byte what a bare loop on Node gives."""

import functools
import subprocess
import sys

import pytest

from tests.e2e.harness import DEAD_LETTERS, DONE, ROOT

UDFS = ROOT / "bench/workloads/udf"
NAMES = ["enrich", "filter", "redact", "reshape", "route", "walk"]
# About 18 MB, which is enough to start five lanes at once.
RECORDS = 20_000


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    path = tmp_path_factory.mktemp("workloads") / "logs.jsonl"
    with open(path, "wb") as file:
        command = [sys.executable, ROOT / "bench/workloads/generate.py", "logs", str(RECORDS), "7"]
        subprocess.run(command, stdout=file, check=True)
    yield path
    path.unlink()


@functools.lru_cache(maxsize=1)
def on_node(name, logs):
    """The output's lines, and how many records threw."""
    output = logs.with_name("node.jsonl")
    runner = ROOT / "bench/peers/script_runner.js"
    command = ["node", runner, UDFS / f"{name}.js", "process", logs, output]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    lines = output.read_bytes().split(b"\n")
    output.unlink()
    return lines, int(ended.stderr.removeprefix("failed="))


@pytest.mark.parametrize(("threads", "fast_path"), [(1, True), (2, True), (5, True), (2, False)])
@pytest.mark.parametrize("name", NAMES)
def test_output_equals_nodes(headrace, logs, name, threads, fast_path):
    expected, failed = on_node(name, logs)
    result = headrace.run(
        *(logs, "out.jsonl", "--step", UDFS / f"{name}.js:process", "--threads", threads),
        *("--set", f"steps.0.fast_path={str(fast_path).lower()}"),
    )
    result.expect(DEAD_LETTERS if failed else DONE)
    output = headrace.folder / "out.jsonl"
    for line, wanted in zip(output.read_bytes().split(b"\n"), expected, strict=True):
        assert line == wanted
    written = len(expected) - 1
    assert result.counts == (RECORDS, written, RECORDS - written - failed, failed)
    output.unlink()
