"""Python on one record at a time. test_behaviour.py has what all languages share."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    Counts,
    cases,
    jsonl,
    numbered,
    wait_until,
)
from tests.e2e.lake import read_table
from tests.e2e.python_code import apply, write_code

FORMS = {
    "no annotation is text": ("def f(x): return type(x).__name__", ["str"]),
    "str": ("def f(x: str): return x.upper()", ['{"ID":1}']),
    "bytes": ("def f(x: bytes): return x[1:5]", ['"id"']),
    "text to a dict": ("def f(x): return {'size': len(x)}", ['{"size":8}']),
    "dict": ("def f(x: dict): return str(x)", ["{'id': 1}"]),
    "generic dict": ("def f(x: dict[str, int]): return str(x)", ["{'id': 1}"]),
    "typing": (
        "from typing import *\ndef f(x: Optional[Dict[str, Any]]): return [x]",
        ['{"id":1}'],
    ),
    "TypedDict": (
        "from typing import TypedDict\nclass R(TypedDict): id: int\ndef f(x: R): return str(x)",
        ["{'id': 1}"],
    ),
    "alias": ("type Row = dict[str, int]\ndef f(x: Row): return str(x)", ["{'id': 1}"]),
    "postponed": (
        "from __future__ import annotations\ndef f(x: dict[str, Any]) -> Nowhere: return str(x)",
        ["{'id': 1}"],
    ),
    "unknown name elsewhere": ("def f(x: dict, c: Nowhere): return str(x)", ["{'id': 1}"]),
    "generator": (
        "def f(x: dict):\n yield x\n x['id'] = 2\n yield None\n yield x",
        ['{"id":1}', '{"id":2}'],
    ),
    "tuple": ("def f(x): return 'a', '', {'b': 1}", ["a", '{"b":1}']),
    "async": ("import asyncio\nasync def f(x):\n await asyncio.sleep(0)\n return 'a'", ["a"]),
    "async generator": ("async def f(x):\n yield 'a'\n yield 'b'", ["a", "b"]),
    "default that is not the context": ("def f(x, n=2): return 'a' * n", ["aa"]),
    "decorated": (
        "import functools\n@functools.cache\ndef f(x: str): return x[0]",
        ["{"],
    ),
    "helper": ("def g(x): return 'a'\ndef f(x): return g(x)", ["a"]),
    "usual name": ("def other(x): return 'b'\ndef process(x): return 'a'", ["a"]),
    "main block": ("def f(x): return 'a'\nif __name__ == '__main__': 1 / 0", ["a"]),
    "class": (
        "class Tag:\n def initialise(self, context): self.tag = len(context.properties)\n"
        " def transform(self, record: dict): return {**record, 'tag': self.tag}",
        ['{"id":1,"tag":0}'],
    ),
    "dataclass": (
        "from dataclasses import dataclass\n@dataclass\nclass R: a: int\ndef f(x): return R(1)",
        ['{"a":1}'],
    ),
    "byte-order mark and CRLF": ("\ufeffdef f(x):\r\n  return 'é'\r\n", ["é"]),
}


@pytest.mark.parametrize(**cases("source, lines", FORMS))
def test_forms(headrace, source, lines):
    assert apply(headrace, source, [{"id": 1}]).expect(DONE).lines == lines


VALUES = {
    "1.0": "1.0",
    "1e22, 1e-7, 0.1 + 0.2": "[1e+22,1e-07,0.30000000000000004]",
    "-(2**70)": "-1180591620717411303424",
    "float('nan')": "null",
    "Decimal('12.340'), Decimal('1E+3')": "[12.340,1000]",
    "datetime(2027, 1, 2, 3, 4, 5, 6, UTC)": '"2027-01-02T03:04:05.000006+00:00"',
    "date(2027, 1, 2), timedelta(minutes=1)": '["2027-01-02",60.0]',
    "b'\\xff\\x00', UUID(int=1)": '["/wA=","00000000-0000-0000-0000-000000000001"]',
    "{3, 1, 2}": "[1,2,3]",
    "{1: 2, None: 3, date.min: 4}": '{"1":2,"null":3,"0001-01-01":4}',
    "Counter('aab'), HTTPStatus.OK": '[{"a":2,"b":1},200]',
    "'\\x00\\n\"\\\\\\x7f\\ud800é'": '"\\u0000\\n\\"\\\\\x7f\\ud800é"',
    "np.int64(2**62), np.float32(0.5)": "[4611686018427387904,0.5]",
    "np.array([[1]]), pd.NA": "[[[1]],null]",
}


def test_values_that_json_lacks(headrace):
    source = """
        from collections import Counter
        from datetime import *
        from decimal import Decimal
        from http import HTTPStatus
        from uuid import UUID
        import numpy as np, pandas as pd
        def f(record: dict): return {"v": eval(record["code"])}
    """
    result = apply(headrace, source, [{"code": code} for code in VALUES]).expect(DONE)
    assert result.lines == [f'{{"v":{text}}}' for text in VALUES.values()]


FAILURES = {
    "sys.exit": ("sys.exit(3)", "SystemExit: 3"),
    "os._exit": ("os._exit(4)", "crashed on this record: exit status 4"),
    "os._exit with success": ("os._exit(0)", "crashed on this record: exit status 0"),
    "abort": ("os.abort()", "crashed on this record: Aborted"),
    "interrupt": ("raise KeyboardInterrupt", "KeyboardInterrupt"),
    "recursion": ("return f(record)", "RecursionError"),
    "number": ("return 5", "type int, which is not a record"),
    "nested list": ("return [[record]]", "type list, which is not a record"),
    "object": ("return {'a': object()}", "type object, which JSON cannot"),
    "infinity": ("return {'a': 1e999}", "infinite number"),
    "cycle": ("record['me'] = record", "holds itself"),
    "half a pair in text": ("return '\\ud800'", "UnicodeEncodeError"),
    "late in a generator": ("return ({'n': 1 // n} for n in (1, 0))", "ZeroDivisionError"),
    "endless generator": ("return ('x' * 2**24 for _ in iter(int, 1))", "limit of 1 GiB"),
}


@pytest.mark.parametrize(**cases("statement, error", FAILURES))
def test_failure_costs_one_record(headrace, statement, error):
    source = f"""
        import os, sys
        def f(record: dict):
            if record["id"] == 2:
                {statement}
            return record
    """
    result = apply(headrace, source, numbered(1, 3), timeout="60s").expect(DEAD_LETTERS)
    assert result.records == [{"id": 1}, {"id": 3}]
    assert error in headrace.dead_letters()[0]["error"]


def test_record_that_is_no_object(headrace):
    result = apply(headrace, "def f(r: dict): return r", ["[1]", "{oops", '{"a":1}'])
    assert result.expect(DEAD_LETTERS, "not a JSON object", "not valid JSON").lines == ['{"a":1}']


def test_traceback_has_the_users_frames(headrace):
    write_code(headrace, "helper.py", "import json\ndef load(text):\n    return json.loads(text)\n")
    source = """
        from helper import load
        def f(text):
            try:
                return load("{")
            except ValueError as error:
                raise RuntimeError("wrapped") from error
    """
    apply(headrace, source, ["{}"]).expect(DEAD_LETTERS, "step.py:6:9: RuntimeError: wrapped")
    stack = headrace.dead_letters()[0]["stack"]
    assert stack.startswith('  File "step.py", line 6, in f\n    raise RuntimeError("wrapped")')
    assert "caused by JSONDecodeError" in stack
    assert 'File "helper.py", line 3, in load' in stack
    assert "headrace_host" not in stack


REFUSALS = {
    "syntax": ("def f(x):\n    return (x", "step.py:2:12: SyntaxError"),
    "import": (
        "import json\nimport nowhere.deep\ndef f(x): pass",
        "step.py:2:1: ModuleNotFoundError: No module named 'nowhere'",
    ),
    "import in the function": (
        "def f(x):\n    import nowhere",
        "step.py:2:5: ModuleNotFoundError: No module named 'nowhere'",
    ),
    "raises at load": ("1 / 0", "step.py:1:1: ZeroDivisionError"),
    "exits at load": ("raise SystemExit", "SystemExit"),
    "no function": ("x = 1", "no function to call"),
    "two functions": ("def a(x): pass\ndef b(x): pass", "say which function to call: a, b"),
    "no parameter": ("def f(): pass", "has 0 parameters"),
    "three parameters": ("def f(a, b, c): pass", "has 3 parameters"),
    "unknown annotation": (
        "def f(x: list[int]): pass",
        "cannot tell what to give for `x: list[int]`",
    ),
}


@pytest.mark.parametrize(**cases("source, error", REFUSALS))
def test_check_refuses(headrace, source, error):
    headrace.write("step.py", source)
    headrace("check", "step.py").expect(BAD_USAGE, error)


def test_version_follows_imported_files(headrace):
    headrace.write("step.py", "import helper\ndef f(x): pass")
    reports = set()
    for helper in ("A = 1", "A = 2", "A = 2"):
        headrace.write("helper.py", helper)
        reports.add(headrace("check", "step.py").expect(DONE).stdout)
    assert len(reports) == 2
    assert not list(headrace.folder.rglob("__pycache__"))


@pytest.mark.parametrize("name", ["json.py", "raise.py", "my step.v2.py"])
def test_any_file_name(headrace, name):
    headrace.write(name, "import json\ndef f(x): return json.dumps(1)")
    assert headrace.run("-", "-", "--step", f"{name}:f", stdin="{}").expect(DONE).lines == ["1"]


def test_origin_follows_a_fan_out(headrace):
    headrace.write("twice.py", "def f(x): return x, x")
    headrace.write("where.py", "def f(x, context): return str([*context.origin, context.key])")
    headrace.write("in.jsonl", "{}\n\n{}\n")
    result = headrace.run("in.jsonl", "-", "--step", "twice.py", "--step", "where.py")
    assert result.lines == ["['in.jsonl', 1, 1, None]"] * 2 + ["['in.jsonl', 2, 3, None]"] * 2


def test_all_that_is_printed_is_logged(headrace):
    source = """
        import logging, os, subprocess
        print("at load")
        def f(text):
            os.write(1, b"raw\\n")
            logging.warning("logged")
            subprocess.run(["echo", "child"])
            print("x" * 200_000)
            print("unfinished", end="")
            return text
    """
    result = apply(headrace, source, ["{}"]).expect(DONE, "] raw\n", ":logged\n", "] child\n")
    assert result.expect(DONE, "x" * 200_000, "unfinished\n").lines == ["{}"]
    assert result.stderr.count("at load") == 1


def test_exit_handlers_run_and_files_are_flushed(headrace):
    source = """
        import atexit
        audit = open("audit.txt", "a")
        atexit.register(print, "bye")
        def f(text): audit.write(text)
    """
    apply(headrace, source, ["{}"]).expect(DONE, "bye")
    assert headrace.read("audit.txt") == "{}"


def test_programs_that_the_code_started_end_with_the_run(headrace):
    source = "import subprocess\ndef f(text): return str(subprocess.Popen(['sleep', '600']).pid)"
    [pid] = apply(headrace, source, ["{}"]).expect(DONE).lines
    status = Path(f"/proc/{pid}/stat")
    wait_until(lambda: not status.exists() or ") Z" in status.read_text(), "it has ended")


def test_environment_is_clean(headrace):
    source = "import os\ndef f(text): return dict(os.environ)"
    write_code(headrace, "step.py", source)
    arguments = ["--step", "step.py", "--set", "steps.0.env.GIVEN=yes"]
    result = headrace.run("-", "-", *arguments, stdin="{}", env={"API_KEY": "canary"})
    assert result.expect(DONE).records[0]["GIVEN"] == "yes"
    assert "canary" not in result.stdout


def test_state_folder_is_hidden_where_the_kernel_allows(headrace):
    source = """
        import os
        def f(text):
            os.makedirs("a/b")
            open("a/b/mine", "w").close()
            os.rename("a/b/mine", "mine")
            return {"state": os.listdir(".headrace")}
    """
    apply(headrace, source, ["{}"], to="out/").expect(DONE)
    probe = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"]), "true"]
    is_allowed = subprocess.run(probe, check=False).returncode == 0
    assert (headrace.delivered("out") == [{"state": []}]) == is_allowed
    assert (headrace.folder / "mine").exists()


def test_secret_cannot_be_an_argument(headrace):
    result = apply(headrace, "def f(x): pass", [], "--set", "steps.0.secrets.token=canary")
    assert "canary" not in result.expect(BAD_USAGE, "`token` is a secret").stderr


COUNTING = """
    seen = set()
    calls = open("calls.txt", "a", buffering=1)
    def f(record: dict):
        calls.write(f"{record['id']}\\n")
        if record["id"] not in seen:
            seen.add(record["id"])
            return record
"""


@pytest.mark.parametrize(
    **cases(
        "count, drifts, to",
        {
            "small": (5, False, "delta:out"),
            "past the sample": (6000, False, "delta:out"),
            "drifting": (6000, True, "delta:out"),
            "to a pipe": (6000, True, "-"),
        },
    )
)
def test_learning_a_schema_calls_the_code_once(headrace, count, drifts, to):
    records = numbered(1, count, pad="x" * 1000)
    records[-1].update({"late": True} if drifts else {})
    format_ = ["--to-format", "csv"] if to == "-" else []
    result = apply(headrace, COUNTING, records, *format_, to=to).expect(DONE)
    assert result.counts == Counts(count, count)
    assert sorted(map(int, headrace.read("calls.txt").split())) == list(range(1, count + 1))


def test_globals_start_afresh_when_the_code_must_run_again(headrace):
    records = [*numbered(1, 30_000, pad="x" * 1000), {"id": 0, "late": True}]
    apply(headrace, COUNTING, records, to="delta:out").expect(DONE, "wider schema")
    assert [row["id"] for row in read_table("delta", headrace.folder / "out")] == [*range(30_001)]


def test_typed_columns_survive_a_dict_function(headrace):
    headrace.write("in.csv", "id,zip,day,price\n9007199254740993,007,2027-01-02,1.0\n")
    headrace.write("step.py", "def f(r: dict): return {**r, 'n': 2.0}")
    headrace.run("in.csv", "out.parquet", "--step", "step.py").expect(DONE)
    schema = headrace("schema", "out.parquet").expect(DONE).stdout
    assert schema == headrace("schema", "in.csv").stdout + "n: double\n"


def test_replay_through_mended_code(headrace):
    apply(headrace, "def f(r: dict): return {'n': 1 / r['id']}", numbered(0, 1), to="out/")
    headrace.write("step.py", "def f(r: dict): return {'n': -1}")
    headrace("dead-letters", "replay").expect(DONE)
    assert headrace.delivered("out") == [{"n": 1.0}, {"n": -1}]


@pytest.mark.parametrize("python", ["/nowhere/python", "false"])
def test_missing_or_unsupported_python(headrace, python):
    headrace.write("in.jsonl", jsonl([{}]))
    headrace.write("a.js", "function f(text) { return text; }")
    headrace.write("a.py", "def f(text): return text")
    chosen = {"HEADRACE_PYTHON": python}
    assert headrace.run("in.jsonl", "-", "--step", "a.js", env=chosen).expect(DONE).lines == ["{}"]
    headrace("check", "a.py", env=chosen).expect(BAD_USAGE, "needs CPython 3.10 or later")


@pytest.mark.parametrize("stage", ["step", "source", "step before JavaScript"])
def test_dates_and_decimals_become_columns_of_their_types(headrace, stage):
    source = """
        from datetime import *
        from decimal import Decimal
        TYPED = {"day": date.max, "local": datetime.max, "at": datetime(2027, 1, 2, tzinfo=UTC),
                 "money": Decimal("1.5"), "raw": b"x", "in": {"list": [date.min]}}
        BLANK = {**dict.fromkeys(TYPED), "in": {"n": 1}}
        def process(record: dict): return TYPED if record["id"] == 40_000 else BLANK
        def pull(): return map(process, ({"id": n} for n in range(40_001)))
    """
    write_code(headrace, "code.py", source)
    headrace.write("same.js", "function f(text) { return text; }")
    headrace.write("in.jsonl", jsonl(numbered(0, 40_000)))
    steps = ["--step", "code.py", *(["--step", "same.js"] if "JavaScript" in stage else [])]
    arguments = ["code.py"] if stage == "source" else ["in.jsonl", *steps]
    headrace.run(arguments[0], "out.arrow", *arguments[1:]).expect(DONE)
    assert yaml.safe_load(headrace("schema", "out.arrow").stdout) == {
        "day": "date",
        "local": "datetime",
        "at": "timestamp",
        "money": "decimal(38,9)",
        "raw": "binary",
        "in": {"n": "int64", "list": "list<date>"},
    }


def test_secret_is_hidden_however_python_spells_it(headrace):
    source = """
        import json, urllib.parse as url
        def f(text, context):
            secret = context.secrets["token"]
            print(repr(secret), json.dumps(secret), url.quote(secret), url.urlencode({"t": secret}))
            raise ValueError("x" * 4076 + secret)
    """
    headrace.write("token", """canary/+ ö\\"'-end""")
    result = apply(headrace, source, ["{}"], **{"secrets.token": "file:token"})
    result.expect(DEAD_LETTERS, """'***' "***" *** t=***""")
    assert "canary" not in result.stderr + headrace("dead-letters", "show").stdout
