"""Squared error and an L2 penalty, by preconditioned conjugate gradients: one pass a step."""

from collections.abc import Iterator

import numpy as np

from surefit.learners.linear.problem import Found
from surefit.learners.linear.solvers.curvature import Inverse
from surefit.learners.linear.solvers.objective import LEAST_VALUE, Objective
from surefit.runtime.kernel import Array


def conjugate_gradients(
    objective: Objective, start: Array, l2: Array, divide: Inverse, tol: float, max_iter: int
) -> Found:
    """One output after another, each until a step gains less than `tol` of the objective."""
    value, gradient = objective.at(start)
    value += np.vdot(start, l2 * start) / 2
    solution, most_steps, has_converged = start.copy(), 1, True
    for point, downhill in zip(solution[:, None], (-gradient - l2 * start)[:, None], strict=True):
        for n_steps, gain in enumerate(_gains(objective, point, downhill, l2, divide), 1):
            value, most_steps = value - gain, max(most_steps, n_steps)
            if gain <= tol * max(value, LEAST_VALUE):
                break
            if n_steps == max_iter or objective.run.should_wrap_up:
                has_converged = False
                break
    return Found(solution, most_steps, has_converged)


def _gains(
    objective: Objective, point: Array, downhill: Array, l2: Array, divide: Inverse
) -> Iterator[float]:
    """Move `point` and its `downhill` slopes in place, and yield what each step has gained."""
    direction = divide(downhill)
    pull = np.vdot(downhill, direction)
    while pull > 0:
        change = objective.curvature_times(direction, objective.run)
        change += l2 * direction
        if (bend := np.vdot(direction, change)) <= 0:
            return
        point += pull / bend * direction
        downhill -= pull / bend * change
        yield pull / bend * pull / 2
        guess = divide(downhill)
        pull, before = np.vdot(downhill, guess), pull
        direction = guess + pull / before * direction
