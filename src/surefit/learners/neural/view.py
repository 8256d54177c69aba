"""The centres, scales and knots that suit a table's columns."""

import numpy as np

from surefit.learners.neural.encoder import InputEncoder, scaled
from surefit.learners.neural.kernels.inputs import KNOT_SLOTS, Inputs
from surefit.learners.neural.kernels.scaling import Scaling
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset, shared
from surefit.table.views.bin_edges import find_edges
from surefit.table.views.design import design_view

_FEWEST_KNOTS = 5
_SAMPLE_ROWS = 10_000


@shared
def inputs_view(
    data: Dataset, run: Run, standardize: bool, n_pieces: int
) -> tuple[InputEncoder, Inputs]:
    """The training rows as inputs, with each number that has enough values cut in `n_pieces`."""
    design_encoder, design = design_view(data, run)
    n_rows, n_dense = design.dense.shape
    sample = design.dense
    if n_rows > _SAMPLE_ROWS and (standardize or n_pieces):
        sample = sample[data.rule.sample(n_rows, _SAMPLE_ROWS)]
    numbers = np.flatnonzero(~design_encoder.is_indicator())
    centres, scales = np.zeros(n_dense), np.ones(n_dense)
    if standardize:
        centres[numbers], scales[numbers] = _robust_scales(sample[:, numbers])
    knots = np.zeros((0, KNOT_SLOTS), np.float32)
    if n_pieces:
        cells = scaled(sample, Scaling(centres, 1 / scales, standardize), run)[: sample.size]
        knots = _place_knots(cells.reshape(sample.shape)[:, numbers], n_pieces, run)
    has_enough = np.isfinite(knots[:, min(_FEWEST_KNOTS - 1, n_pieces)])
    knotted, n_sparse_terms = numbers[np.flatnonzero(has_enough)], design.n_terms - n_dense
    encoder = InputEncoder(
        design_encoder, centres, scales, standardize, knotted, knots[has_enough], n_sparse_terms
    )
    return encoder, encoder.of_design(design, run)


def _robust_scales(sample: Array) -> tuple[Array, Array]:
    """Each column's median, and a spread that neither outliers nor a much repeated value spoil.

    The spread is the root mean square distance from the median, where the farthest 2% of the
    values that differ from it are first pulled in to the next one.
    """
    ordered = np.sort(np.ascontiguousarray(sample.T), axis=1).astype(np.float64, copy=False)
    centres = ordered[:, len(sample) // 2] / 2 + ordered[:, (len(sample) - 1) // 2] / 2
    # Halving first keeps the distance between any two floats finite.
    distances = np.sort(np.abs(ordered / 2 - centres[:, None] / 2), axis=1)
    n_ignored = np.ceil(0.02 * np.maximum(np.count_nonzero(distances, axis=1) - 1, 0)).astype(int)
    caps = distances[np.arange(len(centres)), len(sample) - 1 - n_ignored]
    varies = caps > np.finfo(float).tiny * len(sample)
    shares = np.minimum(distances, caps[:, None]) / np.where(varies, caps, 1)[:, None]
    # A rare value would otherwise be scaled up without bound.
    half_spreads = np.sqrt(np.maximum(np.mean(shares**2, axis=1), 0.04)) * caps
    spreads = 2 * np.minimum(half_spreads, np.finfo(float).max / 4)
    return centres, np.where(varies, spreads, size_of_constants(centres))


def size_of_constants(values: Array) -> Array:
    """The scale of columns that have shown no spread: later batches of a stream may have some."""
    return np.where(np.abs(values) > np.finfo(float).tiny, np.abs(values), 1.0)


def _place_knots(sample: Array, n_pieces: int, run: Run) -> Array:
    """Knots at each column's ends, and between pieces that hold about equally many values."""
    knots = np.full((sample.shape[1], KNOT_SLOTS), np.inf, np.float32)
    edges = find_edges(sample, n_pieces, 0, run).astype(np.float32)
    for slots, values, inner in zip(knots, sample.T, edges, strict=True):
        found = np.unique([values.min(), *inner[np.isfinite(inner)], values.max()])
        slots[: len(found)] = found
    return knots
