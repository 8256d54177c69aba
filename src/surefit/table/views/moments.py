"""Weighted means and spreads of columns, from one pass over each shard."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from surefit.core.floats import power_of_two_near
from surefit.runtime.kernel import Array, Strided, kernel, read_only, strided, unsigned
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards, shards_of
from surefit.runtime.simd import convert, load, store
from surefit.table.dataset import Dataset, shared

# Plain sums of squares are trusted within these bounds, and while they lose under four digits.
_LEAST_SQUARE, _MOST_SQUARE, _MOST_CANCELLED = 1e-250, 1e250, 1e4


class Moments(NamedTuple):
    """For each column, over the values that are present. A constant has a spread of exactly 0."""

    weight: Array
    mean: Array
    spread: Array
    has_missing: Array

    @property
    def scale(self) -> Array:
        """What to divide by in order to standardise."""
        return np.where(self.spread > 0, self.spread, 1.0)


@kernel(inline=True)
def _add_four_rows(
    cells: Array, starts: Any, weights: Any, column: int, origin: Any, sums: Array, squares: Array
) -> None:
    """For as many columns as the vector `origin` has lanes."""
    total, square = load(sums, column, origin), load(squares, column, origin)
    for row in range(4):
        offset = convert(load(cells, starts[row] + column, origin), np.float64) - origin
        weighted = offset * weights[row]
        total += weighted
        square += weighted * offset
    store(sums, column, total)
    store(squares, column, square)


@kernel(reorder=True)
def _add_powers(
    matrix: Strided, start: int, weights: Array, origin: Array, sums: Array, squares: Array
) -> None:
    """Weighted sums of each column's offsets from `origin`, over the rows from `start`."""
    n_rows, n_columns = unsigned(len(weights)), unsigned(len(origin))
    if matrix.row_step == 1:
        for column in range(n_columns):
            first, total, square = unsigned(start + matrix.column_step * np.int64(column)), 0.0, 0.0
            for row in range(n_rows):
                offset = matrix.cells[first + row] - origin[column]
                total += weights[row] * offset
                square += weights[row] * offset * offset
            sums[column], squares[column] = total, square
        return
    # Memory serves four distant rows at once faster than one after another. Past the end the last
    # row repeats, without weight.
    last, width, cells = len(weights) - 1, len(origin), matrix.cells
    quarter = last // 4 + 1
    for a in range(quarter):
        b, c, d = a + quarter, a + 2 * quarter, a + 3 * quarter
        of_b, of_c = weights[min(b, last)] * (b <= last), weights[min(c, last)] * (c <= last)
        shares = weights[a], of_b, of_c, weights[min(d, last)] * (d <= last)
        b, c, d = start + min(b, last), start + min(c, last), start + min(d, last)
        starts = (start + a) * width, b * width, c * width, d * width
        for at in range(0, width - 3, 4):
            _add_four_rows(cells, starts, shares, at, load(origin, at, 4), sums, squares)
        for at in range(width - width % 4, width):
            _add_four_rows(cells, starts, shares, at, load(origin, at, 1), sums, squares)


def _of_shard(matrix: Array, cells: Strided, weights: Array, rows: slice) -> Moments:
    """One sweep settles ordinary columns. Those with gaps or extreme values are done again."""
    origin, weights = matrix[rows.start].astype(np.float64), read_only(weights[rows])
    sums, squares = np.zeros((2, len(origin)))
    _add_powers(cells, rows.start, weights, origin, sums, squares)
    weight = np.full(len(origin), weights.sum())
    with np.errstate(all="ignore"):
        offset, square = sums / weight, squares / weight
        variance = square - offset**2
        moments = Moments(weight, origin + offset, np.sqrt(variance), np.zeros(len(origin), bool))
        is_settled = (square > _LEAST_SQUARE) & (square < _MOST_SQUARE)
        is_settled &= square < _MOST_CANCELLED * variance
    if len(flat := np.flatnonzero(square == 0)):
        is_settled[flat] = (matrix[rows, flat] == origin[flat]).all(axis=0)
    if len(others := np.flatnonzero(~is_settled)):
        for whole, part in zip(moments, _with_care(matrix[rows, others], weights), strict=True):
            whole[others] = part
    return moments


def _with_care(block: Array, weights: Array) -> Moments:
    missing = np.isnan(block)
    has_missing = np.asarray(missing.any(axis=0))
    # Measuring from a value of the column, in units of its range, neither cancels nor overflows.
    origin = np.nan_to_num(np.fmax.reduce(block, axis=0)).astype(np.float64)
    unit = power_of_two_near(np.nan_to_num(origin - np.fmin.reduce(block, axis=0)))
    offsets = (block - origin) / unit
    weight = np.full(block.shape[1], weights.sum())
    if has_missing.any():
        weight, offsets[missing] = weights @ ~missing, 0
    divisor = np.where(weight > 0, weight, 1.0)
    mean = weights @ offsets / divisor
    offsets -= mean
    if has_missing.any():
        offsets[missing] = 0
    spread = np.sqrt(weights @ np.square(offsets, out=offsets) / divisor)
    return Moments(weight, origin + mean * unit, spread * unit, has_missing)


def merged_moments(left: Moments, right: Moments) -> Moments:
    weight = left.weight + right.weight
    share = right.weight / np.where(weight > 0, weight, 1.0)
    gap = right.mean - left.mean
    within = np.hypot(left.spread * np.sqrt(1 - share), right.spread * np.sqrt(share))
    spread = np.hypot(within, gap * np.sqrt(share * (1 - share)))
    return Moments(weight, left.mean + gap * share, spread, left.has_missing | right.has_missing)


def column_moments(matrix: Array, weights: Array, run: Run) -> Moments:
    of_shard = partial(_of_shard, matrix, strided(matrix), weights)
    return merge_shards(run, shards_of(*matrix.shape), of_shard, merged_moments)


@summed(merged_moments)
def _of_numbers(data: Dataset, run: Run) -> Moments:
    return column_moments(data.features.numbers, data.weights, run)


@shared
def number_moments(data: Dataset, run: Run) -> Moments:
    return _of_numbers(data, run)
