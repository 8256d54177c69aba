"""Boosted trees as lists of splits, and prediction by replaying those splits.

All rows start in leaf 0. Split number s moves some rows of one leaf into the new leaf s + 1:

    rows            a b c d
    start           0 0 0 0
    split leaf 0    0 1 0 1    b and d go right, to leaf 1
    split leaf 1    0 1 0 2    d goes right, to leaf 2

Replaying visits every split for every row, but as a few operations on many bytes at once, which
is several times faster than following branches.
"""

from typing import Any

import numpy as np

from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.simd import convert, load, reinterpret, select, splat, store
from surefit.table.views.binned import ROW_PADDING

# A split is five uint32. If LEVELS is not 0, the rows whose bin is among its bits go right.
# Otherwise those with int8(bin + OFFSET) > int8(LIMIT) do. See `offset_and_limit`.
LEAF, FEATURE, OFFSET, LIMIT, LEVELS = range(5)
SPLIT_FIELDS = 5

LANES = ROW_PADDING
_FEW_LANES = 32
_ROWS_PER_BLOCK = 1024
# Trees whose values are added in one pass over the scores.
_TREES_AT_ONCE = 4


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
def goes_right(row_bin: int, offset: int, limit: int, levels: int) -> int:
    if levels:
        return unsigned(levels >> (row_bin & 31)) & unsigned(1)
    return unsigned(np.int8(row_bin + offset) > np.int8(limit))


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
            is_above = reinterpret(row_bins + split[OFFSET], np.int8) > split[LIMIT]
            leaf = select((leaf == split[LEAF]) & is_above, position + 1, leaf)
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
def _add_rounds(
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


def add_rounds(splits: Array, n_splits: Array, values: Array, bins: Array, scores: Array) -> None:
    """Add whole rounds of trees to `scores` (outputs, rows)."""
    leaves = np.empty((_TREES_AT_ONCE, _ROWS_PER_BLOCK), leaf_number_type(values.shape[2]))
    _add_rounds(splits, n_splits, values, bins, leaves, scores)
