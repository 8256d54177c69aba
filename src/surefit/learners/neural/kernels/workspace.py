"""The arrays that the passes over a batch share. A batch is cut into tiles of up to 64 rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from surefit.core.losses import Loss
from surefit.learners.neural.kernels.blocks import BLOCK, SIDE
from surefit.learners.neural.kernels.products import mark_columns, mark_rows
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.memory import aligned

OF_ROWS, OF_COLUMNS = range(2)
LOSS, WEIGHT = range(2)
# Threads would fight over totals that shared a cache line.
_TOTALS_APART = 16


class Batch(NamedTuple):
    """`rows` in tiles of `tile_rows`. `key` fixes the units that dropout silences."""

    rows: Array
    tile_rows: int
    is_training: bool | np.bool_
    dropout: float
    key: int | np.uint32


class Signals(NamedTuple):
    """What flows one way through a network, by strip and tile.

    blocks: (row, unit). On the way forward they hold activations, and at last scores. On the way
        back they hold derivatives of the loss by the units' weighted sums.
    masks: the cells that are not zero, OF_ROWS and OF_COLUMNS.
    tallies: two lines of sums over the tile's rows: on the way forward their moments, and on the
        way back the gradients of BIAS and GAIN.
    """

    blocks: Array
    masks: Array
    tallies: Array


class Tiles(NamedTuple):
    """`normalised` holds the blocks after batch normalisation and before its gain."""

    signals: Signals
    normalised: Array


class Examples(NamedTuple):
    """What the rows should score: targets as (targets, rows), and weights that are about 1."""

    loss: Loss
    targets: Array
    weights: Array


class Errors(NamedTuple):
    """
    scores: (tile, output, row), as the losses take them.
    answers: by tile, a line for one target and a line of weights.
    slopes: by tile, the loss's first and second derivatives, laid out like the scores.
    totals: by tile, the LOSS and the WEIGHT so far.
    """

    signals: Signals
    scores: Array
    answers: Array
    slopes: Array
    totals: Array


class Learning(NamedTuple):
    """
    state: the parameters, and the optimiser's velocity and squares for each.
    links: a LINK for each block of weights.
    transposed: blocks of weights transposed, in the order that the way back reads them.
    scratch: two blocks for each thread.
    term_gradients, is_pending: the gradients of the embeddings and sparse weights, and the terms
        that have one. Both are zero between steps.
    """

    state: Array
    links: Array
    transposed: Array
    scratch: Array
    term_gradients: Array
    is_pending: Array


@kernel(inline=True)
def count_tiles(batch: Batch) -> int:
    return -(-len(batch.rows) // batch.tile_rows)


@kernel(inline=True)
def count_rows(batch: Batch, tile: int) -> int:
    return min(batch.tile_rows, len(batch.rows) - tile * batch.tile_rows)


@kernel
def mark(block: Array, n_rows: int, masks: Array, with_columns: bool) -> None:
    """Bring a block's masks up to date."""
    mark_rows(block, n_rows, masks[OF_ROWS])
    if with_columns:
        mark_columns(masks[OF_ROWS], masks[OF_COLUMNS])


def _new_signals(n_strips: int, n_tiles: int, make: Callable[..., Array]) -> Signals:
    return Signals(
        aligned((n_strips, n_tiles, BLOCK), np.float32, make),
        aligned((n_strips, n_tiles, 2, SIDE), np.uint64, np.empty),
        aligned((n_strips, n_tiles, 2 * SIDE), np.float32, np.empty),
    )


def new_tiles(n_strips: int, n_tiles: int, normalises: bool) -> Tiles:
    signals = _new_signals(n_strips, n_tiles, np.empty)
    shape = signals.blocks.shape
    return Tiles(signals, aligned(shape, np.float32, np.empty) if normalises else signals.blocks)


def new_errors(n_strips: int, n_tiles: int, n_outputs: int) -> Errors:
    return Errors(
        _new_signals(n_strips, n_tiles, np.zeros),
        np.zeros((n_tiles, n_outputs, SIDE)),
        np.zeros((n_tiles, 2, SIDE)),
        np.zeros((n_tiles, 2, n_outputs, SIDE), np.float32),
        np.zeros((n_tiles, _TOTALS_APART)),
    )
