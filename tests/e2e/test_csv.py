"""CSV and TSV, as people and spreadsheets save them."""

import csv
import gzip
import io
from datetime import date

import pytest

from tests.e2e.harness import BAD_USAGE, DEAD_LETTERS, DONE, FAILED, Counts, cases, jsonl, udf
from tests.e2e.row_files import read_rows

ROWS = [
    {"id": 1, "name": "Zoë", "city": "Köln", "pay": 10.5},
    {"id": 2, "name": 'Al "Bo", Jr; 3|4', "city": None, "pay": 2000.25},
    {"id": 3, "name": "Cy", "city": "two\nlines", "pay": -3.75},
]
BOM = "\ufeff"


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def source(**options):
    return [part for name, value in options.items() for part in ("--set", f"source.{name}={value}")]


CLEAN = saved()
HEADER, BODY = CLEAN.split("\n", 1)
EXCEL = saved(lineterminator="\r\n")
SAVED = {
    "clean": ("in.csv", CLEAN),
    "Excel's UTF-8": ("IN.CSV", BOM + EXCEL),
    "Excel's Unicode text": ("in.tsv", saved(dialect="excel-tab").encode("utf-16")),
    "UTF-16 BE": ("in.csv", (BOM + EXCEL).encode("utf-16-be")),
    "CR": ("in.csv", saved(lineterminator="\r")),
    "no final newline": ("in.csv", CLEAN.rstrip()),
    "semicolons": ("in.csv", saved(delimiter=";")),
    "semicolons and decimal commas": ("in.csv", saved(delimiter=";").replace(".", ",")),
    "pipes": ("in.csv", saved(delimiter="|")),
    "tabs named .csv": ("in.csv", saved(delimiter="\t")),
    "commas named .tsv": ("in.tsv", CLEAN),
    "sep= line": ("in.csv", "sep=^\n" + saved(delimiter="^")),
    "BOM and everything quoted": ("in.csv", BOM + saved(quoting=csv.QUOTE_ALL)),
    "empty rows": ("in.csv", f"\n{HEADER}\n\n,,,\n{BODY},,,\n \n"),
    "trailing separators": ("in.csv", saved(lineterminator="~\n").replace("~", ",")),
    "a title": ("in.csv", f"Staff list, March\n\n{CLEAN}"),
    "a title padded by a spreadsheet": ("in.csv", f"Staff,,,\n,,,\n{CLEAN}"),
    "comments": ("in.csv", f"# exported\n# by payroll\n{CLEAN}"),
    "files joined with cat": ("in.csv", saved(ROWS[:1]) + BOM + saved(ROWS[1:])),
    "gzip": ("in.csv.gz", gzip.compress(CLEAN.encode())),
}


@pytest.mark.parametrize(**cases("name, content", SAVED))
def test_gives_the_same_rows_however_it_was_saved(headrace, name, content):
    headrace.write(name, content)
    assert headrace.run(name, "-").expect(DONE).records == ROWS


APRIL = date(2024, 4, 3)
READ_AS = {
    "commas and quotes in quotes": ('k,v\n1,"a,""b"""\n', {}, [{"k": 1, "v": 'a,"b"'}]),
    "a quoted header after a BOM": (BOM + '"k","v"\n1,2\n', {}, [{"k": 1, "v": 2}]),
    "past int64": ("n,s\n18446744073709551615,a\n", {}, [{"n": 2**64 - 1, "s": "a"}]),
    "codes": ("zip,phone\n007,+1555\n", {}, [{"zip": "007", "phone": "+1555"}]),
    "null and empty": ('a,b,c\nx,,""\n', {}, [{"a": "x", "b": None, "c": ""}]),
    "a word for null": (
        "a,b\nNA,1\n2,3\n",
        {"null_text": "NA"},
        [{"a": None, "b": 1}, {"a": 2, "b": 3}],
    ),
    "blank among numbers": ('a,b\n"",x\n1,y\n', {}, [{"a": None, "b": "x"}, {"a": 1, "b": "y"}]),
    "a NUL in a cell": ("a,b\nx\0,1\n", {}, [{"a": "x\0", "b": 1}]),
    "an inch mark": ('a,b\n5" nail,1\n', {}, [{"a": '5" nail', "b": 1}]),
    "no quoting": ('a,b\n"x,1\n', {"quote": "none"}, [{"a": '"x', "b": 1}]),
    "lined up": ("a , b\nx , 1\n", {}, [{"a": "x", "b": 1}]),
    "one column": ("name\nAl\nBo\n", {}, [{"name": "Al"}, {"name": "Bo"}]),
    "blank and repeated names": (",a,a\nx,1,2\n", {}, [{"column_1": "x", "a": 1, "a_2": 2}]),
    "no header": ("1,x\n", {"header": "false"}, [{"column_1": 1, "column_2": "x"}]),
    "a named header line": ("x,y\na,b\nc,d\n", {"header": 2}, [{"a": "c", "b": "d"}]),
    "only a header": ("a,b\n", {}, []),
    "windows-1252": (
        "a,b\n€é,1\n".encode("cp1252"),
        {"encoding": "windows-1252"},
        [{"a": "€é", "b": 1}],
    ),
    "thousands": ('a;b\n1.234,5;"1,234.5"\n', {}, [{"a": 1234.5, "b": 1234.5}]),
    "a stated decimal mark": ("a;b\n1,234;x\n", {"decimal_mark": ","}, [{"a": 1.234, "b": "x"}]),
    "date spellings": (
        'a,b,c\n2024-04-03,3 Apr 2024,"April 3, 2024"\n',
        {},
        [dict.fromkeys("abc", APRIL)],
    ),
    "a later date tells the order": (
        "a,b\n03/04/2024,1\n13/04/2024,2\n",
        {},
        [{"a": APRIL, "b": 1}, {"a": date(2024, 4, 13), "b": 2}],
    ),
    "a stated date order": ("a,b\n04/03/2024,1\n", {"date_order": "mdy"}, [{"a": APRIL, "b": 1}]),
    "two-digit years": ("a,b\n13/04/24,1\n", {}, [{"a": "13/04/24", "b": 1}]),
}


@pytest.mark.parametrize(**cases("content, options, rows", READ_AS))
def test_cells_become_typed_values(headrace, content, options, rows):
    headrace.write("in.csv", content)
    headrace.run("in.csv", "out.arrow", *source(**options)).expect(DONE)
    assert read_rows(headrace.folder / "out.arrow") == rows


AMBIGUOUS = {
    "dates": ("a,b\n03/04/2024,1\n", "03/04/2024", "date_order"),
    "a comma before three digits": ("a;b\n1,234;1\n", "1,234", "decimal_mark"),
    "a comma in quotes": ('a,b\n"1,5",1\n', "1,5", "decimal_mark"),
}


@pytest.mark.parametrize(**cases("content, text, option", AMBIGUOUS))
def test_what_is_ambiguous_stays_text_and_names_the_option(headrace, content, text, option):
    headrace.write("in.csv", content)
    assert headrace.run("in.csv", "-").expect(DONE, option).records == [{"a": text, "b": 1}]


REFUSED = {
    "no header": ("1,2.5\n2,3.5\n", "source.header=false"),
    "two likely separators": ("a,b;c\nd,e;f\n", "source.separator"),
    "a header in windows-1252": ("größe,b\n1,2\n".encode("cp1252"), "source.encoding"),
    "UTF-16 with no BOM": ("a,b\n1,2\n".encode("utf-16-le"), "source.encoding"),
}


@pytest.mark.parametrize(**cases("content, option", REFUSED))
def test_a_file_that_cannot_be_understood_names_the_option(headrace, content, option):
    headrace.write("in.csv", content)
    assert headrace.run("in.csv", "-").expect(FAILED, "in.csv", option).lines == []


@pytest.mark.parametrize("option", ["separator", "quote", "header"])
def test_a_bad_option_is_refused(headrace, option):
    headrace.write("in.csv", CLEAN)
    headrace.run("in.csv", "-", *source(**{option: "many"})).expect(BAD_USAGE, option)


BAD_ROWS = {
    "too few cells": (b"2", "1 cell"),
    "too many cells": (b"2,b,c", "3 cells"),
    "a quote left open": (b'2,"b', "never closed"),
    "text after a quote": (b'2,"b"c', "after a closing quote"),
    "another encoding": (b"2,caf\xe9", "UTF-8"),
}


@pytest.mark.parametrize(**cases("row, cause", BAD_ROWS))
def test_a_bad_row_is_one_dead_letter(headrace, row, cause):
    headrace.write("in.csv", b'id,s\n1,"two\nlines"\n\n' + row + b'\n3,"c"\n4,d\n')
    result = headrace.run("in.csv", "-").expect(DEAD_LETTERS)
    assert [record["id"] for record in result.records] == [1, 3, 4]
    assert result.counts == Counts(4, 3, dead=1)
    listed = headrace("dead-letters", "list").expect(DONE).stdout
    assert "in.csv:5" in listed
    assert cause in listed
    assert headrace("dead-letters", "export").output == row + b"\n"


def test_quoted_line_breaks_survive_the_ends_of_batches(headrace):
    rows = [
        {"id": number, "s": f'{"x" * (number % 90)}\n",\r\n{number}'} for number in range(50_000)
    ]
    headrace.write("in.csv", saved(rows))
    assert headrace.run("in.csv", "-").expect(DONE).records == rows


def test_a_header_that_may_be_a_title_gets_a_note(headrace):
    headrace.write("in.csv", "People,\nname,city\nAl,Rome\n")
    assert headrace.run("in.csv", "-").expect(DONE, "source.header").counts == Counts(2, 2)


def test_a_repeat_of_the_header_is_left_out_with_a_note(headrace):
    headrace.write("in.csv", "a,b\nx,y\na,b\n")
    assert headrace.run("in.csv", "-").expect(DONE, "line 3", "header=1").counts == Counts(1, 1)
    assert headrace.run("in.csv", "-", *source(header=1)).expect(DONE).counts == Counts(2, 2)


def test_each_file_has_its_own_layout(headrace):
    headrace.write("in/a.csv", "id,name\n1,a\n")
    headrace.write("in/b.csv", "Name;ID\nb;2\n")
    expected = [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]
    assert headrace.run("in", "-").expect(DONE).records == expected


def test_a_file_that_grows_gives_only_its_new_rows(headrace):
    headrace.write("in.csv", "Staff list;\n\nid;s\n1;a\n")
    headrace.write("udf.js", udf("if (r.id === 3) throw new Error('three');"))
    headrace.run("in.csv", "out/", "--step", "udf.js").expect(DONE)
    headrace.append("in.csv", "2;b\n3;c\n")
    headrace.run("in.csv", "out/", "--step", "udf.js").expect(DEAD_LETTERS)
    assert headrace.ids("out") == [1, 2]
    assert "in.csv:6" in headrace("dead-letters", "list").stdout


WRITTEN_AS = {
    "quotes only where needed": (
        [{"a": 'x,"y"', "b": "l\nm", "c": "z"}],
        [],
        'a,b,c\n"x,""y""","l\nm",z\n',
    ),
    "null and empty": ([{"a": 1, "b": None, "c": ""}], [], 'a,b,c\n1,,""\n'),
    "a row of nulls": ([{"a": None, "b": None}, {"a": 1, "b": 2}], [], 'a,b\n"",""\n1,2\n'),
    "nested values": ([{"a": [1, 2], "b": {"c": True}}], [], 'a,b\n"[1,2]","{""c"":true}"\n'),
    "a separator": ([{"a": "x;y", "b": "p,q"}], ["separator=;"], 'a;b\n"x;y";p,q\n'),
    "formulas": ([{"a": "=1+1", "b": "@me"}], [], "a,b\n=1+1,@me\n"),
    "formulas made harmless": (
        [{"a": "=1+1", "b": "-2", "c": -3}],
        ["escape_formulas=true"],
        "a,b,c\n'=1+1,-2,-3\n",
    ),
}


@pytest.mark.parametrize(**cases("records, options, text", WRITTEN_AS))
def test_writes(headrace, records, options, text):
    headrace.write("in.jsonl", jsonl(records))
    flags = [part for option in options for part in ("--set", f"sink.{option}")]
    headrace.run("in.jsonl", "out.csv", *flags).expect(DONE)
    assert headrace.read("out.csv") == text


def test_writes_a_compressed_file(headrace):
    headrace.write("in.csv", CLEAN)
    headrace.run("in.csv", "out.csv.gz").expect(DONE)
    assert gzip.decompress((headrace.folder / "out.csv.gz").read_bytes()).decode() == CLEAN


LATER_FILES = {
    "points after commas": ("id;v\n1;1,5\n", "id,v\n2,1.250\n", [1.5, 1.25]),
    "months first after days first": (
        "id,v\n1,13/04/2024\n",
        "id,v\n2,04/05/2024\n3,04/13/2024\n",
        [date(2024, 4, 13), date(2024, 4, 5), date(2024, 4, 13)],
    ),
    "nothing new to go by": (
        "id,v\n1,13/04/2024\n",
        "id,v\n2,04/05/2024\n",
        [date(2024, 4, 13), date(2024, 5, 4)],
    ),
}


@pytest.mark.parametrize(**cases("first, second, values", LATER_FILES))
def test_a_later_run_reads_its_own_spelling(headrace, first, second, values):
    for number, content in enumerate([first, second]):
        headrace.write(f"in/{number}.csv", content)
        headrace.run("in", "out/", "--to-format", "parquet").expect(DONE)
    assert [row["v"] for file in headrace.files("out") for row in read_rows(file)] == values


def test_a_row_that_spells_the_header_survives_a_round_trip(headrace):
    records = [{"a": "x", "b": "y"}, {"a": "a", "b": "b"}]
    headrace.write("in.jsonl", jsonl(records))
    headrace.run("in.jsonl", "out.csv").expect(DONE)
    assert headrace.run("out.csv", "-").expect(DONE).records == records
