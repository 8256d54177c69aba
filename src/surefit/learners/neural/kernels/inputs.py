"""Rows on their way into a network: numbers, their knots, embeddings and sparse terms."""

from typing import Any, NamedTuple

import numpy as np

from surefit.learners.neural.kernels.blocks import (
    CACHE_LINE,
    SIDE,
    cell_of,
    first_lanes,
    line_of,
    set_line,
    zeros,
)
from surefit.learners.neural.kernels.network import USUAL, Network
from surefit.learners.neural.kernels.products import trailing_zeros
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.simd import bits_of, load, prefetch

KNOT_SLOTS = 32
# Knots are weaker inputs than numbers, so that the broad shape is learned before the detail.
_KNOT_TOTAL = 0.4
# Rows are shuffled, so each is asked for this early. The processor foresees the rest of a long one.
_ROWS_AHEAD, _CELLS_AHEAD = 8, 3 * SIDE


class Inputs(NamedTuple):
    """Rows as kernels take them.

    dense: the scaled terms row by row, and then a line of slack for vectors that read past the end.
    knots, knotted, knot_starts: each knotted term's knots, its position among the dense terms, and
        its first input.
    starts, terms, amounts: the sparse terms in CSR form; empty if there are none.
    """

    dense: Array
    n_dense: int
    knots: Array
    knotted: Array
    knot_starts: Array
    starts: Array
    terms: Array
    amounts: Array

    @property
    def matrix(self) -> Array:
        """The dense terms, as (rows, terms)."""
        return self.dense[:-SIDE].reshape(-1, self.n_dense)


@kernel
def gather(network: Network, inputs: Inputs, rows: Array, blocks: Array, tile: int) -> None:
    """Fill the tile's blocks of layer 0."""
    n_strips = network.layers[0].n_strips
    for place in range(len(rows)):
        row, later_row = rows[place], rows[min(place + _ROWS_AHEAD, len(rows) - 1)]
        for cell in range(0, min(n_strips * SIDE + 1, _CELLS_AHEAD), CACHE_LINE):
            prefetch(inputs.dense, later_row * inputs.n_dense + cell)
        dense = inputs.dense[row * inputs.n_dense :]
        for strip in range(n_strips):
            n_terms = inputs.n_dense - strip * SIDE
            values = first_lanes(line_of(dense, strip), n_terms) if n_terms > 0 else zeros()
            set_line(blocks[strip, tile], place, values - line_of(network.units[strip], USUAL))
        for number in range(len(inputs.knotted)):
            first, stop = inputs.knot_starts[number], inputs.knot_starts[number + 1]
            left, share = _locate(dense[inputs.knotted[number]], inputs.knots[number], stop - first)
            _set_input(blocks, tile, place, first + left, _KNOT_TOTAL * (1 - share))
            _set_input(blocks, tile, place, first + left + 1, _KNOT_TOTAL * share)
        if len(network.level_inputs):
            for entry in range(inputs.starts[row], inputs.starts[row + 1]):
                level, size = inputs.terms[entry], network.embedding_size
                if level < len(network.level_inputs):
                    first, start = network.level_inputs[level], network.embeddings_at + level * size
                    for cell in range(size):
                        value = np.float64(network.parameters[start + cell])
                        _set_input(blocks, tile, place, first + cell, value)


@kernel(inline=True)
def _locate(value: float, knots: Array, n_knots: int) -> tuple[int, float]:
    """The knot to the left of a value, and the share of the way from it to the next."""
    n_below: Any = np.int64(trailing_zeros(~bits_of(load(knots, 0, KNOT_SLOTS) <= value)))
    left = max(0, min(n_below, n_knots - 1) - 1)
    return left, min(max((value - knots[left]) / (knots[left + 1] - knots[left]), 0), 1)


@kernel(inline=True)
def _set_input(blocks: Array, tile: int, place: int, unit: int, value: float) -> None:
    blocks[unit // SIDE, tile, cell_of(place, unit)] = value


@kernel(inline=True)
def add_sparse_terms(
    network: Network, inputs: Inputs, rows: Array, strip: int, block: Array
) -> None:
    """Add their share to the weighted sums of a strip of the first hidden layer."""
    weights, n_strips = network.parameters[network.sparse_at :], network.layers[1].n_strips
    for place in range(len(rows)):
        sums = line_of(block, place)
        for entry in range(inputs.starts[rows[place]], inputs.starts[rows[place] + 1]):
            term = inputs.terms[entry] - len(network.level_inputs)
            if term >= 0:
                sums += line_of(weights, term * n_strips + strip) * inputs.amounts[entry]
        set_line(block, place, sums)
