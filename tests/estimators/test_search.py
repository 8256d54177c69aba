import numpy as np
import polars as pl
import pytest
import scipy.stats
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import surefit
from surefit import GeneticSearchCV
from surefit.auto.evolution import Space, evolve
from surefit.core.splits import SplitRule
from tests.support import wavy


def test_evolution_beats_as_many_random_draws():
    space = Space(dict.fromkeys("abcdef", (0.0, 1.0)))

    def losses(traits):
        return [sum((value - 0.3) ** 2 for value in trait.settings.values()) for trait in traits]

    bred, drawn = [], []
    for seed in range(8):
        tried = evolve(space, losses, 12, 10, seed)
        bred.append(min(loss for _, loss in tried))
        drawn.append(
            min(losses(map(space.decode, np.random.default_rng(seed).random((len(tried), 6)))))
        )
    assert np.mean(bred) < 0.5 * np.mean(drawn)


def test_each_kind_of_range_is_decoded():
    space = Space(
        {"n": (1, 9), "rate": (1e-4, 1.0), "kind": ["a", "b"], "c": scipy.stats.uniform(2, 4)}
    )
    assert space.decode(np.full(4, 0.5)).settings == {
        "n": 5,
        "rate": pytest.approx(0.01),
        "kind": "b",
        "c": 4,
    }


def test_noise_columns_are_left_out_and_the_score_is_that_of_the_folds():
    X, _ = wavy(400, 8)
    table, y = pl.DataFrame(X), (X[:, 2] * X[:, 5] > 0).astype(int)
    search = GeneticSearchCV(
        KNeighborsClassifier(), {"n_neighbors": (1, 15)}, select_columns=True, generations=12, cv=3
    )
    search.fit(table, y)
    assert np.flatnonzero(search.support_).tolist() == [2, 5]
    by_hand = cross_val_score(
        KNeighborsClassifier(**search.best_params_), X[:, [2, 5]], y, cv=SplitRule().folds(y, 3)
    )
    assert search.best_score_ == pytest.approx(by_hand.mean())
    np.testing.assert_array_equal(search.predict(table[:, [5, 2]]), search.predict(table))


def test_failed_configurations_are_reported_and_passed_over():
    with pytest.warns(FitFailedWarning, match="alpha=-1"):
        search = GeneticSearchCV(surefit.Ridge(), {"alpha": [-1, 1]}).fit(*wavy(60))
    assert search.best_params_ == {"alpha": 1}


def test_selected_columns_are_explained_by_name_only(loans):
    X, y = loans["rate", "income"], loans["default"]
    search = surefit.GeneticSearchCV(
        surefit.DecisionTreeClassifier(), select_columns=True, population=3, generations=1, cv=2
    )
    explained = search.fit(X, y).explain(X).contributions.columns
    assert explained == X[:, search.support_].columns
    with pytest.raises(surefit.InputError, match=r"X\[:, support_\]"):
        search.fit(X.to_numpy(), y).explain(X.to_numpy())
