"""The same small table, saved in the ways that people save it."""

import bz2
import csv
import gzip
import io
import lzma
import random
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit import InputError, read_table
from surefit.table.files import source
from surefit.table.files.formats import scans

CLEAN = "city,size,price,sold\nKöln,3,1.5,yes\nLyon,4,20.25,no\nKöln,15,,yes\nOslo,2,7.0,no\n"
COLUMNS = {
    "city": ["Köln", "Lyon", "Köln", "Oslo"],
    "size": [3, 4, 15, 2],
    "price": [1.5, 20.25, None, 7.0],
    "sold": ["yes", "no", "yes", "no"],
}
HEADER, BODY = CLEAN.split("\n", 1)


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", text)
    return content.getvalue()


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "runs of spaces": CLEAN.replace(",,", ",NA,").replace(",", "   ").replace("\nL", " \n  L"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("no\n", "no\r").replace("yes\n", "yes\r\n"),
    "no last line end": CLEAN.strip(),
    "title": "Sales in 2024\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "details above": "Exported,2024-01-31,,\nRows,4,,\n\n" + CLEAN,
    "comments above": "# made by a script\n# version 2\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names above": "where,,what,\n" + CLEAN,
    "units below the header": f"{HEADER}\n,m,EUR,\n{BODY}",
    "one unit below the header": f"{HEADER}\n,-,$,\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-,\n{BODY}",
    "empty rows": "\n" + CLEAN.replace("\nLyon", "\n\n,,,\n  \nLyon") + ",,,\n\n",
    "empty trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator in rows only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "trailing separator in header only": f"{HEADER},\n{BODY}",
    "padding": CLEAN.replace(",", " , "),
    "quotes after a space": CLEAN.replace("yes", ' "yes"'),
    "space after quotes": CLEAN.replace("Köln", '"Köln" '),
    "totals": CLEAN + "Total,24,28.75,\n",
    "a remark below": CLEAN + "\nSource: our own survey\n",
    "a padded remark below": CLEAN + ",,,\nSource: our own survey,,,\n",
    "joined files": CLEAN.replace("Köln,15", f"{HEADER}\nKöln,15"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode("utf-16")),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_the_same_table(read, form):
    assert read(SAME_TABLE[form]).frame.to_dict(as_series=False) == COLUMNS


def test_what_is_left_out_is_reported(read):
    assert read(CLEAN).repairs == ()
    assert read("Sales\n\n" + CLEAN + "Total,24,28.75,\n").repairs == (
        "Left out line 1, above the table: 'Sales'.",
        "Left out 1 row below the table, from line 8: 'Total 24 28.75'.",
    )


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        (BODY, ["column_1", "column_2", "column_3", "column_4"], 4),
        ("A title\n\n" + BODY, ["column_1", "column_2", "column_3", "column_4"], 4),
        ("1,2,3\n4,5,6\n7,8,9\n", ["column_1", "column_2", "column_3"], 3),
        ("e,x\np,x\ne,b\np,b\n", ["column_1", "column_2"], 4),
        ("colour,shape\nred,round\nred,flat\n", ["colour", "shape"], 2),
        ("ham\tsee you at six\nspam\twin a prize now\nham\tok\n", ["column_1", "column_2"], 3),
        ("spam\ttext\nspam\twin a prize now\nham\tsee you at six\n", ["spam", "text"], 2),
        ("mood\tHow was your day?\nbad\tlong\nbad\twet\n", ["mood", "How was your day?"], 2),
        ("land,2019,2020\nChad,4,9\nPeru,7,1\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n.5,.1,9\n.2,.7,3\n", ["0", "1", "2"], 2),
        ("x,x, y ,,x_2\n1,2,3,4,5\n", ["x", "x_3", "y", "column_4", "x_2"], 1),
        ('"a","b"\n"1",5,6\n"2",7,8\n"3",9,1\n', ["column_1", "a", "b"], 3),
        ("# a b\n1 5\n2 7\n", ["a", "b"], 2),
        ("a,b\nunknown,2\n3,4\n5,6\n7,8\n", ["a", "b"], 4),
        ("at,n\n2021-01-01 10:00:00 AM,5\n2021-01-02 11:00:00 PM,6\n", ["at", "n"], 2),
        ("full name,n\nAnn Lee,5\nBo Chan,6\n", ["full name", "n"], 2),
        ("Ann Lee Ray,5\nBo Van Chan,6\nCy De Wit,7\n", ["column_1", "column_2"], 3),
        ("on day,at time\n4 Jan 2021,1/27/2021 10:00 AM\n", ["on day", "at time"], 1),
        ("name\nAnn Lee\nBo Chan\n", ["name"], 2),
        ('x y z\n1 "a, b" 2\n3 "c, d" 4\n', ["x", "y", "z"], 2),
        ("x\n1.5\n2.5\n", ["x"], 2),
    ],
)
def test_the_header(read, text, names, n_rows):
    frame = read(text).frame
    assert (frame.columns, len(frame)) == (names, n_rows)


def test_the_header_can_be_given(read):
    assert read("1,2\n3,4\n", header=1).frame.to_dict(as_series=False) == {"1": [3], "2": [4]}
    assert read("a,b\nc,d\n", header=0).frame.rows() == [("a", "b"), ("c", "d")]


def test_a_lone_line_may_be_a_title_or_the_header(read):
    with pytest.raises(InputError, match=r"--header 0.*--separator none"):
        read("x\n1,5\n2,5\n")
    assert read("x\n1,5\n2,5\n", header=0).frame.rows() == [(1, 5), (2, 5)]
    assert read("x\n1,5\n2,5\n", separator="none").frame.rows() == [(1.5,), (2.5,)]


def test_quotes(read):
    table = read('a,b\n"one\r\ntwo, ""2""",1\n5" nail,2\n7" nail,3\n')
    assert table.frame["a"].to_list() == ['one\r\ntwo, "2"', '5" nail', '7" nail']
    assert table.places.tolist() == [2, 4, 5]
    tabs = 'label\ttext\nham\t"Go, he said\nspam\tFree\nham\tok\n'
    assert read(tabs).frame["text"].to_list() == ['"Go, he said', "Free", "ok"]


def long_file(late_line):
    """So long that `late_line`, line 402, is below the rows that the layout is judged by."""
    lines = [f"{row + 1},{row}.5,w{row % 3}\n" for row in range(500)]
    return "".join(["a,b,c\n", *lines[:400], late_line, *lines[400:]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,2.5\n", "Line 402 .* has 2 cells where the header has 3.*--ragged fill"),
        ("1,2,5,w\n", "Line 402 .* has 4 cells where the header has 3.*--ragged skip"),
        ('1,2.5,"w\n', "quote opens in line 402.*--quote none"),
    ],
)
def test_a_ragged_row_is_named(read, line, message):
    with pytest.raises(InputError, match=message):
        read(long_file(line))


def test_the_options_that_settle_ragged_rows(read):
    assert read(long_file("1,2.5\n"), ragged="fill").frame.row(400) == (1, 2.5, None)
    skipped = read(long_file("1,2,5,w\n"), ragged="skip")
    assert len(skipped.frame) == 500
    assert skipped.repairs == ("Left out 1 ragged row, first in line 402.",)
    assert read(long_file('1,2.5,"w\n'), quote="none").frame["c"][400] == '"w'


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("007,2.5,w\n", ("007", 2.5, "w")),
        ('"007",2.5,w\n', ("007", 2.5, "w")),
        ("1.5,2.5,\n", (1.5, 2.5, None)),
        ('NA,"1,234.5",w\n', (None, 1234.5, "w")),
        ('1,2.5, "w"\n', (1, 2.5, "w")),
        ("123456789012345678901,2.5,w\n", ("123456789012345678901", 2.5, "w")),
    ],
)
def test_a_late_surprise_is_read_as_an_early_one_would_be(read, line, row):
    assert read(long_file(line)).frame.row(400) == row


@pytest.mark.kernels
@pytest.mark.parametrize("fewest_for_kernel", [0, 10**9])
def test_leading_zeros_are_counted_across_blocks(monkeypatch, fewest_for_kernel):
    monkeypatch.setattr(scans, "_FEWEST_BYTES_FOR_KERNEL", fewest_for_kernel)
    monkeypatch.setattr(scans, "_BYTES_PER_BLOCK", 101)
    content = b"01" + bytes(random.Random(0).choices(b'009.,"\n', k=5000))
    expected = len(re.findall(rb'(?:^|[,"\n])(?=0[0-9])', content))
    assert scans.count_leading_zeros(np.frombuffer(content, np.uint8), ",", '"') == expected


def test_another_encoding_is_named_by_an_option(read):
    assert read("город,n\nОмск,1\n".encode("cp1251"), encoding="cp1251").frame["город"][0] == "Омск"
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode("utf-16-le"))
    with pytest.raises(InputError, match="no encoding 'rot13'"):
        read(CLEAN, encoding="rot13")


def test_a_large_file_is_judged_by_its_start(read, monkeypatch):
    monkeypatch.setattr(source, "MOST_DECODED_WHOLE", 1000)
    monkeypatch.setattr(source, "_START", 500)
    text = long_file("1,2.5,é\n")
    with pytest.raises(InputError, match=r"at line 402.*--encoding cp1252"):
        read(text.encode("cp1252"))
    for content in (text.encode(), text.encode("utf-16")):
        assert read(content).frame["c"][400] == "é"
    assert read(text.encode("cp1252"), encoding="cp1252").frame["c"][400] == "é"


words = st.text("ab,;\"' \né", max_size=6).map(lambda text: f"w{text}w")


@given(st.lists(st.tuples(words, st.integers(-8, 999), words | st.none()), min_size=1, max_size=8))
def test_whatever_the_csv_module_writes_comes_back(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("csv") / "data.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("a", "b", "c"), *rows])
    frame = read_table(path, separator=",", header=1)
    assert frame["b"].to_list() == [row[1] for row in rows]
    for name, at in (("a", 0), ("c", 2)):
        squeezed = frame[name].cast(pl.String).str.replace_all(r"\s", "").to_list()
        assert squeezed == [row[at] and "".join(row[at].split()) for row in rows]
