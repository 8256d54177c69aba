"""A new file is read as the training file was, whole or in batches. The files are synthetic."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from surefit import InputError
from surefit.api.labelled import open_labelled
from surefit.api.tables import open_if_large, open_table
from surefit.estimators.auto import Roles
from surefit.table.files.options import Purpose, ReadOptions
from surefit.table.files.streaming.conformed import conformed_batches
from surefit.table.large.sizes import streaming


def write(path, cells):
    lines = (f"{cell};{row % 2}\n" for row, cell in enumerate(cells))
    path.write_text("".join(["x;y\n", *lines]))
    return path


@pytest.fixture(params=["whole", "in batches"])
def replayed(request, tmp_path):
    """The values of new cells, for a model that was trained on others."""

    def replayed(trained, new):
        rows = open_labelled(write(tmp_path / "trained.csv", trained), Roles("y"), (), {}, {})
        path, purpose = write(tmp_path / "new.csv", new), Purpose(schema=rows.schema)
        if request.param == "whole":
            return open_table(path, {}, purpose).frame["x"].to_list()
        with streaming(batch_cells=30, large_cells=0):
            stream = open_if_large(path, {}, purpose)
            batches = conformed_batches(stream, ReadOptions(), rows.schema)
            return [value for batch in batches for value in batch.frame["x"]]

    return replayed


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("45322", dt.datetime(2024, 1, 31)),
        ("45322.75", dt.datetime(2024, 1, 31, 18)),
        ("45322,75", dt.datetime(2024, 1, 31, 18)),
        ("14611", dt.datetime(1940, 1, 1)),
    ],
)
def test_a_spreadsheets_day_numbers_are_dates(replayed, cell, moment):
    assert replayed(["2021-03-04", "1950-05-06"], [cell, "NA"]) == [moment, None]


def test_a_year_is_no_day_number(replayed):
    with pytest.raises(InputError, match="should hold dates, but line 2 has '2021'"):
        replayed(["2021-03-04", "1950-05-06"], ["2021"])


def test_a_share_of_a_day_is_not_taken_for_an_hour(replayed):
    with pytest.raises(InputError, match=r"should hold times of day, but line 2 has '0\.75'"):
        replayed(["18:30", "7:15"], ["0.75", "0.25"])


def test_a_slip_of_the_training_file_takes_no_number_with_it(replayed):
    assert replayed([*range(50), "5,"], ["5", "5,", "5.0"]) == [5, None, 5]


@pytest.mark.parametrize(
    "cells",
    [
        [f"{n},5 kg" for n in range(60)] + ["lots", "NA"],
        [*range(60), -999, -999],
        [f"{n % 28 + 1}/02/2021" for n in range(60)] + ["?"],
        [f"{n % 24}:30" for n in range(60)],
        [" Lyon", "Oslo ", "?"] * 20,
    ],
)
def test_the_training_file_gives_its_values_again(replayed, tmp_path, cells):
    found = pl.Series(replayed(cells, cells), strict=False)
    trained = open_table(tmp_path / "trained.csv", {}, Purpose()).frame["x"]
    np.testing.assert_array_equal(found.cast(trained.dtype), trained)
