"""A full disk gives a clear error and loses nothing."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.e2e.harness import DEAD_LETTERS, DONE, FAILED, Headrace, jsonl, numbered, udf

RECORDS = numbered(1, 2000, pad="x" * 1000)
EVEN_ONLY = udf("if (r.id % 2) throw new Error('odd id');")
ODD_IDS, EVEN_IDS = list(range(1, 2001, 2)), list(range(2, 2001, 2))


class SmallDisk(Headrace):
    """Runs the program in a private mount namespace, where disk/ is a small tmpfs."""

    def __init__(self, program, holder):
        # Through /proc, the tests see the folder as the namespace does.
        super().__init__(program, Path(f"/proc/{holder.pid}/cwd"))
        self.enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--wd"]
        self.enter.append("--preserve-credentials")

    def start(self, *arguments, **options):
        return super().start(*arguments, wrapper=self.enter, **options)

    def leave_free(self, kibibytes):
        filler = self.folder / "disk/filler"
        filler.unlink(missing_ok=True)
        space = os.statvfs(filler.parent)
        filler.write_bytes(bytes(space.f_bavail * space.f_frsize - kibibytes * 1024))

    def make_room(self):
        (self.folder / "disk/filler").unlink()


@pytest.fixture
def small(program, tmp_path):
    (tmp_path / "disk").mkdir()
    script = "mount -t tmpfs -o size=24m tmpfs disk && echo mounted && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, **pipes) as holder:
        assert holder.stdout.readline() == b"mounted\n", "these tests need user namespaces"
        runner = SmallDisk(program, holder)
        runner.write("in.jsonl", jsonl(RECORDS))
        runner.write("udf.js", EVEN_ONLY)
        yield runner
        runner.close()


def expect_full_disk(result):
    result.expect(FAILED, "disk")
    assert "No space left" in result.stderr or "is full" in result.stderr


def dead_ids(small, *arguments):
    return [json.loads(letter["original"])["id"] for letter in small.dead_letters(*arguments)]


PLACES = {
    "output": ("disk/out/", "state"),
    "state": ("out/", "disk/state"),
    "both": ("disk/out/", "disk/state"),
}


@pytest.mark.parametrize(
    "free",
    [
        *(0, 8, 600),
        *(pytest.param(size, marks=pytest.mark.slow) for size in range(4, 600, 52)),
    ],
)
@pytest.mark.parametrize("place", PLACES)
def test_run_into_a_folder(small, place, free):
    sink, state = PLACES[place]
    command = ["in.jsonl", sink, "--step", "udf.js", "--commit-every", 100, "--state", state]
    small.leave_free(free)
    for _ in range(2):
        expect_full_disk(small.run(*command))
    small.make_room()
    small.run(*command).expect(DEAD_LETTERS)
    assert small.ids(sink) == EVEN_IDS
    assert dead_ids(small, "--state", state) == ODD_IDS


def test_single_file_is_left_as_it_was(small):
    small.write("disk/out.jsonl", '"earlier"\n')
    small.leave_free(100)
    expect_full_disk(small.run("in.jsonl", "disk/out.jsonl"))
    assert small.delivered("disk/out.jsonl") == ["earlier"]
    assert sorted(os.listdir(small.folder / "disk")) == ["filler", "out.jsonl"]


@pytest.mark.parametrize("place", PLACES)
def test_replay(small, place):
    sink, state = PLACES[place]
    small.run("in.jsonl", sink, "--step", "udf.js", "--state", state).expect(DEAD_LETTERS)
    small.write("udf.js", udf(""))
    small.leave_free(40)
    expect_full_disk(small("dead-letters", "replay", "--state", state))
    small.make_room()
    small("dead-letters", "replay", "--state", state).expect(DONE)
    assert small.ids(sink) == EVEN_IDS + ODD_IDS
    assert dead_ids(small, "--state", state) == []


def test_standard_output(headrace):
    with open("/dev/full", "wb") as full:
        headrace.run("-", "-", stdin="{}", stdout=full).expect(FAILED, "No space left")
