"""The embed step and the HTTP client under it, against our own fake of the endpoint."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.fake_embeddings import (
    ENVIRONMENT,
    MODEL,
    REFUSED_TEXT,
    Endpoint,
    Reply,
    serving,
    vector_of,
)
from tests.e2e.harness import DEAD_LETTERS, DONE, FAILED, Counts, Headrace, Result, cases
from tests.e2e.steps import Step, run_steps, step


@pytest.fixture
def endpoint() -> Iterator[Endpoint]:
    with serving() as started:
        yield started


def embed(
    headrace: Headrace, endpoint: Endpoint, texts: list[Any], *later: Step, **options: Any
) -> Result:
    usual = {"url": endpoint.url, "model": MODEL, "api_key": "${EMBEDDER}", "backoff": "1ms"}
    steps = [step("embed", column="text", **usual | options), *later]
    records = [{"text": text} for text in texts]
    return run_steps(headrace, steps, records, to="out.parquet", env=ENVIRONMENT)


def vectors(headrace: Headrace) -> list[Any]:
    column = pq.read_table(headrace.folder / "out.parquet")["embedding"]
    assert column.type.value_type == pa.float32()
    return list(column.to_pylist())


def test_each_distinct_text_is_sent_once(headrace: Headrace, endpoint: Endpoint) -> None:
    texts = ["a", 'Zoë "東京"\n', None, "a", "", "ccc"]
    embed(headrace, endpoint, texts, batch_size=2, dimensions=2).expect(DONE)
    assert vectors(headrace) == [vector_of(text, 2) if text else None for text in texts]
    assert endpoint.inputs == [texts[:2], ["ccc"]]


def test_inferring_types_later_on_sends_nothing_twice(
    headrace: Headrace, endpoint: Endpoint
) -> None:
    embed(headrace, endpoint, ["[1]", "[2]"], step("parse_json", fields="text")).expect(DONE)
    assert endpoint.inputs == [["[1]", "[2]"]]


def test_outages_are_retried(headrace: Headrace, endpoint: Endpoint) -> None:
    endpoint.script = [Reply(0), Reply(429), Reply(502, "<html>"), Reply(503), Reply(0, delay=1.5)]
    embed(headrace, endpoint, ["a"], timeout="1s").expect(DONE, "status 502", "timed out")
    assert vectors(headrace) == [vector_of("a")]
    assert endpoint.inputs == [["a"]] * 6


def test_retry_after_is_obeyed(headrace: Headrace, endpoint: Endpoint) -> None:
    endpoint.script = [Reply(429, headers=(("Retry-After", "1"),))]
    embed(headrace, endpoint, ["a"]).expect(DONE)
    assert endpoint.times[1] - endpoint.times[0] >= 1


def test_a_refused_text_is_one_dead_letter(headrace: Headrace, endpoint: Endpoint) -> None:
    result = embed(headrace, endpoint, ["a", "b", REFUSED_TEXT, "c", "d"]).expect(DEAD_LETTERS)
    assert result.counts == Counts(5, 4, dead=1)
    assert vectors(headrace) == [vector_of(text) for text in "abcd"]
    [letter] = headrace.dead_letters()
    assert REFUSED_TEXT in str(letter)
    assert "over the limit" in str(letter)


STOPS = {
    "wrong key": ({"api_key": "not-the-key"}, [], "check `api_key`"),
    "unknown model": ({"model": "huge"}, [], "no such model"),
    "long outage": ({"retries": 2}, [Reply(500)] * 3, "after 3 attempts"),
    "endless wait": ({}, [Reply(503, headers=(("Retry-After", "9999"),))], "9999 seconds"),
    "redirect": ({}, [Reply(307, headers=(("Location", "/v1/embeddings"),))], "status 307"),
    "not JSON": ({}, [Reply(200, "<html>")], "is not JSON"),
    "no vector": ({}, [Reply(200, '{"data":[]}')], "0 vectors for 1 text"),
    "not numbers": ({}, [Reply(200, '{"data":[{"index":0,"embedding":[null]}]}')], "not numbers"),
}


@pytest.mark.parametrize(**cases("options, script, message", STOPS))
def test_what_is_no_fault_of_a_row_stops_the_run(
    headrace: Headrace,
    endpoint: Endpoint,
    options: dict[str, Any],
    script: list[Reply],
    message: str,
) -> None:
    endpoint.script = list(script)
    embed(headrace, endpoint, ["a"], **options).expect(FAILED, message)
    assert headrace.dead_letters() == []
    assert not (headrace.folder / "out.parquet").exists()
