"""Runs records through Python that is written in the test."""

from collections.abc import Iterable
from textwrap import dedent
from typing import Any

from tests.e2e.harness import Argument, Headrace, Result, jsonl, set_step


def write_code(headrace: Headrace, name: str, source: str) -> None:
    headrace.write(name, dedent(source).lstrip("\n"))


def apply(
    headrace: Headrace,
    source: str,
    records: Iterable[Any],
    *arguments: Argument,
    to: str = "-",
    **step_options: Any,
) -> Result:
    """Runs in.jsonl through step.py."""
    write_code(headrace, "step.py", source)
    headrace.write("in.jsonl", jsonl(records))
    return headrace.run("in.jsonl", to, "--step", "step.py", *set_step(**step_options), *arguments)
