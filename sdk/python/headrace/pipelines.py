"""Runs the `headrace` program on Arrow tables, in a temporary folder."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import cloudpickle
import pyarrow

from headrace.context import Counts

Step: TypeAlias = str | os.PathLike[str] | Callable[..., Any] | Mapping[str, Any]
"""As for `--step`; a function or class; or a step's options, with either of those as `code`."""

Data: TypeAlias = Any
"""A table or frame, a list of dicts or of text, or a source as for `--from`."""

DEAD_LETTERS_STATUS = 3
LOADER = """\
import pickle, sys
sys.path += [path for path in {search_path!r} if path not in sys.path]
with open({pickled!r}, "rb") as file:
    {name} = pickle.load(file)
"""


@dataclass(frozen=True)
class DeadLetter:
    record: int
    """Its number in the input, from 1."""
    step: str
    error: str
    original: str


@dataclass(frozen=True)
class Outcome:
    rows: pyarrow.Table
    counts: Counts
    dead_letters: list[DeadLetter]
    log: str

    @property
    def records(self) -> list[dict[str, Any]]:
        return list(self.rows.to_pylist())


class HeadraceError(Exception):
    def __init__(self, message: str, outcome: Outcome | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome
        """Set if the run finished, with dead letters."""


def run(
    data: Data,
    *steps: Step,
    inputs: Mapping[str, Data] | None = None,
    properties: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
) -> pyarrow.Table:
    """Takes `data` through the steps. Raises HeadraceError if the run, or any record, fails.

    `options` are as for `--set`. What the code prints goes to standard error.
    """
    outcome = try_run(data, *steps, inputs=inputs, properties=properties, options=options)
    sys.stderr.writelines(line for line in outcome.log.splitlines(True) if line.startswith("["))
    if letters := outcome.dead_letters:
        raise HeadraceError(
            f"{len(letters)} of the records failed; try_run gives them beside the others. "
            f"Record {letters[0].record}, in {letters[0].step}: {letters[0].error}",
            outcome,
        )
    return outcome.rows


def try_run(
    data: Data,
    *steps: Step,
    inputs: Mapping[str, Data] | None = None,
    properties: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
) -> Outcome:
    """As `run`, but records that fail are part of the outcome."""
    with tempfile.TemporaryDirectory(prefix="headrace-") as name:
        command = Command(Path(name))
        command.add("--from", command.store(data, "input"))
        for index, step in enumerate(steps):
            command.add_step(index, step)
        for key, value in (inputs or {}).items():
            command.add("--input", f"{key}={command.store(value, key)}")
        for key, value in (properties or {}).items():
            command.add("--property", f"{key}={value}")
        for key, value in (options or {}).items():
            command.set(key, value)
        return command.run()


def find_program() -> str:
    program = shutil.which(os.environ.get("HEADRACE") or "headrace")
    if program is None:
        raise HeadraceError("cannot find the program `headrace`: put it on PATH, or set $HEADRACE")
    return program


class Command:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.arguments: list[str] = []
        self.environment = dict(os.environ)

    def add(self, flag: str, value: str) -> None:
        # The program would take ${NAME} from the environment.
        self.arguments.append(f"{flag}={value.replace('${', '$${')}")

    def set(self, key: str, value: Any) -> None:
        for path, text in flattened(key, value):
            if "secrets" in path.split("."):
                # Other users of the machine can see a command's arguments.
                variable = f"HEADRACE_SECRET_{len(self.arguments)}"
                self.environment[variable] = text
                self.arguments.append(f"--set={path}=${{{variable}}}")
            else:
                self.add("--set", f"{path}={text}")

    def new_path(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), re.sub(r"[^\w.]", "_", name))

    def store(self, data: Data, name: str) -> str:
        if isinstance(data, (str, os.PathLike)):
            return str(os.fspath(data))
        if isinstance(data, Sequence):
            path = self.new_path(f"{name}.jsonl")
            texts = (item if isinstance(item, str) else json.dumps(item) for item in data)
            path.write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")
            return str(path)
        path = self.new_path(f"{name}.arrow")
        rows = data if isinstance(data, pyarrow.Table) else pyarrow.table(data)
        with pyarrow.ipc.new_stream(str(path), rows.schema) as writer:
            writer.write_table(rows)
        return str(path)

    def add_step(self, index: int, step: Step) -> None:
        options = dict(step) if isinstance(step, Mapping) else {"code": step}
        code = options.pop("code", None) or options.pop("type")
        if callable(code):
            options = {"python": sys.executable, "requirements": "none", **options}
            code = self.store_function(code)
        self.add("--step", os.fspath(code))
        self.set(f"steps.{index}", options)

    def store_function(self, function: Callable[..., Any]) -> str:
        """Pickled, it may be a closure, or come from a notebook or the running script."""
        name = getattr(function, "__name__", "")
        name = name if name.isidentifier() else "step"
        loader = self.new_path("python_function.py")
        pickled = loader.with_suffix(".pickle")
        pickled.write_bytes(cloudpickle.dumps(function))
        search_path = [os.path.abspath(path) for path in sys.path]
        source = LOADER.format(search_path=search_path, pickled=str(pickled), name=name)
        loader.write_text(source, encoding="utf-8")
        return f"{loader}:{name}"

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [find_program(), *arguments, f"--state={self.folder / 'state'}"],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    def run(self) -> Outcome:
        output = self.folder / "output.arrow"
        result = self.call("run", *self.arguments, f"--to={output}")
        if result.returncode not in (0, DEAD_LETTERS_STATUS):
            raise HeadraceError(result.stderr.strip())
        closing = re.findall(
            r"^(\d+) in, (\d+) out, (\d+) dropped, (\d+) dead", result.stderr, re.M
        )
        listing = self.call("dead-letters", "list", "--json").stdout if result.returncode else ""
        letters = [json.loads(line) for line in listing.split("\n") if line]
        # The mapping outlives the file's name.
        rows = pyarrow.ipc.open_file(pyarrow.memory_map(str(output))).read_all()
        return Outcome(
            rows,
            Counts(*map(int, closing[-1])),
            [
                DeadLetter(
                    each["origin"]["record"], each["step"], each["error"], each.get("original", "")
                )
                for each in letters
            ],
            result.stderr,
        )


def flattened(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, (Mapping, list, tuple)):
        for name, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from flattened(f"{key}.{name}", item)
    else:
        yield key, str(value).lower() if isinstance(value, bool) else str(value)
