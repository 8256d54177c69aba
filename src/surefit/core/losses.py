"""Each loss once: its value, its derivatives, its link and its best constant.

Scores are laid out as (outputs, rows), so that loops over rows vectorise. Targets are floats; a
class is its number. Two classes have one output, the log-odds of class 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import exp, softplus
from surefit.runtime.simd import convert, lane_of, load, select, splat, store, width

SQUARED, LOGISTIC, SOFTMAX, QUANTILE, HUBER, POISSON = range(6)
_HUBER_STEPS = 20
# Softmax takes this many rows at a time, and the last few one by one through the same code.
_LANES = 16


class Loss(NamedTuple):
    """Which loss, in a form that kernels accept.

    The squared loss is half the squared error. `parameter` is the quantile loss's level, or the
    error at which Huber's loss turns linear. Poisson scores are logarithms of the mean.
    """

    kind: int
    parameter: float = 0.0


def default_loss(n_classes: int) -> Loss:
    """The usual loss for this many classes, where 0 stands for regression."""
    return Loss(SQUARED if n_classes == 0 else LOGISTIC if n_classes == 2 else SOFTMAX)


def class_shares(classes: Array, weights: Array, n_classes: int) -> Array:
    """Each class's share of the weight. A class that is absent counts as half the lightest row."""
    totals = np.bincount(classes, weights, minlength=n_classes)
    totals[totals == 0] = weights[weights > 0].min() / 2
    return totals / totals.sum()


def weighted_quantile(values: Array, weights: Array, level: float) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def best_constant(loss: Loss, target: Array, weights: Array, n_classes: int) -> Array:
    """The score, for each output, that minimises the loss when no feature is known."""
    if loss.kind == SQUARED:
        return np.atleast_1d(np.average(target, axis=0, weights=weights))
    if loss.kind == POISSON:
        return np.log([np.average(target, weights=weights)])
    if loss.kind in (QUANTILE, HUBER):
        level = loss.parameter if loss.kind == QUANTILE else 0.5
        centre = weighted_quantile(target, weights, level)
        for _ in range(_HUBER_STEPS if loss.kind == HUBER else 0):
            trust = loss.parameter / np.maximum(np.abs(target - centre), loss.parameter)
            centre = float(np.average(target, weights=weights * trust))
        return np.array([centre])
    logs = np.log(class_shares(target, weights, n_classes))
    return logs[1:] - logs[0] if loss.kind == LOGISTIC else logs - logs.mean()


def probabilities(scores: Array) -> Array:
    """Class probabilities (rows, classes) from scores (rows, outputs)."""
    scores = np.ascontiguousarray(scores, np.float64)
    result = np.empty((len(scores), max(2, scores.shape[1])))
    _fill_probabilities(scores, result)
    return result


@kernel(reorder=True)
def _fill_probabilities(scores: Array, result: Array) -> None:
    n_rows, n_outputs = scores.shape
    if n_outputs == 1:
        log_odds, pairs = scores.reshape(n_rows), result.reshape(2 * n_rows)
        for row in range(n_rows):
            odds = exp(log_odds[row])
            pairs[2 * row] = 1 / (1 + odds)
            pairs[2 * row + 1] = odds / (1 + odds)
        return
    for row in range(n_rows):
        highest = scores[row, 0]
        for output in range(n_outputs):
            highest = max(highest, scores[row, output])
        for output in range(n_outputs):
            result[row, output] = scores[row, output] - highest
    # One long loop vectorises whatever the number of classes.
    cells = result.reshape(result.size)
    for cell in range(len(cells)):
        cells[cell] = exp(cells[cell])
    for row in range(n_rows):
        total = 0.0
        for output in range(n_outputs):
            total += result[row, output]
        for output in range(n_outputs):
            result[row, output] /= total


@kernel(reorder=True)
def total_loss(
    loss: Loss, scores: Array, target: Array, weights: Array, start: int, stop: int
) -> float:
    """The weighted sum of the loss over rows `start` to `stop`."""
    total, score, rows = 0.0, scores[0], range(unsigned(start), unsigned(stop))
    if loss.kind == LOGISTIC:
        for row in rows:
            total += weights[row] * softplus(score[row] * (1 - 2 * target[row]))
    elif loss.kind == SOFTMAX:
        whole = stop - (stop - start) % _LANES
        for row in range(start, whole, _LANES):
            total += _softmax_loss(scores, target, weights, row, splat(0.0, _LANES))
        for row in range(whole, stop):
            total += _softmax_loss(scores, target, weights, row, splat(0.0, 1))
    else:
        for row in rows:
            total += weights[row] * _amount_loss(loss, score[row], target[row])
    return total


@kernel(inline=True)
def _amount_loss(loss: Loss, score: float, target: float) -> float:
    if loss.kind == QUANTILE:
        return (target - score) * (loss.parameter - (target < score))
    if loss.kind == POISSON:
        return float(exp(score) - target * score)
    error = abs(score - target)
    quadratic_part = min(error, loss.parameter) if loss.kind == HUBER else error
    return quadratic_part * (error - quadratic_part / 2)


@kernel(inline=True)
def _highest_scores(scores: Array, row: int, lanes: Any) -> Any:
    highest = load(scores, row, lanes)
    for output in range(1, len(scores)):
        highest = max(load(scores, output * scores.shape[1] + row, lanes), highest)
    return highest


@kernel(inline=True)
def _softmax_loss(scores: Array, target: Array, weights: Array, row: int, zeros: Any) -> float:
    """The loss of as many rows as the vector `zeros` has lanes."""
    highest, exponentials = _highest_scores(scores, row, zeros), zeros
    for output in range(len(scores)):
        score = load(scores, output * scores.shape[1] + row, zeros)
        exponentials += convert(exp(score - highest), np.float64)
    total = 0.0
    for lane in range(width(zeros)):
        shortfall = lane_of(highest, lane) - scores[int(target[row + lane]), row + lane]
        total += weights[row + lane] * (shortfall + math.log(lane_of(exponentials, lane)))
    return total


@kernel
def fill_derivatives(
    loss: Loss,
    scores: Array,
    target: Array,
    weights: Array,
    gradients: Array,
    hessians: Array,
    start: int,
    stop: int,
) -> None:
    """Write each row's weighted first and second derivatives, in the precision of `gradients`.

    For softmax the second derivatives are the diagonal of the Hessian. Where the true ones
    vanish, a stand-in serves: 1 for the quantile loss, and for Huber's the curvature of the
    parabola that touches it from above.
    """
    real = gradients.dtype.type
    if loss.kind == SOFTMAX:
        whole = stop - (stop - start) % _LANES
        for row in range(start, whole, _LANES):
            _softmax_derivatives(
                scores, target, weights, gradients, hessians, row, splat(real(0), _LANES)
            )
        for row in range(whole, stop):
            _softmax_derivatives(
                scores, target, weights, gradients, hessians, row, splat(real(0), 1)
            )
        return
    score, gradient, hessian = scores[0], gradients[0], hessians[0]
    rows = range(unsigned(start), unsigned(stop))
    if loss.kind == SQUARED:
        for row in rows:
            gradient[row] = real(score[row] - target[row]) * real(weights[row])
            hessian[row] = weights[row]
    elif loss.kind == QUANTILE:
        for row in rows:
            slope = 1 - loss.parameter if score[row] > target[row] else -loss.parameter
            gradient[row] = weights[row] * slope if score[row] != target[row] else 0.0
            hessian[row] = weights[row]
    elif loss.kind == HUBER:
        for row in rows:
            error = score[row] - target[row]
            curvature = weights[row] * loss.parameter / max(abs(error), loss.parameter)
            gradient[row], hessian[row] = curvature * error, curvature
    elif loss.kind == POISSON:
        for row in rows:
            mean = exp(real(score[row]))
            gradient[row], hessian[row] = weights[row] * (mean - target[row]), weights[row] * mean
    else:
        for row in rows:
            # Working from the wrong class's odds keeps tiny probabilities accurate on both sides.
            sign = real(1) - real(2) * real(target[row])
            odds = exp(sign * real(score[row]))
            right = real(1) / (real(1) + odds)
            wrong = odds * right * real(weights[row])
            gradient[row] = sign * wrong
            hessian[row] = wrong * right


@kernel(inline=True)
def _softmax_derivatives(
    scores: Array,
    target: Array,
    weights: Array,
    gradients: Array,
    hessians: Array,
    row: int,
    zeros: Any,
) -> None:
    """For as many rows as the vector `zeros` has lanes."""
    real = gradients.dtype.type
    highest, total = _highest_scores(scores, row, zeros), zeros
    for output in range(len(scores)):
        score = load(scores, output * scores.shape[1] + row, zeros)
        # The floor keeps later products clear of subnormal numbers, which are very slow.
        exponential = exp(max(convert(score - highest, real), -60))
        store(gradients, output * gradients.shape[1] + row, exponential)
        total += exponential
    label, weight = (
        convert(load(target, row, zeros), real),
        convert(load(weights, row, zeros), real),
    )
    reciprocal = 1 / total
    for output in range(len(scores)):
        at = output * gradients.shape[1] + row
        share = load(gradients, at, zeros) * reciprocal
        store(gradients, at, weight * select(label == output, share - 1, share))
        store(hessians, at, weight * share * (1 - share))
