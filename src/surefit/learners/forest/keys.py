"""Values as int32 keys that sort as the values do, with a missing value below them all.

A key is a float32 in disguise. Columns far from zero are centred first, so that timestamps keep
their resolution. A category's key is its code, and the key of zero is 0.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.floats import power_of_two_near
from surefit.core.stored import require, require_array, stored
from surefit.runtime.kernel import Array, Strided, kernel, strided, unsigned
from surefit.runtime.simd import reinterpret
from surefit.table.features import Features
from surefit.table.views.binned import Binned
from surefit.table.views.sparse_bins import Cells, ColumnPicker
from surefit.table.views.target_statistics import LevelTable

MISSING_KEY, HIGHEST_KEY = -(2**31), 2**31 - 1


@kernel(inline=True)
def key_of(value: float) -> Any:
    bits = reinterpret(np.float32(value), np.int32)
    return np.int32(MISSING_KEY if value != value else MISSING_KEY - bits if bits < 0 else bits)


@kernel(inline=True)
def value_of(key: int) -> Any:
    return np.float64(reinterpret(np.int32(MISSING_KEY - key if key < 0 else key), np.float32))


@kernel
def _fill_keys(matrix: Strided, centres: Array, scales: Array, keys: Array, first: int) -> None:
    for row in range(len(keys)):
        cells, found = matrix.cells[row * matrix.row_step :], keys[row, first:]
        for column in range(len(centres)):
            cell = cells[unsigned(column * matrix.column_step)]
            found[column] = key_of((cell - centres[column]) * scales[column])


@stored
class Keyer:
    """Makes the keys of a `Binner`'s features, in its order."""

    centres: Array
    scales: Array
    level_tables: tuple[LevelTable, ...]
    native_categories: tuple[int, ...]
    sparse_columns: Array

    def __post_init__(self) -> None:
        require_array(self.centres, np.float64, None)
        require_array(self.scales, np.float64, len(self.centres))
        require_array(self.sparse_columns, np.int64, None)

    @classmethod
    def like(cls, binned: Binned) -> "Keyer":
        binner = binned.binner
        edges, n_edges = binner.ordered_edges, binned.n_bins[: binner.n_ordered] - 2
        low, high = np.where(n_edges, [edges[:, 0], edges[np.arange(len(edges)), n_edges - 1]], 0)
        nearest = np.clip(0.0, low, high)
        centres = np.where(np.abs(nearest) / 2 > high / 2 - low / 2, nearest, 0.0)
        # A lone edge has no spread to go by, but then its own size will do.
        reach = np.where(low < high, np.maximum(high - centres, centres - low), low)
        scales = 1 / power_of_two_near(reach).clip(2.0**-1000, 2.0**1000)
        columns = np.empty(0, np.int64) if binner.sparse is None else binner.sparse.columns
        return cls(centres, scales, binner.level_tables, binner.native_categories, columns)

    @cached_property
    def n_dense(self) -> int:
        return len(self.centres) + len(self.native_categories)

    @cached_property
    def width(self) -> int:
        """At least 1, so that a tree without splits has a key to ignore."""
        return max(1, self.n_dense + len(self.sparse_columns))

    def keys(self, features: Features, statistics: Sequence[Array] = ()) -> Array:
        """(rows, width), with sparse columns filled out, so give it a block of rows at a time."""
        dense = self.dense_keys(features, statistics)
        if self.width == self.n_dense:
            return dense
        # Most rows take the same way past a sparse column, and so read their keys together.
        keys = np.zeros((features.n_rows, self.width), np.int32, order="F")
        keys[:, : self.n_dense] = dense
        if len(self.sparse_columns):
            cells = self.sparse_keys(features)
            keys[cells.row, self.n_dense + cells.col] = cells.data
        return keys

    def dense_keys(self, features: Features, statistics: Sequence[Array]) -> Array:
        """(rows, dense features). Training rows bring their `statistics`."""
        keys = np.empty((features.n_rows, self.n_dense), np.int32)
        n_numbers, n_ordered = features.numbers.shape[1], len(self.centres)
        n_statistics = sum(len(table.values) for table in self.level_tables)
        require(n_numbers + n_statistics == n_ordered, "its columns do not match")
        centres, scales = self.centres, self.scales
        _fill_keys(strided(features.numbers), centres[:n_numbers], scales[:n_numbers], keys, 0)
        if n_statistics:
            statistics = statistics or [table.look_up(features) for table in self.level_tables]
            matrix = strided(np.vstack(statistics).T)
            _fill_keys(matrix, centres[n_numbers:], scales[n_numbers:], keys, n_numbers)
        if self.native_categories:
            keys[:, n_ordered : self.n_dense] = features.codes[list(self.native_categories)].T
        return keys

    @cached_property
    def _picker(self) -> ColumnPicker:
        return ColumnPicker(self.sparse_columns)

    def sparse_keys(self, features: Features) -> Cells:
        """The keys of the stored cells, over `sparse_columns`."""
        cells = self._picker.cells_of(features.sparse)
        keys = np.empty((len(cells.data), 1), np.int32)
        _fill_keys(strided(cells.data[:, None]), np.zeros(1), np.ones(1), keys, 0)
        return cells._replace(data=keys[:, 0])
