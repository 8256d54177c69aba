"""Newton's linear system, (I + tightness Σ cost x xᵀ) direction = gradient, over some rows."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import scipy.sparse.linalg

from surefit.core.errors import InputError
from surefit.learners.linear.solvers.cholesky import cholesky_inverse
from surefit.learners.svm.rows import Rows, add_row, row_times
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks, merge_shards, shards_of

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

    `add_gram(rows, weights, total)` adds those rows' weighted outer products to `total`, of which
    only the lower triangle is read. The weights may be negative.
    """

    def __init__(
        self, add_gram: Callable[[Array, Array, Array], None], n_terms: int, costs: Array
    ) -> None:
        self._add_gram, self._costs = add_gram, costs
        self._members, self._sum = np.zeros(len(costs), np.bool_), np.zeros((n_terms, n_terms))

    def solve(self, members: Array, tightness: float, gradient: Array) -> Array:
        (changed,) = (members != self._members).nonzero()
        if len(changed) > np.count_nonzero(members):
            (changed,), self._sum[:] = members.nonzero(), 0
        costs = self._costs[changed]
        self._add_gram(changed, np.where(members[changed], costs, -costs), self._sum)
        self._members[:] = members
        _require_finite(self._sum.diagonal())
        return cholesky_inverse(self._sum, 1 / tightness)(gradient / tightness)


def signed_gram(
    columns_of: Callable[[Array, Array], Array], rows: Array, weights: Array, width: int, run: Run
) -> Array:
    """The rows' weighted outer products. `columns_of(rows, factors)` is a column for each row."""

    def squares(part: slice) -> Array:
        own = weights[part]
        order, n_left = np.argsort(own > 0, kind="stable"), np.count_nonzero(own < 0)
        columns = columns_of(rows[part][order], np.sqrt(np.abs(own[order])))
        left, joined = columns[:, :n_left], columns[:, n_left:]
        gram = joined @ joined.T
        return np.asarray(np.subtract(gram, left @ left.T, out=gram) if n_left else gram)

    # Each shard answers with a square, which must be small beside its cells.
    n_shards = min(len(shards_of(len(rows), 2 * width)), 1 + len(rows) // (2 * width))
    return merge_shards(run, equal_blocks(len(rows), n_shards), squares)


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
