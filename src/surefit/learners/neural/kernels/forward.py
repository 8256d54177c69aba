"""A tile of rows on its way from the inputs to the scores, one layer at a time."""

from surefit.learners.neural.kernels.activations import activate, drop
from surefit.learners.neural.kernels.blocks import SIDE, add_to_lines, cell_of, line_of, zeros
from surefit.learners.neural.kernels.inputs import Inputs, add_sparse_terms, gather
from surefit.learners.neural.kernels.network import BIAS, USUAL, Network
from surefit.learners.neural.kernels.normalisation import normalise, tally_moments
from surefit.learners.neural.kernels.products import add_multiples, mask_of, multiply
from surefit.learners.neural.kernels.workspace import OF_ROWS, Batch, Tiles, count_rows, mark
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.maths import scramble
from surefit.runtime.simd import total


@kernel
def pass_forward(
    network: Network, inputs: Inputs, tiles: Tiles, batch: Batch, tile: int, number: int
) -> None:
    """Complete the layer `number`, and take the weighted sums of the next."""
    layer, above = network.layers[number], network.layers[number + 1]
    blocks, masks, tallies = tiles.signals
    rows = batch.rows[tile * batch.tile_rows :][: batch.tile_rows]
    if number == 0:
        gather(network, inputs, rows, blocks, tile)
    else:
        _complete_hidden(network, tiles, batch, tile, number)
    if batch.is_training or not above.lies_by_unit:
        for source in range(layer.strip, above.strip):
            mark(blocks[source, tile], len(rows), masks[source, tile], batch.is_training)
    if above.lies_by_unit:
        _score_by_unit(network, blocks, len(rows), tile)
        return
    for position in range(above.n_strips):
        strip, weights = (
            above.strip + position,
            network.blocks[above.block + position * layer.n_strips :],
        )
        sums = blocks[strip, tile]
        for turn in range(layer.n_strips):
            values, row_masks = (
                blocks[layer.strip + turn, tile],
                masks[layer.strip + turn, tile, OF_ROWS],
            )
            multiply(values, row_masks, len(rows), weights[turn], sums, turn > 0)
        if number == 0:
            _add_usual_values(network.units[: layer.n_strips], weights, len(rows), sums)
            if network.sparse_at < len(network.parameters):
                add_sparse_terms(network, inputs, rows, position, sums)
        if number + 2 == len(network.layers):
            add_to_lines(sums, len(rows), line_of(network.units[strip], BIAS))
        elif network.normalises and batch.is_training:
            tally_moments(sums, len(rows), tallies[strip, tile])


@kernel(inline=True)
def _complete_hidden(network: Network, tiles: Tiles, batch: Batch, tile: int, number: int) -> None:
    layer, n_rows = network.layers[number], count_rows(batch, tile)
    for strip in range(layer.strip, layer.strip + layer.n_strips):
        block, units = tiles.signals.blocks[strip, tile], network.units[strip]
        if network.normalises:
            normalised, tallies = tiles.normalised[strip, tile], tiles.signals.tallies[strip]
            normalise(block, normalised, units, tallies, batch, tile)
        n_units = layer.width - (strip - layer.strip) * SIDE
        activate(block, n_rows, n_units, line_of(units, BIAS), network.activation)
        if batch.dropout:
            drop(block, n_rows, batch.dropout, scramble(scramble(batch.key, strip), tile))


@kernel(inline=True)
def _add_usual_values(input_units: Array, weights: Array, n_rows: int, sums: Array) -> None:
    """Add their product with the weights, which is the same for every row."""
    product, has_any = zeros(), False
    for source in range(len(input_units)):
        units = input_units[source]
        mask = mask_of(line_of(units, USUAL))
        product = add_multiples(product, units, USUAL * SIDE, 1, mask, weights[source])
        has_any |= mask != 0
    if has_any:
        add_to_lines(sums, n_rows, product)


@kernel(inline=True)
def _score_by_unit(network: Network, blocks: Array, n_rows: int, tile: int) -> None:
    """Each of a few outputs is a sum along its own line of weights."""
    layer, outputs = network.layers[-2], network.layers[-1]
    weights, scores = network.blocks[outputs.block :], blocks[outputs.strip, tile]
    for output in range(outputs.width):
        bias = network.units[outputs.strip, BIAS * SIDE + output]
        for row in range(n_rows):
            sums = zeros()
            for source in range(layer.n_strips):
                values = line_of(blocks[layer.strip + source, tile], row)
                sums += values * line_of(weights[source], output)
            scores[cell_of(row, output)] = total(sums) + bias
