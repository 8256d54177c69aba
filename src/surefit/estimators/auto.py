"""Estimators that compare the learners and keep the best."""

import math
import time
from dataclasses import replace
from typing import Any

from surefit.auto.checks import table_warnings
from surefit.auto.comparison import Comparison
from surefit.auto.dossier import Dossier, compile_dossier, if_time_allows
from surefit.auto.large import compare
from surefit.auto.leaderboard import Leaderboard
from surefit.auto.settings import AutoSettings
from surefit.core.settings import settings
from surefit.core.stored import stored
from surefit.decisions.conformal import Intervals, fit_intervals
from surefit.decisions.costs import (
    Decision,
    DecisionSettings,
    check_decision,
    decide,
    labels_to_act_on,
)
from surefit.estimators.base import Classifier, Estimator, Regressor
from surefit.learners.derived.floor import FlooredModel, stops_at_zero
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.background import Background, summarise
from surefit.table.dataset import Dataset
from surefit.table.target import Task, label_text, positive_class, task_of


@stored
class Roles:
    """The columns of the training table that were given a role."""

    target: str = ""
    weight: str | None = None
    group: str | None = None
    time: str | None = None


class Auto(Estimator, AutoSettings):
    keeps_numbers = False

    leaderboard_: Leaderboard
    warnings_: list[str]
    task_: Task
    n_rows_: int
    roles_: Roles
    # The keywords of `train` that made this model; empty if `fit` did.
    recipe_: dict[str, Any]
    background_: Background
    dossier_: Dossier

    def _start_run(self) -> Run:
        run = Run.on(self.n_jobs)
        return replace(run, deadline=time.monotonic() + self.time_limit) if self.time_limit else run

    def _chosen_kinds(self) -> dict[str, str] | None:
        return self.kinds

    def _fit(self, data: Dataset, learned: dict[str, Any], run: Run) -> None:
        super()._fit(data, learned | {"n_rows_": data.n_rows}, run)

    def _within_reach(self, data: Dataset, run: Run) -> Dataset:
        return data

    def _record(self, result: Comparison, learned: dict[str, Any]) -> Model:
        data = result.validation.data
        about_table = (
            if_time_allows(
                result.run.about("the checks on the table"), lambda run: table_warnings(data, run)
            )
            or []
        )
        learned.update(
            leaderboard_=result.leaderboard,
            warnings_=about_table + result.warnings,
            task_=task_of(data.n_classes),
            roles_=Roles(),
            recipe_={},
            background_=summarise(data.features, data.weights),
            dossier_=compile_dossier(result),
        )
        return result.model


@settings
class AutoClassifierSettings(AutoSettings, DecisionSettings):
    """"""


class AutoClassifier(Auto, Classifier, AutoClassifierSettings):
    """Cross-validates every learner that suits a classification, and keeps a calibrated blend.

    After `fit`, `leaderboard_` has the comparison and `warnings_` what deserves a look. With costs
    or a threshold, `decision_` has the rule and how it did on held-out rows.
    """

    positive_class_: Any
    decision_: Decision | None

    def _learn(self, data: Dataset, learned: dict[str, Any], run: Run) -> Model:
        classes = learned["classes_"]
        positive = positive_class(classes, data.target, self.positive)
        matrix = check_decision(label_text(classes), self)
        result, decision = compare(data, self, positive, run), None
        if self._decides:
            decision = decide(
                matrix, self.threshold, result.choice.outcomes, result.validation.weights
            )
        learned["positive_class_"] = classes.tolist()[positive] if len(classes) == 2 else None
        learned["decision_"] = decision
        return self._record(result, learned)

    def predict(self, X: Any) -> Array:
        """The most likely class of each row or, given costs or a threshold, the one to act on."""
        chances = self.predict_proba(X)
        return labels_to_act_on(chances, self.classes_, self.decision_)


class AutoRegressor(Auto, Regressor):
    """Cross-validates every learner that suits a regression, and keeps a blend of the best.

    After `fit`, `leaderboard_` has the comparison and `warnings_` what deserves a look.
    """

    intervals_: Intervals

    def _learn(self, data: Dataset, learned: dict[str, Any], run: Run) -> Model:
        result = compare(data, self, 1, run)
        held_out = result.validation.data.take(result.validation.scored_rows)
        predicted = result.choice.outcomes.predicted
        if stops_at_zero(data.target):
            result, predicted = result._replace(model=FlooredModel(result.model)), predicted.clip(0)
        intervals = if_time_allows(
            result.run.about("the intervals"), lambda run: fit_intervals(held_out, predicted, run)
        )
        unhurried = replace(run.isolated(), deadline=math.inf)
        learned["intervals_"] = intervals or fit_intervals(
            held_out, predicted, unhurried, vary=False
        )
        return self._record(result, learned)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """(rows, 2): ends that hold this share of true values, for rows like the training rows."""
        features, run = self._features(X), Run.on(self.n_jobs)
        predicted = self.model_.scores(features, run)[:, 0]
        return self.intervals_.around(predicted, features, coverage, run)
