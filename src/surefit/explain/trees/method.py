"""A tree model's contributions, in blocks of rows and batches of trees that each take a moment."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from surefit.explain.result import (
    TRAINING_ROWS,
    Contributions,
    Reference,
    in_every_column,
    joined,
    require_room,
)
from surefit.explain.trees import interventional, path_dependent
from surefit.explain.trees.boosting import describe_boosting
from surefit.explain.trees.forest import describe_forest
from surefit.explain.trees.layout import DEPTH, N_SLOTS, ROW_MULTIPLE, TreeSum, lay_out
from surefit.explain.trees.single import describe_tree
from surefit.learners.boosting.trees import BoostedModel
from surefit.learners.forest.model import ForestModel
from surefit.learners.model import Model
from surefit.learners.trees.model import TreeModel
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.features import Features
from surefit.table.schema import Schema

DESCRIBERS: dict[type, Callable[[Any, Schema], TreeSum]] = {
    BoostedModel: describe_boosting,
    ForestModel: describe_forest,
    TreeModel: describe_tree,
}

# Work is counted in visits of a row to a node, which take a few nanoseconds.
_VISITS_PER_CALL = 1 << 22
_PAIRS_PER_VISIT = 32
_MOST_REFERENCE_VISITS, _FEWEST_REFERENCE_ROWS = 400_000_000, 256
_CREDITS_PER_BLOCK = 1 << 22


class TreeExplainer:
    """Holds what is worked out once for a model. It must not hold the model, which is its key."""

    def __init__(self, trees: TreeSum) -> None:
        self.constant, self.scale, self.route = trees.constant, trees.scale, trees.route
        self.layout, self.players = lay_out(trees)
        self.rule = path_dependent.quadrature_for(self.layout)
        self.training_mean = path_dependent.training_mean(self.layout, len(self.constant))
        self.n_depths = 1 + int(self.layout.nodes[:, DEPTH].max(initial=0))
        self.most_slots = int(self.layout.nodes[:, N_SLOTS].max(initial=0))
        self.largest_tree = int(np.diff(self.layout.starts).max(initial=1))
        self.width = self.layout.values.shape[1]
        fits_in_bits = self.most_slots <= interventional.MOST_SLOTS
        self.takes_reference = fits_in_bits and not trees.divides_rows

    def path_dependent(self, features: Features, run: Run) -> Contributions:
        alone = replace(run, threads=1)

        def fill(block: Features, credits: Array) -> Array:
            stack = path_dependent.new_stack(self.n_depths, self.rule, self.width)
            branches_at = self.route(block, alone)
            for trees, nodes in self._batches(credits.shape[2] * self.width, run):
                taken = branches_at(*nodes)
                path_dependent.add_path_dependent(
                    self.layout, *trees, taken, block.n_rows, self.rule, stack, credits
                )
            return self.training_mean

        most_rows = min(2048, _VISITS_PER_CALL // (self.largest_tree * self.width))
        values, base = self._by_blocks(fill, features, most_rows, run)
        return Contributions(values, base, True, TRAINING_ROWS, self.scale)

    def interventional(self, features: Features, given: Reference, run: Run) -> Contributions:
        # One large tree counts for more, since all its branches are in memory at once.
        affordable = _MOST_REFERENCE_VISITS // max(len(self.layout.nodes), 8 * self.largest_tree)
        reference = given.at_most(max(_FEWEST_REFERENCE_ROWS, affordable))
        n_reference, alone = reference.rows.n_rows, replace(run, threads=1)
        reference_branches_at = self.route(reference.rows, run)
        visits_per_row = self.width + min(n_reference, 2**self.most_slots) // _PAIRS_PER_VISIT

        def fill(block: Features, credits: Array) -> Array:
            scratch = interventional.new_scratch(self.n_depths, block.n_rows, n_reference)
            branches_at, mean = self.route(block, alone), np.zeros(len(credits))
            for trees, nodes in self._batches(credits.shape[2] * visits_per_row + n_reference, run):
                taken = branches_at(*nodes), reference_branches_at(*nodes)
                interventional.add_interventional(
                    self.layout, *trees, *taken, scratch, credits, mean
                )
            return mean

        most_rows = min(16384, 4 * _VISITS_PER_CALL // (self.largest_tree * visits_per_row))
        values, base = self._by_blocks(fill, features, most_rows, run)
        return Contributions(values, base, reference is given, reference.title, self.scale)

    def _by_blocks(
        self, fill: Callable[[Features, Array], Array], features: Features, most_rows: int, run: Run
    ) -> tuple[tuple[Any, ...], Array]:
        """The values and the base. `fill` writes a block's credits and returns the trees' mean."""
        schema, shape = features.schema, (len(self.constant), len(self.players))
        require_room(
            features.n_rows, shape[0] * (shape[1] if schema.sparse_width else schema.width)
        )

        def explain(first: int) -> tuple[list[Any], Array]:
            block = features.take(slice(first, first + per_block))
            credits = np.zeros((*shape, _rounded_up(block.n_rows)))
            mean = fill(block, credits)
            found = credits[:, :, : block.n_rows]
            return [in_every_column(each.T, self.players, schema) for each in found], mean

        most_rows = min(most_rows, _CREDITS_PER_BLOCK // max(1, shape[0] * shape[1]))
        n_blocks = run.threads * -(-features.n_rows // (run.threads * max(1, most_rows)))
        per_block = _rounded_up(-(-features.n_rows // max(1, n_blocks)))
        blocks, means = zip(
            *run.map(explain, range(0, features.n_rows or 1, per_block)), strict=True
        )
        return tuple(map(joined, zip(*blocks, strict=True))), self.constant + means[0]

    def _batches(self, visits_per_node: int, run: Run) -> Iterator[tuple[tuple[int, int], ...]]:
        """Ranges of trees, each with its range of nodes."""
        starts = self.layout.starts
        per_batch = max(1, _VISITS_PER_CALL // (visits_per_node * self.largest_tree))
        n_trees = len(starts) - 1
        for first, stop in itertools.pairwise([*range(0, n_trees, per_batch), n_trees]):
            run.check()
            yield (first, stop), (int(starts[first]), int(starts[stop]))


def _rounded_up(n_rows: int) -> int:
    return max(1, -(-n_rows // ROW_MULTIPLE)) * ROW_MULTIPLE


_EXPLAINERS: WeakKeyDictionary[Model, TreeExplainer] = WeakKeyDictionary()


def tree_explainer(model: Model, schema: Schema) -> TreeExplainer | None:
    """None unless the model is a sum of trees."""
    if type(model) not in DESCRIBERS:
        return None
    if model not in _EXPLAINERS:
        _EXPLAINERS[model] = TreeExplainer(DESCRIBERS[type(model)](model, schema))
    return _EXPLAINERS[model]
