"""The compiled loops behind kernel matrices.

Every kernel function is link(x · z + offset of x + offset of z), on suitably scaled points. A
cache line's worth of columns is turned on its side into a panel, so that one vector holds one
term of them all. A strip is the kernel values of many rows against that panel. A value does not
depend on its neighbours, so any division of the work gives the same bits.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from surefit.learners.svm.rows import Rows
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import exp
from surefit.runtime.memory import LINE_BYTES
from surefit.runtime.simd import convert, load, splat, store

POWER, EXPONENTIAL, TANH = range(3)
# Rows multiplied at once: their sums and the panel's vector just fill sixteen 256-bit registers.
ROWS_AT_ONCE = 6
# Smaller kernel values count for nothing, and their products would be slow subnormal numbers.
_LOWEST_EXPONENT = -50


class Link(NamedTuple):
    kind: int
    degree: int
    # Take -|x - z|² / 2 of the dense terms in place of x · z. It is accurate far from the origin.
    by_differences: bool


class Points(NamedTuple):
    rows: Rows
    offsets: Array


class Mixtures(NamedTuple):
    """Weighted sums of a strip's rows, in CSR form: one for each output."""

    starts: Array
    positions: Array
    weights: Array


def zero_line(array: Array) -> Any:
    """A vector of zeros of the array's type, as long as a cache line. For kernels only."""
    raise TypeError("zero_line has a meaning only inside a kernel.")


@overload(zero_line, jit_options={"forceinline": True, "_nrt": False})
def _zero_line_in_kernels(array: Any) -> Any:
    zero = np.dtype(array.dtype.name).type(0)
    lanes = LINE_BYTES // zero.itemsize

    def zeros(array: Any) -> Any:
        return splat(zero, lanes)

    return zeros


@kernel
def fill_block(
    link: Link,
    points: Points,
    rows: Array,
    columns: Array,
    panel: Array,
    strip: Array,
    block: Array,
    slots: Array,
    first_column: int,
) -> None:
    """Write each row's values to `block[slot, first_column:]`, in whole cache lines."""
    lanes, line = panel.shape[1], zero_line(panel)
    for first in range(0, len(columns), lanes):
        _fill_strip(link, points, rows, points, columns[first : first + lanes], panel, strip)
        for position in range(len(rows)):
            start = slots[position] * block.shape[1] + first_column + first
            store(block, start, load(strip, position * lanes, line))


@kernel
def add_mixtures(
    link: Link,
    points: Points,
    rows: Array,
    mixtures: Mixtures,
    others: Points,
    columns: Array,
    panel: Array,
    strip: Array,
    lane_sums: Array,
    sums: Array,
) -> None:
    """Add the mixtures of the rows' values to `sums` (columns, outputs), in double precision."""
    lanes, line = panel.shape[1], zero_line(panel)
    starts, positions, weights = mixtures
    for first in range(0, len(columns), lanes):
        in_panel = columns[first : first + lanes]
        _fill_strip(link, points, rows, others, in_panel, panel, strip)
        for output in range(len(starts) - 1):
            mixed = convert(line, np.float64)
            for entry in range(unsigned(starts[output]), unsigned(starts[output + 1])):
                values = load(strip, positions[entry] * lanes, line)
                mixed += convert(values, np.float64) * weights[entry]
            store(lane_sums, 0, mixed)
            for lane in range(len(in_panel)):
                sums[first + lane, output] += lane_sums[lane]


@kernel
def fill_lone_row(link: Link, panels: Array, dense: Array, offset: Array, values: Array) -> None:
    """One point against ready-made `panels`: in a panel of its own it would fill only one lane."""
    lanes, line = panels.shape[2], zero_line(panels)
    for number in range(len(panels)):
        panel, products = panels[number], line
        for term in range(unsigned(len(dense))):
            columns = load(panel, np.int64(term) * lanes, line)
            products = _add_term(products, columns, dense[term], link.by_differences)
        products *= -0.5 if link.by_differences else 1.0
        products += load(panel, len(dense) * lanes, line) + offset[0]
        store(values, number * lanes, _apply(link, products, line))


@kernel
def _fill_strip(
    link: Link,
    points: Points,
    rows: Array,
    others: Points,
    columns: Array,
    panel: Array,
    strip: Array,
) -> None:
    """`panel` has a row for each term and a last one for offsets. Its sparse part is left zero."""
    line, lanes, n_dense = zero_line(panel), panel.shape[1], points.rows.dense.shape[1]
    _pack(others, columns, panel)
    column_offsets = load(panel, (len(panel) - 1) * lanes, line)
    starts, terms, values = points.rows.starts, points.rows.terms, points.rows.values
    for first in range(0, len(rows), ROWS_AT_ONCE):
        if link.by_differences:
            _multiply_dense(points.rows.dense, rows, first, panel, strip, True)
        else:
            _multiply_dense(points.rows.dense, rows, first, panel, strip, False)
        for position in range(unsigned(first), unsigned(min(first + ROWS_AT_ONCE, len(rows)))):
            row, start = unsigned(rows[position]), np.int64(position) * lanes
            products = load(strip, start, line) * (-0.5 if link.by_differences else 1.0)
            if len(values):
                for entry in range(unsigned(starts[row]), unsigned(starts[row + unsigned(1)])):
                    products += load(panel, (n_dense + terms[entry]) * lanes, line) * values[entry]
            store(strip, start, products + (column_offsets + points.offsets[row]))
    # The link is a long chain of operations. In a loop of its own, several rows' chains overlap.
    for start in range(0, len(rows) * lanes, lanes):
        store(strip, start, _apply(link, load(strip, start, line), line))
    for lane in range(len(columns)):
        column = columns[lane]
        for entry in range(others.rows.starts[column], others.rows.starts[column + 1]):
            panel[n_dense + others.rows.terms[entry], lane] = 0


@kernel(inline=True)
def _pack(points: Points, columns: Array, panel: Array) -> None:
    rows = points.rows
    for lane in range(unsigned(len(columns))):
        column = columns[lane]
        dense = rows.dense[column]
        for term in range(unsigned(len(dense))):
            panel[term, lane] = dense[term]
        for entry in range(rows.starts[column], rows.starts[column + 1]):
            panel[len(dense) + rows.terms[entry], lane] = rows.values[entry]
        panel[len(panel) - 1, lane] = points.offsets[column]


@kernel(inline=True)
def _multiply_dense(
    dense: Array, rows: Array, first: int, panel: Array, strip: Array, by_differences: bool
) -> None:
    """Six rows times the panel. Past the end the last row repeats, into the strip's spare room."""
    last, lanes = len(rows) - 1, panel.shape[1]
    row0, row1 = dense[rows[first]], dense[rows[min(first + 1, last)]]
    row2, row3 = dense[rows[min(first + 2, last)]], dense[rows[min(first + 3, last)]]
    row4, row5 = dense[rows[min(first + 4, last)]], dense[rows[min(first + 5, last)]]
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = zero_line(panel)
    for term in range(unsigned(len(row0))):
        columns = load(panel, np.int64(term) * lanes, sum0)
        sum0 = _add_term(sum0, columns, row0[term], by_differences)
        sum1 = _add_term(sum1, columns, row1[term], by_differences)
        sum2 = _add_term(sum2, columns, row2[term], by_differences)
        sum3 = _add_term(sum3, columns, row3[term], by_differences)
        sum4 = _add_term(sum4, columns, row4[term], by_differences)
        sum5 = _add_term(sum5, columns, row5[term], by_differences)
    store(strip, first * lanes, sum0)
    store(strip, (first + 1) * lanes, sum1)
    store(strip, (first + 2) * lanes, sum2)
    store(strip, (first + 3) * lanes, sum3)
    store(strip, (first + 4) * lanes, sum4)
    store(strip, (first + 5) * lanes, sum5)


@kernel(inline=True)
def _add_term(sums: Any, columns: Any, value: float, by_differences: bool) -> Any:
    if by_differences:
        differences = columns - value
        return sums + differences * differences
    return sums + columns * value


@kernel(inline=True)
def _apply(link: Link, products: Any, zeros: Any) -> Any:
    if link.kind == EXPONENTIAL:
        return exp(max(products, _LOWEST_EXPONENT))
    if link.kind == TANH:
        return 1 - 2 / (exp(products + products) + 1)
    power = zeros + 1
    for _ in range(link.degree):
        power *= products
    return power


@kernel
def gather(
    matrix: Array, rows: Array, columns: Array, block: Array, slots: Array, first_column: int
) -> None:
    for position in range(len(rows)):
        source, copy = matrix[rows[position]], block[slots[position], first_column:]
        for column in range(unsigned(len(columns))):
            copy[column] = source[unsigned(columns[column])]


@kernel
def add_gathered(matrix: Array, rows: Array, weights: Array, columns: Array, sums: Array) -> None:
    for position in range(len(rows)):
        source, weight = matrix[rows[position]], weights[position]
        for column in range(unsigned(len(columns))):
            sums[column] += weight * source[unsigned(columns[column])]


@kernel
def add_rows(matrix: Array, rows: Array, weights: Array, first_column: int, sums: Array) -> None:
    """Add weighted rows of a matrix, four at a time so that memory has several streams to serve."""
    last = len(rows) - 1
    for first in range(0, len(rows), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        row0, weight0 = matrix[rows[first], first_column:], weights[first]
        row1, weight1 = matrix[rows[second], first_column:], weights[second] * (second > first)
        row2, weight2 = matrix[rows[third], first_column:], weights[third] * (third > second)
        row3, weight3 = matrix[rows[fourth], first_column:], weights[fourth] * (fourth > third)
        for column in range(unsigned(len(sums))):
            sums[column] += (weight0 * row0[column] + weight1 * row1[column]) + (
                weight2 * row2[column] + weight3 * row3[column]
            )
