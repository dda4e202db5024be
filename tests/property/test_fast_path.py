"""Speed-ups never change the output: the fast path, plain V8 and Node agree on generated code.

HEADRACE_SEED shifts every seed, to try new functions.
"""

import bisect
import os
from collections.abc import Callable, Sequence
from functools import partial
from random import Random

import pytest

from tests.property.awkward_records import make_records
from tests.property.function_grammar import FunctionWriter
from tests.property.runners import Outcome, run_headrace, run_node, takes_fast_path

FIRST_SEED = int(os.environ.get("HEADRACE_SEED", "0"))
FUNCTIONS_PER_SEED = 40
STATEFUL_FUNCTIONS_PER_SEED = 4
# Enough input for the engine to start three lanes at once.
BYTES_FOR_THREE_LANES = 9 << 20
BOTH_FORMS = pytest.mark.parametrize("is_module", [False, True], ids=["script", "module"])

Runner = Callable[[str, Sequence[str]], Outcome]


def seeds(quick: int, slow: int, soak: int) -> list[object]:
    marks = [()] * quick + [pytest.mark.slow] * slow + [pytest.mark.soak] * soak
    return [pytest.param(seed, marks=mark) for seed, mark in enumerate(marks, FIRST_SEED)]


def fast_path(script: str, records: Sequence[str]) -> Outcome:
    return run_headrace(script, records)


def plain_path(script: str, records: Sequence[str]) -> Outcome:
    return run_headrace(script, records, "--set", "steps.0.fast_path=false")


def three_threads(script: str, records: Sequence[str]) -> Outcome:
    return run_headrace(script, records, "--threads", "3")


def node(script: str, records: Sequence[str]) -> Outcome:
    return run_node([script], records)[0]


def explain(seed: int, script: str, records: Sequence[str], *runners: Runner) -> str:
    """Finds the first record on which two runners differ. Prefixes keep a function's state."""

    def differ(count: int) -> bool:
        first, second = (run(script, records[:count]) for run in runners)
        return first != second

    count = min(bisect.bisect(range(len(records) + 1), False, key=differ), len(records))
    lines = [f"seed {seed}", script, f"record {count}: {records[count - 1].rstrip()}"]
    for run in runners:
        before, after = (run(script, records[:end]) for end in (count - 1, count))
        output = b"".join(after.output.splitlines(True)[before.output.count(b"\n") :]).rstrip()
        lines.append(f"{run.__name__}: {after.errors.get(count, output.decode())}")
    return "\n".join(lines)


def require_agreement(
    seed: int, script: str, ordinary: list[str], with_long_numbers: list[str], in_node: Outcome
) -> None:
    # Node rounds long numbers, so the records that have them come last and it does not see them.
    records = ordinary + with_long_numbers
    fail = partial(pytest.fail, pytrace=False)
    fast = fast_path(script, records)
    if fast != plain_path(script, records):
        fail(explain(seed, script, records, fast_path, plain_path))
    if not fast.continues(in_node, len(ordinary)):
        fail(explain(seed, script, ordinary, fast_path, node))


@BOTH_FORMS
@pytest.mark.parametrize("seed", seeds(quick=1, slow=5, soak=100))
def test_generated_functions_give_the_same_on_every_path(seed: int, is_module: bool) -> None:
    random = Random(seed)
    ordinary = make_records(random, 250, long_numbers=False)
    with_long_numbers = make_records(random, 60, long_numbers=True)
    writer = FunctionWriter(random, is_module=is_module)
    scripts = [writer.function() for _ in range(FUNCTIONS_PER_SEED)]
    outcomes = run_node(scripts, ordinary)
    for script, in_node in zip(scripts, outcomes, strict=True):
        require_agreement(seed, script, ordinary, with_long_numbers, in_node)

    # Agreement means little if the functions were refused the fast path, or mostly threw.
    sample = scripts[::2]
    assert sum(map(takes_fast_path, sample)) >= len(sample) / 3
    assert sum(len(outcome.errors) for outcome in outcomes) < 0.5 * len(scripts) * len(ordinary)


@BOTH_FORMS
@pytest.mark.parametrize("seed", seeds(quick=1, slow=5, soak=30))
def test_stateful_functions_see_every_record_in_order(seed: int, is_module: bool) -> None:
    random = Random(seed)
    ordinary = make_records(random, 250, long_numbers=False)
    with_long_numbers = make_records(random, 60, long_numbers=True)
    # Spaces make the input large without making the records slow to run or to compare.
    padded = [record.ljust(BYTES_FOR_THREE_LANES // len(ordinary)) for record in ordinary]
    writer = FunctionWriter(random, is_module=is_module)
    scripts = [writer.stateful_function() for _ in range(STATEFUL_FUNCTIONS_PER_SEED)]
    for script, in_node in zip(scripts, run_node(scripts, ordinary), strict=True):
        require_agreement(seed, script, ordinary, with_long_numbers, in_node)
    for script, in_node in zip(scripts, run_node(scripts, padded), strict=True):
        if three_threads(script, padded) != in_node:
            pytest.fail(explain(seed, script, padded, three_threads, node), pytrace=False)


@pytest.mark.parametrize(
    ("statement", "record"),
    [
        ("o.b = String(1 / o.a)", '{"a":-0}'),
        ("o.b = Object.is(o.a[0], -0)", '{"a":[-0.0]}'),
        (r'o.b = typeof o["\0"]', r'{"\u0000":1}'),
        (r'o.a["\0"] = 1', '{"a":{"z":1}}'),
        (r'delete o["\0"]', r'{"\u0000":1,"z":1}'),
        ('o.b = o.hasOwnProperty("__proto__")', '{"__proto__":1}'),
        ('o.b = "__proto__" in o && typeof o.toString', '{"__proto__":null}'),
    ],
)
def test_corners_that_chance_seldom_reaches(statement: str, record: str) -> None:
    script = f"function process(text) {{ var o = JSON.parse(text); {statement}; return o; }}"
    assert fast_path(script, [record]) == node(script, [record])


def test_a_long_number_read_earlier_affects_both_paths_alike() -> None:
    script = """var count = 0;
        function process(text) { var o = JSON.parse(text); o.a = o.a > count++; return o; }"""
    records = ['{"a":1.00000000000000000001}', '{"a":2,"z":1}']
    assert fast_path(script, records) == plain_path(script, records)
