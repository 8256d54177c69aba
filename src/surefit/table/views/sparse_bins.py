"""Bins for sparse columns. Only the cells that are not zero are ever looked at or stored."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from surefit.core.stored import require, require_array, stored
from surefit.runtime.kernel import Array, kernel
from surefit.table.views.bin_edges import EDGE_SLOTS, MOST_BINS, cut_sorted


class Cells(NamedTuple):
    """The stored cells of a sparse matrix, under the names that SciPy's COO form gives them.

    Making one of SciPy's matrices takes longer than predicting a row does.
    """

    data: Array
    row: Array
    col: Array
    shape: tuple[int, int]

    def as_matrix(self, layout: str) -> Any:
        return scipy.sparse.coo_array((self.data, (self.row, self.col)), self.shape).asformat(
            layout
        )


class ColumnPicker:
    """Takes some columns of CSR matrices, in time that does not depend on their width."""

    def __init__(self, columns: Array) -> None:
        self._columns = columns
        self._extent = int(columns.min(initial=0)), int(columns.max(initial=-1))

    @cached_property
    def _positions(self) -> Array:
        """The last stands for all later columns."""
        positions = np.full(self._extent[1] + 2, -1)
        positions[self._columns] = np.arange(len(self._columns))
        return positions

    def cells_of(self, matrix: Any) -> Cells:
        n_rows, width = matrix.shape
        require(self._extent[0] >= 0 and self._extent[1] < width, "its columns do not match")
        positions = self._positions.take(matrix.indices, mode="clip")
        kept = np.flatnonzero(positions >= 0)
        rows = np.arange(n_rows).repeat(matrix.indptr[1:] - matrix.indptr[:-1])
        return Cells(matrix.data[kept], rows[kept], positions[kept], (n_rows, len(self._columns)))


@stored
class SparseBins:
    """The edges of `columns[i]` are `edges[starts[i]:starts[i + 1]]`. Other columns are ignored."""

    columns: Array
    starts: Array
    edges: Array

    def __post_init__(self) -> None:
        require_array(self.columns, np.int64, None)
        require_array(self.starts, np.int64, len(self.columns) + 1)
        require_array(self.edges, np.float64, self.starts[-1])
        sizes = np.diff(self.starts)
        require(self.starts[0] == 0 and np.all((sizes >= 0) & (sizes < MOST_BINS)), "bad bin edges")

    @property
    def n_bins(self) -> Array:
        return np.diff(self.starts) + 2

    @cached_property
    def zero_bins(self) -> Array:
        negatives = np.concatenate([[0], np.cumsum(self.edges < 0)])
        return (1 + np.diff(negatives[self.starts])).astype(np.uint8)

    @property
    def is_indicator(self) -> Array:
        """Whether each column has just two bins: zero's, and one above it."""
        return np.asarray((self.n_bins == 3) & (self.zero_bins == 1))

    def keeping(self, kept: Array) -> "SparseBins":
        """The same bins for the columns at the positions `kept`."""
        sizes = np.diff(self.starts)[kept]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        edges = np.arange(starts[-1]) + np.repeat(self.starts[kept] - starts[:-1], sizes)
        return SparseBins(self.columns[kept], starts, self.edges[edges])

    @cached_property
    def _picker(self) -> ColumnPicker:
        return ColumnPicker(self.columns)

    def stored_bins(self, matrix: Any) -> Cells:
        """The bins of the stored cells, over `columns`."""
        cells = self._picker.cells_of(matrix)
        bins = np.empty(len(cells.data), np.uint8)
        _bin_cells(cells.data, cells.col, self.starts, self.edges, bins)
        return cells._replace(data=bins)


def fit_sparse_bins(matrix: Any, max_bins: int) -> SparseBins:
    """Bins for the columns that vary, with the indicators last."""
    by_column = matrix.tocsc()
    filled = np.diff(by_column.indptr)
    # One zero stands for all of a column's zeros, since a repeated value earns one bin at most.
    with_zeros = np.flatnonzero(filled < matrix.shape[0])
    values = np.concatenate([by_column.data, np.zeros(len(with_zeros))])
    owners = np.concatenate([np.repeat(np.arange(len(filled)), filled), with_zeros])
    bounds = np.concatenate([[0], np.cumsum(np.bincount(owners))])
    starts, edges = np.zeros(len(bounds), np.int64), np.empty(len(values) + 2 * len(filled))
    scratch = np.empty(EDGE_SLOTS)
    _cut_columns(values[np.lexsort([values, owners])], bounds, max_bins, starts, edges, scratch)
    every_column = SparseBins(np.arange(len(filled)), starts, edges[: starts[-1]].copy())
    order = every_column.is_indicator.argsort(kind="stable")
    return every_column.keeping(order[np.diff(starts)[order] > 0])


@kernel
def _cut_columns(
    values: Array, bounds: Array, max_bins: int, starts: Array, edges: Array, scratch: Array
) -> None:
    for column in range(len(bounds) - 1):
        ordered = values[bounds[column] : bounds[column + 1]]
        # Zero gets a bin to itself, so the values on either side of it are cut apart.
        n_negative = n_not_positive = 0
        for value in ordered:
            n_negative += value < 0
            n_not_positive += value <= 0
        n_edges, n_sided = starts[column], max(1, n_negative + len(ordered) - n_not_positive)
        for side in range(2):
            part = ordered[n_not_positive:] if side else ordered[:n_negative]
            if not len(part):
                continue
            if side and n_not_positive:
                edges[n_edges] = part[0] / 2
                n_edges += 1
            cut_sorted(part, max(1, (max_bins - 2) * len(part) // n_sided), scratch)
            for edge in scratch:
                if edge == np.inf:
                    break
                edges[n_edges] = edge
                n_edges += 1
            if not side and n_not_positive > n_negative:
                edges[n_edges] = min(part[-1] / 2, -5e-324)
                n_edges += 1
        starts[column + 1] = n_edges


@kernel
def _bin_cells(values: Array, columns: Array, starts: Array, edges: Array, bins: Array) -> None:
    for cell in range(len(values)):
        first = low = starts[columns[cell]]
        high = starts[columns[cell] + 1]
        while low < high:
            middle = (low + high) // 2
            if edges[middle] < values[cell]:
                low = middle + 1
            else:
                high = middle
        bins[cell] = 1 + low - first
