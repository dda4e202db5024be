"""A configured secret shows in no log, error, dead letter, state file or process."""

import base64
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.e2e.fake_embeddings import (
    ENVIRONMENT,
    KEY,
    MODEL,
    REFUSED_TEXT,
    Endpoint,
    Reply,
    serving,
)
from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    FAILED,
    Headrace,
    Result,
    cases,
    finish,
    jsonl,
    set_step,
    udf,
    wait_until,
)
from tests.e2e.steps import Step, run_steps, step

CANARY = "CANARY"
RECORDS = [{"text": "fine"}, {"text": REFUSED_TEXT}]


@pytest.fixture
def endpoint() -> Iterator[Endpoint]:
    with serving() as started:
        yield started


def embed(url: str, **options: Any) -> Step:
    return step("embed", url=url, model=MODEL, column="text", **options)


def assert_hidden(headrace: Headrace, *results: Result) -> None:
    for result in results:
        assert CANARY not in result.stdout + result.stderr
    for path in (headrace.folder / ".headrace").rglob("*"):
        assert not path.is_file() or CANARY.encode() not in path.read_bytes(), path


@pytest.mark.parametrize("given", ["${EMBEDDER}", "file:key.txt", KEY])
def test_a_key_that_the_server_repeats(headrace: Headrace, endpoint: Endpoint, given: str) -> None:
    headrace.write("key.txt", KEY + "\n")
    endpoint.script = [Reply(503, f"busy with {KEY}"), Reply(503, "x" * 292 + KEY)]
    steps = [embed(endpoint.url, api_key=given, backoff="1ms")]
    run = run_steps(headrace, steps, RECORDS, to="out.jsonl", env=ENVIRONMENT)
    assert_hidden(
        headrace,
        run.expect(DEAD_LETTERS, "busy with ***"),
        headrace("check", "pipeline.yaml", env=ENVIRONMENT).expect(DONE),
        headrace("dead-letters", "show").expect(DONE),
    )
    assert "Bearer ***" in str(headrace.dead_letters())


def test_a_login_in_a_url_that_the_server_repeats(headrace: Headrace, endpoint: Endpoint) -> None:
    url = endpoint.url.replace("//", "//ann:CANARY%2F2@") + "?token=CANARY3"
    result = run_steps(headrace, [embed(url)], RECORDS, env=ENVIRONMENT)
    assert_hidden(headrace, result.expect(FAILED, "status 401", "token=***"))
    assert base64.b64encode(b"ann:CANARY/2").decode() not in result.stderr


def test_a_refused_connection(headrace: Headrace) -> None:
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        steps = [embed(f"http://ann:CANARY2@{address}/?token=CANARY3&t=CANARY4", retries=0)]
        result = run_steps(headrace, steps, RECORDS, env=ENVIRONMENT)
    assert_hidden(headrace, result.expect(FAILED, f"http://***@{address}/?token=***&t=***"))


MISTAKES = {
    "not a URL": (embed("ann:CANARY2@nowhere?token=CANARY3"), "not an http or https URL"),
    "a list": (step("mask", fields="text", key=[KEY]), "must be a secret"),
    "a misspelt option": (step("mask", fields="text", kye=KEY), "no option `kye`"),
    "the wrong option": (step("mask", fields="text", method="${MY_TOKEN}"), "not `***`"),
    "a missing file": (step("mask", fields="text", key="file:gone.txt"), "gone.txt"),
}


@pytest.mark.parametrize(**cases("mistaken, message", MISTAKES))
def test_mistakes(headrace: Headrace, mistaken: Step, message: str) -> None:
    result = run_steps(headrace, [mistaken], RECORDS, env={"MY_TOKEN": KEY})
    assert CANARY.lower() not in result.stderr
    assert_hidden(headrace, result.expect(BAD_USAGE, message))


def test_a_secret_cannot_be_an_argument(headrace: Headrace, endpoint: Endpoint) -> None:
    for option in ({"api_key": KEY}, {"url": f"{endpoint.url}?token={KEY}"}):
        flags = set_step(0, **option)
        result = run_steps(headrace, [embed(endpoint.url)], RECORDS, *flags, env=ENVIRONMENT)
        assert_hidden(headrace, result.expect(BAD_USAGE, "cannot be an argument"))
    assert endpoint.inputs == []


def test_hosts_are_given_no_secret(headrace: Headrace, endpoint: Endpoint) -> None:
    endpoint.script = [Reply(503, headers=(("Retry-After", "1"),))]
    headrace.write("in.jsonl", jsonl(RECORDS[:1]))
    headrace.write("same.js", udf(""))
    flags = set_step(1, url=endpoint.url, model=MODEL, column="text", api_key="${EMBEDDER}")
    steps = ["--step", "same.js", "--step", "embed", *flags]
    process = headrace.start(
        "run", "--from", "in.jsonl", *steps, "--to", "out.jsonl", env=ENVIRONMENT
    )
    wait_until(lambda: endpoint.inputs or process.poll() is not None, "a text is sent")
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    children = [child for task in tasks for child in task.read_text().split()]
    # One that has not yet started its own program still shows the engine's.
    hosts = [
        child for child in children if Path("/proc", child, "comm").read_text() != "headrace\n"
    ]
    assert hosts
    for host in hosts:
        for part in ("cmdline", "environ"):
            assert CANARY.encode() not in Path("/proc", host, part).read_bytes()
    assert_hidden(headrace, finish(process).expect(DONE))
