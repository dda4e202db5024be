"""What is particular to C++ steps. test_behaviour.py has the rest."""

import subprocess

import pytest

from tests.e2e.compilers import COMPILER, SDK, shared_library
from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, FAILED, ROOT, jsonl, set_step
from tests.e2e.test_behaviour import STEPS

IN_C = """
#include "headrace.h"
static void twice(const HeadraceHost* host, HeadraceText record) {
  host->emit(record);
  host->emit(record);
}
HeadraceLibrary headrace_library(void) {
  static const HeadraceStep step = {"twice", twice, 0};
  const HeadraceLibrary library = {VERSION, 1, &step};
  return library;
}
"""


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    cmake = ROOT / ".toolchain/build/bin/cmake"
    configure = ["-S", SDK / "example", "-B", folder, f"-DCMAKE_CXX_COMPILER={COMPILER}", "-GNinja"]
    subprocess.run([cmake, *configure, f"-DCMAKE_MAKE_PROGRAM={cmake.parent}/ninja"], check=True)
    subprocess.run([cmake, "--build", folder], check=True)
    return folder / "libsteps.so"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return shared_library(STEPS / "step.cc", tmp_path_factory.mktemp("cpp") / "step.so")


def test_example_on_records(headrace, example):
    headrace.write("app.log", "ok\nWARN disk\nERROR net\n")
    result = headrace.run("app.log", "-", "--step", f"{example}:grep", "--property", "word=WARN")
    assert result.expect(DONE).lines == ["WARN disk"]


@pytest.mark.parametrize("rowwise", [True, False])
def test_example_on_rows(headrace, example, rowwise):
    salaries = [10, None, 25] * 20_000
    headrace.write("in.jsonl", jsonl({"id": n, "salary": s} for n, s in enumerate(salaries)))
    result = headrace.run("in.jsonl", "-", "--step", f"{example}:raise", *set_step(rowwise=rowwise))
    assert result.expect(DONE).records == [
        {"id": n, "salary": s, "salary_updated": s and s * 1.05} for n, s in enumerate(salaries)
    ]


def test_throwing_on_all_the_rows_stops_the_run(headrace, example):
    headrace.write("in.csv", "id\n1\n")
    result = headrace.run("in.csv", "out.csv", "--step", f"{example}:raise")
    result.expect(FAILED, "libsteps.so:raise failed: there is no int64 column")
    assert not (headrace.folder / "out.csv").exists()


def test_named_input(headrace, library):
    headrace.write("in.csv", "id\n1\n")
    headrace.write("other.csv", "name\nx\ny\n")
    step = ["--step", f"{library}:other"]
    result = headrace.run("in.csv", "-", *step, "--input", "other=other.csv")
    assert result.expect(DONE).records == [{"name": "x"}, {"name": "y"}]
    headrace.run("in.csv", "-", *step).expect(FAILED, "there is no input `other`")


def test_origin_and_text_that_is_not_utf8(headrace, library):
    headrace.write("in.jsonl", '\n{"do":"bad text"}\n{"do":"origin"}\n')
    result = headrace.run("in.jsonl", "-", "--step", f"{library}:step")
    assert result.expect(DEAD_LETTERS, "not UTF-8").records == [{"do": "origin", "added": 3}]


def test_choosing_the_step(headrace, library):
    headrace("check", library).expect(BAD_USAGE, "say which step to call: step, other")
    headrace("check", f"{library}:stp").expect(BAD_USAGE, "no step `stp`", "`step`")
    headrace.write("not.so", "text")
    headrace("check", "not.so").expect(BAD_USAGE, "cannot load the library")


def test_plain_c_and_the_version_of_the_interface(headrace):
    source = headrace.write("twice.c", IN_C)
    for version in (1, 2):
        target = headrace.folder / f"v{version}.so"
        shared_library(source, target, "-xc", "-std=c99", f"-DVERSION={version}")
    assert headrace.run("-", "-", "--step", "v1.so", stdin="{}\n").expect(DONE).lines == ["{}"] * 2
    headrace("check", "v2.so").expect(BAD_USAGE, "version 2 of the C interface")
