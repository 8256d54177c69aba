"""Probabilities for any classifier."""

from typing import Any

import numpy as np

from surefit.core.errors import InputError
from surefit.core.losses import probabilities
from surefit.core.settings import settings
from surefit.decisions.calibration import CalibratedModel, Calibration, Method, calibrate
from surefit.estimators.base import Classifier, MarginClassifier
from surefit.estimators.wrapping import Copies, CrossFitted, CrossFittingSettings, Lesson, Wrapper
from surefit.learners.model import Model
from surefit.learners.multiclass import Reduction
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.target import positions_among


@settings
class CalibrationSettings(CrossFittingSettings):
    """
    method : {"platt", "temperature", "isotonic"}, default="platt"
        Temperature rescales the scores and keeps the predicted classes. Platt's method, also
        called "sigmoid", shifts each class too. Isotonic fits any rising curve, and needs
        thousands of rows.
    """

    method: Method = "platt"


class CalibratedClassifier(CrossFitted, MarginClassifier, CalibrationSettings):
    """A classifier fitted on all rows, with probabilities learned from its out-of-fold scores."""

    model_: Copies
    calibration_: Calibration
    present_: Array

    def _teach(self, lesson: Lesson, learned: dict[str, Any], run: Run) -> Copies:
        def evidence(copy: Copies, rows: Array) -> Array:
            table = lesson.cut(rows) if lesson.features is None else lesson.features.take(rows)
            seen = positions_among(lesson.classes, np.asarray(copy.estimators[0].classes_))
            return _for_all_classes(copy.evidence(0, table), seen, lesson.n_classes)

        final, rows, scores = self._cross_fit(lesson, evidence, run)
        learned["present_"] = np.unique(lesson.target[lesson.rows])
        learned["calibration_"] = calibrate(
            scores, lesson.target[rows], lesson.weights[rows], self.method
        )
        return final

    def _explained(self) -> Any:
        inner = super()._explained()
        if not isinstance(inner.model_, Model) or len(self.present_) < len(self.classes_):
            return Wrapper._explained(self)
        explained = Classifier(n_jobs=self.n_jobs)
        explained.schema_, explained.classes_ = inner.schema_, self.classes_
        explained.model_ = CalibratedModel(inner.model_, self.calibration_)
        return explained

    def _scores(self, X: Any) -> Array:
        table = self._fitted_table(X)
        scores = _for_all_classes(self.model_.evidence(0, table), self.present_, len(self.classes_))
        return self.calibration_.scores(scores)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        return probabilities(self._scores(X))


def _for_all_classes(scores: Array, present: Array, n_classes: int) -> Array:
    """Scores from a copy that may have seen only some of the classes."""
    if (
        scores.shape[1] != (1 if len(present) == 2 else len(present))
        or not np.isfinite(scores).all()
    ):
        raise InputError("The estimator does not give a finite score for each class.")
    return Reduction(n_classes, present, len(present) == 2).evidence(scores)
