"""Both linear solvers against LIBLINEAR."""

import numpy as np
import pytest
import scipy.sparse
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from surefit import LinearSVC, LinearSVR
from surefit.learners.svm.linear import fit
from tests.support import wavy

LOSSES = ["hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive"]


def objective(model, X, y, weights):
    fitted = X @ np.ravel(model.coef_) + model.intercept_
    slacks = 1 - y * fitted if "hinge" in model.loss else np.abs(y - fitted) - model.epsilon
    losses = np.maximum(slacks, 0) ** (1 + model.loss.startswith("squared"))
    return model.C * weights @ losses + (np.sum(model.coef_**2) + np.sum(model.intercept_**2)) / 2


@pytest.mark.kernels
@pytest.mark.parametrize("method", [(False, True), (False, False), (True, False)], ids=str)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_objective_is_liblinears(method, loss, is_sparse, monkeypatch):
    monkeypatch.setattr(fit, "_method_for", lambda *_: fit._Method(*method))
    X, signal = wavy(400, 12)
    y, weights = signal + X[:, 4], np.random.default_rng(0).uniform(0.5, 2, 400)
    X[:3] = 0
    X = scipy.sparse.csr_matrix(np.maximum(X, 0)) if is_sparse else X
    options = {"loss": loss, "C": 0.5, "fit_intercept": not is_sparse}
    if "hinge" in loss:
        y, ours, peer = np.sign(y), LinearSVC(), svm.LinearSVC()
    else:
        ours, peer = LinearSVR(), svm.LinearSVR()
        options["epsilon"] = 0.1
    ours.set_params(standardize=False, **options).fit(X, y, weights)
    peer.set_params(tol=1e-7, max_iter=10**5, **options).fit(X, y, weights)
    assert ours.model_.has_converged
    assert objective(ours, X, y, weights) == pytest.approx(objective(peer, X, y, weights), rel=1e-4)


def test_many_classes_are_one_against_the_rest():
    X = wavy(300)[0]
    y = X[:, :3].argmax(axis=1)
    ours, peer = LinearSVC(standardize=False, tol=1e-10), svm.LinearSVC(tol=1e-10)
    np.testing.assert_allclose(ours.fit(X, y).coef_, peer.fit(X, y).coef_, atol=1e-4)


def test_units_do_not_matter_by_default():
    X, y = wavy(200)
    other = X * [1e-6, 1, 1e9, 3, 5] + [0, 1e5, 0, 0, 0]
    plain, rescaled = LinearSVR(tol=1e-9).fit(X, y), LinearSVR(tol=1e-9).fit(other, 1000 * y + 7)
    np.testing.assert_allclose((rescaled.predict(other) - 7) / 1000, plain.predict(X), atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES[:2])
def test_raw_columns_of_any_size_converge(loss):
    X, signal = wavy(500)
    y, X = signal + X[:, 3] > 0, np.column_stack([X * [1, 1e3, 1e-3, 1e6, 1], X[:, 3] * 1e6])
    model = LinearSVC(loss=loss, standardize=False).fit(X, y)
    assert model.model_.has_converged
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize("model", [LinearSVR(), LinearSVC(loss="hinge")])
def test_plain_losses_converge_on_hundreds_of_noisy_columns(model):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(900, 310)) + generator.normal(size=(900, 1))
    y = X[:, 0] + 3 * generator.normal(size=900)
    assert model.fit(X, np.sign(y) if is_classifier(model) else y).model_.has_converged


@pytest.mark.parametrize("model", [LinearSVR(), LinearSVC()])
def test_a_wide_sparse_matrix_with_a_year_converges(model):
    X, y = scipy.sparse.random_array((100, 400), density=0.02, rng=0).toarray(), wavy(100)[1]
    X[:, 0] = 2000 + np.round(3 * y)
    model.fit(scipy.sparse.csr_array(X), np.sign(y) if is_classifier(model) else y)
    assert model.model_.has_converged


def test_a_solver_that_stops_short_says_so():
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        LinearSVR(max_iter=2).fit(*wavy(200))


def test_a_wide_array_of_mostly_zeros_is_solved_as_the_sparse_matrix_it_is():
    X = np.asfortranarray(np.maximum(wavy(400, 320)[0] - 1.2, 0))
    y = X[:, :20].sum(axis=1) > 1
    ours, peer = LinearSVC(standardize=False, tol=1e-10), svm.LinearSVC(tol=1e-10)
    np.testing.assert_allclose(ours.fit(X, y).coef_, peer.fit(X, y).coef_, atol=1e-4)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-3)
