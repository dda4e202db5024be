"""Installs what some code depends on, once, into a folder of the user's cache.

This runs on our own Python, whichever runs the code.
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headrace_host.errors import Refusal, place_of

INLINE_METADATA = re.compile(r"^# /// script[ \t\r]*\n((?:#(?: .*)?\r?\n)*?)# ///[ \t\r]*$", re.M)


def prepare(settings: dict[str, Any]) -> dict[str, Any]:
    """Gives the folders to import `code` and `libraries` from, and a `key` for their versions."""
    path = Path(settings["path"])
    kind = "script" if "scripts" in settings else "folder" if path.is_dir() else path.suffix.lower()
    home = path if kind == "folder" else path.parent
    code = [str(root) for root in import_roots(path)] if kind == "folder" else []
    wanted = [] if settings["requirements"] == "none" else declared(settings, kind, home)
    archive_key = "" if kind in ("script", "folder") else digest(path.read_bytes())
    if archive_key:
        unpacked = cached(f"{path.stem}-{archive_key}", lambda target: unpack(path, target))
        code = [str(unpacked)]
        wanted = wanted or ([] if settings["requirements"] else needed_by(unpacked))
    if not wanted:
        return {"code": code, "libraries": [], "key": archive_key}

    wheels = [folder for folder in (home, home / "wheels") if any(folder.glob("*.whl"))]
    local = sorted({*files_named(wanted, home), *(f for d in wheels for f in d.glob("*.whl"))})
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in local]
    key = digest(repr((wanted, stamps, interpreter_identity(settings["python"]))).encode())
    libraries = cached(
        key, lambda target: install(wanted, home, wheels, settings["python"], target)
    )
    versions = sorted(info.name for info in libraries.glob("*.dist-info"))
    return {"code": code, "libraries": [str(libraries)], "key": f"{archive_key} {versions}"}


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def import_roots(folder: Path) -> list[Path]:
    roots = [folder.parent] if (folder / "__init__.py").exists() else []
    return [*roots, folder, *([folder / "src"] if (folder / "src").is_dir() else [])]


def declared(settings: dict[str, Any], kind: str, home: Path) -> list[str]:
    """Arguments for uv."""
    if settings["requirements"]:
        manifests = [Path(settings["requirements"])]
        if not manifests[0].is_file():
            raise Refusal(f"the requirements file {manifests[0]} does not exist")
    elif kind == "script" and (block := INLINE_METADATA.search(settings["scripts"][0]["source"])):
        text = "\n".join(line[2:] for line in block[1].splitlines())
        return ["--", *names] if (names := toml(text, settings["path"]).get("dependencies")) else []
    elif kind in ("script", "folder"):
        manifests = [home / "requirements.txt", home / "pyproject.toml"]
    else:
        return []
    for manifest in filter(Path.is_file, manifests):
        if manifest.suffix != ".toml":
            return ["-r", str(manifest)]
        if (
            toml(manifest.read_text("utf-8-sig"), str(manifest))
            .get("project", {})
            .get("dependencies")
        ):
            return ["-r", str(manifest)]
    return []


def toml(text: str, path: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Refusal(
            f"the dependencies are not valid TOML: {error}", "", place_of(path, 0)
        ) from None


def needed_by(unpacked: Path) -> list[str]:
    from importlib.metadata import PathDistribution

    infos = [*unpacked.glob("*.dist-info"), *unpacked.glob("EGG-INFO")]
    needs = [need for info in infos for need in PathDistribution(info).requires or []]
    always = [need for need in needs if not re.search(r"\bextra\s*==", need)]
    return ["--", *always] if always else []


def files_named(words: list[str], folder: Path, depth: int = 0) -> Iterator[Path]:
    """The local files on which requirements depend, so that a change to one shows."""
    for word in words:
        path = folder / word.removeprefix("file://")
        if os.path.isdir(path) and word.startswith((".", "/")) and depth > 0:
            yield from (file for pattern in ("*.py", "*.whl") for file in sources_in(path, pattern))
        elif os.path.isfile(path):
            yield path
            if path.suffix in (".txt", ".in", ".toml") and depth < 8:
                inner = re.findall(
                    r"[^\s\"'=@;]+", path.read_text(errors="replace").replace("\0", "")
                )
                yield from files_named(inner, path.parent, depth + 1)


def sources_in(folder: Path, pattern: str) -> Iterator[Path]:
    for file in folder.rglob(pattern):
        inner = file.relative_to(folder).parts
        if not any(part.startswith(".") or part in ("build", "site-packages") for part in inner):
            yield file


def interpreter_identity(python: str) -> str:
    if "/" not in python:
        import shutil

        python = shutil.which(python) or python
    return os.path.realpath(python)


def cached(name: str, fill: Any) -> Path:
    """A folder that appears whole or not at all."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headrace/python")
    target = cache.absolute() / name
    if not target.is_dir():
        import tempfile

        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=cache) as scratch:
            made = Path(scratch, "made").absolute()
            made.mkdir()
            fill(made)
            try:
                made.rename(target)
            except OSError:
                # Another run has just done the same.
                if not target.is_dir():
                    raise
    return target


def unpack(archive: Path, target: Path) -> None:
    import shutil
    import zipfile

    if not zipfile.is_zipfile(archive):
        raise Refusal("this is not a wheel or an egg", place=place_of(str(archive), 0))
    with zipfile.ZipFile(archive) as members:
        members.extractall(target)
    for folder in (*target.glob("*.data/purelib"), *target.glob("*.data/platlib")):
        shutil.copytree(folder, target, dirs_exist_ok=True)


def install(wanted: list[str], home: Path, wheels: list[Path], python: str, target: Path) -> None:
    import subprocess

    names = " ".join(os.path.basename(word) if "/" in word else word for word in wanted[1:])
    print(f"installing {names}")
    command = [os.path.join(sys.prefix, "bin/uv"), "pip", "install", "--quiet", "--color=never"]
    command += ["--python", python, "--no-python-downloads", "--compile-bytecode"]
    command += ["--target", str(target), *(f"--find-links={folder}" for folder in wheels)]
    # uv would otherwise keep to the old content of a wheel that was rebuilt under the same name.
    command += ["--no-cache"] if wheels else []
    folder = Path(wanted[1]).parent if wanted[0] == "-r" else home
    # Local wheels come first, so that they need no network and no index can stand in for them.
    for index in (["--no-index"], []) if wheels else ([],):
        result = subprocess.run(
            [*command, *index, *wanted],
            cwd=folder if folder.is_dir() else None,
            capture_output=True,
            text=True,
        )
        if result.returncode == 0:
            return
    raise Refusal(
        f"cannot install {names}:\n{result.stderr.strip()}",
        "with no network, put the wheels beside the code or in a folder `wheels` there",
    )
