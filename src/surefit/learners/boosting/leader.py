"""Growing trees on rows that lie in parts: the steps of growth.py, with a question for each.

A tree takes one question to measure, one for the root, one for each wave and one for the leaves.
"""

from dataclasses import replace

import numpy as np

from surefit.learners.boosting import part
from surefit.learners.boosting.growth import MEASURE, QUANTISE, SEARCH, SUM, UPDATE, next_step
from surefit.learners.boosting.plan import Plan
from surefit.learners.boosting.tile import search_tallied
from surefit.learners.boosting.trees import LEAF, Trees
from surefit.learners.boosting.workspace import Workspace, new_workspace
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.parts import Parts, StateLost
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.binned import Binned, binned_by

_SCOUT_ROWS = 4096


class Leader:
    """Only the smaller side of a split is tallied, and asking which that is would take a question.

    So the leader divides a few rows of its own, the scouts. A wrong guess costs only time.
    """

    def __init__(
        self, data: Dataset, binned: Binned, base: Array, plan: Plan, run: Run, *, searches: bool
    ) -> None:
        self._known, self._searches, self._run = (data, binned, base, plan), searches, run
        scouts, alone = (
            data.take(data.rule.sample(data.n_rows, _SCOUT_ROWS)),
            replace(run, threads=1),
        )
        scouts = scouts.gathered(run)
        bins = binned_by(binned.binner, scouts.features, alone)
        self._scouts = new_workspace(scouts, bins, base, plan, alone, searches=searches)
        # The same tree in hand, with the whole table's answers as those of a single shard.
        shards = self._scouts.shards
        answers = ("spans", "magnitudes", "root_sums", "leaf_sums")
        merged = shards._replace(**{name: getattr(shards, name)[:1].copy() for name in answers})
        self._work = self._scouts._replace(shards=merged)
        columns = self._work.columns
        self._zero_bins = np.concatenate([np.zeros(columns.n_dense, np.uint8), columns.zero_bins])
        self._per_round = len(base) // plan.width
        self._set_up(Trees.blank(0, plan.width, plan.n_leaves))

    def _set_up(self, earlier: Trees) -> None:
        data = self._known[0]
        assert data.parts is not None
        place = data.parts.first_rows(), float(data.weights.mean())
        known = *self._known, self._searches, *place, earlier
        self._parts: Parts = data.parts.build(part.new_part, *known, keep=True)
        self._pending: part.Update | None = None

    def add_trees(self, trees: Trees, first: int, stop: int) -> None:
        """As `growth.add_trees`. If a worker is lost, the round in hand is begun again."""
        growing = self._work.growing
        carried = growing.weakest_gains, growing.leaves, self._work.histograms.shuffled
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
        parts, run, merged = self._parts, self._run, self._work.shards
        status, sketch = self._work.growing.status, self._work.growing.sketch
        arrays = tree, trees.splits[tree], trees.n_splits, trees.values[tree], trees.weights[tree]

        def after(step: int, leaves: Array = part.NO_LEAVES, tallies: Array | None = None) -> int:
            tallies = np.empty((0, 0), np.int64) if tallies is None else tallies
            return int(_lead(self._work, step, *arrays, leaves, tallies, self._zero_bins))

        def splits() -> Array:
            return trees.splits[tree, : status["n_splits"][0]]

        after(UPDATE)
        merged.magnitudes[0] = parts.ask(run, part.measure, parts, status, sketch, self._pending)
        step = after(MEASURE)
        while step != SUM:
            leaves = self._leaves_to_tally(step, splits())
            root_sums, rows, tallies = parts.ask(
                run, part.tally, parts, step, status, splits(), leaves
            )
            merged.root_sums[0], merged.spans[0, :, 0], merged.spans[0, :, 1] = root_sums, 0, rows
            step = after(step, leaves, np.require(tallies, requirements="W"))
        merged.leaf_sums[0] = parts.ask(run, part.sum_leaves, parts, splits())
        after(SUM)
        self._pending = part.Update(trees.values[tree : tree + 1], int(status["output"][0]))

    def _leaves_to_tally(self, step: int, splits: Array) -> Array:
        """One for each split of the latest wave, or -1 where its leaves are as deep as may be."""
        if step == QUANTISE:
            part.perform_step(self._scouts, MEASURE)
            part.perform_step(self._scouts, step)
            return np.zeros(1, np.int64)
        part.perform_step(self._scouts, step)
        growing, rows = self._work.growing, part.rows_by_leaf(self._scouts)
        right = np.arange(growing.status["wave"][0], len(splits)) + 1
        left = splits[right - 1, LEAF].astype(np.int64)
        is_last = growing.leaves["depth"][right] >= self._work.rules.max_depth
        return np.where(is_last, -1, np.where(rows[left] < rows[right], left, right))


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
