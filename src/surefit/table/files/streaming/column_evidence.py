"""The cells of one column that a pass over a large file keeps, in bounded memory."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from surefit.runtime.kernel import Array
from surefit.table.files.streaming.extremes import Extremes
from surefit.table.files.values.codes import HIGHEST_CODE
from surefit.table.large.tally import DECISIVE, MOST_LISTED, ORDINARY, UNUSUAL, Tally
from surefit.table.parsing.dates import NEEDS_ORDER, SHOWS_ZONE
from surefit.table.parsing.distinct import Counts, sample_of
from surefit.table.parsing.numbers import LEADING_ZERO
from surefit.table.reading import Parsed, Reading

_DOUBTS_KEPT, _MOST_CARRIED = 20, 1000
# Of the parsed cells that fit, a batch adds only a sample if this many of it are distinct.
_SAMPLE, _MOST_DISTINCT = 500, 100
_MOST_PIECES = 64


class ColumnEvidence:
    """Words are all counted. Of numbers and dates, so are the cells that were not read, that cast
    doubt on the reading, or that are extreme; the others are only sampled.

    counts_all: count every cell, as for a column whose values may be labels.
    earlier: that of the pass before. Its cells that settled something stay, lest that be undone.
    """

    def __init__(self, *, counts_all: bool, earlier: "ColumnEvidence | None") -> None:
        self._counts_all, self._extremes = counts_all, Extremes(1)
        self._pieces: list[Tally] = []
        if earlier is not None and earlier._pieces:
            ranked = earlier._tally().entries.filter(pl.col("rank") > ORDINARY)
            kept = ranked.sort("rank", "first", descending=[True, False]).head(_MOST_CARRIED)
            self._pieces.append(Tally(kept.with_columns(rows=0.0), 0))

    def add(self, cells: pl.Series, places: Array, reading: Reading) -> pl.Series:
        """Take note of text or numbers, and give their values, still with any codes."""
        parsed, is_rest = reading.parse(cells), np.ones(len(cells), bool)
        values = reading.finish(parsed.values)
        doubts = _doubts(reading, parsed)
        telling = [doubt.arg_true().head(_DOUBTS_KEPT).to_numpy() for doubt in doubts]
        if (numbers := values if values.dtype.is_numeric() else cells).dtype.is_numeric():
            telling += self._extreme_rows(numbers.cast(pl.Float64).to_numpy(), places)
        self._take(cells, places, telling, DECISIVE, is_rest)
        self._take(cells, places, [parsed.unread_rows.to_numpy()], UNUSUAL, is_rest)
        if not is_rest.all():
            cells, places = cells.filter(is_rest), places[is_rest]
        is_sampled = parsed.text is not None and not self._counts_all
        if is_sampled and sample_of(cells, _SAMPLE).n_unique() > _MOST_DISTINCT:
            present = cells.is_not_null().arg_true()
            rows = sample_of(present, _SAMPLE).to_numpy()
            self._keep(Tally.of(cells[rows], places[rows], rows_each=len(present) / len(rows)))
        else:
            self._keep(Tally.of(cells, places))
        return values

    def _extreme_rows(self, numbers: Array, places: Array) -> list[Array]:
        """The first row of each new extreme, and all rows of what may be a code."""
        self._extremes.add(numbers[None], places)
        lowest = self._extremes.values[0, 0]
        firsts = self._extremes.first_places[self._extremes.n_rows > 0]
        rows = np.searchsorted(places, firsts[firsts >= places[0]])
        return [rows, np.flatnonzero(numbers == lowest)] if lowest <= HIGHEST_CODE else [rows]

    def _take(
        self, cells: pl.Series, places: Array, picks: list[Array], rank: int, is_rest: Array
    ) -> None:
        if any(map(len, picks)):
            is_picked = np.zeros(len(cells), bool)
            is_picked[np.concatenate(picks).astype(np.int64)] = True
            is_picked &= is_rest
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

    def listing(self, name: str) -> tuple[pl.Series, Counts]:
        return self._tally().listing(name)


def _doubts(reading: Reading, parsed: Parsed) -> Iterator[pl.Series]:
    """Each marks cells for which the rules might choose another reading than this."""
    text, values = parsed.text, parsed.values
    if text is None:
        return
    if values.dtype != reading.dtype:
        yield parsed.are_fine()
    if reading.form == "number":
        is_whole, is_plain = reading.dtype == pl.Int64, not (reading.spelling or reading.unit)
        if is_whole:
            yield text.str.contains(LEADING_ZERO)
        if is_plain and values.dtype.is_float():
            yield text.str.contains("[^-0-9]" if is_whole else ",") & values.is_not_null()
    if reading.form == "date" and parsed.reading.spelling and not reading.spelling:
        yield text.str.contains(NEEDS_ORDER)
    if getattr(values.dtype, "time_zone", None) and values.dtype != reading.dtype:
        yield text.str.contains(SHOWS_ZONE)
