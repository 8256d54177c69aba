"""One problem solved to its tolerance: in single precision where that is shown to be enough."""

from typing import NamedTuple

import numpy as np

from surefit.learners.svm.exact.hard_margin import solve_hard_margin
from surefit.learners.svm.exact.solver import Limits, Solution, solve
from surefit.learners.svm.matrices.matrix import KernelMatrix
from surefit.learners.svm.matrices.precisions import Matrices
from surefit.learners.svm.problem import Problem
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run

_ROWS_TO_CHECK = 24


class Solved(NamedTuple):
    solution: Solution
    needs_double: bool


def solve_exactly(
    matrices: Matrices | KernelMatrix,
    rows: Array,
    problem: Problem,
    start: Solved,
    limits: Limits,
    run: Run,
) -> Solved:
    """A plain matrix is one that the user gave, whose entries are exact by definition."""
    solution, C = start.solution, problem.costs.max()
    if isinstance(matrices, Matrices):
        if not start.needs_double and matrices.is_single_stable(C, limits.tolerance):
            solution = solve(matrices.single, rows, problem, solution, limits, run)
            norm = np.linalg.norm(solution.coefficients)
            if (
                matrices.is_single_exact(norm, limits.tolerance)
                or _measured_error(matrices, rows, problem, solution, run) < limits.tolerance / 2
            ):
                return Solved(solution, needs_double=False)
        matrix: KernelMatrix = matrices.double(run)
        fitted = matrix.mixed(rows, solution.coefficients, rows, run)
        solution = solution._replace(residuals=problem.target - fitted)
    else:
        matrix = matrices
    method = solve if np.isfinite(C) else solve_hard_margin
    return Solved(method(matrix, rows, problem, solution, limits, run), needs_double=True)


def _measured_error(
    matrices: Matrices, rows: Array, problem: Problem, solution: Solution, run: Run
) -> float:
    """The largest error of a residual, on a spread of rows and those that rounding hurts most."""
    lengths = matrices.points.rows.squared_lengths()[rows]
    exposures = lengths, lengths * np.abs(solution.coefficients)
    spread = np.linspace(0, len(rows) - 1, 2 * _ROWS_TO_CHECK).astype(np.int64)
    sample = np.concatenate([spread, *(np.argsort(each)[-_ROWS_TO_CHECK:] for each in exposures)])
    fitted = matrices.double(run).mixed(rows, solution.coefficients, rows[sample], run)
    return float(np.abs(problem.target[sample] - fitted - solution.residuals[sample]).max())
