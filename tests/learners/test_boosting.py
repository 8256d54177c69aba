import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.metrics import log_loss

from surefit import GradientBoostingClassifier, GradientBoostingRegressor, InputError
from surefit.learners.boosting.fit import fit_boosting
from surefit.learners.boosting.settings import BoostingRegressorSettings
from surefit.runtime.run import Run
from tests.support import dataset_of, wavy


def test_early_stopping_keeps_the_best_round():
    X, signal = wavy(2000)
    y = signal + np.random.default_rng(1).normal(size=2000)
    model = GradientBoostingRegressor(n_iter_no_change=17, refit="leaves").fit(X, y)
    assert model.n_estimators_ == model.validation_loss_.argmin() > 10
    assert len(model.validation_loss_) == model.n_estimators_ + 18
    assert model.validation_loss_[0] == pytest.approx(y.var() / 2, rel=0.2)


def test_trees_grown_again_are_those_of_a_plain_fit_on_all_rows():
    X, signal = wavy(2000)
    y = signal + np.random.default_rng(1).normal(size=2000)
    alike = {"learning_rate": 0.1, "min_samples_leaf": 9, "subsample": 0.8, "max_features": 0.7}
    model = GradientBoostingRegressor(random_thresholds=False, **alike).fit(X, y)
    assert model.n_estimators_ == round(model.validation_loss_.argmin() * 1.25**0.6)
    plain = GradientBoostingRegressor(model.n_estimators_, **alike).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), plain.predict(X))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_value_that_only_the_latest_rows_have_is_learned(form):
    generator, times = np.random.default_rng(0), np.arange(2000)
    X = np.column_stack([generator.normal(size=2000), (times > 1700) & (times % 2 == 0)])
    model = GradientBoostingRegressor().fit(form(X), X @ [1, 5], times=times)
    assert np.ptp(model.predict(form(np.array([[0.0, 0], [0, 1]])))) == pytest.approx(5, abs=1)


@pytest.mark.parametrize(("rate", "first", "rise"), [(None, 0.04, 1 / 500), (0.02, 0.02, 0)])
def test_only_a_rate_that_was_not_given_rises(rate, first, rise):
    X = np.arange(400.0)[:, None] % 2
    exact = {"l2_regularization": 0, "subsample": 1, "random_thresholds": False}
    model = GradientBoostingRegressor(40, rate, early_stopping=True, **exact).fit(X, X[:, 0])
    error_left = 0.5 * np.prod(1 - first * (1 + rise * np.arange(40)))
    assert model.predict([[0]])[0] == pytest.approx(error_left, rel=1e-5)


def test_early_stopping_is_not_fooled_by_repeated_rows_of_a_group():
    generator, group = np.random.default_rng(0), np.arange(3000) // 10
    X, y = generator.normal(size=(300, 5))[group], generator.normal(size=300)[group]
    assert GradientBoostingRegressor().fit(X, y).n_estimators_ > 100
    assert GradientBoostingRegressor().fit(X, y, groups=group).n_estimators_ < 20


def test_thousands_of_levels_are_learned_and_an_unseen_one_scores_as_average():
    generator = np.random.default_rng(0)
    effects, level = generator.normal(size=2000), generator.integers(0, 2000, 30_000)
    X, y = pl.DataFrame({"shop": level.astype(str)}), effects[level] + generator.normal(size=30_000)
    model = GradientBoostingRegressor().fit(X, y)
    assert np.sqrt(np.mean((model.predict(X) - effects[level]) ** 2)) < 0.3
    assert abs(model.predict(pl.DataFrame({"shop": ["new"]}))[0]) < 0.3


def test_a_wide_table_is_scored_from_the_few_columns_in_use():
    generator = np.random.default_rng(0)
    numbers, shop = generator.integers(0, 2, (400, 80)), generator.integers(0, 3, 400)
    X = pl.DataFrame(numbers).with_columns(shop=np.array(["a", "b", "c"])[shop])
    y = numbers[:, 11] + 2.0 * numbers[:, 70] + 4 * (shop == 1)
    model = GradientBoostingRegressor(1, learning_rate=1, l2_regularization=0, max_leaf_nodes=8)
    np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=0.02)
    assert model.model_.binned_numbers.tolist() == [11, 70]


def test_being_missing_can_be_the_signal():
    X = np.random.default_rng(0).normal(size=(500, 1))
    X[::3] = np.nan
    assert GradientBoostingClassifier().fit(X, np.isnan(X[:, 0])).score(X, np.isnan(X[:, 0])) == 1


@pytest.mark.parametrize("options", [{}, {"n_estimators": 100, "l2_regularization": 0}])
def test_rare_classes_do_not_blow_up_the_loss(options):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(12_000, 8))
    logits = X + np.log([0.5, 0.3, 0.15, 0.03, 0.01, 0.005, 0.002, 0.001])
    y = (logits + generator.gumbel(size=X.shape)).argmax(axis=1)
    model = GradientBoostingClassifier(max_leaf_nodes=8, **options).fit(X[:6000], y[:6000])
    shares = np.tile(np.bincount(y) / len(y), (6000, 1))
    assert log_loss(y[6000:], model.predict_proba(X[6000:])) < log_loss(y[6000:], shares)


def test_thirty_rows_are_enough_to_learn_from():
    X = np.linspace(0, 1, 30)[:, None]
    assert GradientBoostingRegressor().fit(X, X[:, 0] ** 2).score(X, X[:, 0] ** 2) > 0.95


@pytest.mark.parametrize(("unit", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_units_of_the_target_do_not_matter(unit, shift):
    X, y = wavy(1000)
    plain = GradientBoostingRegressor(20).fit(X, y).predict(X)
    scaled = GradientBoostingRegressor(20).fit(X, y * unit + shift).predict(X)
    np.testing.assert_allclose((scaled - shift) / unit, plain, atol=1e-4)


def test_trees_of_more_than_256_leaves():
    X = np.array(np.divmod(np.arange(900.0), 30)).T
    y = np.random.default_rng(0).normal(size=900)
    model = GradientBoostingRegressor(1, 1.0, 900, min_samples_leaf=1, l2_regularization=0)
    np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=0.01)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_the_quantile_loss_covers_its_share_of_new_rows(level):
    X, signal = wavy(16_000, 3)
    y = signal + np.exp(X[:, 0] / 2) * np.random.default_rng(1).normal(size=16_000)
    model = GradientBoostingRegressor(loss="quantile", quantile=level).fit(X[:8000], y[:8000])
    for side in (X[8000:, 0] > 0, X[8000:, 0] < 0):
        assert np.mean((y[8000:] <= model.predict(X[8000:]))[side]) == pytest.approx(
            level, abs=0.04
        )


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_ignore_wild_targets(loss):
    X, signal = wavy(4000, 3)
    y = np.where(np.arange(4000) % 50, signal, 1e6)
    assert GradientBoostingRegressor(300, loss=loss).fit(X, y).score(X, signal) > 0.85


def test_the_poisson_loss_recovers_rates_and_refuses_negative_counts():
    X, signal = wavy(8000, 3)
    rate = np.exp(np.tanh(signal))
    model = GradientBoostingRegressor(loss="poisson")
    predicted = model.fit(X, np.random.default_rng(0).poisson(rate)).predict(X)
    assert predicted.min() > 0
    assert np.corrcoef(predicted, rate)[0, 1] > 0.9
    with pytest.raises(InputError, match="none below 0"):
        model.fit(X, signal)


def test_a_fit_told_to_wrap_up_returns_what_it_has_and_says_so():
    reports = []
    run = Run(on_progress=reports.append).wrapping_up_in(0)
    model = fit_boosting(dataset_of(*wavy(500)), BoostingRegressorSettings(1000), run)
    assert (model.n_rounds, reports) == (1, ["round 1"])
    assert "Time ran out" in model.caveat
