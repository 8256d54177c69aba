"""Products of 64 × 64 blocks that skip zeros.

Most of a ReLU network's activations and derivatives are zero, and so are most one-hot inputs. One
64-bit mask for each line of a block says which of its cells are not, and a product visits only
those. Each visit adds a multiple of one line of the other block, which fits in the first-level
cache, to 64 sums in registers. Sums run in a fixed order, whichever thread takes them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from surefit.learners.neural.kernels.blocks import BLOCK, CACHE_LINE, SIDE, line_of, set_line, zeros
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.simd import bits_of, count_bits, load, prefetch, prefetch_to_write, store

_HALF = SIDE // 2
# Beginning and ending a line takes as long as this many visits.
_VISITS_PER_LINE = 6


@intrinsic
def _interleaved(_: Any, first: Any, second: Any) -> Any:
    """A lane from each vector in turn, as two vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = first.lanes
        order = [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]
        picks = map(ir.VectorType(ir.IntType(32), lanes), (order[:lanes], order[lanes:]))
        halves = [builder.shuffle_vector(*values, pick) for pick in picks]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(first, 2)(first, second), emit


@kernel(inline=True)
def mask_of(vector: Any) -> Any:
    """A bit for each cell that is not zero."""
    return ~bits_of(vector == 0)


@kernel
def mark_rows(block: Array, n_rows: int, masks: Array) -> None:
    for row in range(n_rows):
        masks[row] = mask_of(line_of(block, row))
    for row in range(n_rows, SIDE):
        masks[row] = 0


@kernel
def mark_columns(row_masks: Array, masks: Array) -> None:
    """Transpose a square of bits, by swapping ever smaller corners between pairs of rows."""
    upper, lower = load(row_masks, 0, _HALF), load(row_masks, _HALF, _HALF)
    span, low_halves = unsigned(_HALF), unsigned(0xFFFFFFFF)
    while span:
        high_halves = ~low_halves
        new_upper = (upper & low_halves) | ((lower << span) & high_halves)
        new_lower = ((upper >> span) & low_halves) | (lower & high_halves)
        # This pairs the rows that are half as far apart. Six times restore their order.
        upper, lower = _interleaved(new_upper, new_lower)
        span >>= unsigned(1)
        low_halves ^= low_halves << span
    store(masks, 0, upper)
    store(masks, _HALF, lower)


@kernel(inline=True)
def count_visits(masks: Array, n_lines: int) -> int:
    """What a product costs with these masks."""
    count = _VISITS_PER_LINE * n_lines
    for line in range(unsigned(n_lines)):
        count += count_bits(masks[line])
    return count


@kernel(inline=True)
def add_multiples(
    sums: Any, factors: Array, first: int, step: int, mask: Any, vectors: Array
) -> Any:
    """`sums` plus each line of `vectors` in `mask`, times `factors[first + line * step]`."""
    while mask:
        line = trailing_zeros(mask)
        mask &= mask - unsigned(1)
        sums += line_of(vectors, line) * factors[unsigned(first) + line * unsigned(step)]
    return sums


@kernel
def multiply(
    factors: Array, row_masks: Array, n_rows: int, vectors: Array, result: Array, accumulates: bool
) -> None:
    """The first `n_rows` of `factors @ vectors`."""
    for row in range(n_rows):
        # Callers take their blocks in the order of memory, so the next one is worth fetching.
        for cell in range(0, SIDE, CACHE_LINE):
            prefetch(vectors, BLOCK + row * SIDE + cell)
        sums = line_of(result, row) if accumulates else zeros()
        set_line(result, row, add_multiples(sums, factors, row * SIDE, 1, row_masks[row], vectors))


@kernel
def multiply_transposed(
    factors: Array,
    column_masks: Array,
    n_lines: int,
    vectors: Array,
    result: Array,
    accumulates: bool,
    written_soon: Array,
) -> None:
    """The first `n_lines` of `factors.T @ vectors`.

    Meanwhile it takes the block `written_soon` from the caches of the other cores.
    """
    for line in range(n_lines):
        for cell in range(0, SIDE, CACHE_LINE):
            prefetch(vectors, BLOCK + line * SIDE + cell)
            prefetch(factors, BLOCK + line * SIDE + cell)
            prefetch_to_write(written_soon, line * SIDE + cell)
        sums = line_of(result, line) if accumulates else zeros()
        sums = add_multiples(sums, factors, line, SIDE, column_masks[line], vectors)
        set_line(result, line, sums)
