"""Turns the build's GCC commands into what clang-tidy needs to parse the same code."""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from tools.build import COMPILER, RELEASE
from tools.process import capture, output_of

FLAGS_WITH_VALUE = {"-I", "-isystem", "-iquote", "-D", "-U", "-include"}
# Only flags that change what the code means are kept; Clang rejects many of GCC's others.
MEANINGFUL_PREFIXES = ("-I", "-D", "-U", "-std=", "-m", "-pthread", "-fno-rtti", "-fno-exceptions")


@dataclass(frozen=True)
class Source:
    path: Path
    flags: Sequence[str]

    @cached_property
    def inputs(self) -> list[Path] | None:
        """This file and all that it includes, or None if it cannot be preprocessed."""
        result = capture([COMPILER, *self.flags, "-M", "-MT", "rule", self.path], RELEASE.folder)
        if result.returncode != 0:
            return None
        _rule, *names = shlex.split(result.stdout.replace("\\\n", " "))
        return [Path(os.path.normpath(RELEASE.folder / name)) for name in names]


def load_sources() -> dict[Path, Source]:
    """Brings the commands and the generated headers up to date, compiling nothing."""
    RELEASE.build("build.ninja")
    listing = output_of(["ninja", "-C", RELEASE.folder, "-t", "targets", "all"])
    targets = [line.partition(":")[0] for line in listing.splitlines()]
    RELEASE.build(*(name for name in targets if name.startswith("cmake_object_order_depends_")))
    entries = json.loads((RELEASE.folder / "compile_commands.json").read_text())
    sources = (
        Source(Path(entry["file"]), list(portable_flags(shlex.split(entry["command"]))))
        for entry in entries
    )
    return {
        source.path: source for source in sources if not source.path.is_relative_to(RELEASE.folder)
    }


def portable_flags(command: Sequence[str]) -> Iterator[str]:
    words = iter(command)
    for word in words:
        if word in FLAGS_WITH_VALUE:
            value = next(words)
            # Clang cannot read GCC's precompiled header. Going without also shows missing includes.
            if "cmake_pch" not in value:
                yield from (word, value)
        elif word.startswith(MEANINGFUL_PREFIXES):
            yield word


@cache
def system_include_flags() -> list[str]:
    """GCC's search path for headers, with Clang's built-in headers in place of its own."""
    report = capture([COMPILER, "-xc++", "-E", "-v", "-"]).stderr
    listing = report.partition("#include <...> search starts here:\n")[2].partition("End of")[0]
    built_in = Path(output_of([COMPILER, "-print-file-name=include"]).strip()).resolve()
    flags = ["-nostdlibinc"]
    option = "-isystem"
    for folder in (Path(line.strip()).resolve() for line in listing.splitlines()):
        if folder == built_in:
            option = "-idirafter"
        else:
            flags += [option, str(folder)]
    return flags
