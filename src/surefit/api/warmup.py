"""Compiling the kernels that the portfolio's learners leave unused."""

import warnings

import numpy as np
import scipy.sparse

from surefit.estimators.auto import AutoClassifier, AutoRegressor
from surefit.estimators.perceptron import Perceptron
from surefit.estimators.svm import SVC, LinearSVC

_N_ROWS, _N_ROWS_FOR_WORKING_SETS = 100, 1100


def warm_up_the_rest() -> None:
    """What lies outside the learners: intervals, explanations and the report's models."""
    table = np.random.default_rng(0).normal(size=(_N_ROWS, 3))
    for model, target in ((AutoRegressor(), table[:, 0]), (AutoClassifier(), table[:, 0] > 0)):
        for family in ("linear", "boosting"):
            model.set_params(models=family, effort="fast").fit(table, target).predict(table[:1])
            model.explain(table[:2]).reasons()
            model.explain(table[:2], reference=table).reasons()
    SVC().fit(table, table[:, 0] > 0).explain(table[:1], reference=table[:2])
    warm_up_margins()


def warm_up_margins() -> None:
    """What support vector machines and the perceptron need only at other sizes or settings."""
    generator = np.random.default_rng(0)
    numbers = generator.normal(size=(_N_ROWS_FOR_WORKING_SETS, 3))
    words = scipy.sparse.random_array((len(numbers), 400), density=0.01, rng=generator).tocsr()
    classes = numbers.sum(axis=1) + generator.normal(size=len(numbers)) > 0
    fits = [
        (SVC(), numbers),
        (SVC("cv", cv=2), numbers),
        (SVC(tol=1e-8), numbers),
        (SVC(kernel="precomputed"), numbers @ numbers.T),
        (LinearSVC(), numbers),
        (LinearSVC(), words),
        (LinearSVC(), words[:_N_ROWS]),
        (Perceptron("pocket", max_iter=1), numbers),
    ]
    with warnings.catch_warnings(action="ignore"):
        for model, table in fits:
            model.fit(table, classes[: table.shape[0]]).predict(table[:1])
