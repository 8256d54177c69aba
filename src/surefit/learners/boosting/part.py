"""A step of boosting on one part of a table, as a leader elsewhere orders it."""

import functools
import threading
from typing import Any, NamedTuple

import numpy as np

from surefit.learners.boosting import histograms as sums
from surefit.learners.boosting.growth import (
    MEASURE,
    PARTITION,
    QUANTISE,
    SUM,
    UPDATE,
    adopt_split,
    perform,
)
from surefit.learners.boosting.plan import Plan
from surefit.learners.boosting.splits import SPLIT_FIELDS
from surefit.learners.boosting.trees import Trees
from surefit.learners.boosting.workspace import Workspace, new_workspace
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.binned import Binned

NO_SPLITS, NO_LEAVES = np.empty((0, SPLIT_FIELDS), np.uint32), np.empty(0, np.int64)


class Update(NamedTuple):
    """A finished tree's leaf values, as (1, width, leaves), and the first output they score."""

    values: Array
    output: int


class Tallies:
    """The tallies of some leaves, as both an argument of a question and its answer.

    All the parts that a thread answers for add to one array, since an array each would cost more
    than tallying a small leaf does.
    """

    def __init__(self, leaves: Array, *earlier: Array) -> None:
        self.leaves, self._earlier = leaves, earlier
        self._by_thread: dict[int, Array] = {}

    def own(self, n_bins: int) -> Array:
        if (thread := threading.get_ident()) not in self._by_thread:
            self._by_thread[thread] = np.zeros((len(self.leaves), n_bins), np.int64)
        return self._by_thread[thread]

    def _arrays(self) -> list[Array]:
        return [*self._earlier, *self._by_thread.values()]

    def total(self) -> Array:
        """As (leaves, all bins)."""
        return functools.reduce(np.add, self._arrays())

    def __add__(self, other: "Tallies") -> "Tallies":
        return self if other is self else Tallies(self.leaves, self.total(), other.total())

    def __reduce__(self) -> tuple[Any, ...]:
        return Tallies, (self.leaves, self.total()) if self._arrays() else (self.leaves,)


def new_part(
    data: Dataset,
    binned: Binned,
    base: Array,
    plan: Plan,
    searches: bool,
    first_row: int,
    mean_weight: float,
    earlier: Trees,
) -> Workspace:
    """The part's workspace, as it stands once the `earlier` trees have been added."""
    known = data, binned, base, plan, Run(1)
    work = new_workspace(*known, searches=searches, first_row=first_row, mean_weight=mean_weight)
    # Splits are sought by the leader alone.
    work = work._replace(histograms=work.histograms._replace(cumulative=np.empty((0, 0), np.int64)))
    for tree, n_splits in enumerate(earlier.n_splits):
        sum_leaves(work, earlier.splits[tree, :n_splits].copy())
        _update(work, Update(earlier.values[tree : tree + 1].copy(), tree * plan.width % len(base)))
    return work


def _update(work: Workspace, update: Update) -> None:
    work.growing.status["output"] = update.output
    _step(work, UPDATE, values=update.values)


def _hear(work: Workspace, status: Array) -> None:
    work.growing.status[:] = status
    work.growing.status["tree"] = 0


def measure(work: Workspace, status: Array, sketch: Array, previous: Update | None) -> Array:
    """Finish the previous tree and begin the next. The answer is the size of its derivatives."""
    if previous is not None:
        _update(work, previous)
    _hear(work, status)
    work.growing.sketch[:] = sketch
    _step(work, MEASURE)
    return work.shards.magnitudes.sum(axis=0)


def fill_root(work: Workspace, status: Array, root: Tallies) -> tuple[int, int, Tallies]:
    """The root's sums, its number of rows and its tally."""
    _hear(work, status)
    _step(work, QUANTISE, tallies=root)
    return int(work.shards.root_sums.sum()), int(_rows_by_leaf(work)[0]), root


def divide(work: Workspace, splits: Array, tallies: Tallies) -> tuple[Array, Tallies]:
    """Make the new ones among `splits`. Answers each leaf's rows, and the tallies."""
    work.growing.status["wave"] = work.growing.status["n_splits"]
    _step(work, PARTITION, splits, tallies)
    return _rows_by_leaf(work), tallies


def sum_leaves(work: Workspace, splits: Array) -> Array:
    """For the finished tree, which need not be the one by which the rows were divided."""
    work.growing.status["n_splits"] = 0
    _step(work, SUM, splits)
    return work.shards.leaf_sums[:, :, : len(splits) + 1].sum(axis=0)


def _rows_by_leaf(work: Workspace) -> Array:
    spans = work.shards.spans.sum(axis=0)
    return np.asarray(spans[:, 1] - spans[:, 0])


def _step(
    work: Workspace,
    step: int,
    splits: Array = NO_SPLITS,
    tallies: Tallies | None = None,
    values: Array | None = None,
) -> None:
    """Catch up with `splits`, perform the step on every shard, and add to `tallies`."""
    if values is None:
        values = np.empty((0, *work.shards.leaf_sums.shape[1:3]), np.float32)
    tallies = tallies or Tallies(NO_LEAVES)
    into = tallies.own(work.histograms.offsets[-1])
    _perform_step(work, step, splits, values, tallies.leaves, into)


@kernel
def _perform_step(
    work: Workspace, step: int, splits: Array, values: Array, leaves: Array, tallies: Array
) -> None:
    _, rows, shards, columns, tiles, histograms, growing = work
    while growing.status[0].n_splits < len(splits):
        adopt_split(columns, growing, splits)
    for shard in range(len(shards.spans)):
        perform(work, step, shard, 0, values)
    for number in range(len(leaves)):
        leaf, into = leaves[number], tallies[number]
        for tile in range(len(tiles.first_features) - 1):
            if tile < tiles.n_dense:
                first, stop = tiles.first_features[tile], tiles.first_features[tile + 1]
                scratch = tiles.tallies[0]
                sums.tally_dense(
                    tiles, tile, shards.order, shards.spans, leaf, rows.packed, scratch
                )
                sums.move_dense(scratch, histograms.offsets[first : stop + 1], into)
            else:
                starts, cells = tiles.sparse_starts[tile - tiles.n_dense], tiles.sparse_cells
                sums.tally_sparse(
                    starts, cells, shards.order, shards.spans, leaf, rows.packed, into
                )
