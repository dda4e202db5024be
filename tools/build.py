"""Configures and builds with CMake."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import toolchain
from tools.process import BUILD_ENVIRONMENT, ROOT, run

COMPILER = BUILD_ENVIRONMENT / "bin/x86_64-conda-linux-gnu-g++"

# These let a clone in another folder, with its own copy of the compiler, hit the cache.
CCACHE = [
    f"{BUILD_ENVIRONMENT}/bin/ccache",
    f"base_dir={ROOT}",
    "hash_dir=false",
    "compiler_check=%compiler% --version",
    "sloppiness=pch_defines,time_macros,include_file_mtime,include_file_ctime",
]

COMMON_OPTIONS = [
    "-GNinja",
    "-DCMAKE_BUILD_TYPE=Release",
    f"-DCMAKE_PREFIX_PATH={BUILD_ENVIRONMENT}",
    f"-DCMAKE_CXX_COMPILER={COMPILER}",
    f"-DCMAKE_CXX_COMPILER_LAUNCHER={';'.join(CCACHE)}",
    # Scanning for modules adds flags that make ccache give up.
    "-DCMAKE_CXX_SCAN_FOR_MODULES=OFF",
    "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
]


@dataclass(frozen=True)
class BuildTree:
    folder: Path
    options: Sequence[str] = ()

    def program(self, name: str) -> Path:
        return self.folder / "bin" / name

    def build(self, *targets: str) -> None:
        toolchain.install_node_modules(development=False)
        toolchain.install_duckdb_header()
        if "headrace-all" in targets:
            toolchain.environment("python")
        with toolchain.exclusive(self.folder.name):
            self._configure()
            run(["cmake", "--build", self.folder, "--target", *targets])

    def _configure(self) -> None:
        options = [*COMMON_OPTIONS, *self.options]
        wanted = "\n".join([*options, (ROOT / "toolchain/build.yml").read_text()])
        stamp = self.folder / "configured-with.txt"
        configured = toolchain.read_stamp(stamp)
        if configured == wanted and (self.folder / "build.ninja").exists():
            return
        run(["cmake", "--fresh", "-S", ROOT, "-B", self.folder, *options])
        if configured:
            # A new package's headers can be older than our objects, which Ninja would then keep.
            run(["cmake", "--build", self.folder, "--target", "clean"])
        stamp.write_text(wanted)


RELEASE = BuildTree(ROOT / "build")
SANITIZED = BuildTree(ROOT / "build-sanitize", ["-DHEADRACE_SANITIZE=ON"])
