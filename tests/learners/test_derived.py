import numpy as np
import polars as pl
import pytest

from surefit.core.settings import Settings
from surefit.learners.boosting.fit import fit_boosting
from surefit.learners.boosting.settings import BoostingSettings
from surefit.learners.derived.interactions import (
    Cross,
    Formula,
    InteractionModel,
    Levels,
    _leading_features,
    with_interactions,
)
from surefit.learners.derived.skewed_target import is_not_skewed, on_straightened_target
from surefit.learners.derived.words import Readers, on_weighted_words, on_word_scores
from surefit.learners.linear.logistic import fit_logistic
from surefit.learners.linear.settings import LogisticSettings
from surefit.runtime.run import Run
from surefit.table.text import vocabulary_of, word_presence
from tests.support import dataset_of, features_of


def held_out_error(fit, data):
    half = np.arange(data.n_rows) % 2 == 0
    train, test = data.take(np.flatnonzero(half)), data.take(np.flatnonzero(~half))
    predicted = fit(train, BoostingSettings(), Run()).scores(test.features, Run())[:, 0]
    return np.sqrt(np.mean((predicted - test.target) ** 2)), predicted.mean() / test.target.mean()


def test_a_ratio_of_two_columns_is_found():
    X = np.random.default_rng(0).lognormal(size=(3000, 6))
    data = dataset_of(X, X[:, 1] / X[:, 4] > 1.3)
    assert (
        held_out_error(with_interactions(fit_boosting), data)[0]
        < 0.5 * held_out_error(fit_boosting, data)[0]
    )


def test_the_leading_columns_of_a_wide_table_keep_their_places():
    X = np.random.default_rng(0).uniform(1, 2, (600, 200))
    few_splits = BoostingSettings(n_estimators=5, max_leaf_nodes=4, early_stopping=False)
    data = dataset_of(X, X[:, 150] / X[:, 70])
    numbers, _ = _leading_features(fit_boosting(data, few_splits, Run()), data)
    assert set(numbers[:2]) == {70, 150}


def test_a_cross_of_two_categories_is_found():
    generator = np.random.default_rng(0)
    shop, item = generator.integers(0, 40, (2, 30_000))
    y = generator.normal(size=(40, 40))[shop, item] + 0.3 * generator.normal(size=30_000)
    data = dataset_of(pl.DataFrame({"shop": shop.astype(str), "item": item.astype(str)}), y)
    assert held_out_error(with_interactions(fit_boosting), data)[0] < 0.45


def test_new_columns_have_the_values_worked_out_by_hand():
    features = features_of(np.array([[1.0, 4], [2, 0], [3, 1], [np.nan, 1], [9, 7]]))
    formulas = tuple(Formula(operation, 0, 1, 2.0) for operation in range(4))
    # The rows' pairs of codes are (1, 2), (1, 1), (2, 1), (0, 1) and (2, 2).
    keys = np.array([1, (1 << 32) + 1, (1 << 32) + 2, (2 << 32) + 2])
    cross = Cross(Levels(0, np.array([2.0])), Levels(1, np.array([1.5])), keys)
    wider = InteractionModel(None, formulas, (cross,)).inputs(features, Run())
    np.testing.assert_array_equal(wider.numbers[:2, 2:], [[-7, 9, 8, 1 / 8], [2, 2, 0, np.nan]])
    assert wider.codes.tolist() == [[3, 2, 0, 1, 4]]


def test_a_straightened_target_keeps_its_mean():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(20_000, 2))
    data = dataset_of(X, np.exp(0.5 * X[:, 0] + 0.8 * generator.normal(size=20_000)))
    assert not is_not_skewed(data)
    assert is_not_skewed(dataset_of(X, X[:, 0]))
    assert abs(held_out_error(on_straightened_target(fit_boosting), data)[1] - 1) < 0.04


def test_terms_keep_amounts_runs_pairs_and_scripts_without_spaces():
    texts = pl.Series([f"WIN £5 now!!! 今天天气很好{'啊' * count}" for count in range(6)])
    assert {"£5", "!!!", "win £5", "wi…", "…天气…"} <= set(vocabulary_of(texts))


def test_a_text_has_its_known_words_pairs_and_parts_once_each():
    number_of = {"win now": 0, "wi…": 1, "now": 2, "now win": 3, "lose": 4, "…00": 5}
    found = word_presence(pl.Series(["Win now, wind now", None, "£125 lose"]), number_of)
    assert found.has_canonical_format
    assert found.toarray().tolist() == [[1, 1, 1, 0, 0, 0], [0] * 6, [0, 0, 0, 0, 1, 1]]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_readers_side_by_side_score_as_their_models_do(n_classes):
    generator = np.random.default_rng(0)
    words = generator.choice([f"w{letter}" for letter in "abcdefghijklmnop"], (120, 5))
    table = pl.DataFrame({"text": [None, *map(" ".join, words)]})
    data = dataset_of(table, np.arange(121) % n_classes, n_classes)
    models = [
        on_weighted_words(fit_logistic)(data.take(rows), LogisticSettings(), Run())
        for rows in np.split(np.arange(120), 2)
    ]
    np.testing.assert_allclose(
        Readers.joining(models).mean_scores(data.features.sparse),
        np.mean([model.scores(data.features, Run()) for model in models], axis=0),
    )


def test_word_scores_of_training_rows_do_not_know_their_own_labels():
    generator = np.random.default_rng(0)
    words = generator.choice(
        [f"w{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(600)], (400, 12)
    )
    y = generator.integers(0, 2, 400)
    seen = []
    fit = on_word_scores(lambda data, *_: seen.append(data.features.numbers[:, 0]))
    model = fit(
        dataset_of(pl.DataFrame({"text": list(map(" ".join, words))}), y, 2), Settings(), Run()
    )
    assert len(model.readers.intercepts) == 4
    assert abs(np.corrcoef(seen[0], y)[0, 1]) < 0.15


@pytest.mark.kernels
@pytest.mark.parametrize(("dtype", "order"), [(np.float32, "C"), (np.float64, "F")])
def test_formulas_match_numpy(dtype, order):
    X = np.array(np.random.default_rng(0).integers(-2, 3, (50, 3)) / 3, dtype, order=order)
    features = dataset_of(X, np.zeros(50)).features
    model = InteractionModel(None, tuple(Formula(each, 2, 0, 0.7) for each in range(4)), ())
    left, right = X[:, 2].astype(float), 0.7 * X[:, 0].astype(float)
    quotient = left / np.where(right, right, np.nan)
    expected = np.column_stack([X, left - right, left + right, left * right, quotient])
    np.testing.assert_array_equal(model.inputs(features, Run()).numbers, expected)
