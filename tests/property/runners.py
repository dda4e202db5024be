"""Runs a script over records, in Headrace or in Node, and reports the same things of both."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.e2e.harness import DEAD_LETTERS, DONE, PATIENCE_SECONDS, ROOT

HEADRACE = Path(os.environ.get("HEADRACE", ROOT / "build/bin/headrace")).absolute()
# The rest of this message is Headrace's own advice, which Node cannot be asked for.
BAD_RESULT = "TypeError: the function returned"


@dataclass(frozen=True)
class Outcome:
    output: bytes
    # Messages by the number of the record, from 1.
    errors: dict[int, str]

    def continues(self, earlier: Outcome, records: int) -> bool:
        """Whether `earlier` is what became of the first `records`."""
        errors = {number: text for number, text in self.errors.items() if number <= records}
        return self.output.startswith(earlier.output) and errors == earlier.errors


def headrace(folder: str, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run(
        [HEADRACE, *arguments], cwd=folder, capture_output=True, timeout=PATIENCE_SECONDS
    )
    script = Path(folder, "f.js").read_text()
    report = f"exit status {done.returncode}\n{done.stderr.decode()}\n{script}"
    assert done.returncode in {DONE, DEAD_LETTERS}, report
    return done


def takes_fast_path(script: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "f.js").write_text(script)
        return b"  fast path: " in headrace(folder, "check", "f.js:process").stdout


def run_headrace(script: str, records: Sequence[str], *flags: str) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "f.js").write_text(script)
        Path(folder, "in.txt").write_text("".join(f"{record}\n" for record in records))
        command = "run --from in.txt --step f.js:process --to - --to-format text"
        done = headrace(folder, *command.split(), "--set", "on_mass_failure=dead_letter", *flags)
        if done.returncode == DONE:
            return Outcome(done.stdout, {})
        letters = headrace(folder, "dead-letters", "list", "--json").stdout.splitlines()
    errors = {
        letter["origin"]["record"]: (
            BAD_RESULT if letter["error"].startswith(BAD_RESULT) else letter["error"]
        )
        for letter in map(json.loads, letters)
    }
    return Outcome(done.stdout, errors)


def run_node(scripts: Sequence[str], records: Sequence[str]) -> list[Outcome]:
    """Takes many scripts, because starting Node costs more than running one."""
    done = subprocess.run(
        ["node", Path(__file__).with_name("node_runner.js")],
        input=json.dumps({"scripts": scripts, "records": records}).encode(),
        stdout=subprocess.PIPE,
        env={**os.environ, "TZ": "UTC"},
        timeout=PATIENCE_SECONDS,
        check=True,
    )
    return [
        Outcome(
            "".join(each.get("output", "") for each in by_record).encode(),
            {number: each["error"] for number, each in enumerate(by_record, 1) if "error" in each},
        )
        for by_record in json.loads(done.stdout)
    ]
