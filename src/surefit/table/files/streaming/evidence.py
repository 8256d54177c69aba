"""What a pass over a large file keeps of each column, for the rules of typing to judge."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from surefit.runtime.kernel import Array
from surefit.table.files.streaming.readings import Parsed
from surefit.table.files.table import Table
from surefit.table.files.values.codes import HIGHEST_CODE, N_LOWEST
from surefit.table.large.tally import DECISIVE, MOST_LISTED, ORDINARY, UNUSUAL, Tally
from surefit.table.parsing.distinct import Counts, sample_of

_DOUBTS_KEPT, _MOST_CARRIED = 20, 1000
# Of the parsed cells that fit, a batch adds only a sample if this many of it are distinct.
_SAMPLE, _MOST_DISTINCT = 500, 100
_MOST_PIECES = 64


class _Extremes:
    """What the search for a code looks at: a column's lowest values, and its highest.

    A table may have thousands of columns, so this keeps to a few calls into NumPy.
    """

    def __init__(self) -> None:
        self.lowest, self.highest = np.zeros(0), -np.inf
        # Of the very lowest value.
        self._first_place = self._n_rows = 0

    def add(self, values: Array, places: Array) -> None:
        bound = self.lowest[-1] if len(self.lowest) > N_LOWEST else np.inf
        if len(low := np.flatnonzero(values <= bound)):
            before, self.lowest = self.lowest, np.union1d(self.lowest, values[low])[: N_LOWEST + 1]
            at_lowest = low[values[low] == self.lowest[0]]
            if not len(before) or self.lowest[0] < before[0]:
                self._first_place, self._n_rows = places[at_lowest[0]], 0
            self._n_rows += len(at_lowest)
        self.highest = np.fmax.reduce(values, initial=self.highest)

    def telling_rows(self, values: Array, places: Array) -> Array:
        """`add`, and give the first row of each new extreme and all rows of what may be a code."""
        known = np.append(self.lowest, self.highest)
        self.add(values, places)
        fresh = np.setdiff1d(np.append(self.lowest, self.highest), known)
        rows = [int((values == value).argmax()) for value in fresh]
        if len(self.lowest) and self.lowest[0] <= HIGHEST_CODE:
            return np.append(np.flatnonzero(values == self.lowest[0]), rows)
        return np.array(rows)

    def listing(self, name: str, dtype: Any) -> tuple[pl.Series, Counts]:
        """Only the lowest has its true count and place, which is all that the search asks for."""
        values = np.union1d(self.lowest, [self.highest])
        rows = np.append(self._n_rows, np.ones(len(values) - 1))
        cells = pl.Series(name, values).cast(dtype, strict=False)
        return cells, Counts(rows, np.full(len(values), self._first_place))


def _as_floats(numbers: pl.Series) -> Array:
    """Nothing for decimals and the like, among which no code is looked for."""
    if (dtype := numbers.dtype).is_float():
        return numbers.to_numpy()
    return numbers.cast(pl.Float64).to_numpy() if dtype.is_integer() else np.zeros(0)


class Evidence:
    """Words are all counted. Of numbers and dates, so are the cells that were not read, that cast
    doubt on the reading, or that are extreme; the others are only sampled.

    counts_all: count every cell, as for a column whose values may be labels.
    """

    def __init__(self, name: str, dtype: Any, *, counts_all: bool = False) -> None:
        self.name, self.dtype, self._counts_all = name, dtype, counts_all
        self._pieces: list[Tally] = []
        self._extremes = _Extremes()

    def carried_over(self) -> "Evidence":
        """A fresh start that keeps the cells which settled something, lest it be undone."""
        fresh = Evidence(self.name, self.dtype, counts_all=self._counts_all)
        if self._pieces:
            ranked = self._tally().entries.filter(pl.col("rank") > ORDINARY)
            kept = ranked.sort("rank", "first", descending=[True, False]).head(_MOST_CARRIED)
            fresh._pieces.append(Tally(kept.with_columns(rows=0.0), 0))
        return fresh

    def add(self, cells: pl.Series, places: Array, parsed: Parsed) -> None:
        """`cells` are text or numbers."""
        is_numeric = self.dtype.is_numeric()
        if is_numeric and parsed.text is None and not self._counts_all:
            self._extremes.add(_as_floats(parsed.values), places)
            return
        is_rest = np.ones(len(cells), bool)
        telling = [doubt.arg_true().head(_DOUBTS_KEPT).to_numpy() for doubt in parsed.doubts]
        numbers = _as_floats(cells if is_numeric else parsed.values)
        telling.append(self._extremes.telling_rows(numbers, places))
        self._take(cells, places, telling, DECISIVE, is_rest)
        if parsed.text is not None and parsed.values.null_count() > parsed.text.null_count():
            is_unread = (parsed.values.is_null() & parsed.text.is_not_null()).to_numpy()
            self._take(cells, places, [np.flatnonzero(is_unread & is_rest)], UNUSUAL, is_rest)
        if not is_rest.all():
            cells, places = cells.filter(is_rest), places[is_rest]
        is_sampled = parsed.text is not None and not self._counts_all
        if is_sampled and sample_of(cells, _SAMPLE).n_unique() > _MOST_DISTINCT:
            present = cells.is_not_null().arg_true()
            rows = sample_of(present, _SAMPLE).to_numpy()
            self._keep(Tally.of(cells[rows], places[rows], rows_each=len(present) / len(rows)))
        else:
            self._keep(Tally.of(cells, places))

    def _take(
        self, cells: pl.Series, places: Array, picks: list[Array], rank: int, is_rest: Array
    ) -> None:
        if any(map(len, picks)):
            is_picked = np.zeros(len(cells), bool)
            is_picked[np.concatenate(picks).astype(np.int64)] = True
            is_rest &= ~is_picked
            self._keep(Tally.of(cells.filter(is_picked), places[is_picked], rank=rank))

    def _keep(self, tally: Tally) -> None:
        self._pieces.append(tally)
        n_held = sum(len(piece.entries) for piece in self._pieces)
        if n_held > 2 * MOST_LISTED or tally.threshold or len(self._pieces) > _MOST_PIECES:
            self._tally()

    def _tally(self) -> Tally:
        if len(self._pieces) > 1:
            self._pieces = [Tally.merged(self._pieces)]
        return self._pieces[0]

    def listing(self) -> tuple[pl.Series, Counts]:
        if self._pieces and (tally := self._tally()).n_rows:
            return tally.listing(self.name)
        if len(self._extremes.lowest):
            return self._extremes.listing(self.name, self.dtype)
        return pl.Series(self.name, [None], self.dtype), Counts(np.ones(1), np.zeros(1, int))


def listing_of(columns: Iterable[Evidence], last_batch: Table) -> Table:
    """A table of the cells that were kept. Shorter columns end in nulls that stand for no row."""
    listings = [evidence.listing() for evidence in columns]
    length = max(len(cells) for cells, _ in listings)
    # The nulls are shared, or one long column of words would make thousands of others as long.
    nulls = cache(lambda dtype: pl.Series(dtype=dtype).clear(length))
    ends = [(cells, nulls(cells.dtype)[len(cells) :]) for cells, _ in listings]
    frame = pl.DataFrame([pl.concat(pair, rechunk=False) for pair in ends])
    listed = {cells.name: counts for cells, counts in listings}
    return replace(last_batch, frame=frame, places=np.zeros(length, np.int64), listed=listed)
