"""Gradients summed over a batch's tiles, each followed by the optimiser's step while in cache."""

from typing import NamedTuple

import numpy as np

from surefit.learners.neural.backward import batch_sum
from surefit.learners.neural.blocks import (
    BLOCK,
    SIDE,
    count_visits,
    line_of,
    multiply,
    set_line,
    transpose,
)
from surefit.learners.neural.forward import batch_moments, cell_of
from surefit.learners.neural.inputs import Inputs
from surefit.learners.neural.network import (
    BIAS,
    GAIN,
    MEAN,
    STRIP_CELLS,
    VARIANCE,
    Network,
    first_learned_strip,
    follows_wide_inputs,
    strip_width,
)
from surefit.learners.neural.workspace import (
    OF_COLUMNS,
    Batch,
    Errors,
    Learning,
    Rules,
    Signals,
    Tiles,
    count_tiles,
)
from surefit.learners.optimisers import Optimiser, descend, rate_at
from surefit.runtime.kernel import Array, kernel, unsigned

# Each batch has this share in the running moments of batch normalisation.
_FRESH_SHARE = 0.1
# Neighbouring terms share cache lines, so a thread takes them this many at a time.
_TERMS_TOGETHER = 16
# What a product must save in each tile to repay transposing it.
_VISITS_TO_TURN = 150


class Step(NamedTuple):
    """One step of the optimiser, as one thread takes it.

    `penalty` times a weight joins its gradient. `gradients` is the thread's scratch.
    """

    optimiser: Optimiser
    number: int
    rate: float
    penalty: float
    decay: float
    parameters: Array
    velocity: Array
    squares: Array
    gradients: Array


@kernel(inline=True)
def step_for(
    rules: Rules, number: int, n_rows: int, network: Network, learning: Learning, member: int
) -> Step:
    return Step(
        rules.optimiser,
        number,
        rate_at(rules.schedule, number),
        rules.alpha / n_rows,
        rules.weight_decay,
        network.parameters,
        learning.velocity,
        learning.squares,
        learning.gradients[member],
    )


@kernel(inline=True)
def update(
    network: Network,
    inputs: Inputs,
    tiles: Tiles,
    errors: Errors,
    learning: Learning,
    batch: Batch,
    step: Step,
    task: int,
    n_term_parts: int,
) -> None:
    """The tasks are each block of weights, then all biases and gains, then parts of the terms."""
    values, deltas, part = tiles.signals, errors.signals, task - len(network.blocks) - 1
    if task < len(network.blocks):
        _update_block(network, values, deltas, batch, step, task, learning.transposed)
    elif task == len(network.blocks):
        _update_units(network, values, deltas, batch, step)
    else:
        _update_terms(network, inputs, deltas.blocks, batch, step, learning, part, n_term_parts)


@kernel
def _move(step: Step, start: int, gradients: Array, is_regularised: bool) -> None:
    """Step as many parameters from `start` as there are gradients."""
    weights, penalty = step.parameters[start : start + len(gradients)], np.float32(step.penalty)
    if is_regularised and penalty:
        for cell in range(unsigned(len(gradients))):
            gradients[cell] += penalty * weights[cell]
    velocity, squares, decay = step.velocity[start:], step.squares[start:], step.decay
    decay *= is_regularised
    descend(step.optimiser, step.number, step.rate, decay, weights, gradients, velocity, squares)


@kernel(inline=True)
def _update_block(
    network: Network,
    values: Signals,
    deltas: Signals,
    batch: Batch,
    step: Step,
    block: int,
    transposed: Array,
) -> None:
    number = len(network.layers) - 1
    while network.layers[number].block > block:
        number -= 1
    layer, below = network.layers[number], network.layers[number - 1]
    strip, source = divmod(block - layer.block, below.n_strips)
    is_output = number + 1 == len(network.layers)
    of_values, of_deltas = below.strip + source, layer.strip + strip
    n_lines = strip_width(layer.width, strip) if is_output else strip_width(below.width, source)
    # The weights lie as (source, unit), so their gradient is the values, transposed, times the
    # derivatives. Those into the outputs lie the other way round. So may the product for
    # dense inputs, if the derivatives have more zeros to skip. Either way it has the same bits.
    is_turned = follows_wide_inputs(network, number) and (
        count_visits(deltas.masks[of_deltas, 0, OF_COLUMNS], SIDE) + _VISITS_TO_TURN
        < count_visits(values.masks[of_values, 0, OF_COLUMNS], n_lines)
    )
    left, left_strip, right = values, of_values, deltas.blocks[of_deltas]
    if is_output or is_turned:
        left, left_strip, right = deltas, of_deltas, values.blocks[of_values]
    product, n_summed = step.gradients[BLOCK * is_turned :], SIDE if is_turned else n_lines
    for tile in range(count_tiles(batch)):
        factors, masks = left.blocks[left_strip, tile], left.masks[left_strip, tile, OF_COLUMNS]
        multiply(factors, masks, True, n_summed, right[tile], product, tile > 0)
    if is_turned:
        transpose(product, step.gradients)
    _move(step, block * BLOCK, step.gradients[: n_lines * SIDE], True)
    if not is_output and source >= first_learned_strip(network, number - 1):
        mirror = layer.block + source * layer.n_strips + strip
        transpose(network.blocks[block], transposed[mirror])


@kernel(inline=True)
def _update_units(
    network: Network, values: Signals, deltas: Signals, batch: Batch, step: Step
) -> None:
    """Step the biases and gains, and let the running moments follow the batch's."""
    for strip in range(network.layers[1].strip, len(values.blocks)):
        has_gain = network.normalises and strip < network.layers[-1].strip
        for line in range(BIAS, GAIN + has_gain):
            set_line(step.gradients, line, batch_sum(deltas.tallies[strip], batch, line))
        start = network.units_at + strip * STRIP_CELLS
        _move(step, start, step.gradients[: (GAIN + has_gain) * SIDE], False)
        if has_gain:
            units, n_rows = network.units[strip], len(batch.rows)
            mean, variance = batch_moments(values.tallies[strip], batch)
            variance *= n_rows / max(n_rows - 1, 1)
            fresh = max(_FRESH_SHARE, 1 / (step.number + 1))
            set_line(units, MEAN, line_of(units, MEAN) * (1 - fresh) + mean * fresh)
            set_line(units, VARIANCE, line_of(units, VARIANCE) * (1 - fresh) + variance * fresh)


@kernel
def _update_terms(
    network: Network,
    inputs: Inputs,
    deltas: Array,
    batch: Batch,
    step: Step,
    learning: Learning,
    part: int,
    n_parts: int,
) -> None:
    """Step the embeddings and sparse weights of one part of the terms, if the batch has them.

    The others are left as they are, memory and decay included, so the cost of a step does not
    grow with the number of levels or words. `n_parts` is a power of two.
    """
    first_hidden, n_levels = network.layers[1], len(network.level_inputs)
    for is_summed in (False, True):
        for position in range(len(batch.rows)):
            row, (tile, place) = batch.rows[position], divmod(position, batch.tile_rows)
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
                        gradients[cell] += deltas[unit // SIDE, tile, cell_of(place, unit)]
                else:
                    for strip in range(first_hidden.n_strips):
                        own = line_of(deltas[first_hidden.strip + strip, tile], place)
                        summed = line_of(gradients, strip) + own * inputs.amounts[entry]
                        set_line(gradients, strip, summed)
                learning.is_pending[term] = not is_summed
