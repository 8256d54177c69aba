"""Training and held-out error against the number of training rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from surefit.auto.leaderboard import number_text
from surefit.core.errors import InputError, counted
from surefit.core.metrics import Outcomes, metric_named
from surefit.core.splits import SplitRule
from surefit.core.text import table_lines
from surefit.figures.training import learning_curve_figure
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table import target
from surefit.theory.labelled import labelled
from surefit.theory.limits import share, whole_number

_N_SIZES, _SMALLEST_SIZE, _WIDEST_RANGE = 8, 10, 100
_FROM_LABELS = ("accuracy", "balanced_accuracy", "f1")


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve:
    """`train` and `held_out` have a row for each of `sizes` and a column for each fold."""

    metric: str
    sizes: Array
    train: Array
    held_out: Array

    def as_text_rows(self) -> list[list[str]]:
        means = zip(self.sizes, self.train.mean(axis=1), self.held_out.mean(axis=1), strict=True)
        header = ["training rows", f"training {self.metric}", f"held-out {self.metric}"]
        return [header, *([f"{size:,}", *map(number_text, scores)] for size, *scores in means)]

    def plot(self) -> Any:
        """A Plotly figure of the means, with bands from the lowest fold to the highest."""
        return learning_curve_figure(self.sizes, self.train, self.held_out, self.metric)

    def __repr__(self) -> str:
        return "\n".join(table_lines(self.as_text_rows(), numeric=range(3)))


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sizes: Sequence[float] | None = None,
    folds: int = 5,
    metric: str | None = None,
    groups: Any = None,
    times: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> LearningCurve:
    """Fit copies of any estimator on more and more of each fold's training rows.

    sizes : numbers of rows, or as floats up to 1.0, shares of the most that every fold has. By
        default eight, evenly spaced on a logarithmic scale.
    metric : one of `train`'s metrics. By default the error rate, or RMSE for a regressor.
    groups, times : as in `fit`. Under times, a small training set is the latest rows.
    """
    X, labels = labelled(X, y)
    X, n_rows = X.tocsr() if scipy.sparse.issparse(X) else X, len(labels)
    judge = _Judge(labels, is_classifier(estimator), metric)
    keys = {
        "groups": target.encode_groups(groups, n_rows),
        "times": target.encode_times(times, n_rows),
    }
    rule = SplitRule(whole_number("random_state", random_state, 0), **keys)
    splits = rule.require_folds(judge.truth, whole_number("folds", folds, 2))
    orders = [
        split.train[_growth_order(rule.take(split.train), judge, split.train)] for split in splits
    ]
    counts = _row_counts(sizes, min(map(len, orders)), len(judge.classes))
    passed_on = {
        name: key
        for name, key in keys.items()
        if key is not None and has_fit_parameter(estimator, name)
    }
    failures: list[ValueError] = []

    def measure(task: tuple[int, int]) -> list[float]:
        size, fold = task
        rows, held_out = np.sort(orders[fold][:size]), splits[fold].test
        training, options = _safe_indexing(X, rows), {k: v[rows] for k, v in passed_on.items()}
        try:
            model = clone(estimator).fit(training, labels[rows], **options)
            scored = (training, rows), (_safe_indexing(X, held_out), held_out)
            return [judge.score(model, *each) for each in scored]
        except ValueError as error:
            if size == counts[-1]:
                raise
            failures.append(error)
            return [np.nan, np.nan]

    # The largest fits start first, so that the threads finish together and an error comes early.
    tasks = [(size, fold) for size in counts[::-1] for fold in range(len(splits))]
    scores = np.reshape(Run.on(n_jobs).map(measure, tasks), (len(counts), -1, 2))[::-1]
    if failures:
        message = f"{counted(len(failures), 'fit')} on few rows failed, and have no score"
        warnings.warn(f"{message}: {failures[0]}", stacklevel=2)
    return LearningCurve(judge.title, counts, scores[..., 0], scores[..., 1])


class _Judge:
    def __init__(self, labels: Array, has_classes: bool, metric: str | None) -> None:
        if has_classes:
            self.classes, self.truth = target.encode_classes(labels)
            target.require_two_classes(self.classes, self.truth)
            self._positive = target.positive_class(self.classes, self.truth)
        else:
            self.classes, self.truth, self._positive = labels[:0], target.encode_amounts(labels), 1
        self._is_error_rate = has_classes and metric is None
        name = "accuracy" if self._is_error_rate else metric
        self._metric = metric_named(name, len(self.classes))
        self.title = "error rate" if self._is_error_rate else self._metric.title

    def score(self, model: Any, X: Any, rows: Array) -> float:
        if not len(self.classes):
            predicted = np.ravel(model.predict(X))
        elif self._metric.name in _FROM_LABELS:
            predicted = np.equal.outer(model.predict(X), self.classes)
        elif hasattr(model, "predict_proba"):
            # A small training set may lack a class.
            predicted = model.predict_proba(X) @ np.equal.outer(model.classes_, self.classes)
        else:
            raise InputError(f"{self.title} needs probabilities, which this estimator lacks.")
        outcomes = Outcomes(self.truth[rows], predicted, self._positive)
        score = self._metric.score(outcomes, np.ones(len(rows)))
        return 1 - score if self._is_error_rate else score


def _growth_order(rule: SplitRule, judge: _Judge, rows: Array) -> Array:
    """An order of the rows in which every start is a fair smaller training set."""
    if rule.times is not None:
        return np.argsort(-rule.times, kind="stable")
    shuffled = np.random.default_rng(rule.seed).permutation(len(rows))
    if not len(judge.classes):
        return shuffled
    # Each class is spread evenly along the order, from the very start.
    classes = pl.DataFrame({"class": judge.truth[rows][shuffled]})
    progress = classes.select((pl.int_range(pl.len()) / pl.len()).over("class")).to_series()
    return shuffled[np.argsort(progress.to_numpy(), kind="stable")]


def _row_counts(sizes: Sequence[float] | None, most: int, n_classes: int) -> Array:
    if sizes is None:
        least = min(most, max(_SMALLEST_SIZE, 2 * n_classes, most // _WIDEST_RANGE))
        return np.unique(np.geomspace(least, most, _N_SIZES).round().astype(int))
    counts = [
        max(1, round(share("A size", size, closed=True) * most))
        if isinstance(size, float | np.floating) and size <= 1
        else whole_number("A size", size)
        for size in np.atleast_1d(np.array(sizes, object))
    ]
    if not counts or max(counts) > most:
        raise InputError(f"Give sizes of up to {most:,} rows, which is what every fold trains on.")
    return np.unique(counts)
