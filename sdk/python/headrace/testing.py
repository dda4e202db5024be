"""A pytest plugin, which pytest loads once the package is installed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pytest

import headrace

if TYPE_CHECKING:
    from headrace.pipelines import Data, Step


@pytest.fixture
def run_steps(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Callable[..., headrace.Outcome]:
    """`headrace.try_run`, with paths that start from the test's folder.

    However many records fail, each is a dead letter in the outcome.
    """

    def run(
        data: Data, *steps: Step, options: Mapping[str, Any] | None = None, **others: Any
    ) -> headrace.Outcome:
        with monkeypatch.context() as patch:
            patch.chdir(request.path.parent)
            options = {"on_mass_failure": "dead_letter", **(options or {})}
            return headrace.try_run(data, *steps, options=options, **others)

    return run


def make_commit(
    records: Sequence[Mapping[str, Any]], table: str = "table", id: int = 1
) -> headrace.Commit:
    """What a hook would be given for a commit of these records."""
    import pyarrow

    rows = pyarrow.Table.from_pylist(records)
    counts = headrace.Counts(read=len(records), written=len(records))
    return headrace.Commit(id=id, table=table, counts=counts, read_rows=lambda: rows)
