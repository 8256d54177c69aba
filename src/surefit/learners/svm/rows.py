"""A design matrix in the form that compiled loops read a row at a time."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import below
from surefit.runtime.simd import prefetch

_LOOK_AHEAD = 6
_CELLS_BETWEEN_CHECKS = 1e7


class Rows(NamedTuple):
    """Dense terms, and then sparse ones in CSR form, whose numbers count from 0 again."""

    dense: Array
    starts: Array
    terms: Array
    values: Array
    n_sparse: int

    @classmethod
    def of(cls, dense: Array, sparse: Any) -> "Rows":
        if sparse is None:
            starts = np.zeros(len(dense) + 1, np.int64)
            return cls(dense, starts, np.empty(0, np.int32), np.empty(0, dense.dtype), 0)
        # The user's arrays serve as they are, unless being read-only would make kernels recompile.
        parts = (sparse.indptr, np.int64), (sparse.indices, np.int32), (sparse.data, dense.dtype)
        starts, terms, values = (np.require(part, dtype, ("C", "W")) for part, dtype in parts)
        return cls(dense, starts, terms, values, int(sparse.shape[1]))

    @property
    def n_terms(self) -> int:
        return int(self.dense.shape[1] + self.n_sparse)

    @property
    def cells_per_row(self) -> float:
        return float(self.dense.shape[1] + len(self.values) / max(1, len(self.dense)))

    def sparse(self) -> Any:
        shape = (len(self.dense), self.n_sparse)
        return scipy.sparse.csr_array((self.values, self.terms, self.starts), shape=shape)

    def block(self, rows: Array) -> Array:
        """A dense copy of some rows."""
        dense = self.dense.take(rows, axis=0)
        return np.hstack([dense, self.sparse()[rows].toarray()]) if self.n_sparse else dense

    @property
    def visits_between_checks(self) -> int:
        """So many visits to rows are quick enough to answer Ctrl-C after."""
        return 1 + int(_CELLS_BETWEEN_CHECKS / (self.cells_per_row + 10))

    def times(self, weights: Array, part: slice = slice(None)) -> Array:
        first, stop, _ = part.indices(len(self.dense))
        products = np.empty(stop - first)
        _fill_products(self, first, weights, products)
        return products

    def transposed_times(self, multiples: Array, first: int) -> Array:
        """The sum of the rows from `first` on, each times its multiple."""
        sums = np.zeros(self.n_terms)
        _add_multiples(self, first, multiples, sums)
        return sums

    def squared_lengths(self) -> Array:
        lengths = np.empty(len(self.dense))
        _fill_squared_lengths(self, lengths)
        return lengths


@kernel(inline=True, reorder=True)
def row_times(rows: Rows, row: int, weights: Array) -> float:
    dense, product = rows.dense[row], 0.0
    n_dense = unsigned(len(dense))
    for term in range(n_dense):
        product += dense[term] * weights[term]
    for entry in range(unsigned(rows.starts[row]), unsigned(rows.starts[row + 1])):
        product += rows.values[entry] * weights[n_dense + unsigned(rows.terms[entry])]
    return product


@kernel(inline=True)
def add_row(rows: Rows, row: int, multiple: float, weights: Array) -> None:
    dense = rows.dense[row]
    n_dense = unsigned(len(dense))
    for term in range(n_dense):
        weights[term] += multiple * dense[term]
    for entry in range(unsigned(rows.starts[row]), unsigned(rows.starts[row + 1])):
        weights[n_dense + unsigned(rows.terms[entry])] += multiple * rows.values[entry]


@kernel(inline=True)
def fetch_ahead(rows: Rows, order: Array, position: int) -> int:
    """Start loading a row that is soon to come in a shuffled order, and return its number."""
    row = order[min(position + _LOOK_AHEAD, len(order) - 1)]
    n_dense = rows.dense.shape[1]
    for term in range(0, min(n_dense + 7, 64), 8):
        prefetch(rows.dense, row * n_dense + term)
    if rows.n_sparse:
        prefetch(rows.starts, order[min(position + 2 * _LOOK_AHEAD, len(order) - 1)])
        for entry in range(rows.starts[row], rows.starts[row + 1], 8):
            prefetch(rows.values, entry)
            prefetch(rows.terms, entry)
    return int(row)


@kernel
def shuffle(order: Array, key: int) -> None:
    for last in range(len(order) - 1, 0, -1):
        other = below(key, last, last + 1)
        order[last], order[other] = order[other], order[last]


@kernel
def _fill_products(rows: Rows, first: int, weights: Array, products: Array) -> None:
    for position in range(len(products)):
        products[position] = row_times(rows, first + position, weights)


@kernel
def _add_multiples(rows: Rows, first: int, multiples: Array, sums: Array) -> None:
    for position in range(len(multiples)):
        if multiples[position]:
            add_row(rows, first + position, multiples[position], sums)


@kernel(reorder=True)
def _fill_squared_lengths(rows: Rows, lengths: Array) -> None:
    for row in range(len(lengths)):
        dense, length = rows.dense[row], 0.0
        for term in range(unsigned(len(dense))):
            length += np.float64(dense[term]) ** 2
        for entry in range(unsigned(rows.starts[row]), unsigned(rows.starts[row + 1])):
            length += np.float64(rows.values[entry]) ** 2
        lengths[row] = length
