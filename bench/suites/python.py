"""Python code: on each record beside an orjson loop and PySpark, on rows, and at start-up."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import median

from bench import libraries, report, storage
from bench.agreement import Agreement
from bench.measure import Job, wall_seconds
from bench.parquet_agreement import ParquetAgreement
from bench.runtimes import Runtime
from bench.settings import Settings
from bench.suites import rows
from tools import toolchain
from tools.process import ROOT, Command, announce

CODE = ROOT / "bench/workloads"
PEERS: dict[str, Callable[[], Runtime]] = {
    "loop": partial(libraries.python_package, "orjson"),
    "spark": libraries.spark,
}
PEER_TITLES = {"loop": "Python with orjson", "spark": "PySpark"}
ROWUDF_TARGETS = {"loop": 1.8, "spark": 15}
ROWUDF_RECORDS = 500_000
FRAMES_ALLOWANCE_PERCENT = 20
START_UP_ALLOWANCE_MS = 100

type Targets = Iterator[list[str]]


def run(settings: Settings) -> None:
    toolchain.install_requirements("test")
    report.paragraph("## Python")
    targets = [row for name in settings.workloads for row in WORKLOADS[name](settings)]
    report.paragraph("### Targets")
    report.table(["Measure", "Result", "Target", "Verdict"], targets)


def time_each(
    settings: Settings,
    commands: Mapping[str, Command],
    folder: Path,
    check: Callable[[str, Path], None],
    runs: int,
) -> dict[str, float]:
    """Median seconds. The contenders take turns, and Spark runs once."""
    samples = defaultdict(list)
    for round_number in range(runs):
        for name, command in commands.items():
            if name != "spark" or round_number == 0:
                job = Job(command, storage.emptied(folder / "work"), max(settings.core_counts))
                samples[name].append(wall_seconds(job))
                check(name, job.folder)
    return {name: median(figures) for name, figures in samples.items()}


def method(settings: Settings, folder: Path, runs: int) -> str:
    cores = max(settings.core_counts)
    return f"{storage.describe(folder)}: whole process on {cores} cores, median of {runs}"


def joined_output(folder: Path) -> Path:
    parts = sorted(folder.glob("out/text/part-*")) or list(folder.rglob("out.jsonl"))
    with (folder / "joined").open("wb") as joined:
        for part in parts:
            with part.open("rb") as content:
                shutil.copyfileobj(content, joined)
            part.unlink()
    return folder / "joined"


def rowudf(settings: Settings) -> Targets:
    peers = {name: install() for name, install in PEERS.items() if name in settings.peers}
    records = settings.records or ROWUDF_RECORDS
    generated = storage.generated("logs", records)
    announce("timing rowudf")
    with storage.scratch(5 * generated.stat().st_size) as folder:
        source = folder / "input.jsonl"
        storage.write_repeated(generated, source)
        ours: Command = [settings.headrace, "run", "--from", source, "--to", "out.jsonl"]
        ours = [*ours, "--step", CODE / "rowudf.py"]
        commands = {
            "Headrace": ours,
            "Headrace, off its fast path": [*ours, "--set", "steps.0.fast_path=false"],
            **{
                name: [*peer.command, "rowudf", name, source, "out"] for name, peer in peers.items()
            },
        }
        agreement = Agreement(folder / "reference")
        seconds = time_each(
            settings,
            commands,
            folder,
            lambda name, work: agreement.check(name, joined_output(work)),
            settings.runs,
        )
        report.paragraph("### `rowudf`")
        report.paragraph(
            f"{records:,} log records through a `dict` function, "
            f"{method(settings, folder, settings.runs)} (Spark: one run). The outputs are the same "
            "bytes."
        )
    lead = {name: figure / seconds["Headrace"] for name, figure in seconds.items()}
    titles = {name: f"{PEER_TITLES[name]} {peer.version}" for name, peer in peers.items()}
    report.table(
        ["Program", "Seconds", "Headrace's lead"],
        [
            [titles.get(name, name), f"{figure:.2f}", f"{lead[name]:.2f}x" if name in peers else ""]
            for name, figure in seconds.items()
        ],
    )
    for name in peers:
        yield report.at_least(f"`rowudf` against {titles[name]}", lead[name], ROWUDF_TARGETS[name])


def frames(settings: Settings) -> Targets:
    workload = rows.WORKLOADS["salary"]
    records = settings.records or workload.records
    generated = storage.generated(workload.kind, records)
    announce("timing frames")
    with storage.scratch(2 * generated.stat().st_size) as folder:
        source = folder / "input.csv"
        storage.write_repeated(generated, source)
        start: Command = [settings.headrace, "run", "--from", source, "--to", "out.parquet"]
        derive = [
            "--step",
            "derive",
            "--set",
            "steps.0.fields.salary_updated=salary * 1.05::DOUBLE",
        ]
        polars: Command = ["--step", CODE / "salary.py", "--set", "steps.0.rowwise=true"]
        commands = {
            "The `derive` step": [*start, *derive],
            "Polars": [*start, *polars],
            "Polars, off its fast path": [*start, *polars, "--set", "steps.0.fast_path=false"],
        }
        agreement = ParquetAgreement(workload.compared)
        runs = 3 * settings.runs
        seconds = time_each(
            settings,
            commands,
            folder,
            lambda name, work: agreement.check(name, [work / "out.parquet"]),
            runs,
        )
        report.paragraph("### `frames`")
        report.paragraph(
            f"`salary` on {records:,} rows, by a built-in step and by a `rowwise` Polars function, "
            f"{method(settings, folder, runs)}. The outputs agree."
        )
    report.table(["Step", "Seconds"], [[name, f"{each:.2f}"] for name, each in seconds.items()])
    extra = 100 * (seconds["Polars"] / seconds["The `derive` step"] - 1)
    yield report.under("Polars over the built-in step", extra, FRAMES_ALLOWANCE_PERCENT, "%")


def start_up(settings: Settings) -> Targets:
    announce("timing python-start")
    runs = 7 * settings.runs
    with storage.scratch(0) as folder:
        source = folder / "input.jsonl"
        storage.write_repeated(storage.generated("logs", 10), source)
        start: Command = [settings.headrace, "run", "--from", source]
        steps: dict[str, Command] = {"No step": [], "Python": ["--step", CODE / "rowudf.py"]}
        commands: dict[str, Command] = {
            f"{step_name}, into {sink_name}": [*start, *step, "--to", sink]
            for sink_name, sink in (("a file", "out.jsonl"), ("a new folder", "out/"))
            for step_name, step in steps.items()
        }
        seconds = time_each(settings, commands, folder, lambda _name, _work: None, runs)
        report.paragraph("### `python-start`")
        report.paragraph(f"Ten records, {method(settings, folder, runs)}.")
    report.table(["Run", "ms"], [[name, f"{1000 * each:.0f}"] for name, each in seconds.items()])
    figures = list(seconds.values())
    added = max(after - before for before, after in zip(figures[::2], figures[1::2], strict=True))
    yield report.under(
        "Start-up that a Python step adds", 1000 * added, START_UP_ALLOWANCE_MS, "ms"
    )


WORKLOADS: dict[str, Callable[[Settings], Targets]] = {
    "rowudf": rowudf,
    "frames": frames,
    "python-start": start_up,
}
