"""What the search for a code looks at in a column of numbers: its lowest values and its highest."""

from typing import Any

import numpy as np
import polars as pl

from surefit.runtime.kernel import Array, kernel, read_only
from surefit.table.files.values.codes import N_LOWEST
from surefit.table.parsing.distinct import Counts

# One more than the search takes, since the very lowest is the suspect.
_N_KEPT = N_LOWEST + 1


class Extremes:
    """Of many columns at once, since a table may have thousands.

    Each array has a line for each column: its lowest values in ascending order, then its highest.
    """

    def __init__(self, n_columns: int) -> None:
        self.values = np.full((n_columns, _N_KEPT + 1), np.inf)
        self.values[:, -1] = -np.inf
        self.n_rows = np.zeros(self.values.shape, np.int64)
        self.first_places = np.zeros(self.values.shape, np.int64)

    def add(self, columns: Array, places: Array) -> None:
        """`columns` has a line for each, with NaN for a missing value."""
        columns = read_only(columns.astype(np.float64, copy=False))
        _take_in(columns, read_only(places), self.values, self.n_rows, self.first_places)

    def listing(self, column: int, name: str, dtype: Any) -> tuple[pl.Series, Counts]:
        kept = self.n_rows[column] > 0
        kept[-1] &= self.values[column, -1] > self.values[column, -2]
        cells = pl.Series(name, self.values[column, kept])
        counts = Counts(self.n_rows[column, kept], self.first_places[column, kept])
        return cells if dtype == pl.Float64 else cells.cast(dtype, strict=False), counts


@kernel
def _take_in(columns: Array, places: Array, kept: Array, n_rows: Array, firsts: Array) -> None:
    for column in range(len(columns)):
        values, counts, first = kept[column], n_rows[column], firsts[column]
        for row in range(len(places)):
            value = columns[column, row]
            if value > values[_N_KEPT]:
                values[_N_KEPT], counts[_N_KEPT], first[_N_KEPT] = value, 1, places[row]
            if not value <= values[_N_KEPT - 1]:
                continue
            at = 0
            for other in range(_N_KEPT):
                at += values[other] < value
            if values[at] != value or not counts[at]:
                for later in range(_N_KEPT - 1, at, -1):
                    values[later], counts[later] = values[later - 1], counts[later - 1]
                    first[later] = first[later - 1]
                values[at], counts[at], first[at] = value, 0, places[row]
            counts[at] += 1
