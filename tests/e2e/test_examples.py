"""Each example prints its `expected` file."""

import pytest

from tests.e2e.harness import DEAD_LETTERS, DONE, ROOT, Counts

EXAMPLES = ROOT / "examples"
COUNTS = {
    "enrich": Counts(10, 10),
    "filter": Counts(10, 8, dropped=2),
    "redact": Counts(10, 10),
    "route": Counts(10, 9, dead=1),
    "transform": Counts(10, 10),
}


@pytest.mark.parametrize("name", sorted(path.parent.name for path in EXAMPLES.glob("*/*.yaml")))
def test_example(headrace, name):
    result = headrace("run", EXAMPLES / name / "pipeline.yaml")
    result.expect(DEAD_LETTERS if COUNTS[name].dead else DONE)
    assert result.output == (EXAMPLES / name / "expected").read_bytes()
    assert result.counts == COUNTS[name]


def test_demo_command(headrace):
    result = headrace.run(
        EXAMPLES / "logs.jsonl", "-", "--step", EXAMPLES / "redact/redact.js:process"
    )
    assert result.expect(DONE).output == (EXAMPLES / "redact/expected").read_bytes()
