"""CSV and JSON into Parquet, beside DuckDB, Polars and Spark."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from bench import libraries, report, storage
from bench.measure import Job, peak_bytes, wall_seconds
from bench.parquet_agreement import ParquetAgreement
from bench.runtimes import Runtime
from bench.settings import Settings
from tools import toolchain
from tools.process import ROOT, Command, announce

PEERS: dict[str, Callable[[], Runtime]] = {
    "duckdb": partial(libraries.python_package, "duckdb"),
    "polars": partial(libraries.python_package, "polars"),
    "spark": libraries.spark,
}
TITLES = {"headrace": "Headrace", "duckdb": "DuckDB", "polars": "Polars", "spark": "Spark"}
SIZE_ALLOWANCE_PERCENT = 110
MEMORY_TARGET_MB = 500


@dataclass(frozen=True)
class Workload:
    description: str
    kind: str
    extension: str
    records: int
    steps: Command
    compared: list[str]
    targets: Mapping[str, float]  # how many times faster than each peer


WORKLOADS = {
    "salary": Workload(
        "CSV rows, with a column added by SQL",
        "employees",
        "csv",
        5_000_000,
        ["--step", ROOT / "bench/workloads/salary.sql"],
        ["id", "fname", "lname", "salary", "city", "hired", "salary_updated"],
        {"polars": 1, "spark": 10},
    ),
    "ingest": Workload(
        "nested JSON log records, with the schema inferred",
        "logs",
        "jsonl",
        500_000,
        [],
        [
            *("insertId", "textPayload", "resource.labels.zone", "httpRequest.status::BIGINT"),
            *(
                "jsonPayload.score",
                "jsonPayload.tags",
                "protoPayload.authorizationInfo[1].resource",
            ),
            '"timestamp"::TIMESTAMP',
        ],
        {"duckdb": 2},
    ),
}


def run(settings: Settings) -> None:
    toolchain.install_requirements("test")
    peers = {name: install() for name, install in PEERS.items() if name in settings.peers}
    report.paragraph("## Rows")
    targets: list[list[str]] = []
    for name in settings.workloads:
        targets += measure_speed(settings, peers, name)
        if settings.measure_memory:
            targets.append(measure_memory(settings, name))
    report.paragraph("### Targets")
    report.table(["Measure", "Result", "Target", "Verdict"], targets)


def headrace_job(settings: Settings, workload: Workload, source: Path) -> Job:
    command: Command = [settings.headrace, "run", "--from", source, *workload.steps]
    folder = storage.emptied(source.parent / "work")
    return Job([*command, "--to", "out.parquet"], folder, max(settings.core_counts))


def measure_speed(
    settings: Settings, peers: Mapping[str, Runtime], name: str
) -> Iterator[list[str]]:
    workload = WORKLOADS[name]
    records = settings.records or workload.records
    generated = storage.generated(workload.kind, records)
    size = generated.stat().st_size
    announce(f"timing {name}")
    samples = defaultdict(list)
    sizes = {}
    agreement = ParquetAgreement(workload.compared)
    with storage.scratch(2 * size) as folder:
        source = folder / f"input.{workload.extension}"
        storage.write_repeated(generated, source)
        for round_number in range(settings.runs):
            for contender in ["headrace", *peers]:
                if contender == "spark" and round_number > 0:
                    continue
                job = headrace_job(settings, workload, source)
                if contender in peers:
                    job = Job(
                        [*peers[contender].command, name, contender, source, "out"],
                        job.folder,
                        job.cores,
                    )
                samples[contender].append(wall_seconds(job))
                files = list(job.folder.rglob("*.parquet"))
                sizes[contender] = sum(file.stat().st_size for file in files)
                agreement.check(contender, files)
        report.paragraph(f"### `{name}`")
        report.paragraph(
            f"{records:,} {workload.description} ({size / 1e6:.0f} MB), into Parquet "
            f"{storage.describe(folder)}: whole process on {job.cores} cores, median of "
            f"{settings.runs} (Spark: one run). The outputs agree."
        )
    seconds = {contender: median(figures) for contender, figures in samples.items()}
    lead = {contender: figure / seconds["headrace"] for contender, figure in seconds.items()}
    report.table(
        ["Program", "Seconds", "Headrace's lead", "Output MB"],
        [
            [
                f"{TITLES[each]} {peers[each].version}" if each in peers else TITLES[each],
                f"{seconds[each]:.2f}",
                f"{lead[each]:.2f}x" if each in peers else "",
                f"{sizes[each] / 1e6:.1f}",
            ]
            for each in seconds
        ],
    )
    for peer, target in workload.targets.items():
        if peer in peers:
            yield report.at_least(f"`{name}` against {TITLES[peer]}", lead[peer], target)
            percent = 100 * sizes["headrace"] / sizes[peer]
            yield report.under(
                f"`{name}` output, of {TITLES[peer]}'s", percent, SIZE_ALLOWANCE_PERCENT, "%"
            )


def measure_memory(settings: Settings, name: str) -> list[str]:
    announce(f"measuring the memory of {name} at 10x the input")
    workload = WORKLOADS[name]
    generated = storage.generated(workload.kind, settings.records or workload.records)
    with storage.scratch(15 * generated.stat().st_size) as folder:
        source = folder / f"input.{workload.extension}"
        storage.write_repeated(generated, source, 10)
        peak = peak_bytes(headrace_job(settings, workload, source))
    return report.under(f"`{name}` peak memory, 10x input", peak / 1e6, MEMORY_TARGET_MB, "MB")
