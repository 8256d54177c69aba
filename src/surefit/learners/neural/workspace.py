"""The arrays that the passes over a batch share. A batch is cut into tiles of up to 64 rows."""

from typing import NamedTuple

import numpy as np

from surefit.core.losses import Loss
from surefit.learners.neural.blocks import BLOCK, SIDE, aligned
from surefit.learners.neural.network import Architecture
from surefit.learners.optimisers import Optimiser, Schedule
from surefit.runtime.kernel import Array, kernel

OF_ROWS, OF_COLUMNS = range(2)


class Batch(NamedTuple):
    """`rows` in tiles of `tile_rows`. `key` fixes the units that dropout silences."""

    rows: Array
    tile_rows: int
    is_training: bool | np.bool_
    dropout: float
    key: int | np.uint32


class Signals(NamedTuple):
    """What flows one way through a network, by strip and tile.

    blocks: (row, unit). On the way forward they hold activations. On the way back they hold
        derivatives of the loss by the units' weighted sums.
    masks: the cells that are not zero, OF_ROWS and OF_COLUMNS.
    tallies: two lines of sums over the tile's rows.
    """

    blocks: Array
    masks: Array
    tallies: Array


class Tiles(NamedTuple):
    """
    normalised: the blocks after batch normalisation and before its gain.
    scores: (tile, output, row).
    """

    signals: Signals
    normalised: Array
    scores: Array


class Examples(NamedTuple):
    """What the rows should score: targets as (targets, rows), and weights that are about 1."""

    loss: Loss
    targets: Array
    weights: Array


class Errors(NamedTuple):
    """
    answers: by tile, a line for each target and one of weights.
    slopes: by tile, the loss's first and second derivatives, laid out like the scores.
    losses: by tile, the loss so far.
    """

    signals: Signals
    answers: Array
    slopes: Array
    losses: Array


class Rules(NamedTuple):
    optimiser: Optimiser
    schedule: Schedule
    alpha: float
    weight_decay: float
    dropout: float
    seed: int


class Learning(NamedTuple):
    """
    velocity, squares: the optimiser's memory, laid out like the parameters.
    transposed: each block of weights transposed, in the order that the way back reads them.
    gradients: two blocks of scratch for each thread.
    term_gradients, is_pending: the gradients of the embeddings and sparse weights, and the terms
        that have one. Both are zero between steps.
    """

    velocity: Array
    squares: Array
    transposed: Array
    gradients: Array
    term_gradients: Array
    is_pending: Array


@kernel(inline=True)
def count_tiles(batch: Batch) -> int:
    return -(-len(batch.rows) // batch.tile_rows)


@kernel(inline=True)
def count_rows(batch: Batch, tile: int) -> int:
    return min(batch.tile_rows, len(batch.rows) - tile * batch.tile_rows)


def _new_signals(n_strips: int, n_tiles: int, make: object) -> Signals:
    return Signals(
        aligned(n_strips, n_tiles, BLOCK, make=make),
        np.empty((n_strips, n_tiles, 2, SIDE), np.uint64),
        np.empty((n_strips, n_tiles, 2 * SIDE), np.float32),
    )


def new_tiles(architecture: Architecture, n_tiles: int) -> Tiles:
    signals = _new_signals(architecture.n_strips, n_tiles, np.empty)
    normalised = signals.blocks
    if architecture.normalises:
        normalised = aligned(*normalised.shape, make=np.empty)
    return Tiles(signals, normalised, np.empty((n_tiles, architecture.n_outputs, SIDE)))


def new_errors(architecture: Architecture, n_tiles: int, n_targets: int) -> Errors:
    return Errors(
        _new_signals(architecture.n_strips, n_tiles, np.zeros),
        np.zeros((n_tiles, n_targets + 1, SIDE)),
        np.zeros((n_tiles, 2, architecture.n_outputs, SIDE), np.float32),
        np.zeros(n_tiles),
    )
