"""The dual problem of every support vector machine here. Over one coefficient a row,

    maximise   target · coefficients - epsilon |coefficients|₁ - |w|² / 2
    within     lower ≤ coefficients ≤ upper,

where w is the sum of each row's features times its coefficient. An intercept that is not
penalised adds the condition that the coefficients sum to zero.

A classifier's targets are ±1, its epsilon is 0, and a coefficient has the sign of its target. A
regression's coefficients take either sign. A row's residual is its target minus w · features.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surefit.learners.multiclass import Reduction
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.run import Run
from surefit.runtime.simd import select
from surefit.table.dataset import Dataset
from surefit.table.views.moments import column_moments


class Problem(NamedTuple):
    target: Array
    lower: Array
    upper: Array
    epsilon: float

    @classmethod
    def duel(cls, signs: Array, costs: Array) -> "Problem":
        bounds = signs * costs
        return cls(signs, np.minimum(bounds, 0), np.maximum(bounds, 0), 0.0)

    @property
    def costs(self) -> Array:
        """What a unit of each row's slack costs."""
        return np.asarray(np.maximum(self.upper, -self.lower))

    def take(self, rows: Array) -> "Problem":
        return Problem(self.target[rows], self.lower[rows], self.upper[rows], self.epsilon)

    def times(self, C: float) -> "Problem":
        """The problem with bounds that are C times as wide. C may be infinite."""
        if np.inf > C:
            return Problem(self.target, C * self.lower, C * self.upper, self.epsilon)
        lower, upper = np.where(self.lower < 0, -C, 0.0), np.where(self.upper > 0, C, 0.0)
        return Problem(self.target, lower, upper, self.epsilon)

    def gains(self, coefficients: Array) -> Array:
        """Each row's part of the objective without its quadratic term."""
        return np.asarray(self.target * coefficients - self.epsilon * np.abs(coefficients))

    def gain(self, coefficients: Array) -> float:
        return float(self.gains(coefficients).sum())

    def slacks(self, residuals: Array) -> Array:
        """How far each row lies on the wrong side of its margin, or outside the tube."""
        excess = np.maximum(residuals * (self.upper > 0), -residuals * (self.lower < 0))
        return np.asarray(np.maximum(excess - self.epsilon, 0))


@kernel(inline=True)
def slope_offsets(problem: Problem, row: int, coefficient: float) -> tuple[float, float]:
    """What to add to a residual for the objective's slope as its coefficient rises, and falls.

    A bound forbids a direction by an infinite offset.
    """
    epsilon = problem.epsilon
    rise = select(coefficient < 0, epsilon, -epsilon)
    fall = select(coefficient > 0, -epsilon, epsilon)
    return (
        select(coefficient < problem.upper[row], rise, -np.inf),
        select(coefficient > problem.lower[row], fall, np.inf),
    )


class Batch(NamedTuple):
    """Problems laid end to end. The one numbered i runs from `bounds[i]` to `bounds[i + 1]`."""

    rows: Array
    bounds: Array
    problem: Problem

    def totals(self, values: Array) -> Array:
        return np.add.reduceat(values, self.bounds[:-1])

    def pieces(self, places: Array, *columns: Array) -> Iterator[tuple[Array, ...]]:
        """For each problem, its part of `columns`, which have an entry for each of `places`."""
        for first, stop in itertools.pairwise(np.searchsorted(places, self.bounds).tolist()):
            yield tuple([column[first:stop] for column in columns])


class Problems(NamedTuple):
    """A dataset as problems with C = 1: a duel of classes each, or one regression.

    A regression's target is (amount - centre) / scale.
    """

    data: Dataset
    reduction: Reduction | None
    epsilon: float = 0.0
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(
        cls, data: Dataset, run: Run, *, in_pairs: bool, epsilon: float, standardize: bool
    ) -> "Problems":
        if data.n_classes:
            return cls(data, Reduction.of(data.target, data.n_classes, in_pairs=in_pairs))
        if not standardize:
            return cls(data, None, float(epsilon))
        moments = column_moments(data.target[:, None], data.weights, run)
        return cls(data, None, float(epsilon), float(moments.mean[0]), float(moments.scale[0]))

    @property
    def numbers(self) -> range:
        return range(1 if self.reduction is None else self.reduction.n_duels)

    def pose(self, number: int) -> tuple[Array, Problem]:
        """The rows that take part in a problem, and the problem."""
        weights = self.data.weights
        if self.reduction is None:
            target = (self.data.target - self.centre) / self.scale
            return np.arange(len(target)), Problem(target, -weights, +weights, self.epsilon)
        rows, signs = self.reduction.duel(number, self.data.target)
        return rows, Problem.duel(signs, weights[rows])

    def pose_pairs(self, pairs: Array) -> Batch:
        """The duels between these pairs of classes."""
        classes = self.data.target
        counts = np.bincount(classes)
        sizes, class_starts = counts[pairs.ravel()], (np.cumsum(counts) - counts)[pairs.ravel()]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        places = np.arange(starts[-1]) + np.repeat(class_starts - starts[:-1], sizes)
        rows = np.argsort(classes, kind="stable")[places]
        signs = np.repeat(np.tile([-1.0, 1.0], len(pairs)), sizes)
        return Batch(rows, starts[::2].copy(), Problem.duel(signs, self.data.weights[rows]))


class Certificate(NamedTuple):
    """How near an exact fit is to its optimum. `slacks` are the rows that have any, and theirs."""

    dual_objective: float
    duality_gap: float
    violation: float
    squared_norm: float
    slacks: tuple[Array, ...]


class Fit(NamedTuple):
    """One problem's answer, without the rows that play no part in it."""

    rows: Array
    coefficients: Array
    intercept: float
    n_steps: int
    has_converged: bool
    needs_double: bool
    certificate: Certificate | None = None


def stopped_short(n_steps: int) -> str:
    return (
        f"The solver stopped after {n_steps:,} steps, short of its tolerance. A smaller C or "
        "standardised columns make its work easier."
    )
