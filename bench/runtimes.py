"""The JavaScript runtimes that Headrace is compared with, each installed when first asked for."""

from dataclasses import dataclass

from tools import toolchain
from tools.process import BUILD_ENVIRONMENT, ROOT, TOOLCHAIN, Command, output_of

RUNNERS = ROOT / "bench/peers"
BUN_PACKAGE = "@oven/bun-linux-x64"
BUN_VERSION = "1.5.0"


@dataclass(frozen=True)
class Runtime:
    version: str
    command: Command  # to be followed by UDF.js FUNCTION INPUT OUTPUT


def node() -> Runtime:
    program = BUILD_ENVIRONMENT / "bin/node"
    version = output_of([program, "--version"]).strip().removeprefix("v")
    return Runtime(version, [program, RUNNERS / "script_runner.js"])


def bun() -> Runtime:
    prefix = TOOLCHAIN / f"bun-{BUN_VERSION}"
    program = prefix / "node_modules" / BUN_PACKAGE / "bin/bun"
    if not program.exists():
        options = ["--no-save", "--ignore-scripts", "--no-audit", "--no-fund"]
        output_of(["npm", "install", "--prefix", prefix, *options, f"{BUN_PACKAGE}@{BUN_VERSION}"])
    return Runtime(BUN_VERSION, [program, RUNNERS / "script_runner.js"])


def nashorn() -> Runtime:
    programs = toolchain.environment("nashorn") / "lib/jvm/bin"
    classes = TOOLCHAIN / "nashorn-classes"
    output_of([programs / "javac", "-d", classes, RUNNERS / "NashornRunner.java"])
    version = output_of([programs / "java", "--version"]).split()[1].partition("-")[0]
    return Runtime(version, [programs / "java", "-cp", classes, "NashornRunner"])
