"""The widest margin through the origin, which bounds the perceptron's mistakes by (R / γ)²."""

import contextlib

import numpy as np
import scipy

from surefit.learners.svm.linear.coordinate import stages
from surefit.learners.svm.linear.problem import LinearProblem
from surefit.learners.svm.problem import Problem
from surefit.learners.svm.rows import Rows
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run

_MOST_TERMS_TO_SOLVE = 100
_MOST_CELLS_TO_SOLVE = 50_000
_MOST_ROUNDS = 50


def widest_margin(rows: Rows, signs: Array, separator: Array, n_passes: int, run: Run) -> float:
    """The margin is that of an actual separator, so the bound holds even if a wider one exists.

    With few terms it is the widest. Otherwise the search takes about `n_passes` over the rows.
    """

    def margin_of(weights: Array) -> float:
        return float((signs * rows.times(weights)).min() / (np.linalg.norm(weights) or 1))

    best = separator
    if rows.n_terms <= _MOST_TERMS_TO_SOLVE or len(signs) * rows.n_terms <= _MOST_CELLS_TO_SOLVE:
        # SciPy gives up on rare degenerate problems.
        with contextlib.suppress(RuntimeError):
            best = _widest_separator(rows, signs, separator, run)
    else:
        hard = Problem.duel(signs, np.ones(len(signs))).times(np.inf)
        path = stages(rows, LinearProblem.of(hard, is_squared=False), 0, run)
        best = next(weights for weights, _, spent in path if spent >= n_passes)
    return max(margin_of(separator), margin_of(best))


def _widest_separator(rows: Rows, signs: Array, weights: Array, run: Run) -> Array:
    """Solve for the rows that are nearest so far, until no other row is nearer.

    The shortest w with Z w ≥ 1 is a multiple of Zᵀu, for the u ≥ 0 that brings (Zᵀu, Σu) closest
    to (0, 1): Lawson and Hanson's least-distance problem.
    """
    chosen, count = np.empty(0, np.int64), min(len(signs), 3 * rows.n_terms)
    for _ in range(_MOST_ROUNDS):
        run.check()
        margins = signs * rows.times(weights)
        if len(chosen) and margins.min() >= margins[chosen].min():
            break
        chosen = np.union1d(chosen, np.argpartition(margins, count - 1)[:count])
        points = rows.block(chosen)
        points *= signs[chosen, None] / np.abs(points).max()
        system = np.vstack([points.T, np.ones(len(chosen))])
        shares = scipy.optimize.nnls(system, np.append(np.zeros(rows.n_terms), 1))[0]
        weights, chosen = shares @ points, chosen[shares > 0]
    return weights
