"""tools/make_environment.sh against the real conda-forge, with a conda client and without."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tools.process import ROOT

pytestmark = pytest.mark.slow

CLIENTS = ["micromamba", "mamba", "conda"]
ENVIRONMENT = """\
# A comment.
name: tiny
channels: [conda-forge]
dependencies:
  - zstd=1.5 # another
"""


def make(checkout: Path, search_path: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [ROOT / "tools/make_environment.sh", "tiny.yml", ".toolchain/tiny"],
        cwd=checkout,
        env={**os.environ, "PATH": search_path},
        capture_output=True,
        text=True,
        check=False,
    )


def log_of_success(checkout: Path, search_path: str) -> str:
    result = make(checkout, search_path)
    assert result.returncode == 0, result.stderr
    return result.stderr


def version_of(program: Path) -> str:
    return subprocess.check_output([program, "--version"], text=True)


def path_without(hidden: list[str], folder: Path) -> str:
    """Links every program on PATH into `folder`, but for the hidden ones."""
    folder.mkdir()
    for source in map(Path, os.get_exec_path()):
        for program in source.absolute().glob("*"):
            link = folder / program.name
            if program.name not in hidden and not link.is_symlink():
                link.symlink_to(program)
    return str(folder)


@pytest.fixture
def checkout(tmp_path: Path) -> Path:
    folder = tmp_path / "checkout"
    folder.mkdir()
    (folder / "tiny.yml").write_text(ENVIRONMENT)
    return folder


@pytest.fixture(params=["client", "py-rattler"])
def installer(request: pytest.FixtureRequest, tmp_path: Path) -> tuple[str, str]:
    """The installer's name, and a PATH on which it is the only choice."""
    if request.param == "py-rattler":
        search_path = path_without([*CLIENTS, "python3"], tmp_path / "bin")
        (tmp_path / "bin/python3").symlink_to(sys.executable)
        return "py-rattler", search_path
    search_path = path_without(["python3"], tmp_path / "bin")
    if client := next(filter(shutil.which, CLIENTS), None):
        return client, search_path
    # This machine has no client, so get one the other way.
    (tmp_path / "tiny.yml").write_text("dependencies:\n  - micromamba\n")
    log_of_success(tmp_path, os.environ["PATH"])
    (tmp_path / "bin/micromamba").symlink_to(tmp_path / ".toolchain/tiny/bin/micromamba")
    return "micromamba", search_path


def test_installs_only_when_new_changed_or_moved(checkout: Path, installer: tuple[str, str]):
    name, search_path = installer
    prefix = checkout / ".toolchain/tiny"
    assert f"with {name}" in log_of_success(checkout, search_path)
    assert "v1.5" in version_of(prefix / "bin/zstd")

    (checkout / "tiny.yml").touch()
    assert log_of_success(checkout, search_path) == ""

    (prefix / "witness").touch()
    (checkout / "tiny.yml").write_text(ENVIRONMENT + "  - ninja=1.13\n")
    log_of_success(checkout, search_path)
    assert version_of(prefix / "bin/ninja").startswith("1.13")
    assert (prefix / "witness").exists(), "a change must not delete an environment in use"

    moved = checkout.rename(checkout.with_name("moved"))
    log_of_success(moved, search_path)
    assert f"prefix={moved}/" in (moved / ".toolchain/tiny/lib/pkgconfig/libzstd.pc").read_text()


def test_a_failed_install_is_not_taken_as_done(checkout: Path, installer: tuple[str, str]):
    _, search_path = installer
    (checkout / "tiny.yml").write_text(ENVIRONMENT.replace("1.5", "999"))
    for _ in range(2):
        result = make(checkout, search_path)
        assert result.returncode != 0
        assert "zstd" in result.stderr


def test_says_what_to_install_when_there_is_no_installer(checkout: Path, tmp_path: Path):
    result = make(checkout, path_without([*CLIENTS, "python3"], tmp_path / "bin"))
    assert result.returncode == 1
    assert "install micromamba, mamba, conda, or Python 3.9 or later" in result.stderr
