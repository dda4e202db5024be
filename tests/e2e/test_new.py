"""`headrace new`, and the whole loop on what it writes, in every language."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.e2e.harness import BAD_USAGE, DONE, FAILED, ROOT, Headrace, cases

TOOLCHAIN = ROOT / ".toolchain/build"
EXTENSIONS = {"javascript": "js", "typescript": "ts", "python": "py", "sql": "sql", "cpp": "cc"}
PATTERNS = ["enrich", "reshape", "redact", "route", "filter"]


def compile_step(folder: Path) -> None:
    env = {
        **os.environ,
        "CXX": str(TOOLCHAIN / "bin/x86_64-conda-linux-gnu-g++"),
        "CMAKE_GENERATOR": "Ninja",
        "CMAKE_PREFIX_PATH": str(TOOLCHAIN),
        "PATH": f"{TOOLCHAIN / 'bin'}:{os.environ['PATH']}",
    }
    if (folder / "CMakeLists.txt").exists():
        for command in (["cmake", "-B", "build"], ["cmake", "--build", "build"]):
            subprocess.run(command, cwd=folder, env=env, check=True)


def start_project(headrace: Headrace, *flags: str) -> None:
    headrace("new", ".", *flags).expect(DONE, "headrace test")
    compile_step(headrace.folder)
    headrace("test").expect(DONE, " 0 failed")


def break_code(headrace: Headrace, name: str, right: str, wrong: str) -> dict[str, int]:
    """The records of each finding of `diff`, once `test` has failed."""
    old = headrace.folder / ".old"
    shutil.copytree(headrace.folder, old, ignore=shutil.ignore_patterns(old.name))
    assert right in headrace.read(name)
    headrace.write(name, headrace.read(name).replace(right, wrong))
    compile_step(headrace.folder)
    headrace("test").expect(FAILED)
    *findings, _ = headrace("diff", ".old/pipeline.yaml", "pipeline.yaml", "--json").records
    return {each.get("field", each["kind"]): each["records"] for each in findings}


@pytest.mark.parametrize("language", EXTENSIONS)
def test_the_loop(headrace: Headrace, language: str) -> None:
    start_project(headrace, "--language", language)
    assert '"team":"storefront"' in headrace("shell", "pipeline.yaml", stdin=".next").stdout
    code = f"enrich.{EXTENSIONS[language]}"
    assert break_code(headrace, code, "storefront", "warehouse") == {"team": 2}
    assert 'team: expected "storefront", got "warehouse"' in headrace("test").stdout


@pytest.mark.parametrize("language", ["javascript", "typescript", "python"])
def test_a_forgotten_return(headrace: Headrace, language: str) -> None:
    start_project(headrace, "--language", language)
    code = f"enrich.{EXTENSIONS[language]}"
    assert break_code(headrace, code, "return ", "") == {"newly_dropped": 3}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    "language", [*list(EXTENSIONS)[:-1], pytest.param("cpp", marks=pytest.mark.slow)]
)
def test_every_pattern_works(headrace: Headrace, language: str, pattern: str) -> None:
    start_project(headrace, "--language", language, "--pattern", pattern)
    headrace("check", "pipeline.yaml", "--connect").expect(DONE)
    run = headrace("run", "pipeline.yaml").expect(DONE)
    delivered = headrace.ids("out/finance") if pattern == "route" else [run.records[-1]["id"]]
    assert delivered == [9007199254740993]


STAGES = {
    "ingest in Python": ("ingest.py", "10 * number", "20 * number", {"total": 5}),
    "parse in Python": ("parse.py", "[:12].strip()", "[:12]", {"item": 2}),
    "parse in JavaScript": ("parse.js", "12).trim()", "12)", {"item": 2}),
    "parse in TypeScript": ("parse.ts", "12).trim()", "12)", {"item": 2}),
}


@pytest.mark.parametrize(**cases("code, right, wrong, findings", STAGES))
def test_the_loop_at_another_stage(
    headrace: Headrace, code: str, right: str, wrong: str, findings: dict[str, int]
) -> None:
    stage, language = code.split(".")
    start_project(headrace, "--stage", stage, "--language", language)
    headrace("check", "pipeline.yaml", "--connect").expect(DONE)
    assert "in: {" in headrace("shell", "pipeline.yaml", stdin=".next").stdout
    assert headrace("run", "pipeline.yaml").expect(DONE).counts.out == sum(findings.values())
    assert break_code(headrace, code, right, wrong) == findings


def test_only_a_run_writes_moves_the_checkpoint_or_calls_the_hook(headrace: Headrace) -> None:
    start_project(headrace, "--stage", "after")
    headrace("run", "pipeline.yaml").expect(DONE, "3 written, 1 at level ERROR")
    headrace.append("sample.jsonl", '{"id": 4, "level": "ERROR"}\n')
    headrace.write("v2.js", "const process = (text) => ({ ...JSON.parse(text), v: 2 });")
    headrace.write(
        "v2.yaml", headrace.read("pipeline.yaml") + "steps: [{type: javascript, path: v2.js}]"
    )

    def stored() -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in headrace.folder.rglob("*") if path.is_file()}

    before = stored()
    for command, mention in {
        "diff pipeline.yaml v2.yaml --limit 10": "v added: 4 records",
        "check v2.yaml --connect": "after.py:after",
        "shell v2.yaml": '"v":2',
        "test": "1 passed",
    }.items():
        result = headrace(*command.split(), stdin=".next 4").expect(DONE)
        assert mention in result.stdout + result.stderr
        assert "at level ERROR" not in result.stderr
    assert stored() == before
    headrace("run", "pipeline.yaml").expect(DONE, "1 written, 1 at level ERROR")


MISUSES = {
    "--language pyhton": "`python`",
    "--pattern redcat": "`redact`",
    "--stage before": "ingest",
    "--stage ingest --language sql": "use python",
    "--stage parse --pattern redact": "transform",
}


@pytest.mark.parametrize("flags", MISUSES)
def test_misuse(headrace: Headrace, flags: str) -> None:
    headrace("new", "project", *flags.split()).expect(BAD_USAGE, MISUSES[flags])
    assert list(headrace.folder.iterdir()) == []


def test_no_file_is_replaced(headrace: Headrace) -> None:
    headrace.write("My: Project/pipeline.yaml", "mine")
    headrace("new", "My: Project").expect(BAD_USAGE, "pipeline.yaml exists")
    assert [path.read_text() for path in (headrace.folder / "My: Project").iterdir()] == ["mine"]
    headrace("new", "Other: Project").expect(DONE)
    headrace("test").expect(DONE)
