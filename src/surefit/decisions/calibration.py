"""Probabilities from a classifier's scores, fitted on scores of rows that it did not train on.

Scores are (rows, 1) for two classes and (rows, classes) otherwise. Every method aims at Platt's
softened labels rather than at 0 and 1, so a small or perfectly separated sample cannot produce
certainty.
"""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
import scipy

from surefit.core import losses
from surefit.core.stored import require, require_array, stored
from surefit.learners.model import Model, log_odds
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.features import Features

Method = Literal["platt", "sigmoid", "temperature", "isotonic"]

_MOST_STEPS = 100
_LEAST_PROMISE = 1e-12
# Scores that point the wrong way on held-out rows are noise. They keep their order and no more.
_LEAST_SLOPE = 1e-6


class Calibration(ABC):
    @abstractmethod
    def scores(self, evidence: Array) -> Array:
        """Calibrated log-odds."""

    def probabilities(self, evidence: Array) -> Array:
        return losses.probabilities(self.scores(evidence))


@stored
class AffineCalibration(Calibration):
    slope: float
    shifts: Array

    def __post_init__(self) -> None:
        require_array(self.shifts, np.float64, None)

    def scores(self, evidence: Array) -> Array:
        return np.asarray(self.slope * evidence + self.shifts)


@stored
class IsotonicCalibration(Calibration):
    """For each column of scores, the corners of a rising curve."""

    knots: tuple[Array, ...]
    heights: tuple[Array, ...]

    def __post_init__(self) -> None:
        require(len(self.knots) == len(self.heights), "its curves do not match")

    def scores(self, evidence: Array) -> Array:
        curves = zip(evidence.T, self.knots, self.heights, strict=True)
        chances = np.column_stack([np.interp(*curve) for curve in curves])
        return log_odds(np.hstack([1 - chances, chances]) if len(self.knots) == 1 else chances)


@stored
class CalibratedModel(Model):
    model: Model
    calibration: Calibration

    @property
    def caveat(self) -> str:
        return self.model.caveat

    @property
    def n_training_rows_held(self) -> int:
        return self.model.n_training_rows_held

    @property
    def parts(self) -> list[tuple[float, Model]]:
        return [(1.0, self.model)]

    def scores(self, features: Features, run: Run) -> Array:
        return self.calibration.scores(self.model.evidence(features, run))


def calibrate(
    evidence: Array, classes: Array, weights: Array, method: Method = "platt"
) -> Calibration:
    """Temperature fits a slope, Platt adds a shift for each class, and isotonic is any rise."""
    labels = _softened_labels(classes, weights, max(2, evidence.shape[1]))[:, -evidence.shape[1] :]
    shares = weights / weights.sum()
    if method != "isotonic":
        return _fit_affine(evidence, labels, shares, has_shifts=method != "temperature")
    curves = [_fit_curve(*column, shares) for column in zip(evidence.T, labels.T, strict=True)]
    return IsotonicCalibration(*map(tuple, zip(*curves, strict=True)))


def _softened_labels(classes: Array, weights: Array, n_classes: int) -> Array:
    """A class of N rows gets (N + 1) / (N + 2), and the others share the rest."""
    doubt = 1 / (np.bincount(classes, weights / weights.mean(), n_classes)[:, None] + 2)
    return np.where(np.eye(n_classes, dtype=bool), 1 - doubt, doubt / (n_classes - 1))[classes]


def _fit_curve(scores: Array, labels: Array, shares: Array) -> tuple[Array, Array]:
    knots, group = np.unique(scores, return_inverse=True)
    totals = np.bincount(group, shares)
    fitted = scipy.optimize.isotonic_regression(
        np.bincount(group, shares * labels) / totals, weights=totals
    )
    corners = np.union1d(fitted.blocks[:-1], fitted.blocks[1:] - 1)
    return knots[corners], fitted.x[corners]


def _fit_affine(
    evidence: Array, labels: Array, shares: Array, *, has_shifts: bool
) -> AffineCalibration:
    """Newton's method on the log loss, which is convex in the slope and the shifts."""
    n_outputs = evidence.shape[1]
    centre = shares @ evidence * has_shifts
    unit = float(shares @ np.abs(evidence - centre).mean(axis=1)) or 1.0
    scaled = (evidence - centre) / unit
    label_means = shares @ labels
    aims = np.append(shares @ np.einsum("ij,ij->i", scaled, labels), label_means)

    def derivatives(parameters: Array) -> tuple[Array, Array]:
        chances = losses.probabilities(parameters[0] * scaled + parameters[1:])[:, -n_outputs:]
        expected = chances * scaled
        terms = np.column_stack([expected.sum(axis=1), chances])
        means, crossed = shares @ terms, shares @ expected
        hessian = np.diag(means)
        hessian[0, 0] = shares @ np.einsum("ij,ij->i", expected, scaled)
        hessian[0, 1:] = hessian[1:, 0] = crossed
        terms *= np.sqrt(shares)[:, None]
        return means - aims, hessian - terms.T @ terms

    # The best model without a slope is the place to start, and to stay if the scores are no use.
    parameters, free = np.zeros(1 + n_outputs), slice(None if has_shifts else 1)
    if has_shifts:
        parameters[1:] = np.log(label_means / (1 - label_means if n_outputs == 1 else 1))
    gradient, hessian = derivatives(parameters)
    for _ in range(_MOST_STEPS if gradient[0] < 0 else 0):
        step = np.zeros(len(parameters))
        step[free] = -np.linalg.lstsq(hessian[free, free], gradient[free], rcond=1e-12)[0]
        if (promise := -(gradient @ step)) < _LEAST_PROMISE:
            break
        gradient, hessian = derivatives(parameters + step)
        # A step has overshot if the loss is rising at its end by much of what it fell at its start.
        while gradient @ step > promise / 4:
            step, promise = step / 2, promise / 2
            gradient, hessian = derivatives(parameters + step)
        parameters += step
    slope = max(parameters[0], _LEAST_SLOPE) / unit
    return AffineCalibration(float(slope), parameters[1:] - slope * centre)
