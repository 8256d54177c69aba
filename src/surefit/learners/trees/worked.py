"""The candidate splits of a node, with the figures that a student would work out for each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from surefit.core.errors import unknown_name
from surefit.learners.trees.descent import BLEND
from surefit.learners.trees.fit import grow_tree
from surefit.learners.trees.model import TreeModel, count_features
from surefit.learners.trees.rules import branch_conditions
from surefit.learners.trees.settings import TreeClassifierSettings, TreeSettings
from surefit.learners.trees.wording import Condition, Wording
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.features import Features

_FOR_CLASSES = (
    "entropy",
    "gini",
    "information_gain",
    "gini_gain",
    "split_information",
    "gain_ratio",
)
_FOR_AMOUNTS = ("variance", "variance_reduction")


def candidate_splits(
    data: Dataset, settings: TreeSettings, column: str | None, run: Run
) -> pl.DataFrame:
    """The node whose rows are `data`, then each feature's best split, or all splits of `column`."""
    wording, features = Wording(data.features.schema, is_brief=True), data.features
    names = [wording.name(feature) for feature in range(count_features(features))]
    if column is not None and column not in names:
        raise unknown_name("column", column, names)
    tallies = _Tallies(data)
    stump_settings = _for_one_split(settings)
    records = [(None, "no split", *tallies.figures(tallies.by_branch(np.zeros(data.n_rows, int))))]
    for feature, alone in _each_alone(features, [column in (None, name) for name in names]):
        stump = grow_tree(replace(data, features=alone), stump_settings, run)
        if stump.n_nodes == 1:
            continue
        if column is None or len(alone.codes):
            sums = tallies.by_branch(_branches(stump, alone, run))
            splits: Any = [(branch_conditions(stump, 0), sums)]
        else:
            splits = _every_threshold(stump, alone.numbers[:, 0], tallies)
        for conditions, branches in splits:
            text = " | ".join(wording.condition(feature, condition) for condition in conditions)
            records.append((names[feature], text, *tallies.figures(branches)))
    schema: Any = {"column": pl.String, "split": pl.String}
    schema["counts"] = pl.List(pl.List(pl.Float64) if data.n_classes else pl.Float64)
    schema |= dict.fromkeys(_FOR_CLASSES if data.n_classes else _FOR_AMOUNTS, pl.Float64)
    return pl.DataFrame(records, schema, orient="row")


def _for_one_split(settings: TreeSettings) -> Any:
    if not isinstance(settings, TreeClassifierSettings):
        return TreeSettings(max_depth=1, min_samples_leaf=settings.min_samples_leaf)
    return TreeClassifierSettings(
        settings.algorithm,
        criterion=settings.criterion,
        max_depth=1,
        min_samples_leaf=settings.min_samples_leaf,
    )


def _each_alone(features: Features, is_wanted: list[bool]) -> Iterator[tuple[int, Features]]:
    """The wanted features, each as a table of its own."""
    n_numbers, n_dense = features.numbers.shape[1], features.numbers.shape[1] + len(features.codes)
    empty = replace(
        features, numbers=features.numbers[:, :0], codes=features.codes[:0], sparse=None
    )
    sparse = features.sparse.tocsc() if features.n_sparse else None
    for feature in np.flatnonzero(is_wanted).tolist():
        if feature < n_numbers:
            yield feature, replace(empty, numbers=features.numbers[:, [feature]].astype(np.float64))
        elif feature < n_dense:
            yield feature, replace(empty, codes=features.codes[[feature - n_numbers]])
        elif sparse is not None and (own := sparse[:, [feature - n_dense]]).nnz:
            yield feature, replace(empty, numbers=own.toarray())


def _branches(stump: TreeModel, features: Features, run: Run) -> Array:
    """Each row's branch, or -1 where C4.5 would share it out."""
    rows, nodes, shares = stump.endings(features, run)
    branches = np.full(features.n_rows, -1)
    branches[rows[shares == 1]] = nodes[shares == 1] - 1
    return branches


def _every_threshold(
    stump: TreeModel, values: Array, tallies: "_Tallies"
) -> Iterator[tuple[list[Condition], Array]]:
    """Missing values stay on the side that the best threshold gives them."""
    is_known = ~np.isnan(values)
    distinct, ranks = np.unique(values[is_known], return_inverse=True)
    groups = np.full(len(values), len(distinct))
    groups[is_known] = ranks
    by_value = tallies.by_branch(groups, len(distinct) + 1)
    known, missing = by_value[:-1].sum(axis=0), by_value[-1] * (stump.defaults[0] != BLEND)
    margins = distinct[1:] / 2 - distinct[:-1] / 2
    left, right = branch_conditions(stump, 0)
    for low, margin, below in zip(distinct, margins, by_value.cumsum(axis=0), strict=False):
        sides = np.array([below, known - below])
        sides[max(0, stump.defaults[0])] += missing
        bound = float(low + margin), float(margin)
        yield [left._replace(high=bound), right._replace(low=bound)], sides


class _Tallies:
    """Sums by branch: each class's weight or, for amounts, the weight and the deviation."""

    def __init__(self, data: Dataset) -> None:
        self._data, self._weight = data, data.weights.sum()
        self._deviations = data.target - np.average(data.target, weights=data.weights)
        self._variance = np.average(self._deviations**2, weights=data.weights)

    def by_branch(self, branches: Array, n_branches: int = 0) -> Array:
        data, placed = self._data, branches >= 0
        branches, weights = branches[placed], data.weights[placed]
        n_branches = n_branches or branches.max() + 1
        if not data.n_classes:
            amounts = weights, weights * self._deviations[placed]
            return np.column_stack([np.bincount(branches, each, n_branches) for each in amounts])
        cells = branches * data.n_classes + data.target[placed]
        return np.bincount(cells, weights, n_branches * data.n_classes).reshape(n_branches, -1)

    def figures(self, sums: Array) -> tuple[Any, ...]:
        if not self._data.n_classes:
            reduction = (sums[:, 1] ** 2 / sums[:, 0]).sum() / self._weight * (len(sums) > 1)
            return sums[:, 0].tolist(), max(0, self._variance - reduction), reduction
        sizes, together = sums.sum(axis=1), sums.sum(axis=0)
        entropy, gini = (np.average(of(sums), weights=sizes) for of in (_entropy, _gini))
        # Rows with a missing value, where C4.5 leaves them out, scale the gain down.
        known = sizes.sum() / self._weight
        gain, gini_gain = known * (_entropy(together) - entropy), known * (_gini(together) - gini)
        information = _entropy(np.append(sizes, max(0, self._weight - sizes.sum())))
        ratio = gain / information if len(sums) > 1 else None
        return sums.tolist(), entropy, gini, gain, gini_gain, information, ratio


def _entropy(counts: Array) -> Any:
    shares = counts.clip(0) / counts.sum(axis=-1, keepdims=True)
    return special.entr(shares).sum(axis=-1) / np.log(2)


def _gini(counts: Array) -> Any:
    return 1 - np.square(counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1)
