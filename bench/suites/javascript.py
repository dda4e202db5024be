"""A JavaScript function over log records, file to file, beside bare loops on other runtimes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean, median

from bench import report, runtimes, storage
from bench.agreement import Agreement
from bench.measure import Job, peak_bytes, wall_seconds
from bench.runtimes import Runtime
from bench.settings import Settings
from tools.process import ROOT, Command, announce

PATTERNS = ["enrich", "reshape", "redact", "route", "filter"]
WORKLOADS = [*PATTERNS, "walk"]
PEERS = {"bun": runtimes.bun, "node": runtimes.node, "nashorn": runtimes.nashorn}
RECORDS = 500_000
OUTPUT = "output.jsonl"
MEAN = "geometric mean"
# The contender that is Headrace on a workload's .mjs, where "headrace" runs its .js.
MODULE = "module"

# Cores, row, peer, and how many times faster than it Headrace should be.
SPEED_TARGETS = [
    (1, MEAN, "bun", 2),
    (2, MEAN, "bun", 3.5),
    (2, MEAN, "nashorn", 15),
    (1, "walk", "node", 1),
]
# The script's time over the module's: the same, within the noise of a run.
MODULE_TARGET = 0.95
TEN_RECORDS_TARGET_MS = 150
MEMORY_TARGET_MB = 300

type Seconds = dict[str, dict[str, float]]  # by row, then by contender


class Contest:
    """Runs contenders on one input, each time in an empty folder with no output or state."""

    def __init__(self, settings: Settings, peers: Mapping[str, Runtime], source: Path) -> None:
        self._settings = settings
        self._peers = peers
        self._source = source

    def job(self, contender: str, workload: str, cores: int) -> Job:
        folder = storage.emptied(self._source.parent / "work")
        udf = ROOT / f"bench/workloads/udf/{workload}.js"
        if contender in self._peers:
            arguments: Command = [udf, "process", self._source, OUTPUT]
            return Job([*self._peers[contender].command, *arguments], folder, cores)
        step = udf.with_suffix(".mjs") if contender == MODULE else f"{udf}:process"
        arguments = ["run", "--from", self._source, "--step", step, "--to", OUTPUT]
        # route.js throws on some records, which is status 3.
        return Job([self._settings.headrace, *arguments], folder, cores, good_statuses=(0, 3))

    def median_seconds(self, workload: str, cores: int) -> dict[str, float]:
        agreement = Agreement(self._source.parent / "reference")
        samples = defaultdict(list)
        # Taking turns spreads any drift in the machine's speed over all contenders.
        for round_number in range(self._settings.runs):
            for contender in ["headrace", MODULE, *self._peers]:
                # Nashorn takes many times as long, and compiles and collects on a second core.
                if contender == "nashorn" and (round_number > 0 or cores == 1):
                    continue
                job = self.job(contender, workload, cores)
                samples[contender].append(wall_seconds(job))
                agreement.check(f"{contender} on {workload}.js", job.folder / OUTPUT)
        return {contender: median(seconds) for contender, seconds in samples.items()}


def run(settings: Settings) -> None:
    peers = {name: install() for name, install in PEERS.items() if name in settings.peers}
    records = settings.records or RECORDS
    logs = storage.generated("logs", records)
    report.paragraph("## JavaScript")
    targets = [*measure_speed(settings, peers, logs, records), measure_start(settings, peers)]
    if settings.measure_memory:
        targets += measure_memory(settings, logs)
    report.paragraph("### Targets")
    if records != RECORDS:
        report.paragraph(f"These are set for {RECORDS:,} records, so take them as a guide only.")
    report.table(["Measure", "Result", "Target", "Verdict"], targets)


def measure_speed(
    settings: Settings, peers: Mapping[str, Runtime], logs: Path, records: int
) -> Iterator[list[str]]:
    size = logs.stat().st_size
    with storage.scratch(4 * size) as folder:
        storage.write_repeated(logs, folder / "input.jsonl")
        contest = Contest(settings, peers, folder / "input.jsonl")
        report.paragraph(
            f"Seconds for {records:,} log records ({size / 1e6:.0f} MB) "
            f"{storage.describe(folder)}: whole process, median of {settings.runs}"
            f"{' (Nashorn: one run)' if 'nashorn' in peers else ''}. "
            "In brackets, how many times faster Headrace is with the script."
        )
        for cores in settings.core_counts:
            seconds: Seconds = {}
            for workload in settings.workloads:
                announce(f"timing {workload}.js on {describe_cores(cores)}")
                seconds[workload] = contest.median_seconds(workload, cores)
            seconds = with_mean(seconds)
            report.paragraph(f"### On {describe_cores(cores)}")
            print_seconds(seconds, peers)
            yield from speed_targets(seconds, cores)
    report.paragraph("All outputs agree byte for byte.")


def with_mean(seconds: Seconds) -> Seconds:
    """Adds the mean below the five patterns, if all five ran."""
    if not seconds.keys() >= set(PATTERNS):
        return seconds
    patterns = {name: seconds[name] for name in PATTERNS}
    mean = {
        contender: geometric_mean(row[contender] for row in patterns.values())
        for contender in seconds[PATTERNS[0]]
    }
    return {**patterns, MEAN: mean, **seconds}


def print_seconds(seconds: Seconds, peers: Mapping[str, Runtime]) -> None:
    titles = {name: f"{name.title()} {peer.version}" for name, peer in peers.items()}
    titles = {MODULE: "As a module", **titles}
    names = [name for name in titles if all(name in row for row in seconds.values())]
    report.table(
        ["Function", "Headrace", *(titles[name] for name in names)],
        [
            [
                f"**{MEAN}**" if label == MEAN else f"{label}.js",
                f"{row['headrace']:.3f}",
                *(f"{row[name]:.3f} ({row[name] / row['headrace']:.2f}x)" for name in names),
            ]
            for label, row in seconds.items()
        ],
    )


def speed_targets(seconds: Seconds, cores: int) -> Iterator[list[str]]:
    for target_cores, label, peer, target in SPEED_TARGETS:
        if target_cores == cores and peer in (row := seconds.get(label, {})):
            subject = "Five patterns" if label == MEAN else f"{label}.js"
            title = f"{subject} against {peer.title()}, {describe_cores(cores)}"
            yield report.at_least(title, row[peer] / row["headrace"], target)
    ratio = geometric_mean(
        row["headrace"] / row[MODULE] for label, row in seconds.items() if label != MEAN
    )
    yield report.at_least(f"Modules against scripts, {describe_cores(cores)}", ratio, MODULE_TARGET)


def measure_start(settings: Settings, peers: Mapping[str, Runtime]) -> list[str]:
    logs = storage.generated("logs", 10)
    cores = max(settings.core_counts)
    with storage.scratch(4 * logs.stat().st_size) as folder:
        storage.write_repeated(logs, folder / "input.jsonl")
        seconds = Contest(settings, peers, folder / "input.jsonl").median_seconds("redact", cores)
    report.paragraph(f"### Ten records through redact.js, on {describe_cores(cores)}")
    report.table(
        ["Program", "Milliseconds"],
        [
            ["Headrace, as a module" if name == MODULE else name.title(), f"{figure * 1000:.0f}"]
            for name, figure in seconds.items()
        ],
    )
    return report.under("Ten records", seconds["headrace"] * 1000, TEN_RECORDS_TARGET_MS, "ms")


def measure_memory(settings: Settings, logs: Path) -> Iterator[list[str]]:
    cores = max(settings.core_counts)
    peaks = {f"{times}x input": peak_megabytes(settings, logs, times, cores) for times in (1, 10)}
    report.paragraph(f"### Peak memory, on {describe_cores(cores)}")
    report.paragraph("MB: the sum of RSS over Headrace's processes, sampled in untimed runs.")
    report.table(
        ["Function", *peaks],
        [
            [f"{workload}.js", *(f"{figure:.0f}" for figure in figures)]
            for workload, *figures in zip(settings.workloads, *peaks.values(), strict=True)
        ],
    )
    for label, column in peaks.items():
        yield report.under(f"Highest peak memory, {label}", max(column), MEMORY_TARGET_MB, "MB")


def peak_megabytes(settings: Settings, logs: Path, times: int, cores: int) -> Sequence[float]:
    announce(f"measuring memory at {times}x the input")
    with storage.scratch(3 * times * logs.stat().st_size) as folder:
        storage.write_repeated(logs, folder / "input.jsonl", times)
        contest = Contest(settings, {}, folder / "input.jsonl")
        return [
            peak_bytes(contest.job("headrace", workload, cores)) / 1e6
            for workload in settings.workloads
        ]


def describe_cores(count: int) -> str:
    return "one core" if count == 1 else "two cores"
