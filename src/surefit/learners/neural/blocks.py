"""Products of 64 × 64 blocks that skip zeros.

Most of a ReLU network's activations and derivatives are zero, and so are most one-hot inputs. One
64-bit mask for each line of a block says which of its cells are not, and a product visits only
those. Each visit adds a multiple of one line of the other block, which fits in the first-level
cache, to 64 sums in registers. Sums run in a fixed order, whichever thread takes them.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.simd import load, prefetch, splat, store

SIDE = 64
BLOCK = SIDE * SIDE
_CACHE_LINE = 16
# Beginning and ending a line takes as long as this many visits.
_VISITS_PER_LINE = 6


def aligned(*shape: int, make: Any = np.zeros) -> Array:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = make(size + _CACHE_LINE, np.float32)
    start = -spare.ctypes.data // 4 % _CACHE_LINE
    return np.asarray(spare[start : start + size]).reshape(shape)


@intrinsic
def bits_of(_: Any, mask: Any) -> Any:
    """A vector's mask of up to 64 lanes as a number, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.uint64(mask), emit


@intrinsic
def _count_bits(_: Any, mask: Any) -> Any:
    return types.int64(mask), lambda _, builder, __, values: builder.ctpop(values[0])


@kernel(inline=True)
def zeros() -> Any:
    return splat(np.float32(0), SIDE)


@kernel(inline=True)
def line_of(block: Array, line: int) -> Any:
    return load(block, line * SIDE, SIDE)


@kernel(inline=True)
def set_line(block: Array, line: int, vector: Any) -> None:
    store(block, line * SIDE, vector)


@kernel
def mark_rows(block: Array, n_rows: int, masks: Array) -> None:
    """Set `masks[row]` to the cells of that row which are not zero."""
    for row in range(n_rows):
        masks[row] = ~bits_of(line_of(block, row) == 0)


@kernel
def mark_columns(row_masks: Array, n_rows: int, masks: Array) -> None:
    """Transpose a square of bits, by swapping ever smaller corners."""
    for row in range(SIDE):
        masks[row] = row_masks[row] if row < n_rows else unsigned(0)
    span, low_halves = unsigned(32), unsigned(0xFFFFFFFF)
    while span:
        upper = unsigned(0)
        while upper < unsigned(SIDE):
            lower = upper | span
            differing = ((masks[upper] >> span) ^ masks[lower]) & low_halves
            masks[upper] ^= differing << span
            masks[lower] ^= differing
            upper = (lower + unsigned(1)) & ~span
        span >>= unsigned(1)
        low_halves ^= low_halves << span


@kernel(inline=True)
def count_visits(masks: Array, n_lines: int) -> int:
    """What `multiply` costs with these masks."""
    count = _VISITS_PER_LINE * n_lines
    for line in range(unsigned(n_lines)):
        count += _count_bits(masks[line])
    return count


@kernel
def multiply(
    factors: Array,
    masks: Array,
    by_column: bool,
    n_lines: int,
    vectors: Array,
    result: Array,
    accumulates: bool,
) -> None:
    """The first `n_lines` of `factors @ vectors`, or `by_column` of `factors.T @ vectors`.

    `masks` are those of the factors' rows, or of their columns.
    """
    line_step, cell_step = (1, SIDE) if by_column else (SIDE, 1)
    for line in range(n_lines):
        # Callers take their blocks in the order of memory, so the next one is worth fetching.
        for part in range(0, SIDE, _CACHE_LINE):
            prefetch(vectors, BLOCK + line * SIDE + part)
            if by_column:
                prefetch(factors, BLOCK + line * SIDE + part)
        sums = line_of(result, line) if accumulates else zeros()
        first, pending = unsigned(line * line_step), masks[line]
        while pending:
            cell = trailing_zeros(pending)
            pending &= pending - unsigned(1)
            sums += line_of(vectors, cell) * factors[first + cell * unsigned(cell_step)]
        set_line(result, line, sums)


@intrinsic
def _transposed_square(_: Any, rows: Any) -> Any:
    """A tuple of eight vectors of eight lanes, with rows and columns exchanged."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        for span in (4, 2, 1):
            # Each pair of rows `span` apart swaps its off-diagonal runs of `span` lanes.
            upper = [lane + (8 - span) * bool(lane & span) for lane in range(8)]
            picks = [
                ir.VectorType(ir.IntType(32), 8)([lane + shift for lane in upper])
                for shift in (0, span)
            ]
            vectors = [
                builder.shuffle_vector(
                    vectors[row & ~span], vectors[row | span], picks[bool(row & span)]
                )
                for row in range(8)
            ]
        return context.make_tuple(builder, rows, vectors)

    return rows(rows), emit


@kernel
def transpose(block: Array, result: Array) -> None:
    for column in range(0, SIDE, 8):
        for row in range(0, SIDE, 8):
            at = row * SIDE + column
            square = (
                load(block, at, 8),
                load(block, at + SIDE, 8),
                load(block, at + 2 * SIDE, 8),
                load(block, at + 3 * SIDE, 8),
                load(block, at + 4 * SIDE, 8),
                load(block, at + 5 * SIDE, 8),
                load(block, at + 6 * SIDE, 8),
                load(block, at + 7 * SIDE, 8),
            )
            for line, vector in enumerate(_transposed_square(square)):
                store(result, (column + line) * SIDE + row, vector)
