"""The `headrace` package."""

import subprocess
import sys

import headrace as sdk
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tests.e2e.harness import DONE, ROOT
from tools import toolchain

STAFF = pa.table({"id": pa.array([1, 2, 2**62], pa.int64()), "salary": [10, None, 25]})

USERS_TESTS = """
import pyarrow as pa, headrace
from headrace.testing import make_commit

def test_step(run_steps):
    outcome = run_steps([{"n": 1}, {"n": 0}], "step.py")
    assert outcome.records == [{"n": 1.0}]
    assert [letter.record for letter in outcome.dead_letters] == [2]

def test_function():
    def double(rows: pa.Table): return pa.concat_tables([rows, rows])
    assert len(headrace.run(pa.table({"a": [1]}), double)) == 2

def test_hook():
    assert list(make_commit([{"a": 1}]).records()) == [{"a": 1}]
"""


@pytest.fixture(autouse=True)
def program_and_folder(program, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE", str(program))
    monkeypatch.chdir(tmp_path)


def test_tables_in_and_out_through_any_step(headrace):
    factor = 1.05

    def add_raise(rows: pa.Table):
        return rows.append_column("raised", pc.multiply(rows["salary"], factor))

    headrace.write(
        "tag.js", "function f(t, c) { return {...JSON.parse(t), tag: c.properties.tag}; }"
    )
    query = {
        "type": "sql",
        "query": "SELECT src.*, name FROM src JOIN names USING (id) ORDER BY id",
    }
    names = pa.table({"id": [1, 2**62], "name": ["a", "b"]})
    rows = sdk.run(
        STAFF, add_raise, query, "tag.js", inputs={"names": names}, properties={"tag": "${x}"}
    )
    assert rows.to_pylist() == [
        {"id": 1, "salary": 10, "raised": 10.5, "name": "a", "tag": "${x}"},
        {"id": 2**62, "salary": 25, "raised": 26.25, "name": "b", "tag": "${x}"},
    ]
    assert [path.name for path in headrace.folder.iterdir()] == ["tag.js"]


def test_no_record_is_lost_quietly():
    def divide(record: dict, context):
        print(context.secrets["token"])
        return {"n": 100 // record["salary"]}

    step = {"code": divide, "secrets": {"token": "made-up"}}
    with pytest.raises(sdk.HeadraceError, match=r"Record 2, in .*divide: TypeError"):
        sdk.run(STAFF, step)
    outcome = sdk.try_run(STAFF, step)
    assert outcome.records == [{"n": 10}, {"n": 4}]
    assert outcome.counts == sdk.Counts(read=3, written=2, dropped=0, dead=1)
    assert outcome.dead_letters[0].original == '{"id":2,"salary":null}'
    assert "] ***\n" in outcome.log


def test_nothing_in_or_out():
    assert sdk.run(STAFF.slice(0, 0)).schema == STAFF.schema
    assert len(sdk.run(STAFF, lambda text: None)) == 0
    assert len(sdk.run([])) == 0


def test_errors(monkeypatch):
    with pytest.raises(sdk.HeadraceError, match=r"nowhere\.py"):
        sdk.run(STAFF, "nowhere.py")
    monkeypatch.setenv("HEADRACE", "/nowhere")
    with pytest.raises(sdk.HeadraceError, match="cannot find the program"):
        sdk.run(STAFF)


@pytest.mark.slow
def test_installed_on_the_oldest_python(headrace):
    oldest = toolchain.environment("oldest-python") / "bin/python"
    python = headrace.folder / "venv/bin/python"
    subprocess.run([oldest, "-m", "venv", "--without-pip", "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, ROOT / "sdk/python", "pytest"], check=True)
    assert list(headrace.folder.glob("venv/lib/python3.10/site-packages/headrace/py.typed"))

    headrace.write("tests/test_mine.py", USERS_TESTS)
    headrace.write("tests/step.py", "def f(r: dict): return {'n': 1 / r['n']}")
    subprocess.run([python, "-m", "pytest", "-q", "tests"], check=True)

    headrace.write("pull.py", "import sys\ndef pull(since): yield {'n': sys.version_info.minor}")
    headrace.write("hook.py", "def after(commit): print('rows', commit.rows['n'])")
    code = ["--step", "tests/step.py", "--after", "hook.py", "--set", "source.cursor_column=n"]
    result = headrace.run("pull.py", "-", *code, env={"HEADRACE_PYTHON": str(python)})
    assert result.expect(DONE, "rows").records == [{"n": 0.1}]
