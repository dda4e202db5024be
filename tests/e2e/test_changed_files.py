"""A run into a folder delivers only what is new, and follows files by their content."""

import gzip
import os
import shutil

import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    FAILED,
    Counts,
    cases,
    jsonl,
    numbered,
    udf,
)

OVERWRITE = ["--set", "sink.mode=overwrite"]


def lines(first, last):
    return jsonl(numbered(first, last))


def run(headrace, *arguments):
    return headrace.run("logs", "out/", *arguments)


@pytest.fixture
def log(headrace):
    """A file with records 1 to 3, which have been delivered."""
    path = headrace.write("logs/app.jsonl", lines(1, 3))
    run(headrace).expect(DONE)
    return path


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def rename_and_append(log):
    append(log.rename(log.with_name("moved.jsonl")), lines(4, 4))


def rotate(log):
    append(log, lines(4, 4))
    log.rename(log.with_name("app.jsonl.1"))
    log.write_text(lines(5, 6))


def rotate_by_copy(log):
    shutil.copy(log, log.with_name("app.jsonl.1"))
    log.write_text(lines(4, 5))


def compress(log):
    log.with_name("app.jsonl.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


def append_and_compress(log):
    append(log, lines(4, 4))
    compress(log)


def add_old_file(log):
    log.with_name("a.jsonl").write_text(lines(4, 4))
    os.utime(log.with_name("a.jsonl"), (1e9, 1e9))


def save_longer_by_rename(log):
    log.with_name("new").write_text(lines(1, 5))
    log.with_name("new").replace(log)


CHANGES = {
    "nothing": (lambda log: None, []),
    "touched": (lambda log: log.touch(), []),
    "deleted": (lambda log: log.unlink(), []),
    "renamed": (lambda log: log.rename(log.with_name("other.jsonl")), []),
    "compressed": (compress, []),
    "copied": (lambda log: shutil.copy(log, log.with_name("a-copy.jsonl")), [1, 2, 3]),
    "appended to": (lambda log: append(log, lines(4, 5)), [4, 5]),
    "appended to with the same records": (lambda log: append(log, lines(1, 3)), [1, 2, 3]),
    "renamed and appended to": (rename_and_append, [4]),
    "appended to and compressed": (append_and_compress, [4]),
    "saved longer by an editor": (save_longer_by_rename, [4, 5]),
    "rotated": (rotate, [4, 5, 6]),
    "rotated by copy and truncation": (rotate_by_copy, [4, 5]),
    "joined by an older file": (add_old_file, [4]),
}


@pytest.mark.parametrize(**cases("change, new_ids", CHANGES))
def test_only_what_is_new_is_delivered(headrace, log, change, new_ids):
    change(log)
    run(headrace).expect(DONE, "resuming")
    assert sorted(headrace.ids("out")[3:]) == new_ids
    assert run(headrace).expect(DONE).counts == Counts(0, 0)


def test_identical_files_are_two_files(headrace):
    for name in "ab":
        headrace.write(f"logs/{name}.jsonl", lines(1, 2))
    run(headrace).expect(DONE)
    headrace.append("logs/b.jsonl", lines(3, 3))
    run(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 2, 1, 2, 3]


def test_files_with_one_modified_time(headrace):
    for number in [3, 1, 2]:
        os.utime(headrace.write(f"logs/{number}.jsonl", lines(number, number)), (1e9, 1e9))
        assert run(headrace, "--commit-every", 1).expect(DONE).counts == Counts(1, 1)
    assert headrace.ids("out") == [3, 1, 2]


def test_empty_file_that_fills_later(headrace):
    headrace.write("logs/app.jsonl", "")
    run(headrace).expect(DONE)
    headrace.append("logs/app.jsonl", lines(1, 2))
    run(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 2]


REPLACEMENTS = {
    "other content": lines(4, 9),
    "cut short": lines(1, 2),
    "edited to the same size": lines(1, 3).replace("2", "7"),
}


@pytest.mark.parametrize(**cases("content", REPLACEMENTS))
def test_replaced_content_stops_the_run(headrace, log, content):
    before = log.stat()
    log.write_text(content)
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    run(headrace).expect(FAILED, "app.jsonl", "on_change")
    assert headrace.ids("out") == [1, 2, 3]


def test_edit_in_the_middle_of_a_large_file_is_not_an_append(headrace):
    text = jsonl(numbered(1, 3000, pad="x" * 1000))
    headrace.write("logs/app.jsonl", text)
    run(headrace).expect(DONE)
    headrace.write("logs/app.jsonl", text.replace('"id":1500', '"id":9999') + lines(0, 0))
    run(headrace).expect(FAILED, "on_change")


@pytest.mark.parametrize(("choice", "new_ids"), [("reread", [7, 8, 9]), ("skip", [9])])
def test_on_change(headrace, log, choice, new_ids):
    log.write_text(lines(7, 8))
    headrace.write("logs/other.jsonl", lines(9, 9))
    for _ in range(2):
        run(headrace, "--set", f"source.on_change={choice}").expect(DONE)
    assert headrace.ids("out") == [1, 2, 3, *new_ids]


def test_half_written_last_line_is_delivered_once_whole(headrace, log):
    append(log, '{"id":4}\n{"id":')
    run(headrace)
    assert headrace.ids("out") == [1, 2, 3, 4]
    append(log, "5}\n")
    run(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 2, 3, 4, 5]
    assert headrace.dead_letters() == []


def test_last_line_that_stays_broken_is_one_dead_letter(headrace, log):
    append(log, '{"id":')
    run(headrace).expect(DEAD_LETTERS)
    log.touch()
    run(headrace)
    append(log, '\n{"id":5}\n')
    run(headrace)
    assert [letter["original"] for letter in headrace.dead_letters()] == ['{"id":']
    assert headrace.ids("out") == [1, 2, 3, 5]


def test_last_line_without_a_newline_is_not_repeated(headrace, log):
    append(log, '{"id":4}')
    assert run(headrace).expect(DONE).counts == Counts(1, 1)
    append(log, '\n{"id":5}')
    run(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 2, 3, 4, 5]


def test_half_written_text_line_is_not_split_in_silence(headrace):
    headrace.write("logs/app.log", "one\ntw")
    run(headrace, "--to-format", "text").expect(DONE)
    headrace.append("logs/app.log", "o\n")
    run(headrace, "--to-format", "text").expect(FAILED, "on_change")


def test_line_numbers_carry_on_after_an_append(headrace, log):
    append(log, "\nbroken\n")
    run(headrace).expect(DEAD_LETTERS, "app.jsonl:5")


def test_editing_the_step_or_the_glob_resends_nothing(headrace, log):
    headrace.write("udf.js", udf("r.version = 2;"))
    append(log, lines(4, 4))
    headrace.run("./logs/*.jsonl", "out", "--step", "udf.js").expect(DONE)
    assert headrace.delivered("out") == [*numbered(1, 3), {"id": 4, "version": 2}]


def test_another_name_has_its_own_checkpoint(headrace, log):
    for _ in range(2):
        run(headrace, "--name", "second").expect(DONE)
    assert sorted(headrace.ids("out")) == [1, 1, 2, 2, 3, 3]


def test_added_sink_catches_up_alone(headrace, log):
    pipeline = "name: p\nsource: {type: file, path: logs}\nsinks:\n  - {type: file, path: a/}\n"
    headrace.write("pipeline.yaml", pipeline)
    headrace("run", "pipeline.yaml").expect(DONE)
    append(log, lines(4, 4))
    headrace.append("pipeline.yaml", "  - {type: file, path: b/}\n")
    headrace("run", "pipeline.yaml").expect(DONE)
    assert headrace.ids("a") == headrace.ids("b") == [1, 2, 3, 4]


def test_reset_runs_everything_through_the_new_code(headrace, log):
    headrace.write("udf.js", udf("r.version = 2;"))
    run(headrace, "--step", "udf.js", "--reset").expect(DONE)
    run(headrace, "--step", "udf.js").expect(DONE)
    assert headrace.delivered("out") == numbered(1, 3) + numbered(1, 3, version=2)


def test_lost_state_folder_resends_nothing(headrace, log):
    shutil.rmtree(headrace.folder / ".headrace")
    append(log, lines(4, 4))
    run(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 2, 3, 4]


def test_lost_dead_letters_stop_the_run(headrace, log):
    append(log, "broken\n")
    run(headrace).expect(DEAD_LETTERS)
    shutil.rmtree(headrace.folder / ".headrace")
    append(log, lines(4, 4))
    for _ in range(2):
        run(headrace).expect(FAILED, "on_missing_dead_letters")
    run(headrace, "--set", "on_missing_dead_letters=ignore").expect(DONE)
    run(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 2, 3, 4]


def test_deleted_output_folder_is_filled_again(headrace, log):
    shutil.rmtree(headrace.folder / "out")
    run(headrace).expect(DONE)
    assert headrace.ids("out") == [1, 2, 3]


def test_output_files_taken_away_are_not_resent(headrace, log):
    for path in headrace.files("out"):
        path.unlink()
    assert run(headrace).expect(DONE).counts == Counts(0, 0)


def test_moved_project_resends_nothing(headrace, log):
    moved = headrace.folder / "moved"
    moved.mkdir()
    for name in ["logs", "out", ".headrace"]:
        (headrace.folder / name).rename(moved / name)
    headrace.run("logs", "out/", cwd=moved).expect(DONE)
    assert headrace.ids("moved/out") == [1, 2, 3]


def test_overwrite_replaces_only_our_files(headrace, log):
    foreign = headrace.write("out/part-00000-from-spark.jsonl", "")
    log.write_text(lines(7, 8))
    for _ in range(2):
        run(headrace, *OVERWRITE).expect(DONE)
    assert headrace.ids("out") == [7, 8]
    assert foreign.exists()


def test_overwrite_with_empty_input_wipes_nothing(headrace, log):
    log.write_text("")
    run(headrace, *OVERWRITE).expect(DONE)
    assert headrace.ids("out") == [1, 2, 3]


def test_overwrite_commits_once(headrace, log):
    run(headrace, *OVERWRITE, "--commit-every", 1).expect(BAD_USAGE, "--commit-every")


@pytest.mark.slow
def test_ten_thousand_files_and_one_more(headrace):
    for number in range(10_000):
        headrace.write(f"logs/{number:05}.jsonl", lines(number, number))
    assert run(headrace).expect(DONE).counts == Counts(10_000, 10_000)
    headrace.write("logs/late.jsonl", lines(10_000, 10_000))
    assert run(headrace).expect(DONE).counts == Counts(1, 1)
    assert headrace.ids("out") == list(range(10_001))
