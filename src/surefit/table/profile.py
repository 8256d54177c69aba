"""A summary of each column, for people to check how it was read."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefit.core.errors import counted
from surefit.runtime.kernel import Array
from surefit.table.features import read_numbers
from surefit.table.frames import are_numbers
from surefit.table.parsing.conventions import CLOCK
from surefit.table.schema import Column, Schema

# Of a wider sparse matrix, only the features that have a value are listed.
_MOST_LISTED_WHOLE = 10_000
_CELLS_AT_ONCE = 100_000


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
    return list(map(profile_of, schema.columns, frame.dtypes, extents_of(frame, schema)))


def extents_of(frame: pl.DataFrame, schema: Schema | None = None) -> list[Extent]:
    """Without a schema, whatever may turn out to be numbers is measured."""
    names, found = frame.columns, dict[str, Extent]()
    # Plain numbers are measured many columns at a time, since there may be thousands.
    plain = list(itertools.compress(names, are_numbers(frame)))
    step = 1 + _CELLS_AT_ONCE // len(frame)
    for some in (plain[start : start + step] for start in range(0, len(plain), step)):
        found.update(zip(some, _measured(frame[some].to_numpy().T), strict=True))
    columns = dict(zip(names, schema.columns, strict=True)) if schema else {}
    return [found.get(name) or _extent_of(frame[name], columns.get(name)) for name in names]


def _extent_of(values: pl.Series, column: Column | None) -> Extent:
    may_be_numbers = values.dtype in (pl.Boolean, pl.Time, pl.Duration)
    if values.dtype.is_numeric() or (may_be_numbers if column is None else column.kind == "number"):
        return _measured(read_numbers(values, column)[None])[0]
    if values.dtype in (pl.Date, pl.Datetime):
        return Extent(values.null_count(), values.count(), None, values.min(), values.max())
    return Extent(values.null_count())


def _measured(columns: Array) -> list[Extent]:
    columns = np.array(columns, np.float64, order="C")
    lowest, highest = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
    is_missing = np.isnan(columns)
    n_missing, columns[is_missing] = np.count_nonzero(is_missing, axis=1), 0
    n_present = columns.shape[1] - n_missing
    # A power of two keeps the sum of huge values finite, and costs no digits.
    scales = np.where(np.maximum(-lowest, highest) > 1e280, 2.0**64, 1.0)
    with np.errstate(invalid="ignore"):
        means = (columns / scales[:, None]).sum(axis=1) / n_present * scales
    fields = (each.tolist() for each in (n_missing, n_present, means, lowest, highest))
    return [each if each.n_present else Extent(each.n_missing) for each in map(Extent, *fields)]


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
