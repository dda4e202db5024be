"""Builds users' C++ with the toolchain's compiler."""

import subprocess
from pathlib import Path

from tests.e2e.harness import ROOT
from tools.build import COMPILER

SDK = ROOT / "sdk/cpp"


def shared_library(source: Path, target: Path, *flags: str) -> Path:
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    command = [COMPILER, *warnings, *(flags or ["-std=c++17"]), "-shared", "-fPIC", f"-I{SDK}"]
    subprocess.run([*command, source, "-o", target], check=True)
    return target
