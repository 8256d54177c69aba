"""A linear machine by Newton's method on the primal problem.

With squared slacks the objective is piecewise quadratic, so a few steps with an exact line search
end at the optimum. Plain slacks have a corner. It is rounded off, and the rounding is then centred
on the current dual coefficients and tightened until it changes nothing (the augmented Lagrangian
method). Either way a row's coefficient is its residual beyond epsilon, times a stiffness, clipped
to its bounds; only rows that are not clipped bend the objective.
"""

from typing import NamedTuple, Protocol

import numpy as np

from surefit.learners.svm.linear.curvature import Curvature
from surefit.learners.svm.linear.problem import Linear, LinearProblem
from surefit.learners.svm.problem import Problem
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.run import Run

# The rounding tightens once a step promises less than this share of what the rounding costs.
_SETTLED = 0.3
_TIGHTENING = 3.0
_MOST_TIGHTNESS = 1e9
_LINE_SEARCH_STEPS = 200


class Terms(Protocol):
    count: int

    def times(self, weights: Array) -> Array: ...
    def transposed_times(self, values: Array) -> Array: ...
    def curvature(self, costs: Array) -> Curvature: ...


class _Springs(NamedTuple):
    """How each row's coefficient follows its residual, which is `shifts` added to the true one."""

    stiffness: Array
    shifts: Array
    lower: Array
    upper: Array
    epsilon: float


def minimise(
    terms: Terms,
    problem: Problem,
    is_squared: bool,
    tolerance: float,
    most_steps: int,
    run: Run,
    start: Array | None = None,
) -> Linear:
    goal = LinearProblem.of(problem, is_squared)
    costs, n_rows = goal.costs, len(problem.target)
    weights = np.zeros(terms.count) if start is None else start
    residuals = problem.target - (0 if start is None else terms.times(weights))
    tightness = 2.0 if is_squared else 0.5 / (np.abs(problem.target).mean() or 1.0)
    most_tightness = _MOST_TIGHTNESS * tightness
    springs = _Springs(tightness * costs, np.zeros(n_rows), *goal.dual[1:])
    coefficients, bends = np.empty(n_rows), np.empty(n_rows, np.bool_)
    curvature = terms.curvature(costs)
    for step in range(1, most_steps + 1):
        run.check()
        _stretch(springs, residuals, coefficients, bends)
        gradient = weights - terms.transposed_times(coefficients)
        objective, mismatch = goal.objective_and_mismatch(weights, residuals, coefficients)
        if mismatch + gradient @ gradient / 2 <= tolerance * objective:
            return Linear(weights, step, True)
        direction = -curvature.solve(bends, tightness, gradient)
        promise = -float(gradient @ direction)
        is_rounding_felt = mismatch > tolerance * objective / 2
        if promise <= 1e-15 * objective and not is_rounding_felt:
            return Linear(weights, step, True)
        changes = terms.times(direction)
        along, square = weights @ direction, direction @ direction
        length = _line_search(springs, residuals, changes, along, square, promise)
        weights = weights + length * direction
        residuals -= length * changes
        if run.should_wrap_up:
            break
        if is_rounding_felt and promise < _SETTLED * mismatch:
            _stretch(springs, residuals, coefficients, bends)
            tightness = min(_TIGHTENING * tightness, most_tightness)
            np.multiply(costs, tightness, out=springs.stiffness)
            np.divide(coefficients, springs.stiffness, out=springs.shifts)
    return Linear(weights, step, False)


@kernel
def _line_search(
    springs: _Springs, residuals: Array, changes: Array, along: float, square: float, promise: float
) -> float:
    """The zero of the objective's slope, which rises piecewise linearly along the direction.

    `along` and `square` are the direction's products with the weights and with itself.
    """
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(_LINE_SEARCH_STEPS):
        pull, bend = _pull_and_bend(springs, residuals, changes, length)
        slope = along + length * square - pull
        if abs(slope) <= 0.01 * promise or high - low <= 1e-6 * low:
            return length
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / (square + bend)
        if not low < length < high:
            length = (low + min(high, 3 * low + 1)) / 2
    return low


@kernel(inline=True)
def _spring(springs: _Springs, row: int, residual: float) -> tuple[float, bool]:
    """A row's coefficient, and whether that moves with its residual."""
    shifted = residual + springs.shifts[row]
    free = springs.stiffness[row] * (shifted - min(max(shifted, -springs.epsilon), springs.epsilon))
    lower, upper = springs.lower[row], springs.upper[row]
    bends = (lower < free) & (free < upper) & (abs(shifted) >= springs.epsilon)
    return min(max(free, lower), upper), bends


@kernel
def _stretch(springs: _Springs, residuals: Array, coefficients: Array, bends: Array) -> None:
    for row in range(unsigned(len(residuals))):
        coefficients[row], bends[row] = _spring(springs, row, residuals[row])


@kernel(reorder=True)
def _pull_and_bend(
    springs: _Springs, residuals: Array, changes: Array, length: float
) -> tuple[float, float]:
    pull = bend = 0.0
    for row in range(unsigned(len(residuals))):
        coefficient, bends = _spring(springs, row, residuals[row] - length * changes[row])
        pull += coefficient * changes[row]
        bend += bends * springs.stiffness[row] * changes[row] * changes[row]
    return pull, bend
