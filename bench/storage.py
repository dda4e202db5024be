"""Generated inputs, and the scratch folder that contenders read and write."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.build import RELEASE
from tools.process import ROOT, announce

GENERATOR = ROOT / "bench/workloads/generate.py"
CACHE = RELEASE.folder / "bench-data"
MEMORY_BACKED = Path("/dev/shm")


def generated(kind: str, records: int) -> Path:
    version = hashlib.sha256(GENERATOR.read_bytes()).hexdigest()[:8]
    path = CACHE / f"{kind}-{records}-{version}"
    if not path.exists():
        announce(f"generating {records:,} records of {kind}")
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("wb") as output:
            command = [sys.executable, str(GENERATOR), kind, str(records)]
            subprocess.run(command, stdout=output, check=True)
        partial.rename(path)
    return path


def write_repeated(source: Path, destination: Path, times: int = 1) -> None:
    with destination.open("wb") as output:
        for _ in range(times):
            with source.open("rb") as original:
                shutil.copyfileobj(original, output)


@contextmanager
def scratch(needed_bytes: int) -> Iterator[Path]:
    """An empty folder, in memory if there is room, so that the disk is not what is measured."""
    parent = MEMORY_BACKED if memory_backed_room() > needed_bytes else CACHE
    with tempfile.TemporaryDirectory(prefix="headrace-bench-", dir=parent) as folder:
        yield Path(folder)


def describe(folder: Path) -> str:
    return "in memory-backed storage" if folder.is_relative_to(MEMORY_BACKED) else "on disk"


def memory_backed_room() -> int:
    if not MEMORY_BACKED.is_dir():
        return 0
    # A tmpfs reports its limit as free, whether or not there is memory behind it.
    available_kib = Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]
    return min(shutil.disk_usage(MEMORY_BACKED).free, int(available_kib) * 1024)


def emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
    return folder
