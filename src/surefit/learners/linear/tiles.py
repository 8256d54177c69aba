"""A few dense rows at a time, standardised into double precision, and their Gram matrix."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from surefit.runtime.kernel import Array, Strided, kernel, unsigned
from surefit.runtime.memory import aligned
from surefit.runtime.run import Run
from surefit.runtime.simd import convert, load, prefetch, splat, store

CELLS_PER_TILE, _MOST_CELLS_PER_TILE = 1 << 16, 1 << 21
_STRIP_ROWS, _LANES, _FETCHED_PER_STEP = 64, 8, 3


def numbers_of(rows: slice) -> Array:
    return np.arange(rows.start, rows.stop)


def tiles_of(n_rows: int, width: int, run: Run, *, for_square: bool = True) -> Iterator[slice]:
    """Stretches that fit the cache, unless the square that they add to would then cost more."""
    fewest = min(4 * width if for_square else _STRIP_ROWS, _MOST_CELLS_PER_TILE // width)
    length = max(CELLS_PER_TILE // width, fewest, 1)
    for start in range(0, n_rows, length):
        run.check()
        yield slice(start, min(start + length, n_rows))


class Standardised(NamedTuple):
    """A row's dense terms are `constant`, and then (cells - centre) * factors."""

    matrix: Strided
    centre: Array
    factors: Array
    constant: float


@kernel
def _load_by_column(
    source: Standardised, rows: Array, row_factors: Array, first_column: int, tile: Array
) -> None:
    cells, row_step, column_step = source.matrix
    for start in range(0, len(rows), _STRIP_ROWS):
        for column in range(len(source.centre)):
            middle, factor = source.centre[column], source.factors[column]
            for place in range(unsigned(start), unsigned(min(start + _STRIP_ROWS, len(rows)))):
                offset = cells[unsigned(rows[place] * row_step + column * column_step)] - middle
                tile[place, unsigned(first_column + column)] = offset * factor * row_factors[place]


@kernel
def load_tile(
    source: Standardised, rows: Array, row_factors: Array, extra: Standardised, tile: Array
) -> None:
    """Write these rows' dense terms and `extra` columns into `tile`, each times its factor."""
    n_columns = len(source.centre)
    is_by_row = source.matrix.row_step != 1 and n_columns >= _LANES
    for place in range(len(rows)):
        first_cell, factor = rows[place] * n_columns, row_factors[place]
        tile[place, 0] = source.constant * factor
        for column in range(0, n_columns * is_by_row, _LANES):
            # The last vector overlaps the one before it.
            at = min(column, n_columns - _LANES)
            values = convert(load(source.matrix.cells, first_cell + at, _LANES), np.float64)
            terms = (values - load(source.centre, at, _LANES)) * load(source.factors, at, _LANES)
            store(tile, place * tile.shape[1] + 1 + at, terms * factor)
    if not is_by_row:
        _load_by_column(source, rows, row_factors, 1, tile)
    _load_by_column(extra, rows, row_factors, 1 + n_columns, tile)


@kernel
def _add_lower_gram(
    source: Standardised,
    rows: Array,
    row_factors: Array,
    extra: Standardised,
    strip: Array,
    gram: Array,
) -> None:
    """Add the lower triangle of the tile times itself, one `strip` of it in cache at a time.

    A block of six lines by one vector stays in registers. It may overhang by less than a vector.
    """
    width, matrix = 1 + len(source.centre) + len(extra.centre), source.matrix
    for start in range(0, len(rows), _STRIP_ROWS):
        stop = min(start + _STRIP_ROWS, len(rows))
        load_tile(source, rows[start:stop], row_factors[start:stop], extra, strip)
        # Memory is idle during the products, so they fetch the next strip as they go.
        coming = rows[stop - 1] * matrix.row_step
        last_coming = coming + _STRIP_ROWS * matrix.row_step
        for left in range(0, width, _LANES):
            for top in range(left, width, 6):
                a = b = c = d = e = f = splat(0.0, _LANES)
                for row in range(unsigned(stop - start)):
                    prefetch(matrix.cells, coming + _FETCHED_PER_STEP * np.int64(row))
                    across = load(strip, np.int64(row) * strip.shape[1] + left, _LANES)
                    a += across * strip[row, unsigned(top)]
                    b += across * strip[row, unsigned(top + 1)]
                    c += across * strip[row, unsigned(top + 2)]
                    d += across * strip[row, unsigned(top + 3)]
                    e += across * strip[row, unsigned(top + 4)]
                    f += across * strip[row, unsigned(top + 5)]
                coming = min(coming + _FETCHED_PER_STEP * _STRIP_ROWS, last_coming)
                lines = a, b, c, d, e, f
                for line in range(6):
                    corner = (top + line) * gram.shape[1] + left
                    store(gram, corner, load(gram, corner, _LANES) + lines[line])


def narrow_gram(
    source: Standardised, rows: Array, row_factors: Array, extra: Standardised, run: Run
) -> Array:
    """What `load_tile` gives times itself. BLAS needs wider matrices to get up to speed."""
    width = 1 + len(source.centre) + len(extra.centre)
    # Rows an odd number of cache lines apart do not compete for the same few sets of the cache.
    padded = ((width // _LANES + 2) | 1) * _LANES
    room = aligned((_STRIP_ROWS + padded, padded), np.float64)
    strip, gram = room[:_STRIP_ROWS], room[_STRIP_ROWS:]
    for part in tiles_of(len(rows), 1, run):
        _add_lower_gram(source, rows[part], row_factors[part], extra, strip, gram)
    lower = gram[:width, :width]
    return np.where(_is_lower(width), lower, lower.T)


@lru_cache(maxsize=4)
def _is_lower(width: int) -> Array:
    return np.tri(width, dtype=bool)
