"""Code as folders, wheels and eggs, and its dependencies. No test here may reach an index."""

import json
import socket
import zipfile

import pytest

from tests.e2e.harness import BAD_USAGE, DONE, cases

STEP = "import helper\ndef f(record: dict): return {**record, 'v' + helper.VERSION: True}\n"
CLASS = """
import helper
class Sample:
    def initialise(self, context): self.tag = context.properties["tag"]
    def transform(self, record: dict): return {"tag": self.tag, "helper": helper.VERSION}
def function(text): return "called"
"""
PACKAGE = {"tools/__init__.py": "", "tools/steps.py": CLASS}


@pytest.fixture(autouse=True)
def offline(headrace, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{deaf.getsockname()[1]}/simple")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("XDG_CACHE_HOME", str(headrace.folder / "cache"))
        headrace.write("in.jsonl", "{}\n")
        yield


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def write_wheel(folder, name, version, files, needs=()):
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        **files,
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {need}\n" for need in needs),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{info}/RECORD"])
    write_zip(folder / f"{name}-{version}-py3-none-any.whl", files)


def write_helper(folder, version, label=None):
    write_wheel(folder, "helper", version, {"helper.py": f"VERSION = '{label or version}'"})


def test_two_steps_see_their_own_versions(headrace):
    for name, version in (("a", "1"), ("b", "2")):
        headrace.write(f"{name}/step.py", STEP)
        headrace.write(f"{name}/requirements.txt", f"helper=={version}\n")
        write_helper(headrace.folder / name / "wheels", "1")
        write_helper(headrace.folder / name / "wheels", "2")
    steps = ["--step", "a/step.py", "--step", "b/step.py"]
    first, second = (headrace.run("in.jsonl", "-", *steps).expect(DONE) for _ in range(2))
    assert first.records == second.records == [{"v1": True, "v2": True}]
    assert (first.stderr.count("installing"), second.stderr.count("installing")) == (2, 0)


def test_pipelines_stay_on_their_version_of_a_helper_until_moved(headrace):
    write_helper(headrace.folder, "1")
    for name in "ab":
        headrace.write(f"{name}.py", f'# /// script\n# dependencies = ["helper==1"]\n# ///\n{STEP}')

    def versions():
        return [headrace.run("in.jsonl", "-", "--step", f"{name}.py").records for name in "ab"]

    write_helper(headrace.folder, "2")
    assert versions() == [[{"v1": True}]] * 2
    headrace.write("b.py", headrace.read("b.py").replace("==1", "==2"))
    assert versions() == [[{"v1": True}], [{"v2": True}]]


MANIFESTS = {
    "requirements": ("requirements.txt", "# ours\nHelper >= 1\n"),
    "from Windows": ("requirements.txt", "helper==1\r\n".encode("utf-16")),
    "by path": ("requirements.txt", "./helper-1-py3-none-any.whl\n"),
    "pyproject": ("pyproject.toml", '[project]\nname="x"\nversion="0"\ndependencies=["helper"]\n'),
}


@pytest.mark.parametrize(**cases("name, content", MANIFESTS))
def test_manifests_and_a_rebuilt_wheel(headrace, name, content):
    headrace.write("code/step.py", STEP)
    headrace.write(f"code/{name}", content)
    for label in ("1", "1 again"):
        write_helper(headrace.folder / "code", "1", label)
        result = headrace.run("in.jsonl", "-", "--step", "code/step.py").expect(DONE)
        assert result.records == [{f"v{label}": True}]


def test_requirements_come_before_our_own_libraries(headrace):
    write_wheel(headrace.folder, "polars", "0", {"polars.py": "OURS = False"})
    headrace.write("requirements.txt", "polars==0")
    headrace.write("step.py", "import polars, pyarrow\ndef f(text): return str(polars.OURS)")
    assert headrace.run("in.jsonl", "-", "--step", "step.py").expect(DONE).lines == ["False"]


def make_folder(headrace):
    for name, text in PACKAGE.items():
        headrace.write(f"code/src/{name}", text)
    headrace.write("code/requirements.txt", "helper")
    write_helper(headrace.folder / "code", "1")
    return "code"


def make_package_folder(headrace):
    for name, text in PACKAGE.items():
        headrace.write(name, text)
    headrace.write("helper.py", "VERSION = '1'")
    return "./tools"


def make_wheel(headrace):
    write_wheel(headrace.folder / "dist", "tools", "3", PACKAGE, ["helper", 'no; extra == "x"'])
    write_helper(headrace.folder / "dist", "1")
    return "dist/tools-3-py3-none-any.whl"


def make_egg(headrace):
    info = {"EGG-INFO/PKG-INFO": "Name: tools\n", "EGG-INFO/requires.txt": "helper\n\n[x]\nno\n"}
    write_zip(headrace.folder / "dist/tools-0.1-py3.6.egg", {**PACKAGE, **info})
    write_helper(headrace.folder / "dist", "1")
    return "dist/tools-0.1-py3.6.egg"


@pytest.mark.parametrize("make", [make_folder, make_package_folder, make_wheel, make_egg])
def test_packages(headrace, make):
    path = make(headrace)
    step = ["--step", f"{path}:tools.steps.Sample", "--property", "tag=t"]
    result = headrace.run("in.jsonl", "-", *step).expect(DONE)
    assert result.records == [{"tag": "t", "helper": "1"}]
    assert headrace.run("in.jsonl", "-", "--step", f"{path}:tools.steps:function").lines == [
        "called"
    ]
    headrace("check", f"{path}:tools.steps.Nope").expect(BAD_USAGE, "no `Nope`", "has Sample")


def test_what_cannot_be_installed_is_named(headrace):
    headrace.write("step.py", "def f(text): pass")
    headrace.write("requirements.txt", "no-such-package")
    headrace("check", "step.py").expect(BAD_USAGE, "cannot install", "no-such-package")
    pipeline = {
        "source": {"type": "file", "path": "in.jsonl"},
        "steps": [{"type": "python", "path": "step.py", "requirements": "none"}],
        "sink": {"type": "file", "path": "-"},
    }
    headrace.write("pipeline.yaml", json.dumps(pipeline))
    headrace("check", "pipeline.yaml").expect(DONE)


def test_missing_import_of_a_wheel_is_named(headrace):
    write_wheel(headrace.folder, "tools", "3", PACKAGE)
    result = headrace("check", "tools-3-py3-none-any.whl:tools.steps.Sample")
    assert "No module named 'helper'" in result.expect(BAD_USAGE).stderr
