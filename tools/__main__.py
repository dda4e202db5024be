"""usage: ./dev COMMAND [ARGUMENT...]

  demo                      build what the example needs, and run it
  build [TARGET...]         leave build/bin/headrace, or build the given CMake targets
  test [PYTEST_ARG...]      the quick tests
  test slow [PYTEST_ARG...] only the tests that those leave out
  test all [PYTEST_ARG...]  both
  sanitize [PYTEST_ARG...]  the quick tests under the sanitizers, in build-sanitize/
  soak [PYTEST_ARG...]      long chaos, soak and fuzz runs
  lint [PATH...]            every linter and format check
  format [PATH...]          fix the formatting
  bench [NAME...]           measure beside the peers; see ./dev bench --help

Each installs what it needs under .toolchain/ and node_modules/.
"""

import os
import shlex
import sys
from collections.abc import Callable, Sequence

from tools import testing
from tools.build import RELEASE
from tools.lint import linters
from tools.process import DevError, announce, run

DEMO = [
    *("build/bin/headrace", "run"),
    *("--from", "examples/logs.jsonl"),
    *("--step", "examples/redact/redact.js:process"),
    *("--to", "-"),
]


def build(targets: Sequence[str]) -> None:
    RELEASE.build(*(targets or ["headrace-all"]))


def demo(arguments: Sequence[str]) -> None:
    if arguments:
        raise DevError("demo takes no arguments")
    RELEASE.build("headrace", "headrace-javascript")
    print(f"\n$ {shlex.join(DEMO)}", flush=True)
    run(DEMO)


def bench(arguments: Sequence[str]) -> None:
    os.execv(sys.executable, [sys.executable, "-m", "bench", *arguments])


COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    "demo": demo,
    "build": build,
    "test": testing.test,
    "sanitize": testing.sanitize,
    "soak": testing.soak,
    "lint": linters.lint,
    "format": linters.reformat,
    "bench": bench,
}


def main(arguments: Sequence[str]) -> int:
    match arguments:
        case [] | ["help" | "--help" | "-h"]:
            print(__doc__, end="")
        case [name, *rest] if name in COMMANDS:
            try:
                COMMANDS[name](rest)
            except DevError as error:
                announce(str(error))
                return 1
            except KeyboardInterrupt:
                return 130
        case _:
            announce(f"unknown command '{arguments[0]}'\n{__doc__}")
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
