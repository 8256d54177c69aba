"""A summary of each column, for people to check how it was read."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefit.core.errors import counted
from surefit.table.features import read_numbers
from surefit.table.parsing.conventions import CLOCK
from surefit.table.schema import Column, Schema

# Of a wider sparse matrix, only the features that have a value are listed.
_MOST_LISTED_WHOLE = 10_000


class Profile(NamedTuple):
    name: str
    kind: str
    use: str
    missing: int
    mean: Any = None
    min: Any = None
    max: Any = None


class Extent(NamedTuple):
    """Of the numbers or dates in some rows of a column. Dates have no mean."""

    n_missing: int
    n_present: int = 0
    mean: Any = None
    lowest: Any = None
    highest: Any = None

    def plus(self, other: "Extent") -> "Extent":
        n_missing, n_present = self.n_missing + other.n_missing, self.n_present + other.n_present
        if not (self.n_present and other.n_present):
            return (self if self.n_present else other)._replace(n_missing=n_missing)
        mean = None
        if self.mean is not None:
            mean = sum(part.mean * (part.n_present / n_present) for part in (self, other))
        ends = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return Extent(n_missing, n_present, mean, *ends)


def profile(frame: pl.DataFrame, schema: Schema) -> list[Profile]:
    return [
        profile_of(column, values.dtype, extent_of(values, column))
        for values, column in zip(frame, schema.columns, strict=True)
    ]


def extent_of(values: pl.Series, column: Column | None = None) -> Extent:
    """Without the `column`, whatever may turn out to be numbers is measured."""
    may_be_numbers = values.dtype in (pl.Boolean, pl.Time, pl.Duration)
    if values.dtype.is_numeric() or (may_be_numbers if column is None else column.kind == "number"):
        present = read_numbers(values, column).astype(np.float64, copy=False)
        present = present[~np.isnan(present)]
        if not len(present):
            return Extent(len(values))
        lowest, highest = float(present.min()), float(present.max())
        # A power of two keeps the sum of huge values finite, and costs no digits.
        scale = 2.0**64 if max(-lowest, highest) > 1e280 else 1.0
        with np.errstate(invalid="ignore"):
            mean = float((present / scale).mean() * scale)
        return Extent(len(values) - len(present), len(present), mean, lowest, highest)
    if values.dtype in (pl.Date, pl.Datetime):
        return Extent(values.null_count(), values.count(), None, values.min(), values.max())
    return Extent(values.null_count())


def profile_of(column: Column, dtype: Any, extent: Extent) -> Profile:
    heading = column.name, column.kind, treatment(column), extent.n_missing
    if dtype in (pl.Date, pl.Datetime) and extent.n_present:
        ends = pl.Series([extent.lowest, extent.highest], dtype=dtype)
        return Profile(*heading, None, *map(str, ends if column.has_clock else ends.cast(pl.Date)))
    if column.kind == "number" or dtype.is_numeric():
        return Profile(*heading, extent.mean, extent.lowest, extent.highest)
    return Profile(*heading)


def sparse_profile(matrix: Any, first_index: int) -> list[Profile]:
    n_rows, width = matrix.shape
    listed = np.arange(width) if width <= _MOST_LISTED_WHOLE else np.unique(matrix.indices)
    columns = matrix[:, listed].tocsc()
    ends = (end.toarray().ravel().tolist() for end in (columns.min(axis=0), columns.max(axis=0)))
    summaries = zip(listed.tolist(), (columns.sum(axis=0) / n_rows).tolist(), *ends, strict=True)
    return [Profile(str(at + first_index), "number", "sparse", 0, *rest) for at, *rest in summaries]


def treatment(column: Column) -> str:
    """What the learners get from a column, in a few words."""
    return {
        "number": "hour of the day" * (column.spelling == CLOCK),
        "category": counted(len(column.levels), "level"),
        "text": counted(len(column.levels), "term"),
        "date": "trend, season, weekday" + ", hour" * column.has_clock,
        "id": "not used",
        "constant": "not used",
    }[column.kind]
