"""Boosted trees as a `TreeSum`."""

from dataclasses import replace

import numpy as np

from surefit.explain.players import binned_players
from surefit.explain.trees.layout import Branches, TreeSum, blank_branches
from surefit.learners.boosting.splits import FEATURE, LEAF, find_leaves
from surefit.learners.boosting.trees import BoostedModel, with_sparse_bins
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.run import Run
from surefit.table.features import Features
from surefit.table.schema import Schema


def describe_boosting(model: BoostedModel, schema: Schema) -> TreeSum:
    """Split s of a tree has the children 2 s + 1 and 2 s + 2."""
    trees, binner, numbers = model.trees, model.binner, model.binned_numbers
    n_trees, width, most_leaves = trees.values.shape
    n_nodes = 2 * trees.n_splits + 1
    roots = np.cumsum(n_nodes) - n_nodes
    parents, branches = np.full(n_nodes.sum(), -1), np.zeros(n_nodes.sum(), np.uint8)
    splits = np.zeros((len(parents), trees.splits.shape[2]), np.uint32)
    node_of_leaf = np.tile(roots[:, None], most_leaves)
    for position in range(most_leaves - 1):
        tree = np.flatnonzero(trees.n_splits > position)
        split, left = trees.splits[tree, position], roots[tree] + 2 * position + 1
        node = parents[left] = parents[left + 1] = node_of_leaf[tree, split[:, LEAF]]
        splits[node], branches[left + 1] = split, 1
        node_of_leaf[tree, split[:, LEAF]], node_of_leaf[tree, position + 1] = left, left + 1
    # Each split becomes a tree of its own, whose leaf number is the branch.
    splits[:, LEAF] = 0
    asks = np.bincount(parents + 1, minlength=len(parents) + 1)[1:] > 0
    is_leaf = np.arange(most_leaves) <= trees.n_splits[:, None]
    weights, values = np.zeros(len(parents)), np.zeros((len(parents), width))
    weights[node_of_leaf[is_leaf]] = trees.weights[is_leaf]
    for position in reversed(range(most_leaves - 1)):
        left = roots[trees.n_splits > position] + 2 * position + 1
        weights[parents[left]] = weights[left] + weights[left + 1]
    values[node_of_leaf[is_leaf]] = trees.values.transpose(0, 2, 1)[is_leaf]
    unit = 1.0 if model.is_logarithmic else model.unit
    sparse = binner.sparse
    players = binned_players(binner, [] if sparse is None else sparse.columns, schema, numbers)

    def route(features: Features, run: Run) -> Branches:
        bins = binner.dense_bins(replace(features, numbers=features.numbers[:, numbers]), run)
        if sparse is not None:
            bins = with_sparse_bins(bins, sparse.stored_bins(features.sparse), sparse.zero_bins)

        def branches_at(start: int, stop: int) -> Array:
            taken, nodes = blank_branches(stop - start, features.n_rows), slice(start, stop)
            _take_branches(splits[nodes], asks[nodes], bins, features.n_rows, taken.view(np.uint8))
            return taken

        return branches_at

    return TreeSum(
        parents,
        branches,
        players[splits[:, FEATURE]],
        weights,
        np.arange(len(parents)),
        values * unit,
        first_outputs=np.arange(n_trees) * width % len(model.base),
        constant=model.base * unit,
        scale="logarithm" if model.is_logarithmic else "score",
        route=route,
    )


@kernel
def _take_branches(splits: Array, asks: Array, bins: Array, n_rows: int, taken: Array) -> None:
    for node in range(len(splits)):
        if asks[node]:
            find_leaves(splits[node : node + 1], bins, 0, n_rows, taken[node])
