"""Prediction intervals from out-of-fold errors, wider where errors tend to be larger.

A small model learns how large the error is likely to be. The interval is that size times the
quantile, over held-out rows, of the true error divided by it: normalised split conformal
prediction. Coverage holds for rows like those held out; it cannot hold under drift.
"""

from typing import Any

import numpy as np

from surefit.core.errors import InputError
from surefit.core.stored import require, require_array, stored
from surefit.decisions.rates import Rate, measured_rate
from surefit.learners.boosting.fit import fit_boosting
from surefit.learners.boosting.settings import BoostingRegressorSettings
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.derived import retargeted, with_columns
from surefit.table.features import Features

REPORTED_COVERAGES = (0.5, 0.8, 0.9, 0.95)
_N_FOLDS = 3
_FEWEST_ROWS_FOR_SIZES = 150
_MOST_ROWS = 30_000
_MOST_RATIOS_KEPT = 2000
# The expected size is raised to one of these. A higher power covers easy and hard rows more evenly,
# so it is the highest that keeps half of the best saving in width.
_POWERS = (0.0, 0.5, 0.75, 1.0)
_SIZE_SETTINGS = BoostingRegressorSettings(
    learning_rate=0.1,
    max_leaf_nodes=8,
    min_samples_leaf=25,
    n_iter_no_change=15,
    refit="leaves",
    loss="poisson",
)


@stored
class Intervals:
    """
    ratios, shares: held-out errors over their expected sizes, ascending, and the share of new rows
        whose ratio is at most each.
    coverage, mean_widths: measured at each of REPORTED_COVERAGES, each fold by the others' ratios.
    constant_widths: what intervals of one width for all rows would have needed.
    """

    size_models: tuple[Model, ...]
    power: float
    ratios: Array
    shares: Array
    is_never_negative: bool
    coverage: tuple[Rate, ...]
    mean_widths: tuple[float, ...]
    constant_widths: tuple[float, ...]

    def __post_init__(self) -> None:
        require_array(self.ratios, np.float64, None)
        require_array(self.shares, np.float64, len(self.ratios))
        require(len(self.ratios), "its intervals have no errors to go by")

    def around(self, predicted: Array, features: Features, coverage: float, run: Run) -> Array:
        """(rows, 2): the lower and upper ends."""
        if not 0 < coverage < 1:
            raise InputError(f"The coverage must be between 0 and 1, such as 0.9, not {coverage}.")
        if coverage > self.shares[-1] + 1e-12:
            raise InputError(
                f"Too few rows were held out to promise a coverage of {coverage}. The most is "
                f"{np.floor(self.shares[-1] * 1e4) / 1e4}."
            )
        reach: Any = _quantile(self.ratios, self.shares, coverage)
        if self.size_models:
            reach = reach * _sizes(self.size_models, features, predicted, run) ** self.power
        return _ends(predicted, reach, self.is_never_negative)

    def measured_at(self, coverage: float) -> tuple[Rate, float] | None:
        """The share of held-out values inside such intervals and their mean width, if known."""
        if not self.coverage or coverage not in REPORTED_COVERAGES or coverage > self.shares[-1]:
            return None
        at = REPORTED_COVERAGES.index(coverage)
        return self.coverage[at], self.mean_widths[at]


def _ends(predicted: Array, reach: Array, is_never_negative: bool) -> Array:
    ends = np.column_stack([predicted - reach, predicted + reach])
    # The prediction itself stays inside its interval.
    floor = np.minimum(predicted, 0)[:, None] if is_never_negative else -np.inf
    return np.asarray(np.maximum(ends, floor))


def _sizes(models: tuple[Model, ...], features: Features, predicted: Array, run: Run) -> Array:
    wider = with_columns(features, [predicted])
    return np.asarray(np.mean([model.scores(wider, run)[:, 0] for model in models], axis=0))


def _ranked(ratios: Array, weights: Array) -> tuple[Array, Array]:
    """A new row could be the worst of all, so it counts as one more beyond the last."""
    order = np.argsort(ratios)
    return ratios[order], np.cumsum(weights[order]) / (weights.sum() + weights.mean())


def _quantile(ratios: Array, shares: Array, coverage: float) -> float:
    return float(ratios[min(int(np.searchsorted(shares, coverage - 1e-12)), len(ratios) - 1)])


def fit_intervals(held_out: Dataset, predicted: Array, run: Run, *, vary: bool = True) -> Intervals:
    """`predicted` is, for each row of `held_out`, the prediction of a model that never saw it.

    Unless they may `vary`, all intervals have one width, which takes no time to learn.
    """
    is_never_negative = bool(held_out.target.min() >= 0)
    if held_out.n_rows > _MOST_ROWS:
        rows = held_out.rule.sample(held_out.n_rows, _MOST_ROWS)
        held_out, predicted = held_out.take(rows), predicted[rows]
    errors = np.abs(held_out.target - predicted)
    models, folds, sizes = _cross_fitted_sizes(held_out, predicted, errors, run, vary)
    rows = np.concatenate(folds)
    errors, weights, predicted = errors[rows], held_out.weights[rows], predicted[rows]

    def reaches(power: float, coverage: float) -> Array:
        return _quantile(*_ranked(errors / sizes**power, weights), coverage) * sizes**power

    def mean_width(power: float, coverage: float) -> float:
        lower, upper = _ends(predicted, reaches(power, coverage), is_never_negative).T
        return float(np.average(upper - lower, weights=weights))

    widths = {power: np.average(reaches(power, 0.9), weights=weights) for power in _POWERS}
    enough = (min(widths.values()) + widths[0]) / 2 * (1 - 1e-9)
    power = max((power for power, width in widths.items() if width < enough), default=0.0)
    ratios = errors / sizes**power
    fold_of_row = np.repeat(np.arange(len(folds)), list(map(len, folds)))
    is_forward = held_out.rule.times is not None
    ranked, shares = _ranked(ratios, weights)
    # Thinned from the top, so that the largest ratio stays and each kept share is still exact.
    kept = np.arange(len(ranked) - 1, -1, -1 - len(ranked) // _MOST_RATIOS_KEPT)[::-1]
    return Intervals(
        size_models=models if power else (),
        power=power,
        ratios=ranked[kept],
        shares=shares[kept],
        is_never_negative=is_never_negative,
        coverage=_measured_coverage(ratios, weights, fold_of_row, is_forward),
        mean_widths=tuple(mean_width(power, coverage) for coverage in REPORTED_COVERAGES),
        constant_widths=tuple(mean_width(0, coverage) for coverage in REPORTED_COVERAGES),
    )


def _cross_fitted_sizes(
    data: Dataset, predicted: Array, errors: Array, run: Run, vary: bool
) -> tuple[tuple[Model, ...], list[Array], Array]:
    """Models of the error's size, the rows that each did not see, and its sizes for those rows."""
    splits = data.rule.folds(errors, _N_FOLDS)
    if not (vary and data.n_rows >= _FEWEST_ROWS_FOR_SIZES and splits and errors.any()):
        parts = data.rule.parts(errors, _N_FOLDS)
        folds = [np.flatnonzero(parts == part) for part in np.unique(parts)]
        return (), folds, np.ones(len(errors))
    # Bounded on both sides, so that a wild error or a run of exact ones cannot dominate.
    relative = errors / errors.mean()
    relative = np.clip(relative, 0.01, max(0.01, np.quantile(relative, 0.995)))
    learnable = retargeted(data, relative, with_columns(data.features, [predicted]))

    def fit(split: tuple[Array, Array]) -> tuple[Model, Array]:
        model = fit_boosting(learnable.take(split[0]), _SIZE_SETTINGS, run)
        return model, model.scores(learnable.features.take(split[1]), run)[:, 0]

    models, sizes = zip(*run.map(fit, splits), strict=True)
    return models, [split.test for split in splits], np.concatenate(sizes)


def _measured_coverage(
    ratios: Array, weights: Array, fold_of_row: Array, is_forward: bool
) -> tuple[Rate, ...]:
    """Each fold is judged by the ratios of the others or, under times, of the earlier ones."""
    covered = np.zeros((len(REPORTED_COVERAGES), len(ratios)), bool)
    judged = np.zeros(len(ratios), bool)
    for fold in np.unique(fold_of_row):
        own, others = fold_of_row == fold, fold_of_row < fold if is_forward else fold_of_row != fold
        if others.any():
            ranked = _ranked(ratios[others], weights[others])
            reaches = [_quantile(*ranked, coverage) for coverage in REPORTED_COVERAGES]
            covered[:, own], judged[own] = np.greater_equal.outer(reaches, ratios[own]), True
    return tuple(
        measured_rate(f"{coverage:.0%}", hits[judged], weights[judged])
        for coverage, hits in zip(REPORTED_COVERAGES, covered, strict=True)
        if judged.any()
    )
