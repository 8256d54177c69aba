"""Linear, polynomial and logistic regression."""

from typing import Any, NamedTuple, get_args

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from surefit.core.errors import InputError, unknown_name
from surefit.core.settings import Settings, check_settings, settings
from surefit.estimators.base import Classifier, Estimator, MarginClassifier, Regressor
from surefit.estimators.partitions import computed
from surefit.learners.linear.least_squares import fit_least_squares, fit_penalised, penalised_path
from surefit.learners.linear.logistic import fit_logistic, logistic_path, penalties_of
from surefit.learners.linear.model import LinearModel, Penalty
from surefit.learners.linear.paths.base import Path
from surefit.learners.linear.polynomial import ExpandedModel, expand, expansion_for, fit_polynomial
from surefit.learners.linear.settings import (
    ElasticNetSettings,
    ExpansionSettings,
    LassoSettings,
    LeastSquaresSettings,
    LogisticSettings,
    PolynomialSettings,
    RidgeSettings,
)
from surefit.learners.linear.statistics.assumptions import Assumptions, check_assumptions
from surefit.learners.linear.statistics.rows import TrainingRows, training_rows
from surefit.learners.linear.statistics.sandwich import Errors, sandwich
from surefit.learners.linear.statistics.summary import Names, Summary, summarise
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.pool import pool
from surefit.runtime.run import Run
from surefit.table import frames
from surefit.table.dataset import Dataset
from surefit.table.target import label_text


class WithCoefficients(Estimator):
    """Base of the estimators whose model is a `LinearModel`."""

    @property
    def _linear(self) -> LinearModel:
        model: LinearModel = self.model_
        return model

    @property
    def _is_flat(self) -> bool:
        return getattr(self, "target_ndim_", 2) == 1

    @property
    def coef_(self) -> Array:
        """A coefficient for each of `terms_`, in the user's units."""
        return self._linear.coefficients[0] if self._is_flat else self._linear.coefficients

    @property
    def intercept_(self) -> Any:
        return float(self._linear.intercepts[0]) if self._is_flat else self._linear.intercepts

    @property
    def terms_(self) -> list[str]:
        """The terms' names: numeric columns, and the levels, flags and words made from the rest."""
        return self._names().terms

    def _names(self) -> Names:
        classes = label_text(self.classes_) if hasattr(self, "classes_") else ()
        return Names.of(self._linear, self.schema_, classes)


class _Linear(WithCoefficients):
    @property
    def aliased_(self) -> list[str]:
        """The terms that add nothing to those before them. Only unpenalised fits have any."""
        names = self.terms_
        return [names[term] for term in self._linear.aliased]

    @property
    def n_iter_(self) -> int:
        return self._linear.n_steps

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        errors: Errors | None = None,
        groups: Any = None,
        level: float = 0.95,
    ) -> Summary:
        """The coefficients and, without a penalty, their errors, tests and intervals.

        X, y, sample_weight : as given to `fit`, optional
            The model holds no rows, so all errors but the classical ones need them again.
        errors : {"classical", "robust", "clustered", "HC0", "HC1", "HC2", "HC3"}, optional
            "clustered" if `groups` are given, else "classical". "robust" allows for unequal
            variances: it is HC1 for least squares and HC0 for logistic regression.
        groups : one value a row, optional
            Rows of one group may err together.
        level : float, default=0.95
            The coverage of the intervals.
        """
        check_is_fitted(self)
        errors = errors or ("classical" if groups is None else "clustered")
        if errors not in get_args(Errors):
            raise unknown_name("kind of errors", errors, get_args(Errors))
        if groups is not None and errors != "clustered":
            raise InputError(f'groups are for errors="clustered", not {errors!r}.')
        robust = None
        if errors != "classical":
            rows = self._training_rows(f"{errors} errors", X, y, sample_weight, groups, None)
            robust = sandwich(rows, errors, self._start_run())
        return summarise(self._linear, self._names(), robust, level)

    def _training_rows(self, purpose: str, X: Any, y: Any, *per_row: Any) -> TrainingRows:
        model = self._linear
        if model.inference is None:
            why = "It has a penalty." if model.penalty else model.warning or " ".join(model.remarks)
            raise InputError(f"This fit has no {purpose}. {why}")
        if X is None or y is None:
            raise InputError(f"For {purpose}, pass the X and y that the model was fitted on.")
        X, y, *beside = computed(X, y, *per_row)
        data = self._dataset(self.schema_, frames.as_table(X), y, *beside)[0]
        if isinstance(self.model_, ExpandedModel):
            data = expand(data, self.model_.expansion)
        return training_rows(model, data, self._start_run())


class ResidualDiagnostics(Assumptions):
    def plot(self, kind: Any = "residuals") -> Any:
        """A Plotly figure: "residuals" against fitted, "qq", "scale_location" or "leverage"."""
        from surefit.figures.residuals import residual_figure

        return residual_figure(self.rows, kind)


class _Ordinary(_Linear, Regressor):
    takes_several_targets = True

    @property
    def loss_curve_(self) -> Array:
        """The mean squared error after each pass of "gd" or "sgd"."""
        if self._linear.loss_history is None:
            raise AttributeError('Only solver="gd" and "sgd" have a loss curve.')
        return self._linear.loss_history

    def diagnostics(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        times: Any = None,
        target: int = 0,
        alpha: float = 0.05,
    ) -> ResidualDiagnostics:
        """Check each assumption of least squares on the rows that were fitted.

        times : one value a row, optional
            The order in which to look for autocorrelation, if it is not that of the rows.
        target : int, default=0
            Which of several targets to examine.
        alpha : float, default=0.05
            A test fails when its p-value is below this.
        """
        check_is_fitted(self)
        rows = self._training_rows("diagnostics", X, y, sample_weight, None, times)
        if target not in range(n_targets := rows.fitted.shape[1]):
            raise InputError(f"target={target!r} is not valid: give a position below {n_targets}.")
        found = check_assumptions(rows, self.terms_, target, alpha, self._start_run())
        return ResidualDiagnostics(**vars(found))


class PenaltyPath(NamedTuple):
    """`coefficients` and `intercepts` are `coef_` and `intercept_` for each of the `penalties`."""

    penalties: Array
    coefficients: Array
    intercepts: Array
    terms: list[str]


class _Penalised(_Linear):
    @property
    def _penalty(self) -> Penalty | None:
        return self._linear.penalty

    @property
    def cv_results_(self) -> dict[str, Array]:
        """The penalties that were tried, and their held-out mean squared error or log loss."""
        penalty = self._penalty
        if penalty is None or penalty.tried is None or penalty.losses is None:
            raise AttributeError("The penalty was given, not chosen by cross-validation.")
        return {penalty.name: penalty.tried, "loss": penalty.losses}

    def path(self, X: Any, y: Any, sample_weight: Any = None) -> PenaltyPath:
        """Fit every penalty from strong to weak: those of a list in the settings, or else a grid.

        The estimator itself is left as it was.
        """
        check_settings(self)
        X, y, sample_weight = computed(X, y, sample_weight)
        table = frames.as_table(X)
        data, learned = self._dataset(self._schema(table), table, y, sample_weight, None, None)
        with pool.serial_blas():
            path, penalties, values = self._trace(data, self._start_run())
        values = values[:, 0] if learned.get("target_ndim_") == 1 else values
        names = path.problem.encoder.term_names(data.features.schema)
        return PenaltyPath(penalties, values[..., 1:], values[..., 0], names)

    def _trace(self: Any, data: Dataset, run: Run) -> tuple[Path, Array, Array]:
        path = penalised_path(data, self, run)
        return path, *path.trace(self.alpha if np.ndim(self.alpha) else "cv")


class _PenalisedRegressor(_Penalised, Regressor):
    learn = fit_penalised

    @property
    def alpha_(self) -> float:
        """The penalty in use."""
        return self._penalty.value if self._penalty else 0.0


class LinearRegression(_Ordinary, LeastSquaresSettings):
    """Ordinary least squares, for one target or several, with `summary` and `diagnostics`."""

    learn = fit_least_squares


class PolynomialRegression(_Ordinary, PolynomialSettings):
    """Least squares on the numeric columns' powers and products, as well as the columns."""

    learn = fit_polynomial

    @property
    def _linear(self) -> LinearModel:
        model: LinearModel = self.model_.inner
        return model

    def _names(self) -> Names:
        expansion = self.model_.expansion
        names = Names.of(self._linear, expansion.schema)
        return names._replace(terms=expansion.names) if self.schema_.sparse_width else names


class Ridge(_PenalisedRegressor, RidgeSettings):
    """Least squares with a penalty on the squared coefficients."""

    takes_several_targets = True


class Lasso(_PenalisedRegressor, LassoSettings):
    """Least squares with a penalty on the absolute coefficients, which sets some to zero."""


class ElasticNet(_PenalisedRegressor, ElasticNetSettings):
    """Least squares with a blend of the lasso's and the ridge penalty."""


class LogisticRegression(_Penalised, Classifier, LogisticSettings):
    """Logistic regression; multinomial when there are more than two classes."""

    learn = fit_logistic

    @property
    def C_(self) -> float:
        """The C in use."""
        return self._penalty.value if self._penalty else np.inf

    def _trace(self, data: Dataset, run: Run) -> tuple[Path, Array, Array]:
        path = logistic_path(data, self, run)
        penalties, values = path.trace(penalties_of(self) if np.ndim(self.C) else "cv")
        return path, 1 / penalties, values


@settings
class _WrappedSettings(Settings):
    """
    estimator : a surefit classifier or None, default=None
        What learns from the terms. None means `LogisticRegression()`.
    """

    estimator: Any = None


@settings
class _PolynomialClassifierSettings(ExpansionSettings, _WrappedSettings):
    """ """


class PolynomialClassifier(Classifier, _PolynomialClassifierSettings):
    """Any classifier, given the powers and products of the standardised numeric columns as well."""

    @property
    def _inner(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    @property
    def products_(self) -> list[str]:
        """The names of the terms that were added."""
        expansion = self.model_.expansion
        return list(expansion.names[len(expansion.means) or self.schema_.sparse_width :])

    def _learn(self, data: Dataset, learned: dict[str, Any], run: Run) -> Model:
        if not isinstance(self._inner, MarginClassifier):
            raise InputError(f"estimator={self._inner!r} is not one of surefit's classifiers.")
        check_settings(self._inner)
        expansion = expansion_for(data, self, run, standardize=True)
        inner = self._inner._learn(expand(data, expansion), dict(learned), run)
        return ExpandedModel(inner, expansion)

    @available_if(lambda self: hasattr(self._inner, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        return super().predict_proba(X)
