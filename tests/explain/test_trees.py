import gc
import time
import weakref

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import surefit
from surefit.explain.contributions import contributions
from surefit.explain.result import Reference
from surefit.explain.trees import method
from surefit.explain.trees.layout import TreeSum, blank_branches
from surefit.runtime.run import Run
from tests.explain.slow_shapley import against_reference, along_paths, shapley, stacked
from tests.support import features_of, wavy

pytestmark = pytest.mark.kernels
RUN = Run(1)


def random_trees(seed, n_players, width, n_splits=12, n_trees=3):
    """Trees of two to four branches a node, over columns that hold the branch modulo its count."""
    generator, parents, branches, fans = np.random.default_rng(seed), [], [], {}
    for tree in range(n_trees):
        leaves = [len(parents)]
        parents.append(-1), branches.append(0)
        for _ in range(n_splits * tree // (n_trees - 1)):
            node = leaves.pop(generator.integers(len(leaves)))
            fans[node] = generator.integers(2, 5)
            leaves += range(len(parents), len(parents) + fans[node])
            parents += [node] * fans[node]
            branches += range(fans[node])
    players = generator.integers(n_players, size=len(parents))

    def route(features, run):
        taken = blank_branches(len(parents), features.n_rows)
        for node, fan in fans.items():
            taken[node, : features.n_rows] = (features.numbers[:, players[node]] + node) % fan
        return lambda start, stop: taken[start:stop]

    weights = generator.lognormal(0, 3, len(parents))
    values = generator.normal(size=(len(parents), width))
    outputs = np.zeros(n_trees, int)
    arrays = np.array(parents), np.array(branches), players, weights, np.arange(len(values)), values
    return TreeSum(*arrays, outputs, np.ones(width), "score", route)


def predict(trees, X):
    taken = trees.route(features_of(X), RUN)(0, len(trees.parents))[:, : len(X)]
    reaches = np.ones((len(trees.parents), len(X)), bool)
    for node, parent in enumerate(trees.parents):
        if parent >= 0:
            reaches[node] = reaches[parent] & (taken[parent] == trees.branches[node])
    is_leaf = ~np.isin(np.arange(len(reaches)), trees.parents)
    return trees.constant + reaches[is_leaf].T @ trees.values[is_leaf]


@pytest.mark.parametrize(("n_players", "width"), [(1, 1), (2, 3), (4, 1), (6, 2)])
def test_both_kernels_match_the_definition_on_random_trees(n_players, width):
    trees = random_trees(n_players, n_players, width)
    X = np.random.default_rng(0).integers(12, size=(70, n_players)).astype(float)
    features, explainer = features_of(X), method.TreeExplainer(trees)
    found = explainer.path_dependent(features, RUN)
    taken = trees.route(features, RUN)(0, len(trees.parents))[:, : len(X)]
    assert_allclose(found.values, along_paths(trees, taken, n_players), atol=1e-13)
    assert_allclose(found.totals, predict(trees, X), atol=1e-13)

    found = explainer.interventional(features, Reference.given(features.take(slice(9))), RUN)
    frame = pl.DataFrame(X)
    slow = against_reference(lambda mix: predict(trees, mix.to_numpy()), frame, frame[:9])
    assert_allclose(found.values, slow, atol=1e-13)
    assert_allclose(found.base, predict(trees, X[:9]).mean(axis=0), atol=1e-13)


def test_a_branch_without_training_weight_still_adds_up():
    trees = random_trees(1, 4, 1)
    trees.weights[np.random.default_rng(0).random(len(trees.weights)) < 0.7] = 0
    X = np.random.default_rng(0).integers(12, size=(200, 4)).astype(float)
    found = method.TreeExplainer(trees).path_dependent(features_of(X), RUN)
    assert_allclose(found.totals, predict(trees, X), atol=1e-13)


def test_path_dependent_values_come_from_the_training_rows():
    # On a full grid the columns are independent, so following the paths is the same as intervening.
    grid = pl.DataFrame(np.indices((3, 4, 3, 2)).reshape(4, -1).T.astype(float))
    y = np.random.default_rng(0).normal(size=len(grid))
    model = surefit.GradientBoostingRegressor(3, max_leaf_nodes=9).fit(grid, y)
    found = model.explain(grid[::7])
    assert found.is_exact
    assert_allclose(stacked(found), against_reference(model.predict, grid[::7], grid), atol=1e-13)
    assert found.base == pytest.approx(model.predict(grid).mean(), abs=1e-13)


def three_classes(loans):
    return np.digitize(loans["rate"], [3, 5])


TREE_MODELS = {
    "boosting, two classes": (surefit.GradientBoostingClassifier(8), "default"),
    "boosting, a tree a class": (surefit.GradientBoostingClassifier(4), three_classes),
    "boosting, vector leaves": (
        surefit.GradientBoostingClassifier(4, vector_leaves=True),
        three_classes,
    ),
    "forest, two classes": (surefit.RandomForestClassifier(3, max_depth=4), "default"),
    "forest, three classes": (surefit.RandomForestClassifier(3, max_depth=4), three_classes),
    "forest, amounts": (surefit.RandomForestRegressor(3, max_depth=4), "rate"),
    "CART, two classes": (surefit.DecisionTreeClassifier(max_depth=5), "default"),
    "CART, amounts": (surefit.DecisionTreeRegressor(max_depth=5, smoothing=2), "rate"),
    "ID3": (surefit.DecisionTreeClassifier("id3", max_depth=2), three_classes),
    "boosting, amounts": (surefit.GradientBoostingRegressor(8), "rate"),
    "boosting, poisson": (
        surefit.GradientBoostingRegressor(8, loss="poisson"),
        lambda loans: loans["rate"].abs(),
    ),
}


def raw_score(model, scale):
    if scale.startswith("logarithm"):
        return lambda rows: np.log(model.predict(rows))
    if scale.startswith("probability"):
        return lambda rows: model.predict_proba(rows)[:, int(len(model.classes_) == 2) :]
    return getattr(model, "decision_function", model.predict)


@pytest.mark.parametrize("name", TREE_MODELS)
def test_every_kind_of_column_is_one_player(name, loans):
    model, y = TREE_MODELS[name]
    notes = "the rate is about " + loans["rate"].round().cast(str) + " says " + loans["loan_id"]
    X = loans.select("income", "grade", "branch", "opened", notes=notes)
    model = model.fit(X, y(loans) if callable(y) else loans[y])
    assert [column.kind for column in model.schema_.columns][3:] == ["date", "text"]
    found = model.explain(X[:6], reference=X[20:27])
    score = raw_score(model, found.scale)
    assert found.is_exact
    assert_allclose(stacked(found), against_reference(score, X[:6], X[20:27]), atol=1e-12)

    found = model.explain(X)
    totals = np.array(list(found.score.values())).T if type(found.score) is dict else found.score
    assert_allclose(totals, score(X).reshape(totals.shape), atol=1e-12)
    features = model._features(X[:6])
    trees = method.DESCRIBERS[type(model.model_)](model.model_, model.schema_)
    taken = trees.route(features, RUN)(0, len(trees.parents))[:, :6]
    assert_allclose(stacked(found)[:, :6], along_paths(trees, taken, X.width), atol=1e-12)


@pytest.mark.parametrize("n_reference", [0, 300])
def test_a_row_is_explained_the_same_in_any_batch_and_on_any_threads(n_reference, monkeypatch):
    X, y = wavy(700)
    model = surefit.GradientBoostingRegressor(20).fit(X, y).model_
    features = features_of(X)
    reference = features.take(slice(n_reference)) if n_reference else None
    whole = contributions(model, features, RUN, reference=reference)
    monkeypatch.setattr(method, "_VISITS_PER_CALL", 20_000)
    assert_array_equal(
        contributions(model, features, Run(3), reference=reference).values, whole.values
    )
    alone = contributions(model, features.take(slice(333, 334)), RUN, reference=reference)
    assert_array_equal(alone.values[0], whole.values[0][333:334])
    assert_array_equal(alone.base, whole.base)


@pytest.mark.parametrize("algorithm", ["id3", "c4.5"])
def test_rows_that_stay_or_are_divided_at_a_node_of_many_branches(algorithm):
    generator = np.random.default_rng(0)
    shop, size = generator.integers(150, size=1500), generator.normal(size=1500)
    X = pl.DataFrame({"shop": shop.astype(str), "size": size}).with_columns(
        pl.col("size").clip(None, 1).replace(1, None)
    )
    model = surefit.DecisionTreeClassifier(algorithm, max_depth=2, pruning=None)
    model.fit(X, (shop % 3 == 0) | (shop % 3 == 1) & (size > 0))
    assert model.model_.n_children.max() == 150
    rows = pl.concat([X[:30], X[:30].with_columns(shop=pl.lit("unseen"))])
    found = model.explain(rows)
    assert found.is_exact
    assert_allclose(found.score, model.predict_proba(rows)[:, 1], atol=1e-13)
    trees = method.DESCRIBERS[type(model.model_)](model.model_, model.schema_)
    taken = trees.route(model._features(rows), RUN)(0, len(trees.parents))[:, :60]
    assert_allclose(stacked(found), along_paths(trees, taken, 2), atol=1e-13)
    assert model.explain(rows, reference=X).is_exact == (algorithm == "id3")


@pytest.mark.parametrize("name", ["boosting, amounts", "forest, amounts", "CART, amounts"])
def test_the_base_is_near_the_training_mean_and_the_model_can_be_freed(name):
    X, y = wavy(2000)
    model = clone(TREE_MODELS[name][0]).fit(X, y + X[:, 3] ** 2)
    # Each tree of a forest saw a bootstrap sample.
    tolerance = 0.05 if "forest" in name else 1e-12
    assert model.explain(X[:1]).base == pytest.approx(model.predict(X).mean(), abs=tolerance)
    held = weakref.ref(model.model_)
    del model
    # A pool thread lets go of its last job only when it next runs, and compiling leaves cycles.
    for _ in range(50):
        if held() is not None:
            time.sleep(0.02)
            gc.collect()
    assert held() is None


def test_a_booster_that_uses_few_of_many_numbers_credits_the_right_ones():
    X = np.random.default_rng(0).normal(size=(300, 60))
    X[0], X[1] = 2, -2
    model = surefit.GradientBoostingRegressor(n_estimators=9, max_leaf_nodes=2)
    model.fit(X, X[:, 7] - X[:, 41])
    # Stumps add up, so a column's credit is what changing it alone does.
    one_changed = np.where(np.eye(60, dtype=bool), X[0], X[1])
    expected = model.predict(one_changed) - model.predict(X[1:2])
    assert np.flatnonzero(expected).tolist() == [7, 41]
    assert_allclose(model.explain(X[:1], X[1:2]).contributions.row(0), expected, atol=1e-12)


def test_a_path_of_many_columns():
    # Each row has a column to itself, so the tree is one long chain.
    X, y = np.eye(90).repeat(2, axis=0), 1.05 ** np.arange(90).repeat(2)
    settings = {"max_leaf_nodes": 90, "min_samples_leaf": 1, "l2_regularization": 0}
    model = surefit.GradientBoostingRegressor(1, **settings).fit(X, y)
    assert method.tree_explainer(model.model_, model.schema_).most_slots > 64
    assert_allclose(model.explain(X).score, model.predict(X), rtol=1e-12)
    found = model.explain(X[:3], reference=X[-4:])
    assert not found.is_exact
    assert_allclose(found.score, model.predict(X[:3]), rtol=1e-12)


def test_a_reference_too_large_to_use_whole_is_labelled(monkeypatch):
    X, y = wavy(700)
    model = surefit.GradientBoostingRegressor(5).fit(X, y)
    monkeypatch.setattr(method, "_MOST_REFERENCE_VISITS", 1)
    found = model.explain(X[:5], reference=X)
    assert not found.is_exact
    assert "256 of 700 reference rows" in repr(found)
    assert_allclose(found.score, model.predict(X[:5]), atol=1e-13)


REGRESSORS = [
    surefit.GradientBoostingRegressor(5),
    surefit.RandomForestRegressor(3),
    surefit.DecisionTreeRegressor(),
]


@pytest.mark.parametrize("model", REGRESSORS)
def test_sparse_input_stays_sparse(model):
    X = np.random.default_rng(0).poisson(0.5, (300, 4)).astype(float)
    wide = scipy.sparse.hstack([scipy.sparse.csr_array((300, 100_000)), X], format="csr")
    model = clone(model).fit(wide, X[:, 0] * X[:, 1] - X[:, 2])
    features = features_of(wide)
    found = contributions(model.model_, features, RUN, reference=features.take(slice(1)))
    assert found.values[0].nnz <= X.size

    def worth(present):
        mix = np.where(np.isin(range(4), present), X, X[0])
        return model.predict(scipy.sparse.hstack([wide[:, :-4], mix], format="csr"))

    assert_allclose(found.values[0][:, -4:].toarray(), shapley(worth, 4).T, atol=1e-13)


@pytest.mark.parametrize("model", REGRESSORS)
def test_trees_without_a_split_and_tables_without_a_row(model):
    X = np.ones((40, 2))
    model = clone(model).fit(X, np.arange(40.0))
    for reference in (None, X):
        found = model.explain(X, reference)
        assert not stacked(found).any()
        assert found.base == pytest.approx(model.predict(X[:1])[0])
        assert model.explain(X[:0], reference).contributions.shape == (0, 2)
