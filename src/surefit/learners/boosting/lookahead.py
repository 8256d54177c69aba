"""Tallies for the leader's splits, fetched from the parts in as few questions as may be.

A leaf's best split is known long before its turn comes. So whenever the parts must be asked, they
also make the splits that will probably be wanted. Their tree is then larger than the leader's and
numbered otherwise: its leaves are called nodes here. A wrong guess costs only time.
"""

from typing import NamedTuple

import numpy as np

from surefit.learners.boosting import part
from surefit.learners.boosting.splits import FEATURE, LEAF, LEVELS, LIMIT, OFFSET, SPLIT_FIELDS
from surefit.learners.boosting.workspace import Growing, Workspace
from surefit.runtime.kernel import Array
from surefit.runtime.parts import Parts
from surefit.runtime.run import Run

_FIELDS = {FEATURE: "feature", OFFSET: "offset", LIMIT: "limit", LEVELS: "levels"}


def most_nodes(n_leaves: int) -> int:
    return n_leaves + n_leaves // 2


class Divided(NamedTuple):
    """A leaf that the parts have split. `tally` is of one side."""

    right_node: int
    rows: tuple[int, int]
    is_left_tallied: bool
    tally: Array


class Lookahead:
    """For one tree.

    scouts: a few rows held here. They are divided first, to guess which side is the smaller.
    """

    def __init__(self, parts: Parts, scouts: Workspace, growing: Growing, run: Run) -> None:
        self._parts, self._scouts, self._growing, self._run = parts, scouts, growing, run
        self._node_of = np.zeros(len(growing.leaves), np.int64)
        self._splits = np.empty((0, SPLIT_FIELDS), np.uint32)
        self._ready: dict[int, Divided] = {}

    def divide(self, wave: Array, first_right: int, likely_gain: float) -> list[Divided]:
        """The outcome of each split in `wave`, whose new leaves count from `first_right`."""
        leaves = wave[:, LEAF].tolist()
        if due := [at for at, leaf in enumerate(leaves) if leaf not in self._ready]:
            n_to_come = len(self._node_of) - first_right - len(wave)
            self._fetch(
                np.vstack([wave[due], self._likely(first_right, likely_gain, n_to_come, len(due))])
            )
        found = [self._ready.pop(leaf) for leaf in leaves]
        self._node_of[first_right : first_right + len(wave)] = [each.right_node for each in found]
        return found

    def _likely(self, n_leaves: int, least_gain: float, n_to_come: int, n_due: int) -> Array:
        best = self._growing.candidates[-1, :n_leaves]
        leading = np.argsort(-best["gain"], kind="stable")[:n_to_come]
        leading = leading[best["gain"][leading] > least_gain]
        # Every split still to come must find room among the nodes, whatever is guessed.
        room = len(self._scouts.growing.splits) - len(self._splits) - n_due - n_to_come
        leaves = [leaf for leaf in leading.tolist() if leaf not in self._ready][: max(0, room)]
        splits = np.empty((len(leaves), SPLIT_FIELDS), np.uint32)
        splits[:, LEAF] = leaves
        for field, name in _FIELDS.items():
            splits[:, field] = best[name][leaves]
        return splits

    def _fetch(self, splits: Array) -> None:
        leaves, right = splits[:, LEAF].tolist(), len(self._splits) + 1 + np.arange(len(splits))
        splits[:, LEAF] = left = self._node_of[leaves]
        self._splits = np.vstack([self._splits, splits])
        guessed, _ = part.divide(self._scouts, self._splits, part.Tallies(part.NO_LEAVES))
        is_left = guessed[left] < guessed[right]
        asked = part.Tallies(np.where(is_left, left, right))
        rows, answered = self._parts.ask(self._run, part.divide, self._parts, self._splits, asked)
        tallies = answered.total()
        for at, leaf in enumerate(leaves):
            sides = rows[left[at]], rows[right[at]]
            self._ready[leaf] = Divided(right[at], sides, is_left[at], tallies[at])
