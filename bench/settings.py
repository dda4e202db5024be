"""What the command line asks of a suite."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    headrace: Path
    workloads: Sequence[str]
    records: int | None  # None for the suite's own size
    runs: int
    core_counts: Sequence[int]
    peers: Sequence[str]
    measure_memory: bool
