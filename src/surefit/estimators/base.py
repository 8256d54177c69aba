"""What all estimators share: fitting a learner, and predicting with its model."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from surefit.core.errors import InputError
from surefit.core.settings import Settings, check_settings
from surefit.core.stored import require
from surefit.estimators.explaining import Explaining
from surefit.estimators.partitions import PREDICTING_METHODS, lazy_on_dask
from surefit.estimators.reading import Reading
from surefit.learners.model import Model, best_classes
from surefit.runtime.kernel import Array
from surefit.runtime.parts import despite_losses
from surefit.runtime.pool import pool
from surefit.runtime.run import Run
from surefit.table import frames, target
from surefit.table.dataset import Dataset
from surefit.table.large.sampling import cells_in, most_whole_cells, sample_of
from surefit.table.trials import blank_table, trial_rows


class Estimator(Explaining, Reading, BaseEstimator, Settings):
    """A subclass also inherits its learner's settings, which gives it `__init__` and its docs.

    Whatever `fit` learns lives in attributes that end in "_" and hold plain data, so that the
    model file needs no code for any one estimator.
    """

    learn: ClassVar[Callable[[Dataset, Any, Run], Model]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in PREDICTING_METHODS & vars(cls).keys():
            if inspect.isfunction(method := vars(cls)[name]):
                setattr(cls, name, lazy_on_dask(method))
        if cls.__doc__ and cls.__module__.startswith("surefit.") and cls.__module__ != __name__:
            described = (
                inspect.cleandoc(base.__doc__ or "")
                for base in cls.__mro__
                if issubclass(base, Settings) and not issubclass(base, Reading)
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

    def _scores(self, X: Any) -> Array:
        features = self._features(X)
        return np.asarray(self.model_.scores(features, Run.on(self.n_jobs)))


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
