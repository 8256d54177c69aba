"""Random forests."""

from typing import Any, Self

import numpy as np

from surefit.estimators.base import Estimator, Regressor
from surefit.estimators.trees import _VotingClassifier
from surefit.explain.players import column_shares
from surefit.learners.forest.fit import grow_forest
from surefit.learners.forest.model import ForestModel
from surefit.learners.forest.settings import ForestClassifierSettings, ForestSettings
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table import frames
from surefit.table.dataset import Dataset


class _Forest(Estimator):
    model_: ForestModel
    # Out-of-bag probabilities or amounts as columns, the rows that they are for, and their score.
    out_of_bag_: tuple[Array, Array, float] | None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None
    ) -> Self:
        super().fit(X, y, sample_weight, groups=groups, times=times)
        if self.out_of_bag_ is not None:
            predicted, rows, score = self.out_of_bag_
            if len(rows) < frames.as_table(X).shape[0]:
                # Rows without weight were set aside, so they are out of every bag.
                every_row = self.model_.averages(self._features(X), self._start_run())
                every_row[rows] = predicted
                self.out_of_bag_ = every_row, np.arange(len(every_row)), score
        return self

    def _learn(self, data: Dataset, learned: dict[str, Any], run: Run) -> ForestModel:
        settings: Any = self
        model, data, predicted = grow_forest(data, settings, run)
        learned["out_of_bag_"] = None
        if predicted is not None:
            if data.n_classes:
                score = np.average(predicted.argmax(axis=1) == data.target, weights=data.weights)
            else:
                from sklearn.metrics import r2_score

                score = r2_score(data.target, predicted[:, 0], sample_weight=data.weights)
            learned["out_of_bag_"] = predicted, data.row_numbers, float(score)
        return model

    def _out_of_bag(self) -> tuple[Array, Array, float]:
        if self.out_of_bag_ is None:
            raise AttributeError("Out-of-bag results need a fit with oob_score=True.")
        return self.out_of_bag_

    @property
    def oob_score_(self) -> float:
        """The accuracy or R² of the out-of-bag predictions."""
        return self._out_of_bag()[2]

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in impurity, which favours columns of many values."""
        return column_shares(self.schema_, self.model_.gains)


class RandomForestClassifier(_Forest, _VotingClassifier, ForestClassifierSettings):
    """The average class shares of many trees, each grown by Gini impurity on a random sample."""

    @property
    def oob_decision_function_(self) -> Array:
        """Each training row's class probabilities, from the trees that did not see it."""
        return self._out_of_bag()[0]


class RandomForestRegressor(_Forest, Regressor, ForestSettings):
    """The average of many trees, each grown by squared error on a random sample."""

    @property
    def oob_prediction_(self) -> Array:
        """Each training row's prediction, from the trees that did not see it."""
        return self._out_of_bag()[0][:, 0]
