"""Files inside ZIP and tar archives."""

import gzip
import io
import tarfile
import zipfile

import pytest

from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, FAILED, Counts, cases, jsonl, numbered
from tests.e2e.row_files import ROW_FORMATS, encode


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members, compression="", links=()):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
    return file.getvalue()


def lines(first, last):
    return jsonl(numbered(first, last)).encode()


MEMBERS = {
    "a.jsonl": lines(1, 2),
    "März/b.jsonl.gz": gzip.compress(lines(3, 3)),
    "März/c.jsonl": lines(4, 4),
    "__MACOSX/._a.jsonl": b"\0\5\x16\7",
    ".hidden.jsonl": lines(9, 9),
}
ARCHIVES = {
    "in.zip": zipped(MEMBERS),
    "STORED.ZIP": zipped(MEMBERS, zipfile.ZIP_STORED),
    "in.tar": tarred(MEMBERS),
    "in.tar.gz": tarred(MEMBERS, "gz"),
    "in.tgz": tarred(MEMBERS, "gz"),
    "in.tar.zst": tarred(MEMBERS, "zst"),
}


def ids(result):
    return [record["id"] for record in result.records]


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_is_read_like_a_folder(headrace, name):
    headrace.write(name, ARCHIVES[name])
    assert ids(headrace.run(name, "-", env={"LC_ALL": "C"}).expect(DONE)) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("inside", "expected"), [("a.jsonl", [1, 2]), ("März/", [3, 4]), ("*/c.*", [4])]
)
def test_a_path_can_lead_into_an_archive(headrace, inside, expected):
    headrace.write("in.zip", zipped(MEMBERS))
    assert ids(headrace.run(f"in.zip/{inside}", "-").expect(DONE)) == expected


def test_a_member_that_does_not_exist_is_refused(headrace):
    headrace.write("in.zip", zipped(MEMBERS))
    headrace.run("in.zip/z.jsonl", "-").expect(BAD_USAGE, "in.zip/z.jsonl")


@pytest.mark.parametrize("extension", ROW_FORMATS)
def test_members_can_have_any_format(headrace, extension):
    members = {f"{n}.{extension}": encode(extension, numbered(n, n, s="x")) for n in (1, 2)}
    headrace.write("in.zip", zipped({**members, "README.md": b"Notes"}))
    assert headrace.run("in.zip", "-").expect(DONE, "README.md").records == numbered(1, 2, s="x")


def test_a_bad_row_names_its_archive_member_and_line(headrace):
    headrace.write("in.zip", zipped({"2024/a.csv": "id,s\n1,a\n2\n3,c\n"}))
    assert ids(headrace.run("in.zip", "-").expect(DEAD_LETTERS)) == [1, 3]
    assert "in.zip/2024/a.csv:3" in headrace("dead-letters", "list").stdout


def test_only_new_members_are_delivered(headrace):
    first = headrace.write("in/a.zip", zipped({"a.jsonl": lines(1, 2)}))
    assert headrace.run("in", "out/").expect(DONE).counts == Counts(2, 2)
    first.unlink()
    headrace.write("in/b.tgz", tarred({"a.jsonl": lines(1, 2), "b.jsonl": lines(3, 3)}, "gz"))
    assert headrace.run("in", "out/").expect(DONE).counts == Counts(1, 1)
    assert headrace.ids("out") == [1, 2, 3]


def test_names_and_links_never_lead_outside(headrace):
    outside = headrace.write("outside.jsonl", lines(9, 9))
    members = {"../outside.jsonl": lines(1, 1)}
    headrace.write("in/a.tar", tarred(members, links=[("link.jsonl", str(outside))]))
    assert ids(headrace.run("in", "-").expect(DONE)) == [1]
    assert outside.read_bytes() == lines(9, 9)


LONG = {"a.jsonl": lines(1, 2000)}
DAMAGED = {
    "ZIP cut short": ("in.zip", zipped(LONG)[:-30]),
    "ZIP with a changed byte": (
        "in.zip",
        zipped(LONG, zipfile.ZIP_STORED).replace(b":77}", b":78}"),
    ),
    "tar cut short": ("in.tar", tarred(LONG)[:5000]),
    "tgz cut short": ("in.tgz", tarred(LONG, "gz")[:-200]),
    "not an archive": ("in.zip", b"<html>Not found</html>"),
}


@pytest.mark.parametrize(**cases("name, content", DAMAGED))
def test_a_damaged_archive_stops_the_run(headrace, name, content):
    headrace.write(name, content)
    assert headrace.run(name, "-").expect(FAILED, f"cannot read {name}").lines == []
