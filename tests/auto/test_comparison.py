import time

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

import surefit
from surefit.auto import portfolio
from surefit.auto.blend import Blend
from surefit.auto.candidate import Candidate
from surefit.core.settings import Settings
from surefit.core.splits import SplitRule
from surefit.learners.baseline import fit_baseline
from tests.support import wavy


def entries(model):
    return {entry.name: entry for entry in model.leaderboard_.entries}


@pytest.fixture
def with_learner(monkeypatch):
    """Makes the portfolio a ridge regression followed by one learner named "Extra"."""

    def replace_portfolio(fit, **options):
        ridge = next(each for each in portfolio.PORTFOLIO if each.estimator == "Ridge")
        extra = Candidate("Extra", "linear", fit, Settings(), "both", **options)
        monkeypatch.setattr(portfolio, "PORTFOLIO", [ridge, extra])

    return replace_portfolio


def linear_data():
    X, signal = wavy(300)
    return X, X[:, 0] + signal / 10


def test_the_score_is_that_of_cross_validation_done_by_hand():
    X, y = linear_data()
    model = surefit.AutoRegressor("Ridge", parameters={"alpha": 30, "standardize": False}).fit(X, y)
    by_hand = cross_val_predict(Ridge(30), X, y, cv=SplitRule().folds(y, 5))
    winner = model.leaderboard_.winner
    assert winner.score == pytest.approx(np.sqrt(np.mean((by_hand - y) ** 2)))
    assert winner.interval[0] < winner.score < winner.interval[1]
    np.testing.assert_allclose(model.predict(X), Ridge(30).fit(X, y).predict(X))


@pytest.mark.parametrize("target", ["default", "rate"])
def test_on_shuffled_labels_nothing_beats_the_baseline_beyond_noise(loans, target):
    for seed in range(3):
        model = surefit.train(loans.with_columns(pl.col(target).shuffle(seed)), target)
        board = model.leaderboard_
        assert board.winner.score > board.baseline.score - board.baseline.error
        assert any("beats the baseline" in warning for warning in model.warnings_)


def test_groups_remove_the_leak_of_repeated_rows():
    generator, person = np.random.default_rng(0), np.arange(1200) // 8
    table = pl.DataFrame(generator.normal(size=(150, 4))[person], schema=list("abcy"))
    table = table.with_columns(person=person)
    leaky = surefit.train(table, "y", drop="person", metric="r2", models="boosting")
    honest = surefit.train(table, "y", group="person", metric="r2", models="boosting")
    assert leaky.leaderboard_.winner.score > 0.5 > 0.1 > honest.leaderboard_.winner.score
    assert honest.leaderboard_.validation == "5 folds by group"


def test_forward_folds_show_that_trees_cannot_follow_a_trend():
    day = np.arange(600)
    table = pl.DataFrame({"day": day, "y": day + np.random.default_rng(0).normal(size=600)})
    scores = entries(surefit.train(table, "y", time="day", models="Ridge,GradientBoosting"))
    assert scores["GradientBoosting"].score > 10 * scores["Ridge"].score


def test_under_times_a_booster_can_split_on_what_only_the_latest_rows_show():
    generator, day = np.random.default_rng(0), np.arange(1000)
    x, is_new_product = generator.normal(size=1000), (day >= 900) & (day % 2 == 0)
    table = pl.DataFrame({"day": day, "x": x, "new": is_new_product, "y": x + 3 * is_new_product})

    def effect(**options):
        model = surefit.train(table, "y", time="day", models="GradientBoosting", **options)
        return np.ptp(model.predict(pl.DataFrame({"day": 1000, "x": 0.0, "new": [False, True]})))

    assert effect(set={"refit": "leaves"}) == 0
    assert 1.5 < effect() < 3.5


def test_weights_count_in_the_fit_and_in_the_score():
    table = pl.DataFrame({"x": np.arange(200) % 7, "y": [0.0, 1.0, 2.0, 100.0] * 50})
    table = table.with_columns(w=pl.when(pl.col("y") < 100).then(1.0).otherwise(1e-9))
    model = surefit.train(table, "y", weight="w", models="Ridge")
    assert model.leaderboard_.baseline.score == pytest.approx(np.sqrt(2 / 3), rel=0.02)
    assert list(model.feature_names_in_) == ["x"]


def test_a_learner_that_fails_keeps_its_row(with_learner):
    with_learner(lambda *_: 1 / 0)
    model = surefit.AutoRegressor().fit(*linear_data())
    assert entries(model)["Extra"].status == "failed"
    assert "failed: ZeroDivisionError" in repr(model.leaderboard_)
    assert model.leaderboard_.winner.name == "Ridge"


def test_a_learner_that_is_skipped_keeps_its_row(with_learner):
    with_learner(fit_baseline, objection=lambda data: f"{data.n_rows} rows <are> too many")
    board = surefit.AutoRegressor().fit(*linear_data()).leaderboard_
    assert "skipped: 300 rows &lt;are&gt; too many" in board._repr_html_()


def test_least_squares_on_very_many_levels_runs_only_by_name():
    generator = np.random.default_rng(0)
    X = pl.DataFrame({"shop": np.tile(np.arange(1100).astype(str), 3)}).select("s" + pl.col("shop"))
    y = generator.normal(size=len(X))
    for models, status in [(None, "skipped"), ("LinearRegression", "ok")]:
        entries = surefit.AutoRegressor(models=models, effort="fast").fit(X, y).leaderboard_.entries
        assert [entry.status for entry in entries if entry.name == "LinearRegression"] == [status]


def test_the_time_limit_stops_a_learner_that_never_would(with_learner):
    def endless(data, settings, run):
        while data.n_rows > 100:
            run.check()
            time.sleep(0.01)

    with_learner(endless)
    model = surefit.AutoRegressor(time_limit=1).fit(*linear_data())
    assert (entries(model)["Extra"].status, entries(model)["Extra"].note) == (
        "stopped",
        "out of time",
    )
    assert any("time limit" in warning for warning in model.warnings_)


def test_ctrl_c_keeps_the_best_model_so_far(with_learner):
    def interrupted(*_):
        raise KeyboardInterrupt

    with_learner(interrupted)
    X, y = linear_data()
    model = surefit.AutoRegressor().fit(X, y)
    assert entries(model)["Extra"].note == "interrupted"
    assert isinstance(model.model_, Blend)
    assert model.score(X, y) > 0.9


def test_a_class_of_one_row_keeps_its_probability_column():
    X, signal = wavy(120)
    y = np.append(np.where(signal[:-1] > 0, "high", "low"), "alone")
    model = surefit.AutoClassifier().fit(X, y)
    assert all(entry.status != "failed" for entry in model.leaderboard_.entries)
    assert model.predict_proba(X).shape == (120, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "bosting"}, "Did you mean 'boosting'"),
        ({"models": "LogisticRegression"}, "does not apply to regression"),
        ({"set": {"alpha": 1}}, "exactly one estimator"),
        ({"models": "Ridge", "set": {"alfa": 1}}, "Did you mean 'alpha'"),
        ({"models": "Ridge", "set": {"alpha": -1}}, "alpha=-1 is not valid"),
        ({"folds": 1}, "folds=1 is not valid"),
        ({"weight": "rate"}, "second role"),
    ],
)
def test_bad_options_are_explained(loans, options, message):
    with pytest.raises(surefit.InputError, match=message):
        surefit.train(loans, "rate", **options)
