"""Newton steps on the free coefficients, for problems on which pairs of rows make slow progress.

With a large C and a kernel of low rank, the objective has long flat valleys, which steps on two
rows cross and recross millions of times. One linear solve points straight along them.
"""

import numpy as np
import scipy.linalg

from surefit.learners.svm.problem import Problem
from surefit.runtime.kernel import Array

# Added to the diagonal, in roundings of its largest entry, so that a singular matrix factorises.
_RIDGE = 30
_MOST_NANOSECONDS = 5e7


def nanoseconds_per_step(n_rows: int) -> float:
    return 6e4 + 4 * n_rows**2 + n_rows**3 / 60


def descend_face(
    problem: Problem, coefficients: Array, residuals: Array, rows: Array, block: Array
) -> int:
    """Improve the coefficients of the free `rows`, whose kernel matrix is `block`.

    A step that meets a bound or zero leaves that row there, and the next goes on without it.
    Returns the steps taken.
    """
    values = coefficients[rows]
    floors = np.where(values > 0, 0, problem.lower[rows])
    ceilings = np.where(values > 0, problem.upper[rows], 0)
    slopes = residuals[rows] - problem.epsilon * np.sign(values)
    ridge = _RIDGE * np.finfo(block.dtype).eps * np.abs(block.diagonal()).max()
    block, live, n_steps = block.astype(np.float64), np.arange(len(rows)), 0
    while len(live) > 1 and n_steps * nanoseconds_per_step(len(live)) < _MOST_NANOSECONDS:
        n_steps += 1
        square, slope = block[live][:, live], slopes[live] - slopes[live].mean()
        direction = _direction(square + ridge * np.eye(len(live)), slope)
        if not (gain := slope @ direction) > 0:
            break
        ends = np.where(direction > 0, ceilings[live], floors[live])
        with np.errstate(divide="ignore", invalid="ignore"):
            rooms = np.where(direction != 0, (ends - values[live]) / direction, np.inf)
        change, first = square @ direction, rooms.argmin()
        bend = direction @ change
        length = min(rooms[first], gain / bend if bend > 0 else np.inf)
        if np.isinf(length):
            break
        values[live] = np.clip(values[live] + length * direction, floors[live], ceilings[live])
        slopes[live] -= length * change
        if length < rooms[first]:
            break
        values[live[first]] = ends[first]
        live = np.delete(live, first)
    coefficients[rows] = values
    return n_steps


def _direction(square: Array, slope: Array) -> Array:
    """Newton's direction among those that sum to zero; none if the matrix is indefinite."""
    sides = np.column_stack([slope, np.ones(len(slope))])
    _, solutions, failure = scipy.linalg.lapack.dposv(square.T, sides, overwrite_a=True)
    if failure:
        return np.zeros(len(slope))
    along, level = solutions.T
    direction = along - level * (along.sum() / level.sum())
    return np.asarray(direction - direction.mean())
