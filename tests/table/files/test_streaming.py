"""A file read in batches gives what it gives when read whole. The files are synthetic."""

import bz2
import csv
import datetime as dt
import gzip
import io
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from surefit import InputError, train
from surefit.api.inspection import inspect_table
from surefit.api.labelled import open_labelled
from surefit.api.tables import open_if_large
from surefit.estimators.auto import Roles
from surefit.table.files import source, unpacking
from surefit.table.files.options import Purpose
from surefit.table.files.streaming.extremes import Extremes
from surefit.table.files.streaming.stream import CellStream
from surefit.table.files.values.codes import N_LOWEST
from surefit.table.large import tally
from surefit.table.large.sizes import streaming

N = 700


def outcome(path, roles, drop=(), kinds=None, **options):
    try:
        rows = open_labelled(path, roles, drop, kinds or {}, options)
    except InputError as error:
        return str(error)
    return rows


def assert_same(path, roles=None, batch_cells=400, **options):
    """Gives the streamed rows, or the message with which both ways of reading refuse the file."""
    roles = roles or Roles("y")
    whole = outcome(path, roles, **options)
    with streaming(batch_cells=batch_cells, large_cells=0):
        streamed = outcome(path, roles, **options)
    if isinstance(whole, str) or isinstance(streamed, str):
        assert streamed == whole
        return streamed
    assert streamed.is_streamed and not whole.is_streamed
    assert repr(streamed.schema) == repr(whole.schema)
    assert streamed.table.repairs == whole.table.repairs
    assert streamed.table.labels == whole.table.labels
    places = whole.table.places.tolist()
    assert [streamed.table.places[row] for row in range(streamed.n_rows)] == places
    batches = list(streamed.batches())
    assert [place for batch in batches for place in batch.places] == places
    for frame in (streamed.table.frame, pl.concat(batch.frame for batch in batches)):
        assert_frame_equal(frame, whole.table.frame[frame.columns], check_exact=True)
    return streamed


@pytest.fixture
def path_of(tmp_path):
    def write(content):
        path = tmp_path / "data.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def passes(monkeypatch):
    """The columns of each batch, for each pass that is made over a file."""
    made, batches = [], CellStream.batches

    def counting(self, *arguments):
        made.append([])
        for batch in batches(self, *arguments):
            made[-1].append(batch.frame.columns)
            yield batch

    monkeypatch.setattr(CellStream, "batches", counting)
    return made


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", text)
    return content.getvalue()


HEADER = "city,size,price,y\n"
LINES = [f"{('Köln', 'Lyon', 'Oslo')[n % 3]},{n},{n % 50}.25,{'ny'[n % 2]}\n" for n in range(N)]
CLEAN = HEADER + "".join(LINES)


def with_late(line):
    return "".join([HEADER, *LINES[:600], line, *LINES[600:]])


LAYOUTS = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "runs of spaces": CLEAN.replace(",", "   "),
    "BOM, no header": "".join(LINES).encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode("utf-16")),
    "zip": zipped(CLEAN),
    "cut short": gzip.compress(CLEAN.encode())[:-20],
    "title and units": f"Sales\n\n{HEADER},m,EUR,\n{''.join(LINES)}",
    "totals": CLEAN + "Total,24,28.75,\n",
    "a level called Total": HEADER + "Total,1,2.5,y\n" + "".join(LINES) + "Total,24,28.75,\n",
    "a remark": CLEAN + "\nSource: our own survey\n",
    "a padded remark": CLEAN + ",,,\nSource: our own survey,,,\n" + ",,,\n" * 900,
    "empty rows": with_late(",,,\n" * 900),
    "joined files": with_late(HEADER),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "a late cell in an empty column": CLEAN.replace("\n", ",\n") + "Oslo,1,2.5,y,late\n",
    "an index": "," + HEADER + "".join(f"{n},{line}" for n, line in enumerate(LINES)),
    "no index": "," + HEADER + "".join(f"{n % 600},{line}" for n, line in enumerate(LINES)),
    "quoted line ends": CLEAN.replace("Lyon", '"Ly\n""on"",\n"'),
    "inch marks": CLEAN.replace("Lyon", '5" nail').replace("Oslo", '"Os\nlo"'),
    "a short row": with_late("Oslo,1\n"),
    "a long row": with_late("Oslo,1,2,5,y\n"),
    "an open quote": with_late('"Oslo,1,2.5,y\n'),
    "no target": with_late("Paris,1,2.5,\nRome,1,2.5,?\n"),
    "no rows": HEADER,
}


@pytest.mark.parametrize("form", LAYOUTS)
def test_layouts(path_of, monkeypatch, form):
    monkeypatch.setattr(unpacking, "_CHUNK", 1001)
    assert_same(path_of(LAYOUTS[form]), Roles("column_4" if "no header" in form else "y"))


@pytest.mark.parametrize("ragged", ["skip", "fill"])
def test_ragged_rows(path_of, ragged):
    rows = assert_same(path_of(with_late("Oslo,1\n") + "Oslo\n"), ragged=ragged)
    assert "2 ragged rows, first in line 602" in rows.table.repairs[0]


def day(n, form):
    return (dt.datetime(2021, 1, 1) + dt.timedelta(days=n)).strftime(form)


# What nearly all of a column is, and the cells that come near its end.
LATE_CELLS = {
    "a fraction": (str, ["1.5"]),
    "a whole fraction": (lambda n: str(n) if n % 9 else "NA", ["7.0"]),
    "a code": (str, ["007"]),
    "a code among gaps": (lambda n: str(n) if n % 9 else "NA", ["007"]),
    "a missing word": (str, ["NA"]),
    "a stray word": (lambda n: f"{n}.5", ["ten", "lots", "ten"]),
    "many words": (str, [f"w{n}" for n in range(60)]),
    "a level among numbers": (lambda n: str(n % 3), ["3+", "3+"]),
    "thousands": (str, ["1,234"]),
    "a decimal comma": (lambda n: f"{n % 9 + 1},{n:03}", ["2,5"]),
    "another unit": (lambda n: f"{n} kg", ["5 lb"]),
    "a negative code": (lambda n: str(n % 90), ["-999", "-999"]),
    "no code after all": (lambda n: str(n if n % 50 else -999), ["-998"]),
    "a code in text": (lambda n: f"${n}.50", ["-999", "-999"]),
    "the only value": (lambda n: "", ["2.5"]),
    "the only date": (lambda n: "", ["2021-05-06"]),
    "numbers after words": (lambda n: "unknown" if n < 250 else f"{n}.5", []),
    "a variant": (lambda n: ("Yes", "No")[n % 2], ["YES ", "?"]),
    "the commoner variant": (lambda n: "paris" if n < 250 else ("Paris", "Rome")[n % 9 == 0], []),
    "NA as a country": (lambda n: ("NA", "other")[n % 2], ["FR", "DE"]),
    "a time of day": (lambda n: day(n, "%Y-%m-%d"), ["2021-05-06 10:30:00"]),
    "a zone": (lambda n: day(n, "%Y-%m-%d 10:00:00"), ["2021-05-06T10:30:00+02:00"]),
    "no such day": (lambda n: day(n, "%Y-%m-%d"), ["2021-02-30"]),
    "day first": (lambda n: day(n % 12, "%d/%m/%Y"), ["25/01/2021"]),
    "either order": (lambda n: day(n % 12, "%d/%m/%Y"), []),
    "an order at last": (lambda n: "01/01/2021", ["01/25/2021", "01/02/2021"]),
    "both orders": (lambda n: day(n, "%d/%m/%Y"), ["01/25/2021"]),
    "off the hour": (lambda n: f"{n % 24}:00", ["7:30"]),
    "on the hour": (lambda n: f"{n % 24}:00", ["7 pm"]),
}


def column_file(usual, late, name="x"):
    cells = [*map(usual, range(N)), *late, *map(usual, range(N, N + 30))]
    lines = [f'{row % 7},"{cell}",{"ny"[row % 2]}\n' for row, cell in enumerate(cells)]
    return f"n,{name},y\n" + "".join(lines)


@pytest.mark.parametrize("case", LATE_CELLS)
def test_a_late_cell_has_the_effect_that_it_has_on_a_whole_file(path_of, case):
    assert_same(path_of(column_file(*LATE_CELLS[case])), batch_cells=600)


@pytest.mark.parametrize("case", ["a code", "a stray word", "many words", "a time of day"])
def test_even_if_the_column_has_too_many_cells_to_list(path_of, monkeypatch, case):
    path = path_of(column_file(*LATE_CELLS[case]))
    whole = outcome(path, Roles("y"))
    monkeypatch.setattr(tally, "MOST_LISTED", 600)
    with streaming(batch_cells=600, large_cells=0):
        assert repr(outcome(path, Roles("y")).schema) == repr(whole.schema)


@pytest.mark.parametrize(("form", "kind"), [("an index", "id"), ("no index", "number")])
def test_an_index_too_long_to_list(path_of, monkeypatch, form, kind):
    monkeypatch.setattr(tally, "MOST_LISTED", 100)
    assert assert_same(path_of(LAYOUTS[form])).schema.columns[0].kind == kind


def test_too_many_levels_are_among_the_warnings(path_of, monkeypatch):
    monkeypatch.setattr(tally, "MOST_LISTED", 100)
    path = path_of(column_file(lambda n: f"page-{n % 200}", []))
    with streaming(batch_cells=600, large_cells=0):
        model, seen = train(path, "y", models="NaiveBayes"), inspect_table(path, "y", {}, {})
    for said in (model.warnings_, seen.repairs):
        assert sum("'x' has too many levels to list" in each for each in said) == 1


def test_a_stray_word_is_placed_among_rows_that_have_no_target_too(tmp_path):
    cells = [f"{row}.5" for row in range(99)] + ["oops"]
    frame = pl.DataFrame({"x": pl.Series(cells, dtype=pl.Enum(cells)), "y": [None, 1, 2, 3] * 25})
    frame.write_parquet(tmp_path / "data")
    for rows in (outcome(frame, Roles("y")), assert_same(tmp_path / "data", batch_cells=60)):
        assert "'oops' in row 100" in rows.table.repairs[-1]


def test_a_late_byte_in_another_encoding(path_of, monkeypatch):
    monkeypatch.setattr(source, "MOST_DECODED_WHOLE", 1000)
    monkeypatch.setattr(source, "_START", 500)
    text = with_late("Orléans,1,2.5,y\n").replace("ö", "o")
    assert "at line 602" in assert_same(path_of(text.encode("cp1252")))


@pytest.mark.parametrize("late", [[], ["12"]])
def test_a_spreadsheets_day_numbers(path_of, late):
    rows = assert_same(path_of(column_file(lambda n: 45000 + n, late, "order date")))
    assert rows.schema.columns[1].kind == ("number" if late else "date")


def test_the_target(path_of):
    signed = assert_same(path_of(column_file(lambda n: ("+1", "-1")[n % 2], ["NA"])), Roles("x"))
    assert signed.table.labels == {1: "+1", -1: "-1"}
    coded = path_of(column_file(str, ["-999", "-999"]))
    assert "-999 in 2 rows, first in line 702" in assert_same(coded, Roles("x"))
    assert assert_same(coded, Roles("x"), missing=-999).n_rows == N + 30
    assert "no value in any row" in assert_same(path_of(column_file(lambda n: "", [])), Roles("x"))


def test_roles_and_options(path_of):
    path = path_of(with_late("LYON,7,oops,y\n"))
    rows = assert_same(path, Roles("Y", "price", "city", "size"), kinds={"size": "number"})
    assert rows.table.frame.columns == ["y", "price", "city", "size"]
    assert rows.rows_at([2, 602]).frame.rows() == [("Köln", 0, 0.25, "n"), ("LYON", 7, None, "y")]
    assert_same(path, drop=["price"], kinds={"size": "category"}, keep_case="city", missing="Oslo")
    assert "no column 'z'" in assert_same(path, Roles("z"))


def test_an_ordinary_file_takes_one_pass(path_of, passes):
    with streaming(batch_cells=400, large_cells=0):
        outcome(path_of(CLEAN.replace(",7.25", ",NA") + "Total,1,2,\n"), Roles("y"))
    assert len(passes) == 1 and len(passes[0]) > 5


def test_a_file_that_changes_is_refused(path_of):
    rows = assert_same(path_of(CLEAN))
    path_of(CLEAN + LINES[0])
    with pytest.raises(InputError, match="changed while it was being read"):
        list(rows.batches())


def typed_frame():
    rows = range(N)
    return pl.DataFrame(
        {
            "amount": [row / 7 for row in rows],
            "coded": [-999 if row > N - 3 else row for row in rows],
            "falling": [-row / 7 - 9 for row in rows],
            "late": [float(row == N - 1) for row in rows],
            "zip": [str(10_000 + row % 9) for row in rows],
            "price": [f"{row}.5" for row in rows],
            "day": [dt.date(2021, 1, 1 + row % 28) for row in rows],
            "place": [{"city": ("Lyon", "Oslo")[row % 2]} for row in rows],
            "y": [None if row % 100 == 5 else row % 2 for row in rows],
        }
    )


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_ipc])
def test_typed_formats(tmp_path, passes, write):
    write(typed_frame(), tmp_path / "data")
    assert_same(tmp_path / "data")
    assert {"amount", "falling"} <= set(passes[0][0]) - set(passes[0][-1])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a", "b", "unknown"])])
def test_a_missing_value_can_be_named_in_any_type(tmp_path, dtype):
    days = [dt.date(1900, 1, 1), dt.date(2021, 1, 1), dt.date(2021, 1, 2)] * 20
    words = pl.Series(["unknown", "a", "b"] * 20, dtype=dtype)
    frame = pl.DataFrame({"word": words, "day": days, "size": [0, 1, 2] * 20, "y": range(60)})
    frame.write_parquet(tmp_path / "data")
    rows = assert_same(
        tmp_path / "data", batch_cells=80, missing=["unknown", "1900-01-01", "size=0"]
    )
    assert rows.schema.columns[0].levels == ("a", "b")
    assert next(rows.batches()).frame.row(0) == (None, None, None, 0)


@pytest.mark.kernels
def test_the_extremes_of_batches_are_those_of_all_rows():
    columns = np.random.default_rng(0).integers(0, [[1], [9], [400]], (3, 900)).astype(float)
    columns[1, ::7], columns[2, 800:802] = np.nan, [-np.inf, np.inf]
    extremes = Extremes(3)
    for rows in np.split(np.arange(900), [1, 300]):
        extremes.add(columns[:, rows], rows + 2)
    for at, column in enumerate(columns):
        values, firsts, n_rows = np.unique(column, return_index=True, return_counts=True)
        lowest = np.flatnonzero(~np.isnan(values))[: N_LOWEST + 1]
        cells, counts = extremes.listing(at, "x", pl.Float64)
        assert cells.to_list() == sorted({*values[lowest], np.nanmax(column)})
        np.testing.assert_array_equal(counts.rows[lowest], n_rows[lowest])
        np.testing.assert_array_equal(counts.firsts[lowest], firsts[lowest] + 2)


def test_over_a_thousand_columns(tmp_path):
    columns = {f"x{at}": [at + row / 2 for row in range(40)] for at in range(1100)}
    pl.DataFrame(columns).write_csv(tmp_path / "data.csv")
    assert assert_same(tmp_path / "data.csv", Roles("x0"), batch_cells=15_000).schema.width == 1099


def test_a_folder(tmp_path):
    parts = zip(("1", "2", "x"), (slice(5), slice(5, 20), slice(20, N)), strict=True)
    for part, rows in parts:
        (tmp_path / f"part={part}").mkdir()
        typed_frame()[rows].write_parquet(tmp_path / f"part={part}" / "0.parquet")
    assert assert_same(tmp_path, batch_cells=50 * 3).schema.columns[-1].levels == ("1", "2", "x")
    typed_frame().drop("zip").write_parquet(tmp_path / "part=x" / "1.parquet")
    with streaming(large_cells=0):
        assert "zip" in outcome(tmp_path, Roles("y"))


def test_what_is_large(path_of, tmp_path):
    def is_large(path):
        return open_if_large(path, {}, Purpose()) is not None

    typed_frame().write_parquet(tmp_path / "data.parquet")
    typed_frame().write_ndjson(tmp_path / "data.jsonl")
    tables = path_of(gzip.compress(CLEAN.encode())), tmp_path / "data.parquet"
    with streaming(large_cells=2000):
        assert all(map(is_large, tables)) and not is_large(tmp_path / "data.jsonl")
    with streaming(large_cells=7000):
        assert not any(map(is_large, tables))


words = st.text('ab,"\n ', max_size=6).map(lambda text: f"w{text}w")


@given(st.lists(st.tuples(words, st.integers(0, 99), words), min_size=30, max_size=60), st.data())
def test_whatever_the_csv_module_writes_comes_back(tmp_path_factory, rows, data):
    path = tmp_path_factory.mktemp("csv") / "data.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("a", "y", "c"), *rows, ("w", 0, "w"), ("v", 1, "v")])
    options = {"separator": ",", "header": 1, "kinds": {"a": "category"}}
    assert_same(path, batch_cells=data.draw(st.integers(3, 90)), **options)
