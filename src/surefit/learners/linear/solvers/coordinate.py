"""A quadratic with an L1 penalty, by coordinate descent on its matrix. No row is read here."""

import numpy as np
from scipy.linalg import lapack

from surefit.learners.linear.solvers.cholesky import cholesky_inverse
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.run import Run

_CELLS_PER_CALL = 100_000_000
_MOST_SWEEPS_ON_PATH = 2000
_MOST_ROUNDS = 300
_FEWEST_SWEEPS = 10


@kernel(reorder=True)
def _descend(
    matrix: Array,
    l1: Array,
    l2: Array,
    strength: float,
    point: Array,
    slopes: Array,
    tolerance: float,
    most_sweeps: int,
) -> bool:
    """Sweep until no move gains `tolerance`, and say whether that happened.

    `slopes` is kept equal to the gradient of the unpenalised quadratic at `point`.
    """
    size = unsigned(len(point))
    for _ in range(most_sweeps):
        best_gain = 0.0
        for at in range(size):
            pull = matrix[at, at] * point[at] - slopes[at]
            excess, curvature = abs(pull) - strength * l1[at], matrix[at, at] + strength * l2[at]
            best = 0.0
            if excess > 0 and curvature > 0:
                best = (excess if pull > 0 else -excess) / curvature
            move = best - point[at]
            if move != 0:
                point[at] = best
                best_gain = max(best_gain, curvature * move * move)
                for other in range(size):
                    slopes[other] += move * matrix[at, other]
        if best_gain <= tolerance:
            return True
    return False


@kernel(reorder=True)
def _follow_path(
    matrix: Array,
    l1: Array,
    l2: Array,
    strengths: Array,
    points: Array,
    slopes: Array,
    tolerance: float,
    most_sweeps: int,
    start: int,
    stop: int,
) -> None:
    """Solve for strengths `start` to `stop`. Line 0 of `points` and `slopes` is the origin."""
    for step in range(start, stop):
        # The path is nearly straight between changes of support, so continue its last piece.
        reach = 0.0
        if step >= 2:
            last = strengths[step - 1]
            reach = min(1.0, (last - strengths[step]) / (strengths[step - 2] - last))
        before = max(step - 1, 0)
        for at in range(unsigned(len(l1))):
            points[step + 1, at] = (1 + reach) * points[step, at] - reach * points[before, at]
            slopes[step + 1, at] = (1 + reach) * slopes[step, at] - reach * slopes[before, at]
        point, slope = points[step + 1], slopes[step + 1]
        _descend(matrix, l1, l2, strengths[step], point, slope, tolerance, most_sweeps)


def rough_path(
    matrix: Array, pulls: Array, l1: Array, l2: Array, strengths: Array, tolerance: float, run: Run
) -> Array:
    """For each of the falling `strengths`, about the x that minimises

    x @ matrix @ x / 2 - pulls @ x + strength * (l1 @ |x| + l2 @ x**2 / 2).
    """
    points, slopes = np.zeros((2, len(strengths) + 1, len(pulls)))
    slopes[0] = -pulls
    affordable = _CELLS_PER_CALL // max(1, matrix.size)
    sweeps = int(np.clip(10 * affordable, _FEWEST_SWEEPS, _MOST_SWEEPS_ON_PATH))
    at_once = max(1, affordable // sweeps)
    for start in range(0, len(strengths), at_once):
        run.check()
        span = start, min(start + at_once, len(strengths))
        _follow_path(matrix, l1, l2, strengths, points, slopes, tolerance, sweeps, *span)
    return points[1:]


def solve_with_l1(
    matrix: Array, slopes: Array, l1: Array, l2: Array, start: Array, tolerance: float, run: Run
) -> tuple[Array, bool]:
    """The minimum, and whether it was reached, given the quadratic's `slopes` at `start`.

    Sweeps find the support quickly but crawl along correlated columns; a Newton step on the
    support does the opposite. They take turns, with about equal work.
    """
    point, slopes = start.copy(), slopes.copy()
    for _ in range(_MOST_ROUNDS):
        run.check()
        sweeps = max(_FEWEST_SWEEPS, np.count_nonzero(point) // 30)
        if _descend(matrix, l1, l2, 1.0, point, slopes, tolerance, sweeps):
            return point, True
        _step_on_support(matrix, l1, l2, point, slopes)
    return point, False


class Profiled:
    """A quadratic whose `intercepts` are always at their best for the other cells.

    That centres the terms. Otherwise sweeps crawl between an intercept and a term far from zero.
    """

    def __init__(self, matrix: Array, intercepts: Array) -> None:
        """It takes `matrix` over."""
        self._intercepts, lines = intercepts, matrix[intercepts]
        self._divide = cholesky_inverse(lines[:, intercepts], 0)
        self._leans = self._divide(lines.T)
        matrix -= self._leans @ lines
        matrix[intercepts], matrix[:, intercepts] = 0, 0
        self._matrix = matrix

    def minimum(
        self, slopes: Array, l1: Array, l2: Array, start: Array, tolerance: float, run: Run
    ) -> Array:
        """As `solve_with_l1`."""
        intercepts, own_slopes = self._intercepts, slopes[self._intercepts]
        profiled, others = slopes - self._leans @ own_slopes, start.copy()
        profiled[intercepts] = others[intercepts] = 0
        point = solve_with_l1(self._matrix, profiled, l1, l2, others, tolerance, run)[0]
        point[intercepts] = (
            start[intercepts] - self._divide(own_slopes) - (point - others) @ self._leans
        )
        return point


def _step_on_support(matrix: Array, l1: Array, l2: Array, point: Array, slopes: Array) -> None:
    support = np.flatnonzero(point)
    if not len(support):
        return
    values, lines, l1, l2 = point[support], matrix[support], l1[support], l2[support]
    curvature = lines[:, support]
    # Between collinear columns this gives a long step, which ends where one of them reaches zero.
    np.fill_diagonal(curvature, curvature.diagonal() * (1 + 1e-11) + l2)
    smooth = slopes[support] + l2 * values
    _, step, fault = lapack.dposv(curvature.T, -smooth - l1 * np.sign(values))
    if fault:
        return
    with np.errstate(divide="ignore"):
        zero_at = np.where((step * values < 0) & (l1 > 0), -values / step, np.inf)
    # Try stopping at the first zero, and going on with the values that reach it held there.
    lengths = np.maximum([*0.5 ** np.arange(6), 0], min(1.0, zero_at.min()))[:, None]
    moves = np.where(zero_at <= lengths, -values, lengths * step)
    changes = moves @ smooth + np.sum(moves @ curvature * moves, axis=1) / 2
    changes += (np.abs(values + moves) - np.abs(values)) @ l1
    if changes.min() < 0:
        point[support] += moves[changes.argmin()]
        slopes += moves[changes.argmin()] @ lines
