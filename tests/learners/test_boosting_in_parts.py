import numpy as np
import polars as pl
import pytest

from surefit.learners.boosting.fit import fit_boosting
from surefit.learners.boosting.settings import BoostingClassifierSettings, BoostingRegressorSettings
from surefit.runtime.parts import LocalHost, StateLost
from surefit.runtime.run import Run
from tests.support import assert_same_trees, dataset_of, in_parts, mixed_table, wavy

pytestmark = pytest.mark.kernels


def problem(n_classes, n_rows=6000, **options):
    table, signal = mixed_table(n_rows)
    cuts = np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1])
    return dataset_of(
        table, np.digitize(signal, cuts) if n_classes else signal, n_classes, **options
    )


def fit(data, **settings):
    kind = BoostingClassifierSettings if data.n_classes else BoostingRegressorSettings
    return fit_boosting(data, kind(**settings), Run())


@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (0, {"n_iter_no_change": 3, "learning_rate": 0.4}),
        (0, {"n_estimators": 12, "loss": "quantile", "quantile": 0.8}),
        (0, {"n_estimators": 12, "max_depth": 3, "monotonic_cst": {"a": 1}}),
        (2, {"n_estimators": 12, "subsample": 0.5, "random_thresholds": True}),
        (2, {"n_estimators": 3, "max_leaf_nodes": 200, "min_samples_leaf": 1}),
        (4, {"n_estimators": 5, "max_features": 0.5}),
        (4, {"n_iter_no_change": 3, "learning_rate": 0.5}),
    ],
)
def test_parts_grow_the_trees_of_the_whole_table(n_classes, settings):
    data = problem(n_classes)
    assert_same_trees(fit(in_parts(data, 1, 2500, 2600), **settings), fit(data, **settings))


@pytest.mark.parametrize("rule", ["groups", "times"])
def test_weights_the_split_rule_and_paging_change_nothing(rule):
    weights = np.random.default_rng(0).uniform(0.1, 3, 30_000)
    data = problem(2, 30_000, weights=weights, **{rule: np.arange(30_000) // 7})
    settings = {"n_estimators": 8, "early_stopping": True}
    parted = in_parts(data, 14_000, 29_000, memory_limit=0)
    assert_same_trees(fit(parted, **settings), fit(data, **settings))


def test_edges_come_from_the_same_sample_on_a_long_table():
    data = dataset_of(*wavy(150_000, 3))
    assert_same_trees(fit(in_parts(data, 70_001), n_estimators=3), fit(data, n_estimators=3))


def test_words_are_split_on_too():
    generator = np.random.default_rng(0)
    words = generator.choice([f"word{n}" for n in range(40)], (3000, 5))
    table = pl.DataFrame({"text": list(map(" ".join, words)), "x": generator.normal(size=3000)})
    data = dataset_of(table, (words == "word7").sum(axis=1) + 0.1 * table["x"].to_numpy())
    whole = fit(data, n_estimators=6)
    assert len(whole.binner.sparse.columns)
    assert_same_trees(fit(in_parts(data, 1000), n_estimators=6), whole)


def test_a_round_whose_state_is_lost_is_grown_again(monkeypatch):
    data, ask, questions = problem(3), LocalHost.ask, []

    def ask_and_sometimes_lose(host, question, merge, run):
        answer = ask(host, question, merge, run)
        questions.append(question.source.function)
        if len(questions) in (30, 55, 56, 120):
            raise StateLost
        return answer

    monkeypatch.setattr(LocalHost, "ask", ask_and_sometimes_lose)
    settings = {"n_estimators": 6, "max_features": 0.5}
    assert_same_trees(fit(in_parts(data, 3000), **settings), fit(data, **settings))
    assert len(questions) > 120
