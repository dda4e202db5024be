"""Runs the program in a folder of its own, and reads back what it did."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SANITIZED = os.environ.get("HEADRACE_SANITIZED") == "1"
# Only a hang should ever reach this.
PATIENCE_SECONDS = 600 if SANITIZED else 120

DONE, FAILED, BAD_USAGE, DEAD_LETTERS = 0, 1, 2, 3

type Argument = str | int | Path


class Counts(NamedTuple):
    read: int
    out: int
    dropped: int = 0
    dead: int = 0


@dataclass(frozen=True)
class Result:
    status: int
    output: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.output.decode()

    @property
    def lines(self) -> list[str]:
        return split_lines(self.stdout)

    @property
    def records(self) -> list[Any]:
        return [json.loads(line) for line in self.lines]

    @property
    def counts(self) -> Counts:
        """The closing counts."""
        found = re.findall(r"(\d+) in, (\d+) out, (\d+) dropped, (\d+) dead", self.stderr)
        assert found, f"no closing counts in:\n{self.stderr}"
        return Counts(*map(int, found[-1]))

    def expect(self, status: int, *mentions: str) -> Result:
        """Checks the exit status, and that standard error has each of `mentions`."""
        assert self.status == status, self.stderr
        for mention in mentions:
            assert mention in self.stderr
        return self


class Headrace:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder
        self._started: list[subprocess.Popen[bytes]] = []

    def __call__(self, *arguments: Argument, stdin: str | bytes = b"", **options: Any) -> Result:
        """Runs a command to its end. `options` are those of `start`."""
        return finish(self.start(*arguments, **options), as_bytes(stdin))

    def start(
        self,
        *arguments: Argument,
        env: Mapping[str, str] | None = None,
        wrapper: Sequence[Argument] = (),
        **options: Any,
    ) -> subprocess.Popen[bytes]:
        """Starts a command, which is killed if it outlives the test. `options` are Popen's."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(
            [str(part) for part in (*wrapper, self.program, *arguments)],
            env={**os.environ, **(env or {})},
            **{"cwd": self.folder, **pipes, **options},
        )
        self._started = [*(other for other in self._started if other.poll() is None), process]
        return process

    def close(self) -> None:
        for process in self._started:
            with process:
                process.kill()

    def run(self, source: str, sink: str, *arguments: Argument, **options: Any) -> Result:
        return self("run", "--from", source, "--to", sink, *arguments, **options)

    def apply(
        self, script: str, records: Iterable[Any], *arguments: Argument, **step_options: Any
    ) -> Result:
        """Runs in.jsonl through `process` of udf.js to standard output."""
        self.write("udf.js", script)
        self.write("in.jsonl", jsonl(records))
        step = ["--step", "udf.js:process", *set_step(**step_options)]
        return self.run("in.jsonl", "-", *step, *arguments)

    def dead_letters(self, *arguments: Argument) -> list[dict[str, Any]]:
        return self("dead-letters", "list", "--json", *arguments).expect(DONE).records

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(as_bytes(content))
        return path

    def append(self, name: str, content: str | bytes) -> None:
        with open(self.folder / name, "ab") as file:
            file.write(as_bytes(content))

    def read(self, name: str) -> str:
        return (self.folder / name).read_bytes().decode()

    def files(self, name: str) -> list[Path]:
        """What `name/*` matches in a shell."""
        return sorted((self.folder / name).glob("[!.]*"))

    def delivered(self, name: str) -> list[Any]:
        """The records of a JSON Lines file, or of a folder of them in the order of their names."""
        path = self.folder / name
        paths = [path] if path.is_file() else self.files(name)
        return [json.loads(line) for each in paths for line in each.read_bytes().splitlines()]

    def ids(self, name: str) -> list[Any]:
        return [record["id"] for record in self.delivered(name)]


def finish(process: subprocess.Popen[bytes], stdin: bytes | None = None) -> Result:
    output, errors = process.communicate(stdin, timeout=PATIENCE_SECONDS)
    return Result(process.returncode, output or b"", (errors or b"").decode(errors="replace"))


def set_step(index: int = 0, **options: Any) -> list[str]:
    """The `--set` flags for a step's options."""
    return [
        part
        for name, value in options.items()
        for part in ("--set", f"steps.{index}.{name}={as_text(value)}")
    ]


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def as_text(value: Any) -> str:
    """A string as it is, and anything else as compact JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def jsonl(records: Iterable[Any]) -> str:
    return "".join(f"{as_text(record)}\n" for record in records)


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, splits at line feeds only."""
    return text.removesuffix("\n").split("\n") if text else []


def numbered(first: int, last: int, **fields: Any) -> list[dict[str, Any]]:
    return [{"id": number, **fields} for number in range(first, last + 1)]


def udf(body: str, prelude: str = "") -> str:
    """A script that parses a record into `r`, runs `body`, and returns `r` as text."""
    return (
        "function process(text, context) {\n"
        "  var r = JSON.parse(text);\n"
        f"  {body}\n"
        "  return JSON.stringify(r);\n"
        f"}}\n{prelude}"
    )


def cases(names: str, table: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments for `pytest.mark.parametrize` from a table whose keys name the cases."""
    return {"argnames": names, "argvalues": list(table.values()), "ids": list(table)}


def wait_until[T](condition: Callable[[], T], what: str) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.002)
    return value
