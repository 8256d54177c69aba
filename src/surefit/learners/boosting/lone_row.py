"""Scoring one row, where the time goes to reading the trees from memory.

Thousands of trees ask the same few questions, so each is answered once. The splits are then kept as
leaf and question numbers, under a third of their size, and replayed for all the trees abreast.
"""

import numpy as np

from surefit.learners.boosting.splits import FEATURE, LEAF, LEVELS, LIMIT, OFFSET, goes_right
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.simd import select

# Joined to a split's leaf number, this gives one that no row is in, so the row stays where it is.
_NO_LEAF = 0xFFFF


class LoneRowScorer:
    def __init__(self, splits: Array, n_splits: Array, values: Array) -> None:
        is_made = np.arange(splits.shape[1])[:, None] < n_splits
        made = splits.transpose(1, 0, 2)[is_made]
        feature, offset, limit, levels = made.T[[FEATURE, OFFSET, LIMIT, LEVELS]].astype(np.int64)
        keys = np.where(levels, levels, 1 << 32 | (offset & 255) << 8 | limit & 255) | feature << 33
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        self._questions, self._values = made[firsts], values
        # Both are (splits of a tree, trees).
        self._split_leaves = np.full(is_made.shape, _NO_LEAF, np.uint16)
        self._split_questions = np.zeros(is_made.shape, np.uint32)
        self._split_leaves[is_made], self._split_questions[is_made] = made[:, LEAF], numbers

    def add_scores(self, bins: Array, scores: Array) -> None:
        answers = np.empty(len(self._questions) + 1, np.uint16)
        leaves = np.zeros(len(self._values), np.uint16)
        splits = self._split_leaves, self._split_questions
        _add_scores(self._questions, *splits, self._values, bins, answers, leaves, scores)


@kernel
def _add_scores(
    questions: Array,
    split_leaves: Array,
    split_questions: Array,
    values: Array,
    bins: Array,
    answers: Array,
    leaves: Array,
    scores: Array,
) -> None:
    for number in range(len(questions)):
        asked = questions[number]
        row_bin = bins[asked[FEATURE], 0]
        is_yes = goes_right(row_bin, asked[OFFSET], asked[LIMIT], asked[LEVELS])
        answers[number] = 0 if is_yes else _NO_LEAF
    for position in range(len(split_leaves)):
        new_leaf = np.uint16(position + 1)
        for tree in range(len(leaves)):
            leaving = split_leaves[position, tree] | answers[split_questions[position, tree]]
            leaves[tree] = select(leaving == leaves[tree], new_leaf, leaves[tree])
    first_output, width = 0, values.shape[1]
    for tree in range(len(leaves)):
        for output in range(width):
            scores[first_output + output, 0] += values[tree, output, leaves[tree]]
        first_output = first_output + width if first_output + width < len(scores) else 0
