"""Code that runs after output."""

import json

import pytest

from tests.e2e.harness import DEAD_LETTERS, DONE, FAILED, cases, finish, jsonl, numbered, wait_until
from tests.e2e.lake import KINDS, read_table
from tests.e2e.python_code import write_code

# The file `trouble` holds a statement to run first.
HOOK = """
    import json, os, time
    def after(commit, context):
        if os.path.exists("trouble"):
            exec(open("trouble").read())
        call = {"id": commit.id, "table": os.path.basename(commit.table.rstrip("/")),
                "counts": list(commit.counts), "ids": [row["id"] for row in commit.records()]}
        with open("calls.jsonl", "a") as calls:
            print(json.dumps({**call, **context.properties}), file=calls)
"""
AFTER = ["--after", "hook.py"]


@pytest.fixture(autouse=True)
def hook(headrace):
    write_code(headrace, "hook.py", HOOK)
    headrace.write("calls.jsonl", "")
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))


def calls(headrace, *fields):
    return [tuple(call[field] for field in fields) for call in headrace.delivered("calls.jsonl")]


def stored_rows(headrace):
    return list(headrace.folder.glob(".headrace/*.rows/*"))


@pytest.mark.parametrize("sink", ["out/", "out.csv", *(f"{kind}:out" for kind in KINDS)])
def test_hook_gets_the_rows_and_counts_of_the_commit(headrace, sink):
    headrace.write("in.jsonl", jsonl(numbered(1, 4)))
    headrace.write(
        "step.py", "def f(r: dict):\n assert r['id'] != 2\n return r if r['id'] != 3 else None"
    )
    headrace.run("in.jsonl", sink, "--step", "step.py", *AFTER).expect(DEAD_LETTERS)
    name = sink.split(":")[-1].strip("/")
    assert calls(headrace, "id", "table", "counts", "ids") == [(1, name, [4, 2, 1, 1], [1, 4])]
    assert stored_rows(headrace) == []


def test_one_call_for_each_commit_once_it_is_visible(headrace):
    headrace.write("trouble", "assert len(os.listdir('out')) == commit.id + 1")
    for _ in range(2):
        headrace.run("in.jsonl", "out/", *AFTER, "--commit-every", 2).expect(DONE)
    assert calls(headrace, "id", "ids") == [(1, [1, 2]), (2, [3])]


@pytest.mark.parametrize("sink", ["out/", "delta:out"])
def test_rows_as_a_table(headrace, sink):
    headrace.write("in.jsonl", jsonl(numbered(1, 50_000)))
    headrace.write(
        "hook.py", "def after(commit): print(commit.rows.schema.types, len(commit.rows))"
    )
    headrace.run("in.jsonl", sink, *AFTER).expect(DONE, "[DataType(int64)] 50000")


def test_rows_that_the_sink_refused_are_left_out(headrace):
    headrace.write("in.jsonl", jsonl([{"id": 1}, "not json", {"id": 3}]))
    headrace.run("in.jsonl", "out/", *AFTER).expect(DEAD_LETTERS)
    assert calls(headrace, "ids") == [([1, 3],)]


def test_failure_is_retried_at_once(headrace):
    headrace.write("trouble", "os.remove('trouble'); raise OSError('down')")
    headrace.run("in.jsonl", "out/", *AFTER).expect(DONE, "will be called again: OSError: down")
    assert calls(headrace, "id") == [(1,)]


@pytest.mark.parametrize(
    **cases(
        "trouble, error",
        {
            "raises": ("raise OSError('down')", "OSError: down"),
            "crashes": ("os._exit(1)", "crashed after a commit"),
            "hangs": ("time.sleep(60)", "time limit"),
        },
    )
)
def test_lasting_failure_stays_owed_and_repeats_no_write(headrace, trouble, error):
    headrace.write("trouble", trouble)
    limits = ["--set", "after.0.retries=0", "--set", "after.0.timeout=1s"]
    result = headrace.run("in.jsonl", "delta:out", *AFTER, *limits, "--commit-every", 2)
    result.expect(FAILED, error, "all the data is committed")
    (headrace.folder / "trouble").unlink()
    headrace.run("in.jsonl", "delta:out").expect(DONE, "still owes a call to hook.py:after")
    for _ in range(2):
        headrace.run("in.jsonl", "delta:out", *AFTER).expect(DONE)
    assert calls(headrace, "id", "ids") == [(1, [1, 2]), (2, [3])]
    assert read_table("delta", headrace.folder / "out") == numbered(1, 3)
    assert stored_rows(headrace) == []


def test_call_survives_a_kill(headrace):
    headrace.write("trouble", "os.rename('trouble', 'met'); time.sleep(600)")
    process = headrace.start("run", "--from", "in.jsonl", "--to", "delta:out", *AFTER)
    wait_until((headrace.folder / "met").exists, "the hook runs")
    process.kill()
    finish(process)
    assert [path.stat().st_mode & 0o777 for path in stored_rows(headrace)] == [0o600]
    headrace.run("in.jsonl", "delta:out", *AFTER).expect(DONE)
    assert calls(headrace, "id", "ids") == [(1, [1, 2, 3])]
    assert read_table("delta", headrace.folder / "out") == numbered(1, 3)


def test_several_sinks_and_hooks(headrace):
    pipeline = {
        "source": {"type": "file", "path": "in.jsonl"},
        "sinks": [
            {"type": "file", "path": f"{name}/", "when": when}
            for name, when in {"low": "id < 3", "none": "id < 0", "high": "id = 3"}.items()
        ],
        "after": [{"type": "python", "path": "hook.py", "properties": {"n": n}} for n in "ab"],
    }
    headrace.write("pipeline.yaml", json.dumps(pipeline))
    headrace("run", "pipeline.yaml").expect(DONE)
    expected = [(t, n, ids) for t, ids in (("low", [1, 2]), ("high", [3])) for n in "ab"]
    assert calls(headrace, "table", "n", "ids") == expected


def test_hook_without_rows(headrace):
    no_rows = ["--set", "after.0.rows=false", "--set", "after.0.retries=0"]
    headrace.run("in.jsonl", "out/", *AFTER, *no_rows).expect(FAILED, "`rows: false`")
    assert stored_rows(headrace) == []


def test_replay_is_a_commit_too(headrace):
    headrace.write("step.py", "def f(r: dict):\n assert r['id'] != 2\n return r")
    headrace.run("in.jsonl", "out/", "--step", "step.py", *AFTER).expect(DEAD_LETTERS)
    headrace.write("step.py", "def f(r: dict): return r")
    headrace("dead-letters", "replay").expect(DONE)
    assert calls(headrace, "id", "ids") == [(1, [1, 3]), (2, [2])]


def test_rows_whose_values_share_no_type(headrace):
    headrace.write("in.jsonl", jsonl([{"a": 1, "b": 2**70}, {"a": "x"}]))
    headrace.write("hook.py", "def after(commit): print(commit.rows.to_pydict())")
    expected = str({"a": ["1", "x"], "b": [str(2**70), None]})
    headrace.run("in.jsonl", "out/", *AFTER).expect(DONE, expected)


def test_whatever_is_async_is_awaited(headrace):
    source = """
        def wrapped(method): return lambda self, commit: method(self, commit)
        class Hook:
            async def initialise(self): self.word = "ready"
            @wrapped
            async def after(self, commit): print(self.word, commit.id)
    """
    write_code(headrace, "hook.py", source)
    headrace.run("in.jsonl", "out/", *AFTER).expect(DONE, "ready 1")
