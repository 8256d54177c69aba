"""What every estimator promises, checked for each one that the package exports."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import surefit
from surefit.estimators.registry import all_estimators
from tests.estimators.examples import EXAMPLES, expected_failures
from tests.support import wavy

each_estimator = pytest.mark.parametrize("model", EXAMPLES, ids=lambda each: type(each).__name__)


@parametrize_with_checks(EXAMPLES, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_every_estimator_is_exported_and_has_an_example():
    assert {type(example).__name__ for example in EXAMPLES} == set(all_estimators())
    assert all(getattr(surefit, name) is cls for name, cls in all_estimators().items())


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def fit_on_loans(model, loans, **options):
    target = "default" if is_classifier(model) else "rate"
    return clone(model).set_params(**options).fit(loans.drop("default", "rate"), loans[target])


@each_estimator
def test_raw_frames_work_by_name_and_one_row_scores_as_in_a_batch(model, loans):
    fitted = fit_on_loans(model, loans)
    expected = outputs(fitted, loans)
    assert np.ptp(expected) > 0
    np.testing.assert_allclose(outputs(fitted, loans.to_pandas().iloc[:, ::-1]), expected)
    np.testing.assert_allclose(outputs(fitted, loans[25:26]), expected[25:26], rtol=1e-5, atol=1e-6)
    assert np.isfinite(outputs(fitted, loans.with_columns(grade=loans["branch"]))).all()
    assert outputs(fitted, loans[:0]).shape == expected[:0].shape


@each_estimator
def test_threads_do_not_change_the_model(model, loans):
    one, three = (outputs(fit_on_loans(model, loans, n_jobs=n), loans) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@each_estimator
def test_a_saved_or_pickled_model_predicts_exactly_as_before(model, loans, tmp_path):
    fitted = fit_on_loans(model, loans)
    surefit.save(fitted, tmp_path / "model")
    for copy in (surefit.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert repr(copy) == repr(fitted)
        np.testing.assert_array_equal(outputs(copy, loans), outputs(fitted, loans))


@each_estimator
def test_a_sparse_model_saves_too(model, tmp_path):
    X, signal = wavy(200)
    X = scipy.sparse.csr_array(np.maximum(X, 0))
    fitted = clone(model).fit(X, signal > 0 if is_classifier(model) else signal)
    surefit.save(fitted, tmp_path / "model")
    np.testing.assert_array_equal(outputs(surefit.load(tmp_path / "model"), X), outputs(fitted, X))


def test_pipelines_and_searches():
    X, y = wavy(400)
    pipeline = make_pipeline(StandardScaler(), surefit.GradientBoostingRegressor())
    search = GridSearchCV(pipeline, {"gradientboostingregressor__n_estimators": np.array([1, 50])})
    assert list(search.fit(X, y).best_params_.values()) == [50]


def test_a_shuffled_pandas_target_is_refused():
    X = pd.DataFrame({"x": [1.0, 2.0, 3.0]})
    with pytest.raises(surefit.InputError, match="different orders"):
        surefit.Ridge().fit(X, X["x"][::-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"subsample": 1.5}, "subsample=1.5"), ({"loss": "mse"}, "takes 'squared_error'")],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(surefit.InputError, match=message):
        surefit.GradientBoostingRegressor(**options).fit(*wavy(10))


def test_docstrings_list_every_parameter():
    for example in EXAMPLES:
        assert all(f"{name} : " in example.__doc__ for name in example.get_params(deep=False))
