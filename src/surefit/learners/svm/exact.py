"""One problem solved to its tolerance: in single precision where that is shown to be enough."""

import threading
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from surefit.core.errors import InputError
from surefit.learners.svm.kernels import KernelFunction
from surefit.learners.svm.matrices import ComputedMatrix, KernelMatrix
from surefit.learners.svm.problem import Problem
from surefit.learners.svm.solver import MOST_READY_ROWS, Limits, Solution, solve
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.views.design import Design

_ROUNDING = float(np.finfo(np.float32).eps)
_ROWS_TO_CHECK = 24
# Storing the whole matrix pays if its entries are dear, or if it is small enough to fetch quickly.
_DEAR_NANOSECONDS = 2.5
_FEW_ROWS = 2500
# Classes closer than this, as a share of the points' distance from their centre, count as touching.
_LEAST_MARGIN = 1e-6
_MOST_ROWS_TO_POLISH = 500


class Solved(NamedTuple):
    solution: Solution
    needs_double: bool


class Uses(NamedTuple):
    """A matrix is to serve `n_problems` exact problems, each at `n_Cs` values of C."""

    n_problems: int
    n_Cs: int
    are_small_duels: bool = False

    def repay_storing(self, matrix: KernelMatrix, n_rows: int) -> bool:
        if self.are_small_duels:
            return True
        count = self.n_problems * self.n_Cs
        is_small = n_rows <= (MOST_READY_ROWS if self.n_Cs >= 3 else _FEW_ROWS)
        if matrix.nanoseconds > _DEAR_NANOSECONDS:
            return count >= (1 if is_small else 2)
        return is_small and count >= 3


class Matrices:
    """A table's kernel matrix in both precisions, shared by all problems on its rows."""

    def __init__(
        self,
        function: KernelFunction,
        design: Design,
        precision: float,
        uses: Uses,
        n_bytes: int,
        run: Run,
    ) -> None:
        """`precision` is the error in one entry that would begin to matter."""
        points = function.points(design, np.float32, run)
        if function.name == "rbf" and not _ROUNDING * function.error_scale(points) < precision:
            function = replace(function, by_differences=True)
            points = function.points(design, np.float32, run)
        self.function, self._design, self._lock = function, design, threading.Lock()
        self._double: ComputedMatrix | None = None
        computed = ComputedMatrix(function.link, points)
        self.points, self.error_scale = computed.points, function.error_scale(computed.points)
        n_rows = len(design.dense)
        is_worth_storing = uses.repay_storing(computed, n_rows) and 4 * n_rows**2 <= n_bytes
        self.single: KernelMatrix = computed.stored(run) if is_worth_storing else computed

    def is_single_stable(self, C: float, tolerance: float) -> bool:
        """Beyond this, one entry's rounding could decide the answer, or stall the solver."""
        return bool(_ROUNDING * self.error_scale * max(C, 1) < 10 * tolerance)

    def is_single_exact(self, norms: Any, tolerance: float) -> Any:
        """Whether rounding is harmless to solutions whose coefficients have these norms."""
        return _ROUNDING * self.error_scale * norms < tolerance / 2

    def double(self, run: Run) -> ComputedMatrix:
        with self._lock:
            if self._double is None:
                points = self.function.points(self._design, np.float64, run)
                if not self.function.error_scale(points) < 1e150:
                    raise InputError(
                        "The kernel's values overflow. Standardise X, or lower gamma or degree."
                    )
                self._double = ComputedMatrix(self.function.link, points)
            return self._double


def solve_exactly(
    matrices: Matrices | KernelMatrix,
    rows: Array,
    problem: Problem,
    start: Solved,
    limits: Limits,
    run: Run,
) -> Solved:
    """A plain matrix is one that the user gave, whose entries are exact by definition."""
    solution, C = start.solution, max(problem.upper.max(), -problem.lower.min())
    if isinstance(matrices, Matrices):
        if not start.needs_double and matrices.is_single_stable(C, limits.tolerance):
            solution = solve(matrices.single, rows, problem, solution, limits, run)
            if matrices.is_single_exact(
                np.linalg.norm(solution.coefficients), limits.tolerance
            ) or (_measured_error(matrices, rows, problem, solution, run) < limits.tolerance / 2):
                return Solved(solution, needs_double=False)
        matrix: KernelMatrix = matrices.double(run)
        fitted = matrix.mixed(rows, solution.coefficients, rows, run)
        solution = solution._replace(residuals=problem.target - fitted)
    else:
        matrix = matrices
    method = solve if np.isfinite(C) else _solve_hard_margin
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


def _solve_hard_margin(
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
