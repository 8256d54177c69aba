"""Single decision trees, and the ways to read one."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from surefit.core.errors import InputError
from surefit.core.settings import check_settings
from surefit.estimators.base import Classifier, Estimator, Regressor
from surefit.estimators.partitions import computed
from surefit.explain.players import column_shares
from surefit.learners.trees.fit import class_weighted, fit_pruned_tree, pruning_path
from surefit.learners.trees.model import TreeModel
from surefit.learners.trees.pruning import PruningPath
from surefit.learners.trees.rules import RuleList, tree_rules
from surefit.learners.trees.settings import TreeClassifierSettings, TreeSettings
from surefit.learners.trees.worked import candidate_splits
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table import frames
from surefit.table.dataset import Dataset


class _VotingClassifier(Classifier):
    def predict(self, X: Any) -> Array:
        """The most likely class of each row."""
        shares = self.predict_proba(X)
        return self.classes_.take(shares.argmax(axis=1))


class _Tree(Estimator):
    model_: TreeModel
    ccp_alpha_: float

    def _learn(self, data: Dataset, learned: dict[str, Any], run: Run) -> TreeModel:
        settings: Any = self
        tree, learned["ccp_alpha_"] = fit_pruned_tree(data, settings, run)
        return tree

    @property
    def _labels(self) -> list[Any]:
        return getattr(self, "classes_", np.empty(0)).tolist()

    @property
    def _tree(self) -> TreeModel:
        check_is_fitted(self)
        return self.model_

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(self._tree.depths.max())

    def get_n_leaves(self) -> int:
        return self._tree.n_nodes - len(self._tree.splits)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in impurity, which favours columns of many values."""
        tree = self._tree
        gains = (tree.costs - tree.over_children(tree.costs))[tree.splits].clip(0)
        return column_shares(self.schema_, np.bincount(tree.features[tree.splits], gains))

    def rules(self) -> RuleList:
        """An if-then rule for each leaf, with its support and its purity or spread."""
        return tree_rules(self._tree, self.schema_, self._labels)

    def plot(self, max_depth: int | None = None) -> Any:
        """The tree as a Plotly figure, down to `max_depth` or as far as 64 lines allow."""
        from surefit.figures.trees import tree_figure

        return tree_figure(self._tree, self.schema_, self._labels, max_depth)

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix (rows, nodes) with 1 for each node on a row's way from the root.

        Where C4.5 shares a row out among branches, the entries are its shares.
        """
        return self._tree.paths(self._features(X), self._start_run())

    def apply(self, X: Any) -> Array:
        """The node at which each row, or the largest share of it, ends: the `node` of its rule."""
        rows, nodes, shares = self._tree.endings(self._features(X), self._start_run())
        order = np.lexsort([-shares, rows])
        return np.asarray(nodes[order][np.unique(rows, return_index=True)[1]])

    def candidate_splits(
        self, X: Any, y: Any, sample_weight: Any = None, *, node: int = 0, column: str | None = None
    ) -> pl.DataFrame:
        """A table of the splits on offer to the rows of (X, y) that reach `node`.

        Its first line is the node itself. Then comes each column's best split, or every threshold
        of one `column`. The impurities are those after the split, averaged over its branches.
        """
        tree, run = self._tree, self._start_run()
        settings: Any = self
        if not 0 <= node < tree.n_nodes:
            raise InputError(f"There is no node {node}. They are numbered 0 to {tree.n_nodes - 1}.")
        X, y, sample_weight = computed(X, y, sample_weight)
        table, classes = frames.as_table(X), vars(self).get("classes_")
        data, _ = self._dataset(self.schema_, table, y, sample_weight, None, None, classes)
        data = class_weighted(data, self)
        reaching = tree.paths(data.features, run)[:, [node]].tocoo()
        if not reaching.nnz:
            raise InputError(f"No row of X reaches node {node}.")
        data = data.take(reaching.row)
        data = replace(data, weights=data.weights * reaching.data)
        return candidate_splits(data, settings, column, run)

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> PruningPath:
        """Every `ccp_alpha` at which the tree of (X, y) shrinks, and what is then left of it."""
        settings: Any = self
        check_settings(self)
        X, y, sample_weight = computed(X, y, sample_weight)
        table = frames.as_table(X)
        data, _ = self._dataset(self._schema(table), table, y, sample_weight, None, None)
        return pruning_path(data, settings, self._start_run())


class DecisionTreeClassifier(_Tree, _VotingClassifier, TreeClassifierSettings):
    """One tree for classes, by CART, ID3 or C4.5, that tries every threshold."""


class DecisionTreeRegressor(_Tree, Regressor, TreeSettings):
    """One tree for amounts, whose splits reduce the variance most and whose leaves give means."""
