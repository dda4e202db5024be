"""Runs records through a pipeline file's steps."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from tests.e2e.harness import Argument, Headrace, Result, jsonl

type Step = dict[str, Any]


def step(kind: str, **options: Any) -> Step:
    return {"type": kind, **options}


def run_steps(
    headrace: Headrace,
    steps: Sequence[Step],
    records: Iterable[Any],
    *arguments: Argument,
    to: str = "-",
    **options: Any,
) -> Result:
    """`options` are those of `Headrace.start`."""
    headrace.write("in.jsonl", jsonl(records))
    pipeline = {
        "source": {"type": "file", "path": "in.jsonl"},
        "steps": steps,
        "sink": {"type": "file", "path": to},
    }
    headrace.write("pipeline.yaml", json.dumps(pipeline, indent=1, ensure_ascii=False))
    return headrace("run", "pipeline.yaml", *arguments, **options)
