"""Any two-class classifier as a classifier of many."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if

from surefit.estimators.base import MarginClassifier
from surefit.estimators.partitions import lazy_on_dask
from surefit.estimators.wrapping import Copies, Lesson, Wrapper
from surefit.learners.model import log_odds
from surefit.learners.multiclass import Reduction
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run


class _Duels(Wrapper, MarginClassifier):
    _in_pairs: ClassVar[bool]
    model_: Copies
    reduction_: Reduction

    @property
    def estimators_(self) -> list[Any]:
        """The fitted copies. Each tells 1, its class or the second of its pair, from 0."""
        return list(self.model_.estimators)

    def _teach(self, lesson: Lesson, learned: dict[str, Any], run: Run) -> Copies:
        rows = lesson.rows
        classes = lesson.target[rows]
        reduction = Reduction.of(classes, lesson.n_classes, in_pairs=self._in_pairs)

        def fit_duel(number: int) -> Copies:
            members, signs = reduction.duel(number, classes)
            return self._fit_copy(lesson, rows[members], (signs > 0).astype(np.int64), run)

        copies = run.map(fit_duel, range(reduction.n_duels))
        learned["reduction_"] = reduction
        estimators = tuple(each.estimators[0] for each in copies)
        return Copies(estimators, tuple(each.columns[0] for each in copies))

    def _margins(self, X: Any, *, as_given: bool) -> Array:
        table = self._fitted_table(X)

        def margin(number: int) -> Array:
            return self.model_.evidence(number, table, as_given=as_given)

        # Handing a few rows to threads would take longer than scoring them.
        run = Run.on(self.n_jobs if table.shape[0] > 1000 else 1)
        return np.hstack(run.map(margin, range(len(self.model_.estimators))))

    def _scores(self, X: Any) -> Array:
        margins = self._margins(X, as_given=True)
        return self.reduction_.scores(margins)

    def _evidence(self, X: Any) -> Array:
        margins = self._margins(X, as_given=False)
        return self.reduction_.evidence(margins)


def _has_probabilities(wrapper: Wrapper) -> bool:
    return hasattr(wrapper.estimator, "predict_proba")


class OneVsRestClassifier(_Duels):
    """A copy of a classifier for each class against the rest. The most confident one wins."""

    _in_pairs = False

    def _scores(self, X: Any) -> Array:
        # Each copy may map its margins to probabilities in its own way, and `predict` must agree.
        return log_odds(self.predict_proba(X)) if _has_probabilities(self) else super()._scores(X)

    @available_if(_has_probabilities)
    @lazy_on_dask
    def predict_proba(self, X: Any) -> Array:
        """Each copy's probability for its class, scaled to sum to 1."""
        table, chances = self._fitted_table(X), []
        for number, fitted in enumerate(self.model_.estimators):
            chances.append(fitted.predict_proba(self.model_.view(number, table)))
        shares = np.zeros((table.shape[0], len(self.classes_)))
        found = chances[0] if len(chances) == 1 else np.column_stack([c[:, 1] for c in chances])
        shares[:, self.reduction_.present] = np.maximum(found, np.finfo(float).tiny)
        return shares / shares.sum(axis=1, keepdims=True)


class OneVsOneClassifier(_Duels):
    """A copy of a classifier for each pair of classes. They vote, and confidence breaks ties."""

    _in_pairs = True
