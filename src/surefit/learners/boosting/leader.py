"""Growing trees on rows that lie in parts, by the steps of growth.py.

A tree takes a question to measure, one for the root, about one a level, and one for the leaves.
"""

from typing import Any

import numpy as np

from surefit.learners.boosting import part
from surefit.learners.boosting.growth import (
    MEASURE,
    PARTITION,
    QUANTISE,
    SEARCH,
    SUM,
    UPDATE,
    next_step,
)
from surefit.learners.boosting.lookahead import Lookahead, most_nodes
from surefit.learners.boosting.plan import Plan
from surefit.learners.boosting.splits import LEAF
from surefit.learners.boosting.tile import search_tallied
from surefit.learners.boosting.trees import Trees
from surefit.learners.boosting.workspace import Workspace, new_workspace
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.parts import StateLost
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.binned import Binned, binned_by

_SCOUT_ROWS = 4096
# A leaf will probably be split if it gains this share of what joining a wave takes.
_LIKELY_SHARE = 0.7


class Leader:
    def __init__(
        self, data: Dataset, binned: Binned, base: Array, plan: Plan, run: Run, *, searches: bool
    ) -> None:
        of_parts = plan._replace(n_leaves=most_nodes(plan.n_leaves) if searches else plan.n_leaves)
        self._known, self._run = (data, binned, base, of_parts, searches), run
        few = data.take(data.rule.sample(data.n_rows, _SCOUT_ROWS)).gathered(run)
        bins, alone = binned_by(binned.binner, few.features, Run(1)), Run(1)
        self._scouts = new_workspace(few, bins, base, of_parts, alone, searches=searches)
        # The leader's own workspace takes the whole table's answers as those of a single shard.
        work = new_workspace(few, bins, base, plan, alone, searches=searches)
        answers = ("spans", "magnitudes", "root_sums", "leaf_sums")
        merged = work.shards._replace(**{n: getattr(work.shards, n)[:1].copy() for n in answers})
        self._work, columns = work._replace(shards=merged), work.columns
        self._zero_bins = np.concatenate([np.zeros(columns.n_dense, np.uint8), columns.zero_bins])
        self._per_round = len(base) // plan.width
        self._set_up(Trees.blank(0, plan.width, plan.n_leaves))

    def _set_up(self, earlier: Trees) -> None:
        data = self._known[0]
        assert data.parts is not None
        place = data.parts.first_rows(), float(data.weights.mean())
        self._parts = data.parts.build(part.new_part, *self._known, *place, earlier, keep=True)
        self._pending: part.Update | None = None

    def add_trees(self, trees: Trees, first: int, stop: int) -> None:
        """As `growth.add_trees`. If a worker is lost, the round in hand is begun again."""
        growing = self._work.growing
        carried = growing.weakest_gains, growing.leaves
        tree = first
        while tree < stop:
            if tree % self._per_round == 0:
                self._at_round_start = [each.copy() for each in carried]
            try:
                self._add_tree(trees, tree)
                tree += 1
            except StateLost:
                tree -= tree % self._per_round
                for each, saved in zip(carried, self._at_round_start, strict=True):
                    each[:] = saved
                self._set_up(trees[:tree])

    def _add_tree(self, trees: Trees, tree: int) -> None:
        parts, run, merged, growing = self._parts, self._run, self._work.shards, self._work.growing
        status, splits, rows = growing.status, trees.splits[tree], merged.spans[0, :, 1]
        arrays = tree, splits, trees.n_splits, trees.values[tree], trees.weights[tree]

        def after(step: int, leaves: Any = (), tallies: Any = ((),)) -> int:
            received = np.array(leaves, np.int64), np.array(tallies, np.int64), self._zero_bins
            return int(_lead(self._work, step, *arrays, *received))

        after(UPDATE)
        start = status, growing.sketch
        merged.magnitudes[0] = parts.ask(run, part.measure, parts, *start, self._pending)
        if (step := after(MEASURE)) == QUANTISE:
            part.measure(self._scouts, *start, None)
            part.fill_root(self._scouts, status, part.Tallies(part.NO_LEAVES))
            root = part.Tallies(np.zeros(1, np.int64))
            merged.root_sums[0], rows[0], root = parts.ask(run, part.fill_root, parts, status, root)
            step = after(QUANTISE, [0], root.total())
        lookahead = Lookahead(parts, self._scouts, growing, run)
        while step == PARTITION:
            first, stop = status["wave"][0], status["n_splits"][0]
            likely_gain = np.nan_to_num(_LIKELY_SHARE * status["wave_gain"][0], posinf=0)
            found, tallied = lookahead.divide(splits[first:stop], first + 1, likely_gain), []
            for right, each in enumerate(found, first + 1):
                left = splits[right - 1, LEAF]
                rows[left], rows[right] = each.rows
                tallied.append(left if each.is_left_tallied else right)
            step = after(PARTITION, tallied, [each.tally for each in found])
        made = splits[: status["n_splits"][0]]
        merged.leaf_sums[0, :, : len(made) + 1] = parts.ask(run, part.sum_leaves, parts, made)
        after(SUM)
        self._pending = part.Update(trees.values[tree : tree + 1], int(status["output"][0]))


@kernel
def _lead(
    work: Workspace,
    finished: int,
    tree: int,
    splits: Array,
    n_splits: Array,
    values: Array,
    weights: Array,
    leaves: Array,
    tallies: Array,
    zero_bins: Array,
) -> int:
    """The next step for the parts. Searches are done here, on the way."""
    step = finished
    while True:
        step = next_step(work, step, tree, splits, n_splits, values, weights)
        if step != SEARCH:
            return step
        for number in range(len(leaves)):
            search_tallied(work, number, leaves[number], tallies[number], zero_bins)
