"""What a dead letter holds, and list, show, export, replay and discard."""

import base64
import gzip
import json
import os
import stat

import pytest

from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, Counts, jsonl, numbered, udf

ODD_ONLY = udf("if (r.id % 2 === 0) throw new Error('even id');")
FIXED = udf("")


def run(headrace, sink="out/", *arguments):
    return headrace.run("in.jsonl", sink, "--step", "udf.js", *arguments)


def replay(headrace, *arguments, **options):
    return headrace("dead-letters", "replay", *arguments, **options)


@pytest.fixture
def inputs(headrace):
    headrace.write("in.jsonl", jsonl(numbered(1, 5)))
    headrace.write("udf.js", ODD_ONLY)


@pytest.fixture
def letters(headrace, inputs):
    """Records 2 and 4 have failed on their way into out/."""
    run(headrace).expect(DEAD_LETTERS, "dead-letters list")
    return headrace.dead_letters()


def test_letter_says_what_where_and_why(headrace):
    original = '{ "id": 2, "n": 1.0, "s": "\\u00e9é" }'
    headrace.write("in.jsonl", f'{{"id":1}}\r\n\r\n{original}\r\n')
    headrace.write("udf.js", ODD_ONLY)
    run(headrace).expect(DEAD_LETTERS)
    [letter] = headrace.dead_letters()
    assert letter["original"] == original
    assert letter["origin"]["path"].endswith("in.jsonl")
    assert letter["origin"]["line"] == 3
    assert letter["step"] == "udf.js:process"
    assert letter["code_version"] in headrace("check", "udf.js").stdout
    assert (letter["error"], letter["file"], letter["line"]) == ("Error: even id", "udf.js", 3)
    assert letter["attempts"] == 1


def test_list(headrace, letters):
    first, second = headrace("dead-letters", "list").expect(DONE).lines
    assert first.split()[:2] == [str(letters[0]["id"]), "in.jsonl:2"]
    assert "even id" in second


def test_show(headrace, letters):
    shown = headrace("dead-letters", "show", letters[1]["id"]).expect(DONE).stdout
    for part in ['{"id":4}', "in.jsonl:4", "even id", "udf.js:3", letters[1]["code_version"]]:
        assert part in shown
    assert '{"id":2}' not in shown


def test_export(headrace, letters):
    assert headrace("dead-letters", "export").expect(DONE).stdout == '{"id":2}\n{"id":4}\n'
    assert headrace.dead_letters() == letters


def test_discard(headrace, letters):
    headrace("dead-letters", "discard").expect(BAD_USAGE, "--all")
    headrace("dead-letters", "discard", letters[0]["id"]).expect(DONE)
    assert headrace.dead_letters() == letters[1:]
    headrace("dead-letters", "discard", "--all").expect(DONE)
    assert run(headrace).expect(DONE).counts == Counts(0, 0)
    assert headrace.dead_letters() == []


@pytest.mark.parametrize("command", ["show", "export", "replay", "discard"])
def test_unknown_id_changes_nothing(headrace, letters, command):
    headrace("dead-letters", command, letters[0]["id"], 999).expect(BAD_USAGE, "999")
    assert headrace.dead_letters() == letters


def test_listing_nothing_creates_nothing(headrace):
    assert headrace.dead_letters() == []
    assert list(headrace.folder.iterdir()) == []


def test_views_do_not_pass_control_characters_to_the_terminal(headrace):
    result = headrace.apply("function process(text) { throw text; }", ["a\x1b[2Jb"])
    assert "\x1b" not in result.expect(DEAD_LETTERS).stderr
    for command in ["list", "show"]:
        assert "\x1b" not in headrace("dead-letters", command).expect(DONE).stdout


def test_bytes_that_are_not_text_are_kept_exactly(headrace):
    headrace.write("in.jsonl", b'{"id":1}\n\xff\xfe\x00\n{"id":3}\n')
    headrace.write("udf.js", FIXED)
    run(headrace).expect(DEAD_LETTERS, "UTF-8")
    [letter] = headrace.dead_letters()
    assert base64.b64decode(letter["original_base64"]) == b"\xff\xfe\x00"
    assert headrace("dead-letters", "export").output == b"\xff\xfe\x00\n"
    replay(headrace).expect(DEAD_LETTERS)
    assert [letter["attempts"] for letter in headrace.dead_letters()] == [2]
    assert headrace.ids("out") == [1, 3]


def test_replay_twice_delivers_once(headrace, letters):
    headrace.write("udf.js", FIXED)
    assert replay(headrace).expect(DONE).counts == Counts(2, 2)
    replay(headrace).expect(DONE)
    run(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 3, 5, 2, 4]
    assert headrace.dead_letters() == []


def test_failing_again_stays_one_entry(headrace, letters):
    headrace.write("udf.js", udf("if (r.id === 4) throw new Error('still bad');"))
    replay(headrace).expect(DEAD_LETTERS)
    [letter] = headrace.dead_letters()
    for key in ["id", "origin", "original"]:
        assert letter[key] == letters[1][key]
    assert (letter["attempts"], letter["error"]) == (2, "Error: still bad")
    assert letter["code_version"] != letters[1]["code_version"]
    assert headrace.ids("out") == [1, 3, 5, 2]


def test_replay_of_chosen_ids_with_other_code(headrace, letters):
    headrace.write("fixed.js", FIXED)
    replay(headrace, letters[1]["id"], "--step", "fixed.js").expect(DONE)
    assert headrace.ids("out") == [1, 3, 5, 4]
    assert headrace.dead_letters() == letters[:1]


def test_replay_can_drop(headrace, letters):
    headrace.write("udf.js", udf("return null;"))
    assert replay(headrace).expect(DONE).counts == Counts(2, 0, dropped=2)
    assert headrace.dead_letters() == []


def test_replay_needs_neither_the_input_nor_the_working_directory(headrace, letters):
    headrace.write("udf.js", FIXED)
    (headrace.folder / "in.jsonl").unlink()
    (headrace.folder / "elsewhere").mkdir()
    replay(headrace, "--state", "../.headrace", cwd=headrace.folder / "elsewhere").expect(DONE)
    assert headrace.ids("out") == [1, 3, 5, 2, 4]


def test_replay_with_code_that_does_not_load_keeps_them(headrace, letters):
    headrace.write("udf.js", "function process(")
    replay(headrace).expect(BAD_USAGE, "udf.js:1")
    assert headrace.dead_letters() == letters


READERS = {
    "out.jsonl": lambda data: [json.loads(line) for line in data.splitlines()],
    "out.json": json.loads,
    "out.json.gz": lambda data: json.loads(gzip.decompress(data)),
}


@pytest.mark.parametrize("sink", READERS)
def test_replay_adds_to_a_single_file(headrace, inputs, sink):
    run(headrace, sink).expect(DEAD_LETTERS)
    headrace.write("udf.js", FIXED)
    replay(headrace).expect(DONE)
    records = READERS[sink]((headrace.folder / sink).read_bytes())
    assert [record["id"] for record in records] == [1, 3, 5, 2, 4]


def test_replay_never_overwrites(headrace, inputs):
    run(headrace, "out/", "--set", "sink.mode=overwrite").expect(DEAD_LETTERS)
    headrace.write("udf.js", FIXED)
    replay(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 3, 5, 2, 4]


def test_replay_to_standard_output(headrace, inputs):
    run(headrace, "-").expect(DEAD_LETTERS)
    headrace.write("udf.js", FIXED)
    assert replay(headrace).expect(DONE).records == [{"id": 2}, {"id": 4}]


@pytest.mark.parametrize("again", [["out.jsonl"], ["-"], ["out/", "--reset"]], ids=" ".join)
def test_reading_the_input_again_leaves_no_stale_letters(headrace, inputs, again):
    run(headrace, again[0]).expect(DEAD_LETTERS)
    run(headrace, *again).expect(DEAD_LETTERS)
    assert [letter["origin"]["line"] for letter in headrace.dead_letters()] == [2, 4]
    headrace.write("udf.js", FIXED)
    run(headrace, *again).expect(DONE)
    assert headrace.dead_letters() == []


def test_letters_from_a_pipe_outlast_the_next_run(headrace):
    headrace.write("udf.js", ODD_ONLY)
    for record in ['{"id":2}', '{"id":4}']:
        headrace.run("-", "-", "--step", "udf.js", stdin=record).expect(DEAD_LETTERS)
    assert headrace("dead-letters", "export").lines == ['{"id":2}', '{"id":4}']


def test_replay_after_a_fan_out_repeats_no_sibling(headrace):
    headrace.write("split.js", udf("return r.ids.map(id => JSON.stringify({id}));"))
    headrace.write("udf.js", ODD_ONLY)
    headrace.write("in.jsonl", '{"ids":[1,2,3,4]}\n')
    result = headrace.run("in.jsonl", "out/", "--step", "split.js", "--step", "udf.js")
    assert result.expect(DEAD_LETTERS).counts == Counts(1, 2, dead=2)
    letters = headrace.dead_letters()
    assert [letter["original"] for letter in letters] == ['{"ids":[1,2,3,4]}'] * 2
    assert letters[0]["output_index"] != letters[1]["output_index"]

    headrace.write("split.js", udf("throw new Error('this step is behind them');"))
    headrace.write("udf.js", FIXED)
    replay(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 3, 2, 4]


def test_replay_can_fail_at_a_later_step(headrace, inputs):
    headrace.write("last.js", udf("if (r.id === 4) throw new Error('later');"))
    run(headrace, "out/", "--step", "last.js").expect(DEAD_LETTERS)
    headrace.write("udf.js", udf("r.passes = (r.passes || 0) + 1;"))
    replay(headrace).expect(DEAD_LETTERS)
    [letter] = headrace.dead_letters()
    assert (letter["step"], letter["original"]) == ("last.js:process", '{"id":4}')
    headrace.write("last.js", FIXED)
    replay(headrace).expect(DONE)
    assert headrace.delivered("out")[3:] == [{"id": 2, "passes": 1}, {"id": 4, "passes": 1}]


def test_sink_rejection_is_mended_by_fixing_the_code(headrace, inputs):
    headrace.write("udf.js", udf("if (r.id === 2) return 'not JSON';"))
    run(headrace).expect(DEAD_LETTERS)
    assert [letter["step"] for letter in headrace.dead_letters()] == ["sink"]
    headrace.write("udf.js", FIXED)
    replay(headrace).expect(DONE)
    replay(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 3, 4, 5, 2]


def test_replay_goes_only_to_the_sink_that_lacks_the_record(headrace, inputs):
    headrace.write("udf.js", udf("if (r.id === 2) return 'not JSON';"))
    headrace.write(
        "pipeline.yaml",
        """\
source: {type: file, path: in.jsonl}
steps: [{type: javascript, path: udf.js}]
sinks:
  - {type: file, path: strict/}
  - {type: file, path: lax/, format: text}
""",
    )
    headrace("run", "pipeline.yaml").expect(DEAD_LETTERS)
    lax = [path.read_text() for path in headrace.files("lax")]
    assert "not JSON" in lax[0]
    headrace.write("udf.js", FIXED)
    replay(headrace, "pipeline.yaml").expect(DONE)
    assert headrace.ids("strict") == [1, 3, 4, 5, 2]
    assert [path.read_text() for path in headrace.files("lax")] == lax


def test_pipelines_keep_their_letters_apart(headrace, inputs):
    run(headrace, "a/", "--name", "first").expect(DEAD_LETTERS)
    run(headrace, "b/").expect(DEAD_LETTERS)
    assert len(headrace.dead_letters()) == 4
    headrace.write("udf.js", FIXED)
    replay(headrace, "--name", "first").expect(DONE)
    assert (headrace.ids("a"), headrace.ids("b")) == ([1, 3, 5, 2, 4], [1, 3, 5])
    assert len(headrace.dead_letters("--to", "b/")) == 2


def test_state_is_for_its_owner_only(headrace, inputs):
    result = headrace.run("in.jsonl", "out/", "--step", "udf.js", "--state", "state", umask=0)
    result.expect(DEAD_LETTERS, "--state state")
    paths = [headrace.folder / "state", *(headrace.folder / "state").rglob("*")]
    assert len(paths) > 1
    assert [path for path in paths if stat.S_IMODE(os.stat(path).st_mode) & 0o077] == []
