"""The optimiser's step. Each part of the parameters takes it while its gradient is in cache."""

from typing import NamedTuple

import numpy as np

from surefit.learners.neural.kernels.blocks import (
    BLOCK,
    SIDE,
    cell_of,
    line_of,
    set_line,
    sum_of_lines,
    transpose,
)
from surefit.learners.neural.kernels.gradients import add_usual_values, sum_gradient
from surefit.learners.neural.kernels.inputs import Inputs
from surefit.learners.neural.kernels.network import BIAS, GAIN, STRIP_CELLS, Network
from surefit.learners.neural.kernels.normalisation import follow_moments
from surefit.learners.neural.kernels.workspace import Batch, Learning, Signals, count_tiles
from surefit.learners.optimisers import Optimiser, descend
from surefit.runtime.kernel import Array, kernel, unsigned

# Neighbouring terms share cache lines, so a thread takes them this many at a time.
_TERMS_TOGETHER = 16


class Step(NamedTuple):
    """`penalty` times a weight joins its gradient.

    `state` is the parameters, and below them the optimiser's velocity and squares.
    """

    optimiser: Optimiser
    number: int
    rate: float
    penalty: float
    decay: float
    state: Array


@kernel
def _move(step: Step, start: int, gradients: Array, is_regularised: bool) -> None:
    """Step as many parameters from `start` as there are gradients."""
    weights, penalty = step.state[0][start:][: len(gradients)], np.float32(step.penalty)
    if is_regularised and penalty:
        for cell in range(unsigned(len(gradients))):
            gradients[cell] += penalty * weights[cell]
    velocity, squares = step.state[1][start:], step.state[2][start:]
    decay = step.decay if is_regularised else 0.0
    descend(step.optimiser, step.number, step.rate, decay, weights, gradients, velocity, squares)


@kernel(inline=True)
def update_block(
    network: Network,
    values: Signals,
    deltas: Signals,
    learning: Learning,
    batch: Batch,
    step: Step,
    scratch: Array,
    block: int,
) -> None:
    link, weights, n_tiles = learning.links[block], network.blocks[block], count_tiles(batch)
    mirror = learning.transposed[link.mirror] if link.mirror >= 0 else weights
    sum_gradient(link, values, deltas, n_tiles, scratch, (weights, mirror))
    # Derivatives that have passed through normalisation sum to zero.
    if link.source < network.layers[1].strip and not network.normalises:
        summed_deltas = sum_of_lines(deltas.tallies[link.strip], n_tiles, BIAS)
        add_usual_values(network.units[link.source], summed_deltas, scratch)
    _move(step, block * BLOCK, scratch[: link.n_lines * SIDE], True)
    if link.mirror >= 0:
        transpose(weights, mirror)


@kernel(inline=True)
def update_units(
    network: Network, moments: Array, tallies: Array, batch: Batch, step: Step, scratch: Array
) -> None:
    """Step the biases and gains, and let the running moments follow the batch's."""
    for strip in range(network.layers[1].strip, len(network.units)):
        has_gain = network.normalises and strip < network.layers[-1].strip
        n_lines = 1 + (GAIN if has_gain else BIAS)
        for line in range(n_lines):
            set_line(scratch, line, sum_of_lines(tallies[strip], count_tiles(batch), line))
        _move(step, network.units_at + strip * STRIP_CELLS, scratch[: n_lines * SIDE], False)
        if has_gain:
            follow_moments(network.units[strip], moments[strip], batch, step.number)


@kernel
def update_terms(
    network: Network,
    inputs: Inputs,
    deltas: Signals,
    learning: Learning,
    batch: Batch,
    step: Step,
    part: int,
    n_parts: int,
) -> None:
    """Step the embeddings and sparse weights of one part of the terms, if the batch has them.

    The others are left as they are, memory and decay included, so the cost of a step does not
    grow with the number of levels or words. `n_parts` is a power of two.
    """
    first_hidden, n_levels = network.layers[1], len(network.level_inputs)
    # One sweep over the batch's terms sums their gradients, and a second takes their steps.
    for is_summed in (False, True):
        for position in range(len(batch.rows)):
            row, tile = batch.rows[position], position // batch.tile_rows
            place = position - tile * batch.tile_rows
            for entry in range(inputs.starts[row], inputs.starts[row + 1]):
                term = inputs.terms[entry]
                if (term // _TERMS_TOGETHER) & (n_parts - 1) != part:
                    continue
                size, start = network.embedding_size, term * network.embedding_size
                if term >= n_levels:
                    size = first_hidden.n_strips * SIDE
                    start = network.sparse_at - network.embeddings_at + (term - n_levels) * size
                gradients = learning.term_gradients[start : start + size]
                if is_summed:
                    if learning.is_pending[term]:
                        _move(step, network.embeddings_at + start, gradients, True)
                        for cell in range(size):
                            gradients[cell] = 0
                elif term < n_levels:
                    for cell in range(size):
                        unit = network.level_inputs[term] + cell
                        gradients[cell] += deltas.blocks[unit // SIDE, tile, cell_of(place, unit)]
                else:
                    for strip in range(first_hidden.n_strips):
                        own = line_of(deltas.blocks[first_hidden.strip + strip, tile], place)
                        summed = line_of(gradients, strip) + own * inputs.amounts[entry]
                        set_line(gradients, strip, summed)
                learning.is_pending[term] = not is_summed
