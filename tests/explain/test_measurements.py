"""Permutation importance and partial dependence."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import surefit
from surefit.core.metrics import METRICS
from surefit.explain import budget
from surefit.explain.budget import Budget
from surefit.explain.dependence import partial_dependence
from surefit.explain.importance import permutation_importance
from surefit.runtime.run import Run
from tests.support import features_of, wavy

RUN = Run(1)


def importance(predict, X, y, metric="rmse", weights=None, run=RUN, **options):
    weights = np.ones(len(y)) if weights is None else weights
    features = features_of(X)
    return permutation_importance(predict, features, METRICS[metric], y, weights, run, **options)


def test_a_random_id_is_unimportant(loans):
    X = loans.select("income", "grade", ticket=np.random.default_rng(1).permutation(len(loans)))
    y = loans["default"]
    model = surefit.GradientBoostingClassifier(20).fit(X[:300], y[:300])
    found = model.importance(X[300:], y[300:]).frame
    assert found["column"][-1] == "ticket"
    assert (found["low"] > 0).to_list() == [True, True, False]


def test_intervals_cover_the_known_rise():
    # Shuffling a unit normal column with slope b adds 2 b² to the mean squared error.
    slopes, n_covered = np.array([2.0, 0.5, 0.0]), 0
    for seed in range(60):
        generator = np.random.default_rng(seed)
        X = generator.normal(size=(400, 3))
        y = X @ slopes + generator.normal(size=400)
        found = importance(lambda rows: rows.numbers @ slopes, X, y)
        assert found.columns == ("column_1", "column_2", "column_3")
        assert found.rises[2] == found.errors[2] == 0
        assert (found.margins[:2] < 0.4 * found.rises[:2]).all()
        n_covered += (abs(found.rises - np.sqrt(1 + 2 * slopes**2) + 1) <= found.margins)[:2].sum()
    assert n_covered >= 0.88 * 120


def test_weights_count_as_repeats_and_a_fall_in_r2_is_positive():
    X, _ = wavy(3000, 3)
    weights = np.where(X[:, 0] > 0, 9, 1)

    def predict(rows):
        return rows.numbers[:, 0] + rows.numbers[:, 1] * (rows.numbers[:, 0] > 0)

    y = predict(features_of(X))
    weighted = importance(predict, X, y, "r2", weights.astype(float), Run(2))
    repeated = importance(predict, X.repeat(weights, axis=0), y.repeat(weights), "r2")
    assert weighted.columns == repeated.columns
    assert weighted.rises[1] > 0.5
    assert_allclose(weighted.rises, repeated.rises, rtol=0.04)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_a_wide_table_is_screened_within_its_budget(container):
    X, n_predicted = np.random.default_rng(0).normal(size=(300, 1000)), []

    def predict(rows):
        n_predicted.append(rows.n_rows)
        cells = (
            rows.sparse[:, [7, 500, 993]].toarray()
            if rows.n_sparse
            else rows.numbers[:, [7, 500, 993]]
        )
        return 3 * cells[:, 0] + cells[:, 1] * cells[:, 2]

    y = 3 * X[:, 7] + X[:, 500] * X[:, 993]
    found = importance(predict, container(X), y, most_columns=16, budget=Budget(cells=5e6))
    assert found.columns[0] == "column_8"
    assert set(found.columns[1:3]) == {"column_501", "column_994"}
    assert len(found.columns) + found.n_left_out == 1000
    assert sum(n_predicted) * 1000 <= 5e6


def test_a_slow_model_gets_fewer_rows(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(budget.time, "perf_counter", lambda: clock[0])

    def predict(rows):
        clock[0] += 1e-4 * rows.n_rows
        return rows.numbers[:, 0]

    X, _ = wavy(20_000)
    found = importance(predict, X, X[:, 0], budget=Budget(seconds=0.3))
    assert found.columns[0] == "column_1"
    assert 0.07 < clock[0] < 0.33


@pytest.mark.parametrize("column", ["income", "grade", "branch"])
def test_dependence_is_the_mean_prediction_at_each_value(column, loans):
    X, weights = loans.drop("default"), np.arange(len(loans)) % 3
    model = surefit.GradientBoostingClassifier(10).fit(X, loans["default"])
    found = model.partial_dependence(X, column, weights).frame
    assert len(found) == {"income": 21, "grade": 4, "branch": 20}[column]
    for value, share, _, chance in found.iter_rows():
        given = X.with_columns(pl.lit(value, X[column].dtype).alias(column))
        assert chance == pytest.approx(
            np.average(model.predict_proba(given)[:, 1], weights=weights)
        )
        if column != "income" or value is None:
            assert share == pytest.approx(np.average(X[column].eq_missing(value), weights=weights))


def test_a_date_shows_its_trend_and_not_its_weekday():
    X = pl.DataFrame({"day": np.datetime64("2020-01-01") + np.arange(2800)})

    def predict(rows):
        return rows.numbers[:, 0] + 100 * (rows.numbers[:, 3] >= 5)

    found = partial_dependence(predict, features_of(X), "day", np.ones(2800), RUN)
    assert_allclose(found.means[:, 0], found.points + 100 * 2 / 7, atol=5)


@pytest.mark.parametrize(("n_hours", "part", "share"), [(1760, 3, 2 / 7), (200, 4, 19 / 24)])
def test_a_short_stretch_of_dates_shows_no_cycle_either(n_hours, part, share):
    X = pl.DataFrame({"at": np.datetime64("2020-01-01", "ms") + np.arange(n_hours) * 3_600_000})
    features, weights = features_of(X), np.ones(n_hours)
    found = partial_dependence(
        lambda rows: rows.numbers[:, part] >= 5, features, "at", weights, RUN
    )
    assert_allclose(found.means[:, 0], share, atol=0.08)


def test_a_sparse_column_of_mostly_zeros_keeps_its_other_values():
    X = scipy.sparse.random_array((2000, 5), density=0.03, format="csr", rng=0)
    found = partial_dependence(
        lambda rows: rows.sparse @ np.arange(5), features_of(X), "column_3", np.ones(2000), RUN
    )
    assert found.points[0] == 0 and len(found.points) > 15
    assert found.shares.sum() == pytest.approx(1)
    assert_allclose(found.means[:, 0] - found.means[0, 0], 2 * found.points, atol=1e-12)


def test_threads_change_nothing():
    X, y = wavy(500)
    one, two = (importance(lambda rows: rows.numbers[:, 1], X, y, run=Run(n)) for n in (1, 2))
    assert_array_equal([one.rises, one.errors], [two.rises, two.errors])
