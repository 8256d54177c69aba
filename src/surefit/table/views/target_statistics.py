"""A category with many levels as a few numbers: each level's average target, and its frequency.

A training row's average comes from other rows only (earlier ones, under times), so that a learner
cannot read the row's own target from it.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from surefit.core.floats import power_of_two_near
from surefit.core.stored import require_array, stored
from surefit.runtime.kernel import Array
from surefit.runtime.parts import partwise, summed
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset, shared
from surefit.table.features import Features

_N_FOLDS = 10
_MOST_OUTPUTS = 16


@stored
class LevelTable:
    """Numbers for each code of one category: (features, codes). The last is the log frequency."""

    category: int
    values: Array

    def __post_init__(self) -> None:
        require_array(self.values, np.float64, None, None)

    def look_up(self, features: Features) -> Array:
        return self.values.take(features.codes[self.category], axis=1)


def categories_behind(tables: Iterable[LevelTable]) -> list[int]:
    """The category of each of the tables' features."""
    return [table.category for table in tables for _ in table.values]


class _Outputs(NamedTuple):
    """What is averaged: membership of `classes`, or if there are none, amounts less `origin`.

    `unit` is a power of two, so that sums of whole numbers are exact however the rows are divided.
    """

    classes: Array
    origin: Array
    unit: float

    def of(self, data: Dataset) -> Iterator[Array]:
        for label in self.classes:
            yield (data.target == label).astype(np.float64)
        for amounts, origin in zip(
            data.target.reshape(data.n_rows, -1).T, self.origin, strict=False
        ):
            yield amounts / self.unit - origin


@shared
def _outputs(data: Dataset, run: Run) -> tuple[_Outputs, Array, Array]:
    """The amounts or the largest classes, with the mean and variance of each."""
    if data.n_classes:
        largest = np.argsort(-np.bincount(data.target, minlength=data.n_classes), kind="stable")
        classes = np.array([1]) if data.n_classes == 2 else np.sort(largest[:_MOST_OUTPUTS])
        outputs = _Outputs(classes, np.empty(0), 1.0)
    else:
        amounts = data.target.reshape(data.n_rows, -1)[:, :_MOST_OUTPUTS]
        unit = float(power_of_two_near(np.abs(amounts).max()))
        outputs = _Outputs(np.empty(0, np.int64), amounts[0] / unit, unit)
    means, variances = [], []
    for output in outputs.of(data):
        means.append(np.average(output, weights=data.weights))
        variances.append(np.average((output - means[-1]) ** 2, weights=data.weights))
    return outputs, np.array(means), np.array(variances)


def _prior_weight(sums: Array, weights: Array, variance: float) -> float:
    """How many rows' worth of the overall mean to add to each level, by empirical Bayes.

    `sums` are of centred values. Levels that differ no more than noise explains shrink hard.
    """
    seen = weights > 0
    between = (np.sum(sums[seen] ** 2 / weights[seen]) - variance * seen.sum()) / weights.sum()
    return float(np.clip(variance / between, 1, 100)) if between > 0 else 100.0


@shared
def _folds(data: Dataset, run: Run) -> Array:
    return data.paged(data.rule.parts(data.strata, _N_FOLDS).astype(np.int8))


@summed(by_row=["fold"])
def _tallies(
    data: Dataset, run: Run, category: int, fold: Array, n_folds: int, outputs: _Outputs
) -> Array:
    """(1 + outputs, folds, codes): sums of the weights, then of each weighted output."""
    n_codes = len(data.features.schema.categories[category].levels) + 1
    cell = fold.astype(np.int64) * n_codes + data.features.codes[category]
    terms = itertools.chain([data.weights], (data.weights * each for each in outputs.of(data)))
    sums = [np.bincount(cell, each, n_folds * n_codes) for each in terms]
    return np.reshape(sums, (-1, n_folds, n_codes))


@partwise(by_row=["fold"])
def _out_of_fold(data: Dataset, category: int, fold: Array, by_fold: Array) -> Array:
    cell = fold.astype(np.int64) * by_fold.shape[2] + data.features.codes[category]
    return by_fold.reshape(len(by_fold), -1).take(cell, axis=1)


@shared
def level_statistics(data: Dataset, run: Run, category: int) -> tuple[LevelTable, Any]:
    """The table for new rows, and the training rows' out-of-fold values as (features, rows).

    If the rows lie in parts, so do those values.
    """
    fold, (outputs, means, variances) = _folds(data, run), _outputs(data, run)
    by_fold = _tallies(data, run, category, fold, int(fold.max()) + 1, outputs)
    overall = by_fold.sum(axis=1, keepdims=True)
    # A fold may look at all the others or, under times, at the earlier ones.
    visible = (overall if data.rule.times is None else by_fold.cumsum(axis=1)) - by_fold
    tallies = np.concatenate([overall, visible], axis=1) / data.weights.mean()
    weights, values = tallies[0], np.empty_like(tallies)
    for output, (mean, variance) in enumerate(zip(means, variances, strict=True)):
        sums = tallies[1 + output] - mean * weights
        values[output] = sums / (weights + _prior_weight(sums[0], weights[0], variance))
    values[-1] = np.log1p(weights[0] / weights[0].sum() * 1e4)
    table = LevelTable(category, values[:, 0].copy())
    return table, _out_of_fold(data, category, fold, values[:, 1:].copy())
