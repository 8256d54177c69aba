import contextlib
import datetime as dt
import gzip
import io
import random

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from sklearn.datasets import dump_svmlight_file

from surefit import InputError, read_table
from surefit.table import limits

FRAME = pl.DataFrame(
    {
        "zip": ["01234", "90210", "01234"],
        "size": [3, None, 5],
        "rate": [1.2345678901234567e-12, 0.1, 2.5],
        "day": [dt.date(2024, 1, 31), dt.date(2024, 2, 3), None],
    }
)
ARFF = r"""% A comment
@RELATION test
@attribute 'the grade' {1, 2, 'a, b'}
@attribute size NUMERIC
@attribute note string
@attribute day date "yyyy-MM-dd"

@data
2, 1.5, 'it\'s, "so"', 2024-01-31
% Another
'a, b',?,"x",?
{1 7, 2 'y z'}
"""
LIBSVM = "+1 1:0.5 4:2 # a comment\n\n-1\n-1 2:-1e-3\t3:1\n"


def written(write, frame=FRAME):
    write(frame, content := io.BytesIO())
    return content.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return content.getvalue()


@pytest.mark.parametrize("method", ["parquet", "ipc", "ipc_stream", "ndjson", "json", "csv"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_formats_are_told_by_content(read, method, pack):
    assert read(pack(written(getattr(pl.DataFrame, f"write_{method}")))).frame.equals(FRAME)


def test_nested_json_is_flattened(read):
    frame = read('{"a": {"b": 1}, "c": 2}\n\n{"c": "NA", "a": {"b": 3}}\n').frame
    assert frame.to_dict(as_series=False) == {"a.b": [1, 3], "c": [2, None]}


def test_json_as_python_writes_it(read):
    assert read('{"a": NaN}\r{"a": 1.5}\r{"a": Infinity}').frame["a"].to_list() == [
        None,
        1.5,
        np.inf,
    ]
    with pytest.raises(InputError, match=r"Line 3 .* is not JSON"):
        read('{"a": 1}\n\n{"a": 2,}\n')
    with pytest.raises(InputError, match="spreads a JSON object over several lines"):
        read('{\n  "rows": [{"a": 1}, {"a": 2}]\n}\n')


def test_a_folder_of_parquet_files(tmp_path):
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir()
        FRAME.write_parquet(tmp_path / f"year={year}" / "part[0].parquet")
    (tmp_path / "_SUCCESS").touch()
    expected = pl.concat(FRAME.with_columns(year=year) for year in (2023, 2024))
    assert read_table(tmp_path).rows() == expected.rows()


def test_a_workbook(read):
    rows = [[], ["A title"], [], FRAME.columns, *FRAME.rows()]
    content = workbook(Notes=[["Read me"]], Data=rows, More=[["a", "b"], [1, "NA"], [2, 1 / 3]])
    table = read(content)
    assert table.frame.drop("rate").equals(FRAME.drop("rate"))
    np.testing.assert_allclose(table.frame["rate"], FRAME["rate"], rtol=1e-15)
    assert table.place_of(0) == "row 5"
    assert "Read the sheet 'Data'" in table.repairs[0]
    for sheet in ("more", 3):
        assert read(content, sheet=sheet).frame.rows() == [(1, None), (2, 1 / 3)]
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read(content, sheet="Dat")


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_workbooks_times_of_day_in_either_calendar(read, from_1904):
    times = [dt.time(3, 31), dt.time(18, 5)]
    with xlsxwriter.Workbook(content := io.BytesIO(), {"date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", 1, 2])
        sheet.write_column(0, 1, ["opens", *times], book.add_format({"num_format": "hh:mm"}))
    assert read(content.getvalue()).frame["opens"].to_list() == times


def test_arff(read):
    table = read(ARFF)
    assert table.frame.rows() == [
        ("2", 1.5, 'it\'s, "so"', dt.date(2024, 1, 31)),
        ("a, b", None, "x", None),
        ("1", 7, "y z", None),
    ]
    assert (table.frame.columns[0], table.places.tolist()) == ("the grade", [9, 11, 12])
    with pytest.raises(InputError, match=r"Line 13 .* has 2 values, not 4"):
        read(ARFF + "1,2\n")


def test_libsvm(read, tmp_path):
    table = read(LIBSVM)
    assert table.sparse.toarray().tolist() == [[0.5, 0, 0, 2], [0] * 4, [0, -0.001, 1, 0]]
    assert (table.frame["label"].to_list(), table.places.tolist()) == ([1, -1, -1], [1, 3, 4])
    assert read_table(tmp_path / "data.txt").columns == ["label", "1", "2", "3", "4"]


def test_libsvm_as_scikit_learn_writes_it(read):
    X = np.maximum(np.random.default_rng(0).normal(size=(60, 5)), 0).round(6)
    dump_svmlight_file(X, np.arange(60) / 2, content := io.BytesIO(), comment="synthetic")
    table = read(content.getvalue())
    np.testing.assert_allclose(table.sparse.toarray(), X, rtol=1e-15)
    assert (table.first_index, table.frame["label"][3]) == (0, 1.5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:x", "line 5 .* '2:x' is not index:value"),
        ("1 2", "line 5 .* '2' is not index:value"),
        ("1 2:1 2:3", "Line 5 .* index twice"),
        ("1 99999999999:1", "line 5 .* past the limit"),
    ],
)
def test_a_bad_libsvm_line_is_named(read, line, message):
    with pytest.raises(InputError, match=message):
        read(LIBSVM + line)


def test_limits_are_met_with_a_message(read, monkeypatch):
    with pytest.raises(InputError, match="200,001 columns, and the limit is 200,000"):
        read("1," * 200_000 + "1\n")
    with pytest.raises(InputError, match=r"Line 2 .* over 10,000,000 characters"):
        read("a,b\n1," + "x" * 10_000_001)
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 10**6)
    with pytest.raises(InputError, match="unpacks to over 500 times"):
        read(gzip.compress(b"0,0\n" * 5_000_000))
    monkeypatch.setattr(limits, "free_memory", lambda: 10**7)
    many_rows = pl.DataFrame({"x": np.zeros(10**7, np.int8)})
    with pytest.raises(InputError, match=r"needs about 0\.1 GB of memory"):
        read(written(pl.DataFrame.write_parquet, many_rows))


PIECES = [*(bytes([byte]) for byte in b"\0\n\r\t \"',;:{}%#?-.09\xff\xc3"), b"1e999", b"9" * 30]
SEEDS = {
    "csv": b'Title\n\na,b,c,d\n1,"x, y",31/01/2024,$1.5\n-999,z,01/02/2024,2\n-999,Z,,7:30\n',
    "arff": ARFF.encode(),
    "libsvm": LIBSVM.encode(),
    "jsonl": written(pl.DataFrame.write_ndjson),
    "gzip": gzip.compress(b"a;b\n1,5;2\n", mtime=0),
    "xlsx": workbook(Data=[FRAME.columns, *FRAME.rows()]),
}


@pytest.mark.parametrize("form", SEEDS)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, form):
    generator, n_tried = random.Random(0), 100
    n_read = 0
    for _ in range(n_tried):
        content = bytearray(SEEDS[form])
        for _ in range(generator.randint(1, 4)):
            start = generator.randrange(len(content) + 1)
            stop = start + generator.choice([0, 0, 1, 1, 5, 1000])
            content[start:stop] = generator.choice(PIECES) * generator.randint(0, 2)
        with contextlib.suppress(InputError):
            table = read(bytes(content))
            assert len(table.frame) == len(table.places) > 0
            n_read += 1
    assert n_read < n_tried
