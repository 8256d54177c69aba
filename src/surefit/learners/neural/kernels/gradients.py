"""The gradient of one block of weights: the values below it, times the derivatives above it."""

from typing import Any

from surefit.learners.neural.kernels.blocks import BLOCK, SIDE, line_of, set_line, transpose
from surefit.learners.neural.kernels.network import USUAL
from surefit.learners.neural.kernels.products import count_visits, multiply_transposed
from surefit.learners.neural.kernels.workspace import OF_COLUMNS, Signals
from surefit.runtime.kernel import Array, kernel

# Transposing a block takes as long as this many visits of a product.
_VISITS_TO_TRANSPOSE = 250


@kernel
def sum_gradient(
    link: Any,
    values: Signals,
    deltas: Signals,
    n_tiles: int,
    scratch: Array,
    written_soon: tuple[Array, Array],
) -> None:
    """Leave the gradient of the block that `link` describes in the first of two blocks of scratch.

    A product skips the zeros of its left side only. If the right side has enough more of them, the
    two change places and the result is transposed. Either way it has the same bits.
    """
    left, left_masks = values.blocks[link.source], values.masks[link.source]
    right, right_masks = deltas.blocks[link.strip], deltas.masks[link.strip]
    if link.lies_by_unit:
        left, left_masks, right, right_masks = right, right_masks, left, left_masks
    straight = count_visits(left_masks[0, OF_COLUMNS], link.n_lines)
    turned = count_visits(right_masks[0, OF_COLUMNS], SIDE)
    is_turned = (straight - turned) * n_tiles > _VISITS_TO_TRANSPOSE
    product, n_lines = scratch, link.n_lines
    if is_turned:
        left, left_masks, right, product, n_lines = right, right_masks, left, scratch[BLOCK:], SIDE
    for tile in range(n_tiles):
        masks, soon = left_masks[tile, OF_COLUMNS], written_soon[tile % 2]
        multiply_transposed(left[tile], masks, n_lines, right[tile], product, tile > 0, soon)
    if is_turned:
        transpose(product, scratch)


@kernel(inline=True)
def add_usual_values(input_units: Array, summed_deltas: Any, gradients: Array) -> None:
    """Add what a strip of inputs left out of the gradient by travelling without them."""
    for line in range(SIDE):
        usual = input_units[USUAL * SIDE + line]
        if usual:
            set_line(gradients, line, line_of(gradients, line) + summed_deltas * usual)
