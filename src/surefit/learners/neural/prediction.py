"""A trained network's scores for new rows."""

from functools import partial
from typing import Any

import numpy as np

from surefit.learners.neural.architecture import Architecture
from surefit.learners.neural.encoder import InputEncoder, Terms, require_in_range
from surefit.learners.neural.kernels.blocks import SIDE, aligned_copy
from surefit.learners.neural.kernels.forward import pass_forward
from surefit.learners.neural.kernels.inputs import Inputs
from surefit.learners.neural.kernels.network import Network
from surefit.learners.neural.kernels.scaling import Scaling, scale_rows
from surefit.learners.neural.kernels.workspace import Batch, Signals, Tiles, new_tiles
from surefit.runtime.kernel import Array, Strided, kernel, strided, unsigned
from surefit.runtime.memory import LINE_BYTES
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.table.features import Features

_NANOSECONDS_PER_BLOCK = 40
_PLACES = np.arange(SIDE)

# Named tuples travel as plain ones, because Numba takes longer over the names than over a row.
_Fields = tuple[Any, ...]


class Predictor:
    """Keeps what would take longer to prepare than one row takes to score."""

    def __init__(self, encoder: InputEncoder, shape: Architecture, parameters: Array) -> None:
        if parameters.ctypes.data % LINE_BYTES or not parameters.flags.writeable:
            parameters = aligned_copy(parameters)
        self._encoder, self._shape = encoder, shape
        self._learned = (
            tuple(encoder.scaling),
            tuple(shape.network(parameters)),
            encoder.knot_arrays,
        )
        self._pace = _NANOSECONDS_PER_BLOCK * shape.n_blocks
        self._idle_scratch: list[_Fields] = []

    def scores(self, features: Features, run: Run) -> Array:
        design = self._encoder.design.encode(features)
        terms, matrix = self._encoder.sparse_terms(design), tuple(strided(design.dense))
        scores = np.empty((features.n_rows, self._shape.n_outputs))
        fill = partial(self._fill, matrix, terms, scores)
        run.map(fill, blocks_for_threads(len(scores), self._pace, run.threads))
        return scores

    def _fill(self, matrix: _Fields, terms: Terms, scores: Array, rows: slice) -> None:
        try:
            scratch = self._idle_scratch.pop()
        except IndexError:
            signals, normalised = new_tiles(self._shape.n_strips, 1, self._shape.normalises)
            dense = np.empty(SIDE * (len(self._encoder.centres) + 1), np.float32)
            scratch = dense, _PLACES, tuple(signals), normalised
        is_in_range = _predict(matrix, terms, rows.start, rows.stop, self._learned, scratch, scores)
        self._idle_scratch.append(scratch)
        require_in_range(is_in_range)


@kernel
def _predict(
    matrix: _Fields,
    terms: Terms,
    start: int,
    stop: int,
    learned: _Fields,
    scratch: _Fields,
    scores: Array,
) -> bool:
    """Score rows `start` to `stop`, a tile at a time. False if one is out of range."""
    scaling, network = Scaling(*learned[0]), Network(*learned[1])
    (knots, knotted, knot_starts), (starts, columns, amounts) = learned[2], terms
    dense, places, signals, normalised = scratch
    tiles, width = Tiles(Signals(*signals), normalised), len(scaling.centres)
    outputs = tiles.signals.blocks[network.layers[-1].strip :]
    for first in range(start, stop, SIDE):
        n_rows = min(SIDE, stop - first)
        if not scale_rows(Strided(*matrix), first, first + n_rows, scaling, dense):
            return False
        inputs = Inputs(dense, width, knots, knotted, knot_starts, starts[first:], columns, amounts)
        # Typed as in training, so that the two share their kernels.
        batch = Batch(places[:n_rows], n_rows, np.bool_(False), 0.0, np.uint32(0))
        for number in range(len(network.layers) - 1):
            pass_forward(network, inputs, tiles, batch, 0, number)
        for strip in range(len(outputs)):
            for place in range(n_rows):
                line, own = outputs[strip, 0][place * SIDE :], scores[first + place][strip * SIDE :]
                for unit in range(unsigned(min(SIDE, len(own)))):
                    own[unit] = line[unit]
    return True
