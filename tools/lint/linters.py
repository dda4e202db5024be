"""Which linter runs on which files."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from tools import toolchain
from tools.lint import clang_tidy
from tools.process import ROOT, TOOLCHAIN, DevError, announce, output_of, require_all, succeeds

CONDA_BIN = TOOLCHAIN / "lint/bin"
NPM_BIN = ROOT / "node_modules/.bin"

CPP = ["**/*.cc", "**/*.h"]
PYTHON = ["**/*.py"]
JAVASCRIPT = ["**/*.js", "**/*.mjs", "**/*.cjs", "**/*.ts"]
SHELL = ["**/*.sh", "dev", ".ci/run"]
# Their layout is part of what they test or measure.
VERBATIM = ["bench/workloads/udf/**", "tests/**/fixtures/**"]

type Action = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class Linter:
    name: str
    patterns: Sequence[str]
    check: Action
    fix: Action | None = None
    excluded: Sequence[str] = ()

    def select(self, files: Sequence[str]) -> list[str]:
        return [
            file
            for file in files
            if any(map(PurePath(file).full_match, self.patterns))
            and not any(map(PurePath(file).full_match, self.excluded))
        ]


def conda_tool(name: str, *options: str) -> Action:
    return lambda files: succeeds([CONDA_BIN / name, *options, *files])


def npm_tool(name: str, *options: str) -> Action:
    return lambda files: succeeds([NPM_BIN / name, *options, *files])


# Slowest last, so that the quick ones report first.
LINTERS = [
    Linter("shellcheck", SHELL, conda_tool("shellcheck")),
    Linter(
        "ruff check",
        PYTHON,
        conda_tool("ruff", "check", "--quiet"),
        fix=conda_tool("ruff", "check", "--quiet", "--fix-only"),
    ),
    Linter(
        "ruff format",
        PYTHON,
        conda_tool("ruff", "format", "--quiet", "--diff"),
        fix=conda_tool("ruff", "format", "--quiet"),
        excluded=VERBATIM,
    ),
    Linter(
        "clang-format",
        CPP,
        conda_tool("clang-format", "--dry-run", "--Werror"),
        fix=conda_tool("clang-format", "-i"),
    ),
    Linter(
        "prettier",
        JAVASCRIPT,
        npm_tool("prettier", "--log-level=warn", "--check"),
        fix=npm_tool("prettier", "--log-level=warn", "--write"),
        excluded=VERBATIM,
    ),
    Linter("mypy", PYTHON, conda_tool("mypy", "--no-error-summary"), excluded=["tests/**"]),
    # Given files, tsc would ignore tsconfig.json.
    Linter("tsc", ["src/**/*.ts"], lambda _files: succeeds([NPM_BIN / "tsc"])),
    Linter("eslint", JAVASCRIPT, npm_tool("eslint", "--max-warnings=0")),
    Linter("clang-tidy", CPP, clang_tidy.check),
]


def lint(paths: Sequence[str]) -> None:
    apply(paths, lambda linter: linter.check)


def reformat(paths: Sequence[str]) -> None:
    apply(paths, lambda linter: linter.fix)


def apply(paths: Sequence[str], action_of: Callable[[Linter], Action | None]) -> None:
    files = project_files(paths)
    toolchain.environment("lint")
    toolchain.install_node_modules(development=True)
    outcomes = {}
    for linter in LINTERS:
        if (action := action_of(linter)) and (selected := linter.select(files)):
            announce(f"{linter.name} ({len(selected)})")
            try:
                outcomes[linter.name] = action(selected)
            except DevError as error:
                announce(str(error))
                outcomes[linter.name] = False
    if not outcomes:
        raise DevError(f"no linter covers {' '.join(paths)}")
    require_all(outcomes)


def project_files(paths: Sequence[str]) -> list[str]:
    """The files under `paths`, or everywhere, that git tracks or does not ignore."""
    for path in paths:
        if not os.path.exists(path):
            raise DevError(f"{path} does not exist")
    listing = output_of(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths]
    )
    return sorted({name for name in listing.split("\0") if (ROOT / name).is_file()})
