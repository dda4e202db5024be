"""Wall time and peak memory of whole processes, pinned to some cores."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.process import Command, DevError

SAMPLE_SECONDS = 0.01


@dataclass(frozen=True)
class Job:
    command: Command
    folder: Path
    cores: int
    good_statuses: Container[int] = (0,)


def wall_seconds(job: Job) -> float:
    start = time.perf_counter()
    with running(job) as process:
        process.wait()
        return time.perf_counter() - start


def peak_bytes(job: Job) -> int:
    """The largest sampled sum of RSS. Pages that processes share count once for each."""
    peak = 0
    with running(job) as process:
        while process.poll() is None:
            peak = max(peak, tree_rss(process.pid))
            time.sleep(SAMPLE_SECONDS)
    return peak


@contextmanager
def running(job: Job) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryFile() as log:
        with pinned(job.cores):
            process = subprocess.Popen(
                job.command,
                cwd=job.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if process.returncode not in job.good_statuses:
            log.seek(0)
            raise DevError(
                f"exit status {process.returncode}: {shlex.join(map(str, job.command))}\n"
                + log.read().decode(errors="replace")[-4000:]
            )


@contextmanager
def pinned(count: int) -> Iterator[None]:
    """Children inherit the mask, so they size their thread pools for it from the start."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed, key=thread_number_in_core)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def thread_number_in_core(cpu: int) -> int:
    """0 for a core's first hardware thread, 1 for others: two threads are not two cores."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    if not siblings.exists():
        return 0
    return int(cpu != int(siblings.read_text().replace("-", ",").split(",")[0]))


def tree_rss(root: int) -> int:
    children = defaultdict(list)
    pages = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            # The fields after the program's name, which may itself hold spaces and brackets.
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            continue  # It has ended since the listing.
        children[int(fields[1])].append(pid)
        pages[pid] = int(fields[21])
    family = [root]
    for pid in family:
        family.extend(children[pid])
    return sum(pages.get(pid, 0) for pid in family) * os.sysconf("SC_PAGE_SIZE")
