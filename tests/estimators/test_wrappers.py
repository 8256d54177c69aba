from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from sklearn import linear_model, multiclass, naive_bayes, neighbors, svm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import surefit
from surefit import SVC, CalibratedClassifier, OneVsOneClassifier, OneVsRestClassifier
from surefit.estimators import reading
from surefit.learners.multiclass import Reduction
from tests.support import wavy

WRAPPERS = [OneVsRestClassifier, OneVsOneClassifier, CalibratedClassifier]


def four_classes(n_rows=240):
    X = wavy(n_rows)[0]
    noise = np.random.default_rng(1).gumbel(size=(n_rows, 4))
    return X, np.array(list("abcd"))[(2 * X[:, :4] + noise).argmax(axis=1)]


@pytest.mark.parametrize(("name", "count"), [("OneVsRestClassifier", 4), ("OneVsOneClassifier", 6)])
def test_the_reductions_are_scikit_learns(name, count):
    X, y = four_classes()
    ours, peer = (getattr(each, name)(svm.SVC()).fit(X, y) for each in (surefit, multiclass))
    assert len(ours.estimators_) == count
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X))


def test_probabilities_against_the_rest_agree_with_predictions():
    X, y = four_classes()
    ours, peer = (
        each.OneVsRestClassifier(naive_bayes.GaussianNB()) for each in (surefit, multiclass)
    )
    chances = ours.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(chances, peer.fit(X, y).predict_proba(X))
    np.testing.assert_array_equal(ours.predict(X), ours.classes_[chances.argmax(axis=1)])
    assert not hasattr(OneVsRestClassifier(SVC()), "predict_proba")


def test_svc_is_one_against_one_with_its_weights_passed_on():
    X, y = four_classes()
    machine, weights = SVC(gamma=0.2, standardize=False, tol=1e-8), np.arange(240) % 3
    wrapped = OneVsOneClassifier(machine).fit(X, y, weights).decision_function(X)
    np.testing.assert_allclose(wrapped, machine.fit(X, y, weights).decision_function(X), atol=1e-6)


@pytest.mark.kernels
def test_confidence_breaks_ties_and_an_absent_class_never_wins():
    reduction = Reduction.of(np.array([0, 1, 3]), 4, in_pairs=True)
    # In the first row each class wins once. In the second, two narrow wins beat one huge one.
    margins = np.array([[0.1, -0.2, 5.0], [-0.1, -0.1, 99.0]])
    assert reduction.scores(margins).argmax(axis=1).tolist() == [3, 0]
    assert reduction.scores(margins).argmin(axis=1).tolist() == [2, 2]
    assert reduction.evidence(np.array([[1.0, 3.0, 2.0]]))[0, [0, 1, 3]].tolist() == [-3, -2, 0]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_precomputed_kernel_is_cut_both_ways(wrapper):
    X, y = four_classes(120)
    gram = rbf_kernel(X, gamma=0.2)
    given = wrapper(SVC(kernel="precomputed", tol=1e-8)).fit(gram, y)
    named = wrapper(SVC(gamma=0.2, standardize=False, tol=1e-8)).fit(X, y)
    np.testing.assert_allclose(given.decision_function(gram), named.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_foreign_estimator_gets_raw_text_but_cannot_be_saved(wrapper, tmp_path):
    texts, y = ["red apple", "blue sky", "green grass"] * 10, [0, 1, 2] * 10
    model = wrapper(make_pipeline(CountVectorizer(), linear_model.LogisticRegression()))
    assert model.fit(texts, y).predict(["sky", "grass"]).tolist() == [1, 2]
    with pytest.raises(surefit.InputError, match=r"sklearn\.pipeline\.Pipeline"):
        surefit.save(model, tmp_path / "model")


def test_weights_are_never_dropped_in_silence():
    X, y = four_classes()
    with pytest.raises(surefit.InputError, match="does not take sample_weight"):
        OneVsOneClassifier(neighbors.KNeighborsClassifier()).fit(X, y, np.ones(len(y)))


@pytest.mark.parametrize("method", ["platt", "temperature", "isotonic"])
def test_calibrated_margins_come_close_to_the_true_model(method):
    X, y = four_classes(4000)
    best = log_loss(y[2000:], surefit.LogisticRegression().fit(X, y).predict_proba(X[2000:]))
    model = CalibratedClassifier(SVC(kernel="linear"), method).fit(X[:2000], y[:2000])
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < 1.06 * best


def test_calibration_is_not_fooled_by_a_model_that_memorises():
    generator, person = np.random.default_rng(0), np.arange(600) // 4
    X, y = generator.normal(size=(150, 4))[person], generator.integers(0, 2, 150)[person]
    model = CalibratedClassifier(SVC(100, gamma=5))
    assert model.fit(X, y).predict_proba(X).max() > 0.95
    assert model.fit(X, y, groups=person).predict_proba(X).max() < 0.8


def test_a_class_of_one_row_is_calibrated_too():
    X, y = four_classes(80)
    y[0] = "z"
    for machine in (SVC(), naive_bayes.GaussianNB()):
        chances = CalibratedClassifier(machine).fit(X, y).predict_proba(X)
        assert chances.shape == (80, 5)
        assert chances.min() > 0


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_column_kinds_are_decided_once_for_all_copies(wrapper, monkeypatch):
    X, y = four_classes()
    table = pl.DataFrame(X).with_columns(side=np.where(X[:, 0] > 0, "right", "left"))
    monkeypatch.setattr(reading, "infer_schema", infer_schema := Mock(wraps=reading.infer_schema))
    model = wrapper(surefit.LogisticRegression()).fit(table, y)
    assert infer_schema.call_count == 1
    # A pipeline is foreign to the wrapper, so each copy of it reads its own rows.
    twin = wrapper(make_pipeline(surefit.LogisticRegression())).fit(table, y)
    np.testing.assert_allclose(model.decision_function(table), twin.decision_function(table))
