"""A column far from zero in a sparse matrix, as a date beside one-hot columns is."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier

import surefit
from surefit import (
    SVC,
    SVR,
    Lasso,
    LinearDiscriminantAnalysis,
    LinearRegression,
    LogisticRegression,
    NaiveBayes,
    QuadraticDiscriminantAnalysis,
    Ridge,
)

RAW = {"standardize": False}


def dated(origin):
    """Synthetic counts after a column that carries the signal; amounts; and three classes."""
    generator = np.random.default_rng(0)
    X = np.round(np.maximum(generator.normal(size=(150, 5)), 0) * 3)
    y = X @ generator.normal(size=5) + 2 * generator.normal(size=150)
    X[:, 0] = origin + np.round(3 * X[:, 0] + y)
    return X, y, np.digitize(y, np.quantile(y, [0.3, 0.7]))


def answers(model, X):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        (Ridge(**RAW), 1e-6),
        (Lasso(0.05, **RAW), 1e-6),
        (LogisticRegression(l1_ratio=1.0, **RAW), 1e-4),
        (LinearDiscriminantAnalysis(), 1e-6),
        (QuadraticDiscriminantAnalysis(), 1e-6),
        (NaiveBayes("gaussian"), 1e-6),
        (SVC(gamma=0.01, tol=1e-6, **RAW), 1e-4),
        (SVR(kernel="linear", tol=1e-6, **RAW), 1e-4),
    ],
    ids=str,
)
def test_a_date_gives_the_model_of_the_dense_table(model, tolerance, tmp_path):
    X, amounts, classes = dated(20_240_100)
    y, sparse = classes if is_classifier(model) else amounts, scipy.sparse.csr_array(X)
    expected = answers(clone(model).fit(X, y), X)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        surefit.save(model.fit(sparse, y), tmp_path / "model.surefit")
    found = answers(surefit.load(tmp_path / "model.surefit"), sparse)
    np.testing.assert_allclose(found, expected, atol=tolerance)


def test_a_path_has_the_intercepts_of_the_dense_table():
    X, y, _ = dated(2000)
    model = Lasso([0.1, 0.01], **RAW)
    found, expected = model.path(scipy.sparse.csr_array(X), y), model.path(X, y)
    np.testing.assert_allclose(found.intercepts, expected.intercepts, rtol=1e-8)


def test_l1_logistic_regression_converges_on_a_year_that_is_sometimes_zero():
    X, _, y = dated(2000)
    X[:3, 0] = 0
    model = LogisticRegression(l1_ratio=1.0, max_iter=30, **RAW)
    expected = model.fit(X, y).predict_proba(X)
    assert not model.fit(scipy.sparse.csr_array(X), y).model_.caveat
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_one_huge_cell_on_its_own_side_changes_no_logistic_coefficient(l1_ratio):
    X, y, _ = dated(0)
    X[y.argmax(), 0], others = 999_999_999, np.arange(len(y)) != y.argmax()
    X, model = scipy.sparse.csr_array(X), LogisticRegression(l1_ratio=l1_ratio)
    expected = model.fit(X[others], y[others] > 0).coef_
    assert expected[0, 0] > 0.1
    np.testing.assert_allclose(model.fit(X, y > 0).coef_, expected, atol=1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_timestamp_does_not_drown_the_shortest_solution(fit_intercept):
    generator = np.random.default_rng(0)
    X = scipy.sparse.random_array((80, 2100), density=0.005, rng=0).toarray()
    X[:, 0], y = generator.normal(1.7e9, 1e7, 80), generator.normal(size=80)
    model = LinearRegression(fit_intercept=fit_intercept).fit(scipy.sparse.csr_array(X), y)
    centred = X - fit_intercept * X.mean(axis=0), y - fit_intercept * y.mean()
    np.testing.assert_allclose(model.coef_, np.linalg.lstsq(*centred, rcond=1e-14)[0], atol=1e-5)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-7)
