"""Any loss with an L2 penalty and far more terms than rows, solved in the span of the rows.

A coefficient's part outside that span changes no score and only adds to the penalty. So the rows'
coordinates in an orthonormal basis of it make an equal problem, with at most one term a row.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from surefit.learners.linear.paths.iterative import NewtonPath
from surefit.learners.linear.problem import Found
from surefit.learners.linear.terms import Terms
from surefit.runtime.kernel import Array
from surefit.table.views.design import Design


class _Span(NamedTuple):
    """The `coordinates` of the `leading` rows form a lower triangle."""

    rows: Array
    coordinates: Array
    leading: Array

    @classmethod
    def of(cls, rows: Array) -> "_Span":
        factor, pivots, rank, _ = lapack.dpstrf((rows @ rows.T).T, lower=True, overwrite_a=True)
        return cls(rows, np.tril(factor[:, :rank])[np.argsort(pivots)], pivots[:rank] - 1)

    def vectors_at(self, places: Array) -> Array:
        """From lines of coordinates back to lines as long as a row."""
        multiples, triangle = (
            np.zeros((len(places), len(self.rows))),
            self.coordinates[self.leading],
        )
        multiples[:, self.leading] = scipy.linalg.solve_triangular(triangle.T, places.T).T
        return np.asarray(multiples @ self.rows)


class SpanPath(NewtonPath):
    @cached_property
    def _span(self) -> _Span:
        return _Span.of(self.problem.penalised_rows())

    @cached_property
    def _within(self) -> NewtonPath:
        problem, coordinates = self.problem, self._span.coordinates
        scale = np.sqrt(np.mean(coordinates**2, axis=0))
        terms = Terms(Design(coordinates, None), 0 * scale, scale, problem.terms.has_intercept)
        penalty_scale, is_standardised = terms.widen(1 / scale, 0, 1), np.zeros(terms.count, bool)
        narrow = replace(
            problem, terms=terms, penalty_scale=penalty_scale, is_standardised=is_standardised
        )
        known = self.l1_ratio, self.is_per_row, self.cv, self.run, self.tol, self.max_iter
        return NewtonPath(narrow, *known)

    def solve(self, penalties: Array) -> Iterator[Found]:
        for found in self._within.solve(penalties):
            places = (found.solution * self._within.problem.penalty_scale)[:, 1:]
            slopes = self._span.vectors_at(places) / self.problem.penalty_scale[1:]
            yield found._replace(solution=np.column_stack([found.solution[:, 0], slopes]))

    def held_out_losses(self, penalties: Array) -> Array:
        return self._within.held_out_losses(penalties)
