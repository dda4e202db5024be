"""Upserts and appends into Delta, Hudi and Iceberg tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

from bench import libraries, report, storage
from bench.measure import Job, peak_bytes, wall_seconds
from bench.parquet_agreement import ParquetAgreement
from bench.runtimes import Runtime
from bench.settings import Settings
from tools import toolchain
from tools.process import announce

WORKLOADS = ["upsert", "append", "recent-keys", "many-commits"]
PEERS: dict[str, Callable[[], Runtime]] = {
    name: partial(libraries.python_package, name) for name in ("duckdb", "deltalake")
}
KINDS = ["delta", "hudi", "iceberg"]

CHANGES = 2_000_000
RECORDS = 500_000
UPSERT_TARGETS = {"duckdb": ("DuckDB", 1.5), "deltalake": ("delta-rs", 15)}
MEMORY_TARGET_MB = 1000
APPEND_TARGET_PERCENT = 115
GROWTH_TARGET_PERCENT = 200
RECENT_KEYS = 1000
ROWS_PER_COMMIT = 100
# Commits are timed in groups that each hold one compaction.
GROUP = 16

type Targets = Iterator[list[str]]


class Lab:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self.settings = settings
        self.folder = folder
        self.cores = max(settings.core_counts)

    def input(self, kind: str, records: int, name: str) -> Path:
        storage.write_repeated(storage.generated(kind, records), self.folder / name)
        return self.folder / name

    def afresh(self) -> Path:
        return storage.emptied(self.folder / "work")

    def job(self, source: Path | str, sink: str, *flags: str) -> Job:
        command = [self.settings.headrace, "run", "--from", source, "--to", sink, *flags]
        return Job([str(part) for part in command], self.folder / "work", self.cores)


def run(settings: Settings) -> None:
    toolchain.install_requirements("test")
    peers = {name: install() for name, install in PEERS.items() if name in settings.peers}
    measures: dict[str, Callable[[Lab], Targets]] = {
        "upsert": partial(measure_upsert, peers),
        "append": measure_append,
        "recent-keys": measure_recent_keys,
        "many-commits": measure_many_commits,
    }
    targets: list[list[str]] = []
    report.paragraph("## Tables")
    for name in settings.workloads:
        announce(f"timing {name}")
        with storage.scratch(1000 * (settings.records or CHANGES)) as folder:
            lab = Lab(settings, folder)
            report.paragraph(f"### `{name}`, {storage.describe(folder)} on {lab.cores} cores")
            targets += measures[name](lab)
    report.paragraph("### Targets")
    report.table(["Measure", "Result", "Target", "Verdict"], targets)


def final_files(lab: Lab, contender: str) -> list[Path]:
    work = lab.folder / "work"
    if contender == "duckdb":
        return [work / "out/9.parquet"]
    kind = "delta" if contender == "deltalake" else contender
    wall_seconds(lab.job(f"{kind}:out", "final.parquet"))
    return [work / "final.parquet"]


def measure_upsert(peers: Mapping[str, Runtime], lab: Lab) -> Targets:
    changes = lab.settings.records or CHANGES
    source = lab.input("changes", changes, "changes.jsonl")
    flags = ["--step", "cdc", "--key", "order_id", "--order-by", "version"]
    jobs = {
        kind: lab.job(source, f"{kind}:out", *flags, f"--commit-every={changes // 10}")
        for kind in KINDS
    }
    for name, peer in peers.items():
        jobs[name] = Job([*peer.command, "upsert", name, source, "out"], lab.afresh(), lab.cores)
    agreement = ParquetAgreement(
        ["order_id", "region", "customer.email", "cents", "note", "version"]
    )
    samples = defaultdict(list)
    for round_number in range(lab.settings.runs):
        for name, job in jobs.items():
            if name != "deltalake" or round_number == 0:
                lab.afresh()
                samples[name].append(wall_seconds(job))
                agreement.check(name, final_files(lab, name))
    seconds = {name: median(figures) for name, figures in samples.items()}
    report.paragraph(
        f"{changes:,} change events ({source.stat().st_size / 1e6:.0f} MB) in ten commits: whole "
        f"process, median of {lab.settings.runs} (delta-rs: one run). The DuckDB script rewrites "
        "one Parquet file, and keeps no table log, checkpoint or tombstones. The final rows agree."
    )
    titles = {kind: f"Headrace, {kind.title()}" for kind in KINDS}
    titles |= {name: f"{UPSERT_TARGETS[name][0]} {peer.version}" for name, peer in peers.items()}
    report.table(["Program", "Seconds"], [[titles[name], f"{seconds[name]:.2f}"] for name in jobs])
    for kind in KINDS:
        for name in peers:
            title, target = UPSERT_TARGETS[name]
            yield report.at_least(
                f"`upsert` into {kind.title()} against {title}",
                seconds[name] / seconds[kind],
                target,
            )
        if lab.settings.measure_memory:
            lab.afresh()
            yield report.under(
                f"`upsert` into {kind.title()}, peak memory",
                peak_bytes(jobs[kind]) / 1e6,
                MEMORY_TARGET_MB,
                "MB",
            )


def measure_append(lab: Lab) -> Targets:
    records = lab.settings.records or RECORDS
    source = lab.input("logs", records, "logs.jsonl")
    sinks = {"One Parquet file": "out.parquet"} | {kind.title(): f"{kind}:out" for kind in KINDS}
    samples = defaultdict(list)
    for _ in range(lab.settings.runs):
        for title, sink in sinks.items():
            lab.afresh()
            samples[title].append(wall_seconds(lab.job(source, sink)))
    seconds = {title: median(figures) for title, figures in samples.items()}
    report.paragraph(f"{records:,} log records: whole process, median of {lab.settings.runs}.")
    report.table(
        ["Into", "Seconds"], [[title, f"{figure:.2f}"] for title, figure in seconds.items()]
    )
    for kind in KINDS:
        percent = 100 * seconds[kind.title()] / seconds["One Parquet file"]
        yield report.under(
            f"`append` into {kind.title()}, of plain Parquet", percent, APPEND_TARGET_PERCENT, "%"
        )


def copy_rows(source: Path, target: Path, first: int, count: int) -> Path:
    """With the header."""
    with source.open("rb") as lines:
        target.write_bytes(next(lines) + b"".join(islice(lines, first, first + count)))
    return target


def time_small_runs(lab: Lab, rows: Path, sink: str) -> float:
    """Milliseconds. Under a new name each time, the same rows are new input."""
    names = (f"--name=run{number}" for number in range(2 * lab.settings.runs + 1))
    return 1000 * median(wall_seconds(lab.job(rows, sink, name)) for name in names)


def growth(name: str, header: list[str], figures: Mapping[str, list[float]]) -> Targets:
    """Each row of `figures` has pairs of an early and a late time."""
    report.table(
        ["Format", *header],
        [[kind.title(), *(f"{each:.1f}" for each in row)] for kind, row in figures.items()],
    )
    for kind, row in figures.items():
        worst = max(late / early for early, late in zip(row[::2], row[1::2], strict=True))
        yield report.under(
            f"`{name}` in {kind.title()}, large of small", 100 * worst, GROWTH_TARGET_PERCENT, "%"
        )


def measure_recent_keys(lab: Lab) -> Targets:
    sizes = [(lab.settings.records or RECORDS) * times for times in (1, 10)]
    figures = defaultdict(list)
    for size in sizes:
        source = lab.input("employees", size, "all.csv")
        recent = copy_rows(
            source, lab.folder / "recent.csv", max(size - RECENT_KEYS, 0), RECENT_KEYS
        )
        for kind in KINDS:
            lab.afresh()
            wall_seconds(lab.job(source, f"{kind}:out", "--key", "id"))
            figures[kind].append(time_small_runs(lab, recent, f"{kind}:out"))
    report.paragraph(f"Milliseconds for a whole run that upserts the last {RECENT_KEYS:,} keys.")
    yield from growth("recent-keys", [f"Of {size:,} rows" for size in sizes], figures)


def measure_many_commits(lab: Lab) -> Targets:
    source = lab.input("employees", RECORDS, "all.csv")
    more = copy_rows(source, lab.folder / "more.csv", 0, ROWS_PER_COMMIT)
    figures = {}
    for kind in KINDS:
        within, alone = [], []
        for commit in (10, 1000):
            rows = copy_rows(
                source, lab.folder / "rows.csv", 0, (commit + GROUP // 2) * ROWS_PER_COMMIT
            )
            work = lab.afresh()
            wall_seconds(lab.job(rows, f"{kind}:out", f"--commit-every={ROWS_PER_COMMIT}"))
            # Each commit writes one note, and so does each compaction.
            times = sorted(note.stat().st_mtime_ns for note in work.glob("out/**/notes/*.json"))
            within.append((times[-1] - times[-GROUP - 2]) / GROUP / 1e6)
            alone.append(time_small_runs(lab, more, f"{kind}:out"))
        figures[kind] = [*within, *alone]
    report.paragraph(
        f"Milliseconds for an append of {ROWS_PER_COMMIT} rows: the mean of the {GROUP} commits "
        "around it in one long run, and then as a whole run of its own."
    )
    header = ["Commit 10", "Commit 1,000", "Run after 10", "Run after 1,000"]
    yield from growth("many-commits", header, figures)
