"""A network written the obvious way, in float64, to check the kernels against."""

import numpy as np
from scipy.special import expit, logsumexp

from surefit.core import losses
from surefit.learners.neural.kernels.network import BIAS, GAIN, MEAN, VARIANCE

ACTIVATIONS = {
    "relu": lambda sums: np.maximum(sums, 0),
    "leaky_relu": lambda sums: np.where(sums > 0, sums, 0.01 * sums),
    "tanh": np.tanh,
    "logistic": expit,
}
UNIT_VALUES = {"bias": BIAS, "gain": GAIN, "mean": MEAN, "variance": VARIANCE}


def unpack(shape, parameters):
    """Every array of a network, by (name, layer)."""
    arrays = {
        ("embeddings", 0): shape.embeddings(parameters),
        ("sparse", 1): shape.sparse_weights(parameters),
    }
    for layer in range(1, len(shape.widths)):
        arrays["weights", layer] = shape.weights(parameters, layer)
        for name, which in UNIT_VALUES.items():
            arrays[name, layer] = shape.unit_values(parameters, layer, which)
    return {key: array.astype(float) for key, array in arrays.items()}


def plain_inputs(encoder, dense):
    scaled = (dense - encoder.centres) / encoder.scales
    if encoder.compresses:
        size = np.abs(scaled)
        far = np.minimum(3 + np.log1p(np.maximum(size - 3, 0)), 10)
        scaled = np.where(size > 3, np.sign(scaled) * far, scaled)
    columns = [scaled]
    for term, knots in zip(encoder.knotted, encoder.knots, strict=True):
        knots = knots[np.isfinite(knots)]
        columns += [0.4 * np.interp(scaled[:, term], knots, peak) for peak in np.eye(len(knots))]
    return np.column_stack(columns)


class SlowNetwork:
    """The network of `model` on the rows of `features`."""

    def __init__(self, model, features):
        self.shape, design = model.architecture, model.encoder.design.encode(features)
        self.plain = plain_inputs(model.encoder, design.dense)
        sparse = (
            np.zeros((features.n_rows, 0)) if design.sparse is None else design.sparse.toarray()
        )
        self.bounds = np.cumsum([0, *self.shape.level_counts])
        *self.levels, self.sparse = np.split(sparse, self.bounds[1:], axis=1)

    def scores(self, arrays, *, is_training=False, dropout_factors=None):
        tables = np.split(arrays["embeddings", 0], self.bounds[1:])
        values = np.hstack([self.plain, *map(np.matmul, self.levels, tables)])
        self.moments = {}
        for layer in range(1, len(self.shape.widths)):
            sums = values @ arrays["weights", layer]
            if layer == 1:
                sums = sums + self.sparse @ arrays["sparse", 1]
            if layer > len(self.shape.hidden):
                break
            if self.shape.normalises:
                mean, variance = arrays["mean", layer], arrays["variance", layer]
                if is_training:
                    mean, variance = self.moments[layer] = sums.mean(axis=0), sums.var(axis=0)
                sums = (sums - mean) / np.sqrt(variance + 1e-5) * arrays["gain", layer]
            values = ACTIVATIONS[self.shape.activation](sums + arrays["bias", layer])
            if dropout_factors:
                values = values * dropout_factors[layer]
        return sums + arrays["bias", layer]


def mean_loss(examples, scores):
    (kind, parameter), targets = examples.loss, examples.targets.T
    errors = targets - scores
    if kind == losses.SOFTMAX:
        right = np.take_along_axis(scores, targets.astype(int), axis=1)
        each = logsumexp(scores, axis=1, keepdims=True) - right
    elif kind == losses.LOGISTIC:
        each = np.logaddexp(0, scores) - targets * scores
    elif kind == losses.POISSON:
        each = np.exp(scores) - targets * scores
    elif kind == losses.QUANTILE:
        each = np.maximum(parameter * errors, (parameter - 1) * errors)
    elif kind == losses.HUBER:
        size = np.abs(errors)
        each = np.where(size < parameter, size**2 / 2, parameter * (size - parameter / 2))
    else:
        each = errors**2 / 2
    return np.average(each.mean(axis=1), weights=examples.weights)
