import numpy as np
import polars as pl
import pytest

import surefit
from surefit.auto import large
from surefit.core.errors import InputError
from surefit.runtime.run import Run
from surefit.table.large.sampling import sample_of
from surefit.table.large.sizes import streaming
from tests.support import dataset_of, in_parts, mixed_table, wavy


@pytest.fixture(autouse=True)
def small_tables_are_large():
    with streaming(large_cells=12_000, batch_cells=9000):
        yield


@pytest.fixture
def table():
    table, signal = mixed_table(12_000)
    return table.with_columns(y=signal)


def notes(model):
    return {entry.name: entry.note for entry in model.leaderboard_.entries}


def test_a_streamed_file_ends_in_the_booster_of_all_its_rows(table, tmp_path):
    table.write_csv(tmp_path / "table.csv")
    options = {"models": "GradientBoostingRegressor", "set": {"n_estimators": 20}}
    model = surefit.train(tmp_path / "table.csv", "y", **options)
    booster = surefit.GradientBoostingRegressor(n_estimators=20).fit(table.drop("y"), table["y"])
    np.testing.assert_array_equal(model.predict(table), booster.predict(table))
    assert model.n_rows_ == 12_000
    assert model.leaderboard_.validation == "5 shuffled folds of a sample of 2,000 rows"
    assert model.leaderboard_.winner.note == "Refitted on all 12,000 rows."
    lower, upper = model.predict_interval(table).T
    assert table["y"].is_between(pl.Series(lower), pl.Series(upper)).mean() > 0.9
    # A mistake's place is its line in the file, not its row in the sample.
    worst = model.dossier_.diagnostics.mistakes[0]
    assert worst.truth == table["y"][worst.row - 2]


def test_a_frame_in_memory_is_compared_as_its_file_is(table, tmp_path):
    table.write_parquet(path := tmp_path / "table.parquet")
    models = [surefit.train(each, "y", models="boosting", effort="fast") for each in (path, table)]
    np.testing.assert_array_equal(*(model.predict(table) for model in models))


def test_a_play_off_decides_where_more_rows_may_turn_the_result():
    # A plane with a faint ripple, which boosting finds only with many rows.
    X = np.random.default_rng(0).uniform(size=(40_000, 12))
    y = X.sum(axis=1) + 0.35 * (np.sin(40 * X[:, 0]) * np.sin(9 * X[:, 1]) > 0)
    frame = pl.DataFrame(X).with_columns(y=y)
    model = surefit.train(frame, "y", models="LinearSVR,boosting", effort="fast")
    board = model.leaderboard_
    assert board.best_single == "LinearSVR"
    assert "sample only. In a play-off" in notes(model)["LinearSVR"]
    assert board.winner.family == "boosting"
    assert "from 9,500 rows. Refitted on all 40,000 rows." in board.winner.note


def test_learners_that_need_their_rows_together_say_that_they_had_a_sample(table):
    model = surefit.train(table, "y", models="tree,forest", effort="fast")
    assert "Learns from the sample only." in model.leaderboard_.winner.note
    assert notes(model)["Baseline"] == ""


@pytest.fixture
def reviews(table):
    generator = np.random.default_rng(0)
    words = generator.integers(60, size=(3000, 7))
    texts = [" ".join(f"word{number}" for number in row) for row in words]
    return table[:3000].with_columns(pl.col("y") + (words < 9).sum(axis=1), text=pl.Series(texts))


@pytest.mark.parametrize(
    ("name", "parameters"), [("Ridge", None), ("GradientBoostingRegressor", {"n_estimators": 9})]
)
def test_a_table_with_text_is_learned_from_all_its_rows(reviews, name, parameters, tmp_path):
    reviews.write_parquet(path := tmp_path / "reviews.parquet")
    model = surefit.train(path, "y", models=name, set=parameters)
    # A frame is as large as its file, but its rows are all in one place.
    expected = surefit.train(reviews, "y", models=name, set=parameters)
    assert model.schema_.of_kind("text")
    assert model.leaderboard_.winner.note == "Refitted on all 3,000 rows."
    np.testing.assert_allclose(model.predict(reviews), expected.predict(reviews), atol=1e-4)


def test_new_columns_can_be_added_beside_the_scores_of_text(reviews):
    with streaming(large_cells=10**9):
        model = surefit.train(reviews, "y", models="GradientBoosting (new columns)", folds=2)
    assert model.score(reviews, reviews["y"]) > 0.7


def test_ctrl_c_during_the_last_fit_keeps_the_samples_models(table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(large, "_fit_on", interrupt)
    model = surefit.train(table, "y", models="GradientBoostingRegressor")
    assert "Refitted" not in model.leaderboard_.winner.note
    assert any("not refitted on all rows" in warning for warning in model.warnings_)
    assert model.score(table, table["y"]) > 0.5


def test_a_fault_late_in_a_streamed_file_is_placed(table, tmp_path):
    table[11_000, "c"] = float("inf")
    table.write_csv(tmp_path / "table.csv")
    with pytest.raises(InputError, match="infinity in line 11002"):
        surefit.train(tmp_path / "table.csv", "y")


def test_a_rare_class_is_sampled_more_and_weighted_back():
    X, _ = wavy(100_000)
    target = np.zeros(100_000, int)
    target[::1000], target[5] = 1, 2
    sample = sample_of(in_parts(dataset_of(X, target, 3), 40_000), 2000).gathered(Run())
    assert np.bincount(sample.target)[1:].tolist() == [67, 1]
    shares = np.bincount(sample.target, sample.weights) / sample.weights.sum()
    np.testing.assert_allclose(shares, np.bincount(target) / len(target), rtol=0.01)
    np.testing.assert_array_equal(sample.features.numbers, X[sample.taken])
