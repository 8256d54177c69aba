"""Squared error and an L2 penalty, by preconditioned conjugate gradients: one pass a step."""

from collections.abc import Iterator

import numpy as np

from surefit.learners.linear.problem import Found
from surefit.learners.linear.solvers.cholesky import Inverse
from surefit.learners.linear.solvers.objective import LEAST_VALUE, Objective
from surefit.runtime.kernel import Array, kernel, unsigned


def conjugate_gradients(
    objective: Objective, start: Array, l2: Array, divide: Inverse, tol: float, max_iter: int
) -> Found:
    """One output after another, each until a step could gain less than `tol` of the objective."""
    value, gradient = objective.at(start)
    value += np.vdot(start, l2 * start) / 2
    solution, most_steps, has_converged = start.copy(), 1, True
    for point, downhill in zip(solution[:, None], (-gradient - l2 * start)[:, None], strict=True):
        longest = 0.0
        for n_steps, (length, pull) in enumerate(_steps(objective, point, downhill, l2, divide), 1):
            value, most_steps = value - length * pull / 2, max(most_steps, n_steps)
            # A step along one very stiff direction is short, however much is left to gain.
            longest = max(longest, length)
            if longest * pull / 2 <= tol * max(value, LEAST_VALUE):
                break
            if n_steps == max_iter or objective.run.should_wrap_up:
                has_converged = False
                break
    return Found(solution, most_steps, has_converged)


def _steps(
    objective: Objective, point: Array, downhill: Array, l2: Array, divide: Inverse
) -> Iterator[tuple[float, float]]:
    """Move `point` and its `downhill` slopes in place, and yield each step's length and slope."""
    direction, pull = np.zeros(point.shape), np.inf
    while (pull := _turn(downhill, divide(downhill), pull, direction)) > 0:
        change = objective.curvature_times(direction, objective.run)
        if (length := _advance(direction, change, l2, pull, point, downhill)) <= 0:
            return
        yield length, pull


@kernel(reorder=True)
def _turn(downhill: Array, guess: Array, last_pull: float, direction: Array) -> float:
    """Make `direction` the `guess`, conjugate to the earlier ones. Returns the slope along it."""
    pull, terms = 0.0, range(unsigned(direction.size))
    for term in terms:
        pull += downhill[0, term] * guess[0, term]
    kept = pull / last_pull
    for term in terms:
        direction[0, term] = guess[0, term] + kept * direction[0, term]
    return pull


@kernel(reorder=True)
def _advance(
    direction: Array, change: Array, l2: Array, pull: float, point: Array, downhill: Array
) -> float:
    """Go to the lowest point along `direction`, and return how far that is; 0 if it is flat."""
    bend, terms = 0.0, range(unsigned(direction.size))
    for term in terms:
        change[0, term] += l2[term] * direction[0, term]
        bend += direction[0, term] * change[0, term]
    length = pull / bend if bend > 0 else 0.0
    for term in terms:
        point[0, term] += length * direction[0, term]
        downhill[0, term] -= length * change[0, term]
    return length
