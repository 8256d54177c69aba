"""A tile's loss, and its derivatives on their way from the scores back to the inputs."""

from typing import Any

import numpy as np

from surefit.core.losses import SOFTMAX, fill_derivatives, total_loss
from surefit.learners.neural.blocks import (
    SIDE,
    line_of,
    mark_columns,
    mark_rows,
    multiply,
    set_line,
    zeros,
)
from surefit.learners.neural.forward import batch_moments, cell_of, inverse_spread
from surefit.learners.neural.network import (
    GAIN,
    LEAK,
    LEAKY_RELU,
    RELU,
    TANH,
    Network,
    first_learned_strip,
    follows_wide_inputs,
)
from surefit.learners.neural.workspace import (
    OF_COLUMNS,
    OF_ROWS,
    Batch,
    Errors,
    Examples,
    Tiles,
    count_rows,
    count_tiles,
)
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.simd import select

# Smaller derivatives are dropped: they teach nothing, and their products would turn subnormal.
_NEGLIGIBLE = 1e-12
_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel
def judge(examples: Examples, scores: Array, errors: Errors, batch: Batch, tile: int) -> None:
    """Add the tile's loss to its total, and find the derivatives by its scores."""
    rows = batch.rows[tile * batch.tile_rows :][: batch.tile_rows]
    answers, slopes = errors.answers[tile], errors.slopes[tile]
    n_targets, loss, weights = len(examples.targets), examples.loss, answers[-1]
    for place in range(len(rows)):
        weights[place] = examples.weights[rows[place]] / n_targets
    n_outputs = len(scores) if loss.kind == SOFTMAX else 1
    for first in range(n_targets):
        target, stop = answers[first], first + n_outputs
        for place in range(len(rows)):
            target[place] = examples.targets[first, rows[place]]
        own, gradients, hessians = scores[first:stop], slopes[0][first:stop], slopes[1][first:stop]
        errors.losses[tile] += total_loss(loss, own, target, weights, 0, len(rows))
        if batch.is_training:
            fill_derivatives(loss, own, target, weights, gradients, hessians, 0, len(rows))


@kernel
def pass_backward(
    network: Network,
    transposed: Array,
    tiles: Tiles,
    errors: Errors,
    batch: Batch,
    tile: int,
    number: int,
) -> None:
    """Complete the derivatives of the layer `number`, and begin those of the layer below."""
    layer, below = network.layers[number], network.layers[number - 1]
    blocks, masks, n_rows = errors.signals.blocks, errors.signals.masks, count_rows(batch, tile)
    is_output = number + 1 == len(network.layers)
    first_source = first_learned_strip(network, number - 1)
    for strip in range(layer.strip, layer.strip + layer.n_strips):
        deltas, row_masks = blocks[strip, tile], masks[strip, tile, OF_ROWS]
        if is_output:
            slopes = errors.slopes[tile, 0][(strip - layer.strip) * SIDE :][:SIDE]
            _seed(slopes, n_rows, len(batch.rows), deltas, errors.signals.tallies[strip, tile])
        elif network.normalises:
            _through_normalisation(network, tiles, errors, batch, tile, strip)
        has_columns = is_output or follows_wide_inputs(network, number)
        if has_columns or first_source < below.n_strips:
            mark_rows(deltas, n_rows, row_masks)
        if has_columns:
            mark_columns(row_masks, n_rows, masks[strip, tile, OF_COLUMNS])
    for source in range(first_source, below.n_strips):
        sums = blocks[below.strip + source, tile]
        for strip in range(layer.n_strips):
            weights = transposed[layer.block + source * layer.n_strips + strip]
            if is_output:
                weights = network.blocks[layer.block + strip * below.n_strips + source]
            deltas, row_masks = blocks[layer.strip + strip, tile], masks[layer.strip + strip, tile]
            multiply(deltas, row_masks[OF_ROWS], False, n_rows, weights, sums, strip > 0)
        if number > 1:
            values = tiles.signals.blocks[below.strip + source, tile]
            _through_activation(values, n_rows, network.activation, batch.dropout, sums)
            normalised = tiles.normalised[below.strip + source, tile]
            tallies = errors.signals.tallies[below.strip + source, tile]
            _tally(sums, normalised, n_rows, network.normalises, tallies)


@kernel(inline=True)
def _seed(slopes: Array, n_rows: int, batch_size: int, deltas: Array, tallies: Array) -> None:
    """Turn the slopes (output, row) into a block of the derivatives of the batch's mean loss."""
    share = np.float32(1 / batch_size)
    set_line(tallies, 0, zeros())
    for output in range(len(slopes)):
        summed = _ZERO
        for row in range(n_rows):
            slope = slopes[output, row]
            slope = select(abs(slope) < _NEGLIGIBLE, _ZERO, slope) * share
            deltas[cell_of(row, output)] = slope
            summed += slope
        tallies[output] = summed


@kernel
def _through_activation(
    values: Array, n_rows: int, activation: int, dropout: float, deltas: Array
) -> None:
    """Each activation's slope follows from its value, and a dropped unit's value is zero."""
    kept = np.float32(1 - dropout)
    boost = _ONE / kept
    if activation == RELU:
        for row in range(n_rows):
            set_line(deltas, row, select(line_of(values, row) > 0, line_of(deltas, row) * boost, 0))
        return
    for cell in range(unsigned(n_rows * SIDE)):
        value = values[cell] * kept
        slope = select(activation == TANH, _ONE - value * value, value * (_ONE - value))
        slope = select(activation == LEAKY_RELU, select(value > _ZERO, _ONE, LEAK), slope)
        deltas[cell] *= select((value == _ZERO) & (kept < _ONE), _ZERO, slope * boost)


@kernel(inline=True)
def _tally(deltas: Array, normalised: Array, n_rows: int, has_gain: bool, tallies: Array) -> None:
    """The tile's share of the gradients of the biases and of the gains."""
    sums = zeros()
    for row in range(n_rows):
        sums += line_of(deltas, row)
    set_line(tallies, 0, sums)
    sums = zeros()
    for row in range(n_rows * has_gain):
        sums += line_of(deltas, row) * line_of(normalised, row)
    set_line(tallies, 1, sums)


@kernel(inline=True)
def batch_sum(tallies: Array, batch: Batch, line: int) -> Any:
    sums = zeros()
    for tile in range(count_tiles(batch)):
        sums += line_of(tallies[tile], line)
    return sums


@kernel(inline=True)
def _through_normalisation(
    network: Network, tiles: Tiles, errors: Errors, batch: Batch, tile: int, strip: int
) -> None:
    deltas, normalised = errors.signals.blocks[strip, tile], tiles.normalised[strip, tile]
    variance = batch_moments(tiles.signals.tallies[strip], batch)[1]
    factor = line_of(network.units[strip], GAIN) * inverse_spread(variance)
    # Every row moves the batch's mean and variance, and through them every other row.
    through_mean = batch_sum(errors.signals.tallies[strip], batch, 0) / len(batch.rows)
    through_variance = batch_sum(errors.signals.tallies[strip], batch, 1) / len(batch.rows)
    for row in range(count_rows(batch, tile)):
        own = line_of(deltas, row) - through_mean - line_of(normalised, row) * through_variance
        set_line(deltas, row, own * factor)
