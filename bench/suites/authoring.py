"""How long an author waits for `headrace test` and `headrace diff`."""

import json
import shutil
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from statistics import median

from bench import report, storage
from bench.measure import Job, wall_seconds
from bench.runtimes import Runtime
from bench.settings import Settings
from tools.process import ROOT, announce

WORKLOADS = ["cases", "diff"]
PEERS: dict[str, Callable[[], Runtime]] = {}
RECORDS = 100_000
CASES = 100
FUNCTIONS = ROOT / "bench/workloads/udf"


def milliseconds(settings: Settings, folder: Path, *arguments: str) -> float:
    job = Job([settings.headrace, *arguments], folder, max(settings.core_counts))
    return 1000 * median(wall_seconds(job) for _ in range(settings.runs))


def measure_cases(settings: Settings, folder: Path) -> list[str]:
    with storage.generated("logs", CASES).open() as lines:
        inputs = [json.dumps(json.loads(line), ensure_ascii=False) for line in islice(lines, CASES)]
    listed = "".join(f"  - input: {record}\n" for record in inputs)
    (folder / "redact.test.yaml").write_text(f"step: redact.js\ncases:\n{listed}")
    wall_seconds(Job([settings.headrace, "test", "--update"], folder, cores=1))
    figure = milliseconds(settings, folder, "test")
    return report.under(f"`test`, {CASES} JavaScript cases", figure, 300, "ms")


def measure_diff(settings: Settings, folder: Path) -> list[str]:
    records = settings.records or RECORDS
    storage.write_repeated(storage.generated("logs", records), folder / "logs.jsonl")
    command = ["diff", "redact.js", "enrich.js", "--from", "logs.jsonl", "--limit", "0"]
    figure = milliseconds(settings, folder, *command)
    return report.under(f"`diff`, {records:,} records", figure, 2000 * records / RECORDS, "ms")


def run(settings: Settings) -> None:
    announce("timing the author's tools")
    measures = {"cases": measure_cases, "diff": measure_diff}
    with storage.scratch(2000 * (settings.records or RECORDS)) as folder:
        for name in ("redact.js", "enrich.js"):
            shutil.copy(FUNCTIONS / name, folder)
        rows = [measures[name](settings, folder) for name in settings.workloads]
    report.paragraph("## The author's tools")
    report.paragraph(
        "Whole commands, on log records of about 900 bytes. In `diff`, every record differs."
    )
    report.table(["Command", "Time", "Target", ""], rows)
