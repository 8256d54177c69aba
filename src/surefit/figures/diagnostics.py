"""How held-out predictions compare with the truth, in summaries that hold no row's features."""

import numpy as np

from surefit.core.metrics import Outcomes
from surefit.core.stored import stored
from surefit.runtime.kernel import Array

_N_BANDS = 10
_FEWEST_ROWS_IN_BAND = 5
_MOST_CLASSES_IN_MATRIX = 40
_MOST_CLASSES_WITH_CURVES = 8
_N_MISTAKES = 10


@stored
class Bands:
    """Rows in bands from low predictions to high, with each band's means.

    For classes, `predicted` is the chance of the positive class or, with more than two, of being
    right. `low` and `high` bound 80% of the true amounts, or give a 95% interval for the share.
    """

    predicted: Array
    observed: Array
    low: Array
    high: Array


@stored
class Sweep:
    """For one class, the weight of its rows and of the others at or above each rising threshold."""

    label: int
    thresholds: Array
    found: Array
    alarms: Array


@stored
class Mistake:
    """`row` counts the training rows from 1. For classes, `chance` is that of the true one."""

    row: int
    truth: float
    predicted: float
    chance: float | None = None


@stored
class Diagnostics:
    """confusion: weight by (true, predicted) class. residuals: a histogram's edges and weights."""

    bands: Bands
    mistakes: tuple[Mistake, ...]
    sweeps: tuple[Sweep, ...] = ()
    confusion: Array | None = None
    residuals: tuple[Array, Array] | None = None


def diagnose(outcomes: Outcomes, weights: Array, rows: Array) -> Diagnostics:
    """`rows` says which training row each outcome belongs to."""
    truth, predicted = outcomes.truth, outcomes.predicted
    if predicted.ndim == 1:
        errors = truth - predicted
        worst = np.argsort(-np.abs(errors), kind="stable")[:_N_MISTAKES]
        mistakes = (Mistake(int(rows[at]), float(truth[at]), float(predicted[at])) for at in worst)
        reach = np.quantile(np.abs(errors), 0.99) or 1.0
        edges = np.linspace(-reach, reach, 42)
        residuals = edges, np.histogram(np.clip(errors, -reach, reach), edges, weights=weights)[0]
        return Diagnostics(_bands(predicted, truth, weights), tuple(mistakes), residuals=residuals)
    n_classes, chosen = predicted.shape[1], predicted.argmax(axis=1)
    every_row = np.arange(len(truth))
    right_chance = predicted[every_row, truth]
    mistakes = (
        Mistake(int(rows[at]), int(truth[at]), int(chosen[at]), float(right_chance[at]))
        for at in np.argsort(right_chance, kind="stable")[:_N_MISTAKES]
        if chosen[at] != truth[at]
    )
    event = np.full(len(truth), outcomes.positive) if n_classes == 2 else chosen
    largest = np.argsort(-np.bincount(truth), kind="stable")[:_MOST_CLASSES_WITH_CURVES]
    labels = [outcomes.positive] if n_classes == 2 else sorted(largest.tolist())
    confusion = None
    if n_classes <= _MOST_CLASSES_IN_MATRIX:
        cells = np.bincount(truth * n_classes + chosen, weights, n_classes**2)
        confusion = cells.reshape(n_classes, -1)
    return Diagnostics(
        _bands(predicted[every_row, event], truth == event, weights),
        tuple(mistakes),
        tuple(_sweep(label, predicted[:, label], truth == label, weights) for label in labels),
        confusion,
    )


def _bands(predicted: Array, truth: Array, weights: Array) -> Bands:
    n_bands = int(np.clip(len(truth) // _FEWEST_ROWS_IN_BAND, 1, _N_BANDS))
    summaries = []
    for band in np.array_split(np.argsort(predicted, kind="stable"), n_bands):
        mean, observed = (
            np.average(each[band], weights=weights[band]) for each in (predicted, truth)
        )
        if truth.dtype == bool:
            # Wilson's interval, which stays sensible at shares of 0 and 1.
            pull = 3.84 / len(band)
            reach = np.sqrt(pull * observed * (1 - observed) + pull**2 / 4)
            ends = (observed + pull / 2 + np.array([-reach, reach])) / (1 + pull)
        else:
            ends = np.quantile(
                truth[band], [0.1, 0.9], weights=weights[band], method="inverted_cdf"
            )
        summaries.append([mean, observed, *ends])
    return Bands(*np.array(summaries).T.copy())


def _sweep(label: int, chances: Array, is_member: Array, weights: Array) -> Sweep:
    # Round thresholds for the slider, and quantiles so that the curves are smooth for rare events.
    spread = (
        np.quantile(each, np.linspace(0, 1, 61))
        for each in (chances, chances[is_member])
        if len(each)
    )
    rounded = [float(f"{chance:.3g}") for chance in np.concatenate(list(spread))]
    thresholds = np.unique([*np.arange(101) / 100, *rounded])
    place = np.searchsorted(thresholds, chances, side="right") - 1
    found, alarms = (
        np.bincount(place, weights * side, len(thresholds))[::-1].cumsum()[::-1].copy()
        for side in (is_member, ~is_member)
    )
    return Sweep(label, thresholds, found, alarms)
