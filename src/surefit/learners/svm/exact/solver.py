"""The dual problem with an unpenalised intercept, for any kernel matrix.

Each round takes a few hundred rows that violate optimality most, solves for them on their own
small matrix, and updates every residual from the rows that moved. Rows that have settled at a
bound are set aside, and checked again before the end. Coefficients and residuals are always in
double precision, whatever the matrix is in.
"""

from typing import NamedTuple

import numpy as np

from surefit.learners.svm.exact import face, smo
from surefit.learners.svm.exact.row_cache import RowCache
from surefit.learners.svm.matrices.matrix import (
    MOST_READY_ROWS,
    KernelMatrix,
    block_width,
    new_block,
)
from surefit.learners.svm.matrices.tiles import add_rows
from surefit.learners.svm.problem import Problem
from surefit.runtime.kernel import Array, read_only
from surefit.runtime.run import Run

_WORKING_ROWS = 512
# No more rows than this are one working set, whose matrix is computed once.
_FEW_ROWS = 1024
# The rest of a working set is free rows of the last one, which keeps it from zigzagging.
_FRESH_SHARE = 0.5
# A round ends once the working set's violation has fallen to this share.
_ROUND_SHARE = 0.1
_STEPS_PER_ROW, _STEPS_PER_WHOLE_ROUND = 4, 3000
# Newton steps get a share of the time that pairs take beyond this many steps a row.
_STEPS_PER_ROW_BEFORE_NEWTON = 20
_NEWTON_SHARE = 0.4
_FEWEST_NEWTON_STEPS = 10
_SHRINK_SHARE = 0.5
_FEWEST_ROWS_TO_SHRINK = 64
_ROUNDS_BETWEEN_SHRINKS = 2


class Limits(NamedTuple):
    tolerance: float
    most_steps: int
    cache_bytes: int


class Solution(NamedTuple):
    """`residuals` leave out the intercept."""

    coefficients: Array
    residuals: Array
    intercept: float = 0.0
    violation: float = np.inf
    n_steps: int = 0

    @classmethod
    def zero(cls, problem: Problem) -> "Solution":
        return cls(np.zeros(len(problem.target)), problem.target)

    def squared_norm(self, problem: Problem) -> float:
        """|w|²"""
        return float(self.coefficients @ (problem.target - self.residuals))

    def stretched(self, problem: Problem, most: float) -> "Solution":
        """The best multiple of this solution from 1 to `most`. It costs no kernel values."""
        norm = self.squared_norm(problem)
        factor = min(most, max(1.0, problem.gain(self.coefficients) / norm)) if norm > 0 else 1.0
        return self._replace(
            coefficients=np.clip(factor * self.coefficients, problem.lower, problem.upper),
            residuals=problem.target - factor * (problem.target - self.residuals),
        )


def solve(
    matrix: KernelMatrix, rows: Array, problem: Problem, start: Solution, limits: Limits, run: Run
) -> Solution:
    """Solve the problem on these rows of the matrix, counting steps on from a feasible start."""
    solver = _Solver(matrix, rows, problem, start, limits.cache_bytes, run)
    n_steps = start.n_steps
    while True:
        run.check()
        violation = solver.survey()
        is_spent = n_steps >= limits.most_steps or (run.should_wrap_up and n_steps > 0)
        if violation > limits.tolerance and not is_spent:
            if not solver.shrink():
                n_steps += solver.improve(limits.tolerance, limits.most_steps - n_steps)
        elif not solver.restore():
            state = solver.coefficients, solver.residuals, solver.intercept()
            return Solution(*state, violation, n_steps)


def _nanoseconds_per_pair(n_rows: int) -> float:
    return 60 + n_rows / 2


class _SetAside(NamedTuple):
    """The state before a shrink, and which of its rows stayed."""

    rows: Array
    problem: Problem
    coefficients: Array
    residuals: Array
    stays: Array


class _Solver:
    """The state of the rows in play."""

    def __init__(
        self,
        matrix: KernelMatrix,
        rows: Array,
        problem: Problem,
        start: Solution,
        cache_bytes: int,
        run: Run,
    ) -> None:
        self._matrix, self._run = matrix, run
        self._set_aside: list[_SetAside] = []
        self._cache = RowCache(matrix, rows, cache_bytes)
        size = min(len(rows), _FEW_ROWS)
        self._block_cells = new_block(size, size, matrix.dtype).reshape(-1)
        self._scratch = new_block(5, min(len(rows), MOST_READY_ROWS), matrix.dtype)
        self._counts = np.empty(smo.N_LEVELS + 1, np.int64)
        self._play(rows, problem, start.coefficients.copy(), start.residuals.copy())
        self._n_rounds = 0
        # Estimated nanoseconds that Newton steps may spend. A clock would not repeat exactly.
        n_steps_left = max(0, _STEPS_PER_ROW_BEFORE_NEWTON * len(rows) - start.n_steps)
        self._credit = -n_steps_left * _nanoseconds_per_pair(min(len(rows), _WORKING_ROWS))

    def _play(self, rows: Array, problem: Problem, coefficients: Array, residuals: Array) -> None:
        self._rows, self._problem = rows, problem
        self.coefficients, self.residuals = coefficients, residuals
        self._slopes, self._is_chosen = np.empty((2, len(rows))), np.zeros(len(rows), np.bool_)
        self._chosen = np.empty(0, np.int64)
        ready = self._matrix.ready_block(rows) if len(rows) <= MOST_READY_ROWS else None
        if ready is None:
            self._size = size = len(rows) if len(rows) <= _FEW_ROWS else _WORKING_ROWS
            self._block = self._block_cells[: size * block_width(size)].reshape(size, -1)
        else:
            self._size, self._block, self._chosen = len(rows), ready, np.arange(len(rows))
        self._cache.restart(rows)

    @property
    def _is_whole(self) -> bool:
        """Whether all rows in play are one working set."""
        return self._size == len(self._rows)

    def survey(self) -> float:
        """The violation among the rows in play."""
        state = self._problem, self.coefficients, self.residuals
        self._highest, self._lowest, self._n_unsettled = smo.survey(*state, self._slopes)
        return float(self._highest - self._lowest)

    def intercept(self) -> float:
        return float(smo.intercept(self._slopes, len(self._rows), self._highest, self._lowest))

    def improve(self, tolerance: float, most_steps: int) -> int:
        """One round. Returns its steps."""
        is_whole = self._is_whole
        if not (is_whole and len(self._chosen)):
            self._chosen = np.arange(self._size) if is_whole else self._choose()
            self._cache.fill_square(self._chosen, self._block, self._run)
        chosen, before = self._chosen, self.coefficients[self._chosen]
        is_free = self._slopes[0, chosen] == -self._slopes[1, chosen]
        n_free = int(np.count_nonzero(is_free))
        step_cost = face.nanoseconds_per_step(n_free) / _NEWTON_SHARE
        by_newton = n_free > 2 and self._credit > _FEWEST_NEWTON_STEPS * step_cost
        if by_newton:
            free = np.flatnonzero(is_free)
            state = self._problem, self.coefficients, self.residuals
            n_steps = face.descend_face(*state, chosen[free], self._block[np.ix_(free, free)])
            self._credit = min(0.0, self._credit - n_steps * step_cost)
        else:
            n_steps = self._optimise_pairs(tolerance, most_steps, is_whole)
            is_free = smo.are_free(self._scratch)
            self._credit += n_steps * _nanoseconds_per_pair(len(chosen))
        changes = before - self.coefficients[chosen]
        moved = np.flatnonzero(changes)
        if is_whole:
            add_rows(read_only(self._block), moved, changes[moved], 0, self.residuals)
        else:
            moves = chosen[moved], changes[moved], is_free[moved]
            self._cache.add_rows(*moves, self.residuals, self._run)
        self._n_rounds += 1
        # If rounding lets no pair move, no later round will do better.
        return n_steps if len(moved) or by_newton else most_steps

    def _optimise_pairs(self, tolerance: float, most_steps: int, is_whole: bool) -> int:
        share = _ROUND_SHARE**2 if is_whole else _ROUND_SHARE
        # A whole problem's round is long enough to repay its overhead, and short enough to shrink.
        round_steps = _STEPS_PER_WHOLE_ROUND if is_whole else _STEPS_PER_ROW * self._size
        n_steps = smo.optimise_pairs(
            *(self._problem, self.coefficients, self.residuals, self._chosen),
            read_only(self._block),
            (self._highest + self._lowest) / 2,
            max(0.9 * tolerance, share * (self._highest - self._lowest)),
            min(most_steps, round_steps),
            self._scratch,
        )
        return int(n_steps)

    def _choose(self) -> Array:
        chosen, n_fresh = np.empty(self._size, np.int64), int(_FRESH_SHARE * self._size)
        extremes, scratch = (self._highest, self._lowest), (self._is_chosen, self._counts)
        count = smo.choose_working_set(
            self._slopes, *extremes, n_fresh, self._chosen, *scratch, chosen
        )
        return chosen[:count]

    def shrink(self) -> bool:
        """Set the settled rows aside, if that is worth losing the cache for."""
        if (
            self._n_rounds < _ROUNDS_BETWEEN_SHRINKS
            or self._n_unsettled > _SHRINK_SHARE * len(self._rows)
            or len(self._rows) < _FEWEST_ROWS_TO_SHRINK
            or (self._is_whole and self._n_unsettled > _FEW_ROWS)
            or not self._cache.is_worth_shrinking_to(self._n_unsettled / len(self._rows))
        ):
            return False
        stays = (self._slopes[0] >= self._lowest) | (self._slopes[1] >= -self._highest)
        rows, problem = self._rows, self._problem
        self._set_aside.append(_SetAside(rows, problem, self.coefficients, self.residuals, stays))
        kept = np.flatnonzero(stays)
        self._play(rows[kept], problem.take(kept), self.coefficients[kept], self.residuals[kept])
        self._n_rounds = 0
        return True

    def restore(self) -> bool:
        """Bring all rows back, with their residuals up to date. Returns whether any was away."""
        if not self._set_aside:
            return False
        current, current_residuals = self.coefficients, self.residuals
        while self._set_aside:
            rows, problem, coefficients, residuals, stays = self._set_aside.pop()
            changes = coefficients[stays] - current
            residuals[~stays] += self._matrix.mixed(rows[stays], changes, rows[~stays], self._run)
            coefficients[stays], residuals[stays] = current, current_residuals
            current, current_residuals = coefficients, residuals
        self._play(rows, problem, coefficients, residuals)
        self._n_rounds = _ROUNDS_BETWEEN_SHRINKS
        return True
