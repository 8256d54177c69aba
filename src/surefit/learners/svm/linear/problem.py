"""A linear machine's primal objective, and how far from its minimum some weights can be."""

from typing import NamedTuple

import numpy as np

from surefit.learners.svm.problem import Problem
from surefit.runtime.kernel import Array, kernel, unsigned


class LinearProblem(NamedTuple):
    """A problem whose intercept is one more weight, and whose slacks may be squared.

    Squaring lifts the bounds, and takes `softness * coefficient² / 2` a row off the dual objective.
    """

    dual: Problem
    costs: Array
    softness: Array
    is_squared: bool

    @classmethod
    def of(cls, problem: Problem, is_squared: bool) -> "LinearProblem":
        costs = problem.costs
        if is_squared:
            return cls(problem.times(np.inf), costs, 0.5 / costs, True)
        return cls(problem, costs, np.zeros(len(costs)), False)

    def objective_and_mismatch(
        self, weights: Array, residuals: Array, coefficients: Array
    ) -> tuple[float, float]:
        """The primal objective, and the duality gap if the weights are the coefficients' own."""
        loss, conjugate = _loss_and_conjugate(self, residuals, coefficients)
        return float(weights @ weights / 2 + loss), loss - conjugate


@kernel(reorder=True)
def _loss_and_conjugate(
    problem: LinearProblem, residuals: Array, coefficients: Array
) -> tuple[float, float]:
    loss = conjugate = 0.0
    _, lower, upper, epsilon = problem.dual
    for row in range(unsigned(len(residuals))):
        residual, coefficient = residuals[row], coefficients[row]
        slack = max(max(residual * (upper[row] > 0), -residual * (lower[row] < 0)) - epsilon, 0.0)
        loss += problem.costs[row] * slack * (slack if problem.is_squared else 1.0)
        conjugate += coefficient * (residual - problem.softness[row] * coefficient / 2)
        conjugate -= epsilon * abs(coefficient)
    return loss, conjugate


class Linear(NamedTuple):
    """A linear machine's solution."""

    weights: Array
    n_steps: int
    has_converged: bool
