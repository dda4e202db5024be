"""Measures Headrace beside its peers, checks that their outputs agree, and prints Markdown."""

import argparse
import os
import signal
import sys
from pathlib import Path

from bench import report
from bench.settings import Settings
from bench.suites import authoring, components, javascript, python, rows, tables
from tools.build import RELEASE
from tools.process import DevError, announce

SUITES = {
    "javascript": javascript,
    "python": python,
    "rows": rows,
    "components": components,
    "tables": tables,
    "authoring": authoring,
}
WORKLOADS = [name for suite in SUITES.values() for name in suite.WORKLOADS]
PEERS = list(dict.fromkeys(name for suite in SUITES.values() for name in suite.PEERS))

QUICK_RECORDS = 100_000
QUICK_PEERS = ["bun", "duckdb"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def peer_names(text: str) -> list[str]:
    names = [] if text == "none" else text.split(",")
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"choose among {', '.join(PEERS)}, or none")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", choices=[*SUITES, *WORKLOADS], help="of %(choices)s")
    add("--records", type=positive, metavar="N", help="instead of each suite's own size")
    add("--runs", type=positive, metavar="N", default=3, help="take the median of N (default 3)")
    add("--cores", type=int, choices=[1, 2], help="instead of both")
    add("--peers", type=peer_names, metavar="LIST", help=f"of {','.join(PEERS)}; or none")
    add("--no-memory", action="store_true", help="leave out the runs that measure memory")
    add("--headrace", type=Path, metavar="PATH", help="measure this program and build nothing")
    add(
        "--quick",
        action="store_true",
        help=f"short for --records {QUICK_RECORDS} --peers {','.join(QUICK_PEERS)} --no-memory",
    )
    parser.set_defaults(peers=PEERS)
    if parser.parse_args().quick:
        parser.set_defaults(records=QUICK_RECORDS, peers=QUICK_PEERS, no_memory=True)
    return parser.parse_args()


def build_headrace() -> Path:
    # Standard output is kept for the report.
    report_output = os.dup(1)
    os.dup2(2, 1)
    try:
        RELEASE.build("headrace-all")
    finally:
        os.dup2(report_output, 1)
        os.close(report_output)
    return RELEASE.program("headrace")


def run_suites(arguments: argparse.Namespace) -> None:
    available = len(os.sched_getaffinity(0))
    if arguments.cores and arguments.cores > available:
        raise DevError(f"only {available} core is available")
    headrace = arguments.headrace.resolve() if arguments.headrace else build_headrace()
    if not os.access(headrace, os.X_OK):
        raise DevError(f"{headrace} is not a program")
    names = arguments.names or SUITES
    report.paragraph(report.describe_machine())
    for suite_name, suite in SUITES.items():
        if workloads := [name for name in suite.WORKLOADS if name in names or suite_name in names]:
            settings = Settings(
                headrace=headrace,
                workloads=workloads,
                records=arguments.records,
                runs=arguments.runs,
                core_counts=[arguments.cores] if arguments.cores else [1, 2][:available],
                peers=arguments.peers,
                measure_memory=not arguments.no_memory,
            )
            suite.run(settings)


def main() -> int:
    # Unwind on these too, or gigabytes would stay behind in memory-backed storage.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        run_suites(parse_arguments())
    except DevError as error:
        announce(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
