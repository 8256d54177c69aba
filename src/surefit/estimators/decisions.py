"""Decisions by cost, and prediction intervals, around any estimator."""

from copy import copy
from typing import Any

import numpy as np

from surefit.core.errors import InputError
from surefit.core.metrics import Outcomes
from surefit.core.settings import settings
from surefit.decisions.conformal import Intervals, fit_intervals
from surefit.decisions.costs import (
    Decision,
    DecisionSettings,
    check_decision,
    decide,
    labels_to_act_on,
)
from surefit.estimators.base import MarginClassifier, Regressor
from surefit.estimators.wrapping import Copies, CrossFitted, CrossFittingSettings, Lesson, Wrapper
from surefit.learners.model import log_odds
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table import frames, target
from surefit.table.dataset import Dataset
from surefit.table.features import encode
from surefit.table.kinds import infer_schema
from surefit.table.schema import Schema


@settings
class CostSettings(CrossFittingSettings, DecisionSettings):
    """"""


class CostSensitiveClassifier(CrossFitted, MarginClassifier, CostSettings):
    """Turns a classifier's probabilities into the action of least expected cost.

    The probabilities must be calibrated for that to be right. `decision_` has the rule, and its
    cost and error rates on held-out rows.
    """

    decision_: Decision

    @property
    def positive_class_(self) -> Any:
        """Of two classes, the one that counts as the event; otherwise None."""
        return self.classes_.tolist()[self.decision_.positive] if len(self.classes_) == 2 else None

    def _explained(self) -> Any:
        """With the same event, so that reasons are those for acting."""
        explained = copy(super()._explained())
        while isinstance(explained, Wrapper):
            explained = copy(explained._explained())
        explained.positive_class_ = self.positive_class_
        return explained

    def _teach(self, lesson: Lesson, learned: dict[str, Any], run: Run) -> Copies:
        if not hasattr(self.estimator, "predict_proba"):
            name = type(self.estimator).__name__
            raise InputError(f"{name} gives no probabilities. Wrap it in CalibratedClassifier.")
        matrix = check_decision(target.label_text(lesson.classes), self)
        positive = target.positive_class(lesson.classes, lesson.target, self.positive)
        final, rows, chances = self._cross_fit(
            lesson, lambda fitted, rows: _chances(fitted, lesson.cut(rows), lesson.classes), run
        )
        held_out = Outcomes(lesson.target[rows], chances, positive)
        matrix = matrix if self._decides else 1 - np.eye(lesson.n_classes)
        learned["decision_"] = decide(matrix, self.threshold, held_out, lesson.weights[rows])
        return final

    def predict_proba(self, X: Any) -> Array:
        """The estimator's probabilities, unchanged."""
        table = self._fitted_table(X)
        return _chances(self.model_, table, self.classes_)

    def _scores(self, X: Any) -> Array:
        return log_odds(self.predict_proba(X))

    def predict(self, X: Any) -> Array:
        """The label to act on for each row, or "review"."""
        chances = self.predict_proba(X)
        return labels_to_act_on(chances, self.classes_, self.decision_)


def _chances(copies: Copies, table: Any, classes: Array) -> Array:
    """Probabilities of all the classes, from a copy that may have seen only some."""
    fitted = copies.estimators[0]
    seen = fitted.predict_proba(copies.view(0, table))
    chances = np.zeros((len(seen), len(classes)))
    chances[:, target.positions_among(classes, np.asarray(fitted.classes_))] = seen
    return chances


class ConformalRegressor(CrossFitted, Regressor, CrossFittingSettings):
    """A regressor fitted on all rows, with intervals from its out-of-fold errors.

    Intervals are wider where errors tend to be larger. `intervals_.coverage` has the coverage that
    was measured on held-out rows. With `times`, those are later rows than were learned from.
    """

    intervals_: Intervals
    size_schema_: Schema

    def _teach(self, lesson: Lesson, learned: dict[str, Any], run: Run) -> Copies:
        final, rows, predicted = self._cross_fit(
            lesson, lambda fitted, rows: _amounts(fitted, lesson.cut(rows)), run
        )
        if (features := lesson.features) is None:
            table = _as_columns(lesson.table)
            features = encode(infer_schema(table, keep_numbers=True), table)
        data = Dataset(features, lesson.target, lesson.weights, 0, lesson.rule)
        learned["size_schema_"] = features.schema
        learned["intervals_"] = fit_intervals(data.take(rows), predicted, run)
        return final

    def _scores(self, X: Any) -> Array:
        table = self._fitted_table(X)
        return _amounts(self.model_, table)[:, None]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """(rows, 2): ends that hold this share of true values, for rows like the training rows."""
        predicted = self.predict(X)
        features = encode(self.size_schema_, _as_columns(self._table(X)))
        return self.intervals_.around(predicted, features, coverage, Run.on(self.n_jobs))


def _amounts(copies: Copies, table: Any) -> Array:
    return np.asarray(copies.estimators[0].predict(copies.view(0, table)), np.float64).reshape(-1)


def _as_columns(table: Any) -> Any:
    return frames.as_table(table if len(table.shape) == 2 else np.asarray(table)[:, None])
