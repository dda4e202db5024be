"""The parts of ./dev bench on which the honesty of its figures rests."""

import sys
from pathlib import Path

import pytest

from bench.agreement import Agreement
from bench.measure import Job, peak_bytes, wall_seconds
from tools.process import DevError


def python_job(code: str, folder: Path) -> Job:
    return Job([sys.executable, "-c", code], folder, cores=1)


def test_a_job_is_pinned(tmp_path: Path):
    code = "import os; open('cores', 'w').write(str(len(os.sched_getaffinity(0))))"
    wall_seconds(python_job(code, tmp_path))
    assert (tmp_path / "cores").read_text() == "1"


def test_a_failed_job_gives_its_message_instead_of_a_time(tmp_path: Path):
    with pytest.raises(DevError, match=r"(?s)exit status 1.*ZeroDivisionError"):
        wall_seconds(python_job("1 / 0", tmp_path))


def test_peak_memory_adds_up_children_and_grandchildren(tmp_path: Path):
    code = (
        "import os, time\n"
        "is_leaf = os.fork() == 0 and os.fork() == 0\n"
        "ballast = b'x' * 50_000_000\n"
        "time.sleep(1) if is_leaf else os.wait()\n"
    )
    assert 150e6 < peak_bytes(python_job(code, tmp_path)) < 250e6


@pytest.mark.parametrize(
    ("different", "line"),
    [(b"a\nB\n", 2), (b"a\nb", 2), (b"a\n", 2), (b"a\nb\nc\n", 3), (b"", 1)],
)
def test_outputs_must_agree_byte_for_byte(tmp_path: Path, different: bytes, line: int):
    agreement = Agreement(tmp_path / "reference")
    output = tmp_path / "output"
    for author in ("first", "second"):
        output.write_bytes(b"a\nb\n")
        agreement.check(author, output)
    output.write_bytes(different)
    with pytest.raises(DevError, match=f"outputs differ at line {line}:"):
        agreement.check("third", output)
