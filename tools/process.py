"""Running programs from the root of the checkout, with the pinned toolchain first on PATH."""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLCHAIN = ROOT / ".toolchain"
BUILD_ENVIRONMENT = TOOLCHAIN / "build"

# An activated conda environment sets these for its own compiler and libraries.
FOREIGN_VARIABLES = {"CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "CMAKE_PREFIX_PATH"}

type Command = Sequence[str | Path]


class DevError(Exception):
    """A failure that needs a message but no traceback."""


def announce(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)


def child_variables() -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in FOREIGN_VARIABLES}
    variables["PATH"] = f"{BUILD_ENVIRONMENT / 'bin'}:{os.environ.get('PATH', os.defpath)}"
    return variables


def succeeds(command: Command, variables: Mapping[str, str] | None = None) -> bool:
    merged = {**child_variables(), **(variables or {})}
    return subprocess.run(command, cwd=ROOT, env=merged, check=False).returncode == 0


def run(command: Command) -> None:
    if not succeeds(command):
        raise DevError(f"failed: {shlex.join(map(str, command))}")


def capture(command: Command, folder: Path = ROOT) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        env=child_variables(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def output_of(command: Command) -> str:
    result = capture(command)
    if result.returncode != 0:
        raise DevError(f"failed: {shlex.join(map(str, command))}\n{result.stderr}")
    return result.stdout


def require_all(outcomes: Mapping[str, bool]) -> None:
    if failed := [name for name, passed in outcomes.items() if not passed]:
        raise DevError(f"failed: {', '.join(failed)}")
    announce(f"passed: {', '.join(outcomes)}")
