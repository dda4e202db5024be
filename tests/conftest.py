"""The `headrace` fixture: the program that $HEADRACE names, run in an empty folder."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.e2e.harness")

from tests.e2e.harness import ROOT, Headrace  # noqa: E402


@pytest.fixture(scope="session")
def program() -> Path:
    path = Path(os.environ.get("HEADRACE", ROOT / "build/bin/headrace")).absolute()
    if not path.is_file():
        pytest.fail(f"{path} does not exist: run `./dev build`, or set HEADRACE", pytrace=False)
    return path


@pytest.fixture
def headrace(program: Path, tmp_path: Path) -> Iterator[Headrace]:
    runner = Headrace(program, tmp_path)
    yield runner
    runner.close()
