"""Runs once each commit is visible. After a crash it can run again, with the same `commit.id`."""

from headrace import Commit


def after(commit: Commit) -> None:
    errors = sum(record["level"] == "ERROR" for record in commit.records())
    print(f"commit {commit.id}: {commit.counts.written} written, {errors} at level ERROR")
