"""A single tree as arrays by node.

Node 0 is the root. A node's children stand together, somewhere after it, so nothing here recurses.
Features are numbered: numbers, then categories, then sparse columns.
"""

from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.trees.descent import BLEND, LEAF, STAY, Endings, Links, descend, number_steps
from surefit.learners.trees.frequencies import FrequencyModel
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.features import Features


@stored
class TreeModel(FrequencyModel):
    """
    thresholds: a number goes down branch 0 if it is no larger, and otherwise down branch 1.
    margins: how far the nearest training values are from the threshold.
    routes: (code, branch) in order of code. A category's node has `n_routes` from `first_routes`.
    defaults: the way of a missing number, and of a code without a route.
    saw_missing: whether training rows with a missing value took a branch of their own choice.
    n_offered: how many splits the feature had to choose from.
    weights: of the training rows, scaled to average 1.
    averages_seen: their class shares or mean. `predicted` is the same after smoothing.
    """

    features: Array
    first_children: Array
    n_children: Array
    defaults: Array
    first_routes: Array
    n_routes: Array
    saw_missing: Array
    n_rows: Array
    depths: Array
    thresholds: Array
    margins: Array
    n_offered: Array
    weights: Array
    impurities: Array
    averages_seen: Array
    predicted: Array
    routes: Array

    def __post_init__(self) -> None:
        n_nodes, arrays = len(self.features), [getattr(self, field.name) for field in fields(self)]
        for array, dtype in zip(arrays, [np.int32] * 9 + [np.float64] * 5, strict=False):
            require_array(array, dtype, n_nodes)
        require_array(self.averages_seen, np.float64, n_nodes, None)
        require_array(self.predicted, np.float64, *self.averages_seen.shape)
        require_array(self.routes, np.int32, None, 2)
        splits = self.splits
        first, count = self.first_children[splits], self.n_children[splits].astype(np.int64)
        order = first.argsort()
        # The children of the splits tile all the nodes but the root, so each has one parent.
        is_tiled = np.array_equal(np.append(first[order], n_nodes), np.cumsum([1, *count[order]]))
        is_tree = is_tiled and (first > splits).all() and (count >= 2).all()
        require(is_tree and (self.features >= LEAF).all(), "a link is broken")
        require(self.predicted.size, "it predicts nothing")
        require_indices(self.defaults[splits] - STAY, count - STAY)
        require_indices(self.first_routes, len(self.routes) + 1)
        require_indices(self.n_routes, len(self.routes) + 1 - self.first_routes)
        n_routes = self.n_routes[splits]
        owners, routes = spread_out(self.first_routes[splits], n_routes)
        require_indices(self.routes[routes, 1], count[owners])
        depths = np.append(0, self.depths[self.parents[1:]] + 1)
        require(np.array_equal(self.depths, depths), "bad depths")

    @property
    def n_nodes(self) -> int:
        return len(self.features)

    @cached_property
    def splits(self) -> Array:
        """The nodes that are not leaves."""
        return np.flatnonzero(self.features != LEAF)

    @cached_property
    def parents(self) -> Array:
        """Each node's parent. The root has -1."""
        splits = self.splits[self.first_children[self.splits].argsort()]
        return np.append(-1, splits.repeat(self.n_children[splits]))

    @cached_property
    def generations(self) -> list[Array]:
        """The nodes of each depth below the root."""
        ends = np.cumsum(np.bincount(self.depths))
        return np.split(self.depths.argsort(kind="stable"), ends[:-1])[1:]

    def children(self, node: int) -> range:
        first = int(self.first_children[node])
        return range(first, first + int(self.n_children[node]) * (self.features[node] != LEAF))

    def over_children(self, amounts: Array) -> Array:
        """The sum of `amounts` over each node's children."""
        return np.bincount(self.parents[1:], amounts[1:], self.n_nodes)

    @property
    def costs(self) -> Array:
        """Each node's impurity, times its share of all the weight."""
        return np.asarray(self.impurities * self.weights / self.weights[0])

    def cut(self, is_cut: Array) -> "TreeModel":
        """The tree in which the nodes that are marked have become leaves."""
        is_kept = np.ones(self.n_nodes, bool)
        for nodes in self.generations:
            is_kept[nodes] = is_kept[self.parents[nodes]] & ~is_cut[self.parents[nodes]]
        kept = {field.name: getattr(self, field.name) for field in fields(self)}
        kept = {name: array[is_kept] for name, array in kept.items() if name != "routes"}
        kept["features"][is_cut[is_kept]] = LEAF
        is_split = kept["features"] != LEAF
        renumbered = np.cumsum(is_kept, dtype=np.int32) - 1
        kept["first_children"] = renumbered[kept["first_children"]] * is_split
        kept["n_children"] *= is_split
        n_routes = kept["n_routes"] = kept["n_routes"] * is_split
        kept["routes"] = self.routes[spread_out(kept["first_routes"], n_routes)[1]]
        kept["first_routes"] = np.cumsum(n_routes, dtype=np.int32) - n_routes
        return replace(self, **kept)

    @cached_property
    def links(self) -> Links:
        is_blended = (self.defaults[self.splits] == BLEND).any()
        return Links(
            steps=number_steps(self.features, self.thresholds, self.first_children, self.defaults),
            features=self.features,
            thresholds=self.thresholds,
            first_children=self.first_children,
            n_children=self.n_children,
            defaults=self.defaults,
            route_spans=np.column_stack([self.first_routes, self.first_routes + self.n_routes]),
            routes=self.routes,
            weights=self.weights,
            most_endings=self.n_nodes if is_blended else 1,
        )

    @cached_property
    def _highest_feature(self) -> int:
        return int(self.features.max())

    def endings(self, features: Features, run: Run) -> Endings:
        require(self._highest_feature < count_features(features), "its columns do not match")
        return descend(self.links, features, run)

    def averages(self, features: Features, run: Run) -> Array:
        rows, nodes, shares = self.endings(features, run)
        if len(rows) == features.n_rows:
            return self.predicted.take(nodes, axis=0)
        blend = scipy.sparse.csr_array((shares, (rows, nodes)), (features.n_rows, self.n_nodes))
        return np.asarray(blend @ self.predicted)

    def paths(self, features: Features, run: Run) -> Any:
        """CSR (rows, nodes) of the share of each row that passes through each node."""
        steps = [self.endings(features, run)]
        while len(steps[-1].rows):
            rows, nodes, shares = steps[-1]
            going = nodes > 0
            steps.append(Endings(rows[going], self.parents[nodes[going]], shares[going]))
        rows, nodes, shares = Endings.joined(steps)
        return scipy.sparse.csr_array((shares, (rows, nodes)), (features.n_rows, self.n_nodes))


def spread_out(starts: Array, counts: Array) -> tuple[Array, Array]:
    """For the ranges of `counts` numbers from `starts`: each number's range, and the number."""
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (starts - (np.cumsum(counts) - counts))[owners]


def count_features(features: Features) -> int:
    return int(features.numbers.shape[1] + len(features.codes) + features.n_sparse)
