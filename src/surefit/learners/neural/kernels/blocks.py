"""Blocks of 64 × 64 cells, each a flat float32 array. A line of a block is one vector."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.memory import LINE_BYTES, aligned
from surefit.runtime.simd import load, select, splat, store

SIDE = 64
BLOCK = SIDE * SIDE
CACHE_LINE = LINE_BYTES // np.float32().itemsize
_LANES = np.arange(SIDE, dtype=np.float32)


def aligned_copy(array: Array) -> Array:
    copy = aligned(array.shape, array.dtype, np.empty)
    copy[:] = array
    return copy


@kernel(inline=True)
def zeros() -> Any:
    return splat(np.float32(0), SIDE)


@kernel(inline=True)
def line_of(block: Array, line: int) -> Any:
    return load(block, line * SIDE, SIDE)


@kernel(inline=True)
def set_line(block: Array, line: int, vector: Any) -> None:
    store(block, line * SIDE, vector)


@kernel(inline=True)
def add_to_lines(block: Array, n_lines: int, vector: Any) -> None:
    for line in range(n_lines):
        set_line(block, line, line_of(block, line) + vector)


@kernel(inline=True)
def sum_of_lines(arrays: Array, count: int, line: int) -> Any:
    """The sum of one line from each of the first `count` arrays."""
    sums = zeros()
    for position in range(count):
        sums += line_of(arrays[position], line)
    return sums


@kernel(inline=True)
def first_lanes(vector: Any, count: int) -> Any:
    return select(line_of(_LANES, 0) < count, vector, 0)


@kernel(inline=True)
def cell_of(row: int, unit: int) -> Any:
    """Where a unit lies in the block of its strip, which is `unit // SIDE`."""
    return unsigned(row * SIDE + unit % SIDE)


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
