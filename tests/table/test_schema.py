import datetime
from dataclasses import astuple

import numpy as np
import pandas as pd
import polars as pl
import pytest

from surefit.core.errors import InputError
from surefit.table.features import encode
from surefit.table.kinds import infer_schema
from surefit.table.schema import Column
from surefit.table.target import encode_times, holds_classes, positive_class
from tests.support import features_of

ROWS = range(40)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("year", [1980 + row for row in ROWS], "number"),
        ("paid", [row * 7 for row in ROWS], "number"),
        ("CustomerID", [row * 7 for row in ROWS], "id"),
        ("store_id", [row % 3 for row in ROWS], "number"),
        ("code", [f"x-{row}" for row in ROWS], "id"),
        ("zip", [f"0{row % 9}210" for row in ROWS], "category"),
        ("charges", [" " if row == 3 else f"{row}.5" for row in ROWS], "number"),
        ("country", ["NA", "FR"] * 20, "category"),
        ("flag", [True, False] * 20, "category"),
        ("same", ["a"] * 40, "constant"),
        ("gaps", [None] * 40, "constant"),
        ("ticked", ["x", None] * 20, "category"),
        ("day", [f"2021-03-{1 + row % 28:02}" for row in ROWS], "date"),
        ("shop", [f"store {row % 9}" for row in ROWS], "category"),
        ("quarter", [f"Q{1 + row % 4} 2021" for row in ROWS], "category"),
        ("ages", [f"{row % 5}0-{row % 5}9" for row in ROWS], "category"),
        ("month", [f"MAR {1990 + row}" for row in ROWS], "date"),
        ("met", [f"Tue, 2 March {1990 + row}" for row in ROWS], "date"),
        ("fee", [f"EUR {row}.50" for row in ROWS], "number"),
        ("price", [f"R$ {row}.50" for row in ROWS], "number"),
        ("note", [f"call me back about order {row}" for row in ROWS], "text"),
    ],
)
def test_kinds(name, values, kind):
    assert infer_schema(pl.DataFrame({name: values})).columns[0].kind == kind


def test_the_quick_number_column_is_the_usual_one():
    assert astuple(Column.number("age")) == astuple(Column("age", "number"))


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.DataFrame.to_pandas])
def test_a_wide_frame_is_read_by_name_and_type(convert):
    numbers = np.random.default_rng(0).normal(size=(4, 100))
    frame = pl.DataFrame(numbers)
    schema = infer_schema(convert(frame), keep_numbers=True)
    worded = frame.with_columns(column_7=pl.col("column_7").cast(pl.String))
    for table in (frame, frame[:, ::-1], worded, frame.with_columns(extra=pl.lit("a"))):
        np.testing.assert_allclose(encode(schema, convert(table)).numbers, numbers, rtol=1e-15)


def test_a_kind_can_be_overruled_and_whole_floats_name_the_same_level():
    schema = infer_schema(pl.DataFrame({"store": [3, 10, 3]}), kinds={"store": "category"})
    assert schema.columns[0].levels == ("10", "3")
    assert encode(schema, pl.DataFrame({"store": [3.0, None, 4.0]})).codes.tolist() == [[2, 0, 0]]


@pytest.mark.parametrize("text_type", ["object", "string", "category"])
def test_pandas_and_polars_frames_give_the_same_features(loans, text_type):
    loans = pl.concat([loans, loans]).with_columns(pl.col("grade").replace("B", None))
    frame = loans.to_pandas().astype({"grade": text_type, "branch": text_type, "rate": "Float64"})
    ours, theirs = features_of(loans), features_of(frame)
    np.testing.assert_array_equal(ours.numbers, theirs.numbers)
    np.testing.assert_array_equal(ours.codes, theirs.codes)


def test_columns_are_found_by_name_and_extra_ones_are_ignored(loans):
    fitted = features_of(loans)
    shuffled = loans.drop("loan_id").select(pl.lit(0).alias("extra"), *loans.columns[:0:-1])
    np.testing.assert_array_equal(encode(fitted.schema, shuffled).numbers, fitted.numbers)
    with pytest.raises(InputError, match="lacks the column 'grade'"):
        encode(fitted.schema, loans.drop("grade"))


def test_a_date_becomes_its_calendar():
    moments = [datetime.datetime(2024, 2, 29, 18, 30), datetime.datetime(1969, 12, 31), None]
    np.testing.assert_allclose(
        features_of(pl.DataFrame({"at": moments})).numbers,
        [[19782 + 18.5 / 24, 60, 29, 3, 18.5], [-1, 365, 31, 2, 0], [np.nan] * 5],
    )


def test_the_same_moment_in_another_zone_gives_the_same_features():
    local = pd.DataFrame(
        {"at": pd.date_range("2021-03-27", periods=50, freq="h", tz="Europe/Paris")}
    )
    fitted = features_of(local)
    in_utc = encode(fitted.schema, local.assign(at=local["at"].dt.tz_convert("UTC")))
    assert fitted.numbers[0, -1] == 0
    np.testing.assert_array_equal(in_utc.numbers, fitted.numbers)


@pytest.mark.parametrize(
    ("values", "message"), [([1.0, np.inf], "'x' holds infinity in row 2"), (["1", "ten"], "row 2")]
)
def test_a_value_that_is_no_number_is_named(values, message):
    schema = infer_schema(pl.DataFrame({"x": [1.0, 2.0]}))
    with pytest.raises(InputError, match=message):
        encode(schema, pl.DataFrame({"x": values}))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1200, 1300, 1450, 1600, 1750], False),
        ([1, 2, 3, 4, 5], False),
        ([3, 4, 5, 6, 7, 8] * 20, False),
        (list(range(10)) * 20, True),
        ([-1, 1, 1], True),
        (["a", "b", "c"], True),
    ],
)
def test_which_targets_hold_classes(values, expected):
    assert holds_classes(pl.Series(values)) == expected


def test_the_positive_class_is_a_yes_or_else_the_rarer():
    mostly_second = np.array([0, 1, 1])
    assert positive_class(np.array(["No", "Yes"]), mostly_second) == 1
    assert positive_class(np.array(["bad", "good"]), mostly_second) == 0
    assert positive_class(np.array([2, 4]), mostly_second, "4") == 1


def test_times_written_as_text_are_ordered_as_times():
    assert encode_times(["13/01/2021", "02/02/2020", "01/03/2021"], 3).tolist() == [1, 0, 2]
    assert encode_times(["10", "9"], 2).tolist() == [1, 0]


def forms_of(frame):
    """The same polars frame under the other types that hold words and numbers."""
    plain, words = frame.to_pandas(), ["grade", "branch"]
    levels = [*frame["branch"].unique().sort(), *frame["grade"].drop_nulls().unique().sort()]
    yield frame
    yield frame.cast({pl.String: pl.Categorical, pl.Int64: pl.Int16})
    yield frame.cast(dict.fromkeys(words, pl.Enum(levels)))
    for text_type in ("object", "category", "string[python]", "string[pyarrow]"):
        yield plain.astype(dict.fromkeys(words, text_type))
    yield plain.convert_dtypes()
    yield frame.to_pandas(use_pyarrow_extension_array=True)


@pytest.mark.parametrize("n_rows", [1, 3, 256, 257])
def test_a_few_rows_of_any_type_are_read_as_the_whole_table_is(loans, n_rows):
    loans = loans.select(
        pl.col("grade").replace("B", None), "branch", "income", count=pl.col("income").cast(int) % 9
    )
    whole = features_of(loans)
    for form in forms_of(loans):
        for first in range(8):
            rows = slice(first, first + n_rows)
            found = encode(whole.schema, form[rows])
            np.testing.assert_array_equal(found.numbers, whole.numbers[rows])
            np.testing.assert_array_equal(found.codes, whole.codes[:, rows])
