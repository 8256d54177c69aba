"""The approximate mode: a linear machine on each row's kernel values against a few landmarks.

Whitened by the landmarks' own kernel matrix, those values have inner products close to the
kernel's (Nyström's method). They are computed afresh on every pass, which costs little more than
reading them back would, and no memory. The slacks are squared, so that a few passes suffice.
"""

from collections.abc import Sequence

import numpy as np
import scipy.linalg

from surefit.learners.svm.linear.curvature import Curvature, Factorised, signed_gram
from surefit.learners.svm.linear.newton import minimise
from surefit.learners.svm.matrices.matrix import KernelMatrix
from surefit.learners.svm.matrices.precisions import Matrices
from surefit.learners.svm.problem import Fit, Problem
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards, shards_of
from surefit.table.dataset import Dataset

# Whitening would magnify rounding along directions weaker than this share of the strongest.
_WEAKEST_DIRECTION = 1e-7
_MOST_ERROR_SCALE = 1e4
_MOST_STEPS = 100


class Landmarks:
    def __init__(self, matrices: Matrices, data: Dataset, rank: int, run: Run) -> None:
        self.needs_double = not matrices.error_scale < _MOST_ERROR_SCALE
        self.matrix: KernelMatrix = matrices.double(run) if self.needs_double else matrices.single
        self.rows = _draw(data, rank)
        square = self.matrix.block(self.rows, self.rows, run).astype(np.float64)
        strengths, directions = scipy.linalg.eigh(square, driver="evd")
        counts = strengths > _WEAKEST_DIRECTION * np.abs(strengths).max()
        self.whitening = directions[:, counts] / np.sqrt(strengths[counts])

    def solve(
        self, rows: Array, problem: Problem, Cs: Sequence[float], tolerance: float, run: Run
    ) -> list[Fit]:
        """The fit at each C, which starts from where the last one ended."""
        terms, weights, path = _Terms(self, rows, run), None, []
        for C in Cs:
            found = minimise(terms, problem.times(C), True, tolerance, _MOST_STEPS, run, weights)
            weights, n_steps, has_converged = found
            machine = self.rows, self.whitening @ weights[:-1], weights[-1]
            path.append(Fit(*machine, n_steps, has_converged, self.needs_double))
        return path


def _draw(data: Dataset, count: int) -> Array:
    """Random rows. Each class's share follows the root of its size, so that rare ones have some."""
    chances = data.weights
    if data.n_classes:
        chances = chances / np.sqrt(np.bincount(data.target, chances))[data.target]
    waits = np.random.default_rng(data.rule.seed).exponential(size=data.n_rows) / chances
    return np.sort(np.argpartition(waits, min(count, data.n_rows) - 1)[:count])


class _Terms:
    """Whitened kernel values, and a 1 for the intercept, as Newton's method asks for them."""

    def __init__(self, landmarks: Landmarks, rows: Array, run: Run) -> None:
        self._matrix, self._landmarks = landmarks.matrix, landmarks.rows
        self._whitening = scipy.linalg.block_diag(landmarks.whitening, 1.0)
        self._rows, self._run, self.count = rows, run, self._whitening.shape[1]

    def times(self, weights: Array) -> Array:
        plain = self._whitening @ weights
        return self._matrix.mixed(self._landmarks, plain[:-1], self._rows, self._run) + plain[-1]

    def transposed_times(self, values: Array) -> Array:
        def sums(part: slice) -> Array:
            return self._matrix.mixed(self._rows[part], values[part], self._landmarks, self._run)

        plain = merge_shards(self._run, shards_of(len(values), 64), sums)
        return np.asarray(np.append(plain, values.sum()) @ self._whitening)

    def curvature(self, costs: Array) -> Curvature:
        return Factorised(self._add_gram, self.count, costs)

    def _columns(self, rows: Array, factors: Array) -> Array:
        columns = np.empty((len(self._whitening), len(rows)))
        values = self._matrix.block(self._landmarks, self._rows[rows], self._run)
        np.multiply(values, factors, out=columns[:-1])
        columns[-1] = factors
        return columns

    def _add_gram(self, rows: Array, weights: Array, total: Array) -> None:
        if len(rows):
            plain = signed_gram(self._columns, rows, weights, len(self._whitening), self._run)
            total += self._whitening.T @ plain @ self._whitening
