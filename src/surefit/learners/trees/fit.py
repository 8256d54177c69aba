"""From a dataset to a pruned tree."""

from dataclasses import replace

import numpy as np

from surefit.core.errors import InputError
from surefit.core.losses import class_shares
from surefit.core.settings import Settings
from surefit.learners.trees import pruning
from surefit.learners.trees.frequencies import unit_of
from surefit.learners.trees.growing.cells import Values, sorted_cells, values_at
from surefit.learners.trees.growing.growth import grow
from surefit.learners.trees.growing.workspace import (
    C45,
    CART,
    ENTROPY,
    GINI,
    ID3,
    VARIANCE,
    Rules,
    new_workspace,
    with_room,
)
from surefit.learners.trees.model import TreeModel, count_features
from surefit.learners.trees.settings import TreeClassifierSettings, TreeSettings
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset, holdout
from surefit.table.features import Features

_ALGORITHMS = {"cart": CART, "id3": ID3, "c4.5": C45}
_N_FOLDS = 5
_REFERENCE_LEAVES, _REFERENCE_DEPTH, _REFERENCE_CELLS = 8, 4, 2_000_000


def class_weighted(data: Dataset, settings: Settings) -> Dataset:
    return data.with_class_weights(getattr(settings, "class_weight", None))


def fit_tree(data: Dataset, settings: TreeSettings, run: Run) -> TreeModel:
    return fit_pruned_tree(data, settings, run)[0]


def fit_pruned_tree(data: Dataset, settings: TreeSettings, run: Run) -> tuple[TreeModel, float]:
    """The tree, and the cost-complexity alpha that it was pruned with."""
    data = class_weighted(data, settings)
    tree, alpha = _grown_and_pruned(data, settings, run), settings.ccp_alpha
    if alpha:
        ends, path = pruning.weakest_links(tree, run)
        if alpha == "cv":
            alpha = _cross_validated_alpha(data, settings, path.ccp_alphas, run)
        tree = tree.cut(ends <= alpha) if alpha else tree
    return tree, float(alpha)


def pruning_path(data: Dataset, settings: TreeSettings, run: Run) -> pruning.PruningPath:
    tree = _grown_and_pruned(class_weighted(data, settings), settings, run)
    return pruning.weakest_links(tree, run)[1]


def fit_reference_tree(data: Dataset, run: Run) -> TreeModel:
    """A tree small enough to read at a glance, with only the splits that the data pays for."""
    width = max(1, data.features.numbers.shape[1] + len(data.features.codes))
    data = data.take(data.rule.sample(data.n_rows, max(20_000, _REFERENCE_CELLS // width)))
    settings = (TreeClassifierSettings if data.n_classes else TreeSettings)(
        max_leaf_nodes=_REFERENCE_LEAVES,
        max_depth=_REFERENCE_DEPTH,
        min_samples_leaf=max(min(5, data.n_rows // 10), data.n_rows // 200, 1),
        pruning="mdl",
    )
    return fit_tree(data, settings, run)


def _cross_validated_alpha(data: Dataset, settings: TreeSettings, path: Array, run: Run) -> float:
    """Each subtree on the path stands for the geometric middle of its range of alphas."""
    alphas = np.unique(np.append(np.sqrt(path[:-1]) * np.sqrt(path[1:]), path[-1]))

    def losses(split: tuple[Array, Array]) -> Array:
        tree = _grown_and_pruned(data.take(split[0]), settings, run)
        return pruning.loss_by_alpha(tree, data.take(split[1]), alphas, run)

    folds = data.rule.require_folds(data.strata, _N_FOLDS)
    memory = 4 * data.features.numbers.nbytes
    total = sum(run.map(losses, folds, bytes_each=memory), np.zeros(len(alphas)))
    # Of equal losses, the smallest tree's.
    return float(alphas[np.flatnonzero(total <= total.min() + 1e-9 * abs(total.min()))[-1]])


def _grown_and_pruned(data: Dataset, settings: TreeSettings, run: Run) -> TreeModel:
    """The tree after every kind of pruning but cost-complexity."""
    method = settings.pruning
    if method == "auto":
        method = "error_based" if getattr(settings, "algorithm", "") == "c4.5" else None
    if method == "reduced_error":
        split = holdout(data, run, settings.validation_fraction)
        if split is None:
            raise InputError("Reduced-error pruning needs more than one sample, group or time.")
        return pruning.by_reduced_error(grow_tree(split[0], settings, run), split[1], run)
    if method == "error_based" and not isinstance(settings, TreeClassifierSettings):
        raise InputError("pruning='error_based' is for classes. Try 'mdl' or 'reduced_error'.")
    tree = grow_tree(data, settings, run)
    if method == "mdl":
        return pruning.by_description_length(tree, count_features(data.features))
    if method == "error_based" and isinstance(settings, TreeClassifierSettings):
        return pruning.by_error_estimates(tree, settings.confidence)
    return tree


def grow_tree(data: Dataset, settings: TreeSettings, run: Run) -> TreeModel:
    unit = 1.0 if data.n_classes else unit_of(data.target)
    weights = data.weights / unit_of(data.weights)
    rules = _rules(data, settings, unit)
    cells, values = sorted_cells(data.features, run)
    work = new_workspace(cells, values, data.target / unit, weights / weights.mean(), rules)
    while grow(work, rules):
        run.check()
        work = work._replace(sapling=with_room(work.sapling))
    nodes, averages, routes = work.sapling.grown()
    # The cells are most of the memory, and the model needs room for its own copy of the nodes.
    del cells, work
    tree = _as_model(nodes, averages, routes, unit, *_thresholds(nodes, data.features, values))
    if not settings.smoothing:
        return tree
    root = class_shares(data.target, weights, data.n_classes) if data.n_classes else None
    return _smoothed(tree, settings.smoothing, root)


def _smoothed(tree: TreeModel, n_rows: float, root: Array | None) -> TreeModel:
    """Each node's prediction drawn toward its parent's, as if by `n_rows` more rows."""
    predicted, trust = tree.predicted.copy(), tree.weights / (tree.weights + n_rows)
    if root is not None:
        predicted[0] = root
    for nodes in tree.generations:
        inherited = predicted[tree.parents[nodes]]
        predicted[nodes] = inherited + trust[nodes, None] * (predicted[nodes] - inherited)
    return replace(tree, predicted=predicted)


def _rules(data: Dataset, settings: TreeSettings, unit: float) -> Rules:
    algorithm = _ALGORITHMS[getattr(settings, "algorithm", "cart")]
    criterion = getattr(settings, "criterion", None)
    if algorithm != CART and criterion == "gini":
        raise InputError("ID3 and C4.5 use entropy. Leave criterion out, or use algorithm='cart'.")
    uses_entropy, most = algorithm != CART or criterion == "entropy", 2**31
    leaf_rows = int(min(settings.min_samples_leaf or 1 + (algorithm == C45), most))
    leaf_weight = settings.min_weight_fraction_leaf * data.n_rows
    return Rules(
        n_classes=data.n_classes,
        algorithm=algorithm,
        measure=ENTROPY if uses_entropy else GINI if data.n_classes > 2 else VARIANCE,
        max_depth=int(min(settings.max_depth or most, most)),
        min_split_rows=int(min(settings.min_samples_split, most)),
        min_leaf_rows=leaf_rows,
        # C4.5's rows may be fractions, so counting them alone would not stop its tree from growing.
        min_leaf_weight=float(max(leaf_weight, leaf_rows * (algorithm == C45))),
        max_leaves=int(min(settings.max_leaf_nodes or most, most)),
        is_best_first=settings.max_leaf_nodes is not None,
        least_gain=float(settings.min_impurity_decrease) / unit / unit * data.n_rows,
    )


def _thresholds(nodes: Array, features: Features, values: Values) -> tuple[Array, Array]:
    """Each node's threshold, midway between two values, and its margin. Without one, infinity."""
    thresholds, margins = np.full(len(nodes), np.inf), np.zeros(len(nodes))
    cuts = np.flatnonzero(nodes["low_row"] != nodes["high_row"])
    low, high = (
        values_at(features, values, nodes["feature"][cuts], nodes[side][cuts])
        for side in ("low_row", "high_row")
    )
    middle = low / 2 + high / 2
    thresholds[cuts] = np.where((low <= middle) & (middle < high), middle, low)
    margins[cuts] = thresholds[cuts] - low
    return thresholds, margins


def _as_model(
    nodes: Array, averages: Array, routes: Array, unit: float, thresholds: Array, margins: Array
) -> TreeModel:
    averages = averages * unit
    with np.errstate(over="ignore"):
        impurities = nodes["impurity"] * unit * unit
    return TreeModel(
        features=nodes["feature"].copy(),
        first_children=nodes["first_child"].copy(),
        n_children=nodes["n_children"].copy(),
        defaults=nodes["default"].copy(),
        first_routes=nodes["first_route"].copy(),
        n_routes=nodes["n_routes"].copy(),
        saw_missing=nodes["saw_missing"].copy(),
        n_rows=nodes["n_rows"].copy(),
        depths=nodes["depth"].copy(),
        thresholds=thresholds,
        margins=margins,
        n_offered=nodes["n_offered"].copy(),
        weights=nodes["weight"].copy(),
        impurities=impurities,
        averages_seen=averages,
        predicted=averages,
        routes=routes.copy(),
    )
