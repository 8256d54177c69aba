"""What all estimators share: reading X and y, fitting a learner, and predicting with its model."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from surefit.core.errors import InputError, listed, quoted
from surefit.core.settings import Settings, check_settings
from surefit.core.splits import SplitRule
from surefit.core.stored import require
from surefit.estimators.explaining import Explaining
from surefit.estimators.partitions import (
    PREDICTING_METHODS,
    computed,
    lazy_on_dask,
    predicted_beside,
)
from surefit.learners.model import Model, best_classes
from surefit.runtime.kernel import Array
from surefit.runtime.parts import despite_losses
from surefit.runtime.pool import pool
from surefit.runtime.run import Run
from surefit.table import frames, target
from surefit.table.dataset import Dataset
from surefit.table.features import Features, encode
from surefit.table.kinds import infer_schema
from surefit.table.large.parted import LargeTable
from surefit.table.large.sampling import cells_in, most_whole_cells, sample_of
from surefit.table.schema import Schema
from surefit.table.trials import blank_table, trial_rows


class Estimator(Explaining, BaseEstimator, Settings):
    """A subclass also inherits its learner's settings, which gives it `__init__` and its docs.

    Whatever `fit` learns lives in attributes that end in "_" and hold plain data, so that the
    model file needs no code for any one estimator.
    """

    learn: ClassVar[Callable[[Dataset, Any, Run], Model]]
    takes_several_targets: ClassVar[bool] = False
    # Whether a named numeric column is learned from even if it is an ID or a constant.
    keeps_numbers: ClassVar[bool] = True

    schema_: Schema
    model_: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in PREDICTING_METHODS & vars(cls).keys():
            if inspect.isfunction(method := vars(cls)[name]):
                setattr(cls, name, lazy_on_dask(method))
        if cls.__doc__ and cls.__module__.startswith("surefit.") and cls.__module__ != __name__:
            described = (
                inspect.cleandoc(base.__doc__ or "")
                for base in cls.__mro__
                if issubclass(base, Settings) and not issubclass(base, Estimator)
            )
            cls.__doc__ = "\n".join(
                [inspect.cleandoc(cls.__doc__), "", "Parameters", "----------", *described]
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.multi_output = self.takes_several_targets
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    @property
    def n_features_in_(self) -> int:
        return self.schema_.width

    @property
    def feature_names_in_(self) -> Array:
        if not self.schema_.named:
            raise AttributeError("X had no column names.")
        return np.array([column.name for column in self.schema_.columns], object)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None
    ) -> Self:
        """Learn to predict `y` from `X`.

        X : array, sparse matrix, or pandas, polars or Dask frame
            Frames may hold strings, categories, dates, booleans and missing values.
        sample_weight : one number a row, optional
            Multiplies each row's loss.
        groups, times : one value a row, optional
            Wherever rows are held out inside the fit, a group stays together, and the held-out
            rows are later than the rest.
        """
        check_settings(self)
        run, beside = self._start_run(), [y, sample_weight, groups, times]
        if frames.is_dask(X):
            table, schema, beside, run = self._open_partitions(X, beside, run)
        else:
            table = frames.as_table(X)
            schema = self._schema(table)
        data, learned = self._dataset(schema, table, *beside)
        self._fit(self._within_reach(data, run), learned, run)
        if self.model_.caveat:
            warnings.warn(self.model_.caveat, ConvergenceWarning, stacklevel=2)
        return self

    def _start_run(self) -> Run:
        return Run.on(self.n_jobs)

    def _schema(self, table: Any) -> Schema:
        keep_numbers = self.keeps_numbers or not frames.column_names(table)
        return infer_schema(table, kinds=self._chosen_kinds(), keep_numbers=keep_numbers)

    def _chosen_kinds(self) -> dict[str, str] | None:
        return None

    def _open_partitions(
        self, X: Any, beside: list[Any], run: Run
    ) -> tuple[Any, Schema, list[Any], Run]:
        from surefit.cluster.collections import DaskTable

        table = DaskTable(X, beside, run, kinds=self._chosen_kinds())
        _require_aligned(table.index, *beside)
        return table, table.schema(keep_numbers=self.keeps_numbers), table.columns, table.run

    def _within_reach(self, data: Dataset, run: Run) -> Dataset:
        """The rows as this learner can take them: in parts, or else as many as fit in memory."""
        if data.features.parts is None or self._learns_in_parts:
            return data
        most = most_whole_cells(replace(run, workers=None))
        sample = sample_of(data, int(data.n_rows * most / max(1, cells_in(data))))
        if sample is not data:
            warnings.warn(
                f"{type(self).__name__} needs its rows in one place, so it learns from a sample "
                f"of {sample.n_rows:,} of the {data.n_rows:,}.",
                stacklevel=3,
            )
        return sample.gathered(run)

    @property
    def _learns_in_parts(self) -> bool:
        from surefit.learners.in_parts import learns_in_parts

        return learns_in_parts(getattr(type(self), "learn", None), self)

    def _fit(self, data: Dataset, learned: dict[str, Any], run: Run) -> None:
        with pool.serial_blas():
            model = despite_losses(partial(self._learn, data, learned), run)
        # Only now, so that a failed fit leaves an earlier one whole.
        self.__dict__.update(learned, schema_=data.features.schema, model_=model)

    def _learn(self, data: Dataset, learned: dict[str, Any], run: Run) -> Model:
        """Fit the model. `learned` holds the attributes to be set, and may be added to."""
        return type(self).learn(data, self, run)

    def _read_target(
        self, y: Array, name: str, is_weighted: Array
    ) -> tuple[Array, int, dict[str, Any]]:
        """The target as numbers, the number of classes, and the attributes that describe it."""
        return target.encode_amounts(y, name), 0, {"target_ndim_": y.ndim}

    def _batch(
        self, X: Any, y: Any, weights: Any, classes: Any = None
    ) -> tuple[Dataset, dict[str, Any]]:
        """The rows of a `partial_fit`, read by the schema and classes that the first call fixed."""
        check_settings(self)
        X, y, weights = computed(X, y, weights)
        table, known = frames.as_table(X), vars(self).get("classes_")
        schema = self.schema_ if "model_" in vars(self) else self._schema(table)
        if classes is not None:
            given, numbers = target.encode_classes(np.asarray(classes), "classes")
            target.require_two_classes(given, numbers, "classes")
            if known is not None and not np.array_equal(given, known):
                raise InputError(f"classes must stay as they were at first: {listed(known)}.")
            known = given
        return self._dataset(schema, table, y, weights, None, None, known)

    def _dataset(
        self,
        schema: Schema,
        table: Any,
        y: Any,
        weights: Any,
        groups: Any,
        times: Any,
        classes: Any = None,
    ) -> tuple[Dataset, dict[str, Any]]:
        numbers, weights, n_classes, rule, learned = self._supervision(
            table, y, weights, groups, times, classes
        )
        features = self._encode(schema, table)
        data = Dataset(features, numbers, weights, n_classes, rule, learned.get("classes_"))
        if features.parts is not None:
            numbers, weights, rule = data.paged((numbers, weights, rule))
            data = replace(data, target=numbers, weights=weights, rule=rule)
        return data if weights.all() else data.take(np.flatnonzero(weights)), learned

    def _supervision(
        self, table: Any, y: Any, weights: Any, groups: Any, times: Any, classes: Any = None
    ) -> tuple[Array, Array, int, SplitRule, dict[str, Any]]:
        """All that a fit reads besides X: target, weights, class count, split rule, attributes."""
        n_rows = table.shape[0]
        y, weights, groups, times = computed(y, weights, groups, times)
        _require_aligned(table, y, weights, groups, times)
        weights, name = (
            target.encode_weights(weights, n_rows),
            quoted(getattr(y, "name", "") or "y"),
        )
        y = self._as_target(y, n_rows)
        numbers, n_classes, learned = (
            self._read_target(y, name, weights > 0)
            if classes is None
            else (target.positions_among(classes, y, name), len(classes), {"classes_": classes})
        )
        seed = np.random.randint(2**31) if self.random_state is None else self.random_state  # noqa: NPY002
        rule = SplitRule(
            int(seed), target.encode_groups(groups, n_rows), target.encode_times(times, n_rows)
        )
        return numbers, weights, n_classes, rule, learned

    def _as_target(self, y: Any, n_rows: int) -> Array:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = y.to_numpy() if isinstance(y, pl.Series | pl.DataFrame) else np.asarray(y)
        if y.dtype.kind == "c":
            raise InputError("Complex data not supported.")
        if y.ndim == 2 and y.shape[1] == 1 and not self.takes_several_targets:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
            y = y[:, 0]
        if y.ndim not in (1, 1 + self.takes_several_targets):
            raise InputError(f"y should be a 1d array, but it has the shape {y.shape}.")
        if len(y) != n_rows:
            raise InputError(f"X has {n_rows:,} rows but y has {len(y):,}. They must be equal.")
        return y

    def _require_sound(self) -> None:
        """Check that the parts which a model file supplied agree, by scoring a few made-up rows."""
        check_settings(self)
        require("model_" in vars(self), "it lacks what was learned")
        if (classes := vars(self).get("classes_")) is not None:
            labels = target.label_text(classes) if classes.ndim == 1 else []
            require(len(set(labels) - {None}) == len(classes) > 1, "its classes are not distinct")
        schema = self.schema_
        require(not (schema.sparse_width and schema.columns), "it is both sparse and dense")
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            if "schema_" in vars(self):
                require(isinstance(self.model_, Model), "what it learned is no model")
                scores = self.model_.scores(trial_rows(schema), Run.on(1))
                require(scores.ndim == 2 and len(scores) == 3, "it does not score each row")
                require(self._expects_outputs(scores.shape[1]), "its outputs are miscounted")
            else:
                # A wrapper. The estimators inside it have been checked, but not how it joins them.
                names = getattr(self, "feature_names_in_", None)
                table = blank_table(schema, self.n_features_in_, names)
                require(len(self.predict(table)) == 1, "it does not score each row")

    def _expects_outputs(self, n_outputs: int) -> bool:
        return n_outputs == 1 if vars(self)["target_ndim_"] == 1 else n_outputs > 0

    def _features(self, X: Any) -> Features:
        if "model_" not in vars(self):
            check_is_fitted(self)
        return self._encode(self.schema_, frames.as_table(X))

    def _encode(self, schema: Schema, table: Any) -> Features:
        if isinstance(table, LargeTable):
            return table.features(schema)
        return encode(
            schema, table, reader=type(self).__name__, threads=Run.on(self.n_jobs).threads
        )

    def _predicted_beside(self, X: Any, y: Any, weights: Any) -> tuple[Any, Array, Any]:
        rows, predicted, y, weights = predicted_beside(self, X, y, weights)
        _require_aligned(rows, y, weights, None, None)
        return y, predicted, weights

    def _scores(self, X: Any) -> Array:
        features = self._features(X)
        return np.asarray(self.model_.scores(features, Run.on(self.n_jobs)))


def _require_aligned(table: Any, *beside: Any) -> None:
    for name, values in zip(("y", "sample_weight", "groups", "times"), beside, strict=True):
        require_same_index(table, values, name)


def require_same_index(table: Any, values: Any, name: str) -> None:
    """Rows are paired by position. Indexes that disagree mean that this is wrong."""
    if not (
        frames.is_pandas(table, "DataFrame") and frames.is_pandas(values, "Series", "DataFrame")
    ):
        return
    indexes = table.index, values.index
    if indexes[0].equals(indexes[1]) or len(indexes[0]) != len(indexes[1]):
        return
    is_reordered = set(indexes[0]) == set(indexes[1])
    # An index that was reset, as a transformer leaves it, says nothing about which row is which.
    if is_reordered or not any(np.array_equal(each, np.arange(len(each))) for each in indexes):
        fault = "the same index in different orders" if is_reordered else "different indexes"
        raise InputError(
            f"X and {name} have {fault}. Align them with "
            f"{name}.loc[X.index], or pass {name}.to_numpy() to pair rows by position."
        )


class Regressor(RegressorMixin, Estimator):
    target_ndim_: int

    def predict(self, X: Any) -> Array:
        """The predicted amount for each row."""
        scores = self._scores(X)
        return scores[:, 0] if self.target_ndim_ == 1 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the variance in `y` that the predictions explain (R²)."""
        from sklearn.metrics import r2_score

        y, predicted, weights = self._predicted_beside(X, y, sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))


class MarginClassifier(ClassifierMixin, Estimator):
    """Base of the classifiers; those that also give probabilities derive from `Classifier`."""

    classes_: Array

    def _read_target(
        self, y: Array, name: str, is_weighted: Array
    ) -> tuple[Array, int, dict[str, Any]]:
        classes, numbers = target.encode_classes(y, name)
        if classes.dtype.kind == "f":
            target.encode_amounts(y, name)
            if len(classes) > 2 and (classes != classes.round()).any():
                raise InputError("Unknown label type: continuous. Use a regressor for amounts.")
        target.require_two_classes(classes, numbers[is_weighted], name)
        return numbers, len(classes), {"classes_": classes}

    def _expects_outputs(self, n_outputs: int) -> bool:
        return n_outputs == (1 if len(self.classes_) == 2 else len(self.classes_))

    def decision_function(self, X: Any) -> Array:
        """A score for each class or, with two classes, one that is positive for the second."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """The most likely class of each row."""
        best = best_classes(self._scores(X))
        return self.classes_.take(best)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted right."""
        from sklearn.metrics import accuracy_score

        y, predicted, weights = self._predicted_beside(X, y, sample_weight)
        return float(accuracy_score(y, predicted, sample_weight=weights))


class Classifier(MarginClassifier):
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        features = self._features(X)
        return np.asarray(self.model_.probabilities(features, Run.on(self.n_jobs)))
