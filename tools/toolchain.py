"""Installs conda environments and npm packages when they are first needed or have changed."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.process import ROOT, TOOLCHAIN, announce, run


def environment(name: str) -> Path:
    """Returns the prefix of the environment that toolchain/NAME.yml describes."""
    prefix = TOOLCHAIN / name
    run([ROOT / "tools/make_environment.sh", f"toolchain/{name}.yml", prefix])
    return prefix


def install_node_modules(*, development: bool) -> None:
    stamp = ROOT / "node_modules/.installed"
    lock_digest = hashlib.sha256((ROOT / "package-lock.json").read_bytes()).hexdigest()
    with exclusive("npm"):
        installed = read_stamp(stamp)
        # Once there, the linters stay: otherwise `build` and `lint` would undo each other.
        scope = "--include=dev" if development or "--include=dev" in installed else "--omit=dev"
        wanted = f"{lock_digest} {scope}"
        if installed != wanted:
            announce("installing package-lock.json")
            run(["npm", "ci", scope, "--ignore-scripts", "--loglevel=error"])
            stamp.write_text(wanted)


def read_stamp(path: Path) -> str:
    return path.read_text() if path.exists() else ""


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    """Makes two ./dev commands in one checkout take turns."""
    with (TOOLCHAIN / f"{name}.dev-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
