"""Scores for predictions, and how sure each score is.

A metric first digests the predictions, then scores any weighting of the rows cheaply. Sample
weights and the resampling behind error bars are both weightings.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from surefit.core.errors import InputError, unknown_name
from surefit.runtime.kernel import Array

# One confident mistake should cost much, but not everything.
SMALLEST_PROBABILITY = 1e-15

Scorer = Callable[[Array], float]


class Outcomes(NamedTuple):
    """True values beside predictions: class numbers and probabilities, or two sets of values."""

    truth: Array
    predicted: Array
    positive: int = 1


def _mean_of(values: Array) -> Scorer:
    return lambda weights: float(np.einsum("i,i", values, weights) / weights.sum())


def _true_class_probability(outcomes: Outcomes) -> Array:
    return outcomes.predicted[np.arange(len(outcomes.truth)), outcomes.truth]


def _log_loss(outcomes: Outcomes) -> Scorer:
    return _mean_of(-np.log(np.maximum(_true_class_probability(outcomes), SMALLEST_PROBABILITY)))


def _brier(outcomes: Outcomes) -> Scorer:
    squares = np.square(outcomes.predicted).sum(axis=1) - 2 * _true_class_probability(outcomes) + 1
    return _mean_of(squares / 2 if outcomes.predicted.shape[1] == 2 else squares)


def _accuracy(outcomes: Outcomes) -> Scorer:
    return _mean_of((outcomes.predicted.argmax(axis=1) == outcomes.truth).astype(float))


def class_tallies(outcomes: Outcomes) -> Callable[[Array], list[Array]]:
    """For each class, the weight that is correctly found, truly there, and predicted."""
    truth, n_classes = outcomes.truth, outcomes.predicted.shape[1]
    chosen = outcomes.predicted.argmax(axis=1)
    found = np.where(chosen == truth, truth, n_classes)
    return lambda weights: [
        np.bincount(classes, weights, n_classes)[:n_classes] for classes in (found, truth, chosen)
    ]


def balanced_accuracy_of(tallies: Sequence[Array]) -> float:
    found, actual, _ = tallies
    return float(np.mean(found[actual > 0] / actual[actual > 0]))


def _balanced_accuracy(outcomes: Outcomes) -> Scorer:
    tally = class_tallies(outcomes)
    return lambda weights: balanced_accuracy_of(tally(weights))


def f1_of(tallies: Sequence[Array], positive: int) -> float:
    found, actual, chosen = tallies
    occurs = actual + chosen > 0
    by_class = 2 * found / np.where(occurs, actual + chosen, 1)
    return float(by_class[positive] if len(found) == 2 else by_class[occurs].mean())


def _f1(outcomes: Outcomes) -> Scorer:
    tally = class_tallies(outcomes)
    return lambda weights: f1_of(tally(weights), outcomes.positive)


def ranked_classes(n_classes: int) -> Sequence[int]:
    return [1] if n_classes == 2 else range(n_classes)


def mean_area(by_rank: Iterable[tuple[Array, Array]]) -> float:
    """The AUC, from the weights of each class's members and of the others, in order of rank."""
    areas = [
        np.sum(members * (np.cumsum(others) - others / 2)) / pairs
        for members, others in by_rank
        if (pairs := members.sum() * others.sum())
    ]
    return float(np.mean(areas)) if areas else np.nan


def _auc(outcomes: Outcomes) -> Scorer:
    rankings = [
        (np.unique(outcomes.predicted[:, label], return_inverse=True)[1], outcomes.truth == label)
        for label in ranked_classes(outcomes.predicted.shape[1])
    ]
    return lambda weights: mean_area(
        (np.bincount(rank, weights * is_member), np.bincount(rank, weights * ~is_member))
        for rank, is_member in rankings
    )


def _mae(outcomes: Outcomes) -> Scorer:
    return _mean_of(np.abs(outcomes.predicted - outcomes.truth))


def root_mean_square(values: Array) -> Scorer:
    # Dividing first keeps the squares of huge values finite.
    unit = float(np.abs(values).max()) or 1.0
    mean_square = _mean_of(np.square(values / unit))
    return lambda weights: unit * mean_square(weights) ** 0.5


def _rmse(outcomes: Outcomes) -> Scorer:
    return root_mean_square(outcomes.predicted - outcomes.truth)


def centre_and_spread(values: Array, weights: Array) -> tuple[float, float]:
    centre = _mean_of(values)(weights)
    return centre, root_mean_square(values - centre)(weights)


def r2_of(rmse: float, spread: float) -> float:
    return 1 - (rmse / spread) ** 2 if spread else np.nan


def _r2(outcomes: Outcomes) -> Scorer:
    error = _rmse(outcomes)
    return lambda weights: r2_of(error(weights), centre_and_spread(outcomes.truth, weights)[1])


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    scorer: Callable[[Outcomes], Scorer]
    for_classes: bool
    higher_is_better: bool = False
    lowest: float = 0.0

    def score(self, outcomes: Outcomes, weights: Array) -> float:
        return self.scorer(outcomes)(weights)

    def as_loss(self, score: float) -> float:
        """The score turned so that lower is better, with an undefined one last."""
        return np.inf if np.isnan(score) else -score if self.higher_is_better else score

    def interval(self, score: float, error: float, n_parts: int) -> tuple[float, float]:
        """A 95% interval from a standard error that was measured on `n_parts` parts."""
        reach = float(stdtrit(max(1, n_parts - 1), 0.975)) * error
        highest = 1.0 if self.higher_is_better else np.inf
        return float(np.maximum(score - reach, self.lowest)), float(
            np.minimum(score + reach, highest)
        )


# The first metric of each task is its default.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("log_loss", "log loss", _log_loss, True),
        Metric("auc", "AUC", _auc, True, higher_is_better=True),
        Metric("accuracy", "accuracy", _accuracy, True, higher_is_better=True),
        Metric(
            "balanced_accuracy",
            "balanced accuracy",
            _balanced_accuracy,
            True,
            higher_is_better=True,
        ),
        Metric("f1", "F1", _f1, True, higher_is_better=True),
        Metric("brier", "Brier score", _brier, True),
        Metric("rmse", "RMSE", _rmse, False),
        Metric("mae", "MAE", _mae, False),
        Metric("r2", "R²", _r2, False, higher_is_better=True, lowest=-np.inf),
    )
}


def metrics_for(n_classes: int) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.for_classes == (n_classes > 0)]


def metric_named(name: str | None, n_classes: int) -> Metric:
    """The metric of this name, or the task's default."""
    suitable = metrics_for(n_classes)
    if name is None:
        return suitable[0]
    names = [metric.name for metric in suitable]
    if name not in METRICS:
        raise unknown_name("metric", name, names)
    if name not in names:
        task = "classification" if n_classes else "regression"
        raise InputError(f"The metric {name!r} does not apply to {task}. Use {', '.join(names)}.")
    return METRICS[name]


def all_scores(outcomes: Outcomes, weights: Array, n_classes: int) -> dict[str, float]:
    return {metric.name: metric.score(outcomes, weights) for metric in metrics_for(n_classes)}


def standard_error(scorer: Scorer, weights: Array, part_of_row: Array) -> float:
    """The jackknife's standard error: how the score moves as each part is left out in turn."""
    weightings = (weights * (part_of_row != part) for part in np.unique(part_of_row))
    scores = np.array([scorer(weighting) for weighting in weightings if weighting.any()])
    scores = scores[~np.isnan(scores)]
    if len(scores) < 2:
        return np.nan
    deviation = root_mean_square(scores - scores.mean())(np.ones(len(scores)))
    return deviation * (len(scores) - 1) ** 0.5
