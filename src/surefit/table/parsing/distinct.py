"""Working on a column's distinct values, or on a sample, in place of all its cells."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

_SAMPLE = 500


def present(values: pl.Series) -> pl.Series:
    """Without nulls. Most columns have none, and asking is free where `drop_nulls` is not."""
    return values.drop_nulls() if values.has_nulls() else values


def sample_of(values: pl.Series, size: int = _SAMPLE) -> pl.Series:
    """Present values from all along the column, since files are often sorted."""
    if len(values) <= size:
        return present(values)
    values = present(values) if values.null_count() > len(values) / 2 else values
    return present(values.gather_every(len(values) // size + 1))


@dataclass(frozen=True, eq=False)
class Counts:
    """What a list of cells stands for, so that one rule can judge a column or a tally of it.

    rows, firsts: how many rows have each cell, and the first of them. None if each is one row.
        The list may go on beyond them, with nulls that stand for no row.
    n_unlisted: about how many distinct cells the list lacks.
    """

    rows: Any = None
    firsts: Any = None
    n_unlisted: int = 0

    def n_rows(self, cells: pl.Series) -> int:
        return len(cells) if self.rows is None else round(self.rows.sum())

    def n_at(self, positions: pl.Series) -> int:
        return len(positions) if self.rows is None else round(self.rows[positions.to_numpy()].sum())

    def n_present(self, cells: pl.Series) -> int:
        return cells.count() if self.rows is None else self.n_at(cells.is_not_null().arg_true())

    def first_row(self, position: int) -> int:
        return position if self.firsts is None else int(self.firsts[position])

    def of_each(self, columns: pl.DataFrame) -> pl.DataFrame:
        """Each distinct row of `columns` that has no null, with its count as `len`."""
        if self.rows is None:
            weighted = columns.with_columns(len=1)
        else:
            weighted = columns.head(len(self.rows)).with_columns(len=self.rows)
        return weighted.drop_nulls().group_by(columns.columns).agg(pl.sum("len"))

    def sample(self, cells: pl.Series, size: int = _SAMPLE) -> pl.Series:
        if self.rows is None:
            return sample_of(cells, size)
        ends = np.cumsum(self.rows * cells.head(len(self.rows)).is_not_null().to_numpy())
        n_draws = min(size, round(ends[-1]))
        points = (np.arange(n_draws) + 0.5) * ends[-1] / max(1, n_draws)
        return cells.gather(np.searchsorted(ends, points))


ONE_EACH = Counts()


def mostly_repeats(values: pl.Series, counts: Counts = ONE_EACH) -> bool:
    sample = counts.sample(values, 20_000)
    return sample.n_unique() <= len(sample) / 2


def once_each(text: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(text)`, but each distinct value is converted only once."""
    if len(text) <= _SAMPLE or not mostly_repeats(text):
        return convert(text).alias(text.name)
    distinct = text.drop_nulls().unique()
    return convert(distinct).gather(text.cast(pl.Enum(distinct)).to_physical()).alias(text.name)
