"""Hosts, signals, terminals, and runs that meet each other."""

import os
import pty
import re
import select
import signal
from pathlib import Path

import pytest

from tests.e2e.harness import (
    DONE,
    FAILED,
    PATIENCE_SECONDS,
    Counts,
    finish,
    jsonl,
    numbered,
    udf,
    wait_until,
)


def spin(milliseconds):
    return f"for (var end = Date.now() + {milliseconds}; Date.now() < end;) {{}}"


def start(headrace, source, sink, *arguments, **options):
    return headrace.start(
        *("run", "--from", source, "--step", "udf.js", "--to", sink, *arguments),
        bufsize=0,
        **options,
    )


def await_line(stream, text):
    while True:
        assert select.select([stream], [], [], PATIENCE_SECONDS)[0], f"never saw {text}"
        line = stream.readline().decode()
        assert line, f"the output ended without {text}"
        if text in line:
            return


def status_of(pid):
    """The fields of /proc/PID/status; none if the process has gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def hosts_of(engine):
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    hosts = [pid for pid in pids if status_of(pid).get("PPid") == str(engine.pid)]
    assert hosts
    return hosts


def has_ended(pid):
    return status_of(pid).get("State", "Z").startswith("Z")


@pytest.fixture
def idle_engine(headrace):
    """A run that has answered record 1 and is waiting on its standard input."""
    headrace.write("udf.js", udf(""))
    engine = start(headrace, "-", "-", "--threads", 1, env={"ENGINE_TOKEN": "CANARY1"})
    engine.stdin.write(b'{"id":1}\n')
    await_line(engine.stdout, '{"id":1}')
    return engine


def test_code_has_no_way_to_files_or_network(headrace):
    names = "require process fetch XMLHttpRequest WebSocket Deno Bun read readline os Worker"
    headrace.write("udf.js", "function kind(name) { return typeof globalThis[name]; }")
    result = headrace.run("-", "-", "--step", "udf.js", stdin=jsonl(names.split()))
    assert result.expect(DONE).lines == ["undefined"] * len(names.split())


def test_code_cannot_import(headrace):
    script = "function process() { return import('node:fs').then(() => 'loaded', () => 'no'); }"
    assert headrace.apply(script, ["{}"]).expect(DONE).lines == ["no"]


def test_host_is_confined(headrace, idle_engine):
    [host] = hosts_of(idle_engine)
    for thread in os.listdir(f"/proc/{host}/task"):
        status = status_of(f"{host}/task/{thread}")
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
    environment = Path(f"/proc/{host}/environ").read_text()
    for inherited in ["CANARY1", "PATH=", "HOME="]:
        assert inherited not in environment
    open_files = [os.readlink(path) for path in Path(f"/proc/{host}/fd").iterdir()]
    assert [name for name in open_files if name.startswith(str(headrace.folder))] == []


def test_killing_an_idle_host_costs_no_record(idle_engine):
    [host] = hosts_of(idle_engine)
    os.kill(host, signal.SIGKILL)
    assert finish(idle_engine, b'{"id":2}\n').expect(DONE).records == [{"id": 2}]


def test_killing_a_busy_host_costs_no_record(headrace):
    headrace.write("udf.js", udf(f"if (r.id === 50) {{ print('busy'); {spin(1000)} }}"))
    headrace.write("in.jsonl", jsonl(numbered(1, 100)))
    engine = start(headrace, "in.jsonl", "out.jsonl", "--threads", 1)
    await_line(engine.stderr, "busy")
    [host] = hosts_of(engine)
    os.kill(host, signal.SIGKILL)
    assert finish(engine).expect(DONE).counts == Counts(100, 100)
    assert headrace.delivered("out.jsonl") == numbered(1, 100)


HANG = "print('busy'); for (;;) {}"


@pytest.mark.parametrize("script", [udf(HANG), udf("", HANG)], ids=["on a record", "at load"])
def test_no_host_outlives_a_killed_engine(headrace, script):
    headrace.write("udf.js", script)
    headrace.write("in.jsonl", "{}\n")
    engine = start(headrace, "in.jsonl", "-", "--threads", 3)
    await_line(engine.stderr, "busy")
    hosts = hosts_of(engine)
    engine.kill()
    try:
        wait_until(lambda: all(map(has_ended, hosts)), "the hosts have ended")
    finally:
        for host in hosts:
            if not has_ended(host):
                os.kill(host, signal.SIGKILL)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_interrupted_run_into_a_folder_resumes(headrace, number):
    headrace.write("udf.js", udf(f"if (r.id === 25) print('busy'); {spin(2)}"))
    headrace.write("in.jsonl", jsonl(numbered(1, 10_000)))
    engine = start(headrace, "in.jsonl", "out/", "--commit-every", 10, process_group=0)
    await_line(engine.stderr, "busy")
    os.killpg(engine.pid, number)
    finish(engine).expect(FAILED, "interrupted")
    assert 25 <= len(headrace.ids("out")) < 10_000
    headrace.run("in.jsonl", "out/").expect(DONE, "resuming")
    assert headrace.delivered("out") == numbered(1, 10_000)


def test_interrupted_run_leaves_a_single_file_as_it_was(headrace):
    headrace.write("udf.js", udf(f"if (r.id === 2) {{ {HANG} }}"))
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    headrace.write("out/clean.jsonl", '"earlier"\n')
    engine = start(headrace, "in.jsonl", "out/clean.jsonl", "--set", "steps.0.timeout=60m")
    await_line(engine.stderr, "busy")
    engine.send_signal(signal.SIGINT)
    finish(engine).expect(FAILED, "interrupted")
    assert headrace.delivered("out/clean.jsonl") == ["earlier"]
    assert os.listdir(headrace.folder / "out") == ["clean.jsonl"]


def test_interrupt_while_waiting_for_input(idle_engine):
    idle_engine.send_signal(signal.SIGINT)
    assert idle_engine.wait(PATIENCE_SECONDS) == FAILED


def test_progress_on_a_terminal(headrace):
    headrace.write("udf.js", udf(f"if (r.id % 1000 === 0) {spin(250)}"))
    headrace.write("in.jsonl", jsonl(numbered(1, 4000, pad="x" * 1000)))
    screen, terminal = pty.openpty()
    engine = start(headrace, "in.jsonl", "out.jsonl", "--threads", 1, stderr=terminal)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as stream:
        while not re.search(rb"\d+ dead.*\n", shown):
            assert select.select([stream], [], [], PATIENCE_SECONDS)[0]
            shown += stream.read(4096)
    finish(engine).expect(DONE)
    assert re.search(rb"\r[^\n]*\d records, [\d.]+ MB/s[^\n]*\d:\d\d left", shown)
    last_drawn = shown.rstrip().rpartition(b"\r")[2]
    assert b"4000 in, 4000 out" in last_drawn
    assert b"left" not in last_drawn


def test_no_progress_in_a_log_file(headrace):
    result = headrace.apply(udf(spin(150)), numbered(1, 3, pad="x" * 1_000_000)).expect(DONE)
    assert len(result.stderr.splitlines()) == 1


@pytest.fixture
def open_run(headrace):
    """A run into out/ that has committed record 1 and is waiting on its standard input."""
    headrace.write("udf.js", udf(""))
    headrace.write("in.jsonl", '{"id":9}\n')
    engine = start(headrace, "-", "out/", "--commit-every", 1)
    engine.stdin.write(b'{"id":1}\n')
    wait_until(lambda: headrace.files("out"), "record 1 is committed")
    return engine


@pytest.mark.parametrize("state", [".headrace", "other-state"])
def test_second_run_of_a_pipeline_is_refused(headrace, open_run, state):
    headrace.run("in.jsonl", "out/", "--state", state).expect(FAILED, "another run")
    finish(open_run, b'{"id":2}\n').expect(DONE)
    assert headrace.ids("out") == [1, 2]


def test_other_commands_share_the_state_folder(headrace, open_run):
    headrace.run("in.jsonl", "other/").expect(DONE)
    assert headrace.dead_letters() == []
    finish(open_run).expect(DONE)
    assert (headrace.ids("out"), headrace.ids("other")) == ([1], [9])


def test_filters_can_be_piped_together(headrace, idle_engine):
    result = headrace.run("-", "-", "--step", "udf.js", stdin='{"id":5}')
    assert result.expect(DONE).records == [{"id": 5}]


def test_runs_that_start_together_on_a_new_state_folder(headrace):
    headrace.write("udf.js", udf(""))
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    engines = [start(headrace, "in.jsonl", f"out{number}/") for number in range(6)]
    for number, engine in enumerate(engines):
        finish(engine).expect(DONE)
        assert headrace.ids(f"out{number}") == [1, 2, 3]
