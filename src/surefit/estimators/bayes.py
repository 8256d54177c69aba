"""Discriminant analysis, naive Bayes, and the Bayes rule for known densities."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from surefit.core.errors import InputError, counted, listed
from surefit.core.settings import Settings, check_settings, settings
from surefit.estimators.base import Classifier
from surefit.estimators.linear import WithCoefficients
from surefit.learners.bayes.bayes_error import BayesError, bayes_error
from surefit.learners.bayes.densities import KnownDensities, as_density
from surefit.learners.bayes.discriminant import fit_linear_discriminant, fit_quadratic_discriminant
from surefit.learners.bayes.naive import fit_naive_bayes
from surefit.learners.bayes.settings import DiscriminantSettings, NaiveBayesSettings, checked_priors
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table import frames
from surefit.table.dataset import Dataset
from surefit.table.features import Features
from surefit.table.kinds import infer_schema


class LinearDiscriminantAnalysis(WithCoefficients, Classifier, DiscriminantSettings):
    """Gaussian classes that share one covariance, which makes the boundaries straight."""

    learn = fit_linear_discriminant


class QuadraticDiscriminantAnalysis(Classifier, DiscriminantSettings):
    """Gaussian classes with a covariance each, which makes the boundaries curved."""

    learn = fit_quadratic_discriminant


class NaiveBayes(Classifier, NaiveBayesSettings):
    """Columns taken as independent within each class. A missing or unseen value is skipped."""

    learn = fit_naive_bayes

    @property
    def distributions_(self) -> dict[str, str]:
        """The distribution that each column was given."""
        return dict(self.model_.distributions(self.schema_))


@settings
class _KnownSettings(Settings):
    """
    densities : dict, list or None, default=None
        Each class's density, by label; a list is for the labels 0, 1 and so on. A density is a
        frozen distribution of `scipy.stats`, or a list of them for independent columns. None
        estimates a Gaussian for each class from the data.
    priors : dict, list or None, default=None
        Each class's probability, by label or in the order of `densities`. None means equal ones,
        or with estimated densities the classes' shares.
    """

    densities: Any = None
    priors: Any = None


class BayesClassifier(Classifier, _KnownSettings):
    """The rule that errs least when the classes' priors and densities are known.

    With `densities` there is nothing to learn, so it can predict without a call of `fit`.
    """

    def _by_label(self) -> dict[Any, Any]:
        if not isinstance(self.densities, Mapping | list | tuple):
            raise InputError(
                "densities must be a dict by label, or a list, of SciPy distributions."
            )
        return dict(
            self.densities if isinstance(self.densities, Mapping) else enumerate(self.densities)
        )

    def _priors_for(self, labels: list[Any]) -> Any:
        if not isinstance(self.priors, Mapping):
            return self.priors
        if set(self.priors) != set(labels):
            raise InputError(f"priors must have the labels {listed(labels)}.")
        return [self.priors[label] for label in labels]

    def _known(self) -> tuple[Array, KnownDensities]:
        """The sorted labels, and the rule."""
        if self.densities is None:
            raise InputError("This needs known densities: BayesClassifier(densities=...).")
        given = self._by_label()
        priors = self._priors_for(list(given))
        equal = np.ones(len(given)) / len(given)
        priors = equal if priors is None else checked_priors(priors, len(given))
        labels, densities = np.array(list(given)), list(map(as_density, given.values()))
        order = np.argsort(labels)
        model = KnownDensities(tuple(densities[at] for at in order), priors[order])
        model.check()
        return labels[order], model

    def fit(self, X: Any = None, y: Any = None, sample_weight: Any = None, **keys: Any) -> Self:
        """With `densities`, only note the columns of X, if given. Without, estimate Gaussians."""
        if self.densities is None:
            return super().fit(X, y, sample_weight, **keys)
        check_settings(self)
        classes, model = self._known()
        table = np.zeros((1, model.width)) if X is None else frames.as_table(X)
        schema = infer_schema(table, keep_numbers=True)
        if schema.width != model.width or any(each.kind != "number" for each in schema.columns):
            raise InputError(
                f"The densities need X to be {counted(model.width, 'numeric column')}."
            )
        if y is not None and (others := set(np.unique(y).tolist()) - set(classes.tolist())):
            raise InputError(
                f"y holds {listed(sorted(others))}, but the densities are for {listed(classes)}."
            )
        self.classes_, self.schema_, self.model_ = classes, schema, model
        return self

    def _learn(self, data: Dataset, learned: dict[str, Any], run: Run) -> Model:
        priors = self._priors_for(learned["classes_"].tolist())
        return fit_quadratic_discriminant(data, DiscriminantSettings(priors=priors), run)

    def _features(self, X: Any) -> Features:
        if self.densities is not None and "model_" not in vars(self):
            self.fit()
        return super()._features(X)

    def bayes_error(self, precision: float = 1e-3) -> BayesError:
        """The share of rows that even this rule gets wrong: the floor for any learner.

        One column is integrated, to about ten digits. More are simulated until the error is known
        to within `precision`.
        """
        return bayes_error(self._known()[1], precision, self.random_state, self._start_run())

    def sample(self, n_rows: int, random_state: int | None = 0) -> tuple[Array, Array]:
        """Synthetic X and y from the priors and densities, to train or test another learner on."""
        (classes, model), generator = self._known(), np.random.default_rng(random_state)
        numbers = generator.choice(len(classes), n_rows, p=model.priors)
        X = np.empty((n_rows, model.width))
        for label, count in zip(*np.unique(numbers, return_counts=True), strict=True):
            X[numbers == label] = model.sample(label, count, generator)
        return X, classes[numbers]

    @property
    def _parameters_to_save(self) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        if self.densities is not None:
            plain = {label: as_density(each) for label, each in self._by_label().items()}
            parameters["densities"] = plain
        return parameters
