"""Classifiers without probabilities in the comparison."""

import numpy as np
import pytest

import surefit
from surefit.auto import portfolio
from surefit.auto.portfolio import margins
from surefit.auto.selection import choose_candidates
from surefit.auto.settings import AutoSettings
from surefit.auto.validation import CrossValidation
from surefit.core.metrics import METRICS
from surefit.runtime.run import Run
from tests.support import dataset_of, wavy


def names(model):
    return {entry.name: entry.status for entry in model.leaderboard_.entries}


@pytest.mark.parametrize("family", ["svm", "perceptron"])
def test_the_saved_winner_gives_honest_probabilities(family, tmp_path, recwarn):
    X, signal = wavy(3000)
    y = np.digitize(signal + 2 * X[:, 3], [-1, 1])
    surefit.save(surefit.AutoClassifier(family).fit(X[:1000], y[:1000]), tmp_path / "model")
    model = surefit.load(tmp_path / "model")
    winner, chances = model.leaderboard_.winner, model.predict_proba(X[1000:])
    assert winner.family == family
    assert winner.interval[0] - 0.03 < -np.log(chances[np.arange(2000), y[1000:]]).mean()
    assert -np.log(chances[np.arange(2000), y[1000:]]).mean() < winner.interval[1] + 0.03
    np.testing.assert_array_equal(model.predict(X[1000:]), chances.argmax(axis=1))


def test_under_times_no_label_reaches_its_own_or_an_earlier_probability():
    X, signal = wavy(300)
    candidate = next(each for each in portfolio.PORTFOLIO if each.estimator == "SVC")

    def out_of_fold(y):
        data = dataset_of(X, y, 2, times=np.arange(300))
        validation = CrossValidation(data, 5, METRICS["log_loss"], 1)
        fits = validation.fit_folds(candidate, range(5), Run(), np.inf)
        return validation.conclude(candidate, fits, Run(), 0).outcomes.predicted

    honest = out_of_fold(signal > 0)
    for start in (50, 200):
        changed = out_of_fold((signal > 0) ^ (np.arange(300) >= start))
        np.testing.assert_array_equal(changed[:start], honest[:start])
        assert (changed[start:] != honest[start:]).any()


def test_a_large_table_gets_the_approximate_mode_and_a_huge_one_an_objection(monkeypatch):
    X, y = wavy(600)
    quick = [each for each in portfolio.PORTFOLIO if each.estimator in ("Ridge", "SVR")]
    monkeypatch.setattr(portfolio, "PORTFOLIO", quick)
    monkeypatch.setattr(margins, "_MOST_EXACT_WORK", 1e3)
    assert names(surefit.AutoRegressor("svm").fit(X, y))["SVR (approximate)"] == "ok"
    exact = surefit.AutoRegressor("SVR", parameters={"rank": None})
    assert names(exact.fit(X, y))["SVR"] == "ok"
    monkeypatch.setattr(margins, "_MOST_LOW_RANK_WORK", 1e3)
    assert names(surefit.AutoRegressor().fit(X, y))["SVR"] == "skipped"
    assert names(surefit.AutoRegressor("SVR").fit(X, y))["SVR (approximate)"] == "ok"


@pytest.mark.parametrize(
    ("n_classes", "models", "is_tried"),
    [(2, None, True), (10, None, False), (10, ["LinearSVC", "LogisticRegression (tuned)"], True)],
)
def test_slow_linear_models_stay_off_wide_tables_of_many_classes(n_classes, models, is_tried):
    data = dataset_of(wavy(2000, 700)[0], np.arange(2000) % n_classes, n_classes)
    chosen = choose_candidates(data, AutoSettings(models, effort="best"), positive=1)
    tried = {candidate.name for candidate in chosen if not candidate.objection(data)}
    assert ("LinearSVC" in tried, "LogisticRegression (tuned)" in tried) == (is_tried, is_tried)
