"""From a dataset to a forest."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefit.core.errors import InputError
from surefit.core.losses import class_shares
from surefit.learners.forest.bag import Pool, rank_levels
from surefit.learners.forest.growth import grow, plant
from surefit.learners.forest.keys import Keyer
from surefit.learners.forest.model import ForestModel
from surefit.learners.forest.nodes import CODE, NODE_FIELDS
from surefit.learners.forest.settings import ForestSettings
from surefit.learners.forest.workspace import (
    N_CODES,
    N_ENTRIES,
    N_NODES,
    Rules,
    Workspace,
    forest_columns,
    new_workspace,
)
from surefit.learners.trees.frequencies import unit_of
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.binned import Binner, binned_view
from surefit.table.views.target_statistics import categories_behind, level_statistics

_WORKSPACE_BYTES_PER_ROW = 100


class _Tree(NamedTuple):
    nodes: Array
    right_shares: Array
    values: Array
    classes: Array
    gains: Array
    in_bag: Array | None


class Grown(NamedTuple):
    """`out_of_bag` has predictions for the rows of `data`, if they were asked for."""

    model: ForestModel
    data: Dataset
    out_of_bag: Array | None


def fit_forest(data: Dataset, settings: ForestSettings, run: Run) -> ForestModel:
    return grow_forest(data, settings, run).model


def grow_forest(data: Dataset, settings: ForestSettings, run: Run) -> Grown:
    data = data.with_class_weights(getattr(settings, "class_weight", None))
    n_draws, binned = _count_draws(data, settings), binned_view(data, run)
    keyer = Keyer.like(binned)
    statistics = [level_statistics(data, run, table.category)[1] for table in keyer.level_tables]
    columns, sparse = forest_columns(data, binned, keyer, statistics)
    seed, n_classes = data.rule.seed, data.n_classes
    unit = 1.0 if n_classes else unit_of(data.target)
    target, weights = data.target / unit, data.weights / unit_of(data.weights)
    rules = _rules(data, binned.binner, settings, weights.mean() * (n_draws or data.n_rows))
    order = np.argsort(data.target, kind="stable") if n_classes > 2 else np.arange(data.n_rows)
    pool = Pool(order.astype(np.uint32), target, weights, n_draws)
    keys = np.random.default_rng(seed).integers(2**32, size=(settings.n_estimators, 2)).tolist()
    idle: list[Workspace] = []

    def grow_tree(number: int) -> _Tree | None:
        if number and run.should_wrap_up:
            return None
        try:
            work = idle.pop()
        except IndexError:
            work = new_workspace(columns, sparse, n_classes, seed)
        (bag_key, tree_key), bag, tree = keys[number], work.bag, work.sapling
        n_rows = plant(tree, bag, pool, n_classes, bag_key)
        if len(bag.level_ranks):
            tallies = np.zeros((len(bag.level_ranks), N_CODES, 2))
            rank_levels(work.columns, bag, n_rows, n_classes, bag_key, tallies)
        while grow(work, rules, tree_key):
            run.check()
        n_nodes, n_entries = max(1, tree.counts[N_NODES]), tree.counts[N_ENTRIES]
        grown = _Tree(
            tree.nodes[: n_nodes * NODE_FIELDS].reshape(n_nodes, NODE_FIELDS).copy(),
            tree.right_shares[:n_nodes].copy(),
            tree.values[:n_entries].copy(),
            tree.classes[: n_entries * (n_classes > 2)].copy(),
            tree.gains.copy(),
            np.packbits(bag.draws > 0) if settings.oob_score else None,
        )
        idle.append(work)
        run.report(f"tree {number + 1}")
        return grown

    memory = data.n_rows * (_WORKSPACE_BYTES_PER_ROW + keyer.n_dense)
    trees = [tree for tree in run.map(grow_tree, range(len(keys)), bytes_each=memory) if tree]
    idle.clear()
    sizes = [(0, 0), *((len(tree.nodes), len(tree.values)) for tree in trees)]
    nodes = np.concatenate([tree.nodes for tree in trees])
    model = ForestModel(
        _without_unused_sparse(keyer, nodes),
        nodes=nodes,
        right_shares=np.concatenate([tree.right_shares for tree in trees]),
        starts=np.cumsum(sizes, axis=0, dtype=np.int64),
        values=np.concatenate([tree.values for tree in trees]),
        classes=np.concatenate([tree.classes for tree in trees]),
        prior=(
            class_shares(data.target, weights, n_classes)
            if n_classes
            else np.array([np.average(target, weights=weights)])
        ),
        smoothing=float(getattr(settings, "smoothing", 0)),
        unit=unit,
        gains=_gains_by_source(data, keyer, np.sum([tree.gains for tree in trees], axis=0)),
        was_cut_short=len(trees) < len(keys),
    )
    if not settings.oob_score:
        return Grown(model, data, None)
    bags = np.array([tree.in_bag for tree in trees])
    return Grown(model, data, model.vote(data.features, run, statistics, bags))


def _without_unused_sparse(keyer: Keyer, nodes: Array) -> Keyer:
    """Renumbers the `nodes`. Prediction fills a row out over every column that is kept."""
    if not len(keyer.sparse_columns):
        return keyer
    columns = nodes[:, CODE] // 4 - keyer.n_dense
    is_sparse = columns >= 0
    used, positions = np.unique(columns[is_sparse], return_inverse=True)
    nodes[is_sparse, CODE] -= 4 * (columns[is_sparse] - positions)
    return replace(keyer, sparse_columns=keyer.sparse_columns[used])


def _count_draws(data: Dataset, settings: ForestSettings) -> int:
    """The draws for each tree; 0 if it takes all rows."""
    if settings.oob_score and (data.rule.groups is not None or data.rule.times is not None):
        raise InputError(
            "Out-of-bag rows share their groups and times with rows in the bag, so their score "
            "would be too good. Set oob_score=False, and cross-validate instead."
        )
    wanted = settings.max_samples
    if not settings.bootstrap:
        if settings.oob_score or wanted is not None:
            raise InputError("oob_score and max_samples need bootstrap=True.")
        return 0
    return _count_of(1.0 if wanted is None else wanted, data.n_rows)


def _count_of(number_or_share: float, whole: int) -> int:
    is_number = isinstance(number_or_share, int | np.integer)
    return max(1, min(whole, int(number_or_share if is_number else number_or_share * whole)))


def _rules(data: Dataset, binner: Binner, settings: ForestSettings, bag_weight: float) -> Rules:
    n_features = max(1, binner.n_features)
    wanted = settings.max_features or ("sqrt" if data.n_classes else 1.0)
    if isinstance(wanted, str):
        wanted = math.isqrt(n_features) if wanted == "sqrt" else int(math.log2(n_features))
    return Rules(
        n_classes=data.n_classes,
        features_per_split=_count_of(wanted, n_features),
        max_depth=int(min(settings.max_depth or data.n_rows, data.n_rows)),
        min_split_rows=int(min(settings.min_samples_split, data.n_rows + 1)),
        min_leaf_rows=int(min(settings.min_samples_leaf, data.n_rows)),
        min_leaf_weight=float(settings.min_weight_fraction_leaf * bag_weight),
        random_thresholds=bool(settings.random_thresholds),
    )


def _gains_by_source(data: Dataset, keyer: Keyer, gains: Array) -> Array:
    """Gains by binned feature, as gains by number, category and sparse column."""
    n_numbers, n_categories = data.features.numbers.shape[1], len(data.features.codes)
    categories = categories_behind(keyer.level_tables)
    sources = [
        np.arange(n_numbers),
        n_numbers + np.array([*categories, *keyer.native_categories], np.int64),
        n_numbers + n_categories + keyer.sparse_columns,
    ]
    n_sources = n_numbers + n_categories + data.features.n_sparse
    return np.bincount(np.concatenate(sources), gains, n_sources).astype(np.float64)
