"""Random forests. All data here is synthetic."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn import ensemble

import surefit
from surefit import RandomForestClassifier, RandomForestRegressor
from surefit.core.errors import ModelFileError
from surefit.learners.forest.fit import fit_forest
from surefit.learners.forest.nodes import CODE, LEFT, RIGHT
from surefit.learners.forest.settings import ForestSettings
from surefit.runtime.run import Run
from tests.learners.slow_trees import awkward, best_gain, gain
from tests.support import dataset_of, wavy


def one_tree(n_classes, **options):
    options = {"bootstrap": False, "max_features": 1.0, **options}
    return (
        RandomForestClassifier(1, smoothing=0, **options)
        if n_classes
        else RandomForestRegressor(1, **options)
    )


def leaves(model, X):
    outputs = getattr(model, "predict_proba", model.predict)(X)
    return np.unique(outputs, axis=0, return_inverse=True)[1].ravel()


@pytest.mark.kernels
@pytest.mark.parametrize("n_rows", [30, 300])
@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_stump_is_the_best_by_brute_force(n_rows, n_classes, is_sparse):
    criterion = "gini" if n_classes else "variance"
    for seed in range(4):
        frame, y, weights = awkward(seed, n_rows, n_classes, levels=False)
        frame = frame.fill_nan(0) if is_sparse else frame
        X = scipy.sparse.csr_array(frame.to_numpy()) if is_sparse else frame
        model = one_tree(n_classes, max_depth=1).fit(X, y, weights)
        sides, best = leaves(model, X), best_gain(frame, y, weights, criterion)
        assert gain(sides, y, weights, criterion) == pytest.approx(best, rel=2e-3)
        shares = np.bincount(sides, weights) / weights.sum()
        assert np.isclose(shares, model.model_.right_shares[0]).any()
        side = sides == 0
        average = np.average(np.eye(n_classes)[y[side]] if n_classes else y[side], 0, weights[side])
        np.testing.assert_allclose(
            getattr(model, "predict_proba", model.predict)(X)[side][0], average
        )


@pytest.mark.kernels
@pytest.mark.parametrize("n_classes", [0, 2, 40])
@pytest.mark.parametrize("options", [{}, {"max_features": 1}, {"random_thresholds": True}])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_full_tree_returns_its_training_targets(n_classes, options, is_sparse):
    frame, y, weights = awkward(4, 1500, n_classes, levels=not is_sparse)
    frame = frame.with_columns(distinct=np.random.default_rng(0).normal(size=1500))
    X = scipy.sparse.csr_array(frame.fill_nan(0).to_numpy()) if is_sparse else frame
    assert (one_tree(n_classes, **options).fit(X, y, weights).predict(X) == y).all()


@pytest.mark.kernels
@pytest.mark.parametrize("n_rows", [30, 600])
def test_words_are_searched_beside_numbers_with_gaps(n_rows):
    generator = np.random.default_rng(0)
    words = generator.choice([f"word{n}" for n in range(12)], (600, 5))
    numbers = np.where(generator.random((600, 3)) < 0.2, np.nan, generator.random((600, 3)))
    numbers = numbers.round(1)
    frame = pl.DataFrame(numbers).with_columns(text=pl.Series(map(" ".join, words)))
    y, weights = (words == "word7").any(axis=1) + 2 * (numbers[:, 1] > 0.5), np.arange(600) < n_rows
    model = one_tree(4, max_depth=2).fit(frame, y, weights)
    assert (model.predict(frame) == y)[weights].all()
    assert len(model.model_.keyer.sparse_columns) == 1


@pytest.mark.parametrize(
    "X", [1.7e9 + np.arange(500.0), 1e200 * np.arange(500.0), 1e-200 * np.arange(500.0)]
)
def test_timestamps_and_extreme_units_keep_their_resolution(X):
    y = np.sin(np.arange(500.0)) * X[-1]
    assert (one_tree(0).fit(X[:, None], y, np.full(500, 1e12)).predict(X[:, None]) == y).all()


@pytest.mark.parametrize("shape", ["smooth", "lognormal", "mostly zero"])
def test_binning_costs_no_accuracy_on_a_noiseless_target(shape):
    generator = np.random.default_rng(0)
    X = (
        generator.random((12_000, 2))
        if shape == "smooth"
        else generator.lognormal(size=(12_000, 2))
    )
    X *= generator.random(X.shape) < (0.02 if shape == "mostly zero" else 1)
    X = X.astype(np.float32)
    y = np.sin(6 * X[:, 0]) if shape == "smooth" else np.log1p(X).sum(axis=1)
    ours, theirs = (
        np.abs(kind(10, random_state=0).fit(X[:8000], y[:8000]).predict(X[8000:]) - y[8000:]).mean()
        for kind in (RandomForestRegressor, ensemble.RandomForestRegressor)
    )
    assert ours < 1.15 * theirs


@pytest.mark.kernels
@pytest.mark.parametrize("n_rows", [40, 400])
def test_one_split_takes_a_set_of_levels(n_rows):
    codes = np.arange(n_rows) % 31
    frame, y = pl.DataFrame({"kind": [f"k{code:02}" for code in codes]}), codes % 3 == 0
    assert (one_tree(2, max_depth=1).fit(frame, y).predict(frame) == y).all()


@pytest.mark.kernels
@pytest.mark.parametrize("n_rows", [40, 400])
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_features_that_are_constant_in_a_node_do_not_count_as_drawn(n_rows, container):
    side, decisive, noise = np.arange(n_rows) % 2, *np.random.default_rng(0).random((2, n_rows))
    X = container(np.column_stack([np.tile(side, (30, 1)).T, decisive.round(), noise]))
    y = 10 * side + decisive.round()
    model = RandomForestRegressor(20, max_features=3, bootstrap=False).fit(X, y)
    # The root can always draw a copy of `side`, below which only two features vary.
    assert len(model.model_.nodes) == 20 * 3


def test_a_missing_value_that_training_lacked_follows_the_larger_side():
    X = np.arange(10.0)[:, None]
    for y in (X[:, 0] > 2, X[:, 0] < 7):
        assert one_tree(2).fit(X, y).predict([[np.nan]]) == [True]


def test_leaf_size_and_depth_limits():
    X, y = wavy(600)
    assert np.bincount(leaves(one_tree(0, min_samples_leaf=7).fit(X, y), X)).min() == 7
    weights = np.exp(X[:, 4])
    model = one_tree(0, min_weight_fraction_leaf=0.05).fit(X, y, weights)
    assert 0.0499 < np.bincount(leaves(model, X), weights).min() / weights.sum() < 0.06
    assert leaves(one_tree(0, max_depth=3).fit(X, y), X).max() == 7


def test_a_rare_class_is_found_in_a_large_node():
    X = np.random.default_rng(0).random((100_000, 3))
    y = np.zeros(100_000, int)
    y[np.flatnonzero(X[:, 2] > 0.9)[:6]] = [1, 2] * 3
    assert one_tree(3, max_depth=1).fit(X, y).feature_importances_.tolist() == [0, 0, 1]


@pytest.mark.kernels
def test_out_of_bag_predictions_come_from_the_trees_that_did_not_see_the_row():
    X, y = wavy(3003)
    model = RandomForestRegressor(1, oob_score=True).fit(X, y)
    in_bag = model.predict(X) == y
    assert in_bag.mean() == pytest.approx(1 - np.exp(-1), abs=0.02)
    np.testing.assert_allclose(model.oob_prediction_, np.where(in_bag, y.mean(), model.predict(X)))
    model = RandomForestRegressor(1, max_samples=0.2).fit(X, y)
    assert np.mean(model.predict(X) == y) == pytest.approx(1 - np.exp(-0.2), abs=0.02)
    assert not hasattr(model, "oob_score_")


def test_the_out_of_bag_score_estimates_the_score_on_new_rows():
    frame, y, _ = awkward(3, 4000, 3)
    frame = frame.with_columns(shop=pl.Series([f"s{row % 997}" for row in range(4000)]))
    weights = np.arange(4000) < 2000
    model = RandomForestClassifier(40, oob_score=True, n_jobs=3).fit(frame, y, weights)
    assert model.oob_score_ == pytest.approx(model.score(frame[2000:], y[2000:]), abs=0.04)
    np.testing.assert_array_equal(
        model.oob_decision_function_[2000:], model.predict_proba(frame[2000:])
    )
    with pytest.raises(surefit.InputError, match="too good"):
        model.fit(frame, y, groups=np.arange(4000) // 2)


def test_probabilities_are_above_zero_and_agree_with_predictions(loans):
    model = RandomForestClassifier(4).fit(loans.drop("grade"), loans["grade"])
    shares = model.predict_proba(loans)
    assert shares.min() > 0 and np.allclose(shares.sum(axis=1), 1)
    assert (model.predict(loans) == model.classes_[shares.argmax(axis=1)]).all()


def test_importances_are_by_column_and_near_scikit_learns(loans):
    X, y = wavy(2000)
    ours, theirs = (
        kind(10, random_state=0).fit(X, y)
        for kind in (RandomForestRegressor, ensemble.RandomForestRegressor)
    )
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.03)
    table = loans.drop("rate", "default")
    shares = RandomForestRegressor(10).fit(table, loans["rate"]).feature_importances_
    assert [table.columns[at] for at in shares.argsort()[[0, -1]]] == ["loan_id", "income"]


def test_hundreds_of_classes_take_no_more_room_for_each_node():
    X = wavy(3000)[0]
    model = RandomForestClassifier(3).fit(X, np.arange(3000) % 500).model_
    assert len(model.values) == 3 * 500


def test_a_forest_without_a_useful_column_predicts_the_prior():
    frame = pl.DataFrame({"same": ["a"] * 30})
    for X in (frame, np.ones((30, 1)), scipy.sparse.csr_array((30, 4))):
        model = RandomForestClassifier(2, bootstrap=False).fit(X, np.arange(30) % 3)
        np.testing.assert_allclose(model.predict_proba(X), 1 / 3)


def test_a_forest_that_is_told_to_wrap_up_keeps_what_it_has():
    model = fit_forest(dataset_of(*wavy(100)), ForestSettings(), Run(1).wrapping_up_in(0))
    assert model.caveat == "Time ran out after 1 tree."


@pytest.mark.parametrize(
    ("field", "value"), [(CODE, 400), (CODE, -4), (LEFT, 0), (RIGHT, 10**6), (LEFT, -(10**6))]
)
def test_a_damaged_forest_is_refused(field, value):
    model = RandomForestRegressor(2).fit(*wavy(50)).model_
    nodes = model.nodes.copy()
    nodes[3, field] = value
    with pytest.raises(ModelFileError):
        replace(model, nodes=nodes)
