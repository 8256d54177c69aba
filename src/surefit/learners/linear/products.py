"""Kernels that centre and multiply a design matrix where it lies, in either memory order."""

from typing import Any, NamedTuple

import numpy as np

from surefit.runtime.kernel import Array, Strided, kernel, read_only, unsigned
from surefit.runtime.simd import convert, load, prefetch, splat, store

STRIP_ROWS, LANES = 64, 8
_FETCHED_PER_STEP = 3


class SparseRows(NamedTuple):
    """A CSR matrix as one kernel type."""

    starts: Array
    columns: Array
    values: Array


def sparse_rows(matrix: Any) -> SparseRows:
    starts, columns = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.int32, copy=False)
    return SparseRows(starts, read_only(columns.view(np.uint32)), read_only(matrix.data))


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
    for column in range(len(source.centre)):
        middle, factor = source.centre[column], source.factors[column]
        for place in range(unsigned(len(rows))):
            offset = cells[unsigned(rows[place] * row_step + column * column_step)] - middle
            tile[place, unsigned(first_column + column)] = offset * factor * row_factors[place]


@kernel
def load_tile(
    source: Standardised, rows: Array, row_factors: Array, extra: Standardised, tile: Array
) -> None:
    """Write these rows' dense terms and `extra` columns into `tile`, each times its factor."""
    n_columns = len(source.centre)
    is_by_row = source.matrix.row_step != 1 and n_columns >= LANES
    for place in range(len(rows)):
        first_cell, factor = rows[place] * n_columns, row_factors[place]
        tile[place, 0] = source.constant * factor
        for column in range(0, n_columns * is_by_row, LANES):
            # The last vector overlaps the one before it.
            at = min(column, n_columns - LANES)
            values = convert(load(source.matrix.cells, first_cell + at, LANES), np.float64)
            terms = (values - load(source.centre, at, LANES)) * load(source.factors, at, LANES)
            store(tile, place * tile.shape[1] + 1 + at, terms * factor)
    for start in range(0, len(rows), STRIP_ROWS):
        strip = slice(start, start + STRIP_ROWS)
        if not is_by_row:
            _load_by_column(source, rows[strip], row_factors[strip], np.int64(1), tile[strip])
        _load_by_column(extra, rows[strip], row_factors[strip], 1 + n_columns, tile[strip])


@kernel
def add_narrow_gram(
    source: Standardised,
    rows: Array,
    row_factors: Array,
    extra: Standardised,
    strip: Array,
    gram: Array,
) -> None:
    """Add what `load_tile` gives times itself, a strip in cache at a time.

    The lower triangle is summed in blocks of six lines by LANES, which stay in registers and may
    overhang by less than LANES. BLAS needs wider matrices to get up to speed.
    """
    width, matrix = 1 + len(source.centre) + len(extra.centre), source.matrix
    for start in range(0, len(rows), STRIP_ROWS):
        stop = min(start + STRIP_ROWS, len(rows))
        load_tile(source, rows[start:stop], row_factors[start:stop], extra, strip)
        # Memory is idle during the products, so they fetch the next strip as they go.
        coming = rows[stop - 1] * matrix.row_step
        last_coming = coming + STRIP_ROWS * matrix.row_step
        for left in range(0, width, LANES):
            for top in range(left, width, 6):
                a = b = c = d = e = f = splat(0.0, LANES)
                for row in range(unsigned(stop - start)):
                    prefetch(matrix.cells, coming + _FETCHED_PER_STEP * np.int64(row))
                    across = load(strip, np.int64(row) * strip.shape[1] + left, LANES)
                    a += across * strip[row, unsigned(top)]
                    b += across * strip[row, unsigned(top + 1)]
                    c += across * strip[row, unsigned(top + 2)]
                    d += across * strip[row, unsigned(top + 3)]
                    e += across * strip[row, unsigned(top + 4)]
                    f += across * strip[row, unsigned(top + 5)]
                coming = min(coming + _FETCHED_PER_STEP * STRIP_ROWS, last_coming)
                lines = a, b, c, d, e, f
                for line in range(6):
                    corner = (top + line) * gram.shape[1] + left
                    store(gram, corner, load(gram, corner, LANES) + lines[line])
    for line in range(width):
        for column in range(line):
            gram[column, line] = gram[line, column]


@kernel(inline=True)
def _four_starts(first: int, last: int, step: int, offset: int) -> tuple[int, int, int, int]:
    """Where four rows begin among the cells. Past the `last`, that one repeats."""
    return (
        unsigned(offset + step * first),
        unsigned(offset + step * min(first + 1, last)),
        unsigned(offset + step * min(first + 2, last)),
        unsigned(offset + step * min(first + 3, last)),
    )


@kernel(inline=True)
def _four_factors(factors: Array, first: int) -> tuple[float, float, float, float]:
    """Past the end they are 0."""
    return (
        factors[first],
        factors[first + 1] if first + 1 < len(factors) else 0.0,
        factors[first + 2] if first + 2 < len(factors) else 0.0,
        factors[first + 3] if first + 3 < len(factors) else 0.0,
    )


@kernel(reorder=True)
def add_dense_product(
    matrix: Strided, start: int, centre: Array, coefficients: Array, scores: Array
) -> None:
    """scores += (rows from `start` - centre) @ coefficients"""
    cells, n_rows, n_columns = matrix.cells, len(scores), len(centre)
    if matrix.row_step == 1:
        for column in range(n_columns):
            first = unsigned(start + column * matrix.column_step)
            middle, coefficient = centre[column], coefficients[column]
            for row in range(unsigned(n_rows)):
                scores[row] += (cells[first + row] - middle) * coefficient
        return
    # Four rows at a time share the loads of the coefficients, and hide each other's latency.
    for top in range(0, n_rows, 4):
        a, b, c, d = _four_starts(top, n_rows - 1, n_columns, start * n_columns)
        of_a = of_b = of_c = of_d = 0.0
        for at in range(unsigned(n_columns)):
            of_a += (cells[a + at] - centre[at]) * coefficients[at]
            of_b += (cells[b + at] - centre[at]) * coefficients[at]
            of_c += (cells[c + at] - centre[at]) * coefficients[at]
            of_d += (cells[d + at] - centre[at]) * coefficients[at]
        totals = of_a, of_b, of_c, of_d
        for lane in range(min(4, n_rows - top)):
            scores[top + lane] += totals[lane]


@kernel(reorder=True)
def add_dense_sums(matrix: Strided, start: int, centre: Array, factors: Array, sums: Array) -> None:
    """sums += factors @ (rows from `start` - centre)"""
    cells, n_rows, n_columns = matrix.cells, len(factors), len(centre)
    if matrix.row_step == 1:
        for column in range(n_columns):
            first, total = unsigned(start + column * matrix.column_step), 0.0
            for row in range(unsigned(n_rows)):
                total += (cells[first + row] - centre[column]) * factors[row]
            sums[column] += total
        return
    for top in range(0, n_rows, 4):
        a, b, c, d = _four_starts(top, n_rows - 1, n_columns, start * n_columns)
        of_a, of_b, of_c, of_d = _four_factors(factors, top)
        for at in range(unsigned(n_columns)):
            middle = centre[at]
            upper = (cells[a + at] - middle) * of_a + (cells[b + at] - middle) * of_b
            sums[at] += upper + (cells[c + at] - middle) * of_c + (cells[d + at] - middle) * of_d


@kernel(reorder=True)
def fill_wide_product(tile: Array, solution: Array, scores: Array) -> None:
    """scores = solution @ tile.T, for few outputs: BLAS would mostly be repacking the tile."""
    n_rows, n_outputs = len(tile), len(solution)
    for top in range(0, n_rows, 4):
        a, b, c, d = _four_starts(top, n_rows - 1, 1, 0)
        for output in range(0, n_outputs, 2):
            one, two = unsigned(output), unsigned(min(output + 1, n_outputs - 1))
            a1 = b1 = c1 = d1 = a2 = b2 = c2 = d2 = 0.0
            for at in range(unsigned(tile.shape[1])):
                first, second = solution[one, at], solution[two, at]
                a1, a2 = a1 + tile[a, at] * first, a2 + tile[a, at] * second
                b1, b2 = b1 + tile[b, at] * first, b2 + tile[b, at] * second
                c1, c2 = c1 + tile[c, at] * first, c2 + tile[c, at] * second
                d1, d2 = d1 + tile[d, at] * first, d2 + tile[d, at] * second
            scores[one, a], scores[one, b], scores[one, c], scores[one, d] = a1, b1, c1, d1
            scores[two, a], scores[two, b], scores[two, c], scores[two, d] = a2, b2, c2, d2


@kernel(reorder=True)
def add_wide_sums(tile: Array, factors: Array, sums: Array) -> None:
    """sums += factors @ tile, likewise."""
    n_rows = len(tile)
    for top in range(0, n_rows, 4):
        a, b, c, d = _four_starts(top, n_rows - 1, 1, 0)
        for output in range(len(factors)):
            of_a, of_b, of_c, of_d = _four_factors(factors[output], top)
            for at in range(unsigned(tile.shape[1])):
                upper = sums[output, at] + tile[a, at] * of_a + tile[b, at] * of_b
                sums[output, at] = upper + tile[c, at] * of_c + tile[d, at] * of_d


@kernel
def add_sparse_product(matrix: SparseRows, start: int, coefficients: Array, scores: Array) -> None:
    """scores += rows from `start` @ coefficients"""
    for row in range(len(scores)):
        total = 0.0
        for cell in range(matrix.starts[start + row], matrix.starts[start + row + 1]):
            total += matrix.values[cell] * coefficients[matrix.columns[cell]]
        scores[row] += total


@kernel
def add_sparse_sums(matrix: SparseRows, start: int, factors: Array, sums: Array) -> None:
    """sums += factors @ rows from `start`"""
    for row in range(len(factors)):
        factor = factors[row]
        for cell in range(matrix.starts[start + row], matrix.starts[start + row + 1]):
            sums[matrix.columns[cell]] += matrix.values[cell] * factor


@kernel
def add_sparse_gram(
    matrix: SparseRows, rows: Array, row_factors: Array, tile: Array, cross: Array, half: Array
) -> None:
    """Add the scaled sparse rows' products with `tile` to `cross`, and with themselves to `half`.

    `half` plus its transpose is their Gram matrix.
    """
    for position in range(len(rows)):
        factor, stop = row_factors[position], matrix.starts[rows[position] + 1]
        for cell in range(matrix.starts[rows[position]], stop):
            column, value = matrix.columns[cell], matrix.values[cell] * factor
            for other in range(unsigned(tile.shape[1])):
                cross[column, other] += value * tile[position, other]
            half[column, column] += 0.5 * value * value
            for later in range(cell + unsigned(1), stop):
                half[column, matrix.columns[later]] += value * factor * matrix.values[later]
