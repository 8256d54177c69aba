"""What all wrappers share: fitting copies of any estimator on rows of the user's own table."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
import scipy.sparse
from msgspec import Meta
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from surefit.core.errors import InputError, InputTypeError
from surefit.core.settings import Settings, check_settings, settings
from surefit.core.splits import Split, SplitRule
from surefit.core.stored import stored
from surefit.estimators.base import Estimator
from surefit.estimators.partitions import computed
from surefit.learners.model import log_odds
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table import frames
from surefit.table.features import Features


@settings
class WrapperSettings(Settings):
    """
    estimator : estimator
        Any scikit-learn estimator. Copies of it are fitted, on the rows of X as they were given.
    """

    estimator: Any


@stored
class Copies:
    """Fitted estimators. Under a precomputed kernel, each reads only its own `columns` of X."""

    estimators: tuple[Any, ...]
    columns: tuple[Array | None, ...]

    @property
    def _models(self) -> list[Any]:
        return [each.model_ for each in self.estimators if isinstance(each, Estimator)]

    @property
    def caveat(self) -> str:
        return next((model.caveat for model in self._models if model.caveat), "")

    @property
    def n_training_rows_held(self) -> int:
        return sum(model.n_training_rows_held for model in self._models)

    def view(self, number: int, table: Any) -> Any:
        columns = self.columns[number]
        return table if columns is None else np.asarray(table)[:, columns]

    def evidence(self, number: int, table: Any, *, as_given: bool = False) -> Array:
        """One copy's scores (rows, outputs): its margins, or else the logs of its probabilities.

        Unless they are wanted `as_given`, surefit's own estimators answer with their `evidence`,
        and `table` may then be features that have been read already.
        """
        fitted, table = self.estimators[number], self.view(number, table)
        if isinstance(fitted, Estimator) and not as_given:
            if isinstance(fitted, Wrapper):
                return fitted._evidence(table)
            features = table if isinstance(table, Features) else fitted._features(table)
            return np.asarray(fitted.model_.evidence(features, Run.on(fitted.n_jobs)))
        if hasattr(fitted, "decision_function"):
            scores = np.asarray(fitted.decision_function(table), np.float64)
            return scores[:, None] if scores.ndim == 1 else scores
        if hasattr(fitted, "predict_proba"):
            return log_odds(np.asarray(fitted.predict_proba(table), np.float64))
        votes = np.equal.outer(fitted.predict(table), fitted.classes_) * 2.0 - 1
        return votes[:, 1:] if votes.shape[1] == 2 else votes


@dataclass(frozen=True)
class Lesson:
    """What a wrapper was given. `rows` have some weight; `per_row` is passed on to each copy.

    features: the table as every copy would read it, if that is known.
    """

    table: Any
    features: Features | None
    target: Array
    weights: Array
    n_classes: int
    classes: Any
    rule: SplitRule
    per_row: dict[str, Array]

    @property
    def y(self) -> Array:
        """The target as the user's labels, or as amounts."""
        return self.classes[self.target] if self.n_classes else self.target

    @property
    def rows(self) -> Array:
        return np.flatnonzero(self.weights)

    def cut(self, rows: Array, columns: Array | None = None) -> Any:
        """These `rows` of X, which are distinct and ascending."""
        table = self.table if len(rows) == len(self.target) else _safe_indexing(self.table, rows)
        return table if columns is None else np.asarray(table)[:, columns]


class Wrapper(MetaEstimatorMixin, Estimator, WrapperSettings):
    """A subclass writes `_teach` and `_scores`, and keeps its copies in `model_`."""

    width_: int | None
    column_names_: list[str] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    @property
    def n_features_in_(self) -> int:
        if self.width_ is None:
            raise AttributeError("X had no columns.")
        return self.width_

    @property
    def feature_names_in_(self) -> Array:
        if self.column_names_ is None:
            raise AttributeError("X had no column names.")
        return np.array(self.column_names_, object)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None
    ) -> Self:
        """Fit copies of the estimator. Weights, and groups and times if it takes them, go along."""
        check_settings(self)
        if not hasattr(self.estimator, "fit") or isinstance(self.estimator, type):
            raise InputTypeError(f"estimator={self.estimator!r} is not an estimator instance.")
        if sample_weight is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            raise InputError(f"{type(self.estimator).__name__} does not take sample_weight.")
        X, y, sample_weight, groups, times = computed(X, y, sample_weight, groups, times)
        table = self._table(X)
        n_rows, *width = table.shape
        if not n_rows:
            raise InputError("X has no rows, so there is nothing to learn from.")
        target, weights, n_classes, rule, learned = self._supervision(
            table, y, sample_weight, groups, times
        )
        if get_tags(self.estimator).input_tags.pairwise and width != [n_rows]:
            raise InputError(f"A precomputed kernel must be square, but X is {table.shape}.")
        given = {"groups": rule.groups, "times": rule.times}
        given["sample_weight"] = None if sample_weight is None else weights
        per_row = {
            name: values
            for name, values in given.items()
            if values is not None and has_fit_parameter(self.estimator, name)
        }
        features = _read_by(self.estimator, table) if self._copies_read_alike else None
        classes = learned.get("classes_")
        lesson = Lesson(table, features, target, weights, n_classes, classes, rule, per_row)
        learned["model_"] = self._teach(lesson, learned, self._start_run())
        names = frames.column_names(table)
        self.__dict__.update(learned, width_=width[0] if width else None, column_names_=names)
        if self.model_.caveat:
            warnings.warn(self.model_.caveat, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def _copies_read_alike(self) -> bool:
        """Whether the columns' kinds can be decided, and the rows read, once for all copies."""
        return _is_learner(self.estimator) and not get_tags(self.estimator).input_tags.pairwise

    @abstractmethod
    def _teach(self, lesson: Lesson, learned: dict[str, Any], run: Run) -> Copies:
        """Fit the copies. `learned` holds the attributes to be set, and may be added to."""

    def _explained(self) -> Any:
        """The one surefit estimator whose explanations are this wrapper's too."""
        raise InputError(
            f"This {type(self).__name__} is not one surefit model, so it cannot explain itself. "
            "Explain the estimators inside it."
        )

    def explain(self, X: Any, reference: Any = None) -> Any:
        return self._explained().explain(X, reference)

    def importance(self, *args: Any, **options: Any) -> Any:
        return self._explained().importance(*args, **options)

    def partial_dependence(self, *args: Any, **options: Any) -> Any:
        return self._explained().partial_dependence(*args, **options)

    @property
    def schema_(self) -> Any:  # type: ignore[override]
        """How the first copy reads its columns, if it is a surefit estimator."""
        return self.model_.estimators[0].schema_

    def _evidence(self, X: Any) -> Array:
        return self._scores(X)

    def _table(self, X: Any) -> Any:
        """X in a form whose rows can be picked. One dimension passes, for pipelines on text."""
        if scipy.sparse.issparse(X):
            return X.tocsr()
        if isinstance(X, pl.Series) or frames.is_pandas(X, "Series"):
            return X
        if isinstance(X, list | tuple | np.ndarray) and len(X) and isinstance(X[0], str):
            return np.asarray(X, object)
        return frames.as_table(X)

    def _fitted_table(self, X: Any) -> Any:
        check_is_fitted(self)
        table = self._table(X)
        if self.model_.columns[0] is not None and table.shape[1:] != (self.width_,):
            raise InputError(f"X needs a column for each of the {self.width_} training rows.")
        return table

    def _fit_copy(
        self, lesson: Lesson, rows: Array, y: Array, run: Run, estimator: Any = None
    ) -> Copies:
        """A copy of `estimator`, or of the wrapped one, fitted on these rows with targets `y`."""
        copy = clone(self.estimator if estimator is None else estimator)
        columns = rows if get_tags(copy).input_tags.pairwise else None
        per_row = {name: values[rows] for name, values in lesson.per_row.items()}
        if not _is_learner(copy):
            return Copies((copy.fit(lesson.cut(rows, columns), y, **per_row),), (columns,))
        check_settings(copy)
        if (features := lesson.features) is None:
            features = _read_by(copy, lesson.cut(rows, columns))
        elif len(rows) < features.n_rows:
            features = features.take(rows)
        # Sharing the run lets Ctrl-C reach a copy on another thread, and bounds its threads.
        own = copy._start_run()
        shared = replace(run, threads=min(run.threads, own.threads), deadline=own.deadline)
        extras = (per_row.get(name) for name in ("sample_weight", "groups", "times"))
        copy._fit(*copy._dataset(features.schema, features, y, *extras), shared)
        return Copies((copy,), (columns,))


@settings
class CrossFittingSettings(WrapperSettings):
    """
    cv : int, default=5
        Folds for the held-out predictions. They follow `groups` or `times`, if `fit` is given any.
    """

    cv: Annotated[int, Meta(ge=2, le=100)] = field(default=5, kw_only=True)


class CrossFitted(Wrapper, CrossFittingSettings):
    """A wrapper that keeps one copy, and learns something more from held-out predictions."""

    @property
    def estimator_(self) -> Any:
        """The copy that was fitted on all rows."""
        return self.model_.estimators[0]

    def _explained(self) -> Any:
        check_is_fitted(self)
        if not isinstance(self.estimator_, Estimator):
            return super()._explained()
        return self.estimator_

    def _splits(self, lesson: Lesson) -> list[Split]:
        rows, target = lesson.rows, lesson.target
        folds = lesson.rule.take(rows).require_folds(target[rows], self.cv)
        splits = [Split(rows[train], rows[test]) for train, test in folds]
        splits = [each for each in splits if not lesson.n_classes or np.ptp(target[each.train])]
        if not splits:
            raise InputError("No fold has two classes to train on. Give more rows of each.")
        return splits

    def _cross_fit(
        self, lesson: Lesson, answer: Callable[[Copies, Array], Array], run: Run
    ) -> tuple[Copies, Array, Array]:
        """The copy fitted on all rows; the rows that were held out; and `answer` for those."""

        def fit_and_answer(split: Split) -> Any:
            copy = self._fit_copy(lesson, split.train, lesson.y[split.train], run)
            return answer(copy, split.test) if len(split.test) else copy

        splits = self._splits(lesson)
        final, *answers = run.map(fit_and_answer, [Split(lesson.rows, lesson.rows[:0]), *splits])
        return final, np.concatenate([split.test for split in splits]), np.concatenate(answers)


def _is_learner(estimator: Any) -> bool:
    """Whether it is one of surefit's own that wraps no other."""
    return isinstance(estimator, Estimator) and not isinstance(estimator, Wrapper)


def _read_by(learner: Estimator, table: Any) -> Features:
    check_settings(learner)
    table = frames.as_table(table)
    return learner._encode(learner._schema(table), table)
