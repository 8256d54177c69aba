"""Boosted trees as lists of splits, and prediction by replaying those splits.

All rows start in leaf 0. Split number s moves some rows of one leaf into the new leaf s + 1:

    rows            a b c d
    start           0 0 0 0
    split leaf 0    0 1 0 1    b and d go right, to leaf 1
    split leaf 1    0 1 0 2    d goes right, to leaf 2

Replaying visits every split for every row, but as a few operations on many bytes at once, which
is several times faster than following branches.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.model import Model
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.runtime.simd import convert, load, reinterpret, select, splat, store
from surefit.table.features import Features
from surefit.table.views.binned import ROW_PADDING, Binner

# A split is five uint32. If LEVELS is not 0, the rows whose bin is among its bits go right.
# Otherwise those with int8(bin + OFFSET) > int8(LIMIT) do. See `offset_and_limit`.
LEAF, FEATURE, OFFSET, LIMIT, LEVELS = range(5)
SPLIT_FIELDS = 5

LANES = ROW_PADDING
_FEW_LANES = 32
_ROWS_PER_BLOCK = 1024
# Trees whose values are added in one pass over the scores.
_TREES_AT_ONCE = 4
# On a wide table, binning the columns that no tree uses would be most of the work.
_FEWEST_NUMBERS_TO_NARROW = 32


def leaf_number_type(most_leaves: int) -> Any:
    return np.uint8 if most_leaves <= 256 else np.uint16


@kernel(inline=True)
def offset_and_limit(last_left_bin: int, missing_goes_right: bool) -> tuple[int, int]:
    """A threshold as one addition and one signed comparison, which processors have for bytes.

    An offset of 128 maps the bins 0 to 255 onto -128 to 127. One less wraps bin 0, the missing
    one, around to the top.
    """
    offset = 128 - missing_goes_right
    return offset, (last_left_bin + offset) % 256


@kernel(inline=True)
def _replay(splits: Array, bins: Array, first: int, leaf: Any) -> Any:
    """The vector `leaf` of the rows from `first`, after all the splits."""
    for position in range(len(splits)):
        split = splits[position]
        row_bins = load(bins, split[FEATURE] * bins.shape[1] + first, leaf)
        if split[LEVELS]:
            bits = convert(split[LEVELS] >> convert(row_bins & 31, np.uint32), np.uint8) & 1
            leaf = select(leaf == split[LEAF], select(bits != 0, position + 1, leaf), leaf)
        else:
            goes_right = reinterpret(row_bins + split[OFFSET], np.int8) > split[LIMIT]
            leaf = select((leaf == split[LEAF]) & goes_right, position + 1, leaf)
    return leaf


@kernel
def find_leaves(splits: Array, bins: Array, start: int, stop: int, leaves: Array) -> None:
    """Write the leaf of row `start + i` to `leaves[i]`, overrunning by less than LANES rows."""
    root = leaves.dtype.type(0)
    for first in range(start, stop, LANES):
        if stop - first > _FEW_LANES:
            store(leaves, first - start, _replay(splits, bins, first, splat(root, LANES)))
        else:
            store(leaves, first - start, _replay(splits, bins, first, splat(root, _FEW_LANES)))


@kernel
def add_leaf_values(
    values: Array, leaves: Array, scores: Array, first_output: int, start: int, stop: int
) -> None:
    """Add `values[output, leaves[i]]` to the score of row `start + i`."""
    for output in range(len(values)):
        score, value = scores[first_output + output, start:stop], values[output]
        for row in range(len(score)):
            score[row] += value[unsigned(leaves[row])]


@kernel
def _add_trees(
    splits: Array, n_splits: Array, values: Array, bins: Array, leaves: Array, scores: Array
) -> None:
    n_trees, width = len(splits), values.shape[1]
    per_round = len(scores) // width
    for start in range(0, scores.shape[1], _ROWS_PER_BLOCK):
        stop = min(start + _ROWS_PER_BLOCK, scores.shape[1])
        for first_output in range(0, len(scores), width):
            tree = first_output
            while tree + (_TREES_AT_ONCE - 1) * per_round < n_trees:
                for turn in range(_TREES_AT_ONCE):
                    each = tree + turn * per_round
                    find_leaves(splits[each, : n_splits[each]], bins, start, stop, leaves[turn])
                for output in range(width):
                    score = scores[first_output + output, start:stop]
                    for row in range(len(score)):
                        total = score[row]
                        for turn in range(_TREES_AT_ONCE):
                            total += values[
                                unsigned(tree + turn * per_round), output, leaves[turn, row]
                            ]
                        score[row] = total
                tree += _TREES_AT_ONCE * per_round
            for each in range(tree, n_trees, per_round):
                find_leaves(splits[each, : n_splits[each]], bins, start, stop, leaves[0])
                add_leaf_values(values[each], leaves[0], scores, first_output, start, stop)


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
        leaves = np.empty((_TREES_AT_ONCE, _ROWS_PER_BLOCK), leaf_number_type(self.values.shape[2]))
        _add_trees(
            self.splits[trees], self.n_splits[trees], self.values[trees], bins, leaves, scores
        )


def with_sparse_bins(dense: Array, sparse: Any, zero_bins: Array) -> Array:
    """Dense bins, followed by every bin of the columns of the sparse matrix of stored bins."""
    bins = np.empty((len(dense) + len(zero_bins), dense.shape[1]), np.uint8)
    bins[: len(dense)], bins[len(dense) :] = dense, zero_bins[:, None]
    cells = sparse.tocoo()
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

    def __post_init__(self) -> None:
        require_array(self.base, np.float64, None)
        width = self.trees.values.shape[1]
        require(len(self.base) and width in (1, len(self.base)), "its leaves have the wrong width")
        require_indices(self.trees.splits[:, :, FEATURE], self.binner.n_features)

    @property
    def n_rounds(self) -> int:
        return len(self.trees.values) * self.trees.values.shape[1] // len(self.base)

    @property
    def caveat(self) -> str:
        return f"Time ran out after {self.n_rounds} rounds." if self.was_cut_short else ""

    @cached_property
    def _narrowed(self) -> tuple["BoostedModel", Array] | None:
        """This model on only the numbers that it uses, and which those are; None if it is most."""
        edges = self.binner.number_edges
        if len(edges) < _FEWEST_NUMBERS_TO_NARROW:
            return None
        trees, used = self.trees.without_unused(0, len(edges))
        if 2 * len(used) > len(edges):
            return None
        binner = replace(self.binner, number_edges=edges[used])
        return replace(self, binner=binner, trees=trees), used

    def scores(self, features: Features, run: Run) -> Array:
        if self._narrowed is not None:
            model, used = self._narrowed
            numbers = features.numbers
            require(numbers.shape[1] == len(self.binner.number_edges), "its columns do not match")
            return model.scores(replace(features, numbers=numbers[:, used]), run)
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
        self.trees.add_scores(bins, scores)
        return (np.exp(scores) if self.is_logarithmic else scores * self.unit).T
