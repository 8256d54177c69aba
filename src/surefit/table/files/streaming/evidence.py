"""What a pass over a large file keeps of each column, for the rules of typing to judge."""

from collections.abc import Iterable
from dataclasses import replace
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


class Evidence:
    """Words are all counted. Of numbers and dates, so are the cells that were not read, that cast
    doubt on the reading, or that are extreme; the others are only sampled.

    counts_all: count every cell, as for a column whose values may be labels.
    """

    def __init__(self, name: str, dtype: Any, *, counts_all: bool = False) -> None:
        self.name, self.dtype, self._counts_all = name, dtype, counts_all
        self._pieces: list[Tally] = []
        self._lowest: list[float] = []
        self._highest = -np.inf
        # The first place and the count of each extreme value, if the cells are plain numbers.
        self._plain: dict[Any, list[Any]] = {}

    def carried_over(self) -> "Evidence":
        """A fresh start that keeps the cells which settled something, lest it be undone."""
        fresh = Evidence(self.name, self.dtype, counts_all=self._counts_all)
        if self._pieces:
            ranked = self._tally().entries.filter(pl.col("rank") > ORDINARY)
            kept = ranked.sort("rank", "first", descending=[True, False]).head(_MOST_CARRIED)
            fresh._pieces.append(Tally(kept.with_columns(rows=0.0), 0))
        return fresh

    def add(self, cells: pl.Series, places: Array, parsed: Parsed) -> None:
        if not (cells.dtype == pl.String or cells.dtype.is_numeric()):
            return
        if cells.dtype.is_numeric() and parsed.text is None and not self._counts_all:
            self._add_plain(parsed.values, places)
            return
        is_rest = np.ones(len(cells), bool)
        telling = [doubt.arg_true().head(_DOUBTS_KEPT).to_numpy() for doubt in parsed.doubts]
        telling.append(self._extremes(cells if cells.dtype.is_numeric() else parsed.values))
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

    def _add_plain(self, values: pl.Series, places: Array) -> None:
        """Numbers that need no parsing. A table may have thousands of these, so this is light."""
        if not len(rows := self._extremes(values)):
            return
        found, firsts, counts = np.unique(
            values[rows].to_numpy(), return_index=True, return_counts=True
        )
        for value, first, count in zip(found.tolist(), places[rows[firsts]], counts, strict=True):
            self._plain.setdefault(value, [first, 0])[1] += count
        if len(self._plain) > 2 * N_LOWEST:
            for value in sorted(self._plain)[N_LOWEST + 1 : -1]:
                del self._plain[value]

    def _take(
        self, cells: pl.Series, places: Array, picks: list[Array], rank: int, is_rest: Array
    ) -> None:
        if any(map(len, picks)):
            is_picked = np.zeros(len(cells), bool)
            is_picked[np.concatenate(picks).astype(np.int64)] = True
            is_rest &= ~is_picked
            self._keep(Tally.of(cells.filter(is_picked), places[is_picked], rank=rank))

    def _extremes(self, numbers: pl.Series) -> Array:
        """The first row of each value that is among the lowest so far, or is the highest.

        If the lowest could be a code, all its rows are given.
        """
        if not (numbers.dtype.is_integer() or numbers.dtype.is_float()):
            return np.zeros(0, int)
        values = (numbers if numbers.dtype.is_float() else numbers.cast(pl.Float64)).to_numpy()
        bound = self._lowest[-1] if len(self._lowest) > N_LOWEST else np.inf
        low = np.flatnonzero(values <= bound)
        rows, distinct = [low[:0]], np.unique(values[low])[: N_LOWEST + 1]
        if fresh := set(distinct.tolist()).difference(self._lowest):
            self._lowest = sorted(fresh.union(self._lowest))[: N_LOWEST + 1]
            low = low[values[low] <= self._lowest[-1]]
            rows.append(low[np.unique(values[low], return_index=True)[1]])
        if len(distinct) and distinct[0] == self._lowest[0] <= HIGHEST_CODE:
            rows.append(low[values[low] == distinct[0]])
        if (highest := np.fmax.reduce(values)) > self._highest:
            self._highest = highest
            rows.append(np.flatnonzero(values == highest)[:1])
        return np.unique(np.concatenate(rows))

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
        if self._plain:
            firsts, rows = np.array(list(self._plain.values())).T
            return pl.Series(self.name, list(self._plain), self.dtype), Counts(rows, firsts)
        if not self._pieces:
            return pl.Series(self.name, [None], self.dtype), Counts(np.ones(1), np.zeros(1, int))
        return self._tally().listing(self.name)


def listing_of(columns: Iterable[Evidence], last_batch: Table) -> Table:
    """A table of the cells that were kept. Shorter columns end in nulls that stand for no row."""
    listings = [evidence.listing() for evidence in columns]
    length = max(len(cells) for cells, _ in listings)
    frame = pl.DataFrame(
        [cells.extend_constant(None, length - len(cells)) for cells, _ in listings]
    )
    listed = {cells.name: counts for cells, counts in listings}
    return replace(last_batch, frame=frame, places=np.zeros(length, np.int64), listed=listed)
