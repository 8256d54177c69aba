"""Ridge regression from the products of rows with one another."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from surefit.core.splits import Split
from surefit.learners.linear.paths.base import Path
from surefit.learners.linear.problem import Found
from surefit.learners.linear.solvers.cholesky import cholesky_inverse
from surefit.learners.linear.solvers.shifted import shifted_solutions
from surefit.runtime.kernel import Array


class DualPath(Path):
    """For ridge regression with more terms than rows: solve for a multiple of each row instead."""

    @cached_property
    def _rows(self) -> Array:
        return self.problem.penalised_rows()

    @cached_property
    def _products(self) -> Array:
        return np.asarray(self._rows @ self._rows.T)

    def _steps_per_decade(self) -> float:
        return 6

    def _multiples(self, rows: Array, penalties: Array) -> tuple[Array, Array]:
        """Fit these rows: multiples as (penalties, targets, rows), and the intercepts."""
        weights, products = self.problem.data.weights[rows], self._products[np.ix_(rows, rows)]
        strengths = self._strengths(penalties, weights.sum())
        roots = np.sqrt(weights / weights.sum())
        shares = roots**2 * self.problem.terms.has_intercept
        with_mean, mean_target = products @ shares, shares @ self.problem.targets[rows]
        products += shares @ with_mean - with_mean - with_mean[:, None]
        products *= np.outer(roots, roots)
        targets = (self.problem.targets[rows] - mean_target).T * roots
        if len(strengths) == 1:
            multiples = cholesky_inverse(products, strengths)(targets)[None] * roots
        else:
            multiples = shifted_solutions(products, targets, strengths) * roots
        multiples -= multiples.sum(axis=-1, keepdims=True) * shares
        return multiples, mean_target - multiples @ with_mean

    def solve(self, penalties: Array) -> Iterator[Found]:
        fits = self._multiples(np.arange(self.problem.terms.n_rows), penalties)
        for multiples, intercepts in zip(*fits, strict=True):
            slopes = multiples @ self._rows / self.problem.penalty_scale[1:]
            yield Found(np.column_stack([intercepts, slopes]), 1, True)

    def held_out_losses(self, penalties: Array) -> Array:
        problem, weights, splits = self.problem, self.problem.data.weights, self._splits()
        products = self._products

        def squared_errors(split: Split) -> Array:
            multiples, intercepts = self._multiples(split.train, penalties)
            errors = np.tensordot(multiples, products[np.ix_(split.train, split.test)], 1)
            errors += intercepts[..., None] - problem.targets[split.test].T
            return errors**2 @ weights[split.test] @ problem.error_shares

        total = np.sum(self.run.map(squared_errors, splits), axis=0)
        return total / sum(weights[split.test].sum() for split in splits)
