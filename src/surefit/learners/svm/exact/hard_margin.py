"""A problem whose C is infinite. It has a solution only if the classes can be separated."""

import numpy as np
import scipy.linalg

from surefit.core.errors import InputError
from surefit.learners.svm.exact.solver import Limits, Solution, solve
from surefit.learners.svm.matrices.matrix import KernelMatrix
from surefit.learners.svm.problem import Problem
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run

# Classes closer than this, as a share of the points' distance from their centre, count as touching.
_LEAST_MARGIN = 1e-6
_MOST_ROWS_TO_POLISH = 500


def solve_hard_margin(
    matrix: KernelMatrix, rows: Array, problem: Problem, start: Solution, limits: Limits, run: Run
) -> Solution:
    """Solve in ever longer stints, and watch for the objective to grow without bound.

    Any coefficients pick a point in the convex hull of each class, 2|w| / Σ|coefficients| apart,
    and no margin is wider than that.
    """
    sample = rows[:: max(1, len(rows) // 100)].copy()
    size = np.abs(matrix.block(sample, sample, run)).max()
    solution = start
    while True:
        stint = min(limits.most_steps, int(1.2 * solution.n_steps) + 10 * len(rows))
        solution = solve(matrix, rows, problem, solution, limits._replace(most_steps=stint), run)
        width = 2 * np.sqrt(max(0, solution.squared_norm(problem)))
        width /= problem.gain(solution.coefficients) or 1
        if not width > _LEAST_MARGIN * np.sqrt(size):
            raise InputError(
                "The classes cannot be separated with this kernel, so there is no hard margin. "
                "Give a finite C for a soft one."
            )
        if solution.violation <= limits.tolerance:
            return _polished(matrix, rows, problem, solution, limits, run)
        if solution.n_steps >= limits.most_steps or run.should_wrap_up:
            # Below a violation of 2, every row is at least on its own side.
            if solution.violation < 2:
                return solution
            raise InputError(
                f"The classes cannot be separated in {solution.n_steps:,} steps: any hard margin "
                f"is narrower than {width:.1g}. Give a finite C for a soft one."
            )
        solution = solution.stretched(problem, np.inf)


def _polished(
    matrix: KernelMatrix, rows: Array, problem: Problem, found: Solution, limits: Limits, run: Run
) -> Solution:
    """Put the support vectors exactly on the margin by one linear solve, if that is better."""
    support = np.flatnonzero(found.coefficients)
    if len(support) > _MOST_ROWS_TO_POLISH:
        return found
    system = np.pad(matrix.block(rows[support], rows[support], run), (0, 1), constant_values=1)
    system[-1, -1] = 0
    coefficients = found.coefficients.copy()
    correction = scipy.linalg.lstsq(system, np.append(found.residuals[support], 0))[0]
    coefficients[support] += correction[:-1]
    coefficients[np.abs(coefficients) < 1e-12 * np.abs(coefficients).max()] = 0
    if (coefficients * problem.target < 0).any():
        return found
    residuals = problem.target - matrix.mixed(rows, coefficients, rows, run)
    moved = found._replace(coefficients=coefficients, residuals=residuals)
    checked = solve(matrix, rows, problem, moved, limits._replace(most_steps=0), run)
    return checked if checked.violation < found.violation else found
