"""From probabilities to actions: by least expected cost, or by a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from surefit.core.errors import InputError, listed, quoted
from surefit.core.metrics import Outcomes
from surefit.core.settings import NonNegative, Settings, settings
from surefit.core.stored import require_array, require_indices, stored
from surefit.decisions.rates import Rate, measured_rate
from surefit.runtime.kernel import Array

REVIEW = "review"
GOALS = ("precision", "recall", "false_positive_rate")


@settings
class DecisionSettings(Settings):
    """
    positive : label or None, default=None
        Of two classes, the one that counts as the event. None is a "yes", "true" or 1, and
        otherwise the rarer.
    costs : dict or None, default=None
        What mistakes cost, by label: {"yes as no": 5} for a true "yes" that is predicted to be
        "no", or {"yes": 5} for any miss of it. Other mistakes cost 1. `predict` then gives the
        action of least expected cost.
    review_cost : float or None, default=None
        The cost of leaving a row to a person. `predict` gives "review" where that is cheapest.
    threshold : float, dict or None, default=None
        Instead of costs: the chance from which the positive class is predicted, or a goal to choose
        it by, such as {"precision": 0.9}, {"recall": 0.8} or {"false_positive_rate": 0.01}.
    """

    positive: Any = field(default=None, kw_only=True)
    costs: Any = field(default=None, kw_only=True)
    review_cost: NonNegative | None = field(default=None, kw_only=True)
    threshold: float | dict[str, float] | None = field(default=None, kw_only=True)

    @property
    def _decides(self) -> bool:
        return any(option is not None for option in (self.costs, self.review_cost, self.threshold))


@stored
class Decision:
    """Action a predicts class a. If there is one more, it sends the row for review.

    costs: (true class, action); None where a threshold was set directly.
    threshold: with two classes and no review, the chance of the positive class from which it is
        predicted.
    The rest was measured on held-out rows: the mean cost of a row, that of always taking each
    action, and for a threshold its precision, recall and false-positive rate.
    """

    costs: Array | None
    threshold: float | None
    positive: int
    mean_cost: float | None = None
    constant_costs: tuple[float, ...] = ()
    rates: tuple[Rate, ...] = ()

    def __post_init__(self) -> None:
        require_indices(np.array(self.positive), 2 if self.costs is None else len(self.costs))
        if self.costs is not None:
            require_array(self.costs, np.float64, None, None)
            require_indices(np.array(self.costs.shape[1] - len(self.costs)), 2)

    @property
    def has_review(self) -> bool:
        return self.costs is not None and self.costs.shape[1] > len(self.costs)

    def actions(self, probabilities: Array) -> Array:
        if self.threshold is not None:
            is_positive = probabilities[:, self.positive] >= self.threshold
            return np.where(is_positive, self.positive, 1 - self.positive)
        return np.asarray(
            np.einsum("rc,ca->ra", probabilities, np.asarray(self.costs)).argmin(axis=1)
        )

    def measured(self, outcomes: Outcomes, weights: Array) -> "Decision":
        """The same rule, with how it does on these rows."""
        actions, rates = self.actions(outcomes.predicted), self.rates
        if self.threshold is not None:
            rates = _rates(actions == self.positive, outcomes.truth == self.positive, weights)
        if self.costs is None:
            return replace(self, rates=rates)
        mean_cost = float(np.average(self.costs[outcomes.truth, actions], weights=weights))
        shares = np.bincount(outcomes.truth, weights, len(self.costs)) / weights.sum()
        constant_costs = tuple((shares @ self.costs).tolist())
        return replace(self, mean_cost=mean_cost, constant_costs=constant_costs, rates=rates)

    @property
    def scores(self) -> dict[str, float]:
        costs = {} if self.mean_cost is None else {"cost": self.mean_cost}
        return costs | {rate.name: rate.value for rate in self.rates}


def labels_to_act_on(probabilities: Array, classes: Array, decision: Decision | None) -> Array:
    """The decision's label for each row, or without one the most likely class."""
    if decision is None:
        return np.asarray(classes[probabilities.argmax(axis=1)])
    choices = np.array([*classes.tolist(), REVIEW], object) if decision.has_review else classes
    return np.asarray(choices[decision.actions(probabilities)])


def cost_matrix(costs: Mapping[Any, float], labels: Sequence[str], review: float | None) -> Array:
    """Costs by (true class, action). A right answer costs 0 and a mistake 1 unless named.

    The name "A as B" is a true A that is predicted to be B. A bare "A" is any miss of a true A.
    """
    number = {label: position for position, label in enumerate(labels)}
    matrix = 1.0 - np.eye(len(labels))
    # Bare names first, so that a pair can refine one.
    for name, cost in sorted(costs.items(), key=lambda item: _text(item[0]) not in number):
        name = _text(name)
        if not isinstance(cost, int | float | np.number) or not np.isfinite(cost):
            raise InputError(f"The cost of {quoted(name)} must be a number, not {quoted(cost)}.")
        words = name.split(" as ")
        halves = ((" as ".join(words[:at]), " as ".join(words[at:])) for at in range(1, len(words)))
        pairs = [(number[a], number[b]) for a, b in halves if a in number and b in number]
        if name in number:
            matrix[number[name], np.arange(len(labels)) != number[name]] = cost
        elif len(pairs) == 1:
            matrix[pairs[0]] = cost
        else:
            raise InputError(
                f"The cost {quoted(name)} names no mistake. Write 'TRUE as PREDICTED', or just "
                f"'TRUE' for any miss of it, with labels from {listed(labels)}."
            )
    if review is None:
        return matrix
    if REVIEW in number:
        raise InputError(f"A class is called {REVIEW!r}, so a review could not be told from it.")
    return np.column_stack([matrix, np.full(len(labels), float(review))])


def _text(label: Any) -> str:
    return str(label).lower() if isinstance(label, bool | np.bool_) else str(label)


def check_decision(labels: Sequence[str], chosen: DecisionSettings) -> Array | None:
    """The cost matrix, if one was asked for. Call it first, to refuse bad options early."""
    costs, review, threshold = chosen.costs, chosen.review_cost, chosen.threshold
    if costs is not None and not isinstance(costs, Mapping):
        raise InputError(
            "Costs go by label, such as {'yes as no': 5}, because a matrix is easily transposed."
        )
    has_costs = costs is not None or review is not None
    if threshold is not None:
        if has_costs:
            raise InputError("Give costs or a threshold, not both: costs imply the threshold.")
        if len(labels) != 2:
            raise InputError(f"A threshold needs two classes, not {len(labels)}. Give costs.")
        goal = threshold if isinstance(threshold, Mapping) else {GOALS[0]: threshold}
        if len(goal) != 1 or not all(name in GOALS and 0 <= at <= 1 for name, at in goal.items()):
            raise InputError(f"A threshold is a chance, or one of {listed(GOALS)} with its goal.")
    return cost_matrix(costs or {}, labels, review) if has_costs else None


def decide(matrix: Array | None, threshold: Any, held_out: Outcomes, weights: Array) -> Decision:
    """The rule for a cost matrix or a threshold option, measured on held-out predictions."""
    positive = held_out.positive
    if isinstance(threshold, Mapping):
        threshold = _threshold_for(*next(iter(threshold.items())), held_out, weights)
    elif matrix is not None and matrix.shape == (2, 2):
        false_alarm = matrix[1 - positive, positive] - matrix[1 - positive, 1 - positive]
        miss = matrix[positive, 1 - positive] - matrix[positive, positive]
        threshold = false_alarm / (false_alarm + miss) if min(false_alarm, miss) > 0 else None
    threshold = None if threshold is None else float(threshold)
    return Decision(matrix, threshold, positive).measured(held_out, weights)


def _threshold_for(goal: str, level: float, held_out: Outcomes, weights: Array) -> float:
    """The threshold that meets the goal and, within that, finds most or alarms least."""
    chances, rank = np.unique(-held_out.predicted[:, held_out.positive], return_inverse=True)
    is_event = held_out.truth == held_out.positive
    found, alarms = (np.bincount(rank, weights * side).cumsum() for side in (is_event, ~is_event))
    if goal == "recall":
        meeting = np.flatnonzero(found >= level * found[-1])[:1]
    elif goal == "precision":
        meeting = np.flatnonzero(found >= level * (found + alarms))
    else:
        meeting = np.flatnonzero(alarms <= level * alarms[-1])
    if not len(meeting):
        raise InputError(
            f"No threshold gives a {goal.replace('_', ' ')} of {level} on held-out rows."
        )
    # Midway to the next row's chance, so that the boundary rows do not sit on it.
    last = meeting[-1]
    return float(-(chances[last] + chances[last + 1]) / 2) if last + 1 < len(chances) else 0.0


def _rates(is_flagged: Array, is_event: Array, weights: Array) -> tuple[Rate, ...]:
    cases = ((is_event, is_flagged), (is_flagged, is_event), (is_flagged, ~is_event))
    return tuple(
        measured_rate(name, hits[among], weights[among])
        for name, (hits, among) in zip(GOALS, cases, strict=True)
        if among.any()
    )
