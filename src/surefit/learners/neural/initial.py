"""The parameters that training starts from."""

import numpy as np

from surefit.learners.neural.architecture import Architecture
from surefit.learners.neural.kernels.inputs import Inputs
from surefit.learners.neural.kernels.network import BIAS, GAIN, USUAL, VARIANCE
from surefit.runtime.kernel import Array
from surefit.runtime.memory import aligned

_SAMPLE_ROWS, _CANDIDATE_ROWS = 64, 8
_LEAST_USUAL_SHARE = 0.25
# Subtracting a larger value would round away the digits of an input's other values.
_LARGEST_USUAL = 3


def initial_parameters(shape: Architecture, inputs: Inputs, base: Array, seed: list[int]) -> Array:
    """Glorot's uniform weights, around output biases of `base`.

    What only some rows reach starts at zero, so that a level, word or knot that training seldom
    sees adds no noise. That is all inputs after the dense terms, but embeddings, whose weights
    must be there for a gradient to pass.
    """
    generator, parameters = np.random.default_rng(seed), aligned((shape.n_cells,), np.float32)
    n_dense = inputs.n_dense
    for layer, width in enumerate(shape.widths[1:], start=1):
        n_sources = shape.widths[layer - 1]
        n_idle = shape.n_plain_inputs - n_dense if layer == 1 else 0
        bound = np.sqrt(6 / (n_sources - n_idle + width))
        weights = generator.random((n_sources, width), np.float32)
        weights -= 0.5
        weights *= np.float32(2 * bound)
        weights[n_dense : n_dense + n_idle] = 0
        shape.set_weights(parameters, layer, weights)
        biases = generator.uniform(-bound, bound, width) if layer <= len(shape.hidden) else base
        if layer == 1 and not n_dense:
            # With only zeros coming in, a ReLU whose bias is negative would never learn.
            biases = np.abs(biases)
        shape.set_unit_values(parameters, layer, BIAS, biases)
        for which in (GAIN, VARIANCE):
            shape.set_unit_values(parameters, layer, which, np.ones(width))
    if n_dense:
        shape.set_unit_values(parameters, 0, USUAL, _usual_values(inputs.matrix))
    return parameters


def _usual_values(matrix: Array) -> Array:
    """Each column's commonest value, or zero if none is common. A miss costs only speed."""
    sample = _spread_rows(matrix, _SAMPLE_ROWS)
    candidates = _spread_rows(sample, _CANDIDATE_ROWS)
    counts = np.array([(sample == row).sum(axis=0, dtype=np.uint8) for row in candidates])
    commonest = candidates[counts.argmax(axis=0), np.arange(matrix.shape[1])]
    is_common = counts.max(axis=0) >= max(2, _LEAST_USUAL_SHARE * len(sample))
    return np.where(is_common & (np.abs(commonest) <= _LARGEST_USUAL), commonest, 0)


def _spread_rows(matrix: Array, most: int) -> Array:
    return matrix[:: -(-len(matrix) // most)]
