"""Runs clang-tidy in parallel, and remembers by content which sources have passed."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from tools.build import RELEASE
from tools.lint.compile_commands import Source, load_sources, system_include_flags
from tools.process import ROOT, TOOLCHAIN, announce, capture, output_of

CLANG_TIDY = TOOLCHAIN / "lint/bin/clang-tidy"
# Outside the checkout, so that a fresh clone benefits.
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headrace/clang-tidy"


def check(files: Sequence[str]) -> bool:
    sources, unbuilt = cover([ROOT / file for file in files], load_sources())
    for path in unbuilt:
        announce(f"{path.relative_to(ROOT)} is not compiled or included by any CMake target")
    PASSED.mkdir(parents=True, exist_ok=True)
    passed = not unbuilt
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        for findings in pool.map(findings_in, sources):
            print(findings, end="", flush=True)
            passed = passed and not findings
    return passed


def cover(paths: Sequence[Path], built: Mapping[Path, Source]) -> tuple[list[Source], list[Path]]:
    """The sources to check, with an includer for each header, and the paths that none reaches."""
    chosen = [built[path] for path in paths if path in built]
    unbuilt = []
    for path in paths:
        if path in built or any(path in (source.inputs or ()) for source in chosen):
            continue
        namesake_first = sorted(built.values(), key=lambda source: source.path.stem != path.stem)
        includers = (source for source in namesake_first if path in (source.inputs or ()))
        if includer := next(includers, None):
            chosen.append(includer)
        else:
            unbuilt.append(path)
    return chosen, unbuilt


def findings_in(source: Source) -> str:
    command = [
        *(str(CLANG_TIDY), "--quiet", str(source.path), "--"),
        *source.flags,
        *system_include_flags(),
    ]
    marker = PASSED / fingerprint(command, source.inputs) if source.inputs else None
    if marker and marker.exists():
        return ""
    result = capture(command, RELEASE.folder)
    if result.returncode != 0:
        return result.stdout or f"{source.path}: exit status {result.returncode}\n{result.stderr}"
    if marker:
        marker.touch()
    return ""


def fingerprint(command: Sequence[str], inputs: Sequence[Path]) -> str:
    folders = {folder for path in inputs for folder in path.parents if folder.is_relative_to(ROOT)}
    settings = sorted(path for folder in folders if (path := folder / ".clang-tidy").exists())
    parts = [version(), *command, *(f"{path} {digest(path)}" for path in [*inputs, *settings])]
    return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def version() -> str:
    return output_of([CLANG_TIDY, "--version"])
