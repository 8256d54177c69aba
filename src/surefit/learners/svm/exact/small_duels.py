"""Many small duels in one compiled loop. One at a time, nearly all their time goes to Python."""

from typing import NamedTuple

import numpy as np

from surefit.learners.svm.exact import smo
from surefit.learners.svm.exact.solver import Limits, Solution
from surefit.learners.svm.matrices.matrix import new_block
from surefit.learners.svm.matrices.tiles import gather
from surefit.learners.svm.problem import Batch, Problem
from surefit.runtime.kernel import Array, kernel

MOST_ROWS = 192
# A duel that needs more than this is left to the full solver.
_ROUNDS, _STEPS_PER_ROW = 5, 10
_ROUND_SHARE = 0.01


class Solutions(NamedTuple):
    """Of a `Batch`: the first two have an entry for each of its rows, the rest for each problem."""

    coefficients: Array
    residuals: Array
    intercepts: Array
    violations: Array
    n_steps: Array

    @classmethod
    def of(cls, one: Solution) -> "Solutions":
        return cls(one.coefficients, one.residuals, *(np.array([each]) for each in one[2:]))


class _Scratch(NamedTuple):
    block: Array
    slopes: Array
    lines: Array
    places: Array


def solve_small(entries: Array, batch: Batch, limits: Limits) -> Solutions:
    """`entries` is the whole kernel matrix. A longer problem keeps an infinite violation."""
    count, target = len(batch.bounds) - 1, batch.problem.target
    by_problem = np.zeros(count), np.full(count, np.inf), np.zeros(count, np.int64)
    found = Solutions(np.zeros(len(target)), target.copy(), *by_problem)
    block, lines = (new_block(n_rows, MOST_ROWS, entries.dtype) for n_rows in (MOST_ROWS, 5))
    block.fill(0)
    scratch = _Scratch(block, np.empty((2, MOST_ROWS)), lines, np.arange(MOST_ROWS))
    _solve_each(entries, batch, limits.tolerance, limits.most_steps, scratch, found)
    return found


@kernel
def _solve_each(
    entries: Array,
    batch: Batch,
    tolerance: float,
    most_steps: int,
    scratch: _Scratch,
    found: Solutions,
) -> None:
    (block, slopes, lines, places), (target, lower, upper, epsilon) = scratch, batch.problem
    for duel in range(len(found.intercepts)):
        first, stop = batch.bounds[duel], batch.bounds[duel + 1]
        if stop - first > MOST_ROWS:
            continue
        rows, chosen = batch.rows[first:stop], places[: stop - first]
        problem = Problem(target[first:stop], lower[first:stop], upper[first:stop], epsilon)
        coefficients, residuals = found.coefficients[first:stop], found.residuals[first:stop]
        gather(entries, rows, rows, block, chosen, 0)
        for turn in range(_ROUNDS + 1):
            highest, lowest, _ = smo.survey(problem, coefficients, residuals, slopes)
            if highest - lowest <= tolerance or turn == _ROUNDS:
                break
            level = (highest + lowest) / 2
            goal = max(0.9 * tolerance, _ROUND_SHARE * (highest - lowest))
            n_steps = min(_STEPS_PER_ROW * len(rows), most_steps - found.n_steps[duel])
            found.n_steps[duel] += smo.optimise_pairs(
                problem, coefficients, residuals, chosen, block, level, goal, n_steps, lines
            )
            _set_residuals(block, problem.target, coefficients, residuals)
        found.intercepts[duel] = smo.intercept(slopes, len(rows), highest, lowest)
        found.violations[duel] = highest - lowest


@kernel(reorder=True)
def _set_residuals(block: Array, target: Array, coefficients: Array, residuals: Array) -> None:
    for row in range(len(target)):
        fitted = 0.0
        for other in range(len(target)):
            fitted += block[row, other] * coefficients[other]
        residuals[row] = target[row] - fitted
