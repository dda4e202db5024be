"""Kills the program, fails one of its storage calls, or cuts its power, through tests/faults."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tests.e2e.harness import Argument, Headrace, Result


class Call(NamedTuple):
    kind: str
    succeeded: bool
    path: str

    @property
    def writes(self) -> bool:
        return self.kind not in ("open", "read")


@dataclass(frozen=True)
class Trial:
    result: Result
    calls: list[Call]


class Disk:
    """A folder whose calls are counted. What it holds when a run begins is taken to be durable."""

    def __init__(self, headrace: Headrace, name: str) -> None:
        self.folder = (headrace.folder / name).resolve()
        self.folder.mkdir()
        self._headrace = headrace
        self._record = headrace.folder / f"{name}.record"
        self._library = headrace.program.parents[1] / "testing/storage-faults.so"
        assert self._library.is_file(), f"`./dev test slow` builds {self._library}"
        self._before: dict[int, bytes] = {}
        self._root = 0

    def run(self, *arguments: Argument, kill_at: int = 0, fail_at: int = 0) -> Trial:
        """The fault comes instead of the call of that number, counting from 1."""
        shutil.rmtree(self._record, ignore_errors=True)
        self._record.mkdir()
        self._root = self.folder.stat().st_ino
        self._before = {
            path.stat().st_ino: listing(path) if path.is_dir() else path.read_bytes()
            for path in [self.folder, *self.folder.rglob("*")]
        }
        variables = {
            "LD_PRELOAD": str(self._library),
            "FAULT_FOLDER": str(self.folder),
            "FAULT_RECORD": str(self._record),
            "FAULT_KILL_AT": str(kill_at),
            "FAULT_FAIL_AT": str(fail_at),
        }
        result = self._headrace(*arguments, env=variables)
        record = self._record / "calls"
        lines = record.read_text().splitlines() if record.exists() else []
        parts = (line.split(" ", 2) for line in lines)
        return Trial(result, [Call(kind, outcome == "done", path) for kind, outcome, path in parts])

    def save(self, name: str) -> Path:
        """A copy of what it holds."""
        return replace(self._headrace.folder / name, self.folder)

    def save_durable(self, name: str) -> Path:
        """A copy of what the last run had synced: the contents of files, and names in folders."""
        image = self._headrace.folder / name
        shutil.rmtree(image, ignore_errors=True)
        self._rebuild(self._root, image)
        return image

    def load(self, image: Path) -> None:
        replace(self.folder, image)

    def _durable(self, inode: int) -> bytes:
        synced = self._record / str(inode)
        return synced.read_bytes() if synced.exists() else self._before.get(inode, b"")

    def _rebuild(self, inode: int, folder: Path) -> None:
        folder.mkdir()
        for line in self._durable(inode).decode().splitlines():
            number, kind, name = line.split(" ", 2)
            if kind == "folder":
                self._rebuild(int(number), folder / name)
            else:
                (folder / name).write_bytes(self._durable(int(number)))


def listing(folder: Path) -> bytes:
    """As the library records it."""
    return "".join(
        f"{entry.stat().st_ino} {'folder' if entry.is_dir() else 'file'} {entry.name}\n"
        for entry in folder.iterdir()
    ).encode()


def replace(target: Path, source: Path) -> Path:
    shutil.rmtree(target, ignore_errors=True)
    return shutil.copytree(source, target)
