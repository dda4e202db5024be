"""Code that fails on nearly everything stops the run; a stretch of bad records does not."""

import pytest

from tests.e2e.harness import DEAD_LETTERS, DONE, FAILED, Counts, jsonl, numbered, udf

BROKEN = udf("r.missing.field = 1;")
PICKY = udf("if (r.bad) throw new Error('bad record');")


def run(headrace, *arguments):
    return headrace.run("in.jsonl", "out/", "--step", "udf.js", *arguments)


@pytest.mark.parametrize("commits", [[], ["--commit-every", 10]], ids=["one commit", "many"])
def test_broken_code_stops_and_loses_nothing(headrace, commits):
    headrace.write("in.jsonl", jsonl(numbered(1, 500)))
    headrace.write("udf.js", BROKEN)
    run(headrace, *commits).expect(FAILED, "on_mass_failure", "udf.js:3", "TypeError")
    assert headrace.dead_letters() == []
    headrace.write("udf.js", udf(""))
    run(headrace, *commits).expect(DONE)
    assert headrace.delivered("out") == numbered(1, 500)


@pytest.mark.parametrize(
    ("records", "failures", "status"),
    [(99, 99, DEAD_LETTERS), (100, 100, FAILED), (100, 89, DEAD_LETTERS), (100, 90, FAILED)],
)
def test_threshold(headrace, records, failures, status):
    lines = numbered(1, failures, bad=True) + numbered(failures + 1, records)
    headrace.apply(PICKY, lines).expect(status)
    assert len(headrace.dead_letters()) == (failures if status == DEAD_LETTERS else 0)


def test_option_lets_the_failures_through(headrace):
    result = headrace.apply(BROKEN, numbered(1, 500), "--set", "on_mass_failure=dead_letter")
    assert result.expect(DEAD_LETTERS).counts == Counts(500, 0, dead=500)
    assert len(headrace.dead_letters()) == 500


@pytest.mark.parametrize("threads", [1, 4])
def test_stretch_of_bad_records_is_not_broken_code(headrace, threads):
    records = numbered(1, 5) + numbered(6, 405, bad=True) + numbered(406, 410)
    result = headrace.apply(PICKY, records, "--threads", threads)
    assert result.expect(DEAD_LETTERS).counts == Counts(410, 10, dead=400)


def test_records_that_passed_in_an_earlier_run_vouch_for_the_code(headrace):
    headrace.write("udf.js", PICKY)
    headrace.write("in.jsonl", jsonl(numbered(1, 5)))
    run(headrace).expect(DONE)
    headrace.append("in.jsonl", jsonl(numbered(6, 305, bad=True)))
    assert run(headrace).expect(DEAD_LETTERS).counts == Counts(300, 0, dead=300)


def test_broken_edit_leaves_the_checkpoint_where_it_was(headrace):
    headrace.write("udf.js", udf(""))
    headrace.write("in.jsonl", jsonl(numbered(1, 50)))
    run(headrace).expect(DONE)
    headrace.append("in.jsonl", jsonl(numbered(51, 400)))
    headrace.write("udf.js", BROKEN)
    run(headrace, "--commit-every", 10).expect(FAILED, "on_mass_failure")
    assert headrace.dead_letters() == []
    headrace.write("udf.js", udf(""))
    run(headrace).expect(DONE)
    assert headrace.delivered("out") == numbered(1, 400)


def test_code_that_breaks_part_way_stops(headrace):
    headrace.write("udf.js", udf("if (++calls > 200) throw new Error('worn');", "var calls = 0;"))
    headrace.write("in.jsonl", jsonl(numbered(1, 2000)))
    run(headrace, "--commit-every", 50).expect(FAILED, "on_mass_failure")
    assert headrace.ids("out") == list(range(1, 201))
    assert len(headrace.dead_letters()) < 100


def test_single_file_is_left_as_it_was(headrace):
    headrace.write("udf.js", BROKEN)
    headrace.write("in.jsonl", jsonl(numbered(1, 200)))
    headrace.write("out.jsonl", '"earlier"\n')
    headrace.run("in.jsonl", "out.jsonl", "--step", "udf.js").expect(FAILED)
    assert headrace.delivered("out.jsonl") == ["earlier"]


def test_sink_that_rejects_everything_stops(headrace):
    result = headrace.apply(udf("return 'not JSON';"), numbered(1, 200), "--to-format", "jsonl")
    result.expect(FAILED, "on_mass_failure", "--to-format text")


@pytest.mark.slow
def test_code_that_always_hangs_stops(headrace):
    result = headrace.apply(udf("for (;;) {}"), numbered(1, 10_000), timeout="50ms")
    result.expect(FAILED, "on_mass_failure", "time limit")
