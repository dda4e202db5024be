"""Markdown on standard output."""

import os
import platform
from collections.abc import Sequence
from pathlib import Path


def paragraph(text: str) -> None:
    print(f"{text}\n", flush=True)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column holds labels and the others figures."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for label, *figures in (header, rule, *rows):
        cells = [label.ljust(widths[0]), *map(str.rjust, figures, widths[1:], strict=True)]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def at_least(label: str, ratio: float, target: float) -> list[str]:
    return [label, f"{ratio:.2f}x", f"at least {target:g}x", verdict(ratio >= target)]


def under(label: str, figure: float, target: float, unit: str) -> list[str]:
    return [label, f"{figure:.0f} {unit}", f"under {target:g} {unit}", verdict(figure < target)]


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"Machine: {next(models, platform.machine())}, {os.process_cpu_count()} CPUs, "
        f"{memory / 2**30:.0f} GiB, Linux {platform.release()}."
    )
