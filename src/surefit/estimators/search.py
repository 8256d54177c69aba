"""An evolutionary search for any estimator's settings and columns."""

import itertools
import warnings
from dataclasses import field, replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if

from surefit.auto.evolution import Space, Trait, evolve
from surefit.core.errors import InputError, unknown_name
from surefit.core.settings import Count, settings
from surefit.core.splits import Split
from surefit.estimators.base import MarginClassifier
from surefit.estimators.partitions import computed, lazy_on_dask
from surefit.estimators.wrapping import Copies, CrossFitted, CrossFittingSettings, Lesson
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run, Stopped
from surefit.table import frames


@settings
class GeneticSettings(CrossFittingSettings):
    """
    param_space : dict or None, default=None
        For each parameter: a list of choices, a SciPy distribution, or a (low, high) range. A range
        of ints gives ints, and one that spans a factor of 20 is searched evenly in the logarithm.
    select_columns : bool, default=False
        Also search for the subset of columns to use.
    scoring : str, callable or None, default=None
        A scikit-learn scorer, for which higher is better. None is the estimator's `score`.
    population : int, default=12
        Configurations in each generation.
    generations : int, default=6
        The search tries at most `population` times this many configurations.
    """

    param_space: dict[str, Any] | None = None
    select_columns: bool = field(default=False, kw_only=True)
    scoring: Any = field(default=None, kw_only=True)
    population: Annotated[int, Meta(ge=3)] = field(default=12, kw_only=True)
    generations: Count = field(default=6, kw_only=True)


def _estimator_has(method: str) -> Any:
    if_available = available_if(lambda search: hasattr(search.estimator, method))
    return lambda function: if_available(lazy_on_dask(function))


class GeneticSearchCV(CrossFitted, GeneticSettings):
    """Breeds configurations by their cross-validated score, and refits the best on all rows.

    After `fit`: `best_params_`, `best_score_`, `best_estimator_`, `support_` (the columns in use)
    and `cv_results_`. The best score is a little too good, since it was chosen on the same folds.
    """

    best_params_: dict[str, Any]
    best_score_: float
    support_: Array | None
    cv_results_: dict[str, Any]

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags.required = inner.estimator_type, True
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def _read_target(self, y: Array, name: str, is_weighted: Array) -> Any:
        reader: Any = MarginClassifier if is_classifier(self.estimator) else CrossFitted
        return reader._read_target(self, y, name, is_weighted)

    @property
    def best_estimator_(self) -> Any:
        return self.estimator_

    @property
    def _copies_read_alike(self) -> bool:
        varies = self.select_columns or "kinds" in (self.param_space or {})
        return not varies and super()._copies_read_alike

    def _teach(self, lesson: Lesson, learned: dict[str, Any], run: Run) -> Copies:
        known = self.estimator.get_params()
        for name in self.param_space or {}:
            if name not in known:
                raise unknown_name("parameter", name, known)
        space = Space(self.param_space or {}, lesson.table.shape[1] if self.select_columns else 0)
        splits, scorer = self._splits(lesson), _scorer(self.estimator, self.scoring)
        failures: list[Exception] = []

        def fit(trait: Trait, rows: Array) -> tuple[Copies, Lesson]:
            table = _with_columns(lesson.table, np.array(trait.columns) if trait.columns else None)
            configured = clone(self.estimator).set_params(**trait.settings)
            narrowed = replace(lesson, table=table)
            return self._fit_copy(narrowed, rows, lesson.y[rows], run, configured), narrowed

        def loss(task: tuple[Trait, Split]) -> float:
            trait, (train, test) = task
            weighted = {"sample_weight": lesson.weights[test]} if np.ptp(lesson.weights) else {}
            try:
                copy, narrowed = fit(trait, train)
                held_out = narrowed.cut(test, copy.columns[0])
                return -float(scorer(copy.estimators[0], held_out, lesson.y[test], **weighted))
            except Stopped:
                raise
            except Exception as failure:
                failures.append(failure)
                return np.nan

        def losses_of(traits: list[Trait]) -> list[float]:
            by_fold = run.map(loss, list(itertools.product(traits, splits)))
            return np.reshape(by_fold, (len(traits), -1)).mean(axis=1).tolist()

        tried = evolve(space, losses_of, self.population, self.generations, lesson.rule.seed)
        scores = -np.array([each for _, each in tried])
        if np.isnan(scores).all():
            raise failures[0] if failures else InputError("No configuration could be scored.")
        if failures:
            message = f"{len(failures)} fits failed, such as with: {failures[0]}"
            warnings.warn(message, FitFailedWarning, stacklevel=3)
        best = tried[np.nanargmax(scores)][0]
        learned.update(
            best_params_=best.settings,
            best_score_=float(np.nanmax(scores)),
            support_=np.array(best.columns) if best.columns else None,
            cv_results_={
                "params": [trait.settings for trait, _ in tried],
                "mean_test_score": scores,
            },
        )
        return fit(best, lesson.rows)[0]

    def _explained(self) -> Any:
        explained = super()._explained()
        if self.support_ is not None and self.column_names_ is None:
            raise InputError(
                "The columns that were selected have no names to be found by. Explain "
                "best_estimator_ on X[:, support_]."
            )
        return explained

    def _used(self, X: Any) -> Any:
        table = self._fitted_table(X)
        if self.support_ is None:
            return self.model_.view(0, table)
        if self.column_names_ is not None and frames.column_names(table) is not None:
            wanted = list(itertools.compress(self.column_names_, self.support_))
            if absent := [name for name in wanted if name not in table.columns]:
                raise unknown_name("column", absent[0], table.columns)
            return table[wanted]
        if table.shape[1] != self.width_:
            raise InputError(f"X has {table.shape[1]} features, but {self.width_} were fitted.")
        return _with_columns(table, self.support_)

    def predict(self, X: Any) -> Array:
        table = self._used(X)
        return np.asarray(self.estimator_.predict(table))

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        table = self._used(X)
        return np.asarray(self.estimator_.predict_proba(table))

    @_estimator_has("decision_function")
    def decision_function(self, X: Any) -> Array:
        table = self._used(X)
        return np.asarray(self.estimator_.decision_function(table))

    def score(self, X: Any, y: Any) -> float:
        """By `scoring`, as in the search."""
        X, y = computed(X, y)
        table = self._used(X)
        return float(_scorer(self.estimator_, self.scoring)(self.estimator_, table, y))


def _with_columns(table: Any, is_used: Array | None) -> Any:
    return table if is_used is None else _safe_indexing(table, np.flatnonzero(is_used), axis=1)


def _scorer(estimator: Any, scoring: Any) -> Any:
    # Loading any model imports this module, and few of them need the metrics.
    from sklearn.metrics import check_scoring

    return check_scoring(estimator, scoring)
