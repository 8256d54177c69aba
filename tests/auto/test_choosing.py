from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.optimize

import surefit
from surefit.auto import dossier
from surefit.auto.blend import Blender
from surefit.auto.choice import Choice
from surefit.auto.selection import BASELINE
from surefit.auto.shipping import final_model
from surefit.auto.uncertainty import is_within_noise, selection_bias
from surefit.auto.validation import Trial
from surefit.core.metrics import METRICS, Outcomes
from surefit.learners.baseline import fit_baseline
from surefit.runtime.run import Run
from tests.support import dataset_of, wavy


def test_greedy_weights_come_close_to_the_best_possible():
    generator = np.random.default_rng(0)
    errors = generator.normal(size=(4, 3000)) * [[1], [1.3], [2], [30]]
    blender = Blender([Outcomes(np.zeros(3000), each) for each in errors], np.ones(3000), "rmse")
    # Non-negative least squares, with a heavy row that makes the weights sum to one.
    best = scipy.optimize.nnls(np.vstack([errors.T, np.full(4, 1e5)]), np.eye(3001)[-1] * 1e5)[0]
    np.testing.assert_allclose(blender.choose(), best, atol=0.04)


def test_the_best_of_many_coin_flippers_is_corrected_to_about_a_half():
    generator, metric, weights = np.random.default_rng(0), METRICS["accuracy"], np.ones(200)
    raw, corrected = [], []
    for _ in range(10):
        guesses = generator.dirichlet([1, 1], (15, 200))
        scorers = [metric.scorer(Outcomes(np.zeros(200, int), each)) for each in guesses]
        scorers.sort(key=lambda scorer: -scorer(weights))
        raw.append(scorers[0](weights))
        corrected.append(raw[-1] + selection_bias(metric, scorers, weights, np.arange(200) % 40, 0))
    assert np.mean(raw) > 0.55
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.025)


def test_pairing_sees_a_gap_that_is_far_smaller_than_either_scores_error():
    errors, parts = np.random.default_rng(0).exponential(size=400), np.arange(400) % 40
    jitter = np.random.default_rng(1).normal(0, 0.01, 400)
    best, worse, alike = (
        METRICS["mae"].scorer(Outcomes(np.zeros(400), errors + extra))
        for extra in (0, 0.005 + jitter, jitter - jitter.mean())
    )
    assert not is_within_noise(best, worse, np.ones(400), parts)
    assert is_within_noise(best, alike, np.ones(400), parts)


def test_keep_picks_the_blend_the_best_or_the_simplest():
    X, signal = wavy(500)
    y = 3 * X[:, 3] + 0.4 * signal + np.random.default_rng(1).normal(size=500)
    models = "Ridge,GradientBoosting,RandomForest"
    kept = {
        keep: surefit.AutoRegressor(models, keep=keep).fit(X, y)
        for keep in ("blend", "best", "simplest")
    }
    board = kept["blend"].leaderboard_
    assert sum(board.blend.values()) == pytest.approx(1)
    assert (board.winner.name, board.entries[0].name) == ("Blend", "Blend")
    assert board.winner.score >= board.entries[0].score
    assert kept["best"].leaderboard_.winner.name == board.best_single
    assert kept["simplest"].leaderboard_.winner.name == board.simplest == "Ridge"
    np.testing.assert_allclose(
        kept["simplest"].predict(X), surefit.Ridge("cv").fit(X, y).predict(X)
    )


def test_under_times_the_saved_model_has_learned_from_the_latest_rows():
    day = np.arange(600)
    table = pl.DataFrame({"day": day, "y": np.where(day >= 540, 50.0, day // 100)})
    model = surefit.train(
        table, "y", time="day", models="GradientBoosting", set={"n_estimators": 80}
    )
    assert model.predict(table[-1:])[0] > 45


def test_an_overconfident_learner_is_calibrated():
    generator = np.random.default_rng(0)
    signal = generator.normal(size=(4000, 1))
    # Naive Bayes counts the same evidence eight times.
    X, y = (
        signal + 0.01 * generator.normal(size=(4000, 8)),
        signal[:, 0] + generator.logistic(size=4000) > 1,
    )
    chances = surefit.AutoClassifier("NaiveBayes").fit(X, y).predict_proba(X)[:, 1]
    assert np.abs(chances - 1 / (1 + np.exp(1 - signal[:, 0]))).mean() < 0.02
    assert chances.mean() == pytest.approx(y.mean(), abs=0.005)


def test_a_hopeless_candidate_is_dropped_and_says_why():
    X = np.random.default_rng(0).normal(size=(2500, 12))
    model = surefit.AutoRegressor().fit(
        X, X.sum(axis=1) + np.random.default_rng(1).normal(0, 0.1, 2500)
    )
    plain, variant = (entry for entry in model.leaderboard_.entries if entry.family == "forest")
    assert (plain.status, variant.status) == ("ok", "dropped")
    assert "after 2 folds" in variant.note


def test_monotone_keeps_only_learners_that_honour_it():
    X, signal = wavy(800, 3)
    table = pl.DataFrame(X, schema=list("abc")).with_columns(y=signal + X[:, 0] > 0)
    model = surefit.train(table, "y", monotone={"a": 1})
    assert {e.family for e in model.leaderboard_.entries if e.status == "ok"} <= {
        "baseline",
        "boosting",
        "blend",
    }
    grid = pl.DataFrame({"a": np.linspace(-3, 3, 200), "b": 0.3, "c": -0.2})
    assert np.diff(model.predict_proba(grid)[:, 1]).min() >= 0


@pytest.mark.parametrize(("event", "other"), [("default", "repaid"), ("yes", "no")])
def test_monotone_speaks_of_the_positive_class_wherever_it_sorts(event, other):
    X, noise = wavy(600, 3)
    y = np.where(2 * X[:, 0] + noise > 1, event, other)
    table = pl.DataFrame(X, schema=list("abc")).with_columns(y=y)
    model = surefit.train(table, "y", monotone={"a": "up"}, effort="fast")
    grid = pl.DataFrame({"a": np.linspace(-3, 3, 200), "b": 0.3, "c": -0.2})
    chances = model.predict_proba(grid)[:, model.classes_.tolist().index(event)]
    assert model.positive_class_ == event
    assert np.diff(chances).min() >= 0 and chances[-1] - chances[0] > 0.5


def test_the_highest_effort_breeds_a_booster():
    X, signal = wavy(200)
    board = surefit.AutoRegressor("boosting", effort="best", folds=2).fit(X, signal).leaderboard_
    tuned = next(entry for entry in board.entries if entry.name == "GradientBoosting (tuned)")
    assert tuned.score < board.baseline.score


def test_a_fault_in_the_reports_material_does_not_lose_the_model(monkeypatch):
    monkeypatch.setattr(dossier, "fit_reference_tree", lambda *_: 1 / 0)
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        model = surefit.AutoRegressor("Ridge").fit(*wavy(100))
    assert model.dossier_.reference_tree is None
    assert model.dossier_.reference_linear is not None


def test_a_light_member_keeps_fewer_fold_models_and_the_blend_its_weights():
    data, candidate = dataset_of(*wavy(50)), replace(BASELINE, is_bagged=True)
    folds = [
        fit_baseline(replace(data, target=np.full(50, k + 0.0)), None, Run()) for k in range(5)
    ]
    trial = Trial(candidate, None, tuple(folds))
    choice = Choice([(0.82, trial), (0.11, trial), (0.07, trial)], None, None, None)
    model, _ = final_model(choice, data, Run(), may_fit=True)
    expected = 0.82 * np.mean([0, 1, 2, 3, 4]) + 0.11 * np.mean([1, 2, 3]) + 0.07 * np.mean([2, 3])
    np.testing.assert_allclose(model.scores(data.features, Run()), expected)
