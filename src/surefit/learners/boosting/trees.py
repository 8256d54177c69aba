"""Boosted trees as plain data, and the model that predicts with them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.boosting.lone_row import LoneRowScorer
from surefit.learners.boosting.splits import FEATURE, LEAF, SPLIT_FIELDS, add_rounds
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.table.features import Features
from surefit.table.views.binned import Binner
from surefit.table.views.sparse_bins import Cells

# On a wide table, binning the columns that no tree uses would be most of the work.
_FEWEST_NUMBERS_TO_NARROW = 32


@stored
class Trees:
    """splits: (trees, most splits, SPLIT_FIELDS), of which each tree uses `n_splits`.

    values: (trees, width, most leaves). Successive trees score successive runs of `width` outputs.
    weights: (trees, most leaves), of the training rows in each leaf.
    """

    splits: Array
    n_splits: Array
    values: Array
    weights: Array

    def __post_init__(self) -> None:
        require_array(self.splits, np.uint32, None, None, SPLIT_FIELDS)
        n_trees, most_splits, _ = self.splits.shape
        require_array(self.n_splits, np.int64, n_trees)
        require_array(self.values, np.float32, n_trees, None, most_splits + 1)
        require_array(self.weights, np.float32, n_trees, most_splits + 1)
        require_indices(self.splits[:, :, LEAF], np.arange(1, most_splits + 1))
        require_indices(self.n_splits, min(most_splits + 1, 2**16))

    @classmethod
    def blank(cls, n_trees: int, width: int, n_leaves: int) -> "Trees":
        return cls(
            np.zeros((n_trees, n_leaves - 1, SPLIT_FIELDS), np.uint32),
            np.zeros(n_trees, np.int64),
            np.zeros((n_trees, width, n_leaves), np.float32),
            np.zeros((n_trees, n_leaves), np.float32),
        )

    def __getitem__(self, trees: slice) -> "Trees":
        return Trees(
            self.splits[trees], self.n_splits[trees], self.values[trees], self.weights[trees]
        )

    def trimmed(self) -> "Trees":
        most = self.n_splits.max(initial=0)
        splits, values = self.splits[:, :most].copy(), self.values[:, :, : most + 1].copy()
        return Trees(splits, self.n_splits.copy(), values, self.weights[:, : most + 1].copy())

    def without_unused(self, first: int, stop: int) -> tuple["Trees", Array]:
        """These trees, renumbered to skip the features from `first` to `stop` that they do not
        use; and the ones that they do use, counted from `first`."""
        splits = self.splits.copy()
        features = splits[:, :, FEATURE]
        is_within = (features >= first) & (features < stop)
        used, position = np.unique(features[is_within] - first, return_inverse=True)
        features[features >= stop] -= int(stop - first - len(used))
        features[is_within] = first + position
        return replace(self, splits=splits), used.astype(np.int64)

    def add_scores(self, bins: Array, scores: Array, trees: slice = slice(None)) -> None:
        """Add whole rounds of trees to `scores` (outputs, rows)."""
        add_rounds(self.splits[trees], self.n_splits[trees], self.values[trees], bins, scores)

    @cached_property
    def for_lone_row(self) -> LoneRowScorer:
        return LoneRowScorer(self.splits, self.n_splits, self.values)


def with_sparse_bins(dense: Array, cells: Cells, zero_bins: Array) -> Array:
    """Dense bins, followed by every bin of the sparse columns whose stored bins are `cells`."""
    bins = np.empty((len(dense) + len(zero_bins), dense.shape[1]), np.uint8)
    bins[: len(dense)], bins[len(dense) :] = dense, zero_bins[:, None]
    bins[len(dense) + cells.col, cells.row] = cells.data
    return bins


@stored
class BoostedModel(Model):
    """The score is `unit` times the sum of `base` and the trees, or its exponential."""

    binner: Binner
    trees: Trees
    base: Array
    unit: float
    is_logarithmic: bool
    # The mean loss on held-out rows before any tree and after each round; empty if none were held.
    validation_losses: Array
    was_cut_short: bool
    # For each of the table's numbers, whether the binner takes it; None if it takes all.
    is_binned: Array | None = None

    def __post_init__(self) -> None:
        require_array(self.base, np.float64, None)
        width = self.trees.values.shape[1]
        require(len(self.base) and width in (1, len(self.base)), "its leaves have the wrong width")
        require_indices(self.trees.splits[:, :, FEATURE], self.binner.n_features)
        if self.is_binned is not None:
            require_array(self.is_binned, np.bool_, None)

    @property
    def n_rounds(self) -> int:
        return len(self.trees.values) * self.trees.values.shape[1] // len(self.base)

    @property
    def caveat(self) -> str:
        return f"Time ran out after {self.n_rounds} rounds." if self.was_cut_short else ""

    def narrowed(self) -> "BoostedModel":
        """On a wide table, this model with the bins of only the numbers that it uses."""
        edges = self.binner.number_edges
        if len(edges) < _FEWEST_NUMBERS_TO_NARROW:
            return self
        trees, used = self.trees.without_unused(0, len(edges))
        if 2 * len(used) > len(edges):
            return self
        binner = replace(self.binner, number_edges=edges[used])
        is_binned = np.isin(np.arange(len(edges)), used)
        return replace(self, binner=binner, trees=trees, is_binned=is_binned)

    @cached_property
    def binned_numbers(self) -> Array | slice:
        """Which of the table's numbers the binner takes."""
        return slice(None) if self.is_binned is None else np.flatnonzero(self.is_binned)

    def scores(self, features: Features, run: Run) -> Array:
        if self.is_binned is not None:
            require(features.numbers.shape[1] == len(self.is_binned), "its columns do not match")
            features = replace(features, numbers=features.numbers[:, self.binned_numbers])
        shards = blocks_for_threads(features.n_rows, self._nanoseconds_per_row, run.threads)
        if len(shards) == 1:
            return self._score_block(features, run)
        alone = replace(run, threads=1)
        return np.vstack(
            run.map(lambda rows: self._score_block(features.take(rows), alone), shards)
        )

    @cached_property
    def _nanoseconds_per_row(self) -> float:
        n_steps = self.trees.n_splits.sum() / 50 + self.trees.values[:, :, 0].size / 3
        return float(3 * self.binner.n_features + n_steps)

    def _score_block(self, features: Features, run: Run) -> Array:
        bins, sparse = self.binner.dense_bins(features, run), self.binner.sparse
        if sparse is not None:
            bins = with_sparse_bins(bins, sparse.stored_bins(features.sparse), sparse.zero_bins)
        scores = self.base.repeat(features.n_rows).reshape(len(self.base), -1)
        (self.trees.for_lone_row if features.n_rows == 1 else self.trees).add_scores(bins, scores)
        return (np.exp(scores) if self.is_logarithmic else scores * self.unit).T
