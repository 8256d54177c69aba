"""A column's distinct cells with their counts, in bounded memory, and mergeable.

Up to MOST_LISTED cells a tally is exact. Beyond that each cell gets a draw between 0 and 1 from its
hash, and stays only if `rows / draw` is above a threshold. That keeps the common cells, and a fair
sample of the others from which their number is estimated.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surefit.runtime.kernel import Array
from surefit.table.parsing.distinct import Counts
from surefit.table.parsing.missing import MISSING_WORDS

MOST_LISTED = 2**17
_MOST_BYTES = 2**24
# A cell of a higher rank is listed before any of a lower one, whatever its draw.
ORDINARY, UNUSUAL, DECISIVE = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Tally:
    """`entries` has each `cell`, its `rows`, the number of its `first` row, and its `rank`."""

    entries: pl.DataFrame
    n_rows: float
    threshold: float = 0.0

    @classmethod
    def of(
        cls, cells: pl.Series, numbers: Array, *, rank: int = ORDINARY, rows_each: float = 1.0
    ) -> "Tally":
        """`numbers` are the rows' own, in ascending order."""
        rows = pl.DataFrame({"cell": cells, "first": numbers.astype(np.int64, copy=False)})
        entries = rows.group_by("cell").agg(rows=pl.len() * rows_each, first=pl.min("first"))
        ranked = entries.with_columns(rank=pl.lit(rank, pl.UInt8))
        return _bounded(cls(ranked, len(cells) * rows_each))

    @classmethod
    def merged(cls, tallies: Sequence["Tally"]) -> "Tally":
        entries = pl.concat((tally.entries for tally in tallies), how="vertical_relaxed")
        entries = entries.group_by("cell").agg(pl.sum("rows"), pl.min("first"), pl.max("rank"))
        threshold = max(tally.threshold for tally in tallies)
        return _bounded(cls(entries, sum(tally.n_rows for tally in tallies), threshold))

    def changed(self, *columns: pl.Expr) -> "Tally":
        return Tally(self.entries.with_columns(columns), self.n_rows, self.threshold)

    def listing(self, name: str) -> tuple[pl.Series, Counts]:
        """The cells in the order in which they first came, and what each stands for."""
        entries = self.entries.sort("first")
        cells, rows = entries["cell"].alias(name), entries["rows"].to_numpy()
        firsts = entries["first"].to_numpy()
        if not self.threshold:
            return cells, Counts(rows, firsts)
        is_drawn = _draws(cells) * self.threshold < 1
        if rows[cells.is_not_null().to_numpy()].max() <= 1:
            n_distinct = self.n_rows - rows[cells.is_null().to_numpy()].sum()
        else:
            n_distinct = is_drawn.sum() * self.threshold
        # The rare cells that were drawn also stand for those that were not.
        is_proxy = is_drawn & (rows < self.threshold) & (entries["rank"] == ORDINARY).to_numpy()
        scale = (self.n_rows - rows[~is_proxy].sum()) / max(1.0, rows[is_proxy].sum())
        n_unlisted = max(1, round(n_distinct) - cells.count())
        return cells, Counts(np.where(is_proxy, rows * scale, rows), firsts, n_unlisted)


def _draws(cells: pl.Series) -> Array:
    return (cells.hash().to_numpy() + 0.5) / 2.0**64


def _bounded(tally: Tally) -> Tally:
    cells, most = tally.entries["cell"], MOST_LISTED
    if cells.dtype == pl.String:
        mean_bytes: Any = cells.str.len_bytes().mean()
        most = min(most, max(100, int(_MOST_BYTES / (1 + (mean_bytes or 0)))))
    if len(cells) <= most and not tally.threshold:
        return tally
    entries = _ranked(tally.entries, most // 8)
    priority = entries["rows"].to_numpy() / _draws(entries["cell"])
    priority[(entries["rank"] > ORDINARY).to_numpy()] = np.inf
    threshold = tally.threshold
    if len(priority) > most:
        threshold = max(threshold, float(np.partition(priority, -most - 1)[-most - 1]))
    kept = entries.filter(priority > threshold)
    if cells.dtype == pl.String:
        # Strings that were filtered still hold on to the buffers of those that were not.
        kept = kept.with_columns(pl.col("cell") + "")
    return Tally(kept, tally.n_rows, threshold)


def _ranked(entries: pl.DataFrame, most: int) -> pl.DataFrame:
    """With a rank for at most `most` cells: those that could change how a column is read."""
    cell, rank = pl.col("cell"), pl.col("rank")
    is_decisive, is_unusual = cell.is_null(), pl.lit(False)
    if entries["cell"].dtype == pl.String:
        is_decisive |= cell.str.strip_chars().is_in(MISSING_WORDS)
        is_unusual = ~cell.str.contains("[0-9]")
    elif entries["cell"].dtype.is_float():
        is_unusual = cell != cell.round()
    own = pl.when(is_decisive).then(DECISIVE).when(is_unusual).then(UNUSUAL).otherwise(ORDINARY)
    entries = entries.with_columns(rank=pl.max_horizontal(rank, own).cast(pl.UInt8))
    ranks = entries["rank"].to_numpy(writable=True)
    if len(ranked := np.flatnonzero(ranks)) > most:
        order = np.lexsort((entries["first"].to_numpy()[ranked], -ranks[ranked].astype(int)))
        ranks[ranked[order[most:]]] = ORDINARY
    return entries.with_columns(rank=ranks)
