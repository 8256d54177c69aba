"""Standardising a design matrix, and giving weights back in the user's units."""

from typing import Any

import numpy as np
import scipy.sparse

from surefit.core.stored import require, require_array, stored
from surefit.learners.linear.centring import standard_units
from surefit.learners.svm.rows import Rows
from surefit.runtime.kernel import Array, Strided, kernel, strided, unsigned
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.table.dataset import Dataset
from surefit.table.views.design import DesignEncoder, DesignView, design_view
from surefit.table.views.moments import Moments

_FEWEST_TERMS_TO_THIN = 300


@stored
class Scaling:
    """A dense term becomes (value - centre) * factor. Sparse terms stay as they are."""

    centre: Array
    factor: Array

    def __post_init__(self) -> None:
        require_array(self.centre, np.float64, None)
        require_array(self.factor, np.float64, len(self.centre))

    @classmethod
    def none(cls, n_terms: int) -> "Scaling":
        return cls(np.zeros(n_terms), np.ones(n_terms))

    @classmethod
    def standard(cls, view: DesignView, moments: Moments, *, centred: bool = True) -> "Scaling":
        centre, scale = standard_units(view, moments, centred)
        return cls(centre, 1 / scale)

    def fill(self, dense: Array, result: Array, run: Run) -> None:
        """Write the scaled terms to the first columns of `result`."""
        require(dense.shape[1] == len(self.centre), "its columns do not match")
        matrix = strided(dense)
        run.map(
            lambda rows: _rescale(matrix, self.centre, self.factor, rows.start, rows.stop, result),
            blocks_for_threads(len(dense), 2 * dense.shape[1], run.threads),
        )

    def unscaled(self, weights: Array) -> tuple[Array, Array]:
        """Coefficients and intercepts in the user's units, for weights on `linear_rows`."""
        n_dense = len(self.centre)
        coefficients = np.ascontiguousarray(np.delete(weights, n_dense, axis=1))
        coefficients[:, :n_dense] *= self.factor
        return coefficients, weights[:, n_dense] - coefficients[:, :n_dense] @ self.centre


def linear_rows(
    data: Dataset, standardize: bool, has_intercept: bool, run: Run
) -> tuple[DesignEncoder, Scaling, Rows]:
    """The rows of a linear learner. Their last dense term is 1, or 0 without an intercept."""
    view = design_view(data, run)
    given, sparse = view.design
    if not standardize and sparse is None and _is_mostly_zero(given):
        given, sparse = given[:, :0], _as_sparse(given)
    scaling = Scaling.none(given.shape[1])
    if standardize:
        scaling = Scaling.standard(view, view.moments(data, run), centred=has_intercept)
    dense = np.empty((data.n_rows, given.shape[1] + 1))
    scaling.fill(given, dense, run)
    dense[:, -1] = has_intercept
    return view.encoder, scaling, Rows.of(dense, sparse)


def _is_mostly_zero(dense: Array) -> bool:
    sample = dense[:: 1 + len(dense) // 100]
    return dense.shape[1] >= _FEWEST_TERMS_TO_THIN and bool((sample != 0).mean() < 0.25)


def _as_sparse(dense: Array) -> Any:
    """Several times faster than SciPy's own conversion."""
    cells = np.flatnonzero(dense != 0)
    starts = np.searchsorted(cells, np.arange(len(dense) + 1) * dense.shape[1])
    return scipy.sparse.csr_array((dense.take(cells), cells % dense.shape[1], starts), dense.shape)


@kernel
def _rescale(
    matrix: Strided, centre: Array, factor: Array, start: int, stop: int, result: Array
) -> None:
    cells, step = matrix.cells, unsigned(matrix.column_step)
    for row in range(start, stop):
        first, scaled = unsigned(row * matrix.row_step), result[row]
        for term in range(unsigned(len(centre))):
            scaled[term] = (cells[first + term * step] - centre[term]) * factor[term]
