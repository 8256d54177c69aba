"""Newton's linear system, (I + tightness Σ cost x xᵀ) direction = gradient, over some rows."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

from surefit.core.errors import InputError
from surefit.learners.svm.rows import Rows, add_row, row_times
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks, merge_shards

_RESIDUAL_SHARE = 0.1
_MOST_CONJUGATE_STEPS = 200
# The preconditioner takes only this much of the diagonal: the whole would scatter the many
# eigenvalues that equal 1.
_DIAGONAL_SHARE = 0.01
_CELLS_PER_SHARD = 200_000
_MOST_SHARDS = 32


class Curvature(Protocol):
    def solve(self, members: Array, tightness: float, gradient: Array) -> Array: ...


class Factorised:
    """For few terms. The sum is updated as rows come and go, which they do less and less.

    `gram(rows, weights)` is the weighted sum of those rows' outer products.
    """

    def __init__(self, gram: Callable[[Array, Array], Array], n_terms: int, costs: Array) -> None:
        self._gram, self._costs = gram, costs
        self._members, self._sum = np.zeros(len(costs), np.bool_), np.zeros((n_terms, n_terms))

    def solve(self, members: Array, tightness: float, gradient: Array) -> Array:
        (changed,) = (members != self._members).nonzero()
        if len(changed) > np.count_nonzero(members):
            (changed,), self._sum[:] = members.nonzero(), 0
        has_joined = members[changed]
        if len(joined := changed[has_joined]):
            self._sum += self._gram(joined, self._costs[joined])
        if len(joined) < len(changed):
            left = changed[~has_joined]
            self._sum -= self._gram(left, self._costs[left])
        self._members[:] = members
        return _solve_regularised(tightness * self._sum, gradient)


class Iterated:
    """For many terms: conjugate gradients, each step one pass over the members."""

    def __init__(self, rows: Rows, costs: Array, run: Run) -> None:
        self._rows, self._costs, self._run = rows, costs, run

    def solve(self, members: Array, tightness: float, gradient: Array) -> Array:
        rows, chosen = self._rows, np.flatnonzero(members)
        weights = tightness * self._costs[chosen]
        # Each shard answers with a vector of all terms, which must be small beside its cells.
        n_shards = len(chosen) * rows.cells_per_row / max(_CELLS_PER_SHARD, 20 * rows.n_terms)
        shards = equal_blocks(len(chosen), int(np.clip(n_shards, 1, _MOST_SHARDS)))
        diagonal = np.zeros(rows.n_terms)
        _add_squares(rows, chosen, weights, diagonal)
        _require_finite(diagonal)
        scales = 1 / (1 + _DIAGONAL_SHARE * diagonal)

        def times(vector: Array) -> Array:
            def of_shard(part: slice) -> Array:
                product = np.zeros(len(vector))
                _add_projections(rows, chosen[part], weights[part], vector, product)
                return product

            return np.asarray(vector + merge_shards(self._run, shards, of_shard))

        system, preconditioner = (
            scipy.sparse.linalg.LinearOperator((rows.n_terms,) * 2, each, dtype=np.float64)
            for each in (times, scales.__mul__)
        )
        limits = {"rtol": _RESIDUAL_SHARE, "maxiter": _MOST_CONJUGATE_STEPS}
        return np.asarray(scipy.sparse.linalg.cg(system, gradient, M=preconditioner, **limits)[0])


def _require_finite(diagonal: Array) -> None:
    """No other entry of a sum of outer products is larger."""
    if not diagonal.max() < np.inf:
        raise InputError("The columns' squares overflow. Standardise X, or lower C.")


def _solve_regularised(gram: Array, vector: Array) -> Array:
    """(I + gram)⁻¹ vector"""
    diagonal, excess = np.abs(gram.diagonal()), 1e-13
    _require_finite(diagonal)
    while True:
        # Huge columns swamp the identity, and rounding can then make the matrix indefinite.
        system = gram.copy(order="F")
        system.ravel("F")[:: len(system) + 1] += 1 + excess * diagonal
        _, solution, failure = scipy.linalg.lapack.dposv(system, vector, overwrite_a=True)
        if not failure:
            return np.asarray(solution)
        excess *= 100
        diagonal = np.maximum(diagonal, excess * diagonal.max())


@kernel
def _add_projections(rows: Rows, chosen: Array, weights: Array, vector: Array, sums: Array) -> None:
    for position in range(len(chosen)):
        row = chosen[position]
        add_row(rows, row, weights[position] * row_times(rows, row, vector), sums)


@kernel
def _add_squares(rows: Rows, chosen: Array, weights: Array, sums: Array) -> None:
    for position in range(len(chosen)):
        row, weight = chosen[position], weights[position]
        dense = rows.dense[row]
        for term in range(unsigned(len(dense))):
            sums[term] += weight * dense[term] ** 2
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            sums[len(dense) + rows.terms[entry]] += weight * rows.values[entry] ** 2
