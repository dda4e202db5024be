"""Each file format and each built-in step alone, with no peer."""

import json
import tarfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median

from bench import embedding_server, report, storage
from bench.measure import Job, wall_seconds
from bench.runtimes import Runtime
from bench.settings import Settings
from tools.process import announce

WORKLOADS = ["formats", "steps"]
PEERS: dict[str, Callable[[], Runtime]] = {}
RECORDS = 500_000
FORMATS = ["csv", "tsv", "jsonl", "json", "parquet", "arrow", "avro"]

type Options = Mapping[str, object]

# The input, and the step. `texts` has each log record's `resource` as JSON text.
STEPS: dict[str, tuple[str, Options | None]] = {
    "no step": ("logs", None),
    "sql, row-wise": (
        "logs",
        {"type": "sql", "query": "SELECT *, upper(severity) AS level FROM src"},
    ),
    "sql, GROUP BY": (
        "logs",
        {"type": "sql", "query": "SELECT logName, count(*) FROM src GROUP BY 1"},
    ),
    "filter": ("logs", {"type": "filter", "where": "severity <> 'DEBUG'"}),
    "select": ("logs", {"type": "select", "drop": "trace", "rename": {"severity": "level"}}),
    "derive": ("logs", {"type": "derive", "fields": {"failed": "httpRequest.status >= 500"}}),
    "flatten": ("logs", {"type": "flatten"}),
    "explode": ("logs", {"type": "explode", "field": "jsonPayload.tags"}),
    "parse_json": ("texts", {"type": "parse_json", "fields": "resource"}),
    "mask": ("logs", {"type": "mask", "fields": "insertId", "key": "a made-up key"}),
    "derive_date": ("logs", {"type": "derive_date", "field": "timestamp"}),
    "add_timestamp": ("logs", {"type": "add_timestamp"}),
    "validate": (
        "logs",
        {"type": "validate", "timestamp": "timestamp", "require": "severity <> ''"},
    ),
    "cdc": ("changes", {"type": "cdc", "key": "order_id"}),
    "embed": ("logs", {"type": "embed", "model": "none", "column": "textPayload"}),
}


class Runner:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings = settings
        self.folder = folder
        self.records = settings.records or RECORDS

    def generate(self, kind: str, name: str) -> None:
        storage.write_repeated(storage.generated(kind, self.records), self.folder / name)

    def once(self, source: str, sink: str, step: Options | None = None) -> float:
        ends = {"source": {"type": "file", "path": source}, "sink": {"type": "file", "path": sink}}
        (self.folder / "pipeline.yaml").write_text(
            json.dumps({**ends, "steps": [step] if step else []})
        )
        (self.folder / sink).unlink(missing_ok=True)
        cores = max(self._settings.core_counts)
        return wall_seconds(
            Job([self._settings.headrace, "run", "pipeline.yaml"], self.folder, cores)
        )

    def figures(self, source: str, sink: str, step: Options | None = None) -> Sequence[str]:
        seconds = median(self.once(source, sink, step) for _ in range(self._settings.runs))
        return [f"{seconds:.2f}", f"{self.records / seconds / 1e6:.1f}"]


def run(settings: Settings) -> None:
    with storage.scratch(8000 * (settings.records or RECORDS)) as folder:
        runner = Runner(settings, folder)
        report.paragraph("## Formats and steps")
        report.paragraph(
            f"{runner.records:,} records {storage.describe(folder)}: whole process on "
            f"{max(settings.core_counts)} cores, median of {settings.runs}."
        )
        if "formats" in settings.workloads:
            measure_formats(runner)
        if "steps" in settings.workloads:
            measure_steps(runner)


def measure_formats(runner: Runner) -> None:
    announce("timing each format")
    runner.generate("employees", "staff.csv")
    runner.once("staff.csv", "staff.arrow")
    rows = []
    for name in FORMATS:
        writing = runner.figures("staff.arrow", f"copy.{name}")
        rows.append([name, *runner.figures(f"copy.{name}", "out.arrow"), *writing])
    with zipfile.ZipFile(runner.folder / "copy.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.write(runner.folder / "staff.csv", "staff.csv")
    with tarfile.open(runner.folder / "copy.tar", "w") as archive:
        archive.add(runner.folder / "staff.csv", "staff.csv")
    rows += [
        [f"csv in {kind}", *runner.figures(f"copy.{kind}", "out.arrow"), "", ""]
        for kind in ("zip", "tar")
    ]
    report.paragraph("Rows of six columns, read into an Arrow file and written from one.")
    report.table(["Format", "Read, s", "Million rows/s", "Write, s", "Million rows/s"], rows)


def measure_steps(runner: Runner) -> None:
    announce("timing each step")
    runner.generate("logs", "logs.jsonl")
    runner.generate("changes", "changes.jsonl")
    runner.once(
        "logs.jsonl",
        "texts.jsonl",
        {"type": "select", "keep": "resource", "cast": {"resource": "string"}},
    )
    rows = []
    with embedding_server.serving() as url:
        for name, (source, step) in STEPS.items():
            options = {**step, "url": url} if step and name == "embed" else step
            rows.append([name, *runner.figures(f"{source}.jsonl", "out.arrow", options)])
    report.paragraph(
        "JSON Lines into an Arrow file. The records are logs, but for `cdc` (change events) and "
        "`parse_json` (one field of each). `embed` calls a local endpoint that does no work."
    )
    report.table(["Step", "Seconds", "Million records/s"], rows)
