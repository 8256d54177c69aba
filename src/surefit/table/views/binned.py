"""Features as one byte each, for trees.

The binned features come in this order: numbers; statistics of the categories with many levels;
the other categories, whose bin is their code; sparse columns.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from surefit.core.stored import require, require_array, stored
from surefit.runtime.kernel import Array, strided
from surefit.runtime.parts import Absent, Parts
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.table.dataset import Dataset, shared
from surefit.table.features import Features
from surefit.table.views.bin_edges import EDGE_SLOTS, MOST_BINS, find_edges, rows_for_edges
from surefit.table.views.bin_search import BinSearch, bin_rows, bin_search
from surefit.table.views.sparse_bins import SparseBins, fit_sparse_bins
from surefit.table.views.target_statistics import LevelTable, level_statistics

# A split keeps a set of levels in 32 bits, and one of them is for missing values.
MOST_NATIVE_LEVELS = 31
# Each column of bins runs this far past the last row, so that vector loads need no tail loop.
ROW_PADDING = 128


@stored
class Binner:
    number_edges: Array
    level_tables: tuple[LevelTable, ...]
    statistic_edges: Array
    native_categories: tuple[int, ...]
    sparse: SparseBins | None

    def __post_init__(self) -> None:
        n_statistics = sum(len(table.values) for table in self.level_tables)
        require_array(self.number_edges, np.float64, None, EDGE_SLOTS)
        require_array(self.statistic_edges, np.float64, n_statistics, EDGE_SLOTS)
        for edges in (self.number_edges, self.statistic_edges):
            require((edges[:, -1] == np.inf).all(), "its bin edges have no end")

    @cached_property
    def n_ordered(self) -> int:
        return len(self.number_edges) + len(self.statistic_edges)

    @cached_property
    def n_dense(self) -> int:
        return self.n_ordered + len(self.native_categories)

    @cached_property
    def ordered_edges(self) -> Array:
        """Of the numbers and then the statistics."""
        edges = self.number_edges
        return np.vstack([edges, self.statistic_edges]) if self.level_tables else edges

    @cached_property
    def _searches(self) -> tuple[BinSearch, BinSearch]:
        return bin_search(self.number_edges), bin_search(self.statistic_edges)

    @cached_property
    def _native_positions(self) -> Array:
        return np.array(self.native_categories)

    @property
    def n_features(self) -> int:
        return self.n_dense + (0 if self.sparse is None else len(self.sparse.columns))

    def dense_bins(
        self, features: Features, run: Run, statistics: Sequence[Array] | None = None
    ) -> Array:
        """Bins as (dense features, rows + ROW_PADDING). Training rows bring their `statistics`."""
        require(features.numbers.shape[1] == len(self.number_edges), "its columns do not match")
        n_rows, n_numbers = features.numbers.shape
        bins = np.zeros((self.n_dense, n_rows + ROW_PADDING), np.uint8)
        of_numbers, of_statistics = self._searches
        sources = [(strided(features.numbers), of_numbers, bins)]
        if self.level_tables:
            statistics = statistics or [table.look_up(features) for table in self.level_tables]
            sources.append((strided(np.concatenate(statistics).T), of_statistics, bins[n_numbers:]))

        def fill(rows: slice) -> None:
            for matrix, search, into in sources:
                bin_rows(matrix, rows.start, rows.stop, search, into)
            if self.native_categories:
                bins[self.n_ordered :, rows] = features.codes[self._native_positions, rows]

        run.map(fill, blocks_for_threads(n_rows, 2 * self.n_ordered + self.n_dense, run.threads))
        return bins


class Binned(NamedTuple):
    """Training rows as bins.

    dense: (dense features, rows + ROW_PADDING).
    sparse: CSC of the bins of the cells that are not zero; None without sparse columns.
    n_bins, is_category: for every feature. The count includes the bin of missing values.
    parts: if the rows lie in parts, each one's `Binned`. There are then no bins here.
    """

    binner: Binner
    dense: Array
    sparse: Any
    n_bins: Array
    is_category: Array
    parts: Parts | None = None


def _categories_by_size(data: Dataset) -> tuple[list[int], list[int]]:
    sizes = [len(column.levels) for column in data.features.schema.categories]
    few = [category for category, size in enumerate(sizes) if size <= MOST_NATIVE_LEVELS]
    return few, [category for category, size in enumerate(sizes) if size > MOST_NATIVE_LEVELS]


@shared
def binned_view(data: Dataset, run: Run, max_bins: int = MOST_BINS) -> Binned:
    features, seed = data.features, data.rule.seed
    few, many = _categories_by_size(data)
    values = [level_statistics(data, run, category)[1] for category in many]
    if features.parts is not None:
        rows = rows_for_edges(data.n_rows, seed)
        picks, features = features.parts.picking(rows), features.take(rows).gathered(run)
        values = [np.hstack(picks.collect(run, np.take, each, picks, 1)) for each in values]
    statistics = np.vstack([np.empty((0, features.n_rows)), *values]).T
    binner = Binner(
        number_edges=find_edges(features.numbers, max_bins, seed, run),
        level_tables=tuple(level_statistics(data, run, category)[0] for category in many),
        statistic_edges=find_edges(statistics, max_bins, seed, run),
        native_categories=tuple(few),
        sparse=fit_sparse_bins(features.sparse, max_bins) if features.n_sparse else None,
    )
    return rebinned(data, run, binner)


def rebinned(data: Dataset, run: Run, binner: Binner) -> Binned:
    """`data` cut at `binner`'s edges, with target statistics of its own."""
    fitted = [level_statistics(data, run, table.category) for table in binner.level_tables]
    binner = replace(binner, level_tables=tuple(table for table, _ in fitted))
    return binned_by(binner, data.features, run, *(values for _, values in fitted))


def binned_by(binner: Binner, features: Features, run: Run, *statistics: Any) -> Binned:
    """Training rows bring their out-of-fold `statistics`."""
    categories = features.schema.categories
    counts = [
        2 + binner.ordered_edges.argmax(axis=1),  # the first infinity ends the edges
        [1 + len(categories[category].levels) for category in binner.native_categories],
        [] if binner.sparse is None else binner.sparse.n_bins,
    ]
    is_category = np.zeros(binner.n_features, bool)
    is_category[binner.n_ordered : binner.n_dense] = True
    n_bins = np.concatenate(counts).astype(np.int64)
    if features.parts is not None:
        absent: Any = Absent((binner.n_dense, features.n_rows), np.uint8)
        parts = features.parts.build(binned_by, binner, features, run, *statistics)
        return Binned(binner, absent, None, n_bins, is_category, parts)
    sparse = binner.sparse and binner.sparse.stored_bins(features.sparse).as_matrix("csc")
    return Binned(binner, binner.dense_bins(features, run, statistics), sparse, n_bins, is_category)
