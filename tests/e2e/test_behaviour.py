"""One suite for the code of every language. fixtures/behaviour/ has the same step in each."""

import os
import signal
from pathlib import Path

import pytest

from tests.e2e.compilers import shared_library
from tests.e2e.harness import DEAD_LETTERS, DONE, FAILED, Counts, cases, finish, jsonl, set_step

STEPS = Path(__file__).parent / "fixtures/behaviour"


@pytest.fixture(scope="module", params=["javascript", "python", "cpp"])
def step(request, tmp_path_factory):
    if request.param == "cpp":
        path = shared_library(STEPS / "step.cc", tmp_path_factory.mktemp("cpp") / "step.so")
    else:
        path = STEPS / {"javascript": "step.js", "python": "step.py"}[request.param]
    return f"{path}:step"


def between_others(action):
    return [{"id": 1, "do": "add"}, {"id": 2, "do": action}, {"id": 3, "do": "add"}]


def run(headrace, step, records, *arguments, **options):
    headrace.write("in.jsonl", jsonl(records))
    return headrace.run("in.jsonl", "-", "--step", step, *arguments, **options)


def test_drop(headrace, step):
    result = run(headrace, step, between_others("drop")).expect(DONE)
    assert [record["id"] for record in result.records] == [1, 3]
    assert result.counts == Counts(3, 2, dropped=1)


def test_fan_out(headrace, step):
    result = run(headrace, step, between_others("fan out")).expect(DONE)
    pairs = [(record["id"], record["added"]) for record in result.records]
    assert pairs == [(1, 0), (2, 1), (2, 2), (2, 3), (3, 0)]


@pytest.mark.parametrize(
    **cases(
        "action, options, error",
        {
            "throw": ("throw", {}, "refused on purpose"),
            "retry": ("retry", {"retries": 2}, "not yet (tried 3 times)"),
            "loop": ("loop", {"timeout": "500ms"}, "time limit of 0.5 s"),
            "memory": ("grow", {"memory_limit": "200MiB", "timeout": "60s"}, "limit of 200 MiB"),
        },
    )
)
def test_bad_code_costs_one_record(headrace, step, action, options, error):
    result = run(headrace, step, between_others(action), *set_step(**options))
    assert [record["id"] for record in result.expect(DEAD_LETTERS).records] == [1, 3]
    [letter] = headrace.dead_letters()
    assert error in letter["error"]
    assert letter["original"] == jsonl(between_others(action)[1:2]).strip()
    assert (letter["origin"]["line"], letter["step"]) == (2, Path(step).name)
    assert letter["code_version"]


def test_crash_costs_one_record(headrace, step):
    headrace.write("in.jsonl", jsonl(between_others("crash")))
    arguments = ["--from", "in.jsonl", "--step", step, "--to", "-", "--threads", 1]
    process = headrace.start("run", *arguments, *set_step(timeout="60s"))
    # JavaScript cannot crash its own process, and the record is tried on two hosts.
    for _ in range(2 if ".js:" in step else 0):
        assert b"waiting for a signal" in process.stderr.readline()
        for children in Path(f"/proc/{process.pid}/task").glob("*/children"):
            for host in children.read_text().split():
                os.kill(int(host), signal.SIGABRT)
    result = finish(process).expect(DEAD_LETTERS)
    assert [record["id"] for record in result.records] == [1, 3]
    assert "process crashed on this record" in headrace.dead_letters()[0]["error"]


def test_code_that_always_fails_stops_the_run(headrace, step):
    run(headrace, step, [{"do": "throw"}] * 500).expect(FAILED, "on_mass_failure")
    assert headrace.dead_letters() == []


def test_unchanged_values_stay_exact(headrace, step):
    text = (
        '{"do":"add","id":9007199254740993,"big":18446744073709551616,"ms":1700000000123,'
        '"long":0.12345678901234567890123,"a":null,"b":[],"c":{}}'
    )
    assert run(headrace, step, [text]).expect(DONE).lines == [text[:-1] + ',"added":0}']


def test_non_ascii_text_under_the_c_locale(headrace, step):
    records = [{"do": "property", "s": "Zoë 東京 😀"}]
    c_locale = {"LANG": "C", "LC_ALL": "C"}
    result = run(headrace, step, records, "--property", "team=Ünï", env=c_locale).expect(DONE)
    assert result.lines == ['{"do":"property","s":"Zoë 東京 😀","added":"Ünï"}']


def test_logs_are_no_data_and_show_no_secret(headrace, step):
    secret = ["--set", "steps.0.secrets.token=${CANARY}"]
    result = run(headrace, step, [{"do": "log"}], *secret, env={"CANARY": "made-up-canary"})
    name = Path(step).name
    result.expect(DONE, f"[{name}] said Zoë\n", f"[{name}] secret is ***\n")
    assert result.records == [{"do": "log", "added": 0}]
    assert "canary" not in result.stderr


def test_order_does_not_depend_on_threads(headrace, step):
    actions = ["add", "drop", "fan out"]
    records = [{"id": n, "do": actions[n % 3], "pad": "x" * 200} for n in range(40_000)]
    one, three = (run(headrace, step, records, "--threads", n).expect(DONE) for n in (1, 3))
    assert one.output == three.output
    assert one.counts == Counts(40_000, 53_333, dropped=13_333)
