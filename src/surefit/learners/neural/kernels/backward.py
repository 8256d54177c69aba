"""A tile's loss, and its derivatives on their way from the scores back to the inputs."""

import numpy as np

from surefit.core.losses import SOFTMAX, fill_derivatives, total_loss
from surefit.learners.neural.kernels.activations import through_activation
from surefit.learners.neural.kernels.blocks import SIDE, cell_of, line_of, set_line, zeros
from surefit.learners.neural.kernels.network import BIAS, GAIN, Network
from surefit.learners.neural.kernels.normalisation import through_normalisation
from surefit.learners.neural.kernels.products import multiply
from surefit.learners.neural.kernels.workspace import (
    LOSS,
    OF_ROWS,
    WEIGHT,
    Batch,
    Errors,
    Examples,
    Tiles,
    count_rows,
    mark,
)
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.simd import select

# Smaller derivatives are dropped: they teach nothing, and their products would turn subnormal.
_NEGLIGIBLE = 1e-12


@kernel
def judge(examples: Examples, outputs: Array, errors: Errors, batch: Batch, tile: int) -> None:
    """Add the loss of the scores in the blocks `outputs` to the totals, and find its slopes."""
    rows, totals = batch.rows[tile * batch.tile_rows :][: batch.tile_rows], errors.totals[tile]
    scores, answers, slopes = errors.scores[tile], errors.answers[tile], errors.slopes[tile]
    for output in range(len(scores)):
        for place in range(len(rows)):
            scores[output, place] = outputs[output // SIDE, tile, cell_of(place, output)]
    n_targets, loss, target, weights = len(examples.targets), examples.loss, answers[0], answers[1]
    tile_weight = 0.0
    for place in range(len(rows)):
        weight = examples.weights[rows[place]]
        weights[place] = weight / n_targets
        tile_weight += weight
    totals[WEIGHT] += tile_weight
    n_outputs = len(scores) if loss.kind == SOFTMAX else 1
    for first in range(n_targets):
        for place in range(len(rows)):
            target[place] = examples.targets[first, rows[place]]
        stop = first + n_outputs
        own, gradients, hessians = scores[first:stop], slopes[0][first:stop], slopes[1][first:stop]
        totals[LOSS] += total_loss(loss, own, target, weights, 0, len(rows))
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
    (blocks, masks, tallies), n_rows = errors.signals, count_rows(batch, tile)
    for strip in range(layer.strip, layer.strip + layer.n_strips):
        deltas = blocks[strip, tile]
        if number + 1 == len(network.layers):
            slopes = errors.slopes[tile, 0][(strip - layer.strip) * SIDE :][:SIDE]
            _seed(slopes, n_rows, len(batch.rows), deltas, tallies[strip, tile])
        elif network.normalises:
            normalised, moments = tiles.normalised[strip, tile], tiles.signals.tallies[strip]
            units = network.units[strip]
            through_normalisation(deltas, normalised, units, moments, tallies[strip], batch, tile)
        mark(deltas, n_rows, masks[strip, tile], True)
    # The transposed blocks lie by source. Those that lie by unit need no transposing.
    weights = network.blocks if layer.lies_by_unit else transposed
    for position in range(below.n_fixed, below.n_strips):
        source, first_block = below.strip + position, layer.block + position * layer.n_strips
        sums = blocks[source, tile]
        for turn in range(layer.n_strips):
            deltas, row_masks = (
                blocks[layer.strip + turn, tile],
                masks[layer.strip + turn, tile, OF_ROWS],
            )
            multiply(deltas, row_masks, n_rows, weights[first_block + turn], sums, turn > 0)
        if number > 1:
            values, normalised = tiles.signals.blocks[source, tile], tiles.normalised[source, tile]
            through_activation(values, n_rows, network.activation, batch.dropout, sums)
            _tally(sums, normalised, n_rows, network.normalises, tallies[source, tile])


@kernel(inline=True)
def _seed(slopes: Array, n_rows: int, batch_size: int, deltas: Array, tallies: Array) -> None:
    """Turn the slopes (output, row) into a block of the derivatives of the batch's mean loss."""
    share = np.float32(1 / batch_size)
    set_line(tallies, BIAS, zeros())
    for output in range(len(slopes)):
        summed = np.float32(0)
        for row in range(n_rows):
            slope = slopes[output, row]
            slope = select(abs(slope) < _NEGLIGIBLE, np.float32(0), slope) * share
            deltas[cell_of(row, output)] = slope
            summed += slope
        tallies[BIAS * SIDE + output] = summed


@kernel(inline=True)
def _tally(deltas: Array, normalised: Array, n_rows: int, has_gain: bool, tallies: Array) -> None:
    """The tile's share of the gradients of the biases and of the gains."""
    sums = zeros()
    for row in range(n_rows):
        sums += line_of(deltas, row)
    set_line(tallies, BIAS, sums)
    if has_gain:
        sums = zeros()
        for row in range(n_rows):
            sums += line_of(deltas, row) * line_of(normalised, row)
        set_line(tallies, GAIN, sums)
