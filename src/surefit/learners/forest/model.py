"""A forest as arrays, and its votes."""

from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.errors import counted
from surefit.core.stored import require, require_array, stored
from surefit.learners.forest.keys import Keyer
from surefit.learners.forest.nodes import NODE_FIELDS, add_votes, has_sound_links, new_walks
from surefit.learners.trees.frequencies import FrequencyModel
from surefit.runtime.kernel import Array, strided
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks
from surefit.table.features import Features

_MOST_KEYS_PER_BLOCK = 1 << 21
_MOST_WALKS_PER_BLOCK = 1 << 21
_FEWEST_WALKS_PER_THREAD = 10_000
_NO_BAGS = np.empty((0, 0), np.uint8)


@stored
class ForestModel(FrequencyModel):
    """
    right_shares: the share of each node's weight in the bag that went right.
    starts: each tree's first node and first entry, and then their totals.
    classes: each entry's class, as ~class if its leaf has more; empty with two classes or none.
    prior: the overall class shares or mean, which votes as `smoothing` trees.
    gains: the fall in impurity by feature, in the order numbers, categories, sparse columns.
    """

    keyer: Keyer
    nodes: Array
    right_shares: Array
    starts: Array
    values: Array
    classes: Array
    prior: Array
    smoothing: float
    unit: float
    gains: Array
    was_cut_short: bool

    def __post_init__(self) -> None:
        require_array(self.nodes, np.int32, None, NODE_FIELDS)
        require_array(self.right_shares, np.float32, len(self.nodes))
        require_array(self.starts, np.int64, None, 2)
        require_array(self.values, np.float64, None)
        require_array(self.prior, np.float64, None)
        require_array(self.classes, np.int32, len(self.values) * (len(self.prior) > 2))
        require(len(self.nodes) < 2**31 and self.keyer.width < 2**28, "it is too large")
        totals = [[0, 0], [len(self.nodes), len(self.values)]]
        require(len(self.starts) > 1 and self.starts[[0, -1]].tolist() == totals, "it has no trees")
        require(len(self.prior) and (np.diff(self.starts, axis=0) > 0).all(), "a tree is empty")
        require(has_sound_links(self.nodes, self.starts, self.keyer.width), "a link is broken")
        if len(self.classes):
            is_known = (
                -len(self.prior) <= self.classes.min() <= self.classes.max() < len(self.prior)
            )
            require(is_known and self.classes[-1] >= 0, "a leaf names no class")

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def caveat(self) -> str:
        return f"Time ran out after {counted(self.n_trees, 'tree')}." if self.was_cut_short else ""

    @cached_property
    def _trees(self) -> tuple[Array, Array, Array, Array]:
        return self.nodes, self.starts, self.values, self.classes

    def averages(self, features: Features, run: Run) -> Array:
        return self.vote(features, run)

    def vote(
        self, features: Features, run: Run, statistics: Any = (), bags: Array | None = None
    ) -> Array:
        """The trees' average. Training rows may bring their `statistics`, and `bags`: a bit for
        each tree and row, set where the tree must abstain. A row without votes gets the prior."""
        n_rows, keyer = features.n_rows, self.keyer
        votes = np.zeros((n_rows, len(self.prior)))

        def fill(rows: slice) -> None:
            block = features if rows.stop - rows.start == n_rows else features.take(rows)
            keys = keyer.keys(block, [values[:, rows] for values in statistics])
            in_bag, n_votes = _NO_BAGS, self.n_trees
            if bags is not None:
                bits = np.unpackbits(bags[:, rows.start // 8 : rows.stop // 8 + 1], axis=1)
                in_bag = bits[:, rows.start % 8 :][:, : len(keys)].copy()
                n_votes = self.n_trees - in_bag.sum(axis=0, dtype=np.int64)[:, None]
            add_votes(self._trees, strided(keys), in_bag, new_walks(), votes[rows])
            self._average(votes[rows], n_votes)

        if n_rows:
            run.map(fill, self._blocks(n_rows, run.threads))
        return votes

    def _average(self, votes: Array, n_votes: Any) -> None:
        if len(self.prior) == 2:
            votes[:, :1] = n_votes - votes[:, 1:]
        smoothing = self.smoothing or (n_votes == 0)
        votes += smoothing * self.prior
        votes /= n_votes + smoothing
        if len(self.prior) == 1:
            votes *= self.unit

    def _blocks(self, n_rows: int, threads: int) -> list[slice]:
        """Long blocks, since each one reads every tree from memory again."""
        n_walks = n_rows * self.n_trees
        threads = max(1, min(threads, n_walks // _FEWEST_WALKS_PER_THREAD))
        load = max(
            n_walks // _MOST_WALKS_PER_BLOCK, n_rows * self.keyer.width // _MOST_KEYS_PER_BLOCK
        )
        return equal_blocks(n_rows, min(n_rows, threads * (1 + load // threads)))
