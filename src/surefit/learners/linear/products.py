"""Kernels that centre and multiply a design matrix where it lies, in either memory order."""

from typing import Any, NamedTuple

import numpy as np

from surefit.runtime.kernel import Array, Strided, kernel, read_only, unsigned
from surefit.runtime.memory import aligned
from surefit.runtime.simd import load, splat, store

ABREAST = 4


class SparseRows(NamedTuple):
    """A CSR matrix as one kernel type."""

    starts: Array
    columns: Array
    values: Array


def sparse_rows(matrix: Any) -> SparseRows:
    starts, columns = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.int32, copy=False)
    return SparseRows(starts, read_only(columns.view(np.uint32)), read_only(matrix.data))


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
def fill_abreast_product(matrix: SparseRows, start: int, by_term: Array, by_row: Array) -> None:
    """by_row = rows from `start` @ by_term, for ABREAST outputs that share each cell's loads."""
    for row in range(len(by_row)):
        totals = splat(0.0, ABREAST)
        for cell in range(matrix.starts[start + row], matrix.starts[start + row + 1]):
            totals += load(by_term, matrix.columns[cell] * ABREAST, ABREAST) * matrix.values[cell]
        store(by_row, row * ABREAST, totals)


@kernel
def add_abreast_sums(matrix: SparseRows, start: int, by_row: Array, by_term: Array) -> None:
    """by_term += (rows from `start`).T @ by_row, likewise."""
    for row in range(len(by_row)):
        factors = load(by_row, row * ABREAST, ABREAST)
        for cell in range(matrix.starts[start + row], matrix.starts[start + row + 1]):
            at = matrix.columns[cell] * ABREAST
            store(by_term, at, load(by_term, at, ABREAST) + factors * matrix.values[cell])


def abreast(lines: Array) -> Array:
    """Up to ABREAST lines as that many columns."""
    columns = aligned((lines.shape[1], ABREAST), np.float64)
    for column, line in zip(columns.T, lines, strict=False):
        column[:] = line
    return columns


@kernel
def add_sparse_round_trip(
    matrix: SparseRows, start: int, weights: Array, coefficients: Array, scores: Array, sums: Array
) -> None:
    """`add_sparse_product`, then scores *= weights, then `add_sparse_sums` of those."""
    for row in range(len(scores)):
        cells = range(matrix.starts[start + row], matrix.starts[start + row + 1])
        score = scores[row]
        for cell in cells:
            score += matrix.values[cell] * coefficients[matrix.columns[cell]]
        scores[row] = score = score * weights[row]
        for cell in cells:
            sums[matrix.columns[cell]] += matrix.values[cell] * score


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
